"""Puts events on the central bus, which may be in another account and Region."""

from throttle_guard.aws.clients import Clients
from throttle_guard.aws.errors import AwsError, translated
from throttle_guard.core.model.change import Fault
from throttle_guard.names import EVENT_SOURCE

# Any other code means that EventBridge refused this entry alone.
# https://docs.aws.amazon.com/eventbridge/latest/APIReference/API_PutEventsResultEntry.html
_FAULTS = {
    "InternalFailure": Fault.UNKNOWN,
    "ThrottlingException": Fault.PASSING,
    "AccessDeniedException": Fault.DENIED,
    "NotAuthorizedForSourceException": Fault.DENIED,
    "NotAuthorizedForDetailTypeException": Fault.DENIED,
}


@translated()
def put(aws: Clients, bus_arn: str, detail_type: str, detail: str) -> None:
    region = bus_arn.split(":")[3]  # PutEvents has to be called in the bus's own Region
    reply = aws.in_region(region).events.put_events(
        Entries=[{"EventBusName": bus_arn, "Source": EVENT_SOURCE, "DetailType": detail_type, "Detail": detail}]
    )
    if reply["FailedEntryCount"]:  # an entry fails inside a 200 reply, so botocore raises nothing
        (entry,) = reply["Entries"]
        code = entry.get("ErrorCode", "")
        raise AwsError("PutEvents", code, entry.get("ErrorMessage", ""), _FAULTS.get(code, Fault.REFUSED))

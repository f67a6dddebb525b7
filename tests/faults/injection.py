"""What can go wrong between the guard and AWS."""

from functools import partial

from botocore.exceptions import ReadTimeoutError

from throttle_guard.names import LEDGER_NAME
from throttle_guard_sim.cloud.account import RefusedError
from throttle_guard_sim.deployment import running

CHANGES = ("UpdateTable", "RegisterScalableTarget", "UpdateContributorInsights", "RequestServiceQuotaIncrease")
STALE_SECONDS = 5
STALL_SECONDS = 130  # longer than a lease
THROTTLED = ("ThrottlingException", "The rate of control plane requests made by this account is too high")
UPDATE_TABLE_ERRORS = [
    THROTTLED,
    ("ResourceInUseException", "Table IOPS are currently being updated"),
    ("ResourceInUseException", "Index is being updated"),
    ("ResourceInUseException", "OnDemandThroughput cannot be updated while BillingMode update is in progress"),
    ("LimitExceededException", "Provisioned throughput decreases are limited within a given UTC day"),
    ("LimitExceededException", "Update to PayPerRequest mode are limited to once in 1 day(s)"),
    ("LimitExceededException", "The requested WriteCapacityUnits is above the per table maximum"),
    ("LimitExceededException", "The requested ReadCapacityUnits is above the per index maximum"),
    ("LimitExceededException", "Requested value exceeds TableMaxReadCapacityUnits of the account"),
    ("LimitExceededException", "It would have caused the ReadCapacityUnits limit to be exceeded for the account"),
    ("ValidationException", "The provisioned throughput for the table will not change"),
    ("ValidationException", "decreasing WarmThroughput is not supported"),
    ("ValidationException", "MaxWriteRequestUnits is outside of valid range"),
    ("ValidationException", "MaxWriteRequestUnits cannot be specified when the table BillingMode is PROVISIONED"),
    (
        "ValidationException",
        "Neither ReadCapacityUnits nor WriteCapacityUnits can be specified when BillingMode is PAY_PER_REQUEST",
    ),
    ("ValidationException", "ProvisionedThroughput must be specified for index: by-status"),
    ("ResourceNotFoundException", "Index by-status for table"),
    ("AccessDeniedException", "not authorized to perform: dynamodb:UpdateTable"),
    ("InternalFailure", "", 500),
]


def is_ledger(call):
    return call.request.get("TableName") == LEDGER_NAME


def parts_of(call):
    """The request, and each of its updates of an index."""
    return [call.request, *(each["Update"] for each in call.request.get("GlobalSecondaryIndexUpdates", ()))]


class Injector:
    """Each method is a kind of fault that strikes one call of the guard in `region`."""

    def __init__(self, simulation, region, faults, random):
        self._simulation, self._faults, self._random = simulation, faults, random
        self._descriptions = {}
        region.wire.interceptors.append(self._intercept)
        region.events.on_event = partial(self._deliver, region.events.on_event)

    def _striking(self, call):
        """The method of the first fault that strikes `call`, or an event if `call` is None. None if no fault does."""
        minute = self._simulation.account.second / 60
        for fault in self._faults:
            is_for, share = KINDS[fault.kind]
            is_active = fault.start <= minute < fault.start + fault.minutes
            applies = is_for is None if call is None else is_for is not None and is_for(call)
            is_change = call is not None and call.operation in CHANGES
            chance = fault.chance if is_change else fault.chance * share
            if is_active and applies and self._random.random() < chance:
                return getattr(self, fault.kind)
        return None

    def _intercept(self, answer, call):
        if not running.get():
            return answer(call)
        strike = self._striking(call)
        reply = strike(answer, call) if strike else answer(call)
        if call.operation == "DescribeTable":
            remembered, _ = self._descriptions.get((call.region, call.request["TableName"]), (None, 0))
            if reply is not remembered:
                self._descriptions[call.region, call.request["TableName"]] = reply, self._simulation.now()
        return reply

    def _deliver(self, deliver, bus, event):
        if strike := self._striking(None):
            strike(partial(deliver, bus, event))
        else:
            deliver(bus, event)

    def death_before(self, answer, call):
        raise running.get().kill()

    def death_after(self, answer, call):
        try:
            answer(call)
        finally:
            raise running.get().kill()

    def lost_reply(self, answer, call):
        answer(call)
        raise ReadTimeoutError(endpoint_url="simulated")

    def stall(self, answer, call):
        """The function freezes for longer than its lease, and then goes on as if nothing had happened."""
        running.get().started_at += STALL_SECONDS
        self._simulation.clock.sleep(STALL_SECONDS)
        return answer(call)

    def refused_change(self, answer, call):
        others = [THROTTLED, ("ConcurrentUpdateException", ""), ("InternalServiceException", "", 500)]
        raise RefusedError(*self._random.choice(UPDATE_TABLE_ERRORS if call.operation == "UpdateTable" else others))

    def throttled_read(self, answer, call):
        raise RefusedError(*THROTTLED)

    def outage(self, answer, call):
        raise RefusedError("InternalServerError", status=500)

    ledger_down = sns_down = outage

    def stale_description(self, answer, call):
        reply, at = self._descriptions.get((call.region, call.request["TableName"]), (None, 0))
        return reply if at > self._simulation.now() - STALE_SECONDS else answer(call)

    def paged_metrics(self, answer, call):
        call.request.setdefault("MaxDatapoints", 97)
        return answer(call)

    def unreadable_metrics(self, answer, call):
        status = self._random.choice(["PartialData", "InternalError", "Forbidden"])
        results = [{"Id": query["Id"], "Timestamps": [], "Values": []} for query in call.request["MetricDataQueries"]]
        return {"MetricDataResults": [result | {"StatusCode": status} for result in results]}

    def growing_point(self, answer, call):
        reply = answer(call)
        last_finished = self._simulation.clock.start + 60 * (self._simulation.account.queryable_minutes - 1)
        for result in reply["MetricDataResults"]:
            if (
                result["Timestamps"]
                and result["Timestamps"][0].timestamp() >= last_finished
                and "Account" not in result["Label"]
            ):
                result["Values"][0] *= 0.1
        return reply

    def lost_event(self, send):
        pass

    def repeated_event(self, send):
        for seconds in (0, 0, 1, 70):
            self._simulation.clock.after(seconds, send)

    def late_event(self, send):
        self._simulation.clock.after(self._random.choice([3, 90, 900, 7200]), send)


def _any(call):
    return True


def _operation(*operations):
    return lambda call: call.operation in operations


# Which calls each kind can strike (none: it strikes events), and how much more rarely if they change nothing.
KINDS = {
    "death_before": (_any, 0.1),
    "death_after": (_any, 0.1),
    "lost_reply": (_any, 0.3),
    "stall": (_any, 0.03),
    "refused_change": (_operation(*CHANGES), 1),
    "throttled_read": (lambda call: call.operation.startswith(("Describe", "List")), 1),
    "ledger_down": (is_ledger, 1),
    "sns_down": (_operation("Publish"), 1),
    "stale_description": (_operation("DescribeTable"), 1),
    "paged_metrics": (_operation("GetMetricData"), 1),
    "unreadable_metrics": (_operation("GetMetricData"), 1),
    "growing_point": (_operation("GetMetricData"), 1),
    "lost_event": (None, 1),
    "repeated_event": (None, 1),
    "late_event": (None, 1),
}
# While one of these lasts the guard cannot get a change through, and so cannot keep to a budget.
BLOCKING = {"death_before", "death_after", "lost_reply", "stall", "refused_change", "throttled_read", "ledger_down"}

"""Turns changes into the one AWS call that makes them. No other code builds a request that changes a watched table.

UpdateTable can also delete indexes and turn off protection, and IAM cannot forbid that. So the guard is
confined to throughput settings only by the requests that this module can build.
"""

import json
import re
import shlex
from typing import Any, NamedTuple

from botocore import xform_name

from throttle_guard.aws import insights, scaling
from throttle_guard.aws.clients import Clients
from throttle_guard.aws.errors import AwsError, translated
from throttle_guard.core import settings
from throttle_guard.core.model.change import Fault
from throttle_guard.core.model.table import MODE, Insights, Mode, SettingKind, Table
from throttle_guard.core.plan.batching import Call
from throttle_guard.core.settings import Api
from throttle_guard.names import QUOTA_CODES

NO_MAXIMUM = -1  # https://docs.aws.amazon.com/amazondynamodb/latest/APIReference/API_OnDemandThroughput.html
# UpdateTable's structure for each kind of setting, and the name of its member for reads or for writes.
_FIELDS = {
    SettingKind.CAPACITY: ("ProvisionedThroughput", "{}CapacityUnits"),
    SettingKind.ON_DEMAND_MAX: ("OnDemandThroughput", "Max{}RequestUnits"),
    SettingKind.WARM: ("WarmThroughput", "{}UnitsPerSecond"),
}


class Request(NamedTuple):
    service: str
    operation: str
    parameters: dict[str, Any]

    def command(self, region: str) -> str:
        """The same call, for a person to make with the AWS CLI."""
        words = ["aws", self.service, xform_name(self.operation, "-"), "--region", region]
        for name, value in self.parameters.items():
            option = "--" + re.sub(r"(?<!^)(?=[A-Z])", "-", name).lower()
            text = value if isinstance(value, str) else json.dumps(value, separators=(",", ":"))
            words += [f"{option}={text}"] if text.startswith("-") else [option, text]
        return shlex.join(words)


def request(table: Table, call: Call) -> Request:
    """Build the AWS request for `call`, which is a group of changes from `batching.into_calls`."""
    setting, new = call[0].setting, call[0].new
    match settings.rules_for(setting).api:
        case Api.UPDATE_TABLE:
            return Request("dynamodb", "UpdateTable", _update_table(table, call))
        case Api.REGISTER_SCALABLE_TARGET:
            bounds = {f"{change.setting.kind.title()}Capacity": change.new for change in call}
            parameters = scaling.target(table.name, setting.side) | bounds
            return Request("application-autoscaling", "RegisterScalableTarget", parameters)
        case Api.REQUEST_QUOTA_INCREASE:
            parameters = {"ServiceCode": "dynamodb", "QuotaCode": QUOTA_CODES[setting.key], "DesiredValue": new}
            return Request("service-quotas", "RequestServiceQuotaIncrease", parameters)
        case Api.UPDATE_CONTRIBUTOR_INSIGHTS:
            parameters = insights.resource(table.name, setting.index)
            if new == Insights.OFF:
                parameters |= {"ContributorInsightsAction": "DISABLE"}
            else:  # enabling it without a mode would bill every request
                parameters |= {"ContributorInsightsAction": "ENABLE", "ContributorInsightsMode": "THROTTLED_KEYS"}
            return Request("dynamodb", "UpdateContributorInsights", parameters)


def _update_table(table: Table, call: Call) -> dict[str, Any]:
    parameters: dict[str, Any] = {"TableName": table.name}
    indexes: dict[str, dict[str, Any]] = {}
    for change in call:
        setting = change.setting
        if setting == MODE:
            parameters["BillingMode"] = "PAY_PER_REQUEST" if change.new == Mode.ON_DEMAND else "PROVISIONED"
            continue
        if change.new == 0:  # a switch zeroes capacity by itself
            continue
        resource = indexes.setdefault(setting.index, {"IndexName": setting.index}) if setting.index else parameters
        structure, member = _FIELDS[setting.kind]
        members = resource.setdefault(structure, {})
        # ProvisionedThroughput needs both directions, so the one that does not change goes with its live value.
        for sent in settings.sent_with(setting):
            members.setdefault(member.format(sent.side.direction.title()), settings.read(table, sent))
        members[member.format(setting.side.direction.title())] = NO_MAXIMUM if change.new is None else change.new
    if indexes:
        parameters["GlobalSecondaryIndexUpdates"] = [{"Update": update} for update in indexes.values()]
    return parameters


def send(aws: Clients, request: Request) -> None:
    """Make the call once, with no retry."""
    attribute = {"application-autoscaling": "scaling", "service-quotas": "quotas"}.get(request.service, request.service)
    client = getattr(aws.once, attribute)
    try:
        with translated():
            getattr(client, xform_name(request.operation))(**request.parameters)
    except AwsError as error:
        # AWS has changed both its limit on capacity mode switches and that error's wording before. So any
        # LimitExceededException on a switch counts as that limit, and the switch is tried again later.
        if "BillingMode" in request.parameters and error.code == "LimitExceededException":
            error.fault = Fault.LATER
        raise

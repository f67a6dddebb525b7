"""Turns changes into the one AWS call that makes them. No other code builds a request that changes anything.

UpdateTable can also delete indexes and turn off protection, and IAM cannot narrow it. Only this module does.
"""

import json
import re
import shlex
from typing import Any, NamedTuple

from botocore import xform_name

from throttle_guard.aws import insights, scaling
from throttle_guard.aws.clients import Clients
from throttle_guard.aws.errors import translated
from throttle_guard.core import plan
from throttle_guard.core.changes import Change
from throttle_guard.core.names import QUOTA_CODES
from throttle_guard.core.table import BOUNDS, MODE, QUOTAS, Direction, Insights, Knob, Mode, Side, Table

_FIELDS = {
    Knob.CAPACITY: ("ProvisionedThroughput", "{}CapacityUnits"),
    Knob.MAXIMUM: ("OnDemandThroughput", "Max{}RequestUnits"),
    Knob.WARM: ("WarmThroughput", "{}UnitsPerSecond"),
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


def request(table: Table, call: list[Change]) -> Request:
    """`call` is one of the groups that `plan.calls` makes."""
    setting, new = call[0].setting, call[0].new
    if setting.knob in BOUNDS:
        bounds = {f"{change.setting.knob.title()}Capacity": change.new for change in call}
        parameters = scaling.target(table.name, setting.side) | bounds
        return Request("application-autoscaling", "RegisterScalableTarget", parameters)
    if setting.knob in QUOTAS:
        code = QUOTA_CODES[setting.key]
        parameters = {"ServiceCode": "dynamodb", "QuotaCode": code, "DesiredValue": new}
        return Request("service-quotas", "RequestServiceQuotaIncrease", parameters)
    if setting.knob == Knob.INSIGHTS:
        # Enabling without a mode would bill every request.
        on = {"ContributorInsightsAction": "ENABLE", "ContributorInsightsMode": "THROTTLED_KEYS"}
        action = {"ContributorInsightsAction": "DISABLE"} if new == Insights.OFF else on
        return Request("dynamodb", "UpdateContributorInsights", insights.resource(table.name, setting.index) | action)
    return Request("dynamodb", "UpdateTable", _update_table(table, call))


def commands(table: Table, changes: list[Change], region: str) -> tuple[str, ...]:
    """The AWS CLI commands with which a person can make `changes`."""
    return tuple(request(table, call).command(region) for call in plan.calls(changes))


def _update_table(table: Table, call: list[Change]) -> dict[str, Any]:
    parameters: dict[str, Any] = {"TableName": table.name}
    indexes: dict[str, dict[str, Any]] = {}
    for change in call:
        knob, index, _ = change.setting
        if change.setting == MODE:
            parameters["BillingMode"] = "PAY_PER_REQUEST" if change.new == Mode.ON_DEMAND else "PROVISIONED"
        elif change.new != 0:  # a switch zeroes capacity by itself
            structure, member = _FIELDS[knob]
            resource = indexes.setdefault(index, {"IndexName": index}) if index else parameters
            # ProvisionedThroughput needs both members; the other structures merge.
            both = Direction if knob == Knob.CAPACITY else ()
            live = {member.format(way.title()): table.sides[Side(index, way)].capacity for way in both}
            resource.setdefault(structure, live)[member.format(change.setting.side.direction.title())] = (
                change.new or -1
            )
    if indexes:
        parameters["GlobalSecondaryIndexUpdates"] = [{"Update": update} for update in indexes.values()]
    return parameters


@translated()
def send(aws: Clients, request: Request) -> None:
    client = {"application-autoscaling": "scaling", "service-quotas": "quotas"}.get(request.service, request.service)
    getattr(getattr(aws.once, client), xform_name(request.operation))(**request.parameters)

"""The difference between the owner's settings and the advised ones, as values, as code and as AWS CLI commands."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from throttle_guard.aws import commands, scaling
from throttle_guard.aws.calls import Request
from throttle_guard.aws.clients import Clients
from throttle_guard.aws.errors import translated
from throttle_guard.core import settings
from throttle_guard.core.cost import recommend
from throttle_guard.core.model.change import Change, Motive, new_values
from throttle_guard.core.model.table import MODE, SCALING_BOUNDS, Mode, SettingKind, Side, Table
from throttle_guard.notify.wording import phrases
from throttle_guard_cli.advise.candidates import with_settings
from throttle_guard_cli.advise.history import History
from throttle_guard_cli.advise.model import Difference, Settings, TargetChange
from throttle_guard_cli.declarations import declarations


def difference(history: History, advised: Settings, highest_units: Mapping[Side, float]) -> Difference:
    """What the owner has to change. A table that becomes provisioned starts at `highest_units`, to be safe."""
    table, aws = history.table, history.inspection.context.aws
    changes, targets = _changes(table, advised, highest_units), _targets(table, advised)
    code = declarations(table.name, new_values(changes), {each.side: each.new_percent for each in targets})
    # A switch of a global table replaces the auto scaling of every Region, so that is left to the table's own code.
    replicas = [] if table.is_global and advised.mode != table.mode else history.replicas
    live = history.inspection.snapshot.table
    lines = [
        command
        for replica in replicas
        for command in _commands(aws.in_region(replica.table.region), replica.table, live.mode, advised, highest_units)
    ]
    return Difference(changes, targets, code, lines)


def _changes(table: Table, advised: Settings, highest_units: Mapping[Side, float]) -> list[Change]:
    after, is_switch = with_settings(table, advised), advised.mode != table.mode
    changed = [MODE] if is_switch else []
    if after.on_demand:
        changed += [side.setting(SettingKind.ON_DEMAND_MAX) for side in table.sides if after.sides[side].maximum]
    elif is_switch:
        capacities = {side.setting(SettingKind.CAPACITY): each for side, each in after.sides.items()}
        starts = {
            setting: min(each.most_capacity, recommend.round_value(table, setting, highest_units[setting.side]))
            for setting, each in capacities.items()
        }
        after, changed = after.with_values(starts), [*changed, *starts]
    changed += [side.setting(bound) for side in advised.scalings for bound in SCALING_BOUNDS]
    changes = [
        Change(setting=each, old=settings.read(table, each), new=settings.read(after, each), motive=Motive.PRICE)
        for each in changed
    ]
    return [change for change in changes if change.old != change.new]


def _targets(table: Table, advised: Settings) -> list[TargetChange]:
    found = []
    for side, (percent, _) in advised.scalings.items():
        throughput = table.sides[side]
        old_percent = round(100 * throughput.target, 2) if throughput.scales_out and not table.on_demand else None
        if old_percent != percent and not throughput.scale_out_error:
            found.append(TargetChange(side, old_percent, percent))
    return found


def _commands(
    aws: Clients, table: Table, live_mode: Mode, advised: Settings, highest_units: Mapping[Side, float]
) -> Iterator[str]:
    changes, region = _changes(table, advised, highest_units), table.region
    if live_mode != table.mode:  # the guard has switched the table's mode, so restore that first
        yield phrases.command("restore", table.name, "--region", region)
    # AWS accepts neither an index's maximum nor a scalable target until the switch has finished.
    later = [each for each in changes if each.setting.kind in SCALING_BOUNDS or each.setting.is_index_maximum]
    switch = [each for each in changes if each not in later]
    yield from commands.commands(table, switch, region)
    if switch and later:
        yield commands.wait_until_active(table.name, region)
    # Give each scalable target both bounds, since the guard may have raised the bound that does not change.
    after = with_settings(table, advised)
    for side in dict.fromkeys(each.setting.side for each in later if each.setting.kind in SCALING_BOUNDS):
        bounds = {"MinCapacity": after.sides[side].min, "MaxCapacity": after.sides[side].max}
        yield _scaling_request("RegisterScalableTarget", table, side, bounds).command(region)
    yield from commands.commands(
        replace(table, mode=after.mode), [each for each in later if each.setting.is_index_maximum], region
    )
    for side, _, percent in _targets(table, advised):
        yield _scaling_request("PutScalingPolicy", table, side, _policy(aws, table, side, percent)).command(region)


def _scaling_request(operation: str, table: Table, side: Side, parameters: Mapping[str, Any]) -> Request:
    return Request("application-autoscaling", operation, scaling.target(table.name, side) | dict(parameters))


@translated()
def _policy(aws: Clients, table: Table, side: Side, percent: int) -> dict[str, Any]:
    """PutScalingPolicy's parameters. A side has at most one policy, so an existing one keeps its name and cooldowns."""
    target, metric = scaling.target(table.name, side), f"DynamoDB{side.direction.title()}CapacityUtilization"
    name, configuration = f"{metric}:{target['ResourceId']}"[:256], {}
    for policy in aws.scaling.describe_scaling_policies(**target)["ScalingPolicies"]:
        if policy["ScalableDimension"] == target["ScalableDimension"]:
            name, configuration = policy["PolicyName"], dict(policy.get("TargetTrackingScalingPolicyConfiguration", {}))
    tracked = {"PredefinedMetricSpecification": {"PredefinedMetricType": metric}, "TargetValue": percent}
    return {
        "PolicyName": name,
        "PolicyType": "TargetTrackingScaling",
        "TargetTrackingScalingPolicyConfiguration": configuration | tracked,
    }

"""The AWS CLI commands that are printed for a person. The guard never sends these requests.

On a global table a plain `update-table` reaches every Region, and overwrites each replica's own settings. So commands
for a global table use scalable targets and replica overrides, which change only one Region.
https://docs.aws.amazon.com/amazondynamodb/latest/APIReference/API_UpdateReplicationGroupMemberAction.html
"""

import shlex
from collections.abc import Iterator, Sequence
from typing import Any

from throttle_guard.aws import calls, scaling
from throttle_guard.aws.calls import NO_MAXIMUM, Request
from throttle_guard.core.model.change import Change
from throttle_guard.core.model.table import (
    MODE,
    SCALING_BOUNDS,
    Direction,
    Replication,
    SettingKind,
    Side,
    Table,
    Value,
)
from throttle_guard.core.plan.batching import Call, into_calls

_OVERRIDES = {
    SettingKind.CAPACITY: ("ProvisionedThroughputOverride", "ReadCapacityUnits"),
    SettingKind.ON_DEMAND_MAX: ("OnDemandThroughputOverride", "MaxReadRequestUnits"),
}


def commands(table: Table, changes: Sequence[Change], region: str, peers: Sequence[Table] = ()) -> tuple[str, ...]:
    """The AWS CLI commands that make `changes`, in order. Commands that raise the writes of `peers` come first."""
    ahead = [command for peer in peers for command in for_a_peer(peer, changes)]
    return (*ahead, *(command for call in into_calls(changes) for command in for_a_call(table, call, region)))


def for_a_peer(peer: Table, changes: Sequence[Change]) -> Iterator[str]:
    """Yield commands that raise a peer's auto scaling write bounds to those in `changes`. They lower nothing."""
    for side, throughput in peer.sides.items():
        asked = [each for each in changes if each.setting.kind in SCALING_BOUNDS and each.setting.side == side]
        wanted = {
            each.setting.kind: each.new for each in asked if isinstance(each.new, int) and not each.is_giving_back
        }
        if side.direction != Direction.WRITE or throughput.min is None or throughput.max is None:
            continue
        least = max(throughput.min, wanted.get(SettingKind.SCALING_MIN, 0))
        most = max(throughput.max, least, wanted.get(SettingKind.SCALING_MAX, 0))
        if (least, most) != (throughput.min, throughput.max):
            yield _register(peer, side, peer.region, MinCapacity=least, MaxCapacity=most)


def for_a_call(table: Table, call: Call, region: str) -> list[str]:
    """The commands that make one call. Empty for a global table's capacity mode."""
    plain, kind = calls.request(table, call).command(region), call[0].setting.kind
    # A legacy replica shares no settings and a multi-account replica shares all, so the plain command suits both.
    if not table.is_global or table.replication in (Replication.LEGACY, Replication.MULTI_ACCOUNT):
        return [plain]
    if any(change.setting == MODE for change in call):
        return []  # a switch replaces every Region's auto scaling, so it belongs in the table's own code
    if kind == SettingKind.CAPACITY:
        steps = [step for change in call for step in _set_capacity(table, change, region)]
    elif kind == SettingKind.ON_DEMAND_MAX and table.do_maximums_differ:
        steps = [step for change in call for step in _set_maximum(table, change, region)]
    else:
        return [plain]
    return [command for step in steps for command in (wait_until_active(table.name, region), step)][1:]


def wait_until_active(table: str, region: str) -> str:
    return shlex.join(["aws", "dynamodb", "wait", "table-exists", "--region", region, f"--table-name={table}"])


def _set_capacity(table: Table, change: Change, region: str) -> list[str]:
    """Set one Region's capacity: pin the scalable target's bounds to the new value, and then put the bounds back."""
    side, throughput = change.setting.side, table.sides[change.setting.side]
    if side.direction == Direction.READ and not throughput.is_scaled:
        return [_override(table, region, change.setting.kind, side.index, change.new, table.replicas[0].region)]
    steps = [_register(table, side, region, MinCapacity=change.new, MaxCapacity=change.new)]
    if throughput.is_scaled:
        steps.append(_register(table, side, region, MinCapacity=throughput.min, MaxCapacity=throughput.max))
    return steps


def _set_maximum(table: Table, change: Change, region: str) -> list[str]:
    """Set an on-demand maximum. Setting the shared write maximum may reset replicas' read maximums, so repeat those."""
    kind, index = change.setting.kind, change.setting.index
    if change.setting.direction == Direction.READ:
        return [_override(table, region, kind, index, change.new, table.replicas[0].region)]
    differing = [replica for replica in table.replicas if index in replica.own_maximums]
    again = [_override(table, each.region, kind, index, each.own_maximums[index], region) for each in differing]
    return [calls.request(table, [change]).command(region), *again]


def _register(table: Table, side: Side, region: str, **bounds: Value) -> str:
    parameters = scaling.target(table.name, side) | bounds
    return Request("application-autoscaling", "RegisterScalableTarget", parameters).command(region)


def _override(table: Table, region: str, kind: SettingKind, index: str | None, units: Value, called_in: str) -> str:
    """The command that overrides reads in `region`. DynamoDB may refuse it there, so it is sent to `called_in`."""
    structure, member = _OVERRIDES[kind]
    update: dict[str, Any] = {structure: {member: NO_MAXIMUM if units is None else units}}
    if index:
        update = {"GlobalSecondaryIndexes": [{"IndexName": index, **update}]}
    parameters = {"TableName": table.name, "ReplicaUpdates": [{"Update": {"RegionName": region, **update}}]}
    return Request("dynamodb", "UpdateTable", parameters).command(called_in)

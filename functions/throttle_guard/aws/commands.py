"""The AWS CLI commands that are printed for a person. The guard never sends these requests.

On a global table a plain `update-table` reaches every Region, and overwrites what differs there. So those commands
take another way, which changes only the Region that is meant.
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
    """With which a person can make `changes`, in this order. `peers` get as much room for writes, before the table."""
    ahead = [command for peer in peers for command in for_a_peer(peer, changes)]
    return (*ahead, *(command for call in into_calls(changes) for command in for_a_call(table, call, region)))


def for_a_peer(peer: Table, changes: Sequence[Change]) -> Iterator[str]:
    """The raises of write bounds among `changes`, as far as another Region lacks them. They lower nothing."""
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
    plain, kind = calls.request(table, call).command(region), call[0].setting.kind
    # A legacy replica has all its settings to itself, and a multi-account one has none.
    if not table.is_global or table.replication in (Replication.LEGACY, Replication.MULTI_ACCOUNT):
        return [plain]
    if any(change.setting == MODE for change in call):
        return []  # it replaces the auto scaling of every Region, so it is for the table's own code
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
    """Auto scaling moves the capacity into its bounds, in one Region."""
    side, throughput = change.setting.side, table.sides[change.setting.side]
    if side.direction == Direction.READ and not throughput.is_scaled:
        return [_override(table, region, change.setting.kind, side.index, change.new, table.replicas[0].region)]
    steps = [_register(table, side, region, MinCapacity=change.new, MaxCapacity=change.new)]
    if throughput.is_scaled:
        steps.append(_register(table, side, region, MinCapacity=throughput.min, MaxCapacity=throughput.max))
    return steps


def _set_maximum(table: Table, change: Change, region: str) -> list[str]:
    """The write maximum is always shared. Setting it may reset the others' read maximums, so they are set again."""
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
    """Sets the reads of one Region. DynamoDB may refuse that Region's own name, so another Region is called."""
    structure, member = _OVERRIDES[kind]
    update: dict[str, Any] = {structure: {member: NO_MAXIMUM if units is None else units}}
    if index:
        update = {"GlobalSecondaryIndexes": [{"IndexName": index, **update}]}
    parameters = {"TableName": table.name, "ReplicaUpdates": [{"Update": {"RegionName": region, **update}}]}
    return Request("dynamodb", "UpdateTable", parameters).command(called_in)

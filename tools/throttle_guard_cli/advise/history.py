"""Reads one table's load by the minute, with its owner's settings, in each of its Regions."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from throttle_guard.aws import metrics, scaling
from throttle_guard.aws.errors import AwsError
from throttle_guard.context import Context
from throttle_guard.controller import observe
from throttle_guard.core import tuning
from throttle_guard.core.cost.backtest import Load
from throttle_guard.core.durations import DAY, MINUTE
from throttle_guard.core.model.state import TableState
from throttle_guard.core.model.table import INITIAL_WARM_UNITS, TABLE_WRITES, Direction, Side, Table
from throttle_guard.core.model.usage import Minute, ThrottleReason, Usage
from throttle_guard.core.views import TableViews
from throttle_guard_cli.advise.first_pass import Outline
from throttle_guard_cli.inspection import Inspection

_OF_A_SETTING = (ThrottleReason.PROVISIONED, ThrottleReason.MAXIMUM, None)


@dataclass(frozen=True)
class Replica:
    """The table in one Region. Only the first has its writes, since their price counts every Region."""

    table: Table  # with the owner's values
    loads: Mapping[Side, Load]
    # For a side with scheduled actions: the capacity that CloudWatch recorded in each minute.
    scheduled: Mapping[Side, Sequence[float]] = field(default_factory=dict)


@dataclass(frozen=True)
class History:
    inspection: Inspection
    replicas: Sequence[Replica]  # this Region's first
    unread_regions: Mapping[str, str]  # why, by Region
    usage: Usage  # in this Region
    days: float
    has_new_index: bool
    throttled_share: float  # as CloudWatch recorded it, if no throttle was a retry
    share_at_a_setting: float  # the part of that which met a capacity or a maximum
    hot_key_share: float  # the part that met a hot key
    metrics_read: int

    @property
    def table(self) -> Table:
        return self.replicas[0].table


def read(inspection: Inspection, outline: Outline, days: int) -> History:
    context, state, now = inspection.context, inspection.state, inspection.snapshot.now
    table = _owners(context, inspection.snapshot.table, state)
    busy = {member for side in outline.busy_sides if side in table.sides for member in table.group_of(side)}
    asked = _with_only(table, busy | {TABLE_WRITES} if not busy or _has_writes(busy) else busy)
    seconds = min(days * DAY, now - outline.newest_index_at)
    usage = metrics.usage(context.aws, asked, now, seconds).settled
    count = max(map(len, usage.minutes.values()))
    span = range(int(usage.visible_until) - MINUTE * max(1, count), int(usage.visible_until), MINUTE)
    loads = _loads(usage, table, state, span)
    replicas, metrics_read = (
        [Replica(table, loads, _scheduled(context, table, span))],
        len(metrics.usage_queries(asked)),
    )

    unread, states = {}, {peer.region: peer.state for peer in inspection.snapshot.peers}
    for region in (replica.region for replica in table.replicas):
        try:
            other = _other_replica(context.in_region(region), states.get(region) or TableState(table=table.name), span)
        except AwsError as error:
            unread[region] = error.explanation
            continue
        if not other.loads:
            unread[region] = "It has no such table in this account."
            continue
        replicas.append(other)
        metrics_read += len(metrics.usage_queries(_with_only(other.table, {*other.loads})))

    # A write counts once, in the table's units.
    firsts = [group[0] for group in table.groups if group[0] in usage.minutes]
    asked_units = sum(minute.demand for side in firsts for minute in usage.minutes[side]) or 1
    throttled = [minute for minutes in usage.minutes.values() for minute in minutes if minute.throttles]
    hot = {minute.start for side in usage.minutes for minute in _hot_key_minutes(usage, side)}
    at_a_setting = {minute.start for minute in throttled if minute.reason in _OF_A_SETTING}
    lost = [
        (each.start, each.demand - each.consumed)
        for side in firsts
        for each in usage.minutes[side]
        if not each.was_served
    ]
    return History(
        inspection,
        replicas,
        unread,
        usage,
        days=round(count * MINUTE / DAY, 1),
        has_new_index=bool(outline.newest_index_at),
        throttled_share=sum(units for _, units in lost) / asked_units,
        share_at_a_setting=sum(units for start, units in lost if start in at_a_setting) / asked_units,
        hot_key_share=sum(units for start, units in lost if start in hot) / asked_units,
        metrics_read=metrics_read + sum(len(replica.scheduled) for replica in replicas),
    )


def _has_writes(sides: set[Side]) -> bool:
    return any(side.direction == Direction.WRITE for side in sides)


def _with_only(table: Table, sides: set[Side]) -> Table:
    return replace(table, sides={side: each for side, each in table.sides.items() if side in sides})


def _owners(context: Context, live: Table, state: TableState) -> Table:
    """With its scheduled actions. A policy that cannot scale out counts as none."""
    table = TableViews(live, state).owners
    scaled = [side for side, each in table.sides.items() if each.is_scaled and not table.on_demand]
    table = scaling.with_scheduled_actions(context.aws, table, scaled, context.clock.now())
    blocked = {side: each._replace(has_policy=False) for side, each in table.sides.items() if each.scale_out_error}
    return replace(table, sides={**table.sides, **blocked})


def _other_replica(there: Context, state: TableState, span: range) -> Replica:
    table = _owners(there, observe.read_table(there, state), state)
    reads = _with_only(table, {side for side in table.sides if side.direction == Direction.READ})
    if not reads.sides:
        return Replica(table, {})
    usage = metrics.usage(there.aws, reads, span.stop, span.stop - span.start)
    return Replica(table, _loads(usage, reads, state, span), _scheduled(there, reads, span))


def _loads(usage: Usage, table: Table, state: TableState, span: range) -> dict[Side, Load]:
    """The likely demand in each minute of `span`. What a hot key turned away is left out, since it cannot be bought."""
    loads = {}
    for group in table.groups:
        hot = {minute.start for side in group for minute in _hot_key_minutes(usage, side)}
        for side in group:
            units = {
                each.start: each.consumed if each.start in hot else each.demand for each in usage.minutes.get(side, ())
            }
            is_idle = not any(units.values())  # then one minute stands for all
            minutes = [0.0] if is_idle else [units.get(start, 0) for start in span]
            loads[side] = Load(span.start, minutes, state.history(side).burstiness)
    return loads


def _hot_key_minutes(usage: Usage, side: Side) -> Iterator[Minute]:
    """The warm throughput of that time is unknown. It was at least a new table's, and what had been served before."""
    warm_units: float = INITIAL_WARM_UNITS[side.direction]
    for minute in usage.minutes[side] if usage.key_range_minutes.get(side) else ():
        if minute.reason == ThrottleReason.KEY_RANGE and minute.consumed < tuning.COLD_SHARE * warm_units:
            yield minute
        warm_units = max(warm_units, minute.consumed)


def _scheduled(context: Context, table: Table, span: range) -> dict[Side, list[float]]:
    sides = [side for side, each in table.sides.items() if any(action.next_at < math.inf for action in each.scheduled)]
    found: dict[Side, list[float]] = {}
    for side, recorded in metrics.recorded_limits(context.aws, table, sides, span.start, span.stop).items():
        capacities = found[side] = [recorded[min(recorded)] if recorded else table.sides[side].capacity]
        for start in span[1:]:  # it has a point every five minutes
            capacities.append(recorded.get(start, capacities[-1]))
    return found

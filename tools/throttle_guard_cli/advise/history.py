"""Reads one table's load by the minute, with its owner's settings, in each of its Regions."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from throttle_guard.aws import metrics, scaling
from throttle_guard.aws.errors import AwsError
from throttle_guard.context import Context
from throttle_guard.controller import observe
from throttle_guard.core import tuning
from throttle_guard.core.cost.backtest import Load
from throttle_guard.core.durations import DAY, MINUTE
from throttle_guard.core.model.state import TableState
from throttle_guard.core.model.table import INITIAL_WARM_UNITS, TABLE_WRITES, Direction, Side, Table
from throttle_guard.core.model.usage import ThrottleReason, Usage
from throttle_guard.core.views import TableViews
from throttle_guard_cli.advise.first_pass import Outline
from throttle_guard_cli.inspection import Inspection


@dataclass(frozen=True)
class Replica:
    """The table in one Region. Only the first Replica has write loads, since the price of writes covers all Regions."""

    table: Table  # with the owner's values
    loads: Mapping[Side, Load]
    # For a side with scheduled actions: the capacity that CloudWatch recorded in each minute.
    scheduled: Mapping[Side, Sequence[float]]
    metrics_read: int


class Throttled(NamedTuple):
    """Shares of the load, as CloudWatch recorded them, if no throttle was a retry."""

    in_all: float
    at_a_setting: float  # a capacity or a maximum
    at_a_hot_key: float


@dataclass(frozen=True)
class History:
    inspection: Inspection
    replicas: Sequence[Replica]  # this Region's first
    unread_regions: Mapping[str, str]  # why, by Region
    usage: Usage  # in this Region
    days: float
    has_new_index: bool
    throttled: Throttled

    @property
    def table(self) -> Table:
        return self.replicas[0].table


def read(inspection: Inspection, outline: Outline, days: int) -> History:
    """Read the table's history. In this Region, only the sides with traffic in `outline` are read."""
    context, state, now = inspection.context, inspection.state, inspection.snapshot.now
    table = _owners_table(context, inspection.snapshot.table, state)
    busy = {member for side in outline.busy_sides if side in table.sides for member in table.group_of(side)}
    asked = _with_only(table, busy or {TABLE_WRITES})
    usage = metrics.usage(context.aws, asked, now, min(days * DAY, now - outline.newest_index_at)).settled
    minutes = max(map(len, usage.minutes.values()))
    span = range(int(usage.visible_until) - MINUTE * max(1, minutes), int(usage.visible_until), MINUTE)
    replicas, unread = [_replica(context, table, state, usage, span)], {}
    states = {peer.region: peer.state for peer in inspection.snapshot.peers}
    for region in (replica.region for replica in table.replicas):
        try:
            other = _other_replica(context.in_region(region), states.get(region) or TableState(table=table.name), span)
        except AwsError as error:
            unread[region] = error.explanation
            continue
        if other and other.table.sides.keys() == table.sides.keys():
            replicas.append(other)
        else:
            unread[region] = "Its indexes differ just now." if other else "This account has no such table there."
    days_read = round(minutes * MINUTE / DAY, 1)
    return History(
        inspection, replicas, unread, usage, days_read, bool(outline.newest_index_at), _throttled(table, usage)
    )


def _throttled(table: Table, usage: Usage) -> Throttled:
    """The shares of the load that were throttled. A write counts once, in the table's units, and not for each index."""
    asked_units = in_all = at_a_setting = at_a_hot_key = 0.0
    for group in (group for group in table.groups if group[0] in usage.minutes):
        asked_units += sum(minute.demand for minute in usage.minutes[group[0]])
        lost = {each.start: each.demand - each.consumed for each in usage.minutes[group[0]] if not each.was_served}
        throttled = (minute for side in group for minute in usage.minutes[side] if minute.throttles)
        in_all += sum(lost.values())
        at_a_setting += sum(
            lost.get(at, 0) for at in {each.start for each in throttled if observe.was_throttled_at_a_setting(each)}
        )
        at_a_hot_key += sum(lost.get(at, 0) for at in _hot_key_minutes(usage, group))
    return Throttled(*(units / (asked_units or 1) for units in (in_all, at_a_setting, at_a_hot_key)))


def _with_only(table: Table, sides: set[Side]) -> Table:
    return replace(table, sides={side: each for side, each in table.sides.items() if side in sides})


def _owners_table(context: Context, live: Table, state: TableState) -> Table:
    """The table with its owner's values and scheduled actions. A policy that cannot scale out counts as no policy."""
    table = TableViews(live, state).owners
    scaled = [side for side, each in table.sides.items() if each.is_scaled and not table.on_demand]
    table = scaling.with_scheduled_actions(context.aws, table, scaled, context.clock.now())
    blocked = {side: each._replace(has_policy=False) for side, each in table.sides.items() if each.scale_out_error}
    return replace(table, sides={**table.sides, **blocked})


def _other_replica(there: Context, state: TableState, span: range) -> Replica | None:
    table = _owners_table(there, observe.read_table(there, state), state)
    if not table.exists:
        return None
    reads = _with_only(table, {side for side in table.sides if side.direction == Direction.READ})
    usage = metrics.usage(there.aws, reads, span.stop, span.stop - span.start)
    return replace(_replica(there, reads, state, usage, span), table=table)


def _replica(context: Context, table: Table, state: TableState, usage: Usage, span: range) -> Replica:
    scheduled = _scheduled_capacities(context, table, span)
    metrics_read = len(metrics.usage_queries(_with_only(table, set(usage.minutes)))) + len(scheduled)
    return Replica(table, _loads(usage, table, state, span), scheduled, metrics_read)


def _loads(usage: Usage, table: Table, state: TableState, span: range) -> dict[Side, Load]:
    """Each side's likely demand by the minute, less what a hot key throttled, which no capacity can serve."""
    loads = {}
    for group in table.groups:
        hot = _hot_key_minutes(usage, group)
        for side in group:
            units = {
                each.start: each.consumed if each.start in hot else each.demand for each in usage.minutes.get(side, ())
            }
            is_idle = not (any(units.values()) or table.sides[side].scheduled)  # then one minute stands for all
            minutes = [0.0] if is_idle else [units.get(start, 0) for start in span]
            loads[side] = Load(span.start, minutes, state.history(side).burstiness)
    return loads


def _hot_key_minutes(usage: Usage, group: Sequence[Side]) -> set[float]:
    """The starts of the minutes in which a hot key, and not a lack of warm throughput, was throttled.

    Past warm throughput is unknown, but it was at least a new table's, and at least the highest load served so far.
    """
    starts = set()
    for side in (side for side in group if usage.key_range_minutes.get(side)):
        warm_units: float = INITIAL_WARM_UNITS[side.direction]
        for minute in usage.minutes[side]:
            if minute.reason == ThrottleReason.KEY_RANGE and minute.consumed < tuning.COLD_SHARE * warm_units:
                starts.add(minute.start)
            warm_units = max(warm_units, minute.consumed)
    return starts


def _scheduled_capacities(context: Context, table: Table, span: range) -> dict[Side, list[float]]:
    """The capacity in each minute of `span`, for each side that has a scheduled action still to run."""
    sides = [side for side, each in table.sides.items() if any(action.next_at < math.inf for action in each.scheduled)]
    found: dict[Side, list[float]] = {}
    for side, recorded in metrics.past_limits(context.aws, table, sides, span.start, span.stop).items():
        capacities = found[side] = [recorded[min(recorded)] if recorded else table.sides[side].capacity]
        for start in span[1:]:  # CloudWatch has a data point only every five minutes
            capacities.append(recorded.get(start, capacities[-1]))
    return found

"""Remembers each side's latest surge: when the load outran the owner's settings, by how much, and if it recurs."""

from throttle_guard.core import tuning
from throttle_guard.core.analysis.diagnosis import is_blip, is_hot_key_minute, throttled_minutes
from throttle_guard.core.durations import MINUTE
from throttle_guard.core.model.history import TrafficHistory
from throttle_guard.core.model.snapshot import Snapshot
from throttle_guard.core.model.state import TableState
from throttle_guard.core.model.table import BURST_CREDIT_SECONDS, SCALE_IN_SECONDS, Side, Table
from throttle_guard.core.model.usage import Minute, Usage
from throttle_guard.core.views import TableViews


def note_surges(snapshot: Snapshot, state: TableState, views: TableViews, usage: Usage) -> None:
    """A minute belongs to a surge if it was throttled, or would have been but for the guard's changes."""
    owners, is_switched = views.owners, state.switch_phase.is_on_demand
    for history in state.histories:
        side = history.side
        throttled = throttled_minutes(snapshot.table, usage, history, tuning.PATTERN_MINUTES)
        if is_blip(throttled):
            throttled = []
        if not (throttled or is_switched or views.is_raised(side)):
            continue
        since = max(history.surged_until, state.metered_until - tuning.ROUTINE_VISIT_SECONDS)
        for seen in usage.between(side, since):
            # What a hot key turns away cannot be bought, so it is no reason to keep a raise.
            minute = Minute(seen.start, seen.consumed) if is_hot_key_minute(history, seen) else seen
            capacity = _owners_capacity(usage, owners, side, minute)
            reach = _owners_reach(owners, history, capacity, anticipates=snapshot.profile.anticipate)
            if minute in throttled or minute.demand * history.burstiness > reach:
                # An on-demand maximum has no burst credit, and none is counted on for a load that comes in bursts.
                has_credit = not owners.on_demand and history.burstiness == 1
                _note_surging_minute(history, minute, capacity, BURST_CREDIT_SECONDS * capacity if has_credit else 0)


def _note_surging_minute(history: TrafficHistory, minute: Minute, capacity: float, credit_units: float) -> None:
    gap_seconds = minute.start - history.surged_until
    if gap_seconds >= tuning.DISTINCT_SURGE_SECONDS:  # a new surge begins
        recurs = gap_seconds < tuning.LONGEST_RECURRENCE_SECONDS
        history.surge_gap_seconds = gap_seconds if recurs else 0
        history.earlier_loss_units = history.loss_units if recurs else 0
        history.surge_began_at, history.surge_credit_units = minute.start, credit_units
        history.surge_least_units = history.surge_excess_units = history.surge_throttled_units = 0
    history.surge_least_units = max(history.surge_least_units, minute.least_demand)
    history.surge_excess_units += max(0, minute.demand - capacity / history.burstiness) * MINUTE
    history.surge_throttled_units += (minute.demand - minute.consumed) * MINUTE
    history.surged_until = minute.end


def _owners_capacity(usage: Usage, owners: Table, side: Side, minute: Minute) -> float:
    """What the owner's settings would have admitted in this minute."""
    if owners.on_demand:
        return owners.ceiling(side)
    # Auto scaling follows the highest rate of the last quarter of an hour that it has heard of.
    heard_until = minute.start - tuning.SCALING_DELAY_SECONDS
    heard = usage.between(side, heard_until - SCALE_IN_SECONDS, heard_until)
    units = max(each.least_demand for each in heard) if heard else usage.minutes[side][0].consumed
    return owners.sides[side].capacity_for(units)


def _owners_reach(owners: Table, history: TrafficHistory, capacity: float, *, anticipates: bool) -> float:
    """The demand that the owner's settings would cope with, from `capacity`."""
    if owners.on_demand:
        return tuning.NEAR_SHARE * capacity if anticipates else capacity
    reach = tuning.SCALING_REACH_FACTOR * capacity if history.burstiness == 1 else capacity
    return min(owners.ceiling(history.side), reach)

"""Which consumption is worth a visit. The timer reads one metric for each threshold, every minute."""

from collections.abc import Sequence
from statistics import fmean

from throttle_guard.core import tuning
from throttle_guard.core.config import RemedyName
from throttle_guard.core.durations import HOUR
from throttle_guard.core.floors.forecast import project
from throttle_guard.core.floors.outlook import SLOPE_MINUTES
from throttle_guard.core.model.snapshot import Snapshot
from throttle_guard.core.model.state import TableState
from throttle_guard.core.model.table import BURST_CREDIT_SECONDS, Direction, Side
from throttle_guard.core.model.usage import Minute


def thresholds(snapshot: Snapshot, state: TableState) -> list[tuple[Side, float]]:
    """For each side that is watched between alarms, a rate below which the timer need not visit.

    Those are all sides with `anticipate` or after a switch, and the writes of a global table whose peers count on this
    guard to follow them.
    """
    follows_peers, found = RemedyName.RAISE_CAPACITY in state.offered_remedies, []
    for side in snapshot.table.sides:
        if follows_peers and side.direction == Direction.WRITE:
            found.append((side, tuning.SATURATED_SHARE * _lasting_capacity(snapshot, side)))
        elif snapshot.table.on_demand and (snapshot.profile.anticipate or state.switch_phase.is_on_demand):
            found.append((side, _on_demand(snapshot, state, side)))
        elif snapshot.profile.anticipate:
            found.append((side, _provisioned(snapshot, side)))
    return found


def _on_demand(snapshot: Snapshot, state: TableState, side: Side) -> float:
    table = snapshot.table
    units = tuning.NEAR_SHARE * table.limit(side)
    if RemedyName.PREWARM in snapshot.profile.remedies:
        units = min(units, tuning.PREWARM_FROM_SHARE * table.partition_limit(side))
    if state.switch_phase.is_on_demand:  # the hourly budget allows for full use only until the guard has noticed it
        units = min(units, table.limit(side) * tuning.UNDO_SECONDS / HOUR)
    return units


def _lasting_capacity(snapshot: Snapshot, side: Side) -> float:
    """Auto scaling may scale in before the next visit."""
    throughput = snapshot.table.sides[side]
    recent = snapshot.usage.last(side, tuning.PATTERN_MINUTES) if snapshot.usage else ()
    return min(throughput.capacity, throughput.capacity_for(fmean([minute.demand for minute in recent] or [0])))


def _provisioned(snapshot: Snapshot, side: Side) -> float:
    """While burst credit is full, it carries a load that is a little above the capacity until the next visit."""
    capacity = _lasting_capacity(snapshot, side)
    recent = snapshot.usage.last(side, tuning.PATTERN_MINUTES) if snapshot.usage else ()
    if fmean([minute.demand for minute in recent] or [0]) > tuning.SATURATED_SHARE * capacity:
        return capacity
    seconds = tuning.ROUTINE_VISIT_SECONDS + tuning.SCALING_DELAY_SECONDS + tuning.REACTION_SECONDS
    return capacity * (1 + BURST_CREDIT_SECONDS / seconds)


def is_passed(minutes: Sequence[Minute], units: float, now: float) -> bool:
    """By the newest minute, or by the one before, since the newest may be unfinished."""
    climbs = [each for each in (minutes[-SLOPE_MINUTES - 1 :], minutes[-SLOPE_MINUTES - 2 : -1]) if each]
    return any(project(climb, now + tuning.REACTION_SECONDS) > units for climb in climbs)

"""`anticipate`: sees from consumption alone that a side is about to be throttled."""

import math
from collections.abc import Sequence
from itertools import pairwise

from throttle_guard.core import tuning
from throttle_guard.core.analysis.diagnosis import throttled_minutes
from throttle_guard.core.config import RemedyName
from throttle_guard.core.durations import DAY, MINUTE
from throttle_guard.core.model.change import Demand, Motive
from throttle_guard.core.model.history import TrafficHistory
from throttle_guard.core.model.snapshot import Snapshot
from throttle_guard.core.model.state import TableState
from throttle_guard.core.model.table import BURST_CREDIT_SECONDS, Side, Table, Throughput
from throttle_guard.core.model.usage import Minute, ThrottleReason, Usage


def forecast(snapshot: Snapshot, state: TableState, table: Table, owners: Table) -> list[Demand]:
    """What `table`, which may have other settings than the live one, is about to need."""
    usage, demands = snapshot.usage, []
    if usage is None or not snapshot.profile.anticipate:
        return []
    for side in table.sides:
        history, minutes = state.history(side), usage.last(side, tuning.FORECAST_MINUTES)
        throttled = throttled_minutes(snapshot.table, usage, history, tuning.FORECAST_MINUTES)
        if not minutes or any(minute.reason == ThrottleReason.KEY_RANGE for minute in throttled):
            continue  # what a partition turns away says nothing of the limits that can be raised
        if table.on_demand:
            demands += _nearing_maximum(table, side, minutes, snapshot.now)
            demands += _nearing_warm_throughput(table, side, minutes, snapshot.now)
        else:
            demands += _nearing_capacity(snapshot, state, usage, side, table.sides[side], owners.sides[side])
    return demands


def project(minutes: Sequence[Minute], until: float, rises: int = 1) -> float:
    """Demand at `until`. The newest minute may be unfinished, so it can show a rise, and never a fall."""
    return max(_extend(minutes, until, rises), _extend(minutes[:-1], until, rises))


def _extend(minutes: Sequence[Minute], until: float, rises: int) -> float:
    """Demand at `until`, if it goes on rising by the least of its last `rises` rises from minute to minute."""
    if len(minutes) <= rises:
        return minutes[-1].demand if minutes else 0
    first, *later = (after.demand - before.demand for before, after in pairwise(minutes[-rises - 1 :]))
    slope = min(2 * first, *later) if later else first  # a climb's first minute shows half its slope at most
    middle_of_latest = minutes[-1].start + MINUTE / 2
    return minutes[-1].demand + max(0, slope) * (until - middle_of_latest) / MINUTE


def _demand_at_next_look(minutes: Sequence[Minute], now: float, rises: int) -> float:
    """0 if the side is throttled and not in a long climb, since retries inflate a throttled minute."""
    if not any(minute.throttles for minute in minutes[-2:]):
        return project(minutes, now + tuning.REACTION_SECONDS, rises)
    units = project(minutes, now + tuning.REACTION_SECONDS, tuning.RISES_WHILE_THROTTLED)
    return units if units > minutes[-1].demand else 0


def _nearing_maximum(table: Table, side: Side, minutes: Sequence[Minute], now: float) -> list[Demand]:
    throughput, units = table.sides[side], _demand_at_next_look(minutes, now, tuning.RISES_FOR_A_MAXIMUM)
    if not throughput.maximum or units <= tuning.NEAR_SHARE * throughput.maximum:
        return []
    reason = f"Use is at {minutes[-1].demand:,.0f} units a second and nearing the maximum of {throughput.maximum:,}."
    units = min(units / tuning.NEAR_SHARE, throughput.quota)
    return [Demand(side, units, Motive.FORECAST, frozenset({RemedyName.RAISE_MAXIMUM}), reason)]


def _nearing_warm_throughput(table: Table, side: Side, minutes: Sequence[Minute], now: float) -> list[Demand]:
    """A pre-warm cannot be undone, so it takes a steady climb, with no throttling, that has already come a long way."""
    warm_units, latest_units = table.partition_limit(side), max(minute.demand for minute in minutes[-2:])
    units = min(project(minutes, now + tuning.PREWARM_SECONDS, tuning.RISES_FOR_A_PREWARM), table.limit(side))
    is_throttled = any(minute.throttles for minute in minutes[-tuning.RISES_FOR_A_PREWARM - 1 :])
    if is_throttled or latest_units <= tuning.PREWARM_FROM_SHARE * warm_units or units <= warm_units:
        return []
    reason = f"Use is at {latest_units:,.0f} units a second and climbing towards the warm throughput of {warm_units:,}."
    return [Demand(side, units, Motive.FORECAST, frozenset({RemedyName.PREWARM}), reason, None, latest_units / units)]


def _nearing_capacity(
    snapshot: Snapshot, state: TableState, usage: Usage, side: Side, throughput: Throughput, owners: Throughput
) -> list[Demand]:
    """Capacity is paid for whether it is used or not, so none is bought for noise that burst credit absorbs."""
    minutes, capacity = usage.last(side, tuning.FORECAST_MINUTES), throughput.coming_capacity
    units = _demand_at_next_look(minutes, snapshot.now, tuning.RISES_FOR_CAPACITY)
    if units <= capacity:
        return []
    if not state.incident(side) and _may_be_noise(snapshot, usage, state.history(side), capacity):
        return []
    if not _drains_burst_credit(snapshot, usage, side, owners, capacity, units):
        return []
    reason = (
        f"Use is at {minutes[-1].demand:,.0f} units a second and heading for {units:,.0f}, "
        f"which is more than the capacity of {capacity:,} and its burst credit can carry."
    )
    units, could_help = min(units, throughput.quota), frozenset({RemedyName.RAISE_CAPACITY})
    proven_share = min(1, usage.peak_least_demand(side, usage.fresh_since) / units)
    return [Demand(side, units, Motive.FORECAST, could_help, reason, None, proven_share)]


def _may_be_noise(snapshot: Snapshot, usage: Usage, history: TrafficHistory, capacity: int) -> bool:
    """Whether this is, so far, only a spike, on a table that has had no recent surge to make it suspect."""
    side, live = history.side, snapshot.table.sides[history.side]
    recent = usage.last(side, tuning.SUSTAINED_MINUTES)
    if all(minute.demand > capacity for minute in recent):
        return False
    same_capacity_since = max(history.surged_until, live.decreased_at)
    if recent[-1].demand <= tuning.USUAL_FACTOR * usage.peak_demand(side, same_capacity_since, recent[0].start):
        return True  # others as high have passed
    if history.surged_until > snapshot.now - DAY and max(history.loss_units, history.earlier_loss_units) > 0:
        return False
    # Auto scaling itself acts on two minutes above its target, so from then on a false alarm adds little.
    return len([minute for minute in recent[-2:] if minute.demand > live.target * capacity]) < 2


def _drains_burst_credit(
    snapshot: Snapshot, usage: Usage, side: Side, owners: Throughput, capacity: int, units: float
) -> bool:
    """Whether burst credit runs out before the next look, if demand climbs steadily to `units` by then."""
    live, [latest] = snapshot.table.sides[side], usage.last(side, 1)
    # New capacity brings no credit with it. Before it came, the owner's settings were following the load.
    raised_at = snapshot.now if live.capacity < capacity else live.increased_at
    since = min(max(raised_at - tuning.FORECAST_MINUTES * MINUTE, live.decreased_at), latest.start)
    seen = usage.between(side, since)
    earlier_capacity = min(capacity, owners.capacity_for(seen[0].demand))

    # Play the credit forward, through the visible minutes and then through those up to the next look.
    unseen_starts = range(int(latest.end), int(snapshot.now + tuning.REACTION_SECONDS), MINUTE)
    rise = (units - latest.demand) / len(unseen_starts)
    use = [(minute.start, minute.consumed) for minute in seen]
    use += [(start, latest.demand + rise * (number + 0.5)) for number, start in enumerate(unseen_starts)]
    credit = math.inf  # full
    for start, consumed in use:
        capacity_then = earlier_capacity if start < raised_at else capacity
        credit = max(0, min(credit, BURST_CREDIT_SECONDS * capacity_then) + (capacity_then - consumed) * MINUTE)
    return credit == 0


def thresholds(table: Table, usage: Usage | None) -> list[tuple[Side, float]]:
    """For each side, a rate below which `forecast` would find nothing, so that the timer need not visit."""
    found = []
    for side, throughput in table.sides.items():
        if table.on_demand:
            units = min(tuning.NEAR_SHARE * table.limit(side), tuning.PREWARM_WATCH_SHARE * table.partition_limit(side))
        else:  # auto scaling may scale in before the next visit
            recent = usage.last(side, tuning.FRESH_MINUTES) if usage else ()
            lowest_units = min((minute.demand for minute in recent), default=0)
            units = min(throughput.capacity, throughput.capacity_for(lowest_units))
        found.append((side, units))
    return found


def passes_threshold(minutes: Sequence[Minute], units: float, now: float) -> bool:
    return project(minutes, now + tuning.REACTION_SECONDS) > units

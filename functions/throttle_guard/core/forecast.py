"""`anticipate`: sees from consumption alone that a side is about to be throttled."""

import math
from collections.abc import Sequence

from throttle_guard.core.changes import Motive, Need
from throttle_guard.core.config import Remedy
from throttle_guard.core.diagnosis import throttled_minutes
from throttle_guard.core.load import Limit, Load, Minute
from throttle_guard.core.situation import Situation
from throttle_guard.core.surges import NEAR_SHARE
from throttle_guard.core.table import BURST_CREDIT_SECONDS, MINUTE, Side, Table

RECENT_MINUTES = 10
REACTION_SECONDS = 2 * MINUTE  # until the next look, and for its change to take effect
PREWARM_SECONDS = 8 * MINUTE


def project(minutes: Sequence[Minute], until: float, rises: int = 1) -> float:
    """Demand at `until`, if it keeps up the least of its last `rises` rises."""
    if len(minutes) <= rises:
        return minutes[-1].demand if minutes else 0
    slope = min(minutes[-step].demand - minutes[-step - 1].demand for step in range(1, rises + 1))
    return minutes[-1].demand + max(0, slope) * (until - minutes[-1].start - MINUTE / 2) / MINUTE


def forecast(s: Situation, load: Load, table: Table) -> list[Need]:
    """What `table`, which may have other settings than the live one, is about to need."""
    needs = []
    for side in table.sides:
        minutes = load.last(side, RECENT_MINUTES)
        if not minutes or any(m.limit == Limit.KEY_RANGE for m in throttled_minutes(s, load, side, RECENT_MINUTES)):
            continue
        judge = _on_demand if table.on_demand else _provisioned
        needs += judge(s, table, side, minutes)
    return needs


def _on_demand(s: Situation, table: Table, side: Side, minutes: Sequence[Minute]) -> list[Need]:
    needs, limit, warm = [], table.limit(side), table.partition_limit(side)
    use = f"Use is at {minutes[-1].demand:,.0f} units a second"
    # A maximum costs nothing until it is used, so a false alarm is cheap.
    units = project(minutes, s.now + REACTION_SECONDS)
    if table.sides[side].maximum and units > NEAR_SHARE * limit:
        reason = f"{use} and nearing the maximum of {limit:,}."
        units = min(units / NEAR_SHARE, table.sides[side].quota)
        needs.append(Need(side, units, Motive.FORECAST, (Remedy.RAISE_MAXIMUM,), reason))
    # A pre-warm is for ever, so it takes a steady climb that has already come a long way.
    units = project(minutes, s.now + PREWARM_SECONDS, rises=4)
    if minutes[-1].demand > warm / 2 and min(units, limit) > warm:
        reason = f"{use} and climbing towards the warm throughput of {warm:,}."
        needs.append(Need(side, min(units, limit), Motive.FORECAST, (Remedy.PREWARM,), reason))
    return needs


def _provisioned(s: Situation, table: Table, side: Side, minutes: Sequence[Minute]) -> list[Need]:
    """Capacity is paid for whether used or not, so nothing is bought for noise that burst credit absorbs."""
    throughput, latest = table.sides[side], minutes[-1]
    capacity = max(throughput.capacity, throughput.floor)
    until = s.now + REACTION_SECONDS
    if any(minute.throttles for minute in minutes[-2:]):  # retries make a step look like a climb
        units = project(minutes, until, rises=3) * (project(minutes, until, rises=3) > latest.demand)
    elif latest.demand > capacity:  # one rise may be a spike, or the start of a ramp: count on half of it
        units = max(project(minutes, until, rises=2), (latest.demand + project(minutes, until)) / 2)
    else:
        units = project(minutes, until, rises=2)
    if units <= capacity or not _drains_credit(s, side, minutes, capacity, units):
        return []
    reason = (
        f"Use is at {latest.demand:,.0f} units a second and heading for {units:,.0f}, "
        f"which is more than the capacity of {capacity:,} and its burst credit can carry."
    )
    return [Need(side, min(units, throughput.quota), Motive.FORECAST, (Remedy.RAISE_CAPACITY,), reason)]


def _drains_credit(s: Situation, side: Side, minutes: Sequence[Minute], capacity: int, units: float) -> bool:
    """Whether burst credit runs out before the next look, if demand climbs to `units` by then."""
    latest, until = minutes[-1], s.now + REACTION_SECONDS
    unseen = range(int(latest.end), int(until), MINUTE)
    climb = (units - latest.demand) / len(unseen)
    use = [(m.start, m.consumed) for m in minutes]
    use += [(start, latest.demand + climb * (step + 0.5)) for step, start in enumerate(unseen)]
    # New capacity brings no credit with it. Before it came, the owner's settings were following the load.
    live = s.table.sides[side]
    raised_at = s.now if live.capacity < capacity else live.increased_at
    before = min(capacity, s.owners.sides[side].capacity_for(minutes[0].demand))
    credit = math.inf
    for start, consumed in use:
        then = before if start < raised_at else capacity
        credit = max(0, min(credit, BURST_CREDIT_SECONDS * then) + (then - consumed) * MINUTE)
    return credit == 0


def tripwires(s: Situation) -> list[tuple[Side, float]]:
    """For each side, a rate below which `forecast` would find nothing until the next routine visit."""
    wires = []
    for side, throughput in s.table.sides.items():
        if s.table.on_demand:
            units = min(NEAR_SHARE * s.table.limit(side), 0.75 * s.table.partition_limit(side))
        else:  # auto scaling may scale in meanwhile
            latest = min((minute.demand for minute in s.load.last(side, 3)), default=0) if s.load else 0
            units = min(throughput.capacity, throughput.capacity_for(latest))
        wires.append((side, units))
    return wires


def is_tripped(minutes: Sequence[Minute], units: float, now: float) -> bool:
    return project(minutes, now + REACTION_SECONDS) > units

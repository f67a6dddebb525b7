"""`anticipate`: sees from consumption alone that a side is about to be throttled."""

import math
from collections.abc import Sequence
from itertools import pairwise

from throttle_guard.core.changes import Motive, Need
from throttle_guard.core.config import Remedy
from throttle_guard.core.diagnosis import throttled_minutes
from throttle_guard.core.load import Limit, Load, Minute
from throttle_guard.core.situation import Situation
from throttle_guard.core.surges import NEAR_SHARE
from throttle_guard.core.table import BURST_CREDIT_SECONDS, DAY, MINUTE, Side, Table

RECENT_MINUTES = 10
REACTION_SECONDS = 2 * MINUTE  # until the next look, and for its change to take effect
USUAL_FACTOR = 1.2
PREWARM_SECONDS = 8 * MINUTE


def project(minutes: Sequence[Minute], until: float, rises: int = 1) -> float:
    """Demand at `until`, if it keeps up the least of its last `rises` rises."""
    if len(minutes) <= rises:
        return minutes[-1].demand if minutes else 0
    first, *later = (after.demand - before.demand for before, after in pairwise(minutes[-rises - 1 :]))
    slope = min(2 * first, *later) if later else first  # a climb's first minute shows half its slope at most
    return minutes[-1].demand + max(0, slope) * (until - minutes[-1].start - MINUTE / 2) / MINUTE


def _heading_for(s: Situation, minutes: Sequence[Minute], rises: int) -> float:
    """Demand by the next look. Retries inflate a throttled minute, so then only a long climb counts."""
    if not any(minute.throttles for minute in minutes[-2:]):
        return project(minutes, s.now + REACTION_SECONDS, rises)
    units = project(minutes, s.now + REACTION_SECONDS, rises=3)
    return units if units > minutes[-1].demand else 0


def forecast(s: Situation, load: Load, table: Table) -> list[Need]:
    """What `table`, which may have other settings than the live one, is about to need."""
    needs = []
    for side in table.sides:
        minutes = load.last(side, RECENT_MINUTES)
        if not minutes or any(m.limit == Limit.KEY_RANGE for m in throttled_minutes(s, load, side, RECENT_MINUTES)):
            continue
        needs += _on_demand(s, table, side, minutes) if table.on_demand else _provisioned(s, load, table, side)
    return needs


def _on_demand(s: Situation, table: Table, side: Side, minutes: Sequence[Minute]) -> list[Need]:
    needs, limit, warm = [], table.limit(side), table.partition_limit(side)
    use = f"Use is at {minutes[-1].demand:,.0f} units a second"
    # A maximum costs nothing until it is used, so a false alarm is cheap.
    units = _heading_for(s, minutes, rises=1)
    if table.sides[side].maximum and units > NEAR_SHARE * limit:
        reason = f"{use} and nearing the maximum of {limit:,}."
        units = min(units / NEAR_SHARE, table.sides[side].quota)
        needs.append(Need(side, units, Motive.FORECAST, (Remedy.RAISE_MAXIMUM,), reason))
    # A pre-warm is for ever, so it takes a steady climb that has already come a long way.
    units = project(minutes, s.now + PREWARM_SECONDS, rises=4)
    if minutes[-1].demand > warm / 2 and not any(m.throttles for m in minutes[-5:]) and min(units, limit) > warm:
        reason = f"{use} and climbing towards the warm throughput of {warm:,}."
        needs.append(Need(side, min(units, limit), Motive.FORECAST, (Remedy.PREWARM,), reason))
    return needs


def _provisioned(s: Situation, load: Load, table: Table, side: Side) -> list[Need]:
    """Capacity is paid for whether used or not, so nothing is bought for noise that burst credit absorbs."""
    throughput, minutes = table.sides[side], load.last(side, RECENT_MINUTES)
    capacity, latest = max(throughput.capacity, throughput.floor), minutes[-1]
    units = _heading_for(s, minutes, rises=2)  # one rise does not tell a climb from a step
    if units <= capacity:
        return []
    if _may_be_noise(s, load, side, capacity) or not _drains_credit(s, load, side, capacity, units):
        return []
    reason = (
        f"Use is at {latest.demand:,.0f} units a second and heading for {units:,.0f}, "
        f"which is more than the capacity of {capacity:,} and its burst credit can carry."
    )
    return [Need(side, min(units, throughput.quota), Motive.FORECAST, (Remedy.RAISE_CAPACITY,), reason)]


def _may_be_noise(s: Situation, load: Load, side: Side, capacity: int) -> bool:
    """Whether this is, so far, only a spike, and the table has no recent surge to make it wary of one."""
    recent, memory = load.last(side, 3), s.record.memory(side)
    if s.record.incident(side) or all(minute.demand > capacity for minute in recent):
        return False
    unaided_since = max(memory.surged_until, s.table.sides[side].decreased_at)
    if recent[-1].demand <= USUAL_FACTOR * load.peak(side, unaided_since, recent[0].start):
        return True  # others as high have passed, on no more capacity than this
    is_wary = memory.surged_until > s.now - DAY and max(memory.loss_units, memory.earlier_loss_units) > 0
    # Auto scaling itself acts on two minutes above its target, so from then on a false alarm adds little.
    return not is_wary and sum(m.demand > s.table.sides[side].target * capacity for m in recent[-2:]) < 2


def _drains_credit(s: Situation, load: Load, side: Side, capacity: int, units: float) -> bool:
    """Whether burst credit runs out before the next look, if demand climbs to `units` by then."""
    live, [latest] = s.table.sides[side], load.last(side, 1)
    # New capacity brings no credit with it. Before it came, the owner's settings were following the load.
    raised_at = s.now if live.capacity < capacity else live.increased_at
    since = min(max(raised_at - RECENT_MINUTES * MINUTE, live.decreased_at), latest.start)
    seen = load.between(side, since)
    before = min(capacity, s.owners.sides[side].capacity_for(seen[0].demand))
    unseen = range(int(latest.end), int(s.now + REACTION_SECONDS), MINUTE)
    climb = (units - latest.demand) / len(unseen)
    use = [(minute.start, minute.consumed) for minute in seen]
    use += [(start, latest.demand + climb * (step + 0.5)) for step, start in enumerate(unseen)]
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

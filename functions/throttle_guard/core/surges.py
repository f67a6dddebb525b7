"""Remembers when the load outran the owner's settings, and how often it comes back."""

from throttle_guard.core.diagnosis import is_blip, throttled_minutes
from throttle_guard.core.load import Load, Minute
from throttle_guard.core.record import Level, SideMemory
from throttle_guard.core.situation import Situation
from throttle_guard.core.table import BURST_CREDIT_SECONDS, DAY, HOUR, MINUTE, Side, Table

NEAR_SHARE = 0.9  # of a maximum, for a profile that anticipates
ENFORCEMENT_SECONDS = 90  # a new maximum shows at once, but takes a while to be enforced
DISTINCT_SECONDS = 10 * MINUTE  # surges closer than this are one
SCALING_REACH = 1.5  # auto scaling, helped by burst credit, rides out a rise of this much over its capacity


def note_levels(s: Situation) -> None:
    """Keep the limits of the last few minutes: metrics arrive late, and must be judged by the limits of their time."""
    for side, throughput in s.table.sides.items():
        memory, level = s.record.memory(side), Level(limit=s.table.limit(side), warm=throughput.warm, until=s.now)
        last = memory.levels.pop() if memory.levels else None
        if last and last.until > s.now - 3 * MINUTE:
            if (last.limit, last.warm) != (level.limit, level.warm):
                last.until = s.now + ENFORCEMENT_SECONDS * (s.table.on_demand and last.limit != level.limit)
                memory.levels.append(last)
        elif throughput.increased_at > (last.until if last else 0):  # it rose, from who knows what, while unwatched
            memory.levels.append(Level(limit=0, warm=(last or level).warm, until=throughput.increased_at))
        elif last and last.limit != level.limit:
            memory.levels.append(last.model_copy(update={"until": s.now}))
        memory.levels = [old for old in memory.levels if old.until > s.now - 20 * MINUTE] + [level]


def note_surges(s: Situation, load: Load) -> None:
    owners = s.owners
    for side in s.table.sides:
        memory, throttled = s.record.memory(side), throttled_minutes(s, load, side, 10)
        serious = () if is_blip(throttled) else throttled
        if not (serious or s.is_raised(side) or s.record.switched):
            continue
        for minute in load.between(side, max(memory.surged_until, s.record.metered_until - 15 * MINUTE)):
            capacity = _owners_capacity(load, owners, side, minute)
            if minute in serious or minute.demand * memory.burstiness > _reach(s, owners, side, capacity):
                has_credit = not owners.on_demand and memory.burstiness == 1
                _note_surge(memory, minute, capacity, BURST_CREDIT_SECONDS * capacity * has_credit)


def _note_surge(memory: SideMemory, minute: Minute, capacity: float, credit_units: float) -> None:
    gap_seconds = minute.start - memory.surged_until
    if gap_seconds >= DISTINCT_SECONDS:
        memory.surge_gap_seconds = gap_seconds if gap_seconds < DAY + 2 * HOUR else 0
        memory.earlier_loss_units = memory.loss_units if memory.surge_gap_seconds else 0
        memory.surge_began_at, memory.surge_credit_units = minute.start, credit_units
        memory.surge_units = memory.surge_excess_units = memory.surge_throttled_units = 0
    if minute.throttles:
        memory.surge_units = max(memory.surge_units, minute.consumed)
    memory.surge_excess_units += max(0, minute.demand - capacity / memory.burstiness) * MINUTE
    memory.surge_throttled_units += (minute.demand - minute.consumed) * MINUTE
    memory.surged_until = minute.end


def _owners_capacity(load: Load, owners: Table, side: Side, minute: Minute) -> float:
    """What the owner's settings would have admitted in this minute."""
    if owners.on_demand:
        return owners.ceiling(side)
    # Auto scaling follows the highest rate of the last quarter of an hour, and learns of it some minutes late.
    known = load.between(side, minute.start - 18 * MINUTE, minute.start - 3 * MINUTE)
    return owners.sides[side].capacity_for(max(m.demand for m in known) if known else load.minutes[side][0].consumed)


def _reach(s: Situation, owners: Table, side: Side, capacity: float) -> float:
    """The demand above which a minute belongs to a surge."""
    if owners.on_demand:
        return capacity * (NEAR_SHARE if s.profile.anticipate else 1)
    return min(owners.ceiling(side), capacity * (SCALING_REACH if s.record.memory(side).burstiness == 1 else 1))

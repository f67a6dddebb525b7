"""Remembers when the load outran the owner's settings, and how often it comes back."""

from throttle_guard.core.diagnosis import is_blip, throttled_minutes
from throttle_guard.core.load import Load, Minute
from throttle_guard.core.record import Level, SideMemory
from throttle_guard.core.situation import Situation
from throttle_guard.core.table import DAY, HOUR, MINUTE, Side, Table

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
            if minute in serious or outruns(s, load, owners, side, minute):
                _note_surge(memory, minute)


def _note_surge(memory: SideMemory, minute: Minute) -> None:
    gap_seconds = minute.start - memory.surged_until
    if gap_seconds >= DISTINCT_SECONDS:
        memory.surge_gap_seconds = gap_seconds if gap_seconds < DAY + 2 * HOUR else 0
        memory.surge_began_at, memory.surge_units = minute.start, 0
    if minute.throttles:
        memory.surge_units = max(memory.surge_units, minute.consumed)
    memory.surged_until = minute.end


def outruns(s: Situation, load: Load, owners: Table, side: Side, minute: Minute) -> bool:
    """Whether the owner's settings would have been too small for this minute."""
    units = minute.demand * s.record.memory(side).burstiness
    if owners.on_demand:
        return units > owners.ceiling(side) * (NEAR_SHARE if s.profile.anticipate else 1)
    # Auto scaling follows the highest rate of the last quarter of an hour, and learns of it some minutes late.
    known_units = load.peak(side, minute.start - 18 * MINUTE, minute.start - 3 * MINUTE)
    reach = SCALING_REACH if s.record.memory(side).burstiness == 1 else 1
    return units > min(owners.ceiling(side), reach * owners.sides[side].capacity_for(known_units))

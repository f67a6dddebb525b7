"""Why one side of a table is throttled, with the evidence."""

from collections.abc import Sequence
from dataclasses import dataclass

from throttle_guard.core import text
from throttle_guard.core.changes import Cause
from throttle_guard.core.load import Limit, Load, Minute
from throttle_guard.core.situation import Situation
from throttle_guard.core.table import MINUTE, PARTITION_UNITS, Direction, Side

FRESH_MINUTES = 3  # older throttling is history, and asks for no remedy
PATTERN_MINUTES = 10
COLD_SHARE = 0.8  # of warm throughput; key-range throttling at less than this is one partition's
SETTLING_SECONDS = 6 * MINUTE  # after a raise, a throttled minute may still be the old limit's
BURST_SHARE = 0.7  # of the limit; a minute that throttles below this was uneven
SATURATED_SHARE = 0.9
CONFIGURED = (Limit.PROVISIONED, Limit.MAXIMUM)


@dataclass(frozen=True)
class Diagnosis:
    cause: Cause
    evidence: str
    worst: Minute
    peak_units: float  # the rate that would have to be served for the throttling to stop
    bursty_minutes: int
    is_current: bool  # under limits that have since changed, a minute says little about the cause now
    is_tentative: bool  # the next minute will tell


def throttled_minutes(s: Situation, load: Load, side: Side, count: int) -> list[Minute]:
    """Those of the last `count` minutes in which this side itself was throttled."""
    return [m for m in load.last(side, count) if m.throttles and not _echoes_an_index(s, load, side, m)]


def _echoes_an_index(s: Situation, load: Load, side: Side, minute: Minute) -> bool:
    # AWS's documents disagree on whether a table's own series also counts its indexes' throttles.
    if side != Side(None, Direction.WRITE):
        return False
    indexes = [m for other in s.table.group_of(side)[1:] for m in load.between(other, minute.start, minute.end)]
    has_room = minute.consumed < SATURATED_SHARE * s.record.memory(side).lowest_level(minute.start).limit
    return has_room and minute.throttles <= 1.1 * sum(m.throttles for m in indexes)


def is_blip(minutes: Sequence[Minute]) -> bool:
    """Whether the throttling is so brief and slight that retries absorb it."""
    return len(minutes) < 3 and all(m.throttles < 60 or m.throttled_share < 0.01 for m in minutes)


def diagnose(s: Situation, load: Load, side: Side) -> Diagnosis | None:
    """None if the side has not been throttled in the last few visible minutes."""
    fresh = throttled_minutes(s, load, side, FRESH_MINUTES)
    if not fresh:
        return None
    memory = s.record.memory(side)
    judged = [m for m in fresh if memory.is_steady(m.start)] or fresh
    worst = max(judged, key=lambda minute: minute.demand)
    pattern = [m for m in throttled_minutes(s, load, side, PATTERN_MINUTES) if m.limit == worst.limit]
    served = max(minute.consumed for minute in pattern)
    limit, met, bursty = _what_was_met(s, side, worst, pattern)
    is_settled = all(hold.raised_at + SETTLING_SECONDS < worst.start for hold in s.record.outstanding)
    is_uneven = bursty or (limit in CONFIGURED and worst.demand < met and is_settled)
    height = met * worst.demand / max(worst.consumed, worst.demand / 60) if is_uneven else 0
    peak_units = max(height, *(minute.demand for minute in fresh))

    if limit == Limit.KEY_RANGE:
        cause, why = _key_range(s, load, side, served, worst)
    elif limit is None:
        cause, why = Cause.UNKNOWN, f"No limit explains it: the side admits {s.table.limit(side):,} units a second."
    else:
        cause, why = configured_cause(s, side, limit, bursty=bursty and (len(pattern) > 1 or worst.demand < met))
    seen = (
        f"In the minute from {text.when(worst.start, s.now)}, {worst.consumed:,.0f} units a second were served and "
        f"{worst.throttles:,.0f} requests throttled, so demand was about {worst.demand:,.0f}"
        + (f" on average, and {peak_units:,.0f} at its height." if is_uneven else ".")
    )
    is_current = memory.is_steady(worst.start) and not (s.table.on_demand and limit == Limit.PROVISIONED)
    # A launch that began late in a minute leaves the partitions as little used as a hot key does.
    is_tentative = cause == Cause.HOT_KEY and pattern == [*load.last(side, 1)]
    return Diagnosis(cause, f"{why} {seen}", worst, peak_units, len(pattern) * bursty, is_current, is_tentative)


def _what_was_met(s: Situation, side: Side, worst: Minute, pattern: list[Minute]) -> tuple[Limit | None, int, bool]:
    """The kind of limit, its units a second, and whether only bursts reached it."""
    memory, partition = s.record.memory(side), PARTITION_UNITS[side.direction]
    level = memory.lowest_level(worst.start)
    limit = worst.limit or _infer_limit(s, side, worst, level.limit)
    if limit == Limit.KEY_RANGE and level.warm <= partition and all(2 * m.consumed <= partition for m in pattern):
        return configured_limit(s, side), partition, len(pattern) > 1  # burst credit carried it to its only partition
    # The first and last minute of any surge look uneven, so one full minute rules bursts out.
    is_uneven = all(minute.consumed < BURST_SHARE * memory.lowest_level(minute.start).limit for minute in pattern)
    return limit, level.limit, limit in CONFIGURED and is_uneven


def _infer_limit(s: Situation, side: Side, minute: Minute, limit_units: int) -> Limit | None:
    """Without the per-cause metrics, the limit is the one that consumption reached."""
    if minute.consumed >= SATURATED_SHARE * limit_units:
        return configured_limit(s, side)
    if minute.consumed >= SATURATED_SHARE * PARTITION_UNITS[side.direction]:
        return Limit.KEY_RANGE
    # Less than one partition's worth of capacity cannot have a hot key.
    return configured_limit(s, side) if limit_units <= PARTITION_UNITS[side.direction] else None


def configured_limit(s: Situation, side: Side) -> Limit:
    if not s.table.on_demand:
        return Limit.PROVISIONED
    return Limit.MAXIMUM if s.table.sides[side].maximum else Limit.QUOTA


def _key_range(s: Situation, load: Load, side: Side, consumed: float, minute: Minute) -> tuple[Cause, str]:
    warm = s.record.memory(side).lowest_level(minute.start).warm
    # Warm throughput can double before the metrics show it: with capacity, or to twice the load of half an hour ago.
    earlier = max((m.consumed for m in load.between(side, minute.start - 35 * MINUTE, s.now - 25 * MINUTE)), default=0)
    has_grown = s.table.sides[side].increased_at > minute.start
    has_grown |= s.table.on_demand and 2 * earlier >= SATURATED_SHARE * warm
    was_hot = (incident := s.record.incident(side)) and incident.cause == Cause.HOT_KEY
    if consumed < COLD_SHARE * warm / (2 if has_grown and not was_hot else 1):
        return Cause.HOT_KEY, (
            f"One partition is at its limit of {PARTITION_UNITS[side.direction]:,} units a second while only "
            f"{text.percent(consumed / warm)} of the warm throughput of {warm:,} is in use. More capacity cannot help."
        )
    return Cause.COLD_PARTITIONS, f"The partitions are warm for only {warm:,} units a second."


def configured_cause(s: Situation, side: Side, limit: Limit, *, bursty: bool = False) -> tuple[Cause, str]:
    """The cause behind throttling at a limit that someone set."""
    throughput, units = s.table.sides[side], s.table.limit(side)
    if limit == Limit.QUOTA or (units >= throughput.quota and limit == configured_limit(s, side)):
        return Cause.TABLE_QUOTA, f"It has reached the per-table quota of {throughput.quota:,} units a second."
    if limit == Limit.MAXIMUM:
        return Cause.ON_DEMAND_MAXIMUM, f"It has reached its on-demand maximum of {text.value(throughput.maximum)}."
    if s.table.on_demand:
        return Cause.PROVISIONED_CAPACITY, "It ran out of provisioned capacity before it became on-demand."
    if bursty:
        return Cause.MICRO_BURST, f"Requests come in bursts of seconds that pass the capacity of {units:,}."
    room = s.account_room(side.direction)
    if room is not None and room < 0.1 * units:
        return Cause.ACCOUNT_QUOTA, (
            f"Its capacity of {units:,} is used up, and the account's provisioned total leaves no room "
            f"within 80% of its quota of {throughput.account_quota:,}."
        )
    if not throughput.is_scaled:
        return Cause.PROVISIONED_CAPACITY, f"Its fixed capacity of {units:,} is used up."
    if not throughput.has_policy:
        return (
            Cause.PROVISIONED_CAPACITY,
            f"Its capacity of {units:,} is used up, and its scaling target has no policy.",
        )
    if units >= s.table.ceiling(side):
        return Cause.AUTO_SCALING_MAXIMUM, f"Auto scaling is pinned at its maximum of {throughput.max:,}."
    if throughput.blocked:
        return Cause.AUTO_SCALING_BLOCKED, f"Auto scaling is stuck at {units:,}: {throughput.blocked}."
    return Cause.AUTO_SCALING_LAG, f"Auto scaling is behind: capacity is {units:,} of a possible {throughput.max:,}."

"""Why one side of a table is throttled, with the evidence. The evidence is a sentence, since the ledger keeps it so.

https://docs.aws.amazon.com/amazondynamodb/latest/developerguide/throttling-diagnosing-workflow.html
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from throttle_guard.core import text, tuning
from throttle_guard.core.cost import quotas
from throttle_guard.core.durations import MINUTE
from throttle_guard.core.model.change import Cause
from throttle_guard.core.model.history import TrafficHistory
from throttle_guard.core.model.snapshot import Snapshot
from throttle_guard.core.model.state import TableState
from throttle_guard.core.model.table import PARTITION_UNITS, TABLE_WRITES, Side, Table
from throttle_guard.core.model.usage import Minute, ThrottleReason, Usage
from throttle_guard.core.observe.limits import Cut, index_builds, latest_cut
from throttle_guard.core.views import TableViews

# The limits that an owner sets, as opposed to those of a partition or a quota.
OWNERS_LIMITS = (ThrottleReason.PROVISIONED, ThrottleReason.MAXIMUM)
# On demand, warm throughput grows to twice a peak about half an hour after it.
# https://docs.aws.amazon.com/amazondynamodb/latest/developerguide/on-demand-capacity-mode.html
WARMING_FACTOR = 2
SOONEST_WARMING_SECONDS = 25 * MINUTE
LATEST_WARMING_SECONDS = 35 * MINUTE


@dataclass(frozen=True)
class Diagnosis:
    cause: Cause
    why: str
    evidence: str  # `why`, and the figures of the worst minute
    worst: Minute
    peak_units: float  # the rate that would likely have to be served for the throttling to stop
    least_units: float  # that rate is at least this
    cut: Cut | None
    bursty_minutes: int  # the recent minutes in which only bursts were throttled
    is_current: bool  # under limits that have since changed, a minute says little about the cause now
    is_tentative: bool  # the next minute will tell


class _LimitMet(NamedTuple):
    reason: ThrottleReason | None  # None if no limit explains the throttling
    units: int
    only_by_bursts: bool


def throttled_minutes(table: Table, usage: Usage, history: TrafficHistory, count: int) -> list[Minute]:
    """Those of the last `count` minutes in which the side of `history` was itself throttled."""
    minutes = [minute for minute in usage.last(history.side, count) if minute.throttles]
    if history.side != TABLE_WRITES:
        return minutes
    return [minute for minute in minutes if not _only_echoes_indexes(table, usage, history, minute)]


def _only_echoes_indexes(table: Table, usage: Usage, history: TrafficHistory, minute: Minute) -> bool:
    """AWS's documents disagree on whether a table's own metric also counts its indexes' throttles."""
    _, *indexes = table.group_of(history.side)
    on_indexes = sum(each.throttles for index in indexes for each in usage.between(index, minute.start, minute.end))
    limit_units = history.lowest_since(minute.start).limit or table.limit(history.side)  # today's, if none was seen
    has_room = minute.consumed < tuning.SATURATED_SHARE * limit_units
    return has_room and minute.throttles <= tuning.ECHO_FACTOR * on_indexes


def is_blip(minutes: Sequence[Minute]) -> bool:
    """Whether these throttled minutes are so few and so slight that retries absorb them."""
    return len(minutes) < tuning.BLIP_MINUTES and all(
        minute.throttles < tuning.BLIP_THROTTLES_PER_MINUTE or minute.throttled_share < tuning.BLIP_SHARE
        for minute in minutes
    )


def diagnose(snapshot: Snapshot, state: TableState, views: TableViews, side: Side) -> Diagnosis | None:
    """None if the side has not been throttled in the last few visible minutes."""
    table, usage, history = snapshot.table, snapshot.usage, state.history(side)
    if usage is None or not (fresh := throttled_minutes(table, usage, history, tuning.FRESH_MINUTES)):
        return None
    under_present_limits = [minute for minute in fresh if history.is_unchanged_since(minute.start)]
    candidates = under_present_limits or fresh
    if _has_given_way(table, usage, side, fresh):
        candidates = [minute for minute in candidates if minute.reason != ThrottleReason.KEY_RANGE] or candidates
    worst = max(candidates, key=lambda minute: minute.demand)
    recent = throttled_minutes(table, usage, history, tuning.PATTERN_MINUTES)
    # The pattern is the recent minutes that were throttled for the same reason as the worst one.
    pattern = [minute for minute in recent if minute.reason == worst.reason]
    met = _limit_met(table, history, worst, pattern)

    # Throttling in a minute whose average demand is below the limit can only come from bursts within the minute.
    is_below_limit = worst.demand < met.units
    raised_at = max((each.raised_at for each in state.outstanding if each.setting.bears_on(side)), default=0)
    has_settled = raised_at + tuning.SETTLING_SECONDS < worst.start  # so the limit was surely in force
    is_uneven = met.only_by_bursts or (met.reason in OWNERS_LIMITS and is_below_limit and has_settled)
    peak_units = max(minute.demand for minute in fresh)
    least_units = min(peak_units, max(minute.least_demand for minute in usage.last(side, tuning.FRESH_MINUTES)))
    if is_uneven:
        peak_units = max(peak_units, _burst_height(worst, worst.demand, met.units))
        least_units = max(least_units, _burst_height(worst, worst.least_demand, met.units))
    # An unfinished minute looks uneven too, so it can rule bursts out but does not count as one.
    bursts = [minute for minute in pattern if met.only_by_bursts and minute.end <= usage.finished_until(snapshot.now)]

    if met.reason == ThrottleReason.KEY_RANGE:
        cause, why = _key_range_cause(snapshot, state, usage, side, worst, max(each.consumed for each in pattern))
    elif met.reason is None:
        cause, why = Cause.UNKNOWN, f"No limit explains it: its settings admit {text.rate(table.limit(side))}."
    elif met.reason == ThrottleReason.MAXIMUM and not _is_still_the_maximum(table, side, met.units):
        then = f" of {met.units:,}" if 0 < met.units < table.limit(side) else ""
        cause, why = Cause.ON_DEMAND_MAXIMUM, f"It reached an on-demand maximum{then}, which has been changed since."
    else:
        is_bursty = len(bursts) > 1 or (worst in bursts and is_below_limit)
        cause, why = cause_at_limit(snapshot, views, side, met.reason, is_bursty=is_bursty)
    where = f" in {worst.region}" if worst.region else ""
    seen = (
        f"In the minute from {text.when(worst.start, snapshot.now)}{where}, "
        f"it served {text.rate(worst.consumed)} and throttled {text.count(worst.throttles, 'attempt')}, "
        f"so demand was {text.span(worst.least_demand, worst.demand)}"
    )
    seen += f" on average, and up to {peak_units:,.0f} at its height." if is_uneven else "."
    cut = latest_cut(snapshot, usage, history, pattern) if met.reason in OWNERS_LIMITS else None
    if cut and cause in (Cause.PROVISIONED_CAPACITY, Cause.AUTO_SCALING_LAG) and met.units < table.limit(side):
        why = f"It ran out of capacity while it had less than its present {table.limit(side):,}."
    was_before_a_switch = table.on_demand and met.reason == ThrottleReason.PROVISIONED
    # In its first minute, and in an unfinished one, a launch leaves the partitions as little used as a hot key.
    is_too_early = pattern[-1].end == usage.visible_until and not pattern[1:-1]
    why = text.sentences(why, cut and cut.evidence, index_builds(table, side))
    return Diagnosis(
        cause=cause,
        why=text.sentences(why, where and f"It is worst{where}."),
        evidence=f"{why} {seen}",
        worst=worst,
        peak_units=peak_units,
        least_units=least_units,
        cut=cut,
        bursty_minutes=len(bursts),
        is_current=history.is_unchanged_since(worst.start) and not was_before_a_switch,
        is_tentative=cause == Cause.HOT_KEY and (is_too_early or _has_given_way(table, usage, side, fresh)),
    )


def _has_given_way(table: Table, usage: Usage, side: Side, fresh: Sequence[Minute]) -> bool:
    """Whether a partition's limit has given way to the capacity, on this side or another that its requests pass.

    Burst credit carries a surge up to what the partitions serve, and then runs out. Use is then low on average because
    of the capacity, which says nothing of a hot key.
    """
    latest = max((minute.start for minute in fresh if minute.reason == ThrottleReason.KEY_RANGE), default=math.inf)
    since = [minute for member in table.group_of(side) for minute in usage.between(member, latest)]
    return any(minute.reason == ThrottleReason.PROVISIONED for minute in since)


def _is_still_the_maximum(table: Table, side: Side, units: int) -> bool:
    """`units` is the limit that was in force, or 0 if the guard never saw it."""
    maximum = table.sides[side].maximum
    return maximum is not None and units in (0, maximum)


def _burst_height(minute: Minute, demand_units: float, limit_units: int) -> float:
    """A burst is served at the limit while it lasts, which is a second at least. Demand above that is throttled."""
    return limit_units * demand_units / max(minute.consumed, demand_units / MINUTE)


def _limit_met(table: Table, history: TrafficHistory, worst: Minute, pattern: list[Minute]) -> _LimitMet:
    # A switching table shows its on-demand limit for minutes while its old capacity still applies.
    was_switching = table.on_demand and worst.reason == ThrottleReason.PROVISIONED
    side, in_force = history.side, history.lowest_since(0 if was_switching else worst.start)
    partition_units = PARTITION_UNITS[side.direction]
    reason = worst.reason or _inferred_reason(table, side, worst, in_force.limit)
    has_one_partition = in_force.warm <= partition_units
    is_mostly_idle = all(minute.consumed <= partition_units / 2 for minute in pattern)
    if reason == ThrottleReason.KEY_RANGE and has_one_partition and is_mostly_idle:
        # Burst credit has carried short bursts past a small capacity, up to the limit of the only partition.
        return _LimitMet(reason_at_limit(table, side), partition_units, only_by_bursts=len(pattern) > 1)
    # The first and last minute of any surge look uneven, so one full minute rules bursts out.
    is_uneven = all(each.consumed < tuning.BURST_SHARE * history.lowest_since(each.start).limit for each in pattern)
    return _LimitMet(reason, in_force.limit, only_by_bursts=reason in OWNERS_LIMITS and is_uneven)


def _inferred_reason(table: Table, side: Side, minute: Minute, limit_units: int) -> ThrottleReason | None:
    """Without the per-cause metrics, the limit that was met is the one that consumption reached."""
    partition_units = PARTITION_UNITS[side.direction]
    if minute.consumed >= tuning.SATURATED_SHARE * limit_units:
        return reason_at_limit(table, side)
    if minute.consumed >= tuning.SATURATED_SHARE * partition_units:
        return ThrottleReason.KEY_RANGE
    # Less than one partition's worth of capacity cannot have a hot key.
    return reason_at_limit(table, side) if limit_units <= partition_units else None


def reason_at_limit(table: Table, side: Side) -> ThrottleReason:
    """The reason that DynamoDB gives when `side` reaches `table.limit`."""
    if not table.on_demand:
        return ThrottleReason.PROVISIONED
    return ThrottleReason.MAXIMUM if table.sides[side].maximum else ThrottleReason.QUOTA


def _key_range_cause(
    snapshot: Snapshot, state: TableState, usage: Usage, side: Side, worst: Minute, served_units: float
) -> tuple[Cause, str]:
    """A partition is at its limit. If the table as a whole is far from its warm throughput, it is only that one.

    https://docs.aws.amazon.com/amazondynamodb/latest/developerguide/throttling-key-range-limit-exceeded-mitigation.html
    """
    warm_units = state.history(side).lowest_since(worst.start).warm
    incident = state.incident(side)
    was_hot = incident is not None and incident.cause == Cause.HOT_KEY
    # DescribeTable gives only the present warm throughput, which may have doubled since the throttled minute.
    warm_then = float(warm_units)
    if not was_hot and _may_have_warmed_since(snapshot, usage, side, worst, warm_units):
        warm_then /= WARMING_FACTOR
    if served_units < tuning.COLD_SHARE * warm_then:
        return Cause.HOT_KEY, (
            f"One partition is at its limit of {PARTITION_UNITS[side.direction]:,} units a second, while "
            f"{text.percent(served_units / warm_units)} of the warm throughput of {warm_units:,} is in use. "
            "More capacity cannot help."
        )
    return Cause.COLD_PARTITIONS, f"The partitions are warm for only {warm_units:,} units a second."


def is_hot_key_minute(history: TrafficHistory, minute: Minute) -> bool:
    warm_units = history.lowest_since(minute.start).warm
    return minute.reason == ThrottleReason.KEY_RANGE and minute.consumed < tuning.COLD_SHARE * warm_units


def _may_have_warmed_since(snapshot: Snapshot, usage: Usage, side: Side, minute: Minute, warm_units: int) -> bool:
    """Whether warm throughput may have grown after `minute`: with more capacity, or by itself on demand."""
    if snapshot.table.sides[side].increased_at > minute.start:
        return True
    earlier = usage.between(side, minute.start - LATEST_WARMING_SECONDS, snapshot.now - SOONEST_WARMING_SECONDS)
    earlier_units = max((each.consumed for each in earlier), default=0)
    return snapshot.table.on_demand and WARMING_FACTOR * earlier_units >= tuning.SATURATED_SHARE * warm_units


def cause_at_limit(
    snapshot: Snapshot, views: TableViews, side: Side, reason: ThrottleReason, *, is_bursty: bool = False
) -> tuple[Cause, str]:
    """The cause behind throttling at a quota or at one of the owner's limits, and a sentence that says so."""
    table = snapshot.table
    throughput, units = table.sides[side], table.limit(side)
    if reason == ThrottleReason.QUOTA or (units >= throughput.quota and reason == reason_at_limit(table, side)):
        return Cause.TABLE_QUOTA, f"It has reached the per-table quota of {throughput.quota:,} units a second."
    if reason == ThrottleReason.MAXIMUM:
        return Cause.ON_DEMAND_MAXIMUM, f"It has reached its on-demand maximum of {text.value(throughput.maximum)}."
    if table.on_demand:
        return Cause.PROVISIONED_CAPACITY, "It ran out of provisioned capacity before it became on-demand."
    if is_bursty:
        return Cause.MICRO_BURST, f"Requests come in bursts of seconds that pass the capacity of {units:,}."
    room, free = quotas.room(snapshot, views, side.direction), quotas.free_units(snapshot, table, side.direction)
    if room is not None and free is not None and room < tuning.NO_ROOM_SHARE * units:
        why = f"Its capacity of {units:,} is used up, and {max(0, free):,.0f} of the account's quota of "
        why += f"{throughput.account_quota:,} are free."
        if free >= tuning.NO_ROOM_SHARE * units:
            why += f" The guard's own rule leaves the last {1 - tuning.ACCOUNT_QUOTA_SHARE:.0%} of it to others."
        return Cause.ACCOUNT_QUOTA, why
    if not throughput.is_scaled:
        return Cause.PROVISIONED_CAPACITY, f"Its fixed capacity of {units:,} is used up."
    if not throughput.has_policy:
        why = f"Its capacity of {units:,} is used up, and its scaling target has no policy."
        return Cause.PROVISIONED_CAPACITY, why
    if units >= table.ceiling(side):
        return Cause.AUTO_SCALING_MAXIMUM, f"Auto scaling is pinned at its maximum of {throughput.max:,}."
    if throughput.scale_out_error:
        return Cause.AUTO_SCALING_BLOCKED, f"Auto scaling is stuck at {units:,}: {throughput.scale_out_error}."
    return Cause.AUTO_SCALING_LAG, f"Auto scaling is behind: capacity is {units:,} of a possible {throughput.max:,}."

"""What each side needs, from throttles, hints, forecasts and known peaks alike."""

from dataclasses import replace

from throttle_guard.core import peaks
from throttle_guard.core.changes import Cause, Motive, Need
from throttle_guard.core.config import Remedy
from throttle_guard.core.diagnosis import configured_cause, configured_limit
from throttle_guard.core.forecast import forecast
from throttle_guard.core.load import Limit
from throttle_guard.core.record import Incident
from throttle_guard.core.situation import Situation
from throttle_guard.core.table import MINUTE, PARTITION_UNITS, Side

RAISES = (Remedy.RAISE_MAXIMUM, Remedy.RAISE_CAPACITY)
HINT_SECONDS = 20  # senders report every ten
REMEDIES_FOR: dict[Cause, tuple[Remedy, ...]] = {
    Cause.ON_DEMAND_MAXIMUM: (Remedy.RAISE_MAXIMUM,),
    Cause.PROVISIONED_CAPACITY: (Remedy.RAISE_CAPACITY,),
    Cause.AUTO_SCALING_LAG: (Remedy.RAISE_CAPACITY, Remedy.SWITCH_MODE),
    Cause.AUTO_SCALING_MAXIMUM: (Remedy.RAISE_CAPACITY,),
    Cause.AUTO_SCALING_BLOCKED: (),
    Cause.MICRO_BURST: (Remedy.RAISE_CAPACITY, Remedy.SWITCH_MODE),
    Cause.COLD_PARTITIONS: (Remedy.RAISE_CAPACITY, Remedy.PREWARM),
    Cause.HOT_KEY: (Remedy.FIND_HOT_KEYS,),
    Cause.TABLE_QUOTA: (Remedy.REQUEST_QUOTA,),
    Cause.ACCOUNT_QUOTA: (Remedy.REQUEST_QUOTA,),
    Cause.UNKNOWN: (),
}


def needs(s: Situation) -> list[Need]:
    """The most pressing come first."""
    found = _throttled(s) + _hinted(s)
    if s.load and s.profile.anticipate:
        hopeless = {need.side for need in found if not set(need.remedies) & set(RAISES)}
        found += [need for need in forecast(s, s.load, s.intended) if need.side not in hopeless]
    found += [neighbour for need in found for neighbour in _neighbours(s, need)]
    return found + [need for peak in peaks.upcoming(s) for need in peaks.needs_of(s, peak, s.now)]


def _throttled(s: Situation) -> list[Need]:
    incidents = [incident for incident in s.record.incidents if s.load and incident.throttles_per_minute]
    return [
        Need(i.side, i.demand_units, Motive.THROTTLE, REMEDIES_FOR[i.cause], "", i.cause)
        for i in sorted(incidents, key=lambda incident: -incident.throttles_per_minute)
        if not _is_answered(s, i)
    ]


def _is_answered(s: Situation, incident: Incident) -> bool:
    """Whether a hint has already dealt with these minutes. It counts no retries, so its figure is the better one."""
    return any(
        hold.motive == Motive.HINT
        and hold.setting.side == incident.side
        and incident.throttled_until <= hold.raised_at + 2 * MINUTE
        for hold in s.record.outstanding
    )


def _hinted(s: Situation) -> list[Need]:
    """Hints can ask only for what can be undone. What else they show waits for the metrics."""
    found = []
    for side in s.table.sides:
        limit, memory = configured_limit(s, side), s.record.memory(side)
        reports = [hint for hint in s.hints if hint.side == side and hint.limit in (limit, None)]
        hints = {(hint.sender, hint.limit): hint for hint in sorted(reports, key=lambda hint: hint.start)}.values()
        if not hints or limit == Limit.QUOTA or (not any(h.limit for h in hints) and not _fits_one_partition(s, side)):
            continue
        served = memory.lowest_level(min(hint.start for hint in hints)).limit
        size = _units_per_request(s, side)
        excess = sum(hint.requests_per_second * max(size, hint.units_per_request) for hint in hints)
        cause, why = configured_cause(s, side, limit)
        if excess >= max(1, 0.05 * served):
            reason = (
                f"{why} The client hook reports {excess:,.0f} units a second throttled in {len(hints)} process(es)."
            )
            remedies = tuple(remedy for remedy in REMEDIES_FOR[cause] if remedy in RAISES)
            found.append(Need(side, served + excess, Motive.HINT, remedies, reason, cause))
    return found


def _fits_one_partition(s: Situation, side: Side) -> bool:
    """Unprocessed batch items come with no reason, so they count only where a hot key cannot be the cause."""
    return s.table.limit(side) <= PARTITION_UNITS[side.direction]


def _units_per_request(s: Situation, side: Side) -> float:
    return next((m.units_per_request for m in reversed(s.load.last(side, 10) if s.load else ()) if m.consumed), 0)


def _neighbours(s: Situation, need: Need) -> list[Need]:
    """A write passes the table and every index, so relieving one side would only move the throttling to the next."""
    remedies = tuple(remedy for remedy in need.remedies if remedy in (*RAISES, Remedy.PREWARM))
    return [
        replace(
            need, side=side, units=units, remedies=remedies, reason=f"The {side} would be throttled next.", cause=None
        )
        for side, units in demand_in_group(s, need.side, need.units).items()
        if side != need.side and remedies
    ]


def demand_in_group(s: Situation, side: Side, units: float) -> dict[Side, float]:
    """What each side of a group has to serve when `side` serves `units`, in the proportions of their recent use."""
    use = {each: sum(m.consumed for m in s.load.last(each, 5)) if s.load else 0 for each in s.table.group_of(side)}
    return {each: units * (used / use[side] if use[side] else 1) for each, used in use.items()}

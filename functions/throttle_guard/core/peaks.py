"""Known peaks: the configuration says when a table will need how much."""

import datetime as dt
from typing import NamedTuple

from throttle_guard.core import budget, cost, text
from throttle_guard.core.changes import Change, Motive, Need
from throttle_guard.core.config import WEEKDAYS, Peak, Remedy
from throttle_guard.core.fleet import LOOKAHEAD_SECONDS
from throttle_guard.core.situation import Situation
from throttle_guard.core.table import HOUR, MINUTE, Direction

PREWARM_LEAD_SECONDS = HOUR
RAISE_LEAD_SECONDS = 15 * MINUTE


class Occurrence(NamedTuple):
    start: float
    end: float
    peak: Peak


def upcoming(s: Situation) -> list[Occurrence]:
    """The present or next occurrence of each of the table's peaks."""
    found = (_next(peak, s.now) for peak in s.config.peaks if peak.table == s.table.name)
    return [occurrence for occurrence in found if occurrence]


def _next(peak: Peak, now: float) -> Occurrence | None:
    today = dt.datetime.fromtimestamp(now, peak.timezone).date()
    for date in [peak.date] if peak.date else [today + dt.timedelta(days) for days in range(-1, 8)]:
        start = dt.datetime.combine(date, peak.time, peak.timezone).timestamp()
        end = start + peak.minutes * MINUTE
        if end > now and (not peak.days or WEEKDAYS[date.weekday()] in peak.days):
            return Occurrence(start, end, peak)
    return None


def needs_of(s: Situation, occurrence: Occurrence, at: float) -> list[Need]:
    """What has to be done by `at` for the table to be ready in time."""
    peak = occurrence.peak
    remedies: tuple[Remedy, ...] = ()
    if at >= occurrence.start - PREWARM_LEAD_SECONDS:
        remedies += (Remedy.PREWARM,)
    if at >= occurrence.start - RAISE_LEAD_SECONDS - s.fleet.backlog_seconds:
        remedies += (Remedy.RAISE_MAXIMUM, Remedy.RAISE_CAPACITY)
    needs = []
    for side in s.table.sides if remedies else ():
        reads = peak.index_reads.get(side.index, 0) if side.index else peak.reads
        if units := peak.writes if side.direction == Direction.WRITE else reads:
            reason = f"A peak of {units:,} {side} a second is due at {text.when(occurrence.start, s.now)}."
            needs.append(Need(side, units, Motive.PEAK, remedies, reason))
    return needs


def shortfalls(s: Situation, occurrence: Occurrence, needs: list[Need], changes: list[Change]) -> list[str]:
    """What stands in a peak's way, beyond what the remedies themselves refuse."""
    if not s.table.sides:
        return ["There is no such table."]
    indexes = {side.index for side in s.table.sides}
    reasons = [f"The table has no index {name}." for name in occurrence.peak.index_reads if name not in indexes]
    for need in needs:
        if need.units > (quota := s.table.sides[need.side].quota):
            reasons.append(f"The {need.side} pass the per-table quota of {quota:,}; an increase takes a day or two.")
    after = budget.exposure(s, changes)
    seconds = occurrence.end - max(s.now, occurrence.start - RAISE_LEAD_SECONDS) + LOOKAHEAD_SECONDS
    ours = s.intended.with_values({change.setting: change.new for change in changes})
    use = dict.fromkeys(s.table.sides, 0.0) | {need.side: need.units for need in needs}
    rate = cost.metered_extra(s.config.prices, ours, s.owners, use, dict.fromkeys(use, 0))
    usd = (rate * seconds + after.usd_per_hour * after.undo_seconds) / HOUR + sum(c.one_off_usd for c in changes)
    for limit_usd, name in (
        (s.profile.max_extra_usd_per_day, budget.table_budget(s)),
        (s.config.daily_budget_usd, budget.shared_budget(s)),
    ):
        if usd > limit_usd + after.extended_usd:
            reasons.append(f"It needs about {text.usd(usd)}, which is more than {name}.")
    return reasons


def moments(s: Situation) -> list[float]:
    """When a peak calls for a visit."""
    leads = (PREWARM_LEAD_SECONDS, RAISE_LEAD_SECONDS + s.fleet.backlog_seconds, RAISE_LEAD_SECONDS / 2)
    return [moment for o in upcoming(s) for moment in (*(o.start - lead for lead in leads), o.end) if moment > s.now]

"""Known peaks: the configuration says when a table will need how much."""

import datetime as dt
import math
from typing import NamedTuple

from throttle_guard.core import text, tuning
from throttle_guard.core.config import WEEKDAYS, Peak, RemedyName
from throttle_guard.core.durations import MINUTE
from throttle_guard.core.model.change import Demand, Motive
from throttle_guard.core.model.snapshot import Snapshot
from throttle_guard.core.model.state import TableState
from throttle_guard.core.model.table import Direction, Side


class Occurrence(NamedTuple):
    start: float
    end: float
    peak: Peak


def upcoming(snapshot: Snapshot) -> list[Occurrence]:
    """The present or next occurrence of each of the table's peaks."""
    found = (_next(peak, snapshot.now) for peak in snapshot.config.peaks if peak.table == snapshot.table.name)
    return [occurrence for occurrence in found if occurrence]


def _next(peak: Peak, now: float) -> Occurrence | None:
    if peak.date and peak.every_minutes:
        first, period = (
            dt.datetime.combine(peak.date, peak.time, peak.timezone).timestamp(),
            peak.every_minutes * MINUTE,
        )
        start = first + period * max(0, (now - first - peak.minutes * MINUTE) // period + 1)
        return Occurrence(start, start + peak.minutes * MINUTE, peak)
    today = dt.datetime.fromtimestamp(now, peak.timezone).date()
    from_yesterday_to_next_week = [today + dt.timedelta(days) for days in range(-1, 8)]
    for date in [peak.date] if peak.date else from_yesterday_to_next_week:
        start = dt.datetime.combine(date, peak.time, peak.timezone).timestamp()
        end = start + peak.minutes * MINUTE
        if end > now and (not peak.days or WEEKDAYS[date.weekday()] in peak.days):
            return Occurrence(start, end, peak)
    return None


def _raise_lead_seconds(snapshot: Snapshot) -> float:
    return tuning.PEAK_RAISE_LEAD_SECONDS + snapshot.account.backlog_seconds


def demands_by(snapshot: Snapshot, state: TableState, occurrence: Occurrence, at: float) -> list[Demand]:
    """What has to be done by `at` for the table to be ready in time."""
    remedies = set()
    if at >= occurrence.start - tuning.PEAK_PREWARM_LEAD_SECONDS:
        remedies.add(RemedyName.PREWARM)
    if at >= occurrence.start - _raise_lead_seconds(snapshot):
        remedies |= {RemedyName.RAISE_MAXIMUM, RemedyName.RAISE_CAPACITY}
    if not remedies:
        return []
    found = []
    for side in snapshot.table.sides:
        if units := math.ceil(_units(occurrence.peak, side) * state.history(side).share):
            reason = f"A peak of {units:,} {side} a second is due at {text.when(occurrence.start, snapshot.now)}."
            found.append(Demand(side, units, Motive.PEAK, frozenset(remedies), reason))
    return found


def _units(peak: Peak, side: Side) -> int:
    if side.direction == Direction.WRITE:
        return peak.writes
    return peak.index_reads.get(side.index, 0) if side.index else peak.reads


def visit_times(snapshot: Snapshot) -> list[float]:
    """When the table's peaks call for a visit: to pre-warm, to raise, to check the raise, and at the end."""
    leads = (tuning.PEAK_PREWARM_LEAD_SECONDS, _raise_lead_seconds(snapshot), tuning.PEAK_RAISE_LEAD_SECONDS / 2)
    moments = []
    for occurrence in upcoming(snapshot):
        moments += [occurrence.start - lead for lead in leads] + [occurrence.end]
    return [moment for moment in moments if moment > snapshot.now]

"""Known peaks: the configuration says when a table will need how much."""

import datetime as dt
from typing import NamedTuple

from throttle_guard.core import tuning
from throttle_guard.core.config import Peak
from throttle_guard.core.durations import HOUR, MINUTE
from throttle_guard.core.model.account import PeakBudget
from throttle_guard.core.model.snapshot import Snapshot
from throttle_guard.core.model.state import TableState
from throttle_guard.core.model.usage import Usage
from throttle_guard.fields import WEEKDAYS


class Occurrence(NamedTuple):
    start: float
    end: float
    peak: Peak


def upcoming(snapshot: Snapshot) -> list[Occurrence]:
    """The present or next occurrence of each of the table's peaks."""
    found = (next_occurrence(peak, snapshot.now) for peak in snapshot.config.peaks_of(snapshot.table.name))
    return [occurrence for occurrence in found if occurrence]


def next_occurrence(peak: Peak, now: float) -> Occurrence | None:
    """The first that ends after `now`; None if the peak is in the past."""

    def on(date: dt.date, seconds_later: float = 0) -> Occurrence:
        start = dt.datetime.combine(date, peak.time, peak.timezone).timestamp() + seconds_later
        return Occurrence(start, start + peak.minutes * MINUTE, peak)

    if peak.date and peak.every_minutes:
        period = peak.every_minutes * MINUTE
        return on(peak.date, period * max(0, (now - on(peak.date).end) // period + 1))
    earliest = dt.datetime.fromtimestamp(now - peak.minutes * MINUTE, peak.timezone).date()
    for date in [peak.date] if peak.date else [earliest + dt.timedelta(days) for days in range(-1, 9)]:
        if on(date).end > now and (not peak.days or WEEKDAYS[date.weekday()] in peak.days):
            return on(date)
    return None


def budget_of(occurrence: Occurrence) -> PeakBudget | None:
    """It lasts from the pre-warm until the raise has had time to go back."""
    if occurrence.peak.budget_usd is None:
        return None
    key = f"{occurrence.peak.table} {occurrence.start:.0f}"  # so a deploy that corrects its figures forgets no spend
    until = occurrence.end + tuning.USEFUL_SECONDS
    return PeakBudget(key=key, usd=occurrence.peak.budget_usd, until=until)


def note_budget(snapshot: Snapshot, state: TableState) -> None:
    """Put the table on a peak's own budget for as long as that lasts. Of two at once, it takes the larger."""
    now, budgets = snapshot.now, []
    for peak in snapshot.config.peaks_of(snapshot.table.name):
        occurrence = next_occurrence(peak, now - tuning.USEFUL_SECONDS)
        if occurrence and occurrence.start - tuning.PEAK_PREWARM_LEAD_SECONDS <= now:
            budgets.append(budget_of(occurrence))
    budget, present = max(filter(None, budgets), key=lambda each: each.usd, default=None), state.peak_budget
    known = {each.key: each for each in (*state.other_peak_budgets, present) if each}
    if budget:
        before = known.pop(budget.key, None)
        has_grown = before is None or budget.usd > before.usd
        if before:
            budget.spent_usd, budget.has_ended = before.spent_usd, before.has_ended and not has_grown
        if has_grown or not (before is present or budget.has_ended):  # fresh money
            state.budget_ended_at, state.is_holding = None, False
    state.peak_budget = budget
    state.other_peak_budgets = [each for each in known.values() if each.until > now and each.spent_usd]


def has_usual_load(state: TableState) -> bool:
    return any(history.usual_units for history in state.histories)


def needs_usual_load(snapshot: Snapshot, state: TableState) -> bool:
    """The figures stand still during a peak. In a long one, ever fewer of the last week's hours are ordinary."""
    coming = [occurrence for occurrence in upcoming(snapshot) if occurrence.peak.factor]
    if not has_usual_load(state) or state.table_id != snapshot.table.id:
        return bool(coming)
    return snapshot.now >= state.usual_load_at + HOUR and any(each.start > state.usual_load_at for each in coming)


def note_usual_load(snapshot: Snapshot, state: TableState, by_hour: Usage) -> None:
    """A side's usual load is that of a busy hour, outside the table's own peaks. With none, the last figure stays."""
    own = snapshot.config.peaks_of(snapshot.table.name)
    starts = {hour.start for hours in by_hour.minutes.values() for hour in hours}
    first_start = min(starts, default=0)
    if first_start > by_hour.since:  # a new table, which may have had only a few minutes of that hour
        starts.discard(first_start)
    ordinary = {
        start
        for start in starts
        if not any((found := next_occurrence(peak, start)) and found.start < start + HOUR for peak in own)
    }
    for history in state.histories:
        if rates := sorted(hour.consumed for hour in by_hour.minutes[history.side] if hour.start in ordinary):
            history.usual_units = rates[int(tuning.BUSY_HOUR_SHARE * len(rates))]
        elif snapshot.usage and not starts and all(each.start > snapshot.now for each in upcoming(snapshot)):
            history.usual_units = snapshot.usage.peak_consumed(history.side, first_start)
    state.usual_load_at = snapshot.now


def was_raising_at(snapshot: Snapshot, moment: float) -> bool:
    """Whether a peak that is not over yet had had its raise by `moment`."""
    return any(occurrence.start - raise_lead_seconds(snapshot) <= moment for occurrence in upcoming(snapshot))


def raise_lead_seconds(snapshot: Snapshot) -> float:
    return tuning.PEAK_RAISE_LEAD_SECONDS + snapshot.account.backlog_seconds


def is_known(snapshot: Snapshot, moment: float) -> bool:
    """Whether `moment` falls in one of the table's peaks, or in the minute before."""
    found = (next_occurrence(peak, moment) for peak in snapshot.config.peaks_of(snapshot.table.name))
    return any(occurrence and occurrence.start <= moment + MINUTE for occurrence in found)

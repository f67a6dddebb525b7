"""Keeps count of the minutes in which a serious share of demand is lost, and of the pages about them.

A write passes the table and every index, so the sides of a group share their outages and their pages.
"""

from throttle_guard.core import tuning
from throttle_guard.core.durations import DAY, MINUTE
from throttle_guard.core.model.history import LastPage, Outage, TrafficHistory
from throttle_guard.core.model.state import Incident, TableState
from throttle_guard.core.model.table import Side, Table
from throttle_guard.core.model.usage import Usage


def note_outages(state: TableState, owners: Table, usage: Usage, now: float, serious_share: float) -> None:
    """Count the minutes that have become visible, and note whether a person has answered the last page."""
    for group in owners.groups:
        history = state.history(group[0])
        page = history.last_page
        if page and page.owners_limits != _owners_limits(owners, group):
            page.owners_limits, page.answered_at = _owners_limits(owners, group), now
        opened_at = [incident.opened_at for incident in state.incidents if incident.side in group]
        if not opened_at:
            continue
        since = max(min(opened_at) // MINUTE * MINUTE, history.outage.until if history.outage else 0)
        minutes = [minute for side in group for minute in usage.between(side, since)]
        for start in sorted({minute.start for minute in minutes if minute.throttled_share >= serious_share}):
            _note_lost_minute(history, start)


def _note_lost_minute(history: TrafficHistory, start: float) -> None:
    outage, page = history.outage, history.last_page
    if page:
        page.lost_seconds += MINUTE
    if outage and start < outage.until + tuning.DISTINCT_SURGE_SECONDS:
        outage.until = start + MINUTE
        return
    history.outage = Outage(began_at=start, until=start + MINUTE)
    if page is None:
        return
    if outage and outage.until > page.at - tuning.DISTINCT_SURGE_SECONDS:  # a person knows of that one
        page.longest_outage_seconds = max(page.longest_outage_seconds, outage.seconds)
    # After so long a calm this is no run of the same job, so paging starts afresh.
    if start > max(page.at, outage.until if outage else 0) + tuning.LONGEST_RECURRENCE_SECONDS:
        history.last_page = None


def note_page(state: TableState, owners: Table, side: Side, now: float) -> None:
    """Note that a page has told of throttling in `side`'s group, or foretold it."""
    group = owners.group_of(side)
    history, incidents = state.history(group[0]), [each for each in state.incidents if each.side in group]
    last = history.last_page
    repeat_seconds: float = tuning.FIRST_REPEAT_SECONDS
    if last and not last.answered_at and last.lost_seconds >= last.repeat_seconds:
        repeat_seconds = min(2 * last.repeat_seconds, DAY)
    history.last_page = LastPage(
        at=now,
        owners_limits=_owners_limits(owners, group),
        demand_units=max((incident.demand_units for incident in incidents), default=0),
        repeat_seconds=repeat_seconds,
        longest_outage_seconds=last.longest_outage_seconds if last else 0,
    )
    state.eventful_at = now
    for incident in incidents:
        incident.recovery_told = False  # whoever was paged should hear of the end


def _owners_limits(owners: Table, group: list[Side]) -> list[int]:
    """Each side's ceiling and scaling minimum, which are what a person would change in answer to a page."""
    return [units for side in group for units in (owners.ceiling(side), owners.sides[side].min or 0)]


def worst_incident(state: TableState, group: list[Side]) -> Incident | None:
    throttled = [incident for incident in state.incidents if incident.side in group and incident.throttles_per_minute]
    return max(throttled, key=lambda incident: incident.throttled_share, default=None)


def next_page_times(table: Table, state: TableState, now: float) -> list[float]:
    """When a page may fall due, if the throttling goes on."""
    moments = []
    for group in table.groups:
        if worst_incident(state, group):
            moments.append(state.muted_until)
            if page := state.history(group[0]).last_page:
                moments.append(now + page.repeat_seconds - page.lost_seconds)
    return [moment for moment in moments if moment > now]

"""Opens, revises and closes incidents, and counts the minutes in which they lose a serious share of demand."""

from datetime import UTC, datetime

from throttle_guard.core import text, tuning
from throttle_guard.core.durations import DAY, MINUTE
from throttle_guard.core.model.change import Cause
from throttle_guard.core.model.events import CauseChanged, Event, IncidentOpened, Recovered, ThrottledAfterCut
from throttle_guard.core.model.history import LastPage, Outage, TrafficHistory
from throttle_guard.core.model.snapshot import Snapshot
from throttle_guard.core.model.state import Incident, TableState
from throttle_guard.core.model.table import Side, Table
from throttle_guard.core.model.usage import Usage
from throttle_guard.core.observe import peaks
from throttle_guard.core.observe.diagnosis import Diagnosis, diagnose, is_blip, throttled_minutes
from throttle_guard.core.views import TableViews


def review(snapshot: Snapshot, state: TableState, views: TableViews) -> list[Event]:
    """Bring the incidents in `state` up to date with the metrics."""
    usage = snapshot.usage
    if usage is None:
        return _open_without_metrics(snapshot, state)
    events = []
    diagnoses = {side: diagnose(snapshot, state, views, side) for side in snapshot.table.sides}
    for side, diagnosis in diagnoses.items():
        if diagnosis and not diagnosis.is_tentative:
            events += _while_throttled(snapshot, state, usage, side, diagnosis)
    for side, diagnosis in diagnoses.items():
        if not diagnosis and (incident := state.incident(side)):
            events += _while_quiet(snapshot.table, state, usage, incident)
    # A side whose raise a person has lowered is left alone only until its incident, or its peak, is over.
    for history in state.histories:
        lowered_at = history.lowered_by_person_at
        if not lowered_at or state.incident(history.side) or peaks.was_raising_at(snapshot, lowered_at):
            continue
        if snapshot.now > lowered_at + tuning.CLOSE_SECONDS:
            history.lowered_by_person_at = None
    return events


def open_incident(
    snapshot: Snapshot, state: TableState, side: Side, cause: Cause, evidence: str, began_at: float
) -> Incident:
    stamp = datetime.fromtimestamp(snapshot.now, UTC).strftime("%Y%m%dT%H%M%S")
    incident = Incident(
        id="/".join(part for part in (snapshot.table.name, side.index, side.direction, stamp) if part),
        side=side,
        cause=cause,
        evidence=evidence,
        opened_at=began_at,
        throttled_until=began_at,
    )
    state.incidents.append(incident)
    state.eventful_at = snapshot.now
    return incident


def _open_without_metrics(snapshot: Snapshot, state: TableState) -> list[Event]:
    failure = text.failure(snapshot.usage_failure)
    evidence = f"An alarm reports throttling, but the table's metrics cannot be read: {failure}"
    sides = [side for side in snapshot.table.sides if side in snapshot.alarmed and not state.incident(side)]
    opened = [open_incident(snapshot, state, side, Cause.UNKNOWN, evidence, snapshot.now) for side in sides]
    return [*map(IncidentOpened, opened)]


def _while_throttled(snapshot: Snapshot, state: TableState, usage: Usage, side: Side, found: Diagnosis) -> list[Event]:
    history = state.history(side)
    minutes = throttled_minutes(snapshot.table, usage, history, tuning.PATTERN_MINUTES)
    # A quick raise hides bursts before enough minutes have shown them. If they return after the restore, one is enough.
    is_relapse = history.restored_at > found.worst.start - tuning.RELAPSE_SECONDS
    has_bursts = found.bursty_minutes >= (1 if is_relapse else tuning.BURST_PROOF_MINUTES)
    is_current = found.is_current or (has_bursts and found.cause == Cause.MICRO_BURST)

    events: list[Event] = []
    incident = state.incident(side)
    if incident is None:
        if is_blip(minutes):
            return []
        incident = open_incident(snapshot, state, side, found.cause, found.evidence, minutes[0].start)
        events.append(IncidentOpened(incident))
    elif found.cause != incident.cause and (is_current or incident.cause == Cause.UNKNOWN):
        events.append(CauseChanged(incident))
    elif _is_back_after_a_cut(usage, incident, found):
        incident.recovery_told = False
        events.append(ThrottledAfterCut(incident))
    if events:
        incident.cause, state.eventful_at = found.cause, snapshot.now
    if events or is_current:
        incident.why, incident.evidence = found.why, found.evidence

    if has_bursts:
        history.burstiness = found.peak_units / found.worst.demand
    elif is_current and not found.bursty_minutes:
        history.burstiness = 1
    incident.throttled_until = max(incident.throttled_until, minutes[-1].end)
    incident.throttled_share = found.worst.throttled_share
    incident.throttles_per_minute = found.worst.throttles
    incident.demand_units, incident.least_demand_units = found.peak_units, found.least_units
    return events


def _is_back_after_a_cut(usage: Usage, incident: Incident, found: Diagnosis) -> bool:
    if not found.cut or found.cut.is_the_guards or found.cut.at <= incident.throttled_until + MINUTE:
        return False
    since = usage.between(incident.side, incident.throttled_until)
    return bool(since) and since[0].was_served and any(minute.throttles for minute in since)


def _while_quiet(table: Table, state: TableState, usage: Usage, incident: Incident) -> list[Event]:
    history = state.history(incident.side)
    # Throttled minutes may have come and gone between two visits.
    if minutes := throttled_minutes(table, usage, history, len(usage.minutes[incident.side])):
        incident.throttled_until = max(incident.throttled_until, minutes[-1].end)
    incident.throttles_per_minute = 0
    throttled_until = _group_throttled_until(table, state, usage, incident.side)
    # A page may have foretold more throttling, and then only the minutes since that page can show that it is over.
    page = state.history(table.group_of(incident.side)[0]).last_page
    quiet_seconds = usage.settled_until - max(throttled_until, page.at - tuning.EFFECT_SECONDS if page else 0)
    served_units = usage.peak_consumed(incident.side, throttled_until) * history.burstiness
    if served_units >= tuning.SATURATED_SHARE * incident.least_demand_units > 0:  # the load has gone on
        incident.demand_units = incident.least_demand_units = max(served_units, incident.least_demand_units)

    # An hourly job is one incident, not 24 a day.
    is_over = quiet_seconds >= max(tuning.CLOSE_SECONDS, tuning.OVERDUE_FACTOR * history.surge_gap_seconds)
    if is_over:
        state.incidents.remove(incident)
    is_on_credit = usage.peak_consumed(incident.side, usage.settled_until - MINUTE) > table.limit(incident.side)
    has_been_helped = incident.acted_at is not None and quiet_seconds >= tuning.PROOF_SECONDS and not is_on_credit
    if incident.recovery_told or not (is_over or has_been_helped):
        return []
    incident.recovery_told = True
    return [Recovered(incident)]


def _group_throttled_until(table: Table, state: TableState, usage: Usage, side: Side) -> float:
    """A table's writes fail for as long as any of its indexes is full, so a group's incidents recover together."""
    group, ends = table.group_of(side), []
    for incident in state.incidents:
        if incident.side in group:
            ends.append(incident.throttled_until)
            ends += [minute.end for minute in usage.last(incident.side, tuning.PATTERN_MINUTES) if minute.throttles]
    return max(ends)


# Outages. A write passes the table and every index, so the sides of a group share their outages and their pages.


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

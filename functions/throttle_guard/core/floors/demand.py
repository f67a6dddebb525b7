"""What each side has to serve, from throttles, client reports, forecasts and known peaks alike."""

from dataclasses import replace

from throttle_guard.core import remedies, text, tuning
from throttle_guard.core.config import RemedyName
from throttle_guard.core.cost.tradeoffs import Tradeoffs
from throttle_guard.core.floors.forecast import forecast
from throttle_guard.core.model.change import Demand, Motive
from throttle_guard.core.model.history import Routine, TrafficHistory
from throttle_guard.core.model.snapshot import Snapshot
from throttle_guard.core.model.state import Incident, TableState
from throttle_guard.core.model.table import PARTITION_UNITS, Side, Table
from throttle_guard.core.model.usage import MOST_ATTEMPTS, ClientReport, ThrottleReason, Usage, demand_in_group
from throttle_guard.core.observe import peaks
from throttle_guard.core.observe.diagnosis import cause_at_limit, reason_at_limit
from throttle_guard.core.regions import neediest
from throttle_guard.core.views import TableViews


def demands(snapshot: Snapshot, state: TableState, views: TableViews) -> list[Demand]:
    """The most pressing come first."""
    found = _from_throttles(state, snapshot.usage, snapshot.now) if snapshot.usage else []
    for side in snapshot.table.sides:
        found += _from_reports(snapshot, state, views, side)
    # Where no higher limit would end the throttling, as with a hot key, a forecast must not buy one either.
    beyond_raising = {demand.side for demand in found if not demand.remedies & remedies.RAISES}
    forecasts = forecast(snapshot, state, views)
    found += [demand for demand in forecasts if demand.side not in beyond_raising]
    found += neediest.replicated_writes(snapshot, state)
    found += for_routines(snapshot, state, views, snapshot.now)
    found += _on_other_indexes(snapshot, state, found)
    for occurrence in peaks.upcoming(snapshot):
        found += peaks.demands_by(snapshot, state, occurrence, snapshot.now)
    return found


def for_routines(snapshot: Snapshot, state: TableState, views: TableViews, at: float) -> list[Demand]:
    """The runs that have to be prepared for by `at`."""
    tradeoffs, found = Tradeoffs(snapshot, state, views), []
    for history in state.histories:
        for routine in tradeoffs.routines(history):
            start = routine.next_run(snapshot.now)
            if (
                start
                and not _is_missed(snapshot, history, routine, start)
                and at >= start - tradeoffs.lead_seconds(history.side, routine)
            ):
                reason = f"A surge that comes {text.period(routine.period_seconds)} is due at {text.when(start, at)}."
                proven_share = routine.least_units / routine.units
                found.append(
                    Demand(history.side, routine.units, Motive.PEAK, remedies.RAISES, reason, None, proven_share)
                )
    return found


def _is_missed(snapshot: Snapshot, history: TrafficHistory, routine: Routine, start: float) -> bool:
    """Whether the metrics show that this run is overdue, so that there is no need to wait out its length."""
    overdue_at = start + routine.jitter_seconds + tuning.SETTLING_SECONDS
    return bool(snapshot.usage and snapshot.usage.settled_until >= overdue_at and history.surged_until <= start)


def of_incident(incident: Incident) -> Demand:
    units, cause = incident.demand_units, incident.cause
    # An incident that an earlier release stored has no least demand, and retries can explain only so much.
    proven_share = max(incident.least_demand_units / units, 1 / MOST_ATTEMPTS) if units else 1
    return Demand(incident.side, units, Motive.THROTTLE, remedies.for_cause(cause), "", cause, proven_share)


def _from_throttles(state: TableState, usage: Usage, now: float) -> list[Demand]:
    found = []
    for incident in sorted(state.incidents, key=lambda incident: -incident.throttles_per_minute):
        if not incident.throttles_per_minute or _was_raised_on_a_report(state, incident):
            continue
        since = usage.between(incident.side, incident.throttled_until)
        has_ended = since and since[0].end <= usage.finished_until(now) and all(each.was_served for each in since)
        if has_ended and incident.acted_at:  # the load is served, or over; either way the estimate is out of date
            units = max(minute.consumed for minute in since) * state.history(incident.side).burstiness
            found.append(replace(of_incident(incident), units=units, proven_share=1))
        else:
            found.append(of_incident(incident))
    return found


def _was_raised_on_a_report(state: TableState, incident: Incident) -> bool:
    """Whether a client report has dealt with these minutes already. It counts no retries, so its figure is better."""
    return any(
        override.motive == Motive.CLIENT_REPORT
        and override.setting.side == incident.side
        and incident.throttled_until <= override.raised_at + tuning.EFFECT_SECONDS
        and override.is_outstanding
        for override in state.overrides
    )


def _from_reports(snapshot: Snapshot, state: TableState, views: TableViews, side: Side) -> list[Demand]:
    """Reports can ask only for what can be undone. Whatever else they show waits for the metrics."""
    reports = _reports_of_the_limit(snapshot.table, snapshot.reports, side)
    if not reports:
        return []
    # This is 0 if capacity has just risen from a level that nobody saw. The next report will be about the new one.
    served_units = state.history(side).lowest_since(min(report.start for report in reports)).limit
    # The hook knows only a lower bound for the size of an update. It gives an index's writes in the table's units.
    sized_on = snapshot.table.group_of(side)[0]
    least_size = _units_per_request(snapshot.usage, sized_on)
    share = state.history(side).share or 1  # a full index takes some writes, so a share of 0 is out of date
    excess_units = share * sum(each.requests_per_second * max(least_size, each.units_per_request) for each in reports)
    if excess_units < max(1, tuning.REPORT_SHARE * served_units):
        return []
    cause, why = cause_at_limit(snapshot, views.intended, side, reason_at_limit(snapshot.table, side))
    processes = text.count(len(reports), "process", "processes")
    reason = f"{why} The client hook reports {excess_units:,.0f} units a second throttled in {processes}."
    could_help = remedies.for_cause(cause) & remedies.RAISES
    return [Demand(side, served_units + excess_units, Motive.CLIENT_REPORT, could_help, reason, cause)]


def _reports_of_the_limit(table: Table, reports: tuple[ClientReport, ...], side: Side) -> list[ClientReport]:
    """Each sender's latest report that `side` has met a limit which can be raised."""
    reason = reason_at_limit(table, side)
    matching = [report for report in reports if report.side == side and report.reason in (reason, None)]
    latest = {(report.sender, report.reason): report for report in sorted(matching, key=lambda report: report.start)}
    # Unprocessed batch items come with no reason, so alone they count only where a hot key cannot be the cause.
    could_be_a_hot_key = table.limit(side) > PARTITION_UNITS[side.direction]
    if reason == ThrottleReason.QUOTA or (could_be_a_hot_key and not any(report.reason for report in matching)):
        return []
    return list(latest.values())


def _units_per_request(usage: Usage | None, side: Side) -> float:
    """In the latest minute with traffic; 0 if there is none."""
    minutes = usage.last(side, tuning.PATTERN_MINUTES) if usage else ()
    return next((minute.units_per_request for minute in reversed(minutes) if minute.consumed), 0)


def _on_other_indexes(snapshot: Snapshot, state: TableState, found: list[Demand]) -> list[Demand]:
    """A write passes the table and every index, so relieving one side alone would move the throttling to the next."""
    others = []
    for demand in found:
        could_help = demand.remedies & (remedies.RAISES | {RemedyName.PREWARM})
        if not could_help:
            continue
        group = snapshot.table.group_of(demand.side)
        if demand.motive == Motive.PEAK:  # a run is still to come, and the table may be idle until then
            table_units = demand.units / (state.history(demand.side).share or 1)
            in_group = {side: table_units * state.history(side).share for side in group}
        else:
            in_group = demand_in_group(snapshot.usage, group, demand.side, demand.units)
        for side, units in in_group.items():
            if side != demand.side:
                reason = f"The {side} would be throttled next."
                others.append(replace(demand, side=side, units=units, remedies=could_help, reason=reason, cause=None))
    return others

"""Floors from the client hook's reports of throttling. A report can ask only for what can be undone."""

from collections.abc import Iterator

from throttle_guard.core import remedies, text, tuning
from throttle_guard.core.model.change import Motive
from throttle_guard.core.model.floor import Floor, as_the_load_is, usual_headroom
from throttle_guard.core.model.snapshot import Snapshot
from throttle_guard.core.model.state import TableState
from throttle_guard.core.model.table import PARTITION_UNITS, Side, Table
from throttle_guard.core.model.usage import ClientReport, ThrottleReason, Usage
from throttle_guard.core.observe.diagnosis import cause_at_limit, reason_at_limit
from throttle_guard.core.views import TableViews


def floors(snapshot: Snapshot, state: TableState, views: TableViews) -> Iterator[Floor]:
    table, now = snapshot.table, snapshot.now
    for side in table.sides:
        if not (reports := _reports_of_the_limit(table, snapshot.reports, side)):
            continue
        # This is 0 if capacity has just risen from a level that nobody saw. The next report is about the new one.
        served_units = state.history(side).lowest_since(min(report.start for report in reports)).limit
        # The hook knows only a lower bound for the size of an update. It gives an index's writes in the table's units.
        least_size = _units_per_request(snapshot.usage, table.group_of(side)[0])
        share = state.history(side).share or 1  # a full index takes some writes, so a share of 0 is out of date
        excess = share * sum(each.requests_per_second * max(least_size, each.units_per_request) for each in reports)
        if excess < max(1, tuning.REPORT_SHARE * served_units):
            continue
        cause, why = cause_at_limit(snapshot, views, side, reason_at_limit(table, side))
        processes = text.count(len(reports), "process", "processes")
        reason = f"{why} The client hook reports {text.rate(excess)} throttled in {processes}."
        units, could_help = served_units + excess, remedies.for_cause(cause) & remedies.RAISES
        headroom = usual_headroom(table)
        floor = Floor(side, units, units, headroom, Motive.CLIENT_REPORT, now, now, could_help, reason, cause)
        yield from as_the_load_is(snapshot, floor)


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

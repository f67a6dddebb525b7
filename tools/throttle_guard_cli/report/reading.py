"""Gathers a report from the ledger, without a Scan. The records and the agenda name every table that has a history."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from throttle_guard.aws import tables
from throttle_guard.context import Context
from throttle_guard.controller import operator
from throttle_guard.core import tuning
from throttle_guard.core.model.account import AccountState
from throttle_guard.core.model.change import Cause
from throttle_guard.core.model.events import EventName
from throttle_guard.core.model.state import Incident, Notice, Record, TableState
from throttle_guard.core.model.table import MODE
from throttle_guard_cli.connection import Connection
from throttle_guard_cli.failures import no_such_table
from throttle_guard_cli.presence import absence
from throttle_guard_cli.report import fixes
from throttle_guard_cli.report.model import RAISES, PastIncident, PlaceReport, TableReport, total
from throttle_guard_cli.report.span import Span, dated
from throttle_guard_cli.threads import for_each


def read(connection: Connection, table: str | None, span: Span) -> PlaceReport:
    context, now = connection.deployed_context(), connection.clock.now()
    account = context.ledger.account()
    figures_since = _figures_since(account, span)
    is_complete = figures_since == span.start

    # Read the states first: a visit may move their records and notices into items that are read afterwards.
    names = [table] if table else [entry.table for entry in context.ledger.agenda()]
    states = {state.table: state for state in for_each(context.ledger.state, names, "Reading states") if state}
    if table and not states and not tables.describe(context.aws, table, tables.DEFAULT_QUOTAS).exists:
        raise no_such_table(table, connection)
    records: defaultdict[str, dict[int, Record]] = defaultdict(dict)
    for name, record in [
        *((name, state.record) for name, state in states.items()),
        *context.ledger.records(span.start, table),
    ]:
        records[name][record.serial] = record
    # An earlier release kept no list of the tables that have a history.
    unlisted = [table] if table else [] if is_complete else tables.names(context.aws)

    def report_on(name: str) -> TableReport:
        in_order = [record for _, record in sorted(records.get(name, {}).items())]
        tags = _tags(context, name, states.get(name))
        return _table_report(context, states.get(name) or TableState(table=name), in_order, span, tags)

    by_table = for_each(report_on, sorted({*records, *unlisted}), "Reading histories")
    by_table = [each for each in by_table if table or each.is_eventful]
    by_table.sort(key=lambda each: each.rank)
    found, unpriced = fixes.find(context, by_table, Span(figures_since or span.start, span.end))
    gaps = [*_gaps(figures_since, span, table), *unpriced, *filter(None, [absence(connection, account)])]
    account_notices = [notice for notice in context.ledger.account_history(span.start) if span.has(notice.at)]
    return PlaceReport(connection.place, now, span, table, figures_since, by_table, account_notices, found, gaps)


def _tags(context: Context, table: str, state: TableState | None) -> dict[str, str | None]:
    """The table's tags, from the ledger, which also knows a deleted table. `state` is None if it is off the agenda."""
    if not (keys := context.config.notify.tags):
        return {}
    state = state or context.ledger.state(table)
    return {key: state.tags.get(key) if state else None for key in keys}


def _figures_since(account: AccountState, span: Span) -> float | None:
    if account.records_since is None:  # the last release to run, if any, filed no records
        return None if account.timer_ran_at else span.start
    return max(span.start, account.records_since) if account.records_since < span.end else None


def _gaps(figures_since: float | None, span: Span, table: str | None) -> Iterator[str]:
    if figures_since == span.start:
        return
    when = f"until {dated(figures_since)} UTC" if figures_since else "throughout"
    yield (
        f"An earlier release ran {when}. For that time the ledger has each table's notices, but no throttle events, "
        "requests saved, cost, lengths of incidents, permanent changes or notices about the guard as a whole."
    )
    if not table:
        yield "A table that was deleted in that time is missing here. `throttle-guard report TABLE` still finds it."


def _table_report(
    context: Context, state: TableState, records: Sequence[Record], span: Span, tags: dict[str, str | None]
) -> TableReport:
    closed = {incident.id: incident for record in records for incident in record.incidents}
    known = {incident.id: incident for incident in state.incidents} | closed
    within = [each for each in known.values() if span.overlaps(each.opened_at, each.throttled_until)]
    notices = operator.history_of(context, state, min([span.start, *(each.opened_at for each in within)]))
    incidents = [
        PastIncident(
            state.table,
            each.cause,
            each.opened_at,
            each,
            _first_raise(each, notices),
            is_throttled=each.id not in closed and each.throttles_per_minute > 0,
        )
        for each in within
    ]
    notices = [notice for notice in notices if span.has(notice.at)]
    incidents += _incidents_from_notices(state.table, [notice for notice in notices if notice.incident not in known])
    surges = {(side, surge.start): (side, surge) for record in records for side, surge in record.surges}
    hours = defaultdict(list)
    for record in records:
        for hour, figures in record.hours.items():
            hours[hour].append(figures)
    return TableReport(
        state,
        sorted(incidents, key=lambda incident: incident.began_at),
        [(side, surge) for side, surge in surges.values() if span.overlaps(surge.start, surge.end)],
        notices,
        {hour: total(parts) for hour, parts in hours.items() if span.has_hour(hour)},
        tags,
    )


def _first_raise(incident: Incident, notices: Sequence[Notice]) -> float | None:
    """When the guard first raised a limit for the incident, or None.

    The raise may predate the incident: it may follow a forecast or a client report, or remain from an earlier incident.
    """
    steps = [
        notice
        for notice in notices
        if notice.event in (*RAISES, EventName.RESTORED)
        and any(each.setting == MODE or each.setting.direction == incident.side.direction for each in notice.changes)
    ]
    until = max(incident.acted_at or 0, incident.throttled_until + tuning.DISTINCT_SURGE_SECONDS)
    meanwhile = [step.at for step in steps if step.event in RAISES and incident.opened_at <= step.at <= until]
    before = [step for step in steps if step.at < incident.opened_at]
    in_place = [step.at for step in before[-1:] if step.event in RAISES]
    return next(iter([*meanwhile, *in_place]), incident.acted_at)


def _incidents_from_notices(table: str, notices: Sequence[Notice]) -> list[PastIncident]:
    """The incidents that only notices show, because they closed under an earlier release. Each has its last cause."""
    found: dict[str | None, PastIncident] = {}
    for notice in notices:
        cause = notice.cause or Cause.UNKNOWN
        if notice.event == EventName.THROTTLED:
            found.setdefault(notice.incident, PastIncident(table, cause, notice.at))
        elif notice.event == EventName.REDIAGNOSED and notice.incident in found:
            found[notice.incident] = found[notice.incident]._replace(cause=cause)
    return list(found.values())

"""Charts of one table's load, throttling and limit as they were: the whole span, and close-ups of its incidents."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import replace

from throttle_guard.aws import metrics
from throttle_guard.aws.clients import Clients
from throttle_guard.core.durations import MINUTE
from throttle_guard.core.model.state import Notice
from throttle_guard.core.model.table import TABLE_WRITES, Direction, Mode, SettingKind, Side, Table
from throttle_guard.core.model.usage import Minute
from throttle_guard_cli.display.page import Chart, Panel, Point
from throttle_guard_cli.report import timeline
from throttle_guard_cli.report.model import RAISES, RESTORES, PlaceReport, TableReport
from throttle_guard_cli.report.span import Span

LIMIT_PERIOD_SECONDS = 5 * MINUTE  # DynamoDB publishes a limit this often
MOST_CLOSE_UPS = 6
MARGIN_SECONDS = 20 * MINUTE  # on each side of a close-up
LEAST_ZOOM = 3  # a close-up has to be this many times shorter than the whole chart


def charts(aws: Clients, part: PlaceReport) -> list[Chart]:
    """The charts of a report on one table. Empty for a report on all tables."""
    if part.table is None:
        return []
    [table] = part.tables
    sides = _sides(table)
    whole = _charts(aws, table, sides or [Side(None, direction) for direction in Direction], part.span, part.now)
    seconds = max((len(chart.panels[0].points) * chart.period_seconds for chart in whole), default=0)
    close_ups = [
        replace(chart, title=f"Close-up of the {chart.title}")
        for span, throttled in _close_ups(table, part.span)
        if LEAST_ZOOM * span.seconds <= seconds
        for chart in _charts(aws, table, throttled, span, part.now)
    ]
    return [replace(chart, title=f"The {chart.title}") for chart in whole] + close_ups


def _sides(table: TableReport) -> list[Side]:
    """The sides that were throttled or changed. They come from the ledger, since the table or an index may be gone."""
    sides = [incident.figures.side for incident in table.incidents if incident.figures]
    raises = [change for notice in table.notices if notice.event in RAISES for change in notice.changes]
    return list(dict.fromkeys(sides + [change.setting.side for change in raises if change.setting.direction]))


def _close_ups(table: TableReport, whole: Span) -> list[tuple[Span, list[Side]]]:
    """The spans and sides of the longest incidents, in order of time. Incidents close together share a span."""
    found: list[tuple[Span, list[Side]]] = []
    for incident in table.incidents:
        end = incident.figures.throttled_until if incident.figures else incident.began_at + MARGIN_SECONDS
        span = Span(max(whole.start, incident.began_at - MARGIN_SECONDS), min(whole.end, end + MARGIN_SECONDS))
        sides = [incident.figures.side] if incident.figures else _sides(table)
        if found and found[-1][0].end > span.start:
            earlier, earlier_sides = found.pop()
            span, sides = Span(earlier.start, max(earlier.end, span.end)), list(dict.fromkeys(earlier_sides + sides))
        found.append((span, sides))
    return sorted(sorted(found, key=lambda each: -each[0].seconds)[:MOST_CLOSE_UPS], key=lambda each: each[0])


def _charts(aws: Clients, table: TableReport, sides: Sequence[Side], span: Span, now: float) -> list[Chart]:
    steps = span.steps(now)
    period = steps.step
    load = metrics.past_load(aws, table.name, list(dict.fromkeys([TABLE_WRITES, *sides])), steps)
    # The table may have been in either mode, or in both.
    limits = [
        metrics.past_limits(
            aws, Table(table.name, mode=mode), sides, steps.start - 2 * period - LIMIT_PERIOD_SECONDS, span.end, period
        )
        for mode in Mode
    ]
    made = []
    for side in sides:
        recorded = {at: units for by_side in limits for at, units in by_side[side].items()}
        points = list(_points(load[side], recorded | _limits_set(table.notices, side, recorded)))
        shown = Span(points[0].at, points[-1].at + period) if points else span
        marks = [timeline.event(each) for each in table.notices if shown.has(each.at) and _concerns(each, side)]
        made.append(Chart(str(side), [Panel(str(shown), points, marks)], period))
    return made


def _limits_set(notices: Sequence[Notice], side: Side, recorded: metrics.Series) -> metrics.Series:
    """The limits that the guard set, by time, which CloudWatch shows up to five minutes late. 0 means no limit."""
    limits = {}
    for notice in notices:
        for change in notice.changes if notice.event in (*RAISES, *RESTORES) else ():
            if change.setting in (side.setting(SettingKind.ON_DEMAND_MAX), side.setting(SettingKind.CAPACITY)):
                limits[notice.at] = float(change.new or 0)
            elif change.setting == side.setting(SettingKind.SCALING_MIN) and not change.is_giving_back:
                capacity = recorded.get(max((at for at in recorded if at <= notice.at), default=0), 0)
                limits[notice.at] = max(capacity, float(change.new or 0))
    return limits


def _points(minutes: Sequence[Minute], limits: metrics.Series) -> Iterator[Point]:
    """A point for each of `minutes`, with the latest limit by then. A limit over ten minutes old counts as removed."""
    moments = sorted(limits)
    for minute in minutes:
        position = bisect_right(moments, minute.end - 1)
        is_known = position and moments[position - 1] > minute.start - 2 * LIMIT_PERIOD_SECONDS
        limit = limits[moments[position - 1]] if is_known else 0
        yield Point(minute.start, minute.demand, minute.demand - minute.consumed, limit or None)


def _concerns(notice: Notice, side: Side) -> bool:
    settings = [change.setting for change in notice.changes]
    return not settings or any(setting.direction is None or setting.side == side for setting in settings)

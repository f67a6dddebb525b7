"""A report in words, for the terminal and the page alike."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from throttle_guard.core import text
from throttle_guard.core.durations import DAY
from throttle_guard.core.model.events import EventName
from throttle_guard.core.model.state import Notice, Severity
from throttle_guard.core.model.table import SettingKind
from throttle_guard.core.model.usage import MOST_ATTEMPTS
from throttle_guard.notify import labels
from throttle_guard_cli.display.page import Chart, Grid, HtmlPage, Section, Timeline, dollars
from throttle_guard_cli.report import timeline
from throttle_guard_cli.report.model import (
    Fix,
    PastIncident,
    PlaceReport,
    Report,
    TableReport,
    by_cause,
    by_tag,
    lengths,
    total,
)
from throttle_guard_cli.report.span import dated

UNKNOWN = "unknown"
FIGURES = ("Incidents", "Changes", "Throttle events", "Requests saved (estimate)", "Cost")
DEEDS: dict[str, str] = {
    EventName.RAISED: "raise",
    EventName.SWITCHED: "mode change",
    EventName.QUOTA_REQUESTED: "quota request",
    EventName.TRIMMED: "trim",
    EventName.RESTORED: "restore",
}
MEANINGS = (
    "An incident lasts from its first throttled minute to the end of its last, with any lulls in between.",
    "Throttle events are CloudWatch's, for the minutes that the guard looked at. Each is one attempt at one item, and "
    f"an SDK makes up to {MOST_ATTEMPTS}, so the requests throttled may be as few as 1 in {MOST_ATTEMPTS} of them.",
    "Requests saved is an estimate: those served during a raise that your settings, replayed with burst credit "
    "and auto scaling, would have refused. It counts each item of a batch, no retries, and nothing for a pre-warm.",
    "Cost is the guard's own metering of its changes, at list prices or those configured, and is not your bill. "
    "It leaves out the last few minutes, and the guard's own stack.",
)


def page(report: Report, charts: Sequence[Chart]) -> HtmlPage:
    title = f"Post-mortem of {report.table}" if report.table else "throttle-guard report"
    where = text.count(len(report.parts), report.place_noun) if report.names_places else report.parts[0].place
    source = f"From the guard's ledger and CloudWatch's metrics in {where}."
    return HtmlPage(title, source, sections(report, charts, has_details=True))


def sections(report: Report, charts: Sequence[Chart] = (), *, has_details: bool = False) -> list[Section]:
    title, parts = f"{report.table or 'All tables'}, {report.span}", report.parts
    gaps = [_about(report, part, gap) for part in parts for gap in part.gaps]
    gaps += report.failures
    if not any(each.account_notices or any(table.is_eventful for table in each.tables) for each in parts):
        where = f" in {text.count(len(parts), report.place_noun)}" if report.names_places else ""
        return [Section(title, text.sentences(f"The guard recorded nothing{where}.", *gaps), charts=charts)]
    grids = [_by_place(report)] if report.names_places else []
    grids += [] if report.table else [*_by_tag(report), _by_table(report), _by_cause(report)]
    found = [
        Section(title, _summary(report), grids=[*grids, _incidents(report)], charts=charts, notes=gaps),
        _fixes(report),
        _who_did_what(report, has_details=has_details),
        Section("What the figures count", notes=[*MEANINGS, *_about_charts(charts)]),
    ]
    return [section for section in found if section]


def _about(report: Report, part: PlaceReport, sentence: str) -> str:
    return part.place.about(sentence) if report.names_places else sentence


def _where(report: Report, part: PlaceReport) -> dict[str, str]:
    """A row's cells for its account and Region. The profile is left out to save room, since the first grid has it."""
    return part.place._replace(profile=None).cells if report.names_places else {}


def _summary(report: Report) -> str:
    parts = report.parts
    incidents = [incident for part in parts for incident in part.incidents]
    tables = sum(bool(table.incidents) for part in parts for table in part.tables)
    where = "" if report.table else f" on {text.count(tables, 'table')}"
    if report.names_places:
        where += f" in {sum(bool(each.incidents) for each in parts):,} of {text.count(len(parts), report.place_noun)}"
    said = [f"{text.count(len(incidents), 'incident')}{where}." if incidents else "No incidents."]
    median, longest = lengths(incidents)
    if median is not None and longest is not None:
        if len(incidents) == 1:
            said.append(f"It lasted {text.duration(longest)}.")
        else:
            said.append(f"The median length was {text.duration(median)}, and the longest {text.duration(longest)}.")
    if going := sum(incident.is_throttled for incident in incidents):
        said.append(f"{going:,} {'is' if going == 1 else 'are'} still going on.")
    if since := [part.figures_since for part in parts if part.figures_since]:
        totals = total(part.totals for part in parts)
        start = "There were" if min(since) == report.span.start else f"From {dated(min(since))} UTC, there were"
        if len({part.figures_since for part in parts}) > 1:
            start += " at least"
        said.append(f"{start} {totals.throttle_events:,.0f} throttle events, retries included.")
        if totals.saved_requests or totals.usd:
            said.append(
                f"The guard's changes cost {text.usd(totals.usd)} at list prices, "
                f"and saved an estimated {_roughly(totals.saved_requests)} requests."
            )
    return text.sentences(*said)


def _figures(report: Report, parts: Sequence[PlaceReport], tables: Sequence[TableReport]) -> dict[str, str]:
    """The cells with the totals of `tables`, which belong to `parts`."""
    totals = total(table.totals for table in tables)
    recorded = {
        "Throttle events": f"{totals.throttle_events:,.0f}",
        "Requests saved (estimate)": _roughly(totals.saved_requests),
        "Cost": text.usd(totals.usd),
    }
    if not any(part.figures_since for part in parts):
        recorded = dict.fromkeys(recorded, UNKNOWN) if report.names_places else {}
    return {
        "Incidents": f"{sum(len(table.incidents) for table in tables):,}",
        "Changes": f"{sum(table.changes for table in tables):,}",
        **recorded,
    }


def _by_place(report: Report) -> Grid:
    parts = report.parts
    rows = [part.place.cells | _figures(report, [part], part.tables) for part in parts]
    first, *others = parts[0].place.cells
    everything = _figures(report, parts, [table for part in parts for table in part.tables])
    rows.append({first: "Total"} | dict.fromkeys(others, "") | everything)
    return Grid("By account and Region", rows, FIGURES, is_whole=True)


def _by_tag(report: Report) -> list[Grid]:
    """A grid for each key of `[notify] tags`."""
    rows = defaultdict(list)
    for (key, value), tables in by_tag(report.parts).items():
        rows[key].append({"Value": value or "(no tag)", **_figures(report, report.parts, tables)})
    return [Grid(f"By the tag {key}", each, FIGURES) for key, each in rows.items()]


def _by_table(report: Report) -> Grid:
    def row(part: PlaceReport, table: TableReport) -> dict[str, str]:
        causes = Counter(incident.cause for incident in table.incidents)
        named = ", ".join(f"{cause} ({n})" if len(causes) > 1 else cause for cause, n in causes.most_common())
        return {"Table": table.name, **_where(report, part), "Causes": named, **_figures(report, [part], [table])}

    tables = [(part, table) for part in report.parts for table in part.tables]
    return Grid("By table", [row(*each) for each in sorted(tables, key=lambda each: each[1].rank)], FIGURES)


def _by_cause(report: Report) -> Grid:
    tables = [table for part in report.parts for table in part.tables]
    rows = [
        {
            "Cause": str(cause),
            "Incidents": f"{len(incidents):,}",
            "Tables": f"{sum(any(each.cause == cause for each in table.incidents) for table in tables):,}",
            **dict(zip(("Median length", "Longest"), map(_length, lengths(incidents)), strict=True)),
        }
        for cause, incidents in by_cause(each for table in tables for each in table.incidents).items()
    ]
    return Grid("By cause", rows, ("Incidents", "Tables", "Median length", "Longest"))


def _first_raise(incident: PastIncident) -> str:
    if incident.raised_at is None:
        return "none"
    seconds = incident.raised_at - incident.began_at
    return "beforehand" if seconds < 0 else f"after {_length(seconds)}"


def _incidents(report: Report) -> Grid:
    def row(part: PlaceReport, incident: PastIncident) -> dict[str, str]:
        return {
            **({} if report.table else {"Table": incident.table}),
            **_where(report, part),
            "Began (UTC)": dated(incident.began_at),
            "Throttled": str(incident.figures.side) if incident.figures else UNKNOWN,
            "Cause": incident.cause,
            "First raise": _first_raise(incident) if incident.figures else UNKNOWN,
            "Lasted": "still going" if incident.is_throttled else _length(incident.seconds),
        }

    found = [(part, incident) for part in report.parts for incident in part.incidents]
    found.sort(key=lambda each: (not each[1].is_throttled, -(each[1].seconds or 0)))
    title = "Incidents, the longest first" if len(found) > 1 else "The incident"
    return Grid(title, [row(*each) for each in found], ("First raise", "Lasted"))


def _fixes(report: Report) -> Section | None:
    def row(part: PlaceReport, fix: Fix) -> dict[str, str]:
        change = fix.advice or f"Change the {labels.changes(fix.changes)}."
        return {
            "Table": fix.table,
            **_where(report, part),
            "Fix": change,
            "On the bill": _difference(fix.saving_usd),
            "Then, a month": "" if fix.usd_per_month is None else dollars(fix.usd_per_month),
        }

    fixes = sorted(((part, fix) for part in report.parts for fix in part.fixes), key=lambda each: each[1].rank)
    if not fixes:
        return None
    summary = (
        "Each is sized for this span's highest load without the guard, and starts from today's settings. The bill is "
        "this span's load, with each clock hour at its highest capacity, against what it cost with the guard. "
        "A load that was never served in full may be overstated. "
        "`throttle-guard advise` also weighs keeping the guard."
    )
    grid = Grid("", [row(*each) for each in fixes], ["On the bill", "Then, a month"])
    return Section("Permanent changes, by dollars", summary, grids=[grid])


def _who_did_what(report: Report, *, has_details: bool) -> Section:
    notices = [notice for part in report.parts for _, notice in part.notices]
    made = Counter(_deed(notice) for notice in notices if notice.changes and notice.event in DEEDS)
    deeds = [text.count(count, deed) for deed, count in made.items()]
    pages = sum(notice.severity == Severity.PAGE for notice in notices)
    summary = text.sentences(
        f"The guard made {_listed(deeds)}." if deeds else "The guard changed nothing.",
        f"{text.count(pages, 'notice')} needed a person." if pages else None,
        None if report.table else "A report on one table has its whole timeline.",
    )
    shown = []
    for part in report.parts:
        for table, notice in part.shown_notices:
            event = timeline.event(notice, None if report.table else table)
            body = event.body if has_details else ""
            shown.append(event._replace(text=_about(report, part, event.text), body=body))
    shown.sort(key=lambda event: event.at)
    title = "Timeline" if report.table else "People, and the guard as a whole"
    is_dated = report.span.start // DAY != report.span.end // DAY
    return Section("Who did what", summary, timelines=[Timeline(title, shown, is_dated)] if shown else [])


def _deed(notice: Notice) -> str:
    is_insights = notice.changes[0].setting.kind == SettingKind.INSIGHTS
    return "Contributor Insights change" if is_insights else DEEDS[notice.event]


def _about_charts(charts: Sequence[Chart]) -> Iterator[str]:
    if charts:
        yield (
            "A chart takes each throttle event for a request, so its red is the most that was throttled. Its limit is "
            "the capacity or the maximum that CloudWatch recorded, and the guard's own from when it asked. "
            "After 15 days CloudWatch keeps five-minute averages, and after 63 only hours, which flatten short peaks."
        )


def _listed(parts: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(parts[:-1]), parts[-1]]))


def _length(seconds: float | None) -> str:
    return UNKNOWN if seconds is None else text.duration(seconds)


def _roughly(count: float) -> str:
    """Two significant figures, as befits an estimate."""
    return f"{float(f'{count:.2g}'):,.0f}"


def _difference(saving_usd: float | None) -> str:
    if saving_usd is None:
        return "not priced"
    if round(saving_usd, 2) == 0:
        return "the same"
    return f"{text.usd(abs(saving_usd))} {'less' if saving_usd > 0 else 'more'}"

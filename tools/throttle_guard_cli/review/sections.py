"""A report in words, for the terminal and the page alike."""

from collections import Counter
from collections.abc import Iterator, Sequence

from throttle_guard.core import text
from throttle_guard.core.durations import DAY
from throttle_guard.core.model.events import EventName
from throttle_guard.core.model.state import Notice, Severity
from throttle_guard.core.model.table import SettingKind
from throttle_guard.core.model.usage import MOST_ATTEMPTS
from throttle_guard_cli.report.page import Chart, Grid, Page, Section, Timeline
from throttle_guard_cli.review import timeline
from throttle_guard_cli.review.model import BY_PEOPLE, Fix, PastIncident, Review, TableReview, lengths
from throttle_guard_cli.review.span import dated

UNKNOWN = "unknown"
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


def page(review: Review, charts: Sequence[Chart]) -> Page:
    title = f"Post-mortem of {review.table}" if review.table else "throttle-guard report"
    source = f"From the guard's ledger and CloudWatch's metrics in account {review.account}, {review.region}."
    return Page(title, source, sections(review, charts, has_details=True))


def sections(review: Review, charts: Sequence[Chart] = (), *, has_details: bool = False) -> list[Section]:
    title = f"{review.table or 'All tables'}, {review.span}"
    if not (review.account_notices or any(table.is_eventful for table in review.tables)):
        nothing = text.sentences("The guard recorded nothing.", *review.gaps)
        return [Section(title, nothing, charts=charts)]
    grids = [] if review.table else [_by_table(review), _by_cause(review)]
    found = [
        Section(title, _summary(review), grids=[*grids, _incidents(review)], charts=charts, notes=review.gaps),
        _fixes(review),
        _who_did_what(review, has_details=has_details),
        Section("What the figures count", notes=[*MEANINGS, *_about_charts(charts)]),
    ]
    return [section for section in found if section]


def _summary(review: Review) -> str:
    incidents, totals = review.incidents, review.totals
    where = "" if review.table else f" on {text.count(len({each.table for each in incidents}), 'table')}"
    parts = [f"{text.count(len(incidents), 'incident')}{where}." if incidents else "No incidents."]
    median, longest = lengths(incidents)
    if median is not None and longest is not None:
        if len(incidents) == 1:
            parts.append(f"It lasted {text.duration(longest)}.")
        else:
            parts.append(f"The median length was {text.duration(median)}, and the longest {text.duration(longest)}.")
    if going := sum(incident.is_throttled for incident in incidents):
        parts.append(f"{going:,} {'is' if going == 1 else 'are'} still going on.")
    if review.figures_since:
        start = (
            "There were"
            if review.figures_since == review.span.start
            else f"From {dated(review.figures_since)} UTC, there were"
        )
        parts.append(f"{start} {totals.throttle_events:,.0f} throttle events, retries included.")
        if totals.saved_requests or totals.usd:
            parts.append(
                f"The guard's changes cost {text.usd(totals.usd)} at list prices, "
                f"and saved an estimated {_roughly(totals.saved_requests)} requests."
            )
    return text.sentences(*parts)


def _by_table(review: Review) -> Grid:
    def row(table: TableReview) -> dict[str, str]:
        figures = {
            "Throttle events": f"{table.totals.throttle_events:,.0f}",
            "Requests saved (estimate)": _roughly(table.totals.saved_requests),
            "Cost": text.usd(table.totals.usd),
        }
        causes = Counter(incident.cause for incident in table.incidents)
        return {
            "Table": table.name,
            "Causes": ", ".join(f"{cause} ({n})" if len(causes) > 1 else cause for cause, n in causes.most_common()),
            "Incidents": f"{len(table.incidents):,}",
            "Changes": f"{table.changes:,}",
            **(figures if review.figures_since else {}),
        }

    rows = [row(table) for table in review.tables]
    return Grid("By table", rows, list(rows[0])[2:] if rows else ())


def _by_cause(review: Review) -> Grid:
    rows = [
        {
            "Cause": str(cause),
            "Incidents": f"{len(incidents):,}",
            "Tables": f"{len({incident.table for incident in incidents}):,}",
            **dict(zip(("Median length", "Longest"), map(_length, lengths(incidents)), strict=True)),
        }
        for cause, incidents in review.by_cause.items()
    ]
    return Grid("By cause", rows, ("Incidents", "Tables", "Median length", "Longest"))


def _incidents(review: Review) -> Grid:
    def row(incident: PastIncident) -> dict[str, str]:
        raised = "none" if incident.raised_at is None else f"after {_length(incident.raised_at - incident.began_at)}"
        return {
            **({} if review.table else {"Table": incident.table}),
            "Began (UTC)": dated(incident.began_at),
            "Throttled": str(incident.figures.side) if incident.figures else UNKNOWN,
            "Cause": incident.cause,
            "First raise": raised if incident.figures else UNKNOWN,
            "Lasted": "still going" if incident.is_throttled else _length(incident.seconds),
        }

    worst_first = sorted(review.incidents, key=lambda each: (not each.is_throttled, -(each.seconds or 0)))
    title = "Incidents, the longest first" if len(worst_first) > 1 else "The incident"
    return Grid(title, list(map(row, worst_first)), ("First raise", "Lasted"))


def _fixes(review: Review) -> Section | None:
    def row(fix: Fix) -> dict[str, str]:
        change = fix.advice or f"Change the {text.changes(fix.changes)}."
        return {"Table": fix.table, "Fix": change, "On the bill": _difference(fix.saving_usd)}

    if not review.fixes:
        return None
    summary = (
        "Each is sized for this span's highest load without the guard, and starts from today's settings. The "
        "dollars are for this span: the requests that were served, priced by the hour, against those plus the "
        "guard's changes. Reserved capacity is not and a load that was never served in full may be overstated."
    )
    return Section(
        "Permanent changes, by dollars", summary, grids=[Grid("", list(map(row, review.fixes)), ["On the bill"])]
    )


def _who_did_what(review: Review, *, has_details: bool) -> Section:
    notices = review.notices
    made = Counter(_deed(notice) for _, notice in notices if notice.changes and notice.event in DEEDS)
    deeds = [text.count(count, deed) for deed, count in made.items()]
    pages = sum(notice.severity == Severity.PAGE for _, notice in notices)
    summary = text.sentences(
        f"The guard made {_listed(deeds)}." if deeds else "The guard changed nothing.",
        f"{text.count(pages, 'notice')} needed a person." if pages else None,
    )
    if review.table:
        title, shown = "Timeline", [timeline.event(notice) for _, notice in notices]
    else:
        title = "People, and the guard as a whole"
        shown = [timeline.event(each, table) for table, each in notices if table is None or each.event in BY_PEOPLE]
        summary += " A report on one table has its whole timeline."
    if not has_details:
        shown = [event._replace(body="") for event in shown]
    is_dated = review.span.start // DAY != review.span.end // DAY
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

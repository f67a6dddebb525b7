"""Reads the report in every account and Region, and prints one answer."""

from dataclasses import replace
from pathlib import Path

from throttle_guard_cli.display import html, terminal
from throttle_guard_cli.places import Places
from throttle_guard_cli.report import charts, document, reading, sections
from throttle_guard_cli.report.model import Report
from throttle_guard_cli.report.span import Span


def report(places: Places, table: str | None, span: Span, page_file: Path | None, as_json: bool) -> None:
    parts = places.each(lambda connection: reading.read(connection, table, span), "Reading the ledgers")
    worst_first = sorted(parts.values(), key=lambda part: (-part.totals.throttle_events, -part.totals.usd))
    whole = Report(table, span, worst_first, places.are_several, places.noun)
    documents = {part.place: document.document(part) for part in worst_first}
    lines = terminal.lines(*sections.sections(whole)) if parts and not as_json else []
    places.answer(documents, document.totals(worst_first), lines)._replace(failure=None).give(as_json)
    if page_file and parts and not places.stop.is_set():
        drawn = places.each(lambda each: charts.charts(each.aws, parts[each.place]), "Reading metrics")
        titled = [
            replace(chart, title=places.about(place, chart.title))
            for place in documents
            for chart in drawn.get(place, ())
        ]
        failures = [f"Not read in full, with {place.options}: {error}" for place, error in places.failures]
        html.write_page(sections.page(replace(whole, failures=failures), titled), page_file)
    if failure := places.failure:
        raise failure

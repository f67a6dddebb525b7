"""Reads a report in every place, and gives it as one."""

from dataclasses import replace
from pathlib import Path

from throttle_guard_cli.places import Places
from throttle_guard_cli.report import html, terminal
from throttle_guard_cli.review import charts, document, reading, sections
from throttle_guard_cli.review.model import Report
from throttle_guard_cli.review.span import Span


def report(places: Places, table: str | None, span: Span, page_file: Path | None, as_json: bool) -> None:
    reviews = places.each(lambda connection: reading.read(connection, table, span), "Reading the ledgers")
    worst_first = sorted(reviews.values(), key=lambda review: (-review.totals.throttle_events, -review.totals.usd))
    whole = Report(table, span, worst_first, places.are_several)
    documents = {review.place: document.document(review) for review in worst_first}
    lines = terminal.lines(*sections.sections(whole)) if reviews and not as_json else []
    places.answer(documents, document.totals(worst_first), lines)._replace(failure=None).give(as_json)
    if page_file and reviews and not places.stop.is_set():
        drawn = places.each(lambda each: charts.charts(each.aws, reviews[each.place]), "Reading metrics")
        titled = [
            replace(chart, title=places.about(place, chart.title))
            for place in documents
            for chart in drawn.get(place, ())
        ]
        failures = [f"Not read in full, with {place.options}: {error}" for place, error in places.failures]
        html.write_page(sections.page(replace(whole, failures=failures), titled), page_file)
    if failure := places.failure:
        raise failure

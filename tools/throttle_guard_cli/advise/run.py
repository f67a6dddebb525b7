"""Runs `advise` in every account and Region, and prints one answer."""

from collections.abc import Iterable
from pathlib import Path

from throttle_guard_cli.advise import account, document, sections
from throttle_guard_cli.advise.model import AccountAdvice, Question, Verdict, in_order
from throttle_guard_cli.advise.sections import Findings, Line
from throttle_guard_cli.display import html, terminal
from throttle_guard_cli.places import Places
from throttle_guard_cli.targets import is_glob, no_match


def advise(places: Places, question: Question, page_file: Path | None, as_json: bool) -> None:
    accounts = places.each(lambda connection: account.advise(connection, question), "Advising")
    lines = _lines(accounts.values(), places.are_several)
    if question.pattern and not lines and not places.failures:
        raise no_match(question.pattern, places)
    found = Findings(
        lines,
        where=str(places),
        metrics_read=sum(each.metrics_read for each in accounts.values()),
        notes=[places.about(place, note) for place, each in accounts.items() for note in each.notes],
        is_one_table=not is_glob(question.pattern or "*"),
    )
    if page_file and accounts:
        html.write_page(sections.page(found), page_file)
    places.answer(
        {place: document.document(each) for place, each in accounts.items()},
        document.totals([line.advice for line in lines], found.metrics_read),
        terminal.lines(*sections.for_the_terminal(found)) if accounts and not as_json else [],
        needs_attention=any(line.advice.verdict == Verdict.UNREADABLE for line in lines),
    ).give(as_json)


def _lines(accounts: Iterable[AccountAdvice], names_places: bool) -> list[Line]:
    """A line for each table, in order. A global table's advice covers all its Regions, so it is listed only once."""
    lines: dict[object, Line] = {}
    for each in accounts:
        for advice in each.tables:
            key = each.place.account, advice.table, frozenset(advice.regions or [str(each.place.region)])
            lines.setdefault(key, Line(advice, each.place if names_places else None))
    return sorted(lines.values(), key=lambda line: in_order(line.advice))

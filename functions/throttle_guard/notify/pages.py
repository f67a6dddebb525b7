"""A page about a table: what fails, why, what the guard did, and one of the guard's commands, in 130 words."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from throttle_guard.core import text
from throttle_guard.core.model.change import Motive
from throttle_guard.core.model.events import EventName
from throttle_guard.core.model.state import Notice, Severity
from throttle_guard.core.model.table import Direction
from throttle_guard.notify.message import Message, direction_of
from throttle_guard.notify.wording import phrases

MOST_WORDS = 130
_LOSSES = (EventName.REFUSED, EventName.STUCK)
_DIAGNOSES = (EventName.THROTTLED, EventName.REDIAGNOSED, EventName.REFUSED)
_STEPS = (EventName.RAISED, EventName.TRIMMED, EventName.RESTORED)


# What goes into a page


def split_into_pages(message: Message) -> list[Message]:
    """Split a message: first the notices that no page covers, and then one page for each thing a person has to do."""
    if message.table is None or not message.pages:
        return [message]
    by_answer: dict[str, list[Notice]] = {}
    for page in message.pages:
        by_answer.setdefault(_answer_key(page), []).append(page)
    parts: dict[str | None, list[Notice]] = {None: []} | {answer: [] for answer in by_answer}
    for notice in message.notices:
        parts[next((answer for answer, pages in by_answer.items() if _covers(pages, notice)), None)].append(notice)
    entry = message.entries[-1]
    return [
        replace(message, entries=[entry.model_copy(update={"notices": notices})], is_page=answer is not None)
        for answer, notices in parts.items()
        if notices
    ]


def _answer_key(page: Notice) -> str:
    """A key shared by the pages that the same command answers: the guard's command, or else the kind of event."""
    if own := next(filter(phrases.is_guard_command, page.commands), None):
        return own
    return EventName.REFUSED if page.event in _LOSSES else page.event


def _covers(pages: Sequence[Notice], notice: Notice) -> bool:
    """Whether `pages` cover `notice`, so that it needs no message of its own.

    A page about a loss covers its diagnosis and the raises in place. A page about a budget covers what goes back.
    """
    if notice.severity == Severity.PAGE:
        return notice in pages
    if any(change.motive == Motive.BUDGET for change in notice.changes):
        return any(page.event == EventName.BUDGET_ENDED for page in pages)
    is_a_step = notice.event in _STEPS and notice.severity == Severity.INFO
    if not (is_a_step or notice.event in _DIAGNOSES):
        return False
    losses = [page for page in pages if page.incident]
    return any((is_a_step and not notice.incident) or _is_the_same_loss(notice, page) for page in losses)


def _is_the_same_loss(notice: Notice, page: Notice) -> bool:
    """Whether both are about the same incident, or both about writes, which fail for a table and its indexes alike."""
    return notice.incident == page.incident or direction_of(notice) == direction_of(page) == Direction.WRITE


# The text of a page


@dataclass(frozen=True)
class Page:
    lead: str  # what fails, why, and what the guard did
    offer: str
    commands: Sequence[str]
    also: Sequence[str] = ()  # the headlines of the other notices that the same command answers


def paragraphs(message: Message) -> list[str]:
    first, *others = message.pages
    # The detail of a loss starts with how much is lost, which its headline would only repeat.
    is_a_loss = first.event in _LOSSES
    lead = f"{message.table}: {first.detail}" if is_a_loss else f"{message.table}: {first.headline}. {first.detail}"
    commands = dict.fromkeys(command for page in message.pages for command in page.commands)
    offer = next((page.offer for page in reversed(message.pages) if page.offer), "")
    page = Page(lead.strip(), offer, list(commands), [other.headline for other in others])
    ending = [message.place, f"Console: {message.link}"]
    return [fitted(message, page, MOST_WORDS - _word_count(*ending)), *ending]


def fitted(message: Message, page: Page, most_words: int) -> str:
    """The page's text in its fullest version within `most_words`, or else the briefest with its lead cut short."""
    for lines in _versions(message, page):
        if _word_count(page.lead, *lines) <= most_words:
            return "\n".join([page.lead, *lines])
    return "\n".join([_cut(page.lead, most_words - _word_count(*lines)), *lines])


def _versions(message: Message, page: Page) -> Iterator[list[str]]:
    """Yield each version of the lines after the lead, fullest first. The `aws` commands are all shown, or none is."""
    own = [command for command in page.commands if phrases.is_guard_command(command)]
    history = message.command(phrases.command("history", str(message.table)))
    offered = [*filter(None, [page.offer]), *message.commands(page.commands)]
    if own:
        answers = [offered, [*filter(None, [page.offer]), *message.commands(own)]]
    elif page.commands:
        answers = [[*offered, f"More: {history}"], ["For the AWS CLI commands that put this right:", f"    {history}"]]
    else:
        answers = [[f"More: {history}"]]
    in_full = [f"Also: {headline}." for headline in page.also]
    counted = [f"And {len(page.also)} more like it."] if page.also else []
    for answer in answers:
        yield from ([*also, *answer] for also in (in_full, counted))


def _cut(lead: str, most_words: int) -> str:
    """Cut `lead` to `most_words`, at the end of a sentence if there is one within the limit."""
    start = "".join(re.findall(r"\S+\s*", lead)[:most_words])
    sentences = re.match(r".*\.(?=\s)", start, re.DOTALL)
    return sentences[0] if sentences else f"{start.rstrip()}..."


def _word_count(*lines: str) -> int:
    return len(text.sentences(*lines).split())

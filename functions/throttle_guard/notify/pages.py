"""Keeps a page short, by sending what it does not sum up as a message of its own."""

from dataclasses import replace

from throttle_guard.core.model.change import Motive
from throttle_guard.core.model.events import EventName
from throttle_guard.core.model.state import Notice, Severity
from throttle_guard.core.model.table import Direction
from throttle_guard.notify.formats import Message

_DIAGNOSES = (EventName.THROTTLED, EventName.REDIAGNOSED, EventName.REFUSED)
_STEPS = (EventName.RAISED, EventName.TRIMMED, EventName.RESTORED)


def apart(message: Message) -> list[Message]:
    """One table's message, as those to send in its place. The page comes last, so that it is the newest."""
    [entry] = message.entries
    if not entry.has_page:
        return [message]
    page = [notice for notice in entry.notices if _is_summed_up(notice, message)]
    rest = [notice for notice in entry.notices if notice not in page]
    parts = [(rest, False), (page, True)]
    return [
        replace(message, entries=[entry.model_copy(update={"notices": notices})], is_page=is_page)
        for notices, is_page in parts
        if notices
    ]


def _is_summed_up(notice: Notice, message: Message) -> bool:
    """A page about a loss says why, and what is in place. One about a budget says what goes back."""
    if notice.severity == Severity.PAGE:
        return True
    if any(change.motive == Motive.BUDGET for change in notice.changes):
        return any(page.event == EventName.BUDGET_ENDED for page in message.pages)
    is_a_step = notice.event in _STEPS and notice.severity == Severity.INFO
    if not (is_a_step or notice.event in _DIAGNOSES) or not any(page.incident for page in message.pages):
        return False
    return (is_a_step and not notice.incident) or any(_is_alike(notice, page) for page in message.pages)


def _is_alike(notice: Notice, page: Notice) -> bool:
    """An incident's ID ends in its direction and its time. A write is throttled for the table and its indexes alike."""
    is_of_writes = all((each.incident or "/").split("/")[-2] == Direction.WRITE for each in (notice, page))
    return is_of_writes or (notice.incident is not None and notice.incident == page.incident)

"""The words of any message but a table's page: its notices in order of time, summed up where there are many."""

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from itertools import groupby

from throttle_guard.core import text
from throttle_guard.core.model.change import highest_for_each_setting
from throttle_guard.core.model.events import EventName
from throttle_guard.core.model.state import Notice, Severity
from throttle_guard.notify import labels
from throttle_guard.notify.message import Message, direction_of
from throttle_guard.notify.wording import phrases

MOST_NOTICES = 4  # with more notices of one table, those that could wait and those that are alike are summed up
# These come once for each index, or for each step of a raise.
_REPETITIVE = (
    EventName.THROTTLED,
    EventName.REDIAGNOSED,
    EventName.RECOVERED,
    EventName.RAISED,
    EventName.TRIMMED,
    EventName.RESTORED,
    EventName.REFUSED,
    EventName.OVERRIDDEN,
    EventName.GONE,
)


def paragraphs(message: Message) -> list[str]:
    found = [message.place]
    for table, entries in groupby(message.entries, key=lambda entry: entry.table):
        notices = [notice for entry in entries for notice in entry.notices]
        is_too_much = message.thread and len(notices) > MOST_NOTICES  # `history` has no thread, and shows them all
        lines = list(_summed_up(message, notices)) if is_too_much else [_notice(message, each) for each in notices]
        found += ["\n".join([f"{table or 'throttle-guard'}:", *lines])] if message.is_digest else lines
    if message.footer:
        found.append("\n".join(f"{label}: {message.command(line)}" for label, line in message.footer))
    return [*found, f"Console: {message.link}"]


def _notice(message: Message, notice: Notice, more: int = 0) -> str:
    headline = f"{text.when(notice.at, message.at)}  {phrases.sentence(notice.headline)}"
    headline += f" (And {more} more like it.)" if more else ""
    if message.is_digest and notice.severity != Severity.PAGE and not notice.by:
        return headline
    return "\n".join(filter(None, (headline, notice.detail, notice.offer, *message.commands(notice.commands))))


def _summed_up(message: Message, notices: Sequence[Notice]) -> Iterator[str]:
    """Yield one paragraph for the notices that could wait, and then the latest notice of each other kind."""
    deferred = [notice for notice in notices if notice.can_wait]
    news = [notice for notice in notices if not notice.can_wait]
    if deferred:
        yield _deferred_summary(message, deferred)
    counts, latest = Counter(map(_kind, news)), {_kind(notice): notice for notice in news}
    for notice in news:
        if notice is latest[_kind(notice)]:
            yield _notice(message, notice, more=counts[_kind(notice)] - 1)
    if deferred or len(latest) < len(news):
        yield f"Each in full: {message.command(phrases.command('history', str(message.table)))}"


def _kind(notice: Notice) -> Hashable:
    """A key shared by notices that differ only in their index, their figures or their time."""
    if notice.event not in _REPETITIVE or notice.offer:
        return id(notice)
    direction = notice.changes[0].setting.direction if notice.changes else direction_of(notice)
    return notice.event, notice.severity, direction, None if notice.changes else notice.cause


def _deferred_summary(message: Message, deferred: Sequence[Notice]) -> str:
    counts = Counter(notice.event for notice in deferred)
    nouns = {EventName.THROTTLED: "incident", EventName.RAISED: "raise", EventName.RESTORED: "restore"}
    parts = [text.count(counts[event], noun) for event, noun in nouns.items() if counts[event]]
    raised = [change for notice in deferred if notice.event == EventName.RAISED for change in notice.changes]
    highest = [f"{labels.setting(each.setting)} {text.value(each.new)}" for each in highest_for_each_setting(raised)]
    since = text.when(deferred[0].at, message.at)
    return text.sentences(
        f"Since {since}, as usual: {', '.join(parts) or text.count(len(deferred), 'change')}.",
        f"At the highest: {phrases.first_few(highest)}." if highest else "",
    )

"""One message in each format: text for e-mail, Amazon Q Developer's for chat, and JSON for machines and the bus."""

import json
import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from itertools import groupby
from typing import Any
from urllib.parse import urlencode

from throttle_guard.core import names, text
from throttle_guard.core.model.change import highest_for_each_setting
from throttle_guard.core.model.events import EventName
from throttle_guard.core.model.mail import DigestEntry, SnsMessage
from throttle_guard.core.model.state import Notice, Severity
from throttle_guard.core.model.table import MODE
from throttle_guard.notify.wording import phrases
from throttle_guard.notify.wording.footer import Footer

JSON_VERSION = 1
SUBJECT_LENGTH = 99
SHORTEST_NAME = 24  # a subject's names are never cut below this, so its ordinary words are never cut at all
CHAT_TITLE_LENGTH = 250
BODY_BYTES = 200_000  # SNS takes 256 KiB, also behind a rule on the central bus
CHAT_LENGTH = 8000
PAGE_WORDS = 130
MOST_ROUTINE_LINES = 6  # more routine notices than this are summed up
# The latest of these says how an incident stands now.
_DEVELOPMENTS = (EventName.REDIAGNOSED, EventName.RECOVERED, EventName.RESTORED)
_CHANGES = (EventName.RAISED, EventName.SWITCHED, EventName.TRIMMED, EventName.RESTORED)


@dataclass(frozen=True)
class Message:
    at: float
    account: str
    region: str
    entries: list[DigestEntry]  # about several tables in a digest
    footer: Footer = field(default_factory=list)
    thread: str | None = None  # messages with the same thread are shown together in chat
    label: str | None = None  # the owner's name for the account
    config_hash: str | None = None
    is_page: bool = False  # its words are those of its pages alone, which sum up its other notices

    @property
    def table(self) -> str | None:
        return self.entries[0].table if len({entry.table for entry in self.entries}) == 1 else None

    @property
    def profile(self) -> str | None:
        return (self.entries[-1].profile or None) if self.table else None

    @property
    def latest_entries(self) -> dict[str | None, DigestEntry]:
        """By table. A digest may have several entries for one."""
        return {entry.table: entry for entry in self.entries}

    @property
    def tags(self) -> dict[str, str]:
        """Those that all its tables share, so that a digest about one team's tables still reaches that team."""
        first, *others = [entry.tags for entry in self.latest_entries.values()]
        return {key: value for key, value in first.items() if all(other.get(key) == value for other in others)}

    @property
    def is_digest(self) -> bool:
        return len({entry.table for entry in self.entries}) > 1

    @property
    def notices(self) -> list[Notice]:
        return [notice for entry in self.entries for notice in entry.notices]

    @property
    def pages(self) -> list[Notice]:
        return [notice for notice in self.notices if notice.severity == Severity.PAGE]

    @property
    def lead(self) -> Notice:
        """The notice that the message is filed under: a new incident, a page, a change of mode, or how it stands."""
        paged = {notice.incident for notice in self.notices if notice.severity == Severity.PAGE}

        def rank(notice: Notice) -> tuple[float, ...]:
            is_new_incident = notice.event == EventName.THROTTLED
            changes_the_mode = any(change.setting == MODE for change in notice.changes)
            return (
                not notice.is_routine,  # which may be hours old, and only travels with the news
                is_new_incident,
                notice.severity == Severity.PAGE or (is_new_incident and notice.incident in paged),
                notice.event == EventName.BUDGET_ENDED,
                notice.at if changes_the_mode else 0,
                notice.at if notice.event in _DEVELOPMENTS else 0,
                _severity_rank(notice),
            )

        return max(self.notices, key=rank)

    @property
    def severity(self) -> Severity:
        return max(self.notices, key=_severity_rank).severity

    @property
    def event(self) -> str:
        return "digest" if self.is_digest else self.lead.event

    @property
    def title(self) -> str:
        if self.is_digest:
            paging = {entry.table for entry in self.entries if entry.has_page}
            return f"news of {len({entry.table for entry in self.entries})} tables, {len(paging)} needing a person"
        if self.is_page:
            return f"{self.table}: {self.pages[0].headline}"
        news = [notice for notice in self.notices if not notice.is_routine]
        changed = [_change_summary(notice) for notice in news if notice.event in _CHANGES and not self.lead.changes]
        return f"{self.table or 'throttle-guard'}: " + "; ".join([self.lead.headline, *changed[-1:]])

    @property
    def link(self) -> str:
        domain = {"cn-": "amazonaws.cn", "us-gov-": "amazonaws-us-gov.com"}
        host = next((host for prefix, host in domain.items() if self.region.startswith(prefix)), "aws.amazon.com")
        page = "table?" + urlencode({"name": self.table, "tab": "monitoring"}) if self.table else "tables"
        return f"https://console.{host}/dynamodbv2/home?region={self.region}#{page}"

    def command(self, command: str) -> str:
        """Add the Region to a `throttle-guard` command. Any other text is returned as it is."""
        start, dashes, name = command.partition(" -- ")
        return f"{start} --region {self.region}{dashes}{name}" if command.startswith("throttle-guard ") else command

    def commands(self, commands: Sequence[str]) -> list[str]:
        """The lines for a notice's commands. Any `aws` commands after one of the guard's are the alternative to it."""
        lines = [f"    {self.command(command)}" for command in commands]
        if commands[1:] and commands[0].startswith("throttle-guard ") and commands[1].startswith("aws "):
            is_approval = commands[0].startswith("throttle-guard approve ")
            lines.insert(1, "Or, permanently and outside any budget:" if is_approval else "Or:")
        return lines


def _change_summary(notice: Notice) -> str:
    first = notice.changes[0]
    return " ".join(filter(None, (first.setting.index, first.setting.key, "now", text.value(first.new))))


def _severity_rank(notice: Notice) -> int:
    return list(Severity).index(notice.severity)


def for_sns(message: Message, topic_format: str) -> SnsMessage:
    body = _FORMATTERS[topic_format](message)
    return SnsMessage(format=topic_format, subject=_subject(message), body=body, attributes=_attributes(message))


def _attributes(message: Message) -> dict[str, str]:
    own = {"severity": message.severity, "event": message.event, "table": message.table, "profile": message.profile}
    if not message.is_digest:
        own["cause"] = next((notice.cause for notice in (message.lead, *message.notices) if notice.cause), None)
    return attributes(own, message.tags)


def attributes(own: Mapping[str, str | None], tags: Mapping[str, str]) -> dict[str, str]:
    """The guard's own attributes and one for each tag. SNS refuses any that is empty."""
    of_tags = {names.attribute_for(key): value for key, value in tags.items()}
    return {name: value for name, value in {**own, **of_tags}.items() if value}


def _subject(message: Message) -> str:
    return subject(_marked_title(message))


def _marked_title(message: Message) -> str:
    return ("[PAGE] " if message.severity == Severity.PAGE else "") + labelled(message.title, message.label)


def labelled(title: str, label: str | None) -> str:
    return f"[{label}] {title}" if label else title


def subject(title: str) -> str:
    """SNS refuses a subject with control characters, or with 100 characters or more."""
    return _fitted(re.sub(r"[^ -~]", "?", title), SUBJECT_LENGTH)


def _fitted(title: str, length: int) -> str:
    """`title` in `length` characters. Long names give up their middles first, so that the headline stays."""
    words = title.split(" ")
    for width in range(max(map(len, words)), SHORTEST_NAME - 1, -1):
        head, tail = (width - 2) // 2, (width - 3) // 2
        fitted = " ".join(  # the brackets of a label do not count, so that it stays whole
            word if len(word.strip("[]")) <= width else f"{word[:head]}...{word[-tail:]}" for word in words
        )
        if len(fitted) <= length:
            return fitted
        title = fitted
    return title if len(title) <= length else title[: length - 3] + "..."


def _paragraphs(message: Message) -> list[str]:
    place = f"Account {message.account}, {message.region}" + (f", table {message.table}" if message.table else "")
    console = f"Console: {message.link}"
    if message.is_page:
        return _page(message, [place, console])
    paragraphs = [place]
    for table, items in groupby(message.entries, key=lambda entry: entry.table):
        notices = [notice for entry in items for notice in entry.notices]
        routine = [notice for notice in notices if notice.is_routine and message.thread]
        lines = [_summary(message, routine)] if len(routine) > MOST_ROUTINE_LINES else []
        lines += [_notice(message, notice) for notice in notices if not (lines and notice in routine)]
        paragraphs += ["\n".join([f"{table or 'throttle-guard'}:", *lines])] if message.is_digest else lines
    if message.footer:
        paragraphs.append("\n".join(f"{label}: {message.command(line)}" for label, line in message.footer))
    return [*paragraphs, console]


def _page(message: Message, ending: list[str]) -> list[str]:
    """To fit, a page first drops the alternative to `approve`, and then the details of all but its first notice."""
    pages = sorted(message.pages, key=lambda page: bool(page.offer))  # the command comes last
    without_alternative = [
        page.model_copy(update={"commands": page.commands[:1]}) if page.offer else page for page in pages
    ]
    briefest = [
        page
        if page is without_alternative[0] or (page.commands and not page.offer)
        else page.model_copy(update={"detail": ""})
        for page in without_alternative
    ]
    versions = [[*(_paged(message, page) for page in each), *ending] for each in (pages, without_alternative, briefest)]
    return next((each for each in versions if len(" ".join(each).split()) <= PAGE_WORDS), versions[-1])


def _paged(message: Message, page: Notice) -> str:
    """A page about throttling starts with the loss, which its headline would only repeat."""
    is_about_a_loss = page.detail and page.event in (EventName.REFUSED, EventName.STUCK)
    words = text.sentences("" if is_about_a_loss else _sentence(page.headline), page.detail)
    return "\n".join(filter(None, (words, page.offer, *message.commands(page.commands))))


def _sentence(headline: str) -> str:
    """A name at its start, such as a Region's, keeps its letter case."""
    return f"{headline[:1].upper() if headline.partition(' ')[0].isalpha() else headline[:1]}{headline[1:]}."


def _notice(message: Message, notice: Notice) -> str:
    headline = f"{text.when(notice.at, message.at)}  {_sentence(notice.headline)}"
    if message.is_digest and notice.severity != Severity.PAGE and not notice.by:
        return headline
    return "\n".join(filter(None, (headline, notice.detail, notice.offer, *message.commands(notice.commands))))


def _summary(message: Message, routine: Sequence[Notice]) -> str:
    counts = Counter(notice.event for notice in routine)
    nouns = {EventName.THROTTLED: "incident", EventName.RAISED: "raise", EventName.RESTORED: "restore"}
    parts = [text.count(counts[event], noun) for event, noun in nouns.items() if counts[event]]
    raised = [change for notice in routine if notice.event == EventName.RAISED for change in notice.changes]
    highest = [f"{text.setting(each.setting)} {text.value(each.new)}" for each in highest_for_each_setting(raised)]
    history = message.command(phrases.command("history", str(message.table)))
    return text.sentences(
        f"Since {text.when(routine[0].at, message.at)}, as usual: {', '.join(parts) or text.count(len(routine), 'change')}.",
        f"At the highest: {', '.join(highest)}." if highest else "",
        f"`{history}` lists them.",
    )


def _text(message: Message) -> str:
    return "\n\n".join(_paragraphs(message))


def _chat(message: Message) -> str:
    """In a code block, names keep their underscores and nothing can mention a channel."""
    *paragraphs, link = _paragraphs(message)
    body = "\n\n".join(paragraphs).replace("`", "'")
    if len(body) > CHAT_LENGTH - 500:
        body = body[: CHAT_LENGTH - 500] + "\n[cut short: throttle-guard status has the rest]"
    title = _fitted(_marked_title(message), CHAT_TITLE_LENGTH)
    content = {"textType": "client-markdown", "title": title, "description": f"```\n{body}\n```\n{link}"}
    metadata = {"summary": title}
    if message.severity != Severity.PAGE:  # a page must not be folded into a thread
        metadata["threadId"] = message.thread or message.event
    return json.dumps({"version": "1.0", "source": "custom", "content": content, "metadata": metadata})


def _json(message: Message) -> str:
    return json.dumps(_document(message))


def _bus(message: Message) -> str:
    """With the e-mail's words and attributes too, so that the hub need not work any out."""
    email = {"subject": _subject(message), "text": _text(message), "attributes": _attributes(message)}
    return json.dumps(_document(message) | email)


def _document(message: Message) -> dict[str, Any]:
    return {
        "version": JSON_VERSION,
        "guard_version": names.VERSION,
        "config_hash": message.config_hash,
        "time": _iso(message.at),
        "account": message.account,
        "region": message.region,
        "label": message.label,
        "table": message.table,
        "profile": message.profile,
        "tags": message.tags,
        "severity": message.severity,
        "event": message.event,
        "thread": message.thread,
        "title": message.title,
        "tables": [_table_json(entry) for entry in message.latest_entries.values() if entry.table],
        "notices": [notice_json(entry.table, notice) for entry in message.entries for notice in entry.notices],
        "summary": [{"label": label, "text": message.command(line)} for label, line in message.footer],
        "console": message.link,
    }


def _table_json(entry: DigestEntry) -> dict[str, Any]:
    """The costs have the names that they have in `status`."""
    exposure = entry.exposure
    return {
        "table": entry.table,
        "tags": entry.tags,
        "usd_per_hour": round(exposure.usd_per_hour, 4) if exposure else None,
        "spent_usd": round(exposure.spent_usd, 4) if exposure else None,
        "peak_spent_usd": round(exposure.peak.spent_usd, 4) if exposure and exposure.peak else None,
    }


def notice_json(table: str | None, notice: Notice) -> dict[str, Any]:
    """The public form of a notice, which does not follow the ledger's."""
    changes = [
        {
            "index": change.setting.index,
            "setting": change.setting.key,
            "from": change.old,
            "to": change.new,
            "motive": change.motive,
        }
        for change in notice.changes
    ]
    plain = notice.model_dump(mode="json", include={"event", "severity", "headline", "cause", "incident"})
    plain |= {"detail": text.sentences(notice.detail, notice.offer), "by": notice.by, "reason": notice.reason}
    return {"time": _iso(notice.at), "table": table, **plain, "changes": changes, "commands": list(notice.commands)}


def _iso(moment: float) -> str:
    return datetime.fromtimestamp(moment, UTC).isoformat(timespec="seconds")


_FORMATTERS: dict[str, Callable[[Message], str]] = {
    "text": _text,
    "chat": _chat,
    "json": _json,
    names.BUS_MESSAGE: _bus,
}


def split(message: Message) -> list[Message]:
    """Halve `message` until each part is small enough in its largest format. One table's entry is never divided."""
    if len(message.entries) <= 1 or len(_bus(message)) <= BODY_BYTES:
        return [message] if message.entries else []
    half = len(message.entries) // 2
    return split(replace(message, entries=message.entries[:half])) + split(
        replace(message, entries=message.entries[half:])
    )

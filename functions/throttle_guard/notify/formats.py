"""One message in each format: text for e-mail, Amazon Q Developer's for chat, and JSON for machines and the bus."""

import json
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from itertools import groupby
from typing import Any
from urllib.parse import urlencode

from throttle_guard.core import names, text
from throttle_guard.core.model.events import EventName
from throttle_guard.core.model.mail import DigestEntry, SnsMessage
from throttle_guard.core.model.state import Notice, Severity
from throttle_guard.core.model.table import MODE
from throttle_guard.notify.wording.footer import Footer

JSON_VERSION = 1
SUBJECT_LENGTH = 99
SHORTEST_NAME = 24  # a subject's names are never cut below this, so its ordinary words are never cut at all
CHAT_TITLE_LENGTH = 250
BODY_BYTES = 200_000  # SNS takes 256 KiB, also behind a rule on the central bus
CHAT_LENGTH = 8000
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
        return f"{command} --region {self.region}" if command.startswith("throttle-guard ") else command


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
    prefix = "[PAGE] " if message.severity == Severity.PAGE else ""
    return subject(prefix + labelled(message.title, message.label))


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
    paragraphs = [
        f"Account {message.account}, {message.region}" + (f", table {message.table}" if message.table else "")
    ]
    for table, items in groupby(message.entries, key=lambda entry: entry.table):
        lines = [_notice(message, notice) for entry in items for notice in entry.notices]
        paragraphs += ["\n".join([f"{table or 'throttle-guard'}:", *lines])] if message.is_digest else lines
    if message.footer:
        paragraphs.append("\n".join(f"{label}: {message.command(line)}" for label, line in message.footer))
    return [*paragraphs, f"Console: {message.link}"]


def _notice(message: Message, notice: Notice) -> str:
    headline = f"{text.when(notice.at, message.at)}  {notice.headline[:1].upper()}{notice.headline[1:]}."
    if message.is_digest and notice.severity != Severity.PAGE and not notice.by:
        return headline
    commands = [f"    {message.command(command)}" for command in notice.commands]
    return "\n".join(filter(None, (headline, notice.detail, *commands)))


def _text(message: Message) -> str:
    return "\n\n".join(_paragraphs(message))


def _chat(message: Message) -> str:
    """In a code block, names keep their underscores and nothing can mention a channel."""
    *paragraphs, link = _paragraphs(message)
    body = "\n\n".join(paragraphs).replace("`", "'")
    if len(body) > CHAT_LENGTH - 500:
        body = body[: CHAT_LENGTH - 500] + "\n[cut short: throttle-guard status has the rest]"
    title = _fitted(labelled(message.title, message.label), CHAT_TITLE_LENGTH)
    content = {"textType": "client-markdown", "title": title, "description": f"```\n{body}\n```\n{link}"}
    metadata = {"summary": title, "threadId": message.thread or message.event}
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
    plain = notice.model_dump(mode="json", include={"event", "severity", "headline", "detail", "cause", "incident"})
    plain |= {"by": notice.by, "reason": notice.reason}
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

"""One message in each format: text for e-mail, Amazon Q Developer's for chat, and JSON for machines and the bus."""

import json
import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

from throttle_guard import names
from throttle_guard.aws.topics import SnsMessage
from throttle_guard.core import text
from throttle_guard.core.model.state import Notice, Severity
from throttle_guard.ledger.documents import DigestEntry
from throttle_guard.notify import news, pages
from throttle_guard.notify.message import Message

JSON_VERSION = 1
SUBJECT_LENGTH = 99
SHORTEST_NAME = 24  # no word in a subject is shortened below this length, so only long names are shortened
CHAT_TITLE_LENGTH = 250
BODY_BYTES = 200_000  # SNS takes 256 KiB, also behind a rule on the central bus
CHAT_LENGTH = 8000


def for_sns(message: Message, topic_format: str) -> SnsMessage:
    body = _FORMATTERS[topic_format](message)
    return SnsMessage(format=topic_format, subject=_subject(message), body=body, attributes=_attributes(message))


def _attributes(message: Message) -> dict[str, str]:
    own = {"severity": message.severity, "event": message.event, "table": message.table, "profile": message.profile}
    if not message.is_digest:
        own["cause"] = next((notice.cause for notice in (message.lead, *message.notices) if notice.cause), None)
    return attributes(own, message.tags)


def attributes(own: Mapping[str, str | None], tags: Mapping[str, str]) -> dict[str, str]:
    """SNS message attributes: the guard's own, and one for each tag. Empty values are dropped, as SNS refuses them."""
    of_tags = {names.attribute_for(key): value for key, value in tags.items()}
    return {name: value for name, value in {**own, **of_tags}.items() if value}


def _subject(message: Message) -> str:
    return subject(_marked_title(message))


def _marked_title(message: Message) -> str:
    return ("[PAGE] " if message.severity == Severity.PAGE else "") + labelled(message.title, message.label)


def labelled(title: str, label: str | None) -> str:
    return f"[{label}] {title}" if label else title


def subject(title: str) -> str:
    """`title` as an SNS subject, which may have no control characters and must be under 100 characters long."""
    return _fitted(re.sub(r"[^ -~]", "?", title), SUBJECT_LENGTH)


def _fitted(title: str, length: int) -> str:
    """Shorten `title` to `length` characters. Long names lose their middles first, so that the headline stays whole."""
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
    return pages.paragraphs(message) if message.is_page else news.paragraphs(message)


def _text(message: Message) -> str:
    return "\n\n".join(_paragraphs(message))


def _chat(message: Message) -> str:
    """The message for Amazon Q Developer. Its body is a code block, which keeps underscores and disables mentions."""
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
    """The JSON message plus the e-mail's subject, text and attributes, so that the hub can forward it as it is."""
    email = {"subject": _subject(message), "text": _text(message), "attributes": _attributes(message)}
    return json.dumps(_document(message) | email)


def _document(message: Message) -> dict[str, Any]:
    return {
        "version": JSON_VERSION,
        "guard_version": names.VERSION,
        "config_hash": message.config_hash,
        "time": iso(message.at),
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
    """One table's tags and costs. The costs have the same keys as in `status`."""
    exposure = entry.exposure
    return {
        "table": entry.table,
        "tags": entry.tags,
        "usd_per_hour": round(exposure.usd_per_hour, 4) if exposure else None,
        "spent_usd": round(exposure.spent_usd, 4) if exposure else None,
        "peak_spent_usd": round(exposure.peak.spent_usd, 4) if exposure and exposure.peak else None,
    }


def notice_json(table: str | None, notice: Notice) -> dict[str, Any]:
    """A notice's public JSON, which is independent of how the ledger stores the notice."""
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
    return {"time": iso(notice.at), "table": table, **plain, "changes": changes, "commands": list(notice.commands)}


def iso(moment: float) -> str:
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

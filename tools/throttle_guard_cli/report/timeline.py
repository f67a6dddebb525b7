"""Notices as the events of a timeline, and as the marks on a chart."""

from throttle_guard.core.model.events import EventName
from throttle_guard.core.model.state import Notice, Severity
from throttle_guard_cli.display.page import Event, Kind
from throttle_guard_cli.layout import printable
from throttle_guard_cli.report.model import BY_PEOPLE, RAISES, RESTORES

KINDS: dict[str, Kind] = {
    **dict.fromkeys((EventName.THROTTLED, EventName.REDIAGNOSED), Kind.DIAGNOSIS),
    **dict.fromkeys(RAISES, Kind.CHANGE),
    **dict.fromkeys(RESTORES, Kind.RESTORE),
    **dict.fromkeys(BY_PEOPLE, Kind.OWNER),
}


def event(notice: Notice, table: str | None = None) -> Event:
    kind = KINDS.get(notice.event, Kind.PAGE if notice.severity == Severity.PAGE else Kind.MESSAGE)
    words = f"{table}: {notice.headline}" if table else notice.headline
    if notice.by and notice.by not in words:
        words += f", by {notice.by}"
    if notice.reason:
        words += f': "{notice.reason}"'
    return Event(notice.at, kind, printable(words), "\n".join(map(printable, notice.detail.splitlines())))

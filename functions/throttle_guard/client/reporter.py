"""Counts throttles in windows and puts them on the guard's bus. It starts no threads and takes no locks."""

from __future__ import annotations

import json
import time
import uuid
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

from throttle_guard.client.log import warn_once

if TYPE_CHECKING:
    from mypy_boto3_events import EventBridgeClient

BUS_NAME = "throttle-guard"
SOURCE = "throttle-guard.client"
DETAIL_TYPE = "Throttles"

FIRST_REPORT_SECONDS = 2
SEND_EVERY_SECONDS = 10
# DynamoDB's limits are per second, so a rate over less than that would only magnify a few requests.
MIN_WINDOW_SECONDS = 1
MAX_WINDOWS = 1000
MAX_ENTRIES_PER_CALL = 10  # PutEvents' limit


class Report(NamedTuple):
    """One event: the closed windows of a table's throttles, or the changes in its load."""

    table: str
    throttles: list[dict[str, Any]]
    load: Sequence[dict[str, Any]] = ()

    def detail(self, sender_id: str) -> str:
        """As contract/report.schema.json describes it. A guard that knows nothing of `load` ignores it."""
        detail = {"version": 1, "sender": sender_id, "table": self.table, "throttles": self.throttles}
        return json.dumps(detail | {"load": self.load} if self.load else detail)


class _Subject(NamedTuple):
    table: str
    index_name: str | None
    direction: str
    reason: str | None


@dataclass
class _Window:
    start: float
    requests: float = 0
    attempts: float = 0
    attempted_units: float = 0

    def has_lapsed(self, now: float) -> bool:
        return not self.attempts and now - self.start > SEND_EVERY_SECONDS


class Tally:
    """The open windows: one for each table or index, direction and reason."""

    def __init__(self, now: Callable[[], float] = time.time) -> None:
        self._now = now
        self._windows: dict[_Subject, _Window] = {}

    def count(
        self,
        table: str,
        index: str | None,
        direction: str,
        reason: str | None,
        requests: float = 1,
        attempts: float = 1,
        units: float = 1,
    ) -> bool:
        """Count `attempts` throttled attempts of `units` each; `requests` were first tries. Returns False if full."""
        now = self._now()
        subject = _Subject(table, index, direction, reason)
        window = self._windows.get(subject)
        if window is None and not self._make_room(now):
            warn_once(f"is counting {MAX_WINDOWS} kinds of throttle at once and leaves out the rest")
            return False
        if window is None or window.has_lapsed(now):
            window = self._windows[subject] = _Window(start=now)
        window.requests += requests
        window.attempts += attempts
        window.attempted_units += attempts * units
        return True

    def close(self, end: float, table: str | None = None) -> list[Report]:
        """Close the windows of one table, or of all, at the time `end`."""
        reports: dict[str, Report] = {}
        for subject, window in self._windows.items():
            if window.attempts and table in (None, subject.table):
                reports.setdefault(subject.table, Report(subject.table, [])).throttles.append(
                    {
                        "index": subject.index_name,
                        "direction": subject.direction,
                        "reason": subject.reason,
                        "start": round(window.start, 3),
                        "seconds": round(max(end - window.start, MIN_WINDOW_SECONDS), 3),
                        "requests": window.requests,
                        "attempts": window.attempts,
                        "units": round(window.attempted_units / window.attempts, 3),
                    }
                )
                # The next window starts here. Starting it at its first throttle would overstate a sparse rate.
                self._windows[subject] = _Window(start=end)
        return list(reports.values())

    def _make_room(self, now: float) -> bool:
        if len(self._windows) >= MAX_WINDOWS:
            self._windows = {subject: window for subject, window in self._windows.items() if not window.has_lapsed(now)}
        return len(self._windows) < MAX_WINDOWS


class Reporter(Tally):
    """A tally that sends its counts on `flush`. The caller decides how often."""

    def __init__(self, events_client: EventBridgeClient, now: Callable[[], float] = time.time) -> None:
        super().__init__(now)
        self._events_client = events_client
        self._sender_id = uuid.uuid4().hex

    def flush(self) -> None:
        """Close every open window now and send it."""
        put_reports(self._events_client, self._sender_id, self.close(self._now()))


def put_reports(events_client: EventBridgeClient, sender_id: str, reports: list[Report]) -> None:
    """Send one event for each report. A failed report is dropped, since the next report has fresher counts."""
    put_details(events_client, [report.detail(sender_id) for report in reports])


def put_details(events_client: EventBridgeClient, details: list[str]) -> None:
    for first in range(0, len(details), MAX_ENTRIES_PER_CALL):
        try:
            response = events_client.put_events(
                Entries=[
                    {"EventBusName": BUS_NAME, "Source": SOURCE, "DetailType": DETAIL_TYPE, "Detail": detail}
                    for detail in details[first : first + MAX_ENTRIES_PER_CALL]
                ]
            )
        except Exception as error:
            warn_once(f"could not report to the bus {BUS_NAME} ({type(error).__name__})", error)
            continue
        for entry in response.get("Entries", []):
            if code := entry.get("ErrorCode"):
                warn_once(f"had a report refused by the bus {BUS_NAME} ({code})", entry.get("ErrorMessage", ""))

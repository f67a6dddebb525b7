"""Decides when each table's counts become a report."""

import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

from throttle_guard.client.reporter import FIRST_REPORT_SECONDS, MAX_WINDOWS, SEND_EVERY_SECONDS, Report, Tally
from throttle_guard.client.throttles import Throttle

# An older report would have the guard act on throttling that may be over, and metrics will soon tell it more.
STALE_SECONDS = 60


@dataclass
class _Episode:
    """A stretch of throttling on one table."""

    began: float
    closed: float  # when its last report was made
    due: float | None  # when its next report is due, or None while there is nothing to report


class Pacer:
    """Reports a table shortly after its throttling starts, then at a steady pace. Not thread-safe.

    A window closes at the time it was due, however late that is noticed. A process that was frozen therefore
    reports the same figures as one that was not.
    """

    def __init__(self, *, opening_report: bool, now: Callable[[], float] = time.time) -> None:
        self._first_wait_seconds = 0 if opening_report else FIRST_REPORT_SECONDS
        self._now = now
        self._tally = Tally(now)
        self._episodes: dict[str, _Episode] = {}
        self._ready: deque[tuple[float, Report]] = deque(maxlen=MAX_WINDOWS)

    @property
    def is_idle(self) -> bool:
        return not self._episodes and not self._ready

    def count(self, throttles: list[Throttle]) -> bool:
        """Count one attempt's throttles, and say whether that made a report ready."""
        now, ready_before = self._now(), len(self._ready)
        tables = {throttle.table for throttle in throttles}
        for table in tables:
            self._close_if_due(table, now)
        for throttle in throttles:
            if self._tally.count(*throttle):
                self._schedule(throttle.table, now)
        for table in tables:
            self._close_if_due(table, now)
        return len(self._ready) > ready_before

    def take(self, *, everything: bool = False) -> list[Report]:
        """Return the reports that are due, oldest first. With `everything`, add the counts that are not due yet."""
        now = self._now()
        for table in list(self._episodes):
            self._close_if_due(table, now)
        reports = [report for closed, report in self._ready if now - closed <= STALE_SECONDS]
        self._ready.clear()
        return reports + self._tally.close(now) if everything else reports

    def _schedule(self, table: str, now: float) -> None:
        episode = self._episodes.setdefault(table, _Episode(began=now, closed=now, due=now + self._first_wait_seconds))
        if episode.due is None:
            first_report = episode.began + FIRST_REPORT_SECONDS
            episode.due = first_report if now < first_report else episode.closed + SEND_EVERY_SECONDS

    def _close_if_due(self, table: str, now: float) -> None:
        episode = self._episodes.get(table)
        if episode is None:
            return
        if episode.due is not None and episode.due <= now:
            self._ready.extend((episode.due, report) for report in self._tally.close(episode.due, table))
            episode.closed, episode.due = episode.due, None
        if episode.due is None and now - episode.closed > SEND_EVERY_SECONDS:
            del self._episodes[table]

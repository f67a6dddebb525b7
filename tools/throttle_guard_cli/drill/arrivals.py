"""Measures when each minute of a metric becomes queryable, by comparing it with what the drill sent in that minute."""

from collections import Counter
from typing import NamedTuple

from throttle_guard.aws.metrics import Series
from throttle_guard.core.durations import MINUTE

POLL_SECONDS = 5
STEADY_SECONDS = 30  # a point that has not changed for this long has stopped growing
# The drill's clock is not AWS's, so a few requests fall into the next minute, or the one before.
TOLERANCE_SHARE = 0.1


class Arrival(NamedTuple):
    """A minute whose point has reached its full value."""

    minute: float  # its start
    lag_seconds: float  # from its end to the first poll that saw the full value
    resolution_seconds: float  # the time between that poll and the poll before it
    was_partial: bool  # an earlier poll saw a part of it


class _Point(NamedTuple):
    value: float
    seen_at: float
    resolution_seconds: float
    has_grown: bool


def minute_of(moment: float) -> float:
    return moment // MINUTE * MINUTE


class Arrivals:
    def __init__(self, started_at: float) -> None:
        self.expected: Counter[float] = Counter()  # by the start of each minute
        self._last_counted_at: dict[float, float] = {}
        self._points: dict[float, _Point] = {}
        self._polled_at = started_at

    def expect(self, amount: int, now: float) -> None:
        """The drill has just done something that the metric should count."""
        self.expected[minute_of(now)] += amount
        self._last_counted_at[minute_of(now)] = now

    def observe(self, series: Series, now: float) -> None:
        for minute, value in series.items():
            before = self._points.get(minute)
            if value > (before.value if before else 0):  # a zero says nothing: CloudWatch adds those by itself
                self._points[minute] = _Point(value, now, now - self._polled_at, has_grown=before is not None)
        self._polled_at = now

    @property
    def usable_minutes(self) -> list[float]:
        """The minutes that were busy to their end. If unfinished minutes show, the others seem to arrive early."""
        return [minute for minute, at in self._last_counted_at.items() if at >= minute + MINUTE - POLL_SECONDS]

    @property
    def arrived(self) -> list[Arrival]:
        found = []
        for minute in self.usable_minutes:
            point = self._points.get(minute)
            is_full = point and point.value >= (1 - TOLERANCE_SHARE) * self.expected[minute]
            if point and is_full and self._polled_at - point.seen_at >= STEADY_SECONDS:
                lag_seconds = max(0, point.seen_at - minute - MINUTE)
                found.append(Arrival(minute, lag_seconds, point.resolution_seconds, point.has_grown))
        return found

"""The stretch of time that a report covers."""

import math
from typing import NamedTuple

from throttle_guard.core import text
from throttle_guard.core.durations import DAY, HOUR, MINUTE
from throttle_guard.inputs import InputError
from throttle_guard.ledger.store import HISTORY_SECONDS
from throttle_guard_cli import times

# CloudWatch keeps each period for this long.
# https://docs.aws.amazon.com/AmazonCloudWatch/latest/monitoring/cloudwatch_concepts.html#metrics-retention
PERIODS = ((15 * DAY, MINUTE), (63 * DAY, 5 * MINUTE), (math.inf, HOUR))


class Span(NamedTuple):
    start: float
    end: float

    def __str__(self) -> str:
        """The span in words, with both dates if it crosses midnight."""
        return f"{dated(self.start)} to {text.when(self.end, self.start)}"

    @property
    def seconds(self) -> float:
        return self.end - self.start

    def steps(self, now: float) -> range:
        """The starts of the periods that cover the span, at the finest resolution that CloudWatch still has."""
        period = next(period for kept_seconds, period in PERIODS if now - self.start + HOUR < kept_seconds)
        return range(int(self.start // period * period), math.ceil(self.end / period) * period, period)

    def has(self, moment: float) -> bool:
        return self.start <= moment <= self.end

    def has_hour(self, hour: float) -> bool:
        return self.start <= hour < self.end

    def overlaps(self, start: float, end: float) -> bool:
        return start < self.end and (end > self.start or start == self.start)


def dated(moment: float) -> str:
    return text.when(moment, now=0).removesuffix(" UTC")


def read_span(since: str, until: str | None, now: float) -> Span:
    """Parse --since and --until. The span is widened to whole hours, and cut to the days that the ledger keeps."""
    start = times.moment(since, "--since", now)
    end = now if until is None else min(now, times.moment(until, "--until", now))
    if start >= end:
        raise InputError(f"--since: {since!r} is not before {'now' if end == now else f'--until {until!r}'}")
    oldest = math.ceil((now - HISTORY_SECONDS) / HOUR) * HOUR
    if end <= oldest:
        raise InputError(f"--until: the ledger keeps {HISTORY_SECONDS // DAY} days, from {dated(oldest)} UTC")
    return Span(max(oldest, start // HOUR * HOUR), min(now, math.ceil(end / HOUR) * HOUR))

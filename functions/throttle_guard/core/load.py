"""What CloudWatch, and the client hook, say about a table's traffic."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from throttle_guard.core.stored import Stored
from throttle_guard.core.table import HOUR, MINUTE, Side

WINDOW_SECONDS = 3 * HOUR


class Limit(StrEnum):
    """What a throttled request ran into, in the words of DynamoDB's metrics and throttling reasons."""

    PROVISIONED = "ProvisionedThroughput"
    MAXIMUM = "MaxOnDemandThroughput"
    QUOTA = "AccountLimit"
    KEY_RANGE = "KeyRangeThroughput"


class Minute(NamedTuple):
    start: float
    consumed: float = 0  # units a second
    units_per_request: float = 1
    throttles: float = 0  # events in the minute, retries included
    limit: Limit | None = None  # the one with most events, if the per-cause metrics say

    @property
    def end(self) -> float:
        return self.start + MINUTE

    @property
    def demand(self) -> float:
        return self.consumed + self.throttles * self.units_per_request / MINUTE

    @property
    def throttled_share(self) -> float:
        return 1 - self.consumed / self.demand if self.throttles else 0


@dataclass(frozen=True)
class Load:
    """Each side's minutes, oldest first and without gaps, from the first data point in the window."""

    minutes: Mapping[Side, Sequence[Minute]]
    since: float
    visible_until: float

    @property
    def settled_until(self) -> float:
        """The newest point may still grow: it can show throttling, but never recovery."""
        return self.visible_until - MINUTE

    def last(self, side: Side, count: int) -> Sequence[Minute]:
        return self.minutes.get(side, ())[-count:]

    def between(self, side: Side, start: float, end: float = float("inf")) -> Sequence[Minute]:
        """The minutes that start in [start, end)."""
        minutes = self.minutes.get(side, ())
        if not minutes:
            return ()
        first, last = (max(0, -int((minutes[0].start - min(t, self.visible_until)) // MINUTE)) for t in (start, end))
        return minutes[first:last]

    def peak(self, side: Side, start: float, end: float = float("inf")) -> float:
        return max((minute.demand for minute in self.between(side, start, end)), default=0)


class Hint(Stored):
    """One process's report of throttling. Anyone who may send to the bus can forge one."""

    sender: str
    side: Side
    limit: Limit | None
    start: float
    received_at: float
    requests_per_second: float
    units_per_request: float

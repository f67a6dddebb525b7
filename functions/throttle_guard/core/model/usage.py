"""What CloudWatch, and the client hook, say about a table's traffic."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import cached_property
from typing import NamedTuple

from pydantic import Field

from throttle_guard.core import tuning
from throttle_guard.core.durations import MINUTE
from throttle_guard.core.model.stored import Stored
from throttle_guard.core.model.table import Side

# By default, an SDK retries a throttled request up to ten times, and each attempt is a throttle event.
# https://docs.aws.amazon.com/sdkref/latest/guide/feature-retry-behavior.html
MOST_ATTEMPTS = 11


class ThrottleReason(StrEnum):
    """What a throttled request ran into, in the words of DynamoDB's metrics and errors.

    https://docs.aws.amazon.com/amazondynamodb/latest/developerguide/throttling-diagnosing-workflow.html
    """

    PROVISIONED = "ProvisionedThroughput"
    MAXIMUM = "MaxOnDemandThroughput"
    QUOTA = "AccountLimit"
    KEY_RANGE = "KeyRangeThroughput"


class Minute(NamedTuple):
    """One side's metrics for one minute. `observe/estimate.py` says how they bound its demand."""

    start: float
    consumed: float = 0  # units a second
    units_per_request: float = 1  # what this side would have been charged for a request that was refused
    throttles: float = 0  # events in the minute, retries included
    reason: ThrottleReason | None = None  # the one with most events, if the per-cause metrics say
    throttles_elsewhere: float = 0  # for writes: the group's events, less this side's own
    region: str = ""  # if it is another Region's minute

    @property
    def end(self) -> float:
        return self.start + MINUTE

    @property
    def demand(self) -> float:
        """The units a second that were likely asked for: those served, and a request for each throttle event."""
        return self.consumed + (self.throttles + self.throttles_elsewhere) * self.units_per_request / MINUTE

    @property
    def least_demand(self) -> float:
        """The demand if each refused request was retried as often as an SDK would."""
        return self.consumed + (self.demand - self.consumed) / MOST_ATTEMPTS

    @property
    def was_served(self) -> bool:
        """Whether nothing was refused, so that consumption shows the true demand."""
        return not (self.throttles or self.throttles_elsewhere)

    @property
    def throttled_share(self) -> float:
        return 1 - self.consumed / self.demand if self.throttles else 0


@dataclass(frozen=True)
class Usage:
    """Each side's minutes, oldest first and without gaps, from the first data point in the window."""

    minutes: Mapping[Side, Sequence[Minute]]
    since: float  # the start of the window
    visible_until: float  # the end of the newest minute
    # The capacity or the maximum that CloudWatch recorded, by time. It is read only for a side that is throttled.
    past_limits: Mapping[Side, Mapping[float, float]] = field(default_factory=dict)
    # If `minutes` are those of a global table's neediest Region: each Region's own, or None where they are unknown.
    regions: Sequence["Usage | None"] = ()

    @property
    def settled_until(self) -> float:
        """The end of the minutes that are complete. The newest may still grow, so it never proves a recovery."""
        return self.visible_until - MINUTE

    @cached_property
    def settled(self) -> "Usage":
        """Without the newest minute."""
        minutes = {side: series[:-1] for side, series in self.minutes.items()}
        return replace(self, minutes=minutes, visible_until=self.settled_until)

    @cached_property
    def key_range_minutes(self) -> dict[Side, list[Minute]]:
        """Those in which a partition was at its limit."""
        reason = ThrottleReason.KEY_RANGE
        return {side: [each for each in series if each.reason == reason] for side, series in self.minutes.items()}

    def finished_until(self, now: float) -> float:
        """Like `settled_until`, but with a newest minute that has had its time to arrive.

        It is for decisions that the next visit can put right.
        """
        return self.visible_until if self.visible_until + tuning.ARRIVAL_SECONDS <= now else self.settled_until

    def last(self, side: Side, count: int) -> Sequence[Minute]:
        return self.minutes.get(side, ())[-count:]

    def between(self, side: Side, start: float, end: float = math.inf) -> Sequence[Minute]:
        """The minutes that start at `start` or later, and before `end`."""
        if not (minutes := self.minutes.get(side)):
            return ()
        first = math.ceil((min(start, self.visible_until) - minutes[0].start) / MINUTE)
        last = math.ceil((min(end, self.visible_until) - minutes[0].start) / MINUTE)
        return minutes[max(0, first) : max(0, last)]

    def peak_demand(self, side: Side, start: float, end: float = math.inf) -> float:
        return max((minute.demand for minute in self.between(side, start, end)), default=0)

    def peak_least_demand(self, side: Side, start: float) -> float:
        return max((minute.least_demand for minute in self.between(side, start)), default=0)

    def peak_consumed(self, side: Side, start: float) -> float:
        return max((minute.consumed for minute in self.between(side, start)), default=0)

    @property
    def fresh_since(self) -> float:
        """The start of the minutes that stand for the present load."""
        return self.visible_until - tuning.FRESH_MINUTES * MINUTE


def demand_in_group(usage: Usage | None, group: Sequence[Side], side: Side, units: float) -> dict[Side, float]:
    """What each side of `group` has to serve when `side` serves `units`, in the proportions of their present load."""
    if usage is None:
        return dict.fromkeys(group, units)
    used = {each: sum(minute.demand for minute in usage.last(each, tuning.FRESH_MINUTES)) for each in group}
    if not used[side]:
        return dict.fromkeys(group, units)
    return {each: units * (used[each] / used[side]) for each in group}


class ClientReport(Stored):
    """One process's report of throttling. Anyone who may send to the bus can forge one, so it is only a hint."""

    sender: str
    side: Side
    reason: ThrottleReason | None = Field(alias="limit")
    start: float
    received_at: float
    requests_per_second: float
    units_per_request: float


LOAD_CHANGE_SECONDS = 10 * MINUTE  # how long a change is remembered; by then the metrics show it


class LoadChange(NamedTuple):
    """From `at` on, the processes that report their load ask `side` for this many more units a second, or fewer.

    A table's writes are reported on the table alone. Like a ClientReport, this is only a hint.
    """

    side: Side
    at: float
    units_per_second: float

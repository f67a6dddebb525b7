"""What the ledger remembers about the traffic of one side: its recent limits, surges, routines, outages and pages."""

import math
from typing import NamedTuple

from pydantic import Field

from throttle_guard.core import tuning
from throttle_guard.core.durations import DAY, MINUTE
from throttle_guard.core.model.stored import Stored
from throttle_guard.core.model.table import Side


class PastLimit(Stored):
    """A side's limit and warm throughput, which may have been in force until `until`."""

    limit: int  # 0 if the guard never saw it
    warm: int
    until: float


class Surge(NamedTuple):
    """A stretch in which the load outran the owner's settings. The ledger keeps it as a list, to stay small."""

    start: float
    end: float
    units: float  # its likely height
    least_units: float
    loss_units: float  # what the owner's settings lose before the guard can react to the metrics

    @property
    def is_measured(self) -> bool:
        return self.units == self.least_units

    @property
    def height(self) -> float:
        """Like `units`, which retries may have inflated, but within reach of what is proven."""
        return min(self.units, tuning.UNPROVEN_FACTOR * self.least_units)


def most_missed_runs(period_seconds: float, runs: int = tuning.ROUTINE_RUNS) -> int:
    """How many runs in a row may fail to come before a routine counts as over. A few within a day may be one batch."""
    days = round(period_seconds / DAY)
    return 1 if days == 0 and runs < tuning.ROUTINE_RUNS else tuning.MOST_MISSED_RUNS + (1 if days == 1 else 0)


class Routine(Stored):
    """A surge that recurs."""

    period_seconds: float
    start: float  # of the latest run's window, moved back by the observed jitter
    seconds: float  # from then until the latest that a run ends
    jitter_seconds: float = 0  # from then until the latest that a run starts
    units: float
    least_units: float
    loss_units: float  # of a run that is not prepared for
    runs: int  # that it was worked out from

    def next_run(self, now: float) -> float | None:
        """The start of the present or next run; None once too many in a row have not come."""
        period = self.period_seconds
        periods = max(0, math.floor((now - self.start - self.seconds) / period) + 1)
        return self.start + periods * period if periods <= most_missed_runs(period, self.runs) else None

    def explains(self, surge: Surge) -> bool:
        return (surge.start - self.start + MINUTE) % self.period_seconds < self.seconds + MINUTE


class Outage(Stored):
    """A stretch of minutes in which a group of sides lost a serious share of its demand."""

    began_at: float
    until: float

    @property
    def seconds(self) -> float:
        return self.until - self.began_at


class LastPage(Stored):
    """The latest page about the throttling of a group of sides, and what has happened since."""

    at: float
    owners_limits: list[int] = Field(alias="limits")  # if these change, a person has answered
    demand_units: float
    repeat_seconds: float  # of serious throttling, before the next page
    lost_seconds: float = 0  # of serious throttling since this one
    answered_at: float | None = None  # a person has changed a limit since, or given an instruction
    longest_outage_seconds: float = 0  # among those that have ended since the first page


class TrafficHistory(Stored):
    side: Side
    limits: list[PastLimit] = Field(default_factory=list, alias="levels")  # the last is the present one
    burstiness: float = 1  # the peak within a minute, over the minute's average
    share: float = 1  # an index's write units for each of the table's
    usual_units: float = 0  # in a busy hour of an ordinary day; kept only for a peak with a `factor`
    standing_units: int = 0  # the capacity that is worth keeping ready, by the latest backtest
    restored_at: float = 0
    lowered_by_person_at: float | None = Field(None, alias="hands_off_since")  # while set, nothing is raised

    surges: list[Surge] = Field(default_factory=list)  # oldest first
    routines: list[Routine] = Field(default_factory=list)
    false_alarms: list[float] = Field(default_factory=list)  # when an early raise proved needless, in the last day

    # These two are kept on the first side of each group.
    outage: Outage | None = None  # the latest
    last_page: LastPage | None = Field(None, alias="paging")

    @property
    def surged_until(self) -> float:
        return self.surges[-1].end if self.surges else 0

    @property
    def surge_gap_seconds(self) -> float:
        """Between the last two surges; 0 if they are too far apart to be one need."""
        gap_seconds = self.surges[-1].start - self.surges[-2].end if len(self.surges) > 1 else 0
        return gap_seconds if gap_seconds <= tuning.LONGEST_JOINED_GAP_SECONDS else 0

    @property
    def next_surge_overdue_at(self) -> float:
        """Until then another surge is awaited. A job that comes more seldom is met as a routine."""
        return self.surged_until + max(tuning.USUAL_WAIT_SECONDS, tuning.OVERDUE_FACTOR * self.surge_gap_seconds)

    def surges_by(self, now: float) -> list[Surge]:
        return [surge for surge in self.surges if surge.end > now - DAY]

    def false_alarms_by(self, now: float) -> int:
        return sum(at > now - DAY for at in self.false_alarms)

    def lowest_since(self, moment: float) -> PastLimit:
        """The lowest limit, and the lowest warm throughput, that may have been in force at `moment` or later."""
        limits = [past for past in self.limits[:-1] if past.until > moment] + self.limits[-1:]
        return PastLimit(limit=min(past.limit for past in limits), warm=min(past.warm for past in limits), until=moment)

    def is_unchanged_since(self, moment: float) -> bool:
        return all(past.until <= moment for past in self.limits[:-1])

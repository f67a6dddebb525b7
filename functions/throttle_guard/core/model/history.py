"""What the ledger remembers about the traffic of one side: its recent limits, surges, outages and pages."""

from pydantic import Field

from throttle_guard.core.model.stored import Stored
from throttle_guard.core.model.table import Side


class PastLimit(Stored):
    """A side's limit and warm throughput, which may have been in force until `until`."""

    limit: int  # 0 if the guard never saw it
    warm: int
    until: float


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
    restored_at: float = 0
    lowered_by_person_at: float | None = Field(None, alias="hands_off_since")  # while set, nothing is raised

    # The latest surge: a stretch in which the load outran the owner's settings.
    surge_began_at: float = 0
    surged_until: float = 0
    surge_gap_seconds: float = 0  # since the surge before; 0 if surges do not recur
    surge_least_units: float = Field(0, alias="surge_units")  # its height was at least this
    surge_excess_units: float = 0  # above the owner's settings, in all
    surge_throttled_units: float = 0  # in all
    surge_credit_units: float = 0  # the owner's burst credit as it began
    earlier_loss_units: float = 0  # of the surge before

    # These two are kept on the first side of each group.
    outage: Outage | None = None  # the latest
    last_page: LastPage | None = Field(None, alias="paging")

    @property
    def loss_units(self) -> float:
        """What the owner's settings throttled in the latest surge, or would have without the guard."""
        return max(self.surge_throttled_units, self.surge_excess_units - self.surge_credit_units)

    def lowest_since(self, moment: float) -> PastLimit:
        """The lowest limit, and the lowest warm throughput, that may have been in force at `moment` or later."""
        limits = [past for past in self.limits[:-1] if past.until > moment] + self.limits[-1:]
        return PastLimit(limit=min(past.limit for past in limits), warm=min(past.warm for past in limits), until=moment)

    def is_unchanged_since(self, moment: float) -> bool:
        return all(past.until <= moment for past in self.limits[:-1])

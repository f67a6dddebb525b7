"""What all tables share: the agenda, the daily budget, the account's quota and the pace of changes."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

from pydantic import Field

from throttle_guard.core import tuning
from throttle_guard.core.durations import HOUR, end_of_hour
from throttle_guard.core.model.condition import Conditions
from throttle_guard.core.model.stored import Stored
from throttle_guard.core.model.table import Direction, Side


class PeakBudget(Stored):
    """A known peak's own budget, which its tables share in place of all the others, and one table's part of it."""

    key: str  # the same on all those tables
    usd: float
    until: float
    spent_usd: float = 0
    has_ended: bool = False  # for this table, which is back on the ordinary budgets


def if_paying(peak: PeakBudget | None) -> PeakBudget | None:
    """A peak's budget stands in for the others until it has ended."""
    return peak if peak and not peak.has_ended else None


class Exposure(Stored):
    """What a table has cost, and how fast it could cost more."""

    as_of: float = 0
    paid_until: float | None = None  # of provisioned capacity: `spent_usd` covers it up to the end of its clock hour
    spent_usd: float = 0  # in the last 24 hours; minutes that are not visible yet count at full use
    extended_usd: float = 0  # granted by `throttle-guard extend`
    usd_per_hour: float = 0  # at full use
    burn_usd_per_hour: float = 0  # as last metered
    undo_seconds: float = 0  # that a restore might take
    peak: PeakBudget | None = None
    other_peaks: list[PeakBudget] = Field(default_factory=list)  # as in TableState

    @property
    def paying_peak(self) -> PeakBudget | None:
        return if_paying(self.peak)

    def usd(self, restored_from: float) -> float:
        """The most that the table can take from a daily budget, if its restore starts at `restored_from`."""
        coming_usd = 0 if self.paying_peak else self._coming_usd(restored_from)
        return max(0, self.spent_usd + coming_usd - self.extended_usd)

    def peak_usd(self, restored_from: float) -> float:
        """Likewise, from its peak's budget. What is left of the table's extensions pays first."""
        if peak := self.paying_peak:
            return peak.spent_usd + max(0, self._coming_usd(restored_from) - max(0, self.extended_usd - self.spent_usd))
        return self.peak.spent_usd if self.peak else 0

    def _coming_usd(self, restored_from: float) -> float:
        until = restored_from + self.undo_seconds
        if self.paid_until is None:
            return self.usd_per_hour * (until - self.as_of) / HOUR
        return self.usd_per_hour * max(0, math.ceil((until - self.paid_until) / HOUR))

    def committed_usd(self, now: float) -> float:
        """The most that it can take, if the guard decided now to restore it and the timer were late."""
        return self.usd(now + tuning.BUDGET_LOOKAHEAD_SECONDS)

    def expected_usd(self, at: float) -> float:
        """What `committed_usd` will be at `at`, if the present load goes on."""
        if self.paid_until is None:
            return self.committed_usd(self.as_of) + self.burn_usd_per_hour * (at - self.as_of) / HOUR
        return self.committed_usd(at)

    def lasts_until(self, left_usd: float) -> float:
        """When `committed_usd` will have grown by more than `left_usd`, at full use."""
        hours = left_usd / self.usd_per_hour
        if self.paid_until is None:
            return self.as_of + hours * HOUR
        lead_seconds = tuning.BUDGET_LOOKAHEAD_SECONDS + self.undo_seconds
        return end_of_hour(self.as_of + lead_seconds) + hours // 1 * HOUR - lead_seconds


class AgendaEntry(Stored):
    """All that the timer needs to know of a table, in order to choose which ones to visit."""

    table: str
    due_at: float
    budget_ends_at: float | None = None  # at full use
    waiting: bool = False  # it has a change to make, and has not had its turn
    throttles_per_minute: float = 0
    throttled: list[Side] = Field(default_factory=list)
    incidents: int = 0
    outstanding: int = 0
    exposure: Exposure = Exposure()
    # For a profile that anticipates: the consumption of each side that is worth a visit.
    thresholds: list[tuple[Side, float]] = Field(default_factory=list, alias="tripwires")
    # In a global table's home Region: the sides whose throttling in each other Region is worth a visit.
    peer_sides: list[tuple[str, Side]] = Field(default_factory=list)
    is_global: bool = False  # and watched for the sake of its other Regions


class Claim(Stored):
    """A change's turn, and its share of the shared budget and the account's quota until others can see it."""

    table: str
    at: float
    usd: float = 0
    peak: str | None = None  # the key of the budget that pays, if that is a peak's
    units: dict[Direction, int] = Field(default_factory=dict)


class AccountState(Conditions):
    """The one ledger item that all tables share."""

    version: int = 0  # for optimistic locking
    paused: bool = False
    paused_until: float | None = None  # without it, a pause lasts until `resume`
    timer_ran_at: float | None = Field(None, alias="patrolled_at")
    removed_at: float | None = None  # when a stack was last deleted; a new one may have run since
    records_since: float | None = None  # when a release that files records took over; 0 if the first one did
    claims: list[Claim] = Field(default_factory=list)
    quotas: dict[Direction, tuple[int, int]] = Field(default_factory=dict)  # for a function that cannot read them

    # Totals over the agenda, as of the timer's last run
    committed_usd: float = 0
    burn_usd_per_hour: float = 0
    raised_tables: int = Field(0, alias="holders")
    peaks: dict[str, tuple[float, float]] = Field(default_factory=dict)  # committed and an hour's burn, by budget

    # Discovery
    discovered_at: float = Field(0, alias="surveyed_at")
    config_digest: str = ""
    global_search_at: float = 0  # when the latest search for global tables ended
    global_search_after: str | None = None  # the name that a search under way has come to

    # Messages
    messaged_at: dict[str, float] = Field(default_factory=dict, alias="messaged")  # each table's last own message
    digested_at: float = 0
    storm_until: float = 0  # until then, news goes into digests
    budget_paged: tuple[str, float] | None = None  # the table that paged about the shared budget's end, and when

    @property
    def next_change_at(self) -> float:
        return max((claim.at + tuning.SECONDS_BETWEEN_CHANGES for claim in self.claims), default=0)

    @property
    def backlog_seconds(self) -> float:
        """How long a table might queue, were every raise to be undone at once."""
        return tuning.BACKLOG_FACTOR * tuning.SECONDS_BETWEEN_CHANGES * self.raised_tables

    def is_crowded(self, now: float) -> bool:
        """Whether so many tables are being changed that the timer should choose their order."""
        tables = {claim.table for claim in self.claims if claim.at > now - tuning.CROWDED_SECONDS}
        return len(tables) >= tuning.STORM_TABLES

    def is_timer_silent(self, now: float) -> bool:
        return self.timer_ran_at is not None and now > self.timer_ran_at + tuning.TIMER_SILENCE_SECONDS

    def left_usd(self, daily_budget_usd: float) -> float:
        return daily_budget_usd - self.committed_usd - sum(claim.usd for claim in self.claims if not claim.peak)

    def left_of_peak_usd(self, peak: PeakBudget) -> float:
        committed_usd, _ = self.peaks.get(peak.key, (0, 0))
        return peak.usd - committed_usd - sum(claim.usd for claim in self.claims if claim.peak == peak.key)


@dataclass(frozen=True)
class ProvisionedTotal:
    """The provisioned capacity of the whole account, as last measured."""

    units: Mapping[Direction, float]
    measured_at: float
    excluded_table: str | None = None  # an exact count leaves out the table in hand; an estimate leaves out none

    @property
    def is_exact(self) -> bool:
        return self.excluded_table is not None

    def units_with_claims(self, account: AccountState, direction: Direction) -> float:
        """The total, with the raises that are too recent to show in it."""
        since = self.measured_at - tuning.SETTLING_SECONDS
        unseen = [claim for claim in account.claims if claim.at > since and claim.table != self.excluded_table]
        return self.units[direction] + sum(claim.units.get(direction, 0) for claim in unseen)

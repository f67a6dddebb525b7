"""What all tables share: the agenda, the daily budget, the account's quota and the pace of changes."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from pydantic import ConfigDict, Field

from throttle_guard.core.config import Config, understood_config
from throttle_guard.core.stored import Stored
from throttle_guard.core.table import HOUR, MINUTE, Direction, Side

SECONDS_BETWEEN_CHANGES = 2  # DynamoDB admits about one a second; the rest is for deploys and auto scaling
ACCOUNT_QUOTA_SHARE = 0.8
LOOKAHEAD_SECONDS = 5 * MINUTE  # a budget ends this far ahead, so that a missed timer run does not pass it
WARNING_SECONDS = 30 * MINUTE  # ahead of a budget's end
STORM_TABLES = 5
STORM_SECONDS = 10 * MINUTE


class Exposure(Stored):
    """The most that a table can have cost by the time its raises are undone."""

    as_of: float = 0
    spent_usd: float = 0  # in the last 24 hours, with minutes not yet visible at full use
    extended_usd: float = 0
    usd_per_hour: float = 0  # at full use
    burn_usd_per_hour: float = 0  # as last metered
    undo_seconds: float = 0

    def usd(self, undone_from: float) -> float:
        """The charge to a daily budget, if the way back starts at `undone_from`."""
        hours = (undone_from - self.as_of + self.undo_seconds) / HOUR
        return max(0, self.spent_usd + self.usd_per_hour * hours - self.extended_usd)


class Entry(Stored):
    """A table's line on the agenda: all that the timer needs in order to choose whom to visit."""

    table: str
    due_at: float
    budget_ends_at: float | None = None  # at full use
    waiting: bool = False  # it has a change to make, and has not had its turn
    throttles_per_minute: float = 0
    throttled: list[Side] = Field(default_factory=list)
    incidents: int = 0
    outstanding: int = 0
    exposure: Exposure = Exposure()
    tripwires: list[tuple[Side, float]] = Field(default_factory=list)  # consumption worth a closer look


class Claim(Stored):
    """A change's share of what is shared. It counts until the agenda and the account's metrics show it."""

    table: str
    at: float
    usd: float = 0
    units: dict[Direction, int] = Field(default_factory=dict)


class Fleet(Stored):
    version: int = 0
    paused: bool = False
    patrolled_at: float | None = None
    removed_at: float | None = None  # when a stack was last deleted; a new one may have run since
    committed_usd: float = 0
    burn_usd_per_hour: float = 0
    holders: int = 0
    claims: list[Claim] = Field(default_factory=list)
    messaged: dict[str, float] = Field(default_factory=dict)  # when each table last had a message of its own
    digested_at: float = 0
    storm_until: float = 0
    surveyed_at: float = 0
    quotas: dict[Direction, tuple[int, int]] = Field(default_factory=dict)  # for a function that cannot read them
    config_digest: str = ""
    alarm_faults: dict[str, float] = Field(default_factory=dict)  # when each was last reported
    alarm_faults_since: dict[str, float] = Field(default_factory=dict)  # of those that last
    budget_warned_at: float = 0
    budget_paged: tuple[str, float] | None = None  # the table that paged about the shared budget's end, and when

    @property
    def next_change_at(self) -> float:
        return max((claim.at + SECONDS_BETWEEN_CHANGES for claim in self.claims), default=0)

    @property
    def backlog_seconds(self) -> float:
        """How long a table might queue, were every raise to be undone at once."""
        return 1.25 * SECONDS_BETWEEN_CHANGES * self.holders

    def is_crowded(self, now: float) -> bool:
        """Whether so many tables are being changed that the timer should choose their order."""
        return len({claim.table for claim in self.claims if claim.at > now - 1.5 * MINUTE}) >= STORM_TABLES

    def may_message(self, table: str, now: float) -> bool:
        """Whether `table` gets a message of its own. In a storm its news goes into a digest."""
        self.messaged = {name: at for name, at in self.messaged.items() if at > now - STORM_SECONDS}
        if self.storm_until <= now and len({*self.messaged, table}) > STORM_TABLES:
            self.storm_until = now + STORM_SECONDS
        if self.storm_until <= now:
            self.messaged[table] = now
        return self.storm_until <= now

    def may_page_about_budget(self, table: str, now: float) -> bool:
        """The first table that the shared budget ends for pages. Those that follow within the hour do not."""
        if self.budget_paged is None or now > self.budget_paged[1] + HOUR:
            self.budget_paged = table, now
        return self.budget_paged[0] == table

    def left_usd(self, daily_budget_usd: float) -> float:
        return daily_budget_usd - self.committed_usd - sum(claim.usd for claim in self.claims)

    def budget_ending_at(self, daily_budget_usd: float, now: float) -> float | None:
        """When the shared budget ends at the present rate of spend, if that is soon."""
        if not (self.holders and self.burn_usd_per_hour):
            return None
        seconds = max(0, self.left_usd(daily_budget_usd)) / self.burn_usd_per_hour * HOUR
        return now + seconds if seconds < WARNING_SECONDS else None

    def take_stock(self, agenda: list[Entry], now: float) -> None:
        self.patrolled_at = now
        self.committed_usd = sum(entry.exposure.usd(now + LOOKAHEAD_SECONDS) for entry in agenda)
        charged = [
            entry.exposure for entry in agenda if entry.exposure.usd(now + LOOKAHEAD_SECONDS)
        ]  # not to extensions
        self.burn_usd_per_hour = sum(exposure.burn_usd_per_hour for exposure in charged)
        self.holders = sum(entry.exposure.usd_per_hour > 0 for entry in agenda)
        written_at = {entry.table: entry.exposure.as_of for entry in agenda}
        for claim in self.claims:
            if written_at.get(claim.table, 0) >= claim.at or claim.at < now - 3 * MINUTE:
                claim.usd = 0  # the agenda has it by now, or it never will
        self.claims = [claim for claim in self.claims if claim.at > now - (30 if claim.units else 3) * MINUTE]


class Deployment(Stored):
    """What the command line needs to know of the stack."""

    account: str
    topics: dict[str, str]
    stored_config: dict[str, Any] = Field(alias="config")  # as JSON, since a later release may have more keys

    model_config = ConfigDict(serialize_by_alias=True)

    @property
    def config(self) -> Config:
        return understood_config(self.stored_config)


def over_budget(agenda: Iterable[Entry], daily_budget_usd: float, now: float) -> set[str]:
    """The tables that must give back now for the shared budget to hold: the biggest spenders first."""
    entries = sorted(agenda, key=lambda entry: (-entry.exposure.spent_usd, -entry.exposure.usd_per_hour))
    excess_usd = sum(entry.exposure.usd(now + LOOKAHEAD_SECONDS) for entry in entries) - daily_budget_usd
    tables = set()
    for entry in entries:
        saving_usd = entry.exposure.usd(now + LOOKAHEAD_SECONDS) - entry.exposure.usd(now)
        if excess_usd > 0 and saving_usd > 0:
            tables.add(entry.table)
            excess_usd -= saving_usd
    return tables


@dataclass(frozen=True)
class Account:
    """The account's provisioned capacity, as last measured."""

    units: Mapping[Direction, float]
    measured_at: float
    without: str | None = None  # the table that an exact count leaves out

    def units_with(self, claims: Iterable[Claim], direction: Direction) -> float:
        # A raise that splits partitions takes minutes to show.
        unseen = (c for c in claims if c.at > self.measured_at - 6 * MINUTE and c.table != self.without)
        return self.units[direction] + sum(claim.units.get(direction, 0) for claim in unseen)

"""What `advise` is asked, and what it finds, as data. Dollars are for a month, and rates are units a second."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import IntEnum, StrEnum
from typing import NamedTuple

from throttle_guard.core.config import Config
from throttle_guard.core.model.change import Change
from throttle_guard.core.model.table import Direction, Mode, SettingKind, Side
from throttle_guard_cli.connection import Place

LEAST_DAYS = 3  # fewer show neither a daily cycle, nor how much one day differs from the next
MOST_THROTTLED_SHARE = 0.0001  # settings hold if they throttle no more than this


class Question(NamedTuple):
    pattern: str | None  # a table's name or a glob; None for all tables
    days: int
    has_hook: bool = False
    config: Config | None = None  # replaces the deployed or the local configuration


class Protection(IntEnum):
    """What protects a table besides its own settings. Each level includes the level before."""

    NONE = 0
    GUARD = 1
    HOOK = 2


class Verdict(StrEnum):
    LEAVE = "leave"
    ON_DEMAND = "on-demand"
    PROVISIONED = "provisioned"
    RETUNE = "retune"  # other auto scaling, in the same mode
    PROTECT = "protect"  # the same settings, with the guard or the hook
    # The rest say why there is no verdict.
    IDLE = "idle"
    TOO_FEW_DAYS = "too-few-days"
    DELETED = "deleted"
    UNREADABLE = "unreadable"


class Scaling(NamedTuple):
    target_percent: int
    minimum: int


class Settings(NamedTuple):
    """The owner's settings, with these differences."""

    mode: Mode | None = None  # None for today's settings, untouched
    scalings: Mapping[Side, Scaling] = {}


class Candidate(NamedTuple):
    settings: Settings
    protection: Protection
    usd: float
    throttled_share: float
    holds: bool  # it throttles next to nothing, besides what the owner's maximums turn away


class Needs(NamedTuple):
    """The guard that the advised settings count on."""

    profile: str
    has_hook: bool
    max_extra_usd_per_hour: float
    max_extra_usd_per_day: float
    has_room: bool  # whether the profile's own budgets are that large

    @property
    def budgets(self) -> dict[str, float]:
        """By their keys in a profile."""
        return {key: getattr(self, key) for key in ("max_extra_usd_per_hour", "max_extra_usd_per_day")}


class Headroom(NamedTuple):
    """How far one side of an on-demand table can jump."""

    side: Side
    limit: SettingKind  # the first limit that a jump reaches
    limit_units: int
    jump: tuple[float, float] | None = None  # the largest, from and to; None if the minutes were not read
    warm_units: int | None = None  # the warm throughput for twice the jump; None if the table has enough
    warm_usd: float = 0  # the one-off price of that pre-warm
    commands: Sequence[str] = ()  # the commands for that pre-warm


class Failover(NamedTuple):
    """Whether one Region of a global table could serve a side's reads for all of them."""

    region: str
    side: Side
    needed_units: float
    limit: SettingKind
    limit_units: int
    enough_units: int  # a limit that would be enough

    @property
    def can_carry(self) -> bool:
        return self.needed_units <= self.limit_units


class TargetChange(NamedTuple):
    """A change to a scaling policy's target utilization. The guard never changes a target, so it is not a Setting."""

    side: Side
    old_percent: float | None
    new_percent: int


@dataclass(frozen=True)
class Difference:
    """What the owner has to change."""

    changes: Sequence[Change] = ()
    targets: Sequence[TargetChange] = ()
    code: Mapping[str, str] = field(default_factory=dict)  # by dialect
    commands: Sequence[str] = ()


@dataclass(frozen=True)
class Advice:
    table: str
    verdict: Verdict
    mode: Mode | None = None  # the owner's, today
    regions: Sequence[str] = ()  # of a global table
    days: float = 0  # of metrics behind the advice
    is_rough: bool = False  # it was priced by the hour, in the first pass
    today: Candidate | None = None
    on_demand_usd: float | None = None
    advised: Candidate | None = None  # None if there is no verdict
    candidates: Sequence[Candidate] = ()
    needs: Needs | None = None
    difference: Difference = Difference()
    higher_maximums: Sequence[Change] = ()  # to serve the load that the owner's maximums throttle
    headroom: Sequence[Headroom] = ()
    failovers: Sequence[Failover] = ()
    added_units: Mapping[Direction, float] = field(default_factory=dict)  # to the account's provisioned total, at most
    recorded_throttled_share: float = 0  # by CloudWatch, if no throttle was a retry
    lasting_throttled_share: float = 0  # the part of the recorded share that no advised setting is known to end
    notes: Sequence[str] = ()

    @property
    def advised_throttled_share(self) -> float | None:
        return self.advised.throttled_share + self.lasting_throttled_share if self.advised else None

    @property
    def saving_usd(self) -> float:
        return self.today.usd - self.advised.usd if self.today and self.advised else 0


@dataclass(frozen=True)
class AccountAdvice:
    """The advice for one account and Region."""

    place: Place
    since: float
    until: float
    tables: Sequence[Advice]
    metrics_read: int
    notes: Sequence[str]


def in_order(advice: Advice) -> tuple[bool, float, float, str]:
    """A sort key: tables to change come first, then the largest saving, and then the highest cost."""
    return (
        advice.advised in (None, advice.today),
        -advice.saving_usd,
        -(advice.today.usd if advice.today else 0),
        advice.table,
    )

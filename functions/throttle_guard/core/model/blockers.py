"""The reasons why the guard does not make a change. `notify/wording/blockers.py` puts them into words."""

from dataclasses import dataclass
from enum import Enum, StrEnum, auto
from typing import ClassVar

from throttle_guard.core.config import RemedyName
from throttle_guard.core.model.change import Change
from throttle_guard.core.model.table import Side


class Budget(Enum):
    HOURLY = auto()  # the profile's max_extra_usd_per_hour
    DAILY = auto()  # the profile's max_extra_usd_per_day
    SHARED = auto()  # daily_budget_usd, for all tables together
    PEAK = auto()  # a known peak's budget_usd, for its tables together


class Cap(Enum):
    """What can stop a raise, apart from a budget."""

    TABLE_QUOTA = auto()
    ACCOUNT_QUOTA = auto()
    ACCOUNT_TOTAL_UNKNOWN = auto()
    WARM_THROUGHPUT = auto()
    RAISE_FACTOR = auto()  # the profile's max_raise_factor
    PEER_MAXIMUM = auto()  # the writes that another Region of a global table can follow
    PEER_QUOTA = auto()


class ReportOnly(StrEnum):
    """Why the guard leaves a change to a global table to a person."""

    NOT_OPTED_IN = "not-opted-in"
    KIND = "kind"  # it is strongly consistent, multi-account or legacy
    MODE = "mode"
    CAPACITY = "capacity"  # only UpdateTable could set it, or bring it down again
    MAXIMUMS_DIFFER = "maximums-differ"
    WARM = "warm"
    QUOTA = "quota"


@dataclass(frozen=True, kw_only=True)
class Blocker:
    name: ClassVar[str]
    can_be_done_by_hand: ClassVar[bool] = False  # whether to give a person the commands for `would`

    side: Side | None = None
    would: tuple[Change, ...] = ()  # what the guard would have done
    retry_at: float | None = None

    @property
    def code(self) -> str:
        """Its public name, which also tells a repeat from news."""
        return self.name

    @property
    def is_lifted_by_extend(self) -> bool:
        """Whether `throttle-guard extend` would remove it."""
        return False


class NoRemedy(Blocker):
    name = "no-remedy"


class LoweredByPerson(Blocker):
    name = "hands-off"


@dataclass(frozen=True, kw_only=True)
class GlobalTable(Blocker):
    name, can_be_done_by_hand = "global", True
    why: ReportOnly = ReportOnly.NOT_OPTED_IN

    @property
    def code(self) -> str:
        return self.name if self.why == ReportOnly.NOT_OPTED_IN else f"{self.name}-{self.why}"


@dataclass(frozen=True, kw_only=True)
class InRegion(Blocker):
    """The reason lies in another Region of a global table."""

    region: str


class LeftToPeer(InRegion):
    name = "left-to-peer"  # whose guard will make the change


class NotTheHome(InRegion):
    name, can_be_done_by_hand = "not-home", True  # and no guard is at work there


class PeakUnknownToHome(InRegion):
    name, can_be_done_by_hand = "peak-not-in-home", True


class HeldByPeer(InRegion):
    name = "held-by-peer"  # whose guard has raised a maximum, and will raise no further


class ReplicaComingOrGoing(InRegion):
    name = "replica-changing"


class ReplicaUnreadable(InRegion):
    name, can_be_done_by_hand = "replica-unreadable", True


class Paused(Blocker):
    name, can_be_done_by_hand = "paused", True


class TimerSilent(Blocker):
    name, can_be_done_by_hand = "no-timer", True


@dataclass(frozen=True, kw_only=True)
class NotInProfile(Blocker):
    name, can_be_done_by_hand = "profile", True
    remedy: RemedyName

    @property
    def code(self) -> str:
        return f"{self.name}-{self.remedy}"


class BudgetSpent(Blocker):
    name = "budget-ended"

    @property
    def is_lifted_by_extend(self) -> bool:
        return True


@dataclass(frozen=True, kw_only=True)
class RaiseCapped(Blocker):
    """A raise stops short of the demand."""

    name = "bound"
    cap: Cap | Budget
    demand_units: float
    most_units: float

    @property
    def is_lifted_by_extend(self) -> bool:
        return isinstance(self.cap, Budget) or self.cap == Cap.RAISE_FACTOR

    @property
    def code(self) -> str:
        return "budget" if self.cap in (Budget.DAILY, Budget.SHARED, Budget.PEAK) else self.name


@dataclass(frozen=True, kw_only=True)
class SwitchOverBudget(Blocker):
    name = "switch-budget"
    budget: Budget

    @property
    def is_lifted_by_extend(self) -> bool:
        return True


@dataclass(frozen=True, kw_only=True)
class SwitchTooSoon(Blocker):
    name = "24-hour-rule"
    retry_at: float
    switches: int  # in the last 24 hours


@dataclass(frozen=True, kw_only=True)
class SwitchUntimely(Blocker):
    """A scheduled action or a known peak is about to need the table provisioned."""

    name = "switch-untimely"
    needed_at: float


@dataclass(frozen=True, kw_only=True)
class DecreasesUsedUp(Blocker):
    name = "decreases"
    retry_at: float
    change: Change


class CannotRestore(Blocker):
    """The changes in `would` cannot be made until a person does something."""


class TableIsOnDemand(CannotRestore):
    name = "left-on-demand"


class MaximumBelowMinimum(CannotRestore):
    name = "left-above-minimum"


@dataclass(frozen=True, kw_only=True)
class TableIsGlobal(CannotRestore):
    name, can_be_done_by_hand = "left-global", True
    why: ReportOnly = ReportOnly.NOT_OPTED_IN


@dataclass(frozen=True, kw_only=True)
class CopiedToReplica(CannotRestore):
    """The changes in `would` are for that Region."""

    name, can_be_done_by_hand = "left-in-replica", True
    region: str

    @property
    def code(self) -> str:
        return f"{self.name}-{self.region}"


class GainedVectorIndex(CannotRestore):
    name = "left-vector-index"


class OwnerSetMaximum(CannotRestore):
    name = "left-owners-maximum"


# These stand in the way of a known peak.


class NoSuchTable(Blocker):
    name = "no-table"


class NoUsualLoad(Blocker):
    name = "no-usual-load"


class UsualLoadUnread(Blocker):
    name = "usual-load-unread"


@dataclass(frozen=True, kw_only=True)
class NoSuchIndex(Blocker):
    name = "no-index"
    index: str


@dataclass(frozen=True, kw_only=True)
class PeakOverQuota(Blocker):
    name = "peak-quota"
    quota_units: int


@dataclass(frozen=True, kw_only=True)
class PeakOverBudget(Blocker):
    name = "peak-budget"
    budget: Budget
    usd: float

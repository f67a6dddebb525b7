"""The reasons why the guard does not make a change. `notify/wording/blockers.py` puts them into words."""

from dataclasses import dataclass
from enum import Enum, auto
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


class GlobalTable(Blocker):
    name, can_be_done_by_hand = "global", True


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


class GainedReplica(CannotRestore):
    name, can_be_done_by_hand = "left-global", True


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

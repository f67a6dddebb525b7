"""Decisions as data: what a side needs, what to change for it, and why not."""

from dataclasses import dataclass, field
from enum import StrEnum

from throttle_guard.core.config import Remedy
from throttle_guard.core.stored import Stored
from throttle_guard.core.table import Setting, Side, Value


class Cause(StrEnum):
    ON_DEMAND_MAXIMUM = "on-demand-maximum"
    PROVISIONED_CAPACITY = "provisioned-capacity"
    AUTO_SCALING_LAG = "auto-scaling-lag"
    AUTO_SCALING_MAXIMUM = "auto-scaling-maximum"
    AUTO_SCALING_BLOCKED = "auto-scaling-blocked"
    MICRO_BURST = "micro-burst"
    COLD_PARTITIONS = "cold-partitions"
    HOT_KEY = "hot-key"
    TABLE_QUOTA = "table-quota"
    ACCOUNT_QUOTA = "account-quota"
    UNKNOWN = "unknown"


class Motive(StrEnum):
    THROTTLE = "throttle"
    HINT = "hint"
    FORECAST = "forecast"
    PEAK = "peak"
    PRICE = "price"
    SWITCH = "switch"  # a minimum goes back just before a switch
    TRIM = "trim"
    QUIET = "quiet"
    BUDGET = "budget"
    REQUEST = "request"  # a person's `restore`
    HARM = "harm"  # a switch holds back a load that the owner's settings serve


@dataclass(frozen=True)
class Need:
    """`side` has to serve `units` a second, and `remedies` are those that could help."""

    side: Side
    units: float
    motive: Motive
    remedies: tuple[Remedy, ...]
    reason: str
    cause: Cause | None = None


class Change(Stored, frozen=True):
    setting: Setting
    old: Value
    new: Value
    motive: Motive
    reason: str = ""
    one_off_usd: float = 0

    @property
    def is_giving_back(self) -> bool:
        return self.motive not in (Motive.THROTTLE, Motive.HINT, Motive.FORECAST, Motive.PEAK, Motive.PRICE)

    @property
    def wait_key(self) -> str:
        """A refusal by AWS holds up only the same change of the same setting."""
        knob, index, direction = self.setting
        return f"{'restore' if self.is_giving_back else 'raise'} {knob} {direction}" + (f" {index}" if index else "")


@dataclass(frozen=True)
class Refusal:
    """Something that the guard will not do, or not yet. `code` tells a repeat from news."""

    code: str
    reason: str
    side: Side | None = None
    would: tuple[Change, ...] = ()
    retry_at: float | None = None
    by_hand: bool = False  # whether to give the commands that make `would` happen


class Wish(Stored, frozen=True):
    """Why a table should be on demand."""

    at: float
    motive: Motive
    reason: str
    side: Side


@dataclass
class Plan:
    changes: list[Change] = field(default_factory=list)
    refusals: list[Refusal] = field(default_factory=list)
    needs: list[Need] = field(default_factory=list)
    wish: Wish | None = None  # behind the changes that lead to a switch

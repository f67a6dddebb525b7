"""A change to a setting: its cause, its motive, and the ways in which AWS can fail it."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum, StrEnum, auto

from throttle_guard.core.model.stored import Stored
from throttle_guard.core.model.table import Setting, Side, Value, is_lower


class Cause(StrEnum):
    """Why a side is throttled. docs/reference/remedies.md gives the evidence for each."""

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

    @property
    def no_limit_is_known_to_help(self) -> bool:
        return self in (Cause.HOT_KEY, Cause.UNKNOWN)


class Motive(StrEnum):
    """Why the guard makes a change."""

    # To raise
    THROTTLE = "throttle"  # the metrics show throttling
    CLIENT_REPORT = "hint"  # the client hook reports it
    FORECAST = "forecast"
    PEAK = "peak"
    PRICE = "price"  # being ready for another surge, with capacity or on demand, is worth its price
    # To give back
    BEFORE_SWITCH = "switch"  # a scaling minimum cannot be restored once the table is on demand
    TRIM = "trim"  # the load, or the hourly budget, no longer allows all of a raise
    QUIET = "quiet"  # the load fits the owner's settings again
    BUDGET = "budget"
    REQUEST = "request"  # a person ran `restore`
    HARM = "harm"  # staying on demand would take away something that the owner's settings give


RAISING_MOTIVES = (Motive.THROTTLE, Motive.CLIENT_REPORT, Motive.FORECAST, Motive.PEAK, Motive.PRICE)


class Change(Stored, frozen=True):
    setting: Setting
    old: Value
    new: Value
    motive: Motive
    reason: str = ""
    one_off_usd: float = 0

    @property
    def is_giving_back(self) -> bool:
        return self.motive not in RAISING_MOTIVES

    @property
    def retry_key(self) -> str:
        return retry_key(self.setting, is_giving_back=self.is_giving_back)


def retry_key(setting: Setting, *, is_giving_back: bool) -> str:
    """The key under which AWS's refusals are remembered, so that one holds up only the same change of one setting."""
    words = ["restore" if is_giving_back else "raise", setting.kind, str(setting.direction)]
    return " ".join([*words, setting.index] if setting.index else words)


def new_values(changes: Iterable[Change]) -> dict[Setting, Value]:
    return {change.setting: change.new for change in changes}


def highest_for_each_setting(changes: Iterable[Change]) -> list[Change]:
    """A call can carry only one value for a setting."""
    highest: dict[Setting, Change] = {}
    for change in changes:
        if change.setting not in highest or is_lower(highest[change.setting].new, change.new):
            highest[change.setting] = change
    return list(highest.values())


class SwitchIntent(Stored, frozen=True):
    """The decision to switch a table to on-demand, which takes several calls."""

    at: float
    motive: Motive
    reason: str
    side: Side  # whose load it is for


class Fault(Enum):
    UNKNOWN = auto()  # no answer, or a server error: the call may have taken effect
    PASSING = auto()  # read again, and try again
    LATER = auto()  # a daily allowance is used up
    ALREADY_REQUESTED = auto()  # a request for this quota is already open
    DENIED = auto()
    REFUSED = auto()

    @property
    def passes_by_itself(self) -> bool:
        return self in (Fault.UNKNOWN, Fault.PASSING, Fault.LATER)


@dataclass(frozen=True)
class Failure:
    fault: Fault
    message: str  # in AWS's words
    fix: str = ""  # what a person can do about a denied call

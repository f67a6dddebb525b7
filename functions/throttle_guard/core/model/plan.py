"""The result of planning: what to change, and the reasons why the guard does not change more."""

from dataclasses import dataclass, field
from enum import Enum, StrEnum, auto

from throttle_guard.core.config import RemedyName
from throttle_guard.core.model.change import Change, SwitchIntent
from throttle_guard.core.model.floor import Floor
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


class Obstacle(StrEnum):
    """The values are public: `check` prints them."""

    # To a raise
    NO_REMEDY = "no-remedy"
    NOT_IN_PROFILE = "profile"
    PAUSED = "paused"
    LOWERED_BY_PERSON = "hands-off"
    TIMER_SILENT = "no-timer"
    BUDGET_SPENT = "budget-ended"
    RAISE_CAPPED = "bound"
    SWITCH_OVER_BUDGET = "switch-budget"
    SWITCH_TOO_SOON = "24-hour-rule"
    SWITCH_UNTIMELY = "switch-untimely"  # a scheduled action or a known peak is about to need the table provisioned
    GLOBAL_TABLE = "global"
    # To a raise, in the blocker's `region`
    LEFT_TO_PEER = "left-to-peer"  # the guard there will make the change
    NOT_THE_HOME = "not-home"  # that Region is, and no guard is known to be at work there
    PEAK_UNKNOWN_TO_HOME = "peak-not-in-home"
    HELD_BY_PEER = "held-by-peer"  # the guard there has raised a maximum, and will raise no further
    REPLICA_COMING_OR_GOING = "replica-changing"
    REPLICA_UNREADABLE = "replica-unreadable"
    # To a restore
    DECREASES_USED_UP = "decreases"
    TABLE_IS_ON_DEMAND = "left-on-demand"
    MAXIMUM_BELOW_MINIMUM = "left-above-minimum"
    TABLE_IS_GLOBAL = "left-global"
    COPIED_TO_REPLICA = "left-in-replica"  # the changes in `would` are for the blocker's `region`
    GAINED_VECTOR_INDEX = "left-vector-index"
    OWNER_SET_MAXIMUM = "left-owners-maximum"
    # To a known peak
    NO_SUCH_TABLE = "no-table"
    NO_SUCH_INDEX = "no-index"
    NO_USUAL_LOAD = "no-usual-load"
    USUAL_LOAD_UNREAD = "usual-load-unread"
    PEAK_OVER_QUOTA = "peak-quota"
    PEAK_OVER_BUDGET = "peak-budget"

    @property
    def leaves_a_raise(self) -> bool:
        """Whether a restore cannot be made until a person does something."""
        return self.startswith("left-") and self != Obstacle.LEFT_TO_PEER


@dataclass(frozen=True)
class Blocker:
    obstacle: Obstacle
    side: Side | None = None
    would: tuple[Change, ...] = ()  # what the guard would have done
    retry_at: float | None = None
    region: str = ""  # another of a global table's, if the obstacle lies there
    remedy: RemedyName | None = None  # that the profile lacks
    why: ReportOnly | None = None  # on a global table
    cap: Cap | Budget | None = None  # that a raise, a switch or a peak would pass
    needed_units: float = 0
    allowed_units: float = 0
    needed_usd: float = 0  # by a peak

    @property
    def code(self) -> str:
        """Its public name, which also tells a repeat from news."""
        if self.obstacle == Obstacle.RAISE_CAPPED and self.cap in (Budget.DAILY, Budget.SHARED, Budget.PEAK):
            return "budget"
        details = {
            Obstacle.NOT_IN_PROFILE: self.remedy,
            Obstacle.GLOBAL_TABLE: None if self.why == ReportOnly.NOT_OPTED_IN else self.why,
            Obstacle.COPIED_TO_REPLICA: self.region,
        }
        return "-".join(filter(None, (self.obstacle, details.get(self.obstacle))))


@dataclass
class Plan:
    """What is worth doing to a table now, most pressing first, and what stands in the way."""

    changes: list[Change] = field(default_factory=list)
    blockers: list[Blocker] = field(default_factory=list)
    switch_intent: SwitchIntent | None = None  # if the changes lead to a switch to on-demand
    floors: list[Floor] = field(default_factory=list)  # that it was made for
    later: list[float] = field(default_factory=list)  # when the changes that have to wait fall due

    def add(self, other: "Plan") -> None:
        self.changes += other.changes
        self.blockers += other.blockers
        self.switch_intent = other.switch_intent or self.switch_intent
        self.later += other.later

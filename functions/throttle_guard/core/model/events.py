"""What the guard has to tell people, as data.

Each event says what it is called, how grave it is and how often it may be repeated. `notify/notifier.py` applies
those rules, and `notify/wording` puts the event into words.
"""

import math
from dataclasses import dataclass
from enum import Enum, StrEnum, auto
from typing import NamedTuple

from throttle_guard.core.config import Peak
from throttle_guard.core.durations import DAY, HOUR
from throttle_guard.core.model.account import AgendaEntry
from throttle_guard.core.model.change import Change, Failure, Fault, Motive
from throttle_guard.core.model.condition import Condition
from throttle_guard.core.model.history import Routine
from throttle_guard.core.model.plan import Blocker, Budget, Obstacle
from throttle_guard.core.model.state import GivenBack, Incident, Override, Severity, TableState
from throttle_guard.core.model.table import QUOTAS, Direction, Mode, ScheduledAction, Setting, SettingKind, Side, Value


class EventName(StrEnum):
    """The `event` attribute of a message. docs/reference/messages.md says what each means."""

    THROTTLED = "throttled"
    REDIAGNOSED = "rediagnosed"
    RECOVERED = "recovered"
    RAISED = "raised"
    SWITCHED = "switched"
    TRIMMED = "trimmed"
    RESTORED = "restored"
    QUOTA_REQUESTED = "quota-requested"
    REFUSED = "refused"
    STUCK = "stuck"
    BUDGET_ENDING = "budget-ending"
    BUDGET_ENDED = "budget-ended"
    OVERRIDDEN = "overridden"
    LOWERED = "lowered"
    LEFT = "left"
    GONE = "gone"
    FAILED = "failed"
    UNCONFIRMED = "unconfirmed"
    PEAK_UNMET = "peak-unmet"
    REPLICA_LAGGING = "replica-lagging"
    ALARM_FAULT = "alarm-fault"
    HOT_KEYS = "hot-keys"
    ADVICE = "advice"
    INSTRUCTION = "instruction"
    REMOVED = "removed"


BUDGET_ENDING = Condition("budget-ending", 6 * HOUR)
PAUSED_RAISE = Condition("paused-raise", DAY)
TABLE_UNREADABLE = Condition("unreadable", DAY)
ON_DEMAND_ADVICE = Condition("on-demand", 7 * DAY)


class Event:
    @property
    def name(self) -> EventName:
        raise NotImplementedError

    @property
    def severity(self) -> Severity:
        return Severity.INFO

    @property
    def condition(self) -> Condition | None:
        """Without one, the event is told every time."""
        return None

    @property
    def silences(self) -> Condition | None:
        """Another event that this one makes needless."""
        return None


# Incidents


@dataclass(frozen=True)
class IncidentEvent(Event):
    incident: Incident


class IncidentOpened(IncidentEvent):
    name, severity = EventName.THROTTLED, Severity.WARNING


class CauseChanged(IncidentEvent):
    name, severity = EventName.REDIAGNOSED, Severity.WARNING

    @property
    def condition(self) -> Condition:
        return Condition(f"{self.incident.id} {self.incident.cause}", DAY)


class ThrottledAfterCut(IncidentEvent):
    """Throttling that had ended is back, because a limit was lowered. Auto scaling may do that after every run."""

    name, severity = EventName.THROTTLED, Severity.WARNING

    @property
    def condition(self) -> Condition:
        return Condition(f"{self.incident.id} again", DAY)


class Recovered(IncidentEvent):
    name = EventName.RECOVERED


@dataclass(frozen=True)
class NeedsPerson(IncidentEvent):
    """A serious share of demand is lost, and no help is coming."""

    severity = Severity.PAGE
    blockers: tuple[Blocker, ...]
    failing: tuple[Change, ...]  # what the guard wants to do, and AWS refuses
    is_stuck: bool  # a raise is in place, and nothing explains why it has not helped

    @property
    def name(self) -> EventName:
        return EventName.STUCK if self.is_stuck else EventName.REFUSED


# The guard's changes


@dataclass(frozen=True)
class ChangeMade(Event):
    call: tuple[Change, ...]

    @property
    def severity(self) -> Severity:
        """A pre-warm can make Terraform replace the table."""
        return Severity.WARNING if self.call[0].setting.kind == SettingKind.WARM else Severity.INFO

    @property
    def name(self) -> EventName:
        first = self.call[0]
        if first.setting.kind in QUOTAS:
            return EventName.QUOTA_REQUESTED
        if first.new == Mode.ON_DEMAND:
            return EventName.SWITCHED
        if first.motive == Motive.TRIM:
            return EventName.TRIMMED
        return EventName.RESTORED if first.is_giving_back else EventName.RAISED


@dataclass(frozen=True)
class ChangeNotInEffect(Event):
    """AWS never answered the call, and the table does not show it."""

    name = EventName.UNCONFIRMED
    change: Change


@dataclass(frozen=True)
class ChangeFailed(Event):
    name = EventName.FAILED
    call: tuple[Change, ...]
    failure: Failure
    needs_person: bool
    unhelped: Incident | None = None  # the throttling that the call was to end

    @property
    def severity(self) -> Severity:
        return Severity.PAGE if self.needs_person else Severity.WARNING

    @property
    def condition(self) -> Condition:
        return change_failed(self.call[0].retry_key, self.failure.fault, self.severity)


def change_failed(retry_key: str, fault: Fault, severity: Severity) -> Condition:
    return Condition(f"{retry_key} {fault.name} {severity}", DAY)


@dataclass(frozen=True)
class QuotaRequestOpen(Event):
    name = EventName.QUOTA_REQUESTED
    change: Change

    @property
    def condition(self) -> Condition:
        return change_failed(self.change.retry_key, Fault.ALREADY_REQUESTED, Severity.PAGE)


class InsightsFailed(Event):
    name, severity = EventName.FAILED, Severity.WARNING


@dataclass(frozen=True)
class Blocked(Event):
    name, severity = EventName.REFUSED, Severity.WARNING
    blocker: Blocker
    incident: Incident | None
    is_in_page: bool = False  # a NeedsPerson tells of it

    @property
    def condition(self) -> Condition:
        return Condition(f"{self.blocker.code} {self.incident.id}", DAY) if self.incident else self.silences

    @property
    def silences(self) -> Condition:
        return Condition(self.blocker.code, DAY)


@dataclass(frozen=True)
class NotRestored(Event):
    name = EventName.LEFT
    blocker: Blocker

    @property
    def severity(self) -> Severity:
        """Capacity that is left on an on-demand table costs nothing."""
        return Severity.WARNING if self.blocker.obstacle == Obstacle.TABLE_IS_ON_DEMAND else Severity.PAGE

    @property
    def condition(self) -> Condition:
        changes = " ".join(f"{change.retry_key} {change.old} {change.new}" for change in self.blocker.would)
        return Condition(f"{self.blocker.code} {changes}", DAY if self.severity == Severity.PAGE else 7 * DAY)


# Other people's changes


@dataclass(frozen=True)
class PersonChanged(Event):
    name = EventName.OVERRIDDEN
    setting: Setting
    guards_value: Value
    new_value: Value
    action: ScheduledAction | None = None  # if it was their schedule


@dataclass(frozen=True)
class PersonLowered(Event):
    name, severity = EventName.LOWERED, Severity.PAGE
    setting: Setting
    guards_value: Value
    new_value: Value
    sides: tuple[Side, ...]


@dataclass(frozen=True)
class FigureCameBack(Event):
    """Someone has set a figure that the guard had given back, as a tool does that puts back what it has noted."""

    name, severity = EventName.OVERRIDDEN, Severity.WARNING
    figure: GivenBack


@dataclass(frozen=True)
class DeletedWhileRaised(Event):
    setting: Setting
    guards_value: Value
    owners_value: Value
    left_in: tuple[str, ...] = ()  # the other Regions, if only this replica of a global table went, and they share it
    has_target: bool = False  # a scaling target that still has the guard's value, since it can outlive its table

    @property
    def is_left_behind(self) -> bool:
        return bool(self.left_in) or self.has_target

    @property
    def name(self) -> EventName:
        return EventName.LEFT if self.is_left_behind else EventName.GONE

    @property
    def severity(self) -> Severity:
        return Severity.PAGE if self.is_left_behind else Severity.INFO


class Author(NamedTuple):
    """Who gave an instruction, and why."""

    by: str | None = None  # an ARN
    reason: str | None = None


UNKNOWN_AUTHOR = Author()


class InstructionKind(Enum):
    PAUSE = auto()
    PAUSE_ALL = auto()
    RESUME = auto()
    RESUME_ALL = auto()
    MUTE = auto()
    UNMUTE = auto()
    EXTEND = auto()
    APPROVE = auto()
    KEEP = auto()
    RESTORE = auto()


@dataclass(frozen=True)
class Instruction(Event):
    """A person ran a command."""

    name = EventName.INSTRUCTION
    kind: InstructionKind
    until: float = 0  # of a mute, a pause or an extension
    usd: float = 0  # of an extension
    usd_per_hour: float = 0  # of an extension that lasts `until`
    author: Author = UNKNOWN_AUTHOR

    @property
    def severity(self) -> Severity:
        return Severity.WARNING if self.kind == InstructionKind.PAUSE_ALL else Severity.INFO


class PauseEnded(Event):
    """The time of a pause is up, for one table or for all."""

    name = EventName.INSTRUCTION


# Money


@dataclass(frozen=True)
class BudgetEnding(Event):
    name, condition = EventName.BUDGET_ENDING, BUDGET_ENDING
    at: float
    budget: Budget = Budget.DAILY
    holds: bool = False  # the profile will keep what is in place

    @property
    def severity(self) -> Severity:
        return Severity.WARNING if self.holds else Severity.PAGE


@dataclass(frozen=True)
class BudgetEnded(Event):
    name, silences = EventName.BUDGET_ENDED, PAUSED_RAISE
    budget: Budget
    raised_sides: tuple[Side, ...]  # the first of each group that has a raise in place
    holds: bool = False  # the profile keeps them
    is_harmless: bool = False  # the load is served all the same

    @property
    def severity(self) -> Severity:
        return Severity.INFO if self.is_harmless else Severity.PAGE


@dataclass(frozen=True)
class RaiseKeptByPause(Event):
    name, condition = EventName.LEFT, PAUSED_RAISE
    is_over_budget: bool

    @property
    def severity(self) -> Severity:
        return Severity.PAGE if self.is_over_budget else Severity.WARNING


# Warnings and advice


@dataclass(frozen=True)
class TableUnreadable(Event):
    name, severity, condition = EventName.FAILED, Severity.PAGE, TABLE_UNREADABLE
    failure: Failure
    outstanding: tuple[Override, ...]


class MetricsUnreadable(Event):
    name, severity, condition = EventName.FAILED, Severity.PAGE, Condition("blind", DAY, may_pass=True)


@dataclass(frozen=True)
class PeerUnreadable(Event):
    name = EventName.FAILED
    region: str
    failure: Failure
    keeps_a_raise: bool  # of a maximum, which may be needed in that Region

    @property
    def severity(self) -> Severity:
        return Severity.PAGE if self.keeps_a_raise else Severity.WARNING

    @property
    def condition(self) -> Condition:
        return Condition(f"unreadable {self.region} {self.severity}", DAY, may_pass=True)


@dataclass(frozen=True)
class ReplicaLagging(Event):
    """A raise lets in more writes than another Region takes."""

    name, severity = EventName.REPLICA_LAGGING, Severity.PAGE
    region: str
    seconds: float

    @property
    def condition(self) -> Condition:
        return Condition(f"lagging {self.region}", HOUR)


@dataclass(frozen=True)
class PeakUnmet(Event):
    name = EventName.PEAK_UNMET
    peak: Peak
    start: float
    blockers: tuple[Blocker, ...]
    is_soon: bool
    seconds_to_end: float

    @property
    def is_pressing(self) -> bool:
        """A glob may well match an idle table, and the peak may be another account's. Neither wakes anybody."""
        harmless = (Obstacle.NO_USUAL_LOAD, Obstacle.NO_SUCH_TABLE)
        return self.is_soon and any(blocker.obstacle not in harmless for blocker in self.blockers)

    @property
    def severity(self) -> Severity:
        return Severity.PAGE if self.is_pressing else Severity.WARNING

    @property
    def condition(self) -> Condition:
        """It is told when it is first known, and once more if nothing has been done by the day before."""
        return Condition(f"peak {self.peak.model_dump_json()} {self.is_pressing}", max(7 * DAY, self.seconds_to_end))


@dataclass(frozen=True)
class RaiseLooksPermanent(Event):
    name, severity, condition = EventName.ADVICE, Severity.WARNING, Condition("keep", DAY)
    since: float
    values: tuple[tuple[Setting, Value], ...]  # for the table's own code


@dataclass(frozen=True)
class ReportsIgnored(Event):
    """The client hook's reports have proved false more than once."""

    name, severity, condition = EventName.ADVICE, Severity.WARNING, Condition("false reports", DAY)
    until: float


@dataclass(frozen=True)
class RoutineLearned(Event):
    name = EventName.ADVICE
    side: Side
    routine: Routine
    next_at: float

    @property
    def condition(self) -> Condition:
        """A routine's period and time move a little with each run, and a table's indexes share its writes."""
        period, index = self.routine.period_seconds, self.side.index if self.side.direction == Direction.READ else None
        part_of_day = round(self.next_at % DAY / (4 * HOUR)) if period >= DAY else 0
        return Condition(f"routine {self.side.direction} {index} {round(math.log2(period))} {part_of_day}", 30 * DAY)


@dataclass(frozen=True)
class HotKeysFound(IncidentEvent):
    name = EventName.HOT_KEYS
    shares: tuple[float, ...]  # of the throttled requests, worst key first

    @property
    def condition(self) -> Condition:
        return hot_keys_found(self.incident)


def hot_keys_found(incident: Incident) -> Condition:
    return Condition(f"{incident.id} keys", DAY)


@dataclass(frozen=True)
class OnDemandCheaper(Event):
    name, condition = EventName.ADVICE, ON_DEMAND_ADVICE
    hours: int  # of load that were priced
    on_demand_usd_per_month: float
    provisioned_usd_per_month: float


# The guard as a whole


@dataclass(frozen=True)
class AlarmFault(Event):
    name = EventName.ALARM_FAULT
    alarm: str
    state: str
    is_only_partial_data: bool

    @property
    def severity(self) -> Severity:
        return Severity.WARNING if self.is_only_partial_data else Severity.PAGE

    @property
    def condition(self) -> Condition:
        return Condition(f"{self.alarm} {self.severity}", DAY, may_pass=True)


@dataclass(frozen=True)
class SharedBudgetEnding(Event):
    name, severity, condition = EventName.BUDGET_ENDING, Severity.PAGE, BUDGET_ENDING
    at: float
    budget_usd: float
    burn_usd_per_hour: float
    spenders: tuple[AgendaEntry, ...]  # the biggest first


@dataclass(frozen=True)
class GuardRemoved(Event):
    name = EventName.REMOVED
    left_in_place: tuple[TableState, ...]
    is_list_complete: bool

    @property
    def needs_person(self) -> bool:
        return bool(self.left_in_place) or not self.is_list_complete

    @property
    def severity(self) -> Severity:
        return Severity.PAGE if self.needs_person else Severity.WARNING

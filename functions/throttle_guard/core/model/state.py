"""What the ledger remembers about one table."""

from enum import Enum, StrEnum, auto
from typing import NamedTuple

from pydantic import Field

from throttle_guard.core.durations import HOUR
from throttle_guard.core.model.account import PeakBudget, if_paying
from throttle_guard.core.model.change import Cause, Change, Motive, SwitchIntent
from throttle_guard.core.model.condition import Conditions
from throttle_guard.core.model.history import Surge, TrafficHistory
from throttle_guard.core.model.stored import Stored
from throttle_guard.core.model.table import LIMITS, MODE, Mode, Setting, Side, Value
from throttle_guard.core.model.usage import MOST_ATTEMPTS


class Incident(Stored):
    """The throttling of one side, from its first minute until it has been quiet for a while."""

    id: str
    side: Side
    cause: Cause
    evidence: str  # for people, with the figures of the worst minute
    why: str = ""  # the evidence without those figures
    opened_at: float
    throttled_until: float
    throttled_share: float = 0  # in the worst of the latest throttled minutes
    throttles_per_minute: float = 0  # 0 once the side is quiet
    demand_units: float = 0  # the likely demand
    least_demand_units: float = 0
    acted_at: float | None = None
    recovery_told: bool = Field(False, alias="relieved")

    @property
    def proven_units(self) -> float:
        """An incident that an earlier release stored has no least demand, and retries can explain only so much."""
        return max(self.least_demand_units, self.demand_units / MOST_ATTEMPTS)

    @property
    def is_measured(self) -> bool:
        """Whether the load has been served without throttling, so that its demand is no estimate any more."""
        return 0 < self.demand_units == self.least_demand_units


class PendingChange(Stored):
    """A change that was, or was about to be, sent, and that the table does not show yet."""

    change: Change
    at: float
    accepted: bool = False
    lapsed: bool = False  # taken as lost, but remembered for a while in case it still lands


class ValueChange(Stored):
    """From `at` on, a setting had `value`, and would have had `owners_value` without the guard."""

    at: float
    value: Value
    owners_value: Value = Field(alias="owner")


class Override(Stored):
    """A setting that the guard has changed, with the owner's value to go back to."""

    setting: Setting
    values: list[ValueChange] = Field(alias="steps")  # the last is the present; earlier ones wait to be metered
    unconfirmed: list[PendingChange] = Field(default_factory=list, alias="asks")
    motive: Motive  # of the latest raise
    since: float  # when it last left the owner's value
    raised_at: float
    touched_at: float  # when it last changed, or was asked to
    can_wait: bool = Field(False, alias="is_routine")  # news of its raise, and of its restore, for the daily summary
    capacity_before: int = 0  # on an auto-scaled side: its capacity at `since`

    @property
    def owners_value(self) -> Value:
        return self.values[-1].owners_value

    @property
    def value(self) -> Value:
        """The value that the table was last seen to have."""
        return self.values[-1].value

    @property
    def units(self) -> int:
        """`value`, of a setting that is a number."""
        assert isinstance(self.value, int)
        return self.value

    @property
    def owners_units(self) -> int:
        assert isinstance(self.owners_value, int)
        return self.owners_value

    def change_back(self, motive: Motive) -> Change:
        return Change(setting=self.setting, old=self.intended, new=self.owners_value, motive=motive)

    def value_at(self, moment: float) -> ValueChange:
        return next((each for each in reversed(self.values) if each.at <= moment), self.values[0])

    def units_at(self, moment: float) -> tuple[int, int]:
        """The value at `moment` and the owner's, with 0 for none."""
        then = self.value_at(moment)
        return int(then.value or 0), int(then.owners_value or 0)

    @property
    def pending(self) -> PendingChange | None:
        for pending in reversed(self.unconfirmed):
            if not pending.lapsed:
                return pending
        return None

    @property
    def intended(self) -> Value:
        """The value once the pending change has landed."""
        pending = self.pending
        return pending.change.new if pending else self.value

    @property
    def is_outstanding(self) -> bool:
        """Whether the setting differs from the owner's value, or is about to."""
        return self.value != self.owners_value or self.pending is not None


class PeerBound(Stored):
    """A scaling bound in another Region of a global table."""

    region: str
    setting: Setting
    owners_value: Value
    may_have_copied: list[Value] = Field(default_factory=list)  # this guard's raises, which that Region may have got


class HourlyExtension(Stored):
    """A temporary hourly budget, set by `extend --per-hour`. It lifts max_raise_factor too."""

    usd_per_hour: float
    until: float


class ComingPeak(Stored):
    """The next occurrence of a known peak, as the latest visit rehearsed it."""

    entry: str  # its table or glob in the configuration
    start: float
    end: float
    obstacles: list[str]  # for people; none if it can be met


class GivenBack(Stored):
    """A figure that the guard had set, and has taken back."""

    setting: Setting
    value: int
    owners_value: int
    at: float


class ModeScores(NamedTuple):
    """By the latest backtest, in dollars an hour, with what would be throttled priced in."""

    provisioned_usd: float
    on_demand_usd: float


class SwitchPhase(Enum):
    """How far the guard's own switch of a table to on-demand has come."""

    NONE = auto()
    PREPARING = auto()  # raised scaling minimums are going back, since they could not afterwards
    SWITCHING = auto()  # the switch has been sent, and DynamoDB has not finished it
    ON_DEMAND = auto()
    RETURNING = auto()  # the switch back has been sent

    @property
    def is_starting(self) -> bool:
        return self in (SwitchPhase.PREPARING, SwitchPhase.SWITCHING)

    @property
    def is_on_demand(self) -> bool:
        return self in (SwitchPhase.ON_DEMAND, SwitchPhase.RETURNING)


class Severity(StrEnum):
    INFO = "info"
    WARNING = "warning"
    PAGE = "page"  # needs a person


class Notice(Stored):
    """An event in words. Notices wait in the outbox until a message has carried them, and then form the history."""

    at: float
    event: str
    severity: Severity
    headline: str
    detail: str = ""
    cause: Cause | None = None
    incident: str | None = None
    changes: tuple[Change, ...] = ()
    offer: str = ""  # what `commands` would do, and for how much
    commands: tuple[str, ...] = ()  # for a person to run
    can_wait: bool = Field(False, alias="is_routine")  # for the daily summary
    by: str | None = None  # the caller who gave an instruction
    reason: str | None = None  # theirs, in their own words


class Figures(Stored):
    """What one hour added to a table's totals."""

    throttle_events: float = 0  # retries included; a write that several indexes refused counts once
    saved_requests: float = 0  # served, where the owner's settings would likely have refused them
    usd: float = 0  # as metered, whichever budget paid


class Record(Stored):
    """What `throttle-guard report` needs, and the state would forget. It grows in the state until it is filed."""

    serial: int = 0  # a visit that dies after filing it files it again, and then the later copy counts
    opened_at: float | None = None  # the end of the first visit that added to it
    hours: dict[int, Figures] = Field(default_factory=dict)  # by the hour's start
    incidents: list[Incident] = Field(default_factory=list)  # those that have closed
    surges: list[tuple[Side, Surge]] = Field(default_factory=list)  # a later record may revise one
    has_notices: bool = False  # the table's history has grown

    @property
    def is_empty(self) -> bool:
        return not (self.hours or self.incidents or self.surges or self.has_notices)

    def hour_of(self, moment: float) -> Figures:
        return self.hours.setdefault(int(moment // HOUR * HOUR), Figures())


class TableState(Conditions):
    table: str
    table_id: str = ""  # a name can be reused
    profile: str = ""
    tags: dict[str, str] = Field(default_factory=dict)  # those that `[notify] tags` names, as last read
    incidents: list[Incident] = Field(default_factory=list)
    overrides: list[Override] = Field(default_factory=list, alias="holds")
    histories: list[TrafficHistory] = Field(default_factory=list, alias="sides")
    has_read_the_past: bool = False  # the weeks of metrics from before the guard began to anticipate
    coming_peaks: list[ComingPeak] = Field(default_factory=list)
    usual_load_at: float = 0  # when each side's `usual_units` was last worked out
    eventful_at: float = 0  # the last news or change; visits grow rarer from there
    record: Record = Field(default_factory=Record)

    given_back: list[GivenBack] = Field(default_factory=list)  # in the last day

    # The switch to on-demand
    backtested_until: float = 0  # the end of the load on which readiness was last chosen
    mode_scores: ModeScores | None = None  # None unless surges recur, and the budgets have room to wait on demand
    switches: list[float] = Field(default_factory=list)  # anyone's, in the last 24 hours
    switch_intent: SwitchIntent | None = Field(None, alias="switch_wish")  # until the table is on demand
    switched_for: Side | None = None  # the side whose load the latest switch was made for
    index_maximums: list[Change] = Field(default_factory=list)  # to be set once a switch has finished

    # Money
    spend_usd: dict[int, float] = Field(default_factory=dict)  # by the hour's start
    extensions_usd: dict[int, float] = Field(default_factory=dict)  # by when each was granted
    hourly_extension: HourlyExtension | None = None
    peak_budget: PeakBudget | None = None
    other_peak_budgets: list[PeakBudget] = Field(default_factory=list)  # it has drawn on them, and they still last
    metered_until: float = 0
    burn_usd_per_hour: float = 0  # in the last metered minute
    budget_ended_at: float | None = None
    is_holding: bool = False  # the budget has ended, and the profile keeps what is in place
    resume_usd: float | None = None  # what has to be free again before the guard helps after that

    # A global table. The guards of the other Regions read these too.
    peer_regions: list[str] = Field(default_factory=list)
    offered_remedies: list[str] = Field(default_factory=list)  # those that the other Regions may count on
    offered_writes: list[tuple[Side, int]] = Field(default_factory=list)  # the capacity that it could follow them to
    seen_bounds: list[tuple[Setting, Value]] = Field(default_factory=list)  # its own, as last checked against theirs
    peer_bounds: list[PeerBound] = Field(default_factory=list)

    # A person's instructions
    paused: bool = False
    paused_until: float | None = None  # without it, a pause lasts until `resume`
    muted_until: float = 0
    restoring: bool = False  # a person has asked for the owner's values

    # Trouble with AWS, and with client reports
    failing_since: dict[str, float] = Field(default_factory=dict)  # by Change.retry_key
    retry_at: dict[str, float] = Field(default_factory=dict, alias="waits")  # likewise
    reports_ignored_until: float = Field(0, alias="hints_ignored_until")
    reports_ignored_seconds: float = 0  # the length of that ban, which grows while reports keep proving false
    reports_blocked_until: float = 0  # until then, reports of throttles alone bring no visit
    load_changed_at: float = 0  # the latest LoadChange that a visit has seen

    # Messages
    outbox: list[Notice] = Field(default_factory=list)
    thread: str | None = None  # in chat
    messaged_at: float = 0

    def override(self, setting: Setting) -> Override | None:
        for override in self.overrides:
            if override.setting == setting:
                return override
        return None

    def limit_overrides(self, group: list[Side]) -> list[Override]:
        return [each for each in self.overrides if each.setting.kind in LIMITS and each.setting.is_in(group)]

    def peer_bound(self, region: str, setting: Setting) -> PeerBound | None:
        return next((each for each in self.peer_bounds if (each.region, each.setting) == (region, setting)), None)

    def incident(self, side: Side | None) -> Incident | None:
        for incident in self.incidents:
            if incident.side == side:
                return incident
        return None

    def history(self, side: Side) -> TrafficHistory:
        """`assess` starts one for every side. A side that has none yet gets an empty one, which is not kept."""
        for history in self.histories:
            if history.side == side:
                return history
        return TrafficHistory(side=side)

    @property
    def paying_peak(self) -> PeakBudget | None:
        return if_paying(self.peak_budget)

    def had_a_raise_before(self, side: Side, moment: float) -> bool:
        """Whether one was made and given back in the last day, before `moment` and before those that are in place."""
        began_at = min([moment, *(override.since for override in self.outstanding)])
        return any(figure.at < began_at and figure.setting.direction == side.direction for figure in self.given_back)

    def on_ordinary_budgets(self) -> "TableState":
        """A copy without an hourly extension, and without a peak's own budget."""
        return self.model_copy(update={"hourly_extension": None, "peak_budget": None})

    @property
    def surged_until(self) -> float:
        return max((history.surged_until for history in self.histories), default=0)

    @property
    def shares(self) -> dict[Side, float]:
        return {history.side: history.share for history in self.histories}

    @property
    def outstanding(self) -> list[Override]:
        return [override for override in self.overrides if override.is_outstanding]

    def is_outstanding(self, setting: Setting) -> bool:
        override = self.override(setting)
        return override is not None and override.is_outstanding

    @property
    def has_pending_change(self) -> bool:
        return any(override.pending for override in self.overrides)

    @property
    def switch_phase(self) -> SwitchPhase:
        mode = self.override(MODE)
        if mode and mode.value == Mode.ON_DEMAND and mode.owners_value != Mode.ON_DEMAND:
            return SwitchPhase.RETURNING if mode.pending else SwitchPhase.ON_DEMAND
        if mode and mode.pending:
            return SwitchPhase.SWITCHING
        return SwitchPhase.PREPARING if self.switch_intent else SwitchPhase.NONE

    def note_answer(self, now: float) -> None:
        """A person has done what a page asked. If throttling goes on all the same, that is news."""
        for history in self.histories:
            if history.last_page:
                history.last_page.answered_at = now

    def resume(self, now: float) -> None:
        """End a pause, and let the guard raise again what a person has lowered or restored."""
        self.paused, self.paused_until, self.restoring = False, None, False
        self.note_answer(now)
        for history in self.histories:
            history.lowered_by_person_at = None

    def must_wait(self, change: Change, now: float) -> bool:
        """Whether AWS has turned `change` down, and it is too soon to try again."""
        return self.retry_at.get(change.retry_key, 0) > now

    def is_muted(self, now: float) -> bool:
        return now < self.muted_until

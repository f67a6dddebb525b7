"""What the ledger remembers about one table. This is a stored format: add fields only with defaults."""

from enum import StrEnum

from pydantic import Field

from throttle_guard.core.changes import Cause, Change, Motive, Wish
from throttle_guard.core.stored import Stored
from throttle_guard.core.table import MODE, Mode, Setting, Side, Value


class Incident(Stored):
    id: str
    side: Side
    cause: Cause
    evidence: str
    opened_at: float
    throttled_until: float
    throttled_share: float = 0  # in the latest throttled minutes
    throttles_per_minute: float = 0
    demand_units: float = 0
    acted_at: float | None = None
    relieved: bool = False  # whether a change has been seen to help


class Ask(Stored):
    """A change that was, or was about to be, sent, and that the table does not show yet."""

    change: Change
    at: float
    accepted: bool = False
    lapsed: bool = False  # taken as lost; remembered for a while in case it still lands


class Step(Stored):
    at: float
    value: Value
    owner: Value


class Hold(Stored):
    """A setting that the guard has touched. The last step is the present; earlier ones wait to be metered."""

    setting: Setting
    steps: list[Step]
    asks: list[Ask] = Field(default_factory=list)
    motive: Motive
    since: float
    raised_at: float
    touched_at: float
    was_trimmed: bool = False

    @property
    def owner(self) -> Value:
        return self.steps[-1].owner

    @property
    def value(self) -> Value:
        return self.steps[-1].value

    @property
    def pending(self) -> Ask | None:
        return next((ask for ask in reversed(self.asks) if not ask.lapsed), None)

    @property
    def intended(self) -> Value:
        return self.pending.change.new if self.pending else self.value

    @property
    def is_outstanding(self) -> bool:
        return self.value != self.owner or self.pending is not None


class Level(Stored):
    """A side's limit and warm throughput, which may have been in force until `until`."""

    limit: int
    warm: int
    until: float


class Paging(Stored):
    """The pages about the throttling of one group of sides."""

    at: float  # of the latest
    limits: list[int]  # the owner's, as it was sent
    demand_units: float
    repeat_seconds: float  # of serious throttling, before the next
    lost_seconds: float = 0  # of serious throttling since
    answered_at: float | None = None  # a person has changed a limit since, or given an instruction
    longest_outage_seconds: float = 0  # among those that have ended since the first


class Outage(Stored):
    """A stretch of minutes in which a group of sides lost a serious share of its demand."""

    began_at: float
    until: float


class SideMemory(Stored):
    side: Side
    levels: list[Level] = Field(default_factory=list)  # the last is the present one
    burstiness: float = 1  # the peak within a minute, over the minute's average
    surged_until: float = 0  # the load last outran the owner's settings
    surge_began_at: float = 0
    surge_gap_seconds: float = 0  # between the last two surges; 0 if they do not recur
    surge_units: float = 0  # the most that was served in a throttled minute of the last surge
    surge_excess_units: float = 0  # above the owner's settings, in the whole of the last surge
    surge_throttled_units: float = 0
    surge_credit_units: float = 0  # the owner's burst credit as it began
    earlier_loss_units: float = 0  # of the surge before
    restored_at: float = 0
    hands_off_since: float | None = None  # a person lowered the guard's raise
    # These two are kept on the first side of each group.
    outage: Outage | None = None  # the latest
    paging: Paging | None = None

    @property
    def loss_units(self) -> float:
        """What the owner's settings throttled in the last surge, or would have."""
        return max(self.surge_throttled_units, self.surge_excess_units - self.surge_credit_units)

    def lowest_level(self, since: float) -> Level:
        """A lower bound on what was in force at any moment from `since` on."""
        levels = [level for level in self.levels[:-1] if level.until > since] + self.levels[-1:]
        return Level(limit=min(v.limit for v in levels), warm=min(v.warm for v in levels), until=since)

    def is_steady(self, since: float) -> bool:
        return all(level.until <= since for level in self.levels[:-1])


class Severity(StrEnum):
    INFO = "info"
    WARNING = "warning"
    PAGE = "page"  # needs a person


class Notice(Stored):
    """One thing to tell people. Notices wait in the record until a message has carried them."""

    at: float
    event: str
    severity: Severity
    headline: str
    detail: str = ""
    cause: Cause | None = None
    incident: str | None = None
    changes: tuple[Change, ...] = ()
    commands: tuple[str, ...] = ()  # for a person to run


class Record(Stored):
    table: str
    table_id: str = ""
    profile: str = ""
    incidents: list[Incident] = Field(default_factory=list)
    holds: list[Hold] = Field(default_factory=list)
    sides: list[SideMemory] = Field(default_factory=list)
    switches: list[float] = Field(default_factory=list)  # anyone's, to on-demand
    switch_wish: Wish | None = None  # kept while the steps before a switch are taken
    switched_for: Side | None = None  # the side whose load the latest switch was made for
    index_maximums: list[Change] = Field(default_factory=list)  # to be set once a switch has finished

    spend_usd: dict[int, float] = Field(default_factory=dict)  # by the hour's start
    extensions_usd: dict[int, float] = Field(default_factory=dict)  # by when each was granted
    metered_until: float = 0
    burn_usd_per_hour: float = 0  # in the last metered minute
    budget_ended_at: float | None = None
    resume_usd: float | None = None  # what has to be free again before the guard helps after that

    paused: bool = False
    muted_until: float = 0
    restoring: bool = False  # a person has asked for the owner's values
    hints_ignored_until: float = 0
    blind_since: float | None = None  # its metrics have been unreadable
    failing_since: dict[str, float] = Field(default_factory=dict)  # by kind of call
    waits: dict[str, float] = Field(default_factory=dict)  # calls not to be tried before a time, by kind

    outbox: list[Notice] = Field(default_factory=list)
    said: dict[str, float] = Field(default_factory=dict)  # what not to repeat, and until when
    thread: str | None = None
    messaged_at: float = 0
    eventful_at: float = 0

    def hold(self, setting: Setting) -> Hold | None:
        return next((hold for hold in self.holds if hold.setting == setting), None)

    def incident(self, side: Side | None) -> Incident | None:
        return next((incident for incident in self.incidents if incident.side == side), None)

    def memory(self, side: Side) -> SideMemory:
        for memory in self.sides:
            if memory.side == side:
                return memory
        self.sides.append(SideMemory(side=side))
        return self.sides[-1]

    @property
    def outstanding(self) -> list[Hold]:
        return [hold for hold in self.holds if hold.is_outstanding]

    @property
    def switched(self) -> Hold | None:
        """The hold on the mode, while the table is on demand by the guard's doing."""
        hold = self.hold(MODE)
        return hold if hold and hold.value == Mode.ON_DEMAND != hold.owner else None

    def note_answer(self, now: float) -> None:
        """A person has done what a page asked. If throttling goes on all the same, that is news."""
        for memory in self.sides:
            if memory.paging:
                memory.paging.answered_at = now

    def is_waiting(self, change: Change, now: float) -> bool:
        """Whether AWS has turned `change` down, and it is too soon to try again."""
        return self.waits.get(change.wait_key, 0) > now

    def is_news(self, key: str, now: float, quiet_seconds: float) -> bool:
        """Whether `key` is still unsaid; from here on it counts as said for `quiet_seconds`."""
        self.said = {said: until for said, until in self.said.items() if until > now}
        if key in self.said:
            return False
        self.said[key] = now + quiet_seconds
        return True

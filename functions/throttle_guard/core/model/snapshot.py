"""Everything that the guard has read about one table at one moment."""

from dataclasses import dataclass, field

from throttle_guard.core.config import Config, Profile, RemedyName
from throttle_guard.core.model.account import AccountState, ProvisionedTotal
from throttle_guard.core.model.change import Failure
from throttle_guard.core.model.state import Override, TableState
from throttle_guard.core.model.table import Direction, SettingKind, Side, Table
from throttle_guard.core.model.usage import ClientReport, LoadChange, Usage


@dataclass(frozen=True)
class Peer:
    region: str
    table: Table  # it does not exist if it could not be read, or is not there yet
    failure: Failure | None = None
    # From the ledger of that Region's guard. Both are None if it has none, or none that has seen this table.
    state: TableState | None = None
    account: AccountState | None = None
    usage: Usage | None = None  # read only when a decision here rests on it
    lag_seconds: tuple[float, ...] = ()  # of replication to it, in the last few minutes; read during a raise of writes

    @property
    def outstanding(self) -> list[Override]:
        return self.state.outstanding if self.state else []

    @property
    def has_raised_write_minimum(self) -> bool:
        raised = (override.setting for override in self.outstanding)
        return any((each.kind, each.direction) == (SettingKind.SCALING_MIN, Direction.WRITE) for each in raised)

    def would_apply(self, remedy: RemedyName, now: float) -> bool:
        """Whether its guard is at work, and would apply `remedy` to this table's writes if they needed it."""
        state, account = self.state, self.account
        if state is None or account is None or self.failure or remedy not in state.offered_remedies:
            return False
        is_running = (account.timer_ran_at or 0) > (account.removed_at or 0) and not account.is_timer_silent(now)
        is_overruled = state.restoring or any(history.lowered_by_person_at for history in state.histories)
        return is_running and not (account.paused or state.paused or state.budget_ended_at or is_overruled)


@dataclass(frozen=True)
class Snapshot:
    now: float
    table: Table
    config: Config
    profile: Profile
    account: AccountState = field(default_factory=AccountState)
    peers: tuple[Peer, ...] = ()  # one for each replica, if the guard may change this global table
    usage: Usage | None = None  # None when the metrics were not read, which never counts as quiet
    past_usage: Usage | None = None  # the last two weeks, of the sides that were throttled; it is read once
    last_day: Usage | None = None  # of the sides that have surged, when readiness is to be chosen afresh
    hourly_usage: Usage | None = None  # the last week by the hour, when a peak's `factor` needs it afresh
    usage_failure: Failure | None = None
    provisioned_total: ProvisionedTotal | None = None  # None when it is unknown, or not needed
    reports: tuple[ClientReport, ...] = ()
    load_changes: tuple[LoadChange, ...] = ()  # those of the last ten minutes, oldest first
    alarmed: frozenset[Side] = frozenset()  # the sides that an alarm says are throttled
    is_over_shared_budget: bool = False  # or over its peak's; the timer needs this table's raises back
    tag_note: str | None = None  # for the owner, if the table's tag names no profile that it may use

    @property
    def lag_seconds(self) -> float:
        """How far the complete minutes of the metrics are behind."""
        return self.now - self.usage.settled_until if self.usage else 0

"""Another Region of a global table, as read in that Region."""

from dataclasses import dataclass

from throttle_guard.core.config import RemedyName
from throttle_guard.core.model.account import AccountState
from throttle_guard.core.model.failure import Failure
from throttle_guard.core.model.state import Override, TableState
from throttle_guard.core.model.table import Direction, SettingKind, Table
from throttle_guard.core.model.usage import Usage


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

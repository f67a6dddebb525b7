"""Everything that one decision about one table rests on."""

from dataclasses import dataclass

from throttle_guard.core.changes import Change
from throttle_guard.core.config import Config, Profile
from throttle_guard.core.fleet import ACCOUNT_QUOTA_SHARE, Account, Fleet
from throttle_guard.core.load import Hint, Load
from throttle_guard.core.record import Record
from throttle_guard.core.table import Direction, Knob, Side, Table


@dataclass
class Situation:
    now: float
    table: Table
    record: Record
    fleet: Fleet
    config: Config
    profile: Profile
    load: Load | None = None  # none when metrics are unreadable, which never counts as quiet
    load_fault: str = "they were not asked for"
    account: Account | None = None
    hints: tuple[Hint, ...] = ()
    tag_note: str | None = None

    @property
    def owners(self) -> Table:
        """The table with the owner's values."""
        return self.table.with_values({hold.setting: hold.owner for hold in self.record.outstanding})

    @property
    def intended(self) -> Table:
        """The table once the changes under way have landed."""
        values = {hold.setting: hold.intended for hold in self.record.outstanding}
        return self.table.with_values({change.setting: change.new for change in self.record.index_maximums} | values)

    def account_room(self, direction: Direction) -> float | None:
        """The provisioned units that the guard may still add; none if the account's total is unknown."""
        if self.account is None:
            return None
        own = self.intended.committed_units(direction)
        used = self.account.units_with(self.fleet.claims, direction)
        used = used + own if self.account.without else max(used, own)
        return ACCOUNT_QUOTA_SHARE * self.table.sides[Side(None, direction)].account_quota - used

    def added_units(self, changes: list[Change]) -> dict[Direction, int]:
        """What `changes` take from the account's quota."""
        before = self.intended
        after = before.with_values({change.setting: change.new for change in changes})
        return {way: max(0, after.committed_units(way) - before.committed_units(way)) for way in Direction}

    def is_raised(self, side: Side) -> bool:
        knobs = (Knob.MAXIMUM, Knob.CAPACITY, Knob.MIN, Knob.MAX)
        return any(hold.setting in map(side.setting, knobs) for hold in self.record.outstanding)

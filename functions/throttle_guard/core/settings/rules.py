"""What the guard has to know about a kind of setting. The defaults suit a field of UpdateTable that can go back."""

from collections.abc import Hashable
from enum import Enum, auto

from throttle_guard.core.config import Prices
from throttle_guard.core.model.blockers import Blocker
from throttle_guard.core.model.change import Change
from throttle_guard.core.model.table import Setting, SettingKind, Table, Value


class Api(Enum):
    """The AWS call that changes a setting. The guard's IAM grants follow from this."""

    UPDATE_TABLE = auto()
    REGISTER_SCALABLE_TARGET = auto()
    REQUEST_QUOTA_INCREASE = auto()
    UPDATE_CONTRIBUTOR_INSIGHTS = auto()


class SettingRules:
    kind: SettingKind
    label: str  # for people; {} stands for "read" or "write"
    api = Api.UPDATE_TABLE
    is_limit = False  # whether raising it lets more traffic through, at a price by the hour
    is_free = False  # whether it is outside the budgets; such a setting brings no quick relief either
    is_reversible = True
    is_set_by_a_switch = False  # whether a switch of capacity mode sets it too
    is_complete_when_accepted = False  # otherwise a change is pending until the table shows it
    outlives_its_table = False

    # How it is read

    def read(self, table: Table, setting: Setting) -> Value:
        value: Value = getattr(table.sides[setting.side], self.kind)
        return value

    def is_busy(self, table: Table, setting: Setting) -> bool:
        """Whether DynamoDB is still working on a change, and so may show an old value or refuse a new one."""
        return False

    def shows(self, live: Value, asked: Value) -> bool:
        """Whether the `live` value proves that a change to `asked` has landed."""
        return live == asked

    # How it is batched

    def call_key(self, change: Change, *, is_failing: bool) -> Hashable:
        """Changes with equal keys go in one call. A refused call applies nothing, so a failing change goes alone."""
        if is_failing:
            return change.setting
        return self.kind, change.is_giving_back, change.setting.index

    def sent_with(self, setting: Setting) -> list[Setting]:
        """Every setting that a call for `setting` writes, whether or not it is meant to change."""
        return [setting]

    # How it is priced. What a limit costs by the hour follows from the table's settings: see `cost/pricing.py`.

    def one_off_usd(self, prices: Prices, table: Table, setting: Setting, old: Value, new: Value) -> float:
        return 0

    # How it is restored

    def restore_blocker(self, change: Change, live: Table, owners: Table, now: float) -> Blocker | None:
        """What keeps `change`, which goes back towards the owner's value, from being made now."""
        return None

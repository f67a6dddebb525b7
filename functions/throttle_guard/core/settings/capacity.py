"""Provisioned capacity."""

from collections.abc import Hashable

from throttle_guard.core.model.blockers import Blocker, DecreasesUsedUp, TableIsOnDemand
from throttle_guard.core.model.change import Change
from throttle_guard.core.model.table import Direction, Setting, SettingKind, Table, is_lower
from throttle_guard.core.settings.rules import SettingRules


class Capacity(SettingRules):
    kind = SettingKind.CAPACITY
    label = "{} capacity"
    is_limit = True
    is_set_by_a_switch = True

    def is_busy(self, table: Table, setting: Setting) -> bool:
        return table.sides[setting.side].is_updating

    def call_key(self, change: Change, *, is_failing: bool) -> Hashable:
        """One call can change the table and every index. Even a failing index sends its reads and writes together."""
        if is_failing:
            return self.kind, change.is_giving_back, change.setting.index
        return self.kind, change.is_giving_back

    def sent_with(self, setting: Setting) -> list[Setting]:
        """ProvisionedThroughput always carries both directions."""
        return [setting._replace(direction=direction) for direction in Direction]

    def restore_blocker(self, change: Change, live: Table, owners: Table, now: float) -> Blocker | None:
        if live.on_demand:
            return TableIsOnDemand(would=(change,))
        return decrease_blocker(change, live, now)


def decrease_blocker(change: Change, live: Table, now: float) -> DecreasesUsedUp | None:
    """A blocker if `change` would cut the capacity, and DynamoDB allows no decrease yet."""
    throughput = live.sides[change.setting.side]
    allowed_at = throughput.next_decrease_at(now)
    if is_lower(change.new, throughput.capacity) and allowed_at > now:
        return DecreasesUsedUp(change=change, retry_at=allowed_at)
    return None

"""The minimum and the maximum of an Application Auto Scaling target.

A target goes by its table's name, so it outlives the table and applies to a new one of the same name. It cannot be
changed while the table is on demand.
https://docs.aws.amazon.com/amazondynamodb/latest/developerguide/AutoScaling.html
"""

from collections.abc import Hashable

from throttle_guard.core.model.blockers import Blocker, MaximumBelowMinimum, TableIsOnDemand
from throttle_guard.core.model.change import Change
from throttle_guard.core.model.table import SettingKind, Table, is_lower
from throttle_guard.core.settings.capacity import decrease_blocker
from throttle_guard.core.settings.rules import Api, SettingRules


class _ScalingBound(SettingRules):
    api = Api.REGISTER_SCALABLE_TARGET
    is_limit = True
    outlives_its_table = True

    def call_key(self, change: Change, *, is_failing: bool) -> Hashable:
        """A target's two bounds go together, since the minimum may never pass the maximum."""
        return change.setting.side


class ScalingMin(_ScalingBound):
    kind = SettingKind.SCALING_MIN
    label = "auto scaling {} minimum"

    def restore_blocker(self, change: Change, live: Table, owners: Table, now: float) -> Blocker | None:
        """A lower minimum leaves the capacity as it is, so it needs none of the day's decreases."""
        return TableIsOnDemand(would=(change,)) if live.on_demand else None


class ScalingMax(_ScalingBound):
    kind = SettingKind.SCALING_MAX
    label = "auto scaling {} maximum"

    def restore_blocker(self, change: Change, live: Table, owners: Table, now: float) -> Blocker | None:
        """A lower maximum cuts the capacity at once, and so counts as a decrease."""
        if live.on_demand:
            return TableIsOnDemand(would=(change,))
        if is_lower(change.new, owners.sides[change.setting.side].min):
            return MaximumBelowMinimum(would=(change,))
        return decrease_blocker(change, live, now)

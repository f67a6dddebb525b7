"""A table as it is, as its owner wants it, and as the guard is about to make it."""

from functools import cached_property

from throttle_guard.core import settings
from throttle_guard.core.model.change import new_values
from throttle_guard.core.model.state import Override, TableState
from throttle_guard.core.model.table import LIMITS, Setting, SettingKind, Side, Table


class TableViews:
    """Make one for each decision, and pass it on: building a view takes time for every index."""

    def __init__(self, live: Table, state: TableState) -> None:
        self.live, self._is_switched = live, state.switch_phase.is_on_demand
        # A quota that has been asked for is not in force, and must not count as room or as a cost.
        outstanding = [override for override in state.outstanding if not settings.rules_for(override.setting).is_free]
        self._owners_values = {override.setting: override.owners_value for override in outstanding}
        self._raised_sides = {setting.side for setting in self._owners_values if setting.kind in LIMITS}
        self._capacities_before = {
            override.setting.side.setting(SettingKind.CAPACITY): override.capacity_before
            for override in outstanding
            if override.setting.kind == SettingKind.SCALING_MIN and override.capacity_before
        }
        self._intended_values = new_values(state.index_maximums) | {each.setting: each.intended for each in outstanding}

    @cached_property
    def owners(self) -> Table:
        """The table with the owner's values."""
        return self.live.with_values(self._owners_values)

    @cached_property
    def before(self) -> Table:
        """Like `owners`, but without what their auto scaling would have added since the raise."""
        return self.owners.with_values(self._capacities_before)

    @cached_property
    def intended(self) -> Table:
        """The table once the changes under way have landed."""
        return self.live.with_values(self._intended_values)

    def is_raised(self, side: Side) -> bool:
        return side in self._raised_sides

    def has_raise_in(self, group: list[Side]) -> bool:
        return not self._raised_sides.isdisjoint(group)

    def is_scaled_capacity(self, setting: Setting) -> bool:
        """Whether `setting` is a capacity that auto scaling manages, rather than one that the guard sets."""
        is_capacity = setting.kind == SettingKind.CAPACITY and not self._is_switched
        return is_capacity and self.live.sides[setting.side].is_scaled

    def values_for(self, side: Side, units: int) -> dict[Setting, int]:
        """The settings that put a side's limit at `units`.

        A higher minimum scales out at once, and auto scaling cannot take it back as it would a plain UpdateTable.
        """
        values = {self.intended.limit_setting(side): units}
        maximum = self.intended.sides[side].max
        if maximum is not None and not self.intended.on_demand:
            values[side.setting(SettingKind.SCALING_MAX)] = max(units, self.owners.sides[side].max or 0)
        return values


def restorable(state: TableState) -> list[Override]:
    """The overrides that can go back, and are not on their way back yet."""
    raised = (each for each in state.overrides if each.intended != each.owners_value)
    return [each for each in raised if settings.rules_for(each.setting).is_reversible]

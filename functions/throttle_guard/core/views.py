"""A table as it is, as its owner wants it, and as the guard is about to make it."""

from functools import cached_property

from throttle_guard.core import settings
from throttle_guard.core.model.change import new_values
from throttle_guard.core.model.state import TableState
from throttle_guard.core.model.table import Side, Table


class TableViews:
    """Make one for each decision, and pass it on: building a view takes time for every index."""

    def __init__(self, live: Table, state: TableState) -> None:
        self.live = live
        # A quota that has been asked for is not in force, and must not count as room or as a cost.
        outstanding = [override for override in state.outstanding if not settings.rules_for(override.setting).is_free]
        self._owners_values = {override.setting: override.owners_value for override in outstanding}
        self._intended_values = new_values(state.index_maximums) | {each.setting: each.intended for each in outstanding}

    @cached_property
    def owners(self) -> Table:
        """The table with the owner's values."""
        return self.live.with_values(self._owners_values)

    @cached_property
    def intended(self) -> Table:
        """The table once the changes under way have landed."""
        return self.live.with_values(self._intended_values)

    @cached_property
    def _raised_sides(self) -> set[Side]:
        return {setting.side for setting in self._owners_values if settings.rules_for(setting).is_limit}

    def is_raised(self, side: Side) -> bool:
        return side in self._raised_sides

    def has_raise_in(self, group: list[Side]) -> bool:
        return not self._raised_sides.isdisjoint(group)

"""When each of the guard's changes is due to go back."""

import math
from collections import defaultdict
from functools import cached_property

from throttle_guard.core import scaled_capacity, settings, tuning
from throttle_guard.core.cost.tradeoffs import QuietPeriods
from throttle_guard.core.model.change import Motive
from throttle_guard.core.model.snapshot import Snapshot
from throttle_guard.core.model.state import Override, TableState
from throttle_guard.core.model.table import MODE, SCALE_IN_SECONDS, SCALING_BOUNDS, SettingKind, Side
from throttle_guard.core.settings.mode import next_switch_at
from throttle_guard.core.views import TableViews


def restorable(state: TableState) -> list[Override]:
    """The overrides that can go back, and are not on their way back yet."""
    return [
        override
        for override in state.overrides
        if settings.rules_for(override.setting).is_reversible and override.intended != override.owners_value
    ]


class RestoreTimes:
    """Works out when each of one table's overrides is due to go back. It changes nothing."""

    def __init__(self, snapshot: Snapshot, state: TableState, views: TableViews) -> None:
        self._snapshot, self._state, self._table = snapshot, state, snapshot.table
        self._is_switched = state.switch_phase.is_on_demand
        self._quiet_periods = QuietPeriods(snapshot, state, views)

    def deciding_sides(self, override: Override) -> list[Side]:
        """The sides whose load decides when `override` can go. Those of a switch all go together."""
        setting = override.setting
        if setting.kind == SettingKind.INSIGHTS:
            return [side for side in self._table.sides if side.index == setting.index]
        return list(self._table.sides) if self._is_switched or setting == MODE else [setting.side]

    def due_at(self, override: Override) -> float:
        """The time up to which the metrics have to show no surge before `override` goes back."""
        table, profile, sides = self._table, self._snapshot.profile, self.deciding_sides(override)
        if override.setting.kind == SettingKind.INSIGHTS:
            return math.inf if any(self._state.incident(side) for side in sides) else 0
        if override.setting.kind in SCALING_BOUNDS and table.on_demand and not self._is_switched:
            return 0  # it cannot go back, and waiting would only put off saying so
        if self._is_scaled_capacity(override) and table.sides[override.setting.side].scales_in:
            return override.raised_at + SCALE_IN_SECONDS

        # A side that was raised for the sake of another in its group is kept as long as that one.
        members = sides if len(sides) > 1 else table.group_of(sides[0])
        moments = [max(override.raised_at, *(self._last_raised_at[side] for side in members)) + tuning.PROOF_SECONDS]
        waits_for_another_surge = override.motive != Motive.PEAK and bool(profile.remedies)
        for side in members:
            surged_until, quiet_seconds = self._surges[side]
            if surged_until > override.since - tuning.DISTINCT_SURGE_SECONDS:  # this raise has served that surge
                moments.append(surged_until + (quiet_seconds if waits_for_another_surge else tuning.PROOF_SECONDS))
        if self._is_switched and profile.remedies:  # a table stays on demand until it could be switched again
            moments.append(next_switch_at(self._state.switches, profile.switches_per_day))
        return max(moments)

    def _is_scaled_capacity(self, override: Override) -> bool:
        return scaled_capacity.is_scaled_capacity(self._table, self._state, override)

    @cached_property
    def _last_raised_at(self) -> dict[Side, float]:
        raised_at: dict[Side, float] = defaultdict(float)
        for override in self._state.overrides:
            if not self._is_scaled_capacity(override):
                for side in self.deciding_sides(override):
                    raised_at[side] = max(raised_at[side], override.raised_at)
        return raised_at

    @cached_property
    def _surges(self) -> dict[Side, tuple[float, float]]:
        """When each side last surged, and for how long after that a raise is worth keeping."""
        histories = [self._state.history(side) for side in self._table.sides]
        return {history.side: (history.surged_until, self._quiet_periods.seconds(history)) for history in histories}

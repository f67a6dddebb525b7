"""When each of the guard's changes is due to go back."""

import math
from collections import defaultdict
from functools import cached_property

from throttle_guard.core import settings, tuning
from throttle_guard.core.cost.tradeoffs import Tradeoffs
from throttle_guard.core.durations import MINUTE
from throttle_guard.core.model.change import Motive
from throttle_guard.core.model.snapshot import Snapshot
from throttle_guard.core.model.state import Override, TableState
from throttle_guard.core.model.table import (
    MODE,
    SCALE_IN_SECONDS,
    SCALING_BOUNDS,
    SettingKind,
    Side,
    is_lower,
)
from throttle_guard.core.observe import scaled_capacity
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
        self._tradeoffs = Tradeoffs(snapshot, state, views)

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
            is_left_to_scale_in = scaled_capacity.is_left_to_auto_scaling(self._snapshot, self._state, override)
            return override.raised_at + SCALE_IN_SECONDS if is_left_to_scale_in else 0
        if override.setting.kind == SettingKind.SCALING_MAX and self._waits_for_the_capacity(override):
            return math.inf

        # A side that was raised for the sake of another in its group is kept as long as that one.
        members = sides if len(sides) > 1 else table.group_of(sides[0])
        raised_at = max(override.raised_at, *(self._last_raised_at[side] for side in members))
        moments = [raised_at + self._seconds_to_prove(override)]
        waits_for_another_surge = override.motive != Motive.PEAK and bool(profile.remedies)
        for side in members:
            history = self._state.history(side)
            if self._is_switched or history.surged_until > override.since - tuning.DISTINCT_SURGE_SECONDS:
                moments.append(self._waits_until[side] if waits_for_another_surge else history.surged_until + MINUTE)
        return max(moments)

    def _waits_for_the_capacity(self, maximum: Override) -> bool:
        """Lowering a scaling maximum takes one decrease, and scaling in from there another.

        When they are scarce, the capacity comes all the way down first, in one.
        """
        side = maximum.setting.side
        throughput = self._table.sides[side]
        is_coming_down = any(
            self._state.is_outstanding(side.setting(kind)) for kind in (SettingKind.SCALING_MIN, SettingKind.CAPACITY)
        )
        would_cut = is_lower(maximum.owners_value, throughput.capacity)
        return throughput.scales_in and not throughput.has_a_decrease_to_spare and is_coming_down and would_cut

    def _seconds_to_prove(self, override: Override) -> float:
        """A raise waits for the metrics of its own time. A forecast's goes as soon as the outlook changes."""
        snapshot = self._snapshot
        is_reported = override.motive == Motive.CLIENT_REPORT and snapshot.load_changes
        is_paid_for = not snapshot.table.on_demand
        if snapshot.usage and is_paid_for and (is_reported or override.motive == Motive.FORECAST):
            return tuning.SETTLE_SECONDS - (snapshot.now - snapshot.usage.settled_until)
        return tuning.PROOF_SECONDS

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
    def _waits_until(self) -> dict[Side, float]:
        return {side: self._tradeoffs.waits_until(self._state.history(side)) for side in self._table.sides}

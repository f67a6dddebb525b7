"""Compares what a provisioned table's load costs with what it would cost on demand."""

import math
from dataclasses import replace
from statistics import fmean

from throttle_guard.core import text, tuning
from throttle_guard.core.cost import pricing
from throttle_guard.core.cost.tradeoffs import worth_usd
from throttle_guard.core.durations import HOUR, MINUTE
from throttle_guard.core.model.change import Motive, SwitchIntent
from throttle_guard.core.model.history import TrafficHistory
from throttle_guard.core.model.snapshot import Snapshot
from throttle_guard.core.model.state import TableState
from throttle_guard.core.model.table import Mode, Side, Table, Throughput
from throttle_guard.core.model.usage import Usage
from throttle_guard.core.settings.mode import next_switch_at
from throttle_guard.core.views import TableViews


class ModeCosts:
    """Prices the demand in `usage` under several settings. It changes nothing."""

    def __init__(self, snapshot: Snapshot, state: TableState, views: TableViews, usage: Usage) -> None:
        self._snapshot, self._state, self._views, self._usage = snapshot, state, views, usage
        self._on_demand = replace(snapshot.table, mode=Mode.ON_DEMAND)
        self._priced: dict[tuple[Side, Throughput, Mode, float, float], float] = {}

    @property
    def stay_hours(self) -> float:
        """How long a switch made now would last at least: the table returns only when it could switch again."""
        now = self._snapshot.now
        could_switch_at = next_switch_at([*self._state.switches, now], self._snapshot.profile.switches_per_day)
        return max(tuning.USUAL_QUIET_SECONDS, could_switch_at - now) / HOUR

    def premium_usd_per_hour(self, start: float = 0, end: float = math.inf) -> float:
        """What on-demand would have cost above the owner's settings; negative if it is cheaper."""
        return self._usd_per_hour(self._on_demand, start, end) - self._usd_per_hour(self._views.owners, start, end)

    def prices_if_on_demand_is_cheaper(self) -> tuple[float, float] | None:
        """Dollars an hour with the owner's settings and on demand, if on-demand is clearly the cheaper."""
        provisioned_usd, on_demand_usd = self._usd_per_hour(self._views.owners), self._usd_per_hour(self._on_demand)
        if on_demand_usd < tuning.CLEARLY_CHEAPER_SHARE * provisioned_usd:
            return provisioned_usd, on_demand_usd
        return None

    def switch_if_cheaper_than_waiting(self) -> SwitchIntent | None:
        """The decision to switch, if that costs less than keeping capacity ready for the next surge."""
        for side, throughput in self._snapshot.table.sides.items():
            history = self._state.history(side)
            seconds_since_surge = self._usage.visible_until - history.surged_until
            if seconds_since_surge > tuning.USUAL_QUIET_SECONDS:
                continue
            if not (self._views.is_raised(side) or self._state.incident(side)):
                continue
            was_short_job = seconds_since_surge and history.surged_until - history.surge_began_at <= tuning.JOB_SECONDS
            reason = None
            if history.surge_gap_seconds:
                reason = self._reason_for_a_recurring_surge(history)
            elif throughput.is_scaled and was_short_job:
                reason = self._reason_after_one_surge(history)
            if reason:
                return SwitchIntent(at=self._snapshot.now, motive=Motive.PRICE, reason=reason, side=side)
        return None

    def _reason_for_a_recurring_surge(self, history: TrafficHistory) -> str | None:
        on_demand_usd, ready_usd = self._usd_per_hour(self._on_demand), self._usd_per_hour(self._ready_for(history))
        if on_demand_usd > tuning.CLEARLY_CHEAPER_SHARE * ready_usd:
            return None
        # A switch lasts a day, so the smaller of the last two surges has to make it worth while.
        period_hours = (history.surge_gap_seconds + history.surged_until - history.surge_began_at) / HOUR
        saved_usd = worth_usd(
            self._snapshot, self._state, history.side, min(history.loss_units, history.earlier_loss_units)
        )
        if self.premium_usd_per_hour() * period_hours > saved_usd:
            return None
        return (
            f"The surge recurs. At the recent load, on-demand costs {text.usd(on_demand_usd)} an hour, "
            f"and holding enough capacity {text.usd(ready_usd)}."
        )

    def _reason_after_one_surge(self, history: TrafficHistory) -> str | None:
        """A reason if the whole stay on demand, at the load around the surge, costs less than waiting for a second."""
        usage, side = self._usage, history.side
        latest = usage.visible_until - MINUTE
        if usage.peak_demand(side, latest) > tuning.SURGE_OVER_SHARE * usage.peak_demand(side, history.surge_began_at):
            return None
        premium_usd = max(self.premium_usd_per_hour(0, history.surge_began_at), self.premium_usd_per_hour(latest))
        stay_usd = premium_usd * self.stay_hours
        idle_usd = self._usd_per_hour(self._ready_for(history), latest) - self._usd_per_hour(self._views.owners, latest)
        waiting_usd = idle_usd * tuning.USUAL_QUIET_SECONDS / HOUR
        if stay_usd >= min(waiting_usd, worth_usd(self._snapshot, self._state, side, history.loss_units)):
            return None
        return (
            f"Holding capacity for an hour in case the surge returns would cost {text.usd(waiting_usd)}; "
            f"{self.stay_hours:.0f} hours on demand add {text.usd(max(0, stay_usd))} at the present load."
        )

    def _ready_for(self, history: TrafficHistory) -> Table:
        """The table with enough capacity, on this side, for a surge like the last."""
        intended, side = self._views.intended, history.side
        throughput = intended.sides[side]
        served_units = self._usage.peak_consumed(side, history.surge_began_at)
        units = max(throughput.least_capacity, int(tuning.CAPACITY_HEADROOM * served_units))
        if throughput.max is None:
            ready = throughput._replace(capacity=units)
        else:
            ready = throughput._replace(min=units, max=max(units, throughput.max))
        return replace(intended, sides={**intended.sides, side: ready})

    def _usd_per_hour(self, table: Table, start: float = 0, end: float = math.inf) -> float:
        """What `table`'s settings would have cost, on average, for the demand from `start` to `end`."""
        usd = 0.0
        for side, throughput in table.sides.items():
            key = side, throughput, table.mode, start, end  # the tables that are compared differ in few sides
            if key not in self._priced:
                self._priced[key] = self._side_usd_per_hour(table, side, start, end)
            usd += self._priced[key]
        return usd

    def _side_usd_per_hour(self, table: Table, side: Side, start: float, end: float) -> float:
        units = [minute.demand for minute in self._usage.between(side, start, end)]
        if not units:
            return 0
        if not table.on_demand:
            units = table.sides[side].capacities_for(units)
        return fmean(units) * pricing.unit_hour_usd(self._snapshot.config.prices, table, side.direction, table.mode)

"""The one comparison of costs: how to be ready for the next surge, and for how long.

Being ready is worth what the last day's surges would have lost. Up to that sum the guard takes the cheapest course:
it prepares for each run of a routine, holds the raised capacity, or waits on demand.
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

from throttle_guard.core import text, tuning
from throttle_guard.core.config import RemedyName
from throttle_guard.core.cost import pricing
from throttle_guard.core.cost.modes import usd_per_hour
from throttle_guard.core.durations import DAY, HOUR, MINUTE
from throttle_guard.core.model.change import Motive, SwitchIntent
from throttle_guard.core.model.history import Routine, TrafficHistory
from throttle_guard.core.model.snapshot import Snapshot
from throttle_guard.core.model.state import TableState
from throttle_guard.core.model.table import MODE, SCALE_IN_SECONDS, Mode, Side, Table
from throttle_guard.core.model.usage import Usage
from throttle_guard.core.regions import global_tables
from throttle_guard.core.settings.mode import next_switch_at
from throttle_guard.core.views import TableViews


class Tradeoffs:
    """It changes nothing."""

    def __init__(self, snapshot: Snapshot, state: TableState, views: TableViews) -> None:
        self._snapshot, self._state, self._views = snapshot, state, views
        self._prices, self._profile = snapshot.config.prices, snapshot.profile

    # What being ready is worth

    def worth_usd(self, side: Side, units: float) -> float:
        """The most that it is worth paying to save `units` from being throttled."""
        return self._profile.saved_request_factor * units / HOUR * self._unit_hour_usd(side, Mode.ON_DEMAND)

    def _unit_hour_usd(self, side: Side, mode: Mode) -> float:
        """The price of one of the side's units, with what the same requests take on the rest of its group."""
        table = self._snapshot.table
        shares = {member: self._state.history(member).share for member in table.group_of(side)}
        in_group = sum(shares.values()) / (shares[side] or 1)
        return in_group * pricing.unit_hour_usd(self._prices, table, side.direction, mode)

    @cached_property
    def left_usd(self) -> float:
        """What may still be spent on waiting for another surge."""
        groups = self._snapshot.table.groups
        worth_usd = sum(max(self._at_stake_usd(self._state.history(side)) for side in group) for group in groups)
        daily_usd = min(self._profile.max_extra_usd_per_day, self._snapshot.config.daily_budget_usd)
        return min(worth_usd, tuning.WAITING_BUDGET_SHARE * daily_usd) - sum(self._state.spend_usd.values())

    def _at_stake_usd(self, history: TrafficHistory) -> float:
        """A run of a routine is worth no more than preparing for it would cost."""
        usd, routines = 0.0, self.routines(history)
        for surge in history.surges:
            if surge.end > self._snapshot.now - DAY:
                preparing = (self.preparing_usd(history.side, each) for each in routines if each.explains(surge))
                usd += min([self.worth_usd(history.side, surge.loss_units), *preparing])
        return usd

    # Preparing

    def routines(self, history: TrafficHistory) -> list[Routine]:
        """Those that the guard may prepare for, and that are worth it."""
        remedy = RemedyName.RAISE_MAXIMUM if self._views.owners.on_demand else RemedyName.RAISE_CAPACITY
        side = history.side
        if remedy not in self._profile.remedies or global_tables.never(
            self._snapshot, self._state, remedy, side, Motive.PEAK
        ):
            return []
        return [
            routine
            for routine in history.routines
            if self.preparing_usd(side, routine) <= self.worth_usd(side, routine.loss_units)
        ]

    def lead_seconds(self, side: Side, routine: Routine) -> float:
        """How long before a run the raise is sent."""
        must_split = tuning.PEAK_HEADROOM * routine.units > self._views.live.partition_limit(side)
        lead_seconds = tuning.PEAK_RAISE_LEAD_SECONDS if must_split else tuning.ROUTINE_LEAD_SECONDS
        return lead_seconds + self._snapshot.account.backlog_seconds

    def preparing_usd(self, side: Side, routine: Routine) -> float:
        """For one run. Capacity comes down only once an hour, when the day's first decreases are used up."""
        owners = self._views.owners
        if owners.on_demand:
            return 0
        seconds = self.lead_seconds(side, routine) + routine.seconds + tuning.UNDO_SECONDS
        if owners.sides[side].scales_in and not self._profile.anticipate:
            seconds += SCALE_IN_SECONDS
        if routine.period_seconds < HOUR:
            seconds = max(seconds, routine.period_seconds - (HOUR - routine.period_seconds) / 2)
        units = max(0, tuning.PEAK_HEADROOM * routine.units - owners.sides[side].least_capacity)
        return units * self._unit_hour_usd(side, Mode.PROVISIONED) * min(seconds, routine.period_seconds) / HOUR

    # Waiting

    def waits_until(self, history: TrafficHistory) -> float:
        """The time until which the guard's changes are kept after the side's latest surge."""
        is_switched, ended_at = self._state.switch_phase.is_on_demand, history.surged_until
        if not is_switched and self._is_prepared_for(history):
            return ended_at + MINUTE
        until = ended_at + self.longest_wait_seconds(history)
        if is_switched:  # it does not use up the day's switches for nothing
            until = max(until, next_switch_at(self._state.switches, self._profile.switches_per_day))
        mode = self._state.override(MODE)
        if is_switched and mode and mode.motive != Motive.PRICE:
            return until  # there was no other course
        return max(ended_at + tuning.DISTINCT_SURGE_SECONDS, min(until, self._affordable_until))

    def _is_prepared_for(self, history: TrafficHistory) -> bool:
        return any(routine.explains(surge) for routine in self.routines(history) for surge in history.surges[-1:])

    def longest_wait_seconds(self, history: TrafficHistory) -> float:
        """Until the next surge is overdue. Idle capacity is not held all day, whatever the budget."""
        until_overdue = tuning.OVERDUE_FACTOR * history.surge_gap_seconds
        if self._idle_usd_per_hour and until_overdue > tuning.LONGEST_IDLE_SECONDS:
            return tuning.USUAL_WAIT_SECONDS
        return max(until_overdue, tuning.USUAL_WAIT_SECONDS)

    @cached_property
    def _affordable_until(self) -> float:
        is_switched = self._state.switch_phase.is_on_demand
        usd = self._state.burn_usd_per_hour if is_switched else self._idle_usd_per_hour
        return self._state.metered_until + self.left_usd / usd * HOUR if usd else math.inf

    @cached_property
    def _idle_usd_per_hour(self) -> float:
        """What the raises cost with no traffic. A higher on-demand maximum costs nothing."""
        idle = dict.fromkeys(self._snapshot.table.sides, 0.0)
        return pricing.extra_at_use(self._prices, self._views.intended, self._views.owners, idle, idle)

    # Waiting on demand

    def switch_if_cheaper(self, usage: Usage) -> SwitchIntent | None:
        """The decision to switch, if on-demand is clearly the cheapest way to be ready, and is worth its price."""
        surged = [history for history in self._state.histories if self._is_awaiting_another(history, usage)]
        if not surged:
            return None
        history = max(surged, key=lambda each: self.worth_usd(each.side, each.surges[-1].loss_units))
        on_demand = replace(self._snapshot.table, mode=Mode.ON_DEMAND)
        for since in self._loads_to_price(history, usage):
            owners_usd = usd_per_hour(self._prices, self._views.owners, usage, since)
            premium_usd = usd_per_hour(self._prices, on_demand, usage, since) - owners_usd
            if self._is_prepared_for(history):
                routines = self.routines(history)
                ready_usd = sum(
                    self.preparing_usd(history.side, each) * HOUR / each.period_seconds for each in routines
                )
            else:
                ready_usd = usd_per_hour(self._prices, self._ready_for(surged), usage, since) - owners_usd
            is_worth_it = premium_usd * tuning.USUAL_WAIT_SECONDS / HOUR <= max(0, self.left_usd)
            if premium_usd >= tuning.CLEARLY_CHEAPER_SHARE * ready_usd or not is_worth_it:
                return None
        reason = (
            f"The surge may return. Keeping capacity ready would cost {text.usd(owners_usd + ready_usd)} an hour, "
            f"and on-demand costs {text.usd(owners_usd + premium_usd)} at the present load."
        )
        return SwitchIntent(at=self._snapshot.now, motive=Motive.PRICE, reason=reason, side=history.side)

    def _is_awaiting_another(self, history: TrafficHistory, usage: Usage) -> bool:
        is_recent = history.surged_until > usage.visible_until - tuning.USUAL_WAIT_SECONDS
        return is_recent and bool(self._views.is_raised(history.side) or self._state.incident(history.side))

    def _loads_to_price(self, history: TrafficHistory, usage: Usage) -> Iterator[float]:
        """From when to price the load: over the surges if they recur, and as it is now."""
        if len(history.surges) > 1 and history.surges[-2].end > usage.since:
            yield history.surges[-2].end
        yield usage.settled_until - MINUTE

    def _ready_for(self, histories: list[TrafficHistory]) -> Table:
        """The owner's table, with enough capacity on these sides for surges like their last."""
        sides = dict(self._views.owners.sides)
        for history in histories:
            throughput, surge = sides[history.side], history.surges[-1]
            wanted_units = min(tuning.CAPACITY_HEADROOM * surge.units, tuning.UNPROVEN_FACTOR * surge.least_units)
            units = max(throughput.least_capacity, math.ceil(wanted_units))
            if throughput.max is None:
                sides[history.side] = throughput._replace(capacity=units)
            else:
                sides[history.side] = throughput._replace(min=units, max=max(units, throughput.max))
        return replace(self._views.owners, sides=sides)

"""What more a table can afford, and when its budget ends."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property

from throttle_guard.core import tuning
from throttle_guard.core.config import WhenBudgetEnds
from throttle_guard.core.cost import metering, pricing
from throttle_guard.core.durations import DAY, HOUR, MINUTE, end_of_hour
from throttle_guard.core.model.account import Exposure
from throttle_guard.core.model.change import Motive
from throttle_guard.core.model.events import BudgetEnded, BudgetEnding, Event
from throttle_guard.core.model.floor import Floor
from throttle_guard.core.model.plan import Budget
from throttle_guard.core.model.snapshot import Snapshot
from throttle_guard.core.model.state import TableState
from throttle_guard.core.model.table import SCALE_IN_SECONDS, Mode, Setting, SettingKind, Side, Table, Value
from throttle_guard.core.views import TableViews

ROUNDING_USD = 1e-9

Values = Mapping[Setting, Value]  # new values, on top of those that the guard intends already


class Budgets:
    """One table's standing against its hourly budget, its daily budget and the shared one. It changes nothing."""

    def __init__(
        self, snapshot: Snapshot, state: TableState, views: TableViews | None = None, minutes: int = 60
    ) -> None:
        self._snapshot, self._state, self._minutes = snapshot, state, minutes
        self._views = views or TableViews(snapshot.table, state)
        self._prices, self._shares = snapshot.config.prices, state.shares

    @cached_property
    def _bill(self) -> metering.Bill:
        return metering.Bill(self._snapshot, self._state)

    @cached_property
    def exposure(self) -> Exposure:
        return self.exposure_after({})

    def exposure_after(self, values: Values) -> Exposure:
        snapshot, state, owners = self._snapshot, self._state, self._views.owners
        guards = self._views.intended.with_values(values)
        uncharged_usd = self._bill.unmetered_usd(guards) + sum(
            pricing.prewarm_usd(self._prices, self._views.intended, setting.side, guards.sides[setting.side].warm)
            for setting in values
            if setting.kind == SettingKind.WARM
        )
        peak, peaks_part_usd = state.peak_budget, metering.peaks_part_usd(state, uncharged_usd)
        return Exposure(
            as_of=snapshot.now,
            paid_until=None if guards.on_demand else end_of_hour(snapshot.now),
            spent_usd=sum(state.spend_usd.values()) + uncharged_usd - peaks_part_usd,
            extended_usd=sum(state.extensions_usd.values()),
            usd_per_hour=pricing.extra_at_full_use(self._prices, guards, owners, self._shares),
            burn_usd_per_hour=state.burn_usd_per_hour,
            undo_seconds=self._undo_seconds(guards),
            peak=peak.model_copy(update={"spent_usd": peak.spent_usd + peaks_part_usd}) if peak else None,
            other_peaks=state.other_peak_budgets,
        )

    def _undo_seconds(self, guards: Table) -> float:
        """How long a restore might take. Provisioned capacity can outlast it."""
        seconds, owners = tuning.UNDO_SECONDS + self._snapshot.account.backlog_seconds, self._views.owners
        raised = [each for side, each in guards.sides.items() if each != owners.sides[side] and not guards.on_demand]
        # Before the next visit one more decrease may be used, and with auto scaling one in each direction.
        if any(throughput.free_decreases <= (2 if throughput.is_scaled else 1) for throughput in raised):
            return seconds + HOUR
        return seconds + (SCALE_IN_SECONDS if guards.is_global and raised else 0)  # there, only auto scaling may cut it

    @property
    def daily_left_usd(self) -> float:
        """What is left of the table's daily budget, once enough to undo its raises is set aside."""
        return self._snapshot.profile.max_extra_usd_per_day - self.exposure.committed_usd(self._snapshot.now)

    @property
    def shared_left_usd(self) -> float:
        return self._snapshot.account.left_usd(self._snapshot.config.daily_budget_usd)

    def claim_usd(self, values: Values) -> float:
        """What `values` take at once from the shared budget, or from the peak's that stands in for it."""
        return self._added_usd(self.exposure_after(values), tuning.BUDGET_LOOKAHEAD_SECONDS)

    def _added_usd(self, after: Exposure, kept_seconds: float) -> float:
        now, taken = self._snapshot.now, Exposure.peak_usd if self._state.paying_peak else Exposure.usd
        return max(0, taken(after, now + kept_seconds) - taken(self.exposure, now + tuning.BUDGET_LOOKAHEAD_SECONDS))

    def exceeded_by(self, values: Values, more_usd: float = 0) -> Budget | None:
        """The budget that `values` would pass, were they kept for a useful time and cost `more_usd` besides."""
        if self.passes_hourly_budget(values):
            return Budget.HOURLY
        after, kept_seconds = self.exposure_after(values), tuning.USEFUL_SECONDS
        if self._is_switched(values):  # its maximums are room that the owner had, and are not expected to be used
            more_usd += self.on_demand_usd_per_hour * kept_seconds / HOUR
            kept_seconds = tuning.BUDGET_LOOKAHEAD_SECONDS
        added_usd = self._added_usd(after, kept_seconds) + more_usd
        if peak := self._state.paying_peak:
            return Budget.PEAK if added_usd > max(0, self._snapshot.account.left_of_peak_usd(peak)) else None
        if after.usd(self._snapshot.now + kept_seconds) + more_usd > self._snapshot.profile.max_extra_usd_per_day:
            return Budget.DAILY
        return Budget.SHARED if added_usd > max(0, self.shared_left_usd) else None

    def exceeded_by_raises(self, values: Values, floors: Sequence[Floor]) -> Budget | None:
        """Likewise, with what auto scaling may then add, sooner than it would by itself. No restore can stop that."""
        usd, now, views, guards = 0.0, self._snapshot.now, self._views, self._views.intended.with_values(values)
        paid_seconds = tuning.USEFUL_SECONDS + self._undo_seconds(guards)
        for floor in floors if not guards.on_demand else ():
            # A side that `values` leave alone counts too, so that each step of a plan sets the same sum aside.
            side, level = floor.side, guards.level(floor.side) or 1
            heights = (surge.height for surge in self._state.history(side).surges_by(now))  # it may still be climbing
            added_units = max(0, views.intended.sides[side].capacity_for(max([floor.demand_units, *heights])) - level)
            owners_units = min(view.sides[side].coming_capacity for view in (views.before, views.owners))
            hours = 2 if max(now, floor.end) + paid_seconds > end_of_hour(now) else 1
            unit_usd = pricing.unit_hour_usd(self._prices, views.live, side.direction, Mode.PROVISIONED)
            usd += max(0, 1 - owners_units / level) * added_units * hours * unit_usd
        return self.exceeded_by(values, usd)

    # The hourly budget, and max_raise_factor. An extension lifts both, and a peak's own budget lifts the first.

    def passes_hourly_budget(self, values: Values) -> bool:
        extension = self._state.hourly_extension
        hourly_usd = max(self._snapshot.profile.max_extra_usd_per_hour, extension.usd_per_hour if extension else 0)
        return not self._state.paying_peak and self.usd_per_hour_after(values) > hourly_usd + ROUNDING_USD

    def usd_per_hour_after(self, values: Values) -> float:
        """The figure that the hourly budget bounds.

        A switched table counts at the last hour's use, plus full use for as long as it takes to notice and return.
        """
        guards = self._views.intended.with_values(self._without_scaled_out_capacity | dict(values))
        usd = pricing.extra_at_full_use(self._prices, guards, self._views.before, self._shares)
        if self._is_switched(values):
            return min(usd, self.on_demand_usd_per_hour + usd * tuning.UNDO_SECONDS / HOUR)
        return usd

    def _is_switched(self, values: Values) -> bool:
        is_switching = any(setting.kind == SettingKind.MODE for setting in values)
        return is_switching or self._views.intended.mode != self._views.owners.mode

    @cached_property
    def on_demand_usd_per_hour(self) -> float:
        """What on-demand adds to the owner's provisioned settings, at the load of the last `minutes`."""
        usage, owners, minutes = self._snapshot.usage, self._views.owners, self._minutes
        if usage is None or self._state.switch_phase.is_on_demand:
            return self._state.burn_usd_per_hour
        use = {side: sum(each.consumed for each in usage.last(side, minutes)) / minutes for side in owners.sides}
        on_demand_usd = pricing.usd_per_hour(self._prices, replace(owners, mode=Mode.ON_DEMAND), use)
        freed_usd = 0 if self._prices.reserved else pricing.usd_per_hour(self._prices, owners, use)
        return max(0, on_demand_usd - freed_usd)

    def surge_usd_per_hour(self) -> float:
        """What the owner's auto scaling buys, if it follows a surge like the latest to its top."""
        scaled = [each for each in self._state.histories if self._views.owners.sides[each.side].scales_out]
        use = {each.side: surge.units for each in scaled for surge in each.surges_by(self._snapshot.now)[-1:]}
        return pricing.usd_per_hour(self._prices, self._views.owners, use)

    @cached_property
    def _without_scaled_out_capacity(self) -> dict[Setting, Value]:
        """What auto scaling adds above a raised minimum, or leaves behind it, is metered but is no step of a plan."""
        views = self._views
        capacities = {side.setting(SettingKind.CAPACITY): each.capacity for side, each in views.before.sides.items()}
        return {setting: units for setting, units in capacities.items() if views.is_scaled_capacity(setting)}

    def highest_maximum(self, side: Side) -> float:
        """What max_raise_factor allows. The owner's maximum may be shielding something downstream."""
        owners = self._views.owners
        if not (owners.on_demand and owners.sides[side].maximum) or self._state.hourly_extension:
            return math.inf
        return self._snapshot.profile.max_raise_factor * owners.ceiling(side)

    def passes_profile(self, values: Values) -> bool:
        """Whether `values` pass the hourly budget or max_raise_factor."""
        guards = self._views.intended.with_values(values)
        is_too_high = any(guards.ceiling(side) > self.highest_maximum(side) for side in guards.sides)
        return is_too_high or self.passes_hourly_budget(values)

    def can_serve_the_load(self) -> bool:
        """Whether limits that are just high enough for the present load would be within the profile."""
        snapshot, usage, views = self._snapshot, self._snapshot.usage, self._views
        if usage is None or self._awaits_a_peak():
            return False
        values: dict[Setting, Value] = {}
        for side in filter(views.is_raised, snapshot.table.sides):
            units = math.ceil(usage.peak_demand(side, usage.fresh_since) * self._state.history(side).burstiness)
            values |= views.values_for(side, max(units, views.owners.level(side)))
        return not self.passes_profile(values)

    def _awaits_a_peak(self) -> bool:
        since = self._snapshot.now - 2 * tuning.PEAK_RAISE_LEAD_SECONDS  # by then a peak shows in the metrics
        return any(each.motive == Motive.PEAK and each.raised_at > since for each in self._state.outstanding)

    # The end of a budget

    def ended(self, return_usd: float = 0) -> Budget | None:
        """The budget that obliges this table to give everything back now, or cannot pay `return_usd`, if any."""
        if self.exposure.usd_per_hour == 0:
            return None
        is_chosen = self._snapshot.is_over_shared_budget
        if peak := self._state.paying_peak:  # the timer may have chosen the table before it came under this budget
            return Budget.PEAK if is_chosen and self._snapshot.account.left_of_peak_usd(peak) < 0 else None
        if is_chosen or (return_usd and self.shared_left_usd < return_usd <= self.daily_left_usd):
            return Budget.SHARED
        return Budget.DAILY if self.daily_left_usd < return_usd else None

    def has_load_fallen(self) -> bool:
        """Whether the owner's settings serve the load again, and no surge is known to be coming."""
        usage = self._snapshot.usage
        if usage is None or self._awaits_a_peak():
            return False
        recurs = any(history.routines for history in self._state.histories)
        return not recurs and self._state.surged_until < usage.visible_until - tuning.DISTINCT_SURGE_SECONDS

    def is_all_charged(self) -> bool:
        """Whether every raise has gone back, and its last minute is metered."""
        return not (self.exposure.usd_per_hour or self._bill.unmetered_usd(self._views.intended))

    def may_resume(self, ended_at: float) -> bool:
        """Whether enough is free for an hour of a raise like the last one, so that the budget does not end at once."""
        now, profile = self._snapshot.now, self._snapshot.profile
        if now > ended_at + DAY + HOUR:
            return True
        if self.exposure.usd_per_hour or now < end_of_hour(ended_at):  # spend expires only as a clock hour ends
            return False
        overdue_at = max((history.next_surge_overdue_at for history in self._state.histories), default=0)
        if not self._state.incidents and now > max(overdue_at, ended_at + tuning.BUDGET_WARNING_SECONDS):
            return True  # the next load will be another, and may need less
        needed_usd = self._state.resume_usd or profile.max_extra_usd_per_hour
        needed_usd = min(needed_usd, profile.max_extra_usd_per_day, self._snapshot.config.daily_budget_usd)
        return min(self.daily_left_usd, self.shared_left_usd) >= needed_usd

    def ending(self) -> BudgetEnding | None:
        """The budget that ends first at the present rate of spend, if that is soon enough for a warning."""
        if not (self.exposure.usd_per_hour and self.exposure.burn_usd_per_hour) or self.has_load_fallen():
            return None
        now, holds = self._snapshot.now, self._snapshot.profile.when_budget_ends == WhenBudgetEnds.HOLD
        at, budget = min(self._ends(), key=lambda end: end[0], default=(math.inf, Budget.DAILY))
        return BudgetEnding(max(now, at), budget, holds) if at < now + tuning.BUDGET_WARNING_SECONDS else None

    def _ends(self) -> Iterator[tuple[float, Budget]]:
        snapshot, state, now = self._snapshot, self._state, self._snapshot.now
        ordinary = Budgets(snapshot, state.on_ordinary_budgets(), self._views)
        if peak := state.paying_peak:
            _, burn_usd_per_hour = snapshot.account.peaks.get(peak.key, (0, 0))
            left_usd = max(0, snapshot.account.left_of_peak_usd(peak))
            if left_usd < burn_usd_per_hour * (peak.until - tuning.USEFUL_SECONDS - now) / HOUR:  # before the peak ends
                yield now + left_usd / burn_usd_per_hour * HOUR, Budget.PEAK
            outlasts_it = state.surged_until > peak.until - tuning.USEFUL_SECONDS / 2
            if outlasts_it and not state.hourly_extension and not ordinary.can_serve_the_load():
                yield peak.until, Budget.HOURLY
            return
        for at in range(int(now), int(now + tuning.BUDGET_WARNING_SECONDS), MINUTE):
            freed_usd = sum(usd for hour, usd in state.spend_usd.items() if metering.expires_at(hour) <= at)
            if self.exposure.expected_usd(at) - freed_usd > snapshot.profile.max_extra_usd_per_day:
                yield at, Budget.DAILY
        if state.hourly_extension and ordinary.passes_profile({}) and not ordinary.can_serve_the_load():
            yield state.hourly_extension.until, Budget.HOURLY


def enforce(snapshot: Snapshot, state: TableState, before: TableState, return_usd: float) -> list[Event]:
    """Note in `state` that a budget has ended since `before`, or that money is free again."""
    views, has_run_out = TableViews(snapshot.table, state), bool(before.paying_peak and not state.paying_peak)
    if state.hourly_extension and state.hourly_extension.until <= snapshot.now:
        state.hourly_extension, has_run_out = None, True
    budgets = Budgets(snapshot, state, views)
    if state.budget_ended_at and (peak := state.paying_peak):
        peak.has_ended = budgets.is_all_charged()  # it has set money aside for the way back, and pays for that
        return []
    if state.budget_ended_at and budgets.may_resume(state.budget_ended_at):
        state.budget_ended_at, state.is_holding = None, False
    budget = budgets.ended(return_usd) or (Budget.HOURLY if has_run_out and budgets.passes_profile({}) else None)
    if budget is None:
        return []
    is_harmless = budgets.can_serve_the_load() if budget == Budget.HOURLY else budgets.has_load_fallen()
    holds = snapshot.profile.when_budget_ends == WhenBudgetEnds.HOLD and budget != Budget.SHARED and not is_harmless
    if state.budget_ended_at and (holds or not state.is_holding):
        return []
    if holds or budget != Budget.HOURLY:  # otherwise the limits only come down to what the profile allows
        exposure = budgets.exposure
        state.budget_ended_at, state.is_holding = snapshot.now, holds
        state.resume_usd = exposure.usd_per_hour * (HOUR + exposure.undo_seconds) / HOUR
    if state.peak_budget and holds:  # from here the shared budget bounds it
        state.peak_budget.has_ended = True
    raised_sides = tuple(group[0] for group in snapshot.table.groups if views.has_raise_in(group))
    is_news = not is_harmless or budget in (Budget.HOURLY, Budget.PEAK)  # or else the restore's message says enough
    return [BudgetEnded(budget, raised_sides, holds, is_harmless)] if is_news else []

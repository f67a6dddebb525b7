"""What more a table can afford, and when its budget ends."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property

from throttle_guard.core import tuning
from throttle_guard.core.config import WhenBudgetEnds
from throttle_guard.core.cost import metering, pricing
from throttle_guard.core.durations import DAY, HOUR
from throttle_guard.core.model.account import Exposure
from throttle_guard.core.model.blockers import Budget
from throttle_guard.core.model.change import Change, Motive, new_values
from throttle_guard.core.model.events import BudgetEnded, BudgetEnding, Event
from throttle_guard.core.model.snapshot import Snapshot
from throttle_guard.core.model.state import TableState
from throttle_guard.core.model.table import FREE_DECREASES_PER_DAY, SCALE_IN_SECONDS, Setting, Table, Value
from throttle_guard.core.observe import scaled_capacity
from throttle_guard.core.views import TableViews

BISECTIONS = 14  # which finds a share to one part in 16,000
ROUNDING_USD = 1e-9


class Budgets:
    """One table's standing against its hourly budget, its daily budget and the shared one. It changes nothing."""

    def __init__(self, snapshot: Snapshot, state: TableState, views: TableViews | None = None) -> None:
        self._snapshot, self._state = snapshot, state
        self._views = views or TableViews(snapshot.table, state)
        self._shares = state.shares

    @cached_property
    def exposure(self) -> Exposure:
        return self.exposure_after([])

    def exposure_after(self, changes: Sequence[Change]) -> Exposure:
        snapshot, state, owners = self._snapshot, self._state, self._views.owners
        guards = self._views.intended.with_values(new_values(changes))
        uncharged_usd = self._unmetered_usd + sum(change.one_off_usd for change in changes)
        peak, peaks_part_usd = state.peak_budget, metering.peaks_part_usd(state, uncharged_usd)
        return Exposure(
            as_of=snapshot.now,
            spent_usd=sum(state.spend_usd.values()) + uncharged_usd - peaks_part_usd,
            extended_usd=sum(state.extensions_usd.values()),
            usd_per_hour=pricing.extra_at_full_use(snapshot.config.prices, guards, owners, self._shares),
            burn_usd_per_hour=state.burn_usd_per_hour,
            undo_seconds=tuning.UNDO_SECONDS + snapshot.account.backlog_seconds + _decrease_seconds(guards, owners),
            peak=peak.model_copy(update={"spent_usd": peak.spent_usd + peaks_part_usd}) if peak else None,
            other_peaks=state.other_peak_budgets,
        )

    @cached_property
    def _unmetered_usd(self) -> float:
        return metering.unmetered_usd(self._snapshot, self._state)

    @property
    def hourly_usd(self) -> float:
        """The table's hourly budget, which a person may have extended."""
        extension = self._state.hourly_extension
        return max(self._snapshot.profile.max_extra_usd_per_hour, extension.usd_per_hour if extension else 0)

    @property
    def daily_left_usd(self) -> float:
        """What is left of the table's daily budget, once enough to undo its raises is set aside."""
        return self._snapshot.profile.max_extra_usd_per_day - self.exposure.committed_usd(self._snapshot.now)

    @property
    def shared_left_usd(self) -> float:
        return self._snapshot.account.left_usd(self._snapshot.config.daily_budget_usd)

    def claim_usd(self, changes: Sequence[Change]) -> float:
        """What `changes` take at once from the shared budget, or from the peak's that stands in for it."""
        return self._added_usd(changes, tuning.BUDGET_LOOKAHEAD_SECONDS)

    def _added_usd(self, changes: Sequence[Change], kept_seconds: float) -> float:
        now, taken = self._snapshot.now, Exposure.peak_usd if self._state.paying_peak else Exposure.usd
        after_usd = taken(self.exposure_after(changes), now + kept_seconds)
        return max(0, after_usd - taken(self.exposure, now + tuning.BUDGET_LOOKAHEAD_SECONDS))

    def exceeded_by(self, changes: Sequence[Change], more_usd: float = 0) -> Budget | None:
        """The budget that `changes` would pass, were they kept for a useful time and cost `more_usd` besides."""
        if peak := self._state.paying_peak:
            left_usd = max(0, self._snapshot.account.left_of_peak_usd(peak))
            return Budget.PEAK if self._added_usd(changes, tuning.USEFUL_SECONDS) + more_usd > left_usd else None
        if self._passes_hourly_budget(changes):
            return Budget.HOURLY
        now = self._snapshot.now
        usd = self.exposure_after(changes).usd(now + tuning.USEFUL_SECONDS)
        if usd + more_usd > self._snapshot.profile.max_extra_usd_per_day:
            return Budget.DAILY
        if max(0, usd - self.exposure.committed_usd(now)) + more_usd > max(0, self.shared_left_usd):
            return Budget.SHARED
        return None

    def largest_share(self, changes_for: Callable[[float], list[Change]]) -> tuple[float, Budget | None]:
        """The greatest share, from 0 to 1, whose changes are affordable, and the budget that stops a greater one."""
        stopped_by = self.exceeded_by(changes_for(1))
        if stopped_by is None:
            return 1, None
        affordable, too_much = 0.0, 1.0
        for _ in range(BISECTIONS):
            share = (affordable + too_much) / 2
            if budget := self.exceeded_by(changes_for(share)):
                too_much, stopped_by = share, budget
            else:
                affordable = share
        return affordable, stopped_by

    def _passes_hourly_budget(self, changes: Sequence[Change], shares: pricing.Shares | None = None) -> bool:
        return self.usd_per_hour_after(changes, shares) > self.hourly_usd + ROUNDING_USD

    def usd_per_hour_after(self, changes: Sequence[Change], shares: pricing.Shares | None = None) -> float:
        """The figure that the hourly budget bounds."""
        guards = self._views.intended.with_values(self._without_scaled_out_capacity | new_values(changes))
        return pricing.extra_at_full_use(
            self._snapshot.config.prices, guards, self._views.owners, shares or self._shares
        )

    @cached_property
    def _without_scaled_out_capacity(self) -> dict[Setting, Value]:
        """What the owner's policy adds above a raised minimum is metered, but is no step of the guard's plan."""
        return {
            override.setting: scaled_capacity.left_by_the_minimum(self._state, override)
            for override in self._state.outstanding
            if scaled_capacity.is_scaled_capacity(self._snapshot.table, self._state, override)
        }

    def ended(self) -> Budget | None:
        """The budget that obliges this table to give back now, if any."""
        if self.exposure.usd_per_hour == 0:
            return None
        is_chosen = self._snapshot.is_over_shared_budget
        if peak := self._state.paying_peak:  # the timer may have chosen the table before it came under this budget
            return Budget.PEAK if is_chosen and self._snapshot.account.left_of_peak_usd(peak) < 0 else None
        if is_chosen:
            return Budget.SHARED
        if self.daily_left_usd < 0:
            return Budget.DAILY
        # An extension or a peak is over, the profile has changed, or there is a new index or replica. A share that has
        # only been measured since the raise is no reason to take that back: it is trimmed, and metered meanwhile.
        as_priced = self._shares | dict(self._state.priced_shares)
        return Budget.HOURLY if self._passes_hourly_budget([]) and self._passes_hourly_budget([], as_priced) else None

    def passes_raise_factor(self) -> bool:
        """Whether a maximum is higher than max_raise_factor allows, as it can be under an extension."""
        factor, guards = self._snapshot.profile.max_raise_factor, self._views.intended
        return guards.on_demand and any(
            owners.maximum and (guards.sides[side].maximum or 0) > factor * owners.maximum
            for side, owners in self._views.owners.sides.items()
        )

    def has_load_fallen(self) -> bool:
        """Whether the owner's settings would serve the latest minutes, and no raise is waiting for its peak."""
        snapshot, usage = self._snapshot, self._snapshot.usage
        if usage is None or any(history.surged_until >= usage.fresh_since for history in self._state.histories):
            return False
        since = snapshot.now - 2 * tuning.PEAK_RAISE_LEAD_SECONDS  # by then a peak shows in the metrics
        return not any(each.motive == Motive.PEAK and each.raised_at > since for each in self._state.outstanding)

    @property
    def is_all_charged(self) -> bool:
        """Whether every raise has gone back, and its last minute is metered."""
        return not (self.exposure.usd_per_hour or self._unmetered_usd)

    def may_resume(self, ended_at: float) -> bool:
        """Whether money is free again for a raise like the one that ended. Less would only buy another ending."""
        now, profile = self._snapshot.now, self._snapshot.profile
        if now > ended_at + DAY:
            return True
        if self.exposure.usd_per_hour:  # the raise is still on its way back
            return False
        if not self._state.incidents and now > ended_at + tuning.BUDGET_WARNING_SECONDS:
            return True
        needed_usd = self._state.resume_usd or profile.max_extra_usd_per_hour
        needed_usd = min(needed_usd, profile.max_extra_usd_per_day, self._snapshot.config.daily_budget_usd)
        return min(self.daily_left_usd, self.shared_left_usd) >= needed_usd

    def ending(self) -> BudgetEnding | None:
        """The budget that ends first at the present rate of spend, if that is soon enough for a warning."""
        if not (self.exposure.usd_per_hour and self.exposure.burn_usd_per_hour):
            return None
        now, holds = self._snapshot.now, self._snapshot.profile.when_budget_ends == WhenBudgetEnds.HOLD
        at, budget = min(self._ends(), key=lambda end: end[0], default=(math.inf, Budget.DAILY))
        return BudgetEnding(max(now, at), budget, holds) if at < now + tuning.BUDGET_WARNING_SECONDS else None

    def _ends(self) -> Iterator[tuple[float, Budget]]:
        snapshot, state, now = self._snapshot, self._state, self._snapshot.now
        if peak := state.paying_peak:
            _, burn_usd_per_hour = snapshot.account.peaks.get(peak.key, (0, 0))
            left_usd = max(0, snapshot.account.left_of_peak_usd(peak))
            if left_usd < burn_usd_per_hour * (peak.until - tuning.USEFUL_SECONDS - now) / HOUR:  # before the peak ends
                yield now + left_usd / burn_usd_per_hour * HOUR, Budget.PEAK
            outlasts_it = any(each.surged_until > peak.until - tuning.USEFUL_SECONDS / 2 for each in state.histories)
            if outlasts_it and self._passes_hourly_budget([]):
                yield peak.until, Budget.HOURLY
            return
        at = now + self.daily_left_usd / self.exposure.burn_usd_per_hour * HOUR
        if not any(metering.expires_at(hour) < at for hour in state.spend_usd):  # which would refill it first
            yield at, Budget.DAILY
        if (extension := state.hourly_extension) and not self.has_load_fallen():
            is_over_hourly = self.usd_per_hour_after([]) > snapshot.profile.max_extra_usd_per_hour + ROUNDING_USD
            if is_over_hourly or self.passes_raise_factor():
                yield extension.until, Budget.HOURLY


def _decrease_seconds(guards: Table, owners: Table) -> float:
    """How long provisioned capacity might outlast its restore."""
    if guards.on_demand:
        return 0
    raised = [throughput for side, throughput in guards.sides.items() if throughput != owners.sides[side]]
    for throughput in raised:
        # Before the next visit one more decrease may be used, and with auto scaling one in each direction.
        may_be_used = 2 if throughput.is_scaled else 1
        if throughput.decreases_today + may_be_used >= FREE_DECREASES_PER_DAY:
            return HOUR
    return SCALE_IN_SECONDS if any(throughput.scales_in for throughput in raised) else 0


def enforce(snapshot: Snapshot, state: TableState, views: TableViews) -> list[Event]:
    """Note in `state` that a budget has ended, or that money is free again."""
    has_run_out = state.hourly_extension is not None and state.hourly_extension.until <= snapshot.now
    if has_run_out:
        state.hourly_extension = None
    budgets = Budgets(snapshot, state, views)
    if state.budget_ended_at and (peak := state.paying_peak):
        peak.has_ended = budgets.is_all_charged  # it has set money aside for the way back, and pays for that
        return []
    if state.budget_ended_at and budgets.may_resume(state.budget_ended_at):
        state.budget_ended_at, state.is_holding = None, False
    budget = budgets.ended() or (Budget.HOURLY if has_run_out and budgets.passes_raise_factor() else None)
    is_harmless = budget == Budget.HOURLY and not state.budget_ended_at and budgets.has_load_fallen()
    holds = snapshot.profile.when_budget_ends == WhenBudgetEnds.HOLD and budget != Budget.SHARED and not is_harmless
    if budget is None or (state.budget_ended_at and (holds or not state.is_holding)):
        return []
    exposure = budgets.exposure
    state.budget_ended_at, state.is_holding = snapshot.now, holds
    state.resume_usd = exposure.usd_per_hour * (tuning.USEFUL_SECONDS + exposure.undo_seconds) / HOUR
    if state.peak_budget and holds:  # from here the shared budget bounds it
        state.peak_budget.has_ended = True
    raised_sides = tuple(group[0] for group in snapshot.table.groups if views.has_raise_in(group))
    return [BudgetEnded(budget, raised_sides, holds, is_harmless)]

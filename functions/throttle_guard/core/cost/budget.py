"""What more a table can afford, and when its budget ends."""

from collections.abc import Callable, Sequence
from functools import cached_property

from throttle_guard.core import scaled_capacity, tuning
from throttle_guard.core.cost import metering, pricing
from throttle_guard.core.durations import DAY, HOUR
from throttle_guard.core.model.account import Exposure
from throttle_guard.core.model.blockers import Budget
from throttle_guard.core.model.change import Change, new_values
from throttle_guard.core.model.events import BudgetEnded, Event
from throttle_guard.core.model.snapshot import Snapshot
from throttle_guard.core.model.state import TableState
from throttle_guard.core.model.table import FREE_DECREASES_PER_DAY, SCALE_IN_SECONDS, Setting, Table, Value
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
        return Exposure(
            as_of=snapshot.now,
            spent_usd=self._spent_usd + sum(change.one_off_usd for change in changes),
            extended_usd=sum(state.extensions_usd.values()),
            usd_per_hour=pricing.extra_at_full_use(snapshot.config.prices, guards, owners, self._shares),
            burn_usd_per_hour=state.burn_usd_per_hour,
            undo_seconds=tuning.UNDO_SECONDS + snapshot.account.backlog_seconds + _decrease_seconds(guards, owners),
        )

    @cached_property
    def _spent_usd(self) -> float:
        return sum(self._state.spend_usd.values()) + metering.unmetered_usd(self._snapshot, self._state)

    @property
    def daily_left_usd(self) -> float:
        """What is left of the table's daily budget, once enough to undo its raises is set aside."""
        return self._snapshot.profile.max_extra_usd_per_day - self.exposure.committed_usd(self._snapshot.now)

    @property
    def shared_left_usd(self) -> float:
        return self._snapshot.account.left_usd(self._snapshot.config.daily_budget_usd)

    def claim_usd(self, changes: Sequence[Change]) -> float:
        """What `changes` take from the shared budget at once."""
        now = self._snapshot.now
        return max(0, self.exposure_after(changes).committed_usd(now) - self.exposure.committed_usd(now))

    def exceeded_by(self, changes: Sequence[Change], more_usd: float = 0) -> Budget | None:
        """The budget that `changes` would pass, were they kept for a useful time and cost `more_usd` besides."""
        if self._passes_hourly_budget(changes):
            return Budget.HOURLY
        now = self._snapshot.now
        usd = self.exposure_after(changes).usd(now + tuning.USEFUL_SECONDS)
        if usd + more_usd > self._snapshot.profile.max_extra_usd_per_day:
            return Budget.DAILY
        added_usd = max(0, usd - self.exposure.committed_usd(now))
        if added_usd + more_usd > max(0, self.shared_left_usd):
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

    def _passes_hourly_budget(self, changes: Sequence[Change]) -> bool:
        guards = self._views.intended.with_values(self._without_scaled_out_capacity | new_values(changes))
        usd_per_hour = pricing.extra_at_full_use(self._snapshot.config.prices, guards, self._views.owners, self._shares)
        return usd_per_hour > self._snapshot.profile.max_extra_usd_per_hour + ROUNDING_USD

    @cached_property
    def _without_scaled_out_capacity(self) -> dict[Setting, Value]:
        """What the owner's policy adds above a raised minimum is metered, but is no step of the guard's plan."""
        return {
            override.setting: override.owners_value
            for override in self._state.outstanding
            if scaled_capacity.is_scaled_capacity(self._snapshot.table, self._state, override)
            and scaled_capacity.is_minimum_raised(self._state, override.setting.side)
        }

    def ended(self) -> Budget | None:
        """The budget that obliges this table to give back now, if any."""
        if self.exposure.usd_per_hour == 0:
            return None
        if self.daily_left_usd < 0:
            return Budget.DAILY
        if self._passes_hourly_budget([]):  # after a change of profile, or a new index
            return Budget.HOURLY
        return Budget.SHARED if self._snapshot.is_over_shared_budget else None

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

    def ending_at(self) -> float | None:
        """When the table's daily budget ends at the present rate of spend, if that is soon enough for a warning."""
        if not (self.exposure.usd_per_hour and self.exposure.burn_usd_per_hour):
            return None
        seconds = max(0, self.daily_left_usd) / self.exposure.burn_usd_per_hour * HOUR
        if seconds >= tuning.BUDGET_WARNING_SECONDS:
            return None
        ends_at = self._snapshot.now + seconds
        is_refilled_first = any(metering.expires_at(hour) < ends_at for hour in self._state.spend_usd)
        return None if is_refilled_first else ends_at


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
    budgets = Budgets(snapshot, state, views)
    if state.budget_ended_at and budgets.may_resume(state.budget_ended_at):
        state.budget_ended_at = None
    if state.budget_ended_at or not (budget := budgets.ended()):
        return []
    exposure = budgets.exposure
    state.budget_ended_at = snapshot.now
    state.resume_usd = exposure.usd_per_hour * (tuning.USEFUL_SECONDS + exposure.undo_seconds) / HOUR
    return [BudgetEnded(budget, tuple(group[0] for group in snapshot.table.groups if views.has_raise_in(group)))]

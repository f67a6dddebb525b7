"""Plans what is not due yet, or not affordable, to say what it would take."""

import math
from dataclasses import replace
from typing import NamedTuple

from throttle_guard.core import planner, tuning
from throttle_guard.core.analysis import peaks
from throttle_guard.core.analysis.demand import demands
from throttle_guard.core.cost import pricing
from throttle_guard.core.cost.budget import Budgets
from throttle_guard.core.durations import DAY, HOUR
from throttle_guard.core.model.blockers import Blocker, Budget, NoSuchIndex, NoSuchTable, PeakOverBudget, PeakOverQuota
from throttle_guard.core.model.change import new_values
from throttle_guard.core.model.plan import Plan
from throttle_guard.core.model.snapshot import Snapshot
from throttle_guard.core.model.state import HourlyExtension, TableState
from throttle_guard.core.views import TableViews


class Rehearsal(NamedTuple):
    plan: Plan
    blockers: list[Blocker]  # all that stands in the peak's way
    usd: float  # what the plan would cost, if the load comes as stated


def rehearse(snapshot: Snapshot, state: TableState, occurrence: peaks.Occurrence) -> Rehearsal:
    """Plan a known peak with the table as it is now, so that a shortfall is known long before the hour."""
    table, own_budget = snapshot.table, peaks.budget_of(occurrence)
    if not table.exists:
        return Rehearsal(Plan(), [NoSuchTable()], 0)
    if own_budget and not (state.peak_budget and state.peak_budget.key == own_budget.key):
        state = state.model_copy(update={"peak_budget": own_budget, "budget_ended_at": None})
    plan = planner.plan_remedies(snapshot, state, peaks.demands_by(snapshot, state, occurrence, occurrence.start))
    indexes = {side.index for side in table.sides}
    blockers = plan.blockers + [NoSuchIndex(index=name) for name in occurrence.peak.index_reads if name not in indexes]
    for demand in plan.demands:
        if demand.units > table.sides[demand.side].quota:
            blockers.append(PeakOverQuota(side=demand.side, quota_units=table.sides[demand.side].quota))

    usd = _cost_usd(snapshot, state, occurrence, plan)
    limits = {Budget.DAILY: snapshot.profile.max_extra_usd_per_day, Budget.SHARED: snapshot.config.daily_budget_usd}
    needed_usd = usd if own_budget else _cost_usd(snapshot, state, occurrence, plan, longest_seconds=DAY)
    for budget, limit_usd in ({Budget.PEAK: own_budget.usd} if own_budget else limits).items():
        if needed_usd > limit_usd + sum(state.extensions_usd.values()):
            blockers.append(PeakOverBudget(budget=budget, usd=needed_usd))
    return Rehearsal(plan, blockers, usd)


def _cost_usd(
    snapshot: Snapshot, state: TableState, occurrence: peaks.Occurrence, plan: Plan, longest_seconds: float = math.inf
) -> float:
    """What the peak takes from a budget: its load from the raise to the end, the restore, and any pre-warm."""
    views = TableViews(snapshot.table, state)
    guards = views.intended.with_values(new_values(plan.changes))
    idle = dict.fromkeys(snapshot.table.sides, 0.0)
    use = idle | {demand.side: demand.units for demand in plan.demands}
    usd_per_hour = pricing.extra_at_use(snapshot.config.prices, guards, views.owners, use, idle)
    raised_at = max(snapshot.now, occurrence.start - tuning.PEAK_RAISE_LEAD_SECONDS)
    seconds = min(occurrence.end - raised_at + tuning.BUDGET_LOOKAHEAD_SECONDS, longest_seconds)
    exposure = Budgets(snapshot, state, views).exposure_after(plan.changes)
    restore_usd = exposure.usd_per_hour * exposure.undo_seconds / HOUR
    return usd_per_hour * seconds / HOUR + restore_usd + sum(change.one_off_usd for change in plan.changes)


def usd_per_hour_needed(snapshot: Snapshot, state: TableState) -> float:
    """The hourly budget with which the guard would serve the present demands in full, and keep what is in place."""
    unbounded = {"hourly_extension": HourlyExtension(usd_per_hour=math.inf, until=math.inf), "peak_budget": None}
    state = state.model_copy(update=unbounded | {"budget_ended_at": None, "paused": False})
    snapshot = replace(
        snapshot,
        profile=replace(snapshot.profile, max_extra_usd_per_day=math.inf),
        config=snapshot.config.model_copy(update={"daily_budget_usd": math.inf}),
    )
    views = TableViews(snapshot.table, state)
    plan = planner.plan_remedies(snapshot, state, demands(snapshot, state, views))
    # A switch would spend whatever it is allowed on higher maximums.
    changes = [] if plan.switch_intent else plan.changes
    return Budgets(snapshot, state, views).usd_per_hour_after(changes)

"""Plans each known peak with the table as it is now, so that a shortfall is known long before the hour."""

from throttle_guard.core import planner, tuning
from throttle_guard.core.analysis import peaks
from throttle_guard.core.cost import pricing
from throttle_guard.core.cost.budget import Budgets
from throttle_guard.core.durations import HOUR
from throttle_guard.core.model.blockers import Blocker, Budget, NoSuchIndex, NoSuchTable, PeakOverBudget, PeakOverQuota
from throttle_guard.core.model.change import new_values
from throttle_guard.core.model.plan import Plan
from throttle_guard.core.model.snapshot import Snapshot
from throttle_guard.core.model.state import TableState
from throttle_guard.core.views import TableViews


def rehearse(snapshot: Snapshot, state: TableState, occurrence: peaks.Occurrence) -> list[Blocker]:
    """All that stands in the peak's way."""
    table = snapshot.table
    if not table.exists:
        return [NoSuchTable()]
    plan = planner.plan_remedies(snapshot, state, peaks.demands_by(snapshot, state, occurrence, occurrence.start))
    indexes = {side.index for side in table.sides}
    blockers = plan.blockers + [NoSuchIndex(index=name) for name in occurrence.peak.index_reads if name not in indexes]
    for demand in plan.demands:
        if demand.units > table.sides[demand.side].quota:
            blockers.append(PeakOverQuota(side=demand.side, quota_units=table.sides[demand.side].quota))

    usd = _cost_usd(snapshot, state, occurrence, plan)
    limits = {Budget.DAILY: snapshot.profile.max_extra_usd_per_day, Budget.SHARED: snapshot.config.daily_budget_usd}
    for budget, limit_usd in limits.items():
        if usd > limit_usd + sum(state.extensions_usd.values()):
            blockers.append(PeakOverBudget(budget=budget, usd=usd))
    return blockers


def _cost_usd(snapshot: Snapshot, state: TableState, occurrence: peaks.Occurrence, plan: Plan) -> float:
    """What the peak takes from a daily budget: its load from the raise to the end, the restore, and any pre-warm."""
    views = TableViews(snapshot.table, state)
    guards = views.intended.with_values(new_values(plan.changes))
    idle = dict.fromkeys(snapshot.table.sides, 0.0)
    use = idle | {demand.side: demand.units for demand in plan.demands}
    usd_per_hour = pricing.extra_at_use(snapshot.config.prices, guards, views.owners, use, idle)
    raised_at = max(snapshot.now, occurrence.start - tuning.PEAK_RAISE_LEAD_SECONDS)
    seconds = occurrence.end - raised_at + tuning.BUDGET_LOOKAHEAD_SECONDS
    exposure = Budgets(snapshot, state, views).exposure_after(plan.changes)
    restore_usd = exposure.usd_per_hour * exposure.undo_seconds / HOUR
    return usd_per_hour * seconds / HOUR + restore_usd + sum(change.one_off_usd for change in plan.changes)

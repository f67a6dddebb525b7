"""The on-demand maximums of a table that the guard has switched. They hold the budget, and take away no room."""

import math

from throttle_guard.core import tuning
from throttle_guard.core.cost.budgets import Budgets, Values
from throttle_guard.core.durations import HOUR, MINUTE
from throttle_guard.core.model.blockers import Budget
from throttle_guard.core.model.change import Change, Motive
from throttle_guard.core.model.snapshot import Snapshot
from throttle_guard.core.model.state import SwitchPhase, TableState
from throttle_guard.core.model.table import BURST_CREDIT_SECONDS, MODE, Direction, Mode, SettingKind, Side
from throttle_guard.core.model.usage import Usage
from throttle_guard.core.plan.sizing import largest_factor
from throttle_guard.core.views import TableViews


def least(state: TableState, views: TableViews, usage: Usage) -> Values:
    """Enough for the demand, and for any minute that the owner's capacity and its burst credit would serve.

    A maximum has no burst credit. The table's write maximum bounds its indexes' writes too, so they get none.
    """
    least_units = {}
    for group in views.live.groups:
        side, owners = group[0], views.owners.sides[group[0]]
        histories = [state.history(member) for member in group]
        surge_began_at = max(
            [usage.visible_until - HOUR, *(surge.start for each in histories for surge in each.surges[-1:])]
        )
        since = min(surge_began_at, usage.visible_until - tuning.PATTERN_MINUTES * MINUTE)
        unproven_units = min(
            usage.peak_demand(side, since), tuning.UNPROVEN_FACTOR * usage.peak_least_demand(side, since)
        )
        demand_units = max(usage.peak_consumed(side, 0), unproven_units) * max(each.burstiness for each in histories)
        capacity = owners.coming_capacity
        with_credit = min(capacity + capacity * BURST_CREDIT_SECONDS // MINUTE, views.live.partition_limit(side))
        least_units[side.setting(SettingKind.ON_DEMAND_MAX)] = min(
            owners.quota, max(capacity, with_credit, math.ceil(tuning.PEAK_HEADROOM * demand_units))
        )
    return {MODE: Mode.ON_DEMAND, **least_units}


def roomy(snapshot: Snapshot, budgets: Budgets, lowest: Values, busy_side: Side | None, stay_usd: float) -> Values:
    """Above `lowest` by half of what the budgets allow. The rest is for the use that is to come."""

    def values_at(share: float) -> Values:
        values = dict(lowest)
        for setting, units in lowest.items():
            if isinstance(units, int):
                is_idle = setting.direction == Direction.WRITE and busy_side and busy_side.direction == Direction.READ
                quota_units = snapshot.table.sides[setting.side].quota
                room_units = share * quota_units * (tuning.IDLE_WRITES_SHARE if is_idle else 1)
                values[setting] = min(quota_units, int(units + room_units))
        return values

    share, budget = largest_factor(1, lambda share: budgets.exceeded_by(values_at(share), stay_usd))
    return values_at(share / 2 if budget else share)


def lowered(snapshot: Snapshot, state: TableState, views: TableViews) -> list[Change]:
    """When a budget runs short, the room that the maximums have to spare goes first, which may save the return."""
    if state.switch_phase != SwitchPhase.ON_DEMAND or snapshot.usage is None or state.is_holding:
        return []
    budgets = Budgets(snapshot, state, views)
    budget = budgets.exceeded_by({}, next_hour_usd := budgets.on_demand_usd_per_hour)
    if budget is None:
        return []
    changes, reason = [], "The budget can no longer allow for the full use of so much."
    values = least(state, views, snapshot.usage)
    if budget == Budget.HOURLY:  # the others only go on shrinking
        values = roomy(snapshot, budgets, values, state.switched_for, next_hour_usd)
    for setting, units in values.items():
        if isinstance(units, int) and state.is_outstanding(setting):
            maximum = views.intended.limit(setting.side)
            if maximum > tuning.LEAST_STEP_FACTOR * units:
                changes.append(Change(setting=setting, old=maximum, new=units, motive=Motive.TRIM, reason=reason))
    return changes

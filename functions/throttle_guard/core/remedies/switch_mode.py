"""`switch-mode`: moves a provisioned table to on-demand, with maximums that hold the budget.

A switch takes several calls, and `SwitchPhase` says how far it has come.
"""

import math
from collections.abc import Sequence

from throttle_guard.core import settings, tuning
from throttle_guard.core.config import RemedyName
from throttle_guard.core.cost.budget import Budgets
from throttle_guard.core.cost.modes import in_both_modes
from throttle_guard.core.cost.tradeoffs import Tradeoffs
from throttle_guard.core.durations import HOUR, MINUTE
from throttle_guard.core.model.blockers import SwitchOverBudget, SwitchTooSoon
from throttle_guard.core.model.change import Cause, Change, Demand, Motive, SwitchIntent
from throttle_guard.core.model.plan import Proposal
from throttle_guard.core.model.snapshot import Snapshot
from throttle_guard.core.model.state import TableState
from throttle_guard.core.model.table import (
    BURST_CREDIT_SECONDS,
    MODE,
    Direction,
    Mode,
    Setting,
    SettingKind,
    Side,
    Table,
    Value,
)
from throttle_guard.core.model.usage import Usage
from throttle_guard.core.remedies.remedy import Remedy
from throttle_guard.core.settings.mode import next_switch_at
from throttle_guard.core.views import TableViews


def propose(snapshot: Snapshot, state: TableState, demands: Sequence[Demand]) -> Proposal:
    if state.switch_phase.is_on_demand:
        return Proposal(list(state.index_maximums))
    views, usage = TableViews(snapshot.table, state), snapshot.usage
    if views.intended.on_demand or usage is None:
        return Proposal()
    tradeoffs = Tradeoffs(snapshot, state, views)
    intent = state.switch_intent or _decide(snapshot, state, usage, tradeoffs, demands)
    if intent is None:
        return Proposal()
    least_units = _least_maximums(state, views, usage)

    def changes_at(share: float) -> list[Change]:
        return _switch(snapshot.table, intent, least_units, share)

    budgets = Budgets(snapshot, state, views)
    stay_usd = tradeoffs.left_usd if intent.motive == Motive.PRICE else _stay_usd(snapshot, state, views, usage)
    budget = budgets.exceeded_by(changes_at(0), max(0, stay_usd))
    allowed_at = next_switch_at(state.switches, snapshot.profile.switches_per_day)
    if (budget or allowed_at > snapshot.now) and intent.motive == Motive.PRICE and not state.switch_intent:
        return Proposal()  # a saving that cannot be had is no news
    if budget:
        return Proposal(blockers=[SwitchOverBudget(side=intent.side, budget=budget)])
    if allowed_at > snapshot.now:
        return Proposal(blockers=[SwitchTooSoon(side=intent.side, retry_at=allowed_at, switches=len(state.switches))])
    if not _is_ready(snapshot.table, state):
        return Proposal()
    if minimums := _minimums_to_restore(state):
        return Proposal(minimums, switch_intent=intent)
    share, budget = budgets.largest_share(changes_at)
    if budget and RemedyName.RAISE_MAXIMUM in snapshot.profile.remedies:
        share /= 2  # the other half of a tight budget is kept for whichever side turns out to need it
    return Proposal(changes_at(share), switch_intent=intent)


def least_switch(
    snapshot: Snapshot, state: TableState, usage: Usage, intent: SwitchIntent
) -> tuple[list[Change], float]:
    """The smallest switch that covers the load, and the dollars that staying on demand takes besides."""
    views = TableViews(snapshot.table, state)
    changes = _switch(snapshot.table, intent, _least_maximums(state, views, usage), 0)
    return changes, max(0, _stay_usd(snapshot, state, views, usage))


def _stay_usd(snapshot: Snapshot, state: TableState, views: TableViews, usage: Usage) -> float:
    """What on-demand adds at the recent load, until the table could switch again and so may return."""
    provisioned_usd, on_demand_usd = in_both_modes(snapshot.config.prices, views.owners, usage)
    could_switch_at = next_switch_at([*state.switches, snapshot.now], snapshot.profile.switches_per_day)
    return (on_demand_usd - provisioned_usd) * max(tuning.USUAL_WAIT_SECONDS, could_switch_at - snapshot.now) / HOUR


def _decide(
    snapshot: Snapshot, state: TableState, usage: Usage, tradeoffs: Tradeoffs, demands: Sequence[Demand]
) -> SwitchIntent | None:
    """The reason to switch, if there is one: bursts, a lag that the profile has no other remedy for, or the price."""
    for history in state.histories:
        if history.burstiness > 1 and history.surged_until >= usage.settled_until:
            reason = "On demand, bursts are served without paying for the gaps between them."
            return SwitchIntent(at=snapshot.now, motive=Motive.THROTTLE, reason=reason, side=history.side)
    if RemedyName.SWITCH_MODE not in snapshot.profile.remedies or snapshot.table.is_global:
        return None
    if RemedyName.RAISE_CAPACITY not in snapshot.profile.remedies:
        for demand in demands:
            if demand.cause == Cause.AUTO_SCALING_LAG:
                reason = "On demand, there is no auto scaling to wait for."
                return SwitchIntent(at=snapshot.now, motive=Motive.THROTTLE, reason=reason, side=demand.side)
    return tradeoffs.switch_if_cheaper(usage)


def _least_maximums(state: TableState, views: TableViews, usage: Usage) -> dict[Side, int]:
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
        demand_units = max(usage.peak_consumed(side, 0), usage.peak_demand(side, since))
        burstiness = max(history.burstiness for history in histories)
        for_the_demand = math.ceil(tuning.SWITCH_HEADROOM * burstiness * demand_units)

        is_capacity_raised = views.is_raised(side) or state.switch_phase.is_starting
        capacity = owners.least_capacity if is_capacity_raised else owners.capacity
        with_credit = min(capacity + capacity * BURST_CREDIT_SECONDS // MINUTE, views.live.partition_limit(side))
        least_units[side] = min(owners.quota, max(capacity, with_credit, for_the_demand))
    return least_units


def _switch(table: Table, intent: SwitchIntent, least_units: dict[Side, int], share: float) -> list[Change]:
    """The switch, with each maximum above its least value by `share` of the quota, or by less for idle writes."""
    values: dict[Setting, Value] = {MODE: Mode.ON_DEMAND}
    for side, units in least_units.items():
        room = 1 if side.direction in (intent.side.direction, Direction.READ) else tuning.IDLE_WRITES_SHARE
        quota_units = table.sides[side].quota
        values[side.setting(SettingKind.ON_DEMAND_MAX)] = min(quota_units, int(units + share * room * quota_units))
    # DynamoDB zeroes every capacity by itself. Listing them keeps the owner's values for the restore.
    values |= {side.setting(SettingKind.CAPACITY): 0 for side in table.sides}
    return [
        Change(setting=setting, old=settings.read(table, setting), new=new, motive=intent.motive, reason=intent.reason)
        for setting, new in values.items()
    ]


def _is_ready(table: Table, state: TableState) -> bool:
    """A switching table serves its old capacity, so a raise has to land first."""
    has_arrived = all(throughput.capacity >= throughput.least_capacity for throughput in table.sides.values())
    return has_arrived and not state.has_pending_change and not settings.is_busy(table, MODE)


def _minimums_to_restore(state: TableState) -> list[Change]:
    """Scaling bounds cannot be set on demand, and a raised minimum would come back with provisioned mode."""
    return [
        Change(setting=override.setting, old=override.value, new=override.owners_value, motive=Motive.BEFORE_SWITCH)
        for override in state.outstanding
        if override.setting.kind == SettingKind.SCALING_MIN
    ]


REMEDY = Remedy(
    name=RemedyName.SWITCH_MODE,
    causes=frozenset({Cause.AUTO_SCALING_LAG, Cause.MICRO_BURST}),
    sets=frozenset({SettingKind.MODE, SettingKind.ON_DEMAND_MAX, SettingKind.CAPACITY}),
    propose=propose,
)

"""The switch of a provisioned table to on-demand. It takes several calls, and `SwitchPhase` says how far it has come.

https://docs.aws.amazon.com/amazondynamodb/latest/developerguide/bp-switching-capacity-modes.html
"""

from collections.abc import Iterable, Sequence

from throttle_guard.core import settings, text, tuning
from throttle_guard.core.config import RemedyName
from throttle_guard.core.cost.budgets import Budgets, Values
from throttle_guard.core.durations import HOUR
from throttle_guard.core.model.blockers import Blocker, Obstacle
from throttle_guard.core.model.change import Cause, Change, Motive, SwitchIntent
from throttle_guard.core.model.floor import Floor
from throttle_guard.core.model.plan import Plan
from throttle_guard.core.model.snapshot import Snapshot
from throttle_guard.core.model.state import TableState
from throttle_guard.core.model.table import (
    MODE,
    SettingKind,
    Table,
    next_switch_at,
)
from throttle_guard.core.plan import switch_back, switch_maximums
from throttle_guard.core.views import TableViews


def switch(snapshot: Snapshot, state: TableState, views: TableViews, floors: Sequence[Floor]) -> Plan:
    if state.switch_phase.is_on_demand:
        return Plan(list(state.index_maximums))
    usage, intent = snapshot.usage, state.switch_intent or decide(snapshot, state, floors)
    if views.intended.on_demand or usage is None or intent is None:
        return Plan()
    lowest, budgets = switch_maximums.least(state, views, usage), Budgets(snapshot, state, views)
    stay_usd = _stay_usd(snapshot, state, budgets, intent)
    blocker = None
    if budget := budgets.exceeded_by(lowest, stay_usd):
        blocker = Blocker(Obstacle.SWITCH_OVER_BUDGET, side=intent.side, cap=budget)
    elif (allowed_at := next_switch_at(state.switches, snapshot.profile.switches_per_day)) > snapshot.now:
        blocker = Blocker(Obstacle.SWITCH_TOO_SOON, side=intent.side, retry_at=allowed_at)
    elif switch_back.provisioned_needed_at(snapshot) < snapshot.now + tuning.USUAL_WAIT_SECONDS:
        blocker = Blocker(Obstacle.SWITCH_UNTIMELY, side=intent.side)
    if blocker:  # a saving that cannot be had is no news
        return Plan() if intent.motive == Motive.PRICE else Plan(blockers=[blocker])
    if not _is_ready(snapshot.table, state):
        return Plan()
    if minimums := _minimums_to_restore(state):
        return Plan(minimums, switch_intent=intent)
    values = switch_maximums.roomy(snapshot, budgets, lowest, intent.side, stay_usd)
    return Plan(_changes(snapshot.table, values, intent), switch_intent=intent)


def _changes(table: Table, values: Values, intent: SwitchIntent) -> list[Change]:
    """DynamoDB zeroes every capacity by itself. Listing them keeps the owner's values for the restore."""
    values = {**values, **{side.setting(SettingKind.CAPACITY): 0 for side in table.sides}}
    return [
        Change(setting=key, old=settings.read(table, key), new=new, motive=intent.motive, reason=intent.reason)
        for key, new in values.items()
    ]


def is_among(changes: Iterable[Change]) -> bool:
    """Whether `changes` switch the mode, or prepare for that."""
    return any(change.setting == MODE or change.motive == Motive.BEFORE_SWITCH for change in changes)


def least_switch(snapshot: Snapshot, state: TableState, intent: SwitchIntent) -> tuple[list[Change], float]:
    """The smallest switch that covers the load, and the dollars that staying on demand takes besides."""
    assert snapshot.usage
    views = TableViews(snapshot.table, state)
    changes = _changes(snapshot.table, switch_maximums.least(state, views, snapshot.usage), intent)
    return changes, _stay_usd(snapshot, state, Budgets(snapshot, state, views), intent)


def _stay_usd(snapshot: Snapshot, state: TableState, budgets: Budgets, intent: SwitchIntent) -> float:
    """A table that is switched for its bursts stays until it could switch again. One that is for price need not."""
    if intent.motive == Motive.PRICE:
        return 0
    could_switch_at = next_switch_at([*state.switches, snapshot.now], snapshot.profile.switches_per_day)
    return budgets.on_demand_usd_per_hour * max(tuning.USUAL_WAIT_SECONDS, could_switch_at - snapshot.now) / HOUR


def decide(snapshot: Snapshot, state: TableState, floors: Sequence[Floor]) -> SwitchIntent | None:
    """The reason to switch, if there is one: bursts, a lag that the profile has no other remedy for, or the price."""
    now, allowed = snapshot.now, snapshot.profile.remedies
    for history in state.histories:
        if history.burstiness > 1 and snapshot.usage and history.surged_until >= snapshot.usage.settled_until:
            reason = "On demand, bursts are served without paying for the gaps between them."
            return SwitchIntent(at=now, motive=Motive.THROTTLE, reason=reason, side=history.side)
    if RemedyName.SWITCH_MODE not in allowed or snapshot.table.is_global:
        return None
    for floor in floors if RemedyName.RAISE_CAPACITY not in allowed else ():
        if floor.cause == Cause.AUTO_SCALING_LAG:
            reason = "On demand, there is no auto scaling to wait for."
            return SwitchIntent(at=now, motive=Motive.THROTTLE, reason=reason, side=floor.side)
    scores, latest = state.mode_scores, max(state.histories, key=lambda history: history.surged_until, default=None)
    if not (scores and latest) or now > latest.next_surge_overdue_at:
        return None
    if scores.on_demand_usd > tuning.CLEARLY_CHEAPER_SHARE * scores.provisioned_usd:
        return None
    reason = (
        f"Surges keep coming. On the last day's load, on-demand costs {text.usd(scores.on_demand_usd)} an hour, and "
        f"provisioned capacity {text.usd(scores.provisioned_usd)} with what it would throttle priced in."
    )
    return SwitchIntent(at=now, motive=Motive.PRICE, reason=reason, side=latest.side)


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

"""The switch of a provisioned table to on-demand. It takes several calls, and `SwitchPhase` says how far it has come.

https://docs.aws.amazon.com/amazondynamodb/latest/developerguide/bp-switching-capacity-modes.html
"""

import math
from collections.abc import Iterable, Iterator, Sequence

from throttle_guard.core import remedies, settings, text, tuning
from throttle_guard.core.config import RemedyName
from throttle_guard.core.cost import pricing, quotas
from throttle_guard.core.cost.backtest import Load, backtest
from throttle_guard.core.cost.budgets import Budgets, Values
from throttle_guard.core.durations import HOUR, MINUTE
from throttle_guard.core.model.change import Cause, Change, Motive, SwitchIntent
from throttle_guard.core.model.floor import Floor
from throttle_guard.core.model.plan import Blocker, Budget, Obstacle, Plan
from throttle_guard.core.model.snapshot import Snapshot
from throttle_guard.core.model.state import SwitchPhase, TableState
from throttle_guard.core.model.table import (
    BURST_CREDIT_SECONDS,
    MODE,
    SCALE_IN_SECONDS,
    Direction,
    Mode,
    Setting,
    SettingKind,
    Side,
    Table,
    next_switch_at,
)
from throttle_guard.core.model.usage import ThrottleReason, Usage
from throttle_guard.core.observe import peaks
from throttle_guard.core.plan.sizing import Levels, largest_factor
from throttle_guard.core.views import TableViews


def switch(snapshot: Snapshot, state: TableState, views: TableViews, floors: Sequence[Floor]) -> Plan:
    if state.switch_phase.is_on_demand:
        return Plan(list(state.index_maximums))
    usage, intent = snapshot.usage, state.switch_intent or decide(snapshot, state, floors)
    if views.intended.on_demand or usage is None or intent is None:
        return Plan()
    lowest, budgets = least_maximums(state, views, usage), Budgets(snapshot, state, views)
    stay_usd, blocker = _stay_usd(snapshot, state, budgets, intent), None
    can_wait = intent.motive == Motive.PRICE and not state.switch_intent  # until the present load is affordable too
    budget = budgets.exceeded_by(lowest, stay_usd)
    if can_wait and not budget:  # a surge that the metrics do not show yet may force it back, to scale out for an hour
        budget = Budgets(snapshot, state, views, tuning.FRESH_MINUTES).exceeded_by(lowest, budgets.surge_usd_per_hour())
    if budget:
        blocker = Blocker(Obstacle.SWITCH_OVER_BUDGET, side=intent.side, cap=budget)
    elif (allowed_at := next_switch_at(state.switches, snapshot.profile.switches_per_day)) > snapshot.now:
        blocker = Blocker(Obstacle.SWITCH_TOO_SOON, side=intent.side, retry_at=allowed_at)
    elif provisioned_needed_at(snapshot) < snapshot.now + tuning.USUAL_WAIT_SECONDS:
        blocker = Blocker(Obstacle.SWITCH_UNTIMELY, side=intent.side)
    if blocker:  # a saving that cannot be had is no news
        return Plan() if intent.motive == Motive.PRICE else Plan(blockers=[blocker])
    is_throttled = any(each.throttles for side in views.live.sides for each in usage.between(side, usage.fresh_since))
    if not _is_ready(snapshot.table, state) or (can_wait and is_throttled):  # that load's price is not known yet
        return Plan()
    # Scaling bounds cannot be set on demand, and a raised minimum would come back with provisioned mode.
    if minimums := [each for each in state.outstanding if each.setting.kind == SettingKind.SCALING_MIN]:
        return Plan([each.change_back(Motive.BEFORE_SWITCH) for each in minimums], switch_intent=intent)
    values = roomy_maximums(snapshot, budgets, lowest, intent.side, stay_usd)
    return Plan(_changes(snapshot.table, values, intent), switch_intent=intent)


def _changes(table: Table, values: Values, intent: SwitchIntent) -> list[Change]:
    """DynamoDB zeroes every capacity by itself. Listing them keeps the owner's values for the restore."""
    values = {**values, **{side.setting(SettingKind.CAPACITY): 0 for side in table.sides}}
    return [settings.change(table, key, new, intent.motive, intent.reason) for key, new in values.items()]


def is_among(changes: Iterable[Change]) -> bool:
    """Whether `changes` switch the mode, or prepare for that."""
    return any(change.setting == MODE or change.motive == Motive.BEFORE_SWITCH for change in changes)


def least_switch(snapshot: Snapshot, state: TableState, intent: SwitchIntent) -> tuple[list[Change], float]:
    """The smallest switch that covers the load, and the dollars that staying on demand takes besides."""
    assert snapshot.usage
    views = TableViews(snapshot.table, state)
    changes = _changes(snapshot.table, least_maximums(state, views, snapshot.usage), intent)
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


# The maximums of a switched table. They hold the budget, and take away no room.


def least_maximums(state: TableState, views: TableViews, usage: Usage) -> Values:
    """Enough for the demand, and for any minute that the owner's capacity and its burst credit would serve.

    A maximum has no burst credit. The table's write maximum bounds its indexes' writes too, so they get none.
    """
    least_units = {}
    for group in views.live.groups:
        side, owners = group[0], views.owners.sides[group[0]]
        histories = [state.history(member) for member in group]
        starts = [surge.start for each in histories for surge in each.surges[-1:]]
        since = min(max([usage.visible_until - HOUR, *starts]), usage.visible_until - tuning.PATTERN_MINUTES * MINUTE)
        most_units = tuning.UNPROVEN_FACTOR * usage.peak_least_demand(side, since)
        unproven_units = min(usage.peak_demand(side, since), most_units)
        demand_units = max(usage.peak_consumed(side, 0), unproven_units) * max(each.burstiness for each in histories)
        capacity = owners.coming_capacity
        with_credit = min(capacity + capacity * BURST_CREDIT_SECONDS // MINUTE, views.live.partition_limit(side))
        units = max(capacity, with_credit, math.ceil(tuning.PEAK_HEADROOM * demand_units))
        least_units[side.setting(SettingKind.ON_DEMAND_MAX)] = min(owners.quota, units)
    return {MODE: Mode.ON_DEMAND, **least_units}


def roomy_maximums(
    snapshot: Snapshot, budgets: Budgets, lowest: Values, busy_side: Side | None, stay_usd: float
) -> Values:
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


def lowered_maximums(snapshot: Snapshot, state: TableState, views: TableViews) -> list[Change]:
    """When a budget runs short, the room that the maximums have to spare goes first, which may save the return."""
    if state.switch_phase != SwitchPhase.ON_DEMAND or snapshot.usage is None or state.is_holding:
        return []
    budgets = Budgets(snapshot, state, views)
    budget = budgets.exceeded_by({}, next_hour_usd := budgets.on_demand_usd_per_hour)
    if budget is None:
        return []
    values, busy = dict(least_maximums(state, views, snapshot.usage)), state.switched_for
    if budget == Budget.HOURLY:  # the others only go on shrinking; and only the busy direction keeps any room
        roomy = roomy_maximums(snapshot, budgets, values, busy, next_hour_usd)
        values |= {key: units for key, units in roomy.items() if not busy or key.direction == busy.direction}
    return list(_trims(state, views, values, "The budget can no longer allow for the full use of so much."))


def _trims(state: TableState, views: TableViews, values: Values, reason: str) -> Iterator[Change]:
    for setting, units in values.items():
        if isinstance(units, int) and state.is_outstanding(setting):
            maximum = views.intended.limit(setting.side)
            if maximum > tuning.LEAST_STEP_FACTOR * units:
                yield Change(setting=setting, old=maximum, new=units, motive=Motive.TRIM, reason=reason)


# The return to provisioned mode

_NEEDED = "A known peak or a scheduled action is coming, for which the table has to be provisioned."
_TOO_DEAR = "On demand, the present load would pass the hourly budget."
_TOO_LOW = "On demand, the maximums that hold the budget would throttle a load that your settings serve."
_CHEAPER = "Provisioned capacity is the cheaper way to serve the load again."


def provisioned_needed_at(snapshot: Snapshot) -> float:
    """When the table next has to be provisioned: for a scheduled action, which would fail, or for a known peak."""
    scheduled = [action.next_at for throughput in snapshot.table.sides.values() for action in throughput.scheduled]
    raises = [each.start - peaks.raise_lead_seconds(snapshot) for each in peaks.upcoming(snapshot)]
    return min([math.inf, *scheduled, *raises])


def reason_to_return(
    snapshot: Snapshot, state: TableState, views: TableViews, floors: Sequence[Floor], *, is_rising: bool
) -> tuple[Motive, str] | None:
    """Why the table returns now, if it does. `is_rising` says that a maximum is about to be raised."""
    now, usage, mode = snapshot.now, snapshot.usage, state.override(MODE)
    if state.switch_phase != SwitchPhase.ON_DEMAND or mode is None:
        return None
    if provisioned_needed_at(snapshot) <= now + tuning.SWITCH_PATIENCE_SECONDS:
        return Motive.HARM, _NEEDED
    if usage is None:
        return None
    if not state.is_holding and Budgets(snapshot, state, views).passes_hourly_budget({}):
        return Motive.HARM, _TOO_DEAR
    floors = [floor for floor in floors if floor.remedies & remedies.RAISES and floor.start <= now <= floor.end]
    if not is_rising and any(_is_held_back(state, views, usage, floor) for floor in floors):
        return Motive.HARM, _TOO_LOW
    if mode.motive == Motive.PRICE:
        scores = state.mode_scores
        is_cheaper = scores and tuning.CLEARLY_CHEAPER_SHARE * scores.on_demand_usd <= scores.provisioned_usd
        began_at = max((surge.start for each in state.histories for surge in each.surges[-1:]), default=0)
        is_surging = usage.fresh_since <= state.surged_until < began_at + tuning.USEFUL_SECONDS  # not a plateau
        return None if is_surging or (is_cheaper and snapshot.profile.remedies) else (Motive.QUIET, _CHEAPER)
    # It does not use up the day's switches for nothing.
    could_switch_at = next_switch_at(state.switches, snapshot.profile.switches_per_day)
    is_waiting = now < could_switch_at and bool(snapshot.profile.remedies)
    return None if floors or is_waiting else (Motive.QUIET, "")


def _is_held_back(state: TableState, views: TableViews, usage: Usage, floor: Floor) -> bool:
    """Whether a load is at or near a maximum of the switch, and the owner's settings would serve more of it."""
    side, limit_units = floor.side, views.intended.limit(floor.side)
    maximum = state.override(side.setting(SettingKind.ON_DEMAND_MAX))
    if floor.only_holds or not (maximum and maximum.is_outstanding) or limit_units >= floor.demand_units:
        return False
    owners = views.owners.sides[side]
    if limit_units < min(owners.most_capacity, owners.coming_capacity / owners.target):  # or its next scale-out would
        return True
    # A maximum has no burst credit. If the switch was made for these bursts, then credit did not carry them either.
    minutes, group = usage.last(side, tuning.PATTERN_MINUTES), views.owners.group_of(side)
    was_switched_for = state.switched_for in (None, *group) and state.history(side).burstiness > 1
    if was_switched_for or not any(each.reason == ThrottleReason.MAXIMUM for each in minutes[-tuning.FRESH_MINUTES :]):
        return False
    loads = {each: Load(minutes[0].start, [m.demand for m in usage.last(each, len(minutes))]) for each in group}
    return all(backtest(views.owners, each, load).served == load.units for each, load in loads.items())


def scaling_out_usd(snapshot: Snapshot, state: TableState, views: TableViews) -> float:
    """If the table has to return now: what auto scaling then buys, for each clock hour until it can be cut again."""
    use = _let_in(snapshot, state, views)
    why = use and reason_to_return(snapshot, state, views, (), is_rising=False)
    if not why or why[0] != Motive.HARM or lowered_maximums(snapshot, state, views):
        return 0
    hours = math.ceil((snapshot.now % HOUR + SCALE_IN_SECONDS) / HOUR)
    return hours * pricing.usd_per_hour(snapshot.config.prices, views.owners, use)


def winding_down(snapshot: Snapshot, state: TableState, views: TableViews) -> Plan | None:
    """With no budget left for that, the load is held to the owner's capacity for a few minutes before the return."""
    now, values = snapshot.now, dict[Setting, int]()
    for side in _let_in(snapshot, state, views) if now <= (state.budget_ended_at or 0) + tuning.UNDO_SECONDS else ():
        setting = views.live.group_of(side)[0].setting(SettingKind.ON_DEMAND_MAX)
        units = math.ceil(views.owners.sides[side].coming_capacity / (state.history(side).share or 1))
        values[setting] = min(units, values.get(setting, units))
    trims = list(_trims(state, views, values, "Auto scaling would otherwise buy capacity that no budget is left for."))
    is_refused = any(state.must_wait(change, now) for change in trims)
    return Plan(trims, later=[now + MINUTE]) if values and not is_refused else None


def _let_in(snapshot: Snapshot, state: TableState, views: TableViews) -> dict[Side, float]:
    """The latest use, where it is above the owner's capacity. After the return, auto scaling acts on these minutes."""
    usage, owners = snapshot.usage, views.owners.sides
    if usage is None or state.switch_phase != SwitchPhase.ON_DEMAND:
        return {}
    use = {side: usage.peak_consumed(side, usage.settled_until - MINUTE) for side in owners if owners[side].scales_out}
    return {side: use[side] for side in use if use[side] > tuning.LEAST_STEP_FACTOR * owners[side].coming_capacity}


def back(snapshot: Snapshot, owners: Table, levels: Levels, motive: Motive, why: str = "") -> Plan:
    """DynamoDB wants the capacity of the table and of every index in the same call. `levels` are raises, if any."""
    switch = Change(setting=MODE, old=Mode.ON_DEMAND, new=Mode.PROVISIONED, motive=motive, reason=why)
    if snapshot.table.has_vector_index:
        return Plan(blockers=[Blocker(Obstacle.GAINED_VECTOR_INDEX, would=(switch,))])
    if motive != Motive.REQUEST and any(throughput.maximum for throughput in owners.sides.values()):
        return Plan(blockers=[Blocker(Obstacle.OWNER_SET_MAXIMUM, would=(switch,))])
    wanted = {
        side: int(max(_owners_capacity(owners, snapshot.usage, side), min(levels.get(side, 0), each.max or math.inf)))
        for side, each in owners.sides.items()
    }
    lowest = {side: each.min or each.capacity for side, each in owners.sides.items()}
    capacities = [
        Change(setting=side.setting(SettingKind.CAPACITY), old=0, new=units, motive=motive)
        for side, units in quotas.fitted(snapshot, wanted, lowest).items()
    ]
    return Plan([switch, *capacities])


def _owners_capacity(owners: Table, usage: Usage | None, side: Side) -> int:
    throughput = owners.sides[side]
    if throughput.capacity or throughput.is_scaled:
        return throughput.coming_capacity
    # This index was added while the table was on demand, so its owner never gave it a capacity.
    units = usage.peak_least_demand(side, usage.visible_until - SCALE_IN_SECONDS) if usage else 0
    tables_units = owners.sides[Side(None, side.direction)].least_capacity
    return max(math.ceil(tuning.CAPACITY_HEADROOM * units), tables_units, 1)

"""The return to provisioned mode, after the guard's switch to on-demand."""

import math
from collections.abc import Sequence

from throttle_guard.core import remedies, tuning
from throttle_guard.core.cost import quotas
from throttle_guard.core.cost.backtest import Load, backtest
from throttle_guard.core.cost.budgets import Budgets
from throttle_guard.core.model.blockers import Blocker, Obstacle
from throttle_guard.core.model.change import Change, Motive
from throttle_guard.core.model.floor import Floor
from throttle_guard.core.model.plan import Plan
from throttle_guard.core.model.snapshot import Snapshot
from throttle_guard.core.model.state import SwitchPhase, TableState
from throttle_guard.core.model.table import (
    MODE,
    SCALE_IN_SECONDS,
    Mode,
    SettingKind,
    Side,
    Table,
    next_switch_at,
)
from throttle_guard.core.model.usage import ThrottleReason, Usage
from throttle_guard.core.observe import peaks
from throttle_guard.core.plan.sizing import Levels
from throttle_guard.core.views import TableViews

_NEEDED = "A known peak or a scheduled action is coming, for which the table has to be provisioned."
_TOO_DEAR = "On demand, the present load would pass the hourly budget."
_TOO_LOW = "On demand, the maximums that hold the budget would throttle a load that your settings serve."
_CHEAPER = "Provisioned capacity is the cheaper way to serve the load again."


def provisioned_needed_at(snapshot: Snapshot) -> float:
    """When the table next has to be provisioned: for a scheduled action, which would fail, or for a known peak."""
    scheduled = [action.next_at for throughput in snapshot.table.sides.values() for action in throughput.scheduled]
    raises = [each.start - peaks.raise_lead_seconds(snapshot) for each in peaks.upcoming(snapshot)]
    return min([math.inf, *scheduled, *raises])


def reason(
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
        is_surging = state.surged_until >= usage.fresh_since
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
    capacities = [
        Change(setting=side.setting(SettingKind.CAPACITY), old=0, new=units, motive=motive)
        for side, units in quotas.fitted(
            snapshot, wanted, {side: each.min or each.capacity for side, each in owners.sides.items()}
        ).items()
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

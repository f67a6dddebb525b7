"""`raise-capacity`: lifts fixed capacity, or auto scaling's bounds."""

import math
from collections.abc import Sequence

from throttle_guard.core import tuning
from throttle_guard.core.config import RemedyName
from throttle_guard.core.cost import account_quota
from throttle_guard.core.cost.budget import Budgets
from throttle_guard.core.model.blockers import Cap
from throttle_guard.core.model.change import Cause, Change, Demand, Motive
from throttle_guard.core.model.plan import Proposal
from throttle_guard.core.model.snapshot import Snapshot
from throttle_guard.core.model.state import TableState
from throttle_guard.core.model.table import INITIAL_WARM_UNITS, PARTITION_UNITS, Direction, SettingKind, Side, Table
from throttle_guard.core.regions import global_tables
from throttle_guard.core.remedies.remedy import Remedy
from throttle_guard.core.remedies.sizing import Raise, change_for, fit, greatest_by_side, with_headroom
from throttle_guard.core.views import TableViews


def propose(snapshot: Snapshot, state: TableState, demands: Sequence[Demand]) -> Proposal:
    views = TableViews(snapshot.table, state)
    table = views.intended
    if table.on_demand:
        return Proposal()
    unmet = greatest_by_side([demand for demand in demands if _is_unmet(state, table, demand)])
    raises = []
    for direction in Direction:
        sharing = [demand for demand in unmet if demand.side.direction == direction]
        if not sharing:
            continue
        room = account_quota.room(snapshot, table, direction)
        account_caps = _account_caps(table, sharing, room)
        unproven_room = tuning.UNPROVEN_ROOM_SHARE * _room_without_raises(views, direction, room or 0)
        all_units = sum(demand.units for demand in sharing)
        for demand in sharing:
            present_units = _assured_units(state, table, demand)
            caps = {Cap.TABLE_QUOTA: table.sides[demand.side].quota, **account_caps[demand.side]}
            caps |= _warm_cap(snapshot, views, demand) | global_tables.peer_caps(snapshot, state, demand.side)
            most_units = _most_in_one_step(views, demand, unproven_room * demand.units / all_units)
            raises.append(Raise(demand, present_units, _wanted_units(views, demand, present_units, most_units), caps))
    raises.sort(key=lambda each: unmet.index(each.demand))  # the most pressing first

    def changes_for(demand: Demand, units: int) -> list[Change]:
        # A higher minimum scales out at once, and auto scaling cannot take it back as it would a plain UpdateTable.
        scaling_max = table.sides[demand.side].max
        kinds = [SettingKind.CAPACITY] if scaling_max is None else [SettingKind.SCALING_MIN]
        if scaling_max is not None and units > scaling_max:
            kinds.append(SettingKind.SCALING_MAX)
        return [change_for(demand, kind, units, table, snapshot.config.prices) for kind in kinds]

    return fit(Budgets(snapshot, state, views), raises, changes_for)


def _assured_units(state: TableState, intended: Table, demand: Demand) -> int:
    """The capacity that will be there when it is needed. Auto scaling's may be gone by a peak, or the next surge."""
    throughput = intended.sides[demand.side]
    recurs = demand.motive == Motive.THROTTLE and state.history(demand.side).surge_gap_seconds > 0
    if (recurs or demand.motive == Motive.PEAK) and not state.switch_phase.is_starting:
        return throughput.least_capacity
    return throughput.coming_capacity


def _is_unmet(state: TableState, intended: Table, demand: Demand) -> bool:
    throughput = intended.sides[demand.side]
    if throughput.is_below_its_minimum and demand.motive == Motive.THROTTLE:
        return demand.units > throughput.capacity  # any change of the minimum brings the capacity back up
    return demand.units > _assured_units(state, intended, demand)


def _room_without_raises(views: TableViews, direction: Direction, room: float) -> float:
    """The account's room, and what this table has above its owner's least, so that each step sees the same figure."""
    least_units = sum(each.least_capacity for side, each in views.owners.sides.items() if side.direction == direction)
    return room + views.intended.committed_units(direction) - least_units


def _most_in_one_step(views: TableViews, demand: Demand, room_units: float) -> float:
    """Demand that is not proven lifts no warm throughput, which is for ever, and takes only `room_units` more."""
    side = demand.side
    warm_units = max(views.live.sides[side].warm, PARTITION_UNITS[side.direction])
    units = max(demand.most_for_good, min(warm_units, views.owners.sides[side].least_capacity + room_units))
    throughput = views.intended.sides[side]
    if throughput.is_below_its_minimum:  # only a higher minimum brings the capacity back, so the least step is allowed
        return max(units, math.ceil(tuning.LEAST_RAISE_FACTOR * throughput.coming_capacity))
    return units


def _wanted_units(views: TableViews, demand: Demand, present_units: int, most_units: float) -> float:
    # Capacity up to what the partitions serve arrives at once. Past that, none of it arrives until they have split.
    instant_units = views.live.partition_limit(demand.side)
    must_split = min(demand.units, most_units) > instant_units and demand.motive != Motive.PEAK
    if must_split and _is_worth_a_first_step(present_units, instant_units, demand.proven_share * demand.units):
        return instant_units
    headroom = tuning.FORECAST_HEADROOM if demand.motive == Motive.FORECAST else tuning.CAPACITY_HEADROOM
    # Full headroom is not worth passing the owner's scaling maximum for, nor waiting for a split.
    least_units = tuning.LEAST_HEADROOM * max(demand.units, present_units)
    stops = [units for units in (views.owners.sides[demand.side].max or 0, instant_units) if units >= least_units]
    return min([max(with_headroom(demand, headroom), math.ceil(least_units)), most_units, *stops])


def _is_worth_a_first_step(present_units: int, instant_units: int, proven_units: float) -> bool:
    """Whether what a quick step to `instant_units` serves during the split outweighs putting the split off."""
    if instant_units <= tuning.LEAST_FIRST_STEP_FACTOR * present_units:
        return False
    return tuning.SPLIT_SLOWNESS_FACTOR * (instant_units - present_units) > proven_units - instant_units


def _account_caps(intended: Table, sharing: list[Demand], room: float | None) -> dict[Side, dict[Cap, float]]:
    """Divide the account's `room` so that each side ends up with the same share of its demand."""
    taken = {demand.side: intended.sides[demand.side].coming_capacity for demand in sharing}
    if room is None:
        return {side: {Cap.ACCOUNT_TOTAL_UNKNOWN: units} for side, units in taken.items()}
    if room <= 0:
        return {side: {Cap.ACCOUNT_QUOTA: units + room} for side, units in taken.items()}
    share_met = (room + sum(taken.values())) / sum(demand.units for demand in sharing)
    lacking = {demand.side: max(0, share_met * demand.units - taken[demand.side]) for demand in sharing}
    all_lacking = sum(lacking.values())
    return {side: {Cap.ACCOUNT_QUOTA: units + room * lacking[side] / all_lacking} for side, units in taken.items()}


def _warm_cap(snapshot: Snapshot, views: TableViews, demand: Demand) -> dict[Cap, float]:
    """Provisioned capacity raises warm throughput for ever, as a pre-warm does. A client report alone may not."""
    if RemedyName.PREWARM in snapshot.profile.remedies and demand.motive != Motive.CLIENT_REPORT:
        return {}
    side = demand.side
    units = max(views.intended.sides[side].warm, views.owners.sides[side].max or 0, INITIAL_WARM_UNITS[side.direction])
    return {Cap.WARM_THROUGHPUT: units}


REMEDY = Remedy(
    name=RemedyName.RAISE_CAPACITY,
    causes=frozenset(
        {
            Cause.PROVISIONED_CAPACITY,
            Cause.AUTO_SCALING_LAG,
            Cause.AUTO_SCALING_MAXIMUM,
            Cause.MICRO_BURST,
            Cause.COLD_PARTITIONS,
        }
    ),
    sets=frozenset({SettingKind.CAPACITY, SettingKind.SCALING_MIN, SettingKind.SCALING_MAX}),
    propose=propose,
)

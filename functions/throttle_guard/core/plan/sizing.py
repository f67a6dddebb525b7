"""Caps each floor that the table does not meet by its own proof, and takes the highest on each side."""

import math
from bisect import bisect_left
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

from throttle_guard.core import tuning
from throttle_guard.core.config import RemedyName
from throttle_guard.core.cost import quotas
from throttle_guard.core.cost.budgets import Budgets
from throttle_guard.core.model.change import Motive
from throttle_guard.core.model.floor import Floor
from throttle_guard.core.model.plan import Blocker, Budget, Cap, Obstacle
from throttle_guard.core.model.snapshot import Snapshot
from throttle_guard.core.model.state import TableState
from throttle_guard.core.model.table import INITIAL_WARM_UNITS, PARTITION_UNITS, Side, Table
from throttle_guard.core.regions import global_tables
from throttle_guard.core.views import TableViews

FACTOR_STEPS = 2**16  # an affordable level is found to one part in this many
ROUNDING_UNITS = 1e-6

Levels = dict[Side, int]


@dataclass(frozen=True)
class Target:
    """Where one side's limit would go from `present_units`, were money no object."""

    floor: Floor
    present_units: int
    wanted_units: float
    caps: Mapping[Cap, float]  # the most that each allows
    proven_units: float = 0  # by another floor of the same side

    @property
    def allowed_units(self) -> float:
        return min([self.wanted_units, *self.caps.values()])

    @property
    def weight(self) -> float:
        """The sides share a budget in proportion to this."""
        return max(1, self.floor.proven_units, self.proven_units)

    def units_at(self, factor: float) -> int:
        """The level if the budgets allow `factor` times the proven demand. A tiny step is not worth a call."""
        units = int(min(factor * self.weight, self.allowed_units) + ROUNDING_UNITS)
        return units if units >= tuning.LEAST_RAISE_FACTOR * self.present_units else self.present_units


def targets(
    snapshot: Snapshot, state: TableState, views: TableViews, budgets: Budgets, floors: Sequence[Floor]
) -> list[Target]:
    """One for each side that needs a raise, the most pressing first."""
    table = views.intended
    unmet = [floor for floor in floors if not floor.only_holds and _is_unmet(snapshot, state, table, floor)]
    if table.on_demand:
        return highest_by_side([_for_a_maximum(snapshot, state, table, budgets, floor) for floor in unmet])
    return highest_by_side(_for_capacity(snapshot, state, views, unmet))


def highest_by_side(candidates: Sequence[Target]) -> list[Target]:
    sides = dict.fromkeys(each.floor.side for each in candidates)
    ranked = sorted(candidates, key=lambda each: (int(each.allowed_units), each.floor.demand_units))
    highest = {each.floor.side: each for each in ranked}
    proven = {side: max(each.floor.proven_units for each in ranked if each.floor.side == side) for side in sides}
    return [replace(highest[side], proven_units=proven[side]) for side in sides]


def _assured_units(snapshot: Snapshot, state: TableState, table: Table, floor: Floor) -> int:
    """The limit that will be there for as long as `floor` lasts. Auto scaling's capacity may be gone by then."""
    throughput = table.sides[floor.side]
    if table.on_demand:
        return table.limit(floor.side)
    is_lasting = floor.end > snapshot.now and not state.switch_phase.is_starting
    return throughput.least_capacity if is_lasting else throughput.coming_capacity


def _is_unmet(snapshot: Snapshot, state: TableState, table: Table, floor: Floor) -> bool:
    throughput = table.sides[floor.side]
    if table.on_demand and throughput.maximum is None:
        return False
    if throughput.is_below_its_minimum and floor.end <= snapshot.now:
        return floor.demand_units > throughput.capacity  # any change of the minimum brings the capacity back up
    return floor.demand_units > _assured_units(snapshot, state, table, floor)


def _for_a_maximum(snapshot: Snapshot, state: TableState, table: Table, budgets: Budgets, floor: Floor) -> Target:
    caps = {Cap.TABLE_QUOTA: table.sides[floor.side].quota, Cap.RAISE_FACTOR: budgets.highest_maximum(floor.side)}
    caps |= global_tables.peer_caps(snapshot, state, floor.side)
    # A switch's maximums share the hourly budget with the table's own use, so they take little room to spare.
    headroom = min(floor.headroom, tuning.PEAK_HEADROOM) if state.switch_phase.is_on_demand else floor.headroom
    return Target(floor, table.limit(floor.side), math.ceil(headroom * floor.demand_units), caps)


def _for_capacity(snapshot: Snapshot, state: TableState, views: TableViews, unmet: Sequence[Floor]) -> list[Target]:
    table, found = views.intended, {}
    for direction in {floor.side.direction for floor in unmet}:
        sharing = sorted((each for each in unmet if each.side.direction == direction), key=lambda f: f.demand_units)
        demands = {floor.side: floor.demand_units for floor in sharing}
        room = quotas.room(snapshot, views, direction)
        account_caps = _account_caps(table, demands, room)
        # With what the table has taken already, so that each step of a plan sees the same figure.
        unproven_room = tuning.UNPROVEN_ROOM_SHARE * ((room or 0) + quotas.above_owners_least(views, direction))
        for floor in sharing:
            side, present_units = floor.side, _assured_units(snapshot, state, table, floor)
            caps = {Cap.TABLE_QUOTA: table.sides[side].quota, **account_caps[side]}
            caps |= _warm_cap(snapshot, views, floor) | global_tables.peer_caps(snapshot, state, side)
            most_units = _most_in_one_step(views, floor, unproven_room * demands[side] / sum(demands.values()))
            wanted_units = _wanted_capacity(views, floor, present_units, most_units, snapshot.now)
            found[floor] = Target(floor, present_units, wanted_units, caps)
    return [found[floor] for floor in unmet]


def _most_in_one_step(views: TableViews, floor: Floor, room_units: float) -> float:
    """Demand that is not proven lifts no warm throughput, which is for ever, and takes only `room_units` more."""
    side, throughput = floor.side, views.intended.sides[floor.side]
    warm_units = max(views.live.sides[side].warm, PARTITION_UNITS[side.direction])
    units = max(floor.max_irreversible_units, min(warm_units, views.owners.sides[side].least_capacity + room_units))
    if throughput.is_below_its_minimum:  # only a higher minimum brings the capacity back, so the least step is allowed
        return max(units, math.ceil(tuning.LEAST_RAISE_FACTOR * throughput.coming_capacity))
    return units


def _wanted_capacity(views: TableViews, floor: Floor, present_units: int, most_units: float, now: float) -> float:
    # Capacity up to what the partitions serve arrives at once. Past that, none of it arrives until they have split.
    instant_units = views.live.partition_limit(floor.side)
    must_split = min(floor.demand_units, most_units) > instant_units and floor.end <= now
    if must_split and _is_worth_a_first_step(present_units, instant_units, floor.proven_units):
        return instant_units
    # Full headroom is not worth passing the owner's scaling maximum for, nor waiting for a split.
    least_units = tuning.LEAST_HEADROOM * max(floor.demand_units, present_units)
    stops = [units for units in (views.owners.sides[floor.side].max or 0, instant_units) if units >= least_units]
    return min([math.ceil(max(floor.units, least_units)), most_units, *stops])


def _is_worth_a_first_step(present_units: int, instant_units: int, proven_units: float) -> bool:
    """Whether what a quick step to `instant_units` serves during the split outweighs putting the split off."""
    is_a_step = instant_units > tuning.LEAST_STEP_FACTOR * present_units
    return is_a_step and tuning.SPLIT_SLOWNESS_FACTOR * (instant_units - present_units) > proven_units - instant_units


def _account_caps(intended: Table, demands: Mapping[Side, float], room: float | None) -> dict[Side, dict[Cap, float]]:
    """Divide the account's `room` so that each side ends up with the same share of its demand."""
    taken = {side: intended.sides[side].coming_capacity for side in demands}
    if room is None:
        return {side: {Cap.ACCOUNT_TOTAL_UNKNOWN: units} for side, units in taken.items()}
    if room <= 0:
        return {side: {Cap.ACCOUNT_QUOTA: units + room} for side, units in taken.items()}
    share_met = (room + sum(taken.values())) / sum(demands.values())
    lacking = {side: max(0, share_met * units - taken[side]) for side, units in demands.items()}
    all_lacking = sum(lacking.values())
    return {side: {Cap.ACCOUNT_QUOTA: units + room * lacking[side] / all_lacking} for side, units in taken.items()}


def _warm_cap(snapshot: Snapshot, views: TableViews, floor: Floor) -> dict[Cap, float]:
    """Provisioned capacity raises warm throughput for ever, as a pre-warm does. A client report alone may not."""
    if RemedyName.PREWARM in snapshot.profile.remedies and floor.motive != Motive.CLIENT_REPORT:
        return {}
    side = floor.side
    units = max(views.intended.sides[side].warm, views.owners.sides[side].max or 0, INITIAL_WARM_UNITS[side.direction])
    return {Cap.WARM_THROUGHPUT: units}


def fit(wanted: Sequence[Target], exceeded_by: Callable[[Levels], Budget | None]) -> tuple[Levels, list[Blocker]]:
    """The levels that the budgets allow, for the sides that rise, and what keeps any below its demand.

    Where money is short, every side gets the same multiple of its proven demand, so that retries win it nothing.
    """

    def levels_at(factor: float) -> Levels:
        return {each.floor.side: units for each in wanted if (units := each.units_at(factor)) > each.present_units}

    highest = max((each.allowed_units / each.weight for each in wanted), default=0)
    factor, budget = largest_factor(highest, lambda each: exceeded_by(levels) if (levels := levels_at(each)) else None)
    shortfalls = (_shortfall(each, each.units_at(factor), budget) for each in wanted)
    return levels_at(factor), [shortfall for shortfall in shortfalls if shortfall]


def largest_factor(highest: float, exceeded_by: Callable[[float], Budget | None]) -> tuple[float, Budget | None]:
    """The greatest factor up to `highest` that is affordable, and the budget that stops a greater one."""
    if exceeded_by(highest) is None:
        return highest, None
    step = highest / FACTOR_STEPS
    too_many = bisect_left(range(FACTOR_STEPS), True, lo=1, key=lambda steps: exceeded_by(steps * step) is not None)
    return (too_many - 1) * step, exceeded_by(too_many * step)


def _shortfall(target: Target, units: int, budget: Budget | None) -> Blocker | None:
    """What keeps a limit of `units` below its demand, if anything does."""
    floor, (cap, cap_units) = target.floor, min(target.caps.items(), key=lambda item: item[1], default=(None, math.inf))
    # A forecast is no need, beyond what has been seen of it. Nor is capacity that only stands ready.
    demand_units = floor.demand_units if floor.motive in (Motive.THROTTLE, Motive.PEAK) else floor.proven_units
    if units >= min(demand_units, target.wanted_units) or floor.motive == Motive.PRICE:
        return None
    capped = Blocker(Obstacle.RAISE_CAPPED, floor.side, needed_units=demand_units)
    if budget and units < target.units_at(math.inf):
        return replace(capped, cap=budget, allowed_units=units)
    if cap is None or cap_units >= math.ceil(demand_units):
        return None  # the step was only too small to be worth making
    return replace(capped, cap=cap, allowed_units=max(cap_units, units))

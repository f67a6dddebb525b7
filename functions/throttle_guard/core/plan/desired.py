"""Where each limit should stand: at the highest level that anything still needs, within the budgets and quotas."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from throttle_guard.core import remedies, tuning
from throttle_guard.core.cost.budgets import Budgets, Values
from throttle_guard.core.model.change import Motive
from throttle_guard.core.model.floor import Floor
from throttle_guard.core.model.plan import Blocker, Budget
from throttle_guard.core.model.snapshot import Snapshot
from throttle_guard.core.model.state import TableState
from throttle_guard.core.model.table import Side
from throttle_guard.core.plan import sizing
from throttle_guard.core.plan.sizing import Levels, Target
from throttle_guard.core.regions import global_tables
from throttle_guard.core.views import TableViews


@dataclass
class Desired:
    """A side with no level belongs at its owner's values, and no level counts for less than those."""

    levels: Levels = field(default_factory=dict)
    raised_for: dict[Side, Floor] = field(default_factory=dict)  # the sides that rise, the most pressing first
    blockers: list[Blocker] = field(default_factory=list)
    squeezed: set[Side] = field(default_factory=set)  # those that the profile's limits bring down, which cannot wait


def desired(snapshot: Snapshot, state: TableState, views: TableViews, floors: Sequence[Floor], at: float) -> Desired:
    remedy = remedies.for_limits(views.intended)
    floors = [floor for floor in floors if remedy in floor.remedies and at <= floor.end]
    budgets = Budgets(snapshot, state, views)

    def values(levels: Levels) -> Values:
        return {key: value for side, units in levels.items() for key, value in views.values_for(side, units).items()}

    def within_budgets(targets: Sequence[Target]) -> Desired:
        needs = [each.floor for each in targets]
        raises, blockers = sizing.fit(targets, lambda levels: budgets.exceeded_by_raises(values(levels), needs))
        for side in [each.side for each in blockers if each.side and isinstance(each.cap, Budget)]:
            scaled = views.intended.sides[side]  # a small head start on auto scaling may only put off its next step
            if raises.get(side, 0) < min(tuning.LEAST_STEP_FACTOR * scaled.coming_capacity, scaled.most_capacity):
                raises.pop(side, None)
        raised_for = {each.floor.side: each.floor for each in targets if each.floor.side in raises}
        return Desired({side: math.ceil(each.units) for side, each in held.items()} | raises, raised_for, blockers)

    held = _held(snapshot, views, floors, at)
    rising = sizing.targets(snapshot, state, views, budgets, [floor for floor in floors if floor.start <= at])
    found = within_budgets(rising)
    short = {blocker.side: blocker.allowed_units for blocker in found.blockers if blocker.cap == Budget.HOURLY}
    is_over = bool(state.outstanding) and budgets.passes_profile({})
    if state.budget_ended_at or state.switch_phase.is_on_demand or not (short or is_over):
        return found
    # Share out the hourly budget afresh, as if nothing had been raised yet.
    owners = {side: views.owners.level(side) for side in views.live.sides if views.is_raised(side)}
    most = {side: min(views.intended.level(side), budgets.highest_maximum(side)) for side in held}
    wanted = {side: Target(floor, owners[side], min(floor.units, most[side]), {}) for side, floor in held.items()}
    wanted |= {each.floor.side: replace(each, present_units=views.owners.level(each.floor.side)) for each in rising}
    fair, _ = sizing.fit(
        list(wanted.values()),
        lambda levels: Budget.HOURLY if budgets.passes_hourly_budget(values(owners | levels)) else None,
    )
    if is_over or any(side and fair.get(side, 0) >= tuning.LEAST_STEP_FACTOR * units for side, units in short.items()):
        # No side rises past its share, or the next step would take that back.
        shares = [replace(each, wanted_units=fair.get(each.floor.side, 0)) for each in rising]
        found = replace(within_budgets(shares), blockers=found.blockers)
        found.squeezed = {side for side in owners if fair.get(side, owners[side]) < views.intended.level(side)}
        found.levels |= {side: fair.get(side, 0) for side in found.squeezed}
    return found


def _held(snapshot: Snapshot, views: TableViews, floors: Sequence[Floor], at: float) -> dict[Side, Floor]:
    """The highest floor of each raised side. One that is about to start counts too, so that nothing goes and comes."""
    soon = [each for each in floors if views.is_raised(each.side) and each.start <= at + tuning.DISTINCT_SURGE_SECONDS]
    held = {floor.side: floor for floor in sorted(soon, key=lambda floor: floor.units)}
    if snapshot.usage is None or global_tables.is_load_unknown_elsewhere(snapshot):  # which never counts as quiet
        for side in filter(views.is_raised, views.live.sides):
            units = max(views.intended.limit(side), views.intended.level(side))
            held[side] = Floor(side, units, units, 1, Motive.THROTTLE, at, at, remedies.RAISES)
    return held

"""Gives back what the guard took, as soon as the load allows and no sooner."""

from collections.abc import Sequence

from throttle_guard.core import remedies, settings, switch_back, trim, tuning
from throttle_guard.core.floors.demand import for_routines
from throttle_guard.core.floors.forecast import outgrowing_the_owners
from throttle_guard.core.model.blockers import ReportOnly, TableIsGlobal
from throttle_guard.core.model.change import Cause, Change, Demand, Motive
from throttle_guard.core.model.plan import Proposal
from throttle_guard.core.model.snapshot import Snapshot
from throttle_guard.core.model.state import Override, TableState
from throttle_guard.core.model.table import MODE, SettingKind, Side, Table
from throttle_guard.core.observe import scaled_capacity
from throttle_guard.core.regions import global_tables
from throttle_guard.core.restore_times import RestoreTimes, restorable
from throttle_guard.core.views import TableViews


def everything(snapshot: Snapshot, state: TableState, motive: Motive) -> Proposal:
    """Restore the owner's values whatever the load: a budget has ended, or a person has asked."""
    return _restore(snapshot, state, TableViews(snapshot.table, state).owners, restorable(state), motive)


def what_is_not_needed(
    snapshot: Snapshot, state: TableState, views: TableViews, demands: Sequence[Demand], planned: Sequence[Change]
) -> Proposal:
    """Restore or trim what the load no longer needs. `planned` are the changes about to be made for `demands`."""
    table, usage = snapshot.table, snapshot.usage
    overrides = [each for each in restorable(state) if not global_tables.may_be_needed_elsewhere(snapshot, each)]
    if usage is None or not overrides:
        return Proposal()
    is_switched = state.switch_phase.is_on_demand
    is_maximum_rising = any(change.setting.kind == SettingKind.ON_DEMAND_MAX for change in planned)
    if is_switched and not is_maximum_rising and switch_back.does_harm(state, views, usage, demands, snapshot.now):
        return _restore(snapshot, state, views.owners, overrides, Motive.HARM)

    # No raise serves a hot key, and a peak that only wants its pre-warm is most of an hour away.
    could_be_served = [
        demand
        for demand in demands
        if demand.cause != Cause.HOT_KEY and (demand.motive != Motive.PEAK or demand.remedies & remedies.RAISES)
    ]
    times = RestoreTimes(snapshot, state, views)
    due = [override for override in overrides if times.due_at(override) <= usage.settled_until]
    needed = _needed_sides(snapshot, state, views, could_be_served) if due else set()
    due = [
        each
        for each in due
        if settings.rules_for(each.setting).is_free or needed.isdisjoint(times.deciding_sides(each))
    ]
    due += [each for each in overrides if each not in due and global_tables.is_stranded(snapshot, state, each)]
    proposal = _restore(snapshot, state, views.owners, due, Motive.QUIET)

    if not is_switched:
        growing = {side for demand in could_be_served for side in table.group_of(demand.side)}
        kept = [override for override in overrides if override not in due]
        steady = [override for override in kept if growing.isdisjoint(times.deciding_sides(override))]
        trims = trim.propose(snapshot, state, views, usage, steady)
        proposal.changes += [each for each in trims if not global_tables.restore_only_reported(snapshot, state, each)]
    return proposal


def _needed_sides(snapshot: Snapshot, state: TableState, views: TableViews, demands: Sequence[Demand]) -> set[Side]:
    """The sides whose raise the load needs now, or is about to."""
    soon = for_routines(snapshot, state, views, snapshot.now + tuning.DISTINCT_SURGE_SECONDS)
    # A forecast says nothing once a raise has met it, so ask what the owner's settings would be about to need.
    ahead = [*outgrowing_the_owners(snapshot, state, views), *(demand.side for demand in soon)]
    return {demand.side for demand in demands} | {member for side in ahead for member in snapshot.table.group_of(side)}


def _restore(
    snapshot: Snapshot, state: TableState, owners: Table, overrides: list[Override], motive: Motive
) -> Proposal:
    proposal = Proposal()
    if state.switch_phase.is_on_demand:
        if any(override.setting == MODE for override in overrides):
            proposal = switch_back.propose(snapshot, owners, motive)
        # The throughput settings go back with the mode, or after it.
        overrides = [override for override in overrides if settings.rules_for(override.setting).is_free]
    for override in overrides:
        change = _change_back(snapshot, state, override, motive)
        if change is None:
            continue
        if blocker := settings.rules_for(change.setting).restore_blocker(change, snapshot.table, owners, snapshot.now):
            proposal.blockers.append(blocker)
        else:
            proposal.changes.append(change)
    by_reason: dict[ReportOnly | None, list[Change]] = {}
    for change in proposal.changes:
        by_reason.setdefault(global_tables.restore_only_reported(snapshot, state, change), []).append(change)
    left = [TableIsGlobal(why=why, would=tuple(changes)) for why, changes in by_reason.items() if why]
    return Proposal(by_reason.get(None, []), [*proposal.blockers, *left])


def _change_back(snapshot: Snapshot, state: TableState, override: Override, motive: Motive) -> Change | None:
    if scaled_capacity.is_scaled_capacity(snapshot.table, state, override):
        return scaled_capacity.cut(snapshot, state, override, motive)
    return Change(setting=override.setting, old=override.intended, new=override.owners_value, motive=motive)

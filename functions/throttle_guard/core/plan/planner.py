"""The second half of every decision: what to change, and what will not be changed and why. It changes nothing."""

from collections.abc import Sequence
from dataclasses import replace

from throttle_guard.core import remedies, restore, settings
from throttle_guard.core.floors.demand import demands as find_demands
from throttle_guard.core.model.blockers import (
    Blocker,
    BudgetSpent,
    LoweredByPerson,
    NoRemedy,
    NotInProfile,
    Paused,
    TimerSilent,
)
from throttle_guard.core.model.change import Change, Demand, Motive, highest_for_each_setting
from throttle_guard.core.model.plan import Plan, Proposal
from throttle_guard.core.model.snapshot import Snapshot
from throttle_guard.core.model.state import TableState
from throttle_guard.core.model.table import MODE, TABLE_WRITES, Setting, SettingKind, Side, Table
from throttle_guard.core.regions import global_tables
from throttle_guard.core.remedies.remedy import Remedy
from throttle_guard.core.settings.rules import Api
from throttle_guard.core.views import TableViews


def plan(snapshot: Snapshot, state: TableState) -> Plan:
    """Everything that is worth doing now, most pressing first. `batching.next_call` picks what can go out at once."""
    if state.restoring:
        back = restore.everything(snapshot, state, Motive.REQUEST)
        return Plan(back.changes, back.blockers)
    views = TableViews(snapshot.table, state)
    planned = plan_remedies(snapshot, state, find_demands(snapshot, state, views))
    explained = {blocker.side for blocker in planned.blockers}
    for demand in planned.demands:
        if demand.motive == Motive.THROTTLE and demand.remedies <= remedies.FREE and demand.side not in explained:
            planned.blockers.append(NoRemedy(side=demand.side))
    if is_paused(snapshot, state):
        return planned

    if state.budget_ended_at and not state.is_holding:
        back = restore.everything(snapshot, state, Motive.BUDGET)
        planned.changes[:0] = [change for change in back.changes if not settings.rules_for(change.setting).is_free]
        planned.blockers += back.blockers
        return planned
    # Each setting goes back on its own. Only a switch, which concerns them all, holds up the others.
    sendable = [change for change in planned.changes if not state.must_wait(change, snapshot.now)]
    if not any(change.setting == MODE or change.motive == Motive.BEFORE_SWITCH for change in sendable):
        back = restore.what_is_not_needed(snapshot, state, views, planned.demands, sendable)
        planned.changes += back.changes
        planned.blockers += back.blockers
    return planned


def is_paused(snapshot: Snapshot, state: TableState) -> bool:
    return state.paused or snapshot.account.paused


def plan_remedies(snapshot: Snapshot, state: TableState, demands: list[Demand]) -> Plan:
    """Ask each remedy in turn what it would do for `demands`, and keep what the guard may do."""
    planned = Plan(demands=demands)
    for each in remedies.ALL.values():
        if SettingKind.MODE in each.sets and planned.changes and not state.switch_phase.is_on_demand:
            continue  # a switching table serves its old capacity, so raises go first
        for blocker, served in _by_blocker(snapshot, state, each, demands).items():
            proposal = each.propose(snapshot, state, served)
            if not blocker:
                _accept(planned, proposal, state, _sides_left_alone(snapshot.table, state, each))
            elif proposal.changes or proposal.blockers:
                planned.blockers += _for_each_group(snapshot.table, blocker, proposal, served)
    planned.changes = highest_for_each_setting(planned.changes)  # two remedies may want the same one
    return planned


def _by_blocker(
    snapshot: Snapshot, state: TableState, remedy: Remedy, demands: Sequence[Demand]
) -> dict[Blocker | None, list[Demand]]:
    """The demands that `remedy` could help with, by what forbids that. Only on a global table can it differ."""

    def blocker_for(side: Side, motive: Motive) -> Blocker | None:
        return global_tables.never(snapshot, state, remedy.name, side, motive) or _forbidden(snapshot, state, remedy)

    by_blocker: dict[Blocker | None, list[Demand]] = {}
    for demand in demands:
        if remedy.name in demand.remedies:
            by_blocker.setdefault(blocker_for(demand.side, demand.motive), []).append(demand)
    return by_blocker or {blocker_for(TABLE_WRITES, Motive.PRICE): []}  # a switch may have a reason of its own


def _forbidden(snapshot: Snapshot, state: TableState, remedy: Remedy) -> Blocker | None:
    if remedy.name not in snapshot.profile.remedies:
        return NotInProfile(remedy=remedy.name)
    if is_paused(snapshot, state):
        return Paused()
    if remedy.is_free:
        return None
    if state.budget_ended_at:
        return BudgetSpent()
    if snapshot.account.is_timer_silent(snapshot.now):
        return TimerSilent()
    return global_tables.not_now(snapshot, state, remedy.name)


def _accept(planned: Plan, proposal: Proposal, state: TableState, left_alone: set[Side]) -> None:
    planned.blockers += proposal.blockers
    planned.switch_intent = proposal.switch_intent or planned.switch_intent
    for change in proposal.changes:
        if left_alone and (side := _side_of(change, proposal)) in left_alone:
            planned.blockers.append(LoweredByPerson(side=side))
        elif not _is_made_already(state, change):
            planned.changes.append(change)


def _for_each_group(table: Table, blocker: Blocker, proposal: Proposal, demands: Sequence[Demand]) -> list[Blocker]:
    """Reads and writes are blocked separately, so that each incident's message has its own reason and command."""
    if proposal.switch_intent:  # which concerns the whole table
        return [replace(blocker, side=proposal.switch_intent.side, would=tuple(proposal.changes))]
    if not demands:
        side = proposal.blockers[0].side if proposal.blockers else None
        return [replace(blocker, side=side, would=tuple(proposal.changes))]
    blockers = []
    for group in table.groups:
        sides = list(dict.fromkeys(demand.side for demand in demands if demand.side in group))
        would = tuple(change for change in proposal.changes if any(_serves(change.setting, side) for side in sides))
        if sides and (would or any(each.side in group for each in proposal.blockers)):
            blockers.append(replace(blocker, side=sides[0], would=would))
    return blockers


def _serves(setting: Setting, side: Side) -> bool:
    is_for_every_index = settings.rules_for(setting).api == Api.REQUEST_QUOTA_INCREASE
    return setting.direction in (None, side.direction) and (is_for_every_index or setting.index == side.index)


def _sides_left_alone(table: Table, state: TableState, remedy: Remedy) -> set[Side]:
    """Once a person has lowered a raise, the guard raises nothing in that side's group, and does not switch."""
    lowered = [history.side for history in state.histories if history.lowered_by_person_at]
    if remedy.is_free or not lowered:
        return set()
    if SettingKind.MODE in remedy.sets:
        return set(table.sides)
    return {member for side in lowered for member in table.group_of(side)}


def _side_of(change: Change, proposal: Proposal) -> Side:
    return proposal.switch_intent.side if proposal.switch_intent else change.setting.side


def _is_made_already(state: TableState, change: Change) -> bool:
    override = state.override(change.setting)
    return override is not None and override.is_outstanding and override.intended == change.new

"""The second half of every decision: what to change, and what will not be changed and why. It changes nothing."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from throttle_guard.core import remedies, tuning
from throttle_guard.core.config import RemedyName
from throttle_guard.core.durations import MINUTE
from throttle_guard.core.floors import sources
from throttle_guard.core.model.blockers import Blocker, Obstacle
from throttle_guard.core.model.change import Motive
from throttle_guard.core.model.floor import Floor
from throttle_guard.core.model.plan import Plan
from throttle_guard.core.model.snapshot import Snapshot
from throttle_guard.core.model.state import SwitchPhase, TableState
from throttle_guard.core.model.table import SettingKind
from throttle_guard.core.plan import diff, one_way, permission, schedules, switch, switch_back, switch_maximums
from throttle_guard.core.plan.desired import Desired, desired
from throttle_guard.core.plan.sizing import Levels
from throttle_guard.core.views import TableViews

Remedy = Callable[[Snapshot, TableState, TableViews, Sequence[Floor]], Plan]

# Beside the limits, and in this order.
_OTHER_REMEDIES: dict[RemedyName, Remedy] = {
    RemedyName.PREWARM: one_way.prewarm,
    RemedyName.SWITCH_MODE: switch.switch,
    RemedyName.REQUEST_QUOTA: one_way.request_quota,
    RemedyName.FIND_HOT_KEYS: one_way.find_hot_keys,
}


def plan(snapshot: Snapshot, state: TableState) -> Plan:
    """Everything that is worth doing now, most pressing first. `batching.next_call` picks what can go out at once."""
    if state.restoring:
        return restore_everything(snapshot, state, Motive.REQUEST)
    views = TableViews(snapshot.table, state)
    floors = sources.floors(snapshot, state, views)
    planned, levels = plan_raises(snapshot, state, views, floors, snapshot.now)
    explained = {blocker.side for blocker in planned.blockers}
    for floor in floors:
        if floor.cause and floor.motive == Motive.THROTTLE and floor.remedies <= remedies.FREE:
            planned.blockers += [Blocker(Obstacle.NO_REMEDY, side=floor.side)] if floor.side not in explained else []

    if state.budget_ended_at and not state.is_holding:
        back = restore_everything(snapshot, state, Motive.BUDGET)
    else:
        back = _what_is_not_needed(snapshot, state, views, planned, levels)
    back.changes += one_way.stop_finding_hot_keys(state) if snapshot.usage else []
    if permission.is_paused(snapshot, state):
        planned.later = [snapshot.now] if back.changes else back.later
        return planned
    planned.add(replace(back, changes=[]))
    is_urgent = state.budget_ended_at or levels.squeezed  # what makes room goes before what needs it
    planned.changes = back.changes + planned.changes if is_urgent else planned.changes + back.changes
    schedules.make_way(planned, views, snapshot.now)
    return planned


def plan_raises(
    snapshot: Snapshot, state: TableState, views: TableViews, floors: Sequence[Floor], at: float
) -> tuple[Plan, Desired]:
    """What each remedy would do for `floors` at the time `at`, as far as the guard may, and where the limits belong."""
    planned, remedy = Plan(floors=list(floors)), remedies.for_limits(views.intended)
    pressing = [floor for floor in floors if floor.start <= at <= floor.end and not floor.only_holds]
    by_blocker = permission.by_blocker(snapshot, state, remedy, pressing)
    blocked = {floor for blocker, some in by_blocker.items() if blocker for floor in some}
    allowed = [replace(floor, only_holds=True) if floor in blocked else floor for floor in floors]
    levels = desired(snapshot, state, views, allowed, at)
    planned.add(Plan(list(diff.raises(views, levels)), [*levels.blockers]))
    for blocker, some in by_blocker.items():
        if blocker and (needs := [floor for floor in some if floor.motive != Motive.PRICE]):
            would = desired(snapshot, state, views, needs, at)
            planned.blockers += _blocked(
                snapshot, blocker, Plan(list(diff.raises(views, would)), [*would.blockers]), needs
            )

    for name, propose in _OTHER_REMEDIES.items():
        if name == RemedyName.SWITCH_MODE and planned.changes and not state.switch_phase.is_on_demand:
            continue  # a switching table serves its old capacity, so raises go first
        for blocker, some in permission.by_blocker(snapshot, state, name, pressing).items():
            proposal = propose(snapshot, state, views, some)
            planned.add(Plan(blockers=_blocked(snapshot, blocker, proposal, some)) if blocker else proposal)
    return planned, levels


def _blocked(snapshot: Snapshot, blocker: Blocker, proposal: Plan, floors: Sequence[Floor]) -> list[Blocker]:
    """Reads and writes are blocked separately, so that each incident's message has its own reason and command."""
    if intent := proposal.switch_intent:  # which concerns the whole table
        is_news = intent.motive != Motive.PRICE
        return [replace(blocker, side=intent.side, would=tuple(proposal.changes))] if is_news else []
    if not floors:
        return [replace(blocker, side=each.side) for each in proposal.blockers]
    blockers = []
    for group in snapshot.table.groups:
        sides = list(dict.fromkeys(floor.side for floor in floors if floor.side in group))
        would = tuple(change for change in proposal.changes if any(change.setting.bears_on(side) for side in sides))
        if sides and (would or any(each.side in group for each in proposal.blockers)):
            blockers.append(replace(blocker, side=sides[0], would=would))
    return blockers


def _what_is_not_needed(
    snapshot: Snapshot, state: TableState, views: TableViews, raises: Plan, levels: Desired
) -> Plan:
    """Each setting goes back on its own. Only a switch, which concerns them all, holds up the others."""
    sendable = [change for change in raises.changes if not state.must_wait(change, snapshot.now)]
    if switch.is_among(sendable):
        return Plan()
    trims = switch_maximums.lowered(snapshot, state, views)
    is_needed = switch_back.provisioned_needed_at(snapshot) <= snapshot.now + tuning.SWITCH_PATIENCE_SECONDS
    if not is_needed and trims and not any(state.must_wait(change, snapshot.now) for change in trims):
        return Plan(trims)
    is_rising = any(change.setting.kind == SettingKind.ON_DEMAND_MAX for change in sendable)
    if why := switch_back.reason(snapshot, state, views, raises.floors, is_rising=is_rising):
        back = switch_back.back(snapshot, views.owners, _capacity_to_return_to(snapshot, state), *why)
        return diff.without_what_is_left_to_a_person(snapshot, state, back)
    return diff.lowerings(snapshot, state, views, levels)


def _capacity_to_return_to(snapshot: Snapshot, state: TableState) -> Levels:
    """The raises that the present load needs on the owner's settings, so that the switch back throttles none."""
    usage, now = snapshot.usage, snapshot.now
    if usage is None:
        return {}
    snapshot, state = as_the_owner_has_it(snapshot, state)
    floors = []
    for side in snapshot.table.sides:
        units = usage.peak_least_demand(side, usage.finished_until(now) - MINUTE) * state.history(side).burstiness
        # Auto scaling would be at its target by now, and a table that has just switched has no burst credit.
        demand_units = tuning.LEAST_HEADROOM * units
        headroom = tuning.CAPACITY_HEADROOM / tuning.LEAST_HEADROOM
        floors.append(Floor(side, demand_units, units, headroom, Motive.FORECAST, now, now, remedies.RAISES))
    allowed = permission.by_blocker(snapshot, state, RemedyName.RAISE_CAPACITY, floors).get(None, [])
    return desired(snapshot, state, TableViews(snapshot.table, state), allowed, now).levels


def as_the_owner_has_it(snapshot: Snapshot, state: TableState) -> tuple[Snapshot, TableState]:
    """The table with none of the guard's changes in place. What they have cost still counts."""
    owners = TableViews(snapshot.table, state).owners
    without: dict[str, object] = {"overrides": [], "index_maximums": [], "switch_intent": None, "mode_scores": None}
    return replace(snapshot, table=owners), state.model_copy(update=without)


def restore_everything(snapshot: Snapshot, state: TableState, order: Motive) -> Plan:
    """Back to the owner's values whatever the load: a budget has ended, or a person has asked."""
    views = TableViews(snapshot.table, state)
    back = diff.lowerings(snapshot, state, views, Desired(), order)
    if state.switch_phase == SwitchPhase.ON_DEMAND:
        back.add(
            diff.without_what_is_left_to_a_person(snapshot, state, switch_back.back(snapshot, views.owners, {}, order))
        )
    if order == Motive.REQUEST:
        back.changes += one_way.stop_finding_hot_keys(state, order)
    return back

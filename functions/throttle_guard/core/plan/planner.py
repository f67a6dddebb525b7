"""The second half of every decision: what to change, and what will not be changed and why. It changes nothing."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from throttle_guard.core import remedies, tuning
from throttle_guard.core.config import RemedyName
from throttle_guard.core.durations import MINUTE
from throttle_guard.core.floors import sources
from throttle_guard.core.model.change import Motive
from throttle_guard.core.model.floor import Floor
from throttle_guard.core.model.plan import Blocker, Obstacle, Plan
from throttle_guard.core.model.snapshot import Snapshot
from throttle_guard.core.model.state import SwitchPhase, TableState
from throttle_guard.core.model.table import TABLE_WRITES, SettingKind, Side
from throttle_guard.core.plan import diff, one_way, switch
from throttle_guard.core.plan.desired import Desired, desired
from throttle_guard.core.plan.sizing import Levels
from throttle_guard.core.regions import global_tables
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
        back = switch.winding_down(snapshot, state, views) or restore_everything(snapshot, state, Motive.BUDGET)
    else:
        back = _what_is_not_needed(snapshot, state, views, planned, levels)
    back.changes += one_way.stop_finding_hot_keys(state) if snapshot.usage else []
    if is_paused(snapshot, state):
        planned.later = [snapshot.now] if back.changes else back.later
        return planned
    planned.add(replace(back, changes=[]))
    is_urgent = state.budget_ended_at or levels.squeezed  # what makes room goes before what needs it
    planned.changes = back.changes + planned.changes if is_urgent else planned.changes + back.changes
    diff.make_way_for_schedules(planned, views, snapshot.now)
    return planned


def plan_raises(
    snapshot: Snapshot, state: TableState, views: TableViews, floors: Sequence[Floor], at: float
) -> tuple[Plan, Desired]:
    """What each remedy would do for `floors` at the time `at`, as far as the guard may, and where the limits belong."""
    planned, remedy = Plan(floors=list(floors)), remedies.for_limits(views.intended)
    pressing = [floor for floor in floors if floor.start <= at <= floor.end and not floor.only_holds]
    by_blocker = floors_by_blocker(snapshot, state, remedy, pressing)
    blocked = {floor for blocker, some in by_blocker.items() if blocker for floor in some}
    allowed = [replace(floor, only_holds=True) if floor in blocked else floor for floor in floors]
    levels = desired(snapshot, state, views, allowed, at)
    planned.add(Plan(list(diff.raises(views, levels)), [*levels.blockers]))
    for blocker, some in by_blocker.items():
        if blocker and (needs := [floor for floor in some if floor.motive != Motive.PRICE]):
            would = desired(snapshot, state, views, needs, at)
            proposal = Plan(list(diff.raises(views, would)), would.blockers)
            planned.blockers += _blocked(snapshot, blocker, proposal, needs)

    for name, propose in _OTHER_REMEDIES.items():
        if name == RemedyName.SWITCH_MODE and planned.changes and not state.switch_phase.is_on_demand:
            continue  # a switching table serves its old capacity, so raises go first
        for blocker, some in floors_by_blocker(snapshot, state, name, pressing).items():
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
    trims = switch.lowered_maximums(snapshot, state, views)
    is_needed = switch.provisioned_needed_at(snapshot) <= snapshot.now + tuning.SWITCH_PATIENCE_SECONDS
    if not is_needed and trims and not any(state.must_wait(change, snapshot.now) for change in trims):
        return Plan(trims)
    is_rising = any(change.setting.kind == SettingKind.ON_DEMAND_MAX for change in sendable)
    if why := switch.reason_to_return(snapshot, state, views, raises.floors, is_rising=is_rising):
        back = switch.back(snapshot, views.owners, _capacity_to_return_to(snapshot, state), *why)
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
    allowed = floors_by_blocker(snapshot, state, RemedyName.RAISE_CAPACITY, floors).get(None, [])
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
        back.add(diff.without_what_is_left_to_a_person(snapshot, state, switch.back(snapshot, views.owners, {}, order)))
    if order == Motive.REQUEST:
        back.changes += one_way.stop_finding_hot_keys(state, order)
    return back


# Whether the guard may apply a remedy, and if not, what forbids it


def is_paused(snapshot: Snapshot, state: TableState) -> bool:
    return state.paused or snapshot.account.paused


def floors_by_blocker(
    snapshot: Snapshot, state: TableState, remedy: RemedyName, floors: Sequence[Floor]
) -> dict[Blocker | None, list[Floor]]:
    """The floors that `remedy` could help with, by what forbids that. Those under None may have it."""
    found: dict[Blocker | None, list[Floor]] = {}
    for floor in floors:
        if remedy in floor.remedies:
            found.setdefault(_forbidden_by(snapshot, state, remedy, floor.side, floor.motive), []).append(floor)
    if not found and remedy == RemedyName.SWITCH_MODE:  # a switch may have a reason of its own
        found[_forbidden_by(snapshot, state, remedy, TABLE_WRITES, Motive.PRICE)] = []
    return found


def _forbidden_by(
    snapshot: Snapshot, state: TableState, remedy: RemedyName, side: Side, motive: Motive
) -> Blocker | None:
    if ruled_out := global_tables.permanent_blocker(snapshot, state, remedy, side, motive):
        return ruled_out
    if remedy not in snapshot.profile.remedies:
        return Blocker(Obstacle.NOT_IN_PROFILE, remedy=remedy)
    if is_paused(snapshot, state):
        return Blocker(Obstacle.PAUSED)
    if remedy in remedies.FREE:
        return None
    if state.budget_ended_at:
        return Blocker(Obstacle.BUDGET_SPENT)
    if snapshot.account.is_timer_silent(snapshot.now):
        return Blocker(Obstacle.TIMER_SILENT)
    # Once a person has lowered a raise, the guard raises nothing in that side's group, and does not switch.
    sides = snapshot.table.sides if remedy == RemedyName.SWITCH_MODE else snapshot.table.group_of(side)
    is_left_alone = any(history.lowered_by_person_at for history in state.histories if history.side in sides)
    lowered = Blocker(Obstacle.LOWERED_BY_PERSON) if is_left_alone else None
    return global_tables.temporary_blocker(snapshot, state, remedy) or lowered

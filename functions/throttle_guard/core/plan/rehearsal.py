"""Plans what is not due yet, or not affordable, to say what it would take."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from throttle_guard.core import remedies, tuning
from throttle_guard.core.config import RemedyName
from throttle_guard.core.cost import metering, pricing
from throttle_guard.core.cost.budgets import Budgets
from throttle_guard.core.durations import DAY, HOUR, end_of_hour
from throttle_guard.core.floors import known_peaks
from throttle_guard.core.model.account import PeakBudget
from throttle_guard.core.model.change import Motive, new_values
from throttle_guard.core.model.floor import Floor
from throttle_guard.core.model.plan import Blocker, Budget, Obstacle, Plan
from throttle_guard.core.model.snapshot import Snapshot
from throttle_guard.core.model.state import TableState
from throttle_guard.core.model.table import TABLE_WRITES, Direction, Side
from throttle_guard.core.observe import peaks
from throttle_guard.core.plan import diff, planner
from throttle_guard.core.plan.desired import desired
from throttle_guard.core.views import TableViews


class Rehearsal(NamedTuple):
    plan: Plan
    blockers: list[Blocker]  # all that stands in the peak's way
    usd: float  # what meeting it in full would cost, if the load comes as stated


def rehearse(snapshot: Snapshot, state: TableState, occurrence: peaks.Occurrence) -> Rehearsal:
    """Plan a known peak with the table as it is now, so that a shortfall is known long before the hour."""
    table, own_budget = snapshot.table, peaks.budget_of(occurrence)
    if not table.exists:
        return Rehearsal(Plan(), [Blocker(Obstacle.NO_SUCH_TABLE)], 0)
    snapshot, state = _without_what_ends_first(snapshot, state, occurrence)
    if own_budget and not (state.peak_budget and state.peak_budget.key == own_budget.key):
        state = state.model_copy(update={"peak_budget": own_budget, "budget_ended_at": None})
    floors = list(known_peaks.of_occurrence(snapshot, state, occurrence))
    # Another peak's raise, or a surge's, neither helps this one nor adds to its price. Its own raise counts.
    bare_snapshot, bare_state = planner.as_the_owner_has_it(snapshot, state)
    is_underway = any(floor.start <= snapshot.now for floor in floors)
    plan = _plan(*((snapshot, state) if is_underway else (bare_snapshot, bare_state)), floors, occurrence.start)
    blockers = list(_unless_a_peer_prepares(snapshot, occurrence, plan.blockers))
    named = [Side(name, Direction.READ) for name in occurrence.peak.index_reads]
    blockers += [Blocker(Obstacle.NO_SUCH_INDEX, side) for side in named if side not in table.sides]
    if occurrence.peak.factor and not peaks.has_usual_load(state):
        was_read = state.usual_load_at > snapshot.now - HOUR
        blockers.append(Blocker(Obstacle.NO_USUAL_LOAD if was_read else Obstacle.USUAL_LOAD_UNREAD))
    for floor in floors:
        if floor.demand_units > (quota_units := table.sides[floor.side].quota):
            blockers.append(Blocker(Obstacle.PEAK_OVER_QUOTA, floor.side, allowed_units=quota_units))

    # A plan that a budget has cut short would understate what the peak needs.
    bare_state.peak_budget = PeakBudget(key="", usd=math.inf, until=math.inf)
    funded = _plan(bare_snapshot, bare_state, floors, occurrence.start)
    usd = _cost_usd(bare_snapshot, bare_state, occurrence, funded)
    limits = {Budget.DAILY: snapshot.profile.max_extra_usd_per_day, Budget.SHARED: snapshot.config.daily_budget_usd}
    needed_usd = usd if own_budget else _cost_usd(bare_snapshot, bare_state, occurrence, funded, longest_seconds=DAY)
    for budget, limit_usd in ({Budget.PEAK: own_budget.usd} if own_budget else limits).items():
        if needed_usd > limit_usd + sum(state.extensions_usd.values()):
            blockers.append(Blocker(Obstacle.PEAK_OVER_BUDGET, cap=budget, needed_usd=needed_usd))
    return Rehearsal(plan, blockers, usd)


def _plan(snapshot: Snapshot, state: TableState, floors: Sequence[Floor], at: float) -> Plan:
    return planner.plan_raises(snapshot, state, TableViews(snapshot.table, state), floors, at)[0]


def _unless_a_peer_prepares(
    snapshot: Snapshot, occurrence: peaks.Occurrence, blockers: list[Blocker]
) -> Iterator[Blocker]:
    """What is left to a global table's home is that guard's to rehearse, if its own configuration has the peak."""
    starts = {(peer.region, each.start) for peer in snapshot.peers if peer.state for each in peer.state.coming_peaks}
    for blocker in blockers:
        if blocker.obstacle != Obstacle.LEFT_TO_PEER:
            yield blocker
        elif (blocker.region, occurrence.start) not in starts:
            yield Blocker(Obstacle.PEAK_UNKNOWN_TO_HOME, region=blocker.region, side=blocker.side, would=blocker.would)


def _without_what_ends_first(
    snapshot: Snapshot, state: TableState, occurrence: peaks.Occurrence
) -> tuple[Snapshot, TableState]:
    """A pause, an extension or another peak's budget that is over by then neither hinders this peak nor helps it."""
    state, raised_at = state.model_copy(), occurrence.start - tuning.PEAK_RAISE_LEAD_SECONDS
    state.spend_usd = {hour: usd for hour, usd in state.spend_usd.items() if metering.expires_at(hour) > raised_at}
    if (state.paused_until or math.inf) <= raised_at:
        state.paused = False
    if (snapshot.account.paused_until or math.inf) <= raised_at:
        snapshot = replace(snapshot, account=snapshot.account.model_copy(update={"paused": False}))
    if state.hourly_extension and state.hourly_extension.until <= occurrence.start:
        state.hourly_extension = None
    if state.peak_budget and state.peak_budget.until <= occurrence.start:
        state.peak_budget = None
    return snapshot, state


def _cost_usd(
    snapshot: Snapshot, state: TableState, occurrence: peaks.Occurrence, plan: Plan, longest_seconds: float = math.inf
) -> float:
    """What the peak takes from a budget: its load from the raise to the end, the restore, and any pre-warm."""
    owners, values = snapshot.table, new_values(plan.changes)
    use = dict.fromkeys(owners.sides, 0.0) | {floor.side: floor.demand_units for floor in plan.floors}
    usd_per_hour = pricing.extra_at_use(snapshot.config.prices, owners.with_values(values), owners, use)
    raised_at = max(snapshot.now, occurrence.start - tuning.PEAK_RAISE_LEAD_SECONDS)
    until = min(occurrence.end + tuning.BUDGET_LOOKAHEAD_SECONDS, raised_at + longest_seconds)
    exposure = Budgets(snapshot, state).exposure_after(values)
    once_usd = sum(change.one_off_usd for change in plan.changes)
    if owners.on_demand:
        return (usd_per_hour * (until - raised_at) + exposure.usd_per_hour * exposure.undo_seconds) / HOUR + once_usd
    # Capacity is owed for every clock hour that it touches.
    hours = (end_of_hour(until + tuning.HOLD_SECONDS + tuning.UNDO_SECONDS) - raised_at // HOUR * HOUR) / HOUR
    return max(usd_per_hour, exposure.usd_per_hour) * hours + once_usd


def reachable_writes(snapshot: Snapshot, state: TableState) -> list[tuple[Side, int]]:
    """How far this Region's budgets and quotas would let it follow a global table's writes, on each side."""
    if RemedyName.RAISE_CAPACITY not in state.offered_remedies:
        return []
    group, shares, views = snapshot.table.group_of(TABLE_WRITES), state.shares, TableViews(snapshot.table, state)
    units = snapshot.table.sides[TABLE_WRITES].quota / max(shares[side] for side in group)
    most = Floor(TABLE_WRITES, units, units, 1, Motive.PEAK, snapshot.now, math.inf, remedies.RAISES)
    floors = [most.on(side, shares[side]) for side in group]
    levels = desired(replace(snapshot, peers=()), state, views, floors, snapshot.now)
    raised = views.intended.with_values(new_values(diff.raises(views, levels)))
    return [(side, raised.ceiling(side)) for side in group]

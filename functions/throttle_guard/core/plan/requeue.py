"""When to look at a table again. The less that happens, the longer the wait."""

import math
from collections.abc import Iterator, Sequence
from statistics import fmean

from throttle_guard.core import tuning
from throttle_guard.core.config import RemedyName
from throttle_guard.core.cost import metering
from throttle_guard.core.cost.budgets import Budgets
from throttle_guard.core.durations import DAY, HOUR, MINUTE
from throttle_guard.core.floors.forecast import SLOPE_MINUTES, project
from throttle_guard.core.model.account import AgendaEntry
from throttle_guard.core.model.plan import Plan
from throttle_guard.core.model.snapshot import Snapshot
from throttle_guard.core.model.state import TableState
from throttle_guard.core.model.table import BURST_CREDIT_SECONDS, Direction, Side
from throttle_guard.core.model.usage import Minute
from throttle_guard.core.observe import incidents, peaks
from throttle_guard.core.plan import switch
from throttle_guard.core.regions import global_tables
from throttle_guard.core.views import TableViews


def agenda_entry(
    snapshot: Snapshot, state: TableState, plan: Plan, message_due_at: float | None, *, is_waiting: bool = False
) -> AgendaEntry | None:
    """The table's line on the agenda, or None if there is no reason to come back."""
    views = TableViews(snapshot.table, state)
    budgets = Budgets(snapshot, state, views)
    # The timer takes an alarm for any other side as news, so a surge that returns is met at once.
    throttled = snapshot.alarmed | {incident.side for incident in state.incidents if incident.throttles_per_minute}
    moments = [
        *_to_go_on_with_the_plan(snapshot, state, plan),
        *_to_follow_throttling(snapshot, state),
        *_to_follow_raises(snapshot, state),
        *_to_look_ahead(snapshot, state),
    ]
    if message_due_at is not None:
        moments.append(message_due_at)
    if state.paused and snapshot.table.exists:  # so that `status` lists it, and its state does not expire
        moments.append(min(snapshot.now + DAY, state.paused_until or math.inf))
    if moments and snapshot.account.paused and snapshot.account.paused_until:
        moments.append(snapshot.account.paused_until)

    budget_ends_at = None
    if state.hourly_extension:
        moments.append(state.hourly_extension.until)
    if state.peak_budget:
        moments.append(state.peak_budget.until)
    if budgets.exposure.usd_per_hour and not (state.budget_ended_at or state.paying_peak):
        budget_ends_at = budgets.exposure.lasts_until(budgets.daily_left_usd)
        moments.append(budget_ends_at - MINUTE)
    elif budgets.exposure.usd_per_hour and state.budget_ended_at and plan.changes:
        budget_ends_at = state.budget_ended_at  # its restore is overdue, which puts it first in line
    if not moments:
        return None
    exposure = budgets.exposure
    if budgets.has_load_fallen():  # such a raise is no reason to warn that the shared budget will end
        exposure = exposure.model_copy(update={"burn_usd_per_hour": 0})
    shared = global_tables.shared_sides(snapshot, state)
    return AgendaEntry(
        table=state.table,
        due_at=min(moments),
        budget_ends_at=budget_ends_at,
        waiting=is_waiting,
        throttles_per_minute=sum(incident.throttles_per_minute for incident in state.incidents),
        throttled=sorted(throttled, key=str),
        incidents=len(state.incidents),
        outstanding=len(state.outstanding),
        exposure=exposure,
        thresholds=thresholds(snapshot, state),
        peer_sides=[
            (peer.region, side) for peer in snapshot.peers for side in shared if snapshot.table.sides[side].maximum
        ],
        is_global=global_tables.is_watched(snapshot, state),
    )


def backoff_seconds(idle_seconds: float, longest_seconds: float) -> float:
    """The wait until the next visit, when nothing has changed for `idle_seconds`."""
    return min(max(MINUTE, tuning.BACKOFF_SHARE * idle_seconds), longest_seconds)


def _to_go_on_with_the_plan(snapshot: Snapshot, state: TableState, plan: Plan) -> Iterator[float]:
    """The plan can change by itself only when a floor starts or ends, or when something that waits falls due."""
    now = snapshot.now
    yield from (blocker.retry_at for blocker in plan.blockers if blocker.retry_at is not None)
    yield from (max(now, state.retry_at.get(change.retry_key, 0)) for change in plan.changes)
    edges = [edge for floor in plan.floors for edge in (floor.start, floor.end)]
    yield from (moment for moment in (*plan.later, *edges) if moment > now)
    if state.has_pending_change or state.switch_phase.is_starting:
        yield now
    if state.switch_phase.is_on_demand:
        yield max(now + MINUTE, switch.provisioned_needed_at(snapshot) - tuning.SWITCH_PATIENCE_SECONDS)


def _to_follow_throttling(snapshot: Snapshot, state: TableState) -> Iterator[float]:
    now, usage = snapshot.now, snapshot.usage
    yield from incidents.next_page_times(snapshot.table, state, now)
    if state.incidents:
        yield now + backoff_seconds(now - state.eventful_at, HOUR)
    elif usage is None:
        if snapshot.alarmed:  # a table whose profile is off, so its metrics are not read
            yield now + HOUR
    elif snapshot.alarmed or any(
        minute.throttles for side in snapshot.table.sides for minute in usage.last(side, tuning.PATTERN_MINUTES)
    ):
        yield now + MINUTE  # a blip may turn into more


def _to_follow_raises(snapshot: Snapshot, state: TableState) -> Iterator[float]:
    now = snapshot.now
    yield from (metering.expires_at(hour) for hour in state.spend_usd)
    if state.given_back:
        yield now + HOUR
    if state.overrides:
        yield now + backoff_seconds(now - state.eventful_at, tuning.REGULAR_VISIT_SECONDS)
        if state.is_muted(now):  # a warning may have been put off
            yield state.muted_until


def _to_look_ahead(snapshot: Snapshot, state: TableState) -> Iterator[float]:
    yield from (at for since in state.true_since.values() if (at := since + tuning.FAILING_SECONDS) > snapshot.now)
    if (snapshot.profile.anticipate and snapshot.table.exists) or global_tables.is_watched(snapshot, state):
        yield snapshot.now + tuning.REGULAR_VISIT_SECONDS
    elif peaks.upcoming(snapshot):
        yield snapshot.now + HOUR


# The timer reads one metric for each threshold, every minute, and visits when the threshold is passed.


def thresholds(snapshot: Snapshot, state: TableState) -> list[tuple[Side, float]]:
    """For each side that is watched between alarms, a rate below which the timer need not visit.

    Those are all sides with `anticipate` or after a switch, and the writes of a global table whose peers count on this
    guard to follow them.
    """
    follows_peers, found = RemedyName.RAISE_CAPACITY in state.offered_remedies, []
    for side in snapshot.table.sides:
        if follows_peers and side.direction == Direction.WRITE:
            found.append((side, tuning.SATURATED_SHARE * _lasting_capacity(snapshot, side)))
        elif snapshot.table.on_demand and (snapshot.profile.anticipate or state.switch_phase.is_on_demand):
            found.append((side, _on_demand(snapshot, state, side)))
        elif snapshot.profile.anticipate:
            found.append((side, _provisioned(snapshot, side)))
    return found


def _on_demand(snapshot: Snapshot, state: TableState, side: Side) -> float:
    table = snapshot.table
    units = tuning.NEAR_SHARE * table.limit(side)
    if RemedyName.PREWARM in snapshot.profile.remedies:
        units = min(units, tuning.PREWARM_FROM_SHARE * table.partition_limit(side))
    if state.switch_phase.is_on_demand:  # the hourly budget allows for full use only until the guard has noticed it
        units = min(units, table.limit(side) * tuning.UNDO_SECONDS / HOUR)
    return units


def _lasting_capacity(snapshot: Snapshot, side: Side) -> float:
    """Auto scaling may scale in before the next visit."""
    throughput = snapshot.table.sides[side]
    recent = snapshot.usage.last(side, tuning.PATTERN_MINUTES) if snapshot.usage else ()
    return min(throughput.capacity, throughput.capacity_for(fmean([minute.demand for minute in recent] or [0])))


def _provisioned(snapshot: Snapshot, side: Side) -> float:
    """While burst credit is full, it carries a load that is a little above the capacity until the next visit."""
    capacity = _lasting_capacity(snapshot, side)
    recent = snapshot.usage.last(side, tuning.PATTERN_MINUTES) if snapshot.usage else ()
    if fmean([minute.demand for minute in recent] or [0]) > tuning.SATURATED_SHARE * capacity:
        return capacity
    seconds = tuning.REGULAR_VISIT_SECONDS + tuning.SCALING_DELAY_SECONDS + tuning.REACTION_SECONDS
    return capacity * (1 + BURST_CREDIT_SECONDS / seconds)


def is_passed(minutes: Sequence[Minute], units: float, now: float) -> bool:
    """By the newest minute, or by the one before, since the newest may be unfinished."""
    climbs = [each for each in (minutes[-SLOPE_MINUTES - 1 :], minutes[-SLOPE_MINUTES - 2 : -1]) if each]
    return any(project(climb, now + tuning.REACTION_SECONDS) > units for climb in climbs)

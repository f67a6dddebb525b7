"""What people should hear once a visit has made its changes: what is blocked, what needs them, and what is coming.

These events come up at every visit for as long as they are true. The recorder drops the repeats.
"""

from collections.abc import Iterator

from throttle_guard.core import tuning
from throttle_guard.core.conditions.unhelped import needing_a_person
from throttle_guard.core.cost import recommend
from throttle_guard.core.cost.budgets import Budgets
from throttle_guard.core.durations import DAY, MINUTE
from throttle_guard.core.floors import routines
from throttle_guard.core.model.blockers import Obstacle
from throttle_guard.core.model.events import (
    Blocked,
    Event,
    MetricsUnreadable,
    NeedsPerson,
    NotRestored,
    PeakUnmet,
    PeerUnreadable,
    RaiseKeptByPause,
    RaiseLooksPermanent,
    RoutineLearned,
)
from throttle_guard.core.model.plan import Plan
from throttle_guard.core.model.snapshot import Snapshot
from throttle_guard.core.model.state import Incident, TableState
from throttle_guard.core.observe import peaks
from throttle_guard.core.plan import rehearsal
from throttle_guard.core.plan.permission import is_paused
from throttle_guard.core.regions import global_tables, neediest, peer_bounds
from throttle_guard.core.views import TableViews, restorable


def concerns(snapshot: Snapshot, state: TableState, plan: Plan) -> list[Event]:
    """`plan` is what is left to do. Nothing is changed."""
    views = TableViews(snapshot.table, state)
    unhelped = needing_a_person(snapshot, state, views, plan.changes)
    paged = {side for incident in unhelped for side in snapshot.table.group_of(incident.side)}
    events: list[Event] = []
    for blocker in plan.blockers:
        if blocker.obstacle.leaves_a_raise:
            events.append(NotRestored(blocker))
        elif state.incident(blocker.side) or blocker.obstacle != Obstacle.LEFT_TO_PEER:
            events.append(Blocked(blocker, state.incident(blocker.side), is_in_page=blocker.side in paged))
    events += [_needs_person(state, views, plan, incident) for incident in unhelped]
    if not state.budget_ended_at and (ending := Budgets(snapshot, state, views).ending()):
        events.append(ending)
    events += _unmet_peaks(snapshot, state)
    events += _in_other_regions(snapshot, state)
    events += _learned_routines(snapshot, state, views)
    if snapshot.usage is None and snapshot.table.exists and (state.incidents or state.outstanding):
        events.append(MetricsUnreadable())
    if is_paused(snapshot, state) and _has_overdue_raise(snapshot, state, plan):
        events.append(RaiseKeptByPause(is_over_budget=state.budget_ended_at is not None))
    if not plan.changes:
        events += _lasting_raise(state, views, snapshot.now)
    return events


def _needs_person(state: TableState, views: TableViews, plan: Plan, incident: Incident) -> NeedsPerson:
    group = views.live.group_of(incident.side)
    blockers = tuple(blocker for blocker in plan.blockers if blocker.side in group)
    failing = tuple(
        change
        for change in plan.changes
        if change.retry_key in state.failing_since and change.setting.direction and change.setting.side in group
    )
    return NeedsPerson(incident, blockers, failing, is_stuck=not (blockers or failing) and views.has_raise_in(group))


def _unmet_peaks(snapshot: Snapshot, state: TableState) -> Iterator[PeakUnmet]:
    if snapshot.profile.is_off:
        return
    for occurrence in peaks.upcoming(snapshot):
        if blockers := rehearsal.rehearse(snapshot, state, occurrence).blockers:
            # Regions are deployed one after another, so what lies in another has until the pre-warm to come right.
            is_elsewhere = all(blocker.region for blocker in blockers)
            notice_seconds = tuning.PEAK_PREWARM_LEAD_SECONDS + MINUTE if is_elsewhere else DAY
            yield PeakUnmet(
                occurrence.peak,
                occurrence.start,
                tuple(blockers),
                is_soon=occurrence.start < snapshot.now + notice_seconds,
                seconds_to_end=occurrence.end - snapshot.now,
            )


def _learned_routines(snapshot: Snapshot, state: TableState, views: TableViews) -> Iterator[RoutineLearned]:
    for history in state.histories if not state.switch_phase.is_on_demand else ():
        for routine in routines.prepared_for(snapshot, state, views, history.side):
            if next_at := routine.next_run(max(snapshot.now, routine.start + routine.seconds)):
                yield RoutineLearned(history.side, routine, next_at)


def _in_other_regions(snapshot: Snapshot, state: TableState) -> Iterator[Event]:
    yield from map(NotRestored, peer_bounds.left_in_peers(snapshot, state))
    yield from neediest.lagging(snapshot)
    for peer in snapshot.peers:
        if peer.failure:
            yield PeerUnreadable(peer.region, peer.failure, bool(global_tables.raised_maximums(state)))


def _has_overdue_raise(snapshot: Snapshot, state: TableState, plan: Plan) -> bool:
    """Whether a raise would have gone back by now, or is a day old."""
    is_due = any(moment <= snapshot.now for moment in plan.later)
    return any(is_due or each.since < snapshot.now - DAY for each in restorable(state))


def _lasting_raise(state: TableState, views: TableViews, now: float) -> Iterator[RaiseLooksPermanent]:
    since = min((override.since for override in restorable(state)), default=now)
    is_still_needed = state.surged_until > now - tuning.LONGEST_JOINED_GAP_SECONDS
    if since < now - DAY and is_still_needed and (values := recommend.values_to_keep(state, views)):
        yield RaiseLooksPermanent(since, tuple(values))

"""What people should hear once a visit has made its changes: what is blocked, what needs them, and what is coming.

These events come up at every visit for as long as they are true. The notifier drops the repeats.
"""

from collections.abc import Iterator, Sequence

from throttle_guard.core import settings, tuning
from throttle_guard.core.config import RemedyName
from throttle_guard.core.cost import recommend
from throttle_guard.core.cost.budgets import Budgets
from throttle_guard.core.durations import DAY, MINUTE
from throttle_guard.core.floors import routines
from throttle_guard.core.model import events
from throttle_guard.core.model.change import Cause, Change, Motive
from throttle_guard.core.model.history import LastPage, Outage
from throttle_guard.core.model.plan import Obstacle, Plan
from throttle_guard.core.model.snapshot import Snapshot
from throttle_guard.core.model.state import Incident, TableState
from throttle_guard.core.model.table import MODE, Setting, Side, Throughput
from throttle_guard.core.observe import peaks
from throttle_guard.core.observe.incidents import worst_incident
from throttle_guard.core.plan import rehearsal
from throttle_guard.core.plan.planner import is_paused
from throttle_guard.core.regions import global_tables, peer_bounds
from throttle_guard.core.views import TableViews, restorable


def concerns(snapshot: Snapshot, state: TableState, plan: Plan) -> list[events.Event]:
    """`plan` is what is left to do. Nothing is changed."""
    views = TableViews(snapshot.table, state)
    unhelped = needing_a_person(snapshot, state, views, plan.changes)
    paged = {side for incident in unhelped for side in snapshot.table.group_of(incident.side)}
    true_now: list[events.Event] = []
    for blocker in plan.blockers:
        if blocker.obstacle.leaves_a_raise:
            true_now.append(events.NotRestored(blocker))
        elif state.incident(blocker.side) or blocker.obstacle != Obstacle.LEFT_TO_PEER:
            true_now.append(events.Blocked(blocker, state.incident(blocker.side), is_in_page=blocker.side in paged))
    true_now += [_needs_person(state, views, plan, incident) for incident in unhelped]
    if not state.budget_ended_at and (ending := Budgets(snapshot, state, views).ending()):
        true_now.append(ending)
    true_now += _unmet_peaks(snapshot, state)
    true_now += _in_other_regions(snapshot, state)
    true_now += _learned_routines(snapshot, state, views)
    if snapshot.usage is None and snapshot.table.exists and (state.incidents or state.outstanding):
        true_now.append(events.MetricsUnreadable())
    if is_paused(snapshot, state) and _has_overdue_raise(snapshot, state, plan):
        true_now.append(events.RaiseKeptByPause(is_over_budget=state.budget_ended_at is not None))
    if not plan.changes:
        true_now += _lasting_raise(state, views, snapshot.now)
    return true_now


def _needs_person(state: TableState, views: TableViews, plan: Plan, incident: Incident) -> events.NeedsPerson:
    group = views.live.group_of(incident.side)
    blockers = tuple(blocker for blocker in plan.blockers if blocker.side in group)
    in_group = (change for change in plan.changes if change.setting.is_in(group))
    failing = tuple(change for change in in_group if change.retry_key in state.failing_since)
    return events.NeedsPerson(
        incident, blockers, failing, is_stuck=not (blockers or failing) and views.has_raise_in(group)
    )


def _unmet_peaks(snapshot: Snapshot, state: TableState) -> Iterator[events.PeakUnmet]:
    if snapshot.profile.is_off:
        return
    for occurrence in peaks.upcoming(snapshot):
        if blockers := rehearsal.rehearse(snapshot, state, occurrence).blockers:
            # Regions are deployed one after another, so what lies in another has until the pre-warm to come right.
            is_elsewhere = all(blocker.region for blocker in blockers)
            notice_seconds = tuning.PEAK_PREWARM_LEAD_SECONDS + MINUTE if is_elsewhere else DAY
            is_soon = occurrence.start < snapshot.now + notice_seconds
            yield events.PeakUnmet(
                occurrence.peak, occurrence.start, tuple(blockers), is_soon, occurrence.end - snapshot.now
            )


def _learned_routines(snapshot: Snapshot, state: TableState, views: TableViews) -> Iterator[events.RoutineLearned]:
    for history in state.histories if not state.switch_phase.is_on_demand else ():
        for routine in routines.prepared_for(snapshot, state, views, history.side):
            if next_at := routine.next_run(max(snapshot.now, routine.start + routine.seconds)):
                yield events.RoutineLearned(history.side, routine, next_at)


def _in_other_regions(snapshot: Snapshot, state: TableState) -> Iterator[events.Event]:
    yield from map(events.NotRestored, peer_bounds.left_in_peers(snapshot, state))
    yield from global_tables.lagging_replicas(snapshot)
    for peer in snapshot.peers:
        if peer.failure:
            yield events.PeerUnreadable(peer.region, peer.failure, bool(global_tables.raised_maximums(state)))


def _has_overdue_raise(snapshot: Snapshot, state: TableState, plan: Plan) -> bool:
    """Whether a raise would have gone back by now, or is a day old."""
    is_due = any(moment <= snapshot.now for moment in plan.later)
    return any(is_due or each.since < snapshot.now - DAY for each in restorable(state))


def _lasting_raise(state: TableState, views: TableViews, now: float) -> Iterator[events.RaiseLooksPermanent]:
    since = min((override.since for override in restorable(state)), default=now)
    is_still_needed = state.surged_until > now - tuning.LONGEST_JOINED_GAP_SECONDS
    if since < now - DAY and is_still_needed and (values := recommend.values_to_keep(state, views)):
        yield events.RaiseLooksPermanent(since, tuple(values))


# Throttling needs a person when much is lost, and no help is coming.


def needing_a_person(
    snapshot: Snapshot, state: TableState, views: TableViews, planned: Sequence[Change]
) -> list[Incident]:
    """The worst incident of each group that needs a page now, the worst first. A mute only puts the page off."""
    if snapshot.usage is None or state.is_muted(snapshot.now):
        return []
    incidents = []
    for group in snapshot.table.groups:
        history, incident = state.history(group[0]), worst_incident(state, group)
        outage = history.outage
        if not (outage and incident) or outage.until <= snapshot.usage.fresh_since:
            continue
        is_news = _is_news(history.last_page, incident, outage)
        if is_news and not _is_help_coming(snapshot, state, views, incident, outage, planned):
            incidents.append(incident)
    return sorted(incidents, key=lambda incident: -incident.throttled_share)


def _is_news(page: LastPage | None, incident: Incident, outage: Outage) -> bool:
    if page is None or page.answered_at or page.lost_seconds >= page.repeat_seconds:
        return True
    if outage.began_at < page.at + tuning.DISTINCT_SURGE_SECONDS:  # the page was about this outage, or foretold it
        return False
    # A job that comes back is news only if it is much higher or longer than the runs that a person knows of.
    is_higher = incident.demand_units > tuning.HIGHER_RUN_FACTOR * page.demand_units
    known_seconds = min(tuning.LONGER_RUN_FACTOR * page.longest_outage_seconds, tuning.FIRST_REPEAT_SECONDS)
    return is_higher or outage.seconds > known_seconds


def _is_help_coming(
    snapshot: Snapshot,
    state: TableState,
    views: TableViews,
    incident: Incident,
    outage: Outage,
    planned: Sequence[Change],
) -> bool:
    table, group = snapshot.table, snapshot.table.group_of(incident.side)
    page = state.history(group[0]).last_page
    answered_at = page.answered_at if page and page.answered_at else 0
    since = max(outage.began_at, answered_at)
    minutes = snapshot.usage.between(incident.side, since, outage.until) if snapshot.usage else ()
    if outage.until - since - MINUTE * sum(each.was_served for each in minutes) > tuning.PATIENCE_SECONDS:
        return False
    may_switch = RemedyName.SWITCH_MODE in snapshot.profile.remedies and not table.is_global
    is_switch_coming = may_switch and snapshot.now < outage.began_at + tuning.SWITCH_PATIENCE_SECONDS
    if incident.cause == Cause.MICRO_BURST and is_switch_coming:
        return True
    is_at_a_maximum = incident.cause == Cause.ON_DEMAND_MAXIMUM
    if is_at_a_maximum and global_tables.is_help_coming(snapshot, state, incident.side, outage.began_at):
        return True
    if _is_change_underway(snapshot, state, group, planned) or _has_been_outgrown(snapshot, state, views, incident):
        return True
    # The newest lost minute may be from before the latest change, the guard's or a person's, took effect.
    changed_at = [answered_at, *(each.touched_at for each in state.overrides if _could_relieve(each.setting, group))]
    changed_at += [table.sides[side].increased_at for side in group if answered_at or views.is_raised(side)]
    if any(state.history(side).lowest_since(outage.until - MINUTE).warm < table.sides[side].warm for side in group):
        return True  # there are more partitions now, and the next minutes will say whether they are enough
    return outage.until - MINUTE < max(changed_at) + tuning.EFFECT_SECONDS


def _could_relieve(setting: Setting, group: list[Side]) -> bool:
    """Whether a change of `setting` could relieve `group` within minutes."""
    return setting == MODE or (not settings.rules_for(setting).is_free and setting.side in group)


def _is_change_underway(snapshot: Snapshot, state: TableState, group: list[Side], planned: Sequence[Change]) -> bool:
    changes = [change for change in planned if not _keeps_failing(state, change, snapshot.now)]
    changes += [override.pending.change for override in state.overrides if override.pending]
    for change in changes:
        is_help = change.motive == Motive.BEFORE_SWITCH or not change.is_giving_back
        if is_help and _could_relieve(change.setting, group):
            return True
    return any(_is_growing(snapshot.table.sides[side]) for side in group)


def _is_growing(throughput: Throughput) -> bool:
    if throughput.is_warming:
        return True
    if throughput.is_scaled:  # auto scaling's own small steps do not count
        return 0 < throughput.capacity < throughput.least_capacity
    return throughput.is_updating


def _keeps_failing(state: TableState, change: Change, now: float) -> bool:
    """Whether AWS turns `change` down for a reason that is not about to pass."""
    since = state.failing_since.get(change.retry_key, now)
    return state.must_wait(change, now + MINUTE) or now >= since + tuning.FAILING_SECONDS


def _has_been_outgrown(snapshot: Snapshot, state: TableState, views: TableViews, incident: Incident) -> bool:
    """Whether the limits have risen past the demand since the minutes that show throttling."""
    table, side = snapshot.table, incident.side
    is_enough = min(table.limit(side), table.partition_limit(side)) >= incident.demand_units
    has_changed = not state.history(side).is_unchanged_since(snapshot.now - tuning.LIMIT_HISTORY_SECONDS)
    return is_enough and (views.is_raised(side) or has_changed) and not incident.cause.no_limit_is_known_to_help

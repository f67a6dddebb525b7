"""Decides when throttling needs a person: from how much is lost, and whether help is coming.

A write passes the table and every index, so the sides of a group share their outages and their pages.
"""

from collections.abc import Sequence

from throttle_guard.core import settings, tuning
from throttle_guard.core.config import RemedyName
from throttle_guard.core.durations import DAY, MINUTE
from throttle_guard.core.model.change import Cause, Change, Motive
from throttle_guard.core.model.history import LastPage, Outage, TrafficHistory
from throttle_guard.core.model.snapshot import Snapshot
from throttle_guard.core.model.state import Incident, TableState
from throttle_guard.core.model.table import MODE, Setting, Side, Table, Throughput
from throttle_guard.core.model.usage import Usage
from throttle_guard.core.regions import global_tables
from throttle_guard.core.views import TableViews

# Keeping count


def note_outages(state: TableState, owners: Table, usage: Usage, now: float, serious_share: float) -> None:
    """Count the minutes that have become visible, and note whether a person has answered the last page."""
    for group in owners.groups:
        history = state.history(group[0])
        page = history.last_page
        if page and page.owners_limits != _owners_limits(owners, group):
            page.owners_limits, page.answered_at = _owners_limits(owners, group), now
        opened_at = [incident.opened_at for incident in state.incidents if incident.side in group]
        if not opened_at:
            continue
        since = max(min(opened_at) // MINUTE * MINUTE, history.outage.until if history.outage else 0)
        minutes = [minute for side in group for minute in usage.between(side, since)]
        for start in sorted({minute.start for minute in minutes if minute.throttled_share >= serious_share}):
            _note_lost_minute(history, start)


def _note_lost_minute(history: TrafficHistory, start: float) -> None:
    outage, page = history.outage, history.last_page
    if page:
        page.lost_seconds += MINUTE
    if outage and start < outage.until + tuning.DISTINCT_SURGE_SECONDS:
        outage.until = start + MINUTE
        return
    history.outage = Outage(began_at=start, until=start + MINUTE)
    if page is None:
        return
    if outage and outage.until > page.at - tuning.DISTINCT_SURGE_SECONDS:  # a person knows of that one
        page.longest_outage_seconds = max(page.longest_outage_seconds, outage.seconds)
    # After so long a calm this is no run of the same job, so paging starts afresh.
    if start > max(page.at, outage.until if outage else 0) + tuning.LONGEST_RECURRENCE_SECONDS:
        history.last_page = None


def note_page(state: TableState, owners: Table, side: Side, now: float) -> None:
    """Note that a page has told of throttling in `side`'s group, or foretold it."""
    group = owners.group_of(side)
    history, incidents = state.history(group[0]), [each for each in state.incidents if each.side in group]
    last = history.last_page
    repeat_seconds: float = tuning.FIRST_REPEAT_SECONDS
    if last and not last.answered_at and last.lost_seconds >= last.repeat_seconds:
        repeat_seconds = min(2 * last.repeat_seconds, DAY)
    history.last_page = LastPage(
        at=now,
        owners_limits=_owners_limits(owners, group),
        demand_units=max((incident.demand_units for incident in incidents), default=0),
        repeat_seconds=repeat_seconds,
        longest_outage_seconds=last.longest_outage_seconds if last else 0,
    )
    state.eventful_at = now
    for incident in incidents:
        incident.recovery_told = False  # whoever was paged should hear of the end


def note_answer(state: TableState, now: float) -> None:
    """Note that a person has done what a page asked. If throttling goes on all the same, that is news."""
    for history in state.histories:
        if history.last_page:
            history.last_page.answered_at = now


def _owners_limits(owners: Table, group: list[Side]) -> list[int]:
    """Each side's ceiling and scaling minimum, which are what a person would change in answer to a page."""
    return [units for side in group for units in (owners.ceiling(side), owners.sides[side].min or 0)]


# Queries


def worst_incident(state: TableState, group: list[Side]) -> Incident | None:
    throttled = [incident for incident in state.incidents if incident.side in group and incident.throttles_per_minute]
    return max(throttled, key=lambda incident: incident.throttled_share, default=None)


def needing_a_person(
    snapshot: Snapshot, state: TableState, views: TableViews, planned: Sequence[Change]
) -> list[Incident]:
    """The worst incident of each group that needs a page now. A mute only puts the page off."""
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
    return incidents


def next_page_times(table: Table, state: TableState, now: float) -> list[float]:
    """When a page may fall due, if the throttling goes on."""
    moments = []
    for group in table.groups:
        if worst_incident(state, group):
            moments.append(state.muted_until)
            if page := state.history(group[0]).last_page:
                moments.append(now + page.repeat_seconds - page.lost_seconds)
    return [moment for moment in moments if moment > now]


def _is_news(page: LastPage | None, incident: Incident, outage: Outage) -> bool:
    if page is None or page.answered_at or page.lost_seconds >= page.repeat_seconds:
        return True
    if outage.began_at < page.at + tuning.DISTINCT_SURGE_SECONDS:  # the page was about this outage, or foretold it
        return False
    # A job that comes back is news only if it is much higher or longer than the runs that a person knows of.
    is_higher = incident.demand_units > tuning.HIGHER_RUN_FACTOR * page.demand_units
    is_longer = outage.seconds > min(
        tuning.LONGER_RUN_FACTOR * page.longest_outage_seconds, tuning.FIRST_REPEAT_SECONDS
    )
    return is_higher or is_longer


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
    if outage.until > max(outage.began_at, answered_at) + tuning.PATIENCE_SECONDS:
        return False
    may_switch = RemedyName.SWITCH_MODE in snapshot.profile.remedies and not table.is_global
    if (
        incident.cause == Cause.MICRO_BURST
        and may_switch
        and snapshot.now < outage.began_at + tuning.SWITCH_PATIENCE_SECONDS
    ):
        return True
    if incident.cause == Cause.ON_DEMAND_MAXIMUM and global_tables.is_help_coming(snapshot, state, incident.side):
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
    if (
        incident.cause.no_limit_is_known_to_help
        or min(table.limit(side), table.partition_limit(side)) < incident.demand_units
    ):
        return False
    return views.is_raised(side) or not state.history(side).is_unchanged_since(
        snapshot.now - tuning.LIMIT_HISTORY_SECONDS
    )

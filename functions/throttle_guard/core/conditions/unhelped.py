"""Decides when throttling needs a person: from how much is lost, and whether help is coming."""

from collections.abc import Sequence

from throttle_guard.core import settings, tuning
from throttle_guard.core.config import RemedyName
from throttle_guard.core.durations import MINUTE
from throttle_guard.core.model.change import Cause, Change, Motive
from throttle_guard.core.model.history import LastPage, Outage
from throttle_guard.core.model.snapshot import Snapshot
from throttle_guard.core.model.state import Incident, TableState
from throttle_guard.core.model.table import MODE, Setting, Side, Throughput
from throttle_guard.core.observe.outages import worst_incident
from throttle_guard.core.regions import global_tables
from throttle_guard.core.views import TableViews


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
    if (
        incident.cause.no_limit_is_known_to_help
        or min(table.limit(side), table.partition_limit(side)) < incident.demand_units
    ):
        return False
    return views.is_raised(side) or not state.history(side).is_unchanged_since(
        snapshot.now - tuning.LIMIT_HISTORY_SECONDS
    )

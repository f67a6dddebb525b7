"""Reads from AWS only what a decision about one table needs. Each `with_...` function returns a fuller snapshot."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from throttle_guard.aws import insights, metrics, scaling, tables
from throttle_guard.aws.errors import AwsError
from throttle_guard.context import Context
from throttle_guard.controller import peers
from throttle_guard.core import remedies, tuning
from throttle_guard.core.config import OBSERVE, Profile, RemedyName
from throttle_guard.core.cost import quotas
from throttle_guard.core.durations import DAY
from throttle_guard.core.floors import readiness
from throttle_guard.core.model.account import AccountState, ProvisionedTotal
from throttle_guard.core.model.change import Cause, Change, Fault
from throttle_guard.core.model.snapshot import Snapshot
from throttle_guard.core.model.state import Override, SwitchPhase, TableState
from throttle_guard.core.model.table import (
    MODE,
    SCALING_BOUNDS,
    Insights,
    ScheduledAction,
    Setting,
    SettingKind,
    Side,
    Table,
)
from throttle_guard.core.model.usage import LOAD_CHANGE_SECONDS, Minute, ThrottleReason, Usage
from throttle_guard.core.observe import peaks
from throttle_guard.core.regions import global_tables
from throttle_guard.core.views import TableViews
from throttle_guard.names import LEDGER_NAME, TAG_KEY

# Once this share of the account's quota is in use, an estimate that is minutes old is not good enough.
EXACT_TOTAL_SHARE = 0.4


def read_settings(context: Context, state: TableState, account: AccountState) -> Snapshot:
    """Start a snapshot with the table, its profile and its peers, which are cheap to read.

    It also refreshes `state.tags`, since one call returns both those tags and the tag that names the profile.
    """
    reader = context.account_reader
    if not reader.known_quotas:  # DescribeLimits may be throttled, so start from the quotas that the timer saved
        reader.known_quotas = {direction: tables.Quota(*units) for direction, units in account.quotas.items()}
    table = read_table(context, state)
    tags = read_tags(context, table, last_read=state.tags)
    state.tags = {key: tags[key] for key in context.config.notify.tags if tags.get(key)}
    profile, tag_note = profile_of(context, table, tags)
    snapshot = Snapshot(context.clock.now(), table, context.config, profile, account, tag_note=tag_note)
    return peers.read(context, snapshot)


def read_tags(context: Context, table: Table, last_read: Mapping[str, str]) -> Mapping[str, str]:
    """The table's tags. A failed read raises only if a tag decides the profile; otherwise it returns `last_read`."""
    decide_the_profile = not context.config.listed_profile(table.name)
    if not table.exists or not (decide_the_profile or context.config.notify.tags):
        return last_read
    try:
        return tables.tags(context.aws, table)
    except AwsError:
        if decide_the_profile:
            raise
        return last_read


def profile_of(context: Context, table: Table, tags: Mapping[str, str]) -> tuple[Profile, str | None]:
    """The table's profile, and a note for the owner if the table's tag could not be followed."""
    return (OBSERVE, None) if table.name == LEDGER_NAME else context.config.profile_for(table.name, tags.get(TAG_KEY))


def read_table(context: Context, state: TableState, earlier: Table | None = None) -> Table:
    """The live settings. Scaling policies, which the guard never changes, carry over from an `earlier` reading."""
    table = context.account_reader.table(state.table, context.clock.now())
    if not table.exists:
        return table
    # Scaling targets outlive a switch to on-demand, but matter there only if the guard has something to restore.
    changed = [override.setting for override in state.overrides]
    if not table.on_demand or any(setting == MODE or setting.kind in SCALING_BOUNDS for setting in changed):
        [table] = scaling.with_bounds(context.aws, [table])
        table = _with_policies_of(earlier, table) if earlier else scaling.with_policies(context.aws, table)
        table = _with_schedules(context, table, state, is_first_reading=earlier is None)
    modes = dict(earlier.insights) if earlier else {}
    for override in state.overrides:
        if override.setting.kind == SettingKind.INSIGHTS and table.has(override.setting):
            modes.pop(override.setting.index, None)
            if mode := _changed_insights_mode(context, table, override):
                modes[override.setting.index] = mode
    return replace(table, insights=modes)


def _with_policies_of(earlier: Table, table: Table) -> Table:
    sides = dict(table.sides)
    for side in sides.keys() & earlier.sides.keys():
        known = earlier.sides[side]
        sides[side] = sides[side]._replace(
            target=known.target,
            has_policy=known.has_policy,
            scale_in_disabled=known.scale_in_disabled,
            scheduled=known.scheduled,
        )
    return replace(table, sides=sides)


def _with_schedules(context: Context, table: Table, state: TableState, *, is_first_reading: bool) -> Table:
    """Add the scheduled actions of each target that the guard has changed, and when they last ran."""
    bounds = [each.setting for each in state.outstanding if each.setting.kind in SCALING_BOUNDS]
    sides = [side for side in table.sides if any(bound.side == side for bound in bounds)]
    try:
        if is_first_reading:
            table = scaling.with_scheduled_actions(context.aws, table, sides, context.clock.now())
    except AwsError as error:
        if error.fault != Fault.DENIED:  # if denied, a scheduled change counts as a person's, which is safe
            raise
    scheduled = [side for side in sides if table.sides[side].scheduled]
    return scaling.with_activities(context.aws, table, scheduled, context.clock.now())


def _changed_insights_mode(context: Context, table: Table, override: Override) -> Insights | None:
    """Read a Contributor Insights mode that the guard has changed.

    Returns None if the mode cannot be read just now, so that the failure does not delay the table's other settings.
    """
    try:
        return insights.mode(context.aws, table.name, override.setting.index)
    except AwsError as error:
        if error.fault == Fault.DENIED:  # the guard will try to switch it off, and that failure will tell a person
            return Insights(str(override.intended))
        return None


def with_load(context: Context, snapshot: Snapshot, state: TableState, *, reads_the_past: bool = True) -> Snapshot:
    """Add all that `assess` needs besides the settings."""
    snapshot = _with_usage(context, snapshot, state)
    if (usage := snapshot.usage) is None:
        return snapshot
    # None of these is needed at once. If one cannot be read, the last figures stay, and the next visit tries again.
    for read in (_with_hourly_usage, *([_with_past_usage, _with_last_day] if reads_the_past else [])):
        with suppress(AwsError):
            snapshot = read(context, snapshot, state, usage)
    return _with_provisioned_total(context, snapshot, state)


def _with_usage(context: Context, snapshot: Snapshot, state: TableState) -> Snapshot:
    """Add the metrics. If they cannot be read the visit goes on without them, so that budgets are still kept."""
    table = snapshot.table
    if not table.exists or (snapshot.profile.is_off and not state.overrides):
        return snapshot
    try:
        usage = metrics.usage(context.aws, table, snapshot.now)
    except AwsError as error:
        return replace(snapshot, usage_failure=error.failure)
    throttled = [side for side in table.sides if _is_at_the_owners_limit(usage, side)]
    if not table.on_demand:  # ask why auto scaling is behind
        behind = [side for side in throttled if table.sides[side].capacity < table.ceiling(side)]
        table = scaling.with_activities(context.aws, table, behind, snapshot.now)
    with suppress(AwsError):  # these only add to the evidence
        limits = metrics.past_limits(context.aws, table, throttled, usage.since, snapshot.now)
        usage = replace(usage, past_limits=limits)
    return peers.with_usage(context, replace(snapshot, table=table, usage=usage), state)


def _is_at_the_owners_limit(usage: Usage, side: Side) -> bool:
    return any(map(was_throttled_at_a_setting, usage.last(side, tuning.FRESH_MINUTES)))


def was_throttled_at_a_setting(minute: Minute) -> bool:
    """Whether a capacity or a maximum throttled in this minute. A throttle of unknown reason counts too."""
    return bool(minute.throttles) and minute.reason in (ThrottleReason.PROVISIONED, ThrottleReason.MAXIMUM, None)


def _with_past_usage(context: Context, snapshot: Snapshot, state: TableState, usage: Usage) -> Snapshot:
    """Add CloudWatch's past weeks at the first visit with `anticipate`. Later surges are learned as they come."""
    table, now = snapshot.table, snapshot.now
    has_read = state.has_read_the_past and state.table_id == table.id
    is_throttled = any(_is_at_the_owners_limit(usage, side) for side in table.sides)  # then a raise comes first
    if has_read or is_throttled or not snapshot.profile.anticipate:
        return snapshot
    return replace(snapshot, past_usage=metrics.throttled_usage(context.aws, table, now, tuning.LEARNING_SECONDS))


def _with_last_day(context: Context, snapshot: Snapshot, state: TableState, usage: Usage) -> Snapshot:
    if not (sides := readiness.sides_to_read(snapshot, state)):
        return snapshot
    return replace(snapshot, last_day=metrics.usage_of(context.aws, snapshot.table, sides, snapshot.now, DAY))


def _with_hourly_usage(context: Context, snapshot: Snapshot, state: TableState, usage: Usage) -> Snapshot:
    """Add the last week by the hour, if a peak is given as a factor over the usual load."""
    if not peaks.needs_usual_load(snapshot, state):
        return snapshot
    return replace(snapshot, hourly_usage=peers.last_week(context, snapshot, usage))


def can_use_reports(snapshot: Snapshot) -> bool:
    may_raise = bool(snapshot.profile.remedies & remedies.RAISES) and not global_tables.only_reported(snapshot)
    return snapshot.table.exists and may_raise


def with_reports(context: Context, snapshot: Snapshot, state: TableState, are_new: bool) -> Snapshot:
    """Add the client hook's recent reports and changes in load, unless the table's reports are being ignored."""
    table, since = snapshot.table, snapshot.now - LOAD_CHANGE_SECONDS
    if snapshot.now < state.reports_ignored_until or not (are_new or state.load_changed_at >= since):
        return snapshot
    reports = context.ledger.reports(table.name, snapshot.now - tuning.REPORT_SECONDS) if are_new else []
    changes = [change for change in context.ledger.load_changes(table.name, since) if change.side in table.sides]
    return replace(snapshot, reports=tuple(reports), load_changes=tuple(changes))


def _with_provisioned_total(context: Context, snapshot: Snapshot, state: TableState) -> Snapshot:
    """Add the account's total provisioned capacity, if the table is provisioned and may need more."""
    table, usage = snapshot.table, snapshot.usage
    if usage is None or (table.on_demand and not state.is_outstanding(MODE)):
        return snapshot
    is_throttled = any(minute.throttles for side in table.sides for minute in usage.last(side, tuning.FRESH_MINUTES))
    has_peaks = snapshot.config.peaks_of(table.name) or any(each.routines for each in state.histories)
    may_rise = snapshot.reports or snapshot.load_changes or snapshot.peers or snapshot.last_day or state.outstanding
    if not (is_throttled or may_rise or snapshot.profile.anticipate or has_peaks):
        return snapshot
    estimate = context.account_reader.estimate(snapshot.now)
    if estimate is None:
        return replace(snapshot, provisioned_total=context.account_reader.count(snapshot.now, table.name))
    snapshot = replace(snapshot, provisioned_total=estimate)
    return replace(snapshot, provisioned_total=exact_total_if_needed(context, snapshot, state, []) or estimate)


def exact_total_if_needed(
    context: Context, snapshot: Snapshot, state: TableState, changes: Sequence[Change]
) -> ProvisionedTotal | None:
    """The account's exact provisioned total, if the estimate plus `changes` comes near the quota. Otherwise None."""
    table, estimate = snapshot.table, snapshot.provisioned_total
    if estimate is None or estimate.is_exact:  # only an exact count excludes a table
        return None
    for direction, units in quotas.added_units(TableViews(table, state).intended, changes).items():
        quota_units = table.sides[Side(None, direction)].account_quota
        if estimate.units_with_claims(snapshot.account, direction) + units > EXACT_TOTAL_SHARE * quota_units:
            return context.account_reader.count(snapshot.now, table.name)
    return None


def with_what_remedies_need(context: Context, snapshot: Snapshot, state: TableState) -> Snapshot:
    """After `assess`, add what only a remedy needs: scheduled actions, and Contributor Insights modes."""
    return _with_insights(context, _with_all_schedules(context, snapshot, state), state)


def _with_all_schedules(context: Context, snapshot: Snapshot, state: TableState) -> Snapshot:
    """Add every scheduled action. They fail while the table is on demand, so a switch has to avoid their times."""
    table, is_switched = snapshot.table, state.switch_phase != SwitchPhase.NONE
    may_switch = RemedyName.SWITCH_MODE in snapshot.profile.remedies and not table.on_demand
    if not (is_switched or (may_switch and (state.incidents or state.mode_scores or state.outstanding))):
        return snapshot
    sides = [side for side, throughput in table.sides.items() if throughput.is_scaled and not throughput.scheduled]
    try:
        return replace(snapshot, table=scaling.with_scheduled_actions(context.aws, table, sides, snapshot.now))
    except AwsError:
        if state.switch_phase.is_on_demand:  # the next visit tries again
            return snapshot
        unknown = {side: table.sides[side]._replace(scheduled=(ScheduledAction("", None, None),)) for side in sides}
        return replace(snapshot, table=replace(table, sides={**table.sides, **unknown}))


def _with_insights(context: Context, snapshot: Snapshot, state: TableState) -> Snapshot:
    """Add the Contributor Insights mode wherever there is a hot key, so that the owner's mode is never replaced."""
    if RemedyName.FIND_HOT_KEYS not in snapshot.profile.remedies:
        return snapshot
    table, modes = snapshot.table, dict(snapshot.table.insights)
    for incident in state.incidents:
        index = incident.side.index
        if incident.cause != Cause.HOT_KEY or index in modes or state.override(Setting(SettingKind.INSIGHTS, index)):
            continue
        try:
            modes[index] = insights.mode(context.aws, table.name, index)
        except AwsError:  # the guard turns on only a mode that it knows to be off
            modes[index] = Insights.FAILED
    return replace(snapshot, table=replace(table, insights=modes))

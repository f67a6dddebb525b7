"""`diagnose`: runs the guard's own `assess` and `plan` for one table, and reports the plan without carrying it out."""

from dataclasses import dataclass, replace
from itertools import pairwise

from throttle_guard.aws import insights
from throttle_guard.aws.errors import AwsError
from throttle_guard.context import Context
from throttle_guard.controller import observe, operator
from throttle_guard.core import text, tuning
from throttle_guard.core.assess import assess
from throttle_guard.core.config import OBSERVE
from throttle_guard.core.cost.budgets import Budgets
from throttle_guard.core.durations import DAY, MINUTE
from throttle_guard.core.model.account import AccountState
from throttle_guard.core.model.change import Cause, new_values
from throttle_guard.core.model.events import EventName
from throttle_guard.core.model.plan import Plan
from throttle_guard.core.model.snapshot import Snapshot
from throttle_guard.core.model.state import Incident, Notice, Override, TableState
from throttle_guard.core.model.table import Insights
from throttle_guard.core.model.usage import Minute, Usage
from throttle_guard.core.observe import diagnosis
from throttle_guard.core.plan import planner
from throttle_guard.core.views import TableViews
from throttle_guard.inputs import InputError
from throttle_guard.notify.wording.draft import Scene
from throttle_guard_cli import learning
from throttle_guard_cli.failures import CommandError, Exit
from throttle_guard_cli.inspection import Inspection
from throttle_guard_cli.routines import Learned

MOST_KEYS = 10
HotKeys = dict[str | None, list[insights.HotKey]]  # by index


@dataclass(frozen=True)
class Findings:
    scene: Scene  # as of the moment that is judged
    usage: Usage  # up to the moment that was asked about
    now: float
    incidents: list[Incident]
    outstanding: list[Override]  # now, whichever moment is judged
    plan: Plan
    usd_per_hour: float  # at full use of the planned changes, and of the raises that they build on
    past_notices: list[Notice]  # what the deployed guard did, in place of a plan, if the moment is past
    hot_keys: HotKeys
    routines: list[Learned]  # now, whichever moment is judged
    notes: list[str]
    has_guard: bool
    is_as_deployed: bool


def diagnose(inspection: Inspection, at: float | None) -> Findings:
    context, snapshot, state = inspection.context, inspection.snapshot, inspection.state
    now, notes, is_as_deployed = snapshot.now, list(inspection.notes), inspection.is_as_deployed
    if at is not None and not now - 14 * DAY <= at <= now:  # the hours before it are read too
        raise InputError("--at: give a time in the last 14 days; CloudWatch keeps single minutes little longer")
    if snapshot.profile.is_off:
        notes.append('The table\'s profile is "off", so the guard would ignore it. This is what "observe" would say.')
        snapshot, is_as_deployed = replace(snapshot, profile=OBSERVE), False

    settings = snapshot
    snapshot, usage = _as_of(context, settings, state, now)
    past = learning.read_past(context, snapshot, notes)
    routines = learning.learn(snapshot, state, past)

    if at is not None:
        snapshot, usage = _as_of(context, settings, state, min(now, at // MINUTE * MINUTE + MINUTE))
    if ended_at := _ended_at(usage):
        notes.append(f"The throttling ended at {text.when(ended_at, now)}, and this is how it stood then.")
        snapshot, _ = _as_of(context, snapshot, state, ended_at)
    is_past = snapshot.now < now
    if is_past:  # the states in the ledger describe only the present
        snapshot = replace(snapshot, account=AccountState())
        snapshot = _with_earlier_settings(snapshot, state, notes, is_as_deployed=is_as_deployed)
        state = TableState(table=state.table)
    else:
        snapshot = learning.as_the_guard_sees_it(snapshot, state, past)

    state, _ = assess(snapshot, state)
    snapshot = observe.with_what_remedies_need(context, snapshot, state)
    incidents = [incident for incident in state.incidents if incident.throttles_per_minute]
    notes += _blips(snapshot, state)
    snapshot, hot_keys = _with_hot_keys(context, snapshot, incidents, notes)
    if is_past and is_as_deployed:
        plan, past_notices = Plan(), _past_notices(context, snapshot, incidents, notes)
        exposure = Budgets(inspection.snapshot, inspection.state).exposure
    else:
        plan, past_notices = planner.plan(snapshot, state), []
        exposure = Budgets(snapshot, state).exposure_after(new_values(plan.changes))
    return Findings(
        scene=Scene(snapshot, state, context.region),
        usage=usage,
        now=now,
        incidents=incidents,
        outstanding=inspection.state.outstanding,
        plan=plan,
        usd_per_hour=exposure.usd_per_hour,
        past_notices=past_notices,
        hot_keys=hot_keys,
        routines=routines,
        notes=notes,
        has_guard=inspection.has_guard,
        is_as_deployed=is_as_deployed,
    )


def _with_earlier_settings(
    snapshot: Snapshot, state: TableState, notes: list[str], *, is_as_deployed: bool
) -> Snapshot:
    """Return the snapshot without any raises that came too late to explain the throttling, and add a note.

    A plan under another profile or configuration starts from the owner's settings, so then every raise is taken out.
    """
    settled_by = snapshot.now - tuning.SETTLING_SECONDS
    were_in_force = all(override.raised_at < settled_by for override in state.outstanding)
    whose = "today's"
    if state.outstanding and not (is_as_deployed and were_in_force):
        snapshot = replace(snapshot, table=TableViews(snapshot.table, state).owners)
        whose = "today's, without the guard's changes"
    notes.append(f"The metrics are of that time, but the settings are {whose}. If they differ, so may the cause.")
    return snapshot


def _as_of(context: Context, snapshot: Snapshot, state: TableState, moment: float) -> tuple[Snapshot, Usage]:
    snapshot = observe.with_load(context, replace(snapshot, now=moment, usage=None), state, reads_the_past=False)
    if snapshot.usage is None:
        raise CommandError(text.failure(snapshot.usage_failure), Exit.AWS)
    return snapshot, snapshot.usage


def _ended_at(usage: Usage) -> float | None:
    """When the window's latest throttling ended, if it is over. A passing blip does not hide an earlier incident."""
    throttled = _throttled_minutes(usage)
    serious = [minute for minute in throttled if not diagnosis.is_blip([minute])]
    ended_at = max((minute.end for minute in serious or throttled), default=usage.visible_until)
    return ended_at if ended_at <= usage.fresh_since else None


def _blips(snapshot: Snapshot, state: TableState) -> list[str]:
    """A note for each side that is throttled too little, or too briefly so far, to be an incident."""
    notes, views = [], TableViews(snapshot.table, state)
    for side in snapshot.table.sides:
        blip = None if state.incident(side) else diagnosis.diagnose(snapshot, state, views, side)
        if blip and blip.is_tentative:
            notes.append(f"The {side} have only just met a partition's limit ({blip.cause}, so far). {blip.evidence}")
        elif blip:
            notes.append(f"The {side} had a blip that retries absorb ({blip.cause}). {blip.evidence}")
    return notes


def _with_hot_keys(
    context: Context, snapshot: Snapshot, incidents: list[Incident], notes: list[str]
) -> tuple[Snapshot, HotKeys]:
    """Return the snapshot with its Contributor Insights modes, and the hot keys. Adds a note if keys are unknown."""
    table, hot_keys = snapshot.table, HotKeys()
    # An unreadable mode stays FAILED, so that the plan never replaces a mode that the owner may have set.
    modes = dict.fromkeys((incident.side.index for incident in incidents), Insights.FAILED)
    for index in modes:
        try:
            modes[index] = insights.mode(context.aws, table.name, index)
            keys = insights.hot_keys(context.aws, table.name, index, snapshot.now, with_values=True)
        except AwsError as error:
            notes.append(f"Hot keys cannot be read: {error.explanation}")
            continue
        hot_keys[index] = keys[:MOST_KEYS]
        if not keys and any(each.cause == Cause.HOT_KEY and each.side.index == index for each in incidents):
            why = "is off" if modes[index] == Insights.OFF else "has no data for that time"
            notes.append(f"The hot keys are unknown: Contributor Insights {why}.")
    return replace(snapshot, table=replace(table, insights={**table.insights, **modes})), hot_keys


def _past_notices(context: Context, snapshot: Snapshot, incidents: list[Incident], notes: list[str]) -> list[Notice]:
    """The guard's notices from the start of this throttling until the next. Adds to `notes` why there are none."""
    if not incidents or snapshot.usage is None:
        return []
    try:
        notices = operator.history(context, snapshot.table.name, _began_at(snapshot.usage))
    except AwsError as error:
        notes.append(f"What the guard did cannot be read: {error.explanation}")
        return []
    closed_at = max(incident.throttled_until for incident in incidents) + tuning.CLOSE_SECONDS
    found = []
    for notice in notices:
        if notice.event == EventName.THROTTLED and notice.at > closed_at:
            break
        found.append(notice)
    if not found:
        notes.append("The guard has recorded nothing about it. `--as PROFILE` shows what a profile would have done.")
    return found


def _began_at(usage: Usage) -> float:
    """When the window's latest throttling began, across any gaps that are too short to close an incident."""
    starts = sorted((minute.start for minute in _throttled_minutes(usage)), reverse=True)
    for later, earlier in pairwise(starts):
        if later - earlier > tuning.CLOSE_SECONDS:
            return later
    return min(starts, default=usage.visible_until)


def _throttled_minutes(usage: Usage) -> list[Minute]:
    return [minute for minutes in usage.minutes.values() for minute in minutes if minute.throttles]

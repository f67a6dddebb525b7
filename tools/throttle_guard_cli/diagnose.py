"""`diagnose`: the guard's own `assess` and `plan` for one table, told instead of carried out."""

from dataclasses import dataclass, replace

from throttle_guard.aws import insights
from throttle_guard.aws.errors import AwsError
from throttle_guard.context import Context
from throttle_guard.controller import observe, operator
from throttle_guard.core import planner, text, tuning
from throttle_guard.core.analysis import diagnosis
from throttle_guard.core.assess import assess
from throttle_guard.core.config import OBSERVE
from throttle_guard.core.durations import MINUTE
from throttle_guard.core.inputs import InputError
from throttle_guard.core.model.account import AccountState
from throttle_guard.core.model.change import Cause
from throttle_guard.core.model.plan import Plan
from throttle_guard.core.model.snapshot import Snapshot
from throttle_guard.core.model.state import Incident, Notice, TableState
from throttle_guard.core.model.table import Insights
from throttle_guard.core.model.usage import Usage
from throttle_guard.core.views import TableViews
from throttle_guard.notify.wording.draft import Scene
from throttle_guard_cli.failures import CommandError, Exit
from throttle_guard_cli.inspection import RETENTION_SECONDS, Inspection

MOST_KEYS = 10
HotKeys = dict[str | None, list[insights.HotKey]]  # by index


@dataclass(frozen=True)
class Findings:
    scene: Scene  # as of the moment that is judged
    usage: Usage  # up to the moment that was asked about
    now: float
    incidents: list[Incident]
    plan: Plan
    recorded: list[Notice]  # what a deployed guard did, in place of a plan, if the moment is past
    hot_keys: HotKeys
    notes: list[str]
    is_as_deployed: bool


def diagnose(inspection: Inspection, at: float | None) -> Findings:
    context, snapshot, state = inspection.context, inspection.snapshot, inspection.state
    now, notes = snapshot.now, list(inspection.notes)
    if at is not None and not now - RETENTION_SECONDS < at <= now:
        raise InputError("--at: give a time in the last 15 days, which is how long CloudWatch keeps single minutes")
    if snapshot.profile.is_off:
        notes.append('The table\'s profile is "off", so the guard would ignore it. This is what "observe" would say.')
        snapshot = replace(snapshot, profile=OBSERVE)

    snapshot, usage = _as_of(context, snapshot, state, now if at is None else min(now, at // MINUTE * MINUTE + MINUTE))
    if ended_at := _ended_at(usage):
        notes.append(f"The throttling ended at {text.when(ended_at, now)}, and this is how it stood then.")
        snapshot, _ = _as_of(context, snapshot, state, ended_at)
    is_past = snapshot.now < now
    if is_past:  # the ledger knows only the present, so start from the owner's settings and an empty state
        notes.append("The metrics are of that time, but the settings are today's. If they differ, so may the cause.")
        snapshot = replace(snapshot, table=TableViews(snapshot.table, state).owners, account=AccountState())
        state = TableState(table=state.table)

    snapshot = observe.with_provisioned_total(context, snapshot, state)
    state, _ = assess(snapshot, state)
    incidents = [incident for incident in state.incidents if incident.throttles_per_minute]
    notes += _blips(snapshot, state)
    snapshot, hot_keys = _with_hot_keys(context, snapshot, incidents, notes)
    if is_past and inspection.is_as_deployed:
        plan, recorded = Plan(), _recorded(context, state.table, incidents)
    else:
        plan, recorded = planner.plan(snapshot, state), []
    scene = Scene(snapshot, state, context.region)
    return Findings(scene, usage, now, incidents, plan, recorded, hot_keys, notes, inspection.is_as_deployed)


def _as_of(context: Context, snapshot: Snapshot, state: TableState, moment: float) -> tuple[Snapshot, Usage]:
    snapshot = observe.with_usage(context, replace(snapshot, now=moment, usage=None), state)
    if snapshot.usage is None:
        raise CommandError(text.failure(snapshot.usage_failure), Exit.AWS)
    return snapshot, snapshot.usage


def _ended_at(usage: Usage) -> float | None:
    """When the window's latest throttling ended, if it is over. A passing blip does not hide an earlier incident."""
    throttled = [minute for minutes in usage.minutes.values() for minute in minutes if minute.throttles]
    serious = [minute for minute in throttled if not diagnosis.is_blip([minute])]
    ended_at = max((minute.end for minute in serious or throttled), default=usage.visible_until)
    return ended_at if ended_at <= usage.fresh_since else None


def _blips(snapshot: Snapshot, state: TableState) -> list[str]:
    """A note for each side that is throttled too little, or too briefly so far, to be an incident."""
    notes, intended = [], TableViews(snapshot.table, state).intended
    for side in snapshot.table.sides:
        blip = None if state.incident(side) else diagnosis.diagnose(snapshot, state, intended, side)
        if blip and blip.is_tentative:
            notes.append(f"The {side} have only just met a partition's limit ({blip.cause}, so far). {blip.evidence}")
        elif blip:
            notes.append(f"The {side} had a blip that retries absorb ({blip.cause}). {blip.evidence}")
    return notes


def _with_hot_keys(
    context: Context, snapshot: Snapshot, incidents: list[Incident], notes: list[str]
) -> tuple[Snapshot, HotKeys]:
    """Adds to `notes` why any keys are unknown."""
    table, hot_keys = snapshot.table, HotKeys()
    # A mode that cannot be read stays FAILED, so that nobody is advised to replace a mode of the owner's.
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


def _recorded(context: Context, table: str, incidents: list[Incident]) -> list[Notice]:
    """The guard's notices from the start of these incidents until it would have closed them."""
    if not incidents:
        return []
    until = max(incident.throttled_until for incident in incidents) + tuning.CLOSE_SECONDS
    notices = operator.history(context, table, min(incident.opened_at for incident in incidents))
    return [notice for notice in notices if notice.at <= until]

"""What a table's state has to record around each call to AWS: the intent before it, and then the answer."""

from collections.abc import Sequence

from throttle_guard.core import settings, tuning
from throttle_guard.core.cost import metering
from throttle_guard.core.durations import DAY, HOUR, MINUTE, WEEK
from throttle_guard.core.model import events
from throttle_guard.core.model.change import Failure, Fault, Motive
from throttle_guard.core.model.floor import Floor
from throttle_guard.core.model.plan import Plan
from throttle_guard.core.model.snapshot import Snapshot
from throttle_guard.core.model.state import TableState
from throttle_guard.core.model.table import LIMITS, MODE, QUOTAS, Setting
from throttle_guard.core.observe import incidents, ownership, peaks, scaled_capacity
from throttle_guard.core.plan import batching
from throttle_guard.core.plan.batching import Call
from throttle_guard.core.views import TableViews


def note_intent(snapshot: Snapshot, state: TableState, plan: Plan, call: Call) -> None:
    """Once this is saved, whoever has the table next knows the owner's values, even if this invocation dies."""
    ownership.intend(state, call, snapshot.now)
    if call[0].setting != MODE:
        scaled_capacity.take_charge(snapshot, state)
    if call[0].motive == Motive.BEFORE_SWITCH:
        state.switch_intent = plan.switch_intent
    if call[0].setting == MODE:
        state.switched_for = plan.switch_intent.side if plan.switch_intent else None
        state.index_maximums = [change for change in plan.changes if change.setting.is_index_maximum]
    metering.charge(state, _one_off_usd(call), snapshot.now)


def withdraw(state: TableState, call: Call, intended_at: float) -> None:
    """Take back the intent of a call that has surely not taken effect."""
    ownership.conclude(state, call, accepted=False)
    metering.charge(state, -_one_off_usd(call), intended_at)


def _one_off_usd(call: Call) -> float:
    return sum(change.one_off_usd for change in call)


def note_acceptance(snapshot: Snapshot, state: TableState, call: Call, floors: Sequence[Floor]) -> list[events.Event]:
    first = call[0]
    ownership.conclude(state, call, accepted=True)
    for change in call:
        state.failing_since.pop(change.retry_key, None)
    # The table will not show such a change, so it would be asked for again at the next visit.
    if first.setting.kind in QUOTAS:
        state.retry_at[first.retry_key] = snapshot.now + DAY
    distrust = _note_false_alarm(snapshot, state, first.setting) if first.motive == Motive.QUIET else []
    state.eventful_at = snapshot.now
    made = events.ChangeMade(tuple(call))
    if first.is_giving_back:
        for change in call if first.motive in (Motive.QUIET, Motive.TRIM, Motive.HARM) else ():
            if change.setting.direction:
                state.history(change.setting.side).restored_at = snapshot.now
    elif not settings.rules_for(first.setting).is_free:
        _note_if_it_can_wait(snapshot, state, call)
        return [*_tie_to_incidents(snapshot, state, call, floors), made]
    return [made, *distrust]


def _note_if_it_can_wait(snapshot: Snapshot, state: TableState, call: Call) -> None:
    """A raise is no news if it prepares for the run of a routine, or if it is not the first of the day."""
    first, now = call[0], snapshot.now
    if first.motive == Motive.PEAK:
        can_wait = not any(each.start <= now + tuning.PEAK_PREWARM_LEAD_SECONDS for each in peaks.upcoming(snapshot))
    else:
        can_wait = first.setting.direction is not None and state.had_a_raise_before(first.setting.side, now)
    for override in state.overrides:
        is_moved = any(change.setting[1:] == override.setting[1:] for change in call)
        if is_moved and override.setting.kind in LIMITS:
            override.can_wait = can_wait and first.setting.kind in LIMITS


def _tie_to_incidents(snapshot: Snapshot, state: TableState, call: Call, floors: Sequence[Floor]) -> list[events.Event]:
    happened: list[events.Event] = []
    # A client report could be forged, so it opens an incident only by leading to a call.
    for floor in floors:
        if floor.motive == call[0].motive == Motive.CLIENT_REPORT and floor.cause and not state.incident(floor.side):
            opened = incidents.open_incident(snapshot, state, floor.side, floor.cause, floor.reason, snapshot.now)
            happened.append(events.IncidentOpened(opened))
    sides = [change.setting.side for change in call if change.setting.direction]
    for incident in state.incidents:
        if any(side in sides for side in snapshot.table.group_of(incident.side)):
            incident.acted_at = snapshot.now
    return happened


def _note_false_alarm(snapshot: Snapshot, state: TableState, setting: Setting) -> list[events.Event]:
    """If a report or a forecast asked for the raise that now goes back, and no surge bore it out, trust them less."""
    override, usage, now = state.override(setting), snapshot.usage, snapshot.now
    if override is None or state.surged_until >= override.since - MINUTE:
        return []
    if override.motive in (Motive.CLIENT_REPORT, Motive.FORECAST):
        history = state.history(setting.side)
        history.false_alarms = [*(at for at in history.false_alarms if now - DAY < at < override.since), now]
    if override.motive != Motive.CLIENT_REPORT or now < state.reports_ignored_until:
        return []
    # A spike that burst credit carried was reported truly, however needlessly.
    units = usage.peak_demand(setting.side, override.since - MINUTE) if usage else 0
    was_false = units < tuning.SATURATED_SHARE * TableViews(snapshot.table, state).before.limit(setting.side)
    is_repeat = was_false and now < state.reports_ignored_until + WEEK
    state.reports_ignored_seconds = max(HOUR, min(2 * state.reports_ignored_seconds, WEEK) if is_repeat else 0)
    state.reports_ignored_until = now + state.reports_ignored_seconds
    return [events.ReportsIgnored(state.reports_ignored_until)] if state.reports_ignored_seconds > HOUR else []


def note_failure(snapshot: Snapshot, state: TableState, call: Call, failure: Failure) -> list[events.Event]:
    now, first = snapshot.now, call[0]
    if failure.fault != Fault.UNKNOWN:  # otherwise the table will show whether it took effect
        withdraw(state, call, now)
    for change in call:
        state.failing_since.setdefault(change.retry_key, now)
    if failure.fault == Fault.REFUSED and len(batching.into_calls(call, state.failing_since)) > 1:
        return []  # they now go one by one, which will show which of them AWS refuses
    failing_seconds = now - state.failing_since[first.retry_key]
    for change in call:
        state.retry_at[change.retry_key] = now + _wait_seconds(failure.fault, failing_seconds)

    if failure.fault == Fault.ALREADY_REQUESTED:
        return [events.QuotaRequestOpen(first)]
    if failure.fault.passes_by_itself and failing_seconds < tuning.FAILING_SECONDS:
        return []
    is_restore = first.is_giving_back and first.motive != Motive.TRIM
    needs_person = failure.fault != Fault.LATER or (is_restore and failing_seconds > tuning.DECREASE_PATIENCE_SECONDS)
    unhelped = None
    if needs_person and first.setting.direction and not first.is_giving_back:
        unhelped = incidents.worst_incident(state, snapshot.table.group_of(first.setting.side))
    return [events.ChangeFailed(tuple(call), failure, needs_person, unhelped)]


def _wait_seconds(fault: Fault, failing_seconds: float) -> float:
    match fault:
        case Fault.ALREADY_REQUESTED:
            return DAY
        case Fault.DENIED | Fault.REFUSED:
            return tuning.REFUSAL_RETRY_SECONDS
        case Fault.LATER:
            return min(tuning.RETRY_BACKOFF_SHARE * failing_seconds, tuning.REGULAR_VISIT_SECONDS)
        case Fault.PASSING | Fault.UNKNOWN:
            return 0


def finish_visit(state: TableState, plan: Plan, now: float) -> None:
    """Forget the failures of changes that are no longer wanted, and end a person's `restore` once it is done."""
    wanted = {change.retry_key for change in plan.changes}
    state.failing_since = {key: since for key, since in state.failing_since.items() if key in wanted}
    state.retry_at = {key: at for key, at in state.retry_at.items() if key in wanted or at > now}
    if not (plan.changes or state.has_pending_change or any(blocker.retry_at for blocker in plan.blockers)):
        state.restoring = False

"""What a table's state has to record around each call to AWS: the intent before it, and then the answer."""

from collections.abc import Sequence

from throttle_guard.core import settings, tuning
from throttle_guard.core.cost import metering
from throttle_guard.core.durations import DAY, MINUTE
from throttle_guard.core.model.change import Change, Demand, Motive
from throttle_guard.core.model.events import ChangeFailed, ChangeMade, Event, QuotaRequestOpen
from throttle_guard.core.model.failure import Failure, Fault
from throttle_guard.core.model.plan import Plan
from throttle_guard.core.model.snapshot import Snapshot
from throttle_guard.core.model.state import TableState
from throttle_guard.core.model.table import MODE, Direction, Setting
from throttle_guard.core.observe import incidents, outages, ownership, peaks, scaled_capacity
from throttle_guard.core.plan import batching
from throttle_guard.core.plan.batching import Call


def note_intent(snapshot: Snapshot, state: TableState, plan: Plan, call: Call) -> None:
    """Once this is saved, whoever has the table next knows the owner's values, even if this invocation dies."""
    ownership.intend(state, call, snapshot.now)
    scaled_capacity.note_intent(snapshot, state, call)
    if not call[0].is_giving_back:
        state.priced_shares = [
            (side, share) for side, share in state.shares.items() if side.index and side.direction == Direction.WRITE
        ]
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


def note_acceptance(snapshot: Snapshot, state: TableState, call: Call, demands: Sequence[Demand]) -> list[Event]:
    first = call[0]
    ownership.conclude(state, call, accepted=True)
    for change in call:
        state.failing_since.pop(change.retry_key, None)
    # The table will not show such a change, so it would be asked for again at the next visit.
    if settings.rules_for(first.setting).is_complete_when_accepted:
        state.retry_at[first.retry_key] = snapshot.now + DAY
    if first.motive == Motive.QUIET:
        _note_false_alarm(state, first.setting, snapshot.now)
    return [
        *incidents.note_call(snapshot, state, call, demands),
        ChangeMade(tuple(call), _is_routine(snapshot, state, first)),
    ]


def _is_routine(snapshot: Snapshot, state: TableState, change: Change) -> bool:
    """Whether this prepares for a run of a routine, or gives that back."""
    override = state.override(change.setting)
    if not (override and change.setting.direction and {change.motive, override.motive} <= {Motive.PEAK, Motive.QUIET}):
        return False
    has_routine = any(state.history(side).routines for side in snapshot.table.group_of(change.setting.side))
    # A known peak that has ended since the raise is the one that this gives back.
    known = (peaks.next_occurrence(peak, override.since) for peak in snapshot.config.peaks_of(state.table))
    return has_routine and not any(each and peaks.demands_by(snapshot, state, each, snapshot.now) for each in known)


def _note_false_alarm(state: TableState, setting: Setting, now: float) -> None:
    """If a report or a forecast asked for the raise that now goes back, and no surge bore it out, trust them less."""
    override = state.override(setting)
    if override is None or any(history.surged_until >= override.since - MINUTE for history in state.histories):
        return
    if override.motive == Motive.CLIENT_REPORT:
        state.reports_ignored_until = now + tuning.UNFOUNDED_REPORT_SECONDS
    if override.motive in (Motive.CLIENT_REPORT, Motive.FORECAST):
        history = state.history(setting.side)
        history.false_alarms = [*(at for at in history.false_alarms if now - DAY < at < override.since), now]


def note_failure(snapshot: Snapshot, state: TableState, call: Call, failure: Failure) -> list[Event]:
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
        return [QuotaRequestOpen(first)]
    if failure.fault.passes_by_itself and failing_seconds < tuning.FAILING_SECONDS:
        return []
    needs_person = failure.fault != Fault.LATER or _is_overdue_restore(first, failing_seconds)
    unhelped = None
    if needs_person and first.setting.direction and not first.is_giving_back:
        unhelped = outages.worst_incident(state, snapshot.table.group_of(first.setting.side))
    return [ChangeFailed(tuple(call), failure, needs_person, unhelped)]


def _wait_seconds(fault: Fault, failing_seconds: float) -> float:
    match fault:
        case Fault.ALREADY_REQUESTED:
            return DAY
        case Fault.DENIED | Fault.REFUSED:
            return tuning.REFUSAL_RETRY_SECONDS
        case Fault.LATER:
            return min(tuning.RETRY_BACKOFF_SHARE * failing_seconds, tuning.ROUTINE_VISIT_SECONDS)
        case Fault.PASSING | Fault.UNKNOWN:
            return 0


def _is_overdue_restore(change: Change, failing_seconds: float) -> bool:
    is_restore = change.is_giving_back and change.motive != Motive.TRIM
    return is_restore and failing_seconds > tuning.DECREASE_PATIENCE_SECONDS


def finish_visit(state: TableState, plan: Plan, now: float) -> None:
    """Forget the failures of changes that are no longer wanted, and end a person's `restore` once it is done."""
    wanted = {change.retry_key for change in plan.changes}
    state.failing_since = {key: since for key, since in state.failing_since.items() if key in wanted}
    state.retry_at = {key: at for key, at in state.retry_at.items() if key in wanted or at > now}
    has_more_to_do = plan.changes or state.has_pending_change or any(blocker.retry_at for blocker in plan.blockers)
    if not has_more_to_do:
        state.restoring = False

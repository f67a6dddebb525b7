"""The one step that every signal leads to: look at a table, and do the next useful thing.

It is level-triggered. It acts on the live table, the metrics and the ledger, never on what a signal says,
so a late, repeated or lost signal is harmless.
"""

from contextlib import suppress
from dataclasses import dataclass, replace
from enum import Enum, auto

from throttle_guard.aws.errors import AwsError
from throttle_guard.context import Context, log
from throttle_guard.controller import advice, filing, observe, paging
from throttle_guard.controller.execute import Result, execute
from throttle_guard.controller.visit import Visit
from throttle_guard.core import tuning
from throttle_guard.core.assess import assess
from throttle_guard.core.conditions.concerns import concerns
from throttle_guard.core.durations import HOUR, MINUTE
from throttle_guard.core.floors import forecast
from throttle_guard.core.model.account import AgendaEntry
from throttle_guard.core.model.change import Change, Fault
from throttle_guard.core.model.events import TableUnreadable
from throttle_guard.core.model.plan import Plan
from throttle_guard.core.model.table import Side
from throttle_guard.core.plan import approval, attempts, batching, planner, requeue
from throttle_guard.core.views import TableViews
from throttle_guard.ledger.store import Lease, LeaseLostError
from throttle_guard.notify.notifier import Notifier

# Once a table's changes are blocked, reports of its throttles bring no visit for this long.
BLOCKED_REPORT_SECONDS = MINUTE
# TableState.failing_since has this key for as long as visits to the table fail.
VISIT_KEY = "visit"


@dataclass(frozen=True)
class Trigger:
    """Why a table is visited, and how long the visit may wait for its turn to change something."""

    table: str
    start_by: float  # no change is started after this time
    alarmed: frozenset[Side] = frozenset()  # the sides that an alarm says are throttled
    has_reports: bool = False  # the client hook has just reported throttling, or a change in load
    is_over_shared_budget: bool = False  # the table must give back its raises, to keep within the shared budget
    # If many tables are being changed, this visit leaves its changes to the timer, which takes the worst table first.
    defers_to_the_timer: bool = False
    approved: tuple[Change, ...] = ()  # what a person approved, which may use remedies that the profile lacks


class Outcome(Enum):
    DONE = auto()
    WAITING = auto()  # it has a change to make, and did not get a turn
    BUSY = auto()  # another invocation has the table's lease
    FAILED = auto()  # an error ended the visit early

    @property
    def may_have_more_to_do(self) -> bool:
        return self in (Outcome.WAITING, Outcome.BUSY)


def reconcile(context: Context, trigger: Trigger) -> Outcome:
    """Visit one table under its lease, and save its state. Raises AwsError only if the ledger fails."""
    lease = context.ledger.acquire(trigger.table)
    if lease is None:
        return Outcome.BUSY
    try:
        try:
            outcome = _visit(context, lease, trigger)
        except AwsError as error:
            _note_failed_visit(context, lease, trigger, error)
            outcome = Outcome.FAILED
        paging.send(context, lease)
        filing.file_if_due(context, lease)
        context.ledger.save(lease, release=True)
    except LeaseLostError:
        log.warning("The lease ran out during a visit", extra={"table": trigger.table})
        return Outcome.BUSY
    context.on_visit(lease.state)
    return outcome


def _visit(context: Context, lease: Lease, trigger: Trigger) -> Outcome:
    # Observe
    if trigger.has_reports and context.clock.now() < lease.state.reports_ignored_until:
        return Outcome.DONE
    snapshot = observe.read_settings(context, lease.state, context.ledger.account())
    if trigger.has_reports and not observe.can_use_reports(snapshot):
        return Outcome.DONE
    snapshot = replace(snapshot, alarmed=trigger.alarmed, is_over_shared_budget=trigger.is_over_shared_budget)
    snapshot = observe.with_reports(context, snapshot, lease.state, trigger.has_reports)
    if snapshot.load_changes:
        lease.state.load_changed_at = snapshot.load_changes[-1].at
    snapshot = observe.with_load(context, snapshot, lease.state)
    lease.state.failing_since.pop(VISIT_KEY, None)

    # Assess
    lease.state, events = assess(snapshot, lease.state)
    visit = Visit(context, lease, Notifier(context), snapshot)
    visit.queue_notices(events)
    if trigger.approved:
        visit.snapshot = approval.with_every_remedy(visit.snapshot)
    visit.snapshot = observe.with_what_remedies_need(context, visit.snapshot, visit.state)

    # Plan and act
    plan, outcome = _act(visit, trigger)
    attempts.finish_visit(visit.state, plan, visit.snapshot.now)
    if trigger.has_reports and plan.blockers and not plan.changes:  # the next report would be blocked too
        visit.state.reports_blocked_until = visit.snapshot.now + BLOCKED_REPORT_SECONDS

    # Tell people, and say when to come back
    events = concerns(visit.snapshot, visit.state, plan)
    visit.state.note_true((event.condition for event in events), visit.snapshot.now)
    paging.review(visit, events)
    visit.queue_notices(events)
    advice.note_coming_peaks(visit, events)
    advice.give(visit)
    visit.notifier.flush(visit.state, visit.snapshot, plan)
    visit.requeue(plan, is_waiting=outcome == Outcome.WAITING)
    if at := forecast.next_look_at(visit.snapshot, visit.state, TableViews(visit.snapshot.table, visit.state)):
        context.remind(trigger.table, at)
        lease.entry = lease.entry or AgendaEntry(table=trigger.table, due_at=at)  # in case no reminder comes
        lease.entry.due_at = min(lease.entry.due_at, at)
    return outcome


def _act(visit: Visit, trigger: Trigger) -> tuple[Plan, Outcome]:
    """Make one call at a time, and plan afresh after each. Returns what is left to do, and whether it awaits a turn."""
    refused: list[batching.Call] = []
    plan = _plan(visit, trigger)
    for _ in range(batching.MOST_CALLS):
        snapshot = visit.snapshot
        call = batching.next_call(snapshot.table, visit.state, plan.changes, snapshot.now, refused)
        if call is None:
            break
        is_left_to_the_timer = trigger.defers_to_the_timer and snapshot.account.is_crowded(snapshot.now)
        if is_left_to_the_timer or max(visit.context.clock.now(), snapshot.account.next_change_at) > trigger.start_by:
            return plan, Outcome.WAITING
        if total := observe.exact_total_if_needed(visit.context, snapshot, visit.state, call):
            # By the exact total the call may not fit the account's quota, so plan again before sending anything.
            visit.snapshot = replace(snapshot, provisioned_total=total)
        elif execute(visit, plan, call) == Result.FAILED:
            refused.append(call)
        plan = _plan(visit, trigger)
    return plan, Outcome.DONE


def _plan(visit: Visit, trigger: Trigger) -> Plan:
    plan = planner.plan(visit.snapshot, visit.state)
    return replace(plan, changes=approval.no_more_than(trigger.approved, plan.changes)) if trigger.approved else plan


def _note_failed_visit(context: Context, lease: Lease, trigger: Trigger, error: AwsError) -> None:
    """Schedule another visit while there is a reason for one, and tell a person if the error will not pass."""
    log.warning("A visit failed", extra={"table": trigger.table, "error": str(error)})
    context.count("Failures")
    state, now, notifier = lease.state, context.clock.now(), Notifier(context)
    failing_seconds = now - state.failing_since.setdefault(VISIT_KEY, now)
    if error.fault == Fault.DENIED or failing_seconds >= tuning.FAILING_SECONDS:
        notifier.queue_without_snapshot(state, TableUnreadable(error.failure, tuple(state.outstanding)))
    with suppress(AwsError):  # then the notices wait in the outbox
        notifier.flush(state)

    has_reason_to_return = state.overrides or state.outbox or trigger.alarmed or failing_seconds < HOUR
    if not has_reason_to_return:
        lease.entry = None
        return
    entry = lease.entry or AgendaEntry(table=trigger.table, due_at=now)
    entry.due_at = now + requeue.backoff_seconds(failing_seconds, tuning.REGULAR_VISIT_SECONDS)
    entry.throttled = sorted({*entry.throttled, *trigger.alarmed}, key=str)
    entry.waiting = False
    lease.entry = entry

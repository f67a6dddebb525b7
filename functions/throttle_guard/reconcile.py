"""The one step that every signal leads to: look at a table, and do the next useful thing.

It is level-triggered. It acts on the live table, the metrics and the ledger, never on what a signal says,
so a late, repeated or lost signal is harmless.
"""

from contextlib import suppress
from dataclasses import dataclass
from enum import Enum, auto

from throttle_guard import delivery, observe, remarks
from throttle_guard.apply import apply
from throttle_guard.aws.errors import AwsError
from throttle_guard.aws.ledger import Lease, LeaseLostError
from throttle_guard.core import plan, schedule
from throttle_guard.core.changes import Change, Plan
from throttle_guard.core.fleet import Entry
from throttle_guard.core.needs import HINT_SECONDS, RAISES
from throttle_guard.core.review import review
from throttle_guard.core.situation import Situation
from throttle_guard.core.table import HOUR, MINUTE, Side
from throttle_guard.guard import Guard, log
from throttle_guard.messages import footer, notices

MOST_CALLS = 8  # in one visit; the timer goes on from there
SECONDS_BETWEEN_HINTED_VISITS = 4


@dataclass(frozen=True)
class Trigger:
    """Why a table is visited, and how long the visit may wait for its turn to change something."""

    table: str
    start_by: float
    alarmed: frozenset[Side] = frozenset()
    hinted: bool = False
    evicted: bool = False  # the shared budget needs its raises back
    yields: bool = False  # in a storm, leave it to the timer, which takes the worst first


class Outcome(Enum):
    DONE = auto()
    WAITING = auto()  # for its turn to make a change
    BUSY = auto()  # another invocation has the table
    FAILED = auto()


def reconcile(guard: Guard, trigger: Trigger) -> Outcome:
    """Raises AwsError only if the ledger fails."""
    lease = guard.ledger.acquire(trigger.table)
    if lease is None:
        return Outcome.BUSY
    try:
        try:
            outcome = _visit(guard, lease, trigger)
        except AwsError as error:
            outcome = _note_failure(guard, lease, trigger, error)
        guard.ledger.save(lease, release=True)
    except LeaseLostError:
        log.warning("The lease ran out during a visit", extra={"table": trigger.table})
        return Outcome.BUSY
    guard.on_visit(lease.record)
    return outcome


def _visit(guard: Guard, lease: Lease, trigger: Trigger) -> Outcome:
    record = lease.record
    if trigger.hinted and guard.clock.now() < record.hints_ignored_until:
        return Outcome.DONE
    s = observe.read_situation(guard, record, guard.ledger.fleet())
    if trigger.hinted:
        can_act = bool(s.profile.remedies & set(RAISES)) and not s.table.is_global
        record.hints_ignored_until = s.now + (SECONDS_BETWEEN_HINTED_VISITS if can_act else MINUTE)
        if not can_act:
            return Outcome.DONE
    observe.add_load(guard, s)
    if trigger.hinted:
        s.hints = tuple(guard.ledger.hints(record.table, s.now - HINT_SECONDS))
    observe.add_account(guard, s)
    record.failing_since.pop("visit", None)

    reviewed = review(s, trigger.alarmed, evicted=trigger.evicted)
    notices.tell_review(s, reviewed)
    if reviewed.ended_budget:
        remarks.report_ended_budget(guard, s, reviewed.ended_budget)
    for turn in reviewed.turns:
        if turn.kind == "opened":
            guard.count("Incidents", turn.incident.cause)
    observe.add_insights(guard, s)

    decided, outcome = _act(guard, lease, s, trigger)
    if trigger.hinted and decided.refusals and not decided.changes:  # the next hint would be refused too
        record.hints_ignored_until = max(record.hints_ignored_until, s.now + MINUTE)
    remarks.make(guard, s, decided)
    delivery.deliver(guard, record, footer.of(s, decided))
    lease.entry = schedule.entry(s, decided, set(trigger.alarmed), waiting=outcome == Outcome.WAITING)
    return outcome


def _act(guard: Guard, lease: Lease, s: Situation, trigger: Trigger) -> tuple[Plan, Outcome]:
    """One call at a time, deciding afresh after each. Returns what is left to do."""
    outcome, refused = Outcome.DONE, list[list[Change]]()
    decided = plan.decide(s)
    for _ in range(MOST_CALLS):
        call = plan.next_call(s, decided.changes, refused)
        if not call:
            break
        is_others_turn = trigger.yields and s.fleet.is_crowded(s.now)
        if is_others_turn or max(guard.clock.now(), s.fleet.next_change_at) > trigger.start_by:
            outcome = Outcome.WAITING
            break
        is_recounted = s.account and observe.recount_account(guard, s, call)
        if not is_recounted and not apply(guard, lease, s, decided, call):
            refused.append(call)
        decided = plan.decide(s)
    planned = {change.wait_key for change in decided.changes}
    s.record.failing_since = {key: since for key, since in s.record.failing_since.items() if key in planned}
    s.record.waits = {key: until for key, until in s.record.waits.items() if key in planned or until > s.now}
    if not decided.changes:
        is_underway = any(hold.pending for hold in s.record.holds)  # bounds go back only once a switch has finished
        s.record.restoring &= is_underway or any(refusal.retry_at for refusal in decided.refusals)
    return decided, outcome


def _note_failure(guard: Guard, lease: Lease, trigger: Trigger, error: AwsError) -> Outcome:
    """The table could not be read. Come back for as long as there is a reason to, and tell a person if it lasts."""
    log.warning("A visit failed", extra={"table": trigger.table, "error": str(error)})
    guard.count("Failures")
    record, now = lease.record, guard.clock.now()
    failing_seconds = now - record.failing_since.setdefault("visit", now)
    notices.tell_unreadable(record, error, now, failing_seconds)
    with suppress(AwsError):
        delivery.deliver(guard, record, [])
    entry = lease.entry or Entry(table=trigger.table, due_at=now)
    retry = {
        "due_at": now + min(max(MINUTE, failing_seconds / 10), 15 * MINUTE),
        "throttled": sorted({*entry.throttled, *trigger.alarmed}, key=str),
        "waiting": False,
    }
    is_owed_a_visit = record.holds or record.outbox or trigger.alarmed or failing_seconds < HOUR
    lease.entry = entry.model_copy(update=retry) if is_owed_a_visit else None
    return Outcome.FAILED

"""Makes one change: claim a turn, record the intent, read the table again, send, and confirm."""

from contextlib import suppress

from throttle_guard import observe
from throttle_guard.aws import calls
from throttle_guard.aws.errors import AwsError, Fault
from throttle_guard.aws.ledger import Lease, LeaseLostError
from throttle_guard.core import budget, holds, incidents, plan, scaled_capacity, schedule, surges
from throttle_guard.core.changes import Change, Motive, Plan
from throttle_guard.core.fleet import Claim
from throttle_guard.core.review import follow_table
from throttle_guard.core.situation import Situation
from throttle_guard.core.table import DAY, HOUR, MINUTE, MODE, QUOTAS, Table
from throttle_guard.guard import Guard, log
from throttle_guard.messages import notices, pages

SEND_SECONDS = 10  # the longest that one attempt can take
# How long a change waits after AWS has turned it down for a reason that lasts.
WAIT_SECONDS = {Fault.PENDING: DAY, Fault.DENIED: 5 * MINUTE, Fault.REFUSED: 5 * MINUTE}
LONGEST_BACKOFF_SECONDS = 15 * MINUTE


def apply(guard: Guard, lease: Lease, s: Situation, decided: Plan, call: list[Change]) -> bool:
    """Returns False if AWS turned the call down. `s` is kept up to date."""
    if not _claim_turn(guard, s, call):
        return True
    record, planned_on = s.record, s.table
    holds.intend(record, call, s.now)
    scaled_capacity.note_intent(s, call)
    if call[0].motive == Motive.SWITCH:
        record.switch_wish = decided.wish
    if call[0].setting == MODE:
        record.switched_for = decided.wish.side if decided.wish else None
        record.index_maximums = [change for change in decided.changes if change.setting.is_index_maximum]
    one_off_usd, charged_at = sum(change.one_off_usd for change in call), s.now
    budget.charge(record, one_off_usd, charged_at)
    # From here on, whoever next has the table knows the owner's values, even if this invocation dies.
    lease.entry = schedule.entry(s, decided, set(), waiting=False)
    guard.ledger.save(lease)

    def withdraw() -> None:
        holds.conclude(record, call, accepted=False)
        budget.charge(record, -one_off_usd, charged_at)

    try:
        live = observe.read_table(guard, record, planned_on)
    except AwsError:
        withdraw()
        raise
    if not plan.still_holds(planned_on, live, call):
        withdraw()
        _take_in(guard, s, live)
        return True
    if guard.clock.now() + SEND_SECONDS > lease.until:
        raise LeaseLostError(record.table)

    request = calls.request(live, call)
    try:
        calls.send(guard.aws, request)
    except AwsError as error:
        log.warning("AWS did not accept a change", extra={"request": request._asdict(), "error": str(error)})
        if error.fault != Fault.UNKNOWN:  # otherwise the table will show whether it took effect
            withdraw()
        _note_refusal(guard, s, call, error)
        return False
    log.info("Changed a table", extra={"table": record.table, "request": request._asdict(), "motive": call[0].motive})
    _note_acceptance(guard, s, decided, call)
    with suppress(AwsError):  # then the next visit confirms it
        _take_in(guard, s, observe.read_table(guard, record, live))
    return True


def _claim_turn(guard: Guard, s: Situation, call: list[Change]) -> bool:
    """Take this call's share of the budget, the account's quota and the control plane, unless the fleet moved on."""
    claim = Claim(
        table=s.table.name,
        at=max(guard.clock.now(), s.fleet.next_change_at),
        usd=budget.added_usd(s, call),
        units={way: units for way, units in s.added_units(call).items() if units},
    )
    s.fleet.claims.append(claim)
    if not guard.ledger.save_fleet(s.fleet):
        s.fleet = guard.ledger.fleet()
        return False
    guard.clock.sleep(max(0, claim.at - guard.clock.now()))
    s.now = guard.clock.now()
    return True


def _take_in(guard: Guard, s: Situation, live: Table) -> None:
    s.now, s.table = guard.clock.now(), live
    notices.tell_findings(s, follow_table(s))
    surges.note_levels(s)


def _note_acceptance(guard: Guard, s: Situation, decided: Plan, call: list[Change]) -> None:
    record, first = s.record, call[0]
    guard.count("Changes")
    holds.conclude(record, call, accepted=True)
    for change in call:
        record.failing_since.pop(change.wait_key, None)
    if first.setting.knob in QUOTAS:
        record.waits[first.wait_key] = s.now + WAIT_SECONDS[Fault.PENDING]
    if first.motive == Motive.QUIET and holds.was_unfounded_hint(record, first.setting):
        record.hints_ignored_until = s.now + HOUR
    for turn in incidents.note_action(s, call, decided.needs):
        guard.count("Incidents", turn.incident.cause)
        notices.tell_turn(s, turn)
    notices.tell_change(s, call)


def _note_refusal(guard: Guard, s: Situation, call: list[Change], error: AwsError) -> None:
    record, fault = s.record, error.fault
    if call[0].setting == MODE and error.code == "LimitExceededException":
        fault = Fault.LATER  # AWS has changed this rule, and its wording, before
    for change in call:
        record.failing_since.setdefault(change.wait_key, s.now)
    if fault == Fault.REFUSED and len(plan.calls(call, record.failing_since)) > 1:
        return  # sent one by one, the changes will show which of them it was
    failing_seconds = s.now - record.failing_since[call[0].wait_key]
    backoff_seconds = min(failing_seconds / 4, LONGEST_BACKOFF_SECONDS) if fault == Fault.LATER else 0
    for change in call:
        record.waits[change.wait_key] = s.now + WAIT_SECONDS.get(fault, backoff_seconds)
    if fault in (Fault.DENIED, Fault.REFUSED):
        guard.count("Failures")
    pages.tell_failed_call(s, call, error, fault, failing_seconds, guard.region)

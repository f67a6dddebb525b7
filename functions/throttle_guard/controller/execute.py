"""Makes one call that changes a table: claim a turn, save the intent, read the table again, send once, and confirm."""

from contextlib import suppress
from dataclasses import replace
from enum import Enum, auto

from throttle_guard.aws import calls
from throttle_guard.aws.errors import AwsError
from throttle_guard.context import log
from throttle_guard.controller import observe, peers
from throttle_guard.controller.visit import Visit
from throttle_guard.core.assess import follow_table
from throttle_guard.core.cost import quotas
from throttle_guard.core.cost.budgets import Budgets
from throttle_guard.core.model.account import Claim
from throttle_guard.core.model.change import Fault, new_values
from throttle_guard.core.model.plan import Plan
from throttle_guard.core.model.snapshot import Snapshot
from throttle_guard.core.model.table import Table
from throttle_guard.core.plan import attempts, batching
from throttle_guard.core.plan.batching import Call
from throttle_guard.core.regions import global_tables
from throttle_guard.core.views import TableViews
from throttle_guard.ledger.store import LeaseLostError

SEND_SECONDS = 10  # the longest that one attempt can take, given the clients' timeouts


class Result(Enum):
    ACCEPTED = auto()
    FAILED = auto()  # AWS returned an error, or did not answer
    OUTDATED = auto()  # the table or the account has changed since the plan was made, and nothing was sent


def execute(visit: Visit, plan: Plan, call: Call) -> Result:
    """Send `call`, which is part of `plan`. The visit's snapshot and state are kept up to date with what happens."""
    context, state = visit.context, visit.state
    if not _claim_turn(visit, call):
        return Result.OUTDATED

    # The table goes on the agenda with the intent, so the timer follows up even if this invocation dies.
    attempts.note_intent(visit.snapshot, state, plan, call)
    visit.requeue(plan)
    context.ledger.save(visit.lease)

    planned_on = visit.snapshot.table
    try:
        fresh = _read_again(visit, planned_on)
    except AwsError:
        attempts.withdraw(state, call, visit.snapshot.now)
        raise
    live = fresh.table
    if not (batching.is_still_valid(call, planned_on, live) and global_tables.may_send(fresh, state, call)):
        attempts.withdraw(state, call, visit.snapshot.now)
        _note_live_table(visit, fresh)
        return Result.OUTDATED
    # If the call outlasted the lease, it could race with a call from the next invocation to take the lease.
    if context.clock.now() + SEND_SECONDS > visit.lease.until:
        raise LeaseLostError(state.table)

    request = calls.request(live, call)
    try:
        calls.send(context.aws, request)
    except AwsError as error:
        log.warning("AWS did not accept a change", extra={"request": request._asdict(), "error": str(error)})
        events = attempts.note_failure(visit.snapshot, state, call, error.failure)
        if events and error.fault in (Fault.DENIED, Fault.REFUSED):  # no event yet if the call is only being split
            context.count("Failures")
        visit.queue_notices(events)
        return Result.FAILED
    log.info("Changed a table", extra={"table": state.table, "request": request._asdict(), "motive": call[0].motive})
    context.count("Changes")
    visit.queue_notices(attempts.note_acceptance(visit.snapshot, state, call, plan.floors))

    with suppress(AwsError):  # if this read fails, the next visit confirms the change
        _note_live_table(visit, _read_again(visit, live))
    return Result.ACCEPTED


def _claim_turn(visit: Visit, call: Call) -> bool:
    """Take this call's share of the budget, the account's quota and the control plane, and wait for its turn.

    Returns False if anyone has saved the account's state since it was read. The snapshot then has their version.
    """
    context, snapshot = visit.context, visit.snapshot
    views = TableViews(snapshot.table, visit.state)
    added_units = quotas.added_units(views.intended, call)
    claim = Claim(
        table=snapshot.table.name,
        at=max(context.clock.now(), snapshot.account.next_change_at),
        usd=Budgets(snapshot, visit.state, views).claim_usd(new_values(call)),
        peak=peak.key if (peak := visit.state.paying_peak) else None,
        units={direction: units for direction, units in added_units.items() if units},
    )
    saved = context.ledger.save_account(
        snapshot.account.model_copy(update={"claims": [*snapshot.account.claims, claim]})
    )
    visit.snapshot = replace(snapshot, account=saved or context.ledger.account())
    if saved is None:
        return False
    context.clock.sleep(max(0, claim.at - context.clock.now()))
    visit.read_clock()
    return True


def _read_again(visit: Visit, earlier: Table) -> Snapshot:
    live = observe.read_table(visit.context, visit.state, earlier)
    usage = visit.snapshot.usage if live.sides.keys() == earlier.sides.keys() else None  # an index has come or gone
    return peers.read(visit.context, replace(visit.snapshot, table=live, usage=usage))


def _note_live_table(visit: Visit, fresh: Snapshot) -> None:
    """Replace the visit's snapshot with `fresh`, and work out again which values are the guard's."""
    visit.snapshot = fresh
    visit.read_clock()
    visit.queue_notices(follow_table(visit.snapshot, visit.state))

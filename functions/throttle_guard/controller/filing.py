"""Moves a table's record from its state into an item of its own, where a report finds it for 90 days."""

from throttle_guard.aws.errors import AwsError
from throttle_guard.context import Context, log
from throttle_guard.core import tuning
from throttle_guard.core.durations import HOUR
from throttle_guard.core.model.account import AgendaEntry
from throttle_guard.core.model.state import Record
from throttle_guard.ledger.store import Lease


def file_if_due(context: Context, lease: Lease) -> None:
    """File the record once an hour, which keeps the state small, and when the table leaves the agenda.

    `report` reads the states only of the tables on the agenda, so it would miss a record left in any other state.
    """
    state, record, now = lease.state, lease.state.record, context.clock.now()
    if record.is_empty:
        return
    record.opened_at = record.opened_at or now
    if lease.entry and now < record.opened_at + HOUR:
        return
    try:
        context.ledger.add_record(state.table, record)
    except AwsError as error:  # the state still has to be saved, and keeps the record for another visit
        log.warning("A record could not be filed", extra={"table": state.table, "error": str(error)})
        lease.entry = lease.entry or AgendaEntry(table=state.table, due_at=now + tuning.REGULAR_VISIT_SECONDS)
    else:
        state.record = Record(serial=record.serial + 1)

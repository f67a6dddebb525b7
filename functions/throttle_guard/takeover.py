"""What a person can tell the guard without a deploy. Each instruction is a note in the ledger."""

from collections.abc import Callable
from dataclasses import replace

from throttle_guard import observe
from throttle_guard.core import holds, text
from throttle_guard.core.fleet import Entry
from throttle_guard.core.record import Hold, Record, Severity
from throttle_guard.core.table import ONE_WAY
from throttle_guard.guard import Guard
from throttle_guard.messages.notices import tell
from throttle_guard.reconcile import Outcome, Trigger, reconcile

LEASE_WAIT_SECONDS = 120
RESTORE_POLL_SECONDS = 10


class TableBusyError(Exception):
    """Something held the table's lease for longer than any invocation can."""


def _edit(guard: Guard, table: str, headline: str, edit: Callable[[Record], None]) -> Record:
    """Change the record under its lease, note that in its history, and have the next round look at it."""
    give_up_at = guard.clock.now() + LEASE_WAIT_SECONDS
    while (lease := guard.ledger.acquire(table)) is None:
        if guard.clock.now() > give_up_at:
            raise TableBusyError(f"The guard is still busy with {table}; try again in a minute.")
        guard.clock.sleep(1)
    now = guard.clock.now()
    try:
        edit(lease.record)
        tell(lease.record, now, "instruction", Severity.INFO, f"a person {headline}")
        lease.entry = (lease.entry or Entry(table=table, due_at=now)).model_copy(update={"due_at": now})
    finally:
        guard.ledger.save(lease, release=True)
    return lease.record


def pause(guard: Guard, table: str | None) -> None:
    """No change at all, not even a restore, until `resume`. Diagnosis and messages go on."""
    if table is None:
        guard.ledger.update_fleet(lambda fleet: setattr(fleet, "paused", True))
    else:
        _edit(guard, table, "paused the guard", lambda record: setattr(record, "paused", True))


def resume(guard: Guard, table: str | None) -> None:
    """For one table, this also lets the guard raise again what a person has lowered or restored."""

    def edit(record: Record) -> None:
        record.paused, record.restoring, record.waits = False, False, {}
        for memory in record.sides:
            memory.hands_off_since = None

    if table is None:
        guard.ledger.update_fleet(lambda fleet: setattr(fleet, "paused", False))
    else:
        _edit(guard, table, "resumed the guard", edit)


def mute(guard: Guard, table: str, seconds: float) -> float:
    """Hold the table's messages, except pages about money and changes left behind. Returns until when."""
    now = guard.clock.now()
    headline = f"muted the table until {text.when(now + seconds, now)}"
    return _edit(guard, table, headline, lambda record: setattr(record, "muted_until", now + seconds)).muted_until


def extend(guard: Guard, table: str, usd: float) -> float:
    """Add to the table's daily budget, and to the shared one on its behalf, for 24 hours. Returns the total added."""

    def edit(record: Record) -> None:
        granted_at = int(guard.clock.now())
        record.extensions_usd[granted_at] = record.extensions_usd.get(granted_at, 0) + usd
        record.budget_ended_at = None
        record.said.pop("budget-ending", None)

    return sum(_edit(guard, table, f"extended the budget by {text.usd(usd)}", edit).extensions_usd.values())


def keep(guard: Guard, table: str) -> list[Hold]:
    """Make the guard's values the owner's. Returns the holds as they were."""
    kept: list[Hold] = []

    def edit(record: Record) -> None:
        holds.follow(record, observe.read_table(guard, record), guard.clock.now())
        kept.extend(hold.model_copy(deep=True) for hold in record.outstanding)
        holds.release(record, guard.clock.now())

    _edit(guard, table, "kept the guard's values", edit)
    return kept


def restore(guard: Guard, table: str, wait_seconds: float = 0) -> Record:
    """Put the owner's values back now, with the caller's own rights, and keep them until the incident ends.

    Returns the record. What is still outstanding in it is left to the timer, or to another `restore`.
    """

    def edit(record: Record) -> None:
        record.restoring, record.waits = True, {}
        record.said = {key: until for key, until in record.said.items() if not key.startswith("restore")}
        for memory in record.sides:
            memory.hands_off_since = guard.clock.now()

    record = _edit(guard, table, "asked for the owner's settings", edit)
    give_up_at = guard.clock.now() + wait_seconds
    silent = replace(guard, topics={})  # the timer, if there still is one, sends the messages
    while True:
        outcome = reconcile(silent, Trigger(table, guard.clock.now() + LEASE_WAIT_SECONDS / 2))
        record = guard.ledger.record(table) or record
        is_back = all(hold.setting.knob in ONE_WAY for hold in record.outstanding)
        is_stuck = outcome == Outcome.FAILED or any(until > guard.clock.now() for until in record.waits.values())
        is_underway = record.restoring or any(hold.pending for hold in record.holds)
        if is_back or is_stuck or not is_underway or guard.clock.now() >= give_up_at:
            return record
        guard.clock.sleep(RESTORE_POLL_SECONDS)

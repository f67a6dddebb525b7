"""What a person can tell the guard without a deploy. Each instruction is a note in the ledger."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import NamedTuple

from throttle_guard import observe
from throttle_guard.aws.errors import AwsError
from throttle_guard.core import holds, text, way_back
from throttle_guard.core.changes import Motive
from throttle_guard.core.fleet import Entry, Fleet
from throttle_guard.core.post import News
from throttle_guard.core.record import Hold, Notice, Record, Severity
from throttle_guard.core.review import follow_table
from throttle_guard.core.scaled_capacity import is_scaled_capacity
from throttle_guard.core.table import MINUTE, ONE_WAY
from throttle_guard.guard import Guard
from throttle_guard.messages.notices import tell, tell_findings
from throttle_guard.reconcile import Trigger, reconcile

LEASE_WAIT_SECONDS = 120
RESTORE_POLL_SECONDS = 10
ENDINGS = ("restored", "overridden", "lowered", "gone", "left")  # the events with which a hold can end


class TableBusyError(Exception):
    """Something held the table's lease for longer than any invocation can."""


class Restoration(NamedTuple):
    table: str
    endings: list[Notice]  # someone may have changed a value, or deleted the table, since the guard last looked
    left: list[Hold]  # to the timer, or to another `restore`
    obstacles: list[str]


@contextmanager
def _editing(guard: Guard, table: str, deed: str | None) -> Iterator[Record]:
    """Change the record under its lease, note the deed in its history, and have the next round look at it."""
    give_up_at = guard.clock.now() + LEASE_WAIT_SECONDS
    while (lease := guard.ledger.acquire(table)) is None:
        if guard.clock.now() > give_up_at:
            raise TableBusyError(f"The guard is still busy with {table}; try again in a minute.")
        guard.clock.sleep(1)
    now = guard.clock.now()
    try:
        yield lease.record
        if deed:
            tell(lease.record, now, "instruction", Severity.INFO, f"a person {deed}")
        lease.entry = (lease.entry or Entry(table=table, due_at=now)).model_copy(update={"due_at": now})
    finally:
        guard.ledger.save(lease, release=True)


def history(guard: Guard, table: str, since: float = 0) -> list[Notice]:
    """Oldest first, with the notices that no message has carried yet."""
    record = guard.ledger.record(table)  # read first, since notices move from it into the history
    sent = guard.ledger.history(table, since)
    unsent = [notice for notice in record.outbox if notice.at >= since and notice not in sent] if record else []
    # Within one instant the ledger keeps no order, and a diagnosis should come before its change.
    return sorted([*sent, *unsent], key=lambda notice: (notice.at, notice.event != "throttled"))


def pause(guard: Guard, table: str | None) -> None:
    """The guard changes nothing, and gives nothing back, until `resume`. Diagnosis and messages go on."""
    if table is None:
        _pause_fleet(guard, paused=True)
        return
    with _editing(guard, table, "paused the guard") as record:
        record.paused = True


def resume(guard: Guard, table: str | None) -> None:
    """For one table, this also lets the guard raise again what a person has lowered or restored."""
    if table is None:
        _pause_fleet(guard, paused=False)
        for entry in guard.ledger.agenda():
            if entry.incidents or entry.outstanding:
                with _editing(guard, entry.table, None) as record:  # its visits have grown rare meanwhile
                    record.note_answer(guard.clock.now())
        return
    with _editing(guard, table, "resumed the guard") as record:
        record.paused, record.restoring, record.waits = False, False, {}
        record.note_answer(guard.clock.now())
        for memory in record.sides:
            memory.hands_off_since = None


def _pause_fleet(guard: Guard, *, paused: bool) -> None:
    guard.ledger.update_fleet(lambda fleet: setattr(fleet, "paused", paused))
    notice = Notice(
        at=guard.clock.now(),
        event="instruction",
        severity=Severity.WARNING if paused else Severity.INFO,
        headline=f"a person {'paused' if paused else 'resumed'} the guard for all tables",
        commands=("throttle-guard resume",) * paused,
    )
    guard.ledger.post(News(table=None, notices=[notice]), notice.at)


def mute(guard: Guard, table: str, seconds: float) -> float:
    """Hold the table's messages, except pages about money and changes left behind. Returns until when."""
    now = guard.clock.now()
    deed = f"muted the table until {text.when(now + seconds, now)}" if seconds else "unmuted the table"
    with _editing(guard, table, deed) as record:
        record.muted_until = now + seconds
    return record.muted_until


def extend(guard: Guard, table: str, usd: float) -> float:
    """Add to the table's daily budget, and to the shared one on its behalf, for 24 hours. Returns the total added."""
    with _editing(guard, table, f"extended the budget by {text.usd(usd)}") as record:
        granted_at = int(guard.clock.now())
        record.extensions_usd[granted_at] = record.extensions_usd.get(granted_at, 0) + usd
        record.budget_ended_at = None
        record.said.pop("budget-ending", None)
        record.note_answer(granted_at)

    def warn_again(fleet: Fleet) -> None:
        fleet.budget_warned_at, fleet.budget_paged = 0, None

    guard.ledger.update_fleet(warn_again)
    return sum(record.extensions_usd.values())


def keep(guard: Guard, table: str) -> list[Hold]:
    """Make the guard's values the owner's. Returns the holds as they were."""
    with _editing(guard, table, "kept the guard's values") as record:
        s = observe.read_situation(guard, record, guard.ledger.fleet())
        tell_findings(s, follow_table(s))
        # Capacity that auto scaling manages is not declared in the table's code.
        kept = [hold.model_copy(deep=True) for hold in way_back.restorable(s) if not is_scaled_capacity(s, hold)]
        holds.release(record, s.now)
        record.restoring = False
    return kept


def unrestored(record: Record) -> list[Hold]:
    """What can go back, and has not yet been seen to."""
    return [hold for hold in record.outstanding if hold.setting.knob not in ONE_WAY]


def restore(guard: Guard, tables: Sequence[str], wait_seconds: float) -> Iterator[Restoration]:
    """Put the owner's values back now, with the caller's own rights, and keep them until the incident ends.

    All the tables are started before any is waited for. Each is yielded once it is back, stuck or out of time.
    """
    started_at = guard.clock.now()
    for table in tables:
        with _editing(guard, table, "asked for the owner's settings") as record:
            record.restoring = True
            record.waits = {key: until for key, until in record.waits.items() if not key.startswith("restore")}
            record.said = {key: at for key, at in record.said.items() if not key.startswith(("restore", "unreadable"))}
            for memory in record.sides:
                memory.hands_off_since = guard.clock.now()
    silent = replace(guard, topics={})  # the timer, if there still is one, sends the messages
    underway = list(tables)
    while underway:
        is_last_round = guard.clock.now() >= started_at + wait_seconds or not wait_seconds
        for table in list(underway):
            reconcile(silent, Trigger(table, guard.clock.now() + MINUTE))
            record = guard.ledger.record(table) or Record(table=table)
            left = unrestored(record)
            obstacles = _obstacles(guard, record, started_at) if left and not any(h.pending for h in left) else []
            if obstacles or is_last_round or not (left and record.restoring):
                underway.remove(table)
                endings = [notice for notice in history(guard, table, started_at) if notice.event in ENDINGS]
                yield Restoration(table, endings, left, obstacles)
        if underway:
            guard.clock.sleep(RESTORE_POLL_SECONDS)


def _obstacles(guard: Guard, record: Record, since: float) -> list[str]:
    reasons = [notice.detail for notice in history(guard, record.table, since) if notice.event == "failed"]
    with suppress(AwsError):  # the visit has just met the same error, and made a notice of it if it lasts
        s = observe.read_situation(guard, record, guard.ledger.fleet())
        reasons += [refusal.reason for refusal in way_back.everything(s, Motive.REQUEST).refusals]
    return reasons

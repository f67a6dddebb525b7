"""What a person can tell the guard without a deploy. Each instruction is a change to the ledger."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from itertools import product
from typing import NamedTuple

from throttle_guard.aws.errors import AwsError
from throttle_guard.context import Context
from throttle_guard.controller import observe
from throttle_guard.controller.reconcile import Trigger, reconcile
from throttle_guard.core import settings
from throttle_guard.core.assess import follow_table
from throttle_guard.core.durations import HOUR, MINUTE
from throttle_guard.core.model import events
from throttle_guard.core.model.account import AccountState, AgendaEntry
from throttle_guard.core.model.change import Fault, Motive, retry_key
from throttle_guard.core.model.events import UNKNOWN_AUTHOR, Author, EventName, Instruction, InstructionKind
from throttle_guard.core.model.state import HourlyExtension, Notice, Override, Severity, TableState
from throttle_guard.core.observe import ownership
from throttle_guard.core.plan import planner
from throttle_guard.core.views import TableViews, restorable
from throttle_guard.notify.notifier import Notifier, queue_account_notices
from throttle_guard.notify.wording.blockers import reason

LEASE_WAIT_SECONDS = 120  # longer than any invocation can keep a lease
POLL_SECONDS = 10
# The events with which an override can end.
ENDINGS = (EventName.RESTORED, EventName.OVERRIDDEN, EventName.LOWERED, EventName.GONE, EventName.LEFT)


class TableBusyError(Exception):
    """Something kept the table's lease for longer than any invocation can."""


class Restoration(NamedTuple):
    """What `restore` achieved for one table."""

    table: str
    endings: list[Notice]  # how each override ended: it was restored, or someone had changed or deleted the setting
    left: list[Override]  # still in place, for the timer or another `restore` to finish
    obstacles: list[str]  # why they are still in place, in words


@contextmanager
def editing(context: Context, table: str, instruction: Instruction | None) -> Iterator[TableState]:
    """Yield a table's state to change under its lease. Then add a notice of `instruction`, and make the table due."""
    give_up_at = context.clock.now() + LEASE_WAIT_SECONDS
    while (lease := context.ledger.acquire(table)) is None:
        if context.clock.now() > give_up_at:
            raise TableBusyError(f"The guard is still busy with {table}; try again in a minute.")
        context.clock.sleep(1)
    now = context.clock.now()
    try:
        yield lease.state
        if instruction:
            Notifier(context).queue_without_snapshot(lease.state, instruction)
        lease.entry = lease.entry or AgendaEntry(table=table, due_at=now)
        lease.entry.due_at = now
        # The timer enforces the shared budget from the agenda, before any visit, so the entry needs the extensions.
        extended_usd = sum(lease.state.extensions_usd.values())
        lease.entry.exposure = lease.entry.exposure.model_copy(update={"extended_usd": extended_usd})
    finally:
        context.ledger.save(lease, release=True)


def history(context: Context, table: str, since: float = 0) -> list[Notice]:
    """The table's notices from `since` on, oldest first, including those that no message has carried yet."""
    state = context.ledger.state(table)  # read first, since notices move from its outbox into the history
    return history_of(context, state or TableState(table=table), since)


def history_of(context: Context, state: TableState, since: float) -> list[Notice]:
    """Like `history`, for a state that has been read already."""
    sent = context.ledger.history(state.table, since)
    unsent = [notice for notice in state.outbox if notice.at >= since and notice not in sent]
    # Within one instant the ledger keeps no order, and a diagnosis should come before its change.
    return sorted([*sent, *unsent], key=lambda notice: (notice.at, notice.event != EventName.THROTTLED))


def pause(context: Context, table: str | None, seconds: float = 0, author: Author = UNKNOWN_AUTHOR) -> float | None:
    """Stop all changes, restores included, for `seconds` or else until `resume`. Returns the pause's end, or None.

    A `table` of None means all tables. Diagnosis and messages go on.
    """
    until = context.clock.now() + seconds if seconds else None
    if table is None:
        was_paused = _set_all_paused(context, until, is_paused=True)
        queue_account_notices(context, [Instruction(InstructionKind.PAUSE_ALL, until or 0, author=author)])
        if was_paused and until:  # the end has moved, so each table has to schedule its next visit again
            _wake_tables(context, is_answer=False)
        return until
    with editing(context, table, Instruction(InstructionKind.PAUSE, until or 0, author=author)) as state:
        state.paused, state.paused_until = True, until
    return until


def resume(context: Context, table: str | None, author: Author = UNKNOWN_AUTHOR) -> None:
    """End a pause. For a named table, also let the guard raise again what a person has lowered or restored."""
    if table is None:
        _set_all_paused(context, None, is_paused=False)
        queue_account_notices(context, [Instruction(InstructionKind.RESUME_ALL, author=author)])
        _wake_tables(context, is_answer=True)
        return
    with editing(context, table, Instruction(InstructionKind.RESUME, author=author)) as state:
        state.resume(context.clock.now())
        state.retry_at = {}


def _set_all_paused(context: Context, until: float | None, *, is_paused: bool) -> bool:
    """Pause or resume all tables, and return whether they were paused before."""

    def set_paused(account: AccountState) -> bool:
        was_paused, account.paused, account.paused_until = account.paused, is_paused, until
        return was_paused

    return context.ledger.update_account(set_paused)[1]


def _wake_tables(context: Context, *, is_answer: bool) -> None:
    """Make each table that a pause may be holding back due at once, since visits grow rare during a pause."""
    for entry in context.ledger.agenda():
        if entry.incidents or entry.outstanding or context.config.peaks_of(entry.table):
            with editing(context, entry.table, None) as state:
                if is_answer:
                    state.note_answer(context.clock.now())


def mute(context: Context, table: str, seconds: float, author: Author = UNKNOWN_AUTHOR) -> float:
    """Hold back the table's messages, except pages about money, failures and changes left behind. Returns the end."""
    until = context.clock.now() + seconds
    kind = InstructionKind.MUTE if seconds else InstructionKind.UNMUTE
    with editing(context, table, Instruction(kind, until, author=author)) as state:
        state.muted_until = until
    return until


def extend(
    context: Context,
    table: str,
    usd: float,
    usd_per_hour: float = 0,
    seconds: float = 0,
    *,
    author: Author = UNKNOWN_AUTHOR,
) -> float:
    """Add to the table's daily budget, and to the shared one on its behalf, for 24 hours. Returns the total added.

    `usd_per_hour` replaces the hourly budget for `seconds`, and its cost over that time is added to `usd`.
    """
    usd, until = usd + usd_per_hour * seconds / HOUR, int(context.clock.now()) + seconds
    instruction = Instruction(InstructionKind.EXTEND, until, usd, usd_per_hour, author=author)
    with editing(context, table, instruction) as state:
        note_extension(context, state, instruction)
    return sum(state.extensions_usd.values())


def note_extension(context: Context, state: TableState, extension: Instruction) -> None:
    def warn_again(account: AccountState) -> None:
        account.told_until.pop(events.BUDGET_ENDING.key, None)
        account.budget_paged = None

    context.ledger.update_account(warn_again)  # first, so that a failure leaves nothing half granted
    granted_at = int(context.clock.now())
    if extension.usd_per_hour:
        state.hourly_extension = HourlyExtension(usd_per_hour=extension.usd_per_hour, until=extension.until)
    state.extensions_usd[granted_at] = state.extensions_usd.get(granted_at, 0) + extension.usd
    state.budget_ended_at, state.is_holding = None, False
    state.told_until.pop(events.BUDGET_ENDING.key, None)
    state.note_answer(granted_at)


def keep(context: Context, table: str, author: Author = UNKNOWN_AUTHOR) -> list[Override]:
    """Make the guard's values the owner's. Returns the overrides as they were."""
    with editing(context, table, Instruction(InstructionKind.KEEP, author=author)) as state:
        snapshot = observe.read_settings(context, state, context.ledger.account())
        Notifier(context).queue(snapshot, state, follow_table(snapshot, state))
        kept = [
            override.model_copy(deep=True)
            for override in restorable(state)
            # Capacity that auto scaling manages is not declared in the table's code.
            if not TableViews(snapshot.table, state).is_scaled_capacity(override.setting)
        ]
        ownership.keep_all(state, snapshot.now)
        state.restoring = False
    return kept


def unrestored(state: TableState) -> list[Override]:
    """The reversible overrides for which the table does not show the owner's value yet."""
    return [override for override in state.outstanding if settings.rules_for(override.setting).is_reversible]


def restore(
    context: Context, tables: Sequence[str], wait_seconds: float, author: Author = UNKNOWN_AUTHOR
) -> Iterator[Restoration]:
    """Put the owner's values back now, with the caller's own rights, and keep them until the incident ends.

    All the tables are started before any is waited for. Each is yielded once it is back, stuck or out of time.
    """
    started_at = context.clock.now()
    for table in tables:
        with editing(context, table, Instruction(InstructionKind.RESTORE, author=author)) as state:
            state.restoring = True
            forget_failures(state, {retry_key(each.setting, is_giving_back=True) for each in state.overrides})
            # This counts as a person lowering the raise, which keeps the guard from making it again.
            for traffic in state.histories:
                traffic.lowered_by_person_at = context.clock.now()
    without_topics = replace(context, topics={})  # the timer, if there still is one, sends the messages
    underway = list(tables)
    while underway:
        is_last_round = context.clock.now() >= started_at + wait_seconds
        for table in list(underway):
            reconcile(without_topics, Trigger(table, start_by=context.clock.now() + MINUTE))
            state = context.ledger.state(table) or TableState(table=table)
            left = unrestored(state)
            is_standing_still = left and not any(override.pending for override in left)
            obstacles = _obstacles(context, state, started_at) if is_standing_still else []
            if obstacles or is_last_round or not (left and state.restoring):
                underway.remove(table)
                endings = [notice for notice in history(context, table, started_at) if notice.event in ENDINGS]
                yield Restoration(table, endings, left, obstacles)
        if underway:
            context.clock.sleep(POLL_SECONDS)


def forget_failures(state: TableState, retry_keys: Iterable[str]) -> None:
    """Clear these changes' retry delays and reported failures, since the caller may have more rights than the guard."""
    state.told_until.pop(events.TABLE_UNREADABLE.key, None)
    for key in retry_keys:
        state.retry_at.pop(key, None)
        for fault, severity in product(Fault, Severity):
            state.told_until.pop(events.change_failed(key, fault, severity).key, None)


def _obstacles(context: Context, state: TableState, since: float) -> list[str]:
    """Why the restore is not moving: the calls that have failed since `since`, and the present blockers."""
    reasons = [notice.detail for notice in history(context, state.table, since) if notice.event == EventName.FAILED]
    with suppress(AwsError):  # the visit has just met the same error, and made a notice of it if it lasts
        snapshot = observe.read_settings(context, state, context.ledger.account())
        blockers = planner.restore_everything(snapshot, state, Motive.REQUEST).blockers
        reasons += [reason(blocker, snapshot) for blocker in blockers]
    return reasons

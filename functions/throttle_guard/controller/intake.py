"""Takes in a batch of client reports: stores them together, and sees to it that one visit follows.

A surge comes as reports from hundreds of processes, spread over many invocations. The first books a visit a few seconds
ahead and waits for it. The others find that booking, store what they have and leave. So every report is followed by a
visit, and no table has more than one invocation waiting.
"""

from collections.abc import Mapping, Sequence
from itertools import islice

from throttle_guard.aws.errors import AwsError
from throttle_guard.context import Context
from throttle_guard.controller import observe
from throttle_guard.core.durations import MINUTE
from throttle_guard.core.model.state import TableState
from throttle_guard.core.model.usage import ClientReport, LoadChange

# Processes notice a step within two seconds of each other, and correct their first figure two seconds later.
GATHER_SECONDS = 4
USABLE_SECONDS = MINUTE  # how long it is remembered whether a table's settings let it use reports
MOST_REMEMBERED_IDS = 20_000


def take_in(
    context: Context, table: str, reports: Sequence[ClientReport], load: Mapping[str, LoadChange]
) -> float | None:
    """Store what the table can use; `load` is by ID. Returns the time of the visit, if that falls to the caller."""
    load = {id: change for id, change in load.items() if id not in context.stored_load_changes}
    if not (reports or load) or _remembered_as_usable(context, table) is False:
        return None
    booked_at = context.ledger.booked_visit(table)
    # If a visit is booked, another invocation has just looked at the table, and a surge need not repeat that.
    if booked_at <= context.clock.now() and not _is_worth_a_visit(context, table, has_load=bool(load)):
        return None
    if reports:
        context.ledger.add_reports(table, reports)
    if load:
        context.ledger.add_load_changes(table, load)
        _remember(context.stored_load_changes, load)
    return book_visit(context, table) if booked_at <= context.clock.now() else None


def book_visit(context: Context, table: str) -> float | None:
    """Returns the time of the visit, or None if another invocation has booked one."""
    at = context.clock.now() + GATHER_SECONDS
    return at if context.ledger.book_visit(table, at) else None


def _is_worth_a_visit(context: Context, table: str, has_load: bool) -> bool:
    state, now = context.ledger.state(table) or TableState(table=table), context.clock.now()
    # Throttles are reported again every few seconds, but a change in load only once, so that is never put off.
    if now < state.reports_ignored_until or (now < state.reports_blocked_until and not has_load):
        return False
    if (is_usable := _remembered_as_usable(context, table)) is not None:
        return is_usable
    try:
        is_usable = observe.can_use_reports(observe.read_settings(context, state, context.ledger.account()))
    except AwsError:  # the visit tries again, and knows what to do if the error lasts
        return True
    context.usable_reports = {name: each for name, each in context.usable_reports.items() if now < each[0]}
    context.usable_reports[table] = now + USABLE_SECONDS, is_usable
    return is_usable


def _remembered_as_usable(context: Context, table: str) -> bool | None:
    until, is_usable = context.usable_reports.get(table, (0, False))
    return is_usable if context.clock.now() < until else None


def _remember(stored: dict[str, None], load: Mapping[str, LoadChange]) -> None:
    stored.update(dict.fromkeys(load))
    for id in list(islice(stored, max(0, len(stored) - MOST_REMEMBERED_IDS))):
        del stored[id]

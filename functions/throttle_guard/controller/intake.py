"""Stores a batch of client reports together, and books one visit to the table if the reports call for it.

A surge comes as reports from hundreds of processes, spread over many invocations. The first invocation books a visit a
few seconds ahead and waits for it. The others find that booking, store their reports and return. So no table has more
than one invocation waiting. Changes in load book no visit until their sum is a large enough share of a limit.
"""

from collections.abc import Mapping, Sequence
from itertools import accumulate, islice

from throttle_guard.aws.errors import AwsError
from throttle_guard.context import Context
from throttle_guard.controller import observe
from throttle_guard.core.durations import MINUTE
from throttle_guard.core.model.snapshot import Snapshot
from throttle_guard.core.model.state import TableState
from throttle_guard.core.model.usage import LOAD_CHANGE_SECONDS, ClientReport, LoadChange

# Processes notice a step within two seconds of each other, and correct their first figure two seconds later.
GATHER_SECONDS = 4
SETTINGS_SECONDS = MINUTE  # how long a table's settings are remembered
# A rise below this share of a limit is left to the metrics. Even at full use, burst capacity covers it for 25 minutes.
SMALL_RISE_SHARE = 0.2
MOST_REMEMBERED_IDS = 20_000


def take_in(
    context: Context, table: str, reports: Sequence[ClientReport], load: Mapping[str, LoadChange]
) -> float | None:
    """Store the usable reports and changes in load. Returns the time of a visit that the caller must make, or None."""
    load = {id: change for id, change in load.items() if id not in context.stored_load_changes}
    known = _remembered_settings(context, table)
    if not (reports or load) or (known and not observe.can_use_reports(known)):
        return None
    booked_at = context.ledger.booked_visit(table)
    # If a visit is booked, another invocation has just read the table's state and settings, so skip those reads.
    if booked_at > context.clock.now():
        _store(context, table, reports, load)
        return book_visit(context, table) if booked_at <= context.clock.now() else None

    state, now = context.ledger.state(table) or TableState(table=table), context.clock.now()
    # Throttles are reported every few seconds, but a change in load only once, so a blocked table still takes those.
    if now < state.reports_ignored_until or (now < state.reports_blocked_until and not load):
        return None
    settings = known or _read_settings(context, state)
    if settings and not observe.can_use_reports(settings):
        return None
    # Store before `_has_risen` adds up, so that the last of several invocations sees the changes of them all.
    _store(context, table, reports, load)
    if reports or state.outstanding or not settings or _has_risen(context, settings, state):
        return book_visit(context, table)
    return None


def book_visit(context: Context, table: str) -> float | None:
    """Book a visit a few seconds ahead and return its time, or None if another invocation has booked first."""
    at = context.clock.now() + GATHER_SECONDS
    return at if context.ledger.book_visit(table, at) else None


def _has_risen(context: Context, settings: Snapshot, state: TableState) -> bool:
    """Whether any side's reported load has risen from its recent low by SMALL_RISE_SHARE of a limit in its group."""
    table = settings.table
    changes = context.ledger.load_changes(table.name, context.clock.now() - LOAD_CHANGE_SECONDS)
    for side in {change.side for change in changes} & table.sides.keys():
        rise_units = max(accumulate(change.units_per_second for change in reversed(changes) if change.side == side))
        for member in table.group_of(side):
            if rise_units * state.history(member).share >= SMALL_RISE_SHARE * table.limit(member):
                return True
    return False


def _remembered_settings(context: Context, table: str) -> Snapshot | None:
    settings = context.reported_tables.get(table)
    return settings if settings and context.clock.now() < settings.now + SETTINGS_SECONDS else None


def _read_settings(context: Context, state: TableState) -> Snapshot | None:
    try:
        settings = observe.read_settings(context, state, context.ledger.account())
    except AwsError:  # the visit tries again, and knows what to do if the error lasts
        return None
    fresh = {name: each for name, each in context.reported_tables.items() if _remembered_settings(context, name)}
    context.reported_tables = fresh | {state.table: settings}
    return settings


def _store(context: Context, table: str, reports: Sequence[ClientReport], load: Mapping[str, LoadChange]) -> None:
    if reports:
        context.ledger.add_reports(table, reports)
    if load:
        context.ledger.add_load_changes(table, load)
        stored = context.stored_load_changes
        stored.update(dict.fromkeys(load))
        for id in list(islice(stored, max(0, len(stored) - MOST_REMEMBERED_IDS))):
            del stored[id]

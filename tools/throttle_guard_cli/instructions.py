"""The commands that overrule the guard, and `history`: each checks, asks, instructs, and says what follows."""

from collections.abc import Iterator

import typer

from throttle_guard.aws import tables
from throttle_guard.context import Context
from throttle_guard.controller import operator
from throttle_guard.core import text
from throttle_guard.core.durations import DAY
from throttle_guard.core.inputs import InputError
from throttle_guard.core.model.events import EventName
from throttle_guard.core.model.mail import DigestEntry
from throttle_guard.core.model.state import TableState
from throttle_guard.notify import formats
from throttle_guard_cli import times
from throttle_guard_cli.confirmation import confirm
from throttle_guard_cli.connection import Connection
from throttle_guard_cli.declarations import TITLES, declarations
from throttle_guard_cli.failures import no_such_table
from throttle_guard_cli.output import Answer, Json, counted, iso, override_json, progress
from throttle_guard_cli.presence import absence

MOST_MUTED_DAYS = 30
MOST_EXTENDED_USD = 100_000


def _open(connection: Connection, table: str) -> tuple[Context, TableState]:
    """A mistyped name must not look like success. A deleted table is still known by its state."""
    context = connection.deployed_context()
    state = context.ledger.state(table)
    if not state and not tables.describe(context.aws, table, tables.DEFAULT_QUOTAS).sides:
        raise no_such_table(table, connection)
    return context, state or TableState(table=table)


def _context_for(connection: Connection, table: str | None) -> Context:
    """For a command that takes one table, or else all of them."""
    if table is None:
        return connection.deployed_context()
    context, _ = _open(connection, table)
    return context


def _warn_if_absent(connection: Connection) -> bool:
    """Returns whether no guard is running, and if so warns on standard error. Call it before asking any question."""
    reason = absence(connection, connection.deployed_context().ledger.account())
    if reason:
        typer.echo(reason, err=True)
    return reason is not None


def _only_noted(document: Json, instruction: str) -> Answer:
    """With no guard running, an instruction is still kept: a guard may be about to start, and must not miss a pause."""
    line = f"The ledger has noted {instruction}. That has no effect until a guard runs; see `throttle-guard status`."
    return Answer(document, [line], needs_attention=True)


def history(connection: Connection, table: str, since: str | None) -> Answer:
    now = connection.clock.now()
    start = max(0, times.moment(since, "--since", now)) if since else 0
    notices = operator.history(_context_for(connection, table), table, start) if start <= now else []
    _warn_if_absent(connection)
    message = formats.Message(now, connection.account, connection.region, [DigestEntry(table=table, notices=notices)])
    told = formats.for_sns(message, "text").body if notices else f"The guard has recorded nothing about {table}."
    return Answer({"table": table, "notices": [formats.notice_json(table, notice) for notice in notices]}, [told])


def pause(connection: Connection, table: str | None, yes: bool) -> Answer:
    context, whom = _context_for(connection, table), table or "all tables"
    is_absent = _warn_if_absent(connection)
    confirm(f"Pause the guard for {whom} in {connection}?", yes)
    operator.pause(context, table)
    document = {"table": table, "paused": True}
    if is_absent:
        return _only_noted(document, f"the pause for {whom}")
    resume_command = f"throttle-guard resume {table}" if table else "throttle-guard resume"
    lines = [
        f"The guard is paused for {whom}, until `{resume_command}`.",
        "It still diagnoses and writes. Raises stay in place, even past their budget, unless you `restore` them.",
    ]
    return Answer(document, lines)


def resume(connection: Connection, table: str | None, yes: bool) -> Answer:
    context, whom = _context_for(connection, table), table or "all tables"
    is_absent = _warn_if_absent(connection)
    confirm(f"Resume the guard for {whom} in {connection}?", yes)
    operator.resume(context, table)
    is_paused = context.ledger.account().paused
    document = {"table": table, "paused": is_paused}
    if is_absent:
        return _only_noted(document, f"the end of the pause for {whom}")
    if is_paused:
        line = f"{whom} is resumed, but the guard is still paused for all tables: run `throttle-guard resume`."
    elif table:
        line = f"The guard acts on {table} again within a minute."
    else:
        line = "The guard acts on all tables again within a minute, except any paused by name."
    return Answer(document, [line], needs_attention=is_paused)


def mute(connection: Connection, table: str, length: str, yes: bool) -> Answer:
    if (seconds := times.duration(length, "--for")) > MOST_MUTED_DAYS * DAY:
        raise InputError(f'--for: at most {MOST_MUTED_DAYS}d; to silence a table for good, give it the profile "off"')
    context, _ = _open(connection, table)
    is_absent = _warn_if_absent(connection)
    confirm(f"Mute {table} for {text.duration(seconds)}?" if seconds else f"Unmute {table}?", yes)
    until = operator.mute(context, table, seconds)
    document = {"table": table, "muted_until": iso(until) if seconds else None}
    if is_absent:
        return _only_noted(document, f"the mute of {table}" if seconds else f"the end of the mute of {table}")
    if not seconds:
        return Answer(document, [f"{table} is no longer muted."])
    lines = [
        f"{table} is muted until {text.when(until, context.clock.now())}.",
        "The guard still acts, and still pages when a budget has ended, a call fails or a change is left behind.",
    ]
    return Answer(document, lines)


def extend(connection: Connection, table: str, usd: float, yes: bool) -> Answer:
    if not 0.01 <= usd <= MOST_EXTENDED_USD:
        raise InputError(f"--usd: give an amount from 0.01 to {MOST_EXTENDED_USD}, not {usd:g}")
    context, _ = _open(connection, table)
    is_absent = _warn_if_absent(connection)
    confirm(f"Let the guard spend {text.usd(usd)} more on {table} in {connection}?", yes)
    total_usd = operator.extend(context, table, usd)
    document = {"table": table, "extended_usd": total_usd}
    if is_absent:
        return _only_noted(document, f"{text.usd(usd)} more for {table}, for the next 24 hours")
    lines = [
        f"For 24 hours, {table} may spend {text.usd(usd)} more: {text.usd(total_usd)} over its daily budget in all.",
        "Its hourly budget (max_extra_usd_per_hour) stays as it is.",
    ]
    return Answer(document, lines)


def restore(connection: Connection, table: str | None, wait: str, yes: bool) -> Answer:
    context, wait_seconds = connection.deployed_context(), times.duration(wait, "--wait")
    if table:
        states: list[TableState | None] = [_open(connection, table)[1]]
    else:
        states = [context.ledger.state(entry.table) for entry in context.ledger.agenda() if entry.outstanding]
    is_absent = _warn_if_absent(connection)
    changed = {state.table: overrides for state in states if state and (overrides := operator.unrestored(state))}
    if not changed:
        return Answer({"tables": []}, [f"The guard has no change in place on {table or 'any table'}."])
    listed = "".join(f"{name}: {text.overrides(overrides)}\n" for name, overrides in changed.items())
    confirm(f"{listed}Restore {counted(len(changed), 'table')} in {connection}, even if that throttles?", yes)
    results = list(progress(operator.restore(context, list(changed), wait_seconds), "Restoring", len(changed)))
    lines = [line for result in results for line in _restoration_lines(result)]
    if any(result.left for result in results):
        what_next = "No guard goes on from here, so run it again." if is_absent else "The guard goes on from here."
        lines.append(f"`restore` uses your own rights. {what_next}")
    elif not is_absent:
        lines.append("The guard raises nothing there until the incident ends, or you `throttle-guard resume TABLE`.")
    documents = list(map(_restoration_json, results))
    return Answer({"tables": documents}, lines, not all(document["restored"] for document in documents))


def _restoration_lines(result: operator.Restoration) -> Iterator[str]:
    for notice in result.endings:
        line = f"{result.table}: {notice.headline}."
        yield line if notice.event == EventName.RESTORED else f"{line} {notice.detail}"
    if result.left:
        yield f"{result.table}: not back yet: {', '.join(text.setting(override.setting) for override in result.left)}."
        yield from (f"  {reason}" for reason in result.obstacles or ["The change is still under way."])


def _restoration_json(result: operator.Restoration) -> Json:
    return {
        "table": result.table,
        "restored": not result.left and all(notice.event != EventName.LEFT for notice in result.endings),
        "notices": [formats.notice_json(result.table, notice) for notice in result.endings],
        "left": list(map(override_json, result.left)),
        "obstacles": result.obstacles,
    }


def keep(connection: Connection, table: str, yes: bool) -> Answer:
    context, state = _open(connection, table)
    _warn_if_absent(connection)
    kept = []
    if overrides := operator.unrestored(state):
        confirm(f"{table}: {text.overrides(overrides)}\nKeep this for good, outside the guard's budgets?", yes)
        kept = operator.keep(context, table)
    code = declarations(table, {override.setting: override.intended for override in kept})
    document = {"table": table, "kept": list(map(override_json, kept)), **code}
    if not kept:
        return Answer(document, [f"The guard has no change in place on {table}."])
    lines = [
        f"Kept on {table}: {text.overrides(kept)}.",
        "No guard will give this back. Change these lines in the table's own code, or a deploy may undo it.",
        *(f"\n{TITLES[dialect]}\n{written}" for dialect, written in code.items()),
    ]
    return Answer(document, lines)

"""The commands that overrule the guard, and `history`: each checks, asks, instructs, and says what follows."""

import shlex
from collections.abc import Iterator
from fnmatch import fnmatchcase
from typing import NamedTuple, Self

import typer

from throttle_guard.aws import tables
from throttle_guard.context import Context
from throttle_guard.controller import operator
from throttle_guard.core import text, tuning
from throttle_guard.core.durations import DAY, HOUR, MINUTE
from throttle_guard.core.inputs import InputError
from throttle_guard.core.model.events import Author, EventName
from throttle_guard.core.model.mail import DigestEntry
from throttle_guard.core.model.state import TableState
from throttle_guard.core.names import LEDGER_NAME
from throttle_guard.notify import formats
from throttle_guard_cli import times
from throttle_guard_cli.confirmation import confirm
from throttle_guard_cli.connection import Connection
from throttle_guard_cli.declarations import TITLES, declarations
from throttle_guard_cli.failures import CommandError, Exit, no_such_table
from throttle_guard_cli.output import Answer, Json, iso, override_json, progress
from throttle_guard_cli.presence import absence

MOST_MUTED_DAYS = 30
MOST_PAUSED_SECONDS = 30 * DAY
MOST_REASON_CHARACTERS = 200
MOST_EXTENDED_USD = 100_000


def _open(connection: Connection, table: str) -> tuple[Context, TableState]:
    """A mistyped name must not look like success. A deleted table is still known by its state."""
    context = connection.deployed_context()
    state = context.ledger.state(table)
    if not state and not tables.describe(context.aws, table, tables.DEFAULT_QUOTAS).sides:
        raise no_such_table(table, connection)
    return context, state or TableState(table=table)


def _matching(connection: Connection, pattern: str) -> list[str]:
    """The table of that name, or those that a glob matches now. A deleted table counts while it is on the agenda."""
    if "*" not in pattern and "?" not in pattern:
        return [_open(connection, pattern)[1].table]
    context = connection.deployed_context()
    known = {*tables.names(context.aws), *(entry.table for entry in context.ledger.agenda())} - {LEDGER_NAME}
    if names := sorted(name for name in known if fnmatchcase(name, pattern)):
        return names
    line = f"No table matches {pattern} in {connection}. Check its letter case, --region and --profile."
    raise CommandError(line, Exit.NOT_FOUND)


def _whom(names: list[str] | None) -> str:
    if names is None:
        return "all tables"
    return names[0] if len(names) == 1 else f"{text.count(len(names), 'table')} ({', '.join(names)})"


def _author(connection: Connection, reason: str | None) -> Author:
    """A reason is kept to one printable line, so that it cannot pass for a part of the message that carries it."""
    reason = " ".join((reason or "").split())
    if len(reason) > MOST_REASON_CHARACTERS:
        raise InputError(f"--reason: at most {MOST_REASON_CHARACTERS} characters, not {len(reason):,}")
    if unprintable := next((character for character in reason if not character.isprintable()), None):
        raise InputError(f"--reason: leave out {unprintable!a}, which cannot be printed")
    return Author(connection.caller, reason or None)


def _length(words: str, most_seconds: float, most: str) -> float:
    if not MINUTE <= (seconds := times.duration(words, "--for")) <= most_seconds:
        raise InputError(f"--for: at least 1m and at most {most}, not {words.strip()}")
    return seconds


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
    notices = operator.history(_open(connection, table)[0], table, start) if start <= now else []
    _warn_if_absent(connection)
    message = formats.Message(now, connection.account, connection.region, [DigestEntry(table=table, notices=notices)])
    told = formats.for_sns(message, "text").body if notices else f"The guard has recorded nothing about {table}."
    return Answer({"table": table, "notices": [formats.notice_json(table, notice) for notice in notices]}, [told])


def pause(connection: Connection, table: str | None, length: str | None, reason: str | None, yes: bool) -> Answer:
    author, seconds = _author(connection, reason), 0 if length is None else _length(length, MOST_PAUSED_SECONDS, "30d")
    context, names = connection.deployed_context(), _matching(connection, table) if table else None
    whom, is_absent = _whom(names), _warn_if_absent(connection)
    how_long = f", for {text.duration(seconds)}" if seconds else ""
    confirm(f"Pause the guard for {whom} in {connection}{how_long}?", yes)
    for name in names or (None,):
        until = operator.pause(context, name, seconds, author)
    document = {"table": table, "tables": names, "paused": True, "paused_until": iso(until)}
    if is_absent:
        return _only_noted(document, f"the pause for {whom}")
    resume_command = shlex.join(["throttle-guard", "resume", *([table] if table else [])])
    end = f"{text.when(until, context.clock.now())}, or " if until else ""
    lines = [
        f"The guard is paused for {whom}, until {end}`{resume_command}`.",
        "It still diagnoses and sends messages. Raises stay, even past their budget, unless you `restore` them.",
    ]
    return Answer(document, lines)


def resume(connection: Connection, table: str | None, reason: str | None, yes: bool) -> Answer:
    author = _author(connection, reason)
    context, names = connection.deployed_context(), _matching(connection, table) if table else None
    whom, is_absent = _whom(names), _warn_if_absent(connection)
    confirm(f"Resume the guard for {whom} in {connection}?", yes)
    for name in names or (None,):
        operator.resume(context, name, author)
    is_paused = context.ledger.account().paused
    document = {"table": table, "tables": names, "paused": is_paused}
    if is_absent:
        return _only_noted(document, f"the end of the pause for {whom}")
    if is_paused:
        line = f"Resumed {whom}, but the guard is still paused for all tables: run `throttle-guard resume`."
    elif table:
        line = f"The guard acts on {whom} again within a minute."
    else:
        line = "The guard acts on all tables again within a minute, except any paused by name."
    return Answer(document, [line], needs_attention=is_paused)


def mute(connection: Connection, table: str, length: str, reason: str | None, yes: bool) -> Answer:
    if (seconds := times.duration(length, "--for")) > MOST_MUTED_DAYS * DAY:
        raise InputError(f'--for: at most {MOST_MUTED_DAYS}d; to silence a table for good, give it the profile "off"')
    author = _author(connection, reason)
    context, names = connection.deployed_context(), _matching(connection, table)
    whom, is_absent = _whom(names), _warn_if_absent(connection)
    confirm(f"Mute {whom} for {text.duration(seconds)}?" if seconds else f"Unmute {whom}?", yes)
    until = max(operator.mute(context, name, seconds, author) for name in names)
    document = {"table": table, "tables": names, "muted_until": iso(until) if seconds else None}
    if is_absent:
        return _only_noted(document, f"the mute of {whom}" if seconds else f"the end of the mute of {whom}")
    verb = "is" if len(names) == 1 else "are"
    if not seconds:
        return Answer(document, [f"{whom} {verb} no longer muted."])
    lines = [
        f"{whom} {verb} muted until {text.when(until, context.clock.now())}.",
        "The guard still acts, and still pages when a budget has ended, a call fails or a change is left behind.",
    ]
    return Answer(document, lines)


class Extension(NamedTuple):
    usd: float
    usd_per_hour: float
    seconds: float

    @classmethod
    def from_options(cls, usd: float | None, usd_per_hour: float | None, length: str | None) -> Self:
        for option, amount in (("--usd", usd), ("--per-hour", usd_per_hour)):
            if amount is not None and not 0.01 <= amount <= MOST_EXTENDED_USD:
                raise InputError(f"{option}: give an amount from 0.01 to {MOST_EXTENDED_USD}, not {amount:g}")
        if (usd_per_hour is None) != (length is None):
            raise InputError("--per-hour and --for go together, as in --per-hour 25 --for 4h")
        if usd is None and usd_per_hour is None:
            raise InputError("give --per-hour N --for 4h to lift every budget, or --usd N to add to the daily ones")
        return cls(usd or 0, usd_per_hour or 0, 0 if length is None else _length(length, DAY, "24h"))


def extend(connection: Connection, table: str, extension: Extension, reason: str | None, yes: bool) -> Answer:
    author, (usd, usd_per_hour, seconds) = _author(connection, reason), extension
    context, _ = _open(connection, table)
    is_absent = _warn_if_absent(connection)
    more = f"{text.usd(usd + usd_per_hour * seconds / HOUR)} more"
    rate = f", at up to {text.usd(usd_per_hour)} an hour for {text.duration(seconds)}" if usd_per_hour else ""
    confirm(f"Let the guard spend {more} on {table} in {connection}{rate}?", yes)
    total_usd = operator.extend(context, table, usd, usd_per_hour, seconds, author=author)
    state, now = context.ledger.state(table) or TableState(table=table), context.clock.now()
    hourly = state.hourly_extension if state.hourly_extension and state.hourly_extension.until > now else None
    document = {
        "table": table,
        "extended_usd": total_usd,
        "usd_per_hour": hourly.usd_per_hour if hourly else None,
        "until": iso(hourly.until) if hourly else None,
    }
    if is_absent:
        return _only_noted(document, f"{more} for {table}, for the next 24 hours")
    lines = [f"For 24 hours, {table} may spend {more}: {text.usd(total_usd)} over its daily budget in all."]
    if hourly:
        lines.append(
            f"Until {text.when(hourly.until, now)} its hourly budget is {text.usd(hourly.usd_per_hour)}, or its "
            "profile's if that is more, and max_raise_factor does not apply."
        )
    else:
        lines.append("Its hourly budget (max_extra_usd_per_hour) stays as it is; --per-hour lifts that.")
    if state.paused:
        lines.append(f"The guard is paused, and raises nothing until `throttle-guard resume {table}`.")
    if context.ledger.account().paused:
        lines.append("The guard is paused for all tables, and raises nothing until `throttle-guard resume`.")
    return Answer(document, lines)


def restore(connection: Connection, table: str | None, wait: str, reason: str | None, yes: bool) -> Answer:
    author = _author(connection, reason)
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
    confirm(f"{listed}Restore {text.count(len(changed), 'table')} in {connection}, even if that throttles?", yes)
    results = list(progress(operator.restore(context, list(changed), wait_seconds, author), "Restoring", len(changed)))
    lines = [line for result in results for line in _restoration_lines(result)]
    if any(result.left for result in results):
        what_next = "No guard goes on from here, so run it again." if is_absent else "The guard goes on from here."
        lines.append(f"`restore` uses your own rights. {what_next}")
    elif not is_absent:
        lines.append("The guard raises nothing there until the incident ends, or you `throttle-guard resume TABLE`.")
        lines.append(
            f"With no incident or known peak under way, a routine may bring a raise "
            f"in {text.duration(tuning.CLOSE_SECONDS)}. `throttle-guard pause TABLE` prevents that."
        )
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


def keep(connection: Connection, table: str, reason: str | None, yes: bool) -> Answer:
    author = _author(connection, reason)
    context, state = _open(connection, table)
    _warn_if_absent(connection)
    kept = []
    if overrides := operator.unrestored(state):
        confirm(f"{table}: {text.overrides(overrides)}\nKeep this for good, outside the guard's budgets?", yes)
        kept = operator.keep(context, table, author)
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

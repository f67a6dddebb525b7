"""The tables that an instruction is for, and whether a guard is there to follow it."""

from fnmatch import fnmatchcase

import typer

from throttle_guard.aws import tables
from throttle_guard.context import Context
from throttle_guard.core import text
from throttle_guard.core.model.state import TableState
from throttle_guard.names import LEDGER_NAME
from throttle_guard_cli.connection import Connection
from throttle_guard_cli.failures import CommandError, Exit, no_such_table
from throttle_guard_cli.output import Answer, Json
from throttle_guard_cli.presence import absence


def whom(names: list[str] | None) -> str:
    if names is None:
        return "all tables"
    return names[0] if len(names) == 1 else f"{text.count(len(names), 'table')} ({', '.join(names)})"


def open_table(connection: Connection, table: str) -> tuple[Context, TableState]:
    """The deployed context and the table's state. Raises if neither DynamoDB nor the ledger knows the table."""
    context = connection.deployed_context()
    state = context.ledger.state(table)
    if not state and not tables.describe(context.aws, table, tables.DEFAULT_QUOTAS).sides:
        raise no_such_table(table, connection)
    return context, state or TableState(table=table)


def is_glob(pattern: str) -> bool:
    return "*" in pattern or "?" in pattern


def no_match(pattern: str, place: object) -> CommandError:
    if not is_glob(pattern):
        return no_such_table(pattern, place)
    line = f"No table matches {pattern} in {place}. Check its letter case, --region and --profile."
    return CommandError(line, Exit.NOT_FOUND)


def matching(connection: Connection, pattern: str) -> list[str]:
    """The named table, or the tables that a glob matches now. A deleted table counts while it is on the agenda."""
    if not is_glob(pattern):
        return [open_table(connection, pattern)[1].table]
    context = connection.deployed_context()
    known = {*tables.names(context.aws), *(entry.table for entry in context.ledger.agenda())} - {LEDGER_NAME}
    if names := sorted(name for name in known if fnmatchcase(name, pattern)):
        return names
    raise no_match(pattern, connection)


def warn_if_absent(connection: Connection) -> bool:
    """Returns whether no guard is running, and if so warns on standard error. Call it before asking any question."""
    reason = absence(connection, connection.deployed_context().ledger.account())
    if reason:
        typer.echo(reason, err=True)
    return reason is not None


def only_noted(document: Json, instruction: str) -> Answer:
    """The answer when no guard is running. The instruction is still saved, so that a new guard cannot miss a pause."""
    line = f"The ledger has noted {instruction}. That has no effect until a guard runs; see `throttle-guard status`."
    return Answer(document, [line], needs_attention=True)

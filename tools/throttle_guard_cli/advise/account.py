"""Advises on the tables of one account and Region. An unreadable table is listed as such, and stops no other table."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase

from throttle_guard.aws import tables
from throttle_guard.aws.errors import AwsError
from throttle_guard.core.durations import DAY, MINUTE
from throttle_guard.core.model.table import Table
from throttle_guard.ledger.store import NewerFormatError
from throttle_guard.names import LEDGER_NAME
from throttle_guard_cli import fleet
from throttle_guard_cli.advise import first_pass, history, verdict
from throttle_guard_cli.advise.first_pass import Outline
from throttle_guard_cli.advise.history import History
from throttle_guard_cli.advise.model import AccountAdvice, Advice, Question, Verdict, in_order
from throttle_guard_cli.connection import Connection
from throttle_guard_cli.failures import CommandError
from throttle_guard_cli.inspection import Inspector, inspector
from throttle_guard_cli.targets import is_glob
from throttle_guard_cli.threads import for_each

RESERVED = "With `[prices] reserved` no table leaves provisioned, and less capacity saves only what is not reserved."


def advise(connection: Connection, question: Question) -> AccountAdvice:
    guard, pattern = inspector(connection, question.config), question.pattern or "*"
    aws, end = guard.context.aws, connection.clock.now() // MINUTE * MINUTE
    start, quotas = end - question.days * DAY, guard.context.account_reader.quotas(end)
    is_one = not is_glob(pattern)
    names = (
        [pattern]
        if is_one
        else [name for name in tables.names(aws) if fnmatchcase(name, pattern) and name != LEDGER_NAME]
    )
    found, unreadable = fleet.describe(aws, names, quotas)
    found = [table for table in found if table.status != "DELETING"]
    gone = set(names) - {table.name for table in found} - unreadable.keys()
    lines = [Advice(name, Verdict.DELETED) for name in gone if not is_one]
    lines += [_unreadable(name, error) for name, error in unreadable.items()]

    outlines, metrics_read = first_pass.read(aws, found, start, end)
    raised = _changed_tables(guard)
    busy = []
    for outline in outlines:
        is_wanted = is_one or outline.table.name in raised
        if advice := None if is_wanted else first_pass.rough_advice(outline, guard.context.config.prices):
            lines.append(advice)
        else:
            busy.append(outline)
    for advice, count in for_each(lambda outline: _backtest(guard, outline, question), busy, "Backtesting"):
        lines.append(advice)
        metrics_read += count
    if any(units > 0 for each in lines for units in each.added_units.values()):  # every table counts against the quota
        found += fleet.describe(aws, sorted(set(tables.names(aws)) - set(names)), quotas)[0]
    notes = [
        *guard.notes,
        *([RESERVED] if guard.context.config.prices.reserved else ()),
        *_over_the_quota(found, lines, quotas),
    ]
    return AccountAdvice(connection.place, start, end, sorted(lines, key=in_order), metrics_read, notes)


def _changed_tables(guard: Inspector) -> set[str]:
    """The names of the tables on which the guard has a change in place."""
    try:
        return {each.table for each in guard.context.ledger.agenda() if each.outstanding} if guard.has_ledger else set()
    except (AwsError, NewerFormatError):  # a missed raise only overstates the cost, unless it is a mode switch
        return set()


def history_and_advice(guard: Inspector, name: str, days: int) -> tuple[History, Advice]:
    """One table's history and advice, for `keep`."""
    inspection = guard.inspect(guard.state(name))
    end = inspection.snapshot.now // MINUTE * MINUTE
    [outline], _ = first_pass.read(guard.context.aws, [inspection.snapshot.table], end - days * DAY, end)
    past = history.read(inspection, outline, days)
    return past, verdict.advise(past, has_hook=False)


def _backtest(guard: Inspector, outline: Outline, question: Question) -> tuple[Advice, int]:
    """The table's advice, and how many metrics were read for it."""
    name = outline.table.name
    try:
        past = history.read(guard.inspect(guard.state(name)), outline, question.days)
        return verdict.advise(past, question.has_hook), sum(each.metrics_read for each in past.replicas)
    except CommandError:  # there is no such table any more
        return Advice(name, Verdict.DELETED), 0
    except (AwsError, NewerFormatError) as error:
        return replace(_unreadable(name, error), mode=outline.table.mode), 0


def _unreadable(name: str, error: AwsError | NewerFormatError) -> Advice:
    return Advice(name, Verdict.UNREADABLE, notes=[error.explanation if isinstance(error, AwsError) else str(error)])


def _over_the_quota(found: Sequence[Table], advice: Sequence[Advice], quotas: tables.Quotas) -> Iterator[str]:
    for direction, quota in quotas.items():
        added_units = sum(each.added_units.get(direction, 0) for each in advice)
        units = sum(table.committed_units(direction) for table in found) + added_units
        if added_units > 0 and units > quota.account_units:
            yield (
                f"As advised, the account would have up to {units:,.0f} provisioned {direction} units, and its "
                f"quota is {quota.account_units:,}. Ask Service Quotas for more first."
            )

"""Reads many tables at once, for the commands that look at a whole account."""

from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

from throttle_guard.aws import metrics, scaling, tables
from throttle_guard.aws.account import AccountReader
from throttle_guard.aws.clients import Clients
from throttle_guard.aws.errors import AwsError
from throttle_guard.core.durations import MINUTE
from throttle_guard.core.model.table import Side, Table
from throttle_guard_cli.threads import for_each

Result = TypeVar("Result")


def read_each(
    names: Sequence[str], read: Callable[[str], Result], description: str
) -> tuple[dict[str, Result], dict[str, AwsError]]:
    """The results and the errors of `read`, each by table. One table's error does not stop the others."""

    def attempt(name: str) -> Result | AwsError:
        try:
            return read(name)
        except AwsError as error:
            return error

    results = dict(zip(names, for_each(attempt, names, description), strict=True))
    found = {name: result for name, result in results.items() if not isinstance(result, AwsError)}
    return found, {name: result for name, result in results.items() if isinstance(result, AwsError)}


def describe(aws: Clients, names: Sequence[str], quotas: tables.Quotas) -> tuple[list[Table], dict[str, AwsError]]:
    """The existing tables, with scaling bounds but no policies, and the errors by table. Raises if none can be read."""
    reader = AccountReader(aws)

    def read(name: str) -> Table:
        table = tables.describe(aws, name, quotas)
        # A legacy global table needs a NEW_AND_OLD_IMAGES stream, so other tables need no DescribeGlobalTable call.
        return reader.with_legacy_replicas(table) if table.streams_both_images else table

    described, unreadable = read_each(names, read, "Reading tables")
    if unreadable and not described:
        raise next(iter(unreadable.values()))
    found = [table for table in described.values() if table.exists]
    provisioned = scaling.with_bounds(aws, [table for table in found if not table.on_demand])
    return [table for table in found if table.on_demand] + provisioned, unreadable


def queries(
    sides: Iterable[tuple[Table, Side]], period: int, capacity_stat: str
) -> dict[tuple[str, Side, str], metrics.Query]:
    """Each side's queries for its "units", its "throttles" and, under auto scaling, its "capacity"."""
    found = {}
    for table, side in sides:
        name = table.name
        found[name, side, "units"] = metrics.consumed(name, side, period=period)
        found[name, side, "throttles"] = metrics.throttled(name, side, period=period)
        if table.sides[side].is_scaled:
            found[name, side, "capacity"] = metrics.provisioned(name, side, capacity_stat, max(period, 5 * MINUTE))
    return found

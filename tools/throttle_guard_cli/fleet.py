"""Reads many tables at once, for the commands that look at a whole account."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from throttle_guard.aws import scaling, tables
from throttle_guard.aws.account import AccountReader
from throttle_guard.aws.clients import Clients
from throttle_guard.aws.errors import AwsError
from throttle_guard.core.model.table import Table
from throttle_guard_cli.threads import for_each

Result = TypeVar("Result")


def read_each(
    names: Sequence[str], read: Callable[[str], Result], description: str
) -> tuple[dict[str, Result], dict[str, AwsError]]:
    """What was read, and what could not be, by table. One table with a strict policy of its own spoils no other."""

    def attempt(name: str) -> Result | AwsError:
        try:
            return read(name)
        except AwsError as error:
            return error

    results = dict(zip(names, for_each(attempt, names, description), strict=True))
    found = {name: result for name, result in results.items() if not isinstance(result, AwsError)}
    return found, {name: result for name, result in results.items() if isinstance(result, AwsError)}


def describe(aws: Clients, names: Sequence[str], quotas: tables.Quotas) -> tuple[list[Table], dict[str, AwsError]]:
    """The tables that still exist, with their scaling bounds but not their policies. Fails if none can be read."""
    reader = AccountReader(aws)

    def read(name: str) -> Table:
        table = tables.describe(aws, name, quotas)
        # A legacy global table replicates through such a stream, so the others are spared a second call.
        return reader.with_legacy_replicas(table) if table.streams_both_images else table

    described, unreadable = read_each(names, read, "Reading tables")
    if unreadable and not described:
        raise next(iter(unreadable.values()))
    found = [table for table in described.values() if table.exists]
    provisioned = scaling.with_bounds(aws, [table for table in found if not table.on_demand])
    return [table for table in found if table.on_demand] + provisioned, unreadable

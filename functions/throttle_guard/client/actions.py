"""Splits any item operation into single requests, each with the table or index that it goes to."""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import Any, NamedTuple

Json = dict[str, Any]

READS = {"GetItem", "Query", "Scan", "BatchGetItem", "TransactGetItems"}
WRITES = {"PutItem", "UpdateItem", "DeleteItem", "BatchWriteItem", "TransactWriteItems"}
OPERATIONS = {*READS, *WRITES, "ExecuteStatement", "BatchExecuteStatement", "ExecuteTransaction"}

_STATEMENT = re.compile(
    r"""\s*(?:(?P<select>SELECT)\b(?:"[^"]*"|[^"'])*?\bFROM|INSERT\s+INTO|UPDATE|DELETE\s+FROM)\s+"""
    r"""(?P<table>"[^"]+"|\w+)(?:\.(?P<index>"[^"]+"|\w+))?""",
    re.IGNORECASE,
)


class Side(NamedTuple):
    """The reads, or the writes, of a table or index. `table` is as the application gave it: a name or an ARN."""

    table: str
    index_name: str | None
    direction: str


class Action(NamedTuple):
    """A single request, or one item of a batch or transaction."""

    side: Side
    request: Json


def actions_of(operation: str, params: Json) -> list[Action]:
    return locate(operation, single_requests(params))


def locate(operation: str, requests: Iterable[Json]) -> list[Action]:
    return [Action(side, request) for request in requests if (side := _side_of(operation, request))]


def count_by_side(operation: str, params: Json) -> dict[Side, int]:
    """How many single requests go to each side. This runs for every successful call, so it avoids splitting calls."""
    direction = "read" if operation in READS else "write"
    if "TableName" in params:
        return {Side(params["TableName"], params.get("IndexName"), direction): 1}
    if "RequestItems" in params:
        return {
            Side(table, None, direction): len(batch["Keys"] if direction == "read" else batch)
            for table, batch in params["RequestItems"].items()
        }
    counts: dict[Side, int] = {}
    for request in single_requests(params):
        if side := _side_of(operation, request):
            counts[side] = counts.get(side, 0) + 1
    return counts


def _side_of(operation: str, request: Json) -> Side | None:
    if "TableName" in request:
        return Side(request["TableName"], request.get("IndexName"), "read" if operation in READS else "write")
    return _side_of_statement(request["Statement"])


@lru_cache(maxsize=256)
def _side_of_statement(statement: str) -> Side | None:
    if match := _STATEMENT.match(statement):
        index = match["index"] and match["index"].strip('"')
        return Side(match["table"].strip('"'), index, "read" if match["select"] else "write")
    return None


def single_requests(params: Json) -> list[Json]:
    """Split any call into single requests, in order, each with a TableName or a Statement."""
    if "RequestItems" in params:
        return [
            {"TableName": table, **request}
            for table, batch in params["RequestItems"].items()
            for request in _batch_requests(batch)
        ]
    if "TransactItems" in params:
        return _unwrap(params["TransactItems"])
    return list(params.get("Statements") or params.get("TransactStatements") or [params])


def _batch_requests(batch: Any) -> list[Json]:
    """One table's part of a batch: the keys of a BatchGetItem, or the puts and deletes of a BatchWriteItem."""
    if "Keys" in batch:
        return [{"Key": key} for key in batch["Keys"]]
    return _unwrap(batch)


def _unwrap(requests: list[Json]) -> list[Json]:
    """Drop the outer key of {"Put": ...}, {"DeleteRequest": ...} and their like."""
    return [inner for request in requests for inner in request.values()]

"""Reads one DynamoDB response, with its request, as throttles. Keys and items go no further than this module."""

import json
import math
import re
import time
from collections import OrderedDict, defaultdict
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

Json = dict[str, Any]

OPERATIONS = (
    *("GetItem", "Query", "Scan", "BatchGetItem", "TransactGetItems"),
    *("PutItem", "UpdateItem", "DeleteItem", "BatchWriteItem", "TransactWriteItems"),
    *("ExecuteStatement", "BatchExecuteStatement", "ExecuteTransaction"),
)
_READS = {"GetItem", "Query", "Scan", "BatchGetItem", "TransactGetItems"}
_REQUEST_CODES = {"ProvisionedThroughputExceededException", "RequestLimitExceeded", "ThrottlingException"}
_ITEM_CODES = {"ProvisionedThroughputExceeded", "RequestLimitExceeded", "ThrottlingError"}

_REASON = re.compile(r"(?:Table|Index)(Read|Write)\w+")
_RESOURCE = re.compile(r"(?P<table_arn>arn:[^/]+:table/(?P<table>[^/]+))(?:/index/(?P<index>[^/]+))?")
_STATEMENT = re.compile(
    r"""\s*(?:(?P<select>SELECT)\b(?:"[^"]*"|[^"'])*?\bFROM|INSERT\s+INTO|UPDATE|DELETE\s+FROM)\s+"""
    r"""(?P<table>"[^"]+"|\w+)(?:\.(?P<index>"[^"]+"|\w+))?""",
    re.IGNORECASE,
)

WRITE_UNIT_BYTES = 1024
# BatchGetItem also leaves keys unprocessed at 1 MB from a partition, and the item that did not fit may be 400 KB.
MAYBE_FULL_RESPONSE_BYTES = 600_000
RESEND_WITHIN_SECONDS = 30
MAX_REMEMBERED_ITEMS = 10_000


class Throttle(NamedTuple):
    """The arguments of `Tally.count`. `table` is as the application gave it: a name or an ARN."""

    table: str
    index_name: str | None
    direction: str
    reason: str | None
    requests: float
    attempts: float
    units: float


class _Side(NamedTuple):
    table: str
    index_name: str | None
    direction: str


class _Action(NamedTuple):
    """A single request, or one item of a batch or transaction."""

    side: _Side
    request: Json


class RefusedItems:
    """Hashes of the batch items that were refused lately, since `batch_writer` resends them in a new call.

    Threads share this without a lock, so that a fork cannot leave one held: each step is one atomic operation.
    """

    def __init__(self) -> None:
        self._refused_at: OrderedDict[int, float] = OrderedDict()

    def newly_refused(self, sent: list[_Action], refused: list[_Action]) -> list[_Action]:
        """Those of the `refused` items that were not being resent. It remembers all of them for next time."""
        now = time.time()
        resent = {key for key in map(_hash, sent) if now - self._refused_at.pop(key, 0) < RESEND_WITHIN_SECONDS}
        by_hash = {_hash(action): action for action in refused}
        self._refused_at.update(dict.fromkeys(by_hash, now))
        while len(self._refused_at) > MAX_REMEMBERED_ITEMS:
            self._refused_at.popitem(last=False)
        return [action for key, action in by_hash.items() if key not in resent]


class Call:
    """One call of the application, across the attempts that botocore makes for it."""

    def __init__(self, operation: str, params: Json, refused_items: RefusedItems) -> None:
        self._operation = operation
        self._params = params
        self._refused_items = refused_items
        self._counted: set[_Side] = set()

    def throttles(self, response: Json, response_bytes: int) -> list[Throttle]:
        """What one attempt's response says was throttled, once for each table or index."""
        refused = self._refused(response, response_bytes)
        if not refused:
            return []
        is_batch = "RequestItems" in self._params
        first = self._refused_items.newly_refused(self._actions(self._params), refused) if is_batch else refused
        # A transaction reads or writes everything twice.
        factor = 2 if "Transact" in self._operation else 1
        first_by_table, throttles = _by_table(first), []
        for table_side, actions in _by_table(refused).items():
            units = factor * sum(map(_units, actions)) / len(actions)
            for side, reason in _blame(table_side, actions, response).items():
                requests = 0 if side in self._counted and not is_batch else len(first_by_table[table_side])
                self._counted.add(side)
                throttles.append(Throttle(*side, reason, requests, len(actions), units))
        return throttles

    def _refused(self, response: Json, response_bytes: int) -> list[_Action]:
        if response.get("Error", {}).get("Code") in _REQUEST_CODES:
            return self._actions(self._params)
        if items := response.get("UnprocessedItems"):
            return self._actions({"RequestItems": items})
        if (keys := response.get("UnprocessedKeys")) and response_bytes < MAYBE_FULL_RESPONSE_BYTES:
            return self._actions({"RequestItems": keys})
        if self._operation == "BatchExecuteStatement":
            outcomes = [result.get("Error", {}) for result in response.get("Responses", ())]
        else:
            outcomes = response.get("CancellationReasons", ())
        if places := [place for place, outcome in enumerate(outcomes) if outcome.get("Code") in _ITEM_CODES]:
            requests = _requests(self._params)
            return list(self._locate(requests[place] for place in places))
        return []

    def _actions(self, params: Json) -> list[_Action]:
        return list(self._locate(_requests(params)))

    def _locate(self, requests: Iterable[Json]) -> Iterator[_Action]:
        for request in requests:
            if "TableName" in request:
                direction = "read" if self._operation in _READS else "write"
                yield _Action(_Side(request["TableName"], request.get("IndexName"), direction), request)
            elif match := _STATEMENT.match(request["Statement"]):
                index = match["index"] and match["index"].strip('"')
                yield _Action(_Side(match["table"].strip('"'), index, "read" if match["select"] else "write"), request)


def _requests(params: Json) -> list[Json]:
    """Spell out any call as single requests, in order, each with a TableName or a Statement."""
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


def _by_table(actions: list[_Action]) -> defaultdict[_Side, list[_Action]]:
    groups = defaultdict(list)
    for action in actions:
        groups[action.side._replace(index_name=None)].append(action)
    return groups


def _blame(table_side: _Side, actions: list[_Action], response: Json) -> dict[_Side, str | None]:
    """The table and indexes that refused one table's actions, each with one reason."""
    # ThrottlingException starts this key with a small letter, and the other two errors with a capital.
    entries = response.get("ThrottlingReasons") or response.get("throttlingReasons") or ()
    understood = [
        (reason, resource)
        for entry in entries
        if (reason := _REASON.fullmatch(entry.get("reason", "")))
        and (resource := _RESOURCE.fullmatch(entry.get("resource", "")))
    ]
    if not understood:
        return {actions[0].side: None}
    blamed: dict[_Side, str | None] = {}
    # Of several reasons, the one to keep is a limit that the owner set, as only that can be raised at once.
    for reason, resource in sorted(understood, key=lambda pair: not re.search("Provisioned|MaxOnDemand", pair[0][0])):
        if table_side.table in (resource["table"], resource["table_arn"]):
            blamed.setdefault(_Side(table_side.table, resource["index"], reason[1].lower()), reason[0])
    return blamed


def _hash(action: _Action) -> int:
    return hash(json.dumps(action.request, sort_keys=True, default=repr))


def _units(action: _Action) -> int:
    """The units of one request: exact for a put, a lower bound for an update or a delete, and 1 for a read."""
    request = action.request
    if action.side.direction == "read":
        return 1
    values = [*request.get("Parameters", ())]
    if "UpdateExpression" in request:
        values += request.get("ExpressionAttributeValues", {}).values()
    size_bytes = _attributes_bytes(request.get("Item") or request.get("Key", {})) + sum(map(_value_bytes, values))
    return max(1, math.ceil(size_bytes / WRITE_UNIT_BYTES))


def _attributes_bytes(attributes: Json) -> int:
    return sum(len(name.encode()) + _value_bytes(value) for name, value in attributes.items())


def _value_bytes(value: Json) -> int:
    """The size that DynamoDB bills, which can be a small part of the JSON's."""
    [(kind, content)] = value.items()
    match kind:
        case "S" | "B":
            return len(content.encode() if isinstance(content, str) else content)
        case "N":
            return 1 + (len(content) + 1) // 2
        case "SS" | "BS" | "NS":
            return sum(_value_bytes({kind[0]: member}) for member in content)
        case "L":
            return 3 + len(content) + sum(map(_value_bytes, content))
        case "M":
            return 3 + len(content) + _attributes_bytes(content)
    return 1

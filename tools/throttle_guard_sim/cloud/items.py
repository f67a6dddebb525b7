"""Tables that really hold items, such as the guard's ledger. Keys are strings, and other attributes may be numbers.

It does only what the ledger needs. tests/sim/test_items.py holds it to the answers of moto, which is far slower.
"""

import re
from collections import defaultdict
from collections.abc import Iterable
from decimal import Decimal
from functools import partial
from threading import Lock

from botocore import xform_name

from throttle_guard_sim.cloud.account import Json, RefusedError
from throttle_guard_sim.cloud.expressions import attribute_name, condition

MOST_ITEM_BYTES = 400 * 1024
MOST_PAGE_BYTES = 1_000_000
_WRITE_FIELDS = {"TableName", "ConditionExpression", "ExpressionAttributeNames", "ExpressionAttributeValues"}
FIELDS = {  # that are simulated, by operation
    "GetItem": {"TableName", "Key", "ConsistentRead"},
    "PutItem": {*_WRITE_FIELDS, "Item"},
    "UpdateItem": {*_WRITE_FIELDS, "Key", "UpdateExpression", "ReturnValues"},
    "DeleteItem": {*_WRITE_FIELDS, "Key"},
    "Query": {"TableName", "IndexName", "KeyConditionExpression", "FilterExpression", "ExpressionAttributeValues"}
    | {"ConsistentRead", "ExclusiveStartKey"},
    "Scan": {"TableName"},
}
_KEY_CONDITION = re.compile(r"(\w+) = (:\w+)(?: AND (\w+) BETWEEN (:\w+) AND (:\w+))?")
_ASSIGNMENTS = re.compile(r"SET #?\w+ = :\w+(, #?\w+ = :\w+)*")
_PLACEHOLDER = re.compile(r"[#:]\w+")
_invalid = partial(RefusedError, "ValidationException")


class ItemStore:
    def __init__(self) -> None:
        self._tables: dict[str, _Table] = {}
        self._lock = Lock()  # a command may call from several threads

    def create_table(self, definition: Json) -> None:
        self._tables[definition["TableName"]] = _Table(definition)

    def can_answer(self, operation: str, request: Json) -> bool:
        """GetItem is answered for a missing table too, where it fails as AWS does."""
        return operation == "GetItem" or (operation in FIELDS and request["TableName"] in self._tables)

    def answer(self, operation: str, request: Json) -> Json:
        if unknown := request.keys() - FIELDS[operation]:
            raise NotImplementedError(f"{operation} with {', '.join(unknown)} is not simulated")
        if request["TableName"] not in self._tables:
            raise RefusedError("ResourceNotFoundException", "Requested resource not found")
        _check_placeholders(request)
        with self._lock:
            reply: Json = getattr(self._tables[request["TableName"]], xform_name(operation))(request)
            return reply


class _Index:
    """Items by a partition key and a sort key. The table's own keys are one such index."""

    def __init__(self, definition: Json, table_keys: Iterable[str] = ()) -> None:
        own_keys = self.partition_key, self.sort_key = [key["AttributeName"] for key in definition["KeySchema"]]
        self.keys = list(dict.fromkeys([*own_keys, *table_keys]))
        projection = definition.get("Projection", {"ProjectionType": "ALL"})
        self._shown = (
            None if projection["ProjectionType"] == "ALL" else {*self.keys, *projection.get("NonKeyAttributes", ())}
        )
        self.partitions: defaultdict[str, dict[tuple[str, ...], Json]] = defaultdict(dict)  # each by `place_of`

    def place_of(self, item: Json) -> tuple[str, ...]:
        """What an item is sorted by within its partition."""
        return tuple([item[name]["S"] for name in self.keys[1:]])

    def replace(self, old: Json, new: Json) -> None:
        """An item that lacks a key is not in the index."""
        if all(name in old for name in self.keys):
            del self.partitions[old[self.partition_key]["S"]][self.place_of(old)]
        if all(name in new for name in self.keys):
            shown = {name: value for name, value in new.items() if not self._shown or name in self._shown}
            self.partitions[new[self.partition_key]["S"]][self.place_of(new)] = shown


class _Table:
    """Each public method is the operation of the same name. An empty item stands for none."""

    def __init__(self, definition: Json) -> None:
        self._own = _Index(definition)
        self._indexes = {None: self._own} | {
            index["IndexName"]: _Index(index, self._own.keys) for index in definition.get("GlobalSecondaryIndexes", ())
        }

    def get_item(self, request: Json) -> Json:
        item = self._stored(request["Key"])
        return {"Item": _copy(item)} if item else {}

    def put_item(self, request: Json) -> Json:
        key = {name: value for name, value in request["Item"].items() if name in self._own.keys}
        self._write(request, self._stored(key), request["Item"])
        return {}

    def update_item(self, request: Json) -> Json:
        if not _ASSIGNMENTS.fullmatch(request["UpdateExpression"]) or request.get("ReturnValues") != "ALL_NEW":
            raise NotImplementedError("An UpdateItem other than a plain SET that returns ALL_NEW is not simulated")
        pairs = (each.split(" = ") for each in request["UpdateExpression"].removeprefix("SET ").split(", "))
        assigned = {attribute_name(word, request): request["ExpressionAttributeValues"][value] for word, value in pairs}
        old = self._stored(request["Key"])
        new = (old or request["Key"]) | assigned
        self._write(request, old, new)
        return {"Attributes": _copy(new)}

    def delete_item(self, request: Json) -> Json:
        self._write(request, self._stored(request["Key"]), {})
        return {}

    def query(self, request: Json) -> Json:
        index = self._indexes.get(request.get("IndexName"))
        if not index or (index is not self._own and request.get("ConsistentRead")):
            raise _invalid("There is no such index, or it cannot be read consistently")
        matches = _matches(index, request)
        page, size = [], 0
        for item in matches:
            if (size := size + _bytes(item)) > MOST_PAGE_BYTES:
                break
            page.append(_copy(item))
        more = {"LastEvaluatedKey": {name: page[-1][name] for name in index.keys}} if len(page) < len(matches) else {}
        items = [item for item in page if _meets(item, request, "FilterExpression")]
        return {"Items": items, "Count": len(items), "ScannedCount": len(page)} | more

    def scan(self, request: Json) -> Json:
        """For tests to look inside, so it has no pages."""
        return {"Items": [_copy(item) for items in self._own.partitions.values() for item in items.values()]}

    def _stored(self, key: Json) -> Json:
        if key.keys() != set(self._own.keys) or not all(value.get("S") for value in key.values()):
            raise _invalid("The provided key element does not match the schema")
        return self._own.partitions[key[self._own.partition_key]["S"]].get(self._own.place_of(key), {})

    def _write(self, request: Json, old: Json, new: Json) -> None:
        if _bytes(new) > MOST_ITEM_BYTES:
            raise _invalid("Item size has exceeded the maximum allowed size")
        if not all(new[name].get("S") for index in self._indexes.values() for name in index.keys if name in new):
            raise _invalid("The key of an index has to be a string that is not empty")
        if not _meets(old, request, "ConditionExpression"):
            raise RefusedError("ConditionalCheckFailedException", "The conditional request failed")
        for index in self._indexes.values():
            index.replace(old, _copy(new))


def _matches(index: _Index, request: Json) -> list[Json]:
    """The items within a query's key condition, in order, from where its last page ended."""
    if not (found := _KEY_CONDITION.fullmatch(request["KeyConditionExpression"])):
        raise NotImplementedError(f"The expression {request['KeyConditionExpression']} is not simulated")
    partition_key, partition, sort_key, first, last = found.groups()
    if partition_key != index.partition_key or sort_key not in (None, index.sort_key):
        raise _invalid("Query condition missed key schema element")
    values = {name: value.get("S") for name, value in request["ExpressionAttributeValues"].items()}
    items = index.partitions[values[partition]]
    places = [place for place in items if not sort_key or values[first] <= place[0] <= values[last]]
    after = index.place_of(request["ExclusiveStartKey"]) if "ExclusiveStartKey" in request else ()
    return [items[place] for place in sorted(places) if place > after]


def _meets(item: Json, request: Json, field: str) -> bool:
    return field not in request or condition(request[field])(item, request)


def _check_placeholders(request: Json) -> None:
    used = _PLACEHOLDER.findall(" ".join([text for field, text in request.items() if field.endswith("Expression")]))
    given = {*request.get("ExpressionAttributeNames", ()), *request.get("ExpressionAttributeValues", ())}
    if unmatched := given.symmetric_difference(used):
        raise _invalid(f"Not both defined and used in an expression: {', '.join(sorted(unmatched))}")


def _bytes(item: Json) -> int:
    size = 0
    for name, value in item.items():
        if "N" in value and not Decimal(value["N"]).is_finite():
            raise _invalid(f"The parameter cannot be converted to a numeric value: {value['N']}")
        if "S" not in value and "N" not in value:
            raise NotImplementedError(f"The type of the attribute {name} is not simulated")
        size += len(name) + len(value.get("N") or value["S"].encode())
    return size


def _copy(item: Json) -> Json:
    return {name: dict(value) for name, value in item.items()}

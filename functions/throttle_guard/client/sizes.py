"""Estimates the capacity units of requests, without asking DynamoDB for anything more than the application does.

https://docs.aws.amazon.com/amazondynamodb/latest/developerguide/read-write-operations.html
"""

import math

from throttle_guard.client.actions import Json, Side, count_by_side

WRITE_UNIT_BYTES = 1024
READ_UNIT_BYTES = 4096
MAX_READ_BYTES = 1024 * 1024  # a Query or a Scan stops once it has read this much
SMALL_ITEM_BYTES = 100  # assumed for items that were read, if none of them was returned
WRAPPING_BYTES = len('"":{"S":""},')  # what JSON adds to each value, and DynamoDB does not bill
ESCAPE_BYTES = 3  # what JSON adds to each escaped character, roughly
SAMPLE_BYTES = 512
RECENT_READS = 8  # the moving average gives the latest read a weight of 1 / RECENT_READS
MAX_REMEMBERED_SIZES = 1000


class ReadSizes:
    """What a read has cost lately, by table or index and operation, since a refused read does not show its size.

    Threads share this without a lock. If two of them note a read at once, one of the reads is left out.
    """

    def __init__(self) -> None:
        self._units: dict[tuple[Side, str], float] = {}

    def note(self, side: Side, operation: str, units: float) -> None:
        usual = self._units.get((side, operation))
        if usual is None and len(self._units) >= MAX_REMEMBERED_SIZES:
            self._units.clear()
        self._units[side, operation] = units if usual is None else usual + (units - usual) / RECENT_READS

    def units(self, side: Side, operation: str) -> float:
        """The usual units of one request, or of one key of a batch. Until a read succeeds, reads are assumed small."""
        return self._units.get((side, operation)) or transaction_factor(operation)


def transaction_factor(operation: str) -> int:
    """A transaction reads or writes everything twice."""
    return 2 if "Transact" in operation else 1


def served_read_units(operation: str, params: Json, response: Json, body: bytes) -> dict[Side, float]:
    """What each read of a successful call cost, on average, by side."""
    if "TableName" in params:  # the usual case, which is kept short
        side = Side(params["TableName"], params.get("IndexName"), "read")
        return {side: _units_each(operation, params, response, side, 1, _bytes_read(params, response, body))}
    if "Statements" in params and any("Error" in result for result in response.get("Responses", ())):
        return {}
    unprocessed = count_by_side(operation, {"RequestItems": response.get("UnprocessedKeys", {})})
    served = {
        side: count - unprocessed.get(side, 0)
        for side, count in count_by_side(operation, params).items()
        if side.direction == "read" and count > unprocessed.get(side, 0)
    }
    bytes_each = _bytes_read(params, response, body) / sum(served.values()) if served else 0
    return {side: _units_each(operation, params, response, side, count, bytes_each) for side, count in served.items()}


def _units_each(operation: str, params: Json, response: Json, side: Side, count: int, bytes_each: float) -> float:
    if "ConsumedCapacity" in response and (units := _consumed_units(response["ConsumedCapacity"], side)):
        return units / count
    return (math.ceil(bytes_each / READ_UNIT_BYTES) or 1) * _units_per_block(operation, params, side)


def _consumed_units(consumed: Json | list[Json], side: Side) -> float:
    """DynamoDB's own figure, which is there only if the application asked for it."""
    if isinstance(consumed, dict):
        return float(consumed.get("CapacityUnits", 0))
    return sum(each.get("CapacityUnits", 0) for each in consumed if each.get("TableName") == side.table)


def _units_per_block(operation: str, params: Json, side: Side) -> float:
    if "Transact" in operation:
        return 2
    if "RequestItems" in params:
        params = params["RequestItems"][side.table]
    elif "Statements" in params:
        params = params["Statements"][0]
    return 1 if params.get("ConsistentRead") else 0.5


def _bytes_read(params: Json, response: Json, body: bytes) -> float:
    """Estimate the bytes that a read is billed for. With a filter or a projection, that can far exceed the response."""
    if "Key" in params and len(body) <= READ_UNIT_BYTES:
        return len(body)  # one block, whatever part of it is billed
    returned = len(response.get("Items", ()))
    scanned = response.get("ScannedCount", returned)
    if "LastEvaluatedKey" in response and "ScannedCount" in response and scanned < params.get("Limit", math.inf):
        return MAX_READ_BYTES
    if not scanned:  # not a Query or a Scan, or an empty one
        return _billed_bytes(body)
    return min(MAX_READ_BYTES, scanned * (_billed_bytes(body) / returned if returned else SMALL_ITEM_BYTES))


def _billed_bytes(body: bytes) -> float:
    """Estimate the billed size of the items in a JSON body. Only the start is sampled, so a large body is no slower."""
    sample = body[:SAMPLE_BYTES]
    # A brace closes each value. Searching for one byte is much quicker than for two.
    unbilled = sample.count(b"}") * WRAPPING_BYTES + sample.count(b"\\") * ESCAPE_BYTES
    return len(body) * max(0.1, 1 - unbilled / len(sample)) if body else 0


def mean_write_units(operation: str, body: bytes, writes: int) -> int:
    """The units of each write in a request, from its size. This is rougher than `write_units`, and much quicker."""
    is_small = len(body) <= writes * WRITE_UNIT_BYTES
    blocks = 1 if is_small else math.ceil(_billed_bytes(body) / writes / WRITE_UNIT_BYTES)
    return transaction_factor(operation) * blocks


def write_units(operation: str, request: Json) -> int:
    """The units of one write: exact for a put, and a lower bound for an update or a delete."""
    values = [*request.get("Parameters", ())]
    if "UpdateExpression" in request:
        values += request.get("ExpressionAttributeValues", {}).values()
    size_bytes = _attributes_bytes(request.get("Item") or request.get("Key", {})) + sum(map(_value_bytes, values))
    return transaction_factor(operation) * max(1, math.ceil(size_bytes / WRITE_UNIT_BYTES))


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

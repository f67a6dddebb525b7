"""Single requests to a table that CreateTable made. They meet the limits, and feed the metrics, that traffic does.

Items hold only strings. Every index has the table's partition key, and projects all of each item.
"""

import math
from collections import defaultdict
from collections.abc import Iterable

from throttle_guard_sim.cloud.account import Account, Json, RefusedError
from throttle_guard_sim.cloud.metrics import Metrics
from throttle_guard_sim.cloud.physics import PROVISIONED, USD_PER_REQUEST_UNIT, Lane, Table, Throttling
from throttle_guard_sim.scenario import MOST_BATCH_ITEMS, SideSpec

WRITE_UNIT_BYTES = 1024
READ_UNIT_BYTES = 4096


class Requests:
    def __init__(self, account: Account, metrics: Metrics) -> None:
        self._account, self._metrics = account, metrics
        self._items: defaultdict[Table, dict[tuple[str, ...], Json]] = defaultdict(dict)
        self._debts: dict[Lane, tuple[float, float]] = {}  # units served ahead of the limit, and as of when

    def put_item(self, request: Json) -> Json:
        table = self._table(request["TableName"])
        self._count_call(table, "PutItem", self._put(table, request["Item"]))
        return {}

    def batch_write_item(self, request: Json) -> Json:
        """Each item is served or throttled by itself. The call fails only if all of them are throttled."""
        [(name, writes), *others] = request["RequestItems"].items()
        if others or any("PutRequest" not in write for write in writes):
            raise NotImplementedError("A BatchWriteItem that deletes, or has several tables, is not simulated")
        table = self._table(name)
        if len(writes) > MOST_BATCH_ITEMS:
            raise RefusedError("ValidationException", "Too many items requested for the BatchWriteItem call")
        if len({_key(table, write["PutRequest"]["Item"]) for write in writes}) < len(writes):
            raise RefusedError("ValidationException", "Provided list of item keys contains duplicates")
        charged: set[Lane] = set()
        unprocessed = []
        for write in writes:
            try:
                charged.update(self._put(table, write["PutRequest"]["Item"]))
            except RefusedError:
                unprocessed.append(write)
                if len(unprocessed) == len(writes):
                    raise
        self._count_call(table, "BatchWriteItem", charged)
        return {"UnprocessedItems": {name: unprocessed} if unprocessed else {}}

    def query(self, request: Json) -> Json:
        table = self._table(request["TableName"])
        if request.get("Select") != "COUNT" or request.get("ConsistentRead"):
            raise NotImplementedError("A Query that returns items, or is consistent, is not simulated")
        [partition] = request["ExpressionAttributeValues"].values()
        items = [item for key, item in self._items[table].items() if key[0] == partition["S"]]
        lane = self._account.resource(table.name, request.get("IndexName")).lanes["read"]
        self._serve(table, [lane], max(1, math.ceil(sum(map(_bytes, items)) / READ_UNIT_BYTES)) / 2)
        self._count_call(table, "Query", [lane])
        return {"Count": len(items), "ScannedCount": len(items)}

    def _table(self, name: str) -> Table:
        table = self._account.table(name)
        if table.creating:
            raise RefusedError("ResourceNotFoundException", "Requested resource not found")
        if not table.key:
            raise NotImplementedError("A single request to a scenario's table is not simulated")
        return table

    def _put(self, table: Table, item: Json) -> list[Lane]:
        """Returns the lanes that it charged: for the larger of the item and the one that it replaces."""
        old = self._items[table].get(_key(table, item), {})
        lanes = [resource.lanes["write"] for resource in table.resources.values()]
        if old == item:  # then no index is written
            lanes = lanes[:1]
        self._serve(table, lanes, math.ceil(max(_bytes(item), _bytes(old)) / WRITE_UNIT_BYTES))
        self._items[table][_key(table, item)] = item
        return lanes

    def _serve(self, table: Table, lanes: list[Lane], units: float) -> None:
        now, aws, debts = self._account.clock.now(), self._account.aws, {}
        table.requested_units += units
        for lane in lanes:
            rate, limit = (lane.capacity, PROVISIONED) if lane.capacity else lane.limit(units, aws.table_quota)
            debt, as_of = self._debts.get(lane, (0, now))
            debts[lane] = max(0, debt - rate * (now - as_of))
            # An on-demand maximum is best effort, so it too is given the burst that provisioned capacity has.
            # Limits are by the second, so even with no credit a second's units may come at once.
            if debts[lane] > rate * max(1, aws.burst_credit_seconds):
                table.throttle(Throttling(lane, limit, now, 1, 1, SideSpec(units_per_request=units)))
                table.note_progress(lane, self._minute, self._account.second)
                code = "ThrottlingException" if table.on_demand else "ProvisionedThroughputExceededException"
                raise RefusedError(code, "Throughput exceeds the limit of your table or index.")
        for lane, debt in debts.items():
            self._debts[lane] = debt + units, now
            tally = lane.minutes[self._minute]
            tally.requested_units += units
            tally.served_units += units
            if table.on_demand:
                table.bill.charge_usage(units * USD_PER_REQUEST_UNIT[lane.direction])

    def _count_call(self, table: Table, operation: str, charged: Iterable[Lane]) -> None:
        """A call is one sample of its latency, and of each lane's consumed capacity, however many items it has."""
        self._metrics.calls[table, operation].append(self._account.second)
        for lane in charged:
            lane.minutes[self._minute].samples += 1
            table.note_progress(lane, self._minute, self._account.second)

    @property
    def _minute(self) -> int:
        return int(self._account.second // 60)


def _key(table: Table, item: Json) -> tuple[str, ...]:
    return tuple(item[name]["S"] for name in table.key)


def _bytes(item: Json) -> int:
    return sum(len(name) + len(value["S"].encode()) for name, value in item.items())

"""Single requests to a table that CreateTable made. They meet the limits, and feed the metrics, that traffic does.

Items hold only strings and share one partition key, and every index projects all of them.
"""

import math
from collections import defaultdict

from throttle_guard_sim.cloud.account import Account, Json, RefusedError
from throttle_guard_sim.cloud.physics import PROVISIONED, USD_PER_REQUEST_UNIT, Lane, Table, Throttling
from throttle_guard_sim.scenario import SideSpec

WRITE_UNIT_BYTES = 1024
READ_UNIT_BYTES = 4096


class Requests:
    def __init__(self, account: Account) -> None:
        self._account = account
        self._items: defaultdict[Table, dict[tuple[str, ...], Json]] = defaultdict(dict)
        self._debts: dict[Lane, tuple[float, float]] = {}  # units served ahead of the limit, and as of when

    def put_item(self, request: Json) -> Json:
        table, item = self._table(request), request["Item"]
        key = tuple(item[name]["S"] for name in table.key)
        lanes = [resource.lanes["write"] for resource in table.resources.values()]
        is_unchanged = self._items[table].get(key) == item  # then no index is written
        self._serve(table, lanes[:1] if is_unchanged else lanes, math.ceil(_bytes(item) / WRITE_UNIT_BYTES))
        self._items[table][key] = item
        return {}

    def query(self, request: Json) -> Json:
        table = self._table(request)
        if request.get("Select") != "COUNT" or request.get("ConsistentRead"):
            raise NotImplementedError("A Query that returns items, or is consistent, is not simulated")
        lane, items = self._account.resource(table.name, request.get("IndexName")).lanes["read"], self._items[table]
        self._serve(table, [lane], max(1, math.ceil(sum(map(_bytes, items.values())) / READ_UNIT_BYTES)) / 2)
        return {"Count": len(items), "ScannedCount": len(items)}

    def _table(self, request: Json) -> Table:
        table = self._account.table(request["TableName"])
        if table.creating:
            raise RefusedError("ResourceNotFoundException", "Requested resource not found")
        if not table.key:
            raise NotImplementedError("A single request to a scenario's table is not simulated")
        return table

    def _serve(self, table: Table, lanes: list[Lane], units: float) -> None:
        now, aws, debts = self._account.clock.now(), self._account.aws, {}
        for lane in lanes:
            rate, limit = (lane.capacity, PROVISIONED) if lane.capacity else lane.limit(units, aws.table_quota)
            debt, as_of = self._debts.get(lane, (0, now))
            debts[lane] = max(0, debt - rate * (now - as_of))
            # An on-demand maximum is best effort, so it too is given the burst that provisioned capacity has.
            if debts[lane] > rate * aws.burst_credit_seconds:
                table.requested_units += units
                table.throttle(Throttling(lane, limit, now, 1, 1, SideSpec(units_per_request=units)))
                code = "ThrottlingException" if table.on_demand else "ProvisionedThroughputExceededException"
                raise RefusedError(code, "Throughput exceeds the limit of your table or index.")
        table.requested_units += units
        for lane, debt in debts.items():
            self._debts[lane] = debt + units, now
            tally = lane.minutes[int(self._account.second // 60)]
            tally.requested_units += units
            tally.served_units += units
            tally.samples += 1
            if table.on_demand:
                table.cost_usd += units * USD_PER_REQUEST_UNIT[lane.direction]


def _bytes(item: Json) -> int:
    return sum(len(name) + len(value["S"].encode()) for name, value in item.items())

"""Reads one call as load: the units that it asks for, whether or not they are served. Retries ask for nothing new."""

import time

from throttle_guard.client.actions import WRITES, Json, Side, count_by_side
from throttle_guard.client.sizes import ReadSizes, mean_write_units
from throttle_guard.client.throttles import RESEND_WITHIN_SECONDS, Call

Load = dict[Side, float]
MAX_REMEMBERED_SIDES = 1000


class Leftovers:
    """Counts each side's recently unprocessed batch items. That many of the next items sent count as resends.

    Threads share this without a lock. If two of them use it at once, a few items are counted twice.
    """

    def __init__(self) -> None:
        self._left: dict[Side, tuple[int, float]] = {}  # the count, and when it last grew

    def note(self, operation: str, unprocessed: Json) -> None:
        for side, items in count_by_side(operation, {"RequestItems": unprocessed}).items():
            self._add(side, items)

    def _add(self, side: Side, items: int) -> None:
        if len(self._left) >= MAX_REMEMBERED_SIDES:
            self._left.clear()
        self._left[side] = self._take(side) + items, time.time()

    def new_among(self, side: Side, items: int) -> int:
        """How many of `items` are new, and not resends. The resends are taken off the count."""
        if not self._left:
            return items
        left = self._take(side)
        if left > items:
            self._add(side, left - items)
        return max(0, items - left)

    def _take(self, side: Side) -> int:
        items, at = self._left.pop(side, (0, 0))
        return items if items and time.time() - at < RESEND_WITHIN_SECONDS else 0


def load_of(
    call: Call, body: bytes, served_read_units: dict[Side, float], read_sizes: ReadSizes, leftovers: Leftovers
) -> Load:
    """The units that a call asks for, by side, counted at its first answered attempt. `body` is the request's body."""
    operation, params = call.operation, call.params
    # The usual cases come first, and are kept short.
    if "TableName" in params:
        if served_read_units:
            return served_read_units
        if operation in WRITES:
            return {Side(params["TableName"], None, "write"): mean_write_units(operation, body, 1)}
    if operation == "BatchWriteItem" and len(params["RequestItems"]) == 1:
        [(table, writes)] = params["RequestItems"].items()
        side = Side(table, None, "write")
        new = leftovers.new_among(side, len(writes))
        return {side: new * mean_write_units(operation, body, len(writes))} if new else {}
    counts, load = count_by_side(operation, params), {}
    for side, count in counts.items():
        if side.direction == "write":
            units: float = mean_write_units(operation, body, sum(counts.values()))
        else:
            units = served_read_units.get(side) or read_sizes.units(side, operation)
        if new := leftovers.new_among(side, count) if "RequestItems" in params else count:
            load[side] = new * units
    return load

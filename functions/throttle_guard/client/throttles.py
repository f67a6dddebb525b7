"""Extracts the throttles from one DynamoDB response and its request. Throttles carry no keys or items."""

import json
import re
import time
from collections import OrderedDict, defaultdict
from typing import NamedTuple

from throttle_guard.client.actions import WRITES, Action, Json, Side, actions_of, locate, single_requests
from throttle_guard.client.sizes import ReadSizes, served_read_units, write_units

_REQUEST_CODES = {"ProvisionedThroughputExceededException", "RequestLimitExceeded", "ThrottlingException"}
_ITEM_CODES = {"ProvisionedThroughputExceeded", "RequestLimitExceeded", "ThrottlingError"}

_REASON = re.compile(r"(?:Table|Index)(Read|Write)\w+")
_RESOURCE = re.compile(r"(?P<table_arn>arn:[^/]+:table/(?P<table>[^/]+))(?:/index/(?P<index>[^/]+))?")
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


class RefusedItems:
    """Hashes of the batch items that were refused lately, since `batch_writer` resends them in a new call.

    Threads share this without a lock, so that a fork cannot leave one held: each step is one atomic operation.
    """

    def __init__(self) -> None:
        self._refused_at: OrderedDict[int, float] = OrderedDict()

    def newly_refused(self, sent: list[Action], refused: list[Action]) -> list[Action]:
        """Return the `refused` items that were not resends, and remember all of `refused` for the next call."""
        now = time.time()
        resent = {key for key in map(_hash, sent) if now - self._refused_at.pop(key, 0) < RESEND_WITHIN_SECONDS}
        by_hash = {_hash(action): action for action in refused}
        self._refused_at.update(dict.fromkeys(by_hash, now))
        while len(self._refused_at) > MAX_REMEMBERED_ITEMS:
            self._refused_at.popitem(last=False)
        return [action for key, action in by_hash.items() if key not in resent]


class Call:
    """One call of the application, across the attempts that botocore makes for it."""

    def __init__(self, operation: str, params: Json, refused_items: RefusedItems, read_sizes: ReadSizes) -> None:
        self.operation = operation
        self.params = params
        self._refused_items = refused_items
        self._read_sizes = read_sizes
        self._counted: set[Side] = set()

    def note_read_sizes(self, response: Json, body: bytes) -> dict[Side, float]:
        """Remember and return the mean units of the attempt's reads, by side. Empty for a write or an error."""
        if self.operation in WRITES or "Error" in response:
            return {}
        served = served_read_units(self.operation, self.params, response, body)
        for side, units in served.items():
            self._read_sizes.note(side, self.operation, units)
        return served

    def throttles(self, response: Json, response_bytes: int) -> list[Throttle]:
        """What one attempt's response says was throttled, once for each table or index."""
        refused = self._refused(response, response_bytes)
        if not refused:
            return []
        is_batch = "RequestItems" in self.params
        first = (
            self._refused_items.newly_refused(actions_of(self.operation, self.params), refused) if is_batch else refused
        )
        first_by_table, throttles = _by_table(first), []
        for table_side, actions in _by_table(refused).items():
            units = sum(map(self._units, actions)) / len(actions)
            for side, reason in _blame(table_side, actions, response).items():
                requests = 0 if side in self._counted and not is_batch else len(first_by_table[table_side])
                self._counted.add(side)
                throttles.append(Throttle(*side, reason, requests, len(actions), units))
        return throttles

    def _units(self, action: Action) -> float:
        if action.side.direction == "read":
            return self._read_sizes.units(action.side, self.operation)
        return write_units(self.operation, action.request)

    def _refused(self, response: Json, response_bytes: int) -> list[Action]:
        if "Error" in response and response["Error"].get("Code") in _REQUEST_CODES:
            return actions_of(self.operation, self.params)
        if items := response.get("UnprocessedItems"):
            return actions_of(self.operation, {"RequestItems": items})
        if (keys := response.get("UnprocessedKeys")) and response_bytes < MAYBE_FULL_RESPONSE_BYTES:
            return actions_of(self.operation, {"RequestItems": keys})
        if self.operation == "BatchExecuteStatement":
            outcomes = [result.get("Error", {}) for result in response.get("Responses", ())]
        else:
            outcomes = response.get("CancellationReasons", ())
        if places := [place for place, outcome in enumerate(outcomes) if outcome.get("Code") in _ITEM_CODES]:
            requests = single_requests(self.params)
            return locate(self.operation, (requests[place] for place in places))
        return []


def _by_table(actions: list[Action]) -> defaultdict[Side, list[Action]]:
    groups = defaultdict(list)
    for action in actions:
        groups[action.side._replace(index_name=None)].append(action)
    return groups


def _blame(table_side: Side, actions: list[Action], response: Json) -> dict[Side, str | None]:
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
    blamed: dict[Side, str | None] = {}
    # Of several reasons, keep a limit that the owner set, since no other limit can be raised at once.
    for reason, resource in sorted(understood, key=lambda pair: not re.search("Provisioned|MaxOnDemand", pair[0][0])):
        if table_side.table in (resource["table"], resource["table_arn"]):
            blamed.setdefault(Side(table_side.table, resource["index"], reason[1].lower()), reason[0])
    return blamed


def _hash(action: Action) -> int:
    return hash(json.dumps(action.request, sort_keys=True, default=repr))

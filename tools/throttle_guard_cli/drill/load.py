"""The requests that throttle a trial's side. They are few and large, so one thread on a slow link is enough.

Burst capacity is not an exact token bucket, so the load doubles after each minute in which DynamoDB throttled nothing.
"""

from collections.abc import Callable

from throttle_guard.aws.errors import AwsError, translated
from throttle_guard.context import Context
from throttle_guard.core.durations import MINUTE
from throttle_guard.core.model.change import Fault
from throttle_guard.core.model.table import Direction
from throttle_guard_cli.drill.plan import ALLOWANCE_UNITS, DEMAND_UNITS, MOST_DEMAND_UNITS, Trial

ROUNDS_PER_SECOND = 2
REQUEST_UNITS = DEMAND_UNITS // ROUNDS_PER_SECOND
SPARE_BYTES = 200  # for an item's keys, and what an index adds
ITEMS = 8  # a read unit covers 8 KB where a write unit covers 1, so reading them all costs as much as writing one
FIRST_STEP_SECONDS = 2 * MINUTE  # the documented burst credit is spent by then
THROTTLE_CODES = ("ProvisionedThroughputExceededException", "ThrottlingException")


class Load:
    """One trial's load. It calls `on_throttle` for each throttled request."""

    def __init__(self, context: Context, trial: Trial, on_throttle: Callable[[], None]) -> None:
        self._dynamodb = context.aws.once.dynamodb  # a retry would hide the throttle, and hold up the other trials
        self._clock, self._trial, self._on_throttle = context.clock, trial, on_throttle
        self._factor = 1  # times DEMAND_UNITS
        self._double_at = self._clock.now() + FIRST_STEP_SECONDS
        self._spent_units = self._written = 0

    def send_round(self) -> None:
        """Writes grow in size. Reads grow in number, since their size depends on the writes that got through."""
        if self._clock.now() >= self._double_at:
            self._factor = min(2 * self._factor, MOST_DEMAND_UNITS // DEMAND_UNITS)
            self._double_at = self._clock.now() + MINUTE
        if self._trial.side.direction == Direction.WRITE:
            self._send(self._write, self._factor * REQUEST_UNITS)
        else:
            for _ in range(self._factor):
                self._send(self._read, REQUEST_UNITS)

    def _send(self, request: Callable[[], None], units: int) -> None:
        if self._spent_units + units > ALLOWANCE_UNITS:
            return
        try:
            request()
        except AwsError as error:
            if error.code in THROTTLE_CODES:  # which costs nothing
                self._double_at = max(self._double_at, self._clock.now() + MINUTE)
                self._on_throttle()
                return
            if error.fault not in (Fault.PASSING, Fault.UNKNOWN):
                raise
        self._spent_units += units  # a request whose reply was lost may have been served

    @translated()
    def _write(self) -> None:
        # An item that has not changed is not written to the index.
        filler = str(self._written).ljust(self._factor * REQUEST_UNITS * 1024 - SPARE_BYTES)
        partition = "drill" if self._factor == 1 else "large"  # the reads must not grow with the writes
        item = {"pk": {"S": partition}, "sk": {"S": str(self._written % ITEMS)}, "filler": {"S": filler}}
        self._dynamodb.put_item(TableName=self._trial.table, Item=item)
        self._written += 1

    @translated()
    def _read(self) -> None:
        self._dynamodb.query(
            TableName=self._trial.table,
            KeyConditionExpression="pk = :pk",
            ExpressionAttributeValues={":pk": {"S": "drill"}},
            Select="COUNT",  # it costs the same, and downloads nothing
            **({"IndexName": self._trial.side.index} if self._trial.side.index else {}),  # type: ignore[arg-type]
        )

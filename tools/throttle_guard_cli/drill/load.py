"""The requests that throttle a trial's side. They are few and large, so one thread on a slow link is enough."""

from collections import Counter

from throttle_guard.aws.clients import Clients
from throttle_guard.aws.errors import AwsError, translated
from throttle_guard.core.model.failure import Fault
from throttle_guard.core.model.table import Direction
from throttle_guard_cli.drill.plan import DEMAND_UNITS, Trial

REQUESTS_PER_SECOND = 2
ITEM_BYTES = DEMAND_UNITS // REQUESTS_PER_SECOND * 1024 - 200  # less its keys, and what an index adds
ITEMS = 8  # a read unit covers 8 KB where a write unit covers 1, so reading them all costs as much as writing one
THROTTLE_CODES = ("ProvisionedThroughputExceededException", "ThrottlingException")


class Load:
    def __init__(self, aws: Clients) -> None:
        self._dynamodb = aws.once.dynamodb  # a retry would hide the throttle, and hold up the other trials
        self._written: Counter[str] = Counter()

    def is_throttled(self, trial: Trial) -> bool:
        """Sends one request."""
        send = self._write if trial.side.direction == Direction.WRITE else self._read
        try:
            send(trial)
        except AwsError as error:
            if error.code not in THROTTLE_CODES and error.fault not in (Fault.PASSING, Fault.UNKNOWN):
                raise
            return error.code in THROTTLE_CODES
        return False

    @translated()
    def _write(self, trial: Trial) -> None:
        count = self._written[trial.table]
        filler = str(count).ljust(ITEM_BYTES)  # an item that has not changed is not written to the index
        item = {"pk": {"S": "drill"}, "sk": {"S": str(count % ITEMS)}, "filler": {"S": filler}}
        self._dynamodb.put_item(TableName=trial.table, Item=item)
        self._written[trial.table] += 1

    @translated()
    def _read(self, trial: Trial) -> None:
        self._dynamodb.query(
            TableName=trial.table,
            KeyConditionExpression="pk = :pk",
            ExpressionAttributeValues={":pk": {"S": "drill"}},
            Select="COUNT",  # it costs the same, and downloads nothing
            **({"IndexName": trial.side.index} if trial.side.index else {}),  # type: ignore[arg-type]
        )

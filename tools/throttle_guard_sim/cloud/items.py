"""Tables that really hold items, such as the guard's ledger. moto evaluates their expressions."""

import json
from threading import Lock

from botocore import xform_name
from moto.core.exceptions import JsonRESTError
from moto.dynamodb.models import DynamoDBBackend
from moto.dynamodb.models.utilities import dynamo_json_dump
from moto.dynamodb.responses import DynamoHandler

from throttle_guard_sim.cloud.account import ACCOUNT, Json, RefusedError


class ItemStore(DynamoHandler):
    """moto's request handler without its HTTP layer, which would take most of a simulation's time."""

    def __init__(self, region: str) -> None:
        super().__init__()
        self._backend = DynamoDBBackend(region, ACCOUNT)
        self.region, self.current_account = region, ACCOUNT
        self._lock = Lock()  # the handler keeps its request in `body`, and a command may call from several threads

    @property
    def dynamodb_backend(self) -> DynamoDBBackend:
        return self._backend

    def has(self, table: str) -> bool:
        return table in self._backend.tables

    def answer(self, operation: str, request: Json) -> Json:
        with self._lock:
            return self._answer(operation, request)

    def _answer(self, operation: str, request: Json) -> Json:
        self.body = request
        if table := self._backend.tables.get(request.get("TableName", "")):
            # moto's own all_items sorts the whole table. That is slow, and needless since a query sorts its matches.
            table.all_items = lambda: [item for items in table.items.values() for item in items.values()]  # type: ignore[method-assign]
        try:
            reply: Json = json.loads(dynamo_json_dump(getattr(self, xform_name(operation))().result))
        except JsonRESTError as error:
            raise RefusedError(error.error_type.rpartition("#")[2], error.message) from error
        reply.pop("ConsumedCapacityUnits", None)  # moto's own invention
        return reply

"""The ledger: one DynamoDB table, never scanned. Each item holds a JSON document and the version of its format.

| pk           | sk                    | doc                                                       |
|--------------|-----------------------|-----------------------------------------------------------|
| table#<name> | state                 | Record; beside it the lease, and the Entry on the agenda  |
| table#<name> | history#<time>#<hash> | Notice                                                    |
| table#<name> | hint#<time>#<hash>    | Hint                                                      |
| fleet        | state, deployment     | Fleet, Deployment                                         |
| post         | letter#..., news#...  | Letter, News                                              |
"""

import hashlib
import uuid
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

from pydantic import BaseModel

from throttle_guard.aws.clients import Clients
from throttle_guard.aws.errors import AwsError, Fault, translated
from throttle_guard.core.fleet import Deployment, Entry, Fleet
from throttle_guard.core.load import Hint
from throttle_guard.core.names import AGENDA_INDEX, FUNCTION_TIMEOUT_SECONDS, LEDGER_NAME
from throttle_guard.core.post import Letter, News
from throttle_guard.core.record import Notice, Record
from throttle_guard.core.table import DAY, HOUR

FORMAT = 2  # Release 0.1.0 drops the fields that it does not know, and format 2 makes it refuse instead.
HISTORY_SECONDS = 90 * DAY
LEASE_SECONDS = FUNCTION_TIMEOUT_SECONDS + 10
FLEET_ATTEMPTS = 8

Item = Mapping[str, Any]
Doc = TypeVar("Doc", bound=BaseModel)
Result = TypeVar("Result")


class LeaseLostError(Exception):
    """The lease ran out, and the table may be someone else's by now."""


class NewerFormatError(Exception):
    """A later release wrote this item. Guessing at it could lose the owner's values."""


@dataclass
class Lease:
    holder: str
    until: float
    record: Record
    entry: Entry | None
    unknown_entry_fields: dict[str, Any]  # a later release's, which an entry that is built afresh would lack


class Ledger:
    def __init__(self, aws: Clients, now: Callable[[], float]) -> None:
        self._aws, self._now = aws, now

    @translated()
    def acquire(self, table: str) -> Lease | None:
        """None while someone else holds the table."""
        holder, until = uuid.uuid4().hex, self._now() + LEASE_SECONDS
        # The last clause lets the SDK repeat a call whose reply was lost.
        is_free = "attribute_not_exists(lease_until) OR lease_until < :now OR lease_holder = :holder"
        # An older command line must not lock a later guard out of its table.
        is_readable = "attribute_not_exists(#format) OR #format <= :format"
        values: dict[str, str | float] = {":holder": holder, ":until": until, ":now": self._now(), ":format": FORMAT}
        try:
            item = self._aws.dynamodb.update_item(
                TableName=LEDGER_NAME,
                Key=_key(f"table#{table}", "state"),
                UpdateExpression="SET lease_holder = :holder, lease_until = :until",
                ConditionExpression=f"({is_free}) AND ({is_readable})",
                ExpressionAttributeNames={"#format": "format"},
                ExpressionAttributeValues=_typed(values),
                ReturnValues="ALL_NEW",
            )["Attributes"]
        except self._aws.dynamodb.exceptions.ConditionalCheckFailedException:
            self.record(table)  # raises NewerFormatError, if that was the reason
            return None
        entry = Entry.model_validate_json(item["summary"]["S"]) if "summary" in item else None
        unknown_fields = (entry.model_extra if entry else None) or {}
        return Lease(holder, until, _doc(item, Record) or Record(table=table), entry, unknown_fields)

    def save(self, lease: Lease, *, release: bool = False) -> None:
        attributes: dict[str, str | float] = {
            "lease_holder": lease.holder,
            "lease_until": 0 if release else lease.until,
        }
        if lease.entry:
            entry = lease.entry.model_copy(update=lease.unknown_entry_fields)
            attributes |= {"agenda": "due", "summary": entry.model_dump_json(exclude_defaults=True)}
        elif not lease.record.holds:
            attributes["expires_at"] = int(self._now() + HISTORY_SECONDS)
        item = _item(f"table#{lease.record.table}", "state", lease.record, **attributes)
        if not self._put_if(item, "lease_holder = :value", lease.holder):
            raise LeaseLostError(lease.record.table)

    def record(self, table: str) -> Record | None:
        return self._get(f"table#{table}", "state", Record)

    @translated()
    def agenda(self) -> list[Entry]:
        pages = self._aws.dynamodb.get_paginator("query").paginate(
            TableName=LEDGER_NAME,
            IndexName=AGENDA_INDEX,
            KeyConditionExpression="agenda = :due",
            ExpressionAttributeValues=_typed({":due": "due"}),
        )
        return [Entry.model_validate_json(item["summary"]["S"]) for page in pages for item in page["Items"]]

    def fleet(self) -> Fleet:
        return self._get("fleet", "state", Fleet) or Fleet()

    def save_fleet(self, fleet: Fleet) -> bool:
        """False if someone else has saved it since it was read."""
        fleet.version += 1
        item = _item("fleet", "state", fleet, revision=fleet.version)
        return self._put_if(item, "attribute_not_exists(revision) OR revision = :value", fleet.version - 1)

    def update_fleet(self, update: Callable[[Fleet], Result]) -> tuple[Fleet, Result]:
        for _ in range(FLEET_ATTEMPTS):
            fleet = self.fleet()
            before = fleet.model_dump_json()
            result = update(fleet)
            if fleet.model_dump_json() == before or self.save_fleet(fleet):
                return fleet, result
        raise AwsError("PutItem", "ConditionalCheckFailedException", "the fleet's state kept changing", Fault.PASSING)

    def deployment(self) -> Deployment | None:
        return self._get("fleet", "deployment", Deployment)

    def save_deployment(self, deployment: Deployment) -> None:
        self._put(_item("fleet", "deployment", deployment))

    def add_history(self, table: str, notice: Notice) -> None:
        self._append(f"table#{table}", "history", notice.at, notice, HISTORY_SECONDS)

    @translated()
    def history(self, table: str, since: float = 0) -> list[Notice]:
        items = self._query(f"table#{table}", _stamp("history", since), "history#~")
        return [notice for item in items if (notice := _doc(item, Notice))]

    def add_hint(self, table: str, hint: Hint) -> None:
        self._append(f"table#{table}", "hint", hint.received_at, hint, HOUR)

    @translated()
    def hints(self, table: str, since: float) -> list[Hint]:
        items = self._query(f"table#{table}", _stamp("hint", since), "hint#~")
        return [hint for item in items if (hint := _doc(item, Hint))]

    def post(self, mail: Letter | News, at: float) -> None:
        self._append("post", type(mail).__name__.lower(), at, mail, HISTORY_SECONDS)

    @translated()
    def mail(self) -> tuple[dict[str, Letter], dict[str, News]]:
        """All that waits to be sent, by key, oldest first."""
        items = {item["sk"]["S"]: item for item in self._query("post", "a", "z")}
        letters = {key: doc for key, item in items.items() if key.startswith("letter") and (doc := _doc(item, Letter))}
        return letters, {key: news for key, item in items.items() if key not in letters and (news := _doc(item, News))}

    @translated()
    def discard_mail(self, key: str) -> None:
        self._aws.dynamodb.delete_item(TableName=LEDGER_NAME, Key=_key("post", key))

    def _append(self, pk: str, kind: str, at: float, doc: BaseModel, keep_seconds: float) -> None:
        """The key follows from the content, so writing it twice leaves one item."""
        digest = hashlib.sha256(doc.model_dump_json().encode()).hexdigest()[:12]
        self._put(_item(pk, f"{_stamp(kind, at)}#{digest}", doc, expires_at=int(at + keep_seconds)))

    @translated()
    def _get(self, pk: str, sk: str, model: type[Doc]) -> Doc | None:
        found = self._aws.dynamodb.get_item(TableName=LEDGER_NAME, Key=_key(pk, sk), ConsistentRead=True)
        return _doc(found.get("Item", {}), model)

    @translated()
    def _put(self, item: Item, **condition: Any) -> None:
        self._aws.dynamodb.put_item(TableName=LEDGER_NAME, Item=item, **condition)

    def _put_if(self, item: Item, condition: str, value: str | float) -> bool:
        try:
            self._put(item, ConditionExpression=condition, ExpressionAttributeValues=_typed({":value": value}))
        except AwsError as error:
            if error.code != "ConditionalCheckFailedException":
                raise
            return False
        return True

    def _query(self, pk: str, first: str, last: str) -> Iterator[Item]:
        for page in self._aws.dynamodb.get_paginator("query").paginate(
            TableName=LEDGER_NAME,
            KeyConditionExpression="pk = :pk AND sk BETWEEN :first AND :last",
            ExpressionAttributeValues=_typed({":pk": pk, ":first": first, ":last": last}),
            ConsistentRead=True,
        ):
            yield from page["Items"]


def _typed(values: Mapping[str, str | float]) -> dict[str, Any]:
    return {name: {"S": value} if isinstance(value, str) else {"N": str(value)} for name, value in values.items()}


def _key(pk: str, sk: str) -> dict[str, Any]:
    return _typed({"pk": pk, "sk": sk})


def _stamp(kind: str, at: float) -> str:
    return f"{kind}#{at:015.3f}"


def _item(pk: str, sk: str, doc: BaseModel, **attributes: str | float) -> Item:
    return _key(pk, sk) | _typed({"format": FORMAT, "doc": doc.model_dump_json(), **attributes})


def _doc(item: Item, model: type[Doc]) -> Doc | None:
    if "doc" not in item:
        return None
    if (version := int(item["format"]["N"])) > FORMAT:
        raise NewerFormatError(f"The ledger has an item in format {version}; upgrade throttle-guard to read it.")
    return model.model_validate_json(item["doc"]["S"])

"""Reads and writes the ledger, which is never scanned. Each item holds a JSON document and its format's version.

| pk           | sk                    | doc                                                       |
|--------------|-----------------------|-----------------------------------------------------------|
| table#<name> | state                 | TableState; beside it the lease, and the AgendaEntry      |
| table#<name> | history#<time>#<hash> | Notice                                                    |
| table#<name> | hints#<time>#<hash>   | the ClientReports of one batch                            |
| table#<name> | load#<time>#<hash>    | the LoadChanges of one batch, added up                    |
| table#<name> | visit                 | none; beside it the time of the visit that reports booked |
| fleet        | state, deployment     | AccountState, Deployment                                  |
| fleet        | history#<time>#<hash> | a Notice about the guard as a whole                       |
| records      | record#<time>#<table> | Record; beside it the table's name                        |
| post         | letter#..., news#...  | SnsMessage, DigestEntry                                   |

The keys differ from the code's names, and have to stay as they are, because deployed ledgers use them.
"""

import hashlib
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from pydantic import BaseModel

from throttle_guard.aws.clients import Clients
from throttle_guard.aws.errors import AwsError, translated
from throttle_guard.aws.topics import SnsMessage
from throttle_guard.core.durations import DAY, HOUR
from throttle_guard.core.model.account import AccountState, AgendaEntry
from throttle_guard.core.model.change import Fault
from throttle_guard.core.model.state import Notice, Record, TableState
from throttle_guard.core.model.stored import Stored
from throttle_guard.core.model.table import Side
from throttle_guard.core.model.usage import ClientReport, LoadChange
from throttle_guard.ledger.documents import Deployment, DigestEntry
from throttle_guard.names import AGENDA_INDEX, FUNCTION_TIMEOUT_SECONDS, LEDGER_NAME

FORMAT = 2  # release 0.1.0 would drop the fields that it does not know, so format 2 makes it refuse the item
HISTORY_SECONDS = 90 * DAY
LEASE_SECONDS = FUNCTION_TIMEOUT_SECONDS + 10
ACCOUNT_ATTEMPTS = 8
MOST_IN_A_BATCH = 400  # of reports or changes, which keeps an item under DynamoDB's 400 KB whatever is sent
MESSAGE_PREFIX, DIGEST_PREFIX = "letter", "news"  # the sort keys of mail start with these

Item = Mapping[str, Any]
Doc = TypeVar("Doc", bound=BaseModel)
Result = TypeVar("Result")


class LeaseLostError(Exception):
    """The lease ran out, and another invocation may hold it by now."""


class NewerFormatError(Exception):
    """A later release wrote this item. Guessing at it could lose the owner's values."""


class _Batch(Stored):
    reports: Sequence[ClientReport] = ()
    load_changes: Sequence[LoadChange] = ()


@dataclass
class Lease:
    """The right to work on one table until `until`, with the state and the agenda entry that `save` writes back."""

    holder: str
    until: float
    state: TableState
    entry: AgendaEntry | None  # None takes the table off the agenda
    # The fields that a later release added to the entry. Visits build a new entry, which would otherwise lose them.
    unknown_entry_fields: dict[str, Any]


class Ledger:
    def __init__(self, aws: Clients, now: Callable[[], float]) -> None:
        self._aws, self._now = aws, now

    @translated()
    def acquire(self, table: str) -> Lease | None:
        """Take the table's lease and read its state, in one call. Returns None while someone else has the lease."""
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
            self.state(table)  # raises NewerFormatError, if that was the reason
            return None
        entry = AgendaEntry.model_validate_json(item["summary"]["S"]) if "summary" in item else None
        unknown_fields = (entry.model_extra if entry else None) or {}
        state = _document(item, TableState) if "doc" in item else TableState(table=table)
        return Lease(holder, until, state, entry, unknown_fields)

    def save(self, lease: Lease, *, release: bool = False) -> None:
        """Write the state and the agenda entry. Raises LeaseLostError if someone else has taken the lease."""
        attributes: dict[str, str | float] = {
            "lease_holder": lease.holder,
            "lease_until": 0 if release else lease.until,
        }
        if lease.entry:  # the agenda is a sparse index, of the items that have the attribute `agenda`
            entry = lease.entry.model_copy(update=lease.unknown_entry_fields)
            attributes |= {"agenda": "due", "summary": entry.model_dump_json(exclude_defaults=True)}
        elif not lease.state.overrides:  # the owner's values must never expire
            attributes["expires_at"] = int(self._now() + HISTORY_SECONDS)
        item = _item(f"table#{lease.state.table}", "state", lease.state, **attributes)
        if not self._put_if(item, "lease_holder = :value", lease.holder):
            raise LeaseLostError(lease.state.table)

    def state(self, table: str) -> TableState | None:
        return self._get(f"table#{table}", "state", TableState)

    @translated()
    def agenda(self) -> list[AgendaEntry]:
        pages = self._aws.dynamodb.get_paginator("query").paginate(
            TableName=LEDGER_NAME,
            IndexName=AGENDA_INDEX,
            KeyConditionExpression="agenda = :due",
            ExpressionAttributeValues=_typed({":due": "due"}),
        )
        return [AgendaEntry.model_validate_json(item["summary"]["S"]) for page in pages for item in page["Items"]]

    def account(self) -> AccountState:
        return self._get("fleet", "state", AccountState) or AccountState()

    def save_account(self, account: AccountState) -> AccountState | None:
        """Returns the state with its new version, or None if someone else has saved it since it was read."""
        saved = account.model_copy(update={"version": account.version + 1})
        item = _item("fleet", "state", saved, revision=saved.version)
        is_saved = self._put_if(item, "attribute_not_exists(revision) OR revision = :value", account.version)
        return saved if is_saved else None

    def update_account(self, update: Callable[[AccountState], Result]) -> tuple[AccountState, Result]:
        """Apply `update` to the latest state and save it. Returns that state, and what `update` returned.

        If someone else saves in between, `update` is applied afresh, so it must be safe to repeat.
        """
        for _ in range(ACCOUNT_ATTEMPTS):
            account = self.account()
            before = account.model_dump_json()
            result = update(account)
            if account.model_dump_json() == before:
                return account, result
            if saved := self.save_account(account):
                return saved, result
        raise AwsError("PutItem", "ConditionalCheckFailedException", "the account's state kept changing", Fault.PASSING)

    def deployment(self) -> Deployment | None:
        return self._get("fleet", "deployment", Deployment)

    def save_deployment(self, deployment: Deployment) -> None:
        self._put(_item("fleet", "deployment", deployment))

    def add_history(self, table: str, notice: Notice) -> None:
        self._append(f"table#{table}", "history", notice.at, notice, HISTORY_SECONDS)

    @translated()
    def history(self, table: str, since: float = 0) -> list[Notice]:
        items = self._query(f"table#{table}", _stamp("history", since), "history#~")
        return [_document(item, Notice) for item in items]

    def add_account_history(self, notice: Notice) -> None:
        self._append("fleet", "history", notice.at, notice, HISTORY_SECONDS)

    @translated()
    def account_history(self, since: float) -> list[Notice]:
        return [_document(item, Notice) for item in self._query("fleet", _stamp("history", since), "history#~")]

    def add_record(self, table: str, record: Record) -> None:
        """Store a record. All tables' records share a partition, so one query finds every table that has a history."""
        now = self._now()
        key = f"{_stamp('record', now)}#{table}"
        self._put(_item("records", key, record, table_name=table, expires_at=int(now + HISTORY_SECONDS)))

    @translated()
    def records(self, since: float, table: str | None = None) -> list[tuple[str, Record]]:
        """The records filed from `since` on, oldest first, each with its table's name."""
        items = self._query("records", _stamp("record", since), "record#~", table)
        return [(item["table_name"]["S"], _document(item, Record)) for item in items]

    def add_reports(self, table: str, reports: Sequence[ClientReport]) -> None:
        """Store the reports in one item. Each keeps its sender, since it replaces that sender's previous report."""
        batch = _Batch(reports=reports[:MOST_IN_A_BATCH])
        self._append(f"table#{table}", "hints", reports[0].received_at, batch, HOUR)

    @translated()
    def reports(self, table: str, since: float) -> list[ClientReport]:
        items = self._query(f"table#{table}", _stamp("hints", since), "hints#~")
        return [report for item in items for report in _document(item, _Batch).reports]

    def add_load_changes(self, table: str, changes: Mapping[str, LoadChange]) -> None:
        """Store the changes in one item, keyed by a hash of their IDs, so that a redelivered batch counts once."""
        at = max(change.at for change in changes.values())
        key = f"{_stamp('load', at)}#{_digest(' '.join(sorted(changes)))}"
        batch = _Batch(load_changes=added_up(changes.values())[-MOST_IN_A_BATCH:])
        self._put(_item(f"table#{table}", key, batch, expires_at=int(at + HOUR)))

    @translated()
    def load_changes(self, table: str, since: float) -> tuple[LoadChange, ...]:
        batches = (_document(item, _Batch) for item in self._query(f"table#{table}", _stamp("load", since), "load#~"))
        return added_up(change for batch in batches for change in batch.load_changes if change.at >= since)

    @translated()
    def booked_visit(self, table: str) -> float:
        """The start time of the latest visit that client reports have booked, past or future; 0 if there is none."""
        key = _key(f"table#{table}", "visit")
        item = self._aws.dynamodb.get_item(TableName=LEDGER_NAME, Key=key, ConsistentRead=True).get("Item")
        return float(item["visit_at"]["N"]) if item else 0

    def book_visit(self, table: str, at: float) -> bool:
        """Book a visit for the time `at`. Returns False if another invocation's booking is still to come."""
        booking: dict[str, str | float] = {"format": FORMAT, "visit_at": at, "expires_at": int(at + HOUR)}
        # The last clause lets the SDK repeat a call whose reply was lost.
        is_free = "attribute_not_exists(visit_at) OR visit_at <= :value OR booked_by = :holder"
        booking["booked_by"] = holder = uuid.uuid4().hex
        return self._put_if(_key(f"table#{table}", "visit") | _typed(booking), is_free, self._now(), holder=holder)

    def add_mail(self, mail: SnsMessage | DigestEntry, at: float) -> None:
        """Queue mail for the timer. Notices about the whole guard have no outbox, so they enter its history here."""
        self._append(
            "post", MESSAGE_PREFIX if isinstance(mail, SnsMessage) else DIGEST_PREFIX, at, mail, HISTORY_SECONDS
        )
        if isinstance(mail, DigestEntry) and mail.table is None:
            for notice in mail.notices:
                self.add_account_history(notice)

    @translated()
    def mail(self) -> tuple[dict[str, SnsMessage], dict[str, DigestEntry]]:
        """The messages and the digest entries that wait to be sent, each by sort key, oldest first."""
        messages, entries = {}, {}
        for item in self._query("post", "a", "z"):  # this range covers both prefixes
            key = item["sk"]["S"]
            if key.startswith(MESSAGE_PREFIX):
                messages[key] = _document(item, SnsMessage)
            else:
                entries[key] = _document(item, DigestEntry)
        return messages, entries

    @translated()
    def discard_mail(self, key: str) -> None:
        self._aws.dynamodb.delete_item(TableName=LEDGER_NAME, Key=_key("post", key))

    def _append(self, pk: str, kind: str, at: float, doc: BaseModel, keep_seconds: float) -> None:
        """Store `doc` under a key made from its time and its hash, so that writing it twice leaves one item."""
        key = f"{_stamp(kind, at)}#{_digest(doc.model_dump_json())}"
        self._put(_item(pk, key, doc, expires_at=int(at + keep_seconds)))

    @translated()
    def _get(self, pk: str, sk: str, model: type[Doc]) -> Doc | None:
        found = self._aws.dynamodb.get_item(TableName=LEDGER_NAME, Key=_key(pk, sk), ConsistentRead=True)
        item = found.get("Item", {})
        return _document(item, model) if "doc" in item else None  # a table's first lease comes before its state

    @translated()
    def _put(self, item: Item, **condition: Any) -> None:
        self._aws.dynamodb.put_item(TableName=LEDGER_NAME, Item=item, **condition)

    def _put_if(self, item: Item, condition: str, value: str | float, **more: str) -> bool:
        values = _typed({":value": value} | {f":{name}": each for name, each in more.items()})
        try:
            self._put(item, ConditionExpression=condition, ExpressionAttributeValues=values)
        except AwsError as error:
            if error.code != "ConditionalCheckFailedException":
                raise
            return False
        return True

    def _query(self, pk: str, first: str, last: str, table: str | None = None) -> Iterator[Item]:
        values = {":pk": pk, ":first": first, ":last": last} | ({":table": table} if table else {})
        only: dict[str, Any] = {"FilterExpression": "table_name = :table"} if table else {}
        for page in self._aws.dynamodb.get_paginator("query").paginate(
            TableName=LEDGER_NAME,
            KeyConditionExpression="pk = :pk AND sk BETWEEN :first AND :last",
            ExpressionAttributeValues=_typed(values),
            ConsistentRead=True,
            **only,
        ):
            yield from page["Items"]


def _typed(values: Mapping[str, str | float]) -> dict[str, Any]:
    return {name: {"S": value} if isinstance(value, str) else {"N": str(value)} for name, value in values.items()}


def _key(pk: str, sk: str) -> dict[str, Any]:
    return _typed({"pk": pk, "sk": sk})


def _stamp(kind: str, at: float) -> str:
    """The start of a sort key. The time is padded with zeros, so that keys sort by it."""
    return f"{kind}#{at:015.3f}"


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:12]


def _item(pk: str, sk: str, doc: BaseModel, **attributes: str | float) -> Item:
    return _key(pk, sk) | _typed({"format": FORMAT, "doc": doc.model_dump_json(), **attributes})


def _document(item: Item, model: type[Doc]) -> Doc:
    if (version := int(item["format"]["N"])) > FORMAT:
        raise NewerFormatError(f"The ledger has an item in format {version}; upgrade throttle-guard to read it.")
    return model.model_validate_json(item["doc"]["S"])


def added_up(changes: Iterable[LoadChange]) -> tuple[LoadChange, ...]:
    """One change for each side and whole second, oldest first."""
    sums: dict[tuple[Side, float], float] = {}
    for side, at, units in sorted(changes, key=lambda change: change.at):
        sums[side, at // 1] = sums.get((side, at // 1), 0) + units
    return tuple(LoadChange(side, at, round(units, 3)) for (side, at), units in sums.items() if round(units, 3))

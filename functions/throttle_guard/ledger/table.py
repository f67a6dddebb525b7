"""Creates the ledger's table, or adopts the one that an earlier stack left. Nothing here deletes or replaces it."""

from __future__ import annotations

from typing import TYPE_CHECKING

from throttle_guard.aws.clients import Clients
from throttle_guard.aws.errors import AwsError, translated
from throttle_guard.core.model.change import Fault
from throttle_guard.names import AGENDA_INDEX, LEDGER_NAME

if TYPE_CHECKING:
    from mypy_boto3_dynamodb.type_defs import CreateTableInputTypeDef, KeySchemaElementTypeDef, TableDescriptionTypeDef

TTL_ATTRIBUTE = "expires_at"
TABLE_KEYS: list[KeySchemaElementTypeDef] = [
    {"AttributeName": "pk", "KeyType": "HASH"},
    {"AttributeName": "sk", "KeyType": "RANGE"},
]
AGENDA_KEYS: list[KeySchemaElementTypeDef] = [
    {"AttributeName": "agenda", "KeyType": "HASH"},
    {"AttributeName": "pk", "KeyType": "RANGE"},
]
DEFINITION: CreateTableInputTypeDef = {
    "TableName": LEDGER_NAME,
    "BillingMode": "PAY_PER_REQUEST",
    "AttributeDefinitions": [{"AttributeName": name, "AttributeType": "S"} for name in ("pk", "sk", "agenda")],
    "KeySchema": TABLE_KEYS,
    "GlobalSecondaryIndexes": [
        {
            "IndexName": AGENDA_INDEX,
            "KeySchema": AGENDA_KEYS,
            "Projection": {"ProjectionType": "INCLUDE", "NonKeyAttributes": ["summary"]},
        }
    ],
    # Without the ledger, a later deployment would take the guard's raises for the owners' own settings.
    "DeletionProtectionEnabled": True,
}


class NotALedgerError(Exception):
    """A table has the ledger's name, but the guard could not use it."""


@translated()
def create_or_adopt(aws: Clients) -> None:
    """Do whatever is still missing. Until the table is ready this raises AwsError, and is safe to call again."""
    try:
        table = aws.dynamodb.describe_table(TableName=LEDGER_NAME)["Table"]
    except aws.dynamodb.exceptions.ResourceNotFoundException:
        table = aws.dynamodb.create_table(**DEFINITION)["TableDescription"]
    if table["TableStatus"] not in ("ACTIVE", "UPDATING"):
        raise AwsError("DescribeTable", table["TableStatus"], f"{LEDGER_NAME} is not ready", Fault.PASSING)
    _check_keys(table)
    # CreateTable takes neither setting, so a deploy that failed half-way may have left a table without them.
    _enable_time_to_live(aws)
    _enable_point_in_time_recovery(aws)
    if not table.get("DeletionProtectionEnabled"):  # someone turned it off, or restored the table from a backup
        aws.dynamodb.update_table(TableName=LEDGER_NAME, DeletionProtectionEnabled=True)


def _check_keys(table: TableDescriptionTypeDef) -> None:
    indexes = {index["IndexName"]: index["KeySchema"] for index in table.get("GlobalSecondaryIndexes", [])}
    if table["KeySchema"] != TABLE_KEYS or indexes.get(AGENDA_INDEX) != AGENDA_KEYS:
        raise NotALedgerError(
            f"The table {LEDGER_NAME} lacks the ledger's keys or its index {AGENDA_INDEX}, and was left as it is. "
            "If it is a ledger, restore it with its index. If not, move its data and delete it. Then deploy again."
        )


def _enable_time_to_live(aws: Clients) -> None:
    # UpdateTimeToLive fails when it is repeated.
    # https://docs.aws.amazon.com/amazondynamodb/latest/APIReference/API_UpdateTimeToLive.html
    time_to_live = aws.dynamodb.describe_time_to_live(TableName=LEDGER_NAME)["TimeToLiveDescription"]
    if time_to_live["TimeToLiveStatus"] == "DISABLED":
        aws.dynamodb.update_time_to_live(
            TableName=LEDGER_NAME, TimeToLiveSpecification={"AttributeName": TTL_ATTRIBUTE, "Enabled": True}
        )


def _enable_point_in_time_recovery(aws: Clients) -> None:
    # For a while after a table turns ACTIVE, these calls can fail with ContinuousBackupsUnavailableException.
    # https://docs.aws.amazon.com/amazondynamodb/latest/APIReference/API_UpdateContinuousBackups.html
    backups = aws.dynamodb.describe_continuous_backups(TableName=LEDGER_NAME)["ContinuousBackupsDescription"]
    if backups.get("PointInTimeRecoveryDescription", {}).get("PointInTimeRecoveryStatus") != "ENABLED":
        aws.dynamodb.update_continuous_backups(
            TableName=LEDGER_NAME, PointInTimeRecoverySpecification={"PointInTimeRecoveryEnabled": True}
        )

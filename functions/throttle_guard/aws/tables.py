"""Reads tables, their tags and the account's quotas from DynamoDB."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any, NamedTuple

from throttle_guard.aws import replicas
from throttle_guard.aws.clients import Clients
from throttle_guard.aws.errors import translated
from throttle_guard.core.model.table import INITIAL_WARM_UNITS, Direction, Mode, Side, Table, Throughput
from throttle_guard.names import TAG_KEY


class Quota(NamedTuple):
    table_units: int = 40_000
    account_units: int = 80_000


Quotas = Mapping[Direction, Quota]
DEFAULT_QUOTAS: Quotas = dict.fromkeys(Direction, Quota())


@translated()
def quotas(aws: Clients) -> Quotas:
    limits: Mapping[str, Any] = aws.dynamodb.describe_limits()
    return {
        direction: Quota(
            limits[f"TableMax{direction.title()}CapacityUnits"], limits[f"AccountMax{direction.title()}CapacityUnits"]
        )
        for direction in Direction
    }


@translated()
def describe(aws: Clients, name: str, quotas: Quotas) -> Table:
    """Describe the table, without its auto scaling. If there is no such table, the result's `exists` is false."""
    try:
        table: Mapping[str, Any] = aws.dynamodb.describe_table(TableName=name)["Table"]
    except aws.dynamodb.exceptions.ResourceNotFoundException:
        return Table(name)
    billing = table.get("BillingModeSummary", {})  # absent if it has always been provisioned
    mode = Mode.ON_DEMAND if billing.get("BillingMode") == "PAY_PER_REQUEST" else Mode.PROVISIONED
    indexes = [index for index in table.get("GlobalSecondaryIndexes", ()) if index.get("IndexStatus") != "DELETING"]
    return Table(
        name=name,
        id=table["TableId"],
        arn=table["TableArn"],
        status=table["TableStatus"],
        mode=mode,
        sides={
            Side(resource.get("IndexName"), direction): _throughput(resource, direction, mode, quotas[direction])
            for resource in (table, *indexes)
            for direction in Direction
        },
        switched_at=_seconds(billing.get("LastUpdateToPayPerRequestDateTime")) or None,
        replicas=replicas.of(table),
        replication=replicas.replication(table),
        is_infrequent_access=table.get("TableClassSummary", {}).get("TableClass") == "STANDARD_INFREQUENT_ACCESS",
        streams_both_images=table.get("StreamSpecification", {}).get("StreamViewType") == "NEW_AND_OLD_IMAGES",
        has_vector_index=bool(table.get("VectorIndexes")),
    )


def _throughput(resource: Mapping[str, Any], direction: Direction, mode: Mode, quota: Quota) -> Throughput:
    word = direction.title()
    provisioned, warm = resource.get("ProvisionedThroughput", {}), resource.get("WarmThroughput", {})
    capacity = provisioned.get(f"{word}CapacityUnits", 0)
    maximum = resource.get("OnDemandThroughput", {}).get(f"Max{word}RequestUnits", -1)
    return Throughput(
        capacity=capacity,
        maximum=maximum if maximum > 0 else None,
        warm=warm.get(f"{word}UnitsPerSecond", INITIAL_WARM_UNITS[direction] if mode == Mode.ON_DEMAND else capacity),
        quota=quota.table_units,
        account_quota=quota.account_units,
        is_building=resource.get("IndexStatus") == "CREATING",
        is_updating=resource.get("IndexStatus", resource.get("TableStatus")) == "UPDATING",
        is_warming=warm.get("Status") == "UPDATING",
        increased_at=_seconds(provisioned.get("LastIncreaseDateTime")),
        decreased_at=_seconds(provisioned.get("LastDecreaseDateTime")),
        decreases_today=provisioned.get("NumberOfDecreasesToday", 0),
    )


def _seconds(moment: datetime | None) -> float:
    return moment.timestamp() if moment else 0


@translated()
def tags(aws: Clients, table: Table) -> dict[str, str]:
    pages = aws.dynamodb.get_paginator("list_tags_of_resource").paginate(ResourceArn=table.arn)
    return {tag["Key"]: tag["Value"] for page in pages for tag in page.get("Tags", ())}


@translated()
def tagged(aws: Clients) -> dict[str, str]:
    """The value of the guard's tag, by the name of each table that has the tag."""
    pages = aws.tagging.get_paginator("get_resources").paginate(
        TagFilters=[{"Key": TAG_KEY}], ResourceTypeFilters=["dynamodb:table"], PaginationConfig={"PageSize": 100}
    )
    return {
        resource["ResourceARN"].split("/")[1]: tag["Value"]
        for page in pages
        for resource in page["ResourceTagMappingList"]
        for tag in resource["Tags"]
        if tag["Key"] == TAG_KEY
    }


@translated()
def names_after(aws: Clients, after: str | None) -> tuple[list[str], str | None]:
    """Up to 100 table names that follow `after`, and the `after` for the next call, or None at the end."""
    page = aws.dynamodb.list_tables(ExclusiveStartTableName=after) if after else aws.dynamodb.list_tables()
    return page["TableNames"], page.get("LastEvaluatedTableName")


@translated()
def names(aws: Clients, most: int | None = None) -> list[str]:
    pages = aws.dynamodb.get_paginator("list_tables").paginate(PaginationConfig={"MaxItems": most} if most else {})
    return [name for page in pages for name in page["TableNames"]]

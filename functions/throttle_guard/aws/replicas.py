"""Recognises a global table, and its kind.

https://docs.aws.amazon.com/amazondynamodb/latest/developerguide/V2globaltables_versions.html
"""

from collections.abc import Mapping
from typing import Any

from throttle_guard.aws.clients import Clients
from throttle_guard.aws.errors import translated
from throttle_guard.core.model.table import Replica, Replication, Table

LEGACY_VERSION = "2017.11.29"

Description = Mapping[str, Any]  # of a table, a replica or an index, from DescribeTable


def of(table: Description) -> tuple[Replica, ...]:
    """The replicas in other Regions, by Region. GlobalTableVersion is no guide, since it outlives the last replica."""
    own_region = table["TableArn"].split(":")[3]
    return tuple(
        Replica(replica["RegionName"], replica.get("ReplicaStatus", "ACTIVE"), _own_maximums(table, replica))
        for replica in sorted(table.get("Replicas", ()), key=lambda replica: replica["RegionName"])
        if replica["RegionName"] != own_region
    )


def _own_maximums(table: Description, replica: Description) -> dict[str | None, int | None]:
    """The replica's on-demand read maximums that differ from this Region's, by index name (None for the table)."""
    here = {each.get("IndexName"): each.get("OnDemandThroughput", {}) for each in _with_indexes(table)}
    there = {each.get("IndexName"): each.get("OnDemandThroughputOverride") for each in _with_indexes(replica)}
    return {
        index: _read_maximum(override)
        for index, override in there.items()
        if override and index in here and _read_maximum(override) != _read_maximum(here[index])
    }


def _with_indexes(description: Description) -> list[Description]:
    return [description, *description.get("GlobalSecondaryIndexes", ())]


def _read_maximum(throughput: Mapping[str, int]) -> int | None:
    units = throughput.get("MaxReadRequestUnits", -1)
    return units if units > 0 else None


def replication(table: Description) -> Replication:
    if table.get("GlobalTableVersion") == LEGACY_VERSION:
        return Replication.LEGACY
    if table.get("MultiRegionConsistency") == "STRONG":
        return Replication.STRONG
    if table.get("GlobalTableSettingsReplicationMode") == "ENABLED":
        return Replication.MULTI_ACCOUNT
    return Replication.EVENTUAL


@translated()
def legacy_of(aws: Clients, table: Table) -> tuple[Replica, ...]:
    """The other Regions of a legacy global table, whose replicas DescribeTable may show as regional tables."""
    client = aws.once.dynamodb
    try:
        found = client.describe_global_table(GlobalTableName=table.name)["GlobalTableDescription"]
    except client.exceptions.GlobalTableNotFoundException:
        return ()
    regions = sorted(replica["RegionName"] for replica in found.get("ReplicationGroup", ()))
    return tuple(Replica(region) for region in regions if region != table.region) if table.region in regions else ()

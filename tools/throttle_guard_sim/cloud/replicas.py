"""What DynamoDB shows of a global table. Each public method is the operation of the same name."""

from throttle_guard_sim.cloud.account import ACCOUNT, Account, Json, RefusedError
from throttle_guard_sim.cloud.global_table import GlobalTable, GlobalTables, Replica
from throttle_guard_sim.cloud.physics import Resource, Table
from throttle_guard_sim.cloud.scaling import POLICY_NAME, key_of


class Replicas:
    def __init__(self, account: Account, global_tables: GlobalTables) -> None:
        self._account, self._global_tables = account, global_tables

    def describe_global_table(self, request: Json) -> Json:
        name = request["GlobalTableName"]
        global_table = self._global_tables.named(name)
        if not global_table or global_table.kind != "legacy":
            raise RefusedError("GlobalTableNotFoundException", f"Global table with name: '{name}' does not exist.")
        description = {
            "GlobalTableName": name,
            "GlobalTableArn": f"arn:aws:dynamodb::{ACCOUNT}:global-table/{name}",
            "GlobalTableStatus": "ACTIVE",
            "ReplicationGroup": [{"RegionName": region} for region in global_table.replicas],
        }
        return {"GlobalTableDescription": description}

    def describe_table_replica_auto_scaling(self, request: Json) -> Json:
        table = self._account.table(request["TableName"])
        global_table = self._global_tables.of(table)
        if not global_table or not global_table.shares_settings:
            raise RefusedError("ResourceNotFoundException", f"Global table with name: '{table.name}' does not exist.")
        description = {
            "TableName": table.name,
            "TableStatus": global_table.replicas[table.region].status,
            "Replicas": [_replica_scaling(replica) for replica in global_table.replicas.values()],
        }
        return {"TableAutoScalingDescription": description}


def describe_replication(global_table: GlobalTable, table: Table) -> Json:
    """The part of DescribeTable that only a global table has. A legacy one has just the stream that it needs."""
    if global_table.kind == "legacy":
        return {"StreamSpecification": {"StreamEnabled": True, "StreamViewType": "NEW_AND_OLD_IMAGES"}}
    description: Json = {"GlobalTableVersion": "2019.11.21"}
    if transition := global_table.replicas[table.region].transition:
        description["TableStatus"] = transition
    if peers := global_table.peers_of(table):
        mode = "ENABLED" if global_table.kind == "multi-account" else "ENABLED_WITH_OVERRIDES"
        description |= {"GlobalTableSettingsReplicationMode": mode, "Replicas": [_peer(peer, table) for peer in peers]}
        if global_table.kind == "strong":
            description["MultiRegionConsistency"] = "STRONG"
    return description


def _peer(peer: Replica, asked: Table) -> Json:
    own, *indexes = peer.table.resources.values()
    description = {"RegionName": peer.table.region, "ReplicaStatus": peer.status, **_override(own, asked)}
    if indexes:
        description["GlobalSecondaryIndexes"] = [
            {"IndexName": each.index, **_override(each, asked)} for each in indexes
        ]
    return description


def _override(resource: Resource, asked: Table) -> Json:
    """It shows where a peer's reads differ from the Region asked, and while the peer has yet to show a new maximum."""
    theirs, ours = resource.lanes["read"], asked.resources[resource.index].lanes["read"]
    if not asked.shows_on_demand:
        differs = theirs.capacity != ours.capacity
        return {"ProvisionedThroughputOverride": {"ReadCapacityUnits": theirs.capacity}} if differs else {}
    is_behind = not asked.old_maximums and any(lane.resource is resource for lane in resource.table.old_maximums)
    if is_behind or theirs.shown_maximum != ours.shown_maximum:
        return {"OnDemandThroughputOverride": {"MaxReadRequestUnits": theirs.shown_maximum or -1}}
    return {}


def _replica_scaling(replica: Replica) -> Json:
    own, *indexes = replica.table.resources.values()
    return {
        "RegionName": replica.table.region,
        "ReplicaStatus": replica.status,
        **{f"Replica{name}": settings for name, settings in _scaling(replica, own).items()},
        "GlobalSecondaryIndexes": [
            {"IndexName": index.index, "IndexStatus": "UPDATING" if index.updates else "ACTIVE"}
            | _scaling(replica, index)
            for index in indexes
        ],
    }


def _scaling(replica: Replica, resource: Resource) -> Json:
    sides = {}
    for direction, lane in resource.lanes.items():
        settings: Json = {"AutoScalingDisabled": True, "ScalingPolicies": []}
        if target := replica.scaling.targets.get(key_of(lane)):
            policy = {"PolicyName": POLICY_NAME, "TargetTrackingScalingPolicyConfiguration": target.policy}
            policies = [policy] if target.utilisation else []
            settings = {"MinimumUnits": target.min, "MaximumUnits": target.max, "ScalingPolicies": policies}
        sides[f"Provisioned{direction.title()}CapacityAutoScalingSettings"] = settings
    return sides

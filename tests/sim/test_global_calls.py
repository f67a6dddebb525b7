"""What a global table shows, and how far each call reaches."""

import pytest
from botocore.exceptions import ClientError

from tests.scenarios import lane
from tests.sim.regions import HOME, PEER, SCALED, THIRD, bounds, client, described, replicated, set_minimum, update

WRITE_MAXIMUM = {"OnDemandThroughput": {"MaxWriteRequestUnits": 900}}
SIGNS = ("GlobalTableVersion", "GlobalTableSettingsReplicationMode", "MultiRegionConsistency")


def override(region=PEER, **fields):
    return {"ReplicaUpdates": [{"Update": {"RegionName": region, **fields}}]}


@pytest.mark.parametrize(
    ("table", "signs", "replicas"),
    [
        ({}, ["2019.11.21", "ENABLED_WITH_OVERRIDES", None], 1),
        ({"global_table": "strong"}, ["2019.11.21", "ENABLED_WITH_OVERRIDES", "STRONG"], 1),
        ({"global_table": "multi-account"}, ["2019.11.21", "ENABLED", None], 1),
        ({"global_table": "legacy"}, [None, None, None], 0),
        ({"global_table": "same-account", "replicas": []}, ["2019.11.21", None, None], 0),
        ({"replicas": []}, [None, None, None], 0),
    ],
)
def test_each_kind_has_its_signs(table, signs, replicas):
    played = replicated(table=table)
    description = described(played)

    assert [description.get(sign) for sign in SIGNS] == signs
    assert description.get("Replicas", []) == [{"RegionName": PEER, "ReplicaStatus": "ACTIVE"}] * replicas
    if table.get("global_table") == "legacy":
        found = client(played).describe_global_table(GlobalTableName="orders")["GlobalTableDescription"]
        assert found["ReplicationGroup"] == [{"RegionName": HOME}, {"RegionName": PEER}]
    else:
        with pytest.raises(ClientError, match="GlobalTableNotFoundException"):
            client(played).describe_global_table(GlobalTableName="orders")


def test_each_region_has_its_own_identity_tags_and_quotas():
    played = replicated(peer={"tags": {"team": "eu"}}, scenario={"regions": {PEER: {"table_quota": 9000}}})
    ours, theirs = described(played), described(played, PEER)

    assert ours["TableId"] != theirs["TableId"]
    assert theirs["TableArn"] == ours["TableArn"].replace(HOME, PEER)
    assert [replica["RegionName"] for replica in theirs["Replicas"]] == [HOME]
    tags = client(played, PEER).list_tags_of_resource(ResourceArn=theirs["TableArn"])["Tags"]
    assert tags == [{"Key": "team", "Value": "eu"}]
    with pytest.raises(ClientError, match="not in this Region"):
        client(played, PEER).list_tags_of_resource(ResourceArn=ours["TableArn"])
    quotas = [client(played, region).describe_limits()["TableMaxWriteCapacityUnits"] for region in (HOME, PEER)]
    assert quotas == [40_000, 9000]
    with pytest.raises(ClientError, match="LimitExceededException"):
        update(played, OnDemandThroughput={"MaxWriteRequestUnits": 9001})
    assert played.account.changes == []
    assert client(played, THIRD).list_tables()["TableNames"] == []


def test_a_new_maximum_shows_late_and_keeps_every_region_busy():
    played = replicated(maximum=500, table={"read": {"maximum": 70}})
    update(played, **WRITE_MAXIMUM)

    def seen_after(seconds):
        played.sleep(seconds)
        tables = [described(played, region) for region in (HOME, PEER)]
        maximums = [table["OnDemandThroughput"]["MaxWriteRequestUnits"] for table in tables]
        [status] = {table["TableStatus"] for table in tables} | {tables[0]["Replicas"][0]["ReplicaStatus"]}
        return status, maximums, tables[0]["Replicas"][0].get("OnDemandThroughputOverride")

    assert seen_after(29) == ("UPDATING", [500, 500], None)
    assert seen_after(5) == ("UPDATING", [900, 500], {"MaxReadRequestUnits": 70})
    with pytest.raises(ClientError, match="ResourceInUseException"):
        update(played, PEER, **WRITE_MAXIMUM)
    assert seen_after(5) == ("ACTIVE", [900, 900], None)
    assert lane(played, region=PEER).maximum == 900


def test_an_index_shares_its_maximum_as_its_table_does():
    played = replicated(table={"indexes": [{"name": "by-day", "write": {"maximum": 100}}]})
    update(played, GlobalSecondaryIndexUpdates=[{"Update": {"IndexName": "by-day", **WRITE_MAXIMUM}}])
    assert described(played, PEER)["GlobalSecondaryIndexes"][0]["IndexStatus"] == "UPDATING"

    assert lane(played.run(1), "by-day", region=PEER).maximum == 900


@pytest.mark.parametrize(
    ("members", "resets", "reads"), [({}, False, 300), ({}, True, 70), ({"MaxReadRequestUnits": 70}, False, 70)]
)
def test_a_read_override_survives_only_a_lone_write_member(members, resets, reads):
    aws = {"write_maximum_resets_reads": resets}
    played = replicated(table={"read": {"maximum": 70}}, peer={"read": {"maximum": 300}}, scenario={"aws": aws})
    update(played, OnDemandThroughput={"MaxWriteRequestUnits": 900} | members)

    assert lane(played.run(1), direction="read", region=PEER).maximum == reads


def test_a_change_of_write_capacity_resets_the_peers_reads():
    played = replicated("provisioned", capacity=100, peer={"read": {"capacity": 400}})
    assert described(played)["Replicas"][0]["ProvisionedThroughputOverride"] == {"ReadCapacityUnits": 400}
    assert described(played, PEER)["Replicas"][0]["ProvisionedThroughputOverride"] == {"ReadCapacityUnits": 5}
    update(played, ProvisionedThroughput={"ReadCapacityUnits": 5, "WriteCapacityUnits": 200})
    played.run(1)

    assert [lane(played, direction=each, region=PEER).capacity for each in ("read", "write")] == [5, 200]
    assert described(played)["Replicas"] == [{"RegionName": PEER, "ReplicaStatus": "ACTIVE"}]


def test_a_legacy_replica_shares_no_setting():
    played = replicated(maximum=500, table={"global_table": "legacy"})
    update(played, **WRITE_MAXIMUM)

    assert [lane(played.run(1), region=region).maximum for region in (HOME, PEER)] == [900, 500]


def test_warm_throughput_is_raised_and_charged_everywhere():
    played = replicated()
    update(played, WarmThroughput={"WriteUnitsPerSecond": 14_000})

    assert lane(played.run(8), region=PEER).warm == 14_000
    assert played.result()["cost_usd"] == pytest.approx(2 * 10_000 * 0.00065)


@pytest.mark.parametrize(("replicates", "peers"), [(False, 100), (True, 700)])
def test_scaling_bounds_are_one_regions_unless_assumed_otherwise(replicates, peers):
    played = replicated("provisioned", **SCALED, scenario={"aws": {"write_bounds_replicate": replicates}})
    set_minimum(played, 700)
    assert described(played, PEER)["Replicas"][0]["ReplicaStatus"] == "UPDATING"
    played.run(1)

    assert [lane(played, region=region).capacity for region in (HOME, PEER)] == [700, peers]
    found = client(played).describe_table_replica_auto_scaling(TableName="orders")["TableAutoScalingDescription"]
    writes = {
        each["RegionName"]: each["ReplicaProvisionedWriteCapacityAutoScalingSettings"] for each in found["Replicas"]
    }
    assert {region: each["MinimumUnits"] for region, each in writes.items()} == {HOME: 700, PEER: peers}
    assert found["Replicas"][1]["ReplicaProvisionedReadCapacityAutoScalingSettings"]["AutoScalingDisabled"]


def test_a_return_to_provisioned_capacity_destroys_the_scaling_everywhere():
    played = replicated("provisioned", auto_scaling={"min": 100, "max": 1000, "target": 40, "scale_in": False})
    update(played, BillingMode="PAY_PER_REQUEST")
    assert described(played.run(3.5), PEER)["TableStatus"] == "UPDATING"
    assert played.run(4).regions[PEER].account.tables["orders"].on_demand
    update(played, BillingMode="PROVISIONED", ProvisionedThroughput={"ReadCapacityUnits": 8, "WriteCapacityUnits": 150})
    played.run(8)

    for region in (HOME, PEER):
        assert (bounds(played, region, "read"), bounds(played, region)) == ((8, 40_000), (150, 40_000))
        target = played.regions[region].scaling.targets["orders", None, "write"]
        assert (target.utilisation, target.scales_in) == (0.7, True)


def test_an_override_reaches_only_the_reads_of_the_replica_named():
    played = replicated("provisioned", capacity=100, table={"replicas": [PEER, THIRD], "indexes": [{"name": "by-day"}]})
    index = {"IndexName": "by-day", "ProvisionedThroughputOverride": {"ReadCapacityUnits": 30}}
    update(played, **override(ProvisionedThroughputOverride={"ReadCapacityUnits": 60}, GlobalSecondaryIndexes=[index]))
    assert described(played, THIRD)["TableStatus"] == "UPDATING"
    played.run(1)

    assert [lane(played, direction="read", region=region).capacity for region in (HOME, PEER, THIRD)] == [5, 60, 5]
    assert lane(played, region=PEER).capacity == 100
    assert described(played)["Replicas"][0]["GlobalSecondaryIndexes"] == [index]


@pytest.mark.parametrize(
    ("table", "request_", "message"),
    [
        ({}, override(HOME, OnDemandThroughputOverride={"MaxReadRequestUnits": 9}), "not another Region"),
        ({}, override(OnDemandThroughputOverride={"MaxReadRequestUnits": 9}) | WRITE_MAXIMUM, "only operation"),
        ({}, override(ProvisionedThroughputOverride={"ReadCapacityUnits": 9}), "PAY_PER_REQUEST"),
        ({"mode": "provisioned"}, override(OnDemandThroughputOverride={"MaxReadRequestUnits": 9}), "PROVISIONED"),
        ({"global_table": "multi-account"}, override(OnDemandThroughputOverride={}), "multi-account"),
        ({"replicas": []}, override(OnDemandThroughputOverride={"MaxReadRequestUnits": 9}), "no replica"),
    ],
)
def test_an_override_that_does_not_fit_is_refused(table, request_, message):
    with pytest.raises(ClientError, match=message):
        update(replicated(table=table), **request_)


def test_an_empty_override_leaves_the_table_updating():
    played = replicated()
    update(played, **override(OnDemandThroughputOverride={}))

    assert described(played.run(59))["TableStatus"] == "UPDATING"

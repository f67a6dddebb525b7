"""Scenarios with several Regions: their guards, their owner, and what goes wrong between them."""

import pytest
from botocore.config import Config
from botocore.exceptions import ClientError, ConnectTimeoutError

from tests.scenarios import lane, messages
from tests.sim.regions import (
    HOME,
    PEER,
    SCALED,
    THIRD,
    bounds,
    change,
    client,
    described,
    replicated,
    set_minimum,
    update,
)
from throttle_guard.inputs import InputError, validate
from throttle_guard.names import LEDGER_NAME
from throttle_guard_sim.scenario import Scenario
from throttle_guard_sim.simulation import Controller

IMPATIENT = Config(connect_timeout=2, retries={"total_max_attempts": 1})
HOT_READS = {"read": {"maximum": 100, "traffic": [[0, 400]]}}


def test_a_guard_in_another_region_has_its_own_ledger_alarms_and_topic():
    regions = {PEER: {"config": {"notify": {"label": "europe"}}}}
    table = {"replicas": [PEER, THIRD]}
    played = replicated(peer=HOT_READS, table=table, controller=Controller.GUARD, scenario={"regions": regions}).run(10)
    key = {name: {"S": "none"} for name in ("pk", "sk")}

    assert list(played.guards) == [HOME, PEER]
    assert [incident["direction"] for incident in played.guards[PEER].incidents] == ["read"]
    first = messages(played, PEER)[0]
    assert (PEER in first.topic, "europe" in first.subject) == (True, True)
    assert PEER in {sent["region"] for sent in played.result()["notifications"]}
    assert "Item" not in client(played, PEER).get_item(TableName=LEDGER_NAME, Key=key)
    with pytest.raises(ClientError, match="ResourceNotFoundException"):
        client(played, THIRD).get_item(TableName=LEDGER_NAME, Key=key)


def test_the_first_region_may_be_another_and_may_have_no_guard():
    scenario = {"region": THIRD, "regions": {THIRD: {"guard": False}, PEER: {"guard": True}}}
    played = replicated(controller=Controller.GUARD, scenario=scenario)

    assert (played.region.name, played.guard, list(played.guards)) == (THIRD, None, [PEER])


def test_an_unreachable_region_answers_only_itself_and_blocks_changes_everywhere():
    played = replicated(maximum=500, scenario={"regions": {PEER: {"unreachable": [[1, 5]]}}}).run(2)
    inside = played.regions[PEER].wire.session()

    with pytest.raises(ConnectTimeoutError):
        inside.client("dynamodb", region_name=HOME, config=IMPATIENT).describe_limits()
    with pytest.raises(ConnectTimeoutError):
        played.region.wire.session().client("dynamodb", region_name=PEER, config=IMPATIENT).describe_limits()
    assert played.account.second == 120 + 2 * 2
    assert inside.client("dynamodb").list_tables()["TableNames"] == ["orders"]
    with pytest.raises(ClientError, match=f"{PEER} is unreachable"):
        update(played, OnDemandThroughput={"MaxWriteRequestUnits": 900})
    update(played.run(5), OnDemandThroughput={"MaxWriteRequestUnits": 900})
    assert described(played, PEER)["TableStatus"] == "UPDATING"


def test_a_new_replica_copies_raised_bounds_which_are_not_the_owners():
    changes = [change(2, "add-replica", THIRD)]
    played = replicated("provisioned", **SCALED, traffic=[[0, 50]], scenario={"changes": changes})
    set_minimum(played, 700)
    table = described(played.run(4))
    assert (table["TableStatus"], table["Replicas"][1]["ReplicaStatus"]) == ("ACTIVE", "CREATING")
    assert described(played, THIRD)["TableStatus"] == "CREATING"
    played.run(10)

    assert described(played)["Replicas"][1] == {"RegionName": THIRD, "ReplicaStatus": "ACTIVE"}
    assert (bounds(played, THIRD), lane(played, region=THIRD).capacity) == ((700, 1000), 700)
    assert [lane(played, region=THIRD).rate(minute) for minute in (6, 7)] == [0, 50]
    assert [(each.region, each.old, each.new) for each in played.owner.drift()] == [(HOME, 100, 700), (THIRD, 100, 700)]


def test_a_regional_table_becomes_global_and_keeps_its_version_afterwards():
    changes = [change(1, "add-replica", PEER), change(2, "remove-replica", PEER)]
    played = replicated(traffic=[[0, 50]], table={"replicas": []}, scenario={"changes": changes})
    assert described(played.run(7))["Replicas"] == [{"RegionName": PEER, "ReplicaStatus": "DELETING"}]
    table = described(played.run(12))

    assert (table["GlobalTableVersion"], "Replicas" in table) == ("2019.11.21", False)
    assert client(played, PEER).list_tables()["TableNames"] == []
    assert lane(played).rate(11) == pytest.approx(50)


@pytest.mark.parametrize(
    ("mode", "write", "made", "expected"),
    [
        ("on-demand", {"maximum": 500}, change(1, "write.maximum", 800, region=PEER), {HOME: 800, PEER: 800}),
        ("provisioned", SCALED, change(1, "write.max", 800, region=PEER), {HOME: 1000, PEER: 800}),
        ("provisioned", {"capacity": 50}, change(1, "write.capacity", 800), {HOME: 800, PEER: 800}),
    ],
)
def test_the_owners_change_is_theirs_wherever_it_reaches(mode, write, made, expected):
    reads = {"maximum": 70} if mode == "on-demand" else {"capacity": 70}
    played = replicated(mode, **write, peer={"read": reads}, scenario={"changes": [made]}).run(3)

    declared = {region: tables["orders"][None, made["setting"]] for region, tables in played.owner.declared_in.items()}
    assert declared == expected
    assert played.owner.drift() == []


def test_a_refused_change_says_its_region():
    scenario = {"changes": [change(1, "write.max", 9, region=PEER)]}
    [refused] = replicated("provisioned", **SCALED, scenario=scenario).run(2).result()["refused"]

    assert (refused["region"], refused["setting"]) == (PEER, "write.max")


@pytest.mark.parametrize(
    ("table", "rest", "message"),
    [
        ({"replicas": ["Europe"]}, {}, "the code of a Region"),
        ({"replicas": [PEER, PEER]}, {}, "more than one replica"),
        ({"replicas": [HOME]}, {}, "us-east-1 is the first Region"),
        ({"global_table": "eventual"}, {}, "same-account"),
        ({"regions": {THIRD: {}}}, {}, 'no replica in ap-south-1; add it to "replicas"'),
        ({"regions": {PEER: {"write": {"capacity": 5}}}}, {}, 'has no "capacity"'),
        ({"regions": {PEER: {"read": {"batch_size": 5}}}}, {}, '"batch_size" belongs'),
        ({"regions": {PEER: {"indexes": [{"name": "by-day"}]}}}, {}, 'has no index "by-day"'),
        ({}, {"regions": {"eu-west-2": {"guard": True}}}, 'did you mean "eu-west-1"'),
        ({}, {"regions": {PEER: {"guard": False, "config": {}}}}, "there is none"),
        ({}, {"regions": {PEER: {"unreachable": [[9, 3]]}}}, "in order"),
        ({}, {"changes": [change(1, "add-replica", 3)]}, "takes a Region"),
        ({}, {"changes": [change(1, "remove-replica", THIRD)]}, "no replica in ap-south-1"),
        ({}, {"changes": [change(1, "write.maximum", 3, region=THIRD)]}, "no replica in ap-south-1"),
    ],
)
def test_a_mistake_about_regions_is_named(table, rest, message):
    tables = [{"name": "orders", "mode": "on-demand", "replicas": [PEER]} | table]
    with pytest.raises(InputError, match=message):
        validate(Scenario, {"minutes": 9, "tables": tables} | rest, "file")

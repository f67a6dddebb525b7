"""`protect()` on a global table that the guard would only report on."""

import pytest
from aws_cdk import Environment, Stack
from aws_cdk import aws_dynamodb as dynamodb

from tests.infra.template import ACCOUNT
from throttle_guard.core.config import Config
from throttle_guard_cdk import ThrottleGuard

pytestmark = pytest.mark.xdist_group("cdk")

KEY = dynamodb.Attribute(name="id", type=dynamodb.AttributeType.STRING)


def table_v2(stack, id, *regions, **properties):
    replicas = [dynamodb.ReplicaTableProps(region=region) for region in regions]
    return dynamodb.TableV2(stack, id, partition_key=KEY, replicas=replicas, **properties)


@pytest.mark.parametrize(
    ("home", "expected"),
    [
        (None, dict.fromkeys(["Global", "Later", "Classic"], "names no home_region")),
        ("us-east-1", {}),
        ("ap-southeast-2", dict.fromkeys(["Global", "Later"], "no replica in ap-southeast-2")),
    ],
)
def test_it_warns_of_each_table_that_the_guard_can_do_nothing_for(new_app, warnings_of, home, expected):
    stack = Stack(new_app(), "Shop", env=Environment(account=ACCOUNT, region="us-east-1"))
    guard = ThrottleGuard(stack, "Guard", config=Config.model_validate({"global_tables": {"home_region": home}}))
    strong = {"multi_region_consistency": dynamodb.MultiRegionConsistency.STRONG}
    shared = {"global_table_settings_replication_mode": dynamodb.GlobalTableSettingsReplicationMode.ALL}
    for table in (
        table_v2(stack, "Regional"),
        table_v2(stack, "Global", "eu-west-1"),
        later := table_v2(stack, "Later"),
        dynamodb.Table(stack, "Classic", partition_key=KEY, replication_regions=["eu-west-1"]),
        table_v2(stack, "Strong", "us-east-2", "us-west-2", **strong),
        table_v2(stack, "Shared", **shared),
        dynamodb.Table.from_table_name(stack, "Imported", "imported"),
    ):
        guard.protect(table)
    later.add_replica(region="eu-west-1")
    guard.protect(table_v2(stack, "Observed", "eu-west-1"), "observe")

    warnings = {path.removeprefix("/Shop/"): text for path, text in warnings_of(stack) if "only report" in text}

    expected |= {"Strong": "strongly consistent", "Shared": "multi-account"}
    assert warnings.keys() == expected.keys()
    assert all(words in warnings[id] for id, words in expected.items())

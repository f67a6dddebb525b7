"""DynamoDB and auto scaling, through real boto3 calls."""

import pytest
from botocore.config import Config
from botocore.exceptions import ClientError

TARGET = {
    "ServiceNamespace": "dynamodb",
    "ResourceId": "table/orders",
    "ScalableDimension": "dynamodb:table:WriteCapacityUnits",
}
INDEXED = 'indexes = [{ name = "by-day" }]'
ON_DEMAND = {"BillingMode": "PAY_PER_REQUEST"}
PROVISIONED = {"BillingMode": "PROVISIONED"}
INVALID, IN_USE, OVER_LIMIT = "ValidationException", "ResourceInUseException", "LimitExceededException"


def capacity(units):
    return {"ProvisionedThroughput": {"ReadCapacityUnits": 5, "WriteCapacityUnits": units}}


def maximum(units):
    return {"OnDemandThroughput": {"MaxWriteRequestUnits": units}}


def warm(units):
    return {"WarmThroughput": {"WriteUnitsPerSecond": units}}


def on_index(fields, name="by-day"):
    return {"GlobalSecondaryIndexUpdates": [{"Update": {"IndexName": name, **fields}}]}


def client(simulation, service="dynamodb", attempts=1):
    return simulation.region.wire.session().client(service, config=Config(retries={"total_max_attempts": attempts}))


def update(simulation, fields, then_seconds=1):
    client(simulation).update_table(**{"TableName": "orders"} | fields)
    simulation.sleep(then_seconds)


@pytest.mark.parametrize(
    ("mode", "earlier", "fields", "code", "words"),
    [
        ("provisioned", None, {}, INVALID, "At least one of"),
        ("provisioned", None, capacity(5), INVALID, "throughput for the table will not change"),
        ("provisioned", None, on_index(capacity(5)), INVALID, "throughput for the index by-day will not change"),
        ("provisioned", None, capacity(40_001), OVER_LIMIT, "above the per table maximum"),
        ("provisioned", None, on_index(capacity(40_001)), OVER_LIMIT, "above the per index maximum"),
        ("provisioned", None, capacity(29_996), OVER_LIMIT, "limit to be exceeded for the account"),
        ("provisioned", on_index(capacity(20_000)), capacity(10_001), OVER_LIMIT, "to be exceeded for the account"),
        ("provisioned", None, maximum(9), INVALID, "cannot be specified when the table BillingMode is PROVISIONED"),
        ("provisioned", None, warm(5000) | capacity(9), INVALID, "must be the only operation"),
        ("provisioned", None, on_index(capacity(9), "gone"), "ResourceNotFoundException", "Index gone for table"),
        ("provisioned", None, {"TableName": "gone"} | capacity(9), "ResourceNotFoundException", "Table: gone"),
        ("provisioned", capacity(8), capacity(9), IN_USE, "Table IOPS are currently being updated"),
        ("provisioned", capacity(8), ON_DEMAND, IN_USE, "Table IOPS are currently being updated"),
        ("provisioned", on_index(capacity(8)), on_index(capacity(9)), IN_USE, "Index is being updated"),
        ("provisioned", ON_DEMAND, maximum(9), IN_USE, "while BillingMode update is in progress"),
        ("on-demand", None, capacity(9), INVALID, "Neither ReadCapacityUnits nor WriteCapacityUnits"),
        ("on-demand", None, maximum(0), INVALID, "outside of valid range"),
        ("on-demand", None, maximum(-2), INVALID, "outside of valid range"),
        ("on-demand", None, maximum(40_001), OVER_LIMIT, "exceeds TableMaxWriteCapacityUnits"),
        ("on-demand", None, warm(40_001), OVER_LIMIT, "exceeds TableMaxWriteCapacityUnits"),
        ("on-demand", None, warm(3999), INVALID, "decreasing WarmThroughput is not supported"),
        ("on-demand", None, PROVISIONED | capacity(9), INVALID, "must be specified for index: by-day"),
        ("on-demand", None, {"OnDemandThroughput": {}}, "InternalFailure", ""),
    ],
)
def test_update_table_refuses_what_dynamodb_refuses_and_applies_none_of_it(orders, mode, earlier, fields, code, words):
    simulation = orders(mode, INDEXED, account_quota=30_000)
    if earlier:
        update(simulation, earlier)
    before = client(simulation).describe_table(TableName="orders"), list(simulation.account.changes)
    with pytest.raises(ClientError, match=f"{code}.*{words}"):
        update(simulation, fields)
    assert (client(simulation).describe_table(TableName="orders"), simulation.account.changes) == before


def test_the_account_takes_one_change_a_second_and_backoff_takes_virtual_time(orders):
    simulation = orders("on-demand")
    update(simulation, maximum(10), then_seconds=0)
    with pytest.raises(ClientError, match=r"ThrottlingException.*rate of control plane requests"):
        update(simulation, maximum(20))
    client(simulation, attempts=2).update_table(TableName="orders", **maximum(30))
    assert [(change.second, change.new) for change in simulation.account.changes] == [(0, 10), (1, 30)]


def test_after_four_decreases_there_is_one_an_hour_until_the_next_utc_day(orders):
    simulation = orders("provisioned", "write = { capacity = 100 }").run(22 * 60)
    for units in (90, 80, 70, 60):
        update(simulation, capacity(units), then_seconds=60)
    with pytest.raises(ClientError, match="decreases are limited within a given UTC day"):
        update(simulation.run(23 * 60 + 2), capacity(50))
    update(simulation.run(23 * 60 + 3), capacity(50))
    update(simulation.run(24 * 60), capacity(40), then_seconds=60)
    now = client(simulation).describe_table(TableName="orders")["Table"]["ProvisionedThroughput"]
    assert (now["WriteCapacityUnits"], now["NumberOfDecreasesToday"]) == (40, 1)


def test_a_fifth_switch_to_on_demand_waits_until_the_first_is_a_day_old(orders):
    simulation = orders("provisioned", "last_switch_hours_ago = 23")
    for fields in [ON_DEMAND, PROVISIONED | capacity(5)] * 3:
        update(simulation, fields, then_seconds=180)
    with pytest.raises(ClientError, match=f"{OVER_LIMIT}.*PayPerRequest"):
        update(simulation, ON_DEMAND)
    update(simulation.run(61), ON_DEMAND, then_seconds=180)
    assert simulation.account.table("orders").on_demand


@pytest.mark.parametrize(
    ("mode", "settings", "fields", "seconds", "throttled_per_second"),
    [
        ("on-demand", "maximum = 100, traffic = [[0, 300]]", maximum(300), 30, 200),
        ("on-demand", "maximum = 100, traffic = [[0, 300]]", maximum(-1), 30, 200),
        ("on-demand", "traffic = [[0, 5000]]", warm(5000), 420, 1000),
        ("provisioned", "capacity = 100, traffic = [[0, 300]]", capacity(1000), 30, 200),
        ("provisioned", "capacity = 100, traffic = [[0, 300]]", capacity(1001), 300, 200),
        ("provisioned", "capacity = 100, traffic = [[0, 300]]", ON_DEMAND, 180, 200),
    ],
)
def test_the_old_limit_holds_until_a_change_takes_effect(orders, mode, settings, fields, seconds, throttled_per_second):
    simulation = orders(mode, f"write = {{ {settings} }}", burst_credit_seconds=0)
    update(simulation, fields, then_seconds=600)
    assert simulation.result()["throttled_units"] == seconds * throttled_per_second


def test_a_prewarm_costs_its_extra_units_once(orders):
    simulation = orders("on-demand")
    update(simulation, warm(14_000), then_seconds=3600)
    assert simulation.result()["cost_usd"] == pytest.approx(10_000 * 0.00065)


def test_a_raised_minimum_lifts_the_capacity(orders):
    simulation = orders("provisioned", "write = { auto_scaling = { min = 10, max = 900 } }")
    client(simulation, "application-autoscaling").register_scalable_target(**TARGET, MinCapacity=500)
    assert simulation.run(1).account.resource("orders", None).lanes["write"].capacities[1:] == [(30, 500)]


@pytest.mark.parametrize(
    ("mode", "fields", "words"),
    [
        ("on-demand", {"MinCapacity": 1, "MaxCapacity": 9}, "PAY_PER_REQUEST table mode is not scalable"),
        ("provisioned", {"MinCapacity": 9, "MaxCapacity": 1}, "cannot be less than minimum"),
        ("provisioned", {"MinCapacity": 9}, "needs MinCapacity and MaxCapacity"),
        ("provisioned", {"ResourceId": "table/gone"}, "table does not exist"),
        ("provisioned", {"ResourceId": "table/orders/index/by-day"}, "Unsupported service namespace"),
    ],
)
def test_auto_scaling_refuses_a_bad_target(orders, mode, fields, words):
    with pytest.raises(ClientError, match=f"{INVALID}.*{words}"):
        client(orders(mode), "application-autoscaling").register_scalable_target(**TARGET | fields)


def test_a_quota_request_stays_pending_and_blocks_another(orders):
    simulation = orders("on-demand")
    request = {"ServiceCode": "dynamodb", "QuotaCode": "L-AB614373", "DesiredValue": 90_000}
    client(simulation, "service-quotas").request_service_quota_increase(**request)
    assert client(simulation.run(60)).describe_limits()["TableMaxWriteCapacityUnits"] == 40_000
    with pytest.raises(ClientError, match="ResourceAlreadyExistsException"):
        client(simulation, "service-quotas").request_service_quota_increase(**request)


def test_the_owner_waits_for_a_busy_table_and_only_other_changes_are_drift(orders):
    toml = '[[changes]]\nminute = 0\ntable = "orders"\nsetting = "write.capacity"\nto = 50'
    simulation = orders("provisioned", toml)
    update(simulation, capacity(9), then_seconds=120)
    assert [(change.second, change.by) for change in simulation.account.changes] == [(0, "person"), (30, "owner")]
    assert simulation.owner.drift() == []
    update(simulation, capacity(70), then_seconds=60)
    assert [(each.setting, each.old, each.new) for each in simulation.owner.drift()] == [("write.capacity", 50, 70)]

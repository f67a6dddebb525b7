"""How a refused read is sized from the reads that succeeded, through real boto3 calls."""

import pytest

from throttle_guard.client.actions import Side
from throttle_guard.client.sizes import MAX_REMEMBERED_SIZES, ReadSizes

KEY = {"pk": {"S": "a"}}
ORDERS = {"TableName": "orders"}


def item(kilobytes):
    return {"pk": {"S": "x" * (kilobytes * 1024 - 100)}}


def page(items, scanned=None, **more):
    return {"Items": items, "Count": len(items), "ScannedCount": scanned or len(items), **more}


@pytest.fixture
def refused_units(aws, dynamodb, reported):
    def refused_units(method, **request):
        aws.fail("ThrottlingException")
        getattr(dynamodb, method)(**request)
        [(_, _, units)] = reported().values()
        return units

    return refused_units


@pytest.mark.parametrize(
    ("method", "params", "reply", "units"),
    [
        ("get_item", ORDERS | {"Key": KEY}, {}, 0.5),
        ("get_item", ORDERS | {"Key": KEY}, {"Item": item(20)}, 2.5),
        ("get_item", ORDERS | {"Key": KEY, "ConsistentRead": True}, {"Item": item(20)}, 5),
        ("scan", ORDERS, page([item(4)] * 10), 5),
        ("scan", ORDERS, page([item(4)] * 2, scanned=20), 10),
        ("scan", ORDERS, page([item(4)], scanned=9000), 128),
        ("scan", ORDERS, page([], scanned=300, LastEvaluatedKey=KEY), 128),
        ("scan", ORDERS | {"Limit": 10}, page([item(4)] * 10, LastEvaluatedKey=KEY), 5),
        ("query", ORDERS | {"Select": "COUNT"}, {"Count": 400, "ScannedCount": 400}, 5),
        ("query", ORDERS, page([KEY], ConsumedCapacity=ORDERS | {"CapacityUnits": 37.5}), 37.5),
        ("execute_statement", {"Statement": "SELECT * FROM orders"}, {"Items": [item(4)] * 10}, 5),
        (
            "batch_get_item",
            {"RequestItems": {"orders": {"Keys": [KEY] * 3, "ConsistentRead": True}}},
            {"Responses": {"orders": [item(8)] * 3}},
            2,
        ),
        (
            "batch_get_item",
            {"RequestItems": {"orders": {"Keys": [KEY] * 3}}},
            {"ConsumedCapacity": [ORDERS | {"CapacityUnits": 12}]},
            4,
        ),
        (
            "transact_get_items",
            {"TransactItems": [{"Get": ORDERS | {"Key": KEY}}] * 2},
            {"Responses": [{"Item": item(8)}] * 2},
            4,
        ),
    ],
)
def test_a_refused_read_costs_what_the_last_did(aws, dynamodb, refused_units, method, params, reply, units):
    aws.succeed(**reply)
    getattr(dynamodb, method)(**params)
    assert refused_units(method, **params) == units


def test_json_is_not_taken_for_billed_bytes(aws, dynamodb, refused_units):
    billed_100_bytes = {f"a{number}": {"S": "12345678"} for number in range(10)}
    aws.succeed(**page([billed_100_bytes] * 2000))
    dynamodb.scan(**ORDERS)
    assert refused_units("scan", **ORDERS) == pytest.approx(2000 * 100 / 4096 / 2, rel=0.15)


@pytest.mark.parametrize(
    ("method", "params"), [("query", ORDERS), ("scan", ORDERS | {"IndexName": "by-day"}), ("scan", {"TableName": "b"})]
)
def test_a_read_of_another_kind_is_one_unit(aws, dynamodb, refused_units, method, params):
    aws.succeed(**page([item(40)]))
    dynamodb.scan(**ORDERS)
    assert refused_units(method, **params) == 1


def test_the_request_is_left_as_it_was(aws, dynamodb):
    bodies = []
    dynamodb.meta.events.register("before-send", lambda request, **_: bodies.append(request.body))
    aws.throttle()
    dynamodb.scan(**ORDERS)
    assert [body.replace(b" ", b"") for body in bodies] == [b'{"TableName":"orders"}'] * 2


def test_the_size_follows_recent_reads_and_not_a_single_one():
    sizes, side = ReadSizes(), Side("orders", None, "read")
    for units in (128, 2):
        sizes.note(side, "Scan", units)
    assert sizes.units(side, "Scan") > 100
    for _ in range(50):
        sizes.note(side, "Scan", 2)
    assert sizes.units(side, "Scan") == pytest.approx(2, rel=0.1)


def test_memory_is_bounded():
    sizes = ReadSizes()
    sides = [Side(f"table-{number}", None, "read") for number in range(MAX_REMEMBERED_SIZES + 1)]
    for side in sides:
        sizes.note(side, "Scan", 50)
    assert (sizes.units(sides[0], "Scan"), sizes.units(sides[-1], "Scan")) == (1, 50)

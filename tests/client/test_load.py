"""What counts as load, through real boto3 calls."""

import time
from collections import Counter
from functools import partial
from types import SimpleNamespace

import pytest

from throttle_guard.client import attach
from throttle_guard.client.meter import Meter

KEY = {"pk": {"S": "a"}}
WRITES, READS = ("orders", None, "write"), ("orders", None, "read")


def puts(count, size=1):
    return [{"PutRequest": {"Item": {"pk": {"S": str(number) * size}}}} for number in range(count)]


@pytest.fixture
def counted(monkeypatch, dynamodb):
    """The units that reach the meter, by side."""
    units_by_side = Counter()
    monkeypatch.setattr(Meter, "count", lambda _, side, units: bool(units_by_side.update({side: units})))
    attach(dynamodb, report_load=True)
    return units_by_side


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(seconds=round(time.time()))
    monkeypatch.setattr("throttle_guard.client.sender.Meter", partial(Meter, lambda: clock.seconds))
    return clock


@pytest.mark.parametrize(
    ("method", "params", "load"),
    [
        ("put_item", {"TableName": "orders", "Item": KEY}, {WRITES: 1}),
        ("put_item", {"TableName": "orders", "Item": {"pk": {"S": "x" * 4500}}}, {WRITES: 5}),
        ("get_item", {"TableName": "orders", "Key": KEY}, {READS: 0.5}),
        ("query", {"TableName": "orders", "IndexName": "by-day"}, {("orders", "by-day", "read"): 0.5}),
        ("batch_write_item", {"RequestItems": {"orders": puts(9, size=1500)}}, {WRITES: 18}),
        (
            "batch_write_item",
            {"RequestItems": {"orders": puts(3), "users": puts(2)}},
            {WRITES: 3, ("users", None, "write"): 2},
        ),
        ("batch_get_item", {"RequestItems": {"orders": {"Keys": [KEY] * 6}}}, {READS: 3}),
        (
            "transact_write_items",
            {"TransactItems": [{"Put": {"TableName": table, "Item": KEY}} for table in ("orders", "orders", "users")]},
            {WRITES: 4, ("users", None, "write"): 2},
        ),
        ("execute_statement", {"Statement": "DELETE FROM orders WHERE pk = 'a'"}, {WRITES: 1}),
        ("describe_table", {"TableName": "orders"}, {}),
    ],
)
def test_each_call_counts_its_units(dynamodb, counted, caplog, method, params, load):
    getattr(dynamodb, method)(**params)
    assert counted == load
    assert not caplog.records


def test_a_throttled_call_counts_once_and_at_the_size_of_those_that_were_served(aws, dynamodb, counted):
    aws.succeed(ConsumedCapacity={"TableName": "orders", "CapacityUnits": 40})
    aws.throttle(("IndexReadProvisionedThroughputExceeded", aws.arn()), times=3)
    for _ in range(2):
        dynamodb.scan(TableName="orders")
    assert counted == {READS: 80}


def test_a_write_that_an_index_throttles_is_load_on_the_table(aws, dynamodb, counted):
    aws.throttle(("IndexWriteProvisionedThroughputExceeded", aws.arn("orders/index/by-day")))
    dynamodb.put_item(TableName="orders", Item=KEY)
    assert counted == {WRITES: 1}


def test_unprocessed_items_do_not_count_again_when_they_are_resent(aws, dynamodb, counted):
    aws.succeed(UnprocessedItems={"orders": puts(7)})
    for count in (9, 4, 5):
        dynamodb.batch_write_item(RequestItems={"orders": puts(count)})
    assert counted == {WRITES: 9 + 4 + 5 - 7}


@pytest.mark.parametrize(("report_load", "rates"), [(False, []), (True, [(0, 5), (5, 0)])])
def test_a_rise_is_reported_and_so_is_the_fall_at_exit(aws, session, clock, flush, report_load, rates):
    dynamodb = attach(session.client("dynamodb"), report_load=report_load)
    for _ in range(10):
        dynamodb.put_item(TableName="orders", Item=KEY)
    clock.seconds += 2
    flush()
    changes = [change for detail in aws.details() for change in detail["load"]]
    assert [(change["previous_units_per_second"], change["units_per_second"]) for change in changes] == rates


def test_a_live_process_reports_a_fall_to_nothing_with_no_call_to_prompt_it(aws, session, clock):
    dynamodb = attach(session.client("dynamodb"), report_load=True)
    for _ in range(40):
        dynamodb.put_item(TableName="orders", Item=KEY)
    for rate in (20, 0):
        clock.seconds += 2
        assert [change["units_per_second"] for change in aws.next_detail()["load"]] == [rate]

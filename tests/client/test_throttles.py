"""What is reported, through real boto3 calls."""

import json

import pytest
from boto3.dynamodb.table import BatchWriter
from botocore.config import Config
from botocore.exceptions import ClientError

from throttle_guard.client import attach, throttles

WRITE = "TableWriteProvisionedThroughputExceeded"
ORDERS = ("orders", None, "write", WRITE)
UNEXPLAINED = ("orders", None, "write", None)
KEY = {"pk": {"S": "a"}}


def puts(*keys):
    return [{"PutRequest": {"Item": {"pk": {"S": key}}}} for key in keys]


@pytest.mark.parametrize(
    ("code", "reason", "index"),
    [
        ("ProvisionedThroughputExceededException", "IndexWriteProvisionedThroughputExceeded", "by-customer"),
        ("RequestLimitExceeded", "TableWriteAccountLimitExceeded", None),
        ("ThrottlingException", "TableWriteMaxOnDemandThroughputExceeded", None),
    ],
)
def test_each_throttling_error_is_reported_with_its_reason(aws, dynamodb, reported, code, reason, index):
    aws.throttle((reason, aws.arn(f"orders/index/{index}" if index else "orders")), code=code)
    dynamodb.put_item(TableName="orders", Item=KEY)
    assert reported() == {("orders", index, "write", reason): (1, 1, 1)}


@pytest.mark.parametrize("mode", ["legacy", "standard"])
def test_retries_count_as_attempts_of_one_request(aws, session, reported, mode):
    dynamodb = attach(session.client("dynamodb", config=Config(retries={"mode": mode})))
    aws.throttle(times=2)
    dynamodb.put_item(TableName="orders", Item=KEY)
    assert reported() == {ORDERS: (1, 2, 1)}


def test_a_request_first_throttled_on_a_retry_still_counts(aws, dynamodb, reported, caplog):
    aws.replies.append((None, None))
    aws.fail("InternalServerError", status=500)
    aws.throttle()
    dynamodb.put_item(TableName="orders", Item=KEY)
    assert reported() == {ORDERS: (1, 1, 1)}
    assert not caplog.records


def test_several_reasons_count_once_for_each_resource(aws, dynamodb, reported):
    index_reason = "IndexWriteKeyRangeThroughputExceeded"
    aws.throttle(
        ("TableWriteKeyRangeThroughputExceeded", aws.arn()),
        (WRITE, aws.arn()),
        (index_reason, aws.arn("orders/index/by-day")),
    )
    dynamodb.put_item(TableName="orders", Item=KEY)
    assert reported() == {ORDERS: (1, 1, 1), ("orders", "by-day", "write", index_reason): (1, 1, 1)}


def test_without_a_reason_the_request_says_what_was_throttled(aws, dynamodb, reported):
    aws.fail("ThrottlingException")
    dynamodb.query(TableName="orders", IndexName="by-day")
    assert reported() == {("orders", "by-day", "read", None): (1, 1, 1)}


def test_a_reason_of_an_unknown_form_does_not_hide_the_throttle(aws, dynamodb, reported):
    aws.throttle(("SomethingNew", aws.arn()))
    dynamodb.put_item(TableName="orders", Item=KEY)
    assert reported() == {UNEXPLAINED: (1, 1, 1)}


def test_other_errors_and_throttled_control_calls_are_not_reported(aws, dynamodb, reported):
    aws.fail("ThrottlingException")
    dynamodb.describe_table(TableName="orders")
    aws.fail("ConditionalCheckFailedException")
    with pytest.raises(dynamodb.exceptions.ConditionalCheckFailedException):
        dynamodb.put_item(TableName="orders", Item=KEY)
    assert reported() == {}


def test_a_local_table_given_by_arn_is_reported_by_name(aws, dynamodb, reported):
    aws.throttle()
    dynamodb.put_item(TableName=aws.arn(), Item=KEY)
    assert reported() == {ORDERS: (1, 1, 1)}


@pytest.mark.parametrize("place", [{"account": "999999999999"}, {"region": "eu-west-1"}])
def test_a_table_elsewhere_is_not_taken_for_its_local_namesake(aws, dynamodb, reported, place, caplog):
    aws.throttle((WRITE, aws.arn(**place)))
    dynamodb.put_item(TableName=aws.arn(**place), Item=KEY)
    assert reported() == {}
    assert "another account or Region" in caplog.text


def test_without_sts_only_tables_given_by_name_are_reported(aws, dynamodb, reported):
    aws.sts_status = 403
    for table in (aws.arn(), "orders"):
        aws.throttle()
        dynamodb.put_item(TableName=table, Item=KEY)
    assert reported() == {ORDERS: (1, 1, 1)}


@pytest.mark.parametrize(
    ("value", "units"),
    [("x" * 1020, 1), ("x" * 1021, 2), ("é" * 1100, 3), (b"x" * 4000, 4), ([True] * 600, 2), ({"a": {1, 2}}, 1)],
    ids=["1 KB", "a byte more", "UTF-8", "binary", "list", "map"],
)
def test_a_put_through_a_resource_is_sized_as_dynamodb_bills_it(aws, session, reported, value, units):
    table = attach(session.resource("dynamodb").Table("orders"))
    aws.throttle()
    table.put_item(Item={"pk": "a", "v": value})
    assert reported() == {ORDERS: (1, 1, units)}


def test_an_update_is_at_least_as_large_as_its_values(aws, dynamodb, reported):
    aws.throttle()
    values = {":v": {"S": "x" * 2500}}
    dynamodb.update_item(TableName="orders", Key=KEY, UpdateExpression="SET v = :v", ExpressionAttributeValues=values)
    assert reported() == {ORDERS: (1, 1, 3)}


def test_items_that_batch_writer_resends_are_attempts_and_not_new_requests(aws, session, reported):
    table = attach(session.resource("dynamodb")).Table("orders")
    aws.succeed(UnprocessedItems={"orders": puts("a", "b")})
    aws.succeed(UnprocessedItems={"orders": puts("b", "d")})
    with BatchWriter(table.name, table.meta.client, flush_amount=3) as writer:
        for key in "abcd":
            writer.put_item(Item={"pk": key})
    assert reported() == {UNEXPLAINED: (3, 4, 1)}


def test_an_item_that_got_through_is_a_new_request_the_next_time(aws, dynamodb, reported):
    for refused in "aba":
        aws.succeed(UnprocessedItems={"orders": puts(refused)})
        dynamodb.batch_write_item(RequestItems={"orders": puts("a", "b")})
    assert reported() == {UNEXPLAINED: (3, 3, 1)}


def test_only_so_many_refused_items_are_remembered(aws, dynamodb, reported, monkeypatch):
    monkeypatch.setattr(throttles, "MAX_REMEMBERED_ITEMS", 1)
    for key in "aba":
        aws.succeed(UnprocessedItems={"orders": puts(key)})
        dynamodb.batch_write_item(RequestItems={"orders": puts(key)})
    assert reported() == {UNEXPLAINED: (3, 3, 1)}


def test_a_wholly_throttled_batch_counts_the_items_of_the_tables_named(aws, dynamodb, reported):
    aws.throttle(times=2)
    dynamodb.batch_write_item(RequestItems={"orders": puts("a", "b", "c"), "users": puts("a")})
    assert reported() == {ORDERS: (3, 6, 1)}


# The key that was served cost 37 units, and the estimate comes within a tenth of that.
@pytest.mark.parametrize(
    ("items", "expected"), [(1, {("orders", None, "read", None): (1, 1, pytest.approx(37, rel=0.1))}), (3, {})]
)
def test_unprocessed_keys_count_unless_the_response_may_have_been_full(aws, dynamodb, reported, items, expected):
    aws.succeed(
        Responses={"orders": [{"v": {"S": "x" * 300_000}}] * items}, UnprocessedKeys={"orders": {"Keys": [KEY]}}
    )
    dynamodb.batch_get_item(RequestItems={"orders": {"Keys": [KEY, {"pk": {"S": "b"}}]}})
    assert reported() == expected


def test_a_cancelled_transaction_reports_its_throttled_items_at_twice_the_units(aws, dynamodb, reported):
    codes = ["ConditionalCheckFailed", "ThrottlingError", "None", "ProvisionedThroughputExceeded"]
    aws.fail("TransactionCanceledException", CancellationReasons=[{"Code": code} for code in codes])
    items = [{"Put": {"TableName": table, "Item": KEY}} for table in ("users", "orders", "users", "orders")]
    with pytest.raises(ClientError, match="TransactionCanceled"):
        dynamodb.transact_write_items(TransactItems=items)
    assert reported() == {UNEXPLAINED: (2, 2, 2)}


def test_partiql_statements_are_traced_to_their_tables(aws, dynamodb, reported):
    aws.throttle()
    dynamodb.execute_statement(Statement="insert into orders value {'pk': 'from users'}")
    aws.succeed(Responses=[{}, {"Error": {"Code": "ThrottlingError"}}])
    statements = ["SELECT * FROM users", 'SELECT "sent from home" FROM "my.orders"."by-day" WHERE pk = 1']
    dynamodb.batch_execute_statement(Statements=[{"Statement": statement} for statement in statements])
    assert reported() == {ORDERS: (1, 1, 1), ("my.orders", "by-day", "read", None): (1, 1, 1)}


def test_an_event_holds_counts_and_no_keys_or_items(aws, dynamodb, flush):
    aws.throttle()
    dynamodb.put_item(TableName="orders", Item={"secret-name": {"S": "secret-value"}})
    flush()
    entry = aws.entries.get_nowait()
    assert "secret" not in json.dumps(entry)
    detail = json.loads(entry.pop("Detail"))
    assert entry == {"EventBusName": "throttle-guard", "Source": "throttle-guard.client", "DetailType": "Throttles"}
    assert set(detail) == {"version", "sender", "table", "throttles"}
    [throttle] = detail["throttles"]
    assert set(throttle) == {"index", "direction", "reason", "start", "seconds", "requests", "attempts", "units"}

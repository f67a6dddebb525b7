"""The simulator's item store answers as moto does, which is an independent model of DynamoDB."""

import boto3
import pytest
from botocore.exceptions import ClientError
from moto import mock_aws

from tests.scenarios import capped, ledger_of, simulation
from throttle_guard.ledger.documents import DigestEntry
from throttle_guard.ledger.store import LEASE_SECONDS, LeaseLostError, Ledger
from throttle_guard.ledger.table import DEFINITION
from throttle_guard.names import AGENDA_INDEX, LEDGER_NAME
from throttle_guard_sim.cloud.account import RefusedError
from throttle_guard_sim.cloud.items import ItemStore
from throttle_guard_sim.simulation import Controller

KEY = {"pk": {"S": "a"}, "sk": {"S": "b"}}
COMPARED = ("Item", "Items", "Attributes", "LastEvaluatedKey")


@pytest.fixture
def compare():
    """Sends a request to a new store and to moto. Returns their common answer: an error's code, or the items."""
    store = ItemStore()
    store.create_table(DEFINITION)
    with mock_aws():
        moto = boto3.client("dynamodb")
        moto.create_table(**DEFINITION)

        def send(operation, **request):
            request = {"TableName": LEDGER_NAME} | request
            ours = outcome(lambda: store.answer(operation, request))
            assert ours == outcome(lambda: moto._make_api_call(operation, request)), request
            return ours

        yield send


def outcome(call):
    try:
        return {field: value for field, value in call().items() if field in COMPARED}
    except RefusedError as error:
        return error.code
    except ClientError as error:
        return error.response["Error"]["Code"]


def do_what_an_incident_does_not(played):
    ledger = ledger_of(played)
    lease = ledger.acquire("carts")
    assert ledger.acquire("carts") is None
    played.sleep(LEASE_SECONDS + 1)
    assert ledger.acquire("carts")
    with pytest.raises(LeaseLostError):
        ledger.save(lease)
    account = ledger.account()
    assert (bool(ledger.save_account(account)), bool(ledger.save_account(account))) == (True, False)
    assert [ledger.book_visit("carts", played.now() + 9) for _ in range(2)] == [True, False]
    assert ledger.records(0, "orders")
    assert not ledger.records(0, "carts")
    ledger.add_mail(DigestEntry(table=None, notices=ledger.history("orders")), played.now())
    assert ledger.account_history(0)
    assert ledger.deployment()
    for key in ledger.mail()[1]:
        ledger.discard_mail(key)


def test_every_request_of_the_ledger_gets_the_same_answer(compare, monkeypatch):
    """So moto also checks each of the ledger's expressions, as for a reserved word."""
    unused = {name for name in vars(Ledger) if not name.startswith("_")}
    monkeypatch.setattr(
        Ledger, "__getattribute__", lambda self, name: unused.discard(name) or object.__getattribute__(self, name)
    )
    played, calls = simulation(capped(profile="anticipating"), controller=Controller.GUARD_HOOK), []
    played.region.wire.interceptors.append(lambda answer, call: calls.append(call) or answer(call))
    do_what_an_incident_does_not(played.run(90))

    assert not unused
    for call in calls:
        if call.request.get("TableName") == LEDGER_NAME:
            compare(call.operation, **call.request)


@pytest.mark.parametrize(
    ("expression", "value", "is_met"),
    [
        ("n < :v", {"N": "10"}, True),
        ("n = :v", {"N": "9.0"}, True),
        ("n = :v", {"S": "9"}, False),
        ("absent <= :v", {"N": "1"}, False),
        ("n = :v OR n > :v AND attribute_not_exists(n)", {"N": "9"}, True),
        ("(n = :v OR n > :v) AND attribute_not_exists(n)", {"N": "9"}, False),
    ],
)
def test_a_condition_is_met_alike(compare, expression, value, is_met):
    compare("PutItem", Item=KEY | {"n": {"N": "9"}})
    answer = compare("PutItem", Item=KEY, ConditionExpression=expression, ExpressionAttributeValues={":v": value})

    assert answer == ({} if is_met else "ConditionalCheckFailedException")


@pytest.mark.parametrize(
    "request_",
    [
        {"Item": {"pk": KEY["pk"]}},
        {"Item": KEY | {"sk": {"S": ""}}},
        {"Item": KEY | {"sk": {"N": "1"}}},
        {"Item": KEY | {"agenda": {"S": ""}}},
        {"Item": KEY | {"doc": {"S": "x" * 410 * 1024}}},
        {"Item": KEY, "ConditionExpression": "attribute_not_exists(pk)", "ExpressionAttributeNames": {"#unused": "n"}},
    ],
)
def test_a_malformed_item_is_refused_alike(compare, request_):
    assert compare("PutItem", **request_) == "ValidationException"


def test_a_query_of_over_a_megabyte_has_the_same_pages(compare):
    for name in "edcba":
        compare("PutItem", Item=KEY | {"pk": {"S": name}, "agenda": {"S": "due"}, "summary": {"S": "x" * 300_000}})
    query = {"KeyConditionExpression": "agenda = :due", "ExpressionAttributeValues": {":due": {"S": "due"}}}
    first = compare("Query", IndexName=AGENDA_INDEX, **query)
    second = compare("Query", IndexName=AGENDA_INDEX, ExclusiveStartKey=first["LastEvaluatedKey"], **query)

    assert [item["pk"]["S"] for item in first["Items"] + second["Items"]] == list("abcde")


@pytest.mark.parametrize(
    "expression", ["begins_with(pk, sk)", "attribute_not_exists(pk) OR", "(attribute_not_exists(pk)"]
)
def test_any_other_expression_is_an_error(expression):
    store = ItemStore()
    store.create_table(DEFINITION)
    with pytest.raises(NotImplementedError, match="is not simulated"):
        store.answer("PutItem", {"TableName": LEDGER_NAME, "Item": KEY, "ConditionExpression": expression})

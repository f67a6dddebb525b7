"""The simulator answers every call itself, or fails."""

import socket

import pytest
from botocore.exceptions import ParamValidationError

LOAD = "write = { maximum = 100, traffic = [[0, 300]] }"


@pytest.fixture(autouse=True)
def no_network(monkeypatch):
    def refuse(*arguments):
        pytest.fail(f"The simulator went to the network: {arguments}")

    monkeypatch.setattr(socket, "getaddrinfo", refuse)
    monkeypatch.setattr(socket.socket, "connect", refuse)


@pytest.mark.parametrize(
    ("service", "operation", "fields"),
    [
        ("dynamodb", "list_backups", {}),
        ("dynamodb", "update_table", {"TableName": "orders", "DeletionProtectionEnabled": False}),
        ("sqs", "list_queues", {}),
    ],
)
def test_an_unknown_call_is_an_error(orders, service, operation, fields):
    client = orders("on-demand").region.wire.session().client(service)
    with pytest.raises(NotImplementedError, match="is not simulated"):
        getattr(client, operation)(**fields)


def test_a_reply_of_the_wrong_shape_is_an_error(orders):
    wire = orders("on-demand").region.wire
    wire.interceptors.append(lambda answer, call: {"Tables": []})
    with pytest.raises(AssertionError, match="ListTables is malformed"):
        wire.session().client("dynamodb").list_tables()


def test_a_malformed_reply_is_an_error_after_a_good_one_too(orders):
    wire = orders("on-demand").region.wire
    client = wire.session().client("dynamodb")
    client.list_tables()
    wire.interceptors.append(lambda answer, call: {"TableNames": ["orders", 7]})
    for _ in range(2):
        with pytest.raises(AssertionError, match="ListTables is malformed"):
            client.list_tables()


@pytest.mark.parametrize(
    "wrong", [{"Limit": 0}, {"Limit": "5"}, {"Limit": 5.0}, {"ExclusiveStartTableName": "ab"}, {"Limits": 5}]
)
def test_a_malformed_request_is_an_error_after_a_good_one_too(orders, wrong):
    client, good = orders("on-demand").region.wire.session().client("dynamodb"), {"ExclusiveStartTableName": "abc"}
    client.list_tables(**good, Limit=5)
    for _ in range(2):
        with pytest.raises(ParamValidationError):
            client.list_tables(**good | {"Limit": 5} | wrong)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("AWS_PROFILE", "no-such-profile"),
        ("AWS_DEFAULT_PROFILE", "no-such-profile"),
        ("AWS_ENDPOINT_URL", "https://simulated.invalid"),
        ("AWS_ENDPOINT_URL_DYNAMODB", "https://simulated.invalid"),
        ("AWS_DEFAULT_REGION", "eu-west-1"),
        ("AWS_MAX_ATTEMPTS", "9"),
    ],
)
def test_the_environment_changes_nothing(orders, monkeypatch, name, value):
    expected = orders("on-demand", LOAD, "guard-hook").run(4).result()
    monkeypatch.setenv(name, value)
    assert orders("on-demand", LOAD, "guard-hook").run(4).result() == expected
    assert expected["notifications"]

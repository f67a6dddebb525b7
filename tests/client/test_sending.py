"""How reports leave the process, and what happens when they cannot."""

import subprocess
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor

import boto3
import pytest
from botocore.config import Config

from throttle_guard.client import attach

PRELUDE = """
import multiprocessing, os, boto3, throttle_guard.client
from throttle_guard.client import sender
sender.LAMBDA_WAIT_SECONDS = sender.EXIT_WAIT_SECONDS = 30  # however busy the machine is
dynamodb = throttle_guard.client.attach(boto3.client("dynamodb"))
def put():
    dynamodb.put_item(TableName="orders", Item={"pk": {"S": "a"}})
"""


def put(dynamodb, table="orders"):
    return dynamodb.put_item(TableName=table, Item={"pk": {"S": "a"}})


def run(script):
    return subprocess.run([sys.executable, "-c", script], check=True, capture_output=True, text=True, timeout=120)


def test_a_report_leaves_by_itself_while_the_call_goes_on_without_it(aws, dynamodb):
    aws.bus_is_open.clear()
    aws.throttle()
    put(dynamodb)
    assert aws.entries.empty()
    aws.bus_is_open.set()
    assert aws.next_detail()["table"] == "orders"


def test_attaching_twice_counts_once(aws, dynamodb, reported):
    aws.throttle()
    put(attach(dynamodb))
    assert list(reported().values()) == [(1, 1, 1)]


def test_clients_on_many_threads_add_up_to_one_sender(aws, session, flush):
    config = Config(retries={"total_max_attempts": 1})
    clients = [attach(session.client("dynamodb", config=config)) for _ in range(4)]
    aws.throttle(times=40)
    with ThreadPoolExecutor(4) as pool:
        calls = [pool.submit(put, client) for client in clients * 10]
    assert {type(call.exception()).__name__ for call in calls} == {"ProvisionedThroughputExceededException"}
    flush()
    details = aws.details()
    assert len({detail["sender"] for detail in details}) == 1
    assert sum(detail["throttles"][0]["requests"] for detail in details) == 40


@pytest.mark.parametrize(("pass_client", "key", "region"), [(False, "OWN", "eu-west-1"), (True, "GIVEN", "us-east-1")])
def test_reports_are_signed_as_the_dynamodb_client_unless_another_is_given(
    aws, session, flush, pass_client, key, region
):
    dynamodb = session.client("dynamodb", "eu-west-1", aws_access_key_id="OWN", aws_secret_access_key="testing")
    events = session.client("events", aws_access_key_id="GIVEN", aws_secret_access_key="testing")
    aws.throttle()
    put(attach(dynamodb, events_client=events if pass_client else None))
    flush()
    [signature] = aws.signatures
    assert f"Credential={key}/" in signature
    assert f"/{region}/events/" in signature


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        ((400, {"__type": "AccessDeniedException"}), "AccessDeniedException"),
        ((400, {"__type": "ResourceNotFoundException"}), "ResourceNotFoundException"),
        ((200, {"FailedEntryCount": 1, "Entries": [{"ErrorCode": "InternalFailure"}]}), "InternalFailure"),
        ((None, None), "ConnectionClosedError"),
    ],
)
def test_a_failing_bus_is_logged_once_and_the_application_goes_on(aws, dynamodb, flush, caplog, reply, cause):
    aws.bus_reply = reply
    for _ in range(2):
        aws.throttle()
        assert put(dynamodb)["ResponseMetadata"]["HTTPStatusCode"] == 200
        flush()
    assert len(aws.signatures) >= 2
    [record] = caplog.records
    assert cause in record.message


def test_a_response_that_makes_no_sense_does_not_fail_the_call(aws, dynamodb, caplog):
    aws.succeed(Responses=[{}, {"Error": {"Code": "ThrottlingError"}}])
    response = dynamodb.batch_execute_statement(Statements=[{"Statement": "SELECT * FROM orders"}])
    assert len(response["Responses"]) == 2
    assert "could not count a call" in caplog.text


def test_a_wrong_argument_is_named(session):
    with pytest.raises(TypeError, match="DynamoDB client, resource or Table, not STS"):
        attach(session.client("sts"))
    with pytest.raises(TypeError, match="as events_client, not str"):
        attach(session.client("dynamodb"), events_client="my-bus")


def test_what_is_counted_is_sent_when_the_process_exits(aws):
    aws.throttle()
    assert run(PRELUDE + "put()").stderr == ""
    assert [detail["table"] for detail in aws.details()] == ["orders"]


def test_a_forked_worker_reports_its_own_throttles_and_not_its_parents(aws):
    aws.throttle()
    aws.succeed()
    aws.throttle(times=2)
    run(
        PRELUDE
        + "put(); worker = multiprocessing.get_context('fork').Process(target=put); worker.start(); worker.join()"
    )
    details = aws.details()
    assert sorted(detail["throttles"][0]["attempts"] for detail in details) == [1, 2]
    assert len({detail["sender"] for detail in details}) == 2


def test_in_lambda_the_report_is_out_before_the_call_returns(aws, monkeypatch):
    monkeypatch.setenv("AWS_LAMBDA_FUNCTION_NAME", "checkout")
    aws.throttle()
    run(PRELUDE + "put(); os._exit(0)")  # like a freeze that never ends, this lets no thread or exit handler run
    assert [detail["table"] for detail in aws.details()] == ["orders"]


def test_in_lambda_a_hanging_bus_does_not_hang_the_call(aws, monkeypatch):
    monkeypatch.setenv("AWS_LAMBDA_FUNCTION_NAME", "checkout")
    aws.bus_is_open.clear()
    aws.throttle()
    put(attach(boto3.Session().client("dynamodb")))
    assert aws.entries.empty()
    aws.bus_is_open.set()
    assert aws.next_detail()["table"] == "orders"


def test_an_application_without_asyncio_is_not_made_to_load_it():
    assert run(PRELUDE + "import sys; print('asyncio' in sys.modules)").stdout == "False\n"


def test_importing_the_hook_needs_only_boto3():
    script = """
        import sys, boto3
        before = set(sys.modules)
        import throttle_guard.client
        print(*(name for name in set(sys.modules) - before if name.split(".")[0] not in sys.stdlib_module_names))
    """
    added = set(run(textwrap.dedent(script)).stdout.split())
    assert {name for name in added if not name.startswith("throttle_guard.client")} == {"throttle_guard"}

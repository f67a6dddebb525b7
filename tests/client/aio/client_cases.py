"""The hook on aiobotocore's clients. test_asyncio.py runs this file in an environment that has aiobotocore."""

import asyncio
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest
from aiobotocore.config import AioConfig
from aiobotocore.credentials import AioDeferredRefreshableCredentials
from aiobotocore.session import get_session
from botocore import UNSIGNED
from botocore.exceptions import ClientError

from throttle_guard.client import attach
from throttle_guard.client.meter import Meter

ORDERS = ("orders", None, "write", "TableWriteProvisionedThroughputExceeded")
NO_RETRIES = AioConfig(retries={"total_max_attempts": 1})
PATIENCE_SECONDS = 30


class Role:
    """A role's credentials. They are always about to expire, so every use of them asks for new ones."""

    def __init__(self, access_key):
        self.access_key = access_key
        self.is_reachable = True

    def session(self):
        session = get_session()
        session._credentials = AioDeferredRefreshableCredentials(self._fetch, "assume-role")
        return session

    async def _fetch(self):
        if not self.is_reachable:
            raise ConnectionError
        expiry = datetime.now(UTC) + timedelta(minutes=5)
        return {"access_key": self.access_key, "secret_key": "testing", "token": "t", "expiry_time": expiry.isoformat()}


async def put(dynamodb, table="orders"):
    return await dynamodb.put_item(TableName=table, Item={"pk": {"S": "a"}})


async def throttled_put(aws, dynamodb):
    aws.throttle()
    with pytest.raises(ClientError, match="ProvisionedThroughputExceededException"):
        await put(dynamodb)


def signing_keys(aws):
    return [signature.split("Credential=")[1].split("/")[0] for signature in aws.signatures]


@pytest.fixture
def in_lambda(monkeypatch):
    monkeypatch.setenv("AWS_LAMBDA_FUNCTION_NAME", "checkout")


@pytest.fixture
def patient_sender(monkeypatch):
    monkeypatch.setattr("throttle_guard.client.sender.LAMBDA_WAIT_SECONDS", PATIENCE_SECONDS)


async def test_retries_count_as_attempts_of_one_request_however_often_it_is_attached(aws, reported):
    aws.throttle(times=2)
    async with get_session().create_client("dynamodb") as dynamodb:
        await put(attach(attach(dynamodb)))
    assert reported() == {ORDERS: (1, 2, 1)}


async def test_a_call_that_is_not_throttled_reports_nothing(aws, reported):
    async with get_session().create_client("dynamodb") as dynamodb:
        await put(attach(dynamodb))
    assert reported() == {}


def test_a_report_leaves_by_itself_after_the_event_loop_has_ended(aws):
    async def application():
        async with Role("ROLE").session().create_client("dynamodb", config=NO_RETRIES) as dynamodb:
            await throttled_put(aws, attach(dynamodb))

    asyncio.run(application())
    assert aws.next_detail()["table"] == "orders"


async def test_concurrent_tasks_and_a_boto3_client_with_the_same_keys_add_up_to_one_sender(aws, session, flush):
    keys = {"aws_access_key_id": "SHARED", "aws_secret_access_key": "testing"}
    aws.throttle()
    attach(session.client("dynamodb", **keys)).put_item(TableName="orders", Item={"pk": {"S": "a"}})

    async def request(aio_session):
        async with aio_session.create_client("dynamodb", config=NO_RETRIES, **keys) as dynamodb:
            await throttled_put(aws, attach(dynamodb))

    aio_session = get_session()
    await asyncio.gather(*(request(aio_session) for _ in range(4)))
    flush()
    details = aws.details()
    assert len({detail["sender"] for detail in details}) == 1
    assert sum(detail["throttles"][0]["requests"] for detail in details) == 1 + 4


@pytest.mark.parametrize(("pass_client", "key", "region"), [(False, "OWN", "eu-west-1"), (True, "GIVEN", "us-east-1")])
async def test_reports_are_signed_as_the_dynamodb_client_unless_another_is_given(
    aws, session, flush, pass_client, key, region
):
    events = session.client("events", aws_access_key_id="GIVEN", aws_secret_access_key="testing")
    async with Role("OWN").session().create_client("dynamodb", "eu-west-1", config=NO_RETRIES) as dynamodb:
        await throttled_put(aws, attach(dynamodb, events_client=events if pass_client else None))
    flush()
    assert signing_keys(aws) == [key]
    assert f"/{region}/events/" in aws.signatures[0]
    assert ("x-amz-security-token" in aws.signatures[0]) == (key == "OWN")


async def test_reports_follow_refreshed_credentials_under_the_same_sender(aws, flush):
    role = Role("FIRST")
    async with role.session().create_client("dynamodb", config=NO_RETRIES) as dynamodb:
        await throttled_put(aws, attach(dynamodb))
        flush()
        role.access_key = "SECOND"
        await throttled_put(aws, dynamodb)
        flush()
    assert signing_keys(aws) == ["FIRST", "SECOND"]
    assert len({detail["sender"] for detail in aws.details()}) == 1


async def test_a_failed_refresh_does_not_replace_dynamodbs_answer(aws, caplog):
    role = Role("ROLE")

    def lose_the_role(**_):
        role.is_reachable = False

    async with role.session().create_client("dynamodb", config=NO_RETRIES) as dynamodb:
        dynamodb.meta.events.register("before-send", lose_the_role)
        await throttled_put(aws, attach(dynamodb))
    assert "could not count a call (ConnectionError)" in caplog.text


async def test_an_unsigned_client_does_not_borrow_the_environments_credentials(aws, reported, caplog):
    aws.throttle()
    async with get_session().create_client("dynamodb", config=AioConfig(signature_version=UNSIGNED)) as dynamodb:
        await put(attach(dynamodb))
    assert reported() == {}
    assert "NoCredentialsError" in caplog.text


async def test_a_table_given_by_arn_is_reported_by_name(aws, reported):
    aws.throttle()
    async with Role("ROLE").session().create_client("dynamodb") as dynamodb:
        await put(attach(dynamodb), aws.arn())
    assert reported() == {ORDERS: (1, 1, 1)}


async def test_load_is_reported_after_the_client_has_closed(aws, flush, monkeypatch):
    now = time.time()
    monkeypatch.setattr("throttle_guard.client.sender.Meter", lambda: Meter(lambda: now))
    async with Role("ROLE").session().create_client("dynamodb") as dynamodb:
        attach(dynamodb, report_load=True)
        for _ in range(10):
            await put(dynamodb)
    now += 2
    flush()
    assert [change["units_per_second"] for detail in aws.details() for change in detail["load"]] == [5, 0]


async def test_in_lambda_the_call_waits_for_its_report_while_other_tasks_run(
    aws, in_lambda, patient_sender, monkeypatch
):
    monkeypatch.setattr("throttle_guard.client.async_hook.LAMBDA_WAIT_SECONDS", PATIENCE_SECONDS)
    aws.bus_is_open.clear()
    async with get_session().create_client("dynamodb", config=NO_RETRIES) as dynamodb:
        call = asyncio.create_task(throttled_put(aws, attach(dynamodb)))
        assert await asyncio.to_thread(aws.bus_was_called.wait, PATIENCE_SECONDS)
        assert not call.done()
        aws.bus_is_open.set()
        await call
        assert not aws.entries.empty()


async def test_in_lambda_a_hanging_bus_does_not_hang_the_call(aws, in_lambda, caplog):
    aws.bus_is_open.clear()
    async with get_session().create_client("dynamodb", config=NO_RETRIES) as dynamodb:
        await throttled_put(aws, attach(dynamodb))
    assert aws.entries.empty()
    assert "could not count" not in caplog.text
    aws.bus_is_open.set()
    assert aws.next_detail()["table"] == "orders"


async def test_in_lambda_busy_worker_threads_do_not_hang_the_call(aws, in_lambda):
    loop, release = asyncio.get_running_loop(), threading.Event()
    loop.set_default_executor(ThreadPoolExecutor(1))
    async with get_session().create_client("dynamodb", config=NO_RETRIES) as dynamodb:
        await put(attach(dynamodb))  # The first call may need a worker thread to set up its connections.
        work = loop.run_in_executor(None, release.wait, PATIENCE_SECONDS)
        await throttled_put(aws, dynamodb)
        release.set()
    assert await work


async def test_a_wrong_argument_is_explained(aws):
    session = get_session()
    unopened = session.create_client("dynamodb")
    with pytest.raises(TypeError, match="Attach what `async with` or `await` gives you"):
        attach(unopened)
    with pytest.raises(TypeError, match="DynamoDB client, resource or Table, not AioSession"):
        attach(session)
    async with unopened as dynamodb, session.create_client("events") as events:
        with pytest.raises(TypeError, match="as events_client, not an asynchronous one"):
            attach(dynamodb, events_client=events)

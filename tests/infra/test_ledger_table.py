"""The function that creates or adopts the ledger, on moto."""

import boto3
import pytest
from aws_cdk import Stack
from botocore.awsrequest import AWSResponse
from moto import mock_aws

from tests.custom_resources import TIMEOUT_SECONDS, invoke
from tests.infra.template import ACCOUNT, REGION
from throttle_guard.aws.clients import Clients
from throttle_guard.context import Context
from throttle_guard.core.config import Config
from throttle_guard.handlers import ledger
from throttle_guard.handlers.custom_resource import RESPONSE_SECONDS
from throttle_guard.ledger.table import DEFINITION
from throttle_guard.names import LEDGER_NAME, VERSION
from throttle_guard_cdk import ThrottleGuard
from throttle_guard_sim.cloud.clock import VirtualClock

pytestmark = pytest.mark.xdist_group("cdk")

ITEM = {"pk": {"S": "table#orders"}, "sk": {"S": "state"}}


@pytest.fixture
def context():
    with mock_aws():
        yield Context(Clients(boto3.Session()), Config(), ACCOUNT, clock=VirtualClock(0))


@pytest.fixture
def dynamodb(context):
    return boto3.client("dynamodb")


@pytest.fixture
def calls(context):
    """The operations that the function calls."""
    calls = []
    context.aws.dynamodb.meta.events.register("before-parameter-build", lambda model, **_: calls.append(model.name))
    return calls


def answer_until(context, second, operation, status, reply):
    def answer(**_):
        return (AWSResponse("", status, {}, None), reply) if context.clock.now() < second else None

    context.aws.dynamodb.meta.events.register(f"before-call.dynamodb.{operation}", answer)


def assert_is_set_up(dynamodb):
    time_to_live = dynamodb.describe_time_to_live(TableName=LEDGER_NAME)["TimeToLiveDescription"]
    backups = dynamodb.describe_continuous_backups(TableName=LEDGER_NAME)["ContinuousBackupsDescription"]
    assert dynamodb.describe_table(TableName=LEDGER_NAME)["Table"]["DeletionProtectionEnabled"]
    assert time_to_live == {"TimeToLiveStatus": "ENABLED", "AttributeName": "expires_at"}
    assert backups["PointInTimeRecoveryDescription"]["PointInTimeRecoveryStatus"] == "ENABLED"


def test_it_creates_the_ledger_and_restores_its_protection_with_exactly_its_rights(
    context, dynamodb, calls, configured
):
    template = configured()
    role = template.role_of("ledger")
    granted = {action for each in template.statements(role) for action in each["Action"] if "logs:" not in action}

    assert invoke(ledger.handler, "Create", context)["Status"] == "SUCCESS"
    assert_is_set_up(dynamodb)
    dynamodb.update_table(TableName=LEDGER_NAME, DeletionProtectionEnabled=False)
    assert invoke(ledger.handler, "Update", context)["Status"] == "SUCCESS"
    assert_is_set_up(dynamodb)
    assert granted == {f"dynamodb:{operation}" for operation in calls}
    for action in granted:
        assert template.allows(role, action, f"arn:aws:dynamodb:{REGION}:{ACCOUNT}:table/{LEDGER_NAME}")
        assert not template.allows(role, action, f"arn:aws:dynamodb:{REGION}:{ACCOUNT}:table/orders")


def test_an_update_brings_back_a_deleted_ledger_and_replaces_no_resource(context, dynamodb):
    first = invoke(ledger.handler, "Create", context)
    dynamodb.update_table(TableName=LEDGER_NAME, DeletionProtectionEnabled=False)
    dynamodb.delete_table(TableName=LEDGER_NAME)

    assert invoke(ledger.handler, "Update", context) == first
    assert_is_set_up(dynamodb)


def test_every_deploy_of_the_guards_own_stack_is_an_update_of_the_ledger(configured):
    one, other = (each.properties(each.find("Custom::ThrottleGuardLedger")) for each in (configured(), configured(" ")))

    assert one["ConfigHash"] == other["ConfigHash"]
    assert one != other


def test_in_your_own_app_it_takes_a_new_release_configuration_or_revision(new_app, synthesize):
    stack, config = Stack(new_app(), "Mine"), Config(daily_budget_usd=1)
    ThrottleGuard(stack, "Guard", config=config, ledger_revision="again")
    template = synthesize(stack)

    assert template.find("Custom::ThrottleGuardLedger", Version=VERSION, ConfigHash=config.hash, Revision="again")


def test_a_half_made_ledger_is_finished_and_keeps_its_items(context, dynamodb):
    dynamodb.create_table(**DEFINITION)
    dynamodb.put_item(TableName=LEDGER_NAME, Item=ITEM)

    assert invoke(ledger.handler, "Create", context)["Status"] == "SUCCESS"
    assert_is_set_up(dynamodb)
    assert dynamodb.scan(TableName=LEDGER_NAME)["Items"] == [ITEM]


@pytest.mark.parametrize("request_type", ["Create", "Update", "Delete"])
def test_a_finished_ledger_is_never_changed(context, calls, request_type):
    first = invoke(ledger.handler, "Create", context)
    calls.clear()

    assert invoke(ledger.handler, request_type, context) == first
    assert [operation for operation in calls if not operation.startswith("Describe")] == []


@pytest.mark.parametrize(
    ("operation", "status", "reply"),
    [
        ("DescribeTable", 400, {"Error": {"Code": "AccessDeniedException"}}),  # a new role
        ("DescribeTable", 200, {"Table": {"TableStatus": "CREATING"}}),
        ("CreateTable", 400, {"Error": {"Code": "LimitExceededException"}}),
        ("UpdateContinuousBackups", 400, {"Error": {"Code": "ContinuousBackupsUnavailableException"}}),
    ],
)
def test_it_waits_out_what_passes(context, dynamodb, operation, status, reply):
    answer_until(context, 60, operation, status, reply)

    assert invoke(ledger.handler, "Create", context)["Status"] == "SUCCESS"
    assert context.clock.now() >= 60
    assert_is_set_up(dynamodb)


def test_a_lasting_denial_fails_the_deploy_in_time_and_says_why(context):
    error = {"Code": "AccessDeniedException", "Message": "an explicit deny in a service control policy"}
    answer_until(context, TIMEOUT_SECONDS, "CreateTable", 400, {"Error": error})
    response = invoke(ledger.handler, "Create", context)

    assert response["Status"] == "FAILED"
    assert response["Reason"] == f"CreateTable failed with AccessDeniedException: {error['Message']}"
    assert context.clock.now() < TIMEOUT_SECONDS - RESPONSE_SECONDS


def test_another_table_of_the_same_name_is_refused_and_left_alone(context, dynamodb, calls):
    dynamodb.create_table(
        TableName=LEDGER_NAME,
        KeySchema=[{"AttributeName": "id", "KeyType": "HASH"}],
        AttributeDefinitions=[{"AttributeName": "id", "AttributeType": "S"}],
        BillingMode="PAY_PER_REQUEST",
    )
    response = invoke(ledger.handler, "Create", context)

    assert response["Status"] == "FAILED"
    assert "lacks the ledger's keys" in response["Reason"]
    assert calls == ["DescribeTable"]

"""What SNS does when a subscriber fails."""

import json

import boto3
import pytest
from moto import mock_aws

from tests.custom_resources import invoke
from tests.infra.template import ACCOUNT
from tests.infra.test_stack import NOTIFYING, watched_by
from throttle_guard import names
from throttle_guard.aws.clients import Clients
from throttle_guard.context import Context
from throttle_guard.core.config import Config
from throttle_guard.handlers import delivery
from throttle_guard_sim.cloud.clock import VirtualClock

pytestmark = pytest.mark.xdist_group("cdk")

RESOURCE = "Custom::ThrottleGuardDeliveryPolicy"


@pytest.fixture
def context():
    with mock_aws():
        yield Context(Clients(boto3.Session()), Config(), ACCOUNT, clock=VirtualClock(0))


@pytest.mark.parametrize("toml", [NOTIFYING, "notify.pager = true"], ids=["chat and JSON", "pager"])
def test_every_topic_retries_for_most_of_the_hour_that_sns_allows_and_has_an_alarm(configured, context, toml):
    template, sns = configured(toml), context.aws.sns
    topics = template.of_type("SNS::Topic")
    arns = [sns.create_topic(Name=id)["TopicArn"] for id in topics]

    response = invoke(delivery.handler, "Create", context, template.properties(template.find(RESOURCE)))
    assert response["Status"] == "SUCCESS"
    for arn in arns:
        policy = json.loads(sns.get_topic_attributes(TopicArn=arn)["Attributes"]["DeliveryPolicy"])
        retries = policy["http"]["defaultHealthyRetryPolicy"]
        assert retries["numMaxDelayRetries"] * retries["maxDelayTarget"] >= 3000
        assert retries["numRetries"] * retries["maxDelayTarget"] <= 3600
        assert template.allows(template.role_of("delivery"), "sns:SetTopicAttributes", arn)
    alarms = [each["AlarmName"] for each in template.of_type("CloudWatch::Alarm").values()]
    (alarm,) = [name for name in alarms if name.startswith(names.FAILED_DELIVERIES_ALARM)]
    assert watched_by(template, alarm) == {("NumberOfNotificationsFailed", id, 300) for id in topics}


def test_a_policy_that_cannot_be_set_fails_a_deploy_but_not_a_destroy(configured, context):
    template = configured()
    properties = template.properties(template.find(RESOURCE))  # of topics that do not exist

    assert invoke(delivery.handler, "Update", context, properties)["Reason"].startswith("SetTopicAttributes failed")
    assert invoke(delivery.handler, "Delete", context, properties)["Status"] == "SUCCESS"

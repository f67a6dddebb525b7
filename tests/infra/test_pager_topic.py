import pytest

from tests.infra.template import ACCOUNT, REGION
from tests.infra.test_stack import health_alarms
from throttle_guard import names

pytestmark = pytest.mark.xdist_group("cdk")

PAGING = "notify.pager = true"


def test_the_functions_may_publish_to_a_pager_topic_that_has_no_subscriber_in_the_template(configured):
    template = configured(PAGING)
    topic = template.outputs["PagerTopic"]

    assert not template.of_type("SNS::Subscription")
    assert "PagerTopic" in template.outputs["Subscribers"]
    for handler in ("signal", "timer", "lifecycle"):
        environment = template.properties(template.function(handler))["Environment"]["Variables"]
        assert environment[names.TOPIC_VARIABLES[names.PAGER]] == topic
        assert template.allows(template.role_of(handler), "sns:Publish", topic)


def test_the_guards_alarms_trigger_and_resolve_under_names_with_the_account_and_region(configured):
    template = configured(PAGING)
    topic, alarms = template.outputs["PagerTopic"], health_alarms(template).values()
    statements = template.properties(template.find("SNS::TopicPolicy", Topics=[topic]))["PolicyDocument"]["Statement"]

    assert [alarm["AlarmName"] for alarm in alarms] == [f"{name}-{ACCOUNT}-{REGION}" for name in names.HEALTH_ALARMS]
    assert all(topic in alarm["AlarmActions"] and alarm["OKActions"] == [topic] for alarm in alarms)
    assert {"Service": "cloudwatch.amazonaws.com"} in [statement["Principal"] for statement in statements]


def test_without_a_pager_the_alarms_keep_their_names_and_send_no_ok(configured):
    alarms = health_alarms(configured()).values()

    assert "PagerTopic" not in configured().outputs
    assert [(alarm["AlarmName"], "OKActions" in alarm) for alarm in alarms] == [
        (name, False) for name in names.HEALTH_ALARMS
    ]

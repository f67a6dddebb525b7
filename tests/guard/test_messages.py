"""What people and machines are sent."""

import re

import pytest

from tests.scenarios import capped, messages, provisioned, refusing, simulation, surge, text, with_topic
from throttle_guard import names
from throttle_guard.context import Context
from throttle_guard.controller import uninstall
from throttle_guard_sim.deployment import SIGNAL


def test_the_first_message_has_all_that_a_tired_person_needs():
    [sent] = messages(simulation(capped()).run(9))

    assert sent.attributes == {
        "profile": "reversible",
        "severity": "warning",
        "event": "throttled",
        "table": "orders",
        "cause": "on-demand-maximum",
    }
    for line in (
        "Account 123456789012, us-east-1, table orders",
        "75% of write attempts are throttled. It has reached its on-demand maximum of 500.",
        "00:08 UTC  Raised the on-demand write maximum from 500 to 4,000.",
        "Cost: Up to $7.87 an hour extra.",
        "Next: The raise follows the load down, and your settings go back once they are enough.",
        "For good: If this load is expected, ",
        " maximum to 4,100 ",
        "Undo now: throttle-guard restore orders --region us-east-1",
        "Console: https://console.aws.amazon.com/dynamodbv2/home?region=us-east-1#table?name=orders",
    ):
        assert line in sent.body
    assert "throttle-guard keep" not in sent.body


def test_only_what_needs_a_person_pages():
    assert messages(simulation(capped()).run(), severity="page") == []
    [page] = messages(simulation(capped(profile=None)).run(), severity="page")
    assert "aws dynamodb update-table --region us-east-1 --table-name orders --on-demand-throughput" in page.body


def test_chat_messages_of_one_incident_share_a_thread():
    played = simulation(capped())
    chat = with_topic(played, "chat")
    played.run()

    assert [(each["version"], each["source"]) for each in chat()] == [("1.0", "custom")] * 3
    assert {each["metadata"]["threadId"] for each in chat()} == {"orders/write/20270104T000800"}


def test_the_json_form_is_versioned_and_carries_each_change():
    played = simulation(capped())
    published = with_topic(played, "json")
    played.run(9)

    [message] = published()
    assert (message["version"], message["account"], message["region"]) == (1, "123456789012", "us-east-1")
    assert [notice["changes"] for notice in message["notices"]] == [
        [],
        [{"index": None, "setting": "write.maximum", "from": 500, "to": 4000, "motive": "throttle"}],
    ]


def test_a_long_name_and_an_odd_tag_stay_text():
    played = simulation(capped("t" * 255, profile="```<!channel> é"))
    chat = with_topic(played, "chat")
    played.run(9)

    assert all(len(sent.subject) <= 99 for sent in messages(played))
    assert re.fullmatch(r"```\n[^`]*<!channel>[^`]*\n```\nConsole: \S+", chat()[0]["content"]["description"])


def test_a_failed_publish_is_sent_later_and_delays_no_change():
    played = refusing(simulation(capped()), "Publish", "InternalError", "", 500, until=14).run(15)

    assert round(played.changes[0].second) == 8 * 60
    assert [(round(sent.second / 60), sent.attributes["event"]) for sent in messages(played)] == [(14, "throttled")]


@pytest.mark.parametrize(
    ("operation", "error", "fix"),
    [
        ("UpdateTable", ("AccessDeniedException", "not authorized"), "attribute-based access control"),
        ("UpdateTable", ("AccessDeniedException", "KMS key access denied error"), "table_keys"),
        ("DescribeTable", ("AccessDeniedException", "KMS key access denied error"), "table_keys"),
        (
            "RegisterScalableTarget",
            ("ValidationException", "User is missing the following permissions: cloudwatch:PutMetricAlarm"),
            "Auto scaling checks that its caller",
        ),
    ],
)
def test_a_refusal_by_iam_pages_once_with_the_fix(operation, error, fix):
    scaled = provisioned(capacity=100, auto_scaling={"min": 100, "max": 100}, traffic=surge(50, 600))
    played = refusing(simulation(scaled if "Scalable" in operation else capped()), operation, *error).run(40)

    [page] = messages(played, severity="page")
    assert fix in page.body


def test_losing_the_right_to_restore_pages_with_the_exact_command():
    played = simulation(capped()).run(20)
    refusing(played, "UpdateTable", "AccessDeniedException", "not authorized").run()

    [page] = messages(played, severity="page")
    assert """--table-name orders --on-demand-throughput '{"MaxWriteRequestUnits":500}'""" in page.body


@pytest.mark.parametrize(("state", "severity"), [("PARTIAL_DATA", "warning"), ("EVALUATION_FAILURE", "page")])
def test_an_alarm_that_cannot_be_trusted_is_reported_once(state, severity):
    played = simulation(capped(profile="off"))
    played.region.alarms.evaluation_states["throttle-guard-index-reads"] = state

    [sent] = messages(played.run(30))
    assert sent.attributes == {"severity": severity, "event": "alarm-fault"}
    assert state in sent.body


def test_the_last_message_lists_what_is_outstanding_and_changes_nothing():
    played = simulation(capped()).run(10)
    context = Context.connect(played.region.wire.session(), SIGNAL.environment, played, played.scenario.config)
    uninstall.send_last_message(context, deadline=played.now() + 60)

    assert "orders: on-demand write maximum 4,000 (yours is 500)" in text(played, event="removed", severity="page")
    assert len(played.account.changes) == 1


def test_logs_are_structured_and_metrics_are_emitted():
    output = simulation(capped()).run(9).guard.output.getvalue()

    assert '"message":"Changed a table"' in output
    assert f'"Namespace":"{names.METRICS_NAMESPACE}"' in output
    assert '"cause":"on-demand-maximum"' in output


def test_a_load_that_lives_on_burst_credit_is_not_called_recovered():
    """The budget ends under the second surge, and the credit that the raise has left serves it for some minutes."""
    traffic = [[0, 100], [20, 100], [30, 600], [120, 600], [120, 100], [195, 100], [205, 600]]
    table = provisioned(profile="tight", auto_scaling={"min": 143, "max": 286}, warm=30_000, traffic=traffic)
    tight = {"extends": "reversible", "max_extra_usd_per_hour": 0.33, "max_extra_usd_per_day": 1.65}
    prompt = {"metric_lag_seconds": 50, "query_lag_seconds": 10}
    played = simulation(table, config={"profiles": {"tight": tight}}, aws=prompt, minutes=320).run(320)

    after_the_budget = text(played).partition("the budget has ended")[2]
    assert "Writes are throttled again" in after_the_budget
    assert "no longer throttled" not in after_the_budget
    assert "sizing itself" not in after_the_budget  # it has filled the same capacity twice

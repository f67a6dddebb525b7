import json
import re
import tomllib

import pytest

from tests import custom_resources
from tests.infra.assembly import ROOT, resources_of_0_1_0
from tests.infra.template import ACCOUNT, REGION, as_list
from throttle_guard import names
from throttle_guard.core.config import Config
from throttle_guard.inputs import InputError, validate
from throttle_guard.ledger.table import DEFINITION

pytestmark = pytest.mark.xdist_group("cdk")

NOTIFYING = """
[notify]
email = ["team@example.com"]
page_email = ["pager@example.com", "team@example.com"]
chat = true
json = true
"""


def health_alarms(template):
    alarms = template.of_type("CloudWatch::Alarm")
    return {id: alarm for id, alarm in alarms.items() if alarm["AlarmName"] not in names.ALARM_QUERIES}


def test_with_no_configuration_it_says_that_nobody_is_subscribed_and_how_to_opt_in(configured):
    outputs = configured().outputs

    assert "Nobody is subscribed" in outputs["Subscribers"]
    assert "Read-only" in outputs["Mode"]
    assert "[tables]" in outputs["Mode"]
    assert "Nobody" not in configured(NOTIFYING).outputs["Subscribers"]
    assert "may be changed: reversible" in configured('tables.orders = "reversible"').outputs["Mode"]


def test_nothing_in_the_stack_can_delete_or_replace_the_ledger(configured):
    template = configured(NOTIFYING)
    statements = [statement for role in template.of_type("IAM::Role") for statement in template.statements(role)]
    actions = {action for statement in statements for action in statement["Action"]}

    assert not template.of_type("DynamoDB::Table")
    assert "dynamodb:DeleteTable" not in actions
    assert not any("*" in action for action in actions)


def test_nothing_but_the_ledger_is_left_behind(configured):
    template = configured(NOTIFYING)
    retained = [id for id, each in template.resources.items() if each.get("DeletionPolicy") == "Retain"]

    assert retained == [template.find("Custom::ThrottleGuardLedger")]
    assert all(group["RetentionInDays"] for group in template.of_type("Logs::LogGroup").values())


def test_an_upgrade_from_0_1_0_drops_no_resource_but_the_retained_table(configured):
    # Another logical ID for the last message or its function would send a false "removed" message. One for a topic
    # would lose its subscribers, and one for an alarm, the bus or the dashboard would fail on the fixed name.
    old = resources_of_0_1_0()

    dropped = old.keys() - configured(NOTIFYING).resources.keys()
    # The client hook's rule now sends to a queue, and no longer needs its permission to invoke the function.
    assert {id for id in dropped if not id.startswith("GuardSignalsClientHookAllowEventRule")} == {
        "ThrottleGuardLedger"
    }
    assert old["ThrottleGuardLedger"]["DeletionPolicy"] == "Retain"
    assert DEFINITION.items() <= old["ThrottleGuardLedger"]["Properties"].items()


def test_a_custom_resource_responds_before_cloudformation_gives_up(configured):
    template = configured()
    for kind, handler in (("Custom::ThrottleGuardLedger", "ledger"), ("Custom::ThrottleGuardFarewell", "lifecycle")):
        timeout = template.properties(template.function(handler))["Timeout"]

        assert timeout == custom_resources.TIMEOUT_SECONDS
        assert timeout < int(template.properties(template.find(kind))["ServiceTimeout"])


def test_the_last_message_has_time_to_be_delivered_and_its_function_cannot_write_a_tables_state(configured):
    template = configured()
    environment = template.properties(template.function("lifecycle"))["Environment"]["Variables"]
    ledger = f"arn:aws:dynamodb:{REGION}:{ACCOUNT}:table/{names.LEDGER_NAME}"
    tables_state = {"dynamodb:LeadingKeys": ["table#orders"]}

    assert int(environment[names.DELIVERY_WAIT_VARIABLE]) == custom_resources.DELIVERY_WAIT_SECONDS
    assert not template.allows(template.role_of("lifecycle"), "dynamodb:PutItem", ledger, tables_state)


def test_the_last_message_goes_after_the_work_stops_and_before_its_readers_do(configured):
    template = configured(NOTIFYING)
    last_message = template.find("Custom::ThrottleGuardFarewell")
    workers = [template.function("signal"), template.function("timer")]

    for id in [*template.of_type("Events::Rule"), *template.of_type("CloudWatch::Alarm"), *workers]:
        assert last_message in template.needs(id)
    for kind in ("SNS::Topic", "SNS::TopicPolicy", "SNS::Subscription", "KMS::Key", "Custom::ThrottleGuardLedger"):
        assert template.of_type(kind).keys() <= template.needs(last_message)


def test_a_second_guard_fails_on_the_bus_before_it_can_touch_the_first(configured):
    template = configured()
    bus = template.find("Events::EventBus", Name="throttle-guard")

    assert bus in template.needs(template.find("Custom::ThrottleGuardLedger"))
    for kind in ("CloudWatch::Alarm", "CloudWatch::Dashboard", "Events::Rule", "Lambda::Function"):
        assert all(bus in template.needs(id) for id in template.of_type(kind))


def test_pagers_get_pages_and_the_guards_own_alarms_but_nothing_else(configured):
    template = configured(NOTIFYING)
    text, health = template.outputs["Topic"], template.outputs["HealthTopic"]
    subscriptions = [
        (each["Endpoint"], each["TopicArn"], each.get("FilterPolicy"))
        for each in template.of_type("SNS::Subscription").values()
    ]

    assert subscriptions == [
        ("team@example.com", text, None),
        ("pager@example.com", text, {"severity": ["page"]}),
        ("pager@example.com", health, None),
    ]
    assert len(health_alarms(template)) == len(names.HEALTH_ALARMS)
    for alarm in health_alarms(template).values():
        assert alarm["AlarmActions"] == [text, template.outputs["ChatTopic"], health]


def test_alarms_can_publish_to_their_encrypted_topics(configured):
    template = configured(NOTIFYING)
    key = template.find("KMS::Key")
    policies = [each["PolicyDocument"] for each in template.of_type("SNS::TopicPolicy").values()]
    for_alarms = {
        (action, statement["Resource"])
        for policy in [*policies, template.properties(key)["KeyPolicy"]]
        for statement in policy["Statement"]
        if statement["Principal"] == {"Service": "cloudwatch.amazonaws.com"}
        for action in as_list(statement["Action"])
    }

    assert {topic["KmsMasterKeyId"] for topic in template.of_type("SNS::Topic").values()} == {template.arn(key)}
    assert {("kms:Decrypt", "*"), ("kms:GenerateDataKey*", "*")} <= for_alarms
    for alarm in health_alarms(template).values():
        assert {("sns:Publish", topic) for topic in alarm["AlarmActions"]} <= for_alarms


def test_chat_and_json_topics_exist_only_when_asked_for(configured):
    for template, formats in ((configured(), ["text"]), (configured(NOTIFYING), ["text", "chat", "json"])):
        for handler in ("signal", "timer", "lifecycle"):
            environment = template.properties(template.function(handler))["Environment"]["Variables"]
            topics = {name: environment[key] for name, key in names.TOPIC_VARIABLES.items() if key in environment}

            assert [*topics] == formats
            assert len({*topics.values()}) == len(formats)
            assert all(template.allows(template.role_of(handler), "sns:Publish", arn) for arn in topics.values())


def test_silence_is_an_alarm_once_a_new_guard_has_had_time_to_start(configured):
    template = configured()
    alarm = template.properties(template.find("CloudWatch::Alarm", MetricName="Heartbeat"))

    assert (alarm["ComparisonOperator"], alarm["TreatMissingData"]) == ("LessThanThreshold", "breaching")
    assert (
        alarm["WarmUpConfiguration"]["WarmUpPeriodDurationInMinutes"] * 60
        > alarm["Period"] * alarm["EvaluationPeriods"]
    )


def test_lost_events_end_in_a_queue_that_has_an_alarm(configured):
    template = configured()
    queues = {
        target["DeadLetterConfig"]["Arn"]
        for rule in template.of_type("Events::Rule").values()
        for target in rule["Targets"]
    }
    retries = template.properties(template.find("Lambda::EventInvokeConfig", FunctionName=template.function("signal")))
    queues.add(retries["DestinationConfig"]["OnFailure"]["Destination"])
    alarm = template.properties(template.find("CloudWatch::Alarm", AlarmName="throttle-guard-dead-letters"))
    watched = {each["MetricStat"]["Metric"]["Dimensions"][0]["Value"] for each in alarm["Metrics"][1:]}

    dead_letter_queues = template.of_type("SQS::Queue").keys() - {
        template.find("SQS::Queue", MessageRetentionPeriod=120)
    }
    assert watched == {*map(template.id_of, queues)} == dead_letter_queues


def test_client_reports_come_in_batches_without_a_wait_and_a_failed_batch_does_not_come_back(configured):
    template = configured()
    [mapping] = template.of_type("Lambda::EventSourceMapping").values()
    queue = template.properties(template.id_of(mapping["EventSourceArn"]))
    timeout = template.properties(template.function("signal"))["Timeout"]

    assert (mapping["FunctionName"], mapping["BatchSize"]) == (template.function("signal"), 10)
    assert "MaximumBatchingWindowInSeconds" not in mapping
    assert queue["VisibilityTimeout"] > max(queue["MessageRetentionPeriod"], timeout)


@pytest.mark.parametrize(
    ("toml", "queue", "reserved"), [("", 5, [None, None]), ("functions.reserved_concurrency = 21", 10, [21, 2])]
)
def test_client_reports_cannot_use_up_the_concurrency_and_none_is_reserved_unasked(configured, toml, queue, reserved):
    template = configured(toml)
    [mapping] = template.of_type("Lambda::EventSourceMapping").values()
    functions = [template.properties(template.function(handler)) for handler in ("signal", "timer")]

    assert mapping["ScalingConfig"] == {"MaximumConcurrency": queue}
    assert [function.get("ReservedConcurrentExecutions") for function in functions] == reserved


@pytest.mark.parametrize("wrong", [0, 3, True, "10"])
def test_a_reservation_that_would_stop_or_starve_the_guard_is_refused(wrong):
    with pytest.raises(InputError, match=r"functions\.reserved_concurrency: "):
        validate(Config, {"functions": {"reserved_concurrency": wrong}}, "guard.toml")


def watched_by(template, alarm_name):
    """The name, the dimension's value and the period of each metric behind an alarm."""
    alarm = template.properties(template.find("CloudWatch::Alarm", AlarmName=alarm_name))
    stats = [each["MetricStat"] for each in alarm["Metrics"][1:]]
    return {(each["Metric"]["MetricName"], each["Metric"]["Dimensions"][0]["Value"], each["Period"]) for each in stats}


def test_an_alarm_watches_lambdas_throttling_of_both_functions(configured):
    template = configured()

    assert watched_by(template, names.FUNCTION_THROTTLES_ALARM) == {
        ("Throttles", template.function(handler), 60) for handler in ("signal", "timer")
    }


def test_the_dashboard_shows_the_worst_tables_and_the_guards_work(configured):
    template = configured()
    dashboard = template.properties(template.find("CloudWatch::Dashboard"))
    widgets = [widget["properties"] for widget in json.loads(dashboard["DashboardBody"])["widgets"]]
    lines = [line for widget in widgets for line in widget.get("metrics", [])]
    queries = [line[0]["expression"] for line in lines if isinstance(line[0], dict)]

    assert dashboard["DashboardName"] == "throttle-guard-us-east-1"
    assert [query for query in queries if "SELECT" in query] == [
        f"{query} LIMIT 10" for query in names.ALARM_QUERIES.values()
    ]
    assert any('{ThrottleGuard,cause,service} MetricName="Incidents"' in query for query in queries)
    assert {"OpenIncidents", "Changes", "SpendUsd", "Heartbeat"} <= {
        line[1] for line in lines if line[0] == "ThrottleGuard"
    }
    assert widgets[0]["alarms"] == [*map(template.arn, health_alarms(template))]


def test_the_commented_settings_in_the_configuration_file_are_valid():
    text = (ROOT / "throttle-guard.toml").read_text()
    uncommented = re.sub(r"^# (?=\[|\S+ = )", "", text, flags=re.MULTILINE)

    assert any(profile.remedies for profile in Config.model_validate(tomllib.loads(uncommented)).profiles_in_use)

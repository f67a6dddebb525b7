"""Runs the simulator on the wiring and the permissions of the synthesized template."""

import math
from collections import defaultdict

import pytest

from tests import scenarios
from tests.custom_resources import destroy
from tests.infra.template import ACCOUNT, REGION
from tests.scenarios import capped, on_demand, provisioned, surge
from throttle_guard.client import BUS_NAME
from throttle_guard.core import tuning
from throttle_guard.names import QUEUE_VARIABLE
from throttle_guard_cdk.bundle import CONFIG_FILE
from throttle_guard_sim.cloud.account import RefusedError
from throttle_guard_sim.deployment import Function, Wiring, running
from throttle_guard_sim.simulation import Controller, Simulation

pytestmark = pytest.mark.xdist_group("assembly")

PREFIXES = {"resourcegroupstaggingapi": "tag", "service-quotas": "servicequotas"}
NEVER_CALLED = {
    "cloudwatch:DeleteAlarms": "auto scaling checks that its caller could",
    "cloudwatch:PutMetricAlarm": "auto scaling checks that its caller could",
    "iam:CreateServiceLinkedRole": "the first use of Service Quotas or Contributor Insights creates its role",
    "kms:Decrypt": "SNS uses the topics' key on the publisher's behalf",
    "kms:GenerateDataKey": "SNS uses the topics' key on the publisher's behalf",
    "logs:CreateLogStream": "Lambda writes the log",
    "logs:PutLogEvents": "Lambda writes the log",
    "sqs:DeleteMessage": "Lambda polls the queue of client reports",
    "sqs:ReceiveMessage": "Lambda polls the queue of client reports",
    "sqs:GetQueueAttributes": "Lambda sends failed events to the dead-letter queue",
    "sqs:GetQueueUrl": "Lambda sends failed events to the dead-letter queue",
}


def function_of(template, id, batch_size=None):
    found = template.properties(id)
    return Function(found["Handler"], found["Environment"]["Variables"], found["Timeout"], batch_size)


def wiring_of(template):
    alarms = [alarm for alarm in template.of_type("CloudWatch::Alarm").values() if "SELECT" in str(alarm)]
    for alarm in alarms:
        assert (alarm["ComparisonOperator"], alarm["Threshold"], alarm["EvaluationPeriods"]) == (
            "GreaterThanThreshold",
            0,
            1,
        )
    [timer] = template.invoked_by(template.find("Events::Rule", ScheduleExpression="rate(1 minute)"))
    return Wiring(
        alarms={alarm["AlarmName"]: alarm["Metrics"][0]["Expression"] for alarm in alarms},
        targets=lambda bus, event: [function_of(template, *each) for each in template.deliveries(event, bus)],
        timer=function_of(template, timer),
    )


def resource_of(call, played):
    """The ARN that IAM would check, and the request's condition keys."""
    request, prefix = call.request, PREFIXES.get(call.service, call.service)
    here = f"arn:aws:{prefix}:{REGION}:{ACCOUNT}"
    if name := request.get("TableName") or request.get("ResourceArn", "/").split("/")[1]:
        tags = played.account.tables[name].tags if name in played.account.tables else {}
        index = f"/index/{request['IndexName']}" if "IndexName" in request else ""
        context = {f"aws:ResourceTag/{key}": value for key, value in tags.items()}
        if "Item" in request:
            context["dynamodb:LeadingKeys"] = [request["Item"]["pk"]["S"]]
        return f"{here}:table/{name}{index}", context
    if "GlobalTableName" in request:
        return f"arn:aws:dynamodb::{ACCOUNT}:global-table/{request['GlobalTableName']}", {}
    if call.operation == "SendMessage":
        return f"{here}:{request['QueueUrl'].rpartition('/')[2]}", {}
    if call.operation == "RegisterScalableTarget":
        return f"{here}:scalable-target/0d26", {f"{prefix}:service-namespace": request["ServiceNamespace"]}
    for key, kind in {
        "AlarmName": "alarm:",
        "AlarmNames": "alarm:",
        "RuleName": "insight-rule/",
        "QuotaCode": "dynamodb/",
    }.items():
        if key in request:
            return f"{here}:{kind}{request[key][0] if key == 'AlarmNames' else request[key]}", {}
    return request.get("TopicArn", "*"), {}


@pytest.fixture
def deploy(assembly, monkeypatch):
    """Makes simulations in which a call that the template does not allow fails the test."""
    template = assembly.template
    monkeypatch.chdir(assembly.bundle)  # as Lambda does
    assert (assembly.bundle / CONFIG_FILE).exists()

    def deploy(*tables, controller=Controller.GUARD, **rest):
        played = Simulation(scenarios.scenario(*tables, **rest), controller, wiring_of(template))
        played.used = defaultdict(set)

        def authorize(answer, call):
            handler = running.get().function.handler.split(".")[-2] if running.get() else "lifecycle"
            if call.operation != "PutEvents":  # the application's
                action = f"{PREFIXES.get(call.service, call.service)}:{call.operation}"
                assert template.allows(template.role_of(handler), action, *resource_of(call, played)), (handler, call)
                played.used[template.role_of(handler)].add(action)
            return answer(call)

        played.region.wire.interceptors.append(authorize)
        return played

    return deploy


@pytest.mark.parametrize("direction", ["read", "write"])
@pytest.mark.parametrize("index", [None, "by-status"])
def test_each_alarm_carries_an_incident_from_throttle_to_every_topic_and_back(deploy, assembly, index, direction):
    side, load = {"maximum": 500}, {"traffic": surge(100, 2000, end=12)}
    table = {"name": "orders", "mode": "on-demand", direction: load | side}
    if index:
        table |= {direction: load if direction == "write" else {}}
        table["indexes"] = [{"name": index, direction: side if direction == "write" else side | load}]
    # The timer comes too late to do the alarm's work.
    played = deploy(table, aws={"timer_offset_seconds": 50}).run(8.5)

    assert [(change.index, change.setting) for change in played.changes] == [(index, f"{direction}.maximum")]
    outputs = assembly.template.outputs
    assert {sent.topic for sent in scenarios.messages(played)} == {
        outputs[name] for name in ("Topic", "ChatTopic", "JsonTopic")
    }
    assert played.run(100).owner.drift() == []


def test_the_client_hook_reaches_the_guard(deploy):
    played = deploy(capped(), controller=Controller.GUARD_HOOK).run(6)

    # Ten seconds into the surge, and for the reported load.
    assert scenarios.changes(played) == [(5.2, "write.maximum", math.ceil(2 * 2000 / tuning.NEAR_SHARE))]


def test_the_timers_reminder_reaches_the_signal_function(deploy):
    prompt = {"metric_lag_seconds": 50, "query_lag_seconds": 10, "timer_offset_seconds": 40}
    played = deploy(capped("watched", "full"), aws=prompt).run(7)

    assert played.changes[0].second == 6 * 60 + 10


def test_both_functions_know_the_queue_that_the_signal_function_polls(assembly):
    template = assembly.template
    [mapping] = template.of_type("Lambda::EventSourceMapping").values()
    for handler in ("signal", "timer"):
        url = function_of(template, template.function(handler)).environment[QUEUE_VARIABLE]
        assert url.rpartition("/")[2] == mapping["EventSourceArn"].rpartition(":")[2]
        assert template.allows(template.role_of(handler), "sqs:SendMessage", mapping["EventSourceArn"])


def test_what_an_application_sends_keeps_its_envelope_and_so_cannot_pass_for_a_reminder(assembly):
    template = assembly.template
    [target] = template.properties(template.find("Events::Rule", EventBusName=BUS_NAME))["Targets"]
    statements = [
        statement
        for policy in template.of_type("SQS::QueuePolicy").values()
        for statement in policy["PolicyDocument"]["Statement"]
    ]

    assert not target.keys() & {"Input", "InputPath", "InputTransformer"}
    assert {each["Principal"]["Service"] for each in statements if each["Effect"] == "Allow"} == {
        "events.amazonaws.com"
    }


def test_every_call_is_granted_and_every_grant_is_used(deploy, assembly, monkeypatch):
    template, scaled = assembly.template, {"capacity": 100, "auto_scaling": {"min": 100, "max": 900}}
    hot_index = {"indexes": [{"name": "by-status", "write": {"hot_key_share": 1}}]}
    played = deploy(
        capped("orders", None),
        capped("observed", None),
        provisioned("scaled", "full", **scaled, traffic=surge(50, 600)),
        provisioned("bursts", "full", capacity=100, within_seconds=5, traffic=[[0, 50]]),
        on_demand("cold", "full", traffic=surge(500, 9000)),
        on_demand("hot", "full", traffic=surge(50, 1500)) | hot_index,
        on_demand("quota", "full", warm=40_000, traffic=surge(500, 50_000)),
        aws={"burst_credit_seconds": 0},
    )

    def sns_down_at_first(answer, call):
        if call.operation == "Publish" and played.account.second < 240:
            raise RefusedError("InternalError", status=500)
        return answer(call)

    played.region.wire.interceptors.insert(0, sns_down_at_first)
    played.run(100)
    environment = function_of(template, template.function("lifecycle")).environment
    destroy(played, monkeypatch, environment)

    assert {change.table for change in played.changes} == {"orders", "scaled", "bursts", "cold", "hot", None}
    for role, used in played.used.items():
        granted = {
            action for each in template.statements(role) if each["Effect"] == "Allow" for action in each["Action"]
        }
        assert granted - used - NEVER_CALLED.keys() == set()
    assert len(played.used) == 2

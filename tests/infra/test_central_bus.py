"""The guard's side of the central bus, and the example of a hub."""

import json
import runpy

import pytest

from tests.central_bus import BUS, ENVIRONMENT, CentralBus
from tests.custom_resources import destroy
from tests.infra.assembly import ROOT, cfn_lint
from tests.infra.events import alarm_event
from tests.infra.template import ACCOUNT, REGION, Template, matches
from tests.infra.test_stack import health_alarms
from tests.pagers import pager_of
from tests.scenarios import capped, messages, simulation
from throttle_guard import names
from throttle_guard_sim.deployment import PAGER_TOPIC, TOPIC

pytestmark = pytest.mark.xdist_group("cdk")

CENTRAL = f'notify.event_bus = "{BUS}"'


def forwarding_rule(template):
    (rule,) = [each for each in template.of_type("Events::Rule").values() if each["Targets"][0]["Arn"] == BUS]
    return rule


def health_event(name, state, before):
    event = alarm_event(name, {"description": "The timer has stopped."}, state)
    event["resources"] = [f"arn:aws:cloudwatch:{REGION}:{ACCOUNT}:alarm:{name}"]
    event["detail"]["state"] |= {"reason": "Threshold Crossed", "timestamp": "2027-01-04T09:17:41.212+0000"}
    event["detail"]["previousState"] = {"value": before}
    return event


def test_each_function_that_sends_messages_may_put_events_on_that_bus_alone(configured):
    template = configured(CENTRAL)

    for handler in ("signal", "timer", "lifecycle"):
        environment = template.properties(template.function(handler))["Environment"]["Variables"]
        assert environment[names.EVENT_BUS_VARIABLE] == BUS
        assert template.allows(template.role_of(handler), "events:PutEvents", BUS)
        assert not template.allows(template.role_of(handler), "events:PutEvents", f"{BUS}-2")
    assert BUS in template.outputs["Subscribers"]
    assert "events:PutEvents" not in json.dumps(configured().resources)


@pytest.mark.parametrize("toml", [CENTRAL, f"{CENTRAL}\nnotify.pager = true"], ids=["plain", "with a pager"])
def test_a_rule_forwards_the_guards_own_alarms_in_every_state_and_no_others(configured, toml):
    template = configured(toml)
    pattern = forwarding_rule(template)["EventPattern"]
    own = [alarm["AlarmName"] for alarm in health_alarms(template).values()]

    assert all(matches(pattern, alarm_event(name, {}, state)) for name in own for state in ("ALARM", "OK"))
    assert not any(matches(pattern, alarm_event(name, {})) for name in [*names.ALARM_QUERIES, "someone-elses"])
    assert not matches(pattern, alarm_event(own[0], {}, account="999999999999"))


def test_the_rule_has_a_role_and_keeps_what_it_cannot_deliver(configured, tmp_path):
    template = configured(CENTRAL)
    (target,) = forwarding_rule(template)["Targets"]
    queue = template.id_of(target["DeadLetterConfig"]["Arn"])
    senders = json.dumps(template.properties(template.find("SQS::QueuePolicy", Queues=[queue])))

    assert template.allows(template.id_of(target["RoleArn"]), "events:PutEvents", BUS)
    assert template.arn(template.find("Events::Rule", Targets=[target])) in senders
    (tmp_path / "template.json").write_text(json.dumps(template.document))
    cfn_lint(tmp_path / "template.json")  # which also finds circular dependencies


@pytest.fixture(scope="module")
def guard():
    """A guard that has paged about a team's table and resolved that, with its events for the bus."""
    table = capped(profile=None) | {"tags": {"team": "shop"}}
    guard = simulation(table, config={"notify": {"pager": True, "tags": ["team"]}})
    guard.bus = CentralBus(guard)
    return guard.run(60)


@pytest.fixture
def relay(monkeypatch):
    """The hub's function. `relay.sns` has what it publishes."""
    hubs_sns = simulation(capped())  # which is never run
    monkeypatch.setattr("boto3.client", hubs_sns.region.wire.session().client)
    monkeypatch.setenv("EMAIL_TOPIC", TOPIC)
    monkeypatch.setenv("PAGER_TOPIC", PAGER_TOPIC)
    handler = runpy.run_path(str(ROOT / "examples/hub_relay.py"))["handler"]
    handler.sns = hubs_sns
    return handler


def test_the_example_hub_admits_its_organization_and_relays_to_email_and_a_pager(example, guard, relay):
    (stack,) = example("hub.py")
    hub = Template(stack.template)
    (policy,) = hub.of_type("Events::EventBusPolicy").values()
    assert policy["Statement"]["Condition"] == {"StringEquals": {"aws:PrincipalOrgID": "o-a1b2c3d4e5"}}
    assert "defaultHealthyRetryPolicy" in hub.properties(hub.find("Custom::AWS"))["Update"]
    assert hub.find("CloudWatch::Alarm", MetricName="NumberOfNotificationsFailed")
    cfn_lint(stack.template_full_path)

    silent = names.for_a_pager(names.SILENT_ALARM, ACCOUNT, REGION)
    changes = [("OK", "INSUFFICIENT_DATA"), ("ALARM", "OK"), ("OK", "ALARM")]
    for event in [*guard.bus.events, *(health_event(silent, *change) for change in changes)]:
        assert len(hub.targets(event, "throttle-guard-hub")) == 1
        relay(event, None)

    *relayed, alarm = messages(relay.sns)
    assert [(sent.body, sent.attributes) for sent in relayed] == [
        (sent.body, sent.attributes | {"account": ACCOUNT}) for sent in messages(guard)
    ]
    assert relayed[0].subject.startswith(f"[PAGE] [{ACCOUNT}] orders: ")
    assert alarm.subject == f"[PAGE] [{ACCOUNT}] {names.SILENT_ALARM}"
    assert alarm.body == f"Account {ACCOUNT}, {REGION}\n\nThe timer has stopped."
    assert pager_of(relay.sns).opened == pager_of(relay.sns).resolved == [*pager_of(guard).opened, silent]
    trigger = relay.sns.guard.pager[0]
    assert trigger.subject.startswith(f"ALARM: [{ACCOUNT}] orders: ")
    assert {"table": "orders", "profile": "observe", "team": "shop"}.items() < trigger.attributes.items()


def test_the_hub_routes_the_events_of_an_older_guard_too(guard, relay):
    for event in guard.bus.events:
        relay(event | {"detail": {key: each for key, each in event["detail"].items() if key != "attributes"}}, None)

    assert {sent.attributes["table"] for sent in [*messages(relay.sns), *relay.sns.guard.pager]} == {"orders"}


def test_the_hub_passes_on_the_resolves_of_a_guard_that_is_removed(relay, monkeypatch):
    removed = simulation(capped(profile=None), config={"notify": {"pager": True}})
    bus = CentralBus(removed)
    destroy(removed.run(12), monkeypatch, ENVIRONMENT)
    for event in bus.events:
        relay(event, None)

    assert [sent.body for sent in relay.sns.guard.pager] == [sent.body for sent in removed.guard.pager] != []


def test_at_the_hub_no_account_speaks_for_another_or_resolves_its_alert(guard, relay):
    other = "999999999999"
    for event in guard.bus.events:
        with pytest.raises(Exception, match=f"Account {other} sent"):
            relay(event | {"account": other}, None)
    assert messages(relay.sns) == relay.sns.guard.pager == []

    silent = names.for_a_pager(names.SILENT_ALARM, ACCOUNT, REGION)
    relay(health_event(names.SILENT_ALARM, "ALARM", "OK"), None)
    for name in (names.SILENT_ALARM, silent):
        relay(health_event(name, "OK", "ALARM") | {"account": other}, None)
    assert [name for _, name in pager_of(relay.sns).open] == [silent]

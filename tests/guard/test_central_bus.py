"""The central bus gets all that the topics get, as surely."""

import json

import boto3
import pytest
from botocore.stub import Stubber

from tests.central_bus import BUS, ENVIRONMENT, CentralBus
from tests.custom_resources import destroy
from tests.pagers import Pager, pager_of
from tests.scenarios import capped, ledger_of, messages, refusing, simulation, with_topic
from throttle_guard.aws import event_bus
from throttle_guard.aws.clients import Clients
from throttle_guard.core.config import Config
from throttle_guard.core.model.events import EventName
from throttle_guard.core.model.state import Notice, Severity
from throttle_guard.inputs import InputError, validate
from throttle_guard.ledger.documents import DigestEntry

PAGING = {"notify": {"pager": True}}


def texts(bus):
    return sorted((detail["subject"], detail["text"]) for detail in bus.details("Message"))


def emails(played):
    return sorted((sent.subject, sent.body) for sent in messages(played))


def pager_behind(bus):
    pager = Pager()
    for detail in bus.details("Alert"):
        pager.receive(detail["subject"], json.dumps(detail["alarm"]))
    return pager


def test_an_event_is_the_json_message_with_the_emails_subject_and_text():
    played = simulation(capped(), config={"notify": {"label": "prod"}})
    bus, documents = CentralBus(played), with_topic(played, "json")
    played.run(60)
    text_topic = [sent for sent in messages(played) if not sent.topic.endswith("json")]

    assert len(bus.events) > 1
    assert {event["source"] for event in bus.events} == {"throttle-guard"}
    assert bus.details("Message") == [
        document | {"subject": sent.subject, "text": sent.body, "attributes": sent.attributes}
        for document, sent in zip(documents(), text_topic, strict=True)
    ]


def test_the_call_goes_to_the_buss_own_region():
    aws = Clients(boto3.Session(region_name="us-east-1"))
    with Stubber(aws.in_region("eu-west-1").events) as there, Stubber(aws.events):
        there.add_response("put_events", {"FailedEntryCount": 0})
        event_bus.put(aws, BUS, "Message", "{}")

        there.assert_no_pending_responses()


@pytest.mark.parametrize("error", ["InternalFailure", "ThrottlingException", "AccessDeniedException", "SomethingNew"])
def test_an_entry_that_fails_inside_a_good_reply_waits_in_the_ledger(error):
    played = simulation(capped())
    bus = CentralBus(played, error, until=15)

    played.run(14)
    assert emails(played)
    assert not bus.events
    assert len(ledger_of(played).mail()[0]) == len(emails(played))

    played.run(17)
    assert texts(bus) == emails(played)
    assert ledger_of(played).mail() == ({}, {})


def test_so_does_a_call_that_fails():
    played = simulation(capped())
    bus = CentralBus(played)
    refusing(played, "PutEvents", "InternalException", "", 500, until=15).run(17)

    assert texts(bus) == emails(played) != []


def test_the_bus_does_not_wait_for_sns():
    played = refusing(simulation(capped()), "Publish", "AuthorizationError")
    bus = CentralBus(played)
    played.run(12)

    assert [detail["event"] for detail in bus.details("Message")] == ["throttled"]


def test_a_digest_too_large_for_one_event_arrives_whole_in_several():
    played = simulation(capped())
    bus = CentralBus(played)
    page = Notice(at=played.now(), event=EventName.STUCK, severity=Severity.PAGE, headline="stuck", detail="x" * 4000)
    tables = [f"table-{number:02}" for number in range(40)]  # their JSON alone would fit in one
    for table in tables:
        ledger_of(played).add_mail(DigestEntry(table=table, notices=[page]), played.now())
    played.run(2)

    assert [detail["event"] for detail in bus.details("Message")] == ["digest"] * 2
    assert [notice["table"] for detail in bus.details("Message") for notice in detail["notices"]] == tables


def test_a_pager_behind_the_bus_gets_each_trigger_and_its_resolve():
    played = simulation(capped(profile=None), config=PAGING)
    bus = CentralBus(played)
    played.run(60)
    pager = pager_behind(bus)

    assert pager.opened == pager.resolved == pager_of(played).opened != []
    assert {(detail["table"], detail["profile"]) for detail in bus.details("Alert")} == {("orders", "observe")}


def test_while_the_bus_is_down_the_accounts_own_pager_is_paged_once_and_the_bus_catches_up():
    played = simulation(capped(profile=None), config=PAGING)
    bus = CentralBus(played, "InternalFailure", until=20)

    assert len(pager_of(played.run(19)).open) == 1
    played.run(22)
    assert pager_behind(bus).open == pager_of(played).open
    played.run(60)
    assert pager_behind(bus).resolved == pager_of(played).resolved == pager_of(played).opened


def test_the_removal_reaches_the_bus_with_what_was_waiting_and_resolves_what_was_open(monkeypatch):
    played = simulation(capped(), capped("watched", None), config=PAGING)
    bus = CentralBus(played, "InternalFailure", until=15.5)
    played.run(15)
    destroy(played, monkeypatch, ENVIRONMENT)

    assert texts(bus) == emails(played)
    assert "removed" in [detail["event"] for detail in bus.details("Message")]
    assert ["/removed/" in name for _, name in pager_behind(bus).open] == [True]
    assert any("/watched/" in detail["alarm"]["AlarmName"] for detail in bus.details("Alert"))


@pytest.mark.parametrize("wrong", ["throttle-guard-hub", BUS.replace("event-bus/", "rule/"), BUS + "*", ""])
def test_anything_but_a_buss_arn_is_refused(wrong):
    with pytest.raises(InputError, match=r"notify\.event_bus: .* arn:aws:events:REGION:ACCOUNT:event-bus/NAME"):
        validate(Config, {"notify": {"event_bus": wrong}}, "guard.toml")


@pytest.mark.parametrize("name", ["default", "throttle-guard"])
def test_a_bus_that_a_guard_needs_for_itself_is_refused(name):
    with pytest.raises(InputError, match=rf'notify\.event_bus: a guard needs the bus "{name}" for itself'):
        validate(Config, {"notify": {"event_bus": BUS.replace("throttle-guard-hub", name)}}, "guard.toml")

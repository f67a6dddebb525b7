"""The lifecycle function, on simulated AWS. CloudFormation deletes the topics as soon as it has responded."""

import math

import pytest

from tests.custom_resources import DELIVERY_WAIT_SECONDS, TIMEOUT_SECONDS, destroy, invoke
from tests.scenarios import capped, ledger_of, messages, simulation
from throttle_guard import names
from throttle_guard.context import Context
from throttle_guard.handlers import lifecycle
from throttle_guard.handlers.custom_resource import RESPONSE_SECONDS
from throttle_guard_sim.cloud.account import RefusedError, arn
from throttle_guard_sim.deployment import SIGNAL, TOPIC


@pytest.fixture
def raised():
    return simulation(capped()).run(10)


def break_calls(played, is_broken, seconds=math.inf):
    until = played.now() + seconds

    def refuse(answer, call):
        if played.now() < until and is_broken(call):
            raise RefusedError("InternalError", status=500)
        return answer(call)

    played.region.wire.interceptors.append(refuse)


def test_the_topics_outlast_the_last_message(raised, monkeypatch):
    assert destroy(raised, monkeypatch)["Status"] == "SUCCESS"

    (last,) = messages(raised, event="removed", severity="page")
    assert raised.account.second - last.second >= DELIVERY_WAIT_SECONDS


@pytest.mark.parametrize("service", ["sns", "dynamodb"])
def test_an_outage_that_outlasts_the_sdks_retries_only_delays_the_message(raised, monkeypatch, service):
    break_calls(raised, lambda call: call.service == service, seconds=45)
    destroy(raised, monkeypatch)

    (last,) = messages(raised, event="removed")
    assert "orders: on-demand write maximum" in last.body
    assert raised.account.second - last.second >= DELIVERY_WAIT_SECONDS


def test_without_the_ledger_people_are_still_paged(raised, monkeypatch):
    break_calls(raised, lambda call: call.service == "dynamodb")
    destroy(raised, monkeypatch)

    (last,) = messages(raised, event="removed", severity="page")
    assert "may have left changes in place" in last.body
    assert "throttle-guard restore --all" in last.body
    assert raised.account.second - last.second >= DELIVERY_WAIT_SECONDS


def test_a_broken_topic_neither_blocks_nor_repeats_the_others(raised, monkeypatch):
    working = arn("sns", "json")
    break_calls(raised, lambda call: call.request.get("TopicArn") == TOPIC)
    destroy(raised, monkeypatch, {**SIGNAL.environment, names.TOPIC_VARIABLES["json"]: working})

    assert [sent.topic for sent in messages(raised, event="removed")] == [working]


def test_the_removal_is_noted_even_if_no_message_goes_out(raised, monkeypatch):
    break_calls(raised, lambda call: call.service == "sns")
    destroy(raised, monkeypatch)

    assert messages(raised, event="removed") == []
    assert ledger_of(raised).account().removed_at == pytest.approx(raised.now() - DELIVERY_WAIT_SECONDS, abs=1)


def test_with_everything_down_the_delete_succeeds_in_time(raised, monkeypatch):
    started_at = raised.now()
    break_calls(raised, lambda call: True)

    assert destroy(raised, monkeypatch)["Status"] == "SUCCESS"
    assert raised.now() - started_at < TIMEOUT_SECONDS - RESPONSE_SECONDS


@pytest.mark.parametrize("request_type", ["Create", "Update"])
def test_a_deploy_says_nothing_and_keeps_the_physical_id(raised, request_type):
    context = Context.connect(raised.region.wire.session(), SIGNAL.environment, raised, raised.scenario.config)
    response = invoke(lifecycle.handler, request_type, context)

    assert (response["Status"], response["PhysicalResourceId"]) == ("SUCCESS", "throttle-guard")
    assert messages(raised, event="removed") == []
    assert context.ledger.account().removed_at is None

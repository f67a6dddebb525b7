"""The second look: the guard's delayed messages to itself."""

import json
import math

import pytest

from tests.scenarios import capped, on_demand, provisioned, refusing, simulation, surge, throttled_share
from throttle_guard.aws import reminders
from throttle_guard.client import BUS_NAME, DETAIL_TYPE, SOURCE
from throttle_guard_sim.deployment import SIGNAL
from throttle_guard_sim.simulation import Controller

PROMPT = {"metric_lag_seconds": 50, "query_lag_seconds": 10}
SENT = "sqs:SendMessage"
LAMBDAS_LOOP = 16  # invocations in one chain


def anticipating(offset_seconds, **aws):
    """Its first throttled minute ends at second 360."""
    aws |= {"timer_offset_seconds": offset_seconds}
    return simulation(capped(profile=None), config={"default_profile": "anticipating"}, aws=aws, history_minutes=3)


@pytest.mark.parametrize(("offset_seconds", "second"), [(0, 10), (9, 10), (10, 10), (20, 20), (21, 10), (59, 10)])
def test_a_table_is_raised_soon_after_its_minute_can_be_queried(offset_seconds, second):
    assert anticipating(offset_seconds, **PROMPT).run(7).changes[0].second == 360 + second


def test_a_timer_that_fires_just_after_the_metrics_needs_no_reminder():
    assert anticipating(15, **PROMPT).run(12).calls[SENT] == 0


@pytest.mark.parametrize("offset_seconds", [0, 30, 59])
def test_late_metrics_bring_no_reminder(offset_seconds):
    played = anticipating(offset_seconds).run(15)

    assert played.changes
    assert played.calls[SENT] == 0


def test_a_fleet_that_does_not_anticipate_gets_no_reminder():
    played = simulation(capped(), aws=PROMPT | {"timer_offset_seconds": 30}).run(15)

    assert played.changes
    assert played.calls[SENT] == 0


def test_one_reminder_a_minute_serves_the_whole_fleet():
    tables = on_demand(profile="full", maximum=500, traffic=[[0, 100]]) | {"count": 5}
    played = simulation(tables, aws=PROMPT | {"timer_offset_seconds": 30}).run(5)
    before = played.calls[SENT]

    assert played.run(15).calls[SENT] - before == 10


@pytest.mark.parametrize("error", [("AccessDenied", "not authorized"), ("InternalError", "try again", 500)])
def test_the_timer_does_the_work_of_a_reminder_that_is_not_sent(error):
    played = refusing(anticipating(30, **PROMPT), "SendMessage", *error).run(7)

    assert played.changes[0].second == 360 + 30
    assert played.guard.failures == []
    assert "A reminder was not sent" in played.guard.output.getvalue()


def test_a_reported_step_is_raised_by_a_reminder_before_its_burst_credit_ends():
    table = provisioned(capacity=1000, warm=10_000, traffic=surge(500, 3500, start=15.1))
    played = simulation(table, controller=Controller.GUARD_HOOK).run(20)

    # 300 seconds of credit last for 120, and the raise is sent a minute before that.
    assert played.changes[0].second == pytest.approx(15.1 * 60 + 60, abs=10)
    assert played.calls[SENT]
    assert throttled_share(played) == 0


def spiky(surge_at):
    """Each reminder comes due within the next spike, which calls for another. In the end a spike goes on."""
    spikes = [surge(200, 2500, 1.5 * each + 0.1, 1.5 * each + 0.4)[1:] for each in range(round(surge_at / 1.5))]
    traffic = [[0, 200], *(point for spike in spikes for point in spike), *surge(200, 2500, surge_at + 0.1, 99)[1:]]
    played = simulation(provisioned(capacity=1000, warm=10_000, traffic=traffic), controller=Controller.GUARD_HOOK)
    depths = []

    def note_depth(answer, call):
        if call.operation == "SendMessage":
            depths.append(json.loads(call.request["MessageBody"])["depth"])
        return answer(call)

    played.region.wire.interceptors.append(note_depth)
    return played.run(surge_at + 6), max(depths)


def test_short_spikes_form_no_chain_that_lambda_could_take_for_a_loop(monkeypatch):
    _, longest = spiky(surge_at=30)
    monkeypatch.setattr(reminders, "LONGEST_CHAIN", math.inf)
    _, uncut = spiky(surge_at=30)

    assert longest < LAMBDAS_LOOP / 2 < LAMBDAS_LOOP < uncut


@pytest.mark.parametrize("spikes", range(reminders.LONGEST_CHAIN - 1, reminders.LONGEST_CHAIN + 3))
def test_a_surge_that_starts_as_a_chain_is_cut_is_still_raised_in_time(spikes):
    played, _ = spiky(surge_at=1.5 * spikes)

    assert played.changes
    assert throttled_share(played) == 0


def unwatched():
    """A throttled table, between two runs of a timer that has not yet seen it."""
    played = simulation(capped())
    played.guard.is_running = False
    played.run(8.5)
    played.guard.is_running = True
    return played


def queued(body):
    played = unwatched()
    played.clock.spawn(lambda: played.guard.invoke(SIGNAL, {"Records": [{"body": json.dumps(body)}]}))
    return played.run(8.9)


def test_a_reminder_brings_a_visit_to_its_table():
    assert [change.second for change in queued({"reminder": "orders"}).changes] == [8.5 * 60]


@pytest.mark.parametrize(
    "body",
    [
        {"reminder": 7},
        {"reminder": ""},
        {"reminder": "no spaces; allowed"},
        {"reminder": ["orders"]},
        {"reminder": "orders", "more": 1},
        {"table": "orders"},
        ["reminder"],
    ],
)
def test_a_malformed_reminder_is_dropped(body):
    played = queued(body)

    assert not played.calls
    assert played.guard.output.getvalue().count("Dropped an event") == 1


@pytest.mark.parametrize(
    "detail", [{"reminder": "orders"}, {"reminder": None}, {"Records": [{"body": '{"reminder": "orders"}'}]}]
)
def test_an_event_on_the_bus_is_never_a_reminder(detail):
    played = unwatched()
    played.region.events.emit(BUS_NAME, SOURCE, DETAIL_TYPE, detail)
    played.run(8.9)

    assert not played.calls
    assert played.guard.output.getvalue().count("Dropped an event") == 1

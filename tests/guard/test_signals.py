"""Which events send the guard to a table."""

import pytest

from tests.infra.events import alarm_event, contributor_event, event, on_metrics
from tests.scenarios import capped, changes, refusing, scenario, simulation, text
from throttle_guard.client import DETAIL_TYPE, SOURCE
from throttle_guard_sim.deployment import SIGNAL
from throttle_guard_sim.simulation import Simulation

OURS = "throttle-guard-table-writes"
ORDERS = {"TableName": "orders"}


def invoked_with(sent):
    """A throttled table that only this event can bring the guard to."""
    played = simulation(capped())
    played.guard.is_running = False
    played.run(8.5)
    played.guard.is_running = True
    played.clock.spawn(lambda: played.guard.invoke(SIGNAL, sent, retries=(1,)))
    return played.run(8.9)


@pytest.mark.parametrize(
    "sent",
    [
        contributor_event(OURS, ORDERS),
        contributor_event("throttle-guard-index-reads", ORDERS | {"GlobalSecondaryIndexName": "since-dropped"}),
        alarm_event("mine", on_metrics("WriteThrottleEvents")),
        alarm_event("mine", on_metrics("ThrottledRequests")),
        alarm_event("mine", on_metrics("ReadThrottleEvents", "WriteThrottleEvents")),
    ],
)
def test_a_signal_only_says_where_to_look(sent):
    assert changes(invoked_with(sent)) == [(8.5, "write.maximum", 2 * 2000)]


@pytest.mark.parametrize(
    "sent",
    [
        None,
        "text",
        [],
        {},
        contributor_event(OURS, ORDERS, state="OK"),
        contributor_event(OURS, ORDERS, account="999999999999"),
        contributor_event(OURS, ORDERS, region="eu-west-1"),
        contributor_event(OURS, {"TableName": "no spaces; allowed"}),
        contributor_event(OURS, {}),
        contributor_event("someone-elses", ORDERS),
        alarm_event("TargetTracking-table/orders-AlarmHigh", on_metrics("WriteThrottleEvents")),
        alarm_event("mine", on_metrics("ConsumedWriteCapacityUnits")),
        alarm_event("mine", on_metrics("WriteThrottleEvents", namespace="Mine")),
        alarm_event("composite", {"alarmRule": "ALARM(mine)"}),
        alarm_event(OURS, {"metrics": [{"id": "expr_1", "expression": "SELECT ..."}]}),
        event("aws.tag", "Tag Change on Resource", {}),
        event(SOURCE, DETAIL_TYPE, {"version": 2}),
        event(SOURCE, DETAIL_TYPE, {"version": 1, "sender": "a", "table": "orders", "throttles": [{"seconds": 0}]}),
    ],
)
def test_a_foreign_or_malformed_event_is_logged_and_dropped(sent):
    played = invoked_with(sent)

    assert not played.calls
    assert played.guard.output.getvalue().count("Dropped an event") == 1


def test_the_timer_finds_a_table_whose_event_was_lost():
    played = simulation(capped())
    played.region.events.on_event = lambda bus, event: None

    assert changes(played.run(10)) == [(8, "write.maximum", 2 * 2000)]


@pytest.mark.parametrize("operation", ["DescribeAlarms", "DescribeAlarmContributors"])
def test_the_timer_runs_the_query_of_an_alarm_that_it_may_not_read_and_says_so(operation):
    played = refusing(simulation(capped(), capped("observed", None)), operation, "AccessDenied")
    played.region.events.on_event = lambda bus, event: None

    assert changes(played.run(16)) == [(8, "write.maximum", 2 * 2000)]
    assert f"Allow {operation}" in text(played, event="alarm-fault")


def test_the_guard_never_changes_its_own_ledger():
    ordinary = scenario(capped(), config={"default_profile": "full"})
    ledger = ordinary.tables[0].model_copy(update={"name": "throttle-guard-ledger"})  # which no scenario file may name
    played = Simulation(ordinary.model_copy(update={"tables": [ledger]}))
    played.region.wire.interceptors.append(
        lambda answer, call: (
            played.region.dynamodb.describe_table(call.request) if call.operation == "DescribeTable" else answer(call)
        )
    )

    assert played.run(15).guard.incidents
    assert played.changes == []

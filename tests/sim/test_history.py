"""`history_minutes`: the time before any controller starts."""

import pytest
from pydantic import ValidationError

from tests.scenarios import capped, context_of, provisioned, scenario, simulation, surge
from throttle_guard.aws import metrics, tables
from throttle_guard.core.model.table import TABLE_WRITES
from throttle_guard_sim.simulation import Controller


@pytest.mark.parametrize("controller", Controller)
def test_the_history_counts_in_no_result(controller):
    result = simulation(capped(end=10), controller=controller, minutes=40, history_minutes=30).run().result()

    assert (result["requested_units"], result["throttled_units"]) == (100 * 600, 0)
    assert result["cost_usd"] == pytest.approx(100 * 600 * 0.625e-6)


def test_the_guard_starts_when_the_history_ends_and_seconds_count_from_its_start():
    played = simulation(capped(), history_minutes=15)
    assert not played.calls

    assert played.run(16).result()["changes"][0]["second"] == 15 * 60


@pytest.mark.parametrize("controller", [Controller.STEPWISE, Controller.PROPORTIONAL])
def test_a_rival_starts_when_the_history_ends(controller):
    played = simulation(provisioned(capacity=100, traffic=surge(50, 500)), controller=controller, history_minutes=15)
    lane = played.account.resource("orders", None).lanes["write"]
    played.run(18)

    assert lane.minutes[14].limit == 100 < lane.minutes[17].limit


def test_cloudwatch_has_no_minutes_for_a_query_that_starts_over_15_days_ago():
    context = context_of(simulation(capped(end=10), controller=Controller.NONE, history_minutes=30))
    now = context.clock.now()

    def points(days, period):
        query = metrics.consumed("orders", TABLE_WRITES, period=period)
        return metrics.fetch(context.aws, {0: query}, now - days * 86_400, now)[0]

    assert all([points(15, 60), points(15.01, 300), points(63.01, 3600)])
    assert not any([points(15.01, 60), points(63.01, 300)])


def test_cloudwatch_holds_the_history():
    context = context_of(simulation(capped(end=10), controller=Controller.NONE, history_minutes=30))
    now = context.clock.now()
    table = tables.describe(context.aws, "orders", context.account_reader.quotas(now))

    assert metrics.usage(context.aws, table, now).peak_demand(TABLE_WRITES, 0) == 2000


@pytest.mark.parametrize("history_minutes", [-1, 40, 1.5])
def test_a_history_is_a_whole_number_of_minutes_within_the_scenario(history_minutes):
    with pytest.raises(ValidationError, match="history_minutes"):
        scenario(capped(), minutes=40, history_minutes=history_minutes)

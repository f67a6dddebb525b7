"""`query_lag_seconds` and `partial_minutes`: what a query sees, and when, beside alarms and auto scaling."""

import pytest

from tests.scenarios import lane
from tests.sim.cloudwatch import GROUPED, by_minute
from throttle_guard_sim.cloud.alarms import Alarms

PROMPT = {"metric_lag_seconds": 50, "query_lag_seconds": 10}
CAPPED = "write = { maximum = 100, units_per_request = 2, traffic = [[0, 80]] }"  # 50 requests pass, and 30 do not


def at_second(simulation, second):
    return simulation.run(second / 60)


@pytest.mark.parametrize("query_lag", [0, 10, 200])
def test_a_query_has_a_minute_after_its_own_lag(orders, query_lag):
    simulation = orders("on-demand", CAPPED, metric_lag_seconds=50, query_lag_seconds=query_lag)
    assert by_minute(at_second(simulation, 60 + query_lag - 1), "WriteThrottleEvents") == {}
    assert by_minute(at_second(simulation, 60 + query_lag), "WriteThrottleEvents") == {0: 30 * 60}


@pytest.mark.parametrize("partial_minutes", [False, True])
def test_an_alarm_waits_for_the_metric_lag(orders, partial_minutes):
    simulation, seconds = orders("on-demand", CAPPED, partial_minutes=partial_minutes, **PROMPT), []
    region = simulation.region
    region.alarms = Alarms(region.account, region.metrics, region.events, {"writes": GROUPED})
    region.events.on_event = lambda bus, event: seconds.append(region.account.second)
    simulation.run(5)
    assert seconds == [60 + 50]


def test_auto_scaling_waits_for_the_metric_lag(orders):
    toml = "write = { auto_scaling = { min = 100, max = 900, target = 50 }, traffic = [[0, 80]] }"
    simulation = orders("provisioned", toml, partial_minutes=True, **PROMPT).run(10)
    assert lane(simulation).capacities[1:] == [(2 * 60 + 50 + 30, 80 / 0.5)]  # two minutes, the lag and the update


@pytest.mark.parametrize("partial_minutes", [False, True])
@pytest.mark.parametrize(("rival", "capacity"), [("stepwise", 2 * 100), ("proportional", 1.3 * 100)])
def test_a_rival_acts_as_a_whole_minute_reaches_queries(orders, rival, capacity, partial_minutes):
    toml = "write = { capacity = 100, traffic = [[0, 80]] }"
    simulation = orders("provisioned", toml, rival, partial_minutes=partial_minutes, **PROMPT).run(2)
    assert lane(simulation).capacities[1:] == [(60 + 10 + 30, capacity)]  # one minute, the lag and the update


@pytest.mark.parametrize(
    ("asked", "each_second"),
    [
        (["ConsumedWriteCapacityUnits"], 100),
        (["ConsumedWriteCapacityUnits", "SampleCount"], 50),
        (["WriteThrottleEvents"], 30),
        (["WriteMaxOnDemandThroughputThrottleEvents"], 30),
    ],
)
@pytest.mark.parametrize("lag", [10, 120])
def test_the_unfinished_minute_shows_as_it_stood_a_lag_ago_and_grows(orders, asked, each_second, lag):
    simulation = orders("on-demand", CAPPED, partial_minutes=True, query_lag_seconds=lag)
    assert by_minute(at_second(simulation, lag), *asked) == {}
    assert by_minute(at_second(simulation, lag + 20), *asked) == {0: 20 * each_second}
    assert by_minute(at_second(simulation, lag + 60), *asked) == {0: 60 * each_second}
    assert by_minute(at_second(simulation, lag + 105), *asked) == {0: 60 * each_second, 1: 45 * each_second}


@pytest.mark.parametrize(("seconds", "shown"), [(5, 5), (27, 25), (59, 55)])
def test_the_unfinished_minute_grows_in_steps_of_five_seconds(orders, seconds, shown):
    simulation = at_second(orders("on-demand", CAPPED, partial_minutes=True, **PROMPT), 60 + seconds + 10)
    assert by_minute(simulation, "ConsumedWriteCapacityUnits")[1] == 100 * shown
    assert by_minute(simulation, "WriteThrottleEvents")[1] == 30 * shown


def test_without_partial_minutes_the_unfinished_one_does_not_show(orders):
    simulation = at_second(orders("on-demand", CAPPED, **PROMPT), 115)
    assert by_minute(simulation, "ConsumedWriteCapacityUnits") == {0: 100 * 60}


def test_an_unfinished_minute_has_no_point_before_its_first_request(orders):
    toml = "write = { traffic = [[0.5, 0], [0.5, 80]] }"
    simulation = orders("on-demand", toml, partial_minutes=True, **PROMPT)
    assert by_minute(at_second(simulation, 30 + 10), "ConsumedWriteCapacityUnits") == {}
    assert by_minute(at_second(simulation, 45 + 10), "ConsumedWriteCapacityUnits") == {0: 80 * 15}

"""CloudWatch's metrics and alarms, through real boto3 calls."""

import pytest
from botocore.exceptions import ClientError

from tests.sim.cloudwatch import GROUPED, HOUR, by_minute, cloudwatch, query
from throttle_guard_sim.cloud.alarms import Alarms
from throttle_guard_sim.cloud.dynamodb import insight_rule
from throttle_guard_sim.scenario import TableSpec

SURGE = "write = { maximum = 100, units_per_request = 2, traffic = [[0, 10], [1, 10], [1, 80], [2, 80], [2, 10]] }"


@pytest.mark.parametrize("lag", [120, 45])
def test_a_minute_shows_once_it_has_ended_and_the_lag_has_passed(orders, lag):
    simulation = orders("on-demand", SURGE, metric_lag_seconds=lag)
    simulation.sleep(60 + lag - 1)
    assert by_minute(simulation, "ConsumedWriteCapacityUnits") == {}
    simulation.sleep(1)
    assert by_minute(simulation, "ConsumedWriteCapacityUnits") == {0: 1200}


@pytest.mark.parametrize(
    ("asked", "points"),
    [
        (["ConsumedWriteCapacityUnits"], {0: 1200, 1: 6000, 2: 1200}),
        (["ConsumedWriteCapacityUnits", "SampleCount"], {0: 600, 1: 3000, 2: 600}),
        (["ConsumedWriteCapacityUnits", "Sum", 300], {0: 8400}),
        (["WriteThrottleEvents"], {1: 1800}),
        (["WriteMaxOnDemandThroughputThrottleEvents"], {1: 1800}),
        (["WriteKeyRangeThroughputThrottleEvents"], {}),
        (["ReadThrottleEvents"], {}),
    ],
)
def test_metrics_count_the_load_and_throttles_are_absent_when_zero(orders, asked, points):
    assert by_minute(orders("on-demand", SURGE).run(5), *asked) == points


def test_the_on_demand_maximum_in_force_has_a_point_every_five_minutes(orders):
    change = '[[changes]]\ntable = "orders"\nsetting = "write.maximum"\n'
    # The raise is asked for before minute 5, and is in force 30 seconds later, which is after it.
    toml = f'{SURGE}\n{change}minute = 4.75\nto = 300\n{change}minute = 12\nto = "none"'
    simulation = orders("on-demand", toml).run(25)
    assert by_minute(simulation, "OnDemandMaxWriteRequestUnits", "Maximum") == {0: 100, 5: 100, 10: 300}
    assert by_minute(simulation, "OnDemandMaxReadRequestUnits", "Maximum") == {}


def test_pages_hold_each_point_once(orders):
    queries = [query("ConsumedWriteCapacityUnits", id="units"), query("WriteThrottleEvents", id="events")]
    paginator = cloudwatch(orders("on-demand", SURGE).run(5)).get_paginator("get_metric_data")
    pages = paginator.paginate(MetricDataQueries=queries, PaginationConfig={"PageSize": 2}, **HOUR)
    assert [[(result["Values"], result["StatusCode"]) for result in page["MetricDataResults"]] for page in pages] == [
        [([1200, 6000], "PartialData"), ([], "PartialData")],
        [([1200], "Complete"), ([1800], "Complete")],
    ]


def test_more_than_500_queries_are_refused(orders):
    queries = [query("WriteThrottleEvents", id=f"q{n}") for n in range(501)]
    with pytest.raises(ClientError, match="ValidationError"):
        cloudwatch(orders("on-demand")).get_metric_data(MetricDataQueries=queries, **HOUR)


def test_an_alarm_holds_the_100_highest_contributors_and_reports_only_transitions(orders):
    simulation, events = orders("on-demand"), []
    region = simulation.region
    for rank in range(1, 121):
        write = {"maximum": 10, "traffic": [[0, 200 - rank], [2, 200 - rank], [2, 0]]}
        region.add_table(f"table-{rank}", TableSpec(name="any", mode="on-demand", write=write))
    region.alarms = alarms = Alarms(region.account, region.metrics, region.events, {"writes": GROUPED})
    region.events.on_event = lambda bus, event: events.append(event["detail"])

    def reported():
        return [(each["alarmContributor"]["attributes"]["TableName"], each["state"]["value"]) for each in events]

    simulation.run(4)
    assert reported() == [(f"table-{rank}", "ALARM") for rank in range(1, 101)]
    first = alarms.describe_alarm_contributors({"AlarmName": "writes"})
    second = alarms.describe_alarm_contributors({"AlarmName": "writes", "NextToken": first["NextToken"]})
    assert len({each["ContributorId"] for page in (first, second) for each in page["AlarmContributors"]}) == 100
    simulation.run(10)
    assert reported()[100:] == [(f"table-{rank}", "OK") for rank in range(1, 101)]


def test_an_insight_report_plays_the_traffic_up_to_the_present(orders):
    insights = '[[changes]]\nminute = 0\ntable = "orders"\nsetting = "insights"\nto = "throttled-keys"'
    simulation = orders("on-demand", f"write = {{ hot_key_share = 1, traffic = [[0, 1500]] }}\n{insights}").run(1)
    request = {"RuleName": insight_rule(simulation.account.resource("orders", None), "PKT")}
    request |= {key: HOUR[key] for key in ("StartTime", "EndTime")}
    simulation.clock.run_until(simulation.now() + 5 * 60)

    [key] = cloudwatch(simulation).get_insight_rule_report(Period=60, **request)["Contributors"]

    assert key["ApproximateAggregateValue"] == (1500 - 1000) * 60 * (6 - 2)  # two minutes are not visible yet

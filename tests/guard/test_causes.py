"""Each cause, on reads and writes, tables and indexes."""

import re

import pytest

from tests.scenarios import capped, changes, ledger_of, messages, on_demand, provisioned, simulation, surge, text
from throttle_guard_sim.cloud.account import RefusedError

LOAD = {"traffic": surge(50, 900)}
SCALED = LOAD | {"capacity": 100, "warm": 4000}
SIDES = {
    "on-demand-maximum": ("on-demand", LOAD | {"maximum": 200}),
    "provisioned-capacity": ("provisioned", SCALED),
    "auto-scaling-lag": ("provisioned", SCALED | {"auto_scaling": {"min": 100, "max": 4000}}),
    "auto-scaling-maximum": ("provisioned", SCALED | {"auto_scaling": {"min": 50, "max": 100}}),
    "auto-scaling-blocked": ("provisioned", SCALED | {"auto_scaling": {"min": 100, "max": 4000, "suspended": True}}),
    "micro-burst": ("provisioned", {"capacity": 100, "within_seconds": 5, "traffic": [[0, 50]]}),
    "cold-partitions": ("on-demand", {"traffic": surge(1000, 30_000)}),
    "hot-key": ("on-demand", {"warm": 30_000, "hot_key_share": 0.9, "traffic": surge(100, 6000)}),
    "table-quota": ("on-demand", {"warm": 40_000, "traffic": surge(1000, 50_000)}),
}


def table_with(mode, side, index, direction):
    table = {"name": "orders", "mode": mode}
    if index is None:
        return table | {direction: side}
    if direction == "read":
        return table | {"indexes": [{"name": index, "read": side}]}
    load = {key: value for key, value in side.items() if key in ("traffic", "within_seconds")}
    ample = {"warm": 80_000} if mode == "on-demand" else {"capacity": 4000}
    settings = {key: value for key, value in side.items() if key not in load}
    return table | {"write": load | ample, "indexes": [{"name": index, "write": settings}]}


def causes(played):
    return [(each["index"], each["direction"], each["cause"]) for each in played.guard.incidents]


@pytest.mark.parametrize("direction", ["read", "write"])
@pytest.mark.parametrize("index", [None, "by-status"])
@pytest.mark.parametrize("cause", SIDES)
def test_the_cause_is_named_with_its_evidence(cause, index, direction):
    if (cause, index, direction) == ("table-quota", "by-status", "write"):
        pytest.skip("the table reaches the same quota first")
    played = simulation(table_with(*SIDES[cause], index, direction), aws={"burst_credit_seconds": 0}).run(14)

    assert causes(played) == [(index, direction, cause)]
    [first, *_] = messages(played, cause=cause, table="orders", event="throttled")
    [incident] = ledger_of(played).state("orders").incidents
    assert re.search(rf"% of {direction} attempts{f' on index {index}' if index else ''} are throttled", first.body)
    assert re.sub(r"[\d,]+", "", incident.why) in re.sub(r"[\d,]+", "", first.body)
    assert "so demand was" in incident.evidence
    assert "For good:" in first.body or "throttle-guard approve" in first.body
    assert ("the table's writes fail" in first.body) == (bool(index) and direction == "write")
    assert played.changes == []


@pytest.mark.parametrize("cause", ["on-demand-maximum", "provisioned-capacity", "cold-partitions", "hot-key"])
def test_consumption_against_the_limits_serves_where_the_per_cause_metrics_are_absent(cause):
    def without_causes(answer, call):
        reply = answer(call)
        for result in reply.get("MetricDataResults", ()):
            if result["Label"].endswith("ThrottleEvents") and result["Label"] != "WriteThrottleEvents":
                result.update(Timestamps=[], Values=[])
        return reply

    played = simulation(table_with(*SIDES[cause], None, "write"), aws={"burst_credit_seconds": 0})
    played.region.wire.interceptors.append(without_causes)

    assert causes(played.run(14)) == [(None, "write", cause)]


def test_unreadable_metrics_are_an_unknown_cause_that_buys_nothing_and_pages():
    def forbidden(answer, call):
        if call.operation == "GetMetricData":
            raise RefusedError("AccessDenied", "not authorized to perform: cloudwatch:GetMetricData")
        return answer(call)

    played = simulation(capped())
    played.region.wire.interceptors.append(forbidden)
    played.run(20)

    assert causes(played) == [(None, "write", "unknown")]
    assert played.changes == []
    assert "Allow GetMetricData" in text(played, severity="page")


def test_a_full_account_asks_for_quota_and_takes_only_a_small_part_of_what_is_free():
    neighbour = provisioned("neighbour", None, capacity=7900)
    played = simulation(provisioned(profile="full", **SCALED), neighbour, aws={"account_quota": 10_000}).run(20)

    assert causes(played)[-1] == (None, "write", "account-quota")
    assert [setting for _, setting, _ in changes(played)] == ["write.capacity", "write.quota"]
    assert changes(played, "write.capacity")[0][1] <= SCALED["capacity"] + 0.05 * (10_000 - 7900)


def test_a_raise_stops_at_80_percent_of_the_account_though_its_metric_is_behind():
    grown = {"minute": 6, "table": "neighbour", "setting": "write.capacity", "to": 3400}
    neighbour = provisioned("neighbour", None, capacity=100, warm=4000)
    played = simulation(
        provisioned(**SCALED | {"traffic": surge(50, 2500)}), neighbour, aws={"account_quota": 5000}, changes=[grown]
    )

    assert changes(played.run(20), "write.capacity")[-1][1] == 4000 - 3400


def test_scaling_that_fails_is_blocked_and_says_why():
    scaled = SCALED | {"auto_scaling": {"min": 100, "max": 4000}}
    played = simulation(provisioned(profile=None, **scaled), aws={"table_quota": 120, "burst_credit_seconds": 0}).run(
        20
    )

    assert causes(played)[-1] == (None, "write", "auto-scaling-blocked")
    assert "above the per table maximum" in text(played)


def test_a_blip_that_retries_absorb_tells_nobody():
    blip = provisioned(capacity=100, traffic=surge(50, 103, start=5, end=5.25))
    played = simulation(blip, aws={"burst_credit_seconds": 0}).run(30)

    assert played.result()["throttled_units"] > 0
    assert (messages(played), played.changes) == ([], [])


@pytest.mark.parametrize(
    "table",
    [
        provisioned(profile="full", capacity=2000, hot_key_share=0.9, traffic=surge(300, 1800)),
        on_demand(profile="full", hot_key_share=0.6, retries=2, traffic=surge(300, 3000)),
    ],
)
def test_a_hot_key_on_few_partitions_buys_nothing(table):
    played = simulation(table).run(25)

    assert causes(played) == [(None, "write", "hot-key")]
    assert {change.setting for change in played.changes} == {"insights"}


def test_bursts_that_pass_a_lone_partition_are_not_a_hot_key():
    played = simulation(provisioned(capacity=100, within_seconds=5, traffic=surge(5, 300))).run(20)

    assert [cause for _, _, cause in causes(played)] == ["provisioned-capacity", "micro-burst"]
    assert changes(played, "write.capacity")[-1][1] >= 300 * 12


def test_a_step_that_starts_late_in_a_minute_is_not_a_burst():
    late = provisioned(**SCALED | {"traffic": surge(50, 900, start=5.75)})

    assert causes(simulation(late, aws={"burst_credit_seconds": 0}).run(20)) == [
        (None, "write", "provisioned-capacity")
    ]


def test_a_launch_that_starts_late_in_a_minute_is_not_a_hot_key():
    played = simulation(on_demand(profile="full", traffic=surge(500, 20_000, start=5.8))).run(20)

    assert causes(played) == [(None, "write", "cold-partitions")]


def test_a_minimum_may_keep_capacity_that_auto_scaling_took_past_80_percent():
    scaled = {"capacity": 1500, "warm": 6000, "auto_scaling": {"min": 100, "max": 6000}, "traffic": [[0, 1000]]}
    peak = {"table": "orders", "time": "00:20", "timezone": "UTC", "minutes": 5, "writes": 1200}
    tables = provisioned(**scaled), provisioned("neighbour", None, capacity=3000)
    played = simulation(*tables, config={"peaks": [peak]}, aws={"account_quota": 5000}).run(20)

    assert [new for _, new in changes(played, "write.min")] == [1440]

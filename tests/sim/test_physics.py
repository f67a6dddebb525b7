"""What is served, throttled and paid. Each figure is worked out from the rules in docs/contributing/simulator.md."""

import pytest


def lane(simulation, direction="write", index=None):
    return simulation.account.resource("orders", index).lanes[direction]


def throttled(simulation, minutes):
    return simulation.run(minutes).result()["throttled_units"]


def test_burst_credit_starts_full_and_runs_out(orders):
    simulation = orders("provisioned", "write = { capacity = 100, traffic = [[0, 200]] }")
    assert throttled(simulation, 5) == 0  # 300 seconds of 100 units
    assert throttled(simulation, 10) == 100 * 300
    assert lane(simulation).throttles[7] == {"ProvisionedThroughput": pytest.approx(100 * 60)}


@pytest.mark.parametrize(("idle_minutes", "credit"), [(2, 100 * 120), (20, 100 * 300)])
def test_unused_capacity_refills_the_credit_up_to_five_minutes(orders, idle_minutes, credit):
    again = 5 + idle_minutes
    traffic = [[0, 200], [5, 200], [5, 0], [again, 0], [again, 200]]
    simulation = orders("provisioned", f"write = {{ capacity = 100, traffic = {traffic} }}")
    assert throttled(simulation, again + 10) == 100 * 600 - credit


@pytest.mark.parametrize(("direction", "served"), [("write", 4000), ("read", 6000)])
def test_partitions_serve_warm_throughput_rounded_up(orders, direction, served):
    simulation = orders("on-demand", f"{direction} = {{ warm = 3100, traffic = [[0, 7000]] }}").run(1)
    assert lane(simulation, direction).throttles == {0: {"KeyRangeThroughput": pytest.approx((7000 - served) * 60)}}


def test_burst_credit_cannot_pass_the_partitions(orders):
    assert throttled(orders("provisioned", "write = { capacity = 900, traffic = [[0, 1500]] }"), 1) == 500 * 60


@pytest.mark.parametrize(("direction", "over"), [("write", 3600 - 1000), ("read", 3600 - 3000)])
def test_one_key_gets_one_partition_whatever_the_capacity(orders, direction, over):
    simulation = orders(
        "provisioned", f"{direction} = {{ capacity = 30000, hot_key_share = 0.9, traffic = [[0, 4000]] }}"
    )
    assert lane(simulation.run(1), direction).throttles == {0: {"KeyRangeThroughput": pytest.approx(over * 60)}}


def test_the_smallest_index_holds_up_the_table_and_takes_the_blame(orders):
    toml = """
        write = { capacity = 500, traffic = [[0, 300]] }
        indexes = [{ name = "roomy", write = { capacity = 200 } }, { name = "tight", write = { capacity = 50 } }]
    """
    simulation = orders("provisioned", toml, burst_credit_seconds=0)
    assert throttled(simulation, 1) == 250 * 60
    assert simulation.result()["requested_units"] == 300 * 60  # once, not for each index
    assert lane(simulation).rate(0) == pytest.approx(50)
    assert [bool(lane(simulation, index=name).throttles) for name in (None, "roomy", "tight")] == [False, False, True]


def test_warm_throughput_doubles_half_an_hour_after_it_is_used(orders):
    simulation = orders("on-demand", "write = { traffic = [[0, 10000]] }").run(62)
    assert [lane(simulation).rate(minute) for minute in (0, 29, 30, 59, 61)] == pytest.approx(
        [4000, 4000, 8000, 8000, 10000]
    )


@pytest.mark.parametrize(
    ("settings", "served", "limit"),
    [("maximum = 4000", 4000, "MaxOnDemandThroughput"), ("warm = 40000", 40000, "AccountLimit")],
)
def test_a_hard_limit_wins_a_tie_with_the_partitions(orders, settings, served, limit):
    simulation = orders("on-demand", f"write = {{ {settings}, traffic = [[0, 50000]] }}").run(1)
    assert lane(simulation).throttles == {0: {limit: pytest.approx((50000 - served) * 60)}}


def test_retries_multiply_the_events_but_not_the_units(orders):
    simulation = orders(
        "on-demand", "write = { maximum = 90, units_per_request = 3, retries = 2, traffic = [[0, 40]] }"
    )
    assert throttled(simulation, 1) == 30 * 60
    assert lane(simulation).throttles[0] == {"MaxOnDemandThroughput": pytest.approx(10 * 60 * 3)}


def test_a_burst_is_throttled_though_its_minute_is_not_full(orders):
    simulation = orders("on-demand", "write = { maximum = 100, within_seconds = 3, traffic = [[0, 50]] }")
    assert throttled(simulation, 1) == 3000 - 3 * 100


def test_traffic_follows_straight_lines_and_repeats(orders):
    simulation = orders("on-demand", "read = { traffic = [[0, 0], [10, 100]], repeat_minutes = 20 }").run(40)
    assert simulation.result()["requested_units"] == 2 * (50 * 600 + 100 * 600)


@pytest.mark.parametrize(
    ("mode", "toml", "usd"),
    [
        ("provisioned", "write = { capacity = 1000 }", 0.65 + 5 * 0.00013),
        (
            "on-demand",
            "write = { maximum = 500, traffic = [[0, 900]] }\nread = { traffic = [[0, 1000]] }",
            1.125 + 0.45,
        ),
    ],
)
def test_an_hour_costs_the_capacity_or_what_was_served(orders, mode, toml, usd):
    assert orders(mode, toml).run(60).result()["cost_usd"] == pytest.approx(usd)


def scaled(orders, capacity, traffic, bounds="min = 10, max = 900"):
    toml = f"write = {{ capacity = {capacity}, auto_scaling = {{ {bounds} }}, traffic = {traffic} }}"
    return orders("provisioned", toml, burst_credit_seconds=0)


def test_auto_scaling_sees_only_what_was_served_and_so_climbs_in_steps(orders):
    simulation = scaled(orders, 70, [[0, 600]]).run(9)
    # Two minutes, 120 seconds of lag and 30 to update. The half minute at 100 shows as 85, and a whole one as 100.
    assert lane(simulation).capacities[1:] == [(270, 100), (510, 143)]


@pytest.mark.parametrize(
    ("bounds", "capacity"), [("min = 10, max = 80", 80), ("min = 10, max = 900, suspended = true", 70)]
)
def test_auto_scaling_stops_at_its_maximum_or_when_suspended(orders, bounds, capacity):
    assert lane(scaled(orders, 70, [[0, 600]], bounds).run(30)).capacity == capacity


@pytest.mark.parametrize(("rate", "steps"), [(49, [(15 * 60 + 150, 70)]), (51, []), (0, [(15 * 60 + 150, 10)])])
def test_auto_scaling_lowers_after_fifteen_minutes_twenty_points_under_target(orders, rate, steps):
    assert lane(scaled(orders, 100, [[0, rate]]).run(30)).capacities[1:] == steps


def test_auto_scaling_is_bound_by_the_decrease_quota(orders):
    halvings = [[20 * step + end, 448 >> step] for step in range(7) for end in (0, 20)]
    simulation = scaled(orders, 640, halvings, "min = 1, max = 900").run(170)
    lowered_at = [(second - 30) / 60 for second, _ in lane(simulation).capacities[1:]]
    assert lowered_at == [37, 57, 77, 97, 157]

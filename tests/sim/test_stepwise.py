"""The `stepwise` rule. A minute is visible 120 s after it ends and a change takes 30, so the first lands at 210 s."""

import pytest


def capacities(simulation, direction="write", index=None):
    """Each change of capacity, with the second at which it took effect."""
    return simulation.account.resource("orders", index).lanes[direction].capacities[1:]


@pytest.fixture
def stepwise(orders):
    """Warm for the whole quota, so that no change waits for partitions, and with no burst credit unless asked."""

    def build(write, more="", burst_credit_seconds=0, **aws):
        toml = f"write = {{ warm = 40000, {write} }}\n{more}"
        return orders("provisioned", toml, "stepwise", burst_credit_seconds=burst_credit_seconds, **aws)

    return build


@pytest.mark.parametrize(
    ("throttled_percent", "rise_percent"),
    [
        (1, 100),  # the step is 50%, but more than one event in the minute makes it at least 100%
        (49, 100),
        (50, 150),
        (99, 150),
        (100, 250),
        (199, 250),
        (200, 450),
        (399, 450),
        (400, 900),
        (799, 900),
        (800, 1600),
        (5000, 1600),
    ],
)
def test_the_rise_follows_the_throttle_events(stepwise, throttled_percent, rise_percent):
    simulation = stepwise(f"capacity = 100, traffic = [[0, {100 + throttled_percent}]]").run(4)
    assert capacities(simulation) == [(210, 100 + rise_percent)]


def test_a_single_event_on_a_tiny_table_is_the_smallest_step(stepwise):
    # Two requests in one second meet a capacity of 1. One event a minute is 1.7% of it, and 1.5 units round up.
    simulation = stepwise(f"capacity = 1, within_seconds = 1, traffic = [[0, {2 / 60}]]").run(4)
    assert capacities(simulation) == [(210, 2)]


@pytest.mark.parametrize(("requests", "changes"), [(101, []), (102, [(210, 200)])])
def test_more_than_one_event_doubles_a_table_that_is_mostly_idle(stepwise, requests, changes):
    simulation = stepwise(f"capacity = 100, within_seconds = 1, traffic = [[0, {requests / 60}]]").run(4)
    assert capacities(simulation) == changes


@pytest.mark.parametrize(("rate", "changes"), [(70, []), (71, [(210, 200)])])
def test_it_doubles_above_70_per_cent_without_any_throttle(stepwise, rate, changes):
    assert capacities(stepwise(f"capacity = 100, traffic = [[0, {rate}]]").run(10)) == changes


def test_the_rise_is_added_to_the_rate_when_burst_credit_carries_it_past_the_capacity(stepwise):
    simulation = stepwise("capacity = 100, traffic = [[0, 150]]", burst_credit_seconds=300).run(4)
    assert capacities(simulation) == [(210, 2 * 150)]


@pytest.mark.parametrize(
    ("settings", "highest"), [("auto_scaling = { min = 100, max = 500 }", 500), ("capacity = 100", 800)]
)
def test_it_stops_at_the_maximum_or_the_quota(stepwise, settings, highest):
    simulation = stepwise(f"{settings}, traffic = [[0, 900]]", table_quota=800).run(10)
    assert capacities(simulation) == [(210, highest)]


def test_it_halves_after_every_15_quiet_checks_down_to_the_minimum(stepwise):
    simulation = stepwise("capacity = 800, auto_scaling = { min = 150, max = 900 }, traffic = [[0, 10]]").run(90)
    first = 210 + 14 * 60
    assert capacities(simulation) == [(first, 400), (first + 15 * 60, 200), (first + 30 * 60, 150)]


def test_one_minute_at_30_per_cent_starts_the_count_afresh(stepwise):
    traffic = "[[10, 10], [10, 30], [11, 30], [11, 10]]"
    simulation = stepwise(f"capacity = 100, auto_scaling = {{ min = 1, max = 100 }}, traffic = {traffic}").run(30)
    assert capacities(simulation) == [(210 + (10 + 15) * 60, 50)]


def test_a_fifth_decrease_comes_as_soon_as_dynamodb_allows_it(stepwise):
    simulation = stepwise("capacity = 640, auto_scaling = { min = 1, max = 640 }").run(130)
    fourth = 210 + (4 * 15 - 1) * 60
    assert capacities(simulation)[3:] == [(fourth, 40), (fourth + 3600, 20)]


def test_reads_writes_and_indexes_rise_together(stepwise):
    more = 'read = { capacity = 50, traffic = [[0, 40]] }\nindexes = [{ name = "by-day", write = { capacity = 90 } }]'
    simulation = stepwise("capacity = 100, traffic = [[0, 80]]", more).run(4)
    assert capacities(simulation, "read") == [(210, 2 * 50)]
    assert capacities(simulation) == [(210, 2 * 100)]
    assert capacities(simulation, index="by-day") == [(210, 2 * 90)]


def test_it_leaves_an_on_demand_table_alone(orders):
    simulation = orders("on-demand", "write = { maximum = 100, traffic = [[0, 300]] }", "stepwise").run(10)
    assert capacities(simulation) == []
    assert simulation.result()["throttled_units"] == 200 * 600

"""What some settings would have paid for a recorded load, and would have throttled."""

import pytest

from tests.core.builders import NOW, WRITES
from tests.core.observe.builders import capped, fixed, scaled
from throttle_guard.core.cost.backtest import Guard, Hour, Load, backtest, credit_after
from throttle_guard.core.durations import HOUR, MINUTE

CAPACITY, TARGET = 100, 0.7
FULL_SECONDS = 5 * MINUTE
FULL_UNITS = FULL_SECONDS * CAPACITY


def played(table, rates, burstiness=1, start=NOW, **fields):
    return backtest(table, WRITES, Load(start, rates, burstiness), **fields)


@pytest.mark.parametrize(
    ("credit", "demand", "capacity", "seconds", "left"),
    [
        pytest.param(FULL_UNITS, 300, CAPACITY, 100, FULL_UNITS - 200 * 100, id="it serves the excess"),
        pytest.param(FULL_UNITS, 300, CAPACITY, 160, -2000, id="until it is gone"),
        pytest.param(0, 60, CAPACITY, MINUTE, 40 * MINUTE, id="unused capacity builds it up"),
        pytest.param(0, 60, CAPACITY, HOUR, FULL_UNITS, id="to five minutes of capacity"),
        pytest.param(FULL_UNITS, 1000, 1000, MINUTE, FULL_UNITS, id="a raise brings none"),
        pytest.param(FULL_UNITS, 10, 10, MINUTE, FULL_UNITS / 10, id="a decrease takes some away"),
    ],
)
def test_burst_credit_is_the_capacity_that_was_lately_unused(credit, demand, capacity, seconds, left):
    assert credit_after(credit, demand, capacity, seconds, FULL_SECONDS) == left


@pytest.mark.parametrize("table", [fixed(CAPACITY), capped(CAPACITY)])
def test_no_load_makes_no_hours(table):
    assert played(table, []).hours == []


def test_fixed_capacity_serves_what_its_credit_covers_and_then_only_itself():
    assert played(fixed(CAPACITY), [400] * 3).served == [400, 300, CAPACITY]


def test_a_backtest_can_count_on_less_credit_than_aws_keeps():
    assert played(fixed(CAPACITY), [400] * 2, credit_seconds=MINUTE).served == [200, CAPACITY]


@pytest.mark.parametrize(("table", "burstiness"), [(capped(CAPACITY), 1), (fixed(4 * CAPACITY), 4)])
def test_a_maximum_has_no_credit_and_bursts_get_none_and_only_part_of_the_capacity(table, burstiness):
    assert played(table, [0, 0, 150], burstiness).served == [0, 0, CAPACITY]


def test_each_clock_hour_has_its_mean_and_its_highest_capacity_and_what_it_throttled():
    result = played(fixed(CAPACITY), [0, 0, 1000, 0], start=NOW - 2 * MINUTE, minimums=[0, 300, 0, 0], credit_seconds=0)

    assert result.hours == [Hour(NOW - HOUR, 2, 0, 0, 300), Hour(NOW, 2, 300 / 2, 700 / 2, 300)]


# Auto scaling


def test_auto_scaling_has_followed_a_load_that_was_there_from_the_first_data_point():
    assert set(played(scaled(5), [700] * 10).capacities) == {700 / TARGET}


def test_auto_scaling_follows_a_step_once_it_has_heard_of_two_minutes_of_it():
    assert played(scaled(CAPACITY, CAPACITY), [0, *[140] * 6]).capacities == [CAPACITY] * 5 + [140 / TARGET] * 2


def test_a_job_of_one_minute_never_makes_auto_scaling_scale_out():
    assert set(played(scaled(CAPACITY, CAPACITY), ([0] * 9 + [2000]) * 6).capacities) == {CAPACITY}


def test_auto_scaling_knows_only_what_was_served_and_stops_at_its_maximum():
    capacities = played(scaled(CAPACITY, CAPACITY, 900), [0, *[9000] * 40], credit_seconds=0).capacities

    assert sorted(set(capacities))[:2] == [CAPACITY, CAPACITY / TARGET]
    assert capacities[-1] == 900


@pytest.mark.parametrize(
    ("quiet_minutes", "capacity"),
    [(17, 700 / TARGET), (18, 5)],
)
def test_auto_scaling_scales_in_once_it_has_heard_of_15_quiet_minutes(quiet_minutes, capacity):
    assert played(scaled(5), [700] * 15 + [0] * quiet_minutes).capacities[-1] == capacity


def test_after_the_days_four_decreases_auto_scaling_gets_one_an_hour():
    halving = [6400 / 2**step for step in range(8) for _ in range(20)]

    capacities = played(scaled(5, maximum=40_000), halving).capacities

    lowered = [place for place in range(1, len(capacities)) if capacities[place] < capacities[place - 1]]
    assert lowered == [37, 57, 77, 97, 97 + 60]


# The guard


@pytest.mark.parametrize(("anticipates", "raised_minute"), [(False, 5 + 3), (True, 1 + 3)])
def test_the_guard_raises_three_minutes_after_credit_is_gone_or_is_seen_to_be_going(anticipates, raised_minute):
    capacities = played(fixed(CAPACITY), [200] * 10, guard=Guard(anticipates)).capacities

    assert capacities == [CAPACITY] * raised_minute + [1.5 * 200] * (10 - raised_minute)


@pytest.mark.parametrize(("later_load", "capacity"), [(0, CAPACITY), (200, 1.5 * 200), (1000, 1.5 * 1000)])
def test_the_guard_keeps_a_raise_until_the_hour_ends_and_then_as_much_as_the_load_needs(later_load, capacity):
    result = played(fixed(CAPACITY), [1000] * 10 + [later_load] * 110, guard=Guard(anticipates=False))

    assert [hour.highest_capacity for hour in result.hours] == [1.5 * 1000, capacity]


def test_the_guard_raises_an_on_demand_maximum_as_late_as_it_does_capacity():
    assert played(capped(CAPACITY), [400] * 5, guard=Guard(anticipates=True)).served == [CAPACITY] * 3 + [400] * 2


@pytest.mark.parametrize(("credit_seconds", "lost_seconds"), [(FULL_SECONDS, 0), (0, 40)])
def test_with_the_hook_a_step_loses_at_most_the_40_seconds_until_its_raise(credit_seconds, lost_seconds):
    result = played(fixed(CAPACITY), [500] * 3, guard=Guard(True, has_hook=True), credit_seconds=credit_seconds)

    assert sum(500 - units for units in result.served) * MINUTE == pytest.approx(lost_seconds * (500 - CAPACITY))
    assert result.capacities == [CAPACITY, 1.5 * 500, 1.5 * 500]


@pytest.mark.parametrize(("missing_seconds", "is_throttled"), [(0, False), (FULL_SECONDS - MINUTE, True)])
def test_a_guard_that_counts_on_more_credit_than_there_is_comes_late(missing_seconds, is_throttled):
    result = played(fixed(CAPACITY), [160] * 5, guard=Guard(True, True, missing_seconds), credit_seconds=MINUTE)

    assert (min(result.served) < 160) == is_throttled


def test_capacity_that_never_scales_in_climbs_from_what_it_has_and_then_stays():
    """The load may begin in the middle of a surge, which the policy need never have caught up with."""
    capacities = played(scaled(200, scale_in_disabled=True), [3000] * 15 + [0] * 60).capacities

    assert capacities[0] == 200
    assert 200 < capacities[-1] == max(capacities) < 3000

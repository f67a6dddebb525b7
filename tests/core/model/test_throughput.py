"""What one side's settings come to, and when DynamoDB lets its capacity fall."""

import pytest

from tests.core.builders import NOW
from throttle_guard.core.durations import DAY, HOUR, MINUTE
from throttle_guard.core.model.table import FREE_DECREASES_PER_DAY, Throughput

MINIMUM, CAPACITY, MAXIMUM, TARGET = 10, 100, 1000, 0.5
FIXED = Throughput(capacity=CAPACITY)
SCALED = Throughput(capacity=CAPACITY, min=MINIMUM, max=MAXIMUM, target=TARGET)
MIDNIGHT = (NOW // DAY + 1) * DAY


@pytest.mark.parametrize(
    ("throughput", "is_scaled", "scales_out", "scales_in"),
    [
        (FIXED, False, False, False),
        (SCALED, True, True, True),
        (SCALED._replace(has_policy=False), True, False, False),
        (SCALED._replace(scale_in_disabled=True), True, True, False),
        (SCALED._replace(scale_in_suspended=True), True, True, False),
    ],
)
def test_a_target_scales_out_only_with_a_policy_and_in_only_if_allowed(throughput, is_scaled, scales_out, scales_in):
    assert (throughput.is_scaled, throughput.scales_out, throughput.scales_in) == (is_scaled, scales_out, scales_in)


@pytest.mark.parametrize(
    ("throughput", "least", "most"),
    [
        (FIXED, CAPACITY, CAPACITY),
        (SCALED, MINIMUM, MAXIMUM),
        (SCALED._replace(scale_in_disabled=True), CAPACITY, MAXIMUM),
        (SCALED._replace(has_policy=False), CAPACITY, CAPACITY),
        (SCALED._replace(has_policy=False, min=2 * CAPACITY), 2 * CAPACITY, 2 * CAPACITY),
        (Throughput(), 0, 0),
    ],
)
def test_capacity_moves_only_in_the_directions_that_auto_scaling_takes_it(throughput, least, most):
    assert (throughput.least_capacity, throughput.most_capacity) == (least, most)


@pytest.mark.parametrize(
    ("throughput", "coming"),
    [(FIXED, CAPACITY), (SCALED, CAPACITY), (SCALED._replace(min=2 * CAPACITY), 2 * CAPACITY), (Throughput(), 0)],
)
def test_a_minimum_above_the_capacity_counts_as_capacity_that_is_coming(throughput, coming):
    assert throughput.coming_capacity == coming


def test_a_steady_load_rests_at_the_policys_target_within_the_bounds():
    assert [SCALED.capacity_for(units) for units in [0, 200, MAXIMUM]] == [MINIMUM, 200 / TARGET, MAXIMUM]


def test_fixed_capacity_is_the_same_under_any_load():
    assert [FIXED.capacity_for(units) for units in [0, 10 * CAPACITY]] == [CAPACITY, CAPACITY]


@pytest.mark.parametrize(
    ("decreases", "decreased_at", "now", "allowed_at"),
    [
        pytest.param(FREE_DECREASES_PER_DAY - 1, NOW - MINUTE, NOW, NOW, id="one is left"),
        pytest.param(FREE_DECREASES_PER_DAY, NOW - MINUTE, NOW, NOW - MINUTE + HOUR, id="an hour after the last"),
        pytest.param(FREE_DECREASES_PER_DAY, NOW - 2 * HOUR, NOW, NOW, id="the hour has passed"),
        pytest.param(FREE_DECREASES_PER_DAY, MIDNIGHT - 10 * MINUTE, MIDNIGHT - MINUTE, MIDNIGHT, id="a new day"),
    ],
)
def test_after_the_free_decreases_the_next_waits_an_hour_or_until_midnight(decreases, decreased_at, now, allowed_at):
    throughput = FIXED._replace(decreases_today=decreases, decreased_at=decreased_at)

    assert throughput.next_decrease_at(now) == allowed_at

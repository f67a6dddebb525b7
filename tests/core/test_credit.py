"""Burst credit, and what the owner's settings would have made of a load."""

import pytest

from tests.core import builders as build
from tests.core.analysis.builders import capped, fixed, scaled
from tests.core.builders import WRITES
from throttle_guard.core import tuning
from throttle_guard.core.credit import SCALE_OUT_MINUTES, BurstCredit, replay
from throttle_guard.core.durations import HOUR, MINUTE
from throttle_guard.core.model.table import BURST_CREDIT_SECONDS, SCALE_IN_SECONDS, Throughput

CAPACITY, TARGET = 100, Throughput().target
FULL_UNITS = BURST_CREDIT_SECONDS * CAPACITY
DELAY_MINUTES = tuning.SCALING_DELAY_SECONDS // MINUTE


def replayed(table, rates, burstiness=1):
    return replay(table, WRITES, build.usage(table, {WRITES: rates}).minutes[WRITES], burstiness)


@pytest.mark.parametrize(("seconds", "lost", "left"), [(100, 0, FULL_UNITS - 200 * 100), (150, 0, 0), (160, 2000, 0)])
def test_credit_serves_the_excess_until_it_is_gone(seconds, lost, left):
    credit = BurstCredit()

    assert (credit.serve(CAPACITY + 200, CAPACITY, seconds), credit.units) == (lost, left)


@pytest.mark.parametrize(("seconds", "units"), [(MINUTE, 40 * MINUTE), (HOUR, FULL_UNITS)])
def test_unused_capacity_builds_up_to_five_minutes_of_it(seconds, units):
    credit = BurstCredit(0)

    assert (credit.serve(CAPACITY - 40, CAPACITY, seconds), credit.units) == (0, units)


@pytest.mark.parametrize(("capacity", "units"), [(10 * CAPACITY, FULL_UNITS), (CAPACITY / 10, FULL_UNITS / 10), (0, 0)])
def test_a_raise_brings_no_credit_and_a_decrease_takes_some_away(capacity, units):
    credit = BurstCredit(FULL_UNITS)

    assert (credit.serve(capacity, capacity), credit.units) == (0, units)


def test_no_minutes_make_no_replay():
    assert replay(fixed(CAPACITY), WRITES, []) == []


def test_fixed_capacity_loses_what_its_credit_does_not_cover():
    excess = 300 * MINUTE

    minutes = replayed(fixed(CAPACITY), [CAPACITY + 300] * 3)

    assert [each.lost_units for each in minutes] == [0, 2 * excess - FULL_UNITS, excess]
    assert [each.credit_units for each in minutes] == [FULL_UNITS - excess, 0, 0]


@pytest.mark.parametrize(("table", "burstiness"), [(capped(CAPACITY), 1), (fixed(4 * CAPACITY), 4)])
def test_a_maximum_has_no_credit_and_bursts_get_none_and_only_part_of_the_capacity(table, burstiness):
    *_, last = replayed(table, [0, 0, CAPACITY + 1], burstiness)

    assert (last.capacity, last.lost_units) == (CAPACITY, MINUTE)


def test_auto_scaling_has_followed_a_load_that_was_there_from_the_first_data_point():
    assert {each.capacity for each in replayed(scaled(5), [700] * 10)} == {700 / TARGET}


def test_auto_scaling_follows_a_step_late():
    minutes = replayed(scaled(CAPACITY, CAPACITY), [0, *[140] * 10])[1:]

    late_minutes = SCALE_OUT_MINUTES + DELAY_MINUTES - 1
    assert [each.capacity for each in minutes] == [CAPACITY] * late_minutes + [140 / TARGET] * (10 - late_minutes)


def test_auto_scaling_knows_only_what_was_served_and_stops_at_its_maximum():
    capacities = [each.capacity for each in replayed(scaled(CAPACITY, CAPACITY, 900), [0, *[9000] * 40])]

    assert sorted(set(capacities))[:2] == [CAPACITY, CAPACITY / TARGET]
    assert capacities[-1] == 900


@pytest.mark.parametrize(
    ("more_minutes", "fields", "capacity"),
    [(0, {}, 700 / TARGET), (1, {}, 5), (1, {"scale_in_disabled": True}, 700 / TARGET)],
)
def test_auto_scaling_scales_in_after_a_quiet_quarter_of_an_hour_if_it_may(more_minutes, fields, capacity):
    quiet = [0] * (SCALE_IN_SECONDS // MINUTE + DELAY_MINUTES - 1 + more_minutes)

    assert replayed(scaled(5, **fields), [700, *quiet])[-1].capacity == capacity

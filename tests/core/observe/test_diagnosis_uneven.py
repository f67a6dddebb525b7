"""Loads that are uneven in time, which are bursts, or across keys, which are hot keys and cold partitions."""

import pytest

from tests.core import builders as build
from tests.core.builders import NOW, READS, WRITES, throttled
from tests.core.observe.builders import WRITE_CAPACITY, capped, fixed, minute_start, with_past_limit
from throttle_guard.core import text, tuning
from throttle_guard.core.durations import MINUTE
from throttle_guard.core.model.change import Cause
from throttle_guard.core.model.table import INITIAL_WARM_UNITS, PARTITION_UNITS
from throttle_guard.core.model.usage import ThrottleReason
from throttle_guard.core.observe.diagnosis import (
    LATEST_WARMING_SECONDS,
    SOONEST_WARMING_SECONDS,
    WARMING_FACTOR,
    diagnose,
)
from throttle_guard.core.views import TableViews

CAPACITY, SERVED, DEMAND = 500, 100, 300
WARM, PARTITION = INITIAL_WARM_UNITS[WRITES.direction], PARTITION_UNITS[WRITES.direction]
BURST = throttled(SERVED, DEMAND, ThrottleReason.PROVISIONED)


def diagnosed(table, minutes, state=None, side=WRITES):
    state = state or build.state(table)
    return diagnose(build.snapshot(table, {side: minutes}), state, TableViews(table, state), side)


def key_range(served):
    return throttled(served, 2 * served, ThrottleReason.KEY_RANGE)


# Bursts


def test_throttling_in_minutes_that_are_far_from_full_is_bursts_and_is_sized_by_their_height():
    found = diagnosed(fixed(CAPACITY), [BURST, 0, BURST, BURST])

    assert (found.cause, found.bursty_minutes) == (Cause.MICRO_BURST, 3)
    assert found.peak_units == CAPACITY * DEMAND / SERVED
    assert f"capacity of {CAPACITY}" in found.evidence
    assert f"{DEMAND} on average, and up to {found.peak_units:,.0f} at its height" in found.evidence


def test_bursts_during_a_switch_are_sized_by_the_old_capacity_and_not_by_the_new_maximum():
    table = capped(20 * CAPACITY)
    state = with_past_limit(build.state(table), CAPACITY, until=minute_start(4))

    assert diagnosed(table, [BURST, BURST, BURST], state).peak_units == CAPACITY * DEMAND / SERVED


def test_a_burst_is_taken_to_last_a_second_at_least():
    assert diagnosed(fixed(CAPACITY), [throttled(0, DEMAND)]).peak_units == CAPACITY * MINUTE


def test_bursts_at_an_on_demand_maximum_keep_that_cause_and_are_sized_by_their_height():
    found = diagnosed(capped(CAPACITY), [throttled(SERVED, DEMAND, ThrottleReason.MAXIMUM)] * 2)

    assert (found.cause, found.peak_units) == (Cause.ON_DEMAND_MAXIMUM, CAPACITY * DEMAND / SERVED)


@pytest.mark.parametrize(
    ("served", "cause"),
    [
        (tuning.BURST_SHARE * CAPACITY - 1, Cause.MICRO_BURST),
        (tuning.BURST_SHARE * CAPACITY, Cause.PROVISIONED_CAPACITY),
    ],
)
def test_one_full_minute_rules_bursts_out(served, cause):
    earlier = throttled(served, CAPACITY, ThrottleReason.PROVISIONED)

    assert diagnosed(fixed(CAPACITY), [earlier, *[BURST] * (tuning.PATTERN_MINUTES - 1)]).cause == cause


def test_a_full_minute_long_ago_or_at_another_limit_does_not_rule_bursts_out():
    long_ago, at_a_partition = throttled(CAPACITY, 2 * CAPACITY, ThrottleReason.PROVISIONED), key_range(CAPACITY)

    found = diagnosed(fixed(CAPACITY), [long_ago, at_a_partition, *[BURST] * (tuning.PATTERN_MINUTES - 1)])

    assert (found.cause, found.bursty_minutes) == (Cause.MICRO_BURST, tuning.PATTERN_MINUTES - 1)


@pytest.mark.parametrize(
    ("demand", "count", "cause"),
    [
        (CAPACITY - 1, 1, Cause.MICRO_BURST),
        (CAPACITY, 1, Cause.PROVISIONED_CAPACITY),
        (CAPACITY, 2, Cause.MICRO_BURST),
    ],
)
def test_a_single_uneven_minute_whose_demand_reaches_capacity_may_be_the_start_of_a_surge(demand, count, cause):
    assert diagnosed(fixed(CAPACITY), [throttled(SERVED, demand)] * count).cause == cause


@pytest.mark.parametrize(
    ("raised_before_seconds", "is_sized_as_a_burst"),
    [(tuning.SETTLING_SECONDS + 1, True), (tuning.SETTLING_SECONDS, False)],
)
def test_throttling_just_below_a_raised_limit_counts_as_bursts_only_once_the_raise_has_settled(
    raised_before_seconds, is_sized_as_a_burst
):
    table, served, demand = fixed(CAPACITY), 0.8 * CAPACITY, 0.9 * CAPACITY
    raised = build.override(WRITE_CAPACITY, SERVED, CAPACITY, at=minute_start(1) - raised_before_seconds)

    found = diagnosed(table, [throttled(served, demand)], build.state(table, overrides=[raised]))

    assert found.peak_units == (CAPACITY * demand / served if is_sized_as_a_burst else demand)
    assert (found.cause, found.bursty_minutes) == (Cause.PROVISIONED_CAPACITY, 0)


def test_bursts_that_meet_the_only_partition_of_a_small_table_are_not_a_hot_key():
    found = diagnosed(fixed(SERVED, warm=PARTITION), [key_range(PARTITION / 2)] * 2)

    assert (found.cause, found.bursty_minutes) == (Cause.MICRO_BURST, 2)
    assert found.peak_units == PARTITION * found.worst.demand / found.worst.consumed


@pytest.mark.parametrize(
    ("warm", "minutes", "cause"),
    [
        (PARTITION, [key_range(PARTITION / 2)], Cause.PROVISIONED_CAPACITY),
        (PARTITION, [key_range(PARTITION / 2), key_range(PARTITION / 2 + 1)], Cause.HOT_KEY),
        (PARTITION + 1, [key_range(PARTITION / 2)] * 2, Cause.HOT_KEY),
    ],
)
def test_key_range_throttling_is_bursts_only_in_repeated_half_idle_minutes_of_one_partition(warm, minutes, cause):
    assert diagnosed(fixed(SERVED, warm=warm), minutes).cause == cause


def test_one_half_idle_minute_at_the_only_partition_proves_no_bursts():
    assert diagnosed(fixed(SERVED, warm=PARTITION), [key_range(PARTITION / 4)]).bursty_minutes == 0


# Partitions


@pytest.mark.parametrize("side", [READS, WRITES])
@pytest.mark.parametrize(("more_units", "cause"), [(-1, Cause.HOT_KEY), (0, Cause.COLD_PARTITIONS)])
def test_a_partition_at_its_limit_is_a_hot_key_unless_use_is_near_warm_throughput(side, more_units, cause):
    warm = INITIAL_WARM_UNITS[side.direction]
    served = tuning.COLD_SHARE * warm + more_units

    found = diagnosed(build.on_demand(), [key_range(served)] * 2, side=side)

    assert (found.cause, found.peak_units, found.bursty_minutes) == (cause, 2 * served, 0)
    assert f"{warm:,}" in found.evidence


def test_the_evidence_for_a_hot_key_says_how_little_is_in_use_and_that_capacity_cannot_help():
    evidence = diagnosed(build.on_demand(), [key_range(PARTITION)] * 2).evidence

    assert f"limit of {PARTITION:,}" in evidence
    assert f"while {text.percent(PARTITION / WARM)} of" in evidence
    assert "More capacity cannot help" in evidence


@pytest.mark.parametrize(
    ("minutes", "is_tentative"),
    [
        ([0, key_range(PARTITION)], True),
        ([key_range(PARTITION)] * 2, True),
        ([key_range(PARTITION)] * 3, False),
        ([key_range(PARTITION), 0], False),
        ([0, key_range(WARM)], False),
    ],
)
def test_a_hot_key_in_only_its_first_minute_and_the_newest_may_yet_be_a_launch(minutes, is_tentative):
    assert diagnosed(build.on_demand(), minutes).is_tentative == is_tentative


def test_the_last_partial_minute_of_a_launch_is_not_a_hot_key():
    minutes = [key_range(WARM), *[0] * tuning.FRESH_MINUTES, key_range(PARTITION)]

    assert diagnosed(build.on_demand(), minutes).cause == Cause.COLD_PARTITIONS


def test_a_minute_from_before_a_prewarm_is_judged_by_the_warm_throughput_of_its_time():
    table = capped(None, warm=10 * WARM)
    state = with_past_limit(build.state(table), table.limit(WRITES), until=NOW, warm=WARM)

    assert diagnosed(table, [key_range(WARM)] * 2, state).cause == Cause.COLD_PARTITIONS


HALF_COLD = tuning.COLD_SHARE * (WARM / WARMING_FACTOR)


@pytest.mark.parametrize(
    ("increased_at", "served", "cause"),
    [
        (minute_start(1) + 1, HALF_COLD, Cause.COLD_PARTITIONS),
        (minute_start(1) + 1, HALF_COLD - 1, Cause.HOT_KEY),
        (minute_start(1), HALF_COLD, Cause.HOT_KEY),
    ],
)
def test_capacity_that_has_risen_since_the_minute_may_have_doubled_warm_throughput(increased_at, served, cause):
    assert diagnosed(fixed(WARM, increased_at=increased_at), [key_range(served)]).cause == cause


@pytest.mark.parametrize(
    ("earlier_cause", "cause"), [(Cause.HOT_KEY, Cause.HOT_KEY), (Cause.UNKNOWN, Cause.COLD_PARTITIONS)]
)
def test_a_known_hot_key_stays_one_when_capacity_rises(earlier_cause, cause):
    table = fixed(WARM, increased_at=NOW)
    state = build.state(table, incidents=[build.incident(cause=earlier_cause)])

    assert diagnosed(table, [key_range(HALF_COLD)], state).cause == cause


WARMING_PEAK = tuning.SATURATED_SHARE * WARM / WARMING_FACTOR
OLDEST_PEAK_AT, NEWEST_PEAK_AT = minute_start(1) - LATEST_WARMING_SECONDS, NOW - SOONEST_WARMING_SECONDS - MINUTE


@pytest.mark.parametrize(
    ("table", "peak_at", "peak_units", "cause"),
    [
        (build.on_demand(), OLDEST_PEAK_AT, WARMING_PEAK, Cause.COLD_PARTITIONS),
        (build.on_demand(), NEWEST_PEAK_AT, WARMING_PEAK, Cause.COLD_PARTITIONS),
        (build.on_demand(), OLDEST_PEAK_AT - MINUTE, WARMING_PEAK, Cause.HOT_KEY),
        (build.on_demand(), NEWEST_PEAK_AT + MINUTE, WARMING_PEAK, Cause.HOT_KEY),
        (build.on_demand(), NEWEST_PEAK_AT, WARMING_PEAK - 1, Cause.HOT_KEY),
        (fixed(WARM), NEWEST_PEAK_AT, WARMING_PEAK, Cause.HOT_KEY),
    ],
)
def test_on_demand_a_peak_half_an_hour_ago_may_just_have_doubled_warm_throughput(table, peak_at, peak_units, cause):
    idle_minutes = (minute_start(1) - peak_at) // MINUTE - 1

    assert diagnosed(table, [peak_units, *[0] * idle_minutes, key_range(HALF_COLD)]).cause == cause

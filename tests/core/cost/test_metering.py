"""The account of what a table's raises have cost."""

import pytest

from tests.core import builders as build
from tests.core import plan_builders as given
from tests.core.builders import NOW, READS, WRITES
from tests.core.plan_builders import (
    ON_DEMAND_READ_USD,
    ON_DEMAND_WRITE_USD,
    PROVISIONED_WRITE_USD,
    SETTLED_UNTIL,
    capacity,
    maximum,
    scaled,
    scaling_min,
)
from throttle_guard.core import tuning
from throttle_guard.core.config import Config, Prices
from throttle_guard.core.cost import metering
from throttle_guard.core.durations import DAY, HOUR, MINUTE
from throttle_guard.core.model.state import ValueChange

OWNERS, RAISED = 500, 2000
FULL_USD_PER_HOUR = (RAISED - OWNERS) * ON_DEMAND_WRITE_USD


def raised_maximum(at, metered_until):
    table, state = given.raised(build.on_demand({WRITES: {"maximum": OWNERS}}), {maximum(WRITES): RAISED}, at)
    state.metered_until = metered_until
    return table, state


def unmetered_usd(snapshot, state):
    return metering.Bill(snapshot, state).unmetered_usd(snapshot.table)


def spent_usd(state):
    return sum(state.spend_usd.values())


def test_charges_add_up_by_the_hour_in_which_they_fall():
    state = build.state(build.on_demand())

    for usd, at in [(1, NOW - 1), (2, NOW), (3, NOW + HOUR - 1), (0, NOW + HOUR)]:
        metering.charge(state, usd, at)

    assert state.spend_usd == {NOW - HOUR: 1, NOW: 2 + 3}


@pytest.mark.parametrize(("refund", "left"), [(2, 5 - 2), (9, 0)])
def test_a_charge_can_be_taken_back_but_leaves_no_credit(refund, left):
    state = build.state(build.on_demand(), spend_usd={NOW: 5})

    metering.charge(state, -refund, NOW)

    assert state.spend_usd == {NOW: left}


def test_spend_counts_for_a_day_from_the_end_of_its_hour_and_an_extension_for_a_day_from_its_grant():
    table = build.on_demand()
    spend, extensions = {NOW - DAY - HOUR: 1, NOW - DAY: 12}, {NOW - DAY: 10, NOW - DAY + 1: 20}
    state = build.state(table, spend_usd=spend, extensions_usd=extensions)

    metering.meter(build.snapshot(table), state)

    assert state.spend_usd == {NOW - DAY: 12 - 10}  # the extension takes what it paid for
    assert state.extensions_usd == {NOW - DAY + 1: 20}


def test_each_settled_minute_is_charged_at_its_own_use_and_the_newest_waits():
    table, state = raised_maximum(NOW - HOUR, SETTLED_UNTIL - 3 * MINUTE)

    metering.meter(build.snapshot(table, {WRITES: [1900, 1500, 1100, 800, 600]}), state)

    extra_units = (1500 - OWNERS) + (1100 - OWNERS) + (800 - OWNERS)
    assert state.spend_usd == {NOW - HOUR: pytest.approx(extra_units * ON_DEMAND_WRITE_USD * MINUTE / HOUR)}
    assert state.burn_usd_per_hour == pytest.approx((800 - OWNERS) * ON_DEMAND_WRITE_USD)
    assert state.metered_until == SETTLED_UNTIL


def test_a_minute_is_never_charged_twice():
    table, state = raised_maximum(NOW - HOUR, SETTLED_UNTIL - MINUTE)
    snapshot = build.snapshot(table, {WRITES: [RAISED] * 5})

    metering.meter(snapshot, state)
    metering.meter(snapshot, state)

    assert spent_usd(state) == pytest.approx(FULL_USD_PER_HOUR * MINUTE / HOUR)
    assert state.burn_usd_per_hour == pytest.approx(FULL_USD_PER_HOUR)


def test_a_raise_is_charged_from_the_second_that_it_was_made_to_the_second_that_it_went_back():
    made_at, seconds = SETTLED_UNTIL - 4 * MINUTE + 15, 130
    table, state = raised_maximum(made_at, NOW - HOUR)
    state.overrides[0].values.append(ValueChange(at=made_at + seconds, value=OWNERS, owners_value=OWNERS))

    metering.meter(build.snapshot(table.with_values({maximum(WRITES): OWNERS}), {WRITES: [RAISED] * 10}), state)

    assert spent_usd(state) == pytest.approx(FULL_USD_PER_HOUR * seconds / HOUR)
    assert state.burn_usd_per_hour == 0


def test_a_table_with_no_overrides_burns_nothing():
    table = build.on_demand()
    state = build.state(table, burn_usd_per_hour=3)

    metering.meter(build.snapshot(table, {WRITES: [RAISED] * 5}), state)

    assert (state.burn_usd_per_hour, state.spend_usd) == (0, {})


def test_unreadable_metrics_put_off_the_charge_while_they_could_still_be_read_later():
    table, state = raised_maximum(NOW - HOUR, NOW - HOUR)

    metering.meter(build.snapshot(table, usage=None), state)

    assert (state.spend_usd, state.metered_until) == ({}, NOW - HOUR)


def test_minutes_whose_metrics_are_lost_for_good_count_at_full_use():
    lost_until = NOW - tuning.USAGE_WINDOW_SECONDS
    table, state = raised_maximum(NOW - DAY, lost_until - HOUR)

    metering.meter(build.snapshot(table, usage=None), state)

    assert state.spend_usd == {lost_until - HOUR: pytest.approx(FULL_USD_PER_HOUR)}
    assert state.metered_until == lost_until


def test_after_a_long_silence_only_the_minutes_before_the_window_count_at_full_use():
    window_start = build.usage(build.on_demand()).since
    table, state = raised_maximum(NOW - DAY, window_start - 10 * MINUTE)

    metering.meter(build.snapshot(table), state)

    assert spent_usd(state) == pytest.approx(FULL_USD_PER_HOUR * 10 * MINUTE / HOUR)


def test_minutes_that_are_not_visible_yet_count_at_full_use_each_raise_from_its_own_start():
    table = build.on_demand({WRITES: {"maximum": RAISED}, READS: {"maximum": RAISED}})
    earlier = build.override(maximum(WRITES), OWNERS, RAISED, NOW - HOUR)
    later = build.override(maximum(READS), OWNERS, RAISED, NOW - MINUTE)

    usd = unmetered_usd(build.snapshot(table), build.state(table, overrides=[earlier, later]))

    reads_usd = (RAISED - OWNERS) * ON_DEMAND_READ_USD * MINUTE / HOUR
    assert usd == pytest.approx(FULL_USD_PER_HOUR * (NOW - SETTLED_UNTIL) / HOUR + reads_usd)


def test_a_raise_that_is_made_within_a_minute_is_charged_at_that_minutes_use():
    table, state = raised_maximum(SETTLED_UNTIL - MINUTE - 20, NOW - HOUR)

    metering.meter(build.snapshot(table, {WRITES: [RAISED, 0, 0]}), state)

    assert spent_usd(state) == pytest.approx(FULL_USD_PER_HOUR * 20 / HOUR)


# Provisioned capacity, which AWS may bill by each hour's mean or by its highest value

FIXED = build.provisioned({WRITES: {"capacity": OWNERS}})
HOUR_USD = (RAISED - OWNERS) * PROVISIONED_WRITE_USD
START = NOW - 3 * HOUR


def with_capacities(*steps, owners=FIXED):
    """Each step is the minutes after START, the write capacity, and the one that the owner's settings would have."""
    values = [ValueChange(at=START + at * MINUTE, value=units, owners_value=theirs) for at, units, theirs in steps]
    table, state = given.raised(owners, {capacity(WRITES): values[-1].value}, START)
    state.overrides[0].values, state.metered_until = values, 0
    return table, state


def metered(table, state, minutes=None, **fields):
    """The dollars of each hour, by its number from START."""
    metering.meter(build.snapshot(table, minutes, **fields), state)
    return {(hour - START) // HOUR: usd for hour, usd in state.spend_usd.items() if usd}


@pytest.mark.parametrize(("restored_minute", "hours"), [(55, [0]), (60, [0]), (61, [0, 1])])
def test_a_raise_is_charged_in_full_for_every_clock_hour_that_it_touches(restored_minute, hours):
    spend = metered(*with_capacities((50, RAISED, OWNERS), (restored_minute, OWNERS, OWNERS)))

    assert spend == pytest.approx(dict.fromkeys(hours, HOUR_USD))


def test_two_raises_in_one_hour_cost_the_higher_of_them():
    steps = (5, 1000, OWNERS), (15, OWNERS, OWNERS), (30, RAISED, OWNERS), (40, OWNERS, OWNERS)

    assert metered(*with_capacities(*steps)) == pytest.approx({0: HOUR_USD})


def test_a_raise_that_auto_scaling_would_have_matched_within_the_hour_is_charged_by_the_second():
    owners = build.provisioned({WRITES: scaled(OWNERS, 9000)})

    spend = metered(*with_capacities((0, RAISED, OWNERS), (20, RAISED, RAISED), owners=owners))

    assert spend == pytest.approx({0: HOUR_USD * 20 / 60})


def test_the_charge_is_the_same_however_often_the_table_is_visited():
    table, state = with_capacities((10, 1000, OWNERS), (50, RAISED, OWNERS), (130, OWNERS, OWNERS))

    for at in range(START, NOW, 7 * MINUTE):
        metering.meter(build.snapshot(table, now=at, usage=build.usage(table, visible_until=at - 2 * MINUTE)), state)

    assert metered(table, state) == pytest.approx(dict.fromkeys([0, 1, 2], HOUR_USD))


def test_capacity_is_owed_for_the_present_hour_before_any_of_it_is_metered():
    table, state = with_capacities((0, RAISED, OWNERS))
    metered(table, state)

    assert unmetered_usd(build.snapshot(table), state) == pytest.approx(HOUR_USD)
    assert state.burn_usd_per_hour == pytest.approx(HOUR_USD)


def test_a_minimum_is_paid_for_before_the_capacity_has_followed_it():
    table, state = given.raised(build.provisioned({WRITES: scaled(OWNERS, 9000)}), {scaling_min(WRITES): RAISED}, NOW)

    assert unmetered_usd(build.snapshot(table, now=NOW + 1), state) == pytest.approx(HOUR_USD)


def test_capacity_that_the_owners_auto_scaling_chose_on_another_side_is_not_charged():
    owners = build.provisioned({READS: scaled(100, 3000, capacity=2000), WRITES: {"capacity": OWNERS}})

    spend = metered(*with_capacities((0, RAISED, OWNERS), (10, OWNERS, OWNERS), owners=owners))

    assert spend == pytest.approx({0: HOUR_USD})


# A switch

CAPACITY_USD = OWNERS * PROVISIONED_WRITE_USD + 5 * given.PROVISIONED_READ_USD


def switched_spend(load, at, **fields):
    table, state = given.switched(FIXED, {READS: 30, WRITES: 9000}, at)
    state.metered_until = 0
    return metered(table, state, {WRITES: [load] * 180}, **fields)


@pytest.mark.parametrize(
    ("load", "reserved", "usd"),
    [
        pytest.param(1000, False, 1000 * ON_DEMAND_WRITE_USD - CAPACITY_USD, id="less the capacity that it frees"),
        pytest.param(10, False, 0, id="a saving earns no credit"),
        pytest.param(10, True, 10 * ON_DEMAND_WRITE_USD, id="a reservation is still owed"),
    ],
)
def test_an_hour_on_demand_costs_its_requests(load, reserved, usd):
    spend = switched_spend(load, START, config=Config(prices=Prices(reserved=reserved)))

    assert spend.get(1, 0) == pytest.approx(usd)


def test_a_switch_frees_no_capacity_in_its_own_hour_whose_highest_value_may_be_billed():
    assert switched_spend(1000, START + 6 * MINUTE)[0] == pytest.approx(1000 * ON_DEMAND_WRITE_USD * 54 / 60)

"""Forecasts for provisioned capacity, which is bought only when burst credit is about to run out."""

import pytest

from tests.core import builders as build
from tests.core.analysis.builders import PROJECTS_THE_MINUTE_BEFORE, fixed, minute_start, scaled, with_history
from tests.core.builders import NOW, READS, VISIBLE_UNTIL, WRITES
from throttle_guard.core import tuning
from throttle_guard.core.analysis.forecast import forecast
from throttle_guard.core.config import RemedyName
from throttle_guard.core.durations import DAY, HOUR, MINUTE
from throttle_guard.core.model.change import Motive
from throttle_guard.core.model.table import BURST_CREDIT_SECONDS, Throughput

CAPACITY, SPIKE = 100, 1000
TABLE = fixed(CAPACITY)
AT_TARGET = Throughput().target * CAPACITY
UNSEEN_MINUTES = (NOW + tuning.REACTION_SECONDS - VISIBLE_UNTIL) // MINUTE  # up to the next look
CREDIT_MINUTES = BURST_CREDIT_SECONDS / MINUTE


def foreseen(rates, table=TABLE, state=None, *, intended=None, owners=None):
    snapshot = build.snapshot(table, {WRITES: rates})
    return forecast(snapshot, state or build.state(table), intended or table, owners or table)


def suspect(table=TABLE):
    """With an incident open, no rise is taken for noise, so burst credit alone decides."""
    return build.state(table, incidents=[build.incident()])


def test_a_sustained_load_that_drains_burst_credit_asks_for_capacity():
    [demand] = foreseen([SPIKE] * tuning.SUSTAINED_MINUTES)

    assert (demand.side, demand.units, demand.motive) == (WRITES, SPIKE, Motive.FORECAST)
    assert demand.remedies == {RemedyName.RAISE_CAPACITY}
    assert f"capacity of {CAPACITY}" in demand.reason


def test_a_climb_asks_for_the_rate_that_it_will_have_reached_at_the_next_look():
    [demand] = foreseen([200, 300, 400])

    assert demand.units == 400 + 100 * (0.5 + UNSEEN_MINUTES)  # from the middle of the newest minute
    assert f"at 400 units a second and heading for {demand.units:.0f}" in demand.reason


def test_a_step_is_not_projected_as_a_climb():
    [demand] = foreseen([SPIKE / 2, SPIKE / 2, SPIKE])

    assert demand.units == SPIKE


def test_reads_and_writes_each_get_their_own_forecast():
    snapshot = build.snapshot(TABLE, {side: [SPIKE] * tuning.SUSTAINED_MINUTES for side in (READS, WRITES)})

    assert [demand.side for demand in forecast(snapshot, build.state(TABLE), TABLE, TABLE)] == [READS, WRITES]


def test_a_forecast_asks_for_no_capacity_above_the_quota():
    [demand] = foreseen([SPIKE] * tuning.SUSTAINED_MINUTES, fixed(CAPACITY, quota=SPIKE - 1))

    assert demand.units == SPIKE - 1


@pytest.mark.parametrize(
    ("rate", "is_bought"), [pytest.param(CAPACITY, False, marks=PROJECTS_THE_MINUTE_BEFORE), (CAPACITY + 1, True)]
)
def test_with_no_credit_left_anything_above_capacity_asks_for_more(rate, is_bought):
    assert bool(foreseen([SPIKE, rate], state=suspect())) == is_bought


def test_a_raised_minimum_that_is_on_its_way_counts_as_capacity():
    table = scaled(CAPACITY)

    assert foreseen([SPIKE] * 5, table, intended=scaled(CAPACITY, minimum=SPIKE)) == []


# Noise


@pytest.mark.parametrize(("before", "is_bought"), [(AT_TARGET, False), (AT_TARGET + 1, True)])
def test_a_lone_spike_buys_nothing_but_a_second_minute_above_the_scaling_target_does(before, is_bought):
    assert bool(foreseen([CAPACITY, before, SPIKE])) == is_bought


@pytest.mark.parametrize(
    ("history", "is_bought"),
    [
        ({"surged_until": NOW - DAY + 1, "surge_throttled_units": 1}, True),
        ({"surged_until": NOW - DAY + 1, "earlier_loss_units": 1}, True),
        ({"surged_until": NOW - DAY + 1}, False),
        ({"surged_until": NOW - DAY, "surge_throttled_units": 1}, False),
    ],
)
def test_a_lone_spike_is_believed_if_the_table_has_had_a_real_surge_that_day(history, is_bought):
    assert bool(foreseen([0, 0, SPIKE], state=with_history(build.state(TABLE), **history))) == is_bought


EARLIER_SPIKE = [SPIKE, *[0] * 30]


@pytest.mark.parametrize(
    ("latest", "is_bought"),
    [
        pytest.param([SPIKE, tuning.USUAL_FACTOR * SPIKE], False, id="as high"),
        pytest.param([SPIKE, tuning.USUAL_FACTOR * SPIKE + 1], True, id="higher"),
        pytest.param([CAPACITY, *[SPIKE] * (tuning.SUSTAINED_MINUTES - 1)], False, id="nearly sustained"),
        pytest.param([SPIKE] * tuning.SUSTAINED_MINUTES, True, id="sustained"),
    ],
)
def test_a_short_spike_like_an_earlier_one_that_passed_buys_nothing(latest, is_bought):
    assert bool(foreseen(EARLIER_SPIKE + latest)) == is_bought


def test_a_spike_is_not_compared_with_its_own_first_minute():
    assert foreseen([SPIKE, CAPACITY, SPIKE])


def test_an_earlier_spike_proves_nothing_if_it_had_more_capacity_or_was_a_surge():
    rates, since = [*EARLIER_SPIKE, SPIKE, SPIKE], NOW - 20 * MINUTE

    assert foreseen(rates, fixed(CAPACITY, decreased_at=since))
    assert foreseen(rates, state=with_history(build.state(TABLE), surged_until=since))


# Burst credit


@pytest.mark.parametrize("seen_minutes", [1, 6, 16])
@pytest.mark.parametrize(("less_units", "is_bought"), [(0, True), (1, False)])
def test_capacity_is_bought_only_if_the_credit_will_be_gone_by_the_next_look(seen_minutes, less_units, is_bought):
    rate = CAPACITY + CAPACITY * CREDIT_MINUTES / (seen_minutes + UNSEEN_MINUTES) - less_units

    assert bool(foreseen([rate] * seen_minutes, state=suspect())) == is_bought


def test_credit_does_not_build_up_beyond_five_minutes_of_capacity():
    rate = CAPACITY + CAPACITY * CREDIT_MINUTES / (1 + UNSEEN_MINUTES)

    assert foreseen([*[0] * 60, rate], state=suspect())


@pytest.mark.parametrize(("more_units", "is_bought"), [(1, True), (-1, False)])
def test_a_climb_spends_credit_ever_faster(more_units, is_bought):
    # From capacity, demand rises evenly over the unseen minutes, so the credit that it spends is a triangle.
    draining_rise = 2 * CAPACITY * CREDIT_MINUTES / UNSEEN_MINUTES
    step = (draining_rise + more_units) / (0.5 + UNSEEN_MINUTES)
    rates = [CAPACITY - 1.5 * step, CAPACITY - step, CAPACITY]

    assert bool(foreseen(rates, state=suspect())) == is_bought


@pytest.mark.parametrize(
    ("decreased_at", "is_bought"),
    [
        (NOW - HOUR, True),
        pytest.param(minute_start(1), False, marks=PROJECTS_THE_MINUTE_BEFORE),
        pytest.param(NOW, False, marks=PROJECTS_THE_MINUTE_BEFORE),
    ],
)
def test_what_was_served_before_capacity_was_lowered_took_none_of_its_credit(decreased_at, is_bought):
    table = fixed(CAPACITY, decreased_at=decreased_at)

    assert bool(foreseen([SPIKE, CAPACITY + 1], table, suspect(table))) == is_bought


@pytest.mark.parametrize(("owners_capacity", "is_bought"), [(CAPACITY // 10, True), (CAPACITY, False)])
def test_a_raise_brings_no_credit_with_it(owners_capacity, is_bought):
    table = fixed(CAPACITY, increased_at=minute_start(1))

    assert bool(foreseen([CAPACITY + 1] * 5, table, suspect(table), owners=fixed(owners_capacity))) == is_bought


def test_a_raise_earns_credit_from_the_minute_in_which_it_lands():
    table = fixed(CAPACITY, increased_at=minute_start(2))

    assert foreseen([2 * CAPACITY, 0, CAPACITY + 1], table, suspect(table), owners=fixed(1)) == []


def test_a_raise_that_has_not_landed_brings_no_credit_either():
    table = fixed(CAPACITY // 10)

    assert foreseen([CAPACITY + 1] * 5, table, suspect(table), intended=fixed(CAPACITY))


@pytest.mark.parametrize(("rate", "is_bought"), [(CAPACITY + 1, False), (2 * CAPACITY, True)])
def test_auto_scaling_that_was_following_the_load_has_kept_its_credit(rate, is_bought):
    table = scaled(CAPACITY, increased_at=minute_start(1))

    assert bool(foreseen([rate] * 5, table, suspect(table))) == is_bought

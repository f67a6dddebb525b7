"""Forecasts for provisioned capacity, which is bought only when burst credit is about to run out."""

import pytest

from tests.core import builders as build
from tests.core import plan_builders as given
from tests.core.analysis.builders import (
    WRITE_CAPACITY,
    WRITE_MINIMUM,
    fixed,
    minute_start,
    scaled,
    sent,
    with_past_limit,
)
from tests.core.builders import NOW, READS, VISIBLE_UNTIL, WRITES
from throttle_guard.core import tuning
from throttle_guard.core.config import REVERSIBLE, RemedyName
from throttle_guard.core.durations import HOUR, MINUTE
from throttle_guard.core.floors.forecast import LONGEST_REMINDER_SECONDS, forecast, next_look_at, outgrowing_the_owners
from throttle_guard.core.model.change import Motive
from throttle_guard.core.model.table import BURST_CREDIT_SECONDS, FREE_DECREASES_PER_DAY
from throttle_guard.core.model.usage import LoadChange
from throttle_guard.core.plan.planner import plan
from throttle_guard.core.views import TableViews

CAPACITY, SPIKE = 100, 1000
TABLE = fixed(CAPACITY)
UNSEEN_MINUTES = (NOW + tuning.REACTION_SECONDS - VISIBLE_UNTIL) // MINUTE  # up to the next look
CREDIT_UNITS = BURST_CREDIT_SECONDS * CAPACITY
QUIET = [50] * tuning.PATTERN_MINUTES


def ask(function, rates, table=TABLE, state=None, **fields):
    state = state or build.state(table)
    return function(build.snapshot(table, {WRITES: rates}, **fields), state, TableViews(table, state))


def foreseen(*arguments, **fields):
    """The highest demand, with the newest minute or without it."""
    return max(
        ask(forecast, *arguments, **fields), key=lambda demand: (demand.units, demand.proven_share), default=None
    )


def test_a_sustained_load_that_drains_burst_credit_asks_for_capacity():
    demand = foreseen([SPIKE] * 2)

    assert (demand.side, demand.units, demand.motive, demand.proven_share) == (WRITES, SPIKE, Motive.FORECAST, 1)
    assert demand.remedies == {RemedyName.RAISE_CAPACITY}
    assert f"capacity of {CAPACITY}" in demand.reason


def test_a_climb_asks_for_the_rate_that_it_will_have_reached_at_the_next_look():
    demand = foreseen([*QUIET, 100, 150])

    assert demand.units == 150 + 50 * (0.5 + UNSEEN_MINUTES)  # from the middle of the newest minute
    assert demand.proven_share == 150 / demand.units
    assert f"at 150 units a second and heading for {demand.units:.0f}" in demand.reason


@pytest.mark.parametrize(("decreases_today", "wait_seconds"), [(0, 0), (FREE_DECREASES_PER_DAY, 10 * MINUTE)])
def test_a_guess_is_smaller_the_longer_it_would_have_to_be_paid_for(decreases_today, wait_seconds):
    table = fixed(CAPACITY, decreases_today=decreases_today, decreased_at=NOW - HOUR + wait_seconds)

    demand = foreseen([*QUIET, SPIKE], table)

    paid_units = CAPACITY * (1 + tuning.GUESS_SECONDS / (tuning.REACTION_SECONDS + wait_seconds))
    assert demand.units == pytest.approx(paid_units / tuning.FORECAST_HEADROOM)


def test_a_spike_like_an_earlier_one_that_passed_buys_nothing_until_it_lasts():
    assert foreseen([0, SPIKE, *QUIET, SPIKE]) is None
    assert foreseen([0, SPIKE, *QUIET, SPIKE, SPIKE]).units == SPIKE


def test_reads_and_writes_each_get_their_own_forecast():
    snapshot, state = build.snapshot(TABLE, {side: [SPIKE] * 2 for side in (READS, WRITES)}), build.state(TABLE)

    assert {demand.side for demand in forecast(snapshot, state, TableViews(TABLE, state))} == {READS, WRITES}


def test_a_forecast_asks_for_no_capacity_above_the_quota():
    assert foreseen([SPIKE] * 2, fixed(CAPACITY, quota=SPIKE - 1)).units == SPIKE - 1


def test_a_raised_minimum_that_is_on_its_way_counts_as_capacity():
    table = scaled(CAPACITY)
    state = build.state(table, overrides=[sent(build.change(WRITE_MINIMUM, 5, SPIKE))])

    assert foreseen([SPIKE] * 5, table, state) is None


# Burst credit


@pytest.mark.parametrize("seen_minutes", [2, 6, 16])
@pytest.mark.parametrize(("more_units", "is_bought"), [(1, True), (-1, False)])
def test_capacity_is_bought_only_if_the_credit_will_be_gone_by_the_next_look(seen_minutes, more_units, is_bought):
    rate = CAPACITY + CREDIT_UNITS / MINUTE / (seen_minutes + UNSEEN_MINUTES) + more_units

    assert bool(foreseen([rate] * seen_minutes)) == is_bought


@pytest.mark.parametrize(("rate", "is_bought"), [(CAPACITY, False), (CAPACITY + 1, True)])
def test_with_no_credit_left_anything_above_capacity_asks_for_more(rate, is_bought):
    assert bool(foreseen([SPIKE, rate, rate])) == is_bought


def test_a_raise_brings_no_credit_with_it():
    state = with_past_limit(build.state(TABLE), CAPACITY // 10, until=minute_start(1))

    assert foreseen([CAPACITY + 1] * 5, state=state)
    assert foreseen([CAPACITY + 1] * 5) is None


# Reports of load


def lasting(seconds):
    """A report of a step from full capacity, which burst credit carries for `seconds`."""
    return {"load_changes": (LoadChange(WRITES, NOW, CREDIT_UNITS / seconds),), "profile": REVERSIBLE}


def test_a_reported_load_is_bought_for_once_its_credit_is_nearly_gone():
    demand = foreseen([CAPACITY], **lasting(50))

    assert (demand.units, demand.motive) == (CAPACITY + CREDIT_UNITS / 50, Motive.CLIENT_REPORT)
    assert ask(next_look_at, [CAPACITY], **lasting(50)) is None


def test_until_then_the_guard_only_comes_back_at_the_last_moment():
    assert foreseen([CAPACITY], **lasting(100)) is None
    assert ask(next_look_at, [CAPACITY], **lasting(100)) == NOW + 100 - tuning.LAST_MOMENT_SECONDS


def test_a_load_that_credit_carries_for_minutes_is_looked_at_again_since_it_will_not_be_reported_twice():
    assert ask(next_look_at, [CAPACITY], **lasting(200)) == NOW + LONGEST_REMINDER_SECONDS


def test_a_load_that_credit_carries_until_the_metrics_show_it_needs_no_look_of_its_own():
    assert ask(next_look_at, [CAPACITY], **lasting(400)) is None


@pytest.mark.parametrize(
    "changes",
    [
        pytest.param([(NOW, 30_000)], id="a rise"),
        pytest.param([(minute_start(5), -30_000), (NOW - MINUTE, 30_000)], id="a fall that is taken back"),
        pytest.param([(minute_start(1), -30_000)], id="a fall that the metrics do not show"),
    ],
)
def test_no_forged_report_of_load_lifts_warm_throughput(changes):
    table = fixed(3000)
    load_changes = tuple(LoadChange(WRITES, *change) for change in changes)

    planned = plan(
        given.snapshot(table, {WRITES: [2000] * 20}, load_changes=load_changes, profile={"anticipate": True}),
        build.state(table),
    )

    assert {demand.motive for demand in planned.demands} == {Motive.CLIENT_REPORT}
    assert given.values(planned) == {WRITE_CAPACITY: table.sides[WRITES].warm}


# Going back


@pytest.mark.parametrize(
    ("rates", "reported", "sides"),
    [
        pytest.param([SPIKE] * 5, 0, {WRITES}, id="the load goes on"),
        pytest.param([SPIKE] * 4 + [0], 0, {WRITES}, id="only the newest minute is lower"),
        pytest.param([SPIKE] * 3 + [0] * 2, 0, set(), id="it is over"),
        pytest.param([CAPACITY + 1] * 5, 0, set(), id="the owner's credit would carry it"),
        pytest.param([0] * 5, SPIKE, {WRITES}, id="the hook reports it"),
    ],
)
def test_a_raise_is_needed_while_the_owners_capacity_and_credit_would_not_do(rates, reported, sides):
    table, state = given.raised(TABLE, {WRITE_CAPACITY: 2 * SPIKE})
    changes = (LoadChange(WRITES, NOW, reported),) if reported else ()

    assert ask(outgrowing_the_owners, rates, table, state, load_changes=changes) == sides


def test_a_side_that_has_no_raise_keeps_none():
    assert ask(outgrowing_the_owners, [SPIKE] * 5) == set()

"""Forecasts for provisioned capacity, which is bought only when burst credit is about to run out."""

import pytest

from tests.core import builders as build
from tests.core import plan_builders as given
from tests.core.builders import NOW, READS, VISIBLE_UNTIL, WRITES
from tests.core.observe.builders import (
    WRITE_CAPACITY,
    WRITE_MINIMUM,
    fixed,
    minute_start,
    scaled,
    sent,
    with_past_limit,
)
from throttle_guard.core import tuning
from throttle_guard.core.config import REVERSIBLE
from throttle_guard.core.durations import MINUTE
from throttle_guard.core.floors.forecast import LONGEST_REMINDER_SECONDS, floors, next_look_at
from throttle_guard.core.model.change import Motive
from throttle_guard.core.model.table import BURST_CREDIT_SECONDS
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
    """The highest floor that asks for more, with the newest minute or without it."""
    asking = [floor for floor in ask(floors, *arguments, **fields) if not floor.only_holds]
    return max(asking, key=lambda floor: (floor.units, floor.proven_units), default=None)


def test_a_sustained_load_that_drains_burst_credit_asks_for_capacity():
    floor = foreseen([SPIKE] * 2)

    assert (floor.side, floor.units, floor.proven_units) == (WRITES, tuning.FORECAST_HEADROOM * SPIKE, SPIKE)
    assert floor.motive == Motive.FORECAST
    assert f"capacity of {CAPACITY}" in floor.reason


def test_a_climb_asks_for_the_rate_at_the_next_look_and_is_worded_by_the_load_that_was_seen():
    floor = foreseen([*QUIET, 100, 150, 200])

    assert floor.demand_units == 200 + 50 * (0.5 + UNSEEN_MINUTES)  # from the middle of the newest minute
    assert floor.proven_units == 200
    assert "at 200 units a second and climbing" in floor.reason


@pytest.mark.parametrize("rates", [[SPIKE], [SPIKE / 2, SPIKE, SPIKE]], ids=["on the minute", "within a minute"])
def test_a_step_is_bought_for_at_its_own_height(rates):
    assert foreseen([*QUIET, *rates]).demand_units == SPIKE


def test_a_step_that_the_owner_has_provided_for_is_no_floor_even_if_it_shows_as_two_rises():
    assert list(ask(floors, [*QUIET, 8000, 16_000], fixed(20_000))) == []


def test_a_spike_like_an_earlier_one_that_passed_buys_nothing_until_it_lasts():
    assert foreseen([0, SPIKE, *QUIET, SPIKE]) is None
    assert foreseen([0, SPIKE, *QUIET, SPIKE, SPIKE]).demand_units == SPIKE


def test_reads_and_writes_each_get_their_own_forecast():
    snapshot, state = build.snapshot(TABLE, {side: [SPIKE] * 2 for side in (READS, WRITES)}), build.state(TABLE)

    assert {floor.side for floor in floors(snapshot, state, TableViews(TABLE, state))} == {READS, WRITES}


def test_a_forecast_asks_for_no_capacity_above_the_quota():
    assert foreseen([SPIKE] * 2, fixed(CAPACITY, quota=SPIKE - 1)).demand_units == SPIKE - 1


def test_a_raised_minimum_that_is_on_its_way_counts_as_capacity():
    table = scaled(CAPACITY)
    state = build.state(table, overrides=[sent(build.change(WRITE_MINIMUM, 5, SPIKE))])

    assert foreseen([SPIKE] * 5, table, state) is None


# Burst credit


@pytest.mark.parametrize("seen_minutes", [2, 6, 16])
@pytest.mark.parametrize(("more_units", "is_bought"), [(2, True), (-2, False)])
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
    floor = foreseen([CAPACITY], **lasting(50))

    assert (floor.demand_units, floor.motive) == (CAPACITY + CREDIT_UNITS / 50, Motive.CLIENT_REPORT)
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

    assert given.values(planned).get(WRITE_CAPACITY, 0) <= table.sides[WRITES].warm


# Going back


@pytest.mark.parametrize(
    ("rates", "reported", "is_held"),
    [
        pytest.param([SPIKE] * 5, 0, True, id="the load goes on"),
        pytest.param([SPIKE] * 4 + [0], 0, False, id="it is over"),
        pytest.param([0] * 5, SPIKE, True, id="the hook reports it"),
    ],
)
def test_a_load_above_the_owners_capacity_holds_a_raise_and_asks_for_no_more(rates, reported, is_held):
    table, state = given.raised(TABLE, {WRITE_CAPACITY: 2 * SPIKE})
    changes = (LoadChange(WRITES, NOW, reported),) if reported else ()

    held = {floor.only_holds for floor in ask(floors, rates, table, state, load_changes=changes)}

    assert held == ({True} if is_held else set())

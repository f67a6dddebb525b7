"""Floors for the runs of a routine."""

from dataclasses import replace

import pytest

from tests.core import builders as build
from tests.core import plan_builders as given
from tests.core.builders import INDEX_WRITES, NOW, WRITES
from tests.core.observe.builders import capped, fixed
from tests.core.plan_builders import ON_DEMAND_WRITE_USD, PROVISIONED_WRITE_USD, capacity
from throttle_guard.core import tuning
from throttle_guard.core.config import FULL, RemedyName
from throttle_guard.core.durations import HOUR, MINUTE
from throttle_guard.core.floors import routines

TABLE = fixed(200)
HOUR_USD = (1.2 * 1000 - 200) * PROVISIONED_WRITE_USD
WRITE_WORTH_USD = FULL.saved_request_factor * ON_DEMAND_WRITE_USD / HOUR


def expecting(routine, table=TABLE, side=WRITES):
    state = build.state(table)
    given.remember(state, side, routines=[routine])
    return state


def floors(state, table=TABLE, rates=(), **fields):
    snapshot = given.snapshot(table, {WRITES: rates}, **fields)
    return list(routines.floors(snapshot, state, given.views(snapshot, state)))


@pytest.mark.parametrize(
    ("units", "minutes_ahead", "expected"),
    [
        (1000, 5, {}),
        (1000, 4, {capacity(WRITES): 1200}),
        pytest.param(5000, 16, {}),
        pytest.param(5000, 15, {capacity(WRITES): 6000}, id="sooner if partitions have to split"),
    ],
)
def test_a_run_is_raised_for_just_ahead_of_it(units, minutes_ahead, expected):
    state = expecting(build.routine(NOW + minutes_ahead * MINUTE, units=units, least_units=units))

    assert given.values(given.plan(TABLE, state)) == expected


def test_a_runs_floor_lasts_until_the_metrics_can_show_its_end_and_says_how_much_is_proven():
    [floor] = floors(expecting(build.routine(NOW + HOUR, least_units=250)))

    assert (floor.demand_units, floor.proven_units) == (1000, 250)
    assert floor.end == NOW + HOUR + (5 + 3 + 1) * MINUTE  # the run, the metrics' lag, and a minute without it
    assert floor.remedies == {RemedyName.RAISE_CAPACITY, RemedyName.RAISE_MAXIMUM}
    assert "every 2 hours" in floor.reason


@pytest.mark.parametrize(("load", "is_held"), [(1000, True), (50, False)])
def test_a_long_run_that_has_not_come_is_not_waited_out(load, is_held):
    state = expecting(build.routine(NOW - 10 * MINUTE, seconds=HOUR, runs=tuning.ROUTINE_RUNS))

    [floor] = floors(state, rates=[50] * 10 + [load] * 8)

    assert (floor.start <= NOW) == is_held


@pytest.mark.parametrize(("minute", "hours"), [(30, 1), (2, 2), (50, 2)])
@pytest.mark.parametrize(("worth", "is_prepared_for"), [(1.01, True), (0.99, False)])
def test_a_run_has_to_be_worth_every_clock_hour_that_its_raise_touches(minute, hours, worth, is_prepared_for):
    routine = build.routine(NOW + minute * MINUTE, loss_units=worth * hours * HOUR_USD / WRITE_WORTH_USD)

    assert bool(floors(expecting(routine))) == is_prepared_for


@pytest.mark.parametrize(
    ("table", "remedy", "is_prepared_for"),
    [
        pytest.param(capped(200), RemedyName.RAISE_MAXIMUM, True, id="a maximum is free"),
        pytest.param(capped(200), RemedyName.RAISE_CAPACITY, False, id="not in the profile"),
        pytest.param(replace(capped(200), replicas=build.REPLICAS), RemedyName.RAISE_MAXIMUM, False, id="global"),
    ],
)
def test_a_run_is_prepared_for_only_where_the_guard_may_raise(table, remedy, is_prepared_for):
    state = expecting(build.routine(NOW, loss_units=1), table)

    assert bool(floors(state, table, profile=given.allowing(remedy))) == is_prepared_for


@pytest.mark.parametrize(
    ("side", "share", "expected"),
    [
        (WRITES, 0.1, {WRITES: 1000, INDEX_WRITES: 100}),
        (INDEX_WRITES, 0.1, {WRITES: 10_000, INDEX_WRITES: 1000}),
        (WRITES, 0, {WRITES: 1000}),
        (INDEX_WRITES, 0, {WRITES: 1000, INDEX_WRITES: 1000}),
    ],
)
def test_on_an_idle_table_a_run_is_spread_over_the_writes_by_their_measured_shares(side, share, expected):
    table = build.provisioned({INDEX_WRITES: {}})
    state = expecting(build.routine(NOW + MINUTE), table, side)
    given.remember(state, INDEX_WRITES, share=share)

    assert {floor.side: floor.demand_units for floor in floors(state, table)} == expected

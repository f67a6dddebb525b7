"""Each limit stands at the highest level that anything still needs, within the budgets."""

import pytest

from tests.core import builders as build
from tests.core import plan_builders as given
from tests.core.builders import INDEX_READS, NOW, READS, WRITES, throttled
from tests.core.observe.builders import capped, config_with, fixed, peak_at
from tests.core.plan_builders import (
    ON_DEMAND_READ_USD,
    ON_DEMAND_WRITE_USD,
    PROVISIONED_READ_USD,
    capacity,
    floor,
    maximum,
)
from throttle_guard.core.durations import HOUR, MINUTE
from throttle_guard.core.model.change import Motive
from throttle_guard.core.model.plan import Budget
from throttle_guard.core.model.state import HourlyExtension
from throttle_guard.core.plan.desired import desired

OWNERS = 100
TABLE = fixed(OWNERS)


def levels(floors, table=TABLE, state=None, at=NOW, **fields):
    snapshot, state = given.snapshot(table, **fields), state or build.state(table)
    return desired(snapshot, state, given.views(snapshot, state), floors, at).levels


def peak(side, units, start=NOW, **fields):
    return floor(side, units, Motive.PEAK, headroom=1.2, start=start, end=start + HOUR, **fields)


def test_a_side_stands_at_its_highest_floor_with_that_floors_headroom():
    assert levels([peak(WRITES, 1100), floor(WRITES, 1000), floor(WRITES, 500)]) == {WRITES: 1.5 * 1000}


def test_each_floor_is_capped_by_its_own_proof_before_the_highest_is_taken():
    routine, known = peak(WRITES, 20_000, proven=1500), peak(WRITES, 8000)

    assert levels([routine]) == {WRITES: 3 * 1500}
    assert levels([routine, known]) == levels([known, routine]) == {WRITES: 1.2 * 8000}


@pytest.mark.parametrize(("seconds", "is_raised"), [(-1, False), (0, True), (HOUR, True), (HOUR + 1, False)])
def test_a_floor_counts_only_from_its_start_to_its_end(seconds, is_raised):
    assert bool(levels([peak(WRITES, 1000, NOW + HOUR)], at=NOW + HOUR + seconds)) == is_raised


def test_a_floor_that_only_holds_keeps_a_raise_and_makes_none():
    hold = [floor(WRITES, 1000, only_holds=True)]

    assert levels(hold) == {}
    assert levels(hold, *given.raised(TABLE, {capacity(WRITES): 9000})) == {WRITES: 1500}


@pytest.mark.parametrize(("minutes", "expected"), [(10, {WRITES: 1200}), (11, {})])
def test_a_floor_that_is_about_to_start_keeps_a_raise_so_that_it_does_not_go_and_come(minutes, expected):
    table, state = given.raised(TABLE, {capacity(WRITES): 1200})

    assert levels([peak(WRITES, 1000, NOW + minutes * MINUTE)], table, state) == expected


def test_a_known_peak_keeps_only_its_own_level_of_a_larger_raise():
    table, state = given.raised(TABLE, {capacity(WRITES): 9000}, NOW - HOUR)

    planned = given.plan(table, state, config=config_with(peak_at(NOW, writes=2000)))

    assert given.values(planned) == {capacity(WRITES): 1.2 * 2000}


# A short hourly budget

BOTH = build.provisioned({side: {"capacity": OWNERS} for side in (READS, INDEX_READS)})
FOR_3000_READS = (3000 - 2 * OWNERS) * PROVISIONED_READ_USD


def test_the_sides_share_the_hourly_budget_by_their_proven_demand_so_that_retries_win_nothing():
    shared = levels([floor(READS, 8000, proven=1000), floor(INDEX_READS, 2000)], BOTH, hourly=FOR_3000_READS)

    assert shared == pytest.approx({READS: 1000, INDEX_READS: 2000}, abs=1)


def test_a_sides_share_is_by_the_most_that_any_of_its_floors_proves():
    floors = [peak(READS, 2000), floor(READS, 3000, proven=300), floor(INDEX_READS, 1000)]

    assert levels(floors, BOTH, hourly=FOR_3000_READS) == pytest.approx({READS: 2000, INDEX_READS: 1000}, abs=1)


def test_a_raise_that_retries_inflated_makes_room_at_once_for_a_side_that_it_starves():
    owners = build.on_demand({side: {"maximum": 500} for side in (READS, INDEX_READS)})
    hourly = (4000 - 500) * ON_DEMAND_READ_USD
    incidents = [build.incident(INDEX_READS, demand_units=3000, least_demand_units=3000)]
    table, state = given.raised(owners, {maximum(READS): 4000})
    state.incidents = incidents
    given.remember(state, READS, surges=build.surges(minutes=5))

    first = given.plan(table, state, {READS: [1500] * 5}, hourly=hourly)
    table, state = given.raised(owners, given.values(first))
    state.incidents = incidents
    given.remember(state, READS, surges=build.surges(minutes=5))
    second = given.plan(table, state, {READS: [1500] * 5}, hourly=hourly)

    assert given.values(first) == pytest.approx({maximum(READS): 1500}, abs=1)
    assert given.values(second) == pytest.approx({maximum(INDEX_READS): 3000}, abs=1)


# The end of an extension


def after_an_extension(rates, until=NOW, **limits):
    table, state = given.raised(capped(1000, warm=40_000), {maximum(WRITES): 18_000}, NOW - HOUR)
    state.hourly_extension = HourlyExtension(usd_per_hour=50, until=until)
    return given.visit(table, state, {WRITES: rates}, **limits)[1]


def test_an_extension_lifts_the_hourly_budget_and_the_raise_factor_while_it_lasts():
    assert after_an_extension([9000] * 30, until=NOW + 1, hourly=10).changes == []


@pytest.mark.parametrize(
    ("limits", "units"),
    [
        pytest.param({"hourly": 10}, 1000 + 10 / ON_DEMAND_WRITE_USD, id="the hourly budget"),
        pytest.param({"hourly": 100}, 10 * 1000, id="the raise factor"),
        pytest.param({"hourly": 10, "usage": None}, 1000 + 10 / ON_DEMAND_WRITE_USD, id="without metrics"),
    ],
)
def test_when_an_extension_ends_a_limit_goes_straight_to_what_the_profile_allows(limits, units):
    planned = after_an_extension([9000] * 30, **limits)

    assert given.values(planned) == pytest.approx({maximum(WRITES): units}, abs=1)


def test_a_limit_that_the_budget_has_brought_down_rests_there_while_it_is_throttled_and_says_why():
    table, state = given.raised(capped(1000, warm=40_000), {maximum(WRITES): 5444}, NOW - 2 * HOUR)

    _, planned = given.visit(table, state, {WRITES: [throttled(5444, 9000)] * 10}, hourly=10)

    assert (planned.changes, given.caps(planned)) == ([], [Budget.HOURLY])

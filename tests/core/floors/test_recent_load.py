"""The hold: a raise stays as high as the recent minutes that the owner's settings would not have served."""

import pytest

from tests.core import builders as build
from tests.core import plan_builders as given
from tests.core.builders import INDEX_WRITES, NOW, READS, WRITES, throttled
from tests.core.observe.builders import capped, fixed
from tests.core.plan_builders import SETTLED_UNTIL, capacity, maximum
from throttle_guard.core.durations import DAY, HOUR
from throttle_guard.core.floors import recent_load
from throttle_guard.core.model.usage import ThrottleReason

OWNERS, RAISED = 100, 15_000


def with_raised_capacity():
    return given.raised(fixed(OWNERS, warm=40_000), {capacity(WRITES): RAISED}, NOW - 3 * HOUR)


def with_raised_maximum():
    return given.raised(capped(OWNERS, warm=40_000), {maximum(WRITES): RAISED}, NOW - 3 * HOUR)


def floors(table, state, minutes, **fields):
    state, _ = given.visit(table, state, minutes, **fields)
    snapshot = given.snapshot(table, minutes, **fields)
    return list(recent_load.floors(snapshot, state, given.views(snapshot, state)))


def held_units(table, state, rates, **fields):
    return max((floor.units for floor in floors(table, state, {WRITES: rates}, **fields)), default=0)


@pytest.mark.parametrize(
    ("minutes_since", "units"), [(1, 1.5 * 9000), (10, 1.5 * 9000), (11, 1.5 * 5500), (31, 1.5 * 800), (51, 0)]
)
def test_capacity_follows_a_load_down_ten_settled_minutes_after_each_step(minutes_since, units):
    falling = [5500] * 20 + [800] * 20 + [50] * 20

    assert held_units(*with_raised_capacity(), [9000] * 20 + falling[:minutes_since]) == units


@pytest.mark.parametrize(("minutes_since", "units"), [(80, 2 * 9000), (81, 0)])
def test_a_maximum_is_free_so_it_is_held_for_80_minutes(minutes_since, units):
    assert held_units(*with_raised_maximum(), [9000] * 5 + [0] * minutes_since) == units


@pytest.mark.parametrize(("hours_since", "is_held"), [(24, True), (26, False)])
def test_a_maximum_waits_longer_for_a_need_that_has_come_back_even_past_the_metrics(hours_since, is_held):
    table, state = with_raised_maximum()
    given.remember(state, WRITES, surges=build.surges(SETTLED_UNTIL - hours_since * HOUR, gap=DAY - 4 * HOUR))

    assert (held_units(table, state, [0]) >= RAISED) == is_held


def test_a_table_that_has_opted_out_waits_for_no_further_surge():
    assert held_units(*with_raised_maximum(), [9000] * 5 + [0] * 11, profile=given.allowing()) == 0


def test_the_hold_asks_for_no_raise_and_none_of_it_comes_without_one():
    assert {floor.only_holds for floor in floors(*with_raised_capacity(), {WRITES: [9000] * 5})} == {True}
    assert held_units(fixed(OWNERS), build.state(fixed(OWNERS)), [throttled(OWNERS, 9000)] * 5) == 0


def test_once_a_load_has_been_served_its_retries_hold_nothing():
    assert held_units(*with_raised_capacity(), [throttled(OWNERS, 9000)] * 3 + [1000] * 4) == 1.5 * 1000


@pytest.mark.parametrize(("a_raise", "units"), [(with_raised_capacity, 3 * 1100), (with_raised_maximum, 2 * 11_100)])
def test_a_surge_that_was_never_served_holds_capacity_only_as_far_as_it_is_proven(a_raise, units):
    assert held_units(*a_raise(), [throttled(OWNERS, 11_100)] * 3 + [0] * 4) == units


def test_what_a_hot_key_turns_away_holds_nothing():
    assert held_units(*with_raised_capacity(), [throttled(1000, 9000, ThrottleReason.KEY_RANGE)] * 10) == 1.5 * 1000


def test_the_hold_leaves_room_for_the_height_of_bursts():
    table, state = with_raised_capacity()
    given.remember(state, WRITES, burstiness=4)

    assert held_units(table, state, [500] * 10) == 1.5 * 4 * 500


def test_a_surge_on_an_index_holds_the_tables_writes_and_not_its_reads():
    owners = build.on_demand({READS: {"maximum": 1000}, WRITES: {"maximum": 1000}, INDEX_WRITES: {"maximum": OWNERS}})
    table, state = given.raised(owners, {maximum(side): 2000 for side in (READS, WRITES, INDEX_WRITES)})

    held = floors(table, state, {side: [900] * 5 for side in (READS, WRITES, INDEX_WRITES)})

    assert {floor.side for floor in held} == {WRITES, INDEX_WRITES}

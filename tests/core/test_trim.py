"""Lowering a raise that has proved too large."""

from dataclasses import replace

import pytest

from tests.core import builders as build
from tests.core import plan_builders as given
from tests.core.builders import NOW, READS, VISIBLE_UNTIL, WRITES
from tests.core.plan_builders import SETTLED_UNTIL, capacity, maximum, scaled, scaling_max, scaling_min
from throttle_guard.core import trim, tuning
from throttle_guard.core.durations import HOUR, MINUTE
from throttle_guard.core.model.change import Cause, Motive, new_values
from throttle_guard.core.model.table import FREE_DECREASES_PER_DAY
from throttle_guard.core.tuning import CAPACITY_HEADROOM, MAXIMUM_HEADROOM

OWNERS, RAISED, LOAD = 100, 6000, 1000
FIXED = build.provisioned({WRITES: {"capacity": OWNERS}})
ON_DEMAND = build.on_demand({WRITES: {"maximum": OWNERS}})
FIRST_MINUTE = VISIBLE_UNTIL - 10 * MINUTE  # the first that the raise covers whole
RAISED_AT = FIRST_MINUTE - MINUTE / 2
TRIMMED = {capacity(WRITES): CAPACITY_HEADROOM * LOAD}


def surging(owners=FIXED, values=None, at=RAISED_AT, **history):
    table, state = given.raised(owners, values or {capacity(WRITES): RAISED}, at)
    given.remember(state, WRITES, **{"surges": build.surges(units=OWNERS)} | history)
    return table, state


def trims(table, state, minutes=(LOAD,) * 10):
    snapshot = given.snapshot(table, {WRITES: minutes})
    return trim.propose(snapshot, state, given.views(snapshot, state), snapshot.usage, state.overrides)


@pytest.mark.parametrize(
    ("owners", "setting", "headroom"),
    [
        (FIXED, capacity(WRITES), CAPACITY_HEADROOM),
        (build.provisioned({WRITES: scaled(OWNERS, 9000)}), scaling_min(WRITES), CAPACITY_HEADROOM),
        (ON_DEMAND, maximum(WRITES), MAXIMUM_HEADROOM),
    ],
)
def test_a_raise_is_trimmed_to_the_true_demand_with_its_usual_headroom(owners, setting, headroom):
    [change] = trims(*surging(owners, {setting: RAISED}))

    assert change == build.change(setting, RAISED, headroom * LOAD, Motive.TRIM, reason=change.reason)
    assert f"{LOAD:,}" in change.reason


def test_a_scaling_maximum_is_not_trimmed_but_the_minimum_beside_it_is():
    owners = build.provisioned({WRITES: scaled(OWNERS, OWNERS)})

    changes = trims(*surging(owners, {scaling_max(WRITES): RAISED, scaling_min(WRITES): RAISED}))

    assert new_values(changes) == {scaling_min(WRITES): CAPACITY_HEADROOM * LOAD}


def test_a_raise_is_trimmed_only_once():
    table, state = surging()
    state.overrides[0].was_trimmed = True

    assert trims(table, state) == []


@pytest.mark.parametrize(("more_units", "expected"), [(0, {}), (1, TRIMMED)])
def test_only_a_raise_that_is_much_too_large_is_worth_a_decrease(more_units, expected):
    units = int(tuning.OVERSHOOT_FACTOR * CAPACITY_HEADROOM * LOAD) + more_units

    assert new_values(trims(*surging(values={capacity(WRITES): units}))) == expected


@pytest.mark.parametrize(("later", "expected"), [(0, TRIMMED), (1, {})])
def test_a_trim_waits_for_enough_settled_minutes_after_the_raise(later, expected):
    at = SETTLED_UNTIL - tuning.PROOF_SECONDS - MINUTE / 2 + later

    assert new_values(trims(*surging(at=at))) == expected


def test_the_retries_before_the_raise_do_not_count_but_every_minute_after_it_does():
    minutes = [build.throttled(OWNERS, RAISED), LOAD] + [LOAD / 2] * 9

    assert new_values(trims(*surging(), minutes)) == TRIMMED


@pytest.mark.parametrize(("gap", "peak"), [(0, LOAD), (2 * HOUR, 2 * LOAD)])
def test_an_old_raise_is_sized_for_as_far_back_as_the_guard_would_wait_for_another_surge(gap, peak):
    table, state = surging(at=NOW - 3 * HOUR, surges=build.surges(gap=gap))

    changes = trims(table, state, [2 * LOAD] + [0] * 30 + [LOAD] + [0] * 79)

    assert new_values(changes) == {capacity(WRITES): CAPACITY_HEADROOM * peak}


def test_a_trim_leaves_room_for_the_height_of_bursts():
    assert new_values(trims(*surging(burstiness=2))) == {capacity(WRITES): CAPACITY_HEADROOM * 2 * LOAD}


@pytest.mark.parametrize(("more", "expected"), [(0, TRIMMED), (1, {})])
def test_the_days_other_decreases_are_kept_for_the_restore(more, expected):
    side = {"capacity": OWNERS, "decreases_today": FREE_DECREASES_PER_DAY - 2 + more}

    assert new_values(trims(*surging(build.provisioned({WRITES: side})))) == expected


def test_a_scaling_minimum_needs_no_decrease():
    owners = build.provisioned({WRITES: scaled(OWNERS, 9000, decreases_today=FREE_DECREASES_PER_DAY)})

    changes = trims(*surging(owners, {scaling_min(WRITES): RAISED}))

    assert new_values(changes) == {scaling_min(WRITES): CAPACITY_HEADROOM * LOAD}


def test_an_on_demand_maximum_needs_no_decrease():
    owners = build.on_demand({WRITES: {"maximum": OWNERS, "decreases_today": FREE_DECREASES_PER_DAY}})

    assert new_values(trims(*surging(owners, {maximum(WRITES): RAISED}))) == {maximum(WRITES): MAXIMUM_HEADROOM * LOAD}


@pytest.mark.parametrize(
    ("history", "expected"),
    [
        ({"surges": build.surges(FIRST_MINUTE - tuning.DISTINCT_SURGE_SECONDS)}, {}),
        ({"surges": build.surges(FIRST_MINUTE - tuning.DISTINCT_SURGE_SECONDS + 1)}, TRIMMED),
    ],
)
def test_a_surge_that_was_over_before_the_raise_landed_proves_nothing(history, expected):
    assert new_values(trims(*surging(**history))) == expected


def test_a_trim_never_goes_below_the_owners_value():
    assert trims(*surging(build.provisioned({WRITES: {"capacity": 2 * LOAD}}))) == []


@pytest.mark.parametrize(
    ("cause", "served", "expected"),
    [
        (Cause.HOT_KEY, LOAD, TRIMMED),
        (Cause.HOT_KEY, 10, {capacity(WRITES): OWNERS}),
        (Cause.PROVISIONED_CAPACITY, LOAD, {}),
    ],
)
def test_what_a_hot_key_turns_away_is_not_paid_for(cause, served, expected):
    table, state = surging()
    state.incidents = [build.incident(cause=cause)]

    assert new_values(trims(table, state, [RAISED] + [build.throttled(served, RAISED)] * 10)) == expected


def behind_a_minimum(minimum=1500, **fields):
    """A capacity of RAISED, on a target that never scales in, whose minimum has been trimmed or restored."""
    owners = build.provisioned({WRITES: scaled(OWNERS, 9000, scale_in_disabled=True, **fields)})
    table, state = surging(owners, {scaling_min(WRITES): minimum, capacity(WRITES): RAISED})
    state.override(scaling_min(WRITES)).was_trimmed = True
    return table, state


def test_capacity_that_does_not_scale_in_follows_its_trimmed_minimum():
    [change] = trims(*behind_a_minimum(1500))

    assert change == build.change(capacity(WRITES), RAISED, 1500, Motive.TRIM, reason=change.reason)


def test_capacity_does_not_follow_its_minimum_while_no_decrease_is_allowed():
    assert trims(*behind_a_minimum(decreases_today=FREE_DECREASES_PER_DAY, decreased_at=NOW - MINUTE)) == []


def test_capacity_whose_minimum_is_back_is_left_to_the_restore():
    assert trims(*behind_a_minimum(OWNERS)) == []


def test_each_side_is_judged_by_its_own_load():
    assert new_values(trims(*surging(values={capacity(READS): RAISED, capacity(WRITES): RAISED}))) == TRIMMED


def test_a_raise_that_took_minutes_to_arrive_is_trimmed_by_the_minutes_that_it_served():
    minutes = [build.throttled(OWNERS, RAISED)] * 8 + [LOAD] * 2

    assert new_values(trims(*surging(), minutes)) == TRIMMED
    assert trims(*surging(), minutes[:-1]) == []  # the newest minute alone may be unfinished


def test_capacity_for_a_surge_that_was_never_served_is_trimmed_to_what_is_proven():
    changes = trims(*surging(surges=build.surges(units=LOAD)), [OWNERS] * 10)

    assert new_values(changes) == {capacity(WRITES): tuning.UNPROVEN_FACTOR * LOAD}


def test_a_maximum_for_a_surge_that_was_never_served_stays_since_it_is_free_until_used():
    assert trims(*surging(ON_DEMAND, {maximum(WRITES): RAISED}, surges=build.surges(units=LOAD)), [OWNERS] * 10) == []


def test_a_table_with_no_points_at_all_is_not_trimmed():
    table, state = surging(ON_DEMAND, {maximum(WRITES): RAISED})
    snapshot = given.snapshot(table)
    usage = replace(snapshot.usage, minutes=dict.fromkeys(table.sides, ()))

    assert trim.propose(snapshot, state, given.views(snapshot, state), usage, state.overrides) == []

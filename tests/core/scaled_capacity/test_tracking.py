"""Whose the capacity behind a raised scaling minimum is."""

from copy import deepcopy

import pytest

from tests.core import builders as build
from tests.core.builders import INDEX_WRITES, NOW, READS, WRITES
from tests.core.scaled_capacity.targets import (
    BEFORE,
    CAPACITY,
    MINIMUM,
    NEVER_SCALES_IN,
    NO_POLICY,
    OWNERS_MINIMUM,
    RAISED,
    SCALES_IN,
    SCALING_MAXIMUM,
    TARGET,
    capacity_at,
    capacity_values,
    minimum_at,
    scaled,
    state_of,
    under_load,
)
from throttle_guard.core import tuning
from throttle_guard.core.durations import MINUTE
from throttle_guard.core.model.change import Motive
from throttle_guard.core.model.state import PendingChange, ValueChange
from throttle_guard.core.model.table import MODE, SCALE_IN_MARGIN, SCALE_IN_SECONDS, Mode, SettingKind
from throttle_guard.core.observe import ownership, scaled_capacity

RAISE = build.change(MINIMUM, OWNERS_MINIMUM, RAISED)
RESTORE = build.change(MINIMUM, RAISED, OWNERS_MINIMUM, Motive.QUIET)
CUT = build.change(CAPACITY, RAISED, BEFORE, Motive.QUIET)
SWITCHED = build.override(MODE, Mode.PROVISIONED, Mode.ON_DEMAND)
SWITCH = PendingChange(change=build.change(MODE, Mode.PROVISIONED, Mode.ON_DEMAND), at=NOW)
SWITCHING = build.override(MODE, Mode.PROVISIONED, Mode.PROVISIONED, unconfirmed=[SWITCH])


def after_intent(snapshot, call, *overrides):
    state = state_of(snapshot.table, *overrides)
    ownership.intend(state, call, NOW)
    scaled_capacity.note_intent(snapshot, state, call)
    return state


def after_follow(snapshot, *overrides):
    state = state_of(snapshot.table, *overrides)
    scaled_capacity.follow(snapshot, state)
    return state


@pytest.mark.parametrize(
    ("table", "overrides", "is_scaled"),
    [
        pytest.param(scaled(SCALES_IN, RAISED), [capacity_at(RAISED)], True, id="scaled"),
        pytest.param(build.provisioned(), [capacity_at(RAISED)], False, id="fixed"),
        pytest.param(scaled(SCALES_IN, RAISED), [minimum_at(RAISED)], False, id="a minimum"),
        pytest.param(scaled(SCALES_IN, 0), [capacity_at(0), SWITCHED], False, id="set by a switch"),
    ],
)
def test_a_capacity_is_auto_scalings_if_it_has_a_target_and_no_switch_has_set_it(table, overrides, is_scaled):
    assert scaled_capacity.is_scaled_capacity(table, state_of(table, *overrides), overrides[0]) is is_scaled


@pytest.mark.parametrize("kind", [NEVER_SCALES_IN, NO_POLICY, {"scale_in_suspended": True}])
def test_the_capacity_of_a_target_that_never_scales_in_is_noted_before_its_minimum_is_raised(kind):
    raise_maximum = build.change(WRITES.setting(SettingKind.SCALING_MAX), SCALING_MAXIMUM, 2 * SCALING_MAXIMUM)

    override = after_intent(under_load(scaled(kind, BEFORE)), [raise_maximum, RAISE]).override(CAPACITY)

    assert override.values == [ValueChange(at=NOW, value=BEFORE, owners_value=BEFORE)]
    assert override.motive == RAISE.motive


def test_the_capacity_of_a_target_that_scales_in_is_not_noted_at_the_raise():
    assert after_intent(under_load(scaled(SCALES_IN, BEFORE)), [RAISE]).override(CAPACITY) is None


@pytest.mark.parametrize("change", [build.change(MINIMUM, RAISED, 2 * RAISED), RESTORE], ids=["raise", "restore"])
def test_a_later_change_of_the_minimum_keeps_the_capacity_from_before_the_first_raise(change):
    snapshot = under_load(scaled(NEVER_SCALES_IN, RAISED, RAISED))

    state = after_intent(snapshot, [change], minimum_at(RAISED), capacity_at(RAISED))

    assert capacity_values(state) == (RAISED, BEFORE)


@pytest.mark.parametrize(("load", "owners"), [(0, OWNERS_MINIMUM), (200, 200 / TARGET), (RAISED, RAISED)])
@pytest.mark.parametrize(
    ("kind", "noted"),
    [(SCALES_IN, []), (SCALES_IN, [capacity_at(RAISED)]), (NEVER_SCALES_IN, [])],
    ids=["scales in", "what was noted is out of date", "scale-in was disabled during the raise"],
)
def test_when_the_minimum_goes_back_the_owners_capacity_is_what_the_policy_would_choose(kind, noted, load, owners):
    snapshot = under_load(scaled(kind, RAISED, RAISED), load)

    state = after_intent(snapshot, [RESTORE], minimum_at(RAISED), *deepcopy(noted))

    assert capacity_values(state) == (RAISED, owners)


def test_only_the_fresh_minutes_count_as_the_present_load():
    snapshot = build.snapshot(scaled(SCALES_IN, RAISED, RAISED), {WRITES: [RAISED] + [50] * tuning.FRESH_MINUTES})

    assert capacity_values(after_intent(snapshot, [RESTORE], minimum_at(RAISED))) == (RAISED, 50 / TARGET)


def test_without_metrics_all_capacity_above_the_owners_minimum_is_the_guards():
    snapshot = under_load(scaled(SCALES_IN, RAISED, RAISED), usage=None)

    assert capacity_values(after_intent(snapshot, [RESTORE], minimum_at(RAISED))) == (RAISED, OWNERS_MINIMUM)


@pytest.mark.parametrize("kind", [NEVER_SCALES_IN, NO_POLICY])
def test_the_capacity_that_a_raised_minimum_brings_is_the_guards(kind):
    state = after_follow(under_load(scaled(kind, RAISED, RAISED)), minimum_at(RAISED), capacity_at(BEFORE))

    override = state.override(CAPACITY)
    assert override.values[-1] == ValueChange(at=NOW, value=RAISED, owners_value=BEFORE)
    assert override.touched_at == NOW


def test_capacity_that_reaches_the_minimum_before_the_minimum_is_confirmed_is_the_guards():
    minimum = minimum_at(OWNERS_MINIMUM, unconfirmed=[PendingChange(change=RAISE, at=NOW)])

    state = after_follow(under_load(scaled(NO_POLICY, RAISED, RAISED)), minimum, capacity_at(BEFORE))

    assert capacity_values(state) == (RAISED, BEFORE)


def test_capacity_that_arrives_after_the_minimum_has_gone_back_is_still_the_guards():
    minimum = minimum_at(RAISED)
    ownership.note_owners_value(minimum, OWNERS_MINIMUM, NOW - MINUTE)

    state = after_follow(under_load(scaled(NO_POLICY, RAISED)), minimum, capacity_at(BEFORE))

    assert capacity_values(state) == (RAISED, BEFORE)


def test_a_lower_scaling_maximum_cuts_the_capacity_and_what_is_left_is_still_the_guards():
    state = after_follow(under_load(scaled(NEVER_SCALES_IN, RAISED // 2, max=RAISED // 2)), capacity_at(RAISED))

    assert capacity_values(state) == (RAISED // 2, BEFORE)


def test_a_cut_that_no_bound_explains_is_left_to_be_found_as_a_persons():
    snapshot = under_load(scaled(NEVER_SCALES_IN, RAISED - 1), RAISED)

    assert capacity_values(after_follow(snapshot, capacity_at(RAISED))) == (RAISED, BEFORE)


EXPLAINED = round(tuning.SCALING_ROUNDING_FACTOR * RAISED / TARGET)  # the most that a policy sets for a load of RAISED


@pytest.mark.parametrize(
    ("kind", "live", "minutes_ago", "noted"),
    [
        pytest.param(NEVER_SCALES_IN, EXPLAINED, 0, EXPLAINED, id="the load explains it"),
        pytest.param(NEVER_SCALES_IN, EXPLAINED, SCALE_IN_SECONDS // MINUTE, EXPLAINED, id="a recent load does"),
        pytest.param(NEVER_SCALES_IN, EXPLAINED + 1, 0, RAISED, id="too high"),
        pytest.param(NEVER_SCALES_IN, EXPLAINED, 2 * SCALE_IN_SECONDS // MINUTE, RAISED, id="too long ago"),
        pytest.param(NO_POLICY, EXPLAINED, 0, RAISED, id="no policy"),
    ],
)
def test_a_scale_out_during_a_raise_is_the_guards_only_if_the_policy_explains_it(kind, live, minutes_ago, noted):
    snapshot = build.snapshot(scaled(kind, live, RAISED), {WRITES: [RAISED] + [0] * minutes_ago})

    state = after_follow(snapshot, minimum_at(RAISED), capacity_at(RAISED))

    assert capacity_values(state) == (noted, BEFORE)


@pytest.mark.parametrize(
    ("minimum", "capacity", "noted"),
    [(RAISED, BEFORE, EXPLAINED), (OWNERS_MINIMUM, RAISED, EXPLAINED), (OWNERS_MINIMUM, BEFORE, BEFORE)],
    ids=["the minimum is raised", "the capacity is raised", "the raise is over"],
)
def test_without_metrics_any_scale_out_is_the_guards_while_the_raise_lasts(minimum, capacity, noted):
    snapshot = under_load(scaled(NEVER_SCALES_IN, EXPLAINED, minimum), usage=None)

    state = after_follow(snapshot, minimum_at(minimum), capacity_at(capacity))

    assert capacity_values(state) == (noted, BEFORE)


@pytest.mark.parametrize("live", [RAISED // 2, 2 * RAISED])
def test_any_move_by_a_target_that_scales_in_makes_the_capacity_the_owners_again(live):
    state = after_follow(under_load(scaled(SCALES_IN, live)), capacity_at(RAISED))

    assert state.override(CAPACITY).values[-1] == ValueChange(at=NOW, value=live, owners_value=live)


@pytest.mark.parametrize(
    "overrides",
    [
        pytest.param([capacity_at(RAISED, at=NOW - tuning.SETTLE_SECONDS + 1)], id="a stale description"),
        pytest.param([capacity_at(RAISED, unconfirmed=[PendingChange(change=CUT, at=NOW)])], id="the guard's cut"),
        pytest.param([capacity_at(RAISED, unconfirmed=[PendingChange(change=CUT, at=NOW, lapsed=True)])], id="late"),
        pytest.param([capacity_at(RAISED), SWITCHED], id="a switch"),
        pytest.param([capacity_at(RAISED), SWITCHING], id="a switch that is under way"),
    ],
)
def test_a_lower_capacity_with_another_explanation_is_not_put_down_to_auto_scaling(overrides):
    state = after_follow(under_load(scaled(SCALES_IN, BEFORE)), *deepcopy(overrides))

    assert state.overrides == overrides


def test_a_persons_change_of_a_fixed_capacity_is_not_put_down_to_auto_scaling():
    snapshot = under_load(build.provisioned({WRITES: {"capacity": 2 * RAISED}}), usage=None)

    assert capacity_values(after_follow(snapshot, capacity_at(RAISED))) == (RAISED, BEFORE)


def test_a_dropped_index_and_a_stale_side_hold_up_no_other():
    table = build.provisioned(
        {READS: {"capacity": BEFORE, "min": 1, "max": RAISED}, WRITES: {"capacity": BEFORE, "min": 1, "max": RAISED}}
    )
    dropped = build.override(INDEX_WRITES.setting(SettingKind.CAPACITY), BEFORE, RAISED)
    stale = build.override(READS.setting(SettingKind.CAPACITY), BEFORE, RAISED, at=NOW)

    state = after_follow(under_load(table), dropped, stale, capacity_at(RAISED))

    assert state.outstanding == [dropped, stale]


SCALES_IN_BELOW = (TARGET - SCALE_IN_MARGIN) * RAISED
FILLS_THE_RAISE = RAISED * TARGET / tuning.SCALING_ROUNDING_FACTOR  # a policy might set RAISED for this load


@pytest.mark.parametrize(
    ("table", "load", "owners"),
    [
        pytest.param(scaled(SCALES_IN, RAISED), SCALES_IN_BELOW, BEFORE, id="it will scale in"),
        pytest.param(scaled(SCALES_IN, RAISED), SCALES_IN_BELOW + 1, RAISED, id="the policy keeps it"),
        pytest.param(scaled(NEVER_SCALES_IN, RAISED), FILLS_THE_RAISE - 1, BEFORE, id="the load needs less"),
        pytest.param(scaled(NEVER_SCALES_IN, RAISED), FILLS_THE_RAISE, RAISED, id="the load needs it"),
        pytest.param(scaled(NEVER_SCALES_IN, RAISED, is_updating=True), RAISED, BEFORE, id="it is still moving"),
        pytest.param(scaled(NO_POLICY, RAISED), RAISED, BEFORE, id="no policy would have followed the load"),
        pytest.param(scaled(NO_POLICY, RAISED, RAISED), 0, RAISED, id="the owner's new minimum keeps it"),
    ],
)
def test_a_raise_is_over_once_the_owners_own_settings_would_keep_its_capacity(table, load, owners):
    assert capacity_values(after_follow(under_load(table, load), capacity_at(RAISED))) == (RAISED, owners)


def test_the_guards_own_figure_gets_no_margin_for_auto_scalings_rounding():
    snapshot = under_load(scaled(NEVER_SCALES_IN, RAISED), FILLS_THE_RAISE)
    restored = minimum_at(RAISED)
    ownership.note_guards_value(restored, OWNERS_MINIMUM, NOW)

    assert capacity_values(after_follow(snapshot, restored, capacity_at(RAISED))) == (RAISED, BEFORE)


def test_a_raise_is_not_over_while_the_guards_minimum_holds_the_capacity_up():
    snapshot = under_load(scaled(NEVER_SCALES_IN, RAISED, RAISED), RAISED)

    assert capacity_values(after_follow(snapshot, minimum_at(RAISED), capacity_at(RAISED))) == (RAISED, BEFORE)

"""How much of an auto-scaled capacity is there because of the guard, and how that goes back."""

import pytest

from tests.core import builders as build
from tests.core import plan_builders as given
from tests.core.builders import INDEX_WRITES, NOW, READS, WRITES
from tests.core.plan_builders import capacity, scaled, scaling_min
from throttle_guard.core.assess import assess, follow_table
from throttle_guard.core.durations import HOUR, MINUTE
from throttle_guard.core.model.change import Motive, SwitchIntent
from throttle_guard.core.model.events import PersonChanged, PersonLowered
from throttle_guard.core.model.plan import Plan
from throttle_guard.core.observe import ownership
from throttle_guard.core.plan import attempts

LEAST, BEFORE, RAISED, TARGET = 10, 100, 1000, 0.5
CAPACITY, MINIMUM = capacity(WRITES), scaling_min(WRITES)
SCALES_IN, NEVER_SCALES_IN, NO_POLICY = {}, {"scale_in_disabled": True}, {"has_policy": False}
STEADY = BEFORE * TARGET  # the load for which the policy had chosen BEFORE


def owners(kind=SCALES_IN):
    return build.provisioned({WRITES: scaled(LEAST, 5000, capacity=BEFORE, target=TARGET, **kind)})


def raised(kind=SCALES_IN, at=NOW - HOUR):
    return given.raised_minimum(owners(kind), WRITES, RAISED, at)


def left_behind(kind=SCALES_IN, lowered_at=NOW - 30 * MINUTE):
    """The minimum has gone back, and the capacity has not."""
    table, state = raised(kind)
    ownership.note_values(state.override(MINIMUM), LEAST, LEAST, lowered_at)
    state.override(MINIMUM).touched_at = lowered_at
    return table.with_values({MINIMUM: LEAST}), state


def values(state, setting=CAPACITY):
    """The capacity that the side has, and the one that it would have without the guard."""
    override = state.override(setting)
    return override.value, override.owners_value


def assessed(table, state, rates):
    return assess(given.snapshot(table, {WRITES: rates}), state)


# Whose it is


def test_a_raise_takes_charge_of_every_scaled_capacity_in_its_group_and_of_no_other():
    table = build.provisioned({side: scaled(LEAST, 5000, capacity=BEFORE) for side in (READS, INDEX_WRITES)})
    state, call = build.state(table), [build.change(CAPACITY, 5, RAISED)]

    attempts.note_intent(build.snapshot(table), state, Plan(call), call)

    assert values(state, capacity(INDEX_WRITES)) == (BEFORE, BEFORE)
    assert state.override(capacity(READS)) is None


@pytest.mark.parametrize("kind", [SCALES_IN, NEVER_SCALES_IN, NO_POLICY])
def test_the_capacity_that_a_raised_minimum_brings_is_the_guards_and_is_no_news(kind):
    table, call = owners(kind), [build.change(MINIMUM, LEAST, RAISED)]
    state = build.state(table)
    attempts.note_intent(build.snapshot(table, now=NOW - MINUTE), state, Plan(call), call)
    ownership.conclude(state, call, accepted=True)

    state, events = assessed(table.with_values({MINIMUM: RAISED, CAPACITY: RAISED}), state, [STEADY] * 30)

    assert (values(state), events) == ((RAISED, BEFORE), [])


@pytest.mark.parametrize(
    ("kind", "load", "owners_units"),
    [
        pytest.param(SCALES_IN, 0, LEAST, id="it would have scaled in"),
        pytest.param(SCALES_IN, 200, 200 / TARGET, id="it would have scaled out"),
        pytest.param(NEVER_SCALES_IN, 0, BEFORE, id="it would have stayed"),
        pytest.param(NO_POLICY, 200, BEFORE, id="it has no policy"),
    ],
)
def test_the_owners_part_is_what_their_settings_would_have_made_of_the_load(kind, load, owners_units):
    state, _ = assessed(*raised(kind), [STEADY] * 30 + [load] * 58)

    assert values(state) == (RAISED, owners_units)


def test_a_scale_out_that_the_load_explains_is_no_persons_change():
    table, state = raised(NEVER_SCALES_IN)

    events = follow_table(given.snapshot(table.with_values({CAPACITY: 1800}), {WRITES: [900] * 5}), state)

    assert (values(state), events) == ((1800, BEFORE), [])


@pytest.mark.parametrize(("units", "event"), [(3000, PersonChanged), (500, PersonLowered)])
def test_a_capacity_that_neither_the_bounds_nor_the_policy_explain_is_a_persons(units, event):
    table, state = left_behind(NEVER_SCALES_IN)

    state, events = assessed(table.with_values({CAPACITY: units}), state, [STEADY] * 30)

    assert (state.outstanding, [type(each) for each in events]) == ([], [event])


def test_a_stale_description_is_not_put_down_to_auto_scaling():
    table, state = raised(at=NOW - MINUTE)

    follow_table(given.snapshot(table.with_values({CAPACITY: BEFORE})), state)

    assert values(state) == (RAISED, BEFORE)


@pytest.mark.parametrize(("units", "is_over"), [(BEFORE, True), (500, False)])
def test_a_raise_is_over_once_auto_scaling_has_come_down_to_what_it_would_have_had(units, is_over):
    table, state = left_behind()

    state, events = assessed(table.with_values({CAPACITY: units}), state, [STEADY] * 90)

    assert (state.outstanding == [], events) == (is_over, [])


def test_a_raise_is_over_if_the_owners_policy_would_have_reached_its_capacity_by_now():
    state, _ = assessed(*left_behind(), [STEADY] * 30 + [RAISED * TARGET] * 58)

    assert state.outstanding == []


# The cut


def cuts(table, state, rates=(STEADY,) * 90, **fields):
    return given.values(given.visit(table, state, {WRITES: rates}, **fields)[1])


@pytest.mark.parametrize("kind", [NEVER_SCALES_IN, NO_POLICY])
def test_a_target_that_never_scales_in_is_cut_at_once_to_what_it_had(kind):
    assert cuts(*left_behind(kind, NOW - 2 * MINUTE)) == {CAPACITY: BEFORE}


@pytest.mark.parametrize(("minutes", "expected"), [(17, {}), (18, {CAPACITY: BEFORE})])
def test_a_target_that_scales_in_gets_the_first_try(minutes, expected):
    assert cuts(*left_behind(lowered_at=NOW - minutes * MINUTE)) == expected


def test_a_persons_restore_does_not_wait_for_auto_scaling():
    table, state = left_behind(lowered_at=NOW - 1)
    state.restoring = True

    assert cuts(table, state) == {CAPACITY: BEFORE}


def test_capacity_that_a_frequent_short_job_keeps_from_scaling_in_is_cut_when_the_budget_ends():
    table, state = left_behind()
    state.budget_ended_at = NOW - 30 * MINUTE

    planned = cuts(table, state, ([STEADY] * 9 + [600]) * 9)

    assert planned == {CAPACITY: BEFORE}


def test_an_order_to_restore_lowers_the_minimum_before_the_capacity():
    table, state = raised(NEVER_SCALES_IN)
    state.restoring = True

    assert cuts(table, state) == {MINIMUM: LEAST}


@pytest.mark.parametrize(("kind", "expected"), [(SCALES_IN, {}), (NEVER_SCALES_IN, {CAPACITY: BEFORE})])
def test_without_metrics_an_ended_budget_cuts_only_a_target_that_never_scales_in(kind, expected):
    table, state = left_behind(kind)
    state.budget_ended_at = NOW - MINUTE

    assert cuts(table, state, usage=None) == expected


def test_capacity_is_not_cut_ahead_of_a_switch_which_has_to_be_served_by_it():
    table, state = left_behind(NEVER_SCALES_IN)
    state.switch_intent = SwitchIntent(at=NOW, motive=Motive.THROTTLE, reason="Bursts.", side=WRITES)

    assert cuts(table, state, hourly=0) == {}

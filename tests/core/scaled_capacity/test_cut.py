"""When the guard cuts the capacity that a lowered minimum has left behind, and how far."""

import pytest

from tests.core import builders as build
from tests.core.builders import NOW, WRITES
from tests.core.scaled_capacity.targets import (
    BEFORE,
    CAPACITY,
    MINIMUM,
    NEVER_SCALES_IN,
    NO_POLICY,
    OWNERS_MINIMUM,
    RAISED,
    SCALES_IN,
    TARGET,
    capacity_at,
    minimum_at,
    scaled,
    state_of,
    under_load,
)
from throttle_guard.core.config import FULL, REVERSIBLE
from throttle_guard.core.model.change import Motive, SwitchIntent
from throttle_guard.core.model.state import PendingChange
from throttle_guard.core.observe import scaled_capacity
from throttle_guard.core.observe.scaled_capacity import SCALE_IN_PATIENCE_SECONDS

LOAD, TRIMMED = 200, 600


def cut(snapshot, *overrides, motive=Motive.QUIET, waited_seconds=SCALE_IN_PATIENCE_SECONDS, **fields):
    capacity = capacity_at(RAISED, at=NOW - waited_seconds)
    return scaled_capacity.cut(snapshot, state_of(snapshot.table, capacity, *overrides, **fields), capacity, motive)


@pytest.mark.parametrize("kind", [NEVER_SCALES_IN, NO_POLICY])
def test_a_target_that_never_scales_in_is_cut_at_once_to_what_it_had_and_the_ledger_says_why(kind):
    snapshot = under_load(scaled(kind, RAISED))

    change = cut(snapshot, minimum_at(OWNERS_MINIMUM), motive=Motive.BUDGET, waited_seconds=0)

    assert (change.setting, change.old, change.new, change.motive) == (CAPACITY, RAISED, BEFORE, Motive.BUDGET)
    assert "Lowering a minimum" in change.reason


def test_a_target_that_scales_in_is_given_its_time_first():
    snapshot = under_load(scaled(SCALES_IN, RAISED))

    assert cut(snapshot, waited_seconds=SCALE_IN_PATIENCE_SECONDS - 1) is None
    assert cut(snapshot, waited_seconds=SCALE_IN_PATIENCE_SECONDS).new == BEFORE


@pytest.mark.parametrize(
    ("motive", "profile", "is_cut"),
    [
        (Motive.PEAK, FULL, True),
        (Motive.FORECAST, FULL, True),
        (Motive.THROTTLE, FULL, False),
        (Motive.PEAK, REVERSIBLE, False),
    ],
)
def test_with_anticipate_a_raise_that_was_made_ahead_of_need_is_cut_at_once(motive, profile, is_cut):
    snapshot = under_load(scaled(SCALES_IN, RAISED), profile=profile)

    assert (cut(snapshot, minimum_at(OWNERS_MINIMUM, motive=motive), waited_seconds=0) is not None) == is_cut


def test_a_persons_restore_does_not_wait_for_auto_scaling():
    assert cut(under_load(scaled(SCALES_IN, RAISED)), motive=Motive.REQUEST, waited_seconds=0).new == BEFORE


def test_without_metrics_only_a_target_that_never_scales_in_is_cut():
    assert cut(under_load(scaled(SCALES_IN, RAISED), usage=None)) is None
    assert cut(under_load(scaled(NEVER_SCALES_IN, RAISED), usage=None)).new == BEFORE


@pytest.mark.parametrize(
    ("kind", "restoring", "units"),
    [
        (SCALES_IN, False, LOAD / TARGET),
        (SCALES_IN, True, LOAD / TARGET),
        (NEVER_SCALES_IN, False, LOAD / TARGET),
        (NEVER_SCALES_IN, True, BEFORE),
        (NO_POLICY, False, BEFORE),
    ],
)
def test_a_cut_leaves_what_a_policy_would_choose_unless_a_person_wants_what_it_never_would(kind, restoring, units):
    assert cut(under_load(scaled(kind, RAISED), LOAD), restoring=restoring).new == units


def test_there_is_no_cut_if_the_load_needs_all_of_the_capacity():
    assert cut(under_load(scaled(SCALES_IN, RAISED), RAISED * TARGET)) is None


def test_the_capacity_follows_a_minimum_that_is_still_raised_only_once_a_trim_has_landed():
    snapshot = under_load(scaled(NEVER_SCALES_IN, RAISED, TRIMMED))
    restore = PendingChange(change=build.change(MINIMUM, TRIMMED, OWNERS_MINIMUM, Motive.QUIET), at=NOW)

    assert cut(snapshot, minimum_at(TRIMMED, was_trimmed=True)).new == TRIMMED
    assert cut(snapshot, minimum_at(TRIMMED)) is None
    assert cut(snapshot, minimum_at(TRIMMED, was_trimmed=True, unconfirmed=[restore])) is None


def test_capacity_is_not_cut_ahead_of_a_switch_which_has_to_be_served_by_it():
    intent = SwitchIntent(at=NOW, motive=Motive.THROTTLE, reason="Bursts.", side=WRITES)

    assert cut(under_load(scaled(NEVER_SCALES_IN, RAISED)), switch_intent=intent) is None


def test_an_on_demand_table_has_no_capacity_to_cut():
    assert cut(under_load(build.on_demand({WRITES: {"min": OWNERS_MINIMUM, "max": RAISED}}))) is None

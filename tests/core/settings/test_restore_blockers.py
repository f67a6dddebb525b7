"""What keeps each kind of setting from going back."""

import pytest

from tests.core import builders as build
from tests.core.builders import NOW, WRITES
from throttle_guard.core import settings
from throttle_guard.core.durations import HOUR, MINUTE
from throttle_guard.core.model.blockers import DecreasesUsedUp, MaximumBelowMinimum, TableIsOnDemand
from throttle_guard.core.model.change import Motive
from throttle_guard.core.model.table import FREE_DECREASES_PER_DAY, SCALING_BOUNDS, SettingKind

CAPACITY, OWNERS_MINIMUM = 300, 50
RAISED = {"capacity": CAPACITY, "min": CAPACITY, "max": 1000}
OWNERS = build.provisioned({WRITES: RAISED | {"min": OWNERS_MINIMUM}})
DECREASED_AT = NOW - 10 * MINUTE
NO_DECREASES = build.provisioned(
    {WRITES: RAISED | {"decreases_today": FREE_DECREASES_PER_DAY, "decreased_at": DECREASED_AT}}
)
CUTTING_KINDS = [SettingKind.CAPACITY, SettingKind.SCALING_MAX]


def restore(kind, new=100):
    return build.change(WRITES.setting(kind), 1000, new, Motive.QUIET)


def blocker(change, live, now=NOW):
    return settings.rules_for(change.setting).restore_blocker(change, live, OWNERS, now)


@pytest.mark.parametrize("kind", [SettingKind.CAPACITY, *SCALING_BOUNDS])
def test_capacity_and_scaling_bounds_go_back_only_while_the_table_is_provisioned(kind):
    change = restore(kind)

    assert blocker(change, build.provisioned({WRITES: RAISED})) is None
    assert blocker(change, build.on_demand()) == TableIsOnDemand(would=(change,))


def test_nothing_keeps_an_on_demand_maximum_from_going_back():
    assert blocker(restore(SettingKind.ON_DEMAND_MAX), build.on_demand({WRITES: {"maximum": 1000}})) is None


@pytest.mark.parametrize("kind", CUTTING_KINDS)
def test_a_cut_waits_for_the_next_decrease_that_dynamodb_allows(kind):
    change, allowed_at = restore(kind, CAPACITY - 1), DECREASED_AT + HOUR

    assert blocker(change, NO_DECREASES, allowed_at - 1) == DecreasesUsedUp(change=change, retry_at=allowed_at)
    assert blocker(change, NO_DECREASES, allowed_at) is None


@pytest.mark.parametrize("change", [restore(SettingKind.SCALING_MIN), restore(SettingKind.SCALING_MAX, CAPACITY)])
def test_a_bound_that_leaves_the_capacity_as_it_is_needs_no_decrease(change):
    assert blocker(change, NO_DECREASES) is None


def test_a_maximum_cannot_go_below_the_owners_minimum():
    live, too_low = build.provisioned({WRITES: RAISED}), restore(SettingKind.SCALING_MAX, OWNERS_MINIMUM - 1)

    assert blocker(too_low, live) == MaximumBelowMinimum(would=(too_low,))
    assert blocker(restore(SettingKind.SCALING_MAX, OWNERS_MINIMUM), live) is None

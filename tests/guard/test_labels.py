"""Settings and changes in messages."""

import pytest

from tests.core import builders as build
from tests.core.builders import INDEX_READS, NOW, READS, WRITES
from throttle_guard.core.model.state import PendingChange
from throttle_guard.core.model.table import MODE, Mode, SettingKind
from throttle_guard.notify import labels

CAPACITY, MAXIMUM = WRITES.setting(SettingKind.CAPACITY), WRITES.setting(SettingKind.ON_DEMAND_MAX)


@pytest.mark.parametrize(
    ("setting", "shown"),
    [
        (MAXIMUM, "on-demand write maximum"),
        (INDEX_READS.setting(SettingKind.SCALING_MIN), "auto scaling read minimum of index by-status"),
        (MODE, "capacity mode"),
    ],
)
def test_a_setting_is_named_with_its_direction_and_its_index(setting, shown):
    assert labels.setting(setting) == shown


def test_changes_are_listed_with_their_old_and_new_values():
    changes = [build.change(CAPACITY, 1, 1500), build.change(READS.setting(SettingKind.CAPACITY), 5, 1)]

    assert labels.changes(changes) == "write capacity from 1 to 1,500, read capacity from 5 to 1"


def test_a_switch_never_says_that_capacity_goes_to_or_comes_from_zero():
    switch = [build.change(CAPACITY, 100, 0), build.change(MAXIMUM, None, 900)]

    assert labels.changes(switch) == "on-demand write maximum from none to 900"
    assert labels.changes([build.change(CAPACITY, 0, 100)]) == "write capacity to 100"


def test_what_is_in_place_is_listed_as_it_is_about_to_be_beside_the_owners_values():
    pending = PendingChange(change=build.change(MAXIMUM, 900, 1800), at=NOW)
    overrides = [
        build.override(MODE, Mode.PROVISIONED, Mode.ON_DEMAND),
        build.override(CAPACITY, 100, 0),
        build.override(MAXIMUM, None, 900, unconfirmed=[pending]),
    ]

    assert labels.overrides(overrides) == (
        "capacity mode on-demand (yours is provisioned), on-demand write maximum 1,800 (yours is none)"
    )

"""Changes, their motives, and the keys under which refusals are remembered."""

import pytest

from tests.core import builders as build
from tests.core.builders import INDEX_WRITES, READS, WRITES
from throttle_guard.core.model.change import Cause, Motive, new_values
from throttle_guard.core.model.table import MODE, Mode, SettingKind

CAPACITY = WRITES.setting(SettingKind.CAPACITY)


def test_only_a_hot_key_and_an_unknown_cause_are_beyond_a_higher_limit():
    assert {cause for cause in Cause if cause.no_limit_is_known_to_help} == {Cause.HOT_KEY, Cause.UNKNOWN}


def test_the_motive_says_whether_a_change_gives_back():
    giving_back = {motive for motive in Motive if build.change(CAPACITY, 5, 10, motive).is_giving_back}

    assert giving_back == {Motive.BEFORE_SWITCH, Motive.TRIM, Motive.QUIET, Motive.BUDGET, Motive.REQUEST, Motive.HARM}


@pytest.mark.parametrize(
    ("setting", "motive", "key"),
    [
        (CAPACITY, Motive.THROTTLE, "raise capacity write"),
        (CAPACITY, Motive.QUIET, "restore capacity write"),
        (READS.setting(SettingKind.SCALING_MIN), Motive.PEAK, "raise min read"),
        (INDEX_WRITES.setting(SettingKind.CAPACITY), Motive.THROTTLE, "raise capacity write by-status"),
    ],
)
def test_a_refusal_is_stored_under_its_setting_and_its_way_so_that_it_holds_up_nothing_else(setting, motive, key):
    assert build.change(setting, 5, 10, motive).retry_key == key


def test_the_last_change_of_a_setting_gives_its_new_value():
    switch = build.change(MODE, Mode.PROVISIONED, Mode.ON_DEMAND)
    changes = [build.change(CAPACITY, 5, 10), switch, build.change(CAPACITY, 10, 0)]

    assert new_values(changes) == {CAPACITY: 0, MODE: Mode.ON_DEMAND}

"""`find-hot-keys`."""

import pytest

from tests.core import builders as build
from tests.core import plan_builders as given
from tests.core.builders import INDEX_READS, INDEX_WRITES, WRITES
from throttle_guard.core.model.table import Insights, Setting, SettingKind
from throttle_guard.core.remedies import find_hot_keys


def changes(insights, *sides):
    table = build.on_demand({INDEX_WRITES: {}}, insights=insights)
    demands = [given.demand(side, 2000) for side in sides]
    return find_hot_keys.propose(given.snapshot(table), build.state(table), demands).changes


def turning_on(index):
    return build.change(Setting(SettingKind.INSIGHTS, index), Insights.OFF, Insights.THROTTLED_KEYS)


@pytest.mark.parametrize("insights", [{None: Insights.OFF}, {}], ids=["off", "not read"])
def test_insights_are_turned_on_for_throttled_keys_only(insights):
    assert changes(insights, WRITES) == [turning_on(None)]


@pytest.mark.parametrize("mode", [Insights.ALL_KEYS, Insights.THROTTLED_KEYS])
def test_a_mode_of_the_owners_is_left_alone(mode):
    assert changes({None: mode}, WRITES) == []


def test_an_index_that_is_hot_in_both_directions_gets_one_change_of_its_own():
    assert changes({None: Insights.ALL_KEYS}, INDEX_READS, INDEX_WRITES) == [turning_on(INDEX_READS.index)]

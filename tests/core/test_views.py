"""A table as it is, as its owner wants it, and as it is about to be."""

import pytest

from tests.core import builders as build
from tests.core.builders import INDEX_WRITES, NOW, READS, WRITES
from throttle_guard.core.model.state import PendingChange
from throttle_guard.core.model.table import MODE, SCALING_BOUNDS, Mode, SettingKind
from throttle_guard.core.views import TableViews

OWNERS, RAISED, HIGHER = 500, 2000, 4000
MAXIMUM, INDEX_MAXIMUM = (side.setting(SettingKind.ON_DEMAND_MAX) for side in (WRITES, INDEX_WRITES))


def with_maximum(units):
    return build.on_demand({WRITES: {"maximum": units}, INDEX_WRITES: {}})


def views_of(table, *overrides, **fields):
    return TableViews(table, build.state(table, overrides=list(overrides), **fields))


def test_the_three_views_differ_while_a_second_raise_is_under_way():
    pending = PendingChange(change=build.change(MAXIMUM, RAISED, HIGHER), at=NOW)

    views = views_of(with_maximum(RAISED), build.override(MAXIMUM, OWNERS, RAISED, unconfirmed=[pending]))

    assert [views.owners, views.live, views.intended] == [with_maximum(units) for units in (OWNERS, RAISED, HIGHER)]


def test_a_setting_that_has_gone_back_is_whatever_the_table_shows():
    views = views_of(with_maximum(HIGHER), build.override(MAXIMUM, OWNERS, OWNERS))

    assert views.owners == views.intended == views.live
    assert not views.is_raised(WRITES)


def test_the_owner_of_a_switched_table_still_wants_it_provisioned():
    views = views_of(build.on_demand(), build.override(MODE, Mode.PROVISIONED, Mode.ON_DEMAND))

    assert (views.owners.mode, views.intended.mode) == (Mode.PROVISIONED, Mode.ON_DEMAND)
    assert not views.is_raised(WRITES)


def test_an_index_maximum_that_waits_for_a_switch_is_intended_until_a_change_of_it_is_sent():
    table, waiting = with_maximum(None), [build.change(INDEX_MAXIMUM, None, RAISED)]
    sent = build.override(INDEX_MAXIMUM, None, HIGHER)

    assert views_of(table, index_maximums=waiting).intended.sides[INDEX_WRITES].maximum == RAISED
    assert views_of(table, sent, index_maximums=waiting).intended.sides[INDEX_WRITES].maximum == HIGHER


@pytest.mark.parametrize("kind", [SettingKind.ON_DEMAND_MAX, SettingKind.CAPACITY, *SCALING_BOUNDS])
def test_a_raised_limit_of_an_index_counts_for_all_the_writes_and_for_no_reads(kind):
    table = with_maximum(None)

    views = views_of(table, build.override(INDEX_WRITES.setting(kind), OWNERS, RAISED))

    assert [side for side in table.sides if views.is_raised(side)] == [INDEX_WRITES]
    assert views.has_raise_in(table.group_of(WRITES))
    assert not views.has_raise_in(table.group_of(READS))


def test_a_prewarm_is_not_a_raise():
    views = views_of(build.on_demand(), build.override(WRITES.setting(SettingKind.WARM), 4000, 8000))

    assert not views.is_raised(WRITES)


def test_a_quota_that_has_only_been_asked_for_is_in_no_view():
    table, quota = with_maximum(None), WRITES.setting(SettingKind.TABLE_QUOTA)
    units = table.sides[WRITES].quota
    unanswered = PendingChange(change=build.change(quota, units, 2 * units), at=NOW)
    views = views_of(table, build.override(quota, units, units, unconfirmed=[unanswered]))

    assert views.intended == views.owners == table

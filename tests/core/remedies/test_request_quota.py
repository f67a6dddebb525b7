"""`request-quota`."""

import pytest

from tests.core import builders as build
from tests.core import plan_builders as given
from tests.core.builders import INDEX_WRITES, READS, WRITES
from throttle_guard.core import tuning
from throttle_guard.core.model.change import Cause, Demand, Motive
from throttle_guard.core.model.table import SettingKind
from throttle_guard.core.remedies import request_quota

QUOTA, ACCOUNT_QUOTA = 40_000, 80_000
TABLE = build.on_demand({INDEX_WRITES: {"quota": QUOTA, "account_quota": ACCOUNT_QUOTA}})


def changes(*demands):
    return request_quota.propose(given.snapshot(TABLE, daily=0), build.state(TABLE), demands).changes


@pytest.mark.parametrize(
    ("cause", "units", "kind", "old", "new"),
    [
        (Cause.TABLE_QUOTA, 50_000, SettingKind.TABLE_QUOTA, QUOTA, tuning.CAPACITY_HEADROOM * 50_000),
        (Cause.TABLE_QUOTA, 100 * QUOTA, SettingKind.TABLE_QUOTA, QUOTA, tuning.MOST_QUOTA_FACTOR * QUOTA),
        (
            Cause.ACCOUNT_QUOTA,
            2000,
            SettingKind.ACCOUNT_QUOTA,
            ACCOUNT_QUOTA,
            tuning.CAPACITY_HEADROOM * (ACCOUNT_QUOTA + 2000),
        ),
    ],
)
def test_the_quota_that_was_reached_is_requested_with_headroom_and_within_reason(cause, units, kind, old, new):
    assert changes(given.demand(INDEX_WRITES, units, cause=cause)) == [build.change(WRITES.setting(kind), old, new)]


def test_a_table_and_its_index_share_one_request_but_reads_and_writes_do_not():
    demands = [given.demand(side, 50_000, cause=Cause.TABLE_QUOTA) for side in (WRITES, INDEX_WRITES, READS)]

    requested = [change.setting for change in changes(*demands)]

    assert requested == [WRITES.setting(SettingKind.TABLE_QUOTA), READS.setting(SettingKind.TABLE_QUOTA)]


@pytest.mark.parametrize("order", [(WRITES, INDEX_WRITES), (INDEX_WRITES, WRITES)])
def test_one_request_serves_the_neediest_side(order):
    units = {WRITES: 100_000, INDEX_WRITES: 41_000}
    demands = [Demand(side, units[side], Motive.THROTTLE, frozenset(), cause=Cause.TABLE_QUOTA) for side in order]

    assert [change.new for change in changes(*demands)] == [tuning.CAPACITY_HEADROOM * units[WRITES]]

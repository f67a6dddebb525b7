"""How much quota the guard asks for."""

import pytest

from tests.core import builders as build
from tests.core.builders import INDEX_READS, READS, WRITES
from throttle_guard.core import tuning
from throttle_guard.core.model.change import Cause, Motive
from throttle_guard.core.model.table import SettingKind
from throttle_guard.core.settings.quota import ROUND_UNITS, increase_for

QUOTA, ACCOUNT_QUOTA = 40_000, 80_000
QUOTAS = {"quota": QUOTA, "account_quota": ACCOUNT_QUOTA}
TABLE = build.provisioned({WRITES: QUOTAS, INDEX_READS: QUOTAS})


@pytest.mark.parametrize(
    ("units", "asked"),
    [
        pytest.param(50_000, tuning.CAPACITY_HEADROOM * 50_000, id="headroom over the demand"),
        pytest.param(50_001, tuning.CAPACITY_HEADROOM * 50_000 + ROUND_UNITS, id="rounded up"),
        pytest.param(QUOTA / 2, tuning.CAPACITY_HEADROOM * QUOTA, id="never less than the present quota"),
        pytest.param(100 * QUOTA, tuning.MOST_QUOTA_FACTOR * QUOTA, id="never outlandish"),
    ],
)
def test_a_request_for_table_quota_has_headroom_within_reason(units, asked):
    request = increase_for(TABLE, WRITES, units, Cause.TABLE_QUOTA, Motive.THROTTLE)

    assert request == build.change(WRITES.setting(SettingKind.TABLE_QUOTA), QUOTA, asked)


def test_a_request_for_account_quota_comes_on_top_of_what_the_account_has():
    request = increase_for(TABLE, WRITES, 10_000, Cause.ACCOUNT_QUOTA, Motive.THROTTLE)

    asked = tuning.CAPACITY_HEADROOM * (ACCOUNT_QUOTA + 10_000)
    assert request == build.change(WRITES.setting(SettingKind.ACCOUNT_QUOTA), ACCOUNT_QUOTA, asked)


def test_a_request_for_an_index_names_no_index_since_all_share_one_quota():
    request = increase_for(TABLE, INDEX_READS, 50_000, None, Motive.PEAK)

    assert (request.setting, request.motive) == (READS.setting(SettingKind.TABLE_QUOTA), Motive.PEAK)

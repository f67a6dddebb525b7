"""The guard's share of the account's quota of provisioned capacity."""

import pytest

from tests.core import builders as build
from tests.core.builders import INDEX_WRITES, NOW, READS, WRITES
from throttle_guard.core import tuning
from throttle_guard.core.cost import quotas
from throttle_guard.core.model.account import AccountState, Claim, ProvisionedTotal
from throttle_guard.core.model.change import Motive
from throttle_guard.core.model.table import MODE, Direction, Mode, SettingKind

QUOTA, TABLE_UNITS, INDEX_UNITS = 50_000, 1000, 300
OWN_UNITS = TABLE_UNITS + INDEX_UNITS
SHARE_UNITS = tuning.ACCOUNT_QUOTA_SHARE * QUOTA
TABLE = build.provisioned(
    {
        WRITES: {"capacity": TABLE_UNITS, "account_quota": QUOTA},
        INDEX_WRITES: {"capacity": INDEX_UNITS, "min": 10, "max": 5000},
    }
)


def total_of(write_units, excluded_table=None):
    return ProvisionedTotal({Direction.READ: 0, Direction.WRITE: write_units}, NOW, excluded_table)


def room(total, **fields):
    return quotas.room(build.snapshot(TABLE, provisioned_total=total, **fields), TABLE, Direction.WRITE)


def test_the_room_is_unknown_without_the_accounts_total():
    assert room(None) is None


def test_an_exact_count_of_the_other_tables_is_added_to_this_tables_capacity():
    assert room(total_of(20_000, TABLE.name)) == SHARE_UNITS - 20_000 - OWN_UNITS


@pytest.mark.parametrize(("estimate", "used"), [(20_000, 20_000), (OWN_UNITS - 1, OWN_UNITS), (QUOTA, QUOTA)])
def test_an_estimate_already_includes_this_table_and_is_never_taken_as_less_than_it(estimate, used):
    assert room(total_of(estimate)) == SHARE_UNITS - used


def test_another_tables_fresh_raise_takes_room_before_it_can_be_measured():
    account = AccountState(claims=[Claim(table="users", at=NOW, units={Direction.WRITE: 7000})])

    assert room(total_of(20_000), account=account) == room(total_of(20_000)) - 7000


@pytest.mark.parametrize(
    ("change", "write_units"),
    [
        (build.change(WRITES.setting(SettingKind.CAPACITY), TABLE_UNITS, 4000), 4000 - TABLE_UNITS),
        (build.change(INDEX_WRITES.setting(SettingKind.SCALING_MIN), 10, 4000), 4000 - INDEX_UNITS),
        (build.change(INDEX_WRITES.setting(SettingKind.SCALING_MAX), 5000, 9000), 0),
        (build.change(WRITES.setting(SettingKind.CAPACITY), TABLE_UNITS, 5, Motive.QUIET), 0),
        (build.change(MODE, Mode.PROVISIONED, Mode.ON_DEMAND), 0),
    ],
)
def test_a_change_claims_only_the_capacity_that_it_adds(change, write_units):
    assert quotas.added_units(TABLE, [change]) == {Direction.READ: 0, Direction.WRITE: write_units}


def test_a_return_from_on_demand_claims_all_of_its_capacity():
    changes = [
        build.change(MODE, Mode.ON_DEMAND, Mode.PROVISIONED, Motive.QUIET),
        build.change(READS.setting(SettingKind.CAPACITY), 0, 70, Motive.QUIET),
        build.change(WRITES.setting(SettingKind.CAPACITY), 0, 30, Motive.QUIET),
    ]

    assert quotas.added_units(build.on_demand(), changes) == {Direction.READ: 70, Direction.WRITE: 30}

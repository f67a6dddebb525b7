"""The guard's share of the account's quota of provisioned capacity, and how much more it asks for."""

import pytest

from tests.core import builders as build
from tests.core import plan_builders as given
from tests.core.builders import INDEX_READS, INDEX_WRITES, NOW, READS, WRITES
from throttle_guard.core import tuning
from throttle_guard.core.cost import quotas
from throttle_guard.core.model.account import AccountState, Claim, ProvisionedTotal
from throttle_guard.core.model.change import Cause, Motive
from throttle_guard.core.model.table import MODE, Direction, Mode, SettingKind
from throttle_guard.core.views import TableViews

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


def room(total, table=TABLE, state=None, **fields):
    views = TableViews(table, state or build.state(table))
    return quotas.room(build.snapshot(table, provisioned_total=total, **fields), views, Direction.WRITE)


def test_the_room_is_unknown_without_the_accounts_total():
    assert room(None) is None


def test_an_exact_count_of_the_other_tables_is_added_to_this_tables_capacity():
    assert room(total_of(20_000, TABLE.name)) == pytest.approx(SHARE_UNITS - 20_000 - OWN_UNITS)


@pytest.mark.parametrize(("estimate", "used"), [(20_000, 20_000), (OWN_UNITS - 1, OWN_UNITS)])
def test_an_estimate_already_includes_this_table_and_is_never_taken_as_less_than_it(estimate, used):
    assert room(total_of(estimate)) == pytest.approx(SHARE_UNITS - used)


def beside_others(table, free_units):
    """The total of an account of 80,000 that has `free_units` left beside `table`."""
    return total_of(80_000 - table.committed_units(Direction.WRITE) - free_units, table.name)


@pytest.mark.parametrize(
    "side", [{"capacity": 1000}, given.scaled(5, 1000, capacity=1000)], ids=["fixed", "scaled out by its owner"]
)
def test_in_an_account_above_the_guards_share_a_small_raise_takes_a_small_part_of_what_is_free(side):
    table = build.provisioned({WRITES: side})

    assert room(beside_others(table, 12_000), table) == pytest.approx(0.05 * 12_000)


def test_small_raises_do_not_add_up_to_a_large_one():
    owners = build.provisioned({WRITES: {"capacity": 1000}})
    table, state = given.raised(owners, {given.capacity(WRITES): 1400})

    assert room(beside_others(owners, 12_000), table, state) == pytest.approx(0.05 * 12_000 - 400)


def test_another_tables_fresh_raise_takes_room_before_it_can_be_measured():
    account = AccountState(claims=[Claim(table="users", at=NOW, units={Direction.WRITE: 7000})])

    assert room(total_of(20_000), account=account) == pytest.approx(room(total_of(20_000)) - 7000)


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


@pytest.mark.parametrize(
    ("units", "asked"),
    [
        pytest.param(50_000, 75_000, id="headroom over the demand"),
        pytest.param(50_001, 76_000, id="rounded up"),
        pytest.param(20_000, 60_000, id="never less than the present quota"),
        pytest.param(4_000_000, 160_000, id="never outlandish"),
    ],
)
def test_a_request_for_table_quota_has_headroom_within_reason_and_names_no_index(units, asked):
    request = quotas.increase_for(TABLE, INDEX_READS, units, Cause.TABLE_QUOTA, Motive.THROTTLE)

    assert request == build.change(READS.setting(SettingKind.TABLE_QUOTA), 40_000, asked)


def test_a_request_for_account_quota_comes_on_top_of_what_the_account_has():
    request = quotas.increase_for(TABLE, WRITES, 10_000, Cause.ACCOUNT_QUOTA, Motive.THROTTLE)

    assert request == build.change(WRITES.setting(SettingKind.ACCOUNT_QUOTA), QUOTA, 1.5 * (QUOTA + 10_000))


@pytest.mark.parametrize(("quota", "expected"), [(80_000, [5000, 3000]), (5000, [3000, 2000]), (1500, [1000, 1000])])
def test_a_table_returns_from_on_demand_with_no_more_than_the_quota_leaves(quota, expected):
    table = build.on_demand({WRITES: {"account_quota": quota}, INDEX_WRITES: {}})
    wanted = {WRITES: 5000, INDEX_WRITES: 3000}

    assert list(quotas.fitted(build.snapshot(table), wanted, dict.fromkeys(wanted, 1000)).values()) == expected

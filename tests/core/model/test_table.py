"""A table's sides, settings and limits."""

import pytest

from tests.core import builders as build
from tests.core.builders import INDEX_READS, INDEX_WRITES, NOW, READS, WRITES
from throttle_guard.core.durations import DAY, HOUR
from throttle_guard.core.model.table import (
    INITIAL_WARM_UNITS,
    MODE,
    PARTITION_UNITS,
    Direction,
    Insights,
    Mode,
    Setting,
    SettingKind,
    Table,
    is_lower,
    next_switch_at,
)
from throttle_guard_cli.first_limit import first_limit

QUOTA = 40_000
WARM = INITIAL_WARM_UNITS[Direction.WRITE]
MAXIMUM = WRITES.setting(SettingKind.ON_DEMAND_MAX)
INDEX_MAXIMUM = INDEX_WRITES.setting(SettingKind.ON_DEMAND_MAX)
SCALED = {"capacity": 100, "min": 10, "max": 1000}


def test_a_side_is_named_by_its_direction_and_its_index():
    assert (str(WRITES), str(INDEX_READS)) == ("writes", "reads on index by-status")


def test_a_settings_public_key_has_its_direction_if_it_has_one():
    assert (MAXIMUM.key, INDEX_MAXIMUM.key, MODE.key) == ("write.maximum", "write.maximum", "mode")


@pytest.mark.parametrize("side", [READS, INDEX_WRITES])
def test_a_setting_leads_back_to_its_side(side):
    assert side.setting(SettingKind.CAPACITY).side == side


def test_only_the_on_demand_maximum_of_an_index_is_an_index_maximum():
    assert INDEX_MAXIMUM.is_index_maximum
    assert not MAXIMUM.is_index_maximum
    assert not INDEX_WRITES.setting(SettingKind.CAPACITY).is_index_maximum


def test_a_deleted_table_has_no_settings_and_no_groups():
    deleted = Table("orders")

    assert build.on_demand().exists
    assert not deleted.exists
    assert not deleted.has(MODE)
    assert deleted.groups == []


def test_a_table_has_the_settings_of_its_present_indexes_only():
    assert build.on_demand().has(MODE)
    assert not build.on_demand().has(INDEX_MAXIMUM)
    assert build.on_demand({INDEX_WRITES: {}}).has(INDEX_MAXIMUM)


def test_a_write_needs_the_table_and_every_index_but_a_read_stands_alone():
    table = build.on_demand({INDEX_WRITES: {}})

    assert table.group_of(WRITES) == table.group_of(INDEX_WRITES) == [WRITES, INDEX_WRITES]
    assert table.group_of(INDEX_READS) == [INDEX_READS]
    assert table.groups == [[READS], [INDEX_READS], [WRITES, INDEX_WRITES]]


@pytest.mark.parametrize(
    ("table", "limit", "ceiling"),
    [
        (build.on_demand({WRITES: {"maximum": 500}}), 500, 500),
        (build.on_demand({WRITES: {"quota": QUOTA}}), QUOTA, QUOTA),
        (build.provisioned({WRITES: {"capacity": 100}}), 100, 100),
        (build.provisioned({WRITES: SCALED}), SCALED["capacity"], SCALED["max"]),
    ],
)
def test_the_limit_throttles_now_and_the_ceiling_once_auto_scaling_has_caught_up(table, limit, ceiling):
    assert (table.limit(WRITES), table.ceiling(WRITES)) == (limit, ceiling)


@pytest.mark.parametrize("side", [READS, WRITES])
@pytest.mark.parametrize(("extra_units", "partitions"), [(-1, 4), (0, 4), (1, 5)])
def test_warm_throughput_is_rounded_up_to_whole_partitions(side, extra_units, partitions):
    units = PARTITION_UNITS[side.direction]
    table = build.on_demand({side: {"warm": 4 * units + extra_units}})

    assert table.partition_limit(side) == partitions * units


@pytest.mark.parametrize(
    ("make", "fields", "first"),
    [
        (build.on_demand, {"maximum": WARM - 1}, (SettingKind.ON_DEMAND_MAX, WARM - 1)),
        (build.on_demand, {"maximum": WARM + 1}, (SettingKind.WARM, WARM)),
        (build.on_demand, {}, (SettingKind.WARM, WARM)),
        (build.on_demand, {"warm": 0}, (SettingKind.TABLE_QUOTA, QUOTA)),
        (build.on_demand, {"warm": 2 * QUOTA}, (SettingKind.TABLE_QUOTA, QUOTA)),
        (build.on_demand, {"warm": 2 * QUOTA, "maximum": QUOTA + 1}, (SettingKind.TABLE_QUOTA, QUOTA)),
        (build.provisioned, {"capacity": 2 * WARM}, (SettingKind.CAPACITY, 2 * WARM)),
        (build.provisioned, SCALED, (SettingKind.SCALING_MAX, SCALED["max"])),
        (build.provisioned, SCALED | {"has_policy": False}, (SettingKind.CAPACITY, SCALED["capacity"])),
        (build.provisioned, SCALED | {"max": QUOTA + 1}, (SettingKind.TABLE_QUOTA, QUOTA)),
    ],
)
def test_a_growing_load_meets_the_lowest_of_the_limits_first(make, fields, first):
    assert first_limit(make({WRITES: {"quota": QUOTA} | fields}), WRITES) == first


def test_a_table_takes_the_coming_capacity_of_all_its_indexes_from_the_accounts_quota():
    sides = {READS: {"capacity": 7}, WRITES: {"capacity": 100}, INDEX_WRITES: SCALED | {"min": 300}}

    assert build.provisioned(sides).committed_units(Direction.WRITE) == 100 + 300


def test_an_on_demand_table_takes_nothing_from_the_quota_even_if_it_kept_its_scaling_target():
    assert build.on_demand({WRITES: {"min": 10, "max": 100}}).committed_units(Direction.WRITE) == 0


def test_other_values_make_a_new_table_and_leave_the_rest_as_it_was():
    table = build.provisioned({WRITES: {"capacity": 100}})

    changed = table.with_values({MODE: Mode.ON_DEMAND, MAXIMUM: 500, WRITES.setting(SettingKind.CAPACITY): 0})

    assert changed == build.on_demand({READS: table.sides[READS]._asdict(), WRITES: {"maximum": 500}})
    assert table == build.provisioned({WRITES: {"capacity": 100}})


def test_values_of_a_dropped_index_and_of_contributor_insights_change_no_throughput():
    table = build.provisioned()

    assert table.with_values({INDEX_MAXIMUM: 500, Setting(SettingKind.INSIGHTS): Insights.ALL_KEYS}) == table


@pytest.mark.parametrize(("less", "more"), [(499, 500), (500, None), (Mode.PROVISIONED, Mode.ON_DEMAND)])
def test_a_value_is_lower_if_it_admits_less_traffic(less, more):
    assert is_lower(less, more)
    assert not is_lower(more, less)
    assert not is_lower(less, less)
    assert not is_lower(more, more)


def test_no_mode_of_contributor_insights_is_lower_than_another():
    assert not is_lower(Insights.OFF, Insights.THROTTLED_KEYS)


@pytest.mark.parametrize(("allowed", "switch_at"), [(1, NOW + DAY), (2, NOW - HOUR + DAY), (3, 0)])
def test_the_next_switch_waits_until_an_earlier_one_is_a_day_old(allowed, switch_at):
    assert next_switch_at([NOW - HOUR, NOW], allowed) == switch_at

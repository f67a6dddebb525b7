"""How each kind of setting is read, known to be busy, confirmed and priced."""

import pytest

from tests.core import builders as build
from tests.core.builders import INDEX_READS, INDEX_WRITES, NOW, READS, WRITES
from throttle_guard.core import settings
from throttle_guard.core.config import Prices
from throttle_guard.core.durations import DAY, HOUR
from throttle_guard.core.model.table import MODE, Insights, Mode, Setting, SettingKind
from throttle_guard.core.settings.mode import next_switch_at

CAPACITY, WARM = WRITES.setting(SettingKind.CAPACITY), WRITES.setting(SettingKind.WARM)
VALUES = {"capacity": 1, "maximum": 2, "min": 3, "max": 4, "warm": 5, "quota": 6, "account_quota": 7}
PRICES = Prices(read_prewarm_unit=0.25, write_prewarm_unit=2)


def test_every_kind_of_setting_has_rules():
    assert [settings.rules_for(Setting(kind)).kind for kind in SettingKind] == list(SettingKind)


def test_only_warm_throughput_and_quota_requests_cannot_be_undone():
    for_good = {kind for kind, rules in settings.RULES.items() if not rules.is_reversible}

    assert for_good == {SettingKind.WARM, SettingKind.TABLE_QUOTA, SettingKind.ACCOUNT_QUOTA}


@pytest.mark.parametrize(("kind", "value"), VALUES.items())
def test_a_throughput_setting_is_read_from_its_own_side(kind, value):
    table = build.provisioned({INDEX_WRITES: VALUES})

    assert settings.read(table, INDEX_WRITES.setting(SettingKind(kind))) == value


def test_the_mode_is_read_from_the_table():
    assert settings.read(build.provisioned(), MODE) == Mode.PROVISIONED


def test_contributor_insights_is_read_for_each_index_and_is_none_where_it_was_not_read():
    table = build.on_demand({INDEX_READS: {}}, insights={INDEX_READS.index: Insights.ALL_KEYS})

    assert settings.read(table, Setting(SettingKind.INSIGHTS, INDEX_READS.index)) == Insights.ALL_KEYS
    assert settings.read(table, Setting(SettingKind.INSIGHTS)) is None


@pytest.mark.parametrize(
    ("flag", "busy_kinds"),
    [("is_updating", {SettingKind.CAPACITY, SettingKind.ON_DEMAND_MAX}), ("is_warming", {SettingKind.WARM})],
)
def test_work_on_an_index_keeps_only_its_own_settings_busy(flag, busy_kinds):
    table = build.provisioned({INDEX_WRITES: {flag: True}})

    assert {kind for kind in VALUES if settings.is_busy(table, INDEX_WRITES.setting(kind))} == busy_kinds
    assert not any(settings.is_busy(table, WRITES.setting(kind)) for kind in VALUES)


def test_the_mode_is_busy_while_any_index_is_updating():
    assert settings.is_busy(build.provisioned({INDEX_READS: {"is_updating": True}}), MODE)
    assert not settings.is_busy(build.provisioned({INDEX_READS: {}}), MODE)


@pytest.mark.parametrize(
    ("setting", "live", "has_landed"),
    [
        (CAPACITY, 7999, False),
        (CAPACITY, 8000, True),
        (CAPACITY, 8001, False),
        (WARM, 7999, False),
        (WARM, 8000, True),
        (WARM, 8001, True),
    ],
)
def test_only_the_exact_value_proves_a_change_except_that_warm_throughput_may_be_higher(setting, live, has_landed):
    assert settings.rules_for(setting).shows(live, 8000) is has_landed


@pytest.mark.parametrize(
    ("setting", "unit_usd"),
    [(READS.setting(SettingKind.WARM), PRICES.read_prewarm_unit), (WARM, PRICES.write_prewarm_unit), (CAPACITY, 0)],
)
def test_only_a_prewarm_has_a_one_off_charge_and_only_for_the_added_units(setting, unit_usd):
    assert (
        settings.rules_for(setting).one_off_usd(PRICES, build.on_demand(), setting, 4000, 9000)
        == (9000 - 4000) * unit_usd
    )


@pytest.mark.parametrize(
    ("allowed", "switch_at"), [(1, NOW + DAY), (2, NOW - HOUR + DAY), (3, NOW - 2 * HOUR + DAY), (4, 0)]
)
def test_the_next_switch_waits_until_an_earlier_one_is_a_day_old(allowed, switch_at):
    assert next_switch_at([NOW - 2 * HOUR, NOW - HOUR, NOW], allowed) == switch_at

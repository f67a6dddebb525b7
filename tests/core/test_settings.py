"""How each kind of setting is read, and known to be busy."""

import pytest

from tests.core import builders as build
from tests.core.builders import INDEX_READS, INDEX_WRITES, WRITES
from throttle_guard.core import settings
from throttle_guard.core.model.table import MODE, Insights, Mode, Setting, SettingKind

VALUES = {"capacity": 1, "maximum": 2, "min": 3, "max": 4, "warm": 5, "quota": 6, "account_quota": 7}


def test_every_kind_of_setting_has_rules():
    assert set(settings.RULES) == set(SettingKind)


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

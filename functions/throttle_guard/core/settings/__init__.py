"""A module for each kind of setting: how it is read, batched, priced and restored."""

from throttle_guard.core.model.table import Setting, SettingKind, Table, Value
from throttle_guard.core.settings import capacity, insights, mode, on_demand_max, quota, scaling_bounds, warm
from throttle_guard.core.settings.rules import SettingRules

RULES: dict[SettingKind, SettingRules] = {
    each.kind: each
    for each in (
        on_demand_max.OnDemandMax(),
        capacity.Capacity(),
        scaling_bounds.ScalingMin(),
        scaling_bounds.ScalingMax(),
        warm.Warm(),
        quota.TableQuota(),
        quota.AccountQuota(),
        mode.CapacityMode(),
        insights.ContributorInsights(),
    )
}


def rules_for(setting: Setting) -> SettingRules:
    return RULES[setting.kind]


def read(table: Table, setting: Setting) -> Value:
    return rules_for(setting).read(table, setting)


def is_busy(table: Table, setting: Setting) -> bool:
    return rules_for(setting).is_busy(table, setting)

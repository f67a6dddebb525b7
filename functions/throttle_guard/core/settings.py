"""What the guard has to know about each kind of setting. `cost/pricing.py` says what a limit costs."""

from dataclasses import dataclass
from enum import Enum, auto

from throttle_guard.core.model.change import Change, Motive
from throttle_guard.core.model.table import Direction, Setting, SettingKind, Table, Value


class Api(Enum):
    """The AWS call that changes a setting. The guard's IAM grants follow from this."""

    UPDATE_TABLE = auto()
    REGISTER_SCALABLE_TARGET = auto()
    REQUEST_QUOTA_INCREASE = auto()
    UPDATE_CONTRIBUTOR_INSIGHTS = auto()


@dataclass(frozen=True)
class SettingRules:
    label: str  # for people; {} stands for "read" or "write"
    api: Api = Api.UPDATE_TABLE
    is_free: bool = False  # whether it is outside the budgets; such a setting brings no quick relief either
    is_reversible: bool = True
    is_set_by_a_switch: bool = False  # whether a switch of capacity mode sets it too


RULES = {
    SettingKind.ON_DEMAND_MAX: SettingRules("on-demand {} maximum", is_set_by_a_switch=True),
    SettingKind.CAPACITY: SettingRules("{} capacity", is_set_by_a_switch=True),
    SettingKind.SCALING_MIN: SettingRules("auto scaling {} minimum", Api.REGISTER_SCALABLE_TARGET),
    SettingKind.SCALING_MAX: SettingRules("auto scaling {} maximum", Api.REGISTER_SCALABLE_TARGET),
    SettingKind.WARM: SettingRules("warm {} throughput", is_reversible=False),
    SettingKind.TABLE_QUOTA: SettingRules(
        "per-table {} quota", Api.REQUEST_QUOTA_INCREASE, is_free=True, is_reversible=False
    ),
    SettingKind.ACCOUNT_QUOTA: SettingRules(
        "account {} quota", Api.REQUEST_QUOTA_INCREASE, is_free=True, is_reversible=False
    ),
    SettingKind.MODE: SettingRules("capacity mode", is_set_by_a_switch=True),
    SettingKind.INSIGHTS: SettingRules("Contributor Insights mode", Api.UPDATE_CONTRIBUTOR_INSIGHTS, is_free=True),
}


def rules_for(setting: Setting) -> SettingRules:
    return RULES[setting.kind]


def read(table: Table, setting: Setting) -> Value:
    """None for a setting that is absent, and for a Contributor Insights mode that was not read."""
    if setting.kind == SettingKind.MODE:
        return table.mode
    if setting.kind == SettingKind.INSIGHTS:
        return table.insights.get(setting.index)
    value: Value = getattr(table.sides[setting.side], setting.kind)
    return value


def change(table: Table, setting: Setting, new: Value, motive: Motive, reason: str = "", usd: float = 0) -> Change:
    """From the value that `table` has. `usd` is a one-off charge."""
    return Change(setting=setting, old=read(table, setting), new=new, motive=motive, reason=reason, one_off_usd=usd)


def is_busy(table: Table, setting: Setting) -> bool:
    """Whether DynamoDB is still working on a change, and so may show an old value or refuse a new one."""
    match setting.kind:
        case SettingKind.MODE:
            return any(throughput.is_updating for throughput in table.sides.values())
        case SettingKind.CAPACITY:
            return table.sides[setting.side].is_updating
        case SettingKind.ON_DEMAND_MAX:
            return table.sides[setting.side].is_updating or any(each.status == "UPDATING" for each in table.replicas)
        case SettingKind.WARM:
            return table.sides[setting.side].is_warming
        case _:
            return False


def sent_with(setting: Setting) -> list[Setting]:
    """Every setting that a call for `setting` writes: ProvisionedThroughput always carries both directions."""
    if setting.kind == SettingKind.CAPACITY:
        return [setting._replace(direction=direction) for direction in Direction]
    return [setting]

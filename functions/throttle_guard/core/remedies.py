"""Which causes each remedy can help with, and which settings it changes."""

from throttle_guard.core import settings
from throttle_guard.core.config import RemedyName
from throttle_guard.core.model.change import Cause
from throttle_guard.core.model.table import SCALING_BOUNDS, SettingKind, Table

CAUSES = {
    RemedyName.RAISE_MAXIMUM: {Cause.ON_DEMAND_MAXIMUM},
    RemedyName.RAISE_CAPACITY: {
        Cause.PROVISIONED_CAPACITY,
        Cause.AUTO_SCALING_LAG,
        Cause.AUTO_SCALING_MAXIMUM,
        Cause.MICRO_BURST,
        Cause.COLD_PARTITIONS,
    },
    RemedyName.PREWARM: {Cause.COLD_PARTITIONS},
    RemedyName.SWITCH_MODE: {Cause.AUTO_SCALING_LAG, Cause.MICRO_BURST},
    RemedyName.REQUEST_QUOTA: {Cause.TABLE_QUOTA, Cause.ACCOUNT_QUOTA},
    RemedyName.FIND_HOT_KEYS: {Cause.HOT_KEY},
}
SETS = {
    RemedyName.RAISE_MAXIMUM: {SettingKind.ON_DEMAND_MAX},
    RemedyName.RAISE_CAPACITY: {SettingKind.CAPACITY, *SCALING_BOUNDS},
    RemedyName.PREWARM: {SettingKind.WARM},
    RemedyName.SWITCH_MODE: {SettingKind.MODE, SettingKind.ON_DEMAND_MAX, SettingKind.CAPACITY},
    RemedyName.REQUEST_QUOTA: {SettingKind.TABLE_QUOTA, SettingKind.ACCOUNT_QUOTA},
    RemedyName.FIND_HOT_KEYS: {SettingKind.INSIGHTS},
}
FREE = frozenset(name for name, kinds in SETS.items() if all(settings.RULES[kind].is_free for kind in kinds))
# These take effect within a minute or two, and can be undone.
RAISES = frozenset({RemedyName.RAISE_MAXIMUM, RemedyName.RAISE_CAPACITY})


def for_cause(cause: Cause) -> frozenset[RemedyName]:
    return frozenset(name for name, causes in CAUSES.items() if cause in causes)


def for_limits(table: Table) -> RemedyName:
    """The remedy that raises a limit in the table's mode."""
    return RemedyName.RAISE_MAXIMUM if table.on_demand else RemedyName.RAISE_CAPACITY


def apis(remedy: RemedyName) -> set[settings.Api]:
    """The calls that `remedy` needs the right to make."""
    return {settings.RULES[kind].api for kind in SETS[remedy]}

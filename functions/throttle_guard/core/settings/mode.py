"""The capacity mode: provisioned, or on-demand. `core/switch_back.py` decides when and how it is restored.

https://docs.aws.amazon.com/amazondynamodb/latest/developerguide/bp-switching-capacity-modes.html
"""

from collections.abc import Sequence

from throttle_guard.core.durations import DAY
from throttle_guard.core.model.table import Setting, SettingKind, Table, Value
from throttle_guard.core.settings.rules import SettingRules


class CapacityMode(SettingRules):
    kind = SettingKind.MODE
    label = "capacity mode"
    is_set_by_a_switch = True

    def read(self, table: Table, setting: Setting) -> Value:
        return table.mode

    def is_busy(self, table: Table, setting: Setting) -> bool:
        return any(throughput.is_updating for throughput in table.sides.values())


def next_switch_at(switches: Sequence[float], allowed_per_day: int) -> float:
    """When another switch to on-demand fits into 24 hours, after these `switches`; 0 if one always did."""
    return switches[-allowed_per_day] + DAY if len(switches) >= allowed_per_day else 0

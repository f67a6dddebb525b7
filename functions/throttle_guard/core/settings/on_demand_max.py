"""The maximum throughput of an on-demand table or index.

https://docs.aws.amazon.com/amazondynamodb/latest/developerguide/on-demand-capacity-mode-max-throughput.html
"""

from throttle_guard.core.model.table import Setting, SettingKind, Table
from throttle_guard.core.settings.rules import SettingRules


class OnDemandMax(SettingRules):
    kind = SettingKind.ON_DEMAND_MAX
    label = "on-demand {} maximum"
    is_limit = True
    is_set_by_a_switch = True

    def is_busy(self, table: Table, setting: Setting) -> bool:
        return table.sides[setting.side].is_updating or any(each.status == "UPDATING" for each in table.replicas)

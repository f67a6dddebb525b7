"""Warm throughput: what a table's partitions can serve at once. It never falls, and raising it is charged once.

https://docs.aws.amazon.com/amazondynamodb/latest/developerguide/warm-throughput.html
"""

from throttle_guard.core.config import Prices
from throttle_guard.core.model.table import Direction, Setting, SettingKind, Table, Value, is_lower
from throttle_guard.core.settings.rules import SettingRules


class Warm(SettingRules):
    kind = SettingKind.WARM
    label = "warm {} throughput"
    is_reversible = False

    def is_busy(self, table: Table, setting: Setting) -> bool:
        return table.sides[setting.side].is_warming

    def shows(self, live: Value, asked: Value) -> bool:
        """Warm throughput also grows by itself, so a higher value proves the change too."""
        return live == asked or is_lower(asked, live)

    def one_off_usd(self, prices: Prices, table: Table, setting: Setting, old: Value, new: Value) -> float:
        assert isinstance(old, int)
        assert isinstance(new, int)
        unit_usd = prices.read_prewarm_unit if setting.direction == Direction.READ else prices.write_prewarm_unit
        return (new - old) * unit_usd * table.region_count

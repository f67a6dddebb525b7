"""The most that a drill can cost, which it states before it asks."""

import math

from throttle_guard.core.config import Config
from throttle_guard.core.cost.pricing import unit_hour_usd
from throttle_guard.core.durations import HOUR
from throttle_guard.core.model.table import Direction, Mode, Table
from throttle_guard.core.tuning import MAXIMUM_HEADROOM
from throttle_guard_cli.drill.plan import ALLOWANCE_UNITS, MOST_DEMAND_UNITS, PROBE_RAISED_UNITS

CLOUDWATCH_USD = 0.06  # 6,000 metrics read. The probe reads 84 a minute, and the links up to 32


def most_usd(config: Config) -> float:
    usd = CLOUDWATCH_USD
    for direction in Direction:
        capacity_usd = unit_hour_usd(config.prices, Table(""), direction, Mode.PROVISIONED)
        request_unit_usd = unit_hour_usd(config.prices, Table(""), direction, Mode.ON_DEMAND) / HOUR
        # A whole hour of the provisioned table and its index, raised for the highest load, and of the probe's table.
        usd += (2 * MAXIMUM_HEADROOM * MOST_DEMAND_UNITS + PROBE_RAISED_UNITS) * capacity_usd
        # Both tables' allowances, since the guard may switch the provisioned one. A write is charged on the index too.
        usd += 2 * ALLOWANCE_UNITS * (2 if direction == Direction.WRITE else 1) * request_unit_usd
    return math.ceil(100 * usd) / 100

"""Prices a table's recorded load, as provisioned and on demand."""

from dataclasses import replace
from statistics import fmean

from throttle_guard.core import tuning
from throttle_guard.core.config import Prices
from throttle_guard.core.cost import pricing
from throttle_guard.core.model.table import Mode, Table
from throttle_guard.core.model.usage import Usage


def usd_per_hour(prices: Prices, table: Table, usage: Usage, since: float = 0) -> float:
    """What `table`'s settings would have cost, on average, for the demand from `since` on."""
    usd = 0.0
    for side, throughput in table.sides.items():
        if units := [minute.demand for minute in usage.between(side, since)]:
            paid_units = units if table.on_demand else throughput.capacities_for(units)
            usd += fmean(paid_units) * pricing.unit_hour_usd(prices, table, side.direction, table.mode)
    return usd


def in_both_modes(prices: Prices, provisioned: Table, usage: Usage) -> tuple[float, float]:
    """Dollars an hour with these settings, and on demand."""
    on_demand = replace(provisioned, mode=Mode.ON_DEMAND)
    return usd_per_hour(prices, provisioned, usage), usd_per_hour(prices, on_demand, usage)


def is_on_demand_cheaper(prices: Prices, provisioned: Table, usage: Usage) -> bool:
    provisioned_usd, on_demand_usd = in_both_modes(prices, provisioned, usage)
    return on_demand_usd < tuning.CLEARLY_CHEAPER_SHARE * provisioned_usd

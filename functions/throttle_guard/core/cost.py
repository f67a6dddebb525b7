"""Prices throughput. Extra cost is always measured against what the owner's settings would have cost."""

from collections.abc import Mapping

from throttle_guard.core.config import Prices
from throttle_guard.core.table import HOUR, Direction, Mode, Side, Table


def unit_hour_usd(prices: Prices, table: Table, direction: Direction, mode: Mode) -> float:
    """The price of one unit a second, for an hour."""
    is_read = direction == Direction.READ
    if mode == Mode.ON_DEMAND:
        price = (prices.read_per_million if is_read else prices.write_per_million) * HOUR / 1e6
    else:
        price = prices.read_unit_hour if is_read else prices.write_unit_hour
    return price * (prices.infrequent_access_factor if table.is_infrequent_access else 1)


def prewarm_usd(prices: Prices, direction: Direction, units: float) -> float:
    return units * (prices.read_prewarm_unit if direction == Direction.READ else prices.write_prewarm_unit)


def usd_per_hour(prices: Prices, table: Table, use: Mapping[Side, float]) -> float:
    """What the sides in `use` cost while they serve those units a second."""
    return sum(
        (units if table.on_demand else table.sides[side].capacity_for(units))
        * unit_hour_usd(prices, table, side.direction, table.mode)
        for side, units in use.items()
    )


def metered_extra(
    prices: Prices, ours: Table, owners: Table, use: Mapping[Side, float], lowest_use: Mapping[Side, float]
) -> float:
    """Extra dollars an hour at `use`. Auto scaling climbs slowly, so it is credited with only `lowest_use`."""
    extra = 0.0
    for group in ours.groups:
        if _is_owners(ours, owners, group):
            continue
        admitted = min(1, *(owners.ceiling(side) / max(use[side], 1) for side in group))
        served = {side: use[side] * admitted for side in group}
        if not owners.on_demand:
            served = {side: min(units, lowest_use[side]) for side, units in served.items()}
        extra += usd_per_hour(prices, ours, {side: use[side] for side in group}) - usd_per_hour(prices, owners, served)
    return max(0, extra)


def worst_extra(prices: Prices, ours: Table, owners: Table) -> float:
    """Extra dollars an hour, were all that `ours` admits used. A write is priced on the table and every index."""
    extra = 0.0
    for group in ours.groups:
        if _is_owners(ours, owners, group):
            continue
        price = unit_hour_usd(prices, ours, group[0].direction, ours.mode)
        if ours.mode != owners.mode:
            idle = usd_per_hour(prices, owners, dict.fromkeys(group, 0))
            extra += ours.ceiling(group[0]) * len(group) * price - idle
        elif ours.on_demand:
            extra += max(ours.ceiling(side) - owners.ceiling(side) for side in group) * len(group) * price
        else:
            extra += _extra_capacity(ours, owners, group) * price
    return max(0, extra)


def _is_owners(ours: Table, owners: Table, group: list[Side]) -> bool:
    if ours.mode != owners.mode:  # an owner who sets a maximum after the guard's switch has chosen what it admits
        return ours.sides[group[0]].maximum == owners.sides[group[0]].maximum is not None
    return all(ours.sides[side] == owners.sides[side] for side in group)


def _extra_capacity(ours: Table, owners: Table, group: list[Side]) -> float:
    """The most capacity that `ours` comes to above the owner's. No raise lowers it, so every step of a plan fits."""
    admitted = max(ours.ceiling(side) - owners.ceiling(side) for side in group)
    extra = 0.0
    for side in group:
        least = owners.sides[side].floor
        # Writes that the owner's settings would never have admitted make every auto-scaled side scale out.
        scaled_out = min(admitted / ours.sides[side].target, ours.ceiling(side) - least)
        extra += max(ours.sides[side].floor - least, scaled_out)
    return extra

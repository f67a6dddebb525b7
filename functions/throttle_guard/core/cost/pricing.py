"""Prices throughput. Extra cost is always measured against what the owner's settings would have cost.

`guards` is the table with the guard's values, and `owners` is the same table with its owner's.
"""

from collections.abc import Mapping

from throttle_guard.core.config import Prices
from throttle_guard.core.durations import HOUR
from throttle_guard.core.model.table import Direction, Mode, Side, Table

HOURS_IN_A_MONTH = 730

Use = Mapping[Side, float]  # units a second
Shares = Mapping[Side, float]  # an index's write units for each of the table's; 1 for every other side


def unit_hour_usd(prices: Prices, table: Table, direction: Direction, mode: Mode) -> float:
    """The price of one unit a second, for an hour. A write is paid for in every Region of a global table."""
    is_read = direction == Direction.READ
    if mode == Mode.ON_DEMAND:
        usd = (prices.read_per_million if is_read else prices.write_per_million) * HOUR / 1e6
    else:
        usd = prices.read_unit_hour if is_read else prices.write_unit_hour
    if not is_read:
        usd *= table.region_count
    return usd * prices.infrequent_access_factor if table.is_infrequent_access else usd


def usd_per_hour(prices: Prices, table: Table, use: Use) -> float:
    """What the sides in `use` cost while they serve those units a second."""
    usd = 0.0
    for side, units in use.items():
        paid_units = units if table.on_demand else table.sides[side].capacity_for(units)
        usd += paid_units * unit_hour_usd(prices, table, side.direction, table.mode)
    return usd


def extra_at_use(prices: Prices, guards: Table, owners: Table, use: Use, lowest_use: Use) -> float:
    """Extra dollars an hour for the guard's settings at this `use`.

    The owner's settings would have served only what they admit. Auto scaling climbs slowly, so they are taken to have
    paid only for `lowest_use`, the least of the recent past.
    """
    extra_usd = 0.0
    for group in guards.groups:
        if _is_unchanged(guards, owners, group):
            continue
        admitted_share = min(1, *(owners.ceiling(side) / max(use[side], 1) for side in group))
        owners_use = {side: use[side] * admitted_share for side in group}
        if not owners.on_demand:
            owners_use = {side: min(units, lowest_use[side]) for side, units in owners_use.items()}
        guards_usd = usd_per_hour(prices, guards, {side: use[side] for side in group})
        extra_usd += guards_usd - usd_per_hour(prices, owners, owners_use)
    return max(0, extra_usd)


def extra_at_full_use(prices: Prices, guards: Table, owners: Table, shares: Shares) -> float:
    """Extra dollars an hour, were all that the guard's settings admit used. Each index takes its share of a write."""
    extra_usd = 0.0
    for group in guards.groups:
        if _is_unchanged(guards, owners, group):
            continue
        unit_usd = unit_hour_usd(prices, guards, group[0].direction, guards.mode)
        if guards.on_demand and group[0].direction == Direction.READ:
            unit_usd *= guards.region_count  # each Region may read up to the one maximum
        in_group = {side: shares.get(side, 1) for side in group}
        if guards.mode != owners.mode:
            owners_idle_usd = usd_per_hour(prices, owners, dict.fromkeys(group, 0))
            extra_usd += guards.ceiling(group[0]) * sum(in_group.values()) * unit_usd - owners_idle_usd
        elif guards.on_demand:
            extra_usd += _more_admitted(guards, owners, in_group) * sum(in_group.values()) * unit_usd
        else:
            extra_usd += _extra_capacity(guards, owners, in_group) * unit_usd
    return max(0, extra_usd)


def _is_unchanged(guards: Table, owners: Table, group: list[Side]) -> bool:
    if guards.mode != owners.mode:  # an owner who sets a maximum after the guard's switch has chosen what it admits
        maximum = owners.sides[group[0]].maximum
        return maximum is not None and maximum == guards.sides[group[0]].maximum
    return all(guards.sides[side] == owners.sides[side] for side in group)


def _more_admitted(guards: Table, owners: Table, group: Shares) -> float:
    """The most by which any side's ceiling has risen, in the units of the group's first side.

    What the group really admits is its lowest ceiling, but that may not move until the last side is raised. This figure
    puts a price on the first step of a plan too.
    """
    risen = max((guards.ceiling(side) - owners.ceiling(side)) / share for side, share in group.items() if share)
    return min(risen, guards.ceiling(next(iter(group))))


def _extra_capacity(guards: Table, owners: Table, group: Shares) -> float:
    """The most capacity that the guard's settings come to, above the owner's.

    No raise lowers this figure. So if a whole plan fits a budget, every step of it does.
    """
    admitted_units = _more_admitted(guards, owners, group)
    extra_units = 0.0
    for side, share in group.items():
        throughput, owners_least = guards.sides[side], owners.sides[side].least_capacity
        # Writes that the owner's settings would never have admitted make every auto-scaled side scale out.
        scaled_out_units = min(share * admitted_units / throughput.target, throughput.most_capacity - owners_least)
        extra_units += max(throughput.least_capacity - owners_least, scaled_out_units)
    return extra_units

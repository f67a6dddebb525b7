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
    usd *= 1 if is_read else table.region_count
    return usd * prices.infrequent_access_factor if table.is_infrequent_access else usd


def prewarm_usd(prices: Prices, table: Table, side: Side, units: int) -> float:
    """The one-off charge for raising a side's warm throughput to `units`."""
    unit_usd = prices.read_prewarm_unit if side.direction == Direction.READ else prices.write_prewarm_unit
    return max(0, units - table.sides[side].warm) * unit_usd * table.region_count


def usd_per_hour(prices: Prices, table: Table, use: Use) -> float:
    """What the sides in `use` cost while they serve those units a second."""
    paid = use if table.on_demand else {side: table.sides[side].capacity_for(units) for side, units in use.items()}
    return sum(units * unit_hour_usd(prices, table, side.direction, table.mode) for side, units in paid.items())


def extra_at_use(prices: Prices, guards: Table, owners: Table, use: Use) -> float:
    """Extra dollars an hour at this `use`. The owner's auto scaling climbs slowly, so it is taken to stay idle."""
    if owners.on_demand:
        return requests_at_use(prices, guards, owners, use)
    changed = {side: use[side] for group in _changed_groups(guards, owners) for side in group}
    return max(0, usd_per_hour(prices, guards, changed) - usd_per_hour(prices, owners, dict.fromkeys(changed, 0)))


def extra_at_full_use(prices: Prices, guards: Table, owners: Table, shares: Shares) -> float:
    """Extra dollars an hour, were all that the guard's settings admit used. Each index takes its share of a write."""
    if guards.on_demand:
        # A switch frees the owner's capacity, but a reservation is owed whether it is used or not.
        freed_usd = 0 if prices.reserved else usd_per_hour(prices, owners, dict.fromkeys(owners.sides, 0))
        return max(0, requests_at_full_use(prices, guards, owners, shares) - freed_usd)
    return sum(
        _extra_capacity(guards, owners, {side: shares.get(side, 1) for side in group})
        * unit_hour_usd(prices, guards, group[0].direction, Mode.PROVISIONED)
        for group in _changed_groups(guards, owners)
    )


def requests_at_use(prices: Prices, guards: Table, owners: Table, use: Use) -> float:
    """Dollars an hour for the on-demand requests that the owner's settings would not have admitted, or paid for."""
    usd = 0.0
    for group in _changed_groups(guards, owners):
        admitted_share = min(1, *(owners.ceiling(side) / max(use[side], 1) for side in group))
        extra_share = 1 - admitted_share if owners.on_demand else 1
        usd += extra_share * usd_per_hour(prices, guards, {side: use[side] for side in group})
    return usd


def requests_at_full_use(prices: Prices, guards: Table, owners: Table, shares: Shares) -> float:
    usd = 0.0
    for group in _changed_groups(guards, owners):
        unit_usd = unit_hour_usd(prices, guards, group[0].direction, Mode.ON_DEMAND)
        if group[0].direction == Direction.READ:
            unit_usd *= guards.region_count  # each Region may read up to the one maximum
        in_group = {side: shares.get(side, 1) for side in group}
        units = _more_admitted(guards, owners, in_group) if owners.on_demand else guards.ceiling(group[0])
        usd += max(0, units) * sum(in_group.values()) * unit_usd
    return usd


def _changed_groups(guards: Table, owners: Table) -> list[list[Side]]:
    def is_changed(group: list[Side]) -> bool:
        if guards.mode == owners.mode:
            return any(guards.sides[side] != owners.sides[side] for side in group)
        # An owner who sets a maximum after the guard's switch has chosen what it admits.
        maximum = owners.sides[group[0]].maximum
        return maximum is None or maximum != guards.sides[group[0]].maximum

    return list(filter(is_changed, guards.groups))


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
        ours, theirs = guards.sides[side], owners.sides[side]
        # Writes that the owner's settings would never have admitted make every auto-scaled side scale out.
        scaled_out_units = min(share * admitted_units / ours.target, ours.most_capacity - theirs.least_capacity)
        raised_units = max(ours.least_capacity - theirs.least_capacity, ours.capacity - theirs.capacity)
        extra_units += max(0, raised_units, scaled_out_units)
    return extra_units

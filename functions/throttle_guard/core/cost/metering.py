"""Keeps the account of what the guard's changes to a table have cost."""

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

from throttle_guard.core import tuning
from throttle_guard.core.config import Prices
from throttle_guard.core.cost import pricing
from throttle_guard.core.durations import DAY, HOUR, MINUTE
from throttle_guard.core.model.change import new_values
from throttle_guard.core.model.snapshot import Snapshot
from throttle_guard.core.model.state import Override, TableState, ValueChange
from throttle_guard.core.model.table import SettingKind, Table
from throttle_guard.core.model.usage import Usage


class Period(NamedTuple):
    """A stretch of time in which no setting changed."""

    start: float
    end: float
    guards: Table
    owners: Table


def expires_at(hour: int) -> int:
    """When the spend of the hour that starts at `hour` stops counting against the daily budgets."""
    return hour + HOUR + DAY


def peaks_part_usd(state: TableState, usd: float) -> float:
    """How much of a new charge falls on a peak's budget. What is left of the table's extensions pays first."""
    if (peak := state.paying_peak) is None:
        return 0
    if usd < 0:
        return max(usd, -peak.spent_usd)
    return max(0, usd - max(0, sum(state.extensions_usd.values()) - sum(state.spend_usd.values())))


def charge(state: TableState, usd: float, at: float) -> None:
    """A negative amount takes a charge back."""
    if usd:
        state.record.hour_of(at).usd += usd
    if peak := state.paying_peak:
        part_usd = peaks_part_usd(state, usd)
        peak.spent_usd += part_usd
        usd -= part_usd
    if usd:
        hour = int(at // HOUR * HOUR)
        state.spend_usd[hour] = max(0, state.spend_usd.get(hour, 0) + usd)


def _expire_extensions(state: TableState, now: float) -> None:
    """An extension takes the spend that it paid for with it, or that would fall on the budget of all tables."""
    paid_usd = sum(usd for at, usd in state.extensions_usd.items() if at + DAY <= now)
    state.extensions_usd = {at: usd for at, usd in state.extensions_usd.items() if at + DAY > now}
    for hour, usd in sorted(state.spend_usd.items()) if paid_usd else ():
        state.spend_usd[hour], paid_usd = max(0, usd - paid_usd), max(0, paid_usd - usd)


def meter(snapshot: Snapshot, state: TableState) -> None:
    """Charge the minutes that have become visible. Those whose metrics are lost for good count at full use."""
    now, usage, prices = snapshot.now, snapshot.usage, snapshot.config.prices
    state.spend_usd = {hour: usd for hour, usd in state.spend_usd.items() if expires_at(hour) > now}
    _expire_extensions(state, now)
    until = usage.settled_until if usage else now - tuning.USAGE_WINDOW_SECONDS
    if not state.overrides:
        state.burn_usd_per_hour = 0
    for start, end, guards, owners in _unmetered_periods(snapshot.table, state, until):
        for minute in range(int(start // MINUTE * MINUTE), math.ceil(end), MINUTE):
            if usage and usage.regions:  # each pays for what it has used, replicated writes included
                regional = replace(guards, replicas=()), replace(owners, replicas=())
                usd_per_hour = sum(_extra_usd(prices, state, *regional, each, minute) for each in usage.regions)
            else:
                usd_per_hour = _extra_usd(prices, state, guards, owners, usage, minute)
            seconds = min(end, minute + MINUTE) - max(start, minute)
            charge(state, usd_per_hour * seconds / HOUR, minute)
            state.burn_usd_per_hour = usd_per_hour
    state.metered_until = max(state.metered_until, until)


def _extra_usd(
    prices: Prices, state: TableState, guards: Table, owners: Table, usage: Usage | None, minute: int
) -> float:
    """Dollars an hour, in the minute that starts then."""
    if usage is None or minute < usage.since:
        return pricing.extra_at_full_use(prices, guards, owners, state.shares)
    use = _lowest_use(usage, guards, minute, minute)
    lowest_use = _lowest_use(usage, guards, minute - tuning.SCALING_CLIMB_SECONDS, minute)
    return pricing.extra_at_use(prices, guards, owners, use, lowest_use)


def unmetered_usd(snapshot: Snapshot, state: TableState) -> float:
    """The most that the minutes which are not visible yet can have cost."""
    return sum(
        pricing.extra_at_full_use(snapshot.config.prices, guards, owners, state.shares) * (end - start) / HOUR
        for start, end, guards, owners in _unmetered_periods(snapshot.table, state, snapshot.now)
    )


def _lowest_use(usage: Usage, table: Table, first: float, last: float) -> pricing.Use:
    """Each side's lowest consumption, in the minutes that start from `first` to `last`."""
    return {
        side: min((minute.consumed for minute in usage.between(side, first, last + MINUTE)), default=0)
        for side in table.sides
    }


def _unmetered_periods(table: Table, state: TableState, until: float) -> Iterator[Period]:
    changed_at = {value.at for override in state.overrides for value in override.values}
    moments = {min(max(moment, state.metered_until), until) for moment in changed_at}
    for start, end in pairwise(sorted({*moments, until})):
        values = {override.setting: _value_at(override, start) for override in state.overrides}
        guards_values = {setting: value.value for setting, value in values.items()} | new_values(state.index_maximums)
        owners = table.with_values({setting: value.owners_value for setting, value in values.items()})
        yield Period(start, end, _paying_for_leftover_capacity(table.with_values(guards_values), owners), owners)


def _value_at(override: Override, moment: float) -> ValueChange:
    for value in reversed(override.values):
        if value.at <= moment:
            return value
    return override.values[0]


def _paying_for_leftover_capacity(guards: Table, owners: Table) -> Table:
    """Until auto scaling takes it away, the capacity of a raise costs as much as if the minimum were still raised."""
    return guards.with_values(
        {
            side.setting(SettingKind.SCALING_MIN): throughput.coming_capacity
            for side, throughput in guards.sides.items()
            if throughput.is_scaled and throughput.capacity > owners.sides[side].capacity
        }
    )

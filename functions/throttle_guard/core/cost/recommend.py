"""The values that an owner should set for good, and their monthly price. All advice takes both from here."""

import math
from collections.abc import Mapping
from functools import partial

from throttle_guard.core import settings, tuning
from throttle_guard.core.config import Prices
from throttle_guard.core.cost import pricing, quotas
from throttle_guard.core.cost.backtest import Backtest, Load, backtest
from throttle_guard.core.durations import HOUR
from throttle_guard.core.model.change import Cause, Change, Motive
from throttle_guard.core.model.floor import Floor
from throttle_guard.core.model.snapshot import Snapshot
from throttle_guard.core.model.state import TableState
from throttle_guard.core.model.table import Setting, SettingKind, Side, Table, Value, is_lower
from throttle_guard.core.model.usage import demand_in_group
from throttle_guard.core.regions import global_tables
from throttle_guard.core.views import TableViews

LEAST_MONTHLY_SAVING_USD = 10
careful_backtest = partial(backtest, credit_seconds=tuning.TRUSTED_CREDIT_SECONDS)


def enough_for(snapshot: Snapshot, state: TableState, demand: Floor) -> list[Change]:
    """The changes with which a person lets a side serve `demand`, and every other side that those requests pass.

    They ignore the guard's budgets and its raises, so they still hold once those have gone back. A demand with a cause
    is throttled now.
    """
    side, cause = demand.side, demand.cause
    if cause and cause.no_limit_is_known_to_help:
        return []
    table, views = snapshot.table, TableViews(snapshot.table, state)
    by_peers = [each for peer in snapshot.peers if peer.state for each in global_tables.raised_maximums(peer.state)]
    views.owners = views.owners.with_values({each.setting: each.owners_value for each in by_peers})
    changes, within_quotas = [], global_tables.with_lowest_quotas(snapshot, views.intended)
    for member, factor in demand_in_group(snapshot.usage, table.group_of(side), side, 1).items():
        units = factor * demand.demand_units
        if table.on_demand:
            wanted = _wanted_on_demand(state, views, demand.on(member, factor))
        else:
            wanted = _wanted_provisioned(views, member, units, is_throttled=member == side and cause is not None)
        for kind, wanted_units in wanted.items():
            setting = member.setting(kind)
            value = round_value(within_quotas, setting, wanted_units)
            if demand.motive == Motive.PEAK:  # the owner's own figure gets what the guard would give it
                value = min(value, math.ceil(factor * demand.units))
            if is_lower(_owners_value(state, views, setting), value):
                changes.append(settings.change(views.intended, setting, value, Motive.THROTTLE))
    if cause in (Cause.ACCOUNT_QUOTA, Cause.TABLE_QUOTA) or demand.demand_units > table.sides[side].quota:
        request = quotas.increase_for(table, side, demand.demand_units, cause, Motive.THROTTLE)
        # Only the refusal of a second request for the same quota puts off the next attempt by over an hour.
        is_open_already = state.must_wait(request, snapshot.now + HOUR)
        if not is_open_already:
            changes.append(request)
    return changes


def for_good(
    snapshot: Snapshot, state: TableState, side: Side, units: float, proven_units: float, cause: Cause | None = None
) -> list[Change]:
    """The side's own part of `enough_for`, from the owner's values."""
    demand = Floor(side, units, proven_units, 1, Motive.THROTTLE, 0, 0, frozenset(), "", cause)
    changes = [change for change in enough_for(snapshot, state, demand) if change.setting.bears_on(side)]
    owners = TableViews(snapshot.table, state).owners
    return [change.model_copy(update={"old": settings.read(owners, change.setting)}) for change in changes]


def _owners_value(state: TableState, views: TableViews, setting: Setting) -> Value:
    """After the guard's switch there is no owner's maximum to go back to, and a pre-warm is never taken back."""
    stays = state.switch_phase.is_on_demand or setting.kind == SettingKind.WARM
    return settings.read(views.intended if stays else views.owners, setting)


def _wanted_on_demand(state: TableState, views: TableViews, demand: Floor) -> dict[SettingKind, float]:
    """The side's settings that are too low for `demand`, each with the value that leaves headroom."""
    maximum, wanted = _owners_value(state, views, demand.side.setting(SettingKind.ON_DEMAND_MAX)), {}
    if is_lower(maximum, math.ceil(tuning.LEAST_HEADROOM * demand.demand_units)):
        wanted[SettingKind.ON_DEMAND_MAX] = tuning.MAXIMUM_HEADROOM * demand.demand_units
    if views.intended.partition_limit(demand.side) < min(demand.demand_units, demand.max_irreversible_units):
        wanted[SettingKind.WARM] = min(tuning.CAPACITY_HEADROOM * demand.demand_units, demand.max_irreversible_units)
    return wanted


def _wanted_provisioned(views: TableViews, side: Side, units: float, *, is_throttled: bool) -> dict[SettingKind, float]:
    throughput = views.owners.sides[side]
    # Auto scaling's present capacity counts only on a side that has kept up by itself.
    assured_units = throughput.least_capacity if is_throttled or views.is_raised(side) else throughput.coming_capacity
    if assured_units >= tuning.LEAST_HEADROOM * units:
        return {}
    if throughput.max is None:
        return {SettingKind.CAPACITY: tuning.CAPACITY_HEADROOM * units}
    wanted = {SettingKind.SCALING_MIN: tuning.CAPACITY_HEADROOM * units}
    minimum = round_value(views.intended, side.setting(SettingKind.SCALING_MIN), wanted[SettingKind.SCALING_MIN])
    if minimum > throughput.max:
        wanted[SettingKind.SCALING_MAX] = tuning.MAXIMUM_HEADROOM * units
    return wanted


def round_value(intended: Table, setting: Setting, units: float) -> int:
    """`units`, rounded up to two significant figures, within the quota.

    It is never the guard's own value, since the guard could not tell a deploy of that from its raise.
    """
    quota_units = intended.sides[setting.side].quota
    step: int = 10 ** max(0, len(str(int(units))) - 2)
    value = min(quota_units, max(1, math.ceil(units / step)) * step)
    if value != settings.read(intended, setting):
        return value
    return value + step if value + step <= quota_units else value - step


def values_to_keep(state: TableState, views: TableViews) -> list[tuple[Setting, Value]]:
    """What the table's own code would have to say, to make the guard's raises permanent."""
    values: list[tuple[Setting, Value]] = []
    for override in state.outstanding:
        setting, value = override.setting, override.value
        if not value or settings.rules_for(setting).is_free or views.is_scaled_capacity(setting):
            continue
        values.append((setting, round_value(views.intended, setting, value) if isinstance(value, int) else value))
    return values


def side_usd_per_month(prices: Prices, table: Table, side: Side, played: Backtest) -> float:
    """On the dearer bill, which charges each clock hour at its highest capacity."""
    hours = played.hours
    paid = sum(each.minutes * (each.served_units if table.on_demand else each.highest_capacity) for each in hours)
    unit_usd = pricing.unit_hour_usd(prices, table, side.direction, table.mode)
    return paid / max(1, len(played.served)) * unit_usd * pricing.HOURS_IN_A_MONTH


def usd_per_month(prices: Prices, table: Table, loads: Mapping[Side, Load]) -> float:
    """What the sides in `loads` cost with `table`'s settings, and without the guard."""
    return sum(side_usd_per_month(prices, table, side, careful_backtest(table, side, loads[side])) for side in loads)


def is_worth_a_change(present_usd: float, other_usd: float) -> bool:
    """By dollars a month. A small saving is no reason to change."""
    return other_usd < min(tuning.CLEARLY_CHEAPER_SHARE * present_usd, present_usd - LEAST_MONTHLY_SAVING_USD)

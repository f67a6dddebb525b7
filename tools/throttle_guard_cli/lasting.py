"""Permanent changes, from `recommend`'s values and prices: enough for a table's surges, or a switch to on-demand."""

from collections.abc import Iterable, Mapping

from throttle_guard.core import settings
from throttle_guard.core.config import Prices
from throttle_guard.core.cost import recommend
from throttle_guard.core.cost.backtest import Load
from throttle_guard.core.model.change import Cause, Change, Motive, highest_for_each_setting, new_values
from throttle_guard.core.model.history import Surge
from throttle_guard.core.model.snapshot import Snapshot
from throttle_guard.core.model.state import TableState
from throttle_guard.core.model.table import MODE, Mode, Setting, SettingKind, Side, Table, Value


def for_surges(
    snapshot: Snapshot, state: TableState, surges: Iterable[tuple[Side, Surge]], causes: Mapping[Side, Cause]
) -> list[Change]:
    """Changes that serve each side's highest surge. Every side that fell short has its own surges, in its own units."""
    known = {side: cause for side, cause in causes.items() if not cause.no_limit_is_known_to_help}
    return highest_for_each_setting(
        change
        for side, surge in surges
        if side in snapshot.table.sides
        for change in recommend.for_good(snapshot, state, side, surge.units, surge.least_units, known.get(side))
    )


def on_demand_values(table: Table) -> dict[Setting, Value]:
    """The values for a switch to on-demand, with the owner's auto scaling maximums as the on-demand maximums."""
    values: dict[Setting, Value] = {MODE: Mode.ON_DEMAND}
    for side, throughput in table.sides.items():
        if not table.on_demand and throughput.scales_out and throughput.most_capacity < throughput.quota:
            values[side.setting(SettingKind.ON_DEMAND_MAX)] = throughput.max
    return values


def or_on_demand(
    prices: Prices, owners: Table, changes: list[Change], loads: Mapping[Side, Load]
) -> tuple[list[Change], float]:
    """Return `changes`, or a switch to on-demand if that is clearly cheaper, and the resulting dollars a month."""
    changed = owners.with_values(new_values(changes))
    values = on_demand_values(changed)
    usd, on_demand_usd = (
        recommend.usd_per_month(prices, each, loads) for each in (changed, changed.with_values(values))
    )
    if prices.reserved or not recommend.is_worth_a_change(usd, on_demand_usd):
        return changes, usd
    switch = [
        Change(setting=key, old=settings.read(owners, key), new=new, motive=Motive.PRICE) for key, new in values.items()
    ]
    return [*switch, *(each for each in changes if settings.rules_for(each.setting).is_free)], on_demand_usd

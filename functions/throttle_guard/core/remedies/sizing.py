"""Sizes raises: enough in one step, within every cap and budget, and saying what stopped one that falls short."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from throttle_guard.core import settings, tuning
from throttle_guard.core.config import Prices
from throttle_guard.core.cost.budget import Budgets
from throttle_guard.core.model.blockers import Budget, Cap, RaiseCapped
from throttle_guard.core.model.change import Change, Demand, Motive
from throttle_guard.core.model.plan import Proposal
from throttle_guard.core.model.table import SettingKind, Side, Table

ROUNDING_UNITS = 1e-6


@dataclass(frozen=True)
class Raise:
    """One side's raise, before the budgets have had their say."""

    demand: Demand
    present_units: int
    wanted_units: float
    caps: Mapping[Cap, float]  # the most that each allows

    @cached_property
    def _allowed_units(self) -> float:
        return min(self.wanted_units, *self.caps.values())

    def units_at(self, share: float) -> int:
        """The new value, if the budgets allow this share of it."""
        return max(self.present_units, int(share * self._allowed_units + ROUNDING_UNITS))

    def is_worthwhile_at(self, share: float) -> bool:
        return self.units_at(share) >= max(self.present_units + 1, tuning.LEAST_RAISE_FACTOR * self.present_units)


def with_headroom(demand: Demand, headroom: float) -> int:
    return math.ceil(demand.units * (tuning.PEAK_HEADROOM if demand.motive == Motive.PEAK else headroom))


def greatest_by_side(demands: Sequence[Demand]) -> list[Demand]:
    by_side: dict[Side, Demand] = {}
    for demand in demands:
        if demand.side not in by_side or demand.units > by_side[demand.side].units:
            by_side[demand.side] = demand
    return list(by_side.values())


def change_for(demand: Demand, kind: SettingKind, units: int, intended: Table, prices: Prices) -> Change:
    setting = demand.side.setting(kind)
    old = settings.read(intended, setting)
    usd = settings.rules_for(setting).one_off_usd(prices, intended, setting, old, units)
    return Change(setting=setting, old=old, new=units, motive=demand.motive, reason=demand.reason, one_off_usd=usd)


def fit(budgets: Budgets, raises: Sequence[Raise], changes_for: Callable[[Demand, int], list[Change]]) -> Proposal:
    """Scale all the raises down by the same share until the budgets allow them.

    The share is of each new value, not of the step up to it. So when the guard plans again after making some of the
    raises, the others get the same share as before, unless what those sides want has changed.
    """

    def changes_at(share: float) -> list[Change]:
        worthwhile = [each for each in raises if each.is_worthwhile_at(share)]
        return [change for each in worthwhile for change in changes_for(each.demand, each.units_at(share))]

    if not raises:
        return Proposal()
    share, budget = budgets.largest_share(changes_at)
    shortfalls = [_shortfall(each, share, budget) for each in raises]
    return Proposal(changes_at(share), [shortfall for shortfall in shortfalls if shortfall])


def _shortfall(planned: Raise, share: float, budget: Budget | None) -> RaiseCapped | None:
    """What keeps a raise below its demand, if anything does."""
    demand = planned.demand
    reached_units = planned.units_at(share) if planned.is_worthwhile_at(share) else planned.present_units
    if reached_units >= min(demand.units, planned.wanted_units):
        return None
    if budget and planned.units_at(share) < planned.units_at(1):
        return RaiseCapped(side=demand.side, cap=budget, demand_units=demand.units, most_units=reached_units)
    cap, cap_units = min(planned.caps.items(), key=lambda item: item[1])
    if cap_units >= demand.units:
        return None  # the step was only too small to be worth making
    return RaiseCapped(side=demand.side, cap=cap, demand_units=demand.units, most_units=max(cap_units, reached_units))

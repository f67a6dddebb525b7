"""Sizes raises: enough in one step, within every bound, and saying which bound stopped it."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from throttle_guard.core import budget
from throttle_guard.core.changes import Change, Motive, Need, Plan, Refusal
from throttle_guard.core.situation import Situation
from throttle_guard.core.table import Knob, Side

CAPACITY_HEADROOM = 1.5
MAXIMUM_HEADROOM = 2.0  # a maximum costs nothing until it is used
PEAK_HEADROOM = 1.2  # the owner's own figure needs less than an estimate does
LEAST_RAISE = 1.05


@dataclass(frozen=True)
class Raise:
    need: Need
    present: int
    wanted: float
    bounds: dict[str, float]  # the most that each allows, by its description


def with_headroom(need: Need, headroom: float) -> int:
    return math.ceil(need.units * (PEAK_HEADROOM if need.motive == Motive.PEAK else headroom))


def greatest(needs: list[Need]) -> list[Need]:
    """One need for each side."""
    by_side: dict[Side, Need] = {}
    for need in needs:
        by_side[need.side] = max(by_side.get(need.side, need), need, key=lambda n: n.units)
    return list(by_side.values())


def change(s: Situation, need: Need, knob: Knob, units: int, one_off_usd: float = 0) -> Change:
    setting = need.side.setting(knob)
    return Change(
        setting=setting,
        old=s.intended.value(setting),
        new=units,
        motive=need.motive,
        reason=need.reason,
        one_off_usd=one_off_usd,
    )


def fit(s: Situation, raises: list[Raise], changes_for: Callable[[Need, int], list[Change]]) -> Plan:
    """Scale all the raises down together until the budgets allow them. It comes out alike once some are made."""

    def units(of: Raise, share: float) -> int:
        return max(of.present, int(share * min(of.wanted, *of.bounds.values()) + 1e-6))

    def sized(share: float) -> list[Change]:
        worthwhile = [of for of in raises if units(of, share) >= max(of.present + 1, LEAST_RAISE * of.present)]
        return [change for of in worthwhile for change in changes_for(of.need, units(of, share))]

    if not raises:
        return Plan()
    share, budget_bound = budget.largest(s, sized)
    plan = Plan(sized(share))
    for of in raises:
        reached = units(of, share) if any(c.setting.side == of.need.side for c in plan.changes) else of.present
        if reached < min(of.need.units, of.wanted):
            bound, most = min(of.bounds.items(), key=lambda item: item[1])
            if budget_bound and units(of, share) < units(of, 1):
                bound, most = budget_bound, reached
            elif most >= of.need.units:
                continue  # only a step too small to be worth making
            wanted = f"The {of.need.side} need about {of.need.units:,.0f} units a second"
            reason = f"{wanted}, but {bound} stops at {max(most, reached):,.0f}."
            can_extend = bound == budget_bound != budget.hourly_budget(s)
            plan.refusals.append(Refusal("budget" if can_extend else "bound", reason, of.need.side))
    return plan

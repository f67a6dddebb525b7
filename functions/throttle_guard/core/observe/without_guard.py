"""What the owner's settings would have made of the recorded load, had the guard done nothing."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from throttle_guard.core import tuning
from throttle_guard.core.cost.backtest import DELAY_MINUTES, Backtest, Load, backtest
from throttle_guard.core.model.state import TableState
from throttle_guard.core.model.table import BURST_CREDIT_SECONDS, MODE, SettingKind, Side, Table
from throttle_guard.core.model.usage import Minute, ThrottleReason, Usage

Backtests = Mapping[Side, Backtest]


def backtests(state: TableState, owners: Table, usage: Usage) -> Backtests:
    """For the groups that were throttled or changed. Each goes on until about now, since the metrics are late."""
    found: dict[Side, Backtest] = {}
    changed = {override.setting.side for override in state.overrides if override.setting.direction}
    for group in owners.groups:
        sides = [side for side in group if usage.minutes.get(side)]
        is_changed = state.override(MODE) or not changed.isdisjoint(group)
        if sides and (is_changed or any(minute.throttles for side in sides for minute in usage.minutes[side])):
            found |= _of_group(state, owners, usage, sides)
    return found


def _of_group(state: TableState, owners: Table, usage: Usage, sides: list[Side]) -> dict[Side, Backtest]:
    """A request has to pass every side, so each is offered only what the tighter ones have let through."""
    shares, found = state.shares, {}
    passed = [1.0] * (len(usage.minutes[sides[0]]) + DELAY_MINUTES - 1)  # the share of each minute's requests
    for side in sorted(sides, key=lambda each: owners.ceiling(each) / (shares[each] or 1e-9)):
        minutes = usage.minutes[side]
        consumed = [minute.consumed for minute in minutes] + [minutes[-1].consumed] * (DELAY_MINUTES - 1)
        load = Load(minutes[0].start, consumed, state.history(side).burstiness)
        offered = load._replace(units=[units * share for units, share in zip(consumed, passed, strict=True)])
        result = _of_side(state, owners, side, offered, BURST_CREDIT_SECONDS)
        if _had_no_credit(minutes, result):
            result = _of_side(state, owners, side, offered, credit_seconds=0)
        passed = [
            served / units if units else share
            for served, units, share in zip(result.served, consumed, passed, strict=True)
        ]
        found[side] = replace(result, load=load)
    return {
        side: replace(each, served=[units * share for units, share in zip(each.load.units, passed, strict=True)])
        for side, each in found.items()
    }


def _had_no_credit(minutes: Sequence[Minute], owners: Backtest) -> bool:
    """AWS does not promise burst credit. There was none if the side ran out of capacity without ever passing it."""
    for minute, capacity in zip(minutes, owners.capacities, strict=False):
        if minute.consumed > tuning.SCALING_ROUNDING_FACTOR * capacity:
            return False
        if minute.reason == ThrottleReason.PROVISIONED and minute.throttled_share > 1 - tuning.BURST_SHARE:
            return True
    return False


def _of_side(state: TableState, owners: Table, side: Side, load: Load, credit_seconds: float) -> Backtest:
    """Auto scaling goes on from the capacity that the side really had, just before the guard's first change."""
    setting = side.setting(SettingKind.CAPACITY)
    override = state.override(setting)
    if not (override and override.capacity_before and owners.sides[side].is_scaled):
        return backtest(owners, side, load, credit_seconds=credit_seconds)
    minimums = [override.capacity_before] * (load.place(override.since) + 1) + [0] * len(load.units)
    before = owners.with_values({setting: override.capacity_before})
    return backtest(before, side, load, minimums=minimums, credit_seconds=credit_seconds)

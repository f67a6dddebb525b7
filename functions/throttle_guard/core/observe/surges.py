"""Remembers each side's surges: the times when the load outran the owner's settings, and what that would lose."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from throttle_guard.core import tuning
from throttle_guard.core.cost import pricing
from throttle_guard.core.cost.backtest import DELAY_MINUTES, Backtest, Load, backtest
from throttle_guard.core.durations import DAY, MINUTE
from throttle_guard.core.model.history import Surge
from throttle_guard.core.model.snapshot import Snapshot
from throttle_guard.core.model.state import TableState
from throttle_guard.core.model.table import BURST_CREDIT_SECONDS, MODE, SettingKind, Side, Table
from throttle_guard.core.model.usage import Minute, ThrottleReason, Usage
from throttle_guard.core.observe import routines
from throttle_guard.core.observe.diagnosis import is_blip, is_hot_key_minute, throttled_minutes

Backtests = Mapping[Side, Backtest]


class _Strained(NamedTuple):
    """A minute that was throttled, or whose demand was above the owner's limit."""

    minute: Minute
    owners_served: float  # what the owner's settings would have served
    was_throttled: bool


def note_surges(snapshot: Snapshot, state: TableState, owners: Table, backtests: Backtests) -> None:
    """Bring each side's surges and routines up to date, from the past weeks too if they have been read."""
    usage, past = snapshot.usage, snapshot.past_usage
    past_backtests = backtest_the_owners(state, owners, past) if past else {}
    seen_until = usage.settled_until - MINUTE if usage else snapshot.now  # only the metrics show a missed run
    for history in state.histories:
        side, before = history.side, history.surges
        if past and side in past_backtests:
            found = _find(snapshot, state, past, side, past_backtests[side], helped=(math.inf, math.inf))
            history.surges = [each for each in found if not before or each.end < before[0].start] + before
        if usage and side in backtests:
            for surge in _find(snapshot, state, usage, side, backtests[side], _helped(snapshot.table, state, side)):
                history.surges = _with(history.surges, surge)
        if history.surges != before:
            history.routines, history.surges = routines.learn(history.surges)
        history.routines = [routine for routine in history.routines if routine.next_run(seen_until)]


def _helped(table: Table, state: TableState, side: Side) -> tuple[float, float]:
    """From when, and until when, the guard's changes may have kept the side from being throttled.

    Minutes that earlier visits have judged are left out, since the owner's settings may have been others then.
    """
    group = table.group_of(side)
    own = [each for each in state.overrides if each.setting == MODE or each.setting.is_in(group)]
    since = min((override.since for override in own), default=math.inf) - MINUTE
    until = max((math.inf if each.is_outstanding else each.touched_at for each in own), default=math.inf)
    return max(since, state.metered_until - tuning.DISTINCT_SURGE_SECONDS), until


def _find(
    snapshot: Snapshot, state: TableState, usage: Usage, side: Side, owners: Backtest, helped: tuple[float, float]
) -> list[Surge]:
    """A surge has a minute that was throttled, or would have been but for the guard."""
    history, (helped_since, helped_until) = state.history(side), helped
    minutes = minutes_to_serve(snapshot.table, state, usage, side)
    throttled_at = {minute.start for minute in throttled_minutes(snapshot.table, usage, history, len(minutes))}
    # With `anticipate`, a load that only comes near a maximum would have it raised again.
    is_near_enough = snapshot.profile.anticipate and snapshot.table.on_demand and not state.is_outstanding(MODE)
    strained_share = (tuning.NEAR_SHARE if is_near_enough else 1) / history.burstiness
    stretches: list[list[_Strained]] = []
    for minute, capacity, served in zip(minutes, owners.capacities, owners.served, strict=False):
        was_throttled = bool(minute.throttles) and minute.start in throttled_at
        if was_throttled or minute.demand > strained_share * capacity:
            if not stretches or minute.start - stretches[-1][-1].minute.end >= tuning.DISTINCT_SURGE_SECONDS:
                stretches.append([])
            stretches[-1].append(_Strained(minute, served, was_throttled))

    def was_saved(each: _Strained) -> bool:
        # A side that was raised for the sake of another in its group shares the surge that the other throttled.
        if each.minute.throttles_elsewhere and helped_since < math.inf:
            return True
        would_lose = each.owners_served < (1 - tuning.BLIP_SHARE) * each.minute.consumed
        return helped_since <= each.minute.start < helped_until and (would_lose or is_near_enough)

    return [
        _surge(stretch, history.burstiness)
        for stretch in stretches
        if any(map(was_saved, stretch)) or not is_blip([each.minute for each in stretch if each.was_throttled])
    ]


def minutes_to_serve(table: Table, state: TableState, usage: Usage, side: Side) -> Sequence[Minute]:
    """The side's minutes, without what a hot key in its group turned away, since that cannot be bought."""
    limited = ((member, each) for member in table.group_of(side) for each in usage.key_range_minutes.get(member, ()))
    hot_at = {minute.start for member, minute in limited if is_hot_key_minute(state.history(member), minute)}
    return [Minute(each.start, each.consumed) if each.start in hot_at else each for each in usage.minutes[side]]


def _surge(stretch: Sequence[_Strained], burstiness: float) -> Surge:
    minutes = [each.minute for each in stretch]
    least_units = max(minute.least_demand for minute in minutes)
    served_units = max((minute.consumed for minute in minutes if minute.was_served), default=0)
    is_measured = served_units >= tuning.SATURATED_SHARE * least_units
    units = least_units if is_measured else max(minute.demand for minute in minutes)
    # Retries may have inflated a minute past the surge's height.
    losses = [max(0, min(units, each.minute.demand) - each.owners_served) * MINUTE for each in stretch]
    until_help_comes = [loss for loss in losses if loss > 1e-3][: DELAY_MINUTES + 1]
    figures = units * burstiness, least_units * burstiness, sum(until_help_comes)
    return Surge(minutes[0].start, minutes[-1].end, *map(math.ceil, figures))


def _with(surges: list[Surge], found: Surge) -> list[Surge]:
    """Only the latest surge can grow. The window of metrics may have lost its beginning."""
    if not surges or found.start >= surges[-1].end + tuning.DISTINCT_SURGE_SECONDS:
        return [*surges, found]
    *earlier, latest = surges
    if found.end < latest.end:
        return surges
    if found.start > latest.start:
        found = Surge(latest.start, *map(max, latest[1:], found[1:]))
    return [*(each for each in earlier if each.end < found.start), found]


def forget_old_bursts(state: TableState, now: float) -> None:
    """Metrics hide bursts that are served. So their height is kept only while something rests on it, and for a day.

    Its raise then goes back, which is the only way to learn that they have stopped.
    """
    if not state.incidents and all(override.raised_at < now - DAY for override in state.outstanding):
        for history in state.histories:
            if not history.routines:
                history.burstiness = 1


# What the owner's settings would have made of the load, had the guard done nothing


def backtest_the_owners(state: TableState, owners: Table, usage: Usage, delay: int = DELAY_MINUTES) -> Backtests:
    """For the groups that were throttled or changed. Each goes on until about now, since the metrics are late."""
    found: dict[Side, Backtest] = {}
    changed = {override.setting.side for override in state.overrides if override.setting.direction}
    for group in owners.groups:
        sides = [side for side in group if usage.minutes.get(side)]
        is_changed = state.override(MODE) or not changed.isdisjoint(group)
        if sides and (is_changed or any(minute.throttles for side in sides for minute in usage.minutes[side])):
            found |= _of_group(state, owners, usage, sides, delay)
    return found


def backtest_slowly_if_dear(snapshot: Snapshot, state: TableState, owners: Table) -> Backtests:
    """A scale-out too many hides the guard's spend. Where that could break a budget, each also waits out the lag."""
    if (usage := snapshot.usage) and state.overrides:
        use = {side: usage.peak_consumed(side, 0) for side, each in owners.sides.items() if each.scales_out}
        if pricing.usd_per_hour(snapshot.config.prices, snapshot.table, use) > snapshot.profile.max_extra_usd_per_hour:
            return backtest_the_owners(state, owners, usage, DELAY_MINUTES + math.ceil(snapshot.lag_seconds / MINUTE))
    return {}


def _of_group(state: TableState, owners: Table, usage: Usage, sides: list[Side], delay: int) -> dict[Side, Backtest]:
    """A request has to pass every side, so each is offered only what the tighter ones have let through."""
    shares, found = state.shares, {}
    passed = [1.0] * (len(usage.minutes[sides[0]]) + DELAY_MINUTES - 1)  # the share of each minute's requests
    for side in sorted(sides, key=lambda each: owners.ceiling(each) / (shares[each] or 1e-9)):
        minutes = usage.minutes[side]
        consumed = [minute.consumed for minute in minutes] + [minutes[-1].consumed] * (DELAY_MINUTES - 1)
        load = Load(minutes[0].start, consumed, state.history(side).burstiness)
        offered = load._replace(units=[units * share for units, share in zip(consumed, passed, strict=True)])
        result = _of_side(state, owners, side, offered, BURST_CREDIT_SECONDS, delay)
        if _had_no_credit(minutes, result):
            result = _of_side(state, owners, side, offered, 0, delay)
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
    """AWS does not promise burst credit. There was none if most went unused while the side was first throttled."""
    for minute, capacity in zip(minutes, owners.capacities, strict=False):
        if minute.reason == ThrottleReason.PROVISIONED and minute.throttled_share > 1 - tuning.BURST_SHARE:
            return (minute.consumed - capacity) * MINUTE < capacity * BURST_CREDIT_SECONDS / 2  # a raise may serve some
        if minute.consumed > tuning.SCALING_ROUNDING_FACTOR * capacity:
            return False
    return False


def _of_side(state: TableState, owners: Table, side: Side, load: Load, credit_seconds: float, delay: int) -> Backtest:
    """Auto scaling goes on from the capacity that the side really had, just before the guard's first change."""
    override, minimums = state.override(side.setting(SettingKind.CAPACITY)), None
    if override and override.capacity_before and owners.sides[side].is_scaled:
        units = min(override.capacity_before, owners.ceiling(side))  # any more came from a raised maximum
        minimums = [units] * (load.place(override.since) + 1) + [0] * len(load.units)
        load = load if owners.sides[side].scales_in else load._replace(known_minutes=load.place(override.since))
        owners = owners.with_values({override.setting: units})
    if not owners.sides[side].scales_in:  # it will be set to the result, which must not be low
        delay = DELAY_MINUTES
    return backtest(owners, side, load, minimums=minimums, credit_seconds=credit_seconds, delay=delay)

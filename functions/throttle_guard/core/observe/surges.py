"""Remembers each side's surges: the times when the load outran the owner's settings, and what that would lose."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from throttle_guard.core import tuning
from throttle_guard.core.cost.backtest import DELAY_MINUTES, Backtest
from throttle_guard.core.durations import DAY, MINUTE
from throttle_guard.core.model.history import Surge
from throttle_guard.core.model.snapshot import Snapshot
from throttle_guard.core.model.state import TableState
from throttle_guard.core.model.table import MODE, Side, Table
from throttle_guard.core.model.usage import Minute, Usage, peak_served
from throttle_guard.core.observe import routines, without_guard
from throttle_guard.core.observe.diagnosis import is_blip, is_hot_key_minute, throttled_minutes


class _Strained(NamedTuple):
    """A minute that was throttled, or whose demand was above the owner's limit."""

    minute: Minute
    owners_served: float  # what the owner's settings would have served
    was_throttled: bool


def note_surges(snapshot: Snapshot, state: TableState, owners: Table, backtests: without_guard.Backtests) -> None:
    """Bring each side's surges and routines up to date, from the past weeks too if they have been read."""
    usage, past = snapshot.usage, snapshot.past_usage
    past_backtests = without_guard.backtests(state, owners, past) if past else {}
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
        history.routines = [routine for routine in history.routines if routine.next_run(snapshot.now)]


def _helped(table: Table, state: TableState, side: Side) -> tuple[float, float]:
    """From when, and until when, the guard's changes may have kept the side from being throttled.

    Minutes that earlier visits have judged are left out, since the owner's settings may have been others then.
    """
    group = table.group_of(side)
    own = [each for each in state.overrides if each.setting == MODE or each.setting[1:] in group]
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
    hot_at = {
        minute.start
        for member in table.group_of(side)
        for minute in usage.key_range_minutes.get(member, ())
        if is_hot_key_minute(state.history(member), minute)
    }
    minutes = usage.minutes[side]
    return (
        [Minute(each.start, each.consumed) if each.start in hot_at else each for each in minutes] if hot_at else minutes
    )


def _surge(stretch: Sequence[_Strained], burstiness: float) -> Surge:
    minutes = [each.minute for each in stretch]
    least_units = max(minute.least_demand for minute in minutes)
    is_measured = peak_served(minutes) >= tuning.SATURATED_SHARE * least_units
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

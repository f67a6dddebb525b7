"""Remembers each side's surges: the times when the load outran the owner's settings, and what that would lose."""

import math
from collections.abc import Sequence

from throttle_guard.core import tuning
from throttle_guard.core.credit import Replayed, replay
from throttle_guard.core.durations import MINUTE
from throttle_guard.core.model.history import Surge, TrafficHistory
from throttle_guard.core.model.snapshot import Snapshot
from throttle_guard.core.model.state import TableState
from throttle_guard.core.model.table import MODE, Side
from throttle_guard.core.model.usage import Minute, ThrottleReason, Usage, peak_served
from throttle_guard.core.observe import routines
from throttle_guard.core.observe.diagnosis import is_blip, is_hot_key_minute, throttled_minutes
from throttle_guard.core.views import TableViews


def note_surges(snapshot: Snapshot, state: TableState, views: TableViews, usage: Usage) -> None:
    """Bring each side's surges and routines up to date, from the past weeks too if they have been read."""
    for history in state.histories:
        before = history.surges
        if snapshot.past_usage and history.side in snapshot.past_usage.minutes:
            past = _find(snapshot, state, views, history, snapshot.past_usage, helped_since=math.inf)
            history.surges = [each for each in past if not before or each.end < before[0].start] + before
        for surge in _find(snapshot, state, views, history, usage, _helped_since(state, history.side)):
            history.surges = _with(history.surges, surge)
        if history.surges != before:
            history.routines, history.surges = routines.learn(history.surges)
        history.routines = [routine for routine in history.routines if routine.next_run(snapshot.now)]


def _helped_since(state: TableState, side: Side) -> float:
    """From when the guard's changes may have kept the side from being throttled."""
    own = [each for each in state.overrides if each.setting == MODE or each.setting[1:] == side]
    return min((override.since for override in own), default=math.inf) - MINUTE


def _find(
    snapshot: Snapshot, state: TableState, views: TableViews, history: TrafficHistory, usage: Usage, helped_since: float
) -> list[Surge]:
    """A surge has a minute that was throttled, or would have been but for the guard."""
    seen = usage.minutes[history.side]
    throttled = throttled_minutes(snapshot.table, usage, history, len(seen))
    if not throttled and helped_since == math.inf:
        return []
    # What a hot key turns away cannot be bought, so it is no reason to keep a raise.
    hot_at = _hot_key_minutes(snapshot, state, usage, history.side)
    minutes = [Minute(each.start, each.consumed) if each.start in hot_at else each for each in seen]
    replayed = replay(views.owners, history.side, minutes, history.burstiness)
    throttled_at = {minute.start for minute in throttled if minute.start not in hot_at}
    # With `anticipate`, a load that only comes near a maximum would have it raised again.
    near_share = tuning.NEAR_SHARE if views.owners.on_demand and snapshot.profile.anticipate else 1
    stretches: list[list[Replayed]] = []
    for each in replayed:
        if each.minute.start in throttled_at or each.minute.demand > near_share * each.capacity:
            if not stretches or each.minute.start - stretches[-1][-1].minute.end >= tuning.DISTINCT_SURGE_SECONDS:
                stretches.append([])
            stretches[-1].append(each)

    def is_surge(stretch: list[Replayed]) -> bool:
        # A side that was raised for the sake of another in its group shares the surge that the other throttled.
        helped = [
            each
            for each in stretch
            if each.minute.start >= helped_since or (each.minute.throttles_elsewhere and helped_since < math.inf)
        ]
        was_saved = any(each.lost_units or near_share < 1 for each in helped)
        return was_saved or not is_blip([each.minute for each in stretch if each.minute.start in throttled_at])

    return [_surge(stretch, history.burstiness) for stretch in stretches if is_surge(stretch)]


def _hot_key_minutes(snapshot: Snapshot, state: TableState, usage: Usage, side: Side) -> set[float]:
    """A hot key on any side of the group turns the same writes away from all of them."""
    return {
        minute.start
        for member in snapshot.table.group_of(side)
        for minute in usage.minutes.get(member, ())
        if minute.reason == ThrottleReason.KEY_RANGE and is_hot_key_minute(state.history(member), minute)
    }


def _surge(stretch: Sequence[Replayed], burstiness: float) -> Surge:
    minutes = [each.minute for each in stretch]
    least_units = max(minute.least_demand for minute in minutes)
    is_measured = peak_served(minutes) >= tuning.SATURATED_SHARE * least_units
    units = least_units if is_measured else max(minute.demand for minute in minutes)
    # The replay may serve what DynamoDB did not, and retries may have inflated a minute past the surge's height.
    losses = [
        max(0, min(units, each.minute.demand) - min(each.minute.consumed, each.served)) * MINUTE for each in stretch
    ]
    until_help_comes = [loss for loss in losses if loss][: tuning.SCALING_DELAY_SECONDS // MINUTE + 1]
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

"""What a side's load will be in the next few minutes, from the metrics and the client hook's reports of load."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from throttle_guard.core import tuning
from throttle_guard.core.durations import MINUTE
from throttle_guard.core.model.history import TrafficHistory
from throttle_guard.core.model.snapshot import Snapshot
from throttle_guard.core.model.usage import LoadChange, Minute, Usage

SLOPE_MINUTES = 3  # a step that comes in the middle of a minute shows as two rises


@dataclass(frozen=True)
class Outlook:
    """The load from the end of `minutes` on. Its rates leave out `changes`, which are added at their own times."""

    minutes: Sequence[Minute]
    changes: Sequence[LoadChange]
    level_units: float
    rises: Sequence[float]  # from minute to minute, if the load is climbing

    def reported(self, at: float) -> float:
        return sum(change.units_per_second for change in self.changes if change.at <= at)

    def steady(self, at: float) -> float:
        return max(0, self.level_units + self.reported(at))

    def climbing(self, at: float) -> float:
        """The load if the climb goes on: by the least of its last rises, or faster if each was more than the last."""
        rises, minutes_ahead = self.rises[-SLOPE_MINUTES:], (at - self.minutes[-1].start) / MINUTE - 0.5
        if len(rises) < 2:  # one minute is never a slope
            return self.steady(at)
        growth = min(2, *(after / before for before, after in pairwise(rises)))
        if len(rises) < SLOPE_MINUTES or growth <= 1 or max(rises) > 2 * min(rises) * growth**2:
            return self.steady(at) + min(rises) * minutes_ahead
        return self.steady(at) + rises[-1] * growth * (math.pow(growth, minutes_ahead) - 1) / (growth - 1)

    def expected(self, at: float) -> float:
        """The load that decides whether to raise. A short climb may be a step, so it bears only on how far."""
        return self.climbing(at) if len(self.rises) >= SLOPE_MINUTES else self.steady(at)


def outlooks(snapshot: Snapshot, usage: Usage, history: TrafficHistory, *, is_wary: bool = False) -> list[Outlook]:
    """With the newest minute and, while that may be unfinished, without it: it can show a rise, and never a fall.

    A wary outlook believes a rise at once only if it is unlike those that this side has had, and that came to nothing.
    """
    side = history.side
    reported_on = snapshot.table.group_of(side)[0]
    changes = [
        change._replace(units_per_second=change.units_per_second * history.share)
        for change in snapshot.load_changes
        if change.side == reported_on
    ]
    all_minutes = usage.minutes.get(side) or [Minute(usage.settled_until)]
    rates = _unreported(all_minutes, changes) if changes else [minute.demand for minute in all_minutes]
    found = []
    is_finished = usage.finished_until(snapshot.now) == usage.visible_until
    for count in {len(rates) if is_finished else max(1, len(rates) - 1), len(rates)}:
        minutes, climbs = all_minutes[:count], _climbs(rates[:count])
        rises = climbs.pop(count - 1, [])
        if not snapshot.profile.anticipate or (is_wary and not _is_unusual(rises, climbs, minutes, history)):
            rises = []
        levels = rates[:count][-2:] if changes else [minute.least_demand for minute in minutes[-2:]]
        found.append(Outlook(minutes, changes, levels[-1] if rises else min(levels), rises))
    return found


def _unreported(minutes: Sequence[Minute], changes: Sequence[LoadChange]) -> list[float]:
    """Each minute's load without the reported changes. A throttled minute hides it, so the one before stands in."""
    rates: list[float] = []
    for minute in minutes:
        reported = 0.0
        if minute.end > changes[0].at:
            reported = sum(each.units_per_second * min(1, max(0, (minute.end - each.at) / MINUTE)) for each in changes)
        rates.append(minute.consumed - reported if minute.was_served or not rates else rates[-1])
    return rates


def _climbs(rates: Sequence[float]) -> dict[int, list[float]]:
    """The rises of each unbroken climb, by the place of its last minute."""
    climbs: dict[int, list[float]] = {}
    for place, (before, after) in enumerate(pairwise(rates), 1):
        if after > before + 1e-6:
            climbs[place] = [*climbs.pop(place - 1, []), after - before]
    return climbs


def _is_unusual(
    rises: Sequence[float], earlier: dict[int, list[float]], minutes: Sequence[Minute], history: TrafficHistory
) -> bool:
    if not rises or len(minutes) < tuning.PATTERN_MINUTES:
        return False
    harmless = [
        sum(climb)
        for place, climb in earlier.items()
        if not any(surge.start <= minutes[place].start < surge.end for surge in history.surges)
    ]
    false_alarms = history.false_alarms_by(minutes[-1].start)  # from the second on, it grows warier
    return sum(rises) > tuning.UNUSUAL_FACTOR ** max(1, false_alarms) * max(harmless, default=0)

"""Floors for a side that is about to be throttled: by its consumption with `anticipate`, and by reports of load."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from throttle_guard.core import remedies, text, tuning
from throttle_guard.core.config import RemedyName
from throttle_guard.core.cost.backtest import Load, backtest, credit_after
from throttle_guard.core.durations import DAY, MINUTE
from throttle_guard.core.model.change import Motive
from throttle_guard.core.model.floor import Floor
from throttle_guard.core.model.history import TrafficHistory
from throttle_guard.core.model.snapshot import Snapshot
from throttle_guard.core.model.state import TableState
from throttle_guard.core.model.table import BURST_CREDIT_SECONDS, Side, Table
from throttle_guard.core.model.usage import LoadChange, Minute, ThrottleReason, Usage
from throttle_guard.core.observe.incidents import worst_incident
from throttle_guard.core.views import TableViews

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
    starts = {place: minutes[place].start for place in earlier}
    in_surges = {place for place, at in starts.items() if any(each.start <= at < each.end for each in history.surges)}
    harmless = [sum(climb) for place, climb in earlier.items() if place not in in_surges]
    false_alarms = history.false_alarms_by(minutes[-1].start)  # from the second on, it grows warier
    return sum(rises) > tuning.UNUSUAL_FACTOR ** max(1, false_alarms) * max(harmless, default=0)


STEP_SECONDS = 5  # of a load that is played forward
LONGEST_REMINDER_SECONDS = 90  # their queue keeps a message for two minutes

Rate = Callable[[float], float]  # units a second, by time


def floors(snapshot: Snapshot, state: TableState, views: TableViews) -> Iterator[Floor]:
    now = snapshot.now
    for history, outlook in _outlooks(snapshot, state, views):
        if views.intended.on_demand:
            yield from _nearing_maximum(views, history.side, outlook, now)
            yield from _nearing_warm_throughput(views.intended, history.side, outlook, now)
        else:
            yield from _nearing_capacity(views, history, outlook, now)


def next_look_at(snapshot: Snapshot, state: TableState, views: TableViews) -> float | None:
    """When to look again at a reported load that is using up burst credit. The hook will not report it twice."""
    if not snapshot.load_changes or views.intended.on_demand:
        return None
    now, moments = snapshot.now, []
    for history, outlook in _outlooks(snapshot, state, views):
        # By the time that full credit could last, the metrics show the load, and the timer follows it.
        if runs_out_at := _credit_runs_out_at(views, history, outlook, outlook.steady, now, BURST_CREDIT_SECONDS):
            moments.append(min(runs_out_at - _last_moment_seconds(history, now), now + LONGEST_REMINDER_SECONDS))
    return min((moment for moment in moments if moment > now), default=None)


def _last_moment_seconds(history: TrafficHistory, now: float) -> float:
    """How much burst credit is left when a reported load gets its raise. Less, if spikes always ended in time."""
    false_alarms = history.false_alarms_by(now) if history.surged_until < now - DAY else 0
    return tuning.LAST_MOMENT_SECONDS / (1 + false_alarms)


def _outlooks(snapshot: Snapshot, state: TableState, views: TableViews) -> Iterator[tuple[TrafficHistory, Outlook]]:
    """Capacity is paid for whether it is used or not, so its outlook is wary. A higher maximum costs nothing."""
    usage, table = snapshot.usage, views.intended
    for group in table.groups:
        if usage is None:
            continue
        # A raise has its visits in any case. Where one has just been taken away, the throttling is yet to show.
        is_surging = any(state.history(each).surged_until > usage.fresh_since for each in group)
        was_cut = is_surging and not worst_incident(state, group)
        is_watched = snapshot.profile.anticipate or views.has_raise_in(group) or was_cut
        if not (is_watched or snapshot.load_changes):
            continue
        recent = [minute for side in group for minute in usage.last(side, tuning.PATTERN_MINUTES)]
        if any(minute.reason == ThrottleReason.KEY_RANGE for minute in recent):
            continue  # what a partition turns away says nothing of the limits that can be raised
        if not (snapshot.load_changes or any(minute.demand for minute in recent)):
            continue
        for history in map(state.history, group):
            for outlook in outlooks(snapshot, usage, history, is_wary=not table.on_demand):
                if is_watched or outlook.changes:
                    yield history, outlook


def _floor(side: Side, outlook: Outlook, units: float, headroom: float, against: str, now: float) -> Floor:
    """A report could be forged, so a floor that rests on one says so. Even a reported fall can look like a climb."""
    if outlook.reported(now) > 0:
        present = f"By the client hook's reports, the load is at {text.rate(outlook.steady(now))}"
    else:
        present = f"Use is at {text.rate(outlook.minutes[-1].least_demand)}"
    reason = f"{present}{' and climbing' if outlook.rises[1:] else ''}, {against}."
    motive = Motive.CLIENT_REPORT if outlook.changes else Motive.FORECAST
    proven_units = min(units, max(outlook.steady(now), *(minute.least_demand for minute in outlook.minutes[-2:])))
    return Floor(side, units, proven_units, headroom, motive, now, now, remedies.RAISES, reason)


def _guess(outlook: Outlook, load: Rate, now: float) -> float:
    """The load by the time that the next visit's raise could land. It goes only so far beyond what has been seen."""
    at = now + tuning.REACTION_SECONDS
    return min(load(at), tuning.UNPROVEN_FACTOR * outlook.steady(at))


def _nearing_maximum(views: TableViews, side: Side, outlook: Outlook, now: float) -> Iterator[Floor]:
    """A load that is near the owner's maximum holds a raise, and one that is near the present maximum asks for more."""
    throughput, units = views.intended.sides[side], _guess(outlook, outlook.expected, now) / tuning.NEAR_SHARE
    if throughput.maximum and units > (views.owners.sides[side].maximum or throughput.maximum):
        against = f"against a maximum of {throughput.maximum:,}"
        yield _floor(side, outlook, min(units, throughput.quota), tuning.MAXIMUM_HEADROOM, against, now)


def _nearing_warm_throughput(table: Table, side: Side, outlook: Outlook, now: float) -> Iterator[Floor]:
    """A pre-warm cannot be undone, so it takes a steady climb in the metrics that has already come a long way."""
    minutes, warm_units = outlook.minutes[-tuning.LONG_CLIMB_MINUTES - 1 :], table.partition_limit(side)
    if len(minutes) <= tuning.LONG_CLIMB_MINUTES or not all(minute.was_served for minute in minutes):
        return
    latest_units = minutes[-1].demand
    units = min(project(minutes, now + tuning.PREWARM_SECONDS), table.limit(side))
    if latest_units > tuning.PREWARM_FROM_SHARE * warm_units and units > warm_units:
        reason = f"Use is at {text.rate(latest_units)} and climbing towards the warm throughput of {warm_units:,}."
        prewarm = frozenset({RemedyName.PREWARM})
        yield Floor(side, units, latest_units, tuning.CAPACITY_HEADROOM, Motive.FORECAST, now, now, prewarm, reason)


def _nearing_capacity(views: TableViews, history: TrafficHistory, outlook: Outlook, now: float) -> Iterator[Floor]:
    """A load above the owner's capacity holds a raise. It asks for more only if burst credit is about to run out."""
    side, throughput = history.side, views.intended.sides[history.side]
    capacity, units = throughput.coming_capacity, min(_guess(outlook, outlook.climbing, now), throughput.quota)
    expected_units = _guess(outlook, outlook.expected, now)
    if expected_units <= views.owners.sides[side].coming_capacity:
        return
    headroom = tuning.CAPACITY_HEADROOM if outlook.changes else tuning.FORECAST_HEADROOM
    against = f"and the capacity of {capacity:,} and its burst credit would not carry it"
    floor = _floor(side, outlook, units, headroom, against, now)
    # The hook will say if the load falls first, so a reported step can wait until the last moment.
    seconds = _last_moment_seconds(history, now) if outlook.changes and not outlook.rises else tuning.REACTION_SECONDS
    is_due = expected_units > capacity and _credit_runs_out_at(views, history, outlook, outlook.expected, now, seconds)
    yield replace(floor, only_holds=not is_due)


def _credit_runs_out_at(
    views: TableViews, history: TrafficHistory, outlook: Outlook, load: Rate, now: float, within_seconds: float
) -> float | None:
    """When `load` would first be throttled from now on; None if not within so many seconds."""
    side, latest = history.side, outlook.minutes[-1]
    seen = [minute for minute in outlook.minutes[-30:] if minute.start > now - tuning.LIMIT_HISTORY_SECONDS] or [latest]
    # Auto scaling may have moved between two visits, and the backtest says from where.
    owners = backtest(views.owners, side, Load(seen[0].start, [minute.consumed for minute in seen]))

    def capacity(at: float) -> float:
        if at >= now:
            return views.intended.sides[side].coming_capacity
        unseen_capacity = owners.capacities[owners.load.place(min(at, latest.start))]
        return history.lowest_since(at).limit or min(views.live.limit(side), unseen_capacity)

    steps = [(minute.start, minute.demand, MINUTE) for minute in seen]
    moments = range(int(latest.end), int(now + within_seconds) + 1, STEP_SECONDS)
    steps += [(at, load(at), STEP_SECONDS) for at in moments]
    credit_units = float("inf")
    for at, units, seconds in steps:
        credit_units = credit_after(max(0, credit_units), units, capacity(at), seconds, BURST_CREDIT_SECONDS)
        if credit_units < 0 and at >= now:
            return at
    return None


def project(minutes: Sequence[Minute], until: float) -> float:
    """Demand at `until`, if it goes on rising by the least of its rises from minute to minute."""
    rises = [after.demand - before.demand for before, after in pairwise(minutes)]
    minutes_ahead = (until - minutes[-1].start) / MINUTE - 0.5
    return minutes[-1].demand + max(0, min(rises, default=0)) * minutes_ahead

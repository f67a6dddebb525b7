"""Sees that a side is about to be throttled: from its consumption with `anticipate`, and from reports of load."""

from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise

from throttle_guard.core import tuning
from throttle_guard.core.config import RemedyName
from throttle_guard.core.credit import BurstCredit, replay
from throttle_guard.core.durations import MINUTE
from throttle_guard.core.floors.outlook import Outlook, outlooks
from throttle_guard.core.model.change import Demand, Motive
from throttle_guard.core.model.history import TrafficHistory
from throttle_guard.core.model.snapshot import Snapshot
from throttle_guard.core.model.state import TableState
from throttle_guard.core.model.table import BURST_CREDIT_SECONDS, Direction, Side, Table
from throttle_guard.core.model.usage import Minute, ThrottleReason
from throttle_guard.core.views import TableViews

STEP_SECONDS = 5  # of a load that is played forward
LONGEST_REMINDER_SECONDS = 90  # their queue keeps a message for two minutes

Rate = Callable[[float], float]  # units a second, by time


def forecast(snapshot: Snapshot, state: TableState, views: TableViews) -> list[Demand]:
    """What the table is about to need, once the changes under way have landed."""
    table, now, demands = views.intended, snapshot.now, []
    for history, outlook in _outlooks(snapshot, state, table):
        if table.on_demand:
            demands += _nearing_maximum(table, history.side, outlook, now)
            demands += _nearing_warm_throughput(table, history.side, outlook, now)
        else:
            demands += _nearing_capacity(views, history, outlook, now)
    return demands


def outgrowing_the_owners(snapshot: Snapshot, state: TableState, views: TableViews) -> set[Side]:
    """The sides that the owner's settings would not carry through the minutes that the metrics have yet to show."""
    owners, now, sides = views.owners, snapshot.now, set()
    for history, outlook in _outlooks(snapshot, state, owners):
        side = history.side
        if not (views.is_raised(side) or state.switch_phase.is_on_demand):
            continue
        if owners.on_demand:
            is_outgrown = bool(_nearing_maximum(owners, side, outlook, now))
        else:
            latest = replay(owners, side, outlook.minutes, history.burstiness)[-1]
            credit, until = BurstCredit(latest.credit_units), now + tuning.REACTION_SECONDS
            steps = _steps(outlook.minutes[-1].end, until)
            is_outgrown = any(credit.serve(outlook.climbing(at), latest.capacity, STEP_SECONDS) for at in steps)
        if is_outgrown:
            sides.add(side)
    return sides


def next_look_at(snapshot: Snapshot, state: TableState, views: TableViews) -> float | None:
    """When to look again at a reported load that is using up burst credit. The hook will not report it twice."""
    if not snapshot.load_changes or views.intended.on_demand:
        return None
    now, moments = snapshot.now, []
    for history, outlook in _outlooks(snapshot, state, views.intended):
        # By the time that full credit could last, the metrics show the load, and the timer follows it.
        if runs_out_at := _credit_runs_out_at(views, history, outlook, outlook.steady, now, BURST_CREDIT_SECONDS):
            moments.append(min(runs_out_at - _last_moment_seconds(history, now), now + LONGEST_REMINDER_SECONDS))
    return min((moment for moment in moments if moment > now), default=None)


def _last_moment_seconds(history: TrafficHistory, now: float) -> float:
    """How much burst credit is left when a reported load gets its raise. Spikes that fell in time shorten it."""
    return tuning.LAST_MOMENT_SECONDS / (1 + history.false_alarms_by(now))


def _outlooks(snapshot: Snapshot, state: TableState, table: Table) -> Iterator[tuple[TrafficHistory, Outlook]]:
    """Capacity is paid for whether it is used or not, so its outlook is wary. A higher maximum costs nothing."""
    usage = snapshot.usage
    if usage is None or not (snapshot.profile.anticipate or snapshot.load_changes):
        return
    for group in table.groups:
        recent = (minute for side in group for minute in usage.last(side, tuning.PATTERN_MINUTES))
        if any(minute.reason == ThrottleReason.KEY_RANGE for minute in recent):
            continue  # what a partition turns away says nothing of the limits that can be raised
        for history in map(state.history, group):
            for outlook in outlooks(snapshot, usage, history, is_wary=not table.on_demand):
                if snapshot.profile.anticipate or outlook.changes:
                    yield history, outlook


def _demand(side: Side, outlook: Outlook, units: float, remedy: RemedyName, reason: str, now: float) -> Demand:
    """A report could be forged, so a demand that rests on one says so. Even a reported fall can look like a climb."""
    motive = Motive.CLIENT_REPORT if outlook.changes else Motive.FORECAST
    proven_units = max(outlook.steady(now), *(minute.least_demand for minute in outlook.minutes[-2:]))
    return Demand(side, units, motive, frozenset({remedy}), reason, proven_share=min(1, proven_units / units))


def _present(outlook: Outlook, now: float) -> str:
    if outlook.reported(now) > 0:
        return f"By the client hook's reports, the load is at {outlook.steady(now):,.0f} units a second"
    return f"Use is at {outlook.minutes[-1].demand:,.0f} units a second"


def _nearing_maximum(table: Table, side: Side, outlook: Outlook, now: float) -> list[Demand]:
    # Retries make a jump of the first throttled minutes, which is no climb.
    is_a_jump = len(outlook.rises) < tuning.LONG_CLIMB_MINUTES and not all(m.was_served for m in outlook.minutes[-2:])
    throughput, at = table.sides[side], now + tuning.REACTION_SECONDS
    units = outlook.steady(at) if is_a_jump else outlook.climbing(at)
    if not throughput.maximum or units <= tuning.NEAR_SHARE * throughput.maximum:
        return []
    heading = f" and heading for {units:,.0f}" if units > outlook.steady(at) else ""
    reason = f"{_present(outlook, now)}{heading}, against a maximum of {throughput.maximum:,}."
    units = min(units / tuning.NEAR_SHARE, throughput.quota)
    return [_demand(side, outlook, units, RemedyName.RAISE_MAXIMUM, reason, now)]


def _nearing_warm_throughput(table: Table, side: Side, outlook: Outlook, now: float) -> list[Demand]:
    """A pre-warm cannot be undone, so it takes a steady climb in the metrics that has already come a long way."""
    minutes, warm_units = outlook.minutes[-tuning.LONG_CLIMB_MINUTES - 1 :], table.partition_limit(side)
    if len(minutes) <= tuning.LONG_CLIMB_MINUTES or not all(minute.was_served for minute in minutes):
        return []
    latest_units = minutes[-1].demand
    units = min(project(minutes, now + tuning.PREWARM_SECONDS), table.limit(side))
    if latest_units <= tuning.PREWARM_FROM_SHARE * warm_units or units <= warm_units:
        return []
    reason = f"Use is at {latest_units:,.0f} units a second and climbing towards the warm throughput of {warm_units:,}."
    return [Demand(side, units, Motive.FORECAST, frozenset({RemedyName.PREWARM}), reason, None, latest_units / units)]


def _nearing_capacity(views: TableViews, history: TrafficHistory, outlook: Outlook, now: float) -> list[Demand]:
    side, throughput = history.side, views.intended.sides[history.side]
    at, capacity = now + tuning.REACTION_SECONDS, throughput.coming_capacity
    if outlook.climbing(at) <= capacity:
        return []
    units = max(outlook.steady(at), min(outlook.climbing(at), _largest_guess(views, side, outlook, now)))
    runs_out_at = _credit_runs_out_at(views, history, outlook, outlook.climbing, now, tuning.REACTION_SECONDS)
    if units <= capacity or not runs_out_at:
        return []
    if outlook.changes and not outlook.rises and runs_out_at > now + _last_moment_seconds(history, now):
        return []  # the hook will say if the load falls first
    heading = f" and heading for {units:,.0f}" if units > outlook.steady(at) else ""
    reason = (
        f"{_present(outlook, now)}{heading}, "
        f"which is more than the capacity of {capacity:,} and its burst credit can carry."
    )
    return [_demand(side, outlook, min(units, throughput.quota), RemedyName.RAISE_CAPACITY, reason, now)]


def _largest_guess(views: TableViews, side: Side, outlook: Outlook, now: float) -> float:
    """A wrong guess is paid for until it shows, and then until DynamoDB allows a decrease."""
    before_units = outlook.minutes[-2:][0].least_demand
    usual_units = max(
        before_units / views.live.sides[side].target, replay(views.owners, side, outlook.minutes)[-1].capacity
    )
    seconds = tuning.REACTION_SECONDS + views.live.sides[side].next_decrease_at(now) - now
    return usual_units * (1 + tuning.GUESS_SECONDS / seconds) / tuning.FORECAST_HEADROOM


def _credit_runs_out_at(
    views: TableViews, history: TrafficHistory, outlook: Outlook, load: Rate, now: float, within_seconds: float
) -> float | None:
    """When `load` would first be throttled from now on; None if not within so many seconds."""
    side, credit = history.side, BurstCredit()
    seen = [minute for minute in outlook.minutes[-30:] if minute.start > now - tuning.LIMIT_HISTORY_SECONDS]
    unseen_capacity = min(views.live.limit(side), views.owners.sides[side].capacity_for(outlook.minutes[-1].consumed))

    def capacity(at: float) -> float:
        if at >= now:
            return views.intended.sides[side].coming_capacity
        return history.lowest_since(at).limit or unseen_capacity

    for minute in seen:
        credit.serve(minute.demand, capacity(minute.start))
    for at in _steps(outlook.minutes[-1].end, now + within_seconds):
        if credit.serve(load(at), capacity(at), STEP_SECONDS) and at >= now:
            return at
    return None


def _steps(start: float, end: float) -> range:
    return range(int(start), int(end), STEP_SECONDS)


def project(minutes: Sequence[Minute], until: float) -> float:
    """Demand at `until`, if it goes on rising by the least of its rises from minute to minute."""
    rises = [after.demand - before.demand for before, after in pairwise(minutes)]
    minutes_ahead = (until - minutes[-1].start) / MINUTE - 0.5
    return minutes[-1].demand + max(0, min(rises, default=0)) * minutes_ahead


def thresholds(snapshot: Snapshot, state: TableState) -> list[tuple[Side, float]]:
    """For each side that is watched between alarms, a rate below which the timer need not visit.

    Those are all sides with `anticipate`, and the writes of a global table whose peers count on this guard to follow.
    """
    table, usage, found = snapshot.table, snapshot.usage, []
    follows_peers = RemedyName.RAISE_CAPACITY in state.offered_remedies
    for side, throughput in table.sides.items():
        is_replicated = follows_peers and side.direction == Direction.WRITE
        if not (snapshot.profile.anticipate or is_replicated):
            continue
        if table.on_demand:
            units = min(tuning.NEAR_SHARE * table.limit(side), tuning.PREWARM_FROM_SHARE * table.partition_limit(side))
        else:  # auto scaling may scale in before the next visit
            recent = usage.last(side, tuning.FRESH_MINUTES) if usage else ()
            lowest_units = min((minute.demand for minute in recent), default=0)
            units = min(throughput.capacity, throughput.capacity_for(lowest_units))
        found.append((side, tuning.SATURATED_SHARE * units if is_replicated else units))
    return found


def passes_threshold(minutes: Sequence[Minute], units: float, now: float) -> bool:
    """By the newest minute, or by the one before, since the newest may be unfinished."""
    pairs = [pair for pair in (minutes[-2:], minutes[-3:-1]) if pair]
    return any(project(pair, now + tuning.REACTION_SECONDS) > units for pair in pairs)

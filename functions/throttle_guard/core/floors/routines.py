"""Floors for the runs of a routine, where a raise around one run costs less than that run would lose."""

from collections.abc import Iterator

from throttle_guard.core import remedies, text, tuning
from throttle_guard.core.cost import pricing
from throttle_guard.core.durations import HOUR, MINUTE, end_of_hour
from throttle_guard.core.model.change import Motive
from throttle_guard.core.model.floor import Floor, by_their_shares
from throttle_guard.core.model.history import Routine
from throttle_guard.core.model.snapshot import Snapshot
from throttle_guard.core.model.state import TableState
from throttle_guard.core.model.table import Mode, Side
from throttle_guard.core.model.usage import Usage
from throttle_guard.core.regions import global_tables
from throttle_guard.core.views import TableViews


def floors(snapshot: Snapshot, state: TableState, views: TableViews) -> Iterator[Floor]:
    for side in (history.side for history in state.histories):
        for routine in prepared_for(snapshot, state, views, side):
            if floor := _for_the_next_run(snapshot, side, routine):
                yield from by_their_shares(snapshot, state, floor)


def _for_the_next_run(snapshot: Snapshot, side: Side, routine: Routine) -> Floor | None:
    usage, now, headroom = snapshot.usage, snapshot.now, tuning.PEAK_HEADROOM
    lag_seconds = snapshot.lag_seconds  # a run may last longer, so its end has to be seen
    due_at = routine.next_run(now - lag_seconds - MINUTE)
    if due_at and usage and _is_missed(usage, side, routine, due_at):
        due_at = routine.next_run(due_at + routine.seconds)
    if due_at is None:
        return None
    start, end = due_at - lead_seconds(snapshot, side, routine), due_at + routine.seconds + lag_seconds + MINUTE
    reason = f"A surge that comes {text.period(routine.period_seconds)} is due at {text.when(due_at, now)}."
    return Floor(side, routine.units, routine.least_units, headroom, Motive.PEAK, start, end, remedies.RAISES, reason)


def _is_missed(usage: Usage, side: Side, routine: Routine, start: float) -> bool:
    """Whether the metrics show that this run is overdue, so that there is no need to wait out its length."""
    is_overdue = usage.settled_until >= start + routine.jitter_seconds + tuning.SETTLING_SECONDS
    before_units, since_units = usage.peak_demand(side, start - 5 * MINUTE, start), usage.peak_demand(side, start)
    return is_overdue and since_units <= tuning.UNUSUAL_FACTOR * before_units and since_units < routine.least_units


def prepared_for(snapshot: Snapshot, state: TableState, views: TableViews, side: Side) -> list[Routine]:
    """The side's routines that the guard may prepare for, and that are worth it."""
    routines, remedy = state.history(side).routines, remedies.for_limits(views.owners)
    if not routines or remedy not in snapshot.profile.remedies:
        return []
    if global_tables.permanent_blocker(snapshot, state, remedy, side, Motive.PEAK):
        return []
    costs = [(routine, preparing_usd(snapshot, state, views, side, routine)) for routine in routines]
    return [routine for routine, usd in costs if usd <= saved_usd(snapshot, state, side, routine)]


def lead_seconds(snapshot: Snapshot, side: Side, routine: Routine) -> float:
    """How long before a run the raise is sent."""
    must_split = tuning.PEAK_HEADROOM * routine.units > snapshot.table.partition_limit(side)
    seconds = tuning.PEAK_RAISE_LEAD_SECONDS if must_split else tuning.ROUTINE_LEAD_SECONDS
    return seconds + snapshot.account.backlog_seconds


def preparing_usd(snapshot: Snapshot, state: TableState, views: TableViews, side: Side, routine: Routine) -> float:
    """The price of the raise around one run, for every clock hour that it touches."""
    if views.owners.on_demand:
        return 0
    raised_at = routine.start - lead_seconds(snapshot, side, routine)
    seconds = end_of_hour(routine.start + routine.seconds + tuning.HOLD_SECONDS) - raised_at // HOUR * HOUR
    units = max(0, tuning.PEAK_HEADROOM * routine.units - views.owners.sides[side].least_capacity)
    return units * _unit_hour_usd(snapshot, state, side, Mode.PROVISIONED) * min(seconds, routine.period_seconds) / HOUR


def saved_usd(snapshot: Snapshot, state: TableState, side: Side, routine: Routine) -> float:
    """What the requests that one run would lose are worth."""
    unit_usd = _unit_hour_usd(snapshot, state, side, Mode.ON_DEMAND) / HOUR
    return snapshot.profile.saved_request_factor * routine.loss_units * unit_usd


def _unit_hour_usd(snapshot: Snapshot, state: TableState, side: Side, mode: Mode) -> float:
    """The price of one of the side's units, with what the same requests take on the rest of its group."""
    shares = state.shares
    in_group = sum(shares[member] for member in snapshot.table.group_of(side)) / (shares[side] or 1)
    return in_group * pricing.unit_hour_usd(snapshot.config.prices, snapshot.table, side.direction, mode)

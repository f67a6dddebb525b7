"""The hold: each recent minute that the owner's settings would not have served is a floor for a while.

These floors only keep a raise in place. As the highest of them run out, the limit follows the load down.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

from throttle_guard.core import remedies, tuning
from throttle_guard.core.floors import routines
from throttle_guard.core.model.change import Motive
from throttle_guard.core.model.floor import Floor, usual_headroom
from throttle_guard.core.model.history import Surge
from throttle_guard.core.model.snapshot import Snapshot
from throttle_guard.core.model.state import TableState
from throttle_guard.core.model.table import Side
from throttle_guard.core.model.usage import Minute
from throttle_guard.core.observe.surges import minutes_to_serve
from throttle_guard.core.views import TableViews


def floors(snapshot: Snapshot, state: TableState, views: TableViews) -> Iterator[Floor]:
    table, usage, now, headroom = snapshot.table, snapshot.usage, snapshot.now, usual_headroom(snapshot.table)
    for group in table.groups:
        if usage is None or not views.has_raise_in(group):
            continue
        # The hold is counted in the metrics' own time, so that their lag takes nothing from it.
        seconds = hold_seconds(snapshot, state, views, group) + snapshot.lag_seconds
        surges = [each for side in group for each in state.history(side).surges if each.end > now - seconds]
        spans = {(surge.start, surge.end) for surge in surges}
        for side in filter(views.is_raised, group):
            history = state.history(side)
            recent = [each for each in minutes_to_serve(table, state, usage, side) if each.end > now - seconds]
            minutes = [each for each in recent if any(start <= each.start < end for start, end in spans)]
            heights = [(end, history.burstiness * a, history.burstiness * b) for end, a, b in _heights(minutes)]
            if surges and not minutes:  # a maximum can be held for longer than the metrics go back
                heights = [(max(surge.end for surge in surges), table.limit(side), table.limit(side))]
            for end, units, proven_units in heights:
                if not table.on_demand:  # capacity that retries may have inflated is not worth paying for
                    units = min(units, tuning.UNPROVEN_FACTOR * proven_units / tuning.CAPACITY_HEADROOM)
                floor = Floor(side, units, proven_units, headroom, Motive.THROTTLE, now, end + seconds, remedies.RAISES)
                yield replace(floor, only_holds=True)


def _heights(minutes: Sequence[Minute]) -> Iterator[tuple[float, float, float]]:
    """The end, likely demand and least demand of each minute that is higher than all after it, newest first."""
    served_units = highest_units = 0.0
    for minute in reversed(minutes):
        served_units = max(served_units, minute.consumed if minute.was_served else 0)
        # Once the load has been served in full, the estimates for the throttled minutes before are out of date.
        is_measured = served_units >= tuning.SATURATED_SHARE * minute.least_demand
        units = minute.least_demand if is_measured else minute.demand
        if units > highest_units:
            highest_units = units
            yield minute.end, units, minute.least_demand


def hold_seconds(snapshot: Snapshot, state: TableState, views: TableViews, group: Sequence[Side]) -> float:
    """Capacity is paid for, so it is held briefly. A maximum is free, so it waits for the need to come back."""
    if not (snapshot.table.on_demand and snapshot.profile.remedies):
        return tuning.HOLD_SECONDS
    surges = (_unforeseen_surges(snapshot, state, views, side) for side in group)
    gaps = (later.start - earlier.end for each in surges for earlier, later in pairwise(each))
    return max(tuning.USUAL_WAIT_SECONDS, tuning.OVERDUE_FACTOR * max(gaps, default=0))


def _unforeseen_surges(snapshot: Snapshot, state: TableState, views: TableViews, side: Side) -> list[Surge]:
    """Those of about a day, up to the latest. The runs of a routine have floors of their own."""
    history, prepared = state.history(side), routines.prepared_for(snapshot, state, views, side)
    recent = [each for each in history.surges if each.end > history.surged_until - tuning.LONGEST_RECURRENCE_SECONDS]
    return [surge for surge in recent if not any(routine.explains(surge) for routine in prepared)]

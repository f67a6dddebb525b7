"""The capacity that the guard would have had ready beforehand: for a table's routines, and for its known peaks."""

from collections.abc import Iterator
from dataclasses import replace

from throttle_guard.core import tuning
from throttle_guard.core.config import Profile
from throttle_guard.core.durations import MINUTE
from throttle_guard.core.floors import known_peaks, routines
from throttle_guard.core.model.snapshot import Snapshot
from throttle_guard.core.model.state import TableState
from throttle_guard.core.model.table import Side
from throttle_guard.core.observe import peaks, surges
from throttle_guard.core.views import TableViews
from throttle_guard_cli.advise.history import History
from throttle_guard_cli.advise.model import MOST_THROTTLED_SHARE

Stretch = tuple[Side, float, float, float]  # the side, the start, the end, and the units a second


def capacities(history: History, profile: Profile) -> dict[Side, list[float]]:
    """The capacity that the guard would have had ready in each minute, for each side with a routine or a peak."""
    snapshot, loads = replace(history.inspection.snapshot, profile=profile), history.replicas[0].loads
    state, since = history.inspection.state.model_copy(deep=True), min(load.start for load in loads.values())
    totals = {side: sum(load.units) for side, load in loads.items()}
    for each in state.histories:
        each.share = totals[each.side] / (totals[snapshot.table.group_of(each.side)[0]] or 1)
    # Learn routines as the guard does at its first visit: only from runs that were throttled, or that it saved.
    if profile.anticipate and history.throttled.in_all > MOST_THROTTLED_SHARE:
        surges.note_surges(replace(snapshot, past_usage=history.usage), state, history.table, {})
    found: dict[Side, list[float]] = {}
    for side, start, end, units in (*_runs(snapshot, state, since), *_peaks(snapshot, state, since)):
        minutes = found.setdefault(side, [0.0] * len(loads[side].units))
        for minute in range(loads[side].place(start), loads[side].place(end + MINUTE)):
            minutes[minute] = max(minutes[minute], min(units, snapshot.table.sides[side].quota))
    return found


def _runs(snapshot: Snapshot, state: TableState, since: float) -> Iterator[Stretch]:
    views, shares = TableViews(snapshot.table, state), state.shares
    for side in snapshot.table.sides:
        for routine in routines.prepared_for(snapshot, state, views, side):
            lead_seconds = routines.lead_seconds(snapshot, side, routine)
            start = (
                routine.start
                - (routine.start + routine.seconds - since) // routine.period_seconds * routine.period_seconds
            )
            while start - lead_seconds < snapshot.now:
                for member in snapshot.table.group_of(side):
                    units = tuning.PEAK_HEADROOM * routine.units * shares[member] / (shares[side] or 1)
                    yield member, start - lead_seconds, start + routine.seconds + tuning.SCALING_DELAY_SECONDS, units
                start += routine.period_seconds


def _peaks(snapshot: Snapshot, state: TableState, since: float) -> Iterator[Stretch]:
    for peak in snapshot.config.peaks_of(snapshot.table.name):
        occurrence = peaks.next_occurrence(peak, since)
        while occurrence and occurrence.start < snapshot.now:
            for floor in known_peaks.of_occurrence(snapshot, state, occurrence):
                yield floor.side, floor.start, floor.end, floor.units
            occurrence = peaks.next_occurrence(peak, occurrence.end)

"""Floors from the peaks that the configuration names."""

import math
from collections.abc import Iterator
from dataclasses import replace

from throttle_guard.core import remedies, text, tuning
from throttle_guard.core.config import Peak, RemedyName
from throttle_guard.core.model.change import Motive
from throttle_guard.core.model.floor import Floor
from throttle_guard.core.model.history import TrafficHistory
from throttle_guard.core.model.snapshot import Snapshot
from throttle_guard.core.model.state import TableState
from throttle_guard.core.model.table import Direction
from throttle_guard.core.observe import peaks
from throttle_guard.core.views import TableViews


def floors(snapshot: Snapshot, state: TableState, views: TableViews) -> Iterator[Floor]:
    for occurrence in peaks.upcoming(snapshot):
        for floor in of_occurrence(snapshot, state, occurrence):
            yield floor
            warmed_from = occurrence.start - tuning.PEAK_PREWARM_LEAD_SECONDS
            yield replace(floor, start=warmed_from, remedies=frozenset({RemedyName.PREWARM}))


def of_occurrence(snapshot: Snapshot, state: TableState, occurrence: peaks.Occurrence) -> Iterator[Floor]:
    """A floor for each side that the peak reaches."""
    start, end = occurrence.start - peaks.raise_lead_seconds(snapshot), occurrence.end
    could_help = remedies.RAISES | {RemedyName.PREWARM}
    for side in snapshot.table.sides:
        if units := math.ceil(_units(occurrence.peak, state.history(side))):
            reason = f"A peak of {units:,} {side} a second is due at {text.when(occurrence.start, snapshot.now)}."
            yield Floor(side, units, units, tuning.PEAK_HEADROOM, Motive.PEAK, start, end, could_help, reason)


def _units(peak: Peak, history: TrafficHistory) -> float:
    side = history.side
    if peak.factor:
        return peak.factor * history.usual_units
    if side.direction == Direction.WRITE:
        return peak.writes * history.share
    return peak.index_reads.get(side.index, 0) if side.index else peak.reads

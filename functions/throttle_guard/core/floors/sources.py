"""Gathers the floors of every source."""

from dataclasses import replace

from throttle_guard.core import remedies
from throttle_guard.core.model.floor import Floor
from throttle_guard.core.model.snapshot import Snapshot
from throttle_guard.core.model.state import TableState
from throttle_guard.core.views import TableViews

from . import client_reports, forecast, known_peaks, peer_load, readiness, recent_load, routines, throttles

SOURCES = (throttles, client_reports, forecast, peer_load, routines, known_peaks, readiness, recent_load)


def floors(snapshot: Snapshot, state: TableState, views: TableViews) -> list[Floor]:
    """All that holds a limit up, now or later. The most pressing come first."""
    found: list[Floor] = [floor for source in SOURCES for floor in source.floors(snapshot, state, views)]
    # Where no higher limit would end the throttling, as with a hot key, the present load is no reason to buy one.
    beyond_raising = {floor.side for floor in found if floor.cause and not floor.remedies & remedies.RAISES}
    futile = {each for each in found if each.side in beyond_raising and not each.cause and each.end <= snapshot.now}
    return [replace(floor, only_holds=True) if floor in futile else floor for floor in found]

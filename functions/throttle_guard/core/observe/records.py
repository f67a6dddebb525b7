"""Adds to a table's record what a report will need. No decision reads it. `metering.charge` adds the cost."""

from collections.abc import Iterator, Sequence

from throttle_guard.core.durations import MINUTE
from throttle_guard.core.model.snapshot import Snapshot
from throttle_guard.core.model.state import Incident, TableState
from throttle_guard.core.model.table import MODE, Side
from throttle_guard.core.model.usage import Minute
from throttle_guard.core.observe.surges import Backtests


def note_closed(state: TableState, were_open: Sequence[Incident]) -> None:
    still_open = {incident.id for incident in state.incidents}
    state.record.incidents += [incident for incident in were_open if incident.id not in still_open]


def note_traffic(snapshot: Snapshot, before: TableState, state: TableState, owners_backtests: Backtests) -> None:
    """Count the minutes that have been metered since `before`, so that each is counted once."""
    usage, record = snapshot.usage, state.record
    if usage is None:
        return
    for group in snapshot.table.groups:
        minutes = usage.between(group[0], before.metered_until, state.metered_until)
        for minute in minutes:
            if not minute.was_served:
                record.hour_of(minute.start).throttle_events += minute.throttles + minute.throttles_elsewhere
        for minute, requests in _saved(state, owners_backtests, group, minutes):
            record.hour_of(minute.start).saved_requests += requests
    for history in state.histories:
        known = before.history(history.side).surges
        for surge in history.surges:
            if surge.end > usage.since and surge not in known:
                others = [each for each in record.surges if (each[0], each[1].start) != (history.side, surge.start)]
                record.surges = [*others, (history.side, surge)]


def _saved(
    state: TableState, owners_backtests: Backtests, group: list[Side], minutes: Sequence[Minute]
) -> Iterator[tuple[Minute, int]]:
    """The requests that were served under a raise, beyond those that the owner's settings would have served."""
    raised_since = [each.since for each in (state.override(MODE), *state.limit_overrides(group)) if each]
    owners = owners_backtests.get(group[0])
    for minute in minutes:
        if owners and raised_since and minute.end > min(raised_since):
            saved_units = max(0, minute.consumed - owners.served[owners.load.place(minute.start)])
            if requests := round(saved_units * MINUTE / minute.units_per_request):
                yield minute, requests

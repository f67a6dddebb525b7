"""Adds to a table's record what a report will need. No decision reads it. `metering.charge` adds the cost."""

from collections.abc import Iterator, Sequence

from throttle_guard.core import settings
from throttle_guard.core.credit import replay
from throttle_guard.core.durations import MINUTE
from throttle_guard.core.model.snapshot import Snapshot
from throttle_guard.core.model.state import Incident, TableState
from throttle_guard.core.model.table import MODE, Side, Table
from throttle_guard.core.model.usage import Minute, Usage
from throttle_guard.core.views import TableViews


def note_closed(state: TableState, were_open: Sequence[Incident]) -> None:
    still_open = {incident.id for incident in state.incidents}
    state.record.incidents += [incident for incident in were_open if incident.id not in still_open]


def note_traffic(snapshot: Snapshot, before: TableState, state: TableState, views: TableViews) -> None:
    """Count the minutes that have been metered since `before`, so that each is counted once."""
    usage, record = snapshot.usage, state.record
    if usage is None:
        return
    for group in snapshot.table.groups:
        minutes = usage.between(group[0], before.metered_until, state.metered_until)
        for minute in minutes:
            if not minute.was_served:
                record.hour_of(minute.start).throttle_events += minute.throttles + minute.throttles_elsewhere
        for minute, requests in _saved(state, views.owners, usage, group, minutes):
            record.hour_of(minute.start).saved_requests += requests
    for history in state.histories:
        known = before.history(history.side).surges
        for surge in history.surges:
            if surge.end > usage.since and surge not in known:
                others = [
                    (side, old) for side, old in record.surges if (side, old.start) != (history.side, surge.start)
                ]
                record.surges = [*others, (history.side, surge)]


def _saved(
    state: TableState, owners: Table, usage: Usage, group: list[Side], minutes: Sequence[Minute]
) -> Iterator[tuple[Minute, int]]:
    """The requests that were served under a raise, beyond those that the owner's settings would have served."""
    raised_since = [
        override.since
        for override in state.overrides
        if override.setting == MODE
        or (settings.rules_for(override.setting).is_limit and override.setting.side in group)
    ]
    helped = [minute for minute in minutes if raised_since and minute.end > min(raised_since)]
    if not helped:
        return
    shares = dict.fromkeys((minute.start for minute in helped), 0.0)  # a request has to pass every side of its group
    for side in group:
        for each in replay(owners, side, usage.minutes[side], state.history(side).burstiness):
            if each.minute.start in shares and each.minute.consumed:
                shares[each.minute.start] = max(shares[each.minute.start], 1 - each.served / each.minute.consumed)
    for minute in helped:
        if requests := round(shares[minute.start] * minute.consumed * MINUTE / minute.units_per_request):
            yield minute, requests

"""Floors from the throttling that the metrics show."""

from collections.abc import Iterator
from dataclasses import replace

from throttle_guard.core import remedies, tuning
from throttle_guard.core.floors import groups
from throttle_guard.core.model.change import Motive
from throttle_guard.core.model.floor import Floor, usual_headroom
from throttle_guard.core.model.snapshot import Snapshot
from throttle_guard.core.model.state import Incident, TableState
from throttle_guard.core.views import TableViews


def floors(snapshot: Snapshot, state: TableState, views: TableViews) -> Iterator[Floor]:
    usage = snapshot.usage
    for incident in sorted(state.incidents, key=lambda incident: -incident.throttles_per_minute):
        if usage is None or not incident.throttles_per_minute or _was_raised_on_a_report(state, incident):
            continue
        floor = of_incident(snapshot, incident)
        since = usage.between(incident.side, incident.throttled_until)
        is_visible = since and since[0].end <= usage.finished_until(snapshot.now)
        if is_visible and incident.acted_at and all(minute.was_served for minute in since):
            # The load is served, or over. Either way the estimate is out of date.
            units = max(minute.consumed for minute in since) * state.history(incident.side).burstiness
            floor = replace(floor, demand_units=units, proven_units=units)
        yield from groups.as_the_load_is(snapshot, floor)


def of_incident(snapshot: Snapshot, incident: Incident) -> Floor:
    return Floor(
        incident.side,
        incident.demand_units,
        incident.proven_units,
        usual_headroom(snapshot.table),
        Motive.THROTTLE,
        start=snapshot.now,
        end=snapshot.now,
        remedies=remedies.for_cause(incident.cause),
        cause=incident.cause,
    )


def _was_raised_on_a_report(state: TableState, incident: Incident) -> bool:
    """Whether a client report has dealt with these minutes already. It counts no retries, so its figure is better."""
    return any(
        override.motive == Motive.CLIENT_REPORT
        and override.setting.side == incident.side
        and incident.throttled_until <= override.raised_at + tuning.EFFECT_SECONDS
        and override.is_outstanding
        for override in state.overrides
    )

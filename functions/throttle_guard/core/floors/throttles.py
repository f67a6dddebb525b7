"""Floors from the throttling that the metrics show."""

from collections.abc import Iterator
from dataclasses import replace

from throttle_guard.core import remedies, tuning
from throttle_guard.core.model.change import Motive
from throttle_guard.core.model.floor import Floor, as_the_load_is, usual_headroom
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
        yield from as_the_load_is(snapshot, floor)


def of_incident(snapshot: Snapshot, incident: Incident) -> Floor:
    side, units, cause, now = incident.side, incident.demand_units, incident.cause, snapshot.now
    headroom, could_help = usual_headroom(snapshot.table), remedies.for_cause(cause)
    return Floor(side, units, incident.proven_units, headroom, Motive.THROTTLE, now, now, could_help, cause=cause)


def _was_raised_on_a_report(state: TableState, incident: Incident) -> bool:
    """Whether a client report has dealt with these minutes already. It counts no retries, so its figure is better."""
    raises = (each for each in state.outstanding if each.motive == Motive.CLIENT_REPORT)
    since = incident.throttled_until - tuning.EFFECT_SECONDS
    return any(each.setting.side == incident.side and each.raised_at >= since for each in raises)

"""The first half of every decision: bring a table's state up to date with what has just been read."""

from throttle_guard.core import tuning
from throttle_guard.core.cost import budgets, metering
from throttle_guard.core.durations import HOUR
from throttle_guard.core.floors import readiness
from throttle_guard.core.model.events import Event, PauseEnded
from throttle_guard.core.model.snapshot import Snapshot
from throttle_guard.core.model.state import TableState
from throttle_guard.core.model.table import MODE
from throttle_guard.core.model.usage import Usage
from throttle_guard.core.observe import estimate, incidents, limits, ownership, peaks, records, scaled_capacity, surges
from throttle_guard.core.plan import rehearsal, switch
from throttle_guard.core.regions import global_tables, peer_bounds
from throttle_guard.core.views import TableViews


def assess(snapshot: Snapshot, state: TableState) -> tuple[TableState, list[Event]]:
    """Returns the new state, and what has happened since the old one. Neither argument is changed."""
    before, state = state, state.model_copy(deep=True)
    open_incidents = list(state.incidents)
    state.profile = snapshot.profile.name
    events = follow_table(snapshot, state)
    state.offered_remedies = global_tables.offered_remedies(snapshot, state)
    if state.paused and state.paused_until and state.paused_until <= snapshot.now:
        state.paused, state.paused_until = False, None
        state.note_answer(snapshot.now)
        events.append(PauseEnded())
    intent = state.switch_intent
    if intent and (snapshot.table.on_demand or snapshot.now > intent.at + tuning.SWITCH_PATIENCE_SECONDS):
        state.switch_intent = None
    views, usage = TableViews(snapshot.table, state), snapshot.usage
    owners_backtests = surges.backtest_the_owners(state, views.owners, usage) if usage else {}
    careful_backtests = surges.backtest_slowly_if_dear(snapshot, state, views.owners)
    scaled_capacity.note_owners_capacity(snapshot, state, careful_backtests or owners_backtests)
    surges.note_surges(snapshot, state, views.owners, owners_backtests)
    metering.meter(snapshot, state)
    peaks.note_budget(snapshot, state)
    if snapshot.hourly_usage:
        peaks.note_usual_load(snapshot, state, snapshot.hourly_usage)

    views = TableViews(snapshot.table, state)
    if usage:
        state.has_read_the_past |= snapshot.past_usage is not None
        _believe_reports_again(snapshot, state, usage)
        estimate.note_shares(state, views, usage)
        readiness.note(snapshot, state, views)
    if snapshot.profile.is_off:
        state.incidents = []
    else:
        events += incidents.review(snapshot, state, views)
    surges.forget_old_bursts(state, snapshot.now)
    if usage:
        incidents.note_outages(state, views.owners, usage, snapshot.now, snapshot.profile.page_at_percent / 100)
    records.note_closed(state, open_incidents)
    records.note_traffic(snapshot, before, state, owners_backtests)
    events += budgets.enforce(snapshot, state, before, switch.scaling_out_usd(snapshot, state, views))
    state.offered_writes = rehearsal.reachable_writes(snapshot, state)
    return state, events


def _believe_reports_again(snapshot: Snapshot, state: TableState, usage: Usage) -> None:
    """Reports are ignored after a needless raise, unless the metrics then show the load that they told of."""
    since = state.reports_ignored_until - max(HOUR, state.reports_ignored_seconds) - tuning.DISTINCT_SURGE_SECONDS
    if snapshot.now < state.reports_ignored_until and any(
        usage.peak_demand(side, since) > tuning.SATURATED_SHARE * snapshot.table.limit(side)
        for side in snapshot.table.sides
    ):
        state.reports_ignored_until = 0


def follow_table(snapshot: Snapshot, state: TableState) -> list[Event]:
    """Note in `state` whose each live value is, and what the limits are. This part needs no new metrics."""
    peer_bounds.follow(snapshot, state)
    scaled_capacity.follow(snapshot, state)
    events = ownership.follow(state, snapshot.table, snapshot.now)
    if not state.is_outstanding(MODE):
        scaled_capacity.take_charge(snapshot, state)
    if state.restoring:  # it may end with this visit, and the last bound's return may have settled a capacity
        scaled_capacity.note_owners_capacity(snapshot, state, {})
    limits.note_limits(snapshot.table, state, snapshot.now)
    return events

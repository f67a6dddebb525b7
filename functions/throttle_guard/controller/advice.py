"""Advice that needs more reading than a decision does: which keys are hot, and whether on-demand is cheaper."""

from collections.abc import Sequence
from contextlib import suppress

from throttle_guard.aws import insights, metrics
from throttle_guard.aws.errors import AwsError
from throttle_guard.controller.visit import Visit
from throttle_guard.core.config import RemedyName
from throttle_guard.core.cost import recommend
from throttle_guard.core.durations import HOUR
from throttle_guard.core.model.change import Cause
from throttle_guard.core.model.condition import Condition
from throttle_guard.core.model.events import (
    ON_DEMAND_ADVICE,
    Event,
    HotKeysFound,
    OnDemandCheaper,
    PeakUnmet,
    hot_keys_found,
)
from throttle_guard.core.model.state import ComingPeak
from throttle_guard.core.model.table import MODE, Insights, Mode
from throttle_guard.core.observe import peaks
from throttle_guard.core.views import TableViews
from throttle_guard.notify.wording.blockers import reason

LEAST_HOURS_PRICED = 6  # a shorter history is mostly the incident itself
# Pricing reads a week of metrics, so it is not repeated sooner than this.
WEEK_WAS_PRICED = Condition("priced", 6 * HOUR)


def give(visit: Visit) -> None:
    with suppress(AwsError):  # advice can wait for the next visit
        _report_hot_keys(visit)
        _advise_on_demand(visit)


def note_coming_peaks(visit: Visit, concerns: Sequence[Event]) -> None:
    """Save each upcoming peak in the state, with whatever would keep the guard from meeting it, for `status`."""
    snapshot, unmet = (
        visit.snapshot,
        {each.peak.model_dump_json(): each for each in concerns if isinstance(each, PeakUnmet)},
    )
    visit.state.coming_peaks = []
    for start, end, peak in peaks.upcoming(snapshot):
        found = unmet.get(peak.model_dump_json())
        obstacles = list(dict.fromkeys(reason(blocker, snapshot) for blocker in found.blockers)) if found else []
        if snapshot.profile.is_off:
            obstacles = [f'Its profile is "{snapshot.profile.name}", so the guard ignores it.']
        visit.state.coming_peaks.append(ComingPeak(entry=peak.table, start=start, end=end, obstacles=obstacles))


def _report_hot_keys(visit: Visit) -> None:
    table, now = visit.snapshot.table, visit.snapshot.now
    if RemedyName.FIND_HOT_KEYS not in visit.snapshot.profile.remedies:
        return
    for incident in visit.state.incidents:
        is_on = table.insights.get(incident.side.index) in (Insights.THROTTLED_KEYS, Insights.ALL_KEYS)
        if incident.cause != Cause.HOT_KEY or not is_on or visit.state.was_told(hot_keys_found(incident).key, now):
            continue
        if keys := insights.hot_keys(visit.context.aws, table.name, incident.side.index, now):
            visit.queue_notices([HotKeysFound(incident, tuple(key.share for key in keys))])


def _advise_on_demand(visit: Visit) -> None:
    """Tell the owner of a provisioned table if on-demand would be cheaper for good.

    The snapshot's few hours of metrics are priced first. Only if they favour on-demand is the last week read.
    """
    snapshot, state, usage = visit.snapshot, visit.state, visit.snapshot.usage
    views = TableViews(snapshot.table, state)
    prices, owners = snapshot.config.prices, views.owners
    if usage is None or not (state.incidents or state.outstanding) or owners.on_demand or prices.reserved:
        return
    if any(state.was_told(dedupe.key, snapshot.now) for dedupe in (ON_DEMAND_ADVICE, WEEK_WAS_PRICED)):
        return
    # Without a maximum, so that requests which are turned away never count as a saving.
    tables = owners, owners.with_values({MODE: Mode.ON_DEMAND})
    loads = metrics.loads_of(usage)
    if not recommend.is_worth_a_change(*(recommend.usd_per_month(prices, each, loads) for each in tables)):
        return
    state.claim(WEEK_WAS_PRICED, snapshot.now)
    week = metrics.last_week(visit.context.aws, snapshot.table, usage)
    hours, loads = max(map(len, week.minutes.values())), metrics.loads_of(week, HOUR)
    provisioned_usd, on_demand_usd = (recommend.usd_per_month(prices, each, loads) for each in tables)
    if hours >= LEAST_HOURS_PRICED and recommend.is_worth_a_change(provisioned_usd, on_demand_usd):
        visit.queue_notices([OnDemandCheaper(hours, on_demand_usd, provisioned_usd)])

"""Lowers a raise that has proved too large. Retries inflate the first estimate of demand, until the true one shows."""

import math

from throttle_guard.core import settings, tuning
from throttle_guard.core.cost.tradeoffs import Tradeoffs
from throttle_guard.core.durations import MINUTE
from throttle_guard.core.model.change import Cause, Change, Motive
from throttle_guard.core.model.snapshot import Snapshot
from throttle_guard.core.model.state import Override, TableState
from throttle_guard.core.model.table import SettingKind, Table, is_lower
from throttle_guard.core.model.usage import Usage, peak_served
from throttle_guard.core.observe import scaled_capacity
from throttle_guard.core.views import TableViews


def propose(
    snapshot: Snapshot, state: TableState, views: TableViews, usage: Usage, overrides: list[Override]
) -> list[Change]:
    """Each of `overrides` is trimmed once at most: if it has to rise again, the minutes' averages hide something."""
    table, tradeoffs, changes = snapshot.table, Tradeoffs(snapshot, state, views), []
    trimmable = [SettingKind.ON_DEMAND_MAX] if table.on_demand else [SettingKind.CAPACITY, SettingKind.SCALING_MIN]
    for override in overrides:
        if override.was_trimmed or override.setting.kind not in trimmable:
            continue
        if scaled_capacity.is_scaled_capacity(table, state, override):
            changes.append(_following_its_minimum(snapshot, state, views, override))
        else:
            wait_seconds = tradeoffs.longest_wait_seconds(state.history(override.setting.side))
            changes.append(_to_the_demand(table, state, usage, override, wait_seconds))
    return [change for change in changes if change]


def _following_its_minimum(
    snapshot: Snapshot, state: TableState, views: TableViews, override: Override
) -> Change | None:
    """Trimming a scaling minimum leaves the capacity where it was, so the capacity may need a cut of its own."""
    if not scaled_capacity.is_minimum_raised(state, override.setting.side):
        return None
    change = scaled_capacity.cut(snapshot, state, override, Motive.TRIM)
    if change and not settings.rules_for(change.setting).restore_blocker(
        change, views.live, views.owners, snapshot.now
    ):
        return change
    return None


def _to_the_demand(
    table: Table, state: TableState, usage: Usage, override: Override, window_seconds: float
) -> Change | None:
    """The trim to the highest demand since the raise, with headroom, looking back `window_seconds` at most."""
    side = override.setting.side
    history, incident = state.history(side), state.incident(side)
    since = max(override.raised_at + MINUTE / 2, usage.visible_until - window_seconds)  # whole minutes after the raise
    # The restore needs a decrease too. A lower minimum takes none by itself, and nor does a maximum.
    has_none_to_spare = not table.sides[side].has_a_decrease_to_spare
    takes_a_decrease = override.setting.kind == SettingKind.CAPACITY
    if since + tuning.PROOF_SECONDS > usage.settled_until or (takes_a_decrease and has_none_to_spare):
        return None
    headroom = tuning.MAXIMUM_HEADROOM if table.on_demand else tuning.CAPACITY_HEADROOM
    minutes = usage.between(side, since)
    if incident and incident.cause == Cause.HOT_KEY:  # what a hot key turns away cannot be bought
        peak_units = usage.peak_consumed(side, since)
        units = math.ceil(peak_units * headroom)
        if isinstance(override.owners_value, int):
            units = max(units, override.owners_value)
        reason = f"A hot key holds the load to {peak_units:,.0f} units a second."
    elif (
        not all(minute.was_served for minute in minutes[-2:])
        or history.surged_until <= since - tuning.DISTINCT_SURGE_SECONDS
    ):
        return None
    elif (peak_units := peak_served(minutes)) >= tuning.SATURATED_SHARE * history.surge_least_units:
        units = math.ceil(peak_units * history.burstiness * headroom)
        reason = f"Demand since the raise has peaked at {peak_units * history.burstiness:,.0f} units a second."
    elif table.on_demand:
        return None  # the surge's height is still unknown, and a maximum costs nothing until it is used
    else:
        units = math.ceil(tuning.UNPROVEN_FACTOR * history.surge_least_units * history.burstiness)
        reason = "The surge ended before it was served, and retries may have made it look larger than it was."
    if is_lower(units, override.owners_value) or not is_lower(int(tuning.OVERSHOOT_FACTOR * units), override.intended):
        return None
    return Change(setting=override.setting, old=override.intended, new=units, motive=Motive.TRIM, reason=reason)

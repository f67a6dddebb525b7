"""Floors from another Region of a global table: the writes that its raise lets in have to be served here too."""

from collections.abc import Iterator

from throttle_guard.core import remedies, text, tuning
from throttle_guard.core.model.change import Motive
from throttle_guard.core.model.floor import Floor
from throttle_guard.core.model.snapshot import Snapshot
from throttle_guard.core.model.state import TableState
from throttle_guard.core.model.table import TABLE_WRITES
from throttle_guard.core.views import TableViews


def floors(snapshot: Snapshot, state: TableState, views: TableViews) -> Iterator[Floor]:
    """Replication that has to wait may count as no throttle, so a side that is full is taken to be short."""
    table, usage, now = snapshot.table, snapshot.usage, snapshot.now
    for peer in snapshot.peers:
        if table.on_demand or not (usage and peer.usage and peer.has_raised_write_minimum):
            continue
        for side in table.group_of(TABLE_WRITES):
            capacity = state.history(side).lowest_since(usage.fresh_since).limit or table.limit(side)
            units = peer.usage.peak_demand(side, peer.usage.fresh_since)
            if units > capacity and usage.peak_consumed(side, usage.fresh_since) >= tuning.SATURATED_SHARE * capacity:
                reason = f"{peer.region} has been raised for {text.rate(units)}, and its writes arrive here."
                proven_units = peer.usage.peak_least_demand(side, peer.usage.fresh_since)
                headroom = tuning.FORECAST_HEADROOM
                yield Floor(side, units, proven_units, headroom, Motive.FORECAST, now, now, remedies.RAISES, reason)

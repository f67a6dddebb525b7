"""The capacity that stands ready for another surge, until that is overdue. `readiness` chooses how much."""

from collections.abc import Iterator
from dataclasses import replace

from throttle_guard.core import remedies, tuning
from throttle_guard.core.config import RemedyName
from throttle_guard.core.model.change import Motive
from throttle_guard.core.model.floor import Floor
from throttle_guard.core.model.snapshot import Snapshot
from throttle_guard.core.model.state import TableState
from throttle_guard.core.model.table import SCALE_IN_SECONDS
from throttle_guard.core.views import TableViews

REASON = "At the rate at which surges have come lately, having capacity ready costs less than they would lose."


def floors(snapshot: Snapshot, state: TableState, views: TableViews) -> Iterator[Floor]:
    """It keeps capacity that a surge has brought, and buys none."""
    if snapshot.table.on_demand or RemedyName.RAISE_CAPACITY not in snapshot.profile.remedies:
        return
    for history in state.histories:
        # On an auto-scaled side a surge ends when the policy has caught up, which may be well before the load falls.
        end = history.next_surge_overdue_at + (SCALE_IN_SECONDS if views.live.sides[history.side].scales_out else 0)
        for side in views.live.group_of(history.side) if history.standing_units and snapshot.now < end else ():
            units = history.standing_units * state.history(side).share / (history.share or 1)
            # With this headroom, a minimum that is only a little lower is left as it is.
            units = min(units, views.intended.sides[side].coming_capacity) / tuning.CAPACITY_HEADROOM
            floor = Floor(
                side, units, units, tuning.CAPACITY_HEADROOM, Motive.PRICE, snapshot.now, end, remedies.RAISES, REASON
            )
            yield replace(floor, only_holds=history.restored_at > history.surged_until)  # it has been let go

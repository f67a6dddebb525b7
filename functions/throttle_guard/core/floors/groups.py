"""A write passes the table and every index, so relieving one side alone would move the throttling to the next."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from throttle_guard.core import remedies
from throttle_guard.core.config import RemedyName
from throttle_guard.core.model.floor import Floor
from throttle_guard.core.model.snapshot import Snapshot
from throttle_guard.core.model.state import TableState
from throttle_guard.core.model.table import Side
from throttle_guard.core.model.usage import demand_in_group


def as_the_load_is(snapshot: Snapshot, floor: Floor) -> Iterator[Floor]:
    """`floor`, and the same on the other sides of its group, in the proportions of their present load."""
    return _spread(floor, demand_in_group(snapshot.usage, snapshot.table.group_of(floor.side), floor.side, 1))


def by_their_shares(snapshot: Snapshot, state: TableState, floor: Floor) -> Iterator[Floor]:
    """Likewise, by the shares that were last measured, since the table may be idle until the load comes."""
    shares = state.shares
    group = snapshot.table.group_of(floor.side)
    return _spread(floor, {side: shares[side] / (shares[floor.side] or 1) for side in group})


def _spread(floor: Floor, factors: Mapping[Side, float]) -> Iterator[Floor]:
    yield floor
    could_help = floor.remedies & (remedies.RAISES | {RemedyName.PREWARM})
    for side, factor in factors.items() if could_help else ():
        if side != floor.side and factor:
            reason = f"The {side} would be throttled next."
            yield replace(floor.on(side, factor), remedies=could_help, reason=reason, cause=None)

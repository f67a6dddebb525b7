"""The one kind of reason to hold a limit up. Floors are worked out at each visit, and never stored."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from throttle_guard.core import tuning
from throttle_guard.core.config import RemedyName
from throttle_guard.core.model.change import Cause, Motive
from throttle_guard.core.model.snapshot import Snapshot
from throttle_guard.core.model.state import TableState
from throttle_guard.core.model.table import Side, Table
from throttle_guard.core.model.usage import demand_in_group


@dataclass(frozen=True)
class Floor:
    """From `start` to `end`, the limit of `side` should stand at `units`. All rates are in units a second."""

    side: Side
    demand_units: float  # the load to be served
    proven_units: float  # the rest of the demand may be retries, or a forecast that does not come true
    headroom: float
    motive: Motive  # for wording and for trust, never for timing
    start: float  # lead time included
    end: float  # a floor for the present load ends now, and its source repeats it for as long as it is true
    remedies: frozenset[RemedyName]  # those that could help, whether or not the profile allows them
    reason: str = ""  # for people; it goes into the ledger with the change
    cause: Cause | None = None
    only_holds: bool = False  # it keeps a raise in place, and is no reason to make one

    @property
    def units(self) -> float:
        return self.headroom * self.demand_units

    @property
    def max_irreversible_units(self) -> float:
        return tuning.UNPROVEN_FACTOR * self.proven_units

    def on(self, side: Side, factor: float) -> "Floor":
        """The same floor on another side, which takes `factor` times as many units for the same requests."""
        demand_units, proven_units = factor * self.demand_units, factor * self.proven_units
        return replace(self, side=side, demand_units=demand_units, proven_units=proven_units)


def usual_headroom(table: Table) -> float:
    return tuning.MAXIMUM_HEADROOM if table.on_demand else tuning.CAPACITY_HEADROOM


# A write passes the table and every index, so relieving one side alone would move the throttling to the next.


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
    could_help = floor.remedies & {RemedyName.RAISE_MAXIMUM, RemedyName.RAISE_CAPACITY, RemedyName.PREWARM}
    for side, factor in factors.items() if could_help else ():
        if side != floor.side and factor:
            reason = f"The {side} would be throttled next."
            yield replace(floor.on(side, factor), remedies=could_help, reason=reason, cause=None)

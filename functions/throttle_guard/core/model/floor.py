"""The one kind of reason to hold a limit up. Floors are worked out at each visit, and never stored."""

from dataclasses import dataclass, replace

from throttle_guard.core import tuning
from throttle_guard.core.config import RemedyName
from throttle_guard.core.model.change import Cause, Motive
from throttle_guard.core.model.table import Side, Table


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
        return replace(
            self, side=side, demand_units=factor * self.demand_units, proven_units=factor * self.proven_units
        )


def usual_headroom(table: Table) -> float:
    return tuning.MAXIMUM_HEADROOM if table.on_demand else tuning.CAPACITY_HEADROOM

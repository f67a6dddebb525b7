"""The one model of burst credit, and of what the owner's settings would have made of a load.

https://docs.aws.amazon.com/amazondynamodb/latest/developerguide/burst-adaptive-capacity.html
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from throttle_guard.core import tuning
from throttle_guard.core.durations import MINUTE
from throttle_guard.core.model.table import (
    BURST_CREDIT_SECONDS,
    SCALE_IN_MARGIN,
    SCALE_IN_SECONDS,
    Side,
    Table,
    Throughput,
)
from throttle_guard.core.model.usage import Minute

SCALE_OUT_MINUTES = 2  # auto scaling acts on this many in a row above its target


@dataclass
class BurstCredit:
    """Unused provisioned capacity, in units. New capacity brings none with it."""

    units: float = math.inf  # full

    def serve(self, demand: float, capacity: float, seconds: float = MINUTE) -> float:
        """Play `demand` for a while. Returns the units that neither the capacity nor the credit could serve."""
        full = BURST_CREDIT_SECONDS * capacity
        left = min(self.units, full) + (capacity - demand) * seconds
        self.units = max(0, min(left, full))
        return max(0, -left)


class Replayed(NamedTuple):
    """A minute as it would have gone without the guard."""

    minute: Minute
    capacity: float  # the average rate that the owner's settings admit, apart from burst credit
    lost_units: float
    credit_units: float  # at its end

    @property
    def served(self) -> float:
        """In units a second."""
        return self.minute.demand - self.lost_units / MINUTE


def replay(owners: Table, side: Side, minutes: Sequence[Minute], burstiness: float = 1) -> list[Replayed]:
    """A maximum has no burst credit, and none is counted on for a load that comes in bursts."""
    if not minutes:
        return []
    throughput, credit = owners.sides[side], BurstCredit()
    limit = owners.ceiling(side) if owners.on_demand else throughput.capacity_for(minutes[0].consumed)
    served: list[float] = []
    replayed = []
    for minute in minutes:
        if not owners.on_demand and throughput.scales_out:
            limit = _after_scaling(throughput, limit, served)
        if owners.on_demand or burstiness > 1:
            credit.units = 0
        lost_units = credit.serve(minute.demand, limit / burstiness)
        replayed.append(Replayed(minute, limit / burstiness, lost_units, credit.units))
        served.append(replayed[-1].served)
    return replayed


def _after_scaling(throughput: Throughput, capacity: float, served: list[float]) -> float:
    """Auto scaling knows only what was served, and hears of it late."""
    end, window = len(served) + 1 - tuning.SCALING_DELAY_SECONDS // MINUTE, SCALE_IN_SECONDS // MINUTE
    if end < SCALE_OUT_MINUTES:
        return capacity
    if min(served[end - SCALE_OUT_MINUTES : end]) > throughput.target * capacity:
        return throughput.capacity_for(served[end - 1])
    if throughput.scales_in and end >= window:
        busiest = max(served[end - window : end])
        if busiest < (throughput.target - SCALE_IN_MARGIN) * capacity:
            return throughput.capacity_for(busiest)
    return capacity

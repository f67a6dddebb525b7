"""What a table costs. AWS says only that capacity is billed hourly, so both readings of that are kept."""

import math
from collections.abc import Hashable

HOUR = 3600


class Bill:
    """Times are seconds since the epoch."""

    def __init__(self) -> None:
        self.by_the_second_usd = 0.0
        self._usage_usd = 0.0
        self._highest_usd: dict[tuple[Hashable, int], float] = {}  # the price of a lane's clock hour

    def charge_usage(self, usd: float) -> None:
        """On-demand requests and pre-warming, which cost the same on both bills."""
        self.by_the_second_usd += usd
        self._usage_usd += usd

    def charge_capacity(self, lane: Hashable, usd_per_hour: float, start: float, seconds: float) -> None:
        self.by_the_second_usd += usd_per_hour * seconds / HOUR
        for hour in range(int(start // HOUR), math.ceil((start + seconds) / HOUR)):
            if usd_per_hour > self._highest_usd.get((lane, hour), 0):
                self._highest_usd[lane, hour] = usd_per_hour

    def by_the_hour_usd(self, ended_by: float = math.inf) -> float:
        """All usage so far, and each clock hour at its highest capacity. An hour that has begun counts whole.

        With `ended_by`, the capacity of hours that end later than that is left out.
        """
        hours = (usd for (_, hour), usd in self._highest_usd.items() if (hour + 1) * HOUR <= ended_by)
        return self._usage_usd + sum(hours)

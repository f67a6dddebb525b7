"""The rule of channl/dynamodb-lambda-autoscale, the strongest open-source rival, in place of auto scaling."""

import math
from collections import defaultdict
from contextlib import suppress

from throttle_guard_sim.cloud.account import Account, RefusedError
from throttle_guard_sim.cloud.physics import DAY, Lane
from throttle_guard_sim.cloud.update_table import check_capacities

DECREASES_PER_DAY = 4
LAST_DECREASE_SECONDS = 23.5 * 3600


class Proportional:
    def __init__(self, account: Account) -> None:
        self._account = account
        self._changed_at: defaultdict[Lane, float] = defaultdict(lambda: account.clock.start)

    def evaluate(self) -> None:
        for table in self._account.tables.values():
            for lane in table.lanes:
                if not (table.on_demand or table.switching or lane.resource.updates):
                    self._resize(lane, self._wanted(lane))

    def _wanted(self, lane: Lane) -> float:
        visible, capacity = self._account.visible_minutes, lane.capacity
        consumed = max(lane.rate(minute) for minute in range(visible - 5, visible))
        throttles = sum(lane.throttles.get(visible - 1, {}).values()) / 60
        if consumed > 0.75 * capacity or throttles > 25:
            return max(1.3 * capacity + 0.7 * throttles, 1.3 * consumed)
        return consumed if consumed < 0.3 * capacity and self._may_decrease(lane) else capacity

    def _may_decrease(self, lane: Lane) -> bool:
        """It spreads its decreases over what is left of the day."""
        now = self._account.clock.now()
        used, midnight = lane.resource.decreases_today(now), now // DAY * DAY
        if used >= DECREASES_PER_DAY or now < self._changed_at[lane] + 3600:
            return False
        last = max([midnight, *lane.resource.decreases[-1:]])
        return now >= last + (midnight + LAST_DECREASE_SECONDS - last) / (DECREASES_PER_DAY + 1 - used)

    def _resize(self, lane: Lane, wanted: float) -> None:
        bounds, quota = lane.spec.auto_scaling, self._account.aws.table_quota
        low, high = (bounds.min, bounds.max) if bounds else (lane.capacity_in(0), quota)
        units = min(max(math.ceil(wanted), low), high, quota)
        if wanted != lane.capacity != units:
            with suppress(RefusedError):
                check_capacities(self._account, {lane: units})
                self._account.resize(lane.resource, {lane.way: lambda: units})
                self._changed_at[lane] = self._account.clock.now()

"""What the open-source scalers have in common: each replaces auto scaling, and sets capacity by a rule of its own."""

import math
from abc import ABC, abstractmethod
from collections import defaultdict

from throttle_guard_sim.cloud.account import Account, RefusedError
from throttle_guard_sim.cloud.physics import Lane, Resource
from throttle_guard_sim.cloud.update_table import check_capacities


class Rival(ABC):
    def __init__(self, account: Account) -> None:
        self._account = account
        self._changed_at: defaultdict[Lane, float] = defaultdict(lambda: account.clock.start)

    @abstractmethod
    def _wanted(self, lane: Lane) -> float:
        """The capacity that the rule asks for, before any bounds. It is asked at most once a minute."""

    def evaluate(self) -> None:
        """Apply the rule to every provisioned table and index that is not being updated."""
        self._account.advance()
        for table in self._account.tables.values():
            for resource in table.resources.values():
                if not (table.on_demand or table.switching or resource.updates):
                    self._resize(resource)

    def _resize(self, resource: Resource) -> None:
        # Reads and writes change in one update. Otherwise the first would keep the table too busy for the second.
        capacities = {}
        for lane in resource.lanes.values():
            units = self._next_capacity(lane)
            if units != lane.capacity and self._is_allowed(lane, units):
                capacities[lane.direction] = units
                self._changed_at[lane] = self._account.clock.now()
        if capacities:
            self._account.resize_to(resource, capacities)

    def _next_capacity(self, lane: Lane) -> int:
        """What the rule asks for, within `min` and `max`, or else between the starting capacity and the quota."""
        wanted = self._wanted(lane)
        if wanted == lane.capacity:
            return lane.capacity
        bounds, quota = lane.spec.auto_scaling, self._account.aws.table_quota
        low, high = (bounds.min, bounds.max) if bounds else (lane.capacity_in(0), quota)
        return min(max(math.ceil(wanted), low), high, quota)

    def _is_allowed(self, lane: Lane, units: int) -> bool:
        try:
            check_capacities(self._account, {lane: units})
        except RefusedError:
            return False
        return True

    @property
    def _latest_minute(self) -> int:
        return self._account.queryable_minutes - 1

    def _latest_throttle_events(self, lane: Lane) -> float:
        return sum(lane.throttles.get(self._latest_minute, {}).values())

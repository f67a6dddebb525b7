"""The rule of sebdah/dynamic-dynamodb, tuned to react to throttles: it raises capacity by fixed steps."""

from collections import Counter

from throttle_guard_sim.cloud.account import Account
from throttle_guard_sim.cloud.physics import Lane
from throttle_guard_sim.rival import Rival

# Each key is throttle events a second, in per cent of capacity. Its value is the rise, in per cent, from there up.
RISE_PERCENT_BY_THROTTLE_PERCENT = {1: 50, 25: 100, 50: 150, 100: 250, 200: 450, 400: 900, 800: 1600}
BUSY_RISE_PERCENT = 100
BUSY_UTILIZATION = 0.7
QUIET_UTILIZATION = 0.3
QUIET_CHECKS_BEFORE_DECREASE = 15


class Stepwise(Rival):
    def __init__(self, account: Account) -> None:
        super().__init__(account)
        self._quiet_checks: Counter[Lane] = Counter()

    def _wanted(self, lane: Lane) -> float:
        capacity, consumed = lane.capacity, lane.rate(self._latest_minute)
        rise_percent = _rise_percent(capacity, consumed, self._latest_throttle_events(lane))
        if rise_percent or consumed >= QUIET_UTILIZATION * capacity:
            self._quiet_checks[lane] = 0
        else:
            self._quiet_checks[lane] += 1

        if rise_percent:
            return max(capacity, consumed) * (100 + rise_percent) / 100
        has_been_quiet = self._quiet_checks[lane] >= QUIET_CHECKS_BEFORE_DECREASE
        if has_been_quiet and lane.resource.may_decrease(self._account.clock.now()):
            self._quiet_checks[lane] = 0
            return capacity / 2
        return capacity


def _rise_percent(capacity: int, consumed: float, throttle_events: float) -> int:
    """The greatest rise that one minute calls for, or 0. `consumed` is a rate, and `throttle_events` a total."""
    throttle_percent = 100 * throttle_events / 60 / capacity
    rises = [rise for threshold, rise in RISE_PERCENT_BY_THROTTLE_PERCENT.items() if throttle_percent >= threshold]
    if consumed > BUSY_UTILIZATION * capacity or throttle_events > 1:
        rises.append(BUSY_RISE_PERCENT)
    return max(rises, default=0)

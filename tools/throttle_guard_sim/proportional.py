"""The rule of channl/dynamodb-lambda-autoscale, which raises capacity in proportion to the throttle events."""

from throttle_guard_sim.cloud.physics import DAY, Lane
from throttle_guard_sim.rival import Rival

DECREASES_PER_DAY = 4
LAST_DECREASE_SECONDS = 23.5 * 3600


class Proportional(Rival):
    def _wanted(self, lane: Lane) -> float:
        latest, capacity = self._latest_minute, lane.capacity
        consumed = max(lane.rate(minute) for minute in range(latest - 4, latest + 1))
        throttles = self._latest_throttle_events(lane) / 60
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

"""How long a raise is worth keeping after a surge, in case another comes."""

import math
from functools import cached_property

from throttle_guard.core import tuning
from throttle_guard.core.cost import pricing
from throttle_guard.core.durations import HOUR
from throttle_guard.core.model.history import TrafficHistory
from throttle_guard.core.model.snapshot import Snapshot
from throttle_guard.core.model.state import TableState
from throttle_guard.core.model.table import Mode, Side
from throttle_guard.core.views import TableViews


def worth_usd(snapshot: Snapshot, state: TableState, side: Side, units: float) -> float:
    """The most that it is worth paying to save `units` from being throttled."""
    usd_per_unit = pricing.unit_hour_usd(snapshot.config.prices, snapshot.table, side.direction, Mode.ON_DEMAND) / HOUR
    shares = {member: state.history(member).share for member in snapshot.table.group_of(side)}
    return tuning.THROTTLE_WORTH_FACTOR * units * usd_per_unit * sum(shares.values()) / (shares[side] or 1)


class QuietPeriods:
    """The time for which the load has to fit the owner's settings before a side's raise goes back."""

    def __init__(self, snapshot: Snapshot, state: TableState, views: TableViews) -> None:
        self._snapshot, self._state, self._views = snapshot, state, views

    def seconds(self, history: TrafficHistory) -> float:
        """Until the next surge is overdue, if waiting costs less than the throttling that it would save."""
        loss_units = max(history.loss_units, history.earlier_loss_units)
        return self._longest_within(history, worth_usd(self._snapshot, self._state, history.side, loss_units))

    def longest_seconds(self, history: TrafficHistory) -> float:
        """The most that `seconds` can come to, however bad the present surge turns out."""
        return self._longest_within(history, math.inf)

    def _longest_within(self, history: TrafficHistory, saved_usd: float) -> float:
        """The longest wait whose idle capacity costs no more than `saved_usd`, nor than its share of the budget."""
        daily_usd = min(self._snapshot.profile.max_extra_usd_per_day, self._snapshot.config.daily_budget_usd)
        allowed_usd = min(saved_usd, tuning.WAITING_BUDGET_SHARE * daily_usd)

        def is_affordable(seconds: float) -> bool:
            if self._idle_usd_per_hour and seconds > tuning.LONGEST_IDLE_SECONDS:
                return False
            return self._idle_usd_per_hour * seconds / HOUR <= allowed_usd

        until_overdue = tuning.OVERDUE_FACTOR * history.surge_gap_seconds
        if until_overdue >= tuning.USUAL_QUIET_SECONDS and is_affordable(until_overdue):
            return until_overdue
        if is_affordable(tuning.USUAL_QUIET_SECONDS):
            return tuning.USUAL_QUIET_SECONDS
        return tuning.SHORT_QUIET_SECONDS

    @cached_property
    def _idle_usd_per_hour(self) -> float:
        """What the raises cost with no traffic. A higher on-demand maximum costs nothing."""
        idle = dict.fromkeys(self._snapshot.table.sides, 0.0)
        return pricing.extra_at_use(self._snapshot.config.prices, self._views.intended, self._views.owners, idle, idle)

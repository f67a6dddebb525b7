"""Backtests the last day, to choose how a provisioned table waits for another surge: with capacity, or on demand.

The best candidate has the least dollars, plus `saved_request_factor` times the on-demand price of what it throttles.
Surges come in clusters, so an hour counts for less the older it is.
"""

import operator
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

from throttle_guard.core import remedies, tuning
from throttle_guard.core.config import RemedyName
from throttle_guard.core.cost import pricing
from throttle_guard.core.cost.backtest import Guard, Load
from throttle_guard.core.cost.budgets import Budgets
from throttle_guard.core.cost.recommend import careful_backtest
from throttle_guard.core.durations import DAY, HOUR, MINUTE, end_of_hour
from throttle_guard.core.floors import routines
from throttle_guard.core.model.change import Motive
from throttle_guard.core.model.floor import Floor
from throttle_guard.core.model.snapshot import Snapshot
from throttle_guard.core.model.state import ModeScores, TableState
from throttle_guard.core.model.table import SCALE_IN_SECONDS, Mode, Side
from throttle_guard.core.model.usage import Minute, Usage
from throttle_guard.core.observe import peaks
from throttle_guard.core.observe.surges import minutes_to_serve
from throttle_guard.core.regions import global_tables
from throttle_guard.core.views import TableViews

MOST_SIDES = 4  # a day of one side's minutes takes a function about a tenth of a second to read
MOST_CANDIDATES = 12


class _Score(NamedTuple):
    """In dollars an hour."""

    paid_usd: float
    lost_usd: float = 0  # what the throttled requests are worth

    @property
    def total_usd(self) -> float:
        return self.paid_usd + self.lost_usd


def sides_to_read(snapshot: Snapshot, state: TableState) -> list[Side]:
    """The sides whose last day is needed now: after each surge, and then hourly while another is awaited."""
    usage, views = snapshot.usage, TableViews(snapshot.table, state)
    may_spend = snapshot.profile.remedies - remedies.FREE
    if usage is None or state.table_id != snapshot.table.id or views.owners.on_demand or not may_spend:
        return []
    overdue_at = max((history.next_surge_overdue_at for history in state.histories), default=0)
    if snapshot.now > overdue_at and not state.switch_phase.is_on_demand:
        return []
    age_seconds = usage.settled_until - state.backtested_until
    has_surged = state.surged_until >= state.backtested_until
    has_settled = state.surged_until < state.metered_until or age_seconds >= tuning.HOLD_SECONDS
    return _tightest_sides(snapshot, state) if age_seconds >= HOUR or (has_surged and has_settled) else []


def _tightest_sides(snapshot: Snapshot, state: TableState) -> list[Side]:
    """The side of each group that has lost the most requests, the worst first."""
    histories, now = map(state.history, snapshot.table.sides), snapshot.now
    lost = {each.side: sum(surge.loss_units for surge in each.surges_by(now)) / (each.share or 1) for each in histories}
    sides = [max(group, key=lost.__getitem__) for group in snapshot.table.groups]
    return sorted(filter(lost.get, sides), key=lambda side: -lost[side])[:MOST_SIDES]


def note(snapshot: Snapshot, state: TableState, views: TableViews) -> None:
    """Keep the choices in `state`, if the last day has been read. They lapse with the last day's surges."""
    usage, last_day = snapshot.usage, snapshot.last_day
    if usage is None or (last_day is None and state.surged_until > snapshot.now - DAY):
        return
    for history in state.histories:
        history.standing_units = 0
    state.mode_scores, state.backtested_until = None, usage.settled_until
    if last_day is None:
        return
    # From standing capacity, auto scaling may follow another surge to its top, and keep that into a second clock hour.
    spare_usd = _spare_usd_per_hour(snapshot, state, 2 * Budgets(snapshot, state, views).surge_usd_per_hour())
    best_usd = unready_usd = on_demand_usd = 0.0
    recurs, left = False, set(snapshot.table.sides)
    for side in _tightest_sides(snapshot, state):
        if not last_day.minutes.get(side):
            continue
        # The other sides that these surges have outrun would be raised alike.
        alike = [each for each in snapshot.table.group_of(side) if state.history(each).surges_by(snapshot.now)]
        trial = _Trial(snapshot, state, views, last_day, side, alike)
        unready = trial.provisioned(0)
        best, state.history(side).standing_units = trial.best(unready, spare_usd)
        spare_usd -= max(0, best.paid_usd - unready.paid_usd)
        best_usd, unready_usd = best_usd + best.total_usd, unready_usd + unready.paid_usd
        on_demand_usd, recurs, left = on_demand_usd + trial.on_demand_usd(), recurs or trial.recurs(), left - {*alike}
    if not recurs or RemedyName.SWITCH_MODE not in snapshot.profile.remedies:
        return
    for side in left:
        trial = _Trial(snapshot, state, views, usage, side, [side])
        paid_usd = trial.provisioned(0).paid_usd
        best_usd, unready_usd = best_usd + paid_usd, unready_usd + paid_usd
        on_demand_usd += trial.on_demand_usd()
    if snapshot.config.prices.reserved:
        on_demand_usd += pricing.usd_per_hour(snapshot.config.prices, views.owners, dict.fromkeys(views.live.sides, 0))
    if on_demand_usd - unready_usd <= _spare_usd_per_hour(snapshot, state):
        state.mode_scores = ModeScores(best_usd, on_demand_usd)


def _spare_usd_per_hour(snapshot: Snapshot, state: TableState, surge_usd: float = 0) -> float:
    """What being ready may add to the cost of raising for each surge. The rest of each budget is for the surges."""
    daily_usd, shared_usd = snapshot.profile.max_extra_usd_per_day, snapshot.config.daily_budget_usd
    left_usd = min(
        min(tuning.WAITING_BUDGET_SHARE * daily_usd, daily_usd - surge_usd) - sum(state.spend_usd.values()),
        snapshot.account.left_usd(min(tuning.WAITING_BUDGET_SHARE * shared_usd, shared_usd - surge_usd)),
    )
    return max(0, left_usd) * HOUR / tuning.USUAL_WAIT_SECONDS


class _Trial:
    """Scores candidates on one side's recorded load. Its prices count the sides in `alike`, each by its share."""

    def __init__(
        self, snapshot: Snapshot, state: TableState, views: TableViews, usage: Usage, side: Side, alike: Sequence[Side]
    ) -> None:
        self._snapshot, self._owners, self._side = snapshot, views.owners, side
        self._surges, history = state.history(side).surges_by(snapshot.now), state.history(side)
        self._wait_seconds = history.next_surge_overdue_at - history.surged_until
        minutes = minutes_to_serve(snapshot.table, state, usage, side)
        # A table that is younger than the window is taken to have been calm before.
        calm = [Minute(0, min((minute.consumed for minute in minutes[: tuning.PATTERN_MINUTES]), default=0))]
        minutes = [*calm * (int(usage.visible_until - usage.since) // MINUTE - len(minutes)), *minutes]
        units = [minute.consumed for minute in minutes]
        self._load = load = Load(usage.since, units, history.burstiness)
        self._in_surges = [place for surge in self._surges for place in self._places(surge.start, surge.end)]
        self._foreseen = [0.0] * len(units)  # what a routine's floor, or a known peak's, provides in any case
        self._unannounced = [surge for surge in self._surges if not peaks.is_known(snapshot, surge.start)]
        prepared = routines.prepared_for(snapshot, state, views, side)
        for surge in self._surges:
            for place in self._places(surge.start, surge.end):
                units[place] = min(minutes[place].demand, surge.height / load.burstiness)
            if surge not in self._unannounced or any(routine.explains(surge) for routine in prepared):
                for place in self._places(surge.start - tuning.ROUTINE_LEAD_SECONDS, surge.end):
                    self._foreseen[place] = tuning.PEAK_HEADROOM * surge.height

        weight = sum(state.history(each).share for each in alike) / (history.share or 1)
        self._unit_usd = {
            mode: weight * pricing.unit_hour_usd(snapshot.config.prices, views.owners, side.direction, mode)
            for mode in Mode
        }
        remedy = RemedyName.RAISE_CAPACITY
        may_raise = remedy in snapshot.profile.remedies
        may_raise = may_raise and not global_tables.permanent_blocker(snapshot, state, remedy, side, Motive.PRICE)
        self._guard = Guard(snapshot.profile.anticipate) if may_raise else None
        middles = (end_of_hour(load.start + place * MINUTE) - HOUR / 2 for place in range(len(units)))
        weights = [1 / (max(0, snapshot.now - middle) + tuning.USUAL_WAIT_SECONDS) for middle in middles]
        total = sum(weights)
        self._weights = [weight / total for weight in weights]  # for each minute, by the age of its clock hour

    def _places(self, start: float, end: float) -> range:
        return range(self._load.place(start), self._load.place(end))

    def provisioned(self, standing_units: int) -> _Score:
        minimums = [each if each > standing_units else standing_units for each in self._foreseen]
        load = self._load
        result = careful_backtest(self._owners, self._side, load, minimums=minimums, guard=self._guard)
        # Outside the surges, the owner's settings of that time were enough, whatever today's would lose.
        lost_units = sum(self._weights[place] * (load.units[place] - result.served[place]) for place in self._in_surges)
        paid_units = sum(
            hour.minutes * self._weights[load.place(hour.start)] * hour.highest_capacity for hour in result.hours
        )
        worth_usd = self._snapshot.profile.saved_request_factor * self._unit_usd[Mode.ON_DEMAND]
        return _Score(paid_units * self._unit_usd[Mode.PROVISIONED], lost_units * worth_usd)

    def best(self, unready: _Score, spare_usd: float) -> tuple[_Score, int]:
        """The best standing capacity that adds no more than `spare_usd` an hour, with its score."""
        best, most_usd = (unready, 0), unready.paid_usd + spare_usd
        # A surge that outlasts the wait for the next one is a plateau, and any higher load before it is overdue.
        start, end = self._surges[-1][:2]
        places = self._places(end - self._wait_seconds, end) if end - start > self._wait_seconds else self._in_surges
        highest = max((self._load.units[place] for place in places), default=0) * self._load.burstiness
        for step in reversed(range(MOST_CANDIDATES if self._guard else 0)):
            units = int(tuning.PEAK_HEADROOM * highest / tuning.LEAST_STEP_FACTOR**step)
            if units * self._unit_usd[Mode.PROVISIONED] > min(most_usd, best[0].total_usd):
                break  # its capacity alone costs more
            if units > self._owners.sides[self._side].least_capacity:
                score = self.provisioned(units)
                best = (score, units) if score.paid_usd <= most_usd and score.total_usd < best[0].total_usd else best
        return best

    def on_demand_usd(self) -> float:
        return sum(map(operator.mul, self._weights, self._load.units)) * self._unit_usd[Mode.ON_DEMAND]

    def recurs(self) -> bool:
        """Whether there has been more than a lone surge. The runs of a frequent job make up one long surge."""
        if len(self._unannounced) != 1:
            return bool(self._unannounced)
        [surge] = self._unannounced
        units = [self._load.units[place] for place in self._places(surge.start, surge.end)]
        before = self._load.units[self._load.place(surge.start - MINUTE) :][:1]
        usual_units = self._owners.sides[self._side].capacity_for(min(before, default=0))
        half_units = max(units, default=0) / 2
        high = [place for place, each in enumerate(units) if each > half_units]
        between_runs = (units[first:last] for first, last in pairwise(high))
        return any(sum(each <= usual_units for each in gap) >= tuning.FRESH_MINUTES for gap in between_runs)


REASON = "At the rate at which surges have come lately, having capacity ready costs less than they would lose."


def floors(snapshot: Snapshot, state: TableState, views: TableViews) -> Iterator[Floor]:
    """The standing capacity, until another surge is overdue. It keeps what a surge has brought, and buys none."""
    if snapshot.table.on_demand or RemedyName.RAISE_CAPACITY not in snapshot.profile.remedies:
        return
    for history in state.histories:
        # On an auto-scaled side a surge ends when the policy has caught up, which may be well before the load falls.
        end = history.next_surge_overdue_at + (SCALE_IN_SECONDS if views.live.sides[history.side].scales_out else 0)
        for side in views.live.group_of(history.side) if history.standing_units and snapshot.now < end else ():
            units = history.standing_units * state.history(side).share / (history.share or 1)
            # With this headroom, a minimum that is only a little lower is left as it is.
            headroom = tuning.CAPACITY_HEADROOM
            units = min(units, views.intended.sides[side].coming_capacity) / headroom
            floor = Floor(side, units, units, headroom, Motive.PRICE, snapshot.now, end, remedies.RAISES, REASON)
            yield replace(floor, only_holds=history.restored_at > history.surged_until)  # it has been let go

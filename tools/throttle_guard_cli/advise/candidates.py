"""Backtests a table's load under today's settings, on demand, and with a range of targets and minimums."""

from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from throttle_guard.core import tuning
from throttle_guard.core.config import Profile
from throttle_guard.core.cost import recommend
from throttle_guard.core.cost.backtest import Backtest, Guard
from throttle_guard.core.model.table import BURST_CREDIT_SECONDS, Mode, SettingKind, Side, Table
from throttle_guard_cli.advise import foreseen
from throttle_guard_cli.advise.history import History, Replica
from throttle_guard_cli.advise.model import MOST_THROTTLED_SHARE, Candidate, Protection, Scaling, Settings
from throttle_guard_cli.lasting import on_demand_values

TARGET_PERCENTS = (90, 80, 70, 50)  # AWS takes 20 to 90
RUNG_FACTOR = 1.15  # from one minimum to the next
LEAST_MINIMUM = 5  # as in the CDK and the console
QUIET_SHARE = 0.05  # the share of minutes below the lowest minimum tried. It costs next to nothing, and softens a lull
LEAST_SIDE_SAVING_USD = 1  # a month; for less, a side keeps its settings while others change

# The guard times its raises by all the burst capacity that AWS documents, so it is late where a table has less.
MISSING_CREDIT_SECONDS = BURST_CREDIT_SECONDS - tuning.TRUSTED_CREDIT_SECONDS

TODAY = Settings()
ON_DEMAND = Settings(Mode.ON_DEMAND)
Choice = Scaling | Mode | None  # for one side: new auto scaling, the other mode, or today's settings


class _Outcome(NamedTuple):
    """One side's dollars a month and throttled share, over all Regions."""

    usd: float
    throttled_share: float


def with_settings(table: Table, settings: Settings) -> Table:
    """`table` with `settings` applied. The owner's maximums stay, whichever the mode."""
    if settings.mode == Mode.ON_DEMAND:
        return table.with_values(on_demand_values(table))
    sides = dict(table.sides)
    for side, (target_percent, minimum) in settings.scalings.items():
        most, before = _most_units(table, side), sides[side]
        sides[side] = before._replace(
            capacity=before.capacity or min(minimum, most),
            maximum=None,
            min=min(minimum, most),
            max=most,
            target=target_percent / 100,
            has_policy=not before.scale_out_error,
        )
    return replace(table, mode=settings.mode or table.mode, sides=sides)


def _most_units(table: Table, side: Side) -> int:
    throughput = table.sides[side]
    return (throughput.maximum if table.on_demand else throughput.max) or throughput.quota


class Trials:
    """Backtests each side once for each choice, and caches the outcome. A candidate adds up its sides' outcomes."""

    def __init__(self, history: History, profile: Profile) -> None:
        self._history, self._table, self._anticipates = history, history.table, profile.anticipate
        self._prices, self._foreseen = history.inspection.snapshot.config.prices, foreseen.capacities(history, profile)
        self._outcomes: dict[tuple[Side, Choice, Protection], _Outcome] = {}
        self._ladders = {side: self._ladder(side) for side in self._table.sides}
        self._asked_units = {
            side: sum(sum(each.loads[side].units) for each in self._replicas_with(side)) for side in self._ladders
        }

    def _replicas_with(self, side: Side) -> list[Replica]:
        return [replica for replica in self._history.replicas if side in replica.loads]

    def play(self, replica: Replica, side: Side, settings: Settings, protection: Protection) -> tuple[Table, Backtest]:
        table, load = with_settings(replica.table, settings), replica.loads[side]
        guard = Guard(self._anticipates, protection == Protection.HOOK, MISSING_CREDIT_SECONDS) if protection else None
        minimums = replica.scheduled.get(side) if not table.on_demand and side not in settings.scalings else None
        if minimums:  # the present minimum may be one that a scheduled action has set
            table = table.with_values({side.setting(SettingKind.SCALING_MIN): int(min(minimums))})
        if guard and replica is self._history.replicas[0] and (ahead := self._foreseen.get(side)):
            minimums = list(map(max, ahead, minimums)) if minimums else ahead
        return table, recommend.careful_backtest(table, side, load, guard=guard, minimums=minimums)

    def _outcome(self, side: Side, choice: Choice, protection: Protection) -> _Outcome:
        if (key := (side, choice, protection)) not in self._outcomes:
            settings = Settings(Mode.PROVISIONED, {side: choice}) if isinstance(choice, Scaling) else Settings(choice)
            usd = throttled_units = 0.0
            for replica in self._replicas_with(side):
                table, played = self.play(replica, side, settings, protection)
                usd += recommend.side_usd_per_month(self._prices, table, side, played)
                throttled_units += sum(hour.throttled_units * hour.minutes for hour in played.hours)
            self._outcomes[key] = _Outcome(usd, round(throttled_units / (self._asked_units[side] or 1), 9))
        return self._outcomes[key]

    def _holds(self, side: Side, choice: Choice, protection: Protection) -> bool:
        """Whether `choice` throttles at most MOST_THROTTLED_SHARE more than the owner's maximum does."""
        excess_share = self._outcome(side, choice, protection).throttled_share - MOST_THROTTLED_SHARE
        return excess_share <= 0 or excess_share <= self._share_over_maximum(side, protection)

    def _share_over_maximum(self, side: Side, protection: Protection) -> float:
        """The share that is throttled even with all the capacity that the owner's maximum, or the quota, allows."""
        roomiest = None if self._table.on_demand else Scaling(TARGET_PERCENTS[0], self._ladders[side][-1])
        return self._outcome(side, roomiest, protection).throttled_share

    @property
    def sides_over_maximum(self) -> list[Side]:
        return [
            side for side in self._ladders if self._share_over_maximum(side, Protection.NONE) > MOST_THROTTLED_SHARE
        ]

    def candidate(self, settings: Settings, protection: Protection) -> Candidate:
        is_on_demand = settings.mode == Mode.ON_DEMAND
        choices = {side: Mode.ON_DEMAND if is_on_demand else settings.scalings.get(side) for side in self._table.sides}
        outcomes = {side: self._outcome(side, choice, protection) for side, choice in choices.items()}
        # A write is refused if the table or any of its indexes is full.
        asked = [(self._asked_units[group[0]], group) for group in self._table.groups]
        lost_units = sum(units * max(outcomes[side].throttled_share for side in group) for units, group in asked)
        return Candidate(
            settings,
            protection,
            usd=sum(outcome.usd for outcome in outcomes.values()),
            throttled_share=lost_units / (sum(units for units, _ in asked) or 1),
            holds=all(self._holds(side, choice, protection) for side, choice in choices.items()),
        )

    def provisioned(self, protection: Protection) -> Iterator[Candidate]:
        """Yield a candidate with each side's best scaling, and one for each target. Very cheap sides stay as is."""
        by_side = {side: self._search(side, protection) for side in self._table.sides}
        best = {side: self._best(side, [*found.values()], protection) for side, found in by_side.items()}
        scalings = {side: each for side, each in best.items() if self._is_worth_a_change(side, each, protection)}
        changing = [
            side
            for side in by_side
            if side in scalings or self._outcome(side, None, protection).usd > LEAST_SIDE_SAVING_USD
        ]
        at_targets = [{side: by_side[side][percent] for side in changing} for percent in TARGET_PERCENTS]
        for each in at_targets if scalings in at_targets else [scalings, *at_targets]:
            if each:
                yield self.candidate(Settings(Mode.PROVISIONED, each), protection)

    def _is_worth_a_change(self, side: Side, scaling: Scaling, protection: Protection) -> bool:
        if self._table.on_demand or not self._holds(side, None, protection):
            return True
        saving_usd = self._outcome(side, None, protection).usd - self._outcome(side, scaling, protection).usd
        return saving_usd > LEAST_SIDE_SAVING_USD

    def _best(self, side: Side, scalings: Sequence[Scaling], protection: Protection) -> Scaling:
        """The cheapest of `scalings` that holds, or the cheapest of all if none holds. The first wins a tie."""
        return min(
            scalings,
            key=lambda each: (
                not self._holds(side, each, protection),
                round(self._outcome(side, each, protection).usd, 2),
            ),
        )

    def _search(self, side: Side, protection: Protection) -> Mapping[int, Scaling]:
        """The best scaling for each target. Once a lower target costs more, the remaining ones reuse its minimum."""
        found: list[Scaling] = []
        most = self._ladders[side][-1]
        for percent in TARGET_PERCENTS:
            if len(found) > 1 and self._best(side, found, protection) != found[-1]:
                found.append(Scaling(percent, most))
                continue
            # A minimum that holds is taken to hold at a lower target too.
            rungs = [Scaling(percent, minimum) for minimum in self._ladders[side] if minimum <= most]
            found.append(self._best_rung(side, rungs, protection))
            most = found[-1].minimum
        return {each.target_percent: each for each in found}

    def _best_rung(self, side: Side, rungs: Sequence[Scaling], protection: Protection) -> Scaling:
        """The lowest minimum that holds, or a higher minimum if it costs less than the raises that it saves."""

        def holds(rung: Scaling) -> bool:
            return self._holds(side, rung, protection)

        position = 0 if holds(rungs[0]) else bisect_left(rungs, True, 0, len(rungs) - 1, key=holds)
        best = rungs[position]
        for higher in rungs[position + 2 :: 2] if protection else ():
            if self._best(side, [best, higher], protection) == best:
                break
            best = higher
        return best

    def _ladder(self, side: Side) -> list[int]:
        """The minimums to try, in ascending order: from almost free, up to enough for the highest minute."""
        loads = [replica.loads[side] for replica in self._replicas_with(side)]
        most = _most_units(self._table, side)
        peak = max(max(load.units) * load.burstiness for load in loads)
        quiet = min(sorted(load.units)[int(QUIET_SHARE * len(load.units))] for load in loads)
        mean = min(sum(load.units) / len(load.units) for load in loads)
        setting, live = side.setting(SettingKind.SCALING_MIN), self._history.inspection.snapshot.table
        rungs = [max(LEAST_MINIMUM, quiet, 2 * QUIET_SHARE * mean)]
        while rungs[-1] < peak:
            rungs.append(min(peak, RUNG_FACTOR * rungs[-1]))
        is_raised = self._history.inspection.state.is_outstanding(setting)
        avoided = live if is_raised else live.with_values({setting: None})
        return sorted({min(most, recommend.round_value(avoided, setting, units)) for units in rungs})

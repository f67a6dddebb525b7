"""The one model of a table: what some settings would have paid for a side's recorded load, and would have throttled.

It has burst credit, auto scaling with its delays and its limit on decreases, and the guard's own late raises.
https://docs.aws.amazon.com/amazondynamodb/latest/developerguide/burst-adaptive-capacity.html
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import repeat
from typing import NamedTuple

from throttle_guard.core import tuning
from throttle_guard.core.durations import DAY, HOUR, MINUTE
from throttle_guard.core.model.table import (
    BURST_CREDIT_SECONDS,
    FREE_DECREASES_PER_DAY,
    SCALE_IN_MARGIN,
    SCALE_IN_SECONDS,
    Side,
    Table,
    Throughput,
)

DELAY_MINUTES = tuning.SCALING_DELAY_SECONDS // MINUTE
SCALE_IN_MINUTES = SCALE_IN_SECONDS // MINUTE
HOLD_MINUTES = tuning.HOLD_SECONDS // MINUTE
HOOK_DELAY_SECONDS = 40  # from the trouble that the hook reports to the raise


class Load(NamedTuple):
    start: float  # of the first minute
    units: Sequence[float]  # a second, for each minute
    burstiness: float = 1  # the peak within a minute, over its average; no credit is counted on for bursts
    known_minutes: int = 0  # at the start, whose scale-outs the settings include already

    def place(self, moment: float) -> int:
        """The index of the minute that `moment` falls in, or of the nearest end."""
        return min(max(0, int((moment - self.start) // MINUTE)), len(self.units))


class Guard(NamedTuple):
    """How the guard answers a load that the capacity cannot carry."""

    anticipates: bool  # it raises when burst credit is running out, and not only once it has
    has_hook: bool = False  # the applications report their load, so it does not wait for the metrics
    missing_credit_seconds: float = 0  # of the burst credit that it counts on


class Hour(NamedTuple):
    """A clock hour of a backtest, in units a second that are averaged over the hour's `minutes`."""

    start: float
    minutes: int
    served_units: float
    throttled_units: float
    highest_capacity: float


@dataclass(frozen=True)
class Backtest:
    load: Load
    capacities: Sequence[float]  # for each minute; on demand, the maximum
    served: Sequence[float]

    @cached_property
    def hours(self) -> list[Hour]:
        load, hours = self.load, []
        for start in range(int(load.start // HOUR * HOUR), int(load.start + MINUTE * len(load.units)), HOUR):
            part = slice(load.place(start), load.place(start + HOUR))
            if capacities := self.capacities[part]:
                count, served = len(capacities), sum(self.served[part])
                throttled = max(0, sum(load.units[part]) - served)
                hours.append(Hour(start, count, served / count, throttled / count, max(capacities)))
        return hours


def credit_after(credit_units: float, demand: float, capacity: float, seconds: float, full_seconds: float) -> float:
    """The burst credit that is left after `demand` has lasted for `seconds`. Below zero, so many units are throttled.

    New capacity brings no credit with it.
    """
    full_units = full_seconds * capacity
    left_units = (credit_units if credit_units < full_units else full_units) + (capacity - demand) * seconds
    return left_units if left_units < full_units else full_units


def backtest(
    table: Table,
    side: Side,
    load: Load,
    *,
    minimums: Sequence[float] | None = None,
    guard: Guard | None = None,
    credit_seconds: float = BURST_CREDIT_SECONDS,
    delay: int = DELAY_MINUTES,
) -> Backtest:
    """`minimums` has each minute's least capacity, on top of the table's own. A scale-out is `delay` minutes late."""
    floors, ceiling = minimums or repeat(0), table.ceiling(side)
    if table.on_demand:  # a maximum has no burst credit
        if guard and load.units and max(load.units) * load.burstiness > ceiling:  # it is raised as fixed capacity is
            return _provisioned(Throughput(ceiling, quota=table.sides[side].quota), load, floors, guard, 0, delay)
        served = [min(units, ceiling / load.burstiness) for units in load.units]
        return Backtest(load, [ceiling] * len(served), served)
    if not load.units:
        return Backtest(load, [], [])
    return _provisioned(table.sides[side], load, floors, guard, credit_seconds if load.burstiness == 1 else 0, delay)


def _provisioned(
    throughput: Throughput, load: Load, floors: Iterable[float], guard: Guard | None, credit_seconds: float, delay: int
) -> Backtest:
    """This loop runs for every minute of every candidate, so it keeps its figures in local names."""
    start, demands, burstiness, active_at = load
    least, most, target = throughput.least_capacity, throughput.most_capacity, throughput.target
    scale_out_share = target if throughput.scales_out else math.inf
    scale_in_share = target - SCALE_IN_MARGIN if throughput.scales_in else 0
    first_hours_end = (HOUR - tuning.REACTION_SECONDS - start % HOUR) // MINUTE % 60
    decreases, raises = list[float](), _Raises(throughput, load, guard)
    # The load may begin in the middle of a surge. Capacity that never scales in would keep that guess to the end.
    capacity, credit = throughput.capacity_for(min(demands[:SCALE_IN_MINUTES]) if throughput.scales_in else 0), math.inf
    capacities: list[float] = []
    served = [0.0] * (delay + 1)  # so that there is always a minute to look back on

    for place, (demand, floor) in enumerate(zip(demands, floors, strict=False)):
        if place in raises.due:
            raises.units = max(raises.units, raises.due.pop(place))
        if place % 60 == first_hours_end:
            kept = max(raises.give_back(place, capacity), floor)
            capacity = kept if kept < capacity and _take_a_decrease(decreases, start + place * MINUTE) else capacity
        floor = floor if floor > least else least
        floor = floor if floor > raises.units else raises.units
        seen = served[-delay]  # auto scaling knows only what was served, and hears of it late
        if seen > scale_out_share * capacity and served[-delay - 1] > scale_out_share * capacity and place >= active_at:
            capacity = max(capacity, min(seen / target, most))
            active_at = place + delay - DELAY_MINUTES  # the rest of the delay is the table's update, one at a time
        elif seen < scale_in_share * capacity and capacity > floor and place >= SCALE_IN_MINUTES:
            busiest = max(served[-DELAY_MINUTES - SCALE_IN_MINUTES + 1 : -DELAY_MINUTES + 1])
            if busiest < scale_in_share * capacity and _take_a_decrease(decreases, start + place * MINUTE):
                capacity = max(busiest / target, floor)
        capacity = capacity if capacity > floor else floor

        capacities.append(capacity)
        if demand * burstiness <= capacity and credit == credit_seconds * capacity:  # as in most minutes
            served.append(demand)
            continue
        credit = credit_after(credit, demand * burstiness, capacity, MINUTE, credit_seconds)
        if guard and demand * burstiness > capacity:
            credit += raises.notice(place, capacity, credit)
        served.append(demand if credit >= 0 else demand + credit / MINUTE / burstiness)
        credit = credit if credit > 0 else 0
    return Backtest(load, capacities, served[delay + 1 :])


def _take_a_decrease(taken_at: list[float], now: float) -> bool:
    """DynamoDB allows a few in each UTC day, and then one an hour. Adds `now` to `taken_at` if one is allowed."""
    today = [at for at in taken_at[-FREE_DECREASES_PER_DAY:] if at >= now // DAY * DAY]
    if len(today) == FREE_DECREASES_PER_DAY and now < today[-1] + HOUR:
        return False
    taken_at.append(now)
    return True


class _Raises:
    """What the guard does: it raises some minutes after the trouble began, and gives back as the clock hour ends."""

    def __init__(self, throughput: Throughput, load: Load, guard: Guard | None) -> None:
        self._throughput, self._load, self._guard = throughput, load, guard
        self.units: float = 0
        self.due: dict[int, float] = {}  # the raises that are on their way, by the minute in which each lands

    def notice(self, place: int, capacity: float, credit_units: float) -> float:
        """Returns the units that a raise saves within this same minute."""
        assert self._guard
        demand, (anticipates, has_hook, missing_seconds) = self._load.units[place] * self._load.burstiness, self._guard
        # How long the credit lasts after this minute, and how long the guard takes it to.
        left_seconds = credit_units / (demand - capacity)
        expected_seconds = left_seconds + missing_seconds * capacity / (demand - capacity)
        warning_minutes = 1 if has_hook else DELAY_MINUTES + 1 if anticipates else 0
        if left_seconds >= 0 and expected_seconds >= warning_minutes * MINUTE:
            return 0
        units = min(tuning.CAPACITY_HEADROOM * demand, self._throughput.quota)
        self.due[place + (1 if has_hook else DELAY_MINUTES)] = units
        raised_after_seconds = max(0, min(expected_seconds, MINUTE + left_seconds)) + HOOK_DELAY_SECONDS
        return max(0, min(demand, units) - capacity) * max(0, MINUTE - raised_after_seconds) if has_hook else 0

    def give_back(self, place: int, capacity: float) -> float:
        """Returns the capacity that is left."""
        throughput = self._throughput
        peak = max(self._load.units[max(0, place - HOLD_MINUTES) : place + 1]) * self._load.burstiness
        if not self.units:
            return capacity if throughput.scales_out else throughput.least_capacity
        self.units = min(self.units, tuning.CAPACITY_HEADROOM * peak) if peak > throughput.most_capacity else 0
        return max(self.units, throughput.capacity_for(peak))

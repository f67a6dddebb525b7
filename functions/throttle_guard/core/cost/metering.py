"""Keeps the account of what the guard's changes to a table have cost.

AWS does not say whether it bills an hour of provisioned capacity by its mean or by its highest value. So each clock
hour is charged at whichever of the two makes the guard's part greater.
https://docs.aws.amazon.com/amazondynamodb/latest/developerguide/provisioned-capacity-mode.html
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

from throttle_guard.core import tuning
from throttle_guard.core.cost import pricing
from throttle_guard.core.durations import DAY, HOUR, MINUTE, end_of_hour
from throttle_guard.core.model.change import new_values
from throttle_guard.core.model.snapshot import Snapshot
from throttle_guard.core.model.state import TableState
from throttle_guard.core.model.table import MODE, Mode, SettingKind, Side, Table
from throttle_guard.core.model.usage import Usage


def expires_at(hour: int) -> int:
    """When the spend of the hour that starts at `hour` stops counting against the daily budgets."""
    return hour + HOUR + DAY


def peaks_part_usd(state: TableState, usd: float) -> float:
    """How much of a new charge falls on a peak's budget. What is left of the table's extensions pays first."""
    if (peak := state.paying_peak) is None:
        return 0
    if usd < 0:
        return max(usd, -peak.spent_usd)
    return max(0, usd - max(0, sum(state.extensions_usd.values()) - sum(state.spend_usd.values())))


def charge(state: TableState, usd: float, at: float) -> None:
    """A negative amount takes a charge back."""
    if usd:
        state.record.hour_of(at).usd += usd
    if peak := state.paying_peak:
        part_usd = peaks_part_usd(state, usd)
        peak.spent_usd += part_usd
        usd -= part_usd
    if usd:
        hour = int(at // HOUR * HOUR)
        state.spend_usd[hour] = max(0, state.spend_usd.get(hour, 0) + usd)


def _expire_extensions(state: TableState, now: float) -> None:
    """An extension takes the spend that it paid for with it, or that would fall on the budget of all tables."""
    paid_usd = sum(usd for at, usd in state.extensions_usd.items() if at + DAY <= now)
    state.extensions_usd = {at: usd for at, usd in state.extensions_usd.items() if at + DAY > now}
    for hour, usd in sorted(state.spend_usd.items()) if paid_usd else ():
        state.spend_usd[hour], paid_usd = max(0, usd - paid_usd), max(0, paid_usd - usd)


def meter(snapshot: Snapshot, state: TableState) -> None:
    """Charge the minutes that have become visible. Those whose metrics are lost for good count at full use."""
    now, usage = snapshot.now, snapshot.usage
    state.spend_usd = {hour: usd for hour, usd in state.spend_usd.items() if expires_at(hour) > now}
    _expire_extensions(state, now)
    until = max(state.metered_until, usage.settled_until if usage else now - tuning.USAGE_WINDOW_SECONDS)
    bill = Bill(snapshot, state)
    for start, end in _hours(state, until):
        charge(state, bill.added_usd(start, end), start)
    state.burn_usd_per_hour = bill.usd_per_hour(until)
    state.metered_until = until


def _hours(state: TableState, until: float) -> Iterator[tuple[float, float]]:
    """The time that is not metered yet, up to `until`, cut where a clock hour ends."""
    start = max(state.metered_until, min((each.values[0].at for each in state.overrides), default=until))
    while start < until:
        yield start, min(end_of_hour(start), until)
        start = end_of_hour(start)


class _Step(NamedTuple):
    """From `at` on, one side pays for so much capacity, and would for so much without the guard."""

    at: float
    guards_units: float
    owners_units: float


class Bill:
    """What the guard adds to one table's bill, by the values in its overrides. It changes nothing."""

    def __init__(self, snapshot: Snapshot, state: TableState) -> None:
        self._snapshot, self._state = snapshot, state
        paid_for = (SettingKind.CAPACITY, SettingKind.SCALING_MIN)
        sides = {override.setting.side for override in state.overrides if override.setting.kind in paid_for}
        self._steps = {side: list(self._steps_of(side)) for side in sides}
        self._requests_usd: dict[tuple[float, float], float] = {}

    def added_usd(self, start: float, end: float, guards: Table | None = None) -> float:
        """What the time from `start` to `end` adds to its clock hour. `guards` is the table from now on."""
        steps, hour = self._steps | (self._steps_with(guards) if guards else {}), start // HOUR * HOUR
        # On demand, a switched table's requests are set against the capacity that it saves in the same hour.
        before_usd = self._usd_of_requests(hour, start) if self._state.override(MODE) else 0
        after_usd = before_usd + self._usd_of_requests(start, min(end, self._snapshot.now))
        is_on_demand = guards and guards.on_demand
        after_usd += self._usd_of_capacity(steps, hour, min(end, self._snapshot.now) if is_on_demand else end)
        return max(0, after_usd) - max(0, before_usd + self._usd_of_capacity(steps, hour, start))

    def unmetered_usd(self, guards: Table) -> float:
        """The most that has not been charged yet. Provisioned capacity is owed until the end of its clock hour."""
        now, state = self._snapshot.now, self._state
        hours = [*_hours(state, now // HOUR * HOUR), (max(state.metered_until, now // HOUR * HOUR), end_of_hour(now))]
        return max(0, sum(self.added_usd(start, end, guards) for start, end in hours))

    def usd_per_hour(self, at: float) -> float:
        """The rate of spend just before `at`. A switched table's load comes and goes, so its rate is an hour's mean."""
        mode = self._state.override(MODE) if self._state.switch_phase.is_on_demand else None
        seconds = HOUR if mode else MINUTE
        start = min(at, max(at - seconds, mode.since if mode else 0))
        capacity_usd = self._usd_of_capacity(self._steps, start, at, is_by_the_second=True)
        return max(0, self._usd_of_requests(start, at) + capacity_usd) * HOUR / seconds

    # Provisioned capacity

    def _steps_of(self, side: Side) -> Iterator[_Step]:
        """Capacity reads 0 on demand. A minimum is paid for from when it is set, before the capacity has followed."""
        throughput, kinds = self._snapshot.table.sides[side], (SettingKind.CAPACITY, SettingKind.SCALING_MIN)
        capacity, minimum = (self._state.override(side.setting(kind)) for kind in kinds)
        moments = {each.at for override in (capacity, minimum) if override for each in override.values}
        for at in sorted(moments):
            guards, owners = capacity.units_at(at) if capacity else (throughput.capacity, throughput.capacity)
            guards_min, owners_min = minimum.units_at(at) if minimum else (0, 0)
            owners = max(owners, owners_min) if owners else 0
            if at == min(moments):  # the hour may have begun earlier, with the owner's values
                yield _Step(-math.inf, owners, owners)
            if guards:
                yield _Step(at, max(guards, guards_min), owners)
            else:  # reserved capacity is still owed after a switch
                yield _Step(at, owners if self._snapshot.config.prices.reserved else 0, owners)

    def _steps_with(self, guards: Table) -> dict[Side, list[_Step]]:
        """The sides on which `guards` has more capacity than the table shows yet."""
        live, now, found = self._snapshot.table, self._snapshot.now, {}
        for side, throughput in guards.sides.items() if not (guards.on_demand or live.on_demand) else ():
            units = live.sides[side].coming_capacity
            steps = self._steps.get(side) or [_Step(now, units, units)]
            if throughput.coming_capacity > steps[-1].guards_units:
                found[side] = [*steps, _Step(now, throughput.coming_capacity, steps[-1].owners_units)]
        return found

    def _usd_of_capacity(
        self, steps: dict[Side, list[_Step]], start: float, end: float, *, is_by_the_second: bool = False
    ) -> float:
        prices, table = self._snapshot.config.prices, self._snapshot.table
        by_the_second_usd = by_the_hour_usd = 0.0
        for side, all_steps in steps.items():
            ends = [*(step.at for step in all_steps[1:]), math.inf]
            spans = [
                (seconds, step)
                for step, until in zip(all_steps, ends, strict=True)
                if (seconds := min(end, until) - max(start, step.at)) > 0
            ]
            if not spans:
                continue
            unit_usd = pricing.unit_hour_usd(prices, table, side.direction, Mode.PROVISIONED)
            by_the_second_usd += unit_usd * sum(s * (each.guards_units - each.owners_units) for s, each in spans) / HOUR
            highest_units = max(each.guards_units for _, each in spans) - max(each.owners_units for _, each in spans)
            by_the_hour_usd += unit_usd * highest_units
        return by_the_second_usd if is_by_the_second else max(by_the_second_usd, by_the_hour_usd)

    # On-demand requests

    def _usd_of_requests(self, start: float, end: float) -> float:
        if (start, end) not in self._requests_usd:
            self._requests_usd[start, end] = sum(self._usd_by_minute(start, end))
        return self._requests_usd[start, end]

    def _usd_by_minute(self, start: float, end: float) -> Iterator[float]:
        table, state, usage = self._snapshot.table, self._state, self._snapshot.usage
        kinds = (SettingKind.ON_DEMAND_MAX, SettingKind.MODE)
        overrides = [override for override in state.overrides if override.setting.kind in kinds]
        # An index gets its maximum just after a switch. The minutes in between count as if it had it.
        switched = overrides if state.override(MODE) else []
        late = {each.setting: each.intended for each in switched if each.setting.is_index_maximum}
        late |= new_values(state.index_maximums)
        moments = {min(max(each.at, start), end) for override in overrides for each in override.values}
        for first, last in pairwise(sorted({*moments, end})):
            values = {override.setting: override.value_at(first) for override in overrides}
            guards = table.with_values({setting: each.value for setting, each in values.items()})
            missing = {setting: units for setting, units in late.items() if not guards.sides[setting.side].maximum}
            guards = guards.with_values(missing)
            owners = table.with_values({setting: each.owners_value for setting, each in values.items()})
            for minute in range(int(first // MINUTE * MINUTE), math.ceil(last), MINUTE) if guards.on_demand else ():
                if usage and usage.regions:  # each pays for what it has used, replicated writes included
                    regional = replace(guards, replicas=()), replace(owners, replicas=())
                    usd_per_hour = sum(self._extra_usd(*regional, each, minute) for each in usage.regions)
                else:
                    usd_per_hour = self._extra_usd(guards, owners, usage, minute)
                yield usd_per_hour * (min(last, minute + MINUTE) - max(first, minute)) / HOUR

    def _extra_usd(self, guards: Table, owners: Table, usage: Usage | None, minute: int) -> float:
        """Dollars an hour, for the requests that the owner's settings would not have paid for one by one."""
        prices, latest = self._snapshot.config.prices, self._snapshot.usage
        if usage is None or latest is None or not usage.since <= minute < latest.settled_until:
            return pricing.requests_at_full_use(prices, guards, owners, self._state.shares)
        end = minute + MINUTE
        use = {side: sum(each.consumed for each in usage.between(side, minute, end)) for side in guards.sides}
        return pricing.requests_at_use(prices, guards, owners, use)

"""Choosing by price: hold a raise for the next surge, let it go, or switch to on-demand."""

import math
from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean

from throttle_guard.core import cost, text
from throttle_guard.core.load import Load
from throttle_guard.core.remedies.sizing import CAPACITY_HEADROOM
from throttle_guard.core.situation import Situation
from throttle_guard.core.table import DAY, HOUR, MINUTE, Knob, Mode, Side, Table

USUAL_QUIET_SECONDS = 61 * MINUTE  # long enough to meet an hourly job's second run
SHORT_QUIET_SECONDS = 10 * MINUTE
JOB_SECONDS = 15 * MINUTE  # a surge this short is likely to be a job, and to come back
CLEARLY_CHEAPER = 0.8
THROTTLE_WORTH = 50  # a request that is saved from throttling is worth this many times its on-demand price


def worth_usd(s: Situation, side: Side, units: float) -> float:
    """The most that it is worth paying to save `units` from being throttled."""
    usd_per_unit = cost.unit_hour_usd(s.config.prices, s.table, side.direction, Mode.ON_DEMAND) / HOUR
    return THROTTLE_WORTH * units * usd_per_unit * len(s.table.group_of(side))


def quiet_seconds(s: Situation, side: Side) -> float:
    """How long after a surge its raise is kept: until the next is overdue, if that is affordable and worth it."""
    memory = s.record.memory(side)
    return longest_quiet_seconds(s, side, worth_usd(s, side, max(memory.loss_units, memory.earlier_loss_units)))


def longest_quiet_seconds(s: Situation, side: Side, worth: float = math.inf) -> float:
    idle = dict.fromkeys(s.table.sides, 0.0)
    waiting_usd_per_hour = cost.metered_extra(s.config.prices, s.intended, s.owners, idle, idle)
    allowance_usd = min(worth, s.profile.max_extra_usd_per_day / 2, s.config.daily_budget_usd / 2)
    for seconds in (1.25 * s.record.memory(side).surge_gap_seconds, USUAL_QUIET_SECONDS):
        # An unbounded budget is no reason to pay all day for capacity that is used once a day.
        is_sensible = not waiting_usd_per_hour or seconds <= 4 * HOUR
        if seconds >= USUAL_QUIET_SECONDS and is_sensible and waiting_usd_per_hour * seconds / HOUR <= allowance_usd:
            return seconds
    return SHORT_QUIET_SECONDS


def next_switch_at(s: Situation, switches: Sequence[float]) -> float:
    """When the 24-hour rule next lets the guard switch to on-demand; 0 if it has not come into play."""
    allowed = s.profile.switches_per_day
    return switches[-allowed] + DAY if len(switches) >= allowed else 0


def hours_on_demand(s: Situation) -> float:
    """How long a switch made now would last at least: the table returns only when it could switch again."""
    return max(USUAL_QUIET_SECONDS, next_switch_at(s, [*s.record.switches, s.now]) - s.now) / HOUR


def mean_usd_per_hour(s: Situation, load: Load, table: Table, start: float, end: float) -> float:
    """What `table`'s settings would have cost, on average, for the demand of those minutes."""
    return sum(
        fmean([cost.usd_per_hour(s.config.prices, table, {side: m.demand}) for m in minutes])
        for side in table.sides
        if (minutes := load.between(side, start, end))
    )


def on_demand_premium(s: Situation, load: Load, start: float = 0, end: float = float("inf")) -> float:
    """Dollars an hour that on-demand would have cost over the owner's settings; negative if it is cheaper."""
    on_demand = replace(s.table, mode=Mode.ON_DEMAND)
    return mean_usd_per_hour(s, load, on_demand, start, end) - mean_usd_per_hour(s, load, s.owners, start, end)


def for_good(s: Situation, load: Load) -> tuple[float, float] | None:
    """Dollars an hour for `load` as provisioned and on demand, if on-demand is clearly the cheaper."""
    recurs = any(memory.surge_gap_seconds for memory in s.record.sides) and not s.intended.on_demand
    provisioned = mean_usd_per_hour(s, load, s.intended if recurs else s.owners, 0, load.visible_until)
    on_demand = mean_usd_per_hour(s, load, replace(s.table, mode=Mode.ON_DEMAND), 0, load.visible_until)
    return (provisioned, on_demand) if on_demand < CLEARLY_CHEAPER * provisioned else None


def cheaper_on_demand(s: Situation, load: Load) -> tuple[str, Side] | None:
    """Why on-demand would be cheaper than holding capacity for the next surge, if it would."""
    for side, throughput in s.table.sides.items():
        memory = s.record.memory(side)
        since_surge = load.visible_until - memory.surged_until
        if not (s.is_raised(side) or s.record.incident(side)) or since_surge > USUAL_QUIET_SECONDS:
            continue
        served = max((minute.consumed for minute in load.between(side, memory.surge_began_at)), default=0)
        units = max(s.intended.sides[side].floor, int(CAPACITY_HEADROOM * served))
        knobs = (Knob.MIN, Knob.MAX) if throughput.is_scaled else (Knob.CAPACITY,)
        holding = s.intended.with_values(
            {side.setting(k): max(units, s.intended.value(side.setting(k)) or 0) for k in knobs}
        )
        if memory.surge_gap_seconds:
            reason = _for_a_recurring_surge(s, load, holding, side)
        elif throughput.is_scaled and since_surge and memory.surged_until - memory.surge_began_at <= JOB_SECONDS:
            reason = _after_one_surge(s, load, holding, side)
        else:
            reason = None
        if reason:
            return reason, side
    return None


def _for_a_recurring_surge(s: Situation, load: Load, holding: Table, side: Side) -> str | None:
    on_demand = mean_usd_per_hour(s, load, replace(holding, mode=Mode.ON_DEMAND), 0, load.visible_until)
    held = mean_usd_per_hour(s, load, holding, 0, load.visible_until)
    # A switch lasts a day, so it takes two surges that each make it worth while.
    memory = s.record.memory(side)
    period_hours = (memory.surge_gap_seconds + memory.surged_until - memory.surge_began_at) / HOUR
    worth = worth_usd(s, side, min(memory.loss_units, memory.earlier_loss_units))
    if on_demand > CLEARLY_CHEAPER * held or on_demand_premium(s, load) * period_hours > worth:
        return None
    return (
        f"The surge recurs. At the recent load, on-demand costs {text.usd(on_demand)} an hour, "
        f"and holding enough capacity {text.usd(held)}."
    )


def _after_one_surge(s: Situation, load: Load, holding: Table, side: Side) -> str | None:
    """Whether the whole stay on demand, at the load around the surge, costs less than waiting for a second one."""
    start, end = load.visible_until - MINUTE, load.visible_until
    if load.peak(side, start) > load.peak(side, s.record.memory(side).surge_began_at) / 4:
        return None
    before = on_demand_premium(s, load, 0, s.record.memory(side).surge_began_at)
    stay_usd = max(before, on_demand_premium(s, load, start, end)) * hours_on_demand(s)
    idle = mean_usd_per_hour(s, load, holding, start, end) - mean_usd_per_hour(s, load, s.owners, start, end)
    wait_usd = idle * USUAL_QUIET_SECONDS / HOUR
    if stay_usd >= min(wait_usd, worth_usd(s, side, s.record.memory(side).loss_units)):
        return None
    return (
        f"Holding capacity for an hour in case the surge returns would cost {text.usd(wait_usd)}; "
        f"{hours_on_demand(s):.0f} hours on demand add {text.usd(max(0, stay_usd))} at the present load."
    )

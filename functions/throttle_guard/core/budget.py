"""Meters what the guard's changes cost, and says what more can be afforded."""

import math
from collections.abc import Callable, Iterator
from itertools import pairwise

from throttle_guard.core import cost, scaled_capacity, text
from throttle_guard.core.changes import Change
from throttle_guard.core.fleet import LOOKAHEAD_SECONDS, WARNING_SECONDS, Exposure
from throttle_guard.core.load import WINDOW_SECONDS, Load
from throttle_guard.core.record import Record
from throttle_guard.core.situation import Situation
from throttle_guard.core.table import DAY, FREE_DECREASES_PER_DAY, HOUR, MINUTE, SCALE_IN_SECONDS, Knob, Side, Table

UNDO_SECONDS = 6 * MINUTE  # to send a restore, retry it once, and see it take effect
USEFUL_SECONDS = 30 * MINUTE  # a raise that cannot be paid for this long is not worth making
SCALING_CLIMB_SECONDS = 30 * MINUTE


def meter(s: Situation) -> None:
    """Add the minutes that have become visible to the record's spend."""
    record = s.record
    record.spend_usd = {hour: usd for hour, usd in record.spend_usd.items() if hour + HOUR + DAY > s.now}
    record.extensions_usd = {at: usd for at, usd in record.extensions_usd.items() if at + DAY > s.now}
    until = s.load.settled_until if s.load else s.now - WINDOW_SECONDS
    if not record.holds:
        record.burn_usd_per_hour = 0
    for start, end, ours, owners in _periods(s, until):
        for minute in range(int(start // MINUTE * MINUTE), math.ceil(end), MINUTE):
            if s.load and minute >= s.load.since:
                use = _lowest_use(s.load, ours, minute, minute)
                lowest = _lowest_use(s.load, ours, minute - SCALING_CLIMB_SECONDS, minute)
                rate = cost.metered_extra(s.config.prices, ours, owners, use, lowest)
            else:
                rate = cost.worst_extra(s.config.prices, ours, owners)
            charge(record, rate * (min(end, minute + MINUTE) - max(start, minute)) / HOUR, minute)
            record.burn_usd_per_hour = rate
    record.metered_until = max(record.metered_until, until)


def _lowest_use(load: Load, table: Table, first: float, last: float) -> dict[Side, float]:
    return {side: min((m.consumed for m in load.between(side, first, last + 1)), default=0) for side in table.sides}


def charge(record: Record, usd: float, at: float) -> None:
    if usd:
        hour = int(at // HOUR * HOUR)
        record.spend_usd[hour] = max(0, record.spend_usd.get(hour, 0) + usd)


def _periods(s: Situation, until: float) -> Iterator[tuple[float, float, Table, Table]]:
    """The unmetered time before `until`, cut at each change: start, end, our settings and the owner's."""
    holds = s.record.holds
    moments = {min(max(step.at, s.record.metered_until), until) for hold in holds for step in hold.steps}
    for start, end in pairwise(sorted({*moments, until})):
        steps = {h.setting: next((t for t in reversed(h.steps) if t.at <= start), h.steps[0]) for h in holds}
        planned = {change.setting: change.new for change in s.record.index_maximums}
        ours = s.table.with_values({setting: step.value for setting, step in steps.items()} | planned)
        owners = s.table.with_values({setting: step.owner for setting, step in steps.items()})
        yield start, end, _with_capacity_left_behind(ours, owners), owners


def _with_capacity_left_behind(ours: Table, owners: Table) -> Table:
    """Until auto scaling takes it away, the capacity of a raise costs what its minimum did."""
    return ours.with_values(
        {
            side.setting(Knob.MIN): max(throughput.capacity, throughput.floor)
            for side, throughput in ours.sides.items()
            if throughput.is_scaled and throughput.capacity > owners.sides[side].capacity
        }
    )


def exposure(s: Situation, changes: list[Change] | None = None) -> Exposure:
    """The table's exposure as it is, or as it would be after `changes`."""
    prices, owners, changes = s.config.prices, s.owners, changes or []
    ours = s.intended.with_values({change.setting: change.new for change in changes})
    unmetered = sum(
        cost.worst_extra(prices, *views) * (end - start) / HOUR for start, end, *views in _periods(s, s.now)
    )
    return Exposure(
        as_of=s.now,
        spent_usd=sum(s.record.spend_usd.values()) + unmetered + sum(change.one_off_usd for change in changes),
        extended_usd=sum(s.record.extensions_usd.values()),
        usd_per_hour=cost.worst_extra(prices, ours, owners),
        burn_usd_per_hour=s.record.burn_usd_per_hour,
        undo_seconds=UNDO_SECONDS + s.fleet.backlog_seconds + _decrease_seconds(ours, owners),
    )


def _decrease_seconds(ours: Table, owners: Table) -> float:
    """How long capacity might outlast the way back."""
    raised = [t for side, t in ours.sides.items() if t != owners.sides[side] and not ours.on_demand]
    # Before the next visit, auto scaling may use a decrease in each direction.
    if any(t.decreases_today >= FREE_DECREASES_PER_DAY - 1 - t.is_scaled for t in raised):
        return HOUR
    return SCALE_IN_SECONDS if any(throughput.scales_in for throughput in raised) else 0


def _passes_hourly_budget(s: Situation, changes: list[Change]) -> bool:
    """What the owner's policy adds above a raised minimum is metered, but is no part of the guard's plan."""
    values = {
        hold.setting: hold.owner
        for hold in s.record.outstanding
        if scaled_capacity.is_scaled_capacity(s, hold) and scaled_capacity.is_minimum_raised(s, hold.setting.side)
    }
    ours = s.intended.with_values(values | {change.setting: change.new for change in changes})
    return cost.worst_extra(s.config.prices, ours, s.owners) > s.profile.max_extra_usd_per_hour + 1e-9


def added_usd(s: Situation, changes: list[Change], seconds: float = LOOKAHEAD_SECONDS) -> float:
    """What `changes`, kept for `seconds`, take from the shared budget."""
    return max(0, exposure(s, changes).usd(s.now + seconds) - exposure(s).usd(s.now + LOOKAHEAD_SECONDS))


def obstacle(s: Situation, changes: list[Change], one_off_usd: float = 0) -> str | None:
    """The budget that `changes` would pass before they could be undone, if any."""
    if _passes_hourly_budget(s, changes):
        return hourly_budget(s)
    if exposure(s, changes).usd(s.now + USEFUL_SECONDS) + one_off_usd > s.profile.max_extra_usd_per_day:
        return table_budget(s)
    if added_usd(s, changes, USEFUL_SECONDS) + one_off_usd > max(0, s.fleet.left_usd(s.config.daily_budget_usd)):
        return shared_budget(s)
    return None


def largest(s: Situation, sized: Callable[[float], list[Change]]) -> tuple[float, str | None]:
    """The greatest share from 0 to 1 for which `sized(share)` is affordable, and the budget that bounds it."""
    bound = obstacle(s, sized(1))
    if bound is None:
        return 1, None
    low, high = 0.0, 1.0
    for _ in range(14):
        middle = (low + high) / 2
        if found := obstacle(s, sized(middle)):
            high, bound = middle, found
        else:
            low = middle
    return low, bound


def hourly_budget(s: Situation) -> str:
    return f"the budget of {text.usd(s.profile.max_extra_usd_per_hour)} an hour (max_extra_usd_per_hour)"


def table_budget(s: Situation) -> str:
    return f"this table's budget of {text.usd(s.profile.max_extra_usd_per_day)} a day (max_extra_usd_per_day)"


def shared_budget(s: Situation) -> str:
    return f"the budget of {text.usd(s.config.daily_budget_usd)} a day for all tables (daily_budget_usd)"


def ended(s: Situation, evicted: bool) -> str | None:
    """The budget that obliges this table to give back now, if any."""
    now = exposure(s)
    if now.usd_per_hour == 0:
        return None
    if now.usd(s.now + LOOKAHEAD_SECONDS) > s.profile.max_extra_usd_per_day:
        return table_budget(s)
    if _passes_hourly_budget(s, []):  # a new profile, or a new index
        return hourly_budget(s)
    return shared_budget(s) if evicted else None


def enforce(s: Situation, evicted: bool) -> str | None:
    """Note the end of a budget, and name it if it is news."""
    record = s.record
    if record.budget_ended_at and _may_resume(s, record.budget_ended_at):
        record.budget_ended_at = None
    if record.budget_ended_at or not (name := ended(s, evicted)):
        return None
    now = exposure(s)
    record.budget_ended_at = s.now
    record.resume_usd = now.usd_per_hour * (USEFUL_SECONDS + now.undo_seconds) / HOUR
    return name


def _may_resume(s: Situation, ended_at: float) -> bool:
    """Whether money is free again for a raise like the one that ended. Less would only buy another ending."""
    record, now = s.record, exposure(s)
    if s.now > ended_at + DAY:
        return True
    if now.usd_per_hour:  # the raise is still on its way back
        return False
    if not record.incidents and s.now > ended_at + WARNING_SECONDS:
        return True
    daily_usd, shared_usd = s.profile.max_extra_usd_per_day, s.config.daily_budget_usd
    needed_usd = min(record.resume_usd or s.profile.max_extra_usd_per_hour, daily_usd, shared_usd)
    return min(daily_usd - now.usd(s.now), s.fleet.left_usd(shared_usd)) >= needed_usd


def ending_at(s: Situation) -> float | None:
    """When the table's own daily budget ends at the present rate of spend, if that is soon."""
    now = exposure(s)
    if not (now.usd_per_hour and now.burn_usd_per_hour):
        return None
    left_usd = s.profile.max_extra_usd_per_day - now.usd(s.now + LOOKAHEAD_SECONDS)
    seconds = max(0, left_usd) / now.burn_usd_per_hour * HOUR
    if seconds >= WARNING_SECONDS:
        return None
    is_refilled = any(hour + HOUR + DAY < s.now + seconds for hour in s.record.spend_usd)  # as old spend drops out
    return None if is_refilled else s.now + seconds

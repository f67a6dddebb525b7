"""The capacity that a raised auto scaling minimum brings, and that lowering the minimum does not take away.

RegisterScalableTarget only moves capacity into the new range. If the target never scales in, the capacity stays until
someone calls UpdateTable. So it is held like any other setting, until DescribeTable shows that it is down.
https://docs.aws.amazon.com/autoscaling/application/APIReference/API_RegisterScalableTarget.html
"""

import math

from throttle_guard.core import holds
from throttle_guard.core.changes import Change, Motive
from throttle_guard.core.diagnosis import FRESH_MINUTES
from throttle_guard.core.record import Hold
from throttle_guard.core.situation import Situation
from throttle_guard.core.table import MINUTE, MODE, SCALE_IN_MARGIN, SCALE_IN_SECONDS, Knob, Side

# UpdateTable leaves a policy's alarms at the old capacity for a quarter of an hour, in which it would not scale out.
# So a target that can scale in is given this long to do it.
PATIENCE_SECONDS = SCALE_IN_SECONDS + 3 * MINUTE
ROUNDING = 1.1  # auto scaling's own figure for a load may be this much above the guard's


def is_scaled_capacity(s: Situation, hold: Hold) -> bool:
    return hold.setting.knob == Knob.CAPACITY and s.table.sides[hold.setting.side].is_scaled and not s.record.switched


def is_minimum_raised(s: Situation, side: Side) -> bool:
    minimum = s.record.hold(side.setting(Knob.MIN))
    return minimum is not None and minimum.is_outstanding


def note_intent(s: Situation, call: list[Change]) -> None:
    """Start to hold the capacity behind each minimum that `call` moves. Call this once the intent is noted."""
    for change in call:
        if change.setting.knob != Knob.MIN:
            continue
        side = change.setting.side
        throughput, setting = s.table.sides[side], side.setting(Knob.CAPACITY)
        hold = s.record.hold(setting)
        if not change.is_giving_back:
            if not throughput.scales_in:
                before = hold.owner if hold else throughput.capacity
                holds.take(s.record, setting, throughput.capacity, before, change.motive, s.now)
        elif throughput.scales_in or hold is None:
            # What the side had before the raise is out of date by now, or was never noted.
            needed = max(s.owners.sides[side].min or 0, math.ceil(_recent_use(s, side) / throughput.target))
            holds.take(s.record, setting, throughput.capacity, min(needed, throughput.capacity), change.motive, s.now)


def follow(s: Situation) -> None:
    """Note what auto scaling has done to held capacity, so that it is not taken for a person's change."""
    if (mode := s.record.hold(MODE)) and mode.is_outstanding:
        return
    for hold in s.record.holds:
        if not s.table.has(hold.setting) or not is_scaled_capacity(s, hold) or hold.pending:
            continue
        throughput = s.table.sides[hold.setting.side]
        live = throughput.capacity
        if live != hold.value:
            if holds.may_be_stale(hold, live, s.now) or any(ask.change.new == live for ask in hold.asks):
                continue
            if throughput.scales_in:
                holds.adopt(hold, live, s.now)
            elif _follows_from_the_raise(s, hold, live):
                holds.track(hold, live, s.now)
        if hold.is_outstanding and live == hold.value and _is_down(s, hold):
            holds.adopt(hold, live, s.now)


def _follows_from_the_raise(s: Situation, hold: Hold, live: int) -> bool:
    """Whether the bounds, or the policy acting on traffic that the raise let in, explain a new capacity."""
    side = hold.setting.side
    throughput, minimum = s.table.sides[side], s.record.hold(side.setting(Knob.MIN))
    if live == throughput.min or (minimum and any(live == step.value for step in minimum.steps)):
        return True
    if live < units_of(hold):
        return live == throughput.max
    if not throughput.has_policy or not (hold.is_outstanding or is_minimum_raised(s, side)):
        return False
    return s.load is None or live <= ROUNDING * s.load.peak(side, s.now - 2 * SCALE_IN_SECONDS) / throughput.target


def _is_down(s: Situation, hold: Hold) -> bool:
    """Whether the capacity is no more than the owner's own settings would keep."""
    side = hold.setting.side
    throughput = s.table.sides[side]
    if is_minimum_raised(s, side) and not throughput.scales_in:
        return False
    if throughput.scales_in and _recent_use(s, side) > (throughput.target - SCALE_IN_MARGIN) * throughput.capacity:
        return True
    return not throughput.updating and throughput.capacity <= _units_to_keep(s, hold, ROUNDING)


def _units_to_keep(s: Situation, hold: Hold, margin: float = 1) -> int:
    """What the side had before the raise, or what its policy would choose for the present load if that is more."""
    throughput = s.table.sides[hold.setting.side]
    assert isinstance(hold.owner, int)
    units = max(hold.owner, throughput.min or 0)
    # A person who asks for the old settings means them, and a target that never scales in would not get there.
    if throughput.has_policy and (throughput.scales_in or not s.record.restoring):
        units = max(units, math.ceil(margin * _recent_use(s, hold.setting.side) / throughput.target))
    return units


def _recent_use(s: Situation, side: Side) -> float:
    minutes = s.load.last(side, FRESH_MINUTES) if s.load else ()
    return max((minute.consumed for minute in minutes), default=0)


def units_of(hold: Hold) -> int:
    assert isinstance(hold.intended, int)
    return hold.intended


def cut(s: Situation, hold: Hold, motive: Motive) -> Change | None:
    """The UpdateTable that brings the capacity down, once the minimum allows it and auto scaling has had its time."""
    side = hold.setting.side
    minimum = s.record.hold(side.setting(Knob.MIN))
    if s.table.on_demand or s.record.switch_wish:
        return None
    if minimum and minimum.is_outstanding and (minimum.pending or not minimum.was_trimmed):
        return None
    if s.table.sides[side].scales_in:
        has_had_its_time = motive == Motive.REQUEST or s.now >= hold.raised_at + PATIENCE_SECONDS
        if s.load is None or not has_had_its_time:
            return None
    units = _units_to_keep(s, hold)
    if units >= units_of(hold):
        return None
    reason = "Auto scaling did not bring the capacity down with its minimum."
    return Change(setting=hold.setting, old=hold.intended, new=units, motive=motive, reason=reason)

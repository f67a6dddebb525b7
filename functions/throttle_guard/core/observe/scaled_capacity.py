"""The capacity that a raised auto scaling minimum brings, and that lowering the minimum does not take away.

RegisterScalableTarget only moves capacity into the new range. If the target never scales in, the capacity stays until
someone calls UpdateTable. So it gets an override like any other setting, until DescribeTable shows that it is down.
https://docs.aws.amazon.com/autoscaling/application/APIReference/API_RegisterScalableTarget.html
"""

import math

from throttle_guard.core import tuning
from throttle_guard.core.credit import replay
from throttle_guard.core.durations import MINUTE
from throttle_guard.core.model.change import Change, Motive
from throttle_guard.core.model.snapshot import Snapshot
from throttle_guard.core.model.state import Override, TableState, ValueChange
from throttle_guard.core.model.table import (
    MODE,
    SCALE_IN_MARGIN,
    SCALE_IN_SECONDS,
    SettingKind,
    Side,
    Table,
    Throughput,
    Value,
)
from throttle_guard.core.model.usage import Minute, Usage
from throttle_guard.core.observe import ownership
from throttle_guard.core.views import TableViews

# UpdateTable leaves a policy's alarms at the old capacity for a quarter of an hour, in which it would not scale out.
# So a target that can scale in is given this long to do it.
SCALE_IN_PATIENCE_SECONDS = SCALE_IN_SECONDS + tuning.SCALING_DELAY_SECONDS


def is_scaled_capacity(table: Table, state: TableState, override: Override) -> bool:
    """Whether `override` is of a capacity that auto scaling manages, rather than one that the guard set."""
    if override.setting.kind != SettingKind.CAPACITY or not table.sides[override.setting.side].is_scaled:
        return False
    return not state.switch_phase.is_on_demand


def is_minimum_raised(state: TableState, side: Side) -> bool:
    return state.is_outstanding(side.setting(SettingKind.SCALING_MIN))


def left_by_the_minimum(state: TableState, capacity: Override) -> Value:
    """`capacity` without what the owner's policy has added. A minimum that is still raised speaks for itself."""
    minimum = state.override(capacity.setting.side.setting(SettingKind.SCALING_MIN))
    if minimum is None or minimum.is_outstanding:
        return capacity.owners_value
    values = [capacity.owners_value, *(each.value for each in minimum.values)]
    highest = max(units for units in values if isinstance(units, int))
    return min(highest, _intended_units(capacity))


def is_left_to_auto_scaling(snapshot: Snapshot, state: TableState, override: Override) -> bool:
    """Whether the policy gets its time to scale in. With `anticipate`, a raise made ahead of need is cut at once."""
    minimum = state.override(override.setting.side.setting(SettingKind.SCALING_MIN))
    is_cut_at_once = snapshot.profile.anticipate and minimum and minimum.motive != Motive.THROTTLE
    return snapshot.table.is_global or not is_cut_at_once


def note_intent(snapshot: Snapshot, state: TableState, call: list[Change]) -> None:
    """Take charge of the capacity behind each minimum that `call` moves. Call this after `ownership.intend`."""
    for change in call:
        if change.setting.kind != SettingKind.SCALING_MIN:
            continue
        side = change.setting.side
        throughput, setting = snapshot.table.sides[side], side.setting(SettingKind.CAPACITY)
        override, minimum = state.override(setting), state.override(change.setting)
        assert minimum
        if not change.is_giving_back:
            if minimum.since == snapshot.now:
                minimum.capacity_before = throughput.capacity
            if throughput.scales_in:  # until the minimum goes back, it alone decides what is paid
                continue
            owners_value = override.owners_value if override else throughput.capacity
        elif throughput.scales_in or override is None:
            assert isinstance(minimum.owners_value, int)
            for_the_load = math.ceil(_recent_use(snapshot.usage, side) / throughput.target)
            is_out_of_date = snapshot.now > minimum.since + SCALE_IN_SECONDS
            before = 0 if is_out_of_date else minimum.capacity_before
            owners_value = min(max(minimum.owners_value, for_the_load, before), throughput.capacity)
        else:
            continue
        present = ValueChange(at=snapshot.now, value=throughput.capacity, owners_value=owners_value)
        ownership.claim_side_effect(state, setting, present, change.motive)


def follow(snapshot: Snapshot, state: TableState) -> None:
    """Note what auto scaling has done to such a capacity, so that it is not taken for a person's change."""
    if state.is_outstanding(MODE):
        return
    table, now = snapshot.table, snapshot.now
    for override in state.overrides:
        if not table.has(override.setting) or not is_scaled_capacity(table, state, override) or override.pending:
            continue
        throughput = table.sides[override.setting.side]
        live = throughput.capacity
        if live != override.value:
            # A cut that was taken as lost may still land, and `ownership.follow` then confirms it.
            is_late_cut = any(pending.change.new == live for pending in override.unconfirmed)
            if is_late_cut or ownership.may_be_stale(override, live, now):
                continue
            if throughput.scales_in:
                ownership.note_owners_value(override, live, now)
            elif _follows_from_the_raise(snapshot, state, override):
                ownership.note_guards_value(override, live, now)
        if override.is_outstanding and live == override.value and _is_down(snapshot, state, override):
            ownership.note_owners_value(override, live, now)


def _follows_from_the_raise(snapshot: Snapshot, state: TableState, override: Override) -> bool:
    """Whether the bounds, or the policy acting on traffic that the raise let in, explain the live capacity."""
    side = override.setting.side
    throughput = snapshot.table.sides[side]
    live = throughput.capacity
    if live == throughput.min or _was_a_raised_minimum(state, side, live):
        return True
    if live < _intended_units(override):
        return live == throughput.max
    if not throughput.has_policy or not (override.is_outstanding or is_minimum_raised(state, side)):
        return False
    if snapshot.usage is None:
        return True
    peak_units = snapshot.usage.peak_demand(side, snapshot.now - 2 * SCALE_IN_SECONDS)
    return live <= tuning.SCALING_ROUNDING_FACTOR * peak_units / throughput.target


def _is_down(snapshot: Snapshot, state: TableState, override: Override) -> bool:
    """Whether the capacity is no more than the owner's own settings would keep."""
    side = override.setting.side
    throughput = snapshot.table.sides[side]
    if throughput.scales_in:
        if _recent_use(snapshot.usage, side) > _scales_in_below(throughput):
            return True  # the policy keeps this capacity for the load, so the raise no longer explains it
    elif is_minimum_raised(state, side):
        return False
    # Auto scaling's own figure may be a little above the guard's. That is no excuse for one that the guard chose.
    margin = 1 if _was_a_raised_minimum(state, side, throughput.capacity) else tuning.SCALING_ROUNDING_FACTOR
    return not throughput.is_updating and throughput.capacity <= _units_to_keep(snapshot, state, override, margin)


def _was_a_raised_minimum(state: TableState, side: Side, units: int) -> bool:
    minimum = state.override(side.setting(SettingKind.SCALING_MIN))
    return minimum is not None and any(units == earlier.value for earlier in minimum.values)


def _units_to_keep(snapshot: Snapshot, state: TableState, override: Override, margin: float = 1) -> int:
    """What the side had before the raise, or what its policy would have by now without the guard if that is more."""
    side = override.setting.side
    throughput = snapshot.table.sides[side]
    assert isinstance(override.owners_value, int)
    units = max(override.owners_value, throughput.min or 0)
    # A person who asks for the old settings means them, and a target that never scales in would not get there.
    if throughput.has_policy and (throughput.scales_in or not state.restoring):
        units = max(units, math.ceil(margin * _recent_use(snapshot.usage, side) / throughput.target))
    if snapshot.usage and throughput.has_policy and not (throughput.scales_in or state.restoring):
        # Such a policy keeps whatever a surge made it add, and would meet the next surge with that.
        minutes = [Minute(each.start, each.least_demand) for each in snapshot.usage.minutes[side]]
        replayed = replay(TableViews(snapshot.table, state).owners, side, minutes)
        units = max([units, *(math.ceil(margin * each.capacity) for each in replayed[-1:])])
    return units


def _recent_use(usage: Usage | None, side: Side) -> float:
    return usage.peak_consumed(side, usage.settled_until - MINUTE) if usage else 0


def _intended_units(override: Override) -> int:
    assert isinstance(override.intended, int)
    return override.intended


def cut(snapshot: Snapshot, state: TableState, override: Override, motive: Motive) -> Change | None:
    """The UpdateTable that brings the capacity down, once the minimum allows it and auto scaling has had its time."""
    side = override.setting.side
    if snapshot.table.on_demand or state.switch_phase.is_starting:
        return None
    minimum = state.override(side.setting(SettingKind.SCALING_MIN))
    # A raised minimum holds the capacity up. Only one that has been trimmed leaves room for a cut, down to itself.
    if minimum and minimum.is_outstanding and (minimum.pending or not minimum.was_trimmed):
        return None
    if snapshot.table.sides[side].scales_in:
        may_wait = motive != Motive.REQUEST and is_left_to_auto_scaling(snapshot, state, override)
        if snapshot.usage is None or (may_wait and snapshot.now < override.raised_at + SCALE_IN_PATIENCE_SECONDS):
            return None
        if snapshot.table.is_global and _may_yet_scale_in(snapshot.table, snapshot.usage, override, snapshot.now):
            return None
    units = _units_to_keep(snapshot, state, override)
    if units >= _intended_units(override):
        return None
    reason = "Lowering a minimum does not bring the capacity down."
    return Change(setting=override.setting, old=override.intended, new=units, motive=motive, reason=reason)


def _may_yet_scale_in(table: Table, usage: Usage, override: Override, now: float) -> bool:
    """On a global table a cut takes a person, so auto scaling must first have had every chance."""
    throughput, since = table.sides[override.setting.side], now - SCALE_IN_PATIENCE_SECONDS
    peak_units = usage.peak_consumed(override.setting.side, since - tuning.SCALING_DELAY_SECONDS)
    was_in_use = peak_units > _scales_in_below(throughput)
    return was_in_use or override.raised_at > since or throughput.next_decrease_at(since) > since


def _scales_in_below(throughput: Throughput) -> float:
    return (throughput.target - SCALE_IN_MARGIN) * throughput.capacity

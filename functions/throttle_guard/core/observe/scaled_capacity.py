"""Tells how much of an auto-scaled capacity is there because of the guard.

Lowering a minimum does not lower the capacity, and a policy may never scale in, or be kept from it by short spikes. A
raise also lets in traffic that makes the other sides of its group scale out. So from the first raise in a group, each
scaled capacity has an override, whose owner's value is what the backtest says that it would be without the guard.
https://docs.aws.amazon.com/autoscaling/application/APIReference/API_RegisterScalableTarget.html
"""

import math

from throttle_guard.core import tuning
from throttle_guard.core.durations import MINUTE
from throttle_guard.core.model.snapshot import Snapshot
from throttle_guard.core.model.state import Override, TableState, ValueChange
from throttle_guard.core.model.table import MODE, SCALE_IN_SECONDS, SettingKind, Side, Table
from throttle_guard.core.observe import ownership
from throttle_guard.core.observe.surges import Backtests


def take_charge(snapshot: Snapshot, state: TableState) -> None:
    """Give an override to each scaled capacity that a raise may move."""
    table = snapshot.table
    for group in table.groups if not table.on_demand else ():
        raises = _raises_in(table, state, group)
        for side in group if raises else ():
            throughput, override = table.sides[side], state.override(side.setting(SettingKind.CAPACITY))
            minimum = state.override(side.setting(SettingKind.SCALING_MIN))
            if minimum and minimum.since == snapshot.now:
                minimum.capacity_before = throughput.capacity
            since = min(each.since for each in raises)
            if not throughput.is_scaled or (override and (override.is_outstanding or override.values[-1].at >= since)):
                continue  # one that has been followed under these raises keeps what is known of the owner's value
            before = minimum.capacity_before if minimum in raises and minimum else 0
            before = min(before or throughput.capacity, throughput.capacity)
            present = ValueChange(at=snapshot.now, value=throughput.capacity, owners_value=before)
            override = ownership.claim_side_effect(state, side.setting(SettingKind.CAPACITY), present, raises[0].motive)
            override.since, override.capacity_before = since, before


def _raises_in(table: Table, state: TableState, group: list[Side]) -> list[Override]:
    """The limits in `group` that the guard itself has set."""
    return [each for each in state.limit_overrides(group) if each.is_outstanding and not _is_scaled(table, each)]


def _is_scaled(table: Table, override: Override) -> bool:
    setting = override.setting
    return setting.kind == SettingKind.CAPACITY and table.has(setting) and table.sides[setting.side].is_scaled


def _overrides(table: Table, state: TableState) -> list[Override]:
    """Those of the capacities that auto scaling manages, unless a change is under way."""
    return [each for each in state.overrides if _is_scaled(table, each) and not each.pending]


def follow(snapshot: Snapshot, state: TableState) -> None:
    """Note what auto scaling has done to these capacities, so that it is not taken for a person's change."""
    table, now = snapshot.table, snapshot.now
    if state.is_outstanding(MODE) or state.table_id != table.id:
        return
    for override in _overrides(table, state):
        throughput = table.sides[override.setting.side]
        live = throughput.capacity
        # A cut that was taken as lost may still land, and `ownership.follow` then confirms it.
        is_late_cut = any(pending.change.new == live for pending in override.unconfirmed)
        if live == override.value or is_late_cut or ownership.may_be_stale(override, live, now):
            continue
        changed_at = max(throughput.increased_at, throughput.decreased_at, state.metered_until, override.values[-1].at)
        if live and _follows_from_a_raise(snapshot, state, override, live):
            at = min(now, changed_at) if live > override.units else now  # the guard pays until a decrease has landed
            ownership.note_values(override, live, min(live, override.owners_units), at)
            override.touched_at = now
            continue
        override.since, override.capacity_before = now, live
        if throughput.scales_in:  # otherwise it was surely a person, which `ownership.follow` tells
            ownership.note_owners_value(override, live, min(now, changed_at))  # which may be in the last clock hour


def _follows_from_a_raise(snapshot: Snapshot, state: TableState, override: Override, live: int) -> bool:
    """Whether the bounds, or the policy acting late on traffic that a raise let in, explain the live capacity."""
    table, side = snapshot.table, override.setting.side
    throughput = table.sides[side]
    if _was_a_raised_minimum(state, side, live):
        return True
    is_late = throughput.increased_at < override.touched_at + snapshot.lag_seconds + tuning.SETTLING_SECONDS
    is_raised = override.is_outstanding or _raises_in(table, state, table.group_of(side))
    if not (is_raised or (is_late and live > override.units)):
        return False
    if live in (throughput.min, throughput.max):
        return True
    if live < override.units:
        return throughput.scales_in
    if snapshot.usage is None:
        return throughput.has_policy
    peak_units = snapshot.usage.peak_demand(side, snapshot.now - 2 * SCALE_IN_SECONDS)
    return throughput.has_policy and live <= tuning.SCALING_ROUNDING_FACTOR * peak_units / throughput.target


def _was_a_raised_minimum(state: TableState, side: Side, units: int) -> bool:
    minimum = state.override(side.setting(SettingKind.SCALING_MIN))
    if minimum is None:
        return False
    asked = [pending.change.new for pending in minimum.unconfirmed if not pending.change.is_giving_back]
    return units in asked or any(units == each.value != each.owners_value for each in minimum.values)


def note_owners_capacity(snapshot: Snapshot, state: TableState, owners_backtests: Backtests) -> None:
    """Bring the owner's value of each capacity up to date. Once the two have met, the override is over."""
    table = snapshot.table
    for override in _overrides(table, state):
        side, throughput = override.setting.side, table.sides[override.setting.side]
        is_raised = bool(_raises_in(table, state, table.group_of(side)))
        if not (override.is_outstanding or is_raised):
            continue
        units = override.owners_units
        if state.restoring and not throughput.scales_in:  # a person who asks for the old settings means them
            units = override.capacity_before or units
        elif side in owners_backtests:
            backtested = math.ceil(owners_backtests[side].capacities[-1])
            units = backtested if throughput.scales_in else max(units, backtested)
        if not state.switch_phase.is_on_demand:
            has_met = not is_raised and _is_as_the_owner_would_have_it(snapshot, state, override, units)
            units = override.units if has_met else min(units, override.units)
        if units != override.owners_value:
            ownership.note_values(override, override.value, units, snapshot.now)


def _is_as_the_owner_would_have_it(snapshot: Snapshot, state: TableState, override: Override, units: float) -> bool:
    side = override.setting.side
    throughput = snapshot.table.sides[side]
    units = max(units, throughput.min or 0)
    if state.restoring and throughput.scales_in:  # the person need not wait for the backtest to catch up
        units = max(units, units_for_the_load(snapshot, side))
    # Auto scaling's own figure may be a little above the backtest's. One that would stay for ever gets no margin.
    is_left_for_good = not throughput.scales_in and _was_a_raised_minimum(state, side, override.units)
    margin = 1 if is_left_for_good else tuning.SCALING_ROUNDING_FACTOR
    return not throughput.is_updating and override.units <= margin * units


def units_for_the_load(snapshot: Snapshot, side: Side, seconds: float = 2 * MINUTE) -> int:
    """The capacity that the policy scales out to for the last `seconds`: for a load that lasted, not for a spike."""
    usage, throughput = snapshot.usage, snapshot.table.sides[side]
    if usage is None or not throughput.has_policy:
        return 0
    use = [minute.consumed for minute in usage.between(side, usage.settled_until - seconds, usage.settled_until)]
    return math.ceil(max(map(min, use, use[1:]), default=0) / throughput.target)


def left_to_the_policy_until(snapshot: Snapshot, capacity: Override) -> float:
    """Until when a cut would waste a decrease, and might leave none for the rest of the way down."""
    side, usage = capacity.setting.side, snapshot.usage
    throughput = snapshot.table.sides[side]
    needed_units = max(units_for_the_load(snapshot, side), throughput.least_capacity)
    if usage and needed_units > capacity.owners_units:  # the policy undoes a cut until the metrics show its last step
        return throughput.increased_at + tuning.PROOF_SECONDS + snapshot.lag_seconds
    # Soon after a load, the owner's own capacity has yet to scale in. The policy will go all the way in one decrease.
    recent_units = units_for_the_load(snapshot, side, SCALE_IN_SECONDS + tuning.SCALING_DELAY_SECONDS)
    is_part_way = min(recent_units, capacity.owners_units) > tuning.OVERSHOOT_FACTOR * needed_units
    return snapshot.now + MINUTE if is_part_way and throughput.free_decreases <= 1 else 0

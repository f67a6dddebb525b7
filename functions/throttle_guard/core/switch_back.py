"""The return to provisioned mode, after the guard's switch to on-demand."""

import math
from collections.abc import Sequence

from throttle_guard.core import tuning
from throttle_guard.core.durations import MINUTE
from throttle_guard.core.model.blockers import GainedVectorIndex, OwnerSetMaximum
from throttle_guard.core.model.change import Change, Demand, Motive
from throttle_guard.core.model.plan import Proposal
from throttle_guard.core.model.snapshot import Snapshot
from throttle_guard.core.model.state import TableState
from throttle_guard.core.model.table import BURST_CREDIT_SECONDS, MODE, SCALE_IN_SECONDS, Mode, SettingKind, Side, Table
from throttle_guard.core.model.usage import ThrottleReason, Usage
from throttle_guard.core.views import TableViews


def propose(snapshot: Snapshot, owners: Table, motive: Motive) -> Proposal:
    """DynamoDB wants the capacity of the table and of every index in the same call."""
    switch = Change(setting=MODE, old=Mode.ON_DEMAND, new=Mode.PROVISIONED, motive=motive)
    if snapshot.table.has_vector_index:
        return Proposal(blockers=[GainedVectorIndex(would=(switch,))])
    if motive != Motive.REQUEST and any(throughput.maximum for throughput in owners.sides.values()):
        return Proposal(blockers=[OwnerSetMaximum(would=(switch,))])
    capacities = [
        Change(
            setting=side.setting(SettingKind.CAPACITY), old=0, new=_units(owners, snapshot.usage, side), motive=motive
        )
        for side in owners.sides
    ]
    return Proposal([switch, *capacities])


def _units(owners: Table, usage: Usage | None, side: Side) -> int:
    """The capacity that the owner's settings would have by now."""
    throughput = owners.sides[side]
    if usage is None and throughput.capacity:
        return throughput.coming_capacity
    units = usage.peak_least_demand(side, usage.visible_until - SCALE_IN_SECONDS) if usage else 0
    if throughput.is_scaled or throughput.capacity:
        return math.ceil(throughput.capacity_for(units))
    # This index was added while the table was on demand, so its owner never gave it a capacity.
    tables_units = owners.sides[Side(None, side.direction)].least_capacity
    return max(math.ceil(tuning.CAPACITY_HEADROOM * units), tables_units, 1)


def does_harm(state: TableState, views: TableViews, usage: Usage, demands: Sequence[Demand], now: float) -> bool:
    """Whether a demand has reached one of the switch's maximums, and the owner's settings would serve more of it."""
    for demand in demands:
        side, limit_units = demand.side, views.intended.limit(demand.side)
        maximum = state.override(side.setting(SettingKind.ON_DEMAND_MAX))
        if not (maximum and maximum.is_outstanding) or limit_units >= demand.units:
            continue
        if _burst_credit_would_have_served(state, views.owners, usage, side):
            return True
        is_near = any(minute.demand >= tuning.NEAR_SHARE * limit_units for minute in usage.last(side, 1))
        has_had_its_time = now > maximum.touched_at + tuning.HARM_PROOF_SECONDS
        if is_near and has_had_its_time and limit_units < views.owners.ceiling(side):
            return True
    return False


def _burst_credit_would_have_served(state: TableState, owners: Table, usage: Usage, side: Side) -> bool:
    """Whether the owner's capacity and its burst credit would have carried what a maximum has just throttled."""
    if not any(minute.reason == ThrottleReason.MAXIMUM for minute in usage.last(side, tuning.FRESH_MINUTES)):
        return False
    group = owners.group_of(side)
    if state.switched_for in (None, *group) and state.history(side).burstiness > 1:
        return False  # the switch was made because credit did not carry these bursts
    shares = state.shares
    capacity = min(
        owners.sides[member].least_capacity * shares[side] / shares[member] for member in group if shares[member]
    )
    minutes = usage.last(side, tuning.PATTERN_MINUTES)
    return sum(max(0, minute.demand - capacity) * MINUTE for minute in minutes) <= BURST_CREDIT_SECONDS * capacity

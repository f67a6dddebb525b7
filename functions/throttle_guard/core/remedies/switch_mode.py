"""`switch-mode`: moves a provisioned table to on-demand, with maximums that hold the budget."""

import math

from throttle_guard.core import budget, price, text
from throttle_guard.core.changes import Cause, Change, Motive, Need, Plan, Refusal, Wish
from throttle_guard.core.config import Remedy
from throttle_guard.core.load import Load
from throttle_guard.core.situation import Situation
from throttle_guard.core.table import (
    BURST_CREDIT_SECONDS,
    HOUR,
    MINUTE,
    MODE,
    Direction,
    Knob,
    Mode,
    Setting,
    Side,
    Value,
)

COVER = 1.2


def propose(s: Situation, needs: list[Need]) -> Plan:
    if s.record.switched:
        return Plan(list(s.record.index_maximums))
    if s.intended.on_demand or s.load is None or not (wish := s.record.switch_wish or _wish(s, s.load, needs)):
        return Plan()
    motive, reason, side = wish.motive, wish.reason, wish.side
    least = _least_maximums(s, s.load)

    def sized(share: float) -> list[Change]:
        values: dict[Setting, Value] = {MODE: Mode.ON_DEMAND}
        for capped, units in least.items():
            # Writes cost five times what reads do, so they get little room unless they are what needs it.
            room = 1 if capped.direction in (side.direction, Direction.READ) else 0.1
            quota = s.table.sides[capped].quota
            values[capped.setting(Knob.MAXIMUM)] = min(quota, int(units + share * room * quota))
        values |= {every.setting(Knob.CAPACITY): 0 for every in s.table.sides}
        return [Change(setting=k, old=s.table.value(k), new=v, motive=motive, reason=reason) for k, v in values.items()]

    day_usd = max(0, price.on_demand_premium(s, s.load)) * price.hours_on_demand(s)
    if obstacle := budget.obstacle(s, sized(0), day_usd):
        refusal = f"A switch to on-demand that covers the load would pass {obstacle}."
        is_expected = motive != Motive.PRICE or s.record.switch_wish is not None
        return Plan(refusals=[Refusal("switch-budget", refusal, side)] * is_expected)
    share, bound = budget.largest(s, sized)
    # Half of a tight budget is kept for whichever side turns out to need it.
    changes = sized(share / 2 if bound and Remedy.RAISE_MAXIMUM in s.profile.remedies else share)
    if (allowed_at := price.next_switch_at(s, s.record.switches)) > s.now:
        refusal = (
            f"A switch to on-demand has to wait until {text.when(allowed_at, s.now)}: the table has had "
            f"{len(s.record.switches)} in 24 hours, and switches_per_day is {s.profile.switches_per_day}."
        )
        return Plan(refusals=[Refusal("24-hour-rule", refusal, side, retry_at=allowed_at)])
    return Plan(_before_the_switch(s) or changes, wish=wish) if _is_ready(s) else Plan()


def _wish(s: Situation, load: Load, needs: list[Need]) -> Wish | None:
    for side in s.table.sides:
        memory = s.record.memory(side)
        if memory.burstiness > 1 and memory.surged_until >= load.settled_until:
            reason = "On demand, bursts are served without paying for the gaps between them."
            return Wish(at=s.now, motive=Motive.THROTTLE, reason=reason, side=side)
    if s.profile.remedies & {Remedy.RAISE_CAPACITY, Remedy.SWITCH_MODE} == {Remedy.SWITCH_MODE}:
        for need in needs:
            if need.cause == Cause.AUTO_SCALING_LAG:
                reason = "On demand, there is no auto scaling to wait for."
                return Wish(at=s.now, motive=Motive.THROTTLE, reason=reason, side=need.side)
    if Remedy.SWITCH_MODE in s.profile.remedies and (cheaper := price.cheaper_on_demand(s, load)):
        return Wish(at=s.now, motive=Motive.PRICE, reason=cheaper[0], side=cheaper[1])
    return None


def _least_maximums(s: Situation, load: Load) -> dict[Side, int]:
    """Enough for the demand, and for any minute that the owner's capacity and its burst credit would serve.

    A maximum has no burst credit. The table's write maximum bounds its indexes' too.
    """
    owners, least = s.owners, {}
    for group in s.table.groups:
        side, throughput = group[0], owners.sides[group[0]]
        burstiness = max(s.record.memory(member).burstiness for member in group)
        since = max(load.visible_until - HOUR, *(s.record.memory(member).surge_began_at for member in group))
        served = max((minute.consumed for minute in load.between(side, 0)), default=0)
        # While an index throttles, the table's own metrics do not show the demand.
        demand = max(load.peak(member, min(since, load.visible_until - 10 * MINUTE)) for member in group)
        capacity = throughput.floor if s.is_raised(side) or s.record.switch_wish else throughput.capacity
        with_credit = min(capacity + capacity * BURST_CREDIT_SECONDS // MINUTE, s.table.partition_limit(side))
        covered = math.ceil(COVER * burstiness * max(demand, served))
        least[side] = min(throughput.quota, max(capacity, with_credit, covered))
    return least


def _is_ready(s: Situation) -> bool:
    """A switching table serves its old capacity, so a raise has to land first."""
    arrived = all(throughput.capacity >= throughput.floor for throughput in s.table.sides.values())
    return arrived and not any(hold.pending for hold in s.record.holds) and not s.table.is_busy(MODE)


def _before_the_switch(s: Situation) -> list[Change]:
    """Bounds cannot be set on demand, and a raised minimum would come back with provisioned mode."""
    return [
        Change(setting=hold.setting, old=hold.value, new=hold.owner, motive=Motive.SWITCH)
        for hold in s.record.outstanding
        if hold.setting.knob == Knob.MIN
    ]

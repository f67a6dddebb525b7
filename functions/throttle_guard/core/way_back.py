"""Gives back what the guard took, as soon as the load allows and no sooner."""

import math

from throttle_guard.core import price, scaled_capacity, text
from throttle_guard.core.changes import Cause, Change, Motive, Need, Plan, Refusal
from throttle_guard.core.diagnosis import FRESH_MINUTES, PATTERN_MINUTES
from throttle_guard.core.forecast import forecast
from throttle_guard.core.load import Limit, Load
from throttle_guard.core.record import Hold
from throttle_guard.core.remedies.sizing import CAPACITY_HEADROOM, MAXIMUM_HEADROOM
from throttle_guard.core.situation import Situation
from throttle_guard.core.surges import NEAR_SHARE
from throttle_guard.core.table import (
    BOUNDS,
    BURST_CREDIT_SECONDS,
    HOUR,
    MINUTE,
    MODE,
    ONE_WAY,
    SCALE_IN_SECONDS,
    Knob,
    Mode,
    Side,
    Value,
    is_lower,
)

PROOF_SECONDS = 3 * MINUTE  # of metrics after a raise, to bear it out or to show an overshoot
OVERSHOOT = 1.5


def restorable(s: Situation) -> list[Hold]:
    return [hold for hold in s.record.outstanding if hold.setting.knob not in ONE_WAY and hold.intended != hold.owner]


def everything(s: Situation, motive: Motive) -> Plan:
    """Restore the owner's values whatever the load: a budget has ended, or a person has asked."""
    return _restore(s, restorable(s), motive)


def when_quiet(s: Situation, load: Load, needs: list[Need], planned: list[Change]) -> Plan:
    """What the load no longer needs. `planned` are the changes that are about to be made for `needs`."""
    is_help_coming = any(change.setting.knob == Knob.MAXIMUM for change in planned)
    if s.record.switched and not is_help_coming and any(_is_held_back(s, load, need) for need in needs):
        return everything(s, Motive.HARM)
    # A need is judged against the live table, and so says nothing once it has been met. Ask again for the owner's.
    needed = {need.side for need in needs + (forecast(s, load, s.owners) if s.profile.anticipate else [])}
    due = [
        hold
        for hold in restorable(s)
        if due_at(s, hold) <= load.settled_until
        and (hold.setting.knob == Knob.INSIGHTS or not needed & set(_sides(s, hold)))
    ]
    plan = _restore(s, due, Motive.QUIET)
    if not s.record.switched:
        busy = {side for need in needs if need.cause != Cause.HOT_KEY for side in s.table.group_of(need.side)}
        spare = [hold for hold in restorable(s) if hold not in due and not busy & set(_sides(s, hold))]
        if not s.table.is_global:
            plan.changes += [change for hold in spare if (change := _trim(s, load, hold))]
    return plan


def _is_held_back(s: Situation, load: Load, need: Need) -> bool:
    """Whether the load has reached a switch's maximum, which can rise no more, and the owner's settings admit more."""
    limit, hold = s.intended.limit(need.side), s.record.hold(need.side.setting(Knob.MAXIMUM))
    if not (hold and hold.is_outstanding) or limit >= need.units:
        return False
    if _would_have_been_served(s, load, need.side):
        return True
    is_near = any(minute.demand >= NEAR_SHARE * limit for minute in load.last(need.side, 1))
    return is_near and limit < s.owners.ceiling(need.side) and s.now > hold.touched_at + 5 * MINUTE


def _would_have_been_served(s: Situation, load: Load, side: Side) -> bool:
    """Whether the owner's capacity and its burst credit would have carried what a maximum has just throttled."""
    if not any(minute.limit == Limit.MAXIMUM for minute in load.last(side, FRESH_MINUTES)):
        return False
    if s.record.switched_for in (None, *s.table.group_of(side)) and s.record.memory(side).burstiness > 1:
        return False  # these are the bursts that it did not carry
    capacity = min(s.owners.sides[member].floor for member in s.table.group_of(side))
    excess_units = sum(max(0, minute.demand - capacity) * MINUTE for minute in load.last(side, PATTERN_MINUTES))
    return excess_units <= BURST_CREDIT_SECONDS * capacity


def _sides(s: Situation, hold: Hold) -> list[Side]:
    """The sides whose load decides when this hold can go. Those of a switch all go together."""
    if hold.setting.knob == Knob.INSIGHTS:
        return [side for side in s.table.sides if side.index == hold.setting.index]
    return list(s.table.sides) if s.record.switched or hold.setting == MODE else [hold.setting.side]


def due_at(s: Situation, hold: Hold) -> float:
    """The time up to which metrics have to show no surge before `hold` is given back."""
    sides = _sides(s, hold)
    if hold.setting.knob == Knob.INSIGHTS:
        return math.inf if any(s.record.incident(side) for side in sides) else 0
    if hold.setting.knob in BOUNDS and s.table.on_demand and not s.record.switched:
        return 0  # it cannot go back, and waiting would only delay saying so
    if scaled_capacity.is_scaled_capacity(s, hold) and s.table.sides[hold.setting.side].scales_in:
        return hold.raised_at + SCALE_IN_SECONDS
    # A side that was raised for its neighbour's sake is kept as long as that neighbour.
    members = {member for side in sides for member in s.table.group_of(side)}
    others = [other for other in s.record.holds if other is hold or not scaled_capacity.is_scaled_capacity(s, other)]
    moments = [other.raised_at + PROOF_SECONDS for other in others if members & set(_sides(s, other))]
    is_brief = hold.motive == Motive.PEAK or not s.profile.remedies
    for member in members:
        if (surged_until := s.record.memory(member).surged_until) > hold.since - 10 * MINUTE:
            moments.append(surged_until + (PROOF_SECONDS if is_brief else price.quiet_seconds(s, member)))
    if s.record.switched and s.profile.remedies:
        moments.append(price.next_switch_at(s, s.record.switches))
    return max(moments)


def _restore(s: Situation, holds: list[Hold], motive: Motive) -> Plan:
    plan = Plan()
    if s.record.switched:
        with_the_mode = [hold for hold in holds if hold.setting.knob != Knob.INSIGHTS]
        if s.record.switched in holds:
            plan = _switch_back(s, motive)
        holds = [hold for hold in holds if hold not in with_the_mode]
    for hold in holds:
        if not (change := _change_back(s, hold, motive)):
            continue
        if refusal := _hindrance(s, change):
            plan.refusals.append(refusal)
        else:
            plan.changes.append(change)
    if s.table.is_global and plan.changes:
        reason = (
            "The table has gained a replica, and the guard never changes a global table. "
            "A change here can reach the other Regions, so check their load and their own read capacity first."
        )
        return Plan(refusals=[*plan.refusals, Refusal("left-global", reason, would=tuple(plan.changes), by_hand=True)])
    return plan


def _change_back(s: Situation, hold: Hold, motive: Motive) -> Change | None:
    if scaled_capacity.is_scaled_capacity(s, hold):
        return scaled_capacity.cut(s, hold, motive)
    return Change(setting=hold.setting, old=hold.intended, new=hold.owner, motive=motive)


def _hindrance(s: Situation, change: Change) -> Refusal | None:
    knob, name = change.setting.knob, text.setting(change.setting)
    if knob not in (Knob.CAPACITY, *BOUNDS):
        return None
    throughput = s.table.sides[change.setting.side]
    if s.table.on_demand:
        reason = (
            f"The {name} cannot go back while the table is on demand. It goes back if the table is provisioned again."
        )
        return Refusal("left-on-demand", reason, would=(change,))
    if knob == Knob.MAX and is_lower(change.new, s.owners.sides[change.setting.side].min):
        reason = (
            f"The {name} cannot go back to {text.value(change.new)}, which is below the minimum that was set since."
        )
        return Refusal("left-above-minimum", reason, would=(change,))
    # A lower scaling maximum cuts capacity at once, and so counts as a decrease. A lower minimum does not.
    allowed_at = throughput.next_decrease_at(s.now)
    if knob != Knob.MIN and is_lower(change.new, throughput.capacity) and allowed_at > s.now:
        reason = f"Today's decreases are used up, so the {name} goes back at {text.when(allowed_at, s.now)}."
        return Refusal("decreases", reason, retry_at=allowed_at)
    return None


def _switch_back(s: Situation, motive: Motive) -> Plan:
    """DynamoDB wants the capacity of the table and of every index in the same call."""
    values: dict[Side, Value] = {}
    for side, throughput in s.owners.sides.items():
        units = s.load.peak(side, s.load.visible_until - 15 * MINUTE) if s.load else throughput.capacity
        if throughput.is_scaled or throughput.capacity:
            values[side] = math.ceil(throughput.capacity_for(units))
        else:  # an index that was added while on demand
            values[side] = max(
                math.ceil(CAPACITY_HEADROOM * units), s.owners.sides[Side(None, side.direction)].floor, 1
            )
    changes = [Change(setting=MODE, old=Mode.ON_DEMAND, new=Mode.PROVISIONED, motive=motive)]
    changes += [Change(setting=side.setting(Knob.CAPACITY), old=0, new=v, motive=motive) for side, v in values.items()]
    if s.table.has_vector_index:
        reason = "The table cannot go back to provisioned: it now has a vector index, which needs on-demand."
        return Plan(refusals=[Refusal("left-vector-index", reason, would=(changes[0],))])
    if motive != Motive.REQUEST and any(throughput.maximum for throughput in s.owners.sides.values()):
        reason = "Someone has set an on-demand maximum since the switch, and going back would erase it."
        return Plan(refusals=[Refusal("left-owners-maximum", reason, would=(changes[0],))])
    return Plan(changes)


def _trim(s: Situation, load: Load, hold: Hold) -> Change | None:
    """Retries inflate the first estimate of demand. Once the real figure shows, stop paying for the difference."""
    if hold.was_trimmed:  # a second raise has shown that the minutes' averages hide something
        return None
    if scaled_capacity.is_scaled_capacity(s, hold):  # it follows its trimmed minimum
        is_trimmed = scaled_capacity.is_minimum_raised(s, hold.setting.side)
        change = scaled_capacity.cut(s, hold, Motive.TRIM) if is_trimmed else None
        return None if not change or _hindrance(s, change) else change
    if hold.setting.knob not in ((Knob.MAXIMUM,) if s.table.on_demand else (Knob.CAPACITY, Knob.MIN)):
        return None
    side = hold.setting.side
    memory = s.record.memory(side)
    since = max(hold.raised_at + MINUTE / 2, load.visible_until - max(HOUR, price.quiet_seconds(s, side)))
    peak = load.peak(side, since) * memory.burstiness
    # If the surge was over before the raise landed, its real height is still unknown.
    was_seen = peak > memory.surge_units and memory.surged_until > since - 5 * MINUTE
    if (incident := s.record.incident(side)) and incident.cause == Cause.HOT_KEY:  # what it turns away cannot be bought
        peak, was_seen = max((minute.consumed for minute in load.between(side, since)), default=0), True
    can_spare = s.table.on_demand or s.table.sides[side].decreases_today <= 1  # keep decreases for the way back
    units = math.ceil(peak * (MAXIMUM_HEADROOM if s.table.on_demand else CAPACITY_HEADROOM))
    if incident and incident.cause == Cause.HOT_KEY and isinstance(hold.owner, int):
        units = max(units, hold.owner)
    is_overshoot = not is_lower(units, hold.owner) and is_lower(int(OVERSHOOT * units), hold.intended)
    if since + PROOF_SECONDS > load.settled_until or not (was_seen and can_spare and is_overshoot):
        return None
    reason = f"Demand since the raise has peaked at {peak:,.0f} units a second."
    return Change(setting=hold.setting, old=hold.intended, new=units, motive=Motive.TRIM, reason=reason)

"""`raise-capacity`: lifts fixed capacity, or auto scaling's bounds."""

from throttle_guard.core.changes import Change, Motive, Need, Plan
from throttle_guard.core.config import Remedy
from throttle_guard.core.remedies.sizing import CAPACITY_HEADROOM, Raise, change, fit, greatest, with_headroom
from throttle_guard.core.situation import Situation
from throttle_guard.core.table import INITIAL_WARM_UNITS, Knob

FORECAST_HEADROOM = 1.25  # a forecast already allows for growth
SPLIT_SLOWNESS = 4  # a split takes about this many times as long as a step that needs none


def propose(s: Situation, needs: list[Need]) -> Plan:
    if s.intended.on_demand:
        return Plan()
    short = greatest([need for need in needs if need.units > _assured(s, need)])
    raises = []
    for need in short:
        sharing = [other for other in short if other.side.direction == need.side.direction]
        raises.append(Raise(need, _assured(s, need), _wanted(s, need), _bounds(s, need, sharing)))
    return fit(s, raises, lambda need, units: _changes(s, need, units))


def _assured(s: Situation, need: Need) -> int:
    """The capacity that will be there when it is needed. Auto scaling's may be gone by the next surge."""
    throughput = s.intended.sides[need.side]
    recurs = need.motive == Motive.THROTTLE and s.record.memory(need.side).surge_gap_seconds
    must_last = (recurs or need.motive == Motive.PEAK) and not s.record.switch_wish
    return throughput.floor if must_last else max(throughput.floor, throughput.capacity)


def _wanted(s: Situation, need: Need) -> int:
    present, instant = _assured(s, need), s.table.partition_limit(need.side)
    # Past what the partitions serve, nothing arrives until they have split. So first take what comes at once.
    is_worth_a_step = instant > 1.2 * present and SPLIT_SLOWNESS * (instant - present) > need.units - instant > 0
    if is_worth_a_step and need.motive != Motive.PEAK:
        return instant
    # Headroom is not worth passing the owner's scaling maximum for, nor waiting for a split.
    near = [units for units in (s.owners.sides[need.side].max or 0, instant) if units >= 1.1 * max(need.units, present)]
    return min([with_headroom(need, FORECAST_HEADROOM if need.motive == Motive.FORECAST else CAPACITY_HEADROOM), *near])


def _taken(s: Situation, need: Need) -> int:
    return max(s.intended.sides[need.side].floor, s.intended.sides[need.side].capacity)


def _part_of(room: float, s: Situation, need: Need, sharing: list[Need]) -> float:
    """Sides end up in proportion to their needs, whichever of them is raised first."""
    if room <= 0:
        return room
    met = (room + sum(_taken(s, each) for each in sharing)) / sum(each.units for each in sharing)
    lacking = {each.side: max(0, met * each.units - _taken(s, each)) for each in sharing}
    return room * lacking[need.side] / sum(lacking.values())


def _bounds(s: Situation, need: Need, sharing: list[Need]) -> dict[str, float]:
    throughput, room = s.intended.sides[need.side], s.account_room(need.side.direction)
    bounds: dict[str, float] = {"the per-table quota": throughput.quota}
    if room is None:
        bounds["the account's provisioned total, which cannot be read,"] = _taken(s, need)
    else:
        description = "the limit of 80% of the account's provisioned quota"
        bounds[description] = _taken(s, need) + _part_of(room, s, need, sharing)
    # Provisioned capacity raises warm throughput for ever, as a pre-warm does. A mere hint may not.
    if Remedy.PREWARM not in s.profile.remedies or need.motive == Motive.HINT:
        owners_max = s.owners.sides[need.side].max or 0
        description = "warm throughput, which never falls again and needs the prewarm remedy to rise,"
        bounds[description] = max(throughput.warm, owners_max, INITIAL_WARM_UNITS[need.side.direction])
    return bounds


def _changes(s: Situation, need: Need, units: int) -> list[Change]:
    throughput = s.intended.sides[need.side]
    if throughput.max is None:
        return [change(s, need, Knob.CAPACITY, units)]
    # A higher minimum scales out at once, and auto scaling cannot take it back as it would a plain UpdateTable.
    return [change(s, need, knob, units) for knob in (Knob.MIN, Knob.MAX)[: 1 + (units > throughput.max)]]

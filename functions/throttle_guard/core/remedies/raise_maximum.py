"""`raise-maximum`: lifts an on-demand maximum."""

from throttle_guard.core.changes import Need, Plan
from throttle_guard.core.remedies.sizing import MAXIMUM_HEADROOM, Raise, change, fit, greatest, with_headroom
from throttle_guard.core.situation import Situation
from throttle_guard.core.table import Knob


def propose(s: Situation, needs: list[Need]) -> Plan:
    table, owners, raises = s.intended, s.owners, []
    for need in greatest(needs) if table.on_demand else ():
        throughput = table.sides[need.side]
        if throughput.maximum is None or need.units <= throughput.maximum:
            continue
        bounds = {"the per-table quota": float(throughput.quota)}
        if owners_maximum := owners.sides[need.side].maximum:  # it may be shielding something downstream
            factor = s.profile.max_raise_factor
            bounds[f"the limit of {factor:g} times the owner's maximum (max_raise_factor)"] = factor * owners_maximum
        raises.append(Raise(need, throughput.maximum, with_headroom(need, MAXIMUM_HEADROOM), bounds))
    return fit(s, raises, lambda need, units: [change(s, need, Knob.MAXIMUM, units)])

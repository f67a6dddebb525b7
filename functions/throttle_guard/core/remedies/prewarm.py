"""`prewarm`: has DynamoDB split partitions ahead of the load. It is charged once and cannot be undone."""

from throttle_guard.core import cost
from throttle_guard.core.changes import Change, Motive, Need, Plan
from throttle_guard.core.remedies.sizing import CAPACITY_HEADROOM, Raise, change, fit, greatest, with_headroom
from throttle_guard.core.situation import Situation
from throttle_guard.core.table import Knob


def propose(s: Situation, needs: list[Need]) -> Plan:
    table, raises = s.intended, []
    # Provisioned capacity warms its own partitions, free of charge.
    for need in greatest(needs) if table.on_demand else ():
        throughput = table.sides[need.side]
        if need.units > table.partition_limit(need.side) and not throughput.warming and _could_use(s, need):
            bounds = {"the per-table quota": float(throughput.quota)}
            raises.append(Raise(need, throughput.warm, with_headroom(need, CAPACITY_HEADROOM), bounds))

    def changes(need: Need, units: int) -> list[Change]:
        usd = cost.prewarm_usd(s.config.prices, need.side.direction, units - table.sides[need.side].warm)
        return [change(s, need, Knob.WARM, units, usd)]

    return fit(s, raises, changes)


def _could_use(s: Situation, need: Need) -> bool:
    """Warmth above a maximum is wasted. A peak's maximum is raised later than its warm throughput."""
    return need.motive == Motive.PEAK or s.intended.limit(need.side) > s.intended.partition_limit(need.side)

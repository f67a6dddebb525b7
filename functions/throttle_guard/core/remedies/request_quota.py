"""`request-quota`: asks Service Quotas for more. A request cannot be withdrawn, and takes a day or two."""

import math

from throttle_guard.core.changes import Cause, Change, Need, Plan
from throttle_guard.core.remedies.sizing import CAPACITY_HEADROOM
from throttle_guard.core.situation import Situation
from throttle_guard.core.table import Knob, Setting


def propose(s: Situation, needs: list[Need]) -> Plan:
    changes = {}
    for need in needs:
        throughput = s.table.sides[need.side]
        if need.cause == Cause.ACCOUNT_QUOTA:
            knob, present, units = Knob.ACCOUNT_QUOTA, throughput.account_quota, throughput.account_quota + need.units
        else:
            knob, present, units = Knob.QUOTA, throughput.quota, max(throughput.quota, need.units)
        # Retries inflate demand, and an outlandish request only delays approval.
        wanted = math.ceil(min(CAPACITY_HEADROOM * units, 4 * present) / 1000) * 1000
        setting = Setting(knob, None, need.side.direction)
        changes[setting] = Change(setting=setting, old=present, new=wanted, motive=need.motive)
    return Plan(list(changes.values()))

"""What the owner can do about each cause for good."""

import math

from throttle_guard.core import text
from throttle_guard.core.changes import Cause, Change, Motive, Need
from throttle_guard.core.needs import demand_in_group
from throttle_guard.core.record import Incident
from throttle_guard.core.remedies import request_quota
from throttle_guard.core.remedies.sizing import CAPACITY_HEADROOM, MAXIMUM_HEADROOM
from throttle_guard.core.scaled_capacity import is_scaled_capacity
from throttle_guard.core.situation import Situation
from throttle_guard.core.table import HOUR, Knob, Setting, Side, is_lower

LEAST_HEADROOM = 1.1  # a limit that is closer than this to the demand would be the next to throttle
WARM_WARNING = (
    "Warm throughput never falls again. If Terraform declares warm_throughput for this table, raise that value before "
    "the next apply: some provider versions replace a table whose live value is higher."
)

_ADVICE = {
    Cause.ON_DEMAND_MAXIMUM: "If this load is expected, set the maximum to {maximum:,} in the table's own code.",
    Cause.PROVISIONED_CAPACITY: "Turn on auto scaling with a target of 70%, or make the table on-demand.",
    Cause.AUTO_SCALING_LAG: "Set auto scaling's minimum to {minimum:,} before such surges, or go on-demand.",
    Cause.AUTO_SCALING_MAXIMUM: "If this load is expected, set auto scaling's maximum to {max:,}.",
    Cause.AUTO_SCALING_BLOCKED: "Remove what blocks auto scaling; its activity history has the details.",
    Cause.MICRO_BURST: "Spread the requests out: use backoff with jitter, and the SDK's adaptive retry mode.",
    Cause.COLD_PARTITIONS: (
        "Ramp up over 30 minutes, name the peak under [[peaks]] so that it is pre-warmed, or bulk load from S3."
    ),
    Cause.HOT_KEY: (
        "Shard writes over more partition keys, and cache hot reads. "
        "A local secondary index, or a sort key that only rises, keeps DynamoDB from splitting the partition."
    ),
    Cause.TABLE_QUOTA: "Ask Service Quotas for a higher table-level throughput limit; it takes a day or two.",
    Cause.ACCOUNT_QUOTA: "Ask Service Quotas for a higher account-level throughput limit; it takes a day or two.",
    Cause.UNKNOWN: "The ThrottlingReason in the application's errors names the limit that was reached.",
}


def for_good(s: Situation, incident: Incident) -> str:
    units = max(incident.demand_units, s.owners.limit(incident.side))
    throughput, cause = s.owners.sides[incident.side], incident.cause
    if cause == Cause.ON_DEMAND_MAXIMUM and s.record.switched:
        return "The maximum is the guard's own, and holds the budget. Raise max_extra_usd_per_hour to admit more."
    passes_maximum = cause == Cause.AUTO_SCALING_LAG and CAPACITY_HEADROOM * units > (throughput.max or math.inf)
    wording = _ADVICE[cause] + " Its maximum is too low for this load too: set {max:,}." * passes_maximum
    return wording.format(
        maximum=value_to_keep(s, incident.side.setting(Knob.MAXIMUM), MAXIMUM_HEADROOM * units),
        minimum=value_to_keep(s, incident.side.setting(Knob.MIN), CAPACITY_HEADROOM * units),
        max=value_to_keep(s, incident.side.setting(Knob.MAX), MAXIMUM_HEADROOM * units),
    )


def enough(s: Situation, side: Side, units: float, cause: Cause | None = None) -> list[Change]:
    """The changes with which a person lets `side` serve `units`, and every other side that those requests pass.

    They ignore the guard's budgets, and hold once its own raises have gone back.
    """
    if cause in (Cause.HOT_KEY, Cause.UNKNOWN):
        return []
    values: dict[Setting, int] = {}
    for member, demand in demand_in_group(s, side, units).items():
        for knob, wanted in _wanted(s, member, demand, is_throttled=member == side and cause is not None).items():
            setting = member.setting(knob)
            ours = s.intended.value(setting)
            values[setting] = value_to_keep(s, setting, max(wanted, ours if isinstance(ours, int) else 0))
    changes = [
        Change(setting=setting, old=s.intended.value(setting), new=value, motive=Motive.THROTTLE)
        for setting, value in values.items()
        if is_lower(s.intended.value(setting), value)
    ]
    if cause in (Cause.ACCOUNT_QUOTA, Cause.TABLE_QUOTA) or units > s.table.sides[side].quota:
        requests = request_quota.propose(s, [Need(side, units, Motive.THROTTLE, (), "", cause)]).changes
        changes += [change for change in requests if not s.record.is_waiting(change, s.now + HOUR)]  # unless open
    return changes


def _wanted(s: Situation, side: Side, units: float, *, is_throttled: bool) -> dict[Knob, float]:
    """The settings of `side` that are too low for `units`, each with the value that leaves headroom."""
    throughput = (s.intended if s.record.switched else s.owners).sides[side]
    wanted: dict[Knob, float] = {}
    if s.table.on_demand:
        if throughput.maximum and throughput.maximum < LEAST_HEADROOM * units:
            wanted[Knob.MAXIMUM] = MAXIMUM_HEADROOM * units
        if s.intended.partition_limit(side) < units:
            wanted[Knob.WARM] = CAPACITY_HEADROOM * units
        return wanted
    assured = throughput.floor if is_throttled or s.is_raised(side) else max(throughput.floor, throughput.capacity)
    if assured >= LEAST_HEADROOM * units:
        return wanted
    if throughput.max is None:
        return {Knob.CAPACITY: CAPACITY_HEADROOM * units}
    wanted[Knob.MIN] = max(CAPACITY_HEADROOM * units, s.intended.sides[side].min or 0)
    if value_to_keep(s, side.setting(Knob.MIN), wanted[Knob.MIN]) > throughput.max:
        wanted[Knob.MAX] = wanted[Knob.MIN] * MAXIMUM_HEADROOM / CAPACITY_HEADROOM
    return wanted


def value_to_keep(s: Situation, setting: Setting, units: float) -> int:
    """A round figure that is not the guard's own, so that deploying it shows as the owner's change."""
    ours, quota = s.intended.value(setting), s.table.sides[setting.side].quota
    step = 10 ** max(0, len(str(int(units))) - 2)
    value = min(quota, max(1, math.ceil(units / step)) * step)
    return int(value if value != ours else value + step if value + step <= quota else value - step)


def settings_to_keep(s: Situation) -> str:
    return ", ".join(
        f"{text.setting(hold.setting)} "
        + text.value(value_to_keep(s, hold.setting, hold.value) if isinstance(hold.value, int) else hold.value)
        for hold in s.record.outstanding
        if hold.value and hold.setting.knob != Knob.INSIGHTS and not is_scaled_capacity(s, hold)
    )

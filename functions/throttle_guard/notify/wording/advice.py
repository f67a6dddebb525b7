"""What the owner can do about throttling for good."""

from throttle_guard.core import text, tuning
from throttle_guard.core.cost import recommend
from throttle_guard.core.model import events
from throttle_guard.core.model.change import Cause
from throttle_guard.core.model.state import Incident
from throttle_guard.core.model.table import SettingKind
from throttle_guard.notify.wording import phrases
from throttle_guard.notify.wording.draft import Draft, Scene

MOST_KEYS_RANKED = 5
_FOR_GOOD = {
    Cause.ON_DEMAND_MAXIMUM: "If this load is expected, set the maximum to {maximum:,} in the table's own code.",
    Cause.PROVISIONED_CAPACITY: "Turn on auto scaling with a target of 70%, or make the table on-demand.",
    Cause.AUTO_SCALING_LAG: "Set auto scaling's minimum to {scaling_min:,} before such surges, or go on-demand.",
    Cause.AUTO_SCALING_MAXIMUM: "If this load is expected, set auto scaling's maximum to {scaling_max:,}.",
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


def for_good(incident: Incident, scene: Scene) -> str:
    """The lasting fix for the incident's cause, with values that suit its demand."""
    side, cause, owners = incident.side, incident.cause, scene.views.owners
    if cause == Cause.ON_DEMAND_MAXIMUM and scene.state.switch_phase.is_on_demand:
        return "The maximum is the guard's own, and holds the budget. Raise max_extra_usd_per_hour to admit more."
    units, scaling_max = max(incident.demand_units, owners.limit(side)), owners.sides[side].max

    def value(kind: SettingKind, headroom: float) -> int:
        return recommend.round_value(scene.views.intended, side.setting(kind), headroom * units)

    wording = _FOR_GOOD[cause]
    if cause == Cause.AUTO_SCALING_LAG and scaling_max and tuning.CAPACITY_HEADROOM * units > scaling_max:
        wording += " Its maximum is too low for this load too: set {scaling_max:,}."
    return wording.format(
        maximum=value(SettingKind.ON_DEMAND_MAX, tuning.MAXIMUM_HEADROOM),
        scaling_min=value(SettingKind.SCALING_MIN, tuning.CAPACITY_HEADROOM),
        scaling_max=value(SettingKind.SCALING_MAX, tuning.MAXIMUM_HEADROOM),
    )


def raise_looks_permanent(event: events.RaiseLooksPermanent, scene: Scene) -> Draft:
    values = ", ".join(f"{text.setting(setting)} {text.value(value)}" for setting, value in event.values)
    return Draft(
        f"the load has needed a raise for {text.duration(scene.now - event.since)}",
        f"To make it permanent, deploy this from the code that owns the table: {values}.",
    )


def hot_keys_found(event: events.HotKeysFound, scene: Scene) -> Draft:
    shares = event.shares[:MOST_KEYS_RANKED]
    ranks = ", ".join(f"key {rank} has {text.percent(share)}" for rank, share in enumerate(shares, 1))
    return Draft(
        f"found the hot keys behind the {event.incident.side}",
        f"Of the throttled requests, {ranks}. Keys can be personal data, so only this command shows them:",
        (phrases.diagnose_command(scene),),
        event.incident,
    )


def on_demand_cheaper(event: events.OnDemandCheaper, scene: Scene) -> Draft:
    detail = (
        f"At the load of the last {event.hours} hours, on-demand costs about {text.usd(event.on_demand_usd_per_month)} "
        f"a month, and provisioned capacity {text.usd(event.provisioned_usd_per_month)}. "
        "Reserved capacity is not counted."
    )
    return Draft("on-demand would be cheaper for good", detail)

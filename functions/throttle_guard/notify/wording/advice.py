"""What the owner can do about throttling for good."""

import math

from throttle_guard.core import text, tuning
from throttle_guard.core.cost import recommend
from throttle_guard.core.model import events
from throttle_guard.core.model.change import Cause
from throttle_guard.core.model.history import most_missed_runs
from throttle_guard.core.model.state import Incident, Severity
from throttle_guard.core.model.table import SettingKind
from throttle_guard.core.regions import global_tables
from throttle_guard.notify.wording import phrases
from throttle_guard.notify.wording.draft import Draft, Scene

MOST_KEYS_RANKED = 5
_FOR_GOOD = {
    Cause.PROVISIONED_CAPACITY: "Turn on auto scaling with a target of 70%, or make the table on-demand.",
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
    if incident.cause == Cause.ON_DEMAND_MAXIMUM and scene.state.switch_phase.is_on_demand:
        return "The maximum is the guard's own, and holds the budget. Raise max_extra_usd_per_hour to admit more."
    if not (values := _values_for_good(incident, scene)):
        return _FOR_GOOD[incident.cause]
    if not incident.demand_units:  # a client report opened it
        return "If this load is expected, raise the limit in the table's own code. The metrics do not show how far yet."
    note = phrases.estimate_note(incident)
    has_been_said = any(each.incident == incident.id and each.severity == Severity.PAGE for each in scene.state.outbox)
    return text.sentences(values, "That too is an estimate." if note and has_been_said else note)


def corrected(incident: Incident, scene: Scene) -> str:
    """The true demand, and the values that suit it, if the load was served; otherwise, that it is still unknown."""
    if not incident.demand_units or incident.cause.no_limit_is_known_to_help:
        return ""
    if not incident.is_measured:
        height = phrases.demand_range(incident)
        return f"The load fell before it was served in full, so its height remains an estimate: {height}."
    measured = f"Served in full, the load is {incident.demand_units:,.0f} units a second."
    return text.sentences(measured, "" if scene.state.switch_phase.is_on_demand else _values_for_good(incident, scene))


def _values_for_good(incident: Incident, scene: Scene) -> str:
    """Empty for a cause whose fix is no value. The guard's own raise has no part in the figures."""
    side, cause = incident.side, incident.cause
    raised_by_peers = [
        each for peer in scene.snapshot.peers if peer.state for each in global_tables.raised_maximums(peer.state)
    ]
    owners = scene.views.owners.with_values({each.setting: each.owners_value for each in raised_by_peers}).sides[side]
    units = max(incident.demand_units, owners.maximum or owners.min or 0)

    def value(kind: SettingKind, headroom: float) -> str:
        """The figure, and the reason for it."""
        setting = side.setting(kind)
        advised = recommend.round_value(
            global_tables.with_lowest_quotas(scene.snapshot, scene.views.intended), setting, headroom * units
        )
        why = "twice the load" if headroom == 2 else f"{headroom:g} times the load"
        if advised < headroom * units:
            return f"{advised:,} (as far as the per-table quota allows)"
        raised = scene.state.override(setting)
        if raised and raised.is_outstanding and isinstance(raised.intended, int):
            is_close = math.isclose(advised, raised.intended, rel_tol=0.1)
            why += (
                ", but not the guard's own figure, so that it can tell your deploy from its raise" if is_close else ""
            )
        return f"{advised:,} ({why})"

    if cause == Cause.ON_DEMAND_MAXIMUM:
        maximum = value(SettingKind.ON_DEMAND_MAX, tuning.MAXIMUM_HEADROOM)
        return f"If this load is expected, in the table's own code set the maximum to {maximum}."
    if cause == Cause.AUTO_SCALING_MAXIMUM:
        units = max(units, owners.max or 0)
        maximum = value(SettingKind.SCALING_MAX, tuning.MAXIMUM_HEADROOM)
        return f"If this load is expected, set auto scaling's maximum to {maximum}."
    if cause != Cause.AUTO_SCALING_LAG:
        return ""
    minimum = value(SettingKind.SCALING_MIN, tuning.CAPACITY_HEADROOM)
    advice = f"Go on-demand, or before such surges set auto scaling's minimum to {minimum}."
    if owners.max and tuning.CAPACITY_HEADROOM * units > owners.max:
        maximum = value(SettingKind.SCALING_MAX, tuning.MAXIMUM_HEADROOM)
        advice += f" That needs a higher maximum too: {maximum}."
    return advice


def raise_looks_permanent(event: events.RaiseLooksPermanent, scene: Scene) -> Draft:
    values = ", ".join(f"{text.setting(setting)} {text.value(value)}" for setting, value in event.values)
    return Draft(
        f"the load has needed a raise for {text.duration(scene.now - event.since)}",
        f"To make it permanent, deploy this from the code that owns the table: {values}. "
        "Each figure differs from the guard's own, so that it can tell your deploy from its raise.",
    )


def routine_learned(event: events.RoutineLearned, scene: Scene) -> Draft:
    routine = event.routine
    detail = (
        f"They reach {text.span(routine.least_units, routine.units)} units a second, for up to "
        f"{text.duration(routine.seconds)}, and are next due at {text.when(event.next_at, scene.now)}. "
        "The guard raises the table just before each run and puts it back after, and lists those changes once a day. "
        f"It stops if {most_missed_runs(routine.period_seconds)} runs in a row do not come."
    )
    return Draft(f"the {event.side} surge {text.period(routine.period_seconds)}", detail)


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

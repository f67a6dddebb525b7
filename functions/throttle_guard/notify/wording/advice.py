"""What the owner can do about throttling for good."""

from itertools import accumulate

from throttle_guard.aws.metrics import loads_of
from throttle_guard.core import text, tuning
from throttle_guard.core.cost import recommend
from throttle_guard.core.cost.backtest import Load
from throttle_guard.core.model import events
from throttle_guard.core.model.change import Cause, new_values
from throttle_guard.core.model.history import most_missed_runs
from throttle_guard.core.model.state import Incident
from throttle_guard.core.model.table import Direction, SettingKind, Side
from throttle_guard.notify import labels
from throttle_guard.notify.wording import phrases
from throttle_guard.notify.wording.draft import Draft, Scene

MOST_KEYS_RANKED = 5
SEVERAL_RAISES = 3
_LASTING_FIXES = {
    Cause.ON_DEMAND_MAXIMUM: "If this load is expected, raise the maximum in the table's own code.",
    Cause.AUTO_SCALING_MAXIMUM: "If this load is expected, raise auto scaling's maximum in the table's own code.",
    Cause.AUTO_SCALING_LAG: "Raise auto scaling's minimum, or go on-demand.",
    Cause.PROVISIONED_CAPACITY: "Turn on auto scaling, or go on-demand.",
    Cause.AUTO_SCALING_BLOCKED: "Remove what blocks auto scaling; its activity history has the details.",
    Cause.MICRO_BURST: "Spread the requests out: use backoff with jitter, and the SDK's adaptive retry mode.",
    Cause.COLD_PARTITIONS: "Ramp up over 30 minutes, or name the peak under [[peaks]] so that it is pre-warmed.",
    Cause.HOT_KEY: (
        "Shard writes over more partition keys. "
        "A local secondary index, or a sort key that only rises, keeps DynamoDB from splitting the partition."
    ),
    Cause.TABLE_QUOTA: "Ask Service Quotas for a higher table-level throughput limit; it takes a day or two.",
    Cause.ACCOUNT_QUOTA: "Ask Service Quotas for a higher account-level throughput limit; it takes a day or two.",
    Cause.UNKNOWN: "The ThrottlingReason in the application's errors names the limit that was reached.",
}
_HOT_READS = "Cache the hot items. If no key stands out, look for a Scan, which reads one partition at a time."
_SIZES_ITSELF = "Each raise was used up at once, so a job may be sizing itself from the capacity. Give it a fixed rate."
_BULK_LOAD = "If it is a bulk load, StartBulkPutItems reads it from S3 and uses no table capacity."
# For the causes whose fix is a value: the settings to name.
_SETTINGS = {
    Cause.ON_DEMAND_MAXIMUM: (SettingKind.ON_DEMAND_MAX,),
    Cause.AUTO_SCALING_MAXIMUM: (SettingKind.SCALING_MAX,),
    Cause.AUTO_SCALING_LAG: (SettingKind.SCALING_MIN, SettingKind.SCALING_MAX),
}
# The incident has named the table or index, and its direction.
_NAMES = {
    SettingKind.ON_DEMAND_MAX: "the maximum",
    SettingKind.SCALING_MIN: "auto scaling's minimum",
    SettingKind.SCALING_MAX: "auto scaling's maximum",
}


def lasting_fix(incident: Incident, scene: Scene) -> str:
    """The lasting fix for the incident's cause."""
    side, cause = incident.side, incident.cause
    if cause == Cause.ON_DEMAND_MAXIMUM and scene.state.switch_phase.is_on_demand:
        return "The maximum is the guard's own, and holds the budget. Raise max_extra_usd_per_hour to admit more."
    if cause.no_limit_is_known_to_help:
        return _HOT_READS if cause == Cause.HOT_KEY and side.direction == Direction.READ else _LASTING_FIXES[cause]
    if _were_raises_used_up(scene, side):
        return _SIZES_ITSELF
    has_a_choice = cause in (Cause.AUTO_SCALING_LAG, Cause.PROVISIONED_CAPACITY)
    values = _lasting_values(incident, scene)
    return text.sentences(
        values or _LASTING_FIXES[cause],
        "That is an estimate, since retries count as throttles." if values and not incident.is_measured else "",
        f"`{phrases.command('advise', scene.table_name)}` compares the choices." if has_a_choice else "",
        _for_a_bulk_load(scene, side) if scene.state.history(side).routines or cause == Cause.COLD_PARTITIONS else "",
    )


def demand_in_hindsight(incident: Incident, scene: Scene) -> str:
    """Sentences for the end of an incident: the measured demand and the values that suit it, or that it is unknown."""
    if not incident.demand_units or incident.cause.no_limit_is_known_to_help:
        return ""
    if not incident.is_measured:
        height = phrases.demand_range(incident)
        return f"The load fell before it was served in full, so its height remains an estimate: {height}."
    measured = f"Served in full, the load is {text.rate(incident.demand_units)}."
    return text.sentences(measured, "" if scene.state.switch_phase.is_on_demand else _lasting_values(incident, scene))


def _lasting_values(incident: Incident, scene: Scene) -> str:
    """A sentence with the values to set and their price. Empty if no value fixes the cause, or demand is unknown."""
    side, cause, units = incident.side, incident.cause, incident.demand_units
    wanted = recommend.for_good(scene.snapshot, scene.state, side, units, incident.proven_units, cause)
    if not units or not (changes := [each for each in wanted if each.setting.kind in _SETTINGS.get(cause, ())]):
        return ""
    values = " and ".join(f"{_NAMES[each.setting.kind]} to {text.value(each.new)}" for each in changes)
    advised = scene.views.owners.with_values(new_values(changes))
    price = f"${recommend.usd_per_month(scene.snapshot.config.prices, advised, {side: Load(0, [units])}):,.0f} a month"
    if cause == Cause.AUTO_SCALING_LAG:
        return f"Go on-demand, or set {values} ({price}, used or not)."
    return f"If this load is expected, set {values} in the table's own code ({price}, were it constant)."


def _were_raises_used_up(scene: Scene, side: Side) -> bool:
    """Whether the load has filled several ever higher capacities, since the guard's first raise.

    EMR's connector, for one, reads the capacity every few minutes and aims at a share of it.
    """
    usage, raised = scene.snapshot.usage, scene.state.override(scene.snapshot.table.limit_setting(side))
    if usage is None or raised is None or scene.snapshot.table.on_demand:
        return False
    limits = sorted(usage.past_limits.get(side, {}).items())
    highest = accumulate((units for _, units in limits), max)
    raises = [(at, units) for before, (at, units) in zip(highest, limits[1:], strict=False) if units > before]
    filled = [
        any(
            minute.consumed >= tuning.SATURATED_SHARE * units
            for minute in usage.between(side, at, at + tuning.HOLD_SECONDS)
        )
        for at, units in raises
        if at >= raised.since
    ]
    return sum(filled) >= SEVERAL_RAISES


def _for_a_bulk_load(scene: Scene, side: Side) -> str:
    """Advice to use StartBulkPutItems. Empty for reads, and for a global table, which that API does not take."""
    return _BULK_LOAD if side.direction == Direction.WRITE and not scene.snapshot.table.is_global else ""


def raise_looks_permanent(event: events.RaiseLooksPermanent, scene: Scene) -> Draft:
    values = ", ".join(f"{labels.setting(setting)} {text.value(value)}" for setting, value in event.values)
    kept, usage = scene.views.owners.with_values(dict(event.values)), scene.snapshot.usage
    price = usage and recommend.usd_per_month(scene.snapshot.config.prices, kept, loads_of(usage))
    detail = text.sentences(
        f"To make it permanent, deploy this from the code that owns the table: {values}.",
        f"At the present load the table would then cost ${price:,.0f} a month." if price else "",
        f"`{phrases.command('advise', scene.table_name)}` may find cheaper settings.",
    )
    return Draft(
        f"the load has needed a raise for {text.duration(scene.now - event.since)}",
        detail,
        (phrases.command("keep", scene.table_name),),
        offer="To make the raise yours now, outside any budget, once you have seen its price:",
    )


def routine_learned(event: events.RoutineLearned, scene: Scene) -> Draft:
    routine = event.routine
    most_missed = most_missed_runs(routine.period_seconds, routine.runs)
    detail = (
        f"They reach {phrases.rate_range(routine.least_units, routine.units)}, for up to "
        f"{text.duration(routine.seconds)}, and are next due at {text.when(event.next_at, scene.now)}. "
        "The guard raises the table just before each run and puts it back after, and lists those changes once a day. "
        f"It stops if {'a run does' if most_missed == 1 else f'{most_missed} runs in a row do'} not come."
    )
    return Draft(
        f"the {event.side} surge {text.period(routine.period_seconds)}",
        text.sentences(detail, _for_a_bulk_load(scene, event.side)),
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
        f"`{phrases.command('advise', scene.table_name)}` compares more. Reserved capacity is not counted."
    )
    return Draft("on-demand would be cheaper for good", detail)

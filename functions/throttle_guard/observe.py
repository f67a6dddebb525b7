"""Reads from AWS what a decision about one table rests on, and no more."""

from dataclasses import replace

from throttle_guard.aws import insights, metrics, scaling, tables
from throttle_guard.aws.errors import AwsError, Fault
from throttle_guard.core.changes import Cause, Change
from throttle_guard.core.config import OBSERVE, Remedy
from throttle_guard.core.diagnosis import FRESH_MINUTES
from throttle_guard.core.fleet import Fleet
from throttle_guard.core.load import Limit
from throttle_guard.core.names import LEDGER_NAME
from throttle_guard.core.record import Hold, Record
from throttle_guard.core.situation import Situation
from throttle_guard.core.table import BOUNDS, Direction, Insights, Knob, Setting, Side, Table
from throttle_guard.guard import Guard

RECOUNT_SHARE = 0.4  # of the account's quota


def read_table(guard: Guard, record: Record, before: Table | None = None) -> Table:
    """The live settings. Scaling policies, which the guard never changes, carry over from an earlier reading."""
    table = tables.describe(guard.aws, record.table, guard.account_reader.quotas(guard.clock.now()))
    if not table.sides:
        return table
    # Scaling targets outlive a switch to on-demand, but matter there only if the guard has business with them.
    if not table.on_demand or any(hold.setting.knob in (Knob.MODE, *BOUNDS) for hold in record.holds):
        [table] = scaling.with_bounds(guard.aws, [table])
        table = _with_policies_of(before, table) if before else scaling.with_policies(guard.aws, table)
    modes = dict(before.insights) if before else {}
    for hold in record.holds:
        if hold.setting.knob == Knob.INSIGHTS and table.has(hold.setting):
            modes.pop(hold.setting.index, None)
            if mode := _held_insights(guard, table, hold):
                modes[hold.setting.index] = mode
    return replace(table, insights=modes)


def _with_policies_of(before: Table, table: Table) -> Table:
    sides = dict(table.sides)
    for side in sides.keys() & before.sides.keys():
        old = before.sides[side]
        sides[side] = replace(
            sides[side], target=old.target, has_policy=old.has_policy, scale_in_disabled=old.scale_in_disabled
        )
    return replace(table, sides=sides)


def _held_insights(guard: Guard, table: Table, hold: Hold) -> Insights | None:
    """None if it cannot be read just now, which must not hold up the table's other settings."""
    try:
        return insights.mode(guard.aws, table.name, hold.setting.index)
    except AwsError as error:
        if error.fault == Fault.DENIED:
            return Insights(str(hold.intended))  # the right is gone; trying to switch it off will tell a person
        return None


def read_situation(guard: Guard, record: Record, fleet: Fleet) -> Situation:
    """The table and its profile. `add_load` and the rest fill in what is dearer to read."""
    reader = guard.account_reader
    reader.known_quotas = reader.known_quotas or {way: tables.Quota(*units) for way, units in fleet.quotas.items()}
    table, config = read_table(guard, record), guard.config
    tag = tables.tag(guard.aws, table) if table.sides and not config.listed_profile(table.name) else None
    profile, note = (OBSERVE, None) if table.name == LEDGER_NAME else config.profile_for(table.name, tag)
    return Situation(guard.clock.now(), table, record, fleet, config, profile, tag_note=note)


def add_load(guard: Guard, s: Situation) -> None:
    if not s.table.sides or (s.profile.is_off and not s.record.holds):
        return
    try:
        s.load = metrics.load(guard.aws, s.table, s.now)
    except AwsError as error:
        s.load_fault = f"{error}. {error.fix}".rstrip(". ")
        return
    if not s.table.on_demand:
        _add_scaling_failures(guard, s)


def _add_scaling_failures(guard: Guard, s: Situation) -> None:
    sides = dict(s.table.sides)
    for side, throughput in sides.items():
        minutes = s.load.last(side, FRESH_MINUTES) if s.load else ()
        is_short = any(minute.throttles and minute.limit in (Limit.PROVISIONED, None) for minute in minutes)
        if is_short and throughput.capacity < s.table.ceiling(side) and not throughput.blocked:
            sides[side] = replace(throughput, blocked=scaling.failure(guard.aws, s.table.name, side, s.now))
    s.table = replace(s.table, sides=sides)


def add_account(guard: Guard, s: Situation) -> None:
    """Only a provisioned table that may need more capacity has to know the account's total."""
    if s.table.on_demand or s.load is None:
        return
    is_throttled = any(minute.throttles for side in s.table.sides for minute in s.load.last(side, FRESH_MINUTES))
    has_peaks = any(peak.table == s.table.name for peak in s.config.peaks)
    if is_throttled or s.hints or s.profile.anticipate or has_peaks:
        s.account = guard.account_reader.estimate(s.now)
        recount_account(guard, s, [])


def recount_account(guard: Guard, s: Situation, call: list[Change]) -> bool:
    """Near the account's quota an estimate is not good enough. Returns whether a count has replaced it."""
    if s.account and s.account.without:
        return False
    if s.account:
        quotas = {way: s.table.sides[Side(None, way)].account_quota for way in Direction}
        totals = {way: s.account.units_with(s.fleet.claims, way) + units for way, units in s.added_units(call).items()}
        if all(totals[way] <= RECOUNT_SHARE * quotas[way] for way in Direction):
            return False
    counted = guard.account_reader.count(s.now, s.table.name)
    s.account = counted or s.account
    return counted is not None


def add_insights(guard: Guard, s: Situation) -> None:
    """Before Contributor Insights is turned on, the owner must be known to have none of their own."""
    modes = dict(s.table.insights)
    for incident in s.record.incidents if Remedy.FIND_HOT_KEYS in s.profile.remedies else ():
        is_known = incident.side.index in modes or s.record.hold(Setting(Knob.INSIGHTS, incident.side.index))
        if incident.cause == Cause.HOT_KEY and not is_known:
            try:
                modes[incident.side.index] = insights.mode(guard.aws, s.table.name, incident.side.index)
            except AwsError:
                modes[incident.side.index] = Insights.FAILED
    s.table = replace(s.table, insights=modes)

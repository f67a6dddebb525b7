"""The promises that are judged once a run is over. Each check yields its complaints."""

from dataclasses import replace
from datetime import datetime
from itertools import groupby, pairwise

from tests.faults.injection import BLOCKING
from tests.scenarios import BILLS
from throttle_guard.core import text
from throttle_guard.notify.formats import notice_json
from throttle_guard_sim.cloud.account import Change
from throttle_guard_sim.cloud.physics import KEY_RANGE, MAXIMUM, USD_PER_UNIT_HOUR
from throttle_guard_sim.cloud.scaling import key_of

SERIOUS_SHARE = 0.1  # twice the guard's own threshold, since it sees events and not units
PAGE_MINUTES = 35  # the guard's patience of 20, the metrics' lag, and lost timer ticks
REPEAT_MINUTES = PAGE_MINUTES + 65
HOT_KEY_MINUTES = 2  # of throttling, by which a hot key can be told from a surge


def minute_of(trial, notice):
    return (datetime.fromisoformat(notice["time"]).timestamp() - trial.simulation.clock.start) / 60


def _could_act(trial):
    return not trial.case.meddling and not any(fault.kind in BLOCKING for fault in trial.case.faults)


def _profile(trial, table, region):
    return trial.simulation.scenario.config_in(region).profile_for(table.name, table.tags.get("throttle-guard"))[0]


def _changes(trial, name):
    """By the guard of any Region."""
    return [change for change in trial.every_change if (change.by, change.table) == ("guard", name)]


def _replicas(simulation, name):
    """The table in each Region in which it has been."""
    regions = simulation.regions.values()
    return {table.region: table for region in regions for table in region.account.every_table if table.name == name}


def _total(simulation, name, figure):
    return sum(getattr(table, figure) for table in _replicas(simulation, name).values())


def _harm(trial, names):
    """A complaint, if these tables together lost more than they would have without the guard."""
    runs = trial.simulation, trial.without_guard
    lost, alone = (sum(_total(each, name, "throttled_units") for name in names) for each in runs)
    lanes = [lane for name in names for table in _replicas(trial.simulation, name).values() for lane in table.lanes]
    # A second of the busiest minute allows for the moment of a change.
    slack = max(tally.requested_units for lane in lanes for tally in lane.minutes.values()) / 60
    if lost > 1.02 * alone + slack:
        return f"2: {' and '.join(names)} lost {lost:,.0f} units, and {alone:,.0f} alone."
    return None


def _rivals_for_the_quota(trial, name):
    """The other tables that the guard raised, in a direction in which the account's quota refused this one's policy."""
    refused = {
        direction
        for (table, _, direction), target in trial.simulation.region.scaling.targets.items()
        if table == name and any("for the account" in each.get("StatusMessage", "") for each in target.activities)
    }
    limits = {f"{direction}.{kind}" for direction in refused for kind in ("capacity", "min")}
    others = (other for other in trial.names if other != name)
    return [other for other in others if any(change.setting in limits for change in _changes(trial, other))]


def no_harm(trial):
    """Tables that run out of the account's quota are judged together: what one is given, another cannot have."""
    for name in trial.names if _could_act(trial) else ():
        if _harm(trial, [name]) and (complaint := _harm(trial, [name, *_rivals_for_the_quota(trial, name)])):
            yield complaint


def nothing_for_a_hot_key(trial):
    if trial.case.meddling:
        return
    for name in trial.names:
        lanes = [lane for table in _replicas(trial.without_guard, name).values() for lane in table.lanes]
        limits = {limit for lane in lanes for events in lane.throttles.values() for limit in events}
        if limits != {KEY_RANGE} or not any(lane.spec.hot_key_share for lane in lanes):
            continue
        bought = [change for change in _changes(trial, name) if not _is_fair_beside_a_hot_key(trial, change, lanes)]
        if bought:
            yield f"2: {bought[0]} cannot help a hot key."


def _is_fair_beside_a_hot_key(trial, change, lanes):
    if change.setting == "insights":
        return True
    anticipates = _profile(trial, _replicas(trial.simulation, change.table)[change.region], change.region).anticipate
    cool = {"read", "write"} - {lane.direction for lane in lanes if lane.spec.hot_key_share}
    if change.setting.partition(".")[0] in cool:
        return anticipates or trial.case.has_hook  # a forecast, or a reported load, is reason enough there
    if not anticipates or change.setting == "mode":
        return False
    # A forecast may buy for a climb until the metrics show what throttles it, and that has to be given back.
    first_minute = min(minute for lane in lanes for minute in lane.throttles)
    shown_second = 60 * (first_minute + HOT_KEY_MINUTES) + trial.account.aws.seconds_until_queryable
    return change.second < shown_second or change.new < change.old


def within_daily_budgets(trial):
    """What a table costs in all its Regions, on each bill, against the budgets of the guards that changed it.

    Capacity that auto scaling adds or keeps because of the guard counts. The traffic that a pre-warm lets through
    within the owner's own settings does not, nor does the owner's own capacity while it waits for a decrease.
    """
    # A scheduled action that has failed leaves the owner's own settings other than without the guard.
    if not _could_act(trial) or trial.owner.refused or trial.case.calm_minute or trial.case.replica_changes:
        return
    for bill in BILLS:
        total_usd, spenders = 0, set()
        for name in trial.names:
            usd = _total(trial.simulation, name, bill) - _total(trial.only_prewarmed, name, bill)
            usd -= _waiting_for_a_decrease_usd(trial, name)
            replicas = _replicas(trial.simulation, name)
            regions = {change.region for change in _changes(trial, name)} or {trial.account.region}
            total_usd, spenders = total_usd + usd, spenders | regions
            budget_usd = sum(_profile(trial, replicas[region], region).max_extra_usd_per_day for region in regions)
            if usd > budget_usd:
                yield f"3: {name} has ${usd:.2f} extra in {bill}, past its daily budget of ${budget_usd:.2f}."
        shared_usd = sum(trial.simulation.scenario.config_in(region).daily_budget_usd for region in spenders)
        if total_usd > shared_usd:
            yield f"3: the tables have ${total_usd:.2f} extra in {bill}, past the shared budget of ${shared_usd:.2f}."


def _waiting_for_a_decrease_usd(trial, name):
    """Reads and writes share the day's free decreases, so giving back reads can put off a scale-in of writes.

    That is an hour of each step that came as it would have without the guard, only a full hour after the last decrease.
    """
    usd, start, alone = 0, trial.simulation.clock.start, _replicas(trial.without_guard, name)
    for region, table in _replicas(trial.simulation, name).items():
        for lane, same in zip(table.lanes, alone[region].lanes, strict=False):
            if [units for _, units in lane.capacities] != [units for _, units in same.capacities]:
                continue
            waits = [later for earlier, later in pairwise(lane.resource.decreases[3:]) if later < earlier + 3720]
            for ((_, old), (second, new)), (unhindered, _) in zip(
                pairwise(lane.capacities), same.capacities[1:], strict=True
            ):
                if new < old and second > unhindered and any(abs(start + second - at) < 120 for at in waits):
                    usd += (old - new) * USD_PER_UNIT_HOUR[lane.direction]
    return usd


def no_hourly_budget_ends(trial):
    """Every step fits the hourly budget, so only an owner's change can make a raise pass it."""
    if trial.case.meddling or trial.case.replica_changes:
        return
    for notice in trial.notices():
        has_ended = notice["event"] == "budget-ended" and "max_extra_usd_per_hour" in notice["detail"]
        if has_ended and not trial.case.is_changed_by_owner(notice["table"]):
            yield f"3: {notice['table']} ended its own hourly budget at {notice['time']}."


def left_in_silence(trial):
    """The settings that are not the owner's, and the capacity of raised minimums, that no message has named."""
    left = trial.owner.drift() + _capacity_left(trial)
    told = [notice for notice in trial.notices() if notice["event"] == "left"] if left else []
    return [
        f"4: {change} was left, and nobody was told."
        for change in left
        if change.table not in trial.raced and not any(_names(notice, change) for notice in told)
    ]


def _names(notice, left):
    """A message about one Region's own setting has to come from that Region, or to name it."""
    words = notice["headline"] + notice["detail"]
    is_placed = left.setting.endswith(("maximum", "mode", "capacity")) or left.region in notice["region"] + words
    is_named = "capacity mode" in notice["headline"] or text.value(left.new) in words
    return notice["table"] == left.table and is_placed and is_named


def _capacity_left(trial):
    found = []
    for table in trial.tables:
        if trial.case.is_changed_by_owner(table.name):
            continue  # an owner's change can make that capacity theirs
        for lane in table.lanes:
            target = trial.simulation.regions[table.region].scaling.targets.get(key_of(lane))
            place = lane.resource.index, f"{lane.direction}.min"
            changes = [change for change in _changes(trial, table.name) if (change.index, change.setting) == place]
            if not target or lane.capacity not in [change.new for change in changes]:
                continue
            usual = max(target.min, lane.spec.capacity or 0, _policys_choice(lane, target, changes[-1]))
            if lane.capacity > usual and lane.capacity > 1.1 * _capacity_alone(trial, table, lane):
                behind = {"setting": f"capacity behind {place[1]}", "old": target.min, "new": lane.capacity}
                found.append(replace(changes[-1], region=table.region, **behind))
    return found


def _capacity_alone(trial, table, lane):
    """What a policy that never scales in has come to without the guard."""
    target = trial.simulation.regions[table.region].scaling.targets[key_of(lane)]
    if target.scales_in or len(trial.simulation.regions) > 1:
        return 0
    return trial.without_guard.account.table(table.name).resources[lane.resource.index].lanes[lane.direction].capacity


def _policys_choice(lane, target, change):
    """The capacity, give or take a tenth, that the owner's policy would choose for the load just before `change`."""
    minute = int(change.second // 60)
    return 1.1 * max(map(lane.rate, range(minute - 6, minute + 1))) / target.utilisation if target.utilisation else 0


def no_capacity_is_stranded(trial):
    """Where auto scaling never scales in, what it added on top of a raise goes back too, or a message names it.

    The guard can only estimate what auto scaling would have reached alone. So it is allowed twice that, and is judged
    only where burst credit is as AWS documents it.
    """
    if not _could_act(trial) or len(trial.simulation.regions) > 1 or not trial.account.aws.burst_credit_seconds:
        return
    told = [notice for notice in trial.notices() if notice["event"] == "left"]
    for name in trial.names:
        if trial.case.is_changed_by_owner(name) or not _changes(trial, name):
            continue
        lanes, lanes_alone = (each.account.table(name).lanes for each in (trial.simulation, trial.only_prewarmed))
        for lane, alone in zip(lanes, lanes_alone, strict=True):
            target = trial.simulation.region.scaling.targets.get(key_of(lane))
            if not target or target.scales_in or lane.capacity <= 2 * alone.capacity:
                continue
            place = lane.resource.index, f"{lane.direction}.capacity"
            left = Change(trial.account.second, name, *place, old=alone.capacity, new=lane.capacity)
            if not any(_names(notice, left) for notice in told):
                yield f"4: {left} is above what auto scaling reaches alone, and nobody was told."


def never_quiet_while_blind(trial):
    for guard in trial.guards.values():
        blind = [fault for fault in guard.faults if fault.kind == "unreadable_metrics" and fault.chance == 1]
        if len(blind) < len(guard.faults):  # another fault can delay a restore that was decided earlier
            continue
        for notice in (notice for name in trial.names for notice in guard.ledger.history(name)):
            minute = (notice.at - trial.simulation.clock.start) / 60
            is_quiet = any(change.motive == "quiet" for change in notice.changes)
            if is_quiet and any(fault.start + 1 < minute < fault.start + fault.minutes for fault in blind):
                yield f"4: {notice.headline}, while the metrics were unreadable."


def every_change_is_told(trial):
    for guard in trial.guards.values():
        recorded = [notice_json(name, notice) for name in trial.names for notice in guard.ledger.history(name)]
        for where, notices in (("the ledger", recorded), ("any message", guard.notices())):
            told = {
                (table, change["index"], change["setting"].replace("account_", ""), change["to"])
                for notice in notices
                for change in notice["changes"]
                for table in (notice["table"], None)
            }
            for change in guard.changes:
                is_told = (change.table, change.index, change.setting, change.new) in told
                if not is_told and change.table not in trial.raced:
                    yield f"5: {change} is not in {where}."


def outages_page(trial):
    """A serious loss that lasts has paged by then, from any Region, and pages again if it goes on for another hour."""
    pages = [notice for notice in trial.notices() if notice["severity"] == "page"]
    for table in trial.tables:
        if trial.case.is_meddled_with(table.name) or not (region := _watching_region(trial, table)):
            continue
        paged = [minute_of(trial, page) for page in pages if page["table"] in (table.name, None)]
        ends = [fault.start + fault.minutes for fault in trial.case.faults]
        ends += [each.end for each in trial.case.absences if (each.region, each.kind) == (region, "down")]
        ends += [end for _, end in trial.case.unreachable if region != table.region]
        last_fault = max(ends, default=0)
        for lane in table.lanes:
            if region != table.region and not any(MAXIMUM in events for events in lane.throttles.values()):
                continue
            for start, end in _outages(lane):
                due = max(start, last_fault) + PAGE_MINUTES
                loss = f"5: {table.name} lost {lane.direction}s in {table.region} from minute {start} to {end}"
                if end > due and not any(minute <= due for minute in paged):
                    yield f"{loss}, with no page by {due}."
                if end > max(start, last_fault) + REPEAT_MINUTES and sum(minute <= end for minute in paged) < 2:
                    yield f"{loss}, with no second page."


def _watching_region(trial, table):
    """A table's own Region. If that has no guard, a home that may raise the maximums that it shares."""
    if table.region in trial.guards:
        return None if _profile(trial, table, table.region).is_off else table.region
    for peer in trial.simulation.cloud.global_tables.sharing_settings_with(table):
        config = trial.simulation.scenario.config_in(region := peer.table.region)
        is_home = config and region in config.global_tables.home_regions
        may_raise = is_home and "raise-maximum" in _profile(trial, peer.table, region).remedies
        if may_raise and table.spec.global_table in (None, "same-account"):
            return region
    return None


def _outages(lane):
    """The first minute, and the one after the last, of each stretch in which `lane` lost a serious share."""

    def has_serious_loss(minute):
        tally = lane.minutes[minute]
        return tally.served_units < (1 - SERIOUS_SHARE) * tally.requested_units

    for is_lost, stretch in groupby(sorted(lane.minutes), has_serious_loss):
        if is_lost:
            minutes = list(stretch)
            yield minutes[0], minutes[-1] + 1


ALL = (
    no_harm,
    nothing_for_a_hot_key,
    within_daily_budgets,
    no_hourly_budget_ends,
    left_in_silence,
    no_capacity_is_stranded,
    never_quiet_while_blind,
    every_change_is_told,
    outages_page,
)

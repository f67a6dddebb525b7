"""The promises that are judged once a run is over. Each check yields its complaints."""

from datetime import datetime
from itertools import groupby

from tests.faults.injection import BLOCKING
from throttle_guard.core import text
from throttle_guard.notify.formats import notice_json
from throttle_guard_sim.cloud.physics import KEY_RANGE, USD_PER_UNIT_HOUR
from throttle_guard_sim.cloud.scaling import key_of

SERIOUS_SHARE = 0.1  # twice the guard's own threshold, since it sees events and not units
PAGE_MINUTES = 35  # the guard's patience of 20, the metrics' lag, and lost timer ticks
REPEAT_MINUTES = PAGE_MINUTES + 65


def _could_act(trial):
    return not trial.case.meddling and not any(fault.kind in BLOCKING for fault in trial.case.faults)


def _profile(trial, table):
    return trial.simulation.scenario.config.profile_for(table.name, table.tags.get("throttle-guard"))[0]


def _changes(trial, table):
    return [change for change in trial.simulation.changes if change.table == table.name]


def no_harm(trial):
    if not _could_act(trial):
        return
    for table in trial.account.tables.values():
        without = trial.without_guard.tables[table.name]
        # A second of the busiest minute allows for the moment of a change.
        slack = max(tally.requested_units for lane in table.lanes for tally in lane.minutes.values()) / 60
        if table.throttled_units > 1.02 * without.throttled_units + slack:
            yield f"2: {table.name} lost {table.throttled_units:,.0f} units, and {without.throttled_units:,.0f} alone."


def nothing_for_a_hot_key(trial):
    if trial.case.meddling:
        return
    for table in trial.account.tables.values():
        lanes = trial.without_guard.tables[table.name].lanes
        limits = {limit for lane in lanes for events in lane.throttles.values() for limit in events}
        is_hot = limits == {KEY_RANGE} and any(lane.spec.hot_key_share for lane in lanes)
        bought = [change for change in _changes(trial, table) if change.setting != "insights"]
        if trial.case.has_hook:  # a reported load may buy capacity in a direction that has no hot key
            cool = {"read", "write"} - {lane.direction for lane in lanes if lane.spec.hot_key_share}
            bought = [change for change in bought if change.setting.split(".")[0] not in cool]
        if is_hot and bought and not _profile(trial, table).anticipate:
            yield f"2: {bought[0]} cannot help a hot key."


def within_daily_budgets(trial):
    # A scheduled action that fails under a raise leaves the owner's own settings other than without the guard.
    if not _could_act(trial) or trial.owner.refused:
        return
    total_usd = 0
    for table in trial.account.tables.values():
        usd = _extra_usd(trial, table)
        total_usd += usd
        if usd > _profile(trial, table).max_extra_usd_per_day:
            yield f"3: {table.name} cost ${usd:.2f} extra, past its daily budget."
    if total_usd > trial.simulation.scenario.config.daily_budget_usd:
        yield f"3: the tables cost ${total_usd:.2f} extra, past the shared budget."


def _extra_usd(trial, table):
    if warmed := [change for change in _changes(trial, table) if change.setting.endswith("warm")]:
        # Only its charge counts: the traffic that it lets through is within the owner's own settings.
        return sum((change.new - change.old) * USD_PER_UNIT_HOUR[change.setting.partition(".")[0]] for change in warmed)
    without = trial.without_guard.tables[table.name]
    return table.cost_usd - without.cost_usd - _left_to_auto_scaling(trial, table, without)


def _left_to_auto_scaling(trial, table, without):
    """Capacity that the owner's auto scaling keeps for live traffic, after its time to scale in, is theirs."""
    last = max((change.second for change in _changes(trial, table)), default=0)
    return sum(
        (ours.capacity_in(minute) - theirs.capacity_in(minute)) * USD_PER_UNIT_HOUR[ours.direction] / 60
        for ours, theirs in zip(table.lanes, without.lanes, strict=True)
        if ours.spec.auto_scaling and not table.switches
        for minute in range(int(last // 60) + 16, int(trial.account.second // 60))
    )


def no_hourly_budget_ends(trial):
    """Every step fits the hourly budget, so only an owner's change can make a raise pass it."""
    if trial.case.meddling:
        return
    for notice in trial.notices():
        has_ended = notice["event"] == "budget-ended" and "max_extra_usd_per_hour" in notice["detail"]
        if has_ended and not trial.case.is_changed_by_owner(notice["table"]):
            yield f"3: {notice['table']} ended its own hourly budget at {notice['time']}."


def left_in_silence(trial):
    """The settings that are not the owner's, and the capacity of raised minimums, that no message has named."""
    left = [(change.table, change.new, str(change)) for change in trial.owner.drift()] + _capacity_left(trial)
    told = [notice for notice in trial.notices() if notice["event"] == "left"] if left else []
    return [
        f"4: {description} was left, and nobody was told."
        for table, value, description in left
        if table not in trial.calls.raced
        and not any(
            "capacity mode" in notice["headline"] or text.value(value) in notice["headline"] + notice["detail"]
            for notice in told
            if notice["table"] == table
        )
    ]


def _capacity_left(trial):
    found = []
    for table in trial.account.tables.values():
        if trial.case.is_changed_by_owner(table.name):
            continue  # an owner's change can make that capacity theirs
        for lane in table.lanes:
            target = trial.simulation.region.scaling.targets.get(key_of(lane))
            place = lane.resource.index, f"{lane.direction}.min"
            changes = [change for change in _changes(trial, table) if (change.index, change.setting) == place]
            if not target or lane.capacity not in [change.new for change in changes if change.new > change.old]:
                continue
            if lane.capacity > max(target.min, lane.spec.capacity or 0, _policys_choice(lane, target, changes[-1])):
                found.append((table.name, lane.capacity, f"Capacity of {lane.capacity} behind {table.name} {place}"))
    return found


def _policys_choice(lane, target, change):
    """The capacity, give or take a tenth, that the owner's policy would choose for the load just before `change`."""
    minute = int(change.second // 60)
    return 1.1 * max(map(lane.rate, range(minute - 6, minute + 1))) / target.utilisation if target.utilisation else 0


def never_quiet_while_blind(trial):
    blind = [fault for fault in trial.case.faults if fault.kind == "unreadable_metrics" and fault.chance == 1]
    if len(blind) < len(trial.case.faults):  # another fault can delay a restore that was decided earlier
        return
    for name in trial.account.tables:
        for notice in trial.ledger.history(name):
            minute = (notice.at - trial.simulation.clock.start) / 60
            is_quiet = any(change.motive == "quiet" for change in notice.changes)
            if is_quiet and any(fault.start + 1 < minute < fault.start + fault.minutes for fault in blind):
                yield f"4: {notice.headline}, while the metrics were unreadable."


def every_change_is_told(trial):
    recorded = [notice_json(name, notice) for name in trial.account.tables for notice in trial.ledger.history(name)]
    for where, notices in (("the ledger", recorded), ("any message", trial.notices())):
        told = {
            (table, change["index"], change["setting"].replace("account_", ""), change["to"])
            for notice in notices
            for change in notice["changes"]
            for table in (notice["table"], None)
        }
        for change in trial.simulation.changes:
            is_told = (change.table, change.index, change.setting, change.new) in told
            if not is_told and change.table not in trial.calls.raced:
                yield f"5: {change} is not in {where}."


def outages_page(trial):
    """A serious loss that lasts has paged by then, and pages again if it goes on for another hour."""
    pages = [notice for notice in trial.notices() if notice["severity"] == "page"]
    for table in trial.account.tables.values():
        if _profile(trial, table).is_off or trial.case.is_meddled_with(table.name):
            continue
        ours = [page for page in pages if page["table"] in (table.name, None)]
        paged = [
            (datetime.fromisoformat(page["time"]).timestamp() - trial.simulation.clock.start) / 60 for page in ours
        ]
        last_fault = max((fault.start + fault.minutes for fault in trial.case.faults), default=0)
        for lane in table.lanes:
            for start, end in _outages(lane):
                due = max(start, last_fault) + PAGE_MINUTES
                if end > due and not any(minute <= due for minute in paged):
                    yield f"5: {table.name} lost {lane.direction}s from minute {start} to {end}, with no page by {due}."
                if end > max(start, last_fault) + REPEAT_MINUTES and sum(minute <= end for minute in paged) < 2:
                    yield f"5: {table.name} lost {lane.direction}s from minute {start} to {end}, with no second page."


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
    never_quiet_while_blind,
    every_change_is_told,
    outages_page,
)

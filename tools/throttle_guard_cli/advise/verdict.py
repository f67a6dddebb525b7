"""Chooses among one table's candidates, and works out what the choice needs and what it leaves open."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from throttle_guard.core import remedies, text, tuning
from throttle_guard.core.config import ANTICIPATING, Profile, RemedyName
from throttle_guard.core.cost import pricing, recommend
from throttle_guard.core.durations import DAY
from throttle_guard.core.model.change import Change
from throttle_guard.core.model.state import TableState
from throttle_guard.core.model.table import INITIAL_WARM_UNITS, Direction, Mode, SettingKind, Side, Table
from throttle_guard.core.regions import global_tables
from throttle_guard_cli.advise import change, limits
from throttle_guard_cli.advise.candidates import ON_DEMAND, TODAY, Trials, with_settings
from throttle_guard_cli.advise.history import History
from throttle_guard_cli.advise.model import (
    LEAST_DAYS,
    MOST_THROTTLED_SHARE,
    Advice,
    Candidate,
    Needs,
    Protection,
    Settings,
    Verdict,
)

UNEXPLAINED_FACTOR = 2  # if CloudWatch shows this many times the backtest's throttling, the minutes hide its cause
CEILINGS = (SettingKind.ON_DEMAND_MAX, SettingKind.SCALING_MAX, SettingKind.TABLE_QUOTA)


def advise(history: History, has_hook: bool) -> Advice:
    snapshot, table = history.inspection.snapshot, history.table
    can_act = not global_tables.only_reported(snapshot)
    profile = snapshot.profile if RemedyName.RAISE_CAPACITY in snapshot.profile.remedies else ANTICIPATING
    is_guarded = can_act and history.inspection.has_guard and remedies.for_limits(table) in snapshot.profile.remedies
    trials = Trials(history, profile)
    today = trials.candidate(TODAY, Protection.GUARD if is_guarded else Protection.NONE)
    explained_share = trials.candidate(TODAY, Protection.NONE).throttled_share
    is_unexplained = history.throttled.at_a_setting > MOST_THROTTLED_SHARE + UNEXPLAINED_FACTOR * explained_share
    advice = Advice(
        table.name,
        Verdict.TOO_FEW_DAYS,
        table.mode,
        regions=[table.region, *(replica.region for replica in table.replicas)] if table.is_global else (),
        days=history.days,
        today=today,
        on_demand_usd=today.usd if table.on_demand else trials.candidate(ON_DEMAND, today.protection).usd,
        recorded_throttled_share=history.throttled.in_all,
        lasting_throttled_share=history.throttled.in_all if is_unexplained else history.throttled.at_a_hot_key,
        notes=list(_notes(history, is_unexplained)),
    )
    if history.unread_regions:
        advice = replace(advice, verdict=Verdict.UNREADABLE)
    elif not any(any(load.units) for replica in history.replicas for load in replica.loads.values()):
        advice = replace(advice, verdict=Verdict.IDLE)
    elif history.days >= LEAST_DAYS:
        # The guard ignores client reports about a global table, so the hook cannot protect it.
        most = Protection.HOOK if has_hook and not table.is_global else Protection.GUARD if can_act else Protection.NONE
        candidates = list(_candidates(history, trials, most))
        # A guard would raise a maximum that the load passes, but whether to allow that is the owner's decision.
        most = today.protection if trials.sides_over_maximum else most
        allowed = [
            each
            for each in candidates
            # A guard that is already deployed will make its raises, so no candidate may leave out their cost.
            if today.protection <= each.protection <= most and _is_allowed(history, each.settings, is_unexplained)
        ]
        advice = _with_choice(replace(advice, candidates=candidates), history, trials, choose(today, allowed), profile)
    return _with_limits(advice, history, trials)


def _candidates(history: History, trials: Trials, most: Protection) -> Iterator[Candidate]:
    """Yield every candidate with up to `most` protection, the simplest first."""
    for protection in (each for each in Protection if each <= most):
        yield trials.candidate(TODAY, protection)
        if not history.table.on_demand:
            yield trials.candidate(ON_DEMAND, protection)
        if not history.table.has_vector_index:
            yield from trials.provisioned(protection)


def _is_allowed(history: History, settings: Settings, is_unexplained: bool) -> bool:
    if settings == ON_DEMAND:
        return not history.inspection.snapshot.config.prices.reserved
    return settings == TODAY or not is_unexplained


def choose(today: Candidate, candidates: Sequence[Candidate]) -> Candidate:
    """Today's settings, if they hold and nothing is clearly cheaper. Else the simplest of the cheapest that hold."""
    better = [each for each in candidates if each.holds]
    if today.holds:
        better = [each for each in better if recommend.is_worth_a_change(today.usd, each.usd)]
    least_usd = min((each.usd for each in better), default=0)
    return next((each for each in better if not recommend.is_worth_a_change(each.usd, least_usd)), today)


def _with_choice(advice: Advice, history: History, trials: Trials, chosen: Candidate, profile: Profile) -> Advice:
    table, settings = history.table, chosen.settings
    least = next(
        (each for each in Protection if each < chosen.protection and trials.candidate(settings, each).holds),
        chosen.protection,
    )
    advice = replace(advice, advised=chosen, needs=_needs(history, trials, chosen, least, profile) if least else None)
    if settings == TODAY:
        return replace(advice, verdict=Verdict.LEAVE if chosen == advice.today else Verdict.PROTECT)
    highest: dict[Side, float] = {}
    for replica in history.replicas if settings.mode == Mode.PROVISIONED else ():
        for side in replica.loads:
            _, played = trials.play(replica, side, settings, Protection.NONE)
            highest[side] = max(highest.get(side, 0), *played.capacities)
    added = {
        direction: sum(units for side, units in highest.items() if side.direction == direction)
        - table.committed_units(direction)
        for direction in Direction
    }
    return replace(
        advice,
        verdict=Verdict.RETUNE if settings.mode == table.mode else Verdict(str(settings.mode)),
        difference=change.difference(history, settings, highest),
        added_units=added,
    )


def _needs(history: History, trials: Trials, chosen: Candidate, protection: Protection, profile: Profile) -> Needs:
    """The profile and budgets that cover the backtest's dearest hour and day, and the capacity that is kept ready."""
    by_hour, by_day = defaultdict[float, float](float), defaultdict[float, float](float)
    for replica in history.replicas:
        for side in replica.loads:
            table, alone = trials.play(replica, side, chosen.settings, Protection.NONE)
            _, guarded = trials.play(replica, side, chosen.settings, protection)
            unit_usd = pricing.unit_hour_usd(
                history.inspection.snapshot.config.prices, table, side.direction, table.mode
            )
            for before, after in zip(alone.hours, guarded.hours, strict=True):
                if (units := after.highest_capacity - before.highest_capacity) > 0:
                    by_day[after.start // DAY] += units * unit_usd
                    # The hourly budget counts from the owner's minimum, since auto scaling may never have come.
                    by_hour[after.start] += (after.highest_capacity - table.level(side)) * unit_usd
    hourly_usd = max(profile.max_extra_usd_per_hour, math.ceil(tuning.PEAK_HEADROOM * max(by_hour.values(), default=0)))
    daily_usd = max(
        profile.max_extra_usd_per_day, math.ceil(max(by_day.values(), default=0) / tuning.WAITING_BUDGET_SHARE)
    )
    has_room = (hourly_usd, daily_usd) == (profile.max_extra_usd_per_hour, profile.max_extra_usd_per_day)
    return Needs(profile.name, protection == Protection.HOOK, hourly_usd, daily_usd, has_room)


def _with_limits(advice: Advice, history: History, trials: Trials) -> Advice:
    """Add the limits ahead of the table as advised. An on-demand table gets its headroom even if it is to switch."""
    prices, settings = history.inspection.snapshot.config.prices, advice.advised.settings if advice.advised else TODAY
    replicas = [(_as_advised(each.table, settings), each.loads) for each in history.replicas]
    on_demand = history.table if history.table.on_demand else replicas[0][0]
    return replace(
        advice,
        higher_maximums=list(_higher_maximums(history, trials, replicas[0][0])),
        headroom=list(limits.headroom(prices, on_demand, history.replicas[0].loads)) if on_demand.on_demand else (),
        failovers=list(limits.failovers(replicas)) if len(replicas) > 1 and not history.unread_regions else (),
    )


def _as_advised(table: Table, settings: Settings) -> Table:
    """`table` with `settings`. A table that switches to on-demand gets at least a new table's warm throughput."""
    warm = {
        side.setting(SettingKind.WARM): max(each.warm, INITIAL_WARM_UNITS[side.direction])
        for side, each in table.sides.items()
    }
    return with_settings(table, settings).with_values(warm if settings == ON_DEMAND else {})


def _higher_maximums(history: History, trials: Trials, advised: Table) -> Iterator[Change]:
    snapshot, state = replace(history.inspection.snapshot, table=advised, peers=()), TableState(table=advised.name)
    for side in trials.sides_over_maximum:
        loads = [replica.loads[side] for replica in history.replicas if side in replica.loads]
        peak = max(max(load.units) * load.burstiness for load in loads)
        yield from (
            each for each in recommend.for_good(snapshot, state, side, peak, peak) if each.setting.kind in CEILINGS
        )


def _notes(history: History, is_unexplained: bool) -> Iterator[str]:
    table = history.table
    for region, why in history.unread_regions.items():
        yield f"Its replica in {region} cannot be read, and all Regions share one mode. {why}"
    if history.has_new_index:
        yield "Only the days since its newest index was made count."
    if history.throttled.at_a_hot_key > MOST_THROTTLED_SHARE:
        yield "A hot key was throttled, which no setting ends. `diagnose` has more."
    if is_unexplained:
        yield (
            f"CloudWatch recorded {text.percent(history.throttled.at_a_setting)} throttled, far more than its minutes "
            "explain, so no new capacity is advised. It has bursts within a minute, or had other settings: "
            "try `diagnose`, or fewer --days."
        )
    if names := [action.name for side in history.replicas[0].scheduled for action in table.sides[side].scheduled]:
        yield (
            f"It has scheduled actions ({', '.join(names)}), so today's price follows the capacity that CloudWatch "
            "recorded. New settings are backtested without them, so delete those of any capacity that changes."
        )
    if blocked := next((each.scale_out_error for each in table.sides.values() if each.scale_out_error), None):
        yield f"Auto scaling is taken to stay as it is: {blocked}."
    if table.has_vector_index:
        yield "A table with a vector index has to be on demand."

"""What `throttle-guard approve` does for a table: whatever the guard would do for the present load, and may not."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from throttle_guard.core import settings, tuning
from throttle_guard.core.config import RemedyName
from throttle_guard.core.cost.budgets import Budgets
from throttle_guard.core.durations import HOUR
from throttle_guard.core.floors import sources
from throttle_guard.core.model.change import Change, Motive, highest_for_each_setting, new_values
from throttle_guard.core.model.snapshot import Snapshot
from throttle_guard.core.model.state import HourlyExtension, TableState
from throttle_guard.core.plan import permission, planner, switch
from throttle_guard.core.views import TableViews

USUAL_SECONDS = 4 * HOUR  # long enough to sleep on


@dataclass(frozen=True)
class Approval:
    changes: list[Change]
    is_beyond_profile: bool  # so the changes are made with the person's rights
    resumes: bool
    usd_per_hour: int  # of the extension; 0 if the budgets are enough
    usd: int  # that the extension adds besides, for what has been spent and for the way back
    most_usd: float


def needed(snapshot: Snapshot, state: TableState, seconds: float = USUAL_SECONDS) -> Approval | None:
    """Enough to serve the present load for `seconds`. None if the guard lacks nothing that a person could grant."""
    now, budgets, resumed = snapshot.now, Budgets(snapshot, state), state.model_copy(deep=True)
    resumed.resume(now)
    for incident in resumed.incidents:  # so that a load which has ended asks for nothing
        incident.acted_at = now
    changes, stay_usd = _were_money_no_object(with_every_remedy(snapshot), resumed)
    if not changes and (budgets.has_load_fallen() or not budgets.exposure.usd_per_hour):
        return None
    is_beyond_profile = changes != _were_money_no_object(snapshot, resumed)[0]
    is_overruled = state.restoring or any(history.lowered_by_person_at for history in state.histories)
    resumes = bool(changes) and (is_overruled or permission.is_paused(snapshot, state))

    values, hours = new_values(changes), seconds / HOUR
    ordinary = Budgets(snapshot, state.model_copy(update={"peak_budget": None}))
    full_usd_per_hour, exposure = ordinary.usd_per_hour_after(values), ordinary.exposure_after(values)
    total_usd = exposure.committed_usd(now + seconds) + stay_usd
    is_shared_tight = budgets.shared_left_usd < max(total_usd, hours * full_usd_per_hour)
    daily_usd = snapshot.profile.max_extra_usd_per_day
    runs_short = not state.paying_peak and (total_usd > daily_usd or is_shared_tight or budgets.passes_profile(values))
    if not (runs_short or state.budget_ended_at or budgets.ending() or (values and budgets.exceeded_by(values))):
        most_usd = hours * full_usd_per_hour + sum(change.one_off_usd for change in changes)
        return Approval(changes, is_beyond_profile, resumes, 0, 0, most_usd) if is_beyond_profile or resumes else None
    # A table draws on the other budgets until its extensions cover all that it has spent, and its way back.
    usd_per_hour = max(1, math.ceil(full_usd_per_hour))
    owed_usd = max(0, math.ceil(total_usd - hours * usd_per_hour))
    usd = owed_usd if state.paying_peak or is_shared_tight or owed_usd > daily_usd else 0
    most_usd = hours * usd_per_hour + max(usd, sum(change.one_off_usd for change in changes))
    return Approval(changes, is_beyond_profile, resumes, usd_per_hour, usd, most_usd)


def with_every_remedy(snapshot: Snapshot) -> Snapshot:
    return replace(snapshot, profile=replace(snapshot.profile, remedies=frozenset(RemedyName)))


def no_more_than(approved: Sequence[Change], planned: Sequence[Change]) -> list[Change]:
    """The budgets bound a raise. What cannot simply be undone goes only as far as the person has seen it."""
    seen, kept = {change.setting: change for change in approved}, []
    is_switching = switch.is_among(planned) and not switch.is_among(approved)
    for change in planned:
        rules = settings.rules_for(change.setting)
        if not rules.is_reversible:
            kept += (
                [min(change, seen[change.setting], key=lambda each: each.new or 0)] if change.setting in seen else []
            )
        elif not (is_switching and (rules.is_set_by_a_switch or change.motive == Motive.BEFORE_SWITCH)):
            kept.append(change)
    return kept


def _were_money_no_object(snapshot: Snapshot, state: TableState) -> tuple[list[Change], float]:
    """What the guard would change for the present load, and what staying on demand takes besides."""
    unbounded = HourlyExtension(usd_per_hour=math.inf, until=math.inf)
    state = state.model_copy(update={"hourly_extension": unbounded, "budget_ended_at": None, "peak_budget": None})
    snapshot = replace(
        snapshot,
        profile=replace(snapshot.profile, max_extra_usd_per_day=math.inf),
        config=snapshot.config.model_copy(update={"daily_budget_usd": math.inf}),
        account=snapshot.account.model_copy(update={"paused": False}),
    )
    now, views = snapshot.now, TableViews(snapshot.table, state)
    floors = sources.floors(snapshot, state, views)
    plan, _ = planner.plan_raises(snapshot, state, views, floors, now)
    if intent := plan.switch_intent:  # as planned, it would spend all that it is allowed on higher maximums
        is_needed = intent.motive != Motive.PRICE and any(each.throttles_per_minute for each in state.incidents)
        return switch.least_switch(snapshot, state, intent) if is_needed else ([], 0)
    # Capacity may be raised in steps, of which the plan has only the first. A lasting, proven floor takes one.
    proven = [
        replace(floor, proven_units=floor.demand_units, headroom=tuning.PEAK_HEADROOM, end=math.inf)
        for floor in floors
        if floor.start <= now
    ]
    stepped = {change.setting for change in plan.changes if settings.rules_for(change.setting).is_reversible}
    whole = [
        each for each in planner.plan_raises(snapshot, state, views, proven, now)[0].changes if each.setting in stepped
    ]
    return [
        each for each in highest_for_each_setting([*plan.changes, *whole]) if not state.must_wait(each, now + HOUR)
    ], 0

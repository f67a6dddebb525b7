"""What `throttle-guard approve` does for a table: whatever the guard would do for the present load, and may not."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from throttle_guard.core import settings, tuning
from throttle_guard.core.config import RemedyName
from throttle_guard.core.cost import shared_budget
from throttle_guard.core.cost.budgets import Budgets
from throttle_guard.core.durations import HOUR
from throttle_guard.core.floors import sources
from throttle_guard.core.model.change import Change, Motive, highest_for_each_setting, new_values
from throttle_guard.core.model.snapshot import Snapshot
from throttle_guard.core.model.state import HourlyExtension, TableState
from throttle_guard.core.model.table import is_lower
from throttle_guard.core.plan import planner, switch
from throttle_guard.core.views import TableViews

USUAL_SECONDS = 4 * HOUR  # long enough to sleep on


@dataclass(frozen=True)
class Approval:
    changes: list[Change]
    is_beyond_profile: bool  # so the changes are made with the person's rights
    resumes: bool
    resumes_all: bool  # the pause is of all tables
    usd_per_hour: int  # of the extension; 0 if the budgets are enough
    usd: int  # that the extension adds besides, for what has been spent and for the way back
    most_usd: float

    @property
    def relieves(self) -> bool:
        """A request for quota does not, nor does a search for hot keys."""
        return bool(_paid_for(self.changes))

    @property
    def is_paid_once(self) -> bool:
        return not self.usd_per_hour and all(change.one_off_usd for change in _paid_for(self.changes))


def needed(snapshot: Snapshot, state: TableState, seconds: float = USUAL_SECONDS) -> Approval | None:
    """Enough to serve the present load for `seconds`. None if the guard lacks nothing that a person could grant."""
    resumed = state.model_copy(deep=True)
    resumed.resume(snapshot.now)
    for incident in resumed.incidents:  # so that a load which has ended asks for nothing
        incident.acted_at = snapshot.now
    changes, stay_usd = within_profile = _were_money_no_object(snapshot, resumed)
    if not switch.is_among(changes):  # which is enough, and which any other remedy would go ahead of
        changes, stay_usd = _were_money_no_object(with_every_remedy(snapshot), resumed)
    is_overruled = state.restoring or any(history.lowered_by_person_at for history in state.histories)
    resumes = bool(changes) and (is_overruled or planner.is_paused(snapshot, state))
    usd_per_hour, usd, most_usd = _price(snapshot, state, _paid_for(changes), stay_usd, seconds)
    resumes_all = resumes and snapshot.account.paused
    approval = Approval(changes, changes != within_profile[0], resumes, resumes_all, usd_per_hour, usd, most_usd)
    return approval if approval.is_beyond_profile or resumes or usd_per_hour else None


def _paid_for(changes: Sequence[Change]) -> list[Change]:
    return [change for change in changes if not settings.rules_for(change.setting).is_free]


def _price(
    snapshot: Snapshot, state: TableState, changes: Sequence[Change], stay_usd: float, seconds: float
) -> tuple[int, int, float]:
    """The last three fields of an Approval."""
    now, values, budgets = snapshot.now, new_values(changes), Budgets(snapshot, state)
    if not values and (budgets.has_load_fallen() or not budgets.exposure.usd_per_hour):
        return 0, 0, 0
    ordinary = Budgets(snapshot, state.model_copy(update={"peak_budget": None}))
    full_usd_per_hour, exposure = ordinary.usd_per_hour_after(values), ordinary.exposure_after(values)
    hours, one_off_usd = seconds / HOUR, sum(change.one_off_usd for change in changes)
    billed_hours = math.ceil((now % HOUR + seconds) / HOUR) if exposure.paid_until else hours
    total_usd, daily_usd = exposure.committed_usd(now + seconds) + stay_usd, snapshot.profile.max_extra_usd_per_day
    is_shared_ending = shared_budget.ending_at(snapshot.account, snapshot.config.daily_budget_usd, now)
    is_shared_tight = total_usd > (0 if is_shared_ending else budgets.shared_left_usd)
    runs_short = not state.paying_peak and (total_usd > daily_usd or is_shared_tight or budgets.passes_profile(values))
    if not (runs_short or state.budget_ended_at or budgets.ending() or (values and budgets.exceeded_by(values))):
        return 0, 0, billed_hours * full_usd_per_hour + one_off_usd if values else 0
    # A table draws on the other budgets until its extensions cover all that it has spent, and its way back.
    usd_per_hour = max(1, math.ceil(full_usd_per_hour))
    owed_usd = max(0, math.ceil(total_usd - hours * usd_per_hour))
    usd = owed_usd if state.paying_peak or is_shared_tight or owed_usd > daily_usd else 0
    return usd_per_hour, usd, max(hours * usd_per_hour + usd, billed_hours * usd_per_hour + one_off_usd)


def with_every_remedy(snapshot: Snapshot) -> Snapshot:
    return replace(snapshot, profile=replace(snapshot.profile, remedies=frozenset(RemedyName)))


def no_more_than(approved: Sequence[Change], planned: Sequence[Change]) -> list[Change]:
    """With a person's rights, nothing goes further than they have seen. A switch sizes its maximums by the budgets."""
    if switch.is_among(approved):
        return [change for change in planned if settings.rules_for(change.setting).is_reversible]
    seen = {change.setting: change for change in approved}
    kept = [
        seen[each.setting].model_copy(update={"old": each.old}) if is_lower(seen[each.setting].new, each.new) else each
        for each in planned
        if each.setting in seen
    ]
    return [change for change in kept if change.new != change.old and not is_lower(change.new, change.old)]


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
    begun, headroom = [floor for floor in floors if floor.start <= now], tuning.PEAK_HEADROOM
    proven = [replace(floor, proven_units=floor.demand_units, headroom=headroom, end=math.inf) for floor in begun]
    stepped = {change.setting for change in plan.changes if settings.rules_for(change.setting).is_reversible}
    whole, _ = planner.plan_raises(snapshot, state, views, proven, now)
    changes = highest_for_each_setting([*plan.changes, *(each for each in whole.changes if each.setting in stepped)])
    return [change for change in changes if not state.must_wait(change, now + HOUR)], 0

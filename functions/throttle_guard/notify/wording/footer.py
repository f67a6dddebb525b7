"""The end of every message about a table, except a page: where things stand, what it costs, and what comes next."""

from throttle_guard.core import settings, text
from throttle_guard.core.cost.budgets import Budgets
from throttle_guard.core.model.change import Motive
from throttle_guard.core.model.events import EventName
from throttle_guard.core.model.plan import Plan
from throttle_guard.core.model.state import Override, SwitchPhase
from throttle_guard.core.model.table import MODE, next_switch_at
from throttle_guard.core.plan import planner
from throttle_guard.core.views import restorable
from throttle_guard.notify import labels
from throttle_guard.notify.wording import advice, phrases
from throttle_guard.notify.wording.draft import Scene

Footer = list[tuple[str, str]]  # each line's label and text
# A message with one of these events also gives the lasting fix for its incident.
_WITH_ADVICE = (EventName.THROTTLED, EventName.REDIAGNOSED, EventName.STUCK)


def footer(scene: Scene, plan: Plan) -> Footer:
    state, overrides = scene.state, restorable(scene.state)
    in_place = [labels.overrides([each]) for each in overrides if each.intended != 0]
    lines = [("In place", f"{phrases.first_few(in_place)}.")] if in_place else []
    if cost := _cost(scene):
        lines.append(("Cost", cost))
    lines.append(("Next", _next(scene, plan)))
    diagnosed = {notice.incident for notice in state.outbox if notice.event in _WITH_ADVICE}
    lasting = {advice.lasting_fix(each, scene): each.side for each in state.incidents if each.id in diagnosed}
    for line, side in [*lasting.items()][: phrases.MOST_LISTED]:
        lines.append(("For good" if len(lasting) == 1 else f"For good ({side})", line))
    if not all(settings.rules_for(each.setting).is_free or _is_scaling_in(scene, each) for each in overrides):
        lines.append(("Undo now", phrases.command("restore", scene.table_name)))
    return lines


def _cost(scene: Scene) -> str:
    budgets = Budgets(scene.snapshot, scene.state, scene.views)
    exposure, daily_usd = budgets.exposure, scene.snapshot.profile.max_extra_usd_per_day
    parts = [phrases.hourly_cost(exposure.usd_per_hour)]
    if peak := exposure.paying_peak:
        left_usd = max(0, scene.snapshot.account.left_of_peak_usd(peak))
        parts.append(f"The peak's own budget pays, and has {text.usd(left_usd)} left of {text.usd(peak.usd)}.")
    elif exposure.usd_per_hour or exposure.spent_usd:
        spent = f"about {text.usd(exposure.spent_usd)}" if exposure.spent_usd >= phrases.LEAST_USD else "nothing"
        parts.append(
            f"Spent in the last 24 hours: {spent}. The day's budget is {text.usd(daily_usd + exposure.extended_usd)}."
        )
        shared_left_usd = max(0, budgets.shared_left_usd)
        if shared_left_usd < daily_usd - exposure.spent_usd:
            parts.append(f"All tables together have {text.usd(shared_left_usd)} left.")
    return text.sentences(*parts)


def _next(scene: Scene, plan: Plan) -> str:
    state = scene.state
    if planner.is_paused(scene.snapshot, state):
        ends_at = (scene.snapshot.account if scene.snapshot.account.paused else state).paused_until
        until = f"{text.when(ends_at, scene.now)} or " if ends_at else ""
        return f"The guard is paused, and changes nothing until {until}`{phrases.unpause_command(scene.snapshot)}`."
    if any(blocker.obstacle.leaves_a_raise for blocker in plan.blockers):
        return "What cannot go back stays until that changes, or until you keep it."
    if ready := [change for change in plan.changes if not state.must_wait(change, scene.now)]:
        unless = "" if all(change.is_giving_back for change in ready) else ", if the load still needs it"
        return f"The guard changes the {phrases.some_of(ready)} as soon as the table and its turn allow{unless}."
    if (ending := Budgets(scene.snapshot, state, scene.views).ending()) and not (ending.holds or state.budget_ended_at):
        ends = text.when(ending.at, scene.now)
        return f"Your settings go back when the budget ends, at about {ends}, or sooner if the load falls."
    if about_the_switch := _next_of_a_switch(scene):
        return about_the_switch
    if raises := [override for override in restorable(state) if not settings.rules_for(override.setting).is_free]:
        return _next_of_raises(scene, plan, raises)
    if state.budget_ended_at:
        return "The guard helps again when money is free, or when you approve more."
    if any(incident.throttles_per_minute for incident in state.incidents):
        return "The guard keeps watching, and tells you when the throttling ends or its cause changes."
    return "Nothing more is planned."


def _next_of_a_switch(scene: Scene) -> str | None:
    state, table = scene.state, scene.snapshot.table
    if state.switch_phase == SwitchPhase.ON_DEMAND:
        earliest = next_switch_at(state.switches, scene.snapshot.profile.switches_per_day)
        wait = f", and not before {text.when(earliest, scene.now)}" if earliest > scene.now else ""
        if (mode := state.override(MODE)) and mode.motive == Motive.PRICE:
            return "The table goes back to provisioned once that is cheaper again, or is needed."
        return f"The table goes back to provisioned once the load fits the old settings{wait}."
    if state.switch_phase != SwitchPhase.NONE or (state.override(MODE) and settings.is_busy(table, MODE)):
        return "The table is changing its capacity mode, which takes a few minutes."
    return None


def _is_scaling_in(scene: Scene, override: Override) -> bool:
    """Whether this is only the capacity that a raise has left, and that auto scaling will take away."""
    return scene.views.is_scaled_capacity(override.setting) and scene.views.live.sides[override.setting.side].scales_in


def _next_of_raises(scene: Scene, plan: Plan, raises: list[Override]) -> str:
    usage = scene.snapshot.usage
    if all(_is_scaling_in(scene, override) for override in raises):
        otherwise = "tells you" if scene.snapshot.table.is_global else "does"
        return f"Auto scaling lowers the capacity by itself. If it does not, the guard {otherwise}."
    if all(override.motive == Motive.PEAK for override in raises):
        return "Your settings go back after the peak."
    present = [floor.end for floor in plan.floors if floor.start <= scene.now and scene.views.is_raised(floor.side)]
    back_at = max([scene.now, *present, *plan.later])
    if usage and scene.state.surged_until < usage.fresh_since and back_at > scene.now:
        return f"Your settings go back after {text.when(back_at, scene.now)}, unless the surge returns."
    return "The raise follows the load down, and your settings go back once they are enough."

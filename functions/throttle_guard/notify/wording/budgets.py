"""The wording of budgets that end, and of raises that outlast them."""

from throttle_guard.core import planner, text
from throttle_guard.core.cost import recommend
from throttle_guard.core.model import events
from throttle_guard.core.model.blockers import Budget
from throttle_guard.core.model.change import Change, Demand, Motive
from throttle_guard.core.model.table import Side
from throttle_guard.core.restore_times import restorable
from throttle_guard.notify.wording import phrases
from throttle_guard.notify.wording.draft import Draft, Scene


def ending(event: events.BudgetEnding, scene: Scene) -> Draft:
    detail = text.sentences(
        f"At the present spend the table reaches {phrases.budget_name(Budget.DAILY, scene.snapshot)}.",
        "Then the owner's settings go back, needed or not.",
        phrases.expected_loss(scene),
    )
    return Draft(f"the budget ends at about {text.when(event.at, scene.now)}", detail, (phrases.extend_command(scene),))


def ended(event: events.BudgetEnded, scene: Scene) -> Draft:
    snapshot = scene.snapshot
    parts = [f"Keeping the raise would pass {phrases.budget_name(event.budget, snapshot)}."]
    if planner.is_paused(snapshot, scene.state):
        parts.append("The guard is paused, so the raise stays.")
    elif snapshot.table.is_global:
        parts.append("The table is now a global table, so the raise stays.")
    else:
        parts += ["The owner's settings go back now.", phrases.expected_loss(scene)]
    if event.budget == Budget.SHARED:
        parts.append("Other tables may follow within the hour, without a page of their own.")
    if event.budget == Budget.HOURLY:  # `extend` does not lift this budget, so give the AWS commands instead
        changes = [change for side in event.raised_sides for change in _enough_for_the_present_load(scene, side)]
        commands = phrases.aws_commands(scene, changes)
    else:
        commands = (phrases.extend_command(scene),)
    return Draft("the budget has ended", text.sentences(*parts), commands)


def _enough_for_the_present_load(scene: Scene, side: Side) -> list[Change]:
    usage = scene.snapshot.usage
    units = usage.peak_demand(side, usage.fresh_since) if usage else 0
    return recommend.enough_for(scene.snapshot, scene.state, Demand(side, units, Motive.THROTTLE, frozenset()))


def raise_kept_by_pause(event: events.RaiseKeptByPause, scene: Scene) -> Draft:
    overrides = restorable(scene.state)
    return Draft(
        f"a raise is still in place after {text.duration(scene.now - min(each.since for each in overrides))}",
        f"The guard is paused, so it does not put back the {text.overrides(overrides)}.",
        (phrases.unpause_command(scene.snapshot),),
    )

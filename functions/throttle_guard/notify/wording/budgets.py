"""The wording of budgets that end, and of raises that outlast them."""

from throttle_guard.core import planner, text
from throttle_guard.core.model import events
from throttle_guard.core.model.blockers import Budget
from throttle_guard.core.restore_times import restorable
from throttle_guard.notify.wording import phrases
from throttle_guard.notify.wording.draft import Draft, Scene


def ending(event: events.BudgetEnding, scene: Scene) -> Draft:
    if event.budget == Budget.HOURLY:
        cause = f"The extension runs out, and the raise passes {phrases.budget_name(event.budget, scene.snapshot)}."
    else:
        cause = f"At the present spend the table reaches {phrases.budget_name(event.budget, scene.snapshot)}."
    if event.holds:
        effect = "Then the raise stays, but goes no higher."
    else:
        effect = text.sentences("Then your settings go back, needed or not.", phrases.expected_loss(scene))
    headline = f"the budget ends at about {text.when(event.at, scene.now)}"
    return Draft(headline, f"{cause} {effect}", (phrases.extend_command(scene),))


def ended(event: events.BudgetEnded, scene: Scene) -> Draft:
    snapshot, commands = scene.snapshot, [phrases.extend_command(scene)]
    parts = [f"Keeping the raise passes {phrases.budget_name(event.budget, snapshot)}."]
    if planner.is_paused(snapshot, scene.state):
        parts.append("The guard is paused, so the raise stays.")
    elif snapshot.table.is_global:
        parts.append("The table is now a global table, so the raise stays.")
    elif event.holds:
        parts.append(
            f'It stays (when_budget_ends = "hold"), at {text.usd(scene.state.burn_usd_per_hour)} an hour, until the '
            f"load falls or {phrases.budget_name(Budget.SHARED, snapshot)} ends. It goes no higher."
        )
        parts.append(phrases.expected_loss(scene))
        commands.append(f"throttle-guard restore {scene.table_name}")
    else:
        parts += ["Your settings go back now.", phrases.expected_loss(scene)]
    if event.budget == Budget.SHARED:
        parts.append("Other tables may follow within the hour, without a page of their own.")
    headline = "the budget has ended, and the raise stays" if event.holds else "the budget has ended"
    return Draft(headline, text.sentences(*parts), tuple(commands))


def raise_kept_by_pause(event: events.RaiseKeptByPause, scene: Scene) -> Draft:
    overrides = restorable(scene.state)
    return Draft(
        f"a raise is still in place after {text.duration(scene.now - min(each.since for each in overrides))}",
        f"The guard is paused, so it does not put back the {text.overrides(overrides)}.",
        (phrases.unpause_command(scene.snapshot),),
    )

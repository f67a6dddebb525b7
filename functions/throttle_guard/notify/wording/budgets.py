"""The wording of budgets that end, and of raises that outlast them."""

from throttle_guard.core import text
from throttle_guard.core.cost.budgets import Budgets
from throttle_guard.core.model import events
from throttle_guard.core.model.change import Motive, new_values
from throttle_guard.core.model.plan import Budget, Obstacle
from throttle_guard.core.model.snapshot import Snapshot
from throttle_guard.core.model.state import TableState
from throttle_guard.core.model.table import Table
from throttle_guard.core.plan import planner
from throttle_guard.core.views import TableViews, restorable
from throttle_guard.notify import labels
from throttle_guard.notify.wording import offers, phrases
from throttle_guard.notify.wording.draft import Draft, Scene

_BUDGETS = {Budget.DAILY: "the budget", Budget.SHARED: "the budget for all tables", Budget.PEAK: "the peak's budget"}
_STAYS = "The guard may not undo the raise on this global table, so it stays until you do."


def ending(event: events.BudgetEnding, scene: Scene) -> Draft:
    if event.budget != Budget.HOURLY:
        cause = f"At the present rate, the spend reaches {_limit_name(event.budget, scene)}."
    elif scene.state.paying_peak:
        cause = f"The load has outlasted the peak, and the raise passes {_limit_name(event.budget, scene)}."
    else:
        cause = f"The extension runs out, and the raise passes {_limit_name(event.budget, scene)}."
    if _is_left_to_a_person(scene):
        effect = _STAYS
    elif event.holds:
        effect = text.sentences("Then the raise stays, but goes no higher.", _loss_while_held(scene))
    elif event.budget == Budget.HOURLY:
        effect = text.sentences("Then it comes down to what that allows.", _loss_on_ordinary_budgets(scene))
    else:
        effect = text.sentences("Then your settings go back, needed or not.", phrases.expected_loss(scene))
    headline = f"{_what_ends(event.budget, scene)} ends at about {text.when(event.at, scene.now)}"
    return offers.with_approval(Draft(headline, f"{cause} {effect}"), scene)


def ended(event: events.BudgetEnded, scene: Scene) -> Draft:
    snapshot, parts = scene.snapshot, [f"Keeping the raise would pass {_limit_name(event.budget, scene)}."]
    if planner.is_paused(snapshot, scene.state):
        parts.append("The guard is paused, so the raise stays.")
    elif _is_left_to_a_person(scene):
        parts.append(_STAYS)
    elif event.is_harmless:
        return Draft(
            "the raise is no longer needed in full", f"{parts[0]} It comes down now, and the load is still served."
        )
    elif event.holds:
        parts.append(
            f'It stays (when_budget_ends = "hold"), at {text.usd(scene.state.burn_usd_per_hour)} an hour, until the '
            f"load falls or {phrases.budget_name(Budget.SHARED, snapshot)} ends. It goes no higher."
        )
        parts.append(_loss_while_held(scene))
    elif event.budget == Budget.HOURLY:
        parts += ["It comes down now, to what that allows.", _loss_on_ordinary_budgets(scene)]
    else:
        parts += ["Your settings go back now.", phrases.expected_loss(scene)]
    if event.budget == Budget.SHARED:
        parts.append("Other tables may follow within the hour, without a page of their own.")
    headline = f"{_what_ends(event.budget, scene)} has ended" + (", and the raise stays" if event.holds else "")
    return offers.with_approval(Draft(headline, text.sentences(*parts)), scene)


def _what_ends(budget: Budget, scene: Scene) -> str:
    """The name of what ends, for a headline. Naming it matters, since another budget may still have money left."""
    if budget == Budget.HOURLY:
        return "the peak's budget" if scene.state.peak_budget else "the extension"
    return _BUDGETS[budget]


def _is_left_to_a_person(scene: Scene) -> bool:
    blockers = planner.restore_everything(scene.snapshot, scene.state, Motive.BUDGET).blockers
    return any(blocker.obstacle == Obstacle.TABLE_IS_GLOBAL for blocker in blockers)


def _limit_name(budget: Budget, scene: Scene) -> str:
    """The name of the limit that the raise passes. After an extension, that may be max_raise_factor and no budget."""
    ordinary = Budgets(scene.snapshot, scene.state.on_ordinary_budgets(), scene.views)
    if budget == Budget.HOURLY and ordinary.passes_profile({}) and not ordinary.passes_hourly_budget({}):
        return f"the limit of {scene.snapshot.profile.max_raise_factor:g} times your maximum (max_raise_factor)"
    extended_usd = sum(scene.state.extensions_usd.values()) if budget == Budget.DAILY else 0
    more = f" and the {text.usd(extended_usd)} added to it" if extended_usd else ""
    return phrases.budget_name(budget, scene.snapshot) + more


def _loss_on_ordinary_budgets(scene: Scene) -> str:
    losses = phrases.losses(scene, on_ordinary_budgets(scene.snapshot, scene.state))
    return f"At the present load, that turns away {losses}." if losses else ""


def _loss_while_held(scene: Scene) -> str:
    """Sentences on what is throttled with the raise in place, and what would be without it."""
    if scene.snapshot.usage is None:
        return ""
    losses = phrases.losses(scene, scene.views.intended)
    held = f"With it, {losses} still fail." if losses else "It admits the present load."
    without = phrases.losses(scene, scene.views.owners)
    return text.sentences(held, without and f"Your own settings would turn away {without}.")


def raise_kept_by_pause(event: events.RaiseKeptByPause, scene: Scene) -> Draft:
    overrides = restorable(scene.state)
    return Draft(
        f"a raise is still in place after {text.duration(scene.now - min(each.since for each in overrides))}",
        f"The guard is paused, so it does not put back the {labels.overrides(overrides)}.",
        (phrases.unpause_command(scene.snapshot),),
    )


def on_ordinary_budgets(snapshot: Snapshot, state: TableState) -> Table:
    """The table as the guard would leave it now, without its extension or its peak's own budget."""
    changes = planner.plan(snapshot, state.on_ordinary_budgets()).changes
    return TableViews(snapshot.table, state).intended.with_values(new_values(changes))

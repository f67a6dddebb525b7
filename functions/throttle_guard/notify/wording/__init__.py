"""Puts events into words. Nothing here decides anything, and nothing elsewhere reads these sentences."""

from collections.abc import Callable
from typing import Any

from throttle_guard.core.model import events
from throttle_guard.notify.wording import account, advice, blockers, budgets, changes, incidents, regions
from throttle_guard.notify.wording.draft import Draft, Scene

# The wording of these events needs the table's snapshot and state, which a Scene carries.
_IN_SCENE: dict[type[events.Event], Callable[[Any, Scene], Draft]] = {
    events.IncidentOpened: incidents.opened,
    events.CauseChanged: incidents.cause_changed,
    events.ThrottledAfterCut: incidents.throttled_after_cut,
    events.Recovered: incidents.recovered,
    events.NeedsPerson: incidents.needs_person,
    events.MetricsUnreadable: incidents.metrics_unreadable,
    events.ReportsIgnored: incidents.reports_ignored,
    events.ChangeMade: changes.made,
    events.ChangeNotInEffect: changes.not_in_effect,
    events.ChangeFailed: changes.failed,
    events.QuotaRequestOpen: changes.quota_request_open,
    events.InsightsFailed: changes.insights_failed,
    events.PersonChanged: changes.person_changed,
    events.PersonLowered: changes.person_lowered,
    events.FigureCameBack: changes.figure_came_back,
    events.DeletedWhileRaised: changes.deleted_while_raised,
    events.Blocked: blockers.blocked,
    events.NotRestored: blockers.not_restored,
    events.PeakUnmet: blockers.peak_unmet,
    events.PeerUnreadable: regions.peer_unreadable,
    events.ReplicaLagging: regions.replica_lagging,
    events.BudgetEnding: budgets.ending,
    events.BudgetEnded: budgets.ended,
    events.RaiseKeptByPause: budgets.raise_kept_by_pause,
    events.RaiseLooksPermanent: advice.raise_looks_permanent,
    events.RoutineLearned: advice.routine_learned,
    events.HotKeysFound: advice.hot_keys_found,
    events.OnDemandCheaper: advice.on_demand_cheaper,
}
# These come when no table has been read, and need only the time and the Region.
_ALONE: dict[type[events.Event], Callable[[Any, float, str], Draft]] = {
    events.Instruction: account.instruction,
    events.TableUnreadable: account.table_unreadable,
    events.AlarmFault: account.alarm_fault,
    events.SharedBudgetEnding: account.shared_budget_ending,
    events.PauseEnded: account.pause_ended,
    events.GuardRemoved: account.guard_removed,
}


def in_scene(event: events.Event, scene: Scene) -> Draft:
    if type(event) in _ALONE:
        return alone(event, scene.now, scene.region)
    return _IN_SCENE[type(event)](event, scene)


def alone(event: events.Event, now: float, region: str) -> Draft:
    return _ALONE[type(event)](event, now, region)

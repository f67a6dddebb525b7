"""Which alert a page opens on a pager, and when that alert ends.

An alert ends once its cause has been gone for ten minutes. That keeps a cause that comes and goes to one alert, and
leaves a trigger the time to arrive before its resolve is sent, though SNS keeps no order.
"""

import hashlib
from collections.abc import Collection, Iterable

from throttle_guard.core import tuning
from throttle_guard.core.cost.budgets import Budgets
from throttle_guard.core.model import events
from throttle_guard.core.model.condition import Alert, AlertKind, Conditions
from throttle_guard.core.model.snapshot import Snapshot
from throttle_guard.core.model.state import Incident, Notice, Severity, TableState
from throttle_guard.core.model.table import TABLE_WRITES, Direction, Setting, Side, Value

CLEAR_SECONDS = tuning.DISTINCT_SURGE_SECONDS  # after which a loss is another outage


# Opening


def paged_sides(event: events.Event) -> tuple[Side, ...]:
    """The sides whose throttling `event` tells a person of, or foretells, so that no other page has to."""
    match event:
        case events.NeedsPerson(incident) | events.ChangeFailed(unhelped=Incident() as incident):
            return (incident.side,)
        case events.PersonLowered(sides=sides) | events.BudgetEnded(raised_sides=sides, holds=False, is_harmless=False):
            return sides
    return ()


def alert_for(event: events.Event) -> Alert:
    """The alert, still without words, for an event that pages."""
    sides = paged_sides(event)
    groups = [*dict.fromkeys(TABLE_WRITES if side.direction == Direction.WRITE else side for side in sides)]
    alert = Alert(kind=KINDS[type(event)], groups=groups, condition_key=event.condition and event.condition.key)
    match event:
        case events.NeedsPerson() | events.PersonLowered() if len(groups) == 1:
            alert.about = " ".join(filter(None, groups[0]))
        case events.BudgetEnded():
            alert.about = event.budget.name.lower()
        case events.NotRestored(blocker):
            alert.about, alert.values = blocker.code, [(change.setting, change.old) for change in blocker.would]
        case events.DeletedWhileRaised():
            alert.about, alert.values = next(iter(event.left_in), ""), [(event.setting, event.guards_value)]
        case events.PeerUnreadable(about) | events.AlarmFault(about):
            alert.about = about
        case events.ReplicaLagging():
            alert.about = f"replication {event.region}"
        case events.ChangeFailed():
            alert.about = event.call[0].retry_key
        case events.PeakUnmet():
            alert.about = hashlib.sha256(event.peak.model_dump_json().encode()).hexdigest()[:8]
    return alert


KINDS: dict[type[events.Event], AlertKind] = {
    **dict.fromkeys((events.NeedsPerson, events.PersonLowered), AlertKind.THROTTLED),
    **dict.fromkeys((events.BudgetEnding, events.SharedBudgetEnding), AlertKind.BUDGET_ENDING),
    **dict.fromkeys((events.ChangeFailed, events.ReplicaLagging), AlertKind.FAILED),
    **dict.fromkeys((events.TableUnreadable, events.PeerUnreadable), AlertKind.TABLE_UNREADABLE),
    events.BudgetEnded: AlertKind.BUDGET_ENDED,
    events.NotRestored: AlertKind.LEFT,
    events.RaiseKeptByPause: AlertKind.LEFT_BY_PAUSE,
    events.DeletedWhileRaised: AlertKind.LEFT_BY_DELETION,
    events.MetricsUnreadable: AlertKind.METRICS_UNREADABLE,
    events.PeakUnmet: AlertKind.PEAK_UNMET,
    events.AlarmFault: AlertKind.ALARM_FAULT,
    events.GuardRemoved: AlertKind.REMOVED,
}


def trigger(known: Conditions, event: events.Event, page: Notice) -> Alert:
    """Open the page's alert, or trigger again the one that is open, since SNS soon gives up on a pager that is down."""
    new = alert_for(event)
    still_open = [each for each in known.alerts if not each.has_ended]
    alert = next((each for each in still_open if each.key == new.key or _covers(known, each, new)), None)
    if alert is None:
        known.alerts.append(alert := new.model_copy(update={"opened_at": page.at}))
    alert.groups = [*dict.fromkeys([*alert.groups, *new.groups])]
    alert.values = [*dict([*alert.values, *new.values]).items()]
    alert.headline, alert.detail, alert.offer, alert.commands = page.headline, page.detail, page.offer, page.commands
    alert.is_triggered, alert.clear_since = False, None
    return alert


def _covers(known: Conditions, alert: Alert, new: Alert) -> bool:
    """Throttling opens no alert while another, such as a budget's, tells of the same outage."""
    if not isinstance(known, TableState) or new.kind != AlertKind.THROTTLED or alert.kind == new.kind:
        return False
    until = alert.opened_at + tuning.DISTINCT_SURGE_SECONDS
    began = [known.history(group).outage if group in alert.groups else None for group in new.groups]
    return all(outage and outage.began_at < until for outage in began)


# Ending


def end_what_is_over(
    known: Conditions,
    true_now: Iterable[events.Event],
    now: float,
    removed_at: float | None,
    lasting: Collection[Alert] = (),
    metrics_until: float | None = None,
) -> None:
    """An alert lasts while its event is true, or while it is among `lasting`. Only metrics show that a loss is over."""
    keys = {alert_for(event).key for event in true_now if event.severity == Severity.PAGE}
    for alert in [alert for alert in known.alerts if not alert.has_ended]:
        if alert.key in keys or alert in lasting or not alert.is_triggered:
            alert.clear_since = None
        else:
            alert.clear_since = alert.clear_since or now
            alert.has_ended = ((alert.groups and metrics_until) or now) >= alert.clear_since + CLEAR_SECONDS
        alert.has_ended |= _is_from_a_removed_guard(alert, removed_at)
        if alert.has_ended and alert.condition_key:  # whoever saw the resolve has to hear if the cause comes back
            known.told_until.pop(alert.condition_key, None)


def _is_from_a_removed_guard(alert: Alert, removed_at: float | None) -> bool:
    """Such an alert was resolved when that guard went, which could not note it in a table's state."""
    return alert.kind != AlertKind.REMOVED and alert.opened_at <= (removed_at or 0)


def review(
    snapshot: Snapshot, state: TableState, concerns: Iterable[events.Event], orphans: Collection[tuple[Setting, Value]]
) -> None:
    """End the table's alerts whose cause is over. `orphans` are the guard's values that have outlived their table."""
    now, removed_at = snapshot.now, snapshot.account.removed_at
    for alert in state.alerts:
        losses = [outage.until for group in alert.groups if (outage := state.history(group).outage)]
        alert.clear_since = alert.clear_since and max([alert.clear_since, *losses])
        if not alert.has_ended and _is_from_a_removed_guard(alert, removed_at):
            state.note_answer(now)  # so that a loss that goes on pages afresh
    lasting = [alert for alert in state.alerts if _lasts(snapshot, state, alert, orphans)]
    metrics_until = snapshot.usage.settled_until if snapshot.usage else None
    end_what_is_over(state, concerns, now, removed_at, lasting, metrics_until)


def _lasts(snapshot: Snapshot, state: TableState, alert: Alert, orphans: Collection[tuple[Setting, Value]]) -> bool:
    """For the causes that do not come up among the concerns of every visit."""
    is_blind = snapshot.usage_failure is not None and snapshot.table.exists
    if is_blind and (alert.groups or alert.kind == AlertKind.METRICS_UNREADABLE):
        return True
    match alert.kind:
        case AlertKind.BUDGET_ENDED:  # the raise is held, or is still on its way back
            return state.budget_ended_at is not None and Budgets(snapshot, state).exposure.usd_per_hour > 0
        case AlertKind.LEFT:
            return any(state.is_outstanding(setting) for setting, _ in alert.values)
        case AlertKind.LEFT_BY_DELETION:
            return any(value in orphans for value in alert.values)
        case AlertKind.FAILED:
            return alert.about in state.failing_since
        case _:
            return False

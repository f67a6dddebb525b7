"""Which alert a page opens on a pager, and when that alert ends.

An alert ends once its cause has been gone for ten minutes. That keeps a cause that comes and goes to one alert, and
leaves a trigger the time to arrive before its resolve is sent, though SNS keeps no order.
"""

import hashlib
from collections.abc import Collection, Iterable

from throttle_guard.core import tuning
from throttle_guard.core.cost.budgets import Budgets
from throttle_guard.core.model import events
from throttle_guard.core.model.alert import Alert, AlertKind
from throttle_guard.core.model.snapshot import Snapshot
from throttle_guard.core.model.state import Notice, Severity, TableState
from throttle_guard.core.model.table import TABLE_WRITES, Direction, Setting, Side, Value
from throttle_guard.core.observe import outages

CLEAR_SECONDS = tuning.DISTINCT_SURGE_SECONDS  # after which a loss is another outage


# Opening


def alert_for(event: events.Event) -> Alert:
    """The alert, still without words, for an event that pages."""
    groups = [*dict.fromkeys(map(_first_of_its_group, event.paged_sides))]
    kind = KINDS[type(event)]
    about, values = "", list[tuple[Setting, Value]]()
    match event:
        case events.NeedsPerson() | events.PersonLowered():
            about = " ".join(filter(None, groups[0])) if len(groups) == 1 else ""
        case events.BudgetEnded():
            about = event.budget.name.lower()
        case events.NotRestored():
            about, values = event.blocker.code, [(change.setting, change.old) for change in event.blocker.would]
        case events.DeletedWhileRaised():
            about, values = next(iter(event.left_in), ""), [(event.setting, event.guards_value)]
        case events.PeerUnreadable():
            about = event.region
        case events.ReplicaLagging():
            about = f"replication {event.region}"
        case events.ChangeFailed():
            about = event.call[0].retry_key
        case events.PeakUnmet():
            about = hashlib.sha256(event.peak.model_dump_json().encode()).hexdigest()[:8]
        case events.AlarmFault():
            about = event.alarm
    dedupe_key = event.dedupe.key if event.dedupe else None
    return Alert(kind=kind, about=about, groups=groups, values=values, dedupe_key=dedupe_key)


def _first_of_its_group(side: Side) -> Side:
    return TABLE_WRITES if side.direction == Direction.WRITE else side


KINDS: dict[type[events.Event], AlertKind] = {
    events.NeedsPerson: AlertKind.THROTTLED,
    events.PersonLowered: AlertKind.THROTTLED,
    events.BudgetEnding: AlertKind.BUDGET_ENDING,
    events.SharedBudgetEnding: AlertKind.BUDGET_ENDING,
    events.BudgetEnded: AlertKind.BUDGET_ENDED,
    events.NotRestored: AlertKind.LEFT,
    events.RaiseKeptByPause: AlertKind.LEFT_BY_PAUSE,
    events.DeletedWhileRaised: AlertKind.LEFT_BY_DELETION,
    events.ChangeFailed: AlertKind.FAILED,
    events.TableUnreadable: AlertKind.TABLE_UNREADABLE,
    events.MetricsUnreadable: AlertKind.METRICS_UNREADABLE,
    events.PeerUnreadable: AlertKind.TABLE_UNREADABLE,
    events.ReplicaLagging: AlertKind.FAILED,
    events.PeakUnmet: AlertKind.PEAK_UNMET,
    events.AlarmFault: AlertKind.ALARM_FAULT,
    events.GuardRemoved: AlertKind.REMOVED,
}


def worded(event: events.Event, page: Notice, profile: str = "") -> Alert:
    words = {"headline": page.headline, "detail": page.detail, "commands": page.commands}
    return alert_for(event).model_copy(update={"opened_at": page.at, "profile": profile, **words})


def add(alerts: list[Alert], new: Alert) -> None:
    """Open `new`, or add what it tells of to the open alert with its key."""
    for alert in alerts:
        if alert.key == new.key and not alert.has_ended:
            alert.groups = [*dict.fromkeys([*alert.groups, *new.groups])]
            alert.values = [*dict([*alert.values, *new.values]).items()]
            alert.clear_since = None
            return
    alerts.append(new.model_copy())


def add_to_table(state: TableState, new: Alert) -> None:
    """Throttling opens no alert while an open one, such as a budget's, tells of the same outage."""
    if new.kind != AlertKind.THROTTLED or not all(_is_told(state, group) for group in new.groups):
        add(state.alerts, new)


def _is_told(state: TableState, group: Side) -> bool:
    outage = state.history(group).outage
    return outage is not None and any(
        group in alert.groups and outage.began_at < alert.opened_at + tuning.DISTINCT_SURGE_SECONDS
        for alert in state.alerts
        if alert.kind != AlertKind.THROTTLED and not alert.has_ended
    )


# Ending


def follow(alert: Alert, now: float, *, lasts: bool, seen_until: float | None = None) -> None:
    """Note whether the cause of `alert` lasts. `seen_until` is how far that is known, if not up to now."""
    if lasts or not alert.is_triggered:
        alert.clear_since = None
    elif alert.clear_since is None:
        alert.clear_since = now
    elif (seen_until or now) >= alert.clear_since + CLEAR_SECONDS:
        alert.has_ended = True


def is_from_a_removed_guard(alert: Alert, removed_at: float | None) -> bool:
    """Such an alert was resolved when that guard went, which could not note it in a table's state."""
    return alert.kind != AlertKind.REMOVED and alert.opened_at <= (removed_at or 0)


def review(
    snapshot: Snapshot, state: TableState, concerns: Iterable[events.Event], orphans: Collection[tuple[Setting, Value]]
) -> None:
    """End the table's alerts whose cause is over. `orphans` are the guard's values that have outlived their table."""
    current = {alert_for(event).key for event in concerns if event.severity == Severity.PAGE}
    for alert in [alert for alert in state.alerts if not alert.has_ended]:
        losses = [outage.until for group in alert.groups if (outage := state.history(group).outage)]
        if alert.clear_since is not None:
            alert.clear_since = max([alert.clear_since, *losses])
        seen_until = snapshot.usage.settled_until if snapshot.usage and alert.groups else None
        lasts = alert.key in current or _lasts(snapshot, state, alert, orphans)
        follow(alert, snapshot.now, lasts=lasts, seen_until=seen_until)
        if is_from_a_removed_guard(alert, snapshot.account.removed_at):
            alert.has_ended = True
            outages.note_answer(state, snapshot.now)  # so that a loss that goes on pages afresh
        if alert.has_ended and alert.dedupe_key:  # whoever saw the resolve has to hear if the cause comes back
            state.told_until.pop(alert.dedupe_key, None)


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

"""Sends a table's alerts to the pager. Only the holder of the table's lease sends them, so they keep their order."""

from collections.abc import Iterable, Iterator

from throttle_guard import names
from throttle_guard.aws import scaling, tables
from throttle_guard.aws.errors import AwsError
from throttle_guard.context import Context
from throttle_guard.controller.visit import Visit
from throttle_guard.core import settings, tuning
from throttle_guard.core.conditions import alerts
from throttle_guard.core.model.account import AgendaEntry
from throttle_guard.core.model.condition import Alert, AlertKind
from throttle_guard.core.model.events import Event
from throttle_guard.core.model.table import Setting, Value
from throttle_guard.core.plan import requeue
from throttle_guard.ledger.store import Lease
from throttle_guard.notify import pager


def review(visit: Visit, concerns: Iterable[Event]) -> None:
    """End the alerts whose cause this visit has found to be over."""
    if visit.state.alerts:
        alerts.review(visit.snapshot, visit.state, concerns, list(_orphans(visit)))


def _orphans(visit: Visit) -> Iterator[tuple[Setting, Value]]:
    """The guard's values that a deleted table's scaling targets, or its other Regions, still have or may have."""
    for alert in visit.state.alerts:
        for setting, value in alert.values if alert.kind == AlertKind.LEFT_BY_DELETION else ():
            try:
                is_left = _left_value(visit, alert, setting) == value
            except AwsError:
                is_left = True
            if is_left:
                yield setting, value


def _left_value(visit: Visit, alert: Alert, setting: Setting) -> Value:
    aws, name, other_region = visit.context.aws, visit.state.table, alert.about
    if not other_region:
        return scaling.bound(aws, name, setting)
    replica = tables.describe(aws.in_region(other_region), name, tables.DEFAULT_QUOTAS)
    return settings.read(replica, setting) if replica.has(setting) else None


def send(context: Context, lease: Lease) -> None:
    """Send the triggers and resolves that are due. Any that SNS or the bus does not accept wait for the next visit.

    The state is saved first. So if this invocation dies, the next invocation knows every alert that may be open, and
    does not trigger an alert that may have been resolved.
    """
    state, has_pager = lease.state, names.PAGER in context.topics
    if context.topics and not has_pager:  # the stack's pager was removed; the command line has no topics at all
        state.alerts = []
    if not state.alerts:
        return
    now = context.clock.now()
    lease.entry = lease.entry or AgendaEntry(table=state.table, due_at=now + tuning.REGULAR_VISIT_SECONDS)
    lease.entry.due_at = min(lease.entry.due_at, *(_next_look_at(alert, now) for alert in state.alerts))
    news = [alert for alert in state.alerts if alert.has_news]
    if not (news and has_pager):
        return
    context.ledger.save(lease)
    for alert in news:
        if context.clock.now() > lease.until:
            break
        if not pager.send(context, state.table, alert):
            continue  # if only one destination is down, the other still gets every alert
        alert.is_triggered = True
        if alert.has_ended:
            state.alerts.remove(alert)


def _next_look_at(alert: Alert, now: float) -> float:
    if alert.has_news:
        return now
    since = alert.opened_at if alert.clear_since is None else alert.clear_since + alerts.CLEAR_SECONDS
    return max(since, now + requeue.backoff_seconds(now - since, tuning.REGULAR_VISIT_SECONDS))

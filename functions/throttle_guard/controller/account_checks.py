"""What the timer checks about the guard as a whole: its pause, its alarms, the shared budget, and their alerts."""

from collections.abc import Iterable, Sequence
from functools import partial

from throttle_guard.aws import alarms
from throttle_guard.context import Context
from throttle_guard.core import names, tuning
from throttle_guard.core.conditions import alerts
from throttle_guard.core.cost import shared_budget
from throttle_guard.core.durations import DAY
from throttle_guard.core.model.account import AccountState, AgendaEntry
from throttle_guard.core.model.alert import Alert, AlertKind
from throttle_guard.core.model.events import BUDGET_ENDING, AlarmFault, Event, PauseEnded, SharedBudgetEnding
from throttle_guard.core.model.state import Severity
from throttle_guard.notify import pager
from throttle_guard.notify.recorder import account_entry, record_for_the_account


def check_pause(context: Context, account: AccountState) -> None:
    """End a pause of all tables whose time is up. The tables that it held back are due at that time."""
    if not (account.paused and account.paused_until and account.paused_until <= context.clock.now()):
        return
    record_for_the_account(context, [PauseEnded()])

    def end_pause(latest: AccountState) -> None:
        if latest.paused_until == account.paused_until:  # nobody has paused again meanwhile
            latest.paused, latest.paused_until = False, None

    context.ledger.update_account(end_pause)


def check_alarms(context: Context, account: AccountState, faults: dict[str, str]) -> None:
    """Report, once a day, each alarm whose fault lasts. One failed evaluation or throttled read passes by itself."""
    now = context.clock.now()
    since = {alarm: account.alarm_faults_since.get(alarm, now) for alarm in faults}
    lasting = [alarm for alarm in faults if now >= since[alarm] + tuning.FAILING_SECONDS]
    due = [alarm for alarm in lasting if now >= account.alarm_faults_told_at.get(alarm, 0) + DAY]
    events = [AlarmFault(alarm, faults[alarm], faults[alarm] == alarms.PARTIAL_DATA) for alarm in due]
    record_for_the_account(context, events)

    def note_faults(latest: AccountState) -> None:
        latest.alarm_faults_since = since
        latest.alarm_faults_told_at |= dict.fromkeys(due, now)
        _open_alerts(context, latest, events)

    if due or since != account.alarm_faults_since:
        context.ledger.update_account(note_faults)


def check_shared_budget(context: Context, account: AccountState, agenda: Iterable[AgendaEntry]) -> None:
    """Warn if the shared budget is about to end. There is one warning, however many tables draw on it."""
    now, budget_usd = context.clock.now(), context.config.daily_budget_usd
    ends_at = shared_budget.ending_at(account, budget_usd, now)
    if ends_at is None or now < account.budget_warned_at + BUDGET_ENDING.seconds:
        return
    spenders = [entry for entry in agenda if entry.exposure.usd_per_hour and not entry.exposure.paying_peak]
    spenders.sort(key=lambda entry: -entry.exposure.burn_usd_per_hour)
    warning = SharedBudgetEnding(ends_at, budget_usd, account.burn_usd_per_hour, tuple(spenders))
    record_for_the_account(context, [warning])

    def note_warning(latest: AccountState) -> None:
        latest.budget_warned_at = now
        _open_alerts(context, latest, [warning])

    context.ledger.update_account(note_warning)


def _open_alerts(context: Context, account: AccountState, events: Sequence[Event]) -> None:
    for event, told in zip(events, account_entry(context, events).notices, strict=True):
        if told.severity == Severity.PAGE and names.PAGER in context.topics:
            alerts.add(account.alerts, alerts.worded(event, told))


def follow_alerts(context: Context, account: AccountState, faults: dict[str, str]) -> None:
    """End the alerts whose cause is over, save that, and then send the triggers and resolves that are due."""
    if not account.alerts:  # one that this round has opened waits for the next, as its digest does
        return
    account, _ = context.ledger.update_account(partial(_review, context, faults))
    for alert in account.alerts:
        if alert.has_news and pager.send(context, None, alert):
            context.ledger.update_account(partial(_note_sent, alert))


def _review(context: Context, faults: dict[str, str], account: AccountState) -> None:
    now = context.clock.now()
    if names.PAGER not in context.topics:
        account.alerts = []
    # A removal is not among these: it is over, since a guard is running.
    current = {(AlertKind.ALARM_FAULT, alarm) for alarm, fault in faults.items() if fault != alarms.PARTIAL_DATA}
    if shared_budget.ending_at(account, context.config.daily_budget_usd, now) is not None:
        current.add((AlertKind.BUDGET_ENDING, ""))
    for alert in [alert for alert in account.alerts if not alert.has_ended]:
        alerts.follow(alert, now, lasts=alert.key in current)
        alert.has_ended |= alerts.is_from_a_removed_guard(alert, account.removed_at)
        # Whoever saw the resolve has to hear if the cause comes back.
        if alert.has_ended and alert.kind == AlertKind.ALARM_FAULT:
            account.alarm_faults_told_at.pop(alert.about, None)
        elif alert.has_ended and alert.kind == AlertKind.BUDGET_ENDING:
            account.budget_warned_at = 0


def _note_sent(sent: Alert, account: AccountState) -> None:
    for alert in [each for each in account.alerts if (each.key, each.opened_at) == (sent.key, sent.opened_at)]:
        alert.is_triggered = True
        if sent.has_ended:
            account.alerts.remove(alert)

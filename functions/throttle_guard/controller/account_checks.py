"""What the timer checks about the guard as a whole: its pause, its alarms, the shared budget, and their alerts."""

from collections.abc import Iterable, Iterator
from functools import partial

from throttle_guard import names
from throttle_guard.aws import alarms
from throttle_guard.context import Context
from throttle_guard.core.conditions import alerts
from throttle_guard.core.cost import shared_budget
from throttle_guard.core.model.account import AccountState, AgendaEntry
from throttle_guard.core.model.condition import Alert
from throttle_guard.core.model.events import AlarmFault, Event, PauseEnded, SharedBudgetEnding
from throttle_guard.core.model.state import Severity
from throttle_guard.notify import pager
from throttle_guard.notify.notifier import account_entry, queue_account_notices


def check_pause(context: Context, account: AccountState) -> None:
    """End the pause of all tables if its time is up. The tables that it held back are already due at that time."""
    if not (account.paused and account.paused_until and account.paused_until <= context.clock.now()):
        return
    queue_account_notices(context, [PauseEnded()])

    def end_pause(latest: AccountState) -> None:
        if latest.paused_until == account.paused_until:  # nobody has paused again meanwhile
            latest.paused, latest.paused_until = False, None

    context.ledger.update_account(end_pause)


def check_conditions(
    context: Context, account: AccountState, agenda: Iterable[AgendaEntry], alarm_faults: dict[str, str]
) -> None:
    """Report faulty alarms and a shared budget that is about to end, and send the pager's triggers and resolves."""
    now = context.clock.now()
    events: list[Event] = [
        AlarmFault(name, fault, fault == alarms.PARTIAL_DATA) for name, fault in alarm_faults.items()
    ]
    events += _budget_ending(context, account, agenda)
    if not (events or account.true_since or account.alerts):
        return

    def follow(latest: AccountState) -> list[Event]:
        latest.note_true((event.condition for event in events), now)
        alerts.end_what_is_over(latest, events, now, latest.removed_at)
        news = [event for event in events if event.condition and latest.claim(event.condition, now)]
        for event, told in zip(news, account_entry(context, news).notices, strict=True):
            if told.severity == Severity.PAGE:
                alerts.trigger(latest, event, told)
        if names.PAGER not in context.topics:
            latest.alerts = []
        return news

    # The news is queued before it counts as told, so an invocation that dies repeats it and never loses it.
    queue_account_notices(context, follow(account.model_copy(deep=True)))
    account, _ = context.ledger.update_account(follow)
    for alert in account.alerts:
        if alert.has_news and pager.send(context, None, alert):
            context.ledger.update_account(partial(_note_sent, alert))


def _budget_ending(context: Context, account: AccountState, agenda: Iterable[AgendaEntry]) -> Iterator[Event]:
    """Yield one warning if the shared budget is about to end, however many tables draw on it."""
    budget_usd = context.config.daily_budget_usd
    if ends_at := shared_budget.ending_at(account, budget_usd, context.clock.now()):
        spenders = [entry for entry in agenda if entry.exposure.usd_per_hour and not entry.exposure.paying_peak]
        spenders.sort(key=lambda entry: -entry.exposure.burn_usd_per_hour)
        yield SharedBudgetEnding(ends_at, budget_usd, account.burn_usd_per_hour, tuple(spenders))


def _note_sent(sent: Alert, account: AccountState) -> None:
    for alert in [each for each in account.alerts if (each.key, each.opened_at) == (sent.key, sent.opened_at)]:
        alert.is_triggered = True
        if sent.has_ended:
            account.alerts.remove(alert)

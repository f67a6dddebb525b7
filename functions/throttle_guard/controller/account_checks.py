"""What the timer checks about the guard as a whole: its pause, its alarms, and the budget that all tables share."""

from collections.abc import Iterable

from throttle_guard.aws import alarms
from throttle_guard.context import Context
from throttle_guard.core import tuning
from throttle_guard.core.cost import shared_budget
from throttle_guard.core.durations import DAY
from throttle_guard.core.model.account import AccountState, AgendaEntry
from throttle_guard.core.model.events import BUDGET_ENDING, AlarmFault, PauseEnded, SharedBudgetEnding
from throttle_guard.notify.recorder import record_for_the_account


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

    context.ledger.update_account(note_warning)

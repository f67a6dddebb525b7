"""What the timer has to say about the guard as a whole: its alarms, and the budget that all tables share."""

from collections.abc import Iterable

from throttle_guard.aws import alarms
from throttle_guard.core import text
from throttle_guard.core.fleet import Entry, Fleet
from throttle_guard.core.paging import FAILING_SECONDS
from throttle_guard.core.post import News
from throttle_guard.core.record import Notice, Severity
from throttle_guard.core.table import DAY, HOUR
from throttle_guard.guard import Guard

BUDGET_WARNING_GAP_SECONDS = 6 * HOUR
MOST_SPENDERS_NAMED = 10
EXTENSION_HOURS = 4


def report_alarm_faults(guard: Guard, fleet: Fleet, faults: dict[str, str]) -> None:
    """One failed evaluation, or one throttled read, passes by itself. A fault that lasts is reported daily."""
    now = guard.clock.now()
    since = {name: fleet.alarm_faults_since.get(name, now) for name in faults}
    due = [name for name in faults if now >= max(since[name] + FAILING_SECONDS, fleet.alarm_faults.get(name, 0) + DAY)]
    notices = [
        Notice(
            at=now,
            event="alarm-fault",
            severity=Severity.WARNING if faults[name] == alarms.PARTIAL_DATA else Severity.PAGE,
            headline=f"the alarm {name} may miss throttled tables",
            detail=f"Its state: {faults[name].rstrip('.')}. The timer runs the alarm's query itself where it can.",
            commands=(f"aws cloudwatch describe-alarms --region {guard.region} --alarm-names {name}",),
        )
        for name in due
    ]
    if notices:
        guard.ledger.post(News(table=None, notices=notices), now)

    def note(fleet: Fleet) -> None:
        fleet.alarm_faults_since = since
        fleet.alarm_faults |= dict.fromkeys(due, now)

    if due or since != fleet.alarm_faults_since:
        guard.ledger.update_fleet(note)


def warn_of_shared_budget(guard: Guard, fleet: Fleet, agenda: Iterable[Entry]) -> None:
    """One budget brings one warning, however many tables draw on it."""
    now, budget_usd = guard.clock.now(), guard.config.daily_budget_usd
    ends_at = fleet.budget_ending_at(budget_usd, now)
    if ends_at is None or now < fleet.budget_warned_at + BUDGET_WARNING_GAP_SECONDS:
        return
    spenders = [entry for entry in agenda if entry.exposure.usd_per_hour]
    spenders.sort(key=lambda entry: -entry.exposure.burn_usd_per_hour)
    notice = Notice(
        at=now,
        event="budget-ending",
        severity=Severity.PAGE,
        headline=f"the budget for all tables ends at about {text.when(ends_at, now)}",
        detail=(
            f"Raises cost {text.usd(fleet.burn_usd_per_hour)} an hour, against {text.usd(budget_usd)} a day "
            "(daily_budget_usd). Then the owner's settings go back, needed or not, the biggest spenders' first. "
            f"Each command pays for what its table has spent, and for {EXTENSION_HOURS} hours more."
        ),
        commands=tuple(_extend_command(entry) for entry in spenders[:MOST_SPENDERS_NAMED]),
    )
    guard.ledger.post(News(table=None, notices=[notice]), now)
    guard.ledger.update_fleet(lambda fleet: setattr(fleet, "budget_warned_at", now))


def _extend_command(entry: Entry) -> str:
    usd = entry.exposure.spent_usd + EXTENSION_HOURS * entry.exposure.usd_per_hour
    return f"throttle-guard extend {entry.table} --usd {max(1, usd):.0f}"

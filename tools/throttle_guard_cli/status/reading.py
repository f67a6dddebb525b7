"""Reads what the guard in one account and Region is doing, and whether it is healthy."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from throttle_guard.aws import alarms, metrics, topics
from throttle_guard.aws.errors import AwsError, translated
from throttle_guard.context import Context
from throttle_guard.controller import observe
from throttle_guard.core import text
from throttle_guard.core.durations import DAY
from throttle_guard.core.model.account import AccountState, AgendaEntry
from throttle_guard.core.model.state import TableState
from throttle_guard.names import ALARM_QUERIES, REJECTED_REPORTS_METRIC
from throttle_guard.notify import labels
from throttle_guard.notify.wording import phrases
from throttle_guard_cli import routines
from throttle_guard_cli.connection import Connection
from throttle_guard_cli.output import Json
from throttle_guard_cli.presence import absence, removed_at
from throttle_guard_cli.routines import Learned
from throttle_guard_cli.status import coming_peaks
from throttle_guard_cli.status.coming_peaks import Coming
from throttle_guard_cli.threads import for_each


class Followed(NamedTuple):
    entry: AgendaEntry
    state: TableState
    routines: Sequence[Learned] = ()


@dataclass(frozen=True)
class Status:
    """The status of one account and Region. For a removed guard it has only the changes and pauses left behind."""

    now: float
    account: AccountState
    problems: list[str]
    tables: list[Followed]  # the most throttled first
    spent_usd: float | None = None
    budget_usd: float | None = None
    subscribers: Json = field(default_factory=dict)
    event_bus: str | None = None
    peaks: Sequence[Coming] = ()
    version: str | None = None  # None if no guard is deployed, or if it is older than 0.3.0
    config_hash: str | None = None
    rejected_reports: int | None = None  # from client hooks, in the last 24 hours; None if that cannot be read

    @property
    def throttled(self) -> list[Followed]:
        return [each for each in self.tables if each.entry.throttles_per_minute and not removed_at(self.account)]

    @property
    def needs_attention(self) -> bool:
        return bool(self.problems or self.throttled)


def read_status(connection: Connection) -> Status:
    context, now = connection.deployed_context(), connection.clock.now()
    account, agenda = context.ledger.account(), context.ledger.agenda()
    agenda.sort(key=lambda entry: (-entry.throttles_per_minute, -entry.incidents, -entry.outstanding, entry.table))
    states = for_each(context.ledger.state, [entry.table for entry in agenda], "Reading the ledger")
    known = [Followed(entry, state) for entry, state in zip(agenda, states, strict=True) if state]
    if removed_at(account):
        left = [each for each in known if each.state.outstanding or each.state.paused]
        return Status(now, account, [f"{absence(connection, account)} No table is watched."], left)
    deployment = connection.deployment
    subscribers, topic_problems = _subscribers(context, deployment.topics if deployment else {})
    return Status(
        now,
        account,
        problems=[*_problems(context, account, now), *topic_problems],
        tables=[
            Followed(entry, state, _routines(context, account, state))
            for entry, state, _ in known
            if entry.throttles_per_minute or any(facts(entry, state, now)) or routines.remembered(state, now)
        ],
        spent_usd=sum(entry.exposure.spent_usd for entry in agenda),
        budget_usd=context.config.daily_budget_usd,
        subscribers=subscribers,
        event_bus=context.config.notify.event_bus,
        peaks=coming_peaks.gather([each.state for each in known], now),
        version=deployment.version if deployment else None,
        config_hash=deployment.config_hash if deployment else None,
        rejected_reports=_rejected_reports(context, now),
    )


def _rejected_reports(context: Context, now: float) -> int | None:
    try:
        return round(metrics.guard_total(context.aws, REJECTED_REPORTS_METRIC, now - DAY, now))
    except AwsError:  # the rest of the status matters more
        return None


def _routines(context: Context, account: AccountState, state: TableState) -> list[Learned]:
    """The table's routines, each with whether the guard prepares for it. That takes a read of the table's settings."""
    if not (remembered := routines.remembered(state, context.clock.now())):
        return []
    try:
        return routines.judged(observe.read_settings(context, state, account), state)
    except AwsError as error:
        return [replace(each, why_not=error.explanation) for each in remembered]


def _problems(context: Context, account: AccountState, now: float) -> Iterator[str]:
    if account.timer_ran_at is None:
        yield "Its timer has never run. A new stack needs a minute or two; after that, read the functions' log group."
    elif account.is_timer_silent(now):
        yield (
            f"Its timer last ran at {text.when(account.timer_ran_at, now)}, so nothing is followed up or given back. "
            "Check the timer's rule and the log group; if the stack is gone, run `throttle-guard restore --all`."
        )
    with translated():
        ringing = context.aws.cloudwatch.describe_alarms(AlarmNamePrefix="throttle-guard-", StateValue="ALARM")
    for alarm in ringing["MetricAlarms"]:
        if alarm["AlarmName"] not in ALARM_QUERIES:
            yield f"The alarm {alarm['AlarmName']} is in ALARM. {alarm.get('AlarmDescription', '')}".strip()
    for name, fault in alarms.read(context.aws, now, context.config.cloudwatch.monitoring_account).faults.items():
        yield f"The alarm {name} may miss throttled tables: {fault.rstrip('.')}."
    unsent, _ = context.ledger.mail()
    if unsent:
        takers = "SNS or the central bus" if context.config.notify.event_bus else "SNS"
        yield f"{takers} has not taken {text.count(len(unsent), 'message')}. The functions' log group says why."


def _subscribers(context: Context, arns: Mapping[str, str]) -> tuple[Json, list[str]]:
    """The subscriptions to each topic, and why messages may reach nobody."""
    counts, problems = {}, []
    for form, arn in arns.items():
        try:
            confirmed, pending = topics.count_subscribers(context.aws, arn)
            counts[form] = {"topic": arn, "confirmed": confirmed, "pending": pending}
        except AwsError as error:
            problems.append(f"The {form} topic cannot be read: {error.explanation}")
    if counts and not context.config.notify.event_bus and not any(count["confirmed"] for count in counts.values()):
        is_pending = any(count["pending"] for count in counts.values())
        fix = (
            "Follow the link in AWS's confirmation e-mail." if is_pending else "Set `email` under [notify], and deploy."
        )
        problems.append(f"Nobody is subscribed to its messages. {fix}")
    return counts, problems


def facts(entry: AgendaEntry, state: TableState, now: float) -> Iterator[str]:
    for incident in state.incidents:
        how = (
            f"{text.percent(incident.throttled_share)} throttled since {text.when(incident.opened_at, now)}"
            if incident.throttles_per_minute
            else f"throttled until {text.when(incident.throttled_until, now)}"
        )
        yield f"Incident: {incident.side} {how} ({incident.cause})."
    if state.outstanding:
        yield f"In place: {labels.overrides(state.outstanding)}."
    if (exposure := entry.exposure).spent_usd or exposure.usd_per_hour:
        spent = f"Spent in the last 24 hours: about {text.usd(exposure.spent_usd)}."
        yield text.sentences("Cost:", phrases.hourly_cost(exposure.usd_per_hour), spent)
    if peak := exposure.peak:
        yield f"From its peak's own budget of {text.usd(peak.usd)}: about {text.usd(peak.spent_usd)} more."
    if state.extensions_usd:
        yield f"Its budget is extended by {text.usd(sum(state.extensions_usd.values()))}."
    if (hourly := state.hourly_extension) and hourly.until > now:
        yield f"It may spend {text.usd(hourly.usd_per_hour)} an hour until {text.when(hourly.until, now)}."
    if state.budget_ended_at:
        held = ", and what is in place stays" if state.is_holding else ""
        yield f"Its budget has ended{held}; `{phrases.command('approve', state.table)}` lifts it."
    if state.paused or is_lowered_by_person(state):
        until = f" until {text.when(state.paused_until, now)}" if state.paused_until else ""
        why = f"Paused{until}" if state.paused else "Not raised again in this incident, since a person lowered it"
        yield f"{why}; `{phrases.command('resume', state.table)}` lets the guard act."
    if state.is_muted(now):
        yield f"Muted until {text.when(state.muted_until, now)}."


def is_lowered_by_person(state: TableState) -> bool:
    return any(history.lowered_by_person_at for history in state.histories)

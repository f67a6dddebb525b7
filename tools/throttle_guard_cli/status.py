"""`status`: what the guard is doing, and whether it is fit to."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from throttle_guard.aws import alarms, topics
from throttle_guard.aws.errors import AwsError, translated
from throttle_guard.context import Context
from throttle_guard.controller import observe
from throttle_guard.core import text
from throttle_guard.core.model.account import AccountState, AgendaEntry
from throttle_guard.core.model.state import TableState
from throttle_guard.core.names import ALARM_QUERIES
from throttle_guard_cli import coming_peaks, routines
from throttle_guard_cli.connection import Connection
from throttle_guard_cli.output import Answer, Json, incident_json, iso, override_json, progress
from throttle_guard_cli.presence import absence, removed_at
from throttle_guard_cli.routines import Learned


def status(connection: Connection) -> Answer:
    context, now = connection.deployed_context(), connection.clock.now()
    account, agenda = context.ledger.account(), context.ledger.agenda()
    agenda.sort(key=lambda entry: (-entry.throttles_per_minute, -entry.incidents, -entry.outstanding, entry.table))
    states = [(entry, context.ledger.state(entry.table)) for entry in progress(agenda, "Reading the ledger")]
    coming = coming_peaks.gather([state for _, state in states if state], now)
    tables = [
        (entry, state)
        for entry, state in states
        if state and (any(_facts(entry, state, now)) or routines.remembered(state, now))
    ]
    if removed_at(account):
        return _what_is_left(connection, account, tables)
    subscribers, topic_problems = _subscribers(context, connection.deployment.topics if connection.deployment else {})
    problems = [*_problems(context, account, now), *topic_problems]
    learned = {state.table: _routines(context, account, state) for _, state in tables}
    spent_usd = sum(entry.exposure.spent_usd for entry in agenda)

    last_run = text.when(account.timer_ran_at or 0, now)
    lines = [f"The guard in {connection} " + ("needs a person:" if problems else f"is healthy; it ran at {last_run}.")]
    lines += [f"  {problem}" for problem in problems]
    if account.paused:
        until = f"{text.when(account.paused_until, now)} or " if account.paused_until else ""
        lines.append(f"Paused for all tables: it changes nothing until {until}`throttle-guard resume`.")
    for entry, state in tables:
        lines += ["", f"{state.table} ({state.profile})" if state.profile else state.table]
        lines += [f"  {fact}" for fact in _facts(entry, state, now)]
        lines += [f"  {each.words(now)}" for each in learned[state.table]]
    if not tables:
        lines.append("No incident is open, and no change is in place.")
    if coming:
        lines += ["", "Coming peaks", *(f"  {line}" for peak in coming for line in peak.lines(now))]
    budget = text.usd(context.config.daily_budget_usd)
    lines += [
        "",
        f"Spent in the last 24 hours: about {text.usd(spent_usd)}. The day's budget for all tables is {budget}.",
    ]
    lines += [f"Subscribed to the {form} topic: {count['confirmed']}." for form, count in subscribers.items()]

    document = {
        "account": connection.account,
        "region": connection.region,
        "problems": problems,
        "last_run": iso(account.timer_ran_at),
        "removed": None,
        "paused_until": iso(account.paused_until),
        "paused": account.paused,
        "subscribers": subscribers,
        "spent_usd": spent_usd,
        "daily_budget_usd": context.config.daily_budget_usd,
        "tables": [_table_json(entry, state, now, learned[state.table]) for entry, state in tables],
        "peaks": [peak.json() for peak in coming],
    }
    return Answer(document, lines, bool(problems) or any(entry.throttles_per_minute for entry in agenda))


def _routines(context: Context, account: AccountState, state: TableState) -> list[Learned]:
    """Whether a routine is worth preparing for depends on the table's settings, so those are read if it has one."""
    if not (remembered := routines.remembered(state, context.clock.now())):
        return []
    try:
        return routines.judged(observe.read_settings(context, state, account), state)
    except AwsError as error:
        return [replace(each, why_not=error.explanation) for each in remembered]


def _what_is_left(
    connection: Connection, account: AccountState, tables: list[tuple[AgendaEntry, TableState]]
) -> Answer:
    """The status of a removed guard. Its incidents and its spend are out of date, since nothing follows them."""
    changed = [state for _, state in tables if state.outstanding]
    paused = ["all tables"] if account.paused else [state.table for _, state in tables if state.paused]
    problem = f"{absence(connection, account)} No table is watched."
    lines = [problem, "`npx cdk deploy` starts a new one on the same ledger. It shows here once its timer has run."]
    if paused:
        lines.append(f"A new guard would start paused for {', '.join(paused)}.")
    if changed:
        lines += ["", "These changes stay, outside any budget, until you run `throttle-guard restore --all`:"]
        lines += [f"  {state.table}: {text.overrides(state.outstanding)}." for state in changed]
    else:
        lines.append("No change is in place.")

    now = connection.clock.now()
    document: Json = {
        "account": connection.account,
        "region": connection.region,
        "problems": [problem],
        "last_run": iso(account.timer_ran_at),
        "removed": iso(removed_at(account)),
        "paused_until": iso(account.paused_until),
        "paused": account.paused,
        "subscribers": {},
        "peaks": [],
        "spent_usd": None,
        "daily_budget_usd": None,
        "tables": [
            _table_json(entry, state, now) | {"incidents": [], "spent_usd": None}
            for entry, state in tables
            if state.outstanding or state.paused
        ],
    }
    return Answer(document, lines, needs_attention=True)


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


def _facts(entry: AgendaEntry, state: TableState, now: float) -> Iterator[str]:
    for incident in state.incidents:
        how = (
            f"{text.percent(incident.throttled_share)} throttled since {text.when(incident.opened_at, now)}"
            if incident.throttles_per_minute
            else f"throttled until {text.when(incident.throttled_until, now)}"
        )
        yield f"Incident: {incident.side} {how} ({incident.cause})."
    if state.outstanding:
        yield f"In place: {text.overrides(state.outstanding)}."
    if (exposure := entry.exposure).spent_usd or exposure.usd_per_hour:
        rate = f"Up to {text.usd(exposure.usd_per_hour)} an hour extra." if exposure.usd_per_hour else ""
        yield text.sentences("Cost:", rate, f"Spent in the last 24 hours: about {text.usd(exposure.spent_usd)}.")
    if peak := exposure.peak:
        yield f"From its peak's own budget of {text.usd(peak.usd)}: about {text.usd(peak.spent_usd)} more."
    if state.extensions_usd:
        yield f"Its budget is extended by {text.usd(sum(state.extensions_usd.values()))}."
    if (hourly := state.hourly_extension) and hourly.until > now:
        yield f"It may spend {text.usd(hourly.usd_per_hour)} an hour until {text.when(hourly.until, now)}."
    if state.budget_ended_at:
        held = ", and what is in place stays" if state.is_holding else ""
        yield f"Its budget has ended{held}; `throttle-guard extend {state.table} --per-hour N --for 4h` lifts it."
    if state.paused or _is_lowered_by_person(state):
        until = f" until {text.when(state.paused_until, now)}" if state.paused_until else ""
        why = f"Paused{until}" if state.paused else "Not raised again in this incident, since a person lowered it"
        yield f"{why}; `throttle-guard resume {state.table}` lets the guard act."
    if state.is_muted(now):
        yield f"Muted until {text.when(state.muted_until, now)}."


def _is_lowered_by_person(state: TableState) -> bool:
    return any(history.lowered_by_person_at for history in state.histories)


def _table_json(entry: AgendaEntry, state: TableState, now: float, learned: Sequence[Learned] = ()) -> Json:
    hourly = state.hourly_extension
    return {
        "table": state.table,
        "profile": state.profile or None,
        "incidents": [incident_json(incident) for incident in state.incidents],
        "outstanding": [override_json(override) for override in state.outstanding],
        "routines": [each.json() for each in learned],
        "spent_usd": entry.exposure.spent_usd,
        "peak_spent_usd": entry.exposure.peak.spent_usd if entry.exposure.peak else None,
        "usd_per_hour": entry.exposure.usd_per_hour,
        "extended_usd": sum(state.extensions_usd.values()),
        "hourly_extension": hourly and {"usd_per_hour": hourly.usd_per_hour, "until": iso(hourly.until)},
        "holding": state.is_holding,
        "budget_ended": state.budget_ended_at is not None,
        "paused": state.paused,
        "paused_until": iso(state.paused_until),
        "hands_off": _is_lowered_by_person(state),
        "muted_until": iso(state.muted_until) if state.is_muted(now) else None,
    }

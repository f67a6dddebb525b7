"""`status`: what the guard is doing, and whether it is fit to."""

from collections.abc import Iterator, Mapping

from throttle_guard.aws import alarms, topics
from throttle_guard.aws.errors import AwsError, translated
from throttle_guard.core import text
from throttle_guard.core.fleet import Entry, Fleet
from throttle_guard.core.names import ALARM_QUERIES
from throttle_guard.core.plan import PATROL_SILENCE_SECONDS
from throttle_guard.core.record import Record
from throttle_guard.guard import Guard
from throttle_guard_cli.connection import Connection
from throttle_guard_cli.output import Answer, Json, counted, hold_json, incident_json, iso, progress
from throttle_guard_cli.presence import absence, removed_at


def status(connection: Connection) -> Answer:
    guard, now = connection.deployed_guard(), connection.clock.now()
    fleet, agenda = guard.ledger.fleet(), guard.ledger.agenda()
    agenda.sort(key=lambda entry: (-entry.throttles_per_minute, -entry.outstanding, entry.table))
    records = ((entry, guard.ledger.record(entry.table)) for entry in progress(agenda, "Reading the ledger"))
    tables = [(entry, record) for entry, record in records if record and any(_facts(entry, record, now))]
    if removed_at(fleet):
        return _what_is_left(connection, fleet, tables)
    subscribers, deaf = _subscribers(guard, connection.deployment.topics if connection.deployment else {})
    problems = [*_problems(guard, fleet, now), *deaf]
    spent_usd = sum(entry.exposure.spent_usd for entry in agenda)

    last_run = text.when(fleet.patrolled_at or 0, now)
    lines = [f"The guard in {connection} " + ("needs a person:" if problems else f"is healthy; it ran at {last_run}.")]
    lines += [f"  {problem}" for problem in problems]
    lines += ["Paused for all tables: it changes nothing until `throttle-guard resume`."] * fleet.paused
    lines += [f"Subscribed to the {form} topic: {count['confirmed']}." for form, count in subscribers.items()]
    lines += [f"Extra spend in 24 hours: at most {text.usd(spent_usd)} of {text.usd(guard.config.daily_budget_usd)}."]
    for entry, record in tables:
        lines += ["", record.table + f" ({record.profile})" * bool(record.profile)]
        lines += [f"  {fact}" for fact in _facts(entry, record, now)]
    lines += ["No incident is open, and no change is in place."] * (not tables)

    document = {
        "account": connection.account,
        "region": connection.region,
        "problems": problems,
        "last_run": iso(fleet.patrolled_at),
        "removed": None,
        "paused": fleet.paused,
        "subscribers": subscribers,
        "spent_usd": spent_usd,
        "daily_budget_usd": guard.config.daily_budget_usd,
        "tables": [_table_json(entry, record, now) for entry, record in tables],
    }
    return Answer(document, lines, bool(problems) or any(entry.throttles_per_minute for entry in agenda))


def _what_is_left(connection: Connection, fleet: Fleet, tables: list[tuple[Entry, Record]]) -> Answer:
    """The status of a removed guard. Its incidents and its spend are out of date, since nothing follows them."""
    changed = [record for _, record in tables if record.outstanding]
    paused = ["all tables"] if fleet.paused else [record.table for _, record in tables if record.paused]
    problem = f"{absence(connection, fleet)} No table is watched."
    lines = [problem, "`npx cdk deploy` starts a new one on the same ledger. It shows here once its timer has run."]
    if paused:
        lines.append(f"A new guard would start paused for {', '.join(paused)}.")
    if changed:
        lines += ["", "These changes stay, outside any budget, until you run `throttle-guard restore --all`:"]
        lines += [f"  {record.table}: {text.outstanding(record.outstanding)}." for record in changed]
    else:
        lines.append("No change is in place.")

    now = connection.clock.now()
    document: Json = {
        "account": connection.account,
        "region": connection.region,
        "problems": [problem],
        "last_run": iso(fleet.patrolled_at),
        "removed": iso(removed_at(fleet)),
        "paused": fleet.paused,
        "subscribers": {},
        "spent_usd": None,
        "daily_budget_usd": None,
        "tables": [
            _table_json(entry, record, now) | {"incidents": [], "spent_usd": None}
            for entry, record in tables
            if record.outstanding or record.paused
        ],
    }
    return Answer(document, lines, needs_attention=True)


def _problems(guard: Guard, fleet: Fleet, now: float) -> Iterator[str]:
    if fleet.patrolled_at is None:
        yield "Its timer has never run. A new stack needs a minute or two; after that, read the functions' log group."
    elif now > fleet.patrolled_at + PATROL_SILENCE_SECONDS:
        yield (
            f"Its timer last ran at {text.when(fleet.patrolled_at, now)}, so nothing is followed up or given back. "
            "Check the timer's rule and the log group; if the stack is gone, run `throttle-guard restore --all`."
        )
    with translated():
        ringing = guard.aws.cloudwatch.describe_alarms(AlarmNamePrefix="throttle-guard-", StateValue="ALARM")
    for alarm in ringing["MetricAlarms"]:
        if alarm["AlarmName"] not in ALARM_QUERIES:
            yield f"The alarm {alarm['AlarmName']} is in ALARM. {alarm.get('AlarmDescription', '')}".strip()
    for name, fault in alarms.read(guard.aws, now).faults.items():
        yield f"The alarm {name} may miss throttled tables: {fault.rstrip('.')}."
    if letters := guard.ledger.mail()[0]:
        yield f"SNS has not taken {counted(len(letters), 'message')}. The functions' log group says why."


def _subscribers(guard: Guard, arns: Mapping[str, str]) -> tuple[Json, list[str]]:
    """The subscriptions to each topic, and why messages may reach nobody."""
    counts, problems = {}, []
    for form, arn in arns.items():
        try:
            confirmed, pending = topics.count_subscribers(guard.aws, arn)
            counts[form] = {"topic": arn, "confirmed": confirmed, "pending": pending}
        except AwsError as error:
            problems.append(f"The {form} topic cannot be read: {error}. {error.fix}".strip())
    if counts and not any(count["confirmed"] for count in counts.values()):
        is_pending = any(count["pending"] for count in counts.values())
        fix = (
            "Follow the link in AWS's confirmation e-mail." if is_pending else "Set `email` under [notify], and deploy."
        )
        problems.append(f"Nobody is subscribed to its messages. {fix}")
    return counts, problems


def _facts(entry: Entry, record: Record, now: float) -> Iterator[str]:
    for incident in record.incidents:
        state = (
            f"{text.percent(incident.throttled_share)} throttled since {text.when(incident.opened_at, now)}"
            if incident.throttles_per_minute
            else f"throttled until {text.when(incident.throttled_until, now)}"
        )
        yield f"Incident: {incident.side} {state} ({incident.cause})."
    if record.outstanding:
        yield f"In place: {text.outstanding(record.outstanding)}."
    if (exposure := entry.exposure).spent_usd or exposure.usd_per_hour:
        rate = f", and up to {text.usd(exposure.usd_per_hour)} an hour" * bool(exposure.usd_per_hour)
        yield f"Cost: at most {text.usd(exposure.spent_usd)} in 24 hours{rate}."
    if record.extensions_usd:
        yield f"Its budget is extended by {text.usd(sum(record.extensions_usd.values()))}."
    if record.budget_ended_at:
        yield f"Its budget has ended; `throttle-guard extend {record.table} --usd N` adds to it."
    if record.paused or _is_hands_off(record):
        state = "Paused" if record.paused else "Not raised again in this incident, since a person lowered it"
        yield f"{state}; `throttle-guard resume {record.table}` lets the guard act."
    if record.muted_until > now:
        yield f"Muted until {text.when(record.muted_until, now)}."


def _is_hands_off(record: Record) -> bool:
    return any(memory.hands_off_since for memory in record.sides)


def _table_json(entry: Entry, record: Record, now: float) -> Json:
    return {
        "table": record.table,
        "profile": record.profile or None,
        "incidents": [incident_json(incident) for incident in record.incidents],
        "outstanding": [hold_json(hold) for hold in record.outstanding],
        "spent_usd": entry.exposure.spent_usd,
        "usd_per_hour": entry.exposure.usd_per_hour,
        "extended_usd": sum(record.extensions_usd.values()),
        "budget_ended": record.budget_ended_at is not None,
        "paused": record.paused,
        "hands_off": _is_hands_off(record),
        "muted_until": iso(record.muted_until) if record.muted_until > now else None,
    }

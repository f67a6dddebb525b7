"""Triggers and resolves, in the form of a CloudWatch alarm's notifications, which pagers' integrations understand."""

import hashlib
import json
from datetime import UTC, datetime

from throttle_guard import names
from throttle_guard.aws import regions
from throttle_guard.aws.topics import SnsMessage
from throttle_guard.context import Context
from throttle_guard.core.model.condition import Alert
from throttle_guard.ledger.documents import DigestEntry
from throttle_guard.notify import formats, pages, publisher
from throttle_guard.notify.message import Message

NAME_LENGTH = 255  # of an alarm's name, and of PagerDuty's dedup_key
DESCRIPTION_LENGTH = 14_000  # Jira Service Management takes 15,000
CAUSE_IS_OVER = "Its cause has been over for ten minutes."


def send(context: Context, table: str | None, alert: Alert) -> bool:
    """Send the alert's trigger, or its resolve if it has ended. Returns whether every destination accepted it.

    If any destination fails, the caller later sends to all of them again, and a pager ignores the repeat. Alerts are
    never queued with the mail, since a queued trigger could arrive after its own resolve.
    """
    messages = resolve(context, table, alert) if alert.has_ended else trigger(context, table, alert)
    errors = [publisher.publish(context, message) for message in messages]
    return not any(errors)


def trigger(context: Context, table: str | None, alert: Alert) -> list[SnsMessage]:
    message = Message(alert.opened_at, context.account_id, context.region, [DigestEntry(table=table, notices=[])])
    # A pager may take its title from the first line.
    lead = f"{table or 'throttle-guard'}: {alert.headline}.\n{alert.detail[:DESCRIPTION_LENGTH]}".strip()
    console = f"Console: {message.link}"
    if table:
        page = pages.Page(lead, alert.offer, alert.commands)
        lines = [pages.fitted(message, page, pages.MOST_WORDS - len(console.split()))]
    else:
        lines = [lead, *filter(None, [alert.offer]), *message.commands(alert.commands)]
    return _messages(context, table, alert, "ALARM", "\n".join([*lines, console]))


def resolve(context: Context, table: str | None, alert: Alert, why: str = CAUSE_IS_OVER) -> list[SnsMessage]:
    return _messages(context, table, alert, "OK", why)


def resolve_alarm(context: Context, alarm: str, why: str) -> list[SnsMessage]:
    """What CloudWatch would send if one of its own alarms went back to OK."""
    body = _body(context, alarm, "OK", why, why, context.clock.now())
    return _for_each_destination(context, f"OK: {alarm}", body, {})


def alarm_name(context: Context, table: str | None, alert: Alert) -> str:
    stamp = datetime.fromtimestamp(alert.opened_at, UTC).strftime("%Y%m%dT%H%M%S")
    parts = ("throttle-guard", context.account_id, context.region, table, alert.kind, *alert.about.split(), stamp)
    name = "/".join(filter(None, parts))
    if len(name) <= NAME_LENGTH:
        return name
    digest = hashlib.sha256(name.encode()).hexdigest()[:16]
    return f"{name[: NAME_LENGTH - len(digest) - 1]}~{digest}"


def _messages(context: Context, table: str | None, alert: Alert, state: str, description: str) -> list[SnsMessage]:
    title = formats.labelled(f"{table or 'throttle-guard'}: {alert.headline}", context.config.notify.label)
    at, reason = (alert.opened_at, title) if state == "ALARM" else (context.clock.now(), f"Resolved: {title}")
    body = _body(context, alarm_name(context, table, alert), state, reason, description, at)
    body["Trigger"] = {
        "Namespace": names.METRICS_NAMESPACE,
        "MetricName": alert.kind,
        "Statistic": "SUM",
        "Period": 60,
        "EvaluationPeriods": 1,
        "ComparisonOperator": "GreaterThanThreshold",
        "Threshold": 0,
        "Dimensions": [{"name": "TableName", "value": table}] if table else [],
    }
    attributes = formats.attributes({"table": table, "profile": alert.profile}, alert.tags)
    return _for_each_destination(context, f"{state}: {title}", body, attributes)


def _for_each_destination(
    context: Context, title: str, alarm: dict[str, object], attributes: dict[str, str]
) -> list[SnsMessage]:
    subject = formats.subject(title)
    bodies = {names.PAGER: alarm}
    if context.event_bus:  # an event has no subject or attributes of its own
        about = {name: value for name, value in attributes.items() if name in ("table", "profile")}
        for_sns = {"subject": subject, "attributes": attributes, "alarm": alarm}
        bodies[names.BUS_ALERT] = {"version": formats.JSON_VERSION, **about, **for_sns}
    return [
        SnsMessage(format=each, subject=subject, body=json.dumps(body), attributes=attributes)
        for each, body in bodies.items()
    ]


def _body(context: Context, name: str, state: str, reason: str, description: str, at: float) -> dict[str, object]:
    partition = context.topics[names.PAGER].split(":")[1]
    return {
        "AlarmName": name,
        "AlarmArn": f"arn:{partition}:cloudwatch:{context.region}:{context.account_id}:alarm:{name}",
        "AlarmDescription": description,
        "AWSAccountId": context.account_id,
        "Region": regions.long_name(context.region),
        "NewStateValue": state,
        "OldStateValue": "OK" if state == "ALARM" else "ALARM",
        "NewStateReason": reason,
        "StateChangeTime": datetime.fromtimestamp(at, UTC).strftime("%Y-%m-%dT%H:%M:%S.000+0000"),
    }

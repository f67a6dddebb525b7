"""Publishes the central bus's events to the hub's topics. A rule alone cannot give SNS a subject or attributes."""

import json
import os
import re
from typing import Any

import boto3
from botocore.loaders import Loader

PAGE = {"severity": "page"}
SUBJECT_LENGTH = 99  # the most that SNS takes

sns = boto3.client("sns")
REGION_NAMES = {
    code: region["description"]
    for partition in Loader().load_data("endpoints")["partitions"]
    for code, region in partition["regions"].items()
}


class WrongAccountError(Exception):
    """An event speaks for another account than the one that sent it. It ends up in the hub's dead-letter queue."""


def handler(event: dict[str, Any], _context: object) -> None:
    # EventBridge stamps the sender's account on the envelope. The detail says whatever the sender wrote.
    account, detail = event["account"], event["detail"]
    match event["detail-type"]:
        case "Message":
            if detail["account"] != account:
                raise WrongAccountError(f"Account {account} sent a message about account {detail['account']}")
            publish("EMAIL_TOPIC", account, detail["subject"], detail["text"], attributes_of(detail))
        case "Alert":
            alarm = detail["alarm"]
            if not is_own_alarm(alarm, account):
                raise WrongAccountError(f"Account {account} sent the alert {alarm['AlarmName']}")
            publish("PAGER_TOPIC", account, detail["subject"], json.dumps(alarm), attributes_of(detail) | PAGE)
        case "CloudWatch Alarm State Change":
            relay_alarm(event)


def is_own_alarm(alarm: dict[str, Any], account: str) -> bool:
    """A pager knows an alert by its name or its ARN, so these decide which one an OK resolves."""
    name = alarm["AlarmName"]
    is_own_name = re.fullmatch(rf"throttle-guard(/{account}/.+|-[a-z-]+-{account}-[a-z0-9-]+)", name)
    is_own_arn = alarm["AlarmArn"].split(":", 4)[-1] == f"{account}:alarm:{name}"
    return bool(is_own_name) and is_own_arn and alarm["AWSAccountId"] == account


def attributes_of(detail: dict[str, Any]) -> dict[str, str]:
    """A guard older than 0.3.0 sends no `attributes`, but has most of them as keys."""
    keys = {name: detail[name] for name in ("severity", "event", "table", "profile") if detail.get(name)}
    return dict(detail.get("attributes", keys))


def relay_alarm(event: dict[str, Any]) -> None:
    """An alarm on a guard, in the form in which CloudWatch itself publishes one to SNS."""
    account, detail = event["account"], event["detail"]
    # Only with `pager = true` does a guard end these names in its account and Region. Here they always do.
    place = f"-{account}-{event['region']}"
    short_name, state = detail["alarmName"].removesuffix(place), detail["state"]["value"]
    alarm = {
        "AlarmName": short_name + place,
        "AlarmArn": event["resources"][0],
        "AlarmDescription": detail["configuration"]["description"],
        "AWSAccountId": account,
        "Region": REGION_NAMES.get(event["region"], event["region"]),
        "NewStateValue": state,
        "OldStateValue": detail["previousState"]["value"],
        "NewStateReason": detail["state"]["reason"],
        "StateChangeTime": detail["state"]["timestamp"],
    }
    if state in ("ALARM", "OK"):
        publish("PAGER_TOPIC", account, f"{state}: {short_name}", json.dumps(alarm), PAGE)
    if state == "ALARM":  # people are spared the OK that every new alarm sends
        text = f"Account {account}, {event['region']}\n\n{alarm['AlarmDescription']}"
        publish("EMAIL_TOPIC", account, f"[PAGE] {short_name}", text, PAGE)


def publish(topic: str, account: str, subject: str, message: str, attributes: dict[str, str]) -> None:
    # The account goes after the first word, if that is one that pagers and mail rules look for.
    subject = re.sub(r"^(ALARM: |OK: |\[PAGE\] )?", rf"\g<0>[{account}] ", subject, count=1)
    sns.publish(
        TopicArn=os.environ[topic],
        Subject=subject[:SUBJECT_LENGTH],
        Message=message,
        MessageAttributes={
            name: {"DataType": "String", "StringValue": value}
            for name, value in (attributes | {"account": account}).items()
        },
    )

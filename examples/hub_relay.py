"""Publishes the central bus's events to the hub's topics. A rule alone cannot give SNS a subject or attributes."""

import json
import os
from typing import Any

import boto3
from botocore.loaders import Loader

sns = boto3.client("sns")
REGION_NAMES = {
    code: region["description"]
    for partition in Loader().load_data("endpoints")["partitions"]
    for code, region in partition["regions"].items()
}


def handler(event: dict[str, Any], _context: object) -> None:
    detail = event["detail"]
    match event["detail-type"]:
        case "Message":
            publish("EMAIL_TOPIC", detail["subject"], detail["text"], detail["severity"])
        case "Alert":
            publish("PAGER_TOPIC", detail["subject"], json.dumps(detail["alarm"]), "page")
        case "CloudWatch Alarm State Change":
            relay_alarm(event)


def relay_alarm(event: dict[str, Any]) -> None:
    """An alarm on a guard, in the form in which CloudWatch itself publishes one to SNS."""
    detail = event["detail"]
    name, state = detail["alarmName"], detail["state"]["value"]
    alarm = {
        "AlarmName": name,
        "AlarmArn": event["resources"][0],
        "AlarmDescription": detail["configuration"]["description"],
        "AWSAccountId": event["account"],
        "Region": REGION_NAMES.get(event["region"], event["region"]),
        "NewStateValue": state,
        "OldStateValue": detail["previousState"]["value"],
        "NewStateReason": detail["state"]["reason"],
        "StateChangeTime": detail["state"]["timestamp"],
    }
    if state in ("ALARM", "OK"):
        publish("PAGER_TOPIC", f"{state}: {name}", json.dumps(alarm), "page")
    if state == "ALARM":  # people are spared the OK that every new alarm sends
        text = f"Account {event['account']}, {event['region']}\n\n{alarm['AlarmDescription']}"
        publish("EMAIL_TOPIC", f"[PAGE] {name}", text, "page")


def publish(topic: str, subject: str, message: str, severity: str) -> None:
    sns.publish(
        TopicArn=os.environ[topic],
        Subject=subject,
        Message=message,
        MessageAttributes={"severity": {"DataType": "String", "StringValue": severity}},
    )

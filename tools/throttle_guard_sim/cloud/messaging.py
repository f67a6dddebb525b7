"""EventBridge, SQS and SNS."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from throttle_guard_sim.cloud.account import ACCOUNT, Account, Json, RefusedError, moment
from throttle_guard_sim.cloud.clock import Phase, VirtualClock

MAX_MESSAGE_BYTES = 256 * 1024


class EventBridge:
    def __init__(self, account: Account) -> None:
        self._account = account
        self.on_event: Callable[[str, Json], None] = lambda bus, event: None

    def emit(self, bus: str, source: str, detail_type: str, detail: Json) -> None:
        time = f"{moment(self._account.clock.now()):%Y-%m-%dT%H:%M:%SZ}"
        region = self._account.region
        envelope = {"version": "0", "id": "0", "account": ACCOUNT, "region": region, "time": time, "resources": []}
        self.on_event(bus, envelope | {"source": source, "detail-type": detail_type, "detail": detail})

    def put_events(self, request: Json) -> Json:
        for entry in request["Entries"]:
            self.emit(entry["EventBusName"], entry["Source"], entry["DetailType"], json.loads(entry["Detail"]))
        return {"FailedEntryCount": 0, "Entries": [{"EventId": "0"} for _ in request["Entries"]]}


class Sqs:
    """The queue that the guard sends its reminders to."""

    def __init__(self, clock: VirtualClock) -> None:
        self._clock = clock
        self.on_message: Callable[[Json], None] = lambda body: None

    def send_message(self, request: Json) -> Json:
        self._clock.after(request.get("DelaySeconds", 0), partial(self.on_message, json.loads(request["MessageBody"])))
        return {"MessageId": "0"}


class Queue:
    """An SQS queue that Lambda polls with no batching window: only what arrives together shares a batch."""

    def __init__(self, clock: VirtualClock, batch_size: int, invoke: Callable[[Json], None]) -> None:
        self._clock, self._batch_size, self._invoke = clock, batch_size, invoke
        self._records: list[Json] = []

    def send(self, event: Json) -> None:
        if not self._records:
            self._clock.after(0, self._poll, Phase.TASK)
        self._records.append({"eventSource": "aws:sqs", "body": json.dumps(event)})

    def _poll(self) -> None:
        records, self._records = self._records, []
        for first in range(0, len(records), self._batch_size):
            self._clock.spawn(partial(self._invoke, {"Records": records[first : first + self._batch_size]}))


@dataclass(frozen=True)
class Notification:
    second: float
    topic: str
    subject: str
    body: str
    attributes: dict[str, str]


class Sns:
    def __init__(self, account: Account) -> None:
        self._account = account
        self.notifications: list[Notification] = []
        self.kept_apart: dict[str, list[Notification]] = {}  # by topic: those that are not among `notifications`
        self.subscriptions: dict[str, list[str]] = {}  # by topic: an ARN each, or "PendingConfirmation"

    def publish(self, request: Json) -> Json:
        subject, body = request["Subject"], request["Message"]
        attributes = {name: each["StringValue"] for name, each in request.get("MessageAttributes", {}).items()}
        if not re.fullmatch(r"[!-~][ -~]{0,98}", subject):
            raise RefusedError("InvalidParameter", "Invalid parameter: Subject")
        if not body or len((body + json.dumps(attributes)).encode()) > MAX_MESSAGE_BYTES:
            raise RefusedError("InvalidParameter", "Invalid parameter: Message is empty or too long")
        if not all(attributes.values()):
            raise RefusedError("ParameterValueInvalid", "A message attribute must contain a non-empty value")
        received = self.kept_apart.get(request["TopicArn"], self.notifications)
        received.append(Notification(self._account.second, request["TopicArn"], subject, body, attributes))
        return {"MessageId": str(len(received))}

    def list_subscriptions_by_topic(self, request: Json) -> Json:
        return {"Subscriptions": [{"SubscriptionArn": arn} for arn in self.subscriptions.get(request["TopicArn"], ())]}

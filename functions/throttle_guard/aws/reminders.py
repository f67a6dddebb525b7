"""Has the signal function run again in a few seconds. A delayed SQS message costs less than waiting for them."""

import json
import math

from throttle_guard.aws.clients import Clients
from throttle_guard.aws.errors import translated

KEY = "reminder"  # in the message; its value is a table's name, or null for all the tables that anticipate


@translated()
def send(aws: Clients, queue_url: str, table: str | None, seconds: float) -> None:
    body = json.dumps({KEY: table})
    aws.sqs.send_message(QueueUrl=queue_url, MessageBody=body, DelaySeconds=max(0, math.ceil(seconds)))

"""Has the signal function run again in a few seconds. A delayed SQS message costs less than a sleeping function."""

import json
import math

from throttle_guard.aws.clients import Clients
from throttle_guard.aws.errors import translated

KEY = "reminder"  # in the message; its value is a table's name, or null for all the tables that anticipate
# After about 16 chained invocations, Lambda's recursive loop detection stops the chain and e-mails the account's owner.
# https://docs.aws.amazon.com/lambda/latest/dg/invocation-recursion.html
LONGEST_CHAIN = 6


@translated()
def send(aws: Clients, queue_url: str, table: str | None, seconds: float, depth: int) -> None:
    body = json.dumps({KEY: table, "depth": depth})
    aws.sqs.send_message(QueueUrl=queue_url, MessageBody=body, DelaySeconds=max(0, math.ceil(seconds)))

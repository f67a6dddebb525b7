"""A CloudFormation custom resource that creates the ledger, or adopts one that is already there."""

from typing import Any

from aws_lambda_powertools.utilities.typing import LambdaContext

from throttle_guard.aws import ledger_table
from throttle_guard.core.names import LEDGER_NAME
from throttle_guard.guard import Guard
from throttle_guard.handlers.custom_resource import responding
from throttle_guard.handlers.runtime import invocation
from throttle_guard.retry import retrying


def handler(event: dict[str, Any], context: LambdaContext, guard: Guard | None = None) -> None:
    with responding(event, context, LEDGER_NAME) as seconds:
        if event["RequestType"] == "Delete":
            return
        with invocation(context, guard) as guard:
            retry = retrying(guard.clock, deadline=guard.clock.now() + seconds)
            retry(ledger_table.create_or_adopt, guard.aws)

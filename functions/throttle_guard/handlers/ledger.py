"""A CloudFormation custom resource that creates the ledger, or adopts one that is already there."""

from typing import Any

from aws_lambda_powertools.utilities.typing import LambdaContext

from throttle_guard.context import Context
from throttle_guard.controller.retry import retrying
from throttle_guard.handlers.custom_resource import responding
from throttle_guard.handlers.runtime import invocation
from throttle_guard.ledger import table as ledger_table
from throttle_guard.names import LEDGER_NAME


def handler(event: dict[str, Any], lambda_context: LambdaContext, context: Context | None = None) -> None:
    with responding(event, lambda_context, LEDGER_NAME) as seconds:
        if event["RequestType"] == "Delete":
            return
        with invocation(lambda_context, context) as context:
            retry = retrying(context.clock, deadline=context.clock.now() + seconds)
            retry(ledger_table.create_or_adopt, context.aws)

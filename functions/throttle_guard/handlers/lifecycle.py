"""A CloudFormation custom resource that sends a last message when the guard is removed. It changes no table."""

import os
from typing import Any

from aws_lambda_powertools.utilities.typing import LambdaContext

from throttle_guard.context import Context
from throttle_guard.controller import uninstall
from throttle_guard.handlers.custom_resource import responding
from throttle_guard.handlers.runtime import invocation
from throttle_guard.names import DELIVERY_WAIT_VARIABLE

PHYSICAL_ID = "throttle-guard"  # if this changed, an update would send a false "removed" message


def handler(event: dict[str, Any], lambda_context: LambdaContext, context: Context | None = None) -> None:
    with responding(event, lambda_context, PHYSICAL_ID) as seconds:
        if event["RequestType"] != "Delete":
            return
        wait_seconds = float(os.environ[DELIVERY_WAIT_VARIABLE])
        with invocation(lambda_context, context) as context:
            deadline = context.clock.now() + seconds - wait_seconds
            alert = uninstall.send_last_message(context, deadline)
            uninstall.note_removal(context, deadline, alert)
            # The topics are deleted as soon as CloudFormation has its response, and what SNS has not delivered by then
            # may be lost. https://docs.aws.amazon.com/sns/latest/api/API_DeleteTopic.html
            context.clock.sleep(wait_seconds)

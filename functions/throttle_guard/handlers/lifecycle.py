"""A CloudFormation custom resource that says goodbye when the guard is removed. It changes no table."""

import json
from typing import Any
from urllib.request import Request, urlopen

from aws_lambda_powertools.utilities.typing import LambdaContext

from throttle_guard import farewell
from throttle_guard.guard import Guard
from throttle_guard.handlers.runtime import invocation, logger


def handler(event: dict[str, Any], context: LambdaContext, guard: Guard | None = None) -> None:
    try:
        if event["RequestType"] == "Delete":
            with invocation(context, guard) as guard:
                farewell.send(guard)
    except Exception:  # a message is no reason to leave a stack half deleted
        logger.exception("The last message could not be sent")
    response = {key: event[key] for key in ("StackId", "RequestId", "LogicalResourceId")}
    response |= {"Status": "SUCCESS", "PhysicalResourceId": "throttle-guard"}
    # The URL is signed for an empty content type.
    urlopen(
        Request(event["ResponseURL"], json.dumps(response).encode(), {"Content-Type": ""}, method="PUT"), timeout=20
    )

"""A CloudFormation custom resource that sets the topics' delivery policy."""

from typing import Any

from aws_lambda_powertools.utilities.typing import LambdaContext

from throttle_guard.aws import topics
from throttle_guard.context import Context
from throttle_guard.controller.retry import retrying
from throttle_guard.handlers.custom_resource import responding
from throttle_guard.handlers.runtime import invocation


def handler(event: dict[str, Any], lambda_context: LambdaContext, context: Context | None = None) -> None:
    with responding(event, lambda_context, "delivery-policy") as seconds:
        if event["RequestType"] == "Delete":
            return
        properties = event["ResourceProperties"]
        with invocation(lambda_context, context) as context:
            retry = retrying(context.clock, deadline=context.clock.now() + seconds)
            for arn in properties["TopicArns"]:
                retry(topics.set_delivery_policy, context.aws, arn, properties["DeliveryPolicy"])

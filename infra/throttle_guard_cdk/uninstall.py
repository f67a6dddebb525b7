"""The custom resource behind the guard's last message."""

from aws_cdk import aws_iam as iam
from aws_cdk import aws_lambda as lambda_
from constructs import Construct

from throttle_guard import names
from throttle_guard_cdk.functions import FunctionFactory
from throttle_guard_cdk.ledger import Ledger
from throttle_guard_cdk.topics import Topics

# Covers the first three retries of the topics' delivery policy, for an HTTPS subscriber such as a pager.
DELIVERY_WAIT_SECONDS = 60


class LastMessage(Construct):
    """Publishes a last message, with the changes still outstanding, when CloudFormation deletes the guard."""

    def __init__(self, scope: Construct, id: str, code: lambda_.Code, topics: Topics, ledger: Ledger) -> None:
        super().__init__(scope, id)
        environment = topics.environment | {names.DELIVERY_WAIT_VARIABLE: str(DELIVERY_WAIT_SECONDS)}
        factory = FunctionFactory(self, code, environment)
        topics.grant_publish(factory.role)
        factory.role.add_to_policy(
            iam.PolicyStatement(
                actions=["dynamodb:GetItem", "dynamodb:Query"],
                resources=[ledger.table_arn, f"{ledger.table_arn}/index/{names.AGENDA_INDEX}"],
            )
        )
        # It notes the removal in the account's state, whose partition key is "fleet". It cannot write a table's state.
        factory.role.add_to_policy(
            iam.PolicyStatement(
                actions=["dynamodb:PutItem"],
                resources=[ledger.table_arn],
                conditions={"ForAllValues:StringEquals": {"dynamodb:LeadingKeys": ["fleet"]}},
            )
        )
        # These IDs must stay. An update that replaced the resource would send a false "removed" message.
        resource = factory.build_custom_resource(
            "Message", "Custom::ThrottleGuardFarewell", "lifecycle", "Sends a last message when the guard is removed"
        )
        # Deletion runs against the dependencies, so the topics, their key and their subscribers outlast this.
        resource.node.add_dependency(topics, ledger.resource)

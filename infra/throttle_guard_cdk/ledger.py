"""The table that remembers the owners' original settings."""

from aws_cdk import RemovalPolicy, Stack
from aws_cdk import aws_iam as iam
from aws_cdk import aws_lambda as lambda_
from constructs import Construct

from throttle_guard import names
from throttle_guard.core.config import Config
from throttle_guard_cdk.functions import FunctionFactory


class Ledger(Construct):
    """Creates the ledger, or adopts the one that a failed deploy or an earlier guard left.

    The table has a fixed name and outlives the stack. As an AWS::DynamoDB::Table it would block the next CreateStack,
    since only a change set can import a resource.

    CloudFormation runs this again only when its properties change: with the release, the configuration or `revision`.
    """

    def __init__(self, scope: Construct, id: str, code: lambda_.Code, config: Config, revision: str) -> None:
        super().__init__(scope, id)
        self.table_arn = Stack.of(self).format_arn(
            service="dynamodb", resource="table", resource_name=names.LEDGER_NAME
        )
        factory = FunctionFactory(self, code)
        # The role cannot delete the table or touch an item. UpdateTable is for deletion protection.
        actions = [
            "dynamodb:CreateTable",
            "dynamodb:DescribeContinuousBackups",
            "dynamodb:DescribeTable",
            "dynamodb:DescribeTimeToLive",
            "dynamodb:UpdateContinuousBackups",
            "dynamodb:UpdateTable",
            "dynamodb:UpdateTimeToLive",
        ]
        factory.role.add_to_policy(iam.PolicyStatement(actions=actions, resources=[self.table_arn]))
        self.resource = factory.build_custom_resource(
            "Table",
            "Custom::ThrottleGuardLedger",
            "ledger",
            "Creates the ledger, or adopts one that exists",
            {"Version": names.VERSION, "ConfigHash": config.hash, "Revision": revision},
        )
        # CloudFormation then sends no Delete, so a rollback cannot get stuck on a function that does not start.
        self.resource.apply_removal_policy(RemovalPolicy.RETAIN)

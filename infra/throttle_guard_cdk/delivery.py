"""Gives the topics a delivery policy. AWS::SNS::Topic has no property for one, so a custom resource sets it."""

import json
from collections.abc import Sequence

from aws_cdk import aws_iam as iam
from aws_cdk import aws_lambda as lambda_
from aws_cdk import aws_sns as sns
from constructs import Construct

from throttle_guard_cdk.functions import FunctionFactory

# By default SNS discards a message when an HTTPS subscriber, such as a pager, has failed for a minute. With this it
# tries three times 20 seconds apart, and then about once a minute for 55 minutes. SNS allows an hour in all.
# https://docs.aws.amazon.com/sns/latest/dg/sns-message-delivery-retries.html
DELIVERY_POLICY = json.dumps(
    {
        "http": {
            "defaultHealthyRetryPolicy": {
                "minDelayTarget": 20,
                "maxDelayTarget": 60,
                "numRetries": 58,
                "numNoDelayRetries": 0,
                "numMinDelayRetries": 3,
                "numMaxDelayRetries": 50,
                "backoffFunction": "linear",
            },
            "disableSubscriptionOverrides": False,
        }
    }
)


class DeliveryPolicy(Construct):
    def __init__(self, scope: Construct, id: str, code: lambda_.Code, topics: Sequence[sns.ITopic]) -> None:
        super().__init__(scope, id)
        factory, arns = FunctionFactory(self, code), [topic.topic_arn for topic in topics]
        factory.role.add_to_policy(iam.PolicyStatement(actions=["sns:SetTopicAttributes"], resources=arns))
        factory.build_custom_resource(
            "Policy",
            "Custom::ThrottleGuardDeliveryPolicy",
            "delivery",
            "Sets the topics' delivery policy",
            {"TopicArns": arns, "DeliveryPolicy": DELIVERY_POLICY},
        )

"""The guard's calls to SNS."""

from throttle_guard.aws.clients import Clients
from throttle_guard.aws.errors import translated
from throttle_guard.core.model.stored import Stored


class SnsMessage(Stored):
    """A message as one topic, or the central bus, gets it."""

    format: str
    subject: str
    body: str
    attributes: dict[str, str]


@translated()
def publish(aws: Clients, topic_arn: str, sns_message: SnsMessage) -> None:
    aws.sns.publish(
        TopicArn=topic_arn,
        Subject=sns_message.subject,
        Message=sns_message.body,
        MessageAttributes={
            key: {"DataType": "String", "StringValue": text} for key, text in sns_message.attributes.items()
        },
    )


@translated()
def set_delivery_policy(aws: Clients, topic_arn: str, policy: str) -> None:
    aws.sns.set_topic_attributes(TopicArn=topic_arn, AttributeName="DeliveryPolicy", AttributeValue=policy)


@translated()
def count_subscribers(aws: Clients, topic_arn: str) -> tuple[int, int]:
    """How many subscriptions are confirmed, and how many still wait to be."""
    pages = aws.sns.get_paginator("list_subscriptions_by_topic").paginate(TopicArn=topic_arn)
    arns = [subscription["SubscriptionArn"] for page in pages for subscription in page["Subscriptions"]]
    return sum(arn.startswith("arn:") for arn in arns), arns.count("PendingConfirmation")

"""Publishes to SNS."""

from throttle_guard.aws.clients import Clients
from throttle_guard.aws.errors import translated
from throttle_guard.core.post import Letter


@translated()
def publish(aws: Clients, topic_arn: str, letter: Letter) -> None:
    aws.sns.publish(
        TopicArn=topic_arn,
        Subject=letter.subject,
        Message=letter.body,
        MessageAttributes={key: {"DataType": "String", "StringValue": text} for key, text in letter.attributes.items()},
    )


@translated()
def count_subscribers(aws: Clients, topic_arn: str) -> tuple[int, int]:
    """How many subscriptions are confirmed, and how many still wait to be."""
    pages = aws.sns.get_paginator("list_subscriptions_by_topic").paginate(TopicArn=topic_arn)
    arns = [subscription["SubscriptionArn"] for page in pages for subscription in page["Subscriptions"]]
    return sum(arn.startswith("arn:") for arn in arns), arns.count("PendingConfirmation")

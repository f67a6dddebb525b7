"""The central bus that `[notify] event_bus` names, and the way from there to e-mail and a pager.

Deploy with: npx cdk deploy --app ".venv/bin/python examples/hub.py"
"""

from pathlib import Path

from aws_cdk import App, CfnOutput, Duration, Stack
from aws_cdk import aws_cloudwatch as cloudwatch
from aws_cdk import aws_cloudwatch_actions as actions
from aws_cdk import aws_events as events
from aws_cdk import aws_events_targets as targets
from aws_cdk import aws_iam as iam
from aws_cdk import aws_lambda as lambda_
from aws_cdk import aws_sns as sns
from aws_cdk import aws_sns_subscriptions as subscriptions
from aws_cdk import aws_sqs as sqs
from aws_cdk import custom_resources as custom

from throttle_guard_cdk.delivery import DELIVERY_POLICY

ORGANIZATION_ID = "o-a1b2c3d4e5"
EMAIL = "oncall@example.com"

app = App()
stack = Stack(app, "ThrottleGuardHub")
bus = events.EventBus(stack, "Bus", event_bus_name="throttle-guard-hub")
bus.add_to_resource_policy(
    iam.PolicyStatement(
        sid="Organization",
        principals=[iam.OrganizationPrincipal(ORGANIZATION_ID)],
        actions=["events:PutEvents"],
        resources=[bus.event_bus_arn],
    )
)

email, pager = sns.Topic(stack, "Email"), sns.Topic(stack, "Pager")  # subscribe the pager's secret URL by hand
email.add_subscription(subscriptions.EmailSubscription(EMAIL))

# SNS would give up on a pager that is down for a minute, and CloudFormation cannot set a topic's delivery policy.
custom.AwsCustomResource(
    stack,
    "PagerDeliveryPolicy",
    on_update=custom.AwsSdkCall(
        service="sns",
        action="SetTopicAttributes",
        parameters={"TopicArn": pager.topic_arn, "AttributeName": "DeliveryPolicy", "AttributeValue": DELIVERY_POLICY},
        physical_resource_id=custom.PhysicalResourceId.of("delivery-policy"),
    ),
    policy=custom.AwsCustomResourcePolicy.from_sdk_calls(resources=[pager.topic_arn]),
    install_latest_aws_sdk=False,
)
failures = pager.metric_number_of_notifications_failed()
not_delivered = failures.create_alarm(
    stack,
    "NotDelivered",
    threshold=1,
    evaluation_periods=1,
    treat_missing_data=cloudwatch.TreatMissingData.NOT_BREACHING,
)
not_delivered.add_alarm_action(actions.SnsAction(email))

# Once the bus has an event, its guard counts it as sent. So what fails from here on is kept, and reported.
failed = sqs.Queue(stack, "Failed", retention_period=Duration.days(14), enforce_ssl=True)
waiting = failed.metric_approximate_number_of_messages_visible()
not_relayed = waiting.create_alarm(stack, "NotRelayed", threshold=1, evaluation_periods=1)
not_relayed.add_alarm_action(actions.SnsAction(email), actions.SnsAction(pager))
not_relayed.add_ok_action(actions.SnsAction(pager))

relay = lambda_.Function(
    stack,
    "Relay",
    runtime=lambda_.Runtime.PYTHON_3_13,
    code=lambda_.Code.from_inline(Path(__file__).with_name("hub_relay.py").read_text()),
    handler="index.handler",
    timeout=Duration.seconds(30),
    environment={"EMAIL_TOPIC": email.topic_arn, "PAGER_TOPIC": pager.topic_arn},
    dead_letter_queue=failed,
)
for topic in (email, pager):
    topic.grant_publish(relay)

for name, pattern in {
    "Messages": events.EventPattern(source=["throttle-guard"], detail_type=["Message"]),
    "Alerts": events.EventPattern(source=["throttle-guard"], detail_type=["Alert"]),
    "Alarms": events.EventPattern(source=["aws.cloudwatch"], detail={"alarmName": [{"prefix": "throttle-guard-"}]}),
}.items():
    target = targets.LambdaFunction(relay, dead_letter_queue=failed)
    events.Rule(stack, name, event_bus=bus, event_pattern=pattern, targets=[target])

CfnOutput(stack, "EventBus", value=bus.event_bus_arn)
CfnOutput(stack, "PagerTopic", value=pager.topic_arn)
app.synth()

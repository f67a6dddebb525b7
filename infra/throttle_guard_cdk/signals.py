"""The alarms and rules that tell the guard to look at a table."""

from aws_cdk import Duration, Stack
from aws_cdk import aws_cloudwatch as cloudwatch
from aws_cdk import aws_events as events
from aws_cdk import aws_events_targets as targets
from aws_cdk import aws_iam as iam
from aws_cdk import aws_lambda as lambda_
from aws_cdk import aws_sqs as sqs
from constructs import Construct

from throttle_guard import client, names
from throttle_guard.core.config import CloudWatch
from throttle_guard_cdk.functions import SIGNAL_MAX_AGE, Workers, build_dead_letter_queue
from throttle_guard_cdk.nag import acknowledge

MINUTE = Duration.minutes(1)
REPORT_MAX_AGE = Duration.minutes(2)  # after that, the metrics are about to say more


class Signals(Construct):
    def __init__(
        self, scope: Construct, id: str, workers: Workers, bus: events.IEventBus, settings: CloudWatch
    ) -> None:
        super().__init__(scope, id)
        self.undelivered = build_dead_letter_queue(self, "Undelivered")
        for name in names.ALARM_QUERIES:
            self._build_grouped_alarm(name, names.alarm_query(name, settings.monitoring_account))

        events.Rule(
            self,
            "Contributors",
            description="A table or index has entered one of throttle-guard's grouped alarms",
            event_pattern=self._in_alarm("CloudWatch Alarm Contributor State Change", alarmName=[*names.ALARM_QUERIES]),
            targets=[self._target(workers.signal, SIGNAL_MAX_AGE)],
        )
        throttle_metric = {"namespace": ["AWS/DynamoDB"], "name": [{"suffix": "ThrottleEvents"}, "ThrottledRequests"]}
        events.Rule(
            self,
            "OwnersAlarms",
            description="Someone's own alarm on DynamoDB throttling has fired",
            event_pattern=self._in_alarm(
                "CloudWatch Alarm State Change",
                alarmName=[{"anything-but": {"prefix": "TargetTracking-"}}],
                configuration={"metrics": {"metricStat": {"metric": throttle_metric}}},
            ),
            targets=[self._target(workers.signal, SIGNAL_MAX_AGE)],
        )
        reports = self._build_report_queue(workers)
        events.Rule(
            self,
            "ClientHook",
            description="An application has reported throttles or load through throttle-guard's client hook",
            event_bus=bus,
            event_pattern=events.EventPattern(source=[client.SOURCE], detail_type=[client.DETAIL_TYPE]),
            targets=[targets.SqsQueue(reports, dead_letter_queue=self.undelivered, max_event_age=REPORT_MAX_AGE)],
        )
        events.Rule(
            self,
            "EveryMinute",
            description="throttle-guard's timer",
            schedule=events.Schedule.rate(MINUTE),
            targets=[self._target(workers.timer, MINUTE)],
        )

    def _build_report_queue(self, workers: Workers) -> sqs.Queue:
        """Lambda takes client reports from this queue in batches, so that a surge's are added up."""
        queue = sqs.Queue(
            self,
            "Reports",
            retention_period=REPORT_MAX_AGE,
            # A batch that fails has expired before it could come back, when part of it would be counted twice.
            visibility_timeout=REPORT_MAX_AGE.plus(MINUTE),
            encryption=sqs.QueueEncryption.SQS_MANAGED,
            enforce_ssl=True,
        )
        acknowledge(queue, "SQS3", "A report is a hint that is worthless after two minutes, so none is kept.")
        actions = ["sqs:DeleteMessage", "sqs:GetQueueAttributes", "sqs:ReceiveMessage", "sqs:SendMessage"]
        workers.role.add_to_principal_policy(iam.PolicyStatement(actions=actions, resources=[queue.queue_arn]))
        for function in (workers.signal, workers.timer):  # both send reminders
            function.add_environment(names.QUEUE_VARIABLE, queue.queue_url)
        # Ten is the most without a batching window, and with one Lambda may wait 20 seconds on a quiet queue.
        # https://docs.aws.amazon.com/lambda/latest/dg/services-sqs-configure.html
        lambda_.EventSourceMapping(
            self,
            "ReportBatches",
            target=workers.signal,
            event_source_arn=queue.queue_arn,
            batch_size=10,
            max_concurrency=workers.queue_concurrency,
        )
        return queue

    def _build_grouped_alarm(self, name: str, query: str) -> None:
        cloudwatch.Alarm(
            self,
            name,
            alarm_name=name,
            alarm_description="Has a contributor for each throttled table or index. throttle-guard follows them up.",
            metric=cloudwatch.MathExpression(expression=query, period=MINUTE),
            comparison_operator=cloudwatch.ComparisonOperator.GREATER_THAN_THRESHOLD,
            threshold=0,
            evaluation_periods=1,
            # Throttle metrics are absent when zero, and by default a DynamoDB alarm would then stay in ALARM.
            treat_missing_data=cloudwatch.TreatMissingData.NOT_BREACHING,
        )

    def _in_alarm(self, detail_type: str, **detail: object) -> events.EventPattern:
        stack = Stack.of(self)
        return events.EventPattern(
            source=["aws.cloudwatch"],
            # Alarms forwarded from elsewhere are about other tables, which may have the same names.
            account=[stack.account],
            region=[stack.region],
            detail_type=[detail_type],
            detail={"state": {"value": ["ALARM"]}, **detail},
        )

    def _target(self, function: lambda_.IFunction, max_age: Duration) -> targets.LambdaFunction:
        return targets.LambdaFunction(function, dead_letter_queue=self.undelivered, max_event_age=max_age)

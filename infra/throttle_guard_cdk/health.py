"""Alarms on the guard itself. CloudWatch sends them, so they arrive even when no function can run."""

from typing import cast

from aws_cdk import Duration, Stack
from aws_cdk import aws_cloudwatch as cloudwatch
from aws_cdk import aws_cloudwatch_actions as actions
from aws_cdk import aws_sqs as sqs
from constructs import Construct

from throttle_guard import names
from throttle_guard_cdk.functions import Workers
from throttle_guard_cdk.topics import Topics

PERIOD = Duration.minutes(5)


def guard_metric(name: str, statistic: str) -> cloudwatch.Metric:
    """One of the metrics that the functions publish."""
    return cloudwatch.Metric(
        namespace=names.METRICS_NAMESPACE,
        metric_name=name,
        dimensions_map=names.METRICS_DIMENSIONS,
        statistic=statistic,
        period=PERIOD,
    )


class Health(Construct):
    def __init__(self, scope: Construct, id: str, workers: Workers, undelivered: sqs.IQueue, topics: Topics) -> None:
        super().__init__(scope, id)
        self._has_pager = topics.pager is not None
        self.alarm_names = [self._name(alarm) for alarm in names.HEALTH_ALARMS]
        self.heartbeat = guard_metric("Heartbeat", "Sum")
        self.errors = _total(
            "Errors",
            signal=workers.signal.metric_errors(),
            timer=workers.timer.metric_errors(),
            visits=guard_metric("Failures", "Sum"),
        )
        self.dead_letters = _total(
            "Dead letters",
            failed=workers.failed.metric_approximate_number_of_messages_visible(),
            undelivered=undelivered.metric_approximate_number_of_messages_visible(),
        )
        self.alarms = [
            self._build_silence_alarm(),
            self._build_errors_alarm(),
            self._build_dead_letters_alarm(),
            self._build_function_throttles_alarm(workers),
            self._build_failed_deliveries_alarm(topics),
        ]
        for alarm in self.alarms:
            alarm.add_alarm_action(*map(actions.SnsAction, topics.for_alarms))
            if topics.pager:  # people are spared the OK that every new alarm sends
                alarm.add_ok_action(actions.SnsAction(topics.pager))

    def _name(self, alarm: str) -> str:
        stack = Stack.of(self)
        return names.for_a_pager(alarm, stack.account, stack.region) if self._has_pager else alarm

    def _build_silence_alarm(self) -> cloudwatch.Alarm:
        alarm = self.heartbeat.create_alarm(
            self,
            "Silent",
            alarm_name=self._name(names.SILENT_ALARM),
            alarm_description="throttle-guard's timer has not run for 10 minutes, so nothing is followed up or "
            "restored. Run `throttle-guard status`, then check the timer's rule and the functions' log group.",
            comparison_operator=cloudwatch.ComparisonOperator.LESS_THAN_THRESHOLD,
            threshold=1,
            evaluation_periods=2,
            treat_missing_data=cloudwatch.TreatMissingData.BREACHING,
        )
        # A new guard has no heartbeat yet, which must not page anyone.
        warm_up = cloudwatch.CfnAlarm.WarmUpConfigurationProperty(warm_up_period_duration_in_minutes=15)
        cast(cloudwatch.CfnAlarm, alarm.node.default_child).warm_up_configuration = warm_up
        return alarm

    def _build_errors_alarm(self) -> cloudwatch.Alarm:
        return self.errors.create_alarm(
            self,
            "Errors",
            alarm_name=self._name(names.ERRORS_ALARM),
            alarm_description="throttle-guard keeps failing, so throttling may go unreported. "
            "Run `throttle-guard status`, then look for errors in the functions' log group.",
            threshold=1,
            evaluation_periods=3,
            datapoints_to_alarm=2,  # the next visit mends a single failure
            treat_missing_data=cloudwatch.TreatMissingData.NOT_BREACHING,
        )

    def _build_dead_letters_alarm(self) -> cloudwatch.Alarm:
        return self.dead_letters.create_alarm(
            self,
            "DeadLetters",
            alarm_name=self._name(names.DEAD_LETTERS_ALARM),
            alarm_description="throttle-guard could not receive or handle an event. The message in its dead-letter "
            "queue says why. Purge the queue afterwards: the timer makes up for lost signals.",
            threshold=1,
            evaluation_periods=1,
            treat_missing_data=cloudwatch.TreatMissingData.NOT_BREACHING,
        )

    def _build_function_throttles_alarm(self, workers: Workers) -> cloudwatch.Alarm:
        throttles = _total(
            "Throttles", signal=workers.signal.metric_throttles(), timer=workers.timer.metric_throttles()
        )
        return throttles.with_(period=Duration.minutes(1)).create_alarm(
            self,
            "FunctionThrottles",
            alarm_name=self._name(names.FUNCTION_THROTTLES_ALARM),
            alarm_description="Lambda keeps throttling throttle-guard's functions, so it acts late or not at all. "
            "Raise the account's concurrency quota, or set or raise reserved_concurrency under [functions].",
            threshold=1,
            evaluation_periods=5,
            datapoints_to_alarm=3,  # Lambda's own retries mend a short burst
            treat_missing_data=cloudwatch.TreatMissingData.NOT_BREACHING,
        )

    def _build_failed_deliveries_alarm(self, topics: Topics) -> cloudwatch.Alarm:
        failures = {topic.node.id.lower(): topic.metric_number_of_notifications_failed() for topic in topics.own}
        return _total("Failed deliveries", **failures).create_alarm(
            self,
            "FailedDeliveries",
            alarm_name=self._name(names.FAILED_DELIVERIES_ALARM),
            alarm_description="SNS failed to deliver a message of throttle-guard's to a subscriber, so a page may be "
            "late or lost. Run `throttle-guard status`, then check the topics' subscriptions.",
            threshold=1,
            # It stays in ALARM for an hour. Its own OK may fail to reach a broken pager, and ring it again.
            evaluation_periods=12,
            datapoints_to_alarm=1,
            treat_missing_data=cloudwatch.TreatMissingData.NOT_BREACHING,
        )


def _total(label: str, **metrics: cloudwatch.IMetric) -> cloudwatch.MathExpression:
    return cloudwatch.MathExpression(
        expression=f"SUM([{', '.join(metrics)}])", using_metrics=metrics, label=label, period=PERIOD
    )

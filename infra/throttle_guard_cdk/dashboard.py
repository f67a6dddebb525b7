"""The CloudWatch dashboard."""

from aws_cdk import Duration, Stack
from aws_cdk import aws_cloudwatch as cloudwatch
from constructs import Construct

from throttle_guard import names
from throttle_guard.core.config import CloudWatch
from throttle_guard_cdk.functions import Workers
from throttle_guard_cdk.health import PERIOD, Health, guard_metric

FULL_WIDTH = 24


def build_dashboard(scope: Construct, workers: Workers, health: Health, settings: CloudWatch) -> cloudwatch.Dashboard:
    queries = {name: names.alarm_query(name, settings.monitoring_account) for name in names.ALARM_QUERIES}
    # Only throttled resources have throttle metrics, so these queries read few series however many tables exist.
    throttled = [
        _graph(
            f"Most throttled {name.removeprefix('throttle-guard-').replace('-', ' ')} (events a minute)",
            cloudwatch.MathExpression(expression=f"{query} LIMIT 10", label="", period=Duration.minutes(1)),
        )
        for name, query in queries.items()
    ]
    local = ' :aws.AccountId="LOCAL"' if settings.monitoring_account else ""
    causes = cloudwatch.SearchExpression(
        expression=f"SEARCH('{{{names.METRICS_NAMESPACE},cause,service}} MetricName=\"Incidents\"{local}', 'Sum')",
        label="${PROP('Dim.cause')}",
        period=PERIOD,
    )
    durations = [
        function.metric_duration(statistic="Maximum", label=function.node.id)
        for function in (workers.signal, workers.timer)
    ]
    return cloudwatch.Dashboard(
        scope,
        "Dashboard",
        dashboard_name=f"throttle-guard-{Stack.of(scope).region}",  # one list of dashboards serves every Region
        default_interval=Duration.hours(3),
        widgets=[
            [
                cloudwatch.AlarmStatusWidget(
                    title="The guard's health", alarms=health.alarms, width=FULL_WIDTH, height=2
                )
            ],
            throttled[:2],
            throttled[2:],
            [
                _graph("New incidents by cause", causes),
                _graph("Open incidents", guard_metric("OpenIncidents", "Maximum")),
            ],
            [
                _graph("Changes", guard_metric("Changes", "Sum"), guard_metric("OutstandingChanges", "Maximum")),
                _graph("Extra spend over the last 24 hours (USD)", guard_metric("SpendUsd", "Maximum")),
            ],
            [
                _graph("Timer runs and failures", health.heartbeat, health.errors, health.dead_letters),
                _graph("Longest run (ms)", *durations),
            ],
        ],
    )


def _graph(title: str, *metrics: cloudwatch.IMetric) -> cloudwatch.GraphWidget:
    return cloudwatch.GraphWidget(
        title=title, left=[*metrics], left_y_axis=cloudwatch.YAxisProps(min=0, show_units=False), width=FULL_WIDTH // 2
    )

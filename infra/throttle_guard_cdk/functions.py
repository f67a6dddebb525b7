"""How the guard's Lambda functions are built, and the two that do its work: signal and timer."""

from collections.abc import Mapping

from aws_cdk import CustomResource, Duration, RemovalPolicy, Stack
from aws_cdk import aws_iam as iam
from aws_cdk import aws_lambda as lambda_
from aws_cdk import aws_lambda_destinations as destinations
from aws_cdk import aws_logs as logs
from aws_cdk import aws_sqs as sqs
from constructs import Construct

from throttle_guard import names
from throttle_guard.core.config import Functions
from throttle_guard_cdk import bundle
from throttle_guard_cdk.nag import acknowledge
from throttle_guard_cdk.topics import Topics

# A signal that is older than this tells the guard nothing that the timer has not found.
SIGNAL_MAX_AGE = Duration.minutes(10)
WORKER_TIMEOUT = Duration.seconds(names.FUNCTION_TIMEOUT_SECONDS)
CUSTOM_RESOURCE_TIMEOUT = Duration.minutes(4)
# CloudFormation waits this long for a custom resource's function to respond. Its default is an hour.
SERVICE_TIMEOUT = Duration.minutes(5)
# The guard shares the account's concurrency with the application that is surging, and a new account may have only 10.
DEFAULT_QUEUE_CONCURRENCY = 5
TIMER_CONCURRENCY = 2  # a run may last into the next minute


class Workers(Construct):
    """Signal and timer run the same reconcile step, so they share a role and a log group."""

    def __init__(self, scope: Construct, id: str, code: lambda_.Code, topics: Topics, settings: Functions) -> None:
        super().__init__(scope, id)
        factory = FunctionFactory(self, code, topics.environment)
        self.role = factory.role
        topics.grant_publish(self.role)
        self.failed = build_dead_letter_queue(self, "Failed")
        reserved = settings.reserved_concurrency
        self.signal = factory.build(
            "signal", "Looks at a table that an alarm or a client says is throttled", reserved_concurrency=reserved
        )
        self.timer = factory.build(
            "timer",
            "Follows up incidents and changes, every minute",
            reserved_concurrency=TIMER_CONCURRENCY if reserved else None,
        )
        # Client reports get half of a reservation, so that they cannot crowd out the alarms' events.
        self.queue_concurrency = reserved // 2 if reserved else DEFAULT_QUEUE_CONCURRENCY
        self.signal.configure_async_invoke(
            max_event_age=SIGNAL_MAX_AGE, on_failure=destinations.SqsDestination(self.failed)
        )
        # The next tick is the retry, and a failed one holds nothing worth keeping.
        self.timer.configure_async_invoke(retry_attempts=0, max_event_age=Duration.minutes(1))


class FunctionFactory:
    """Builds functions with one role, which can log, and has no AWS managed policy."""

    def __init__(self, scope: Construct, code: lambda_.Code, environment: Mapping[str, str] | None = None) -> None:
        self._scope = scope
        self._code = code
        self._environment = {
            names.CONFIG_FILE_VARIABLE: bundle.CONFIG_FILE,
            names.ACCOUNT_VARIABLE: Stack.of(scope).account,
            **(environment or {}),
        }
        self._logs = logs.LogGroup(
            scope, "Logs", retention=logs.RetentionDays.THREE_MONTHS, removal_policy=RemovalPolicy.DESTROY
        )
        self.role = iam.Role(scope, "Role", assumed_by=iam.ServicePrincipal("lambda.amazonaws.com"))
        self._logs.grant_write(self.role)

    def build(
        self,
        handler: str,
        description: str,
        timeout: Duration = WORKER_TIMEOUT,
        reserved_concurrency: int | None = None,
    ) -> lambda_.Function:
        function = lambda_.Function(
            self._scope,
            handler.title(),
            description=f"throttle-guard: {description}",
            handler=f"throttle_guard.handlers.{handler}.handler",
            code=self._code,
            runtime=bundle.RUNTIME,
            architecture=bundle.ARCHITECTURE,
            memory_size=names.FUNCTION_MEMORY_MB,
            timeout=timeout,
            reserved_concurrent_executions=reserved_concurrency,
            environment=self._environment,
            role=self.role,
            log_group=self._logs,
        )
        acknowledge(function, "L1", f"The bundle's wheels and bytecode are for Python {bundle.PYTHON_VERSION}.")
        return function

    def build_custom_resource(
        self,
        id: str,
        resource_type: str,
        handler: str,
        description: str,
        properties: Mapping[str, object] | None = None,
    ) -> CustomResource:
        """CloudFormation invokes the handler again only when `properties` change."""
        function = self.build(handler, description, CUSTOM_RESOURCE_TIMEOUT)
        return CustomResource(
            self._scope,
            id,
            resource_type=resource_type,
            service_token=function.function_arn,
            service_timeout=SERVICE_TIMEOUT,
            properties=properties,
        )


def build_dead_letter_queue(scope: Construct, id: str) -> sqs.Queue:
    queue = sqs.Queue(
        scope, id, retention_period=Duration.days(14), encryption=sqs.QueueEncryption.SQS_MANAGED, enforce_ssl=True
    )
    acknowledge(queue, "SQS3", "This is a dead-letter queue.")
    return queue

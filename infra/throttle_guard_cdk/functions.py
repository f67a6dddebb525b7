"""The three Lambda functions: signal and timer, which do the work, and lifecycle, which says goodbye."""

from aws_cdk import CustomResource, Duration, RemovalPolicy, Stack
from aws_cdk import aws_dynamodb as dynamodb
from aws_cdk import aws_iam as iam
from aws_cdk import aws_lambda as lambda_
from aws_cdk import aws_lambda_destinations as destinations
from aws_cdk import aws_logs as logs
from aws_cdk import aws_sqs as sqs
from constructs import Construct

from throttle_guard.core import names
from throttle_guard_cdk import bundle
from throttle_guard_cdk.nag import acknowledge
from throttle_guard_cdk.topics import Topics

# A signal that is older than this tells the guard nothing that the timer has not found.
SIGNAL_MAX_AGE = Duration.minutes(10)


class Workers(Construct):
    """Signal and timer run the same reconcile step, so they share a role and a log group."""

    def __init__(self, scope: Construct, id: str, code: lambda_.Code, topics: Topics) -> None:
        super().__init__(scope, id)
        factory = _FunctionFactory(self, code, topics)
        self.role = factory.role
        self.failed = build_dead_letter_queue(self, "Failed")
        self.signal = factory.build("signal", "Looks at a table that an alarm or a client says is throttled")
        self.timer = factory.build("timer", "Follows up incidents and changes, every minute")
        self.signal.configure_async_invoke(
            max_event_age=SIGNAL_MAX_AGE, on_failure=destinations.SqsDestination(self.failed)
        )
        # The next tick is the retry, and a failed one holds nothing worth keeping.
        self.timer.configure_async_invoke(retry_attempts=0, max_event_age=Duration.minutes(1))


class Farewell(Construct):
    """Publishes a last message, with the changes still outstanding, when CloudFormation deletes the guard."""

    def __init__(self, scope: Construct, id: str, code: lambda_.Code, topics: Topics, ledger: dynamodb.Table) -> None:
        super().__init__(scope, id)
        factory = _FunctionFactory(self, code, topics)
        factory.role.add_to_policy(
            iam.PolicyStatement(
                actions=["dynamodb:GetItem", "dynamodb:Query"],
                resources=[ledger.table_arn, f"{ledger.table_arn}/index/{names.AGENDA_INDEX}"],
            )
        )
        function = factory.build("lifecycle", "Sends a last message when the guard is removed")
        resource = CustomResource(
            self,
            "Message",
            resource_type="Custom::ThrottleGuardFarewell",
            service_token=function.function_arn,
            service_timeout=Duration.minutes(5),
        )
        # Deletion runs against the dependencies, so the topics, their key and their subscribers outlast this.
        resource.node.add_dependency(topics)


class _FunctionFactory:
    """Builds functions with one role, which can log and publish, and no AWS managed policy."""

    def __init__(self, scope: Construct, code: lambda_.Code, topics: Topics) -> None:
        self._scope = scope
        self._code = code
        self._environment = {
            names.CONFIG_FILE_VARIABLE: bundle.CONFIG_FILE,
            names.ACCOUNT_VARIABLE: Stack.of(scope).account,
            **topics.environment,
        }
        self._logs = logs.LogGroup(
            scope, "Logs", retention=logs.RetentionDays.THREE_MONTHS, removal_policy=RemovalPolicy.DESTROY
        )
        self.role = iam.Role(scope, "Role", assumed_by=iam.ServicePrincipal("lambda.amazonaws.com"))
        self._logs.grant_write(self.role)
        topics.grant_publish(self.role)

    def build(self, handler: str, description: str) -> lambda_.Function:
        function = lambda_.Function(
            self._scope,
            handler.title(),
            description=f"throttle-guard: {description}",
            handler=f"throttle_guard.handlers.{handler}.handler",
            code=self._code,
            runtime=bundle.RUNTIME,
            architecture=bundle.ARCHITECTURE,
            memory_size=names.FUNCTION_MEMORY_MB,
            timeout=Duration.seconds(names.FUNCTION_TIMEOUT_SECONDS),
            environment=self._environment,
            role=self.role,
            log_group=self._logs,
        )
        acknowledge(function, "L1", f"The bundle's wheels and bytecode are for Python {bundle.PYTHON_VERSION}.")
        return function


def build_dead_letter_queue(scope: Construct, id: str) -> sqs.Queue:
    queue = sqs.Queue(
        scope, id, retention_period=Duration.days(14), encryption=sqs.QueueEncryption.SQS_MANAGED, enforce_ssl=True
    )
    acknowledge(queue, "SQS3", "This is a dead-letter queue.")
    return queue

"""The ThrottleGuard construct."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, cast

from aws_cdk import AspectPriority, Aspects, Stack, Token
from aws_cdk import aws_dynamodb as dynamodb
from aws_cdk import aws_events as events
from aws_cdk import aws_iam as iam
from aws_cdk import aws_kms as kms
from aws_cdk import aws_lambda as lambda_
from aws_cdk import aws_sns as sns
from constructs import Construct

from throttle_guard import client, names
from throttle_guard.core.config import Config
from throttle_guard.files import load_config
from throttle_guard.inputs import InputError, suggest
from throttle_guard_cdk.bundle import bundled_code
from throttle_guard_cdk.central_bus import AlarmForwarding
from throttle_guard_cdk.dashboard import build_dashboard
from throttle_guard_cdk.delivery import DeliveryPolicy
from throttle_guard_cdk.functions import Workers
from throttle_guard_cdk.global_tables import GlobalTableWarning
from throttle_guard_cdk.health import Health
from throttle_guard_cdk.keys import refuse_alias, via_dynamodb
from throttle_guard_cdk.ledger import Ledger
from throttle_guard_cdk.nag import acknowledge_wildcard
from throttle_guard_cdk.people import PeoplePolicies
from throttle_guard_cdk.permissions import Permissions, allow_unlisted_action
from throttle_guard_cdk.policy_quota import ManagedPolicyQuota, allow_for_long_names
from throttle_guard_cdk.signals import Signals
from throttle_guard_cdk.topics import Topics
from throttle_guard_cdk.uninstall import LastMessage

# Their names travel in the functions' environment, which Lambda limits to 4 KB.
MAX_PROTECTED_TABLES = 30


class ThrottleGuard(Construct):
    """Watches every DynamoDB table of an account and Region, and remedies throttling on those that opt in.

    Args:
        config: A configuration or its file. By default throttle-guard.toml, and without one the guard is read-only.
        topic: An existing topic for the text messages. Its policy is left as it is.
        key: An existing key for the guard's topics. If `topic` is under a customer managed key, this must be it.
        table_keys: Customer managed keys of watched tables, which the guard may then decrypt through DynamoDB.
        code: The zip that `throttle-guard export` wrote for this same configuration. By default it is built here.
        ledger_revision: Give it a new value to have a deploy check the ledger, and create it if it was deleted. A new
            release or configuration does that too.
    """

    def __init__(
        self,
        scope: Construct,
        id: str,
        *,
        config: Config | Path | str | None = None,
        topic: sns.ITopic | None = None,
        key: kms.IKey | None = None,
        table_keys: Sequence[kms.IKey] = (),
        code: lambda_.Code | None = None,
        ledger_revision: str = "0",
    ) -> None:
        super().__init__(scope, id)
        self._refuse_a_second_guard()
        if key:
            refuse_alias("key", key)
        for table_key in table_keys:
            refuse_alias("table_keys", table_key)
        self.config = config if isinstance(config, Config) else load_config(Path(config) if config else None)
        self._protected: dict[str, str] = {}
        allow_for_long_names(self, self.config.tables)

        code = code or bundled_code(self, self.config)
        self.bus = events.EventBus(self, "Bus", event_bus_name=client.BUS_NAME)
        self.ledger = Ledger(self, "Ledger", code, self.config, ledger_revision)
        self.topics = Topics(self, "Topics", self.config.notify, topic, key)
        delivery = DeliveryPolicy(self, "Delivery", code, self.topics.own)
        # Another ID would replace the resource, and deleting the old one would send a false "removed" message.
        last_message = LastMessage(self, "Farewell", code, self.topics, self.ledger)
        self.workers = Workers(self, "Workers", code, self.topics, self.config.functions)
        self._permissions = Permissions(self.workers.role, self.config)
        self._permissions.allow_table_keys(table_keys)
        stack = Stack.of(self)
        self.people_policies = PeoplePolicies(
            topic_arns=[*self.topics.arns.values()],
            table_keys={each.key_arn: via_dynamodb(stack, each.key_arn) for each in table_keys},
            partition=stack.partition,
            account=stack.account,
            region=stack.region,
        )
        self.node.add_validation(ManagedPolicyQuota(self.workers.role))
        cloudwatch = self.config.cloudwatch
        signals = Signals(self, "Signals", self.workers, self.bus, cloudwatch)
        health = Health(self, "Health", self.workers, signals.undelivered, self.topics)
        self.dashboard = build_dashboard(self, self.workers, health, cloudwatch) if cloudwatch.dashboard else None

        # The bus's fixed name is the Region's lock: a second guard fails on it before it has touched anything else.
        self.ledger.node.add_dependency(self.bus)
        self.topics.node.add_dependency(self.bus)
        delivery.node.add_dependency(self.bus)
        # Deletion runs backwards: the alarms go before the guard falls silent, and nothing can change a table once
        # the last message has listed what is outstanding.
        self.workers.role.node.add_dependency(last_message)
        signals.node.add_dependency(last_message)
        health.node.add_dependency(signals)
        if event_bus := self.config.notify.event_bus:
            forwarding = AlarmForwarding(self, "Forwarding", event_bus, health.alarm_names, signals.undelivered)
            forwarding.node.add_dependency(last_message)

    def protect(self, table: dynamodb.ITable, profile: str = "reversible") -> None:
        """Opt `table` in, as an entry in `[tables]` would, even if its name is known only at deployment."""
        profile = profile.strip().lower()
        if profile not in self.config.all_profiles:
            known = self.config.all_profiles
            raise InputError(f'protect({table.node.path}): there is no profile "{profile}"; {suggest(profile, known)}')
        if table.table_name in self._protected:
            raise InputError(f"protect({table.node.path}): it is already protected; keep one call")
        if len(self._protected) == MAX_PROTECTED_TABLES:
            raise InputError(
                f"protect({table.node.path}): past the limit of {MAX_PROTECTED_TABLES} tables; "
                f"opt more in with a glob in [tables], or the tag {names.TAG_KEY}"
            )
        self._protected[table.table_name] = profile
        if self.config.all_profiles[profile].remedies:
            Aspects.of(table).add(GlobalTableWarning(table, self.config), priority=AspectPriority.READONLY)
        self._permissions.allow_profile(self.config.all_profiles[profile], table.table_name)
        tables = Stack.of(self).to_json_string([[*entry] for entry in self._protected.items()])
        for function in (self.workers.signal, self.workers.timer):
            function.add_environment(names.TABLES_VARIABLE, tables)

    def grant_send(self, grantee: iam.IGrantable) -> iam.Grant:
        """Let an application report throttles with `throttle_guard.client.attach`."""
        # By name, so that the application's stack does not come to depend on the guard's, which may depend on it.
        bus_arn = Stack.of(self).format_arn(service="events", resource="event-bus", resource_name=client.BUS_NAME)
        return iam.Grant.add_to_principal(grantee=grantee, actions=["events:PutEvents"], resource_arns=[bus_arn])

    def grant_read(self, role: iam.IRole) -> None:
        """Let a person run the commands that change nothing, such as `status`, `diagnose` and `report`."""
        self._attach("ReadOnlyPolicy", self.people_policies.read_only(), role)

    def grant_on_call(self, role: iam.IRole) -> None:
        """Let a person also overrule the guard. That includes `UpdateTable` on every table of the Region."""
        self._attach("OnCallPolicy", self.people_policies.on_call(), role)

    def _attach(self, id: str, document: dict[str, Any], role: iam.IRole) -> None:
        """The policy names the role, so that the role's stack does not come to depend on the guard's."""
        policy = cast(iam.ManagedPolicy | None, self.node.try_find_child(id))
        if policy is None:
            policy = iam.ManagedPolicy(self, id, document=iam.PolicyDocument.from_json(document))
            allow_unlisted_action(policy)
            for arn in {arn for statement in document["Statement"] for arn in statement["Resource"] if "*" in arn}:
                acknowledge_wildcard(policy, arn, "The commands work on any table, and some actions take no resource.")
        policy.attach_to_role(role)

    def _refuse_a_second_guard(self) -> None:
        stack = Stack.of(self)
        # Stacks that name no account or Region may each be deployed to a different one.
        anywhere = Token.is_unresolved(stack.account) or Token.is_unresolved(stack.region)
        for other in (stack if anywhere else self.node.root).node.find_all():
            if (
                isinstance(other, ThrottleGuard)
                and other is not self
                and Stack.of(other).environment == stack.environment
            ):
                raise InputError(
                    f"{self.node.path}: {other.node.path} already guards this account and Region; keep one of them"
                )

"""Where the guard's messages go."""

from aws_cdk import Duration, RemovalPolicy, Stack
from aws_cdk import aws_iam as iam
from aws_cdk import aws_kms as kms
from aws_cdk import aws_sns as sns
from constructs import Construct

from throttle_guard import names
from throttle_guard.core.config import Notify

KEY_ACTIONS = ["kms:Decrypt", "kms:GenerateDataKey"]


class Topics(Construct):
    """A topic for each message format, one for a pager, and one for the alarms on the guard itself."""

    def __init__(self, scope: Construct, id: str, notify: Notify, topic: sns.ITopic | None, key: kms.IKey | None):
        super().__init__(scope, id)
        # Alarms cannot publish to a topic under the AWS managed key.
        self.key = key or kms.Key(
            self,
            "Key",
            description="Encrypts throttle-guard's topics",
            enable_key_rotation=True,
            removal_policy=RemovalPolicy.DESTROY,
            pending_window=Duration.days(7),
        )
        self.key.add_to_resource_policy(self._allow_alarms(["kms:Decrypt", "kms:GenerateDataKey*"], "*"))
        self.text = topic or self._build_topic("Text")
        self.chat = self._build_topic("Chat") if notify.chat else None
        self.json = self._build_topic("Json") if notify.json_topic else None
        self.pager = self._build_topic("Pager") if notify.pager else None  # its subscriber's URL is a secret
        # An alarm's message has no attributes, and no filter policy matches such a message, not even `exists: false`.
        # So whoever filters the text topic also needs this one.
        # https://docs.aws.amazon.com/sns/latest/dg/attribute-key-matching.html
        self.health = self._build_topic("Health")

        formats = {"text": self.text, "chat": self.chat, "json": self.json, names.PAGER: self.pager}
        self.arns = {names.TOPIC_VARIABLES[name]: topic.topic_arn for name, topic in formats.items() if topic}
        self._event_bus = notify.event_bus
        self.environment = self.arns | ({names.EVENT_BUS_VARIABLE: notify.event_bus} if notify.event_bus else {})
        # Amazon Q Developer can show an alarm; readers of the JSON topic expect the guard's own form only.
        self.for_alarms = [topic for topic in (self.text, self.chat, self.pager, self.health) if topic]
        # Those that this construct made. A policy put on someone else's topic would replace the one that it has.
        self.own = [topic for topic in (*formats.values(), self.health) if topic and topic.node.scope is self]
        for topic in self.for_alarms:
            if topic in self.own:
                topic.add_to_resource_policy(self._allow_alarms(["sns:Publish"], topic.topic_arn))
        self._subscribe_people(notify)

    def grant_publish(self, role: iam.Role) -> None:
        via_sns = {"StringEquals": {"kms:ViaService": f"sns.{Stack.of(self).region}.amazonaws.com"}}
        role.add_to_policy(iam.PolicyStatement(actions=["sns:Publish"], resources=[*self.arns.values()]))
        role.add_to_policy(iam.PolicyStatement(actions=KEY_ACTIONS, resources=[self.key.key_arn], conditions=via_sns))
        if self._event_bus:
            role.add_to_policy(iam.PolicyStatement(actions=["events:PutEvents"], resources=[self._event_bus]))

    def _build_topic(self, id: str) -> sns.Topic:
        return sns.Topic(self, id, display_name="throttle-guard", master_key=self.key, enforce_ssl=True)

    def _allow_alarms(self, actions: list[str], resource: str) -> iam.PolicyStatement:
        return iam.PolicyStatement(
            principals=[iam.ServicePrincipal("cloudwatch.amazonaws.com")],
            actions=actions,
            resources=[resource],
            conditions={"StringEquals": {"aws:SourceAccount": Stack.of(self).account}},
        )

    def _subscribe_people(self, notify: Notify) -> None:
        pages = {"severity": sns.SubscriptionFilter.string_filter(allowlist=["page"])}
        for address in sorted({*notify.email}):
            self._subscribe("Messages", self.text, address)
        # SNS allows an address one subscription to a topic, so both lists name it alike and a move is an update.
        for address in sorted({*notify.page_email} - {*notify.email}):
            self._subscribe("Messages", self.text, address, pages)
            self._subscribe("Alarms", self.health, address)

    def _subscribe(
        self, purpose: str, topic: sns.ITopic, address: str, policy: dict[str, sns.SubscriptionFilter] | None = None
    ) -> None:
        sns.Subscription(
            self,
            f"{purpose} {address}",
            topic=topic,
            protocol=sns.SubscriptionProtocol.EMAIL,
            endpoint=address,
            filter_policy=policy,
        )

"""What the signal and timer functions may do. Rights to change anything follow the profiles in use."""

from collections.abc import Sequence
from typing import Any, cast

from aws_cdk import ArnFormat, CfnResource, Stack
from aws_cdk import aws_iam as iam
from aws_cdk import aws_kms as kms

from throttle_guard import names
from throttle_guard.core import remedies
from throttle_guard.core.config import Config, Profile
from throttle_guard.core.settings import Api
from throttle_guard_cdk.keys import via_dynamodb
from throttle_guard_cdk.nag import acknowledge_wildcard

# Any value will do, so that a table whose tag has moved to `observe` or `off` can still be restored.
TAGGED = {"Null": {f"aws:ResourceTag/{names.TAG_KEY}": "false"}}

Conditions = dict[str, Any] | None


def allow_unlisted_action(policy: iam.ManagedPolicy) -> None:
    """DescribeAlarmContributors is in CloudWatch's API, but not in cfn-lint's list of actions."""
    cast(CfnResource, policy.node.default_child).add_metadata("cfn-lint", {"config": {"ignore_checks": ["W3037"]}})


class Permissions:
    def __init__(self, role: iam.Role, config: Config) -> None:
        self._role = role
        self._stack = Stack.of(role)
        self._allow_watching()
        self._allow_ledger()
        if config.global_tables.home_regions:
            self._allow_reading_peers()
        # An entry that opts out gets no Deny: a table that has just opted out may still need restoring.
        self.allow_profile(config.all_profiles[config.default_profile], "*")
        for glob, name in config.tables.items():
            self.allow_profile(config.all_profiles[name], glob)
        for name in config.tag_profiles:
            self.allow_profile(config.all_profiles[name], "*", TAGGED)

    def allow_profile(self, profile: Profile, tables: str, conditions: Conditions = None) -> None:
        """Allow what `profile` does on `tables`, a name or a glob. The CDK drops statements that repeat."""
        table = self._arn("dynamodb", f"table/{tables}")
        opted_in = "The configuration opts these tables in, by default, by a glob or by their tag."
        apis = {api for name in profile.remedies for api in remedies.apis(name)}
        if Api.UPDATE_TABLE in apis:
            self._allow(["dynamodb:UpdateTable"], [table], opted_in, conditions)
        if Api.REGISTER_SCALABLE_TARGET in apis:
            self._allow_scaling()
        if Api.REQUEST_QUOTA_INCREASE in apis:
            quotas = [self._arn("servicequotas", f"dynamodb/{code}") for code in names.QUOTA_CODES.values()]
            self._allow(["servicequotas:RequestServiceQuotaIncrease"], quotas)
            self._allow_service_role("servicequotas.amazonaws.com", "ServiceQuotas")
        if Api.UPDATE_CONTRIBUTOR_INSIGHTS in apis:
            actions = ["dynamodb:DescribeContributorInsights", "dynamodb:UpdateContributorInsights"]
            self._allow(actions, [table, f"{table}/index/*"], opted_in, conditions)
            rules = self._arn("cloudwatch", "insight-rule/DynamoDBContributorInsights-*")
            self._allow(["cloudwatch:GetInsightRuleReport"], [rules], "DynamoDB names its rules as it creates them.")
            self._allow_service_role(
                "contributorinsights.dynamodb.amazonaws.com", "DynamoDBCloudWatchContributorInsights"
            )
        if profile.anticipate:
            self._allow(["tag:GetResources"], ["*"], "These actions take no resource.")

    def allow_table_keys(self, keys: Sequence[kms.IKey]) -> None:
        for key in keys:
            why_wildcard = "The keys were given as a pattern, and can be used only through DynamoDB."
            self._allow(["kms:Decrypt"], [key.key_arn], why_wildcard, via_dynamodb(self._stack, key.key_arn))

    def _allow_watching(self) -> None:
        """All that a read-only guard does outside its own stack, as a policy that can be reviewed alone."""
        tables = self._arn("dynamodb", "table/*")
        legacy = self._arn("dynamodb", "global-table/*", region="")
        grants = [
            (["dynamodb:DescribeTable", "dynamodb:ListTagsOfResource"], [tables]),
            (["dynamodb:DescribeGlobalTable"], [tables, legacy]),
            (
                [
                    "application-autoscaling:DescribeScalableTargets",
                    "application-autoscaling:DescribeScalingActivities",
                    "application-autoscaling:DescribeScalingPolicies",
                    "application-autoscaling:DescribeScheduledActions",
                    "cloudwatch:GetMetricData",
                    "dynamodb:DescribeLimits",
                    "dynamodb:ListTables",
                ],
                ["*"],
            ),
            (
                ["cloudwatch:DescribeAlarmContributors", "cloudwatch:DescribeAlarms"],
                [self._arn("cloudwatch", f"alarm:{name}") for name in names.ALARM_QUERIES],
            ),
        ]
        policy = iam.ManagedPolicy(
            self._role,
            "Watch",
            statements=[iam.PolicyStatement(actions=actions, resources=resources) for actions, resources in grants],
        )
        self._role.add_managed_policy(policy)
        for arn in (tables, legacy):
            acknowledge_wildcard(policy, arn, "Every table is watched, and these actions read no items.")
        acknowledge_wildcard(policy, "*", "These read-only actions take no resource.")
        allow_unlisted_action(policy)

    def _allow_ledger(self) -> None:
        ledger = self._arn("dynamodb", f"table/{names.LEDGER_NAME}")
        self._allow([f"dynamodb:{action}" for action in ("DeleteItem", "GetItem", "PutItem", "UpdateItem")], [ledger])
        self._allow(["dynamodb:Query"], [ledger, f"{ledger}/index/{names.AGENDA_INDEX}"])
        self._role.add_to_policy(
            iam.PolicyStatement(
                effect=iam.Effect.DENY,
                actions=["dynamodb:UpdateContributorInsights", "dynamodb:UpdateTable"],
                resources=[ledger, f"{ledger}/index/*"],
            )
        )

    def _allow_reading_peers(self) -> None:
        """A global table's other Regions are only read. The actions that take no resource reach them already."""
        anywhere = "A global table may have a replica in any Region."
        self._allow(["dynamodb:DescribeTable"], [self._arn("dynamodb", "table/*", region="*")], anywhere)
        self._allow(["dynamodb:GetItem"], [self._arn("dynamodb", f"table/{names.LEDGER_NAME}", region="*")], anywhere)

    def _allow_scaling(self) -> None:
        self._allow(
            ["application-autoscaling:RegisterScalableTarget"],
            [self._arn("application-autoscaling", "scalable-target/*")],
            "A scaling target's ARN is opaque and does not carry its table's tags.",
            {"StringEquals": {"application-autoscaling:service-namespace": "dynamodb"}},
        )
        # The guard never makes these calls. RegisterScalableTarget tries them in its caller's name, with no alarm name,
        # so only "*" can match. The condition keeps the role from making them itself.
        # https://docs.aws.amazon.com/autoscaling/application/userguide/security_iam_permission_validation.html
        self._allow(
            ["cloudwatch:DeleteAlarms", "cloudwatch:DescribeAlarms", "cloudwatch:PutMetricAlarm"],
            ["*"],
            "These actions take no resource, or are checked by auto scaling without one.",
            {"ForAnyValue:StringEquals": {"aws:CalledVia": ["application-autoscaling.amazonaws.com"]}},
        )

    def _allow_service_role(self, service: str, suffix: str) -> None:
        """The first use of `service` in an account creates its role, with the caller's rights."""
        role = f"role/aws-service-role/{service}/AWSServiceRoleFor{suffix}"
        self._allow(
            ["iam:CreateServiceLinkedRole"],
            [self._stack.format_arn(service="iam", region="", resource=role)],
            conditions={"StringEquals": {"iam:AWSServiceName": service}},
        )

    def _allow(
        self, actions: list[str], arns: list[str], why_wildcard: str | None = None, conditions: Conditions = None
    ) -> None:
        self._role.add_to_policy(iam.PolicyStatement(actions=actions, resources=arns, conditions=conditions))
        for arn in arns:
            if why_wildcard and "*" in arn:
                acknowledge_wildcard(self._role, arn, why_wildcard)

    def _arn(self, service: str, resource: str, region: str | None = None) -> str:
        return self._stack.format_arn(
            service=service, region=region, resource=resource, arn_format=ArnFormat.NO_RESOURCE_NAME
        )

"""What a person needs for the `throttle-guard` command, as IAM policy documents. Neither covers `drill`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from throttle_guard import names

Statement = dict[str, Any]


@dataclass(frozen=True)
class PeoplePolicies:
    """For one guard, or with the defaults for whichever account the policy is attached in."""

    topic_arns: Sequence[str]
    table_keys: Mapping[str, dict[str, Any]]  # by ARN, the condition that keeps each to DynamoDB
    partition: str = "*"
    account: str = "*"
    region: str = "*"

    def read_only(self) -> dict[str, Any]:
        """For the commands that change nothing. It reads no item of any table but the ledger."""
        return {"Version": "2012-10-17", "Statement": self._reading()}

    def on_call(self) -> dict[str, Any]:
        """Also for the commands that overrule the guard, and the `aws` commands that raise a limit."""
        return {"Version": "2012-10-17", "Statement": [*self._reading(), *self._overruling()]}

    def _reading(self) -> list[Statement]:
        # A global table is also read in its other Regions, and so is the ledger there.
        tables = self._arn("dynamodb", "table/*", region="*")
        ledger = self._arn("dynamodb", f"table/{names.LEDGER_NAME}", region="*")
        return [
            _allow(
                ["dynamodb:DescribeContributorInsights", "dynamodb:DescribeTable", "dynamodb:ListTagsOfResource"],
                [tables],
            ),
            _allow(["dynamodb:DescribeGlobalTable"], [tables, self._arn("dynamodb", "global-table/*", region="")]),
            _allow(
                [
                    "application-autoscaling:DescribeScalableTargets",
                    "application-autoscaling:DescribeScalingActivities",
                    "application-autoscaling:DescribeScalingPolicies",
                    "application-autoscaling:DescribeScheduledActions",
                    "cloudwatch:DescribeAlarmContributors",
                    "cloudwatch:DescribeAlarms",
                    "cloudwatch:GetMetricData",
                    "dynamodb:DescribeLimits",
                    "dynamodb:ListTables",
                    "tag:GetResources",
                ],
                ["*"],
            ),
            _allow(
                ["cloudwatch:GetInsightRuleReport"],
                [self._arn("cloudwatch", "insight-rule/DynamoDBContributorInsights-*")],
            ),
            _allow(["dynamodb:GetItem", "dynamodb:Query"], [ledger, f"{ledger}/index/{names.AGENDA_INDEX}"]),
            _allow(["sns:ListSubscriptionsByTopic"], self.topic_arns),
            *(_allow(["kms:Decrypt"], [arn], conditions) for arn, conditions in self.table_keys.items()),
        ]

    def _overruling(self) -> list[Statement]:
        return [
            _allow(["dynamodb:PutItem", "dynamodb:UpdateItem"], [self._arn("dynamodb", f"table/{names.LEDGER_NAME}")]),
            # Every table, since one that has opted out may still need restoring, and a page may be about any.
            _allow(["dynamodb:UpdateContributorInsights", "dynamodb:UpdateTable"], [self._arn("dynamodb", "table/*")]),
            _allow(
                ["application-autoscaling:RegisterScalableTarget"],
                [self._arn("application-autoscaling", "scalable-target/*")],
                {"StringEquals": {"application-autoscaling:service-namespace": "dynamodb"}},
            ),
            _allow(
                ["servicequotas:RequestServiceQuotaIncrease"],
                [self._arn("servicequotas", f"dynamodb/{code}") for code in names.QUOTA_CODES.values()],
            ),
            # Auto scaling checks that its caller could make these calls, as it does for the guard's own role.
            _allow(
                ["cloudwatch:DeleteAlarms", "cloudwatch:PutMetricAlarm"],
                ["*"],
                {"ForAnyValue:StringEquals": {"aws:CalledVia": ["application-autoscaling.amazonaws.com"]}},
            ),
        ]

    def _arn(self, service: str, resource: str, region: str | None = None) -> str:
        return f"arn:{self.partition}:{service}:{self.region if region is None else region}:{self.account}:{resource}"


def _allow(actions: Sequence[str], arns: Sequence[str], conditions: dict[str, Any] | None = None) -> Statement:
    statement = {"Effect": "Allow", "Action": [*actions], "Resource": [*arns]}
    return statement | {"Condition": conditions} if conditions else statement

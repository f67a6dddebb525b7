"""Keeps the role's policies within IAM's quotas, which CloudFormation would meet only half-way through a deploy.

https://docs.aws.amazon.com/IAM/latest/UserGuide/reference_iam-quotas.html
"""

from collections.abc import Iterable

import jsii
from aws_cdk import aws_iam as iam
from constructs import Construct, IValidation

from throttle_guard import names

MAX_MANAGED_POLICIES = 10

# The CDK splits a role's statements into policies by their size, and has to guess the length of each ARN.
ARN_LENGTH_CONTEXT_KEY = "@aws-cdk/aws-iam.arnSizeEstimate"
DEFAULT_ARN_LENGTH = 150


def allow_for_long_names(scope: Construct, tables: Iterable[str]) -> None:
    """Raise the CDK's guess where it would overfill a policy. Call this before `scope` has children."""
    arns = [f"arn:aws-us-gov:dynamodb:ap-southeast-1:123456789012:table/{table}/index/*" for table in tables]
    longest = max(map(len, arns), default=0)
    if longest > DEFAULT_ARN_LENGTH:
        scope.node.set_context(ARN_LENGTH_CONTEXT_KEY, longest)


@jsii.implements(IValidation)
class ManagedPolicyQuota:
    """Stops synthesis if the role needs too many policies. Validations run after the CDK has split them."""

    def __init__(self, role: iam.Role) -> None:
        self._role = role

    def validate(self) -> list[str]:
        policies = [child for child in self._role.node.find_all() if isinstance(child, iam.CfnManagedPolicy)]
        if len(policies) <= MAX_MANAGED_POLICIES:
            return []
        return [
            f"[tables] has more names than one role's policies hold: they need {len(policies)} managed policies, and "
            f'IAM attaches {MAX_MANAGED_POLICIES}. Replace names with globs, such as "orders-*", or list the profile '
            f"in tag_profiles and tag the tables {names.TAG_KEY}=PROFILE."
        ]

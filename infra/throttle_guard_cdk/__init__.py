"""throttle-guard for the AWS CDK."""

from throttle_guard_cdk.construct import ThrottleGuard
from throttle_guard_cdk.rollout import ThrottleGuardRollout
from throttle_guard_cdk.stack import ThrottleGuardStack

__all__ = ["ThrottleGuard", "ThrottleGuardRollout", "ThrottleGuardStack"]

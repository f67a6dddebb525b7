"""Adds what Application Auto Scaling knows to a table."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from throttle_guard.aws.clients import Clients
from throttle_guard.aws.errors import QUOTA_MESSAGES, translated
from throttle_guard.core.durations import MINUTE
from throttle_guard.core.model.table import Side, Table

IDS_PER_CALL = 50
SCALE_OUT_SUSPENDED = "scaling out is suspended (DynamicScalingOutSuspended)"
# A failed activity quotes UpdateTable's error. Most of those pass by themselves, and these do not.
LASTING_FAILURES = (*QUOTA_MESSAGES, "not authorized", "AccessDenied", "assume role", "KMS")


def target(table: str, side: Side) -> dict[str, Any]:
    """The parameters that name one side's scalable target."""
    return {
        "ServiceNamespace": "dynamodb",
        "ResourceId": f"table/{table}" + (f"/index/{side.index}" if side.index else ""),
        "ScalableDimension": f"dynamodb:{'index' if side.index else 'table'}:{side.direction.title()}CapacityUnits",
    }


def _key(parameters: Mapping[str, Any]) -> tuple[str, str]:
    return parameters["ResourceId"], parameters["ScalableDimension"]


@translated()
def with_bounds(aws: Clients, tables: list[Table]) -> list[Table]:
    """Add each scalable target's minimum and maximum, and whether its scaling is suspended."""
    ids = sorted({target(table.name, side)["ResourceId"] for table in tables for side in table.sides})
    paginator = aws.scaling.get_paginator("describe_scalable_targets")
    found = {
        _key(scalable): scalable
        for start in range(0, len(ids), IDS_PER_CALL)
        for page in paginator.paginate(ServiceNamespace="dynamodb", ResourceIds=ids[start : start + IDS_PER_CALL])
        for scalable in page["ScalableTargets"]
    }

    def bounded(table: Table) -> Table:
        sides = dict(table.sides)
        for side in sides:
            if scalable := found.get(_key(target(table.name, side))):
                suspended = scalable.get("SuspendedState", {})
                sides[side] = sides[side]._replace(
                    min=scalable["MinCapacity"],
                    max=scalable["MaxCapacity"],
                    scale_out_error=SCALE_OUT_SUSPENDED if suspended.get("DynamicScalingOutSuspended") else None,
                    scale_in_suspended=suspended.get("DynamicScalingInSuspended", False),
                )
        return replace(table, sides=sides)

    return [bounded(table) for table in tables]


@translated()
def with_policies(aws: Clients, table: Table) -> Table:
    """Add each scaled side's target tracking policy. `table` must have been through `with_bounds`."""
    scaled = {_key(target(table.name, side)): side for side, each in table.sides.items() if each.is_scaled}
    paginator = aws.scaling.get_paginator("describe_scaling_policies")
    policies = {
        _key(policy): policy["TargetTrackingScalingPolicyConfiguration"]
        for resource in sorted({resource for resource, _ in scaled})
        for page in paginator.paginate(ServiceNamespace="dynamodb", ResourceId=resource)
        for policy in page["ScalingPolicies"]
        if "TargetTrackingScalingPolicyConfiguration" in policy
    }
    sides = dict(table.sides)
    for key, side in scaled.items():
        if policy := policies.get(key):
            is_disabled = policy.get("DisableScaleIn", False)
            sides[side] = sides[side]._replace(target=policy["TargetValue"] / 100, scale_in_disabled=is_disabled)
        else:
            sides[side] = sides[side]._replace(has_policy=False)
    return replace(table, sides=sides)


@translated()
def failure(aws: Clients, table: str, side: Side, now: float) -> str | None:
    """Why the side's latest scaling activity failed, if it did so lately and for a reason that lasts."""
    for activity in aws.scaling.describe_scaling_activities(**target(table, side), MaxResults=1)["ScalingActivities"]:
        message = activity.get("StatusMessage", "")
        is_recent = activity["StartTime"].timestamp() > now - 30 * MINUTE
        is_lasting = any(fragment in message for fragment in LASTING_FAILURES)
        if activity["StatusCode"] == "Failed" and is_recent and is_lasting:
            return f"its last activity failed ({message.rstrip('.')})"
    return None

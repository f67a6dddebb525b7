"""Adds what Application Auto Scaling knows to a table."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from throttle_guard.aws.clients import Clients
from throttle_guard.aws.errors import translated
from throttle_guard.core.table import MINUTE, Side, Table

IDS_PER_CALL = 50


def target(table: str, side: Side) -> dict[str, Any]:
    """The parameters that name one side's scalable target."""
    return {
        "ServiceNamespace": "dynamodb",
        "ResourceId": f"table/{table}" + (f"/index/{side.index}" if side.index else ""),
        "ScalableDimension": f"dynamodb:{'index' if side.index else 'table'}:{side.direction.title()}CapacityUnits",
    }


def _key(of: Mapping[str, Any]) -> tuple[str, str]:
    return of["ResourceId"], of["ScalableDimension"]


@translated()
def with_bounds(aws: Clients, tables: list[Table]) -> list[Table]:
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
                is_suspended = scalable.get("SuspendedState", {}).get("DynamicScalingOutSuspended")
                blocked = "scaling out is suspended (DynamicScalingOutSuspended)" if is_suspended else None
                low, high = scalable["MinCapacity"], scalable["MaxCapacity"]
                sides[side] = replace(sides[side], min=low, max=high, blocked=blocked)
        return replace(table, sides=sides)

    return [bounded(table) for table in tables]


@translated()
def utilisation_targets(aws: Clients, table: Table) -> dict[Side, float]:
    scaled = {_key(target(table.name, side)): side for side, t in table.sides.items() if t.is_scaled}
    paginator = aws.scaling.get_paginator("describe_scaling_policies")
    return {
        scaled[_key(policy)]: policy["TargetTrackingScalingPolicyConfiguration"]["TargetValue"] / 100
        for resource in sorted({resource for resource, _ in scaled})
        for page in paginator.paginate(ServiceNamespace="dynamodb", ResourceId=resource)
        for policy in page["ScalingPolicies"]
        if _key(policy) in scaled and "TargetTrackingScalingPolicyConfiguration" in policy
    }


@translated()
def failure(aws: Clients, table: str, side: Side, now: float) -> str | None:
    """Why the side's latest scaling activity failed, if it did so lately and was not merely a refused decrease."""
    for activity in aws.scaling.describe_scaling_activities(**target(table, side), MaxResults=1)["ScalingActivities"]:
        message = activity.get("StatusMessage", "no reason was given")
        is_recent = activity["StartTime"].timestamp() > now - 30 * MINUTE
        is_passing = "decreases are limited" in message or "being updated" in message
        if activity["StatusCode"] == "Failed" and is_recent and not is_passing:
            return f"its last activity failed ({message.rstrip('.')})"
    return None

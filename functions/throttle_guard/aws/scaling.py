"""Adds what Application Auto Scaling knows to a table."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from typing import Any
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError

from throttle_guard.aws.clients import Clients
from throttle_guard.aws.errors import QUOTA_MESSAGES, translated
from throttle_guard.core.durations import DAY, HOUR, MINUTE
from throttle_guard.core.model.table import ScheduledAction, Setting, Side, Table

IDS_PER_CALL = 50
RECENT_ACTIVITIES = 20
SCALE_OUT_SUSPENDED = "scaling out is suspended (DynamicScalingOutSuspended)"
# A failed scaling activity quotes UpdateTable's error. Errors with these substrings last; others are temporary.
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
def bound(aws: Clients, table: str, setting: Setting) -> int | None:
    """A scalable target's minimum or maximum, even if its table is gone. None if there is no such target."""
    wanted = target(table, setting.side)
    reply = aws.scaling.describe_scalable_targets(ServiceNamespace="dynamodb", ResourceIds=[wanted["ResourceId"]])
    bounds = [
        {"min": each["MinCapacity"], "max": each["MaxCapacity"]}
        for each in reply["ScalableTargets"]
        if _key(each) == _key(wanted)
    ]
    return bounds[0][setting.kind] if bounds else None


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
def with_scheduled_actions(aws: Clients, table: Table, wanted: Iterable[Side], now: float) -> Table:
    sides, paginator = dict(table.sides), aws.scaling.get_paginator("describe_scheduled_actions")
    for side in wanted:
        actions = [
            action for page in paginator.paginate(**target(table.name, side)) for action in page["ScheduledActions"]
        ]
        sides[side] = sides[side]._replace(scheduled=tuple(_scheduled_action(action, now) for action in actions))
    return replace(table, sides=sides)


def _scheduled_action(action: Mapping[str, Any], now: float) -> ScheduledAction:
    bounds, next_at = action.get("ScalableTargetAction", {}), _next_run(action, now)
    if "EndTime" in action and action["EndTime"].timestamp() < max(now, next_at):
        next_at = math.inf
    return ScheduledAction(action["ScheduledActionName"], bounds.get("MinCapacity"), bounds.get("MaxCapacity"), next_at)


def _next_run(action: Mapping[str, Any], now: float) -> float:
    """The time of the action's next run: infinite if there is none, and 0 if its schedule cannot be parsed.

    https://docs.aws.amazon.com/autoscaling/application/userguide/scheduled-scaling-using-cron-expressions.html
    """
    started = action.get("StartTime", action["CreationTime"]).timestamp()
    form, _, expression = action["Schedule"].rstrip(")").partition("(")
    with suppress(CronSimError, KeyError, ValueError):
        zone = ZoneInfo(action.get("Timezone", "UTC"))
        if form == "at":
            at = datetime.fromisoformat(expression).replace(tzinfo=zone).timestamp()
            return at if at >= now - MINUTE else math.inf
        if form == "rate":
            count, unit = expression.split()
            seconds = int(count) * {"minute": MINUTE, "hour": HOUR, "day": DAY}[unit.rstrip("s")]
            return float(started + max(0, math.ceil((now - started) / seconds)) * seconds)
        # AWS counts weekdays from 1, not 0, and adds a year field. Ignoring the year can only predict a run too early.
        *fields, weekdays, _year = expression.replace("?", "*").split()
        weekdays = re.sub(r"(?<![#/\d])\d", lambda day: str(int(day[0]) - 1), weekdays)
        runs = CronSim(" ".join([*fields, weekdays]), datetime.fromtimestamp(max(now, started) - MINUTE, zone))
        return next((run.timestamp() for run in runs), math.inf)
    return 0


@translated()
def with_activities(aws: Clients, table: Table, wanted: Iterable[Side], now: float) -> Table:
    """Add what each side's recent scaling activities show: a lasting failure, a scale-in, and scheduled actions' runs.

    https://docs.aws.amazon.com/autoscaling/application/userguide/application-auto-scaling-scaling-activities.html
    """
    sides = dict(table.sides)
    for side in wanted:
        reply = aws.scaling.describe_scaling_activities(**target(table.name, side), MaxResults=RECENT_ACTIVITIES)
        activities, throughput = reply["ScalingActivities"], sides[side]
        sides[side] = throughput._replace(
            scale_out_error=throughput.scale_out_error or _lasting_failure(activities, now),
            scaled_in_at=_latest_run(activities, "AlarmLow"),
            scheduled=tuple(
                action._replace(ran_at=_latest_run(activities, f"scheduled action name {action.name} was triggered"))
                for action in throughput.scheduled
            ),
        )
    return replace(table, sides=sides)


def _latest_run(activities: Sequence[Mapping[str, Any]], cause: str) -> float:
    runs = [each for each in activities if cause in each["Cause"] and each["StatusCode"] != "Failed"]
    return max((run["StartTime"].timestamp() for run in runs), default=0)


def _lasting_failure(activities: Sequence[Mapping[str, Any]], now: float) -> str | None:
    """Why the latest scaling activity failed, if it failed in the last 30 minutes for a lasting reason. Else None."""
    for activity in activities[:1]:
        message = activity.get("StatusMessage", "")
        is_recent = activity["StartTime"].timestamp() > now - 30 * MINUTE
        is_lasting = any(fragment in message for fragment in LASTING_FAILURES)
        if activity["StatusCode"] == "Failed" and is_recent and is_lasting:
            return f"its last activity failed ({message.rstrip('.')})"
    return None

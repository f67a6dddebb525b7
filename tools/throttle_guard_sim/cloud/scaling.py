"""Application Auto Scaling. Targets go by name, so they outlive a switch of mode and even their table."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass, field

from throttle_guard_sim.cloud.account import Account, Json, RefusedError, moment, paged
from throttle_guard_sim.cloud.physics import Lane, Table
from throttle_guard_sim.cloud.update_table import check_capacities
from throttle_guard_sim.scenario import ScheduledAction

MINUTES_OVER = 2
MINUTES_UNDER = 15
SCALE_IN_MARGIN = 0.2
POLICY_NAME = "target-tracking"

Key = tuple[str, str | None, str]  # table, index and direction


@dataclass
class Target:
    min: int
    max: int
    utilisation: float | None = None  # none without a policy
    suspended: bool = False  # scaling out
    scale_in_suspended: bool = False
    scale_in_disabled: bool = False  # by the policy
    scheduled: dict[str, ScheduledAction] = field(default_factory=dict)  # by name
    activities: list[Json] = field(default_factory=list)

    @property
    def scales_in(self) -> bool:
        return bool(self.utilisation) and not (self.scale_in_suspended or self.scale_in_disabled)

    @property
    def policy(self) -> Json:
        return {"TargetValue": 100 * (self.utilisation or 0), "DisableScaleIn": self.scale_in_disabled}

    def clamp(self, units: float) -> int:
        return min(max(math.ceil(units - 1e-6), self.min), self.max)


def key_of(lane: Lane) -> Key:
    return lane.resource.table.name, lane.resource.index, lane.direction


def naming(key: Key) -> Json:
    table, index, direction = key
    return {
        "ServiceNamespace": "dynamodb",
        "ResourceId": f"table/{table}" + (f"/index/{index}" if index else ""),
        "ScalableDimension": f"dynamodb:{'index' if index else 'table'}:{direction.title()}CapacityUnits",
    }


def _key(request: Json) -> Key:
    if found := re.fullmatch(r"table/([^/]+)(?:/index/([^/]+))?", request["ResourceId"]):
        key = found[1], found[2], "read" if "Read" in request["ScalableDimension"] else "write"
        if naming(key).items() <= request.items():
            return key
    raise RefusedError("ValidationException", "Unsupported service namespace, resource type or scalable dimension")


def _bounds(action: ScheduledAction) -> Json:
    bounds = {"MinCapacity": action.min, "MaxCapacity": action.max}
    return {name: units for name, units in bounds.items() if units}


class AutoScaling:
    def __init__(self, account: Account) -> None:
        self._account = account
        self.targets: dict[Key, Target] = {}
        self.on_registered: Callable[[Lane, Target], None] = lambda lane, target: None

    def adopt(self, table: Table) -> None:
        """Register the targets that the table's scenario gives it."""
        for lane in table.lanes:
            if spec := lane.spec.auto_scaling:
                self.targets[key_of(lane)] = Target(
                    spec.min,
                    spec.max,
                    utilisation=spec.target / 100 if spec.policy else None,
                    suspended=spec.suspended,
                    scale_in_suspended=spec.scale_in == "suspended",
                    scale_in_disabled=spec.scale_in is False,
                    scheduled={f"schedule-{number}": action for number, action in enumerate(spec.scheduled, 1)},
                )

    def evaluate(self) -> None:
        """Runs when a minute becomes visible."""
        visible = self._account.visible_minutes
        for (name, index, direction), target in self.targets.items():
            table = self._account.tables.get(name)
            if not table or index not in table.resources or not target.utilisation:
                continue
            lane = table.resources[index].lanes[direction]
            if table.on_demand or table.switching or lane.resource.updates:
                continue
            rates = [lane.rate(minute) for minute in range(max(0, visible - MINUTES_UNDER), visible)]
            high, low = target.utilisation * lane.capacity, (target.utilisation - SCALE_IN_MARGIN) * lane.capacity
            if len(rates) >= MINUTES_OVER and min(rates[-MINUTES_OVER:]) > high * (1 + 1e-9) and not target.suspended:
                self._scale(lane, target, rates[-1] / target.utilisation, "monitor alarm AlarmHigh in state ALARM")
            elif len(rates) == MINUTES_UNDER and max(rates) < low and target.scales_in:
                self._scale(lane, target, max(rates) / target.utilisation, "monitor alarm AlarmLow in state ALARM")

    def _scale(self, lane: Lane, target: Target, wanted: float, cause: str) -> None:
        if (units := target.clamp(wanted)) == lane.capacity:
            return
        activity = self._start_activity(key_of(lane), f"Setting {lane.direction} capacity units to {units}.", cause)
        try:
            check_capacities(self._account, {lane: units})
        except RefusedError as error:
            activity |= {"StatusCode": "Failed", "StatusMessage": f"Failed to set capacity. Reason: {error.message}"}
            return

        def settled() -> int:
            # A change that was under way does not undo bounds that have been set since, nor outrun a split.
            is_overtaken = units < target.min or lane.capacity != started_from
            return lane.capacity if is_overtaken and lane.capacity >= units else units

        started_from = lane.capacity
        self._account.resize(lane.resource, {lane.direction: settled})

    def _start_activity(self, key: Key, description: str, cause: str) -> Json:
        activities = self.targets[key].activities
        activity = naming(key) | {
            "ActivityId": str(len(activities)),
            "Description": description,
            "Cause": cause,
            "StartTime": moment(self._account.clock.now()),
            "StatusCode": "Successful",
        }
        activities.append(activity)
        return activity

    def run_scheduled_action(self, key: Key, name: str) -> None:
        """It sets the bounds that it names. If they cross the other bound it fails, and is not tried again."""
        bounds = _bounds(self.targets[key].scheduled[name])
        description = " and ".join(f"{bound[:3].lower()} capacity to {units}" for bound, units in bounds.items())
        activity = self._start_activity(key, f"Setting {description}", f"scheduled action name {name} was triggered")
        try:
            self.register_scalable_target(naming(key) | bounds)
        except RefusedError as error:
            activity |= {"StatusCode": "Failed", "StatusMessage": error.message}
            raise

    def register_scalable_target(self, request: Json) -> Json:
        key = table, index, direction = _key(request)
        try:
            lane = self._account.resource(table, index).lanes[direction]
        except RefusedError as error:
            raise RefusedError("ValidationException", f"DynamoDB table does not exist: {table}") from error
        if lane.resource.table.on_demand or lane.resource.table.switching:
            raise RefusedError("ValidationException", "PAY_PER_REQUEST table mode is not scalable.")
        old = self.targets.get(key)
        low, high = request.get("MinCapacity", old and old.min), request.get("MaxCapacity", old and old.max)
        if low is None or high is None:
            raise RefusedError("ValidationException", "A new scalable target needs MinCapacity and MaxCapacity")
        if low > high:
            raise RefusedError("ValidationException", "Maximum capacity cannot be less than minimum capacity")
        self.on_registered(lane, self.set_bounds(lane, low, high))
        return {"ScalableTargetARN": self._account.arn("application-autoscaling", "scalable-target/0d26")}

    def set_bounds(self, lane: Lane, low: int, high: int) -> Target:
        old = self.targets.get(key_of(lane))
        self._account.note(lane.resource, f"{lane.direction}.min", old.min if old else None, low)
        self._account.note(lane.resource, f"{lane.direction}.max", old.max if old else None, high)
        target = self.targets.setdefault(key_of(lane), Target(low, high))
        target.min, target.max = low, high
        self._scale(lane, target, lane.capacity, f"minimum capacity was set to {low}, and maximum to {high}")
        return target

    def reset_policy(self, key: Key, utilisation: float) -> None:
        """Only the target's bounds are kept."""
        self.targets[key] = Target(self.targets[key].min, self.targets[key].max, utilisation)

    def deregister_scalable_target(self, request: Json) -> Json:
        self._registered(request)
        del self.targets[_key(request)]
        return {}

    def put_scaling_policy(self, request: Json) -> Json:
        self._registered(request).utilisation = request["TargetTrackingScalingPolicyConfiguration"]["TargetValue"] / 100
        return {"PolicyARN": self._account.arn("autoscaling", "scalingPolicy:0d26")}

    def _registered(self, request: Json) -> Target:
        if _key(request) not in self.targets:
            raise RefusedError("ObjectNotFoundException", f"No scalable target registered for {request['ResourceId']}")
        return self.targets[_key(request)]

    def describe_scalable_targets(self, request: Json) -> Json:
        if len(ids := request.get("ResourceIds", ())) > 50:
            raise RefusedError("ValidationException", "ResourceIds must have length less than or equal to 50")
        found = [
            naming(key)
            | {
                "MinCapacity": target.min,
                "MaxCapacity": target.max,
                "RoleARN": "AWSServiceRoleForApplicationAutoScaling_DynamoDBTable",
                "CreationTime": moment(self._account.clock.start),
                "SuspendedState": {
                    "DynamicScalingOutSuspended": target.suspended,
                    "DynamicScalingInSuspended": target.scale_in_suspended,
                },
            }
            for key, target in self._targets_of(ids)
        ]
        return paged(found, request.get("NextToken"), request.get("MaxResults", 50), "ScalableTargets")

    def describe_scaling_policies(self, request: Json) -> Json:
        found = [
            naming(key)
            | {
                "PolicyARN": self._account.arn("autoscaling", "scalingPolicy:0d26"),
                "PolicyName": POLICY_NAME,
                "PolicyType": "TargetTrackingScaling",
                "CreationTime": moment(self._account.clock.start),
                "TargetTrackingScalingPolicyConfiguration": target.policy,
            }
            for key, target in self._targets_of([request["ResourceId"]] if "ResourceId" in request else [])
            if target.utilisation
        ]
        return paged(found, request.get("NextToken"), request.get("MaxResults", 10), "ScalingPolicies")

    def describe_scheduled_actions(self, request: Json) -> Json:
        found = [
            naming(key)
            | {
                "ScheduledActionName": name,
                "ScheduledActionARN": self._account.arn(
                    "autoscaling", f"scheduledAction:0d26:scheduledActionName/{name}"
                ),
                "Schedule": f"at({moment(self._account.clock.start + 60 * action.minute):%Y-%m-%dT%H:%M:%S})",
                "ScalableTargetAction": _bounds(action),
                "CreationTime": moment(self._account.clock.start),
            }
            for key, target in self._targets_of([request["ResourceId"]] if "ResourceId" in request else [])
            if request.get("ScalableDimension") in (None, naming(key)["ScalableDimension"])
            for name, action in target.scheduled.items()
            if name in request.get("ScheduledActionNames", target.scheduled)
        ]
        return paged(found, request.get("NextToken"), request.get("MaxResults", 50), "ScheduledActions")

    def describe_scaling_activities(self, request: Json) -> Json:
        activities = target.activities[::-1] if (target := self.targets.get(_key(request))) else []
        return paged(activities, request.get("NextToken"), request.get("MaxResults", 50), "ScalingActivities")

    def _targets_of(self, ids: list[str]) -> list[tuple[Key, Target]]:
        """The targets of these resource IDs, or all of them if there is no ID."""
        if not ids:
            return list(self.targets.items())
        wanted: list[Key] = []
        for resource_id in ids:
            parts = resource_id.split("/")  # table/NAME, or table/NAME/index/NAME
            table, index = parts[1], parts[3] if len(parts) > 3 else None
            wanted += [(table, index, "read"), (table, index, "write")]
        return [(key, self.targets[key]) for key in wanted if key in self.targets]

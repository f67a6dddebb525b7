"""UpdateTable: what DynamoDB refuses, in its own words, and how long the rest takes."""

from functools import partial

from throttle_guard_sim.cloud.account import Account, Json, RefusedError
from throttle_guard_sim.cloud.physics import DAY, DIRECTIONS, ON_DEMAND_WARM_UNITS, USD_PER_UNIT_HOUR, Lane, Resource

SWITCHES_PER_DAY = 4
_MEMBERS = {
    "ProvisionedThroughput": "{}CapacityUnits",
    "OnDemandThroughput": "Max{}RequestUnits",
    "WarmThroughput": "{}UnitsPerSecond",
}
_invalid = partial(RefusedError, "ValidationException")
_in_use = partial(RefusedError, "ResourceInUseException")
_over_limit = partial(RefusedError, "LimitExceededException")


class TableUpdate:
    """Making one checks the request. A refused request applies nothing."""

    def __init__(self, account: Account, request: Json) -> None:
        self._account, self.table = account, account.table(request["TableName"])
        updates = [change.get("Update", change) for change in request.get("GlobalSecondaryIndexUpdates", ())]
        known = {"TableName", "BillingMode", "GlobalSecondaryIndexUpdates", "IndexName", *_MEMBERS}
        if unknown := {field for part in (request, *updates) for field in part} - known:
            raise NotImplementedError(f"UpdateTable with {', '.join(unknown)} is not simulated")
        parts = {account.resource(self.table.name, part.get("IndexName")): part for part in (request, *updates)}
        self._capacities, self._maximums, self._warm = (_values(parts, structure) for structure in _MEMBERS)
        self._mode = request.get("BillingMode")
        shows_on_demand = self.table.shows_on_demand
        self._on_demand = self._mode == "PAY_PER_REQUEST" if self._mode else shows_on_demand
        self._switches = self._on_demand != shows_on_demand
        if not (self._mode or self._capacities or self._maximums or self._warm):
            raise _invalid(
                "At least one of ProvisionedThroughput, BillingMode or GlobalSecondaryIndexUpdates is required"
            )
        self._check()

    def _check(self) -> None:
        self._check_warm()
        self._check_idle()
        self._check_maximums()
        self._check_switch()
        self._check_capacities()

    def _check_warm(self) -> None:
        if self._warm and (self._mode or self._capacities or self._maximums):
            raise _invalid("WarmThroughput must be the only operation in the request")
        for lane, units in self._warm.items():
            if units < lane.warm:
                raise _invalid(
                    "Requested throughput is lower than the current one, decreasing WarmThroughput is not supported"
                )
            self._check_quota(lane, units)

    def _check_idle(self) -> None:
        if self.table.switching and self._maximums:
            raise _in_use("OnDemandThroughput cannot be updated while BillingMode update is in progress")
        if self.table.switching and self._switches and self._on_demand:
            return  # DynamoDB accepts this request, and `start` drops it
        touched = self.table.lanes if self._switches else [*self._capacities, *self._maximums]
        for lane in touched:
            if lane.resource.updates and lane.resource.index:
                raise _in_use(f"Index is being updated. Index: {lane.resource.index}")
            if lane.resource.updates or self.table.switching:
                raise _in_use(
                    "Attempt to change a resource which is still in use: Table IOPS are currently being updated"
                )

    def _check_maximums(self) -> None:
        for lane, units in self._maximums.items():
            member = f"Max{lane.direction.title()}RequestUnits"
            if not self._on_demand:
                raise _invalid(f"{member} cannot be specified when the table BillingMode is PROVISIONED")
            if units < 1 and units != -1:
                raise _invalid(f"Requested {member} for OnDemandThroughput is outside of valid range")
            self._check_quota(lane, units)

    def _check_quota(self, lane: Lane, units: int) -> None:
        if units > self._account.aws.table_quota:
            raise _over_limit(f"Requested {units} exceeds TableMax{lane.direction.title()}CapacityUnits of the account")

    def _check_switch(self) -> None:
        if self._switches and self._on_demand:
            if sum(at > self._account.clock.now() - DAY for at in self.table.switches) >= SWITCHES_PER_DAY:
                raise _over_limit(
                    "Subscriber limit exceeded: Update to PayPerRequest mode are limited to 4 in 1 day(s)"
                )
        elif self._switches:
            for lane in self.table.lanes:
                if lane not in self._capacities:
                    name = f"index: {lane.resource.index}" if lane.resource.index else "the table"
                    raise _invalid(f"ProvisionedThroughput must be specified for {name}")

    def _check_capacities(self) -> None:
        if self._capacities and self._on_demand:
            raise _invalid(
                "Neither ReadCapacityUnits nor WriteCapacityUnits can be specified when BillingMode is PAY_PER_REQUEST"
            )
        check_capacities(self._account, self._capacities)
        if self._mode == "PROVISIONED" and not self._capacities:
            raise _invalid("ProvisionedThroughput must be specified when BillingMode is PROVISIONED")
        for resource in self._resized:
            if all(self._capacities[lane] == lane.capacity for lane in resource.lanes.values()):
                name = f"index {resource.index}" if resource.index else "table"
                raise _invalid(f"The provisioned throughput for the {name} will not change")

    @property
    def _resized(self) -> list[Resource]:
        return list(dict.fromkeys(lane.resource for lane in self._capacities))

    @property
    def _switch_seconds(self) -> float:
        return self._account.aws.switch_seconds

    def start(self) -> None:
        account, table = self._account, self.table
        if table.switching and self._switches:
            return  # asking for on-demand during a switch to provisioned is accepted, and lost
        if self._switches:
            account.note(table.resources[None], "mode", _mode_name(table.on_demand), _mode_name(self._on_demand))
            table.switching = True
            account.later(self._switch_seconds, table, self._finish_switch)
        for lane, units in self._capacities.items():
            account.note(lane.resource, f"{lane.direction}.capacity", lane.capacity, units)
        if not self._switches:  # a switch sets the capacities when it finishes
            for resource in self._resized:
                self._resize(resource)
        for lane, units in self._maximums.items():
            account.note(lane.resource, f"{lane.direction}.maximum", lane.stated_maximum, units if units > 0 else None)
            lane.stated_maximum = units if units > 0 else None
            if not self._switches:
                self._enforce_maximum(lane)
        for lane, units in self._warm.items():
            account.note(lane.resource, f"{lane.direction}.warm", lane.warm, units)
            self._prewarm(lane, units)

    def _resize(self, resource: Resource) -> None:
        units = {direction: self._capacities[resource.lanes[direction]] for direction in DIRECTIONS}
        self._account.resize_to(resource, units)

    def _enforce_maximum(self, lane: Lane) -> None:
        units = lane.stated_maximum
        is_index = lane.resource.index is not None  # an index shows UPDATING meanwhile, and a table stays ACTIVE
        if is_index:
            lane.resource.updates += 1

        def land() -> None:
            if is_index:
                lane.resource.updates -= 1
            lane.enforce_maximum(units if self.table.on_demand else None, self._account.second)

        self._account.later(self._account.aws.update_seconds, self.table, land)

    def _prewarm(self, lane: Lane, units: int) -> None:
        self.table.bill.charge_usage((units - lane.warm) * USD_PER_UNIT_HOUR[lane.direction])
        lane.resource.warmings += 1

        def land() -> None:
            lane.resource.warmings -= 1
            lane.warm = max(lane.warm, units)

        self._account.later(self._account.aws.prewarm_seconds, self.table, land)

    def _finish_switch(self) -> None:
        self.table.on_demand, self.table.switching = self._on_demand, False
        if self._on_demand:
            self.table.switches.append(self._account.clock.now())
        for lane in self.table.lanes:
            self._account.provision(lane, self._capacities.get(lane, 0))
            lane.stated_maximum = lane.stated_maximum if self._on_demand else None
            lane.enforce_maximum(lane.stated_maximum, self._account.second)
            if self._on_demand:
                lane.warm = max(lane.warm, ON_DEMAND_WARM_UNITS[lane.direction])


def _mode_name(on_demand: bool) -> str:
    return "on-demand" if on_demand else "provisioned"


def _values(parts: dict[Resource, Json], structure: str) -> dict[Lane, int]:
    if any(part.get(structure) == {} for part in parts.values()):
        raise RefusedError("InternalFailure", status=500)
    return {
        lane: part[structure][member]
        for resource, part in parts.items()
        for direction, lane in resource.lanes.items()
        if (member := _MEMBERS[structure].format(direction.title())) in part.get(structure, ())
    }


def check_capacities(account: Account, capacities: dict[Lane, int]) -> None:
    """The quotas, which bind auto scaling too."""
    for lane, units in capacities.items():
        member, scope = f"{lane.direction.title()}CapacityUnits", "index" if lane.resource.index else "table"
        if units > account.aws.table_quota:
            raise _over_limit(f"The requested {member}, {units}, is above the per {scope} maximum for the account")
        if units < lane.capacity and not lane.resource.may_decrease(account.clock.now()):
            raise _over_limit("Provisioned throughput decreases are limited within a given UTC day")
        committed = {each: each.committed_capacity for each in account.lanes(lane.direction)}
        total = sum(capacities.get(each, present) for each, present in committed.items())
        if total > max(sum(committed.values()), account.aws.account_quota):
            raise _over_limit(f"This request would have caused the {member} limit to be exceeded for the account")

"""The tables' owner, who changes settings behind the guard's back and knows what they should be."""

from functools import partial

from throttle_guard_sim.cloud.account import Change, Json, RefusedError, Value, caller
from throttle_guard_sim.cloud.dynamodb import INSIGHTS_MODES
from throttle_guard_sim.cloud.physics import Lane, Resource, Table
from throttle_guard_sim.cloud.region import Region
from throttle_guard_sim.cloud.scaling import Key, key_of, naming
from throttle_guard_sim.cloud.update_table import TableUpdate
from throttle_guard_sim.scenario import OwnerChange

RETRY_SECONDS = 5

Settings = dict[tuple[str | None, str], Value]  # by index and name


class Owner:
    def __init__(self, region: Region) -> None:
        self._region, self._account = region, region.account
        self.declared: dict[str, Settings] = {name: self.live(table) for name, table in self._account.tables.items()}
        self.refused: list[tuple[OwnerChange, str]] = []
        for key, target in region.scaling.targets.items():
            for name, action in target.scheduled.items():
                self._account.clock.spawn(partial(self._run_scheduled_action, key, name), 60 * action.minute)

    def _run_scheduled_action(self, key: Key, name: str) -> None:
        table, index, direction = key
        target = self._region.scaling.targets.get(key)
        if target is None or name not in target.scheduled:
            return
        caller.set("owner")
        action = target.scheduled[name]
        changes = [
            OwnerChange(minute=action.minute, table=table, index=index, setting=f"{direction}.{bound}", to=units)
            for bound, units in (("min", action.min), ("max", action.max))
            if units
        ]
        try:
            self._region.scaling.run_scheduled_action(key, name)
        except RefusedError as error:
            self.refused += [(change, error.message) for change in changes]
        else:
            self.declared[table] |= {(index, change.setting): change.to for change in changes}

    def live(self, table: Table) -> Settings:
        """The reversible settings, apart from a capacity that auto scaling manages."""
        on_demand = table.shows_on_demand
        settings: Settings = {(None, "mode"): "on-demand" if on_demand else "provisioned"}
        for index, resource in table.resources.items():
            settings[index, "insights"] = INSIGHTS_MODES[resource.insights]
            for direction, lane in resource.lanes.items():
                settings[index, f"{direction}.maximum"] = lane.stated_maximum if on_demand else None
                if target := self._region.scaling.targets.get(key_of(lane)):
                    settings |= {(index, f"{direction}.min"): target.min, (index, f"{direction}.max"): target.max}
                else:
                    settings[index, f"{direction}.capacity"] = 0 if on_demand else lane.capacity
        return settings

    def drift(self) -> list[Change]:
        return [
            Change(self._account.second, name, index, setting, declared, live[index, setting])
            for name, table in self._account.tables.items()
            if name in self.declared and (live := self.live(table))
            for (index, setting), declared in self.declared[name].items()
            if live.get((index, setting), declared) != declared
        ]

    def plan(self, change: OwnerChange) -> None:
        self._account.clock.spawn(partial(self.make, change), 60 * change.minute - self._account.second)

    def make(self, change: OwnerChange) -> None:
        """As a deploy would, it waits for a table that is busy."""
        earlier_caller = caller.set("owner")
        try:
            self._send_when_idle(change)
        finally:
            caller.reset(earlier_caller)  # outside a task, every later call would count as the owner's

    def _send_when_idle(self, change: OwnerChange) -> None:
        while True:
            try:
                return self._send(self._account.resource(change.table, change.index), change)
            except RefusedError as error:
                if error.code != "ResourceInUseException":
                    return self.refused.append((change, error.message))
                self._account.clock.sleep(RETRY_SECONDS)

    def _send(self, resource: Resource, change: OwnerChange) -> None:
        direction, _, kind = change.setting.rpartition(".")
        value, declared = None if change.to == "none" else change.to, self.declared[change.table]
        if kind == "mode":
            return self._switch(resource.table, str(value))
        if kind == "insights":
            mode = next(mode for mode, name in INSIGHTS_MODES.items() if name == value)
            action = {"ContributorInsightsAction": "ENABLE" if mode else "DISABLE", "ContributorInsightsMode": mode}
            self._region.dynamodb.update_contributor_insights(
                {"TableName": change.table, "IndexName": change.index} | action
            )
        elif kind in ("min", "max"):
            bound = {f"{kind.title()}Capacity": value}
            self._region.scaling.register_scalable_target(naming(key_of(resource.lanes[direction])) | bound)
        else:
            present = {f"{lane.direction.title()}CapacityUnits": lane.capacity or 1 for lane in resource.lanes.values()}
            fields: dict[str, Json] = {
                "capacity": {"ProvisionedThroughput": present | {f"{direction.title()}CapacityUnits": value}},
                "maximum": {"OnDemandThroughput": {f"Max{direction.title()}RequestUnits": value or -1}},
                "warm": {"WarmThroughput": {f"{direction.title()}UnitsPerSecond": value}},
            }
            self._update(resource.table, {resource: fields[kind]})
        if (change.index, change.setting) in declared:
            declared[change.index, change.setting] = value
        return None

    def _switch(self, table: Table, mode: str) -> None:
        if table.switching:
            raise RefusedError("ResourceInUseException")
        if table.on_demand == (mode == "on-demand"):
            return  # the table has that mode already
        capacities = {} if mode == "on-demand" else {lane: self._capacity_of(lane) for lane in table.lanes}
        parts: dict[Resource, Json] = {}
        for lane, units in capacities.items():
            throughput = parts.setdefault(lane.resource, {"ProvisionedThroughput": {}})["ProvisionedThroughput"]
            throughput[f"{lane.direction.title()}CapacityUnits"] = units
        self._update(table, parts, BillingMode="PAY_PER_REQUEST" if mode == "on-demand" else "PROVISIONED")
        declared = self.declared[table.name]
        declared[None, "mode"] = mode
        for lane in table.lanes:
            declared[lane.resource.index, f"{lane.direction}.maximum"] = None
            if (key := (lane.resource.index, f"{lane.direction}.capacity")) in declared:
                declared[key] = capacities.get(lane, 0)

    def _capacity_of(self, lane: Lane) -> int:
        target = self._region.scaling.targets.get(key_of(lane))
        return target.min if target else lane.spec.capacity or 5

    def _update(self, table: Table, parts: dict[Resource, Json], **request: object) -> None:
        updates = [
            {"Update": {"IndexName": resource.index, **fields}} for resource, fields in parts.items() if resource.index
        ]
        request |= {"TableName": table.name, "GlobalSecondaryIndexUpdates": updates}
        TableUpdate(self._account, request | parts.get(table.resources[None], {})).start()

"""The tables' owner, who changes settings behind the guard's back and knows what they should be in each Region."""

from collections import defaultdict
from collections.abc import Mapping
from functools import partial

from throttle_guard_sim.cloud.account import Change, Json, RefusedError, Value, acting_as, caller
from throttle_guard_sim.cloud.cloud import Cloud
from throttle_guard_sim.cloud.dynamodb import INSIGHTS_MODES
from throttle_guard_sim.cloud.global_update import DEFAULT_MAX_CAPACITY, update_of
from throttle_guard_sim.cloud.physics import Lane, Resource, Table
from throttle_guard_sim.cloud.region import Region
from throttle_guard_sim.cloud.scaling import Key, Target, key_of, naming
from throttle_guard_sim.scenario import OwnerChange

RETRY_SECONDS = 5

Settings = dict[tuple[str | None, str], Value]  # by index and name


class Owner:
    def __init__(self, cloud: Cloud, first_region: str) -> None:
        self._cloud, self._clock, self._first_region = cloud, cloud.clock, first_region
        self.declared_in: defaultdict[str, dict[str, Settings]] = defaultdict(dict)  # by Region and table
        self.declared = self.declared_in[first_region]
        self.refused: list[tuple[OwnerChange, str]] = []
        self._specs = {name: table.spec for name, table in cloud.region(first_region).account.tables.items()}
        for region in cloud.regions.values():
            self.declared_in[region.name] |= {name: self.live(table) for name, table in region.account.tables.items()}
            for key, target in region.scaling.targets.items():
                for name, action in target.scheduled.items():
                    self._clock.spawn(partial(self._run_scheduled_action, region, key, name), 60 * action.minute)

    def _run_scheduled_action(self, region: Region, key: Key, name: str) -> None:
        table, index, direction = key
        target = region.scaling.targets.get(key)
        if target is None or name not in target.scheduled:
            return
        caller.set("owner")
        action = target.scheduled[name]
        place = {"minute": action.minute, "region": region.name, "table": table, "index": index}
        changes = [
            OwnerChange.model_validate(place | {"setting": f"{direction}.{bound}", "to": units})
            for bound, units in (("min", action.min), ("max", action.max))
            if units
        ]
        try:
            region.scaling.run_scheduled_action(key, name)
        except RefusedError as error:
            self.refused += [(change, error.message) for change in changes]
        else:
            for each in self._reached_by_bounds(region.account.resource(table, index).lanes[direction]):
                self.declared_of(each).update({(index, change.setting): change.to for change in changes})

    def declared_of(self, table: Table) -> Settings:
        return self.declared_in[table.region][table.name]

    def live(self, table: Table) -> Settings:
        """The reversible settings, apart from a capacity that auto scaling manages."""
        on_demand = table.shows_on_demand
        settings: Settings = {(None, "mode"): "on-demand" if on_demand else "provisioned"}
        for index, resource in table.resources.items():
            settings[index, "insights"] = INSIGHTS_MODES[resource.insights]
            for direction, lane in resource.lanes.items():
                settings[index, f"{direction}.maximum"] = lane.stated_maximum if on_demand else None
                if target := self._target_of(lane):
                    settings |= {(index, f"{direction}.min"): target.min, (index, f"{direction}.max"): target.max}
                else:
                    settings[index, f"{direction}.capacity"] = 0 if on_demand else lane.capacity
        return settings

    def drift(self) -> list[Change]:
        return [
            Change(region.account.second, name, index, setting, declared, live[index, setting], region=region.name)
            for region in self._cloud.regions.values()
            for name, table in region.account.tables.items()
            if name in self.declared_in[region.name] and (live := self.live(table))
            for (index, setting), declared in self.declared_of(table).items()
            if live.get((index, setting), declared) != declared
        ]

    def plan(self, change: OwnerChange) -> None:
        self._clock.spawn(partial(self.make, change), 60 * change.minute - (self._clock.now() - self._clock.start))

    def make(self, change: OwnerChange) -> None:
        """As a deploy would, it waits for a table that is busy."""
        account = self._cloud.region(change.region or self._first_region).account
        with acting_as("owner"):
            while True:
                try:
                    return self._send(account.resource(change.table, change.index), change)
                except RefusedError as error:
                    if error.code != "ResourceInUseException":
                        return self.refused.append((change, error.message))
                    self._clock.sleep(RETRY_SECONDS)

    def reconfigure(self, name: str, wanted: Settings) -> None:
        """One deploy of several settings of a table, which may include a `target` for auto scaling, in percent."""
        table = self._cloud.region(self._first_region).account.table(name)
        by_lane = {
            lane: {
                kind: units
                for kind in ("capacity", "maximum", "min", "max", "target")
                if isinstance(units := wanted.get((lane.resource.index, f"{lane.direction}.{kind}")), int)
            }
            for lane in table.lanes
        }
        with acting_as("owner"):
            if mode := wanted.get((None, "mode")):
                self._wait_for(table)
                self._switch(table, str(mode), {lane: each.get("capacity", 0) for lane, each in by_lane.items()})
            for lane, values in by_lane.items():
                if "maximum" in values:
                    self._wait_for(table)
                    self._set_throughput(lane, "maximum", values["maximum"])
                for replica in (table, *self._peers(table)) if values.keys() & {"min", "max", "target"} else ():
                    while replica.switching:
                        self._clock.sleep(RETRY_SECONDS)
                    self._set_scaling(replica.resources[lane.resource.index].lanes[lane.direction], values)

    def _wait_for(self, table: Table) -> None:
        while any(each.is_updating for each in (table, *self._peers(table))):
            self._clock.sleep(RETRY_SECONDS)

    def _set_scaling(self, lane: Lane, values: Mapping[str, int]) -> None:
        table, index, target = lane.resource.table, lane.resource.index, naming(key_of(lane))
        scaling, bounds = self._cloud.region(table.region).scaling, values.keys() & {"min", "max"}
        scaling.register_scalable_target(target | {f"{bound.title()}Capacity": values[bound] for bound in bounds})
        if "target" in values:
            policy = {"TargetTrackingScalingPolicyConfiguration": {"TargetValue": values["target"]}}
            scaling.put_scaling_policy(target | policy)
        self.declared_of(table).update({(index, f"{lane.direction}.{bound}"): values[bound] for bound in bounds})

    def _send(self, resource: Resource, change: OwnerChange) -> None:
        table, value = resource.table, None if change.to == "none" else change.to
        match change.setting.split("."):
            case ["mode"]:
                self._switch(table, str(value))
            case ["add-replica"]:
                self._add_replica(table, str(value))
            case ["remove-replica"]:
                self._cloud.remove_replica(table, str(value))
            case ["insights"]:
                self._set_insights(resource, str(value))
            case [direction, "min" | "max" as bound]:
                lane = resource.lanes[direction]
                request = naming(key_of(lane)) | {f"{bound.title()}Capacity": value}
                self._cloud.region(table.region).scaling.register_scalable_target(request)
                self._declare(self._reached_by_bounds(lane), {(resource.index, change.setting): value})
            case [direction, kind]:
                self._set_throughput(resource.lanes[direction], kind, value)

    def _declare(self, tables: list[Table], settings: Settings) -> None:
        """Only what the owner manages: not warm throughput, nor a capacity that auto scaling sets."""
        for table in tables:
            declared = self.declared_of(table)
            declared |= {key: value for key, value in settings.items() if key in declared}

    def _add_replica(self, source: Table, region: str) -> None:
        spec = self._specs.get(source.name, source.spec)
        self._cloud.add_replica(source, region, spec if region == self._first_region else spec.replica_in(region))
        never_copied: Settings = {(index, "insights"): "off" for index in source.resources}
        self.declared_in[region][source.name] = self.declared_of(source) | never_copied

    def _set_insights(self, resource: Resource, name: str) -> None:
        mode = next(mode for mode, each in INSIGHTS_MODES.items() if each == name)
        action = {"ContributorInsightsAction": "ENABLE" if mode else "DISABLE", "ContributorInsightsMode": mode}
        self._cloud.region(resource.table.region).dynamodb.update_contributor_insights(
            {"TableName": resource.table.name, "IndexName": resource.index} | action
        )
        self._declare([resource.table], {(resource.index, "insights"): name})

    def _set_throughput(self, lane: Lane, kind: str, value: Value) -> None:
        resource, member = lane.resource, lane.direction.title()
        table, index = resource.table, resource.index
        present = {f"{each.direction.title()}CapacityUnits": each.capacity or 1 for each in resource.lanes.values()}
        fields: dict[str, Json] = {
            "capacity": {"ProvisionedThroughput": present | {f"{member}CapacityUnits": value}},
            "maximum": {"OnDemandThroughput": {f"Max{member}RequestUnits": value or -1}},
            "warm": {"WarmThroughput": {f"{member}UnitsPerSecond": value}},
        }
        self._update(table, {resource: fields[kind]})
        self._declare([table], {(index, f"{lane.direction}.{kind}"): value})
        # The peers get the other member too: always of a capacity, and perhaps of a maximum.
        directions = [lane.direction]
        if kind == "capacity":
            directions = list(resource.lanes)
        elif self._cloud.region(table.region).account.aws.write_maximum_resets_reads:
            directions.append("read")
        shared = [(index, f"{direction}.{kind}") for direction in directions]
        self._declare(self._peers(table), {key: to for key, to in self.declared_of(table).items() if key in shared})

    def _switch(self, table: Table, mode: str, starts: Mapping[Lane, int] = {}) -> None:
        if table.switching:
            raise RefusedError("ResourceInUseException")
        if table.on_demand == (mode == "on-demand"):
            return  # the table has that mode already
        lanes = [] if mode == "on-demand" else table.lanes
        capacities = {lane: starts.get(lane) or self._capacity_of(lane) for lane in lanes}
        parts: dict[Resource, Json] = {}
        for lane, units in capacities.items():
            throughput = parts.setdefault(lane.resource, {"ProvisionedThroughput": {}})["ProvisionedThroughput"]
            throughput[f"{lane.direction.title()}CapacityUnits"] = units
        self._update(table, parts, BillingMode="PAY_PER_REQUEST" if mode == "on-demand" else "PROVISIONED")
        peers = self._peers(table)
        settings: Settings = {(None, "mode"): mode}
        for lane in table.lanes:
            index, direction, units = lane.resource.index, lane.direction, capacities.get(lane, 0)
            settings |= {(index, f"{direction}.maximum"): None, (index, f"{direction}.capacity"): units}
            if peers and units:  # DynamoDB gives every replica new scaling targets
                bounds = {"min": units, "max": max(units, DEFAULT_MAX_CAPACITY)}
                for each in (table, *peers):
                    self.declared_of(each).update({(index, f"{direction}.{name}"): to for name, to in bounds.items()})
        self._declare([table, *peers], settings)

    def _peers(self, table: Table) -> list[Table]:
        return [peer.table for peer in self._cloud.global_tables.sharing_settings_with(table)]

    def _reached_by_bounds(self, lane: Lane) -> list[Table]:
        return [lane.resource.table, *(peer.table for peer in self._cloud.global_tables.reached_by_bounds(lane))]

    def _target_of(self, lane: Lane) -> Target | None:
        return self._cloud.region(lane.resource.table.region).scaling.targets.get(key_of(lane))

    def _capacity_of(self, lane: Lane) -> int:
        target = self._target_of(lane)
        return target.min if target else lane.spec.capacity or 5

    def _update(self, table: Table, parts: dict[Resource, Json], **request: object) -> None:
        updates = [
            {"Update": {"IndexName": resource.index, **fields}} for resource, fields in parts.items() if resource.index
        ]
        request |= {"TableName": table.name, "GlobalSecondaryIndexUpdates": updates}
        account = self._cloud.region(table.region).account
        update_of(account, self._cloud.global_tables, request | parts.get(table.resources[None], {})).start()

"""UpdateTable on a global table: how far each kind of change reaches, and what the replicas show meanwhile."""

from functools import partial

from throttle_guard_sim.cloud.account import Account, Json, RefusedError, acting_as
from throttle_guard_sim.cloud.global_table import REPLICATION, SETTLING_SECONDS, GlobalTable, GlobalTables, Replica
from throttle_guard_sim.cloud.physics import Table
from throttle_guard_sim.cloud.scaling import key_of
from throttle_guard_sim.cloud.update_table import TableUpdate

LEAST_SWITCH_SECONDS = 218
STUCK_SECONDS = 3600  # how long an empty override keeps a table UPDATING
DEFAULT_MAX_CAPACITY = 40_000
DEFAULT_UTILISATION = 0.7
_OVERRIDES = ("ProvisionedThroughputOverride", "OnDemandThroughputOverride")
_invalid = partial(RefusedError, "ValidationException")


class ReplicaUpdate(TableUpdate):
    """One Region's part of the call."""

    def __init__(self, replica: Replica, request: Json) -> None:
        self._replica = replica
        super().__init__(replica.account, request)

    @property
    def indexes(self) -> frozenset[str | None]:
        """Those whose capacity or maximum it changes, with None for the table."""
        return frozenset(lane.resource.index for lane in (*self._capacities, *self._maximums))

    @property
    def _switch_seconds(self) -> float:
        return max(LEAST_SWITCH_SECONDS, super()._switch_seconds)

    def show_old_maximums(self, seconds: float) -> None:
        if not self._switches:
            self.table.old_maximums = {lane: lane.stated_maximum for lane in self._maximums}
            self._account.clock.after(seconds, self.table.old_maximums.clear)

    def _finish_switch(self) -> None:
        """A return to provisioned capacity replaces the owner's targets, policies and scheduled actions."""
        super()._finish_switch()
        for lane, units in self._capacities.items():
            with acting_as(REPLICATION):
                self._replica.scaling.set_bounds(lane, units, max(units, DEFAULT_MAX_CAPACITY))
            self._replica.scaling.reset_policy(key_of(lane), DEFAULT_UTILISATION)


class PeerUpdate(ReplicaUpdate):
    def _check(self) -> None:
        """What the peer has already is no error."""
        self._warm = {lane: units for lane, units in self._warm.items() if units > lane.warm}
        resized = {lane.resource for lane, units in self._capacities.items() if units != lane.capacity}
        self._capacities = {lane: units for lane, units in self._capacities.items() if lane.resource in resized}
        if self._switches or self._capacities or self._maximums or self._warm:
            super()._check()


class GlobalUpdate:
    """Making one checks the request in every Region that it reaches. A refused request applies nothing."""

    def __init__(self, global_table: GlobalTable, table: Table, request: Json) -> None:
        self._global_table, self.table = global_table, table
        self._aws = global_table.replicas[table.region].account.aws
        self._own: list[ReplicaUpdate] = []  # what the caller named
        self._replicated: list[ReplicaUpdate] = []
        self._is_stuck = False
        global_table.check_changeable()
        if "ReplicaUpdates" in request:
            self._plan_overrides(request)
            return
        self._own.append(ReplicaUpdate(global_table.replicas[table.region], request))
        shared = self._with_read_maximums(request) if self._aws.write_maximum_resets_reads else request
        self._replicated += [PeerUpdate(peer, shared) for peer in global_table.peers_of(table)]

    def _with_read_maximums(self, request: Json) -> Json:
        def completed(part: Json) -> Json:
            if "OnDemandThroughput" not in part:
                return part
            reads = self.table.resources[part.get("IndexName")].lanes["read"].stated_maximum or -1
            return part | {"OnDemandThroughput": {"MaxReadRequestUnits": reads} | part["OnDemandThroughput"]}

        updates = [{"Update": completed(each["Update"])} for each in request.get("GlobalSecondaryIndexUpdates", ())]
        return completed(request) | {"GlobalSecondaryIndexUpdates": updates}

    def _plan_overrides(self, request: Json) -> None:
        if request.keys() != {"TableName", "ReplicaUpdates"}:
            raise _invalid("Replica modification must be the only operation in the request")
        if self._global_table.kind == "multi-account":
            raise _invalid("The throughput of a multi-account global table cannot be overridden")
        peers = {peer.table.region: peer for peer in self._global_table.peers_of(self.table)}
        for action in request["ReplicaUpdates"]:
            if action.keys() != {"Update"}:
                raise NotImplementedError("A ReplicaUpdates that creates or deletes is not simulated")
            update = action["Update"]
            if not (peer := peers.get(update["RegionName"])):
                raise _invalid(f"{update['RegionName']} is not another Region of this global table")
            indexes = update.get("GlobalSecondaryIndexes", ())
            if any(part.get(name) == {} for part in (update, *indexes) for name in _OVERRIDES):
                self._is_stuck = True
                continue
            updates = [{"Update": {"IndexName": each["IndexName"], **_throughput(peer, each)}} for each in indexes]
            plain = {"TableName": self.table.name, "GlobalSecondaryIndexUpdates": updates, **_throughput(peer, update)}
            self._own.append(PeerUpdate(peer, plain))

    def start(self) -> None:
        settled_seconds = self._aws.update_seconds + SETTLING_SECONDS
        parts = [*self._own, *self._replicated]
        if self._is_stuck:
            self._global_table.hold_updating(STUCK_SECONDS)
        if indexes := frozenset(index for part in parts for index in part.indexes):
            self._global_table.hold_updating(settled_seconds, indexes)
        for part in parts:
            part.show_old_maximums(self._aws.update_seconds if part.table is self.table else settled_seconds)
        for part in self._own:
            part.start()
        with acting_as(REPLICATION):
            for part in self._replicated:
                part.start()


def _throughput(peer: Replica, update: Json) -> Json:
    """An override of a table or index, as the fields of a plain request."""
    fields = {name.removesuffix("Override"): update[name] for name in _OVERRIDES if name in update}
    if reads := fields.get("ProvisionedThroughput"):
        if peer.table.on_demand:
            raise _invalid("ProvisionedThroughputOverride cannot be specified when BillingMode is PAY_PER_REQUEST")
        writes = peer.account.resource(peer.table.name, update.get("IndexName")).lanes["write"].capacity
        fields["ProvisionedThroughput"] = reads | {"WriteCapacityUnits": writes}
    return fields


def update_of(account: Account, global_tables: GlobalTables, request: Json) -> TableUpdate | GlobalUpdate:
    table = account.table(request["TableName"])
    if (global_table := global_tables.of(table)) and global_table.shares_settings:
        return GlobalUpdate(global_table, table, request)
    if any("Update" in action for action in request.get("ReplicaUpdates", ())):
        raise _invalid("The table has no replica of version 2019.11.21 to update")
    return TableUpdate(account, request)

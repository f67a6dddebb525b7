"""Which tables are replicas of one another, and how a replica comes and goes."""

from dataclasses import dataclass, replace

from throttle_guard_sim.cloud.account import Account, RefusedError, acting_as
from throttle_guard_sim.cloud.clock import VirtualClock
from throttle_guard_sim.cloud.physics import Lane, Resource, Table
from throttle_guard_sim.cloud.replication import Replication
from throttle_guard_sim.cloud.scaling import AutoScaling, Target, key_of
from throttle_guard_sim.scenario import GlobalKind, IndexSpec, TableSpec

SETTLING_SECONDS = 7  # from a change landing in the Region called until every replica shows it, and is ACTIVE
REPLICATION = "replication"  # the caller of what a call in another Region brings about


@dataclass
class Replica:
    account: Account
    scaling: AutoScaling
    table: Table
    transition: str | None = None  # CREATING or DELETING

    @property
    def status(self) -> str:
        return self.transition or ("UPDATING" if self.table.is_updating else "ACTIVE")

    def lane_like(self, lane: Lane) -> Lane:
        return self.account.resource(self.table.name, lane.resource.index).lanes[lane.direction]


class GlobalTable:
    def __init__(self, kind: GlobalKind, clock: VirtualClock, isolated_regions: set[str]) -> None:
        self.kind, self._clock, self._isolated = kind, clock, isolated_regions
        self.replicas: dict[str, Replica] = {}  # by Region
        self._replication = Replication(clock.start, isolated_regions, reports_latency=kind != "strong")

    @property
    def shares_settings(self) -> bool:
        return self.kind != "legacy" and len(self.replicas) > 1

    def peers_of(self, table: Table) -> list[Replica]:
        return [replica for replica in self.replicas.values() if replica.table is not table]

    def include(self, replica: Replica) -> None:
        self.replicas[replica.table.region] = replica
        self._replication.join(replica.table, self._clock.now())

    def check_changeable(self) -> None:
        if isolated := self._isolated & self.replicas.keys():
            message = f"The settings of a global table cannot be changed while {min(isolated)} is unreachable"
            raise RefusedError("ValidationException", message)
        if any(replica.status != "ACTIVE" for replica in self.replicas.values()):
            raise RefusedError("ResourceInUseException", "The resource which you are attempting to change is in use.")

    def hold_updating(self, seconds: float, indexes: frozenset[str | None] = frozenset()) -> None:
        """The table, and these indexes, show UPDATING in every Region."""
        tables = [replica.table for replica in self.replicas.values()]
        resources = [each for table in tables for index, each in table.resources.items() if index in {None, *indexes}]
        _count_updates(resources, 1)
        self._clock.after(seconds, lambda: _count_updates(resources, -1))

    def add_replica(self, source: Replica, account: Account, scaling: AutoScaling, spec: TableSpec) -> Table:
        """It takes its load and tags from `spec`, and its settings from `source` as they are, raised or not."""
        self.check_changeable()
        if self._isolated & {account.region} or source.table.name in account.tables:
            raise RefusedError("ValidationException", f"A replica cannot be created in {account.region}")
        self.hold_updating(account.aws.update_seconds + SETTLING_SECONDS)
        specs = {index.name: index for index in spec.indexes}
        indexes = tuple(specs.get(name) or IndexSpec(name=name) for name in source.table.resources if name)
        table = account.add_table(source.table.name, spec.model_copy(update={"indexes": indexes}))
        replica = self.replicas[account.region] = Replica(account, scaling, table, "CREATING")
        _copy_settings(source, replica)
        table.creating = True
        table.played_until += account.aws.replica_seconds  # it has no traffic until then

        def finish() -> None:
            table.creating, replica.transition = False, None
            self.include(replica)

        self._clock.after(account.aws.replica_seconds, finish)
        return table

    def remove_replica(self, region: str) -> None:
        self.check_changeable()
        replica = self.replicas[region]
        replica.transition = "DELETING"
        self.hold_updating(replica.account.aws.update_seconds + SETTLING_SECONDS)

        def finish() -> None:
            self._replication.leave(replica.table, self._clock.now())
            replica.account.drop_table(replica.table.name)
            del self.replicas[region]

        self._clock.after(replica.account.aws.replica_seconds, finish)


class GlobalTables:
    """Those of the whole account."""

    def __init__(self, clock: VirtualClock) -> None:
        self._clock = clock
        self._by_name: dict[str, GlobalTable] = {}
        self.isolated_regions: set[str] = set()

    def create(self, kind: GlobalKind, first: Replica) -> GlobalTable:
        global_table = self._by_name[first.table.name] = GlobalTable(kind, self._clock, self.isolated_regions)
        global_table.include(first)
        return global_table

    def named(self, name: str) -> GlobalTable | None:
        return self._by_name.get(name)

    def of(self, table: Table) -> GlobalTable | None:
        found = self._by_name.get(table.name)
        return found if found and any(replica.table is table for replica in found.replicas.values()) else None

    def sharing_settings_with(self, table: Table) -> list[Replica]:
        global_table = self.of(table)
        return global_table.peers_of(table) if global_table and global_table.shares_settings else []

    def reached_by_bounds(self, lane: Lane) -> list[Replica]:
        """AWS documents that write bounds reach the peers. In recordings they do not."""
        table = lane.resource.table
        peers = self.sharing_settings_with(table) if lane.direction == "write" else []
        return [
            peer
            for peer in peers
            if peer.account.aws.write_bounds_replicate and not self.isolated_regions & {table.region, peer.table.region}
        ]

    def replicate_bounds(self, lane: Lane, target: Target) -> None:
        for peer in self.reached_by_bounds(lane):
            with acting_as(REPLICATION):
                peer.scaling.set_bounds(peer.lane_like(lane), target.min, target.max)


def _count_updates(resources: list[Resource], step: int) -> None:
    for resource in resources:
        resource.updates += step


def _copy_settings(source: Replica, new: Replica) -> None:
    new.table.on_demand = source.table.on_demand
    for original in source.table.lanes:
        lane = new.lane_like(original)
        lane.warm, lane.stated_maximum = original.warm, original.stated_maximum
        new.account.provision(lane, original.capacity)
        lane.enforce_maximum(original.maximum, new.account.second)
        if target := source.scaling.targets.get(key_of(original)):
            new.scaling.targets[key_of(lane)] = replace(target, scheduled={}, activities=[])

"""The simulated account in all its Regions, and the network between them."""

from collections.abc import Callable, Mapping
from functools import partial

from botocore.exceptions import ConnectTimeoutError

from throttle_guard_sim.cloud.account import Account, Json, RefusedError
from throttle_guard_sim.cloud.clock import VirtualClock
from throttle_guard_sim.cloud.global_table import GlobalTables, Replica
from throttle_guard_sim.cloud.physics import Table
from throttle_guard_sim.cloud.region import Region
from throttle_guard_sim.cloud.wire import Call, Wire
from throttle_guard_sim.scenario import Assumptions, TableSpec


class Cloud:
    def __init__(
        self,
        clock: VirtualClock,
        aws_in: Callable[[str], Assumptions],
        alarm_queries: Mapping[str, Mapping[str, str]],  # by Region, for those with a guard
    ) -> None:
        self.clock, self._aws_in, self._alarm_queries = clock, aws_in, alarm_queries
        self.regions: dict[str, Region] = {}
        self.global_tables = GlobalTables(clock)

    def region(self, name: str) -> Region:
        """A Region that has not been used yet is empty."""
        if name not in self.regions:
            account = Account(self.clock, self._aws_in(name), name, place=len(self.regions))
            wire = Wire(self.clock, partial(self._route, name), name)
            self.regions[name] = Region(account, wire, self.global_tables, self._alarm_queries.get(name, {}))
        return self.regions[name]

    def _route(self, origin: str, call: Call) -> Json:
        if call.region != origin and self.global_tables.isolated_regions & {origin, call.region}:
            self.clock.sleep(call.connect_timeout_seconds)
            raise ConnectTimeoutError(endpoint_url=f"https://{call.service}.{call.region}.amazonaws.com/")
        return self.region(call.region).answer(call)

    def advance(self) -> None:
        for region in self.regions.values():
            region.account.advance()

    def set_isolated(self, region: str, is_isolated: bool) -> None:
        """No call and no replicated write gets into or out of an isolated Region. Within it, all goes on."""
        self.advance()
        if is_isolated:
            self.global_tables.isolated_regions.add(region)
        else:
            self.global_tables.isolated_regions.discard(region)

    def add_table(self, name: str, specs: Mapping[str, TableSpec]) -> None:
        """Add a table that is in each of these Regions from the start."""
        first, *others = (self._replica(self.region(region).add_table(name, spec)) for region, spec in specs.items())
        if others or first.table.spec.global_table:
            global_table = self.global_tables.create(first.table.spec.global_table or "same-account", first)
            for replica in others:
                global_table.include(replica)

    def add_replica(self, source: Table, region: str, spec: TableSpec) -> Table:
        global_table = self.global_tables.of(source) or self.global_tables.create("same-account", self._replica(source))
        there = self.region(region)
        return global_table.add_replica(global_table.replicas[source.region], there.account, there.scaling, spec)

    def remove_replica(self, source: Table, region: str) -> None:
        global_table = self.global_tables.of(source)
        if not global_table or region not in {peer.table.region for peer in global_table.peers_of(source)}:
            raise RefusedError("ValidationException", f"{region} is not another Region of this global table")
        global_table.remove_replica(region)

    def _replica(self, table: Table) -> Replica:
        region = self.regions[table.region]
        return Replica(region.account, region.scaling, table)

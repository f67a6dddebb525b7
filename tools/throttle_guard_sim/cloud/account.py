"""One simulated account and Region: its tables, and the list of who changed what."""

import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from typing import Any

from throttle_guard_sim.cloud.clock import VirtualClock
from throttle_guard_sim.cloud.physics import Lane, Resource, Table
from throttle_guard_sim.scenario import REGION, Assumptions, TableSpec

ACCOUNT = "123456789012"

Json = dict[str, Any]
Value = int | str | None
caller: ContextVar[str] = ContextVar("caller", default="person")  # each task has its own


@contextmanager
def acting_as(name: str) -> Iterator[None]:
    earlier = caller.set(name)
    try:
        yield
    finally:
        caller.reset(earlier)  # outside a task, every later call would count as theirs


class RefusedError(Exception):
    """What AWS would answer with an error."""

    def __init__(self, code: str, message: str = "", status: int = 400, **fields: Any) -> None:
        super().__init__(f"{code}: {message}")
        self.code, self.message, self.status, self.fields = code, message, status, fields


@dataclass(frozen=True)
class Change:
    second: float
    table: str | None  # none for a quota
    index: str | None
    setting: str
    old: Value
    new: Value
    by: str = ""  # "replication" for what a call in another Region brought about
    region: str = REGION


def arn(service: str, resource: str, region: str = REGION) -> str:
    return f"arn:aws:{service}:{region}:{ACCOUNT}:{resource}"


def moment(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)


def paged(items: list[Any], token: str | None, size: int, name: str, token_name: str = "NextToken") -> Json:
    first = int(token or 0)
    page: Json = {name: items[first : first + size]}
    if first + size < len(items):
        page[token_name] = str(first + size)
    return page


class Account:
    def __init__(self, clock: VirtualClock, aws: Assumptions, region: str, place: int) -> None:
        self.clock, self.aws, self.region = clock, aws, region
        self._first_id = (place << 96) + 1  # each Region has its own table IDs, and stored ledgers name the first one's
        self.tables: dict[str, Table] = {}
        self.every_table: list[Table] = []  # deleted ones too
        self.changes: list[Change] = []

    @property
    def second(self) -> float:
        return self.clock.now() - self.clock.start

    @property
    def visible_minutes(self) -> int:
        """How many minutes have reached alarms and auto scaling."""
        return max(0, int((self.second - self.aws.metric_lag_seconds + 1e-6) // 60))

    @property
    def queryable_second(self) -> float:
        """Queries see the traffic up to this second: in whole minutes, unless `partial_minutes` is set."""
        return self.second - self.aws.seconds_until_queryable

    @property
    def queryable_minutes(self) -> int:
        return max(0, int((self.queryable_second + 1e-6) // 60))

    def arn(self, service: str, resource: str) -> str:
        return arn(service, resource, self.region)

    def add_table(self, name: str, spec: TableSpec) -> Table:
        id = str(uuid.UUID(int=self._first_id + len(self.every_table)))
        self.tables[name] = Table(name, self.region, id, spec, self.aws, self.clock.start, self.clock.now())
        self.every_table.append(self.tables[name])
        return self.tables[name]

    def drop_table(self, name: str) -> None:
        self.table(name)
        del self.tables[name]

    def table(self, name: str) -> Table:
        """The table, played up to now."""
        if name not in self.tables:
            raise RefusedError("ResourceNotFoundException", f"Requested resource not found: Table: {name} not found")
        self.tables[name].advance(self.clock.now())
        return self.tables[name]

    def resource(self, table: str, index: str | None) -> Resource:
        if index not in self.table(table).resources:
            raise RefusedError("ResourceNotFoundException", f"Requested resource not found: Index {index} for table")
        return self.tables[table].resources[index]

    def advance(self) -> None:
        for table in self.tables.values():
            table.advance(self.clock.now())

    def later(self, seconds: float, table: Table, effect: Callable[[], None]) -> None:
        def land() -> None:
            if self.tables.get(table.name) is table:
                table.advance(self.clock.now())
                effect()

        self.clock.after(seconds, land)

    def note(self, resource: Resource, setting: str, old: Value, new: Value) -> None:
        if old != new:
            self.changes.append(
                Change(self.second, resource.table.name, resource.index, setting, old, new, caller.get(), self.region)
            )

    def provisioned_units(self, direction: str) -> int:
        return sum(lane.capacity for lane in self.lanes(direction))

    def lanes(self, direction: str) -> list[Lane]:
        return [resource.lanes[direction] for table in self.tables.values() for resource in table.resources.values()]

    def resize(self, resource: Resource, units: dict[str, Callable[[], int]]) -> None:
        """Start a change of capacity. Each value is settled as it lands, so that bounds set meanwhile hold."""
        lanes = [(resource.lanes[direction], target) for direction, target in units.items()]
        if any(target() < lane.capacity for lane, target in lanes):
            resource.decreases.append(self.clock.now())
        must_split = any(target() > lane.partition_limit for lane, target in lanes)
        resource.updates += 1
        for lane, target in lanes:
            lane.coming.append(target)

        def land() -> None:
            resource.updates -= 1
            for lane, target in lanes:
                lane.coming.remove(target)
                if not resource.table.on_demand:
                    self.provision(lane, target())

        self.later(self.aws.split_seconds if must_split else self.aws.update_seconds, resource.table, land)

    def resize_to(self, resource: Resource, units: dict[str, int]) -> None:
        """Start a change of capacity to values that are known now."""
        self.resize(resource, {direction: partial(units.__getitem__, direction) for direction in units})

    def provision(self, lane: Lane, units: int) -> None:
        if units > lane.capacity:
            lane.resource.increased_at = self.clock.now()
        lane.capacity, lane.warm = units, max(lane.warm, units)
        lane.capacities.append((self.second, units))
        lane.credit = min(lane.credit, units * self.aws.burst_credit_seconds)

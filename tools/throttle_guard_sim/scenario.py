"""A scenario file: tables, their loads, what their owner does, and the guard's configuration."""

import datetime as dt
from bisect import bisect_right
from collections import Counter
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, PrivateAttr, TypeAdapter, ValidationError, ValidationInfo, model_validator

from throttle_guard.core.config import Config
from throttle_guard.fields import Name, Region
from throttle_guard.files import read_toml
from throttle_guard.inputs import ANY_CASE, Section, Word, fold_keys, suggest, validate
from throttle_guard.names import LEDGER_NAME
from throttle_guard_sim.traces import read_trace

REGION = "us-east-1"
MAX_MINUTES = 31 * 1440
MAX_TABLES = 5000
MAX_TABLE_MINUTES = 1_000_000
MOST_BATCH_ITEMS = 25  # BatchWriteItem's limit
MOST_SHARE = 100
SIDE_SETTING_KINDS = ("maximum", "capacity", "min", "max", "warm")
REPLICA_SETTINGS = ("add-replica", "remove-replica")
LOAD_KEYS = {"traffic", "trace", "mean", "repeat_minutes"}
SETTINGS = [
    "mode",
    "insights",
    *REPLICA_SETTINGS,
    *(f"{direction}.{kind}" for direction in ("read", "write") for kind in SIDE_SETTING_KINDS),
]

Amount = Annotated[float, Field(ge=0, le=1e9, strict=True)]
Seconds = Annotated[float, Field(ge=0, le=86400, strict=True)]
Units = Annotated[int, Field(ge=1, le=10_000_000, strict=True)]
Mode = Annotated[Literal["provisioned", "on-demand"], ANY_CASE]
GlobalKind = Annotated[Literal["same-account", "strong", "multi-account", "legacy"], ANY_CASE]


class Assumptions(Section):
    """Figures that AWS does not publish, and the account's quotas."""

    metric_lag_seconds: Seconds = 120
    query_lag_seconds: Seconds | None = None
    partial_minutes: bool = False
    update_seconds: Seconds = 30
    split_seconds: Seconds = 300
    prewarm_seconds: Seconds = 420
    switch_seconds: Seconds = 180
    hook_seconds: Seconds = 10
    burst_credit_seconds: Seconds = 300
    timer_offset_seconds: Annotated[Seconds, Field(lt=60)] = 0
    call_seconds: Seconds = 0
    table_quota: Units = 40_000
    account_quota: Units = 80_000
    replica_seconds: Seconds = 300
    replication_throttle_events: bool = True
    write_bounds_replicate: bool = False
    write_maximum_resets_reads: bool = False

    @property
    def seconds_until_queryable(self) -> float:
        return self.metric_lag_seconds if self.query_lag_seconds is None else self.query_lag_seconds


class ScheduledAction(Section):
    minute: Amount
    min: Units | None = None
    max: Units | None = None

    @model_validator(mode="after")
    def _sets_a_bound(self) -> Self:
        if not (self.min or self.max):
            raise ValueError('give "min", "max" or both')
        if self.min and self.max and self.min > self.max:
            raise ValueError(f"min ({self.min}) is above max ({self.max})")
        return self


class Scaling(Section):
    min: Units
    max: Units
    target: Annotated[float, Field(ge=20, le=90, strict=True)] = 70
    suspended: bool = False
    scale_in: Annotated[Literal[True, False, "suspended"], ANY_CASE] = True
    policy: bool = True
    scheduled: tuple[ScheduledAction, ...] = ()

    @model_validator(mode="after")
    def _is_ordered(self) -> Self:
        if self.min > self.max:
            raise ValueError(f"min ({self.min}) is above max ({self.max})")
        return self


class SideSpec(Section):
    capacity: Units | None = None
    auto_scaling: Scaling | None = None
    maximum: Units | None = None
    warm: Units | None = None
    traffic: tuple[tuple[Amount, Amount], ...] = ()
    repeat_minutes: Annotated[Amount, Field(gt=0)] | None = None
    trace: Path | None = None
    mean: Amount | None = None
    units_per_request: Annotated[Amount, Field(gt=0)] = 1
    batch_size: Annotated[int, Field(ge=1, le=MOST_BATCH_ITEMS, strict=True)] = 1
    share: Annotated[float, Field(ge=0, le=MOST_SHARE, strict=True)] = 1
    retries: Annotated[int, Field(ge=0, le=100, strict=True)] = 0
    processes: Annotated[int, Field(ge=1, le=10_000, strict=True)] = 1
    within_seconds: Annotated[float, Field(ge=0.1, le=60, strict=True)] = 60
    hot_key_share: Annotated[float, Field(ge=0, le=1, strict=True)] = 0
    hot_key: str = "hot-key"

    _points: list[tuple[float, float]] = PrivateAttr()

    @model_validator(mode="after")
    def _read_traffic(self, info: ValidationInfo) -> Self:
        if self.trace and self.traffic:
            raise ValueError('give "traffic" or "trace", not both')
        if self.mean is not None and not self.trace:
            raise ValueError('"mean" scales a trace, and there is none')
        for (before, _), (minute, _) in pairwise(self.traffic):
            if minute < before:
                raise ValueError(f"traffic: minute {minute:g} follows {before:g}; put the points in order")
        points = read_trace(Path(info.context or "") / self.trace) if self.trace else list(self.traffic)
        if self.mean is not None:
            recorded = sum(rate for _, rate in points) / len(points)
            if not recorded:
                raise ValueError(f'"mean" cannot scale {self.trace}, which has no requests')
            points = [(minute, rate * self.mean / recorded) for minute, rate in points]
        self._points = points
        return self

    @property
    def curve(self) -> "Curve":
        return Curve(self._points, self.repeat_minutes)

    def over(self, first: "SideSpec") -> "SideSpec":
        """This side of a replica, with the keys that it leaves out taken from the first Region, but for the load."""
        shared = first.model_fields_set - self.model_fields_set - LOAD_KEYS
        return self.model_copy(update={key: getattr(first, key) for key in shared})


class Curve:
    """Requests a second, by the minute of the scenario."""

    def __init__(self, points: list[tuple[float, float]], repeat_minutes: float | None) -> None:
        self._points, self._repeat_minutes = points or [(0, 0)], repeat_minutes
        self.is_idle = not any(rate for _, rate in points)

    def at(self, minute: float) -> float:
        minute = minute % self._repeat_minutes if self._repeat_minutes else minute
        place = bisect_right(self._points, (minute, float("inf")))
        if place in (0, len(self._points)):
            return self._points[min(place, len(self._points) - 1)][1]
        (start, first), (end, last) = self._points[place - 1 : place + 1]
        return first + (last - first) * (minute - start) / (end - start)


class IndexSpec(Section):
    name: Name
    read: SideSpec = SideSpec()
    write: SideSpec = SideSpec()

    @model_validator(mode="after")
    def _has_no_writes_of_its_own(self) -> Self:
        if self.write.traffic or self.write.trace:
            raise ValueError("write: an index's writes come from its table, so give the traffic to the table")
        return self


class ReplicaSpec(Section):
    """A global table's traffic in another Region, and the settings that differ there."""

    tags: dict[str, str] | None = None
    read: SideSpec = SideSpec()
    write: SideSpec = SideSpec()
    indexes: tuple[IndexSpec, ...] = ()


class TableSpec(Section):
    name: Name
    mode: Mode
    count: Annotated[int, Field(ge=1, le=MAX_TABLES, strict=True)] = 1
    tags: dict[str, str] = Field(default_factory=dict)
    replicas: tuple[Region, ...] = ()
    global_table: GlobalKind | None = None
    regions: Annotated[dict[Region, ReplicaSpec], BeforeValidator(fold_keys)] = Field(default_factory=dict)
    last_switch_hours_ago: Amount | None = None
    read: SideSpec = SideSpec()
    write: SideSpec = SideSpec()
    indexes: Annotated[tuple[IndexSpec, ...], Field(max_length=20)] = ()

    @model_validator(mode="after")
    def _fits_its_mode(self) -> Self:
        if LEDGER_NAME in self.names:
            raise ValueError(f'"{LEDGER_NAME}" is the name of the guard\'s own table; pick another')
        _refuse_repeats("index", [index.name for index in self.indexes])
        keys_of_other_mode = ("maximum",) if self.mode == "provisioned" else ("capacity", "auto_scaling")
        for key in keys_of_other_mode:
            if any(getattr(side, key) for spec in self._in_each_region for side in spec.sides):
                raise ValueError(f'a table whose mode is "{self.mode}" has no "{key}"; change one or the other')
        return self

    @model_validator(mode="after")
    def _has_each_key_on_its_side(self) -> Self:
        for spec in self._in_each_region:
            reads = [spec.read, *(index.read for index in spec.indexes)]
            if any(side.batch_size != 1 for side in (*reads, *(index.write for index in spec.indexes))):
                raise ValueError('"batch_size" belongs to the table\'s own "write"')
            if any(side.share != 1 for side in (*reads, spec.write)):
                raise ValueError('"share" belongs to an index\'s "write"')
        return self

    @model_validator(mode="after")
    def _has_the_same_indexes_everywhere(self) -> Self:
        _refuse_repeats("replica", list(self.replicas))
        for region, replica in self.regions.items():
            _refuse_repeats("index", [index.name for index in replica.indexes])
            if unknown := {index.name for index in replica.indexes} - {index.name for index in self.indexes}:
                raise ValueError(f'regions.{region}: the table has no index "{min(unknown)}"')
        return self

    def replica_in(self, region: str) -> "TableSpec":
        """The table as it is in a Region other than the first."""
        replica = self.regions.get(region, ReplicaSpec())
        differing = {index.name: index for index in replica.indexes}
        indexes = tuple(
            index.model_copy(update=_sides_over(differing.get(index.name, ReplicaSpec()), index))
            for index in self.indexes
        )
        tags = self.tags if replica.tags is None else replica.tags
        return self.model_copy(update={"tags": tags, "indexes": indexes, **_sides_over(replica, self)})

    @property
    def _in_each_region(self) -> list["TableSpec"]:
        return [self, *map(self.replica_in, self.regions)]

    @property
    def sides(self) -> list[SideSpec]:
        return [self.read, self.write, *(side for index in self.indexes for side in (index.read, index.write))]

    @property
    def names(self) -> list[str]:
        return [self.name] if self.count == 1 else [f"{self.name}-{number}" for number in range(1, self.count + 1)]


def _sides_over(replica: ReplicaSpec | IndexSpec, first: TableSpec | IndexSpec) -> dict[str, SideSpec]:
    return {"read": replica.read.over(first.read), "write": replica.write.over(first.write)}


class RegionSpec(Section):
    guard: bool | None = None  # unset, the first Region has one, and so has any with a `config`
    config: Config | None = None
    table_quota: Units | None = None
    account_quota: Units | None = None
    unreachable: tuple[tuple[Amount, Amount], ...] = ()

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.config and self.guard is False:
            raise ValueError('"config" is for a guard, and there is none')
        minutes = [minute for stretch in self.unreachable for minute in stretch]
        if any(earlier >= later for earlier, later in pairwise(minutes)):
            raise ValueError("unreachable: give [first minute, last minute] stretches, in order and apart")
        return self


class OwnerChange(Section):
    minute: Amount
    region: Region | None = None  # where the call is made; the first by default
    table: Name
    index: Name | None = None
    setting: Word
    to: Units | Word

    @model_validator(mode="after")
    def _is_a_setting(self) -> Self:
        if self.setting not in SETTINGS:
            raise ValueError(f'setting: there is no "{self.setting}"; {suggest(self.setting, SETTINGS)}')
        if self.setting in REPLICA_SETTINGS:
            try:
                TypeAdapter(Region).validate_python(self.to)
            except ValidationError:
                raise ValueError(f'to: {self.setting} takes a Region, such as eu-west-1, not "{self.to}"') from None
            return self
        kind = self.setting.rpartition(".")[2]
        words = {"mode": ["provisioned", "on-demand"], "insights": ["off", "throttled-keys", "all-keys"]}.get(kind)
        if words and self.to not in words:
            raise ValueError(f"to: {suggest(str(self.to), words)}")
        if not words and isinstance(self.to, str) and (kind, self.to) != ("maximum", "none"):
            raise ValueError(f'to: {self.setting} takes a whole number, not "{self.to}"')
        return self


class Scenario(Section):
    minutes: Annotated[int, Field(ge=1, le=MAX_MINUTES, strict=True)]
    history_minutes: Annotated[int, Field(ge=0, strict=True)] = 0
    date: Annotated[dt.date, Field(ge=dt.date(2000, 1, 1), le=dt.date(2200, 1, 1))] = dt.date(2027, 1, 4)
    config: Config = Config()
    aws: Assumptions = Assumptions()
    region: Region = REGION  # the first
    regions: Annotated[dict[Region, RegionSpec], BeforeValidator(fold_keys)] = Field(default_factory=dict)
    tables: tuple[TableSpec, ...]
    changes: tuple[OwnerChange, ...] = ()

    @model_validator(mode="after")
    def _is_playable(self) -> Self:
        if self.history_minutes >= self.minutes:
            raise ValueError(f"history_minutes: it is part of minutes, so it has to be less than {self.minutes:,}")
        count = sum(table.count for table in self.tables)
        if count > MAX_TABLES:
            raise ValueError(f"tables: {count:,} tables pass the limit of {MAX_TABLES:,}")
        size = self.minutes * sum(
            table.count * (1 + len(table.indexes)) * len(self._regions_of(table)) for table in self.tables
        )
        if size > MAX_TABLE_MINUTES:
            raise ValueError(f"minutes times tables and indexes is {size:,}, past the limit of {MAX_TABLE_MINUTES:,}")
        _refuse_repeats("table", [name for table in self.tables for name in table.names])
        indexes = {name: [index.name for index in table.indexes] for table in self.tables for name in table.names}
        for place, change in enumerate(self.changes):
            if change.table not in indexes:
                raise ValueError(f'changes[{place}]: no table "{change.table}"; {suggest(change.table, indexes)}')
            if change.index and change.index not in indexes[change.table]:
                raise ValueError(f'changes[{place}]: the table "{change.table}" has no index "{change.index}"')
        return self

    @model_validator(mode="after")
    def _names_its_own_regions(self) -> Self:
        for place, table in enumerate(self.tables):
            if self.region in (*table.replicas, *table.regions):
                raise ValueError(f"tables[{place}]: {self.region} is the first Region, so name only the others")
            if unknown := table.regions.keys() - self._regions_of(table):
                raise ValueError(
                    f'tables[{place}].regions: there is no replica in {min(unknown)}; add it to "replicas"'
                )
        regions = {name: self._regions_of(table) for table in self.tables for name in table.names}
        for place, change in enumerate(self.changes):
            named = [change.region or self.region, *([str(change.to)] if change.setting == "remove-replica" else [])]
            if unknown := {*named} - {*regions[change.table]}:
                raise ValueError(f'changes[{place}]: the table "{change.table}" has no replica in {min(unknown)}')
        if unknown := self.regions.keys() - self.region_names:
            raise ValueError(f"regions: no table is in {min(unknown)}; {suggest(min(unknown), self.region_names)}")
        return self

    def _regions_of(self, table: TableSpec) -> list[str]:
        added = [str(each.to) for each in self.changes if each.setting == "add-replica" and each.table in table.names]
        return list(dict.fromkeys([self.region, *table.replicas, *added]))

    @property
    def region_names(self) -> list[str]:
        """The first Region, and then each in which a table is at some time."""
        return list(dict.fromkeys([self.region, *(name for table in self.tables for name in self._regions_of(table))]))

    def aws_in(self, region: str) -> Assumptions:
        quotas = self.regions.get(region, RegionSpec()).model_dump(include={"table_quota", "account_quota"})
        return self.aws.model_copy(update={name: units for name, units in quotas.items() if units})

    def config_in(self, region: str) -> Config | None:
        """The configuration of that Region's guard. None if it has no guard."""
        spec = self.regions.get(region, RegionSpec())
        has_guard = (region == self.region or spec.config is not None) if spec.guard is None else spec.guard
        return (spec.config or self.config) if has_guard else None

    @property
    def start(self) -> float:
        return dt.datetime.combine(self.date, dt.time(), dt.UTC).timestamp()


def _refuse_repeats(kind: str, names: list[str]) -> None:
    for name, count in Counter(names).most_common(1):
        if count > 1:
            raise ValueError(f'there is more than one {kind} named "{name}"')


def load_scenario(path: Path) -> Scenario:
    return validate(Scenario, read_toml(path), path, context=path.parent)

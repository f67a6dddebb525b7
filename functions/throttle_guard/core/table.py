"""A DynamoDB table as the guard sees it. Reads and writes, table and indexes, are all `Side`s."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import Any, NamedTuple

MINUTE = 60
HOUR = 3600
DAY = 86400
BURST_CREDIT_SECONDS = 300  # of unused provisioned capacity, kept but not guaranteed
SCALE_IN_SECONDS = 15 * MINUTE  # of low use, before auto scaling lowers capacity
SCALE_IN_MARGIN = 0.2  # use is low once it is this far under the policy's target
FREE_DECREASES_PER_DAY = 4  # after these, DynamoDB allows one an hour


class Direction(StrEnum):
    READ = "read"
    WRITE = "write"


PARTITION_UNITS = {Direction.READ: 3000, Direction.WRITE: 1000}
INITIAL_WARM_UNITS = {Direction.READ: 12000, Direction.WRITE: 4000}


class Mode(StrEnum):
    PROVISIONED = "provisioned"
    ON_DEMAND = "on-demand"


class Insights(StrEnum):
    OFF = "off"
    THROTTLED_KEYS = "throttled-keys"
    ALL_KEYS = "all-keys"
    FAILED = "failed"


class Knob(StrEnum):
    MAXIMUM = "maximum"  # on demand
    CAPACITY = "capacity"
    MIN = "min"  # auto scaling's bounds
    MAX = "max"
    WARM = "warm"
    QUOTA = "quota"
    ACCOUNT_QUOTA = "account_quota"
    MODE = "mode"
    INSIGHTS = "insights"


BOUNDS = (Knob.MIN, Knob.MAX)
QUOTAS = (Knob.QUOTA, Knob.ACCOUNT_QUOTA)
ONE_WAY = (Knob.WARM, *QUOTAS)
Value = int | str | None


class Side(NamedTuple):
    """The reads, or the writes, of a table or of one of its global secondary indexes."""

    index: str | None  # type: ignore[assignment]  # it hides tuple.index
    direction: Direction

    def __str__(self) -> str:
        return f"{self.direction}s" + (f" on index {self.index}" if self.index else "")

    def setting(self, knob: Knob) -> "Setting":
        return Setting(knob, self.index, self.direction)


class Setting(NamedTuple):
    knob: Knob
    index: str | None = None  # type: ignore[assignment]
    direction: Direction | None = None  # none for the mode and for Contributor Insights

    @property
    def key(self) -> str:
        """Its public name, such as `write.maximum` or `mode`."""
        return f"{self.direction}.{self.knob}" if self.direction else self.knob

    @property
    def is_index_maximum(self) -> bool:
        """Whether DynamoDB takes one together with a switch of mode is unknown, so it follows the switch."""
        return self.knob == Knob.MAXIMUM and self.index is not None

    @property
    def side(self) -> Side:
        assert self.direction, f"{self.knob} belongs to no side"
        return Side(self.index, self.direction)


MODE = Setting(Knob.MODE)


@dataclass(frozen=True)
class Throughput:
    """One side's settings, in capacity units a second. Each knob is the field of the same name."""

    capacity: int = 0
    maximum: int | None = None
    min: int | None = None
    max: int | None = None
    warm: int = 0
    quota: int = 40_000
    account_quota: int = 80_000
    target: float = 0.7  # auto scaling's utilisation
    has_policy: bool = True  # without one, a scaling target only keeps capacity within its bounds
    scale_in_disabled: bool = False  # by the policy
    scale_in_suspended: bool = False  # on the target
    blocked: str | None = None  # why auto scaling cannot scale out
    updating: bool = False
    warming: bool = False
    increased_at: float = 0
    decreased_at: float = 0
    decreases_today: int = 0

    @property
    def is_scaled(self) -> bool:
        return self.min is not None

    @property
    def scales_out(self) -> bool:
        return self.is_scaled and self.has_policy

    @property
    def scales_in(self) -> bool:
        return self.scales_out and not (self.scale_in_disabled or self.scale_in_suspended)

    @property
    def floor(self) -> int:
        """The least provisioned capacity that these settings pay for."""
        if self.min is not None and self.scales_in:
            return self.min
        return max(self.capacity, self.min or 0)

    @property
    def most_capacity(self) -> int:
        """The most provisioned capacity that these settings come to by themselves."""
        if self.max is not None and self.scales_out:
            return self.max
        return self.floor

    def capacity_for(self, units: float) -> float:
        """The provisioned capacity that these settings come to rest at under a steady load."""
        return max(self.floor, min(units / self.target, self.most_capacity))

    def next_decrease_at(self, now: float) -> float:
        if self.decreases_today < FREE_DECREASES_PER_DAY:
            return now
        return max(now, min(self.decreased_at + HOUR, (self.decreased_at // DAY + 1) * DAY))


@dataclass(frozen=True)
class Table:
    name: str
    id: str = ""  # empty, with no sides, for a table that does not exist
    arn: str = ""
    status: str = "DELETED"
    mode: Mode = Mode.ON_DEMAND
    sides: Mapping[Side, Throughput] = field(default_factory=dict)
    insights: Mapping[str | None, Insights] = field(default_factory=dict)  # by index; only those asked about
    switched_at: float | None = None  # when it last became on-demand, by a switch or by its creation
    is_global: bool = False
    is_infrequent_access: bool = False
    has_vector_index: bool = False

    @property
    def on_demand(self) -> bool:
        return self.mode == Mode.ON_DEMAND

    @property
    def groups(self) -> list[list[Side]]:
        """Sides that one request passes through: a write needs the table and every index, a read only its own."""
        writes = [side for side in self.sides if side.direction == Direction.WRITE]
        return [[side] for side in self.sides if side not in writes] + [writes] * bool(writes)

    def group_of(self, side: Side) -> list[Side]:
        return next(group for group in self.groups if side in group)

    def limit(self, side: Side) -> int:
        """The configured rate above which this side throttles now."""
        return self.ceiling(side) if self.on_demand else self.sides[side].capacity

    def ceiling(self, side: Side) -> int:
        """The most that this side's settings would ever admit, once auto scaling has caught up."""
        throughput = self.sides[side]
        if self.on_demand:
            return throughput.maximum or throughput.quota
        return throughput.most_capacity

    def partition_limit(self, side: Side) -> int:
        """What the present partitions can serve, if the load is evenly spread."""
        units = PARTITION_UNITS[side.direction]
        return math.ceil(self.sides[side].warm / units) * units

    def committed_units(self, direction: Direction) -> int:
        """The provisioned capacity that the table takes, or is about to take, from the account's quota."""
        if self.on_demand:
            return 0
        return sum(max(t.capacity, t.floor) for side, t in self.sides.items() if side.direction == direction)

    def has(self, setting: Setting) -> bool:
        return Side(setting.index, Direction.READ) in self.sides

    def value(self, setting: Setting) -> Value:
        if setting.knob == Knob.MODE:
            return self.mode
        if setting.knob == Knob.INSIGHTS:
            return self.insights.get(setting.index)
        value: Value = getattr(self.sides[setting.side], setting.knob)
        return value

    def is_busy(self, setting: Setting) -> bool:
        """Whether DynamoDB is still working on a change, and so may show an old value or refuse a new one."""
        if setting.knob == Knob.MODE:
            return any(throughput.updating for throughput in self.sides.values())
        if setting.knob == Knob.WARM:
            return self.sides[setting.side].warming
        return setting.knob in (Knob.CAPACITY, Knob.MAXIMUM) and self.sides[setting.side].updating

    def with_values(self, values: Mapping[Setting, Value]) -> "Table":
        """This table as it would be with other throughput settings."""
        sides = dict(self.sides)
        for setting, value in values.items():
            if setting.direction and setting.side in sides:
                changes: dict[str, Any] = {setting.knob: value}
                sides[setting.side] = replace(sides[setting.side], **changes)
        return replace(self, sides=sides, mode=Mode(str(values.get(MODE, self.mode))))


def is_lower(value: Value, than: Value) -> bool:
    """Whether `value` admits less traffic. No maximum at all admits the most."""
    if isinstance(value, str):
        return value == Mode.PROVISIONED and than == Mode.ON_DEMAND
    return value is not None and (than is None or (isinstance(than, int) and value < than))

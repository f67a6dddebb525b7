"""A DynamoDB table as the guard sees it. Reads and writes, of the table and of its indexes, are all `Side`s."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import cached_property
from typing import Any, NamedTuple

from throttle_guard.core.durations import DAY, HOUR, MINUTE

# Unused provisioned capacity is kept for this long, though not guaranteed.
# https://docs.aws.amazon.com/amazondynamodb/latest/developerguide/burst-adaptive-capacity.html
BURST_CREDIT_SECONDS = 300
# Auto scaling lowers capacity once use has been this far under the policy's target for this long.
# https://docs.aws.amazon.com/amazondynamodb/latest/developerguide/AutoScaling.html
SCALE_IN_MARGIN = 0.2
SCALE_IN_SECONDS = 15 * MINUTE
# After this many decreases in a UTC day, DynamoDB allows one an hour. Each index has its own count.
# https://docs.aws.amazon.com/amazondynamodb/latest/developerguide/ServiceQuotas.html
FREE_DECREASES_PER_DAY = 4


class Direction(StrEnum):
    READ = "read"
    WRITE = "write"


# The units a second that one partition serves, and that a new on-demand table is warm for.
# https://docs.aws.amazon.com/amazondynamodb/latest/developerguide/warm-throughput-scenarios.html
PARTITION_UNITS = {Direction.READ: 3000, Direction.WRITE: 1000}
INITIAL_WARM_UNITS = {Direction.READ: 12000, Direction.WRITE: 4000}


class Mode(StrEnum):
    PROVISIONED = "provisioned"
    ON_DEMAND = "on-demand"


class Insights(StrEnum):
    """The mode of Contributor Insights."""

    OFF = "off"
    THROTTLED_KEYS = "throttled-keys"
    ALL_KEYS = "all-keys"
    FAILED = "failed"


class SettingKind(StrEnum):
    """What the guard can change. `core/settings.py` has the rules for each."""

    ON_DEMAND_MAX = "maximum"
    CAPACITY = "capacity"
    SCALING_MIN = "min"
    SCALING_MAX = "max"
    WARM = "warm"
    TABLE_QUOTA = "quota"
    ACCOUNT_QUOTA = "account_quota"
    MODE = "mode"
    INSIGHTS = "insights"


SCALING_BOUNDS = (SettingKind.SCALING_MIN, SettingKind.SCALING_MAX)
LIMITS = (SettingKind.ON_DEMAND_MAX, SettingKind.CAPACITY, *SCALING_BOUNDS)  # raising one lets more traffic through
QUOTAS = (SettingKind.TABLE_QUOTA, SettingKind.ACCOUNT_QUOTA)
Value = int | str | None  # units a second, a Mode or an Insights; None where a setting is absent


class Side(NamedTuple):
    """The reads, or the writes, of a table or of one of its global secondary indexes."""

    index: str | None  # type: ignore[assignment]  # it hides tuple.index
    direction: Direction

    def __str__(self) -> str:
        return f"{self.direction}s" + (f" on index {self.index}" if self.index else "")

    def setting(self, kind: SettingKind) -> "Setting":
        return Setting(kind, self.index, self.direction)


class Setting(NamedTuple):
    """One value of one table, such as the write capacity of an index."""

    kind: SettingKind
    index: str | None = None  # type: ignore[assignment]
    direction: Direction | None = None  # None for the mode and for Contributor Insights

    @property
    def key(self) -> str:
        """Its public name, such as `write.maximum` or `mode`."""
        return f"{self.direction}.{self.kind}" if self.direction else self.kind

    @property
    def is_index_maximum(self) -> bool:
        return self.kind == SettingKind.ON_DEMAND_MAX and self.index is not None

    @property
    def side(self) -> Side:
        assert self.direction, f"{self.kind} belongs to no side"
        return Side(self.index, self.direction)

    def is_in(self, sides: Collection[Side]) -> bool:
        return (self.index, self.direction) in sides

    def bears_on(self, side: Side) -> bool:
        return self.direction in (None, side.direction) and (self.kind in QUOTAS or self.index == side.index)


MODE = Setting(SettingKind.MODE)
TABLE_WRITES = Side(None, Direction.WRITE)


class ScheduledAction(NamedTuple):
    """One of the owner's scheduled changes to a scaling target. Its two bounds are named as their SettingKind is."""

    name: str
    min: int | None
    max: int | None
    next_at: float = 0  # when it runs next: infinite if it never will, and 0 if that cannot be told
    ran_at: float = 0  # its latest successful run, if that was recent


class Throughput(NamedTuple):
    """One side's settings, in capacity units a second. The first seven fields are named as their SettingKind is."""

    capacity: int = 0  # 0 on demand
    maximum: int | None = None  # the on-demand maximum
    min: int | None = None  # auto scaling's bounds; None without a scaling target
    max: int | None = None
    warm: int = 0
    quota: int = 40_000
    account_quota: int = 80_000
    target: float = 0.7  # the share of capacity that auto scaling aims to have in use
    has_policy: bool = True  # without one, a scaling target only keeps capacity within its bounds
    scale_in_disabled: bool = False  # by the policy
    scale_in_suspended: bool = False  # on the target
    scale_out_error: str | None = None  # why auto scaling cannot scale out
    scaled_in_at: float = 0  # by the policy; read only while the side is throttled
    scheduled: tuple[ScheduledAction, ...] = ()  # read only around a change of a bound, or of the mode
    is_building: bool = False  # a new index
    is_updating: bool = False
    is_warming: bool = False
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
    def is_below_its_minimum(self) -> bool:
        """UpdateTable ignores a scaling target, which then does nothing until it is registered again or scales."""
        was_cut = self.decreased_at > self.increased_at and not self.is_updating
        return was_cut and 0 < self.capacity < (self.min or 0)

    @property
    def least_capacity(self) -> int:
        """The provisioned capacity that these settings pay for with no traffic at all."""
        if self.min is not None and self.scales_in:
            return self.min
        return self.coming_capacity

    @property
    def coming_capacity(self) -> int:
        """The provisioned capacity once a raised minimum has taken effect."""
        return max(self.capacity, self.min or 0)

    @property
    def most_capacity(self) -> int:
        """The most provisioned capacity that these settings come to by themselves."""
        if self.max is not None and self.scales_out:
            return self.max
        return self.least_capacity

    def capacity_for(self, units: float) -> float:
        """The provisioned capacity that these settings come to rest at under a steady load."""
        return max(self.least_capacity, min(units / self.target, self.most_capacity))

    @property
    def free_decreases(self) -> int:
        """Those that are left today, before DynamoDB allows only one an hour."""
        return max(0, FREE_DECREASES_PER_DAY - self.decreases_today)

    def next_decrease_at(self, now: float) -> float:
        if self.free_decreases:
            return now
        next_midnight = (self.decreased_at // DAY + 1) * DAY
        return max(now, min(self.decreased_at + HOUR, next_midnight))


class Replication(StrEnum):
    """The kinds of global table.

    https://docs.aws.amazon.com/amazondynamodb/latest/developerguide/V2globaltables_HowItWorks.html
    """

    EVENTUAL = "eventually consistent"  # version 2019.11.21, in one account
    STRONG = "strongly consistent"
    MULTI_ACCOUNT = "multi-account"
    LEGACY = "legacy"  # version 2017.11.29


@dataclass(frozen=True)
class Replica:
    """A global table in another Region, as this Region describes it."""

    region: str
    status: str = "ACTIVE"
    # Its on-demand read maximums, by index, where they differ from this Region's. None is no maximum.
    own_maximums: Mapping[str | None, int | None] = field(default_factory=dict)

    @property
    def is_coming_or_going(self) -> bool:
        return self.status in ("CREATING", "DELETING")


@dataclass(frozen=True)
class Table:
    name: str
    id: str = ""  # empty, with no sides, for a table that does not exist
    arn: str = ""
    status: str = "DELETED"
    mode: Mode = Mode.ON_DEMAND
    sides: Mapping[Side, Throughput] = field(default_factory=dict)  # the table's own come first
    insights: Mapping[str | None, Insights] = field(default_factory=dict)  # by index; only those that were read
    switched_at: float | None = None  # when it last became on-demand, by a switch or by its creation
    replicas: tuple[Replica, ...] = ()  # in the other Regions
    replication: Replication = Replication.EVENTUAL  # it means nothing without replicas
    is_infrequent_access: bool = False
    has_vector_index: bool = False
    streams_both_images: bool = False

    @property
    def exists(self) -> bool:
        return bool(self.sides)

    @property
    def on_demand(self) -> bool:
        return self.mode == Mode.ON_DEMAND

    @property
    def region(self) -> str:
        return self.arn.split(":")[3] if self.arn else ""

    @property
    def is_global(self) -> bool:
        return bool(self.replicas)

    @property
    def region_count(self) -> int:
        return 1 + len(self.replicas)

    @property
    def do_maximums_differ(self) -> bool:
        return any(replica.own_maximums for replica in self.replicas)

    @cached_property
    def _writes(self) -> list[Side]:
        return [side for side in self.sides if side.direction == Direction.WRITE]

    def group_of(self, side: Side) -> list[Side]:
        """The sides that a request passes through with `side`: a write needs the table and every index.

        https://docs.aws.amazon.com/amazondynamodb/latest/developerguide/gsi-throttling.html
        """
        return self._writes if side.direction == Direction.WRITE else [side]

    @cached_property
    def groups(self) -> list[list[Side]]:
        """The reads of the table and of each index alone, and then all the writes together."""
        reads = [[side] for side in self.sides if side.direction == Direction.READ]
        return [*reads, self._writes] if self._writes else reads

    def limit(self, side: Side) -> int:
        """The configured rate above which this side throttles now."""
        return self.ceiling(side) if self.on_demand else self.sides[side].capacity

    def limit_setting(self, side: Side) -> Setting:
        """The setting by which the guard raises this side's limit."""
        if self.on_demand:
            return side.setting(SettingKind.ON_DEMAND_MAX)
        return side.setting(SettingKind.SCALING_MIN if self.sides[side].is_scaled else SettingKind.CAPACITY)

    def level(self, side: Side) -> int:
        """The value of `limit_setting`. Without a maximum, that is the quota."""
        throughput = self.sides[side]
        return self.ceiling(side) if self.on_demand else throughput.min or throughput.capacity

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
        return sum(throughput.coming_capacity for side, throughput in self.sides.items() if side.direction == direction)

    def has(self, setting: Setting) -> bool:
        """Whether the table, or the index, that `setting` belongs to exists."""
        return Side(setting.index, Direction.READ) in self.sides

    def with_values(self, values: Mapping[Setting, Value]) -> "Table":
        """This table as it would be with another mode or other throughput settings."""
        if not values:
            return self
        sides = dict(self.sides)
        for setting, value in values.items():
            if setting.direction and (side := setting.side) in sides:
                fields: dict[str, Any] = {setting.kind: value}
                sides[side] = sides[side]._replace(**fields)
        return replace(self, sides=sides, mode=Mode(str(values.get(MODE, self.mode))))


def next_switch_at(switches: Sequence[float], allowed_per_day: int) -> float:
    """When another switch to on-demand fits into 24 hours, after these `switches`; 0 if one always did."""
    return switches[-allowed_per_day] + DAY if len(switches) >= allowed_per_day else 0


def is_lower(value: Value, than: Value) -> bool:
    """Whether `value` admits less traffic than `than`. No maximum at all admits the most."""
    if isinstance(value, str):
        return value == Mode.PROVISIONED and than == Mode.ON_DEMAND
    if value is None:
        return False
    return than is None or (isinstance(than, int) and value < than)

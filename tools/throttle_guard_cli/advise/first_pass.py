"""Reads every table's load by the hour, which is enough to set aside those that are idle or too cheap to matter."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from throttle_guard.aws import metrics
from throttle_guard.aws.clients import Clients
from throttle_guard.core.config import Prices
from throttle_guard.core.cost import recommend
from throttle_guard.core.cost.backtest import Load
from throttle_guard.core.durations import DAY, HOUR, MINUTE
from throttle_guard.core.model.table import MODE, Mode, SettingKind, Side, Table
from throttle_guard_cli import fleet
from throttle_guard_cli.advise import limits
from throttle_guard_cli.advise.model import LEAST_DAYS, Advice, Candidate, Headroom, Protection, Settings, Verdict
from throttle_guard_cli.first_limit import first_limit
from throttle_guard_cli.output import progress

MOST_QUERIES_PER_SIDE = 3


@dataclass(frozen=True)
class SideByHour:
    first_at: float | None  # the start of the first hour with data
    units: float  # in all
    busiest_hour_units: float
    throttles: float
    capacity: float  # an auto-scaled side's mean of each hour's highest capacity; 0 if CloudWatch has none


@dataclass(frozen=True)
class Outline:
    table: Table
    sides: Mapping[Side, SideByHour]
    end: float

    @property
    def days(self) -> float:
        start = min((each.first_at for each in self.sides.values() if each.first_at), default=self.end)
        return round((self.end - start) / DAY, 1)

    @property
    def newest_index_at(self) -> float:
        """The first hour with data of the newest index, if any index is younger than the table. Otherwise 0."""
        first: dict[str | None, float] = {}
        for side, each in self.sides.items():
            if each.first_at:
                first[side.index] = min(each.first_at, first.get(side.index, self.end))
        if any(throughput.is_building for throughput in self.table.sides.values()):
            return self.end
        return max((at for at in first.values() if at > first.get(None, self.end)), default=0)

    @property
    def busy_sides(self) -> list[Side]:
        return [side for side, each in self.sides.items() if each.units or each.throttles]


def read(aws: Clients, tables: Sequence[Table], start: float, end: float) -> tuple[list[Outline], int]:
    """Each table's outline, and how many metrics were read. Each call is sized to fit in one response."""
    most_queries = min(metrics.QUERIES_PER_CALL, int(metrics.POINTS_PER_RESPONSE / ((end - start) / HOUR + 1)))
    sides, step = [(table, side) for table in tables for side in table.sides], most_queries // MOST_QUERIES_PER_SIDE
    found: dict[str, dict[Side, SideByHour]] = {table.name: {} for table in tables}
    count = 0
    for first in progress(range(0, len(sides), step), "Reading each table's hours"):
        batch = sides[first : first + step]
        queries = fleet.queries(batch, HOUR, "Maximum")
        series, count = metrics.fetch(aws, queries, start, end), count + len(queries)
        for table, side in batch:
            units, capacities = series[table.name, side, "units"], series.get((table.name, side, "capacity"), {})
            found[table.name][side] = SideByHour(
                first_at=min(units, default=None),
                units=sum(units.values()),
                busiest_hour_units=max(units.values(), default=0),
                throttles=sum(series[table.name, side, "throttles"].values()),
                capacity=sum(capacities.values()) / max(1, len(capacities)),
            )
    return [Outline(table, found[table.name], end) for table in tables], count


def rough_advice(outline: Outline, prices: Prices) -> Advice | None:
    """Rough advice for a table that is idle or too cheap to matter, or None if the table needs a backtest."""
    table, sides = outline.table, outline.sides
    if table.is_global or any(each.throttles for each in sides.values()):  # an idle replica may be the standby
        return None
    seconds = max(HOUR, outline.days * DAY)
    loads = {side: Load(0, [each.units / seconds]) for side, each in sides.items()}
    as_paid = {
        side.setting(SettingKind.SCALING_MIN): round(each.capacity) for side, each in sides.items() if each.capacity
    }
    today_usd = recommend.usd_per_month(prices, table.with_values(as_paid), loads)
    # At worst, a whole hour's load came in one minute.
    may_be_cold = table.on_demand and any(
        limits.JUMP_FACTOR * each.busiest_hour_units / MINUTE > table.partition_limit(side)
        for side, each in sides.items()
    )
    if outline.busy_sides and (today_usd >= recommend.LEAST_MONTHLY_SAVING_USD or may_be_cold):
        return None
    today = Candidate(Settings(), Protection.NONE, today_usd, 0, holds=True)
    verdict = Verdict.LEAVE if outline.days >= LEAST_DAYS else Verdict.TOO_FEW_DAYS
    verdict = verdict if outline.busy_sides else Verdict.IDLE
    return Advice(
        table.name,
        verdict,
        table.mode,
        days=outline.days,
        is_rough=True,
        today=today,
        on_demand_usd=recommend.usd_per_month(prices, table.with_values({MODE: Mode.ON_DEMAND}), loads),
        advised=today if verdict == Verdict.LEAVE else None,
        headroom=[Headroom(side, *first_limit(table, side)) for side in outline.busy_sides if table.on_demand],
    )

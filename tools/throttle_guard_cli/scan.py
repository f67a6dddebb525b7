"""`scan`: every table and index, by how much it is throttled and how near it comes to a limit."""

import math
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property

from rich import box
from rich.console import Console
from rich.table import Column
from rich.table import Table as Grid

from throttle_guard.aws import metrics, scaling, tables
from throttle_guard.aws.clients import Clients
from throttle_guard.aws.errors import AwsError
from throttle_guard.core import text
from throttle_guard.core.config import Prices
from throttle_guard.core.cost import pricing
from throttle_guard.core.cost.pricing import HOURS_IN_A_MONTH
from throttle_guard.core.durations import HOUR, MINUTE
from throttle_guard.core.model.table import Direction, SettingKind, Side, Table
from throttle_guard_cli.connection import Connection
from throttle_guard_cli.output import Answer, Json, counted, iso, progress, side_json

DESCRIBERS = 10  # DescribeTable has no batched form; this is the size of botocore's connection pool
MOST_POINTS = 180  # to a series, so that one page answers a whole batch of queries
SIDES_PER_CALL = metrics.QUERIES_PER_CALL // 3
USD_PER_METRIC = 0.01 / 1000
MOST_IDLE_SHOWN = 5


@dataclass(frozen=True)
class Row:
    """Rates are units a second."""

    table: Table
    side: Side
    throttles: float
    peak: float
    mean: float
    capacity: float  # on average; 0 on demand

    @cached_property
    def limit(self) -> tuple[SettingKind, int]:
        return self.table.first_limit(self.side)

    @property
    def closeness(self) -> float:
        _, limit_units = self.limit
        return self.peak / limit_units

    @property
    def utilisation(self) -> float | None:
        return self.mean / self.capacity if self.capacity else None

    def idle_usd_per_month(self, prices: Prices) -> float:
        price = pricing.unit_hour_usd(prices, self.table, self.side.direction, self.table.mode)
        return max(0, self.capacity - self.mean) * price * HOURS_IN_A_MONTH


def scan(connection: Connection, hours: int, top: int, prices: Prices) -> Answer:
    aws, end = connection.aws, connection.clock.now() // MINUTE * MINUTE
    start, period = end - hours * HOUR, MINUTE * math.ceil(hours * HOUR / MINUTE / MOST_POINTS)
    quotas = tables.quotas(aws)
    found, unreadable = _describe(aws, quotas)
    sides = [(table, side) for table in found for side in table.sides]
    rows, metric_count = [], 0
    for first in progress(range(0, len(sides), SIDES_PER_CALL), "Reading metrics"):
        batch = sides[first : first + SIDES_PER_CALL]
        queries = {
            (table.name, side, kind): query for table, side in batch for kind, query in _queries(table, side, period)
        }
        series = metrics.fetch(aws, queries, start, end)
        rows += [_row(table, side, series, period) for table, side in batch]
        metric_count += len(queries)
    rows.sort(key=lambda row: (-row.throttles, -row.closeness))
    shares = {
        direction: sum(table.committed_units(direction) for table in found) / quotas[direction].account_units
        for direction in Direction
    }

    document = {
        "since": iso(start),
        "until": iso(end),
        "period_seconds": period,
        "rows": [_row_json(row, prices) for row in rows],
        "account_quota_shares": shares,
        "unreadable": {name: str(error) for name, error in unreadable.items()},
        "metrics_read": metric_count,
        "query_cost_usd": metric_count * USD_PER_METRIC,
    }
    throttled = {row.table.name for row in rows if row.throttles}
    taken = " and ".join(f"{share:.0%} of the account's {direction} quota" for direction, share in shares.items())
    lines = [
        f"{counted(len(found), 'table')} in {connection}; {len(throttled):,} throttled in {counted(hours, 'hour')}.",
        *_listings(rows, top, prices),
        f"Rates are units a second. A peak is the highest average over {text.duration(period)}; limits are today's.",
        f"Provisioned capacity takes {taken}.",
        *(f"{name} is left out: {error}." for name, error in unreadable.items()),
        f"Reading {metric_count:,} metrics from CloudWatch cost about ${metric_count * USD_PER_METRIC:.4f}.",
    ]
    return Answer(document, lines, bool(throttled or unreadable))


def _describe(aws: Clients, quotas: tables.Quotas) -> tuple[list[Table], dict[str, AwsError]]:
    """One table with a strict policy of its own does not spoil the scan."""

    def describe(name: str) -> Table | AwsError:
        try:
            return tables.describe(aws, name, quotas)
        except AwsError as error:
            return error

    names = tables.names(aws)
    with ThreadPoolExecutor(DESCRIBERS) as pool:
        results = list(progress(pool.map(describe, names), "Reading tables", len(names)))
    found = [table for table in results if isinstance(table, Table) and table.sides]
    unreadable = {name: error for name, error in zip(names, results, strict=True) if isinstance(error, AwsError)}
    if unreadable and not found:
        raise next(iter(unreadable.values()))
    provisioned = scaling.with_bounds(aws, [table for table in found if not table.on_demand])
    return [table for table in found if table.on_demand] + provisioned, unreadable


def _queries(table: Table, side: Side, period: int) -> Iterator[tuple[str, metrics.Query]]:
    yield "units", metrics.consumed(table.name, side, period=period)
    yield "throttles", metrics.throttled(table.name, side, period=period)
    if table.sides[side].is_scaled:
        name = f"Provisioned{side.direction.title()}CapacityUnits"
        yield "capacity", metrics.query(name, table.name, side.index, "Average", max(period, 5 * MINUTE))


def _row(table: Table, side: Side, series: dict[tuple[str, Side, str], metrics.Series], period: int) -> Row:
    units = series.get((table.name, side, "units"), {})
    throttles = series.get((table.name, side, "throttles"), {})
    capacities = series.get((table.name, side, "capacity"), {})
    # The mean is over the time that has data, since a table may be new and the last minutes are not published yet.
    seconds = max(units, default=0) - min(units, default=0) + period
    capacity = sum(capacities.values()) / len(capacities) if capacities else table.sides[side].capacity
    peak = max(units.values(), default=0) / period
    return Row(table, side, sum(throttles.values()), peak, sum(units.values()) / seconds, capacity)


def _row_json(row: Row, prices: Prices) -> Json:
    limit_kind, limit_units = row.limit
    return {
        "table": row.table.name,
        **side_json(row.side),
        "mode": row.table.mode,
        "throttles": row.throttles,
        "peak_units": row.peak,
        "mean_units": row.mean,
        "limit": limit_kind,
        "limit_units": limit_units,
        "closeness": row.closeness,
        "utilisation": row.utilisation,
        "idle_usd_per_month": row.idle_usd_per_month(prices),
    }


def _listings(rows: list[Row], top: int, prices: Prices) -> Iterator[str]:
    if busy := [row for row in rows if row.throttles or row.peak]:
        yield f"\nMost throttled, then nearest a limit ({min(top, len(busy)):,} of {len(busy):,} with traffic)"
        yield _grid(busy[:top], prices)
    idle = sorted(rows, key=lambda row: -row.idle_usd_per_month(prices))
    if shown := [row for row in idle[:MOST_IDLE_SHOWN] if row.idle_usd_per_month(prices) >= 1]:
        yield f"\nMost unused capacity ({text.usd(sum(row.idle_usd_per_month(prices) for row in rows))} a month in all)"
        yield _grid(shown, prices)
    yield ""


def _grid(rows: list[Row], prices: Prices) -> str:
    figures = [Column(name, justify="right") for name in ("Throttles", "Peak", "Of limit", "Used", "Unused a month")]
    grid = Grid("Table", "Side", *figures, "Limit", box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for row in rows:
        kind, units = row.limit
        use = ("", "")
        if row.utilisation is not None:
            use = (f"{row.utilisation:.0%}", text.usd(row.idle_usd_per_month(prices)))
        limit = f"{text.setting(Side(None, row.side.direction).setting(kind))} {units:,}"
        load = (f"{row.throttles:,.0f}", f"{row.peak:,.0f}", f"{row.closeness:.0%}")
        grid.add_row(row.table.name, str(row.side), *load, *use, limit)
    console = Console(markup=False, emoji=False, width=1000, color_system=None)  # a name is never cut or folded
    with console.capture() as captured:
        console.print(grid)
    return "\n".join(line.rstrip() for line in captured.get().splitlines())

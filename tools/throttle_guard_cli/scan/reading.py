"""Reads one place: a row for the reads, and one for the writes, of each table and index."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from throttle_guard.aws import metrics, scaling, tables
from throttle_guard.aws.clients import Clients
from throttle_guard.aws.tables import Quotas
from throttle_guard.core.config import Prices
from throttle_guard.core.cost import pricing
from throttle_guard.core.cost.pricing import HOURS_IN_A_MONTH
from throttle_guard.core.durations import HOUR, MINUTE
from throttle_guard.core.model.table import Direction, SettingKind, Side, Table
from throttle_guard_cli import fleet
from throttle_guard_cli.connection import Connection, Place
from throttle_guard_cli.first_limit import first_limit
from throttle_guard_cli.output import progress

MOST_POLICY_READS = 50  # tables; DescribeScalingPolicies takes one table or index at a time
MOST_POINTS = 180  # in each series, so that one response answers a whole batch of queries
SIDES_PER_CALL = metrics.QUERIES_PER_CALL // 3


@dataclass(frozen=True)
class Row:
    """One side's figures. Rates are units a second."""

    table: Table
    side: Side
    throttles: float
    peak: float
    mean: float
    capacity: float  # on average; 0 on demand
    place: Place | None = None  # if it is listed among those of other places

    @cached_property
    def limit(self) -> tuple[SettingKind, int]:
        return first_limit(self.table, self.side)

    @property
    def closeness(self) -> float:
        _, limit_units = self.limit
        return self.peak / limit_units

    def would_throttle(self, factor: float) -> bool:
        return bool(self.throttles) or factor * self.closeness > 1

    @property
    def utilisation(self) -> float | None:
        return self.mean / self.capacity if self.capacity else None

    def idle_usd_per_month(self, prices: Prices) -> float:
        in_this_region = replace(self.table, replicas=())
        price = pricing.unit_hour_usd(prices, in_this_region, self.side.direction, self.table.mode)
        return max(0, self.capacity - self.mean) * price * HOURS_IN_A_MONTH


@dataclass(frozen=True)
class Scanned:
    """The scan of one account and Region."""

    tables: list[Table]
    rows: list[Row]  # the worst first
    quotas: Quotas
    unreadable: Mapping[str, Exception]
    policies_assumed: list[str]
    metrics_read: int

    @property
    def throttled(self) -> set[str]:
        return {row.table.name for row in self.rows if row.throttles}

    @property
    def quota_shares(self) -> dict[Direction, float]:
        return {
            direction: sum(table.committed_units(direction) for table in self.tables) / quota.account_units
            for direction, quota in self.quotas.items()
        }


class Window(NamedTuple):
    hours: int
    end: float

    @property
    def start(self) -> float:
        return self.end - self.hours * HOUR

    @property
    def period(self) -> int:
        return MINUTE * math.ceil(self.hours * HOUR / MINUTE / MOST_POINTS)


def read(connection: Connection, window: Window, factor: float | None) -> Scanned:
    aws = connection.aws
    quotas = tables.quotas(aws)
    found, unreadable = fleet.describe(aws, tables.names(aws), quotas)
    sides = [(table, side) for table in found for side in table.sides]
    rows, metric_count = [], 0
    for first in progress(range(0, len(sides), SIDES_PER_CALL), "Reading metrics"):
        batch = sides[first : first + SIDES_PER_CALL]
        queries = fleet.queries(batch, window.period, "Average")
        series = metrics.fetch(aws, queries, window.start, window.end)
        rows += [_row(table, side, series, window.period) for table, side in batch]
        metric_count += len(queries)
    rows, assumed = _with_policies(aws, rows)
    if factor and window.period > MINUTE:
        rows, more_count = _with_highest_minutes(aws, rows, window, factor)
        metric_count += more_count
    return Scanned(found, sorted(rows, key=worst_first), quotas, unreadable, assumed, metric_count)


def worst_first(row: Row) -> tuple[float, float]:
    return -row.throttles, -row.closeness


def _with_policies(aws: Clients, rows: list[Row]) -> tuple[list[Row], list[str]]:
    """Return the rows with the scaling policies of the tables nearest their capacity, and the other tables' names.

    Policies matter because a scalable target with no policy never grows to its maximum.
    """
    scaled = [row for row in rows if row.table.sides[row.side].is_scaled]
    scaled.sort(key=lambda row: (-row.throttles, -row.peak / max(1, row.table.limit(row.side))))
    by_name = {row.table.name: row.table for row in scaled}
    wanted = list(by_name)[:MOST_POLICY_READS]
    read, _ = fleet.read_each(wanted, lambda name: scaling.with_policies(aws, by_name[name]), "Reading policies")
    return [replace(row, table=read.get(row.table.name, row.table)) for row in rows], sorted(by_name.keys() - read)


def _with_highest_minutes(aws: Clients, rows: list[Row], window: Window, factor: float) -> tuple[list[Row], int]:
    """Return the rows with their highest minutes as peaks, and how many metrics were read.

    A long period averages a short job away. Only rows that one minute could take past their limit are read again.
    """
    near = [(row.table.name, row.side) for row in rows if factor * row.closeness * window.period / MINUTE > 1]
    step = max(1, metrics.POINTS_PER_RESPONSE // (window.hours * HOUR // MINUTE))
    peaks: dict[tuple[str, Side], float] = {}
    for first in progress(range(0, len(near), step), "Reading minutes"):
        queries = {key: metrics.consumed(*key) for key in near[first : first + step]}
        series = metrics.fetch(aws, queries, window.start, window.end)
        peaks |= {key: max(points.values(), default=0) / MINUTE for key, points in series.items()}
    return [replace(row, peak=peaks.get((row.table.name, row.side), row.peak)) for row in rows], len(near)


def _row(table: Table, side: Side, series: dict[tuple[str, Side, str], metrics.Series], period: int) -> Row:
    units = series.get((table.name, side, "units"), {})
    throttles = series.get((table.name, side, "throttles"), {})
    capacities = series.get((table.name, side, "capacity"), {})
    # The mean is over the time that has data, since a table may be new and the last minutes are not published yet.
    seconds = max(units, default=0) - min(units, default=0) + period
    capacity = sum(capacities.values()) / len(capacities) if capacities else table.sides[side].capacity
    peak = max(units.values(), default=0) / period
    return Row(table, side, sum(throttles.values()), peak, sum(units.values()) / seconds, capacity)

"""`scan`: every table and index, by how much it is throttled and how near it comes to a limit."""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from throttle_guard.aws import metrics, scaling, tables
from throttle_guard.aws.clients import Clients
from throttle_guard.aws.tables import Quotas
from throttle_guard.core import text
from throttle_guard.core.config import Prices
from throttle_guard.core.cost import pricing
from throttle_guard.core.cost.pricing import HOURS_IN_A_MONTH
from throttle_guard.core.durations import HOUR, MINUTE
from throttle_guard.core.model.table import Direction, SettingKind, Side, Table
from throttle_guard_cli import fleet
from throttle_guard_cli.connection import Connection, Place
from throttle_guard_cli.layout import Line, grid, paragraph
from throttle_guard_cli.output import Answer, Json, iso, progress, side_json
from throttle_guard_cli.places import Places

MOST_POLICY_READS = 50  # tables; DescribeScalingPolicies takes one table or index at a time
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
    place: Place | None = None  # if it is listed among those of other places

    @cached_property
    def limit(self) -> tuple[SettingKind, int]:
        return self.table.first_limit(self.side)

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
        price = pricing.unit_hour_usd(prices, self.table, self.side.direction, self.table.mode)
        return max(0, self.capacity - self.mean) * price * HOURS_IN_A_MONTH


@dataclass(frozen=True)
class Scanned:
    """One place."""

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


def scan(places: Places, hours: int, top: int, prices: Prices, factor: float | None) -> Answer:
    window = Window(hours, places.clock.now() // MINUTE * MINUTE)
    found = places.each(lambda connection: _read(connection, window), "Scanning")
    documents = {place: _document(each, window, prices, factor) for place, each in found.items()}
    rows = [replace(row, place=place) if places.are_several else row for place in found for row in found[place].rows]
    rows.sort(key=_worst_first)
    totals = {
        "tables": sum(len(each.tables) for each in found.values()),
        "throttled_tables": sum(len(each.throttled) for each in found.values()),
        "throttles": sum(row.throttles for row in rows),
        "idle_usd_per_month": sum(row.idle_usd_per_month(prices) for row in rows),
        "query_cost_usd": USD_PER_METRIC * sum(each.metrics_read for each in found.values()),
    }
    if not found:
        return places.answer(documents, totals, [])

    over_quota = [
        paragraph(places.about(place, sentence))
        for place, each in found.items()
        for sentence in (_over_account_quota(factor, each.rows, each.quotas) if factor else ())
    ]
    summary = f"{text.count(totals['tables'], 'table')} in {places}; {totals['throttled_tables']:,} throttled"
    lines = [
        paragraph(f"{summary} in {text.count(hours, 'hour')}."),
        *(_ranking_at(factor, rows, top) if factor else [*_ranking(rows, top), *_waste(rows, prices)]),
        *over_quota,
        "",
        *map(paragraph, _notes(places, found, window, _notes_on_a_factor(rows) if factor else ())),
        *(_what_next(rows[0]) if totals["throttled_tables"] else ()),
    ]
    is_incomplete = any(each.unreadable for each in found.values())
    needs_attention = is_incomplete or bool(over_quota) or any(row.would_throttle(factor or 0) for row in rows)
    return places.answer(documents, totals, lines, needs_attention)


def _read(connection: Connection, window: Window) -> Scanned:
    aws = connection.aws
    quotas = tables.quotas(aws)
    found, unreadable = fleet.describe(aws, tables.names(aws), quotas)
    sides = [(table, side) for table in found for side in table.sides]
    rows, metric_count = [], 0
    for first in progress(range(0, len(sides), SIDES_PER_CALL), "Reading metrics"):
        batch = sides[first : first + SIDES_PER_CALL]
        queries = {
            (table.name, side, kind): query
            for table, side in batch
            for kind, query in _queries(table, side, window.period)
        }
        series = metrics.fetch(aws, queries, window.start, window.end)
        rows += [_row(table, side, series, window.period) for table, side in batch]
        metric_count += len(queries)
    rows, assumed = _with_policies(aws, rows)
    return Scanned(found, sorted(rows, key=_worst_first), quotas, unreadable, assumed, metric_count)


def _worst_first(row: Row) -> tuple[float, float]:
    return -row.throttles, -row.closeness


def _document(scanned: Scanned, window: Window, prices: Prices, factor: float | None) -> Json:
    return {
        "since": iso(window.start),
        "until": iso(window.end),
        "period_seconds": window.period,
        "factor": factor,
        "rows": [_row_json(row, prices, factor) for row in scanned.rows],
        "policies_assumed": scanned.policies_assumed,
        "account_quota_shares": scanned.quota_shares,
        "unreadable": {name: str(error) for name, error in scanned.unreadable.items()},
        "metrics_read": scanned.metrics_read,
        "query_cost_usd": scanned.metrics_read * USD_PER_METRIC,
    }


def _notes(places: Places, found: Mapping[Place, Scanned], window: Window, on_factor: Iterable[str]) -> Iterator[str]:
    period = text.duration(window.period)
    yield f"Rates are units a second. A peak is the highest average over {period}; limits are today's."
    fullest = max(found, key=lambda place: max(found[place].quota_shares.values()))
    shares = found[fullest].quota_shares
    taken = " and ".join(f"{share:.0%} of the account's {direction} quota" for direction, share in shares.items())
    where = f" in {fullest}, which has the least room" if places.are_several else ""
    yield f"Provisioned capacity takes {taken}{where}."
    yield from on_factor
    if assumed := sum(len(each.policies_assumed) for each in found.values()):
        yield f"Scaling policies are assumed, not read, on {text.count(assumed, 'table')}."
    for place, each in found.items():
        yield from (places.about(place, f"{name} is left out: {error}.") for name, error in each.unreadable.items())
    count = sum(each.metrics_read for each in found.values())
    yield f"Reading {text.count(count, 'metric')} from CloudWatch cost about ${count * USD_PER_METRIC:.4f}."


def _what_next(worst: Row) -> Iterator[str]:
    yield "\nTo see why the first is throttled:"
    yield "  " + text.sentences("throttle-guard diagnose", worst.table.name, worst.place and worst.place.options)


def _with_policies(aws: Clients, rows: list[Row]) -> tuple[list[Row], list[str]]:
    """A target with no policy never grows to its maximum. That matters most where the capacity is nearly used.

    Also returns the tables whose policies were not read.
    """
    scaled = [row for row in rows if row.table.sides[row.side].is_scaled]
    scaled.sort(key=lambda row: (-row.throttles, -row.peak / max(1, row.table.limit(row.side))))
    by_name = {row.table.name: row.table for row in scaled}
    wanted = list(by_name)[:MOST_POLICY_READS]
    read, _ = fleet.read_each(wanted, lambda name: scaling.with_policies(aws, by_name[name]), "Reading policies")
    return [replace(row, table=read.get(row.table.name, row.table)) for row in rows], sorted(by_name.keys() - read)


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


def _row_json(row: Row, prices: Prices, factor: float | None) -> Json:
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
        "would_throttle": row.would_throttle(factor) if factor else None,
        "utilisation": row.utilisation,
        "idle_usd_per_month": row.idle_usd_per_month(prices),
    }


def _ranking(rows: list[Row], top: int) -> Iterator[str]:
    if busy := [row for row in rows if row.throttles or row.peak]:
        yield f"\nMost throttled, then nearest a limit ({min(top, len(busy)):,} of {len(busy):,} with traffic)"
        lines = [_line(row, f"{row.throttles:,.0f}", f"{row.peak:,.0f}", f"{row.closeness:.0%}") for row in busy[:top]]
        yield from grid(("Side", "Throttles", "Peak", "Of limit", "Limit"), lines)


def _waste(rows: list[Row], prices: Prices) -> Iterator[str]:
    idle = sorted(rows, key=lambda row: -row.idle_usd_per_month(prices))
    if shown := [row for row in idle[:MOST_IDLE_SHOWN] if row.idle_usd_per_month(prices) >= 1]:
        yield f"\nMost unused capacity ({text.usd(sum(row.idle_usd_per_month(prices) for row in rows))} a month in all)"
        lines = [_line(row, f"{row.utilisation:.0%}", text.usd(row.idle_usd_per_month(prices))) for row in shown]
        yield from grid(("Side", "Used", "Unused a month", "Limit"), lines)


def _ranking_at(factor: float, rows: list[Row], top: int) -> Iterator[str]:
    over = [row for row in rows if row.would_throttle(factor)]
    if not over:
        yield f"\nAt {factor:g} times the load, no table would meet a limit of its own."
        return
    names = {(row.place, row.table.name) for row in over}
    shown = f" ({top:,} of {len(over):,} rows)" if len(over) > top else ""
    yield f"\nAt {factor:g} times the load, {text.count(len(names), 'table')} would throttle, soonest first{shown}"
    lines = [
        _line(row, f"{row.peak:,.0f}", f"{factor * row.peak:,.0f}", "now" if row.throttles else _times(row))
        for row in over[:top]
    ]
    yield from grid(("Side", "Peak", f"At {factor:g}x", "From", "First limit"), lines)


def _times(row: Row) -> str:
    """The multiple of its peak at which a row meets its limit."""
    return f"{1 / row.closeness:,.1f}x"


def _over_account_quota(factor: float, rows: list[Row], quotas: Quotas) -> Iterator[str]:
    for direction, quota in quotas.items():
        provisioned = [row for row in rows if row.side.direction == direction and not row.table.on_demand]
        units = sum(row.table.sides[row.side].capacity_for(factor * row.peak) for row in provisioned)
        if units > quota.account_units:
            yield paragraph(
                f"Auto scaling would want {units:,.0f} {direction} units in all, "
                f"and the account's quota stops it at {quota.account_units:,}."
            )


def _notes_on_a_factor(rows: list[Row]) -> Iterator[str]:
    yield "The load is taken to grow slowly, and evenly over the keys. A jump or a hot key throttles sooner."
    if any(row.throttles for row in rows):
        yield "A throttled row's peak counts only what was served, so its true load is higher."


def _line(row: Row, *figures: str) -> Line:
    kind, units = row.limit
    limit = text.setting(Side(None, row.side.direction).setting(kind)).replace(f"{row.side.direction} ", "")
    cells = (f"{row.side.direction}s", *figures, f"{limit} {units:,}")
    return Line(row.table.name, cells, row.side.index, row.place.cells if row.place else {})

"""Reads traffic from CloudWatch. Silent minutes are absent, and a failed query arrives inside a successful reply."""

from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any, TypeVar

from throttle_guard.aws.clients import Clients
from throttle_guard.aws.errors import AwsError, translated
from throttle_guard.core.cost.backtest import Load
from throttle_guard.core.durations import DAY, HOUR, MINUTE, WEEK
from throttle_guard.core.model.change import Fault
from throttle_guard.core.model.table import TABLE_WRITES, Direction, Side, Table
from throttle_guard.core.model.usage import Minute, ThrottleReason, Usage
from throttle_guard.core.observe import estimate
from throttle_guard.core.tuning import USAGE_WINDOW_SECONDS
from throttle_guard.names import METRICS_DIMENSIONS, METRICS_NAMESPACE

QUERIES_PER_CALL = 500
BATCH_ITEMS = 25  # the most that BatchWriteItem takes, and what the SDKs' batch writers send
POINTS_PER_RESPONSE = 100_800
USD_PER_METRIC = 0.01 / 1000  # GetMetricData's price for each metric, however many data points it has
MOST_PAST_SIDES = 4  # reading two weeks of one side's minutes takes about two seconds
LONGEST_LAG_SECONDS = 10 * MINUTE  # a minute older than this, with no data, had no traffic
RECENT_SECONDS = 6 * MINUTE  # the newest data points are at most this old, even if metrics are late
# CloudWatch keeps one-minute data points for 15 days. The spare hour allows for rounding and for pagination.
# https://docs.aws.amazon.com/AmazonCloudWatch/latest/APIReference/API_MetricStat.html
LONGEST_MINUTES_SECONDS = 15 * DAY - HOUR

Key = TypeVar("Key", bound=Hashable)
Query = dict[str, Any]
Series = dict[float, float]  # by the start of each period


def query(
    metric: str,
    table: str | None = None,
    index: str | None = None,
    stat: str = "Sum",
    period: int = 60,
    **more_dimensions: str,
) -> Query:
    dimensions = {"TableName": table, "GlobalSecondaryIndexName": index, **more_dimensions}
    named = [{"Name": name, "Value": value} for name, value in dimensions.items() if value]
    described = {"Namespace": "AWS/DynamoDB", "MetricName": metric, "Dimensions": named}
    return {"MetricStat": {"Metric": described, "Period": period, "Stat": stat}}


def consumed(table: str, side: Side, stat: str = "Sum", period: int = 60) -> Query:
    return query(f"Consumed{side.direction.title()}CapacityUnits", table, side.index, stat, period)


def throttled(table: str, side: Side, reason: ThrottleReason | None = None, period: int = 60) -> Query:
    return query(f"{side.direction.title()}{reason or ''}ThrottleEvents", table, side.index, period=period)


def provisioned(table: str, side: Side, stat: str, period: int) -> Query:
    return query(f"Provisioned{side.direction.title()}CapacityUnits", table, side.index, stat, period)


def batch_calls(table: str, period: int = 60) -> Query:
    return query("SuccessfulRequestLatency", table, stat="SampleCount", period=period, Operation="BatchWriteItem")


def results(aws: Clients, queries: list[Query], start: float, end: float) -> Iterator[tuple[str, str, Series]]:
    """Each result's id, label and points. One series can come in several parts."""
    pages = aws.cloudwatch.get_paginator("get_metric_data").paginate(
        MetricDataQueries=queries,  # type: ignore[arg-type]
        StartTime=datetime.fromtimestamp(start, UTC),
        EndTime=datetime.fromtimestamp(end, UTC),
    )
    for page in pages:
        for result in page["MetricDataResults"]:
            status = result["StatusCode"]
            if status != "Complete" and not (status == "PartialData" and page.get("NextToken")):
                notes = " ".join(note["Value"] for note in (*result.get("Messages", ()), *page.get("Messages", ())))
                raise AwsError("GetMetricData", status, notes, Fault.DENIED if status == "Forbidden" else Fault.PASSING)
            moments = map(datetime.timestamp, result["Timestamps"])
            yield result["Id"], result.get("Label", ""), dict(zip(moments, result["Values"], strict=True))


@translated()
def fetch(aws: Clients, queries: Mapping[Key, Query], start: float, end: float) -> dict[Key, Series]:
    series: dict[Key, Series] = {key: {} for key in queries}
    keys = list(queries)
    numbered = [{"Id": f"q{number}", **queries[key]} for number, key in enumerate(keys)]
    for first in range(0, len(numbered), QUERIES_PER_CALL):
        for query_id, _, points in results(aws, numbered[first : first + QUERIES_PER_CALL], start, end):
            series[keys[int(query_id[1:])]].update(points)
    return series


def guard_total(aws: Clients, metric: str, start: float, end: float) -> float:
    """The sum of one of the guard's own metrics."""
    dimensions = [{"Name": name, "Value": value} for name, value in METRICS_DIMENSIONS.items()]
    described = {"Namespace": METRICS_NAMESPACE, "MetricName": metric, "Dimensions": dimensions}
    hourly = {"MetricStat": {"Metric": described, "Period": HOUR, "Stat": "Sum"}}
    return sum(fetch(aws, {metric: hourly}, start, end)[metric].values())


def usage_queries(table: Table) -> dict[tuple[Side, str], Query]:
    queries: dict[tuple[Side, str], Query] = {(TABLE_WRITES, "batches"): batch_calls(table.name)}
    for side in table.sides:
        queries[side, "units"] = consumed(table.name, side)
        queries[side, "requests"] = consumed(table.name, side, "SampleCount")
        queries[side, "throttles"] = throttled(table.name, side)
        queries |= {(side, reason): throttled(table.name, side, reason) for reason in ThrottleReason}
    return queries


def usage(aws: Clients, table: Table, now: float, seconds: float = USAGE_WINDOW_SECONDS) -> Usage:
    since = (now - seconds) // MINUTE * MINUTE
    series = fetch(aws, usage_queries(table), since, now)
    starts = {start for points in series.values() for start in points}
    until = max(max(starts, default=0) + MINUTE, (now - LONGEST_LAG_SECONDS) // MINUTE * MINUTE)
    span = range(int(min(starts, default=until)), int(until), MINUTE)
    minutes = {side: _minutes(series, side, span) for side in table.sides}
    estimate.join_writes(minutes)
    return Usage(minutes, since, until)


def throttled_usage(aws: Clients, table: Table, now: float, seconds: float) -> Usage:
    """Like `usage`, but over a long period, and therefore only for the few most throttled sides."""
    seconds = min(seconds, LONGEST_MINUTES_SECONDS)
    since = (now - seconds) // HOUR * HOUR
    events = fetch(aws, {side: throttled(table.name, side, period=HOUR) for side in table.sides}, since, now)
    totals = Counter({side: int(sum(points.values())) for side, points in events.items()})
    wanted = {side for side, count in totals.most_common(MOST_PAST_SIDES) if count}
    if not wanted:
        return Usage({}, since, now)
    return usage_of(aws, table, wanted, now, seconds)


def usage_of(aws: Clients, table: Table, wanted: Collection[Side], now: float, seconds: float) -> Usage:
    """Like `usage`, for the `wanted` sides. Adds the table's writes, from which an index's writes are estimated."""
    has_writes = any(side.direction == Direction.WRITE for side in wanted)
    sides = {
        side: each for side, each in table.sides.items() if side in wanted or (has_writes and side == TABLE_WRITES)
    }
    return usage(aws, replace(table, sides=sides), now, seconds)


def past_load(aws: Clients, table: str, sides: Sequence[Side], span: range) -> dict[Side, list[Minute]]:
    """Each side's load over `span`, with one averaged `Minute` per step. `sides` must include the table's writes."""
    queries: dict[tuple[Side, str], Query] = {(TABLE_WRITES, "batches"): batch_calls(table, span.step)}
    for side in sides:
        queries[side, "units"] = consumed(table, side, period=span.step)
        queries[side, "requests"] = consumed(table, side, "SampleCount", span.step)
        queries[side, "throttles"] = throttled(table, side, period=span.step)
    series: defaultdict[tuple[Side, str], Series] = defaultdict(dict)
    for key, points in fetch(aws, queries, span.start, span.stop).items():
        series[key] = {start: total * MINUTE / span.step for start, total in points.items()}
    starts = {int(start) for points in series.values() for start in points}
    with_data = range(min(starts), max(starts) + 1, span.step) if starts else range(0)
    minutes = {side: _minutes(series, side, with_data) for side in sides}
    estimate.join_writes(minutes)
    return minutes


def _minutes(series: Mapping[tuple[Side, str], Series], side: Side, span: range) -> list[Minute]:
    """One Minute for each start in `span`. A minute with no traffic keeps the previous minute's request size."""
    units, requests, throttles = series[side, "units"], series[side, "requests"], series[side, "throttles"]
    batches = series.get((side, "batches"), {})
    by_reason = {reason: series[side, reason] for reason in ThrottleReason}
    with_a_reason = {start for points in by_reason.values() for start, count in points.items() if count}
    minutes, units_per_request, batch_share = [], 1.0, 0.0
    for start in span:
        consumed_units, count, commonest = units.get(start, 0), throttles.get(start, 0), None
        if consumed_units and (request_count := requests.get(start)):
            # Series arrive separately, so the newest minute may show its consumption before its batches.
            least_share = batch_share if start == span[-1] else 0
            batch_share = max(least_share, min(1, batches.get(start, 0) / request_count))
            units_per_request = item_units(consumed_units, request_count, batch_share)
        if start in with_a_reason:
            events = {reason: points.get(start, 0) for reason, points in by_reason.items()}
            count, commonest = max(count, sum(events.values())), max(events, key=events.__getitem__)
        minutes.append(Minute(start, consumed_units / MINUTE, units_per_request, count, commonest))
    return minutes


def past_limits(
    aws: Clients, table: Table, sides: Sequence[Side], start: float, end: float, period: int = MINUTE
) -> dict[Side, Series]:
    """Each side's past provisioned capacity, or on-demand maximum, by time. Periods with no limit are left out."""
    name = "OnDemandMax{}RequestUnits" if table.on_demand else "Provisioned{}CapacityUnits"
    queries = {
        side: query(name.format(side.direction.title()), table.name, side.index, "Maximum", period) for side in sides
    }
    series = fetch(aws, queries, start, end)
    return {side: {at: units for at, units in points.items() if units > 0} for side, points in series.items()}


def consumption(
    aws: Clients, sides: Sequence[tuple[str, Side]], start: float, end: float, period: int = MINUTE
) -> dict[tuple[str, Side], list[Minute]]:
    """Read only consumed capacity, with a seventh of the queries of `usage`. Periods without data are left out."""
    series = fetch(aws, {side: consumed(*side, period=period) for side in sides}, start, end)
    return {
        side: [Minute(at, units / period) for at, units in sorted(points.items())] for side, points in series.items()
    }


def last_week(aws: Clients, table: Table, latest: Usage) -> Usage:
    """Consumption by the hour, up to the end of `latest`. Each `Minute` stands for an hour."""
    end = latest.visible_until // MINUTE * MINUTE
    by_hour = consumption(aws, [(table.name, side) for side in table.sides], end - WEEK, end, HOUR)
    return Usage({side: hours for (_, side), hours in by_hour.items()}, end - WEEK, end)


def loads_of(usage: Usage, period_seconds: int = MINUTE) -> dict[Side, Load]:
    """Each side's likely demand, minute by minute. Each `Minute` in `usage` stands for `period_seconds`."""
    steps = range(period_seconds // MINUTE)
    return {
        side: Load(minutes[0].start, [each.demand for each in minutes for _ in steps]) if minutes else Load(0, [0])
        for side, minutes in usage.minutes.items()
    }


def recent_throttles(aws: Clients, sides: Sequence[tuple[str, Side]], now: float) -> dict[tuple[str, Side], float]:
    """The throttle events in each side's latest throttled minute. Sides with no recent throttling are left out."""
    series = fetch(aws, {side: throttled(*side) for side in sides}, now - RECENT_SECONDS, now)
    events = {side: [count for _, count in sorted(points.items()) if count] for side, points in series.items()}
    return {side: counts[-1] for side, counts in events.items() if counts}


def replication_lags(aws: Clients, table: str, regions: Sequence[str], now: float) -> dict[str, tuple[float, ...]]:
    """The seconds that this Region's writes took to reach each of `regions`, in each of the last minutes."""
    queries = {region: query("ReplicationLatency", table, stat="Average", ReceivingRegion=region) for region in regions}
    series = fetch(aws, queries, now - LONGEST_LAG_SECONDS, now)
    return {region: tuple(ms / 1000 for _, ms in sorted(points.items())) for region, points in series.items()}


def account_utilisation(aws: Clients, now: float) -> tuple[dict[Direction, float], float] | None:
    """The share of the account's provisioned quota that is taken, and when it was measured."""
    name = "AccountProvisioned{}CapacityUtilization"
    queries = {
        direction: query(name.format(direction.title()), stat="Maximum", period=5 * MINUTE) for direction in Direction
    }
    series = fetch(aws, queries, now - 20 * MINUTE, now)
    if not all(series.values()):
        return None
    shares = {direction: points[max(points)] / 100 for direction, points in series.items()}
    measured_at = min(max(points) for points in series.values())
    return shares, measured_at


def item_units(units: float, calls: float, batch_share: float) -> float:
    """The size of what one throttle event refused. Batches are taken to be full, and an item costs a unit at least."""
    if not batch_share:
        return units / calls
    return max(1, units / (calls * (1 + (BATCH_ITEMS - 1) * batch_share)))

"""Reads traffic from CloudWatch. Silent minutes are absent, and a failed query arrives inside a successful reply."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from datetime import UTC, datetime
from typing import Any, TypeVar

from throttle_guard.aws.clients import Clients
from throttle_guard.aws.errors import AwsError, Fault, translated
from throttle_guard.core.load import WINDOW_SECONDS, Limit, Load, Minute
from throttle_guard.core.table import MINUTE, Direction, Side, Table

QUERIES_PER_CALL = 500
LONGEST_LAG_SECONDS = 10 * MINUTE  # a minute older than this, with no data, had no traffic

Key = TypeVar("Key", bound=Hashable)
Query = dict[str, Any]
Series = dict[float, float]  # by the start of each period


def query(
    metric: str, table: str | None = None, index: str | None = None, stat: str = "Sum", period: int = 60
) -> Query:
    dimensions = {"TableName": table, "GlobalSecondaryIndexName": index}
    named = [{"Name": name, "Value": value} for name, value in dimensions.items() if value]
    described = {"Namespace": "AWS/DynamoDB", "MetricName": metric, "Dimensions": named}
    return {"MetricStat": {"Metric": described, "Period": period, "Stat": stat}}


def consumed(table: str, side: Side, stat: str = "Sum", period: int = 60) -> Query:
    return query(f"Consumed{side.direction.title()}CapacityUnits", table, side.index, stat, period)


def throttled(table: str, side: Side, limit: Limit | None = None, period: int = 60) -> Query:
    return query(f"{side.direction.title()}{limit or ''}ThrottleEvents", table, side.index, period=period)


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
            moments = (moment.timestamp() for moment in result["Timestamps"])
            yield result["Id"], result.get("Label", ""), dict(zip(moments, result["Values"], strict=True))


@translated()
def fetch(aws: Clients, queries: Mapping[Key, Query], start: float, end: float) -> dict[Key, Series]:
    series: dict[Key, Series] = {key: {} for key in queries}
    keys = list(queries)
    numbered = [{"Id": f"q{number}", **queries[key]} for number, key in enumerate(keys)]
    for first in range(0, len(numbered), QUERIES_PER_CALL):
        for id, _, points in results(aws, numbered[first : first + QUERIES_PER_CALL], start, end):
            series[keys[int(id[1:])]].update(points)
    return series


def load(aws: Clients, table: Table, now: float, seconds: float = WINDOW_SECONDS) -> Load:
    queries: dict[tuple[Side, str], Query] = {}
    for side in table.sides:
        queries[side, "units"] = consumed(table.name, side)
        queries[side, "requests"] = consumed(table.name, side, "SampleCount")
        queries[side, "throttles"] = throttled(table.name, side)
        queries |= {(side, limit): throttled(table.name, side, limit) for limit in Limit}
    since = (now - seconds) // MINUTE * MINUTE
    series = fetch(aws, queries, since, now)
    starts = {start for points in series.values() for start in points}
    until = max(max(starts, default=0) + MINUTE, (now - LONGEST_LAG_SECONDS) // MINUTE * MINUTE)
    span = range(int(min(starts, default=until)), int(until), MINUTE)
    minutes = {
        side: _minutes({name: of for (s, name), of in series.items() if s == side}, span) for side in table.sides
    }
    return Load(minutes, since, until)


def _minutes(series: Mapping[str, Series], span: range) -> list[Minute]:
    minutes, size = [], 1.0
    limits = [limit for limit in Limit if series[limit]]
    for start in span:
        units, requests = series["units"].get(start, 0), series["requests"].get(start, 0)
        size = units / requests if units and requests else size
        events = {limit: count for limit in limits if (count := series[limit].get(start))}
        throttles = max(series["throttles"].get(start, 0), sum(events.values()))
        minutes.append(
            Minute(start, units / MINUTE, size, throttles, max(events, key=events.__getitem__, default=None))
        )
    return minutes


def consumption(
    aws: Clients, sides: Sequence[tuple[str, Side]], start: float, end: float, period: int = MINUTE
) -> dict[tuple[str, Side], list[Minute]]:
    """Only what was served, which takes a seventh of the queries. Periods without data are left out."""
    series = fetch(aws, {side: consumed(*side, period=period) for side in sides}, start, end)
    return {side: [Minute(t, units / period) for t, units in sorted(points.items())] for side, points in series.items()}


def account_utilisation(aws: Clients, now: float) -> tuple[dict[Direction, float], float] | None:
    """The share of the account's provisioned quota that is taken, and when it was measured."""
    name = "AccountProvisioned{}CapacityUtilization"
    queries = {way: query(name.format(way.title()), stat="Maximum", period=5 * MINUTE) for way in Direction}
    series = fetch(aws, queries, now - 20 * MINUTE, now)
    if not all(series.values()):
        return None
    return {way: points[max(points)] / 100 for way, points in series.items()}, min(map(max, series.values()))

"""CloudWatch's metrics of DynamoDB, and Contributor Insights' reports."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Callable
from functools import cache

from throttle_guard_sim.cloud.account import Account, Json, RefusedError, moment
from throttle_guard_sim.cloud.dynamodb import insight_rule
from throttle_guard_sim.cloud.physics import (
    DIRECTIONS,
    KEY_RANGE,
    MAXIMUM,
    PROVISIONED,
    QUOTA,
    Lane,
    Resource,
    Table,
    Tally,
)

MAX_QUERIES = 500
MAX_POINTS = 100_800
MAX_SERIES = 500
SOURCES = ("Customer", "GlobalTable")  # of consumed write capacity
PERIOD_BY_AGE_DAYS = {15: 300, 63: 3600}  # a query that starts earlier needs a multiple of this period
_METRIC = re.compile(
    rf"Consumed(?P<consumed>Read|Write)CapacityUnits|Provisioned(?P<provisioned>Read|Write)CapacityUnits"
    rf"|OnDemandMax(?P<maximum>Read|Write)RequestUnits"
    rf"|(?P<throttled>Read|Write)(?P<limit>{PROVISIONED}|{MAXIMUM}|{QUOTA}|{KEY_RANGE})?ThrottleEvents"
)
_GROUPED = re.compile(
    r'SELECT SUM\((?P<metric>\w+)\) FROM SCHEMA\("AWS/DynamoDB", (?P<by>TableName(, GlobalSecondaryIndexName)?)\) '
    r"(WHERE AWS\.AccountId = CURRENT_ACCOUNT_ID\(\) )?GROUP BY (?P=by) ORDER BY SUM\(\) (?P<order>DESC|ASC)"
)
_COMBINE: dict[str, Callable[[list[float]], float]] = {
    "Sum": sum,
    "SampleCount": sum,
    "Maximum": max,
    "Average": lambda values: sum(values) / len(values),
}

Series = dict[int, float]  # by minute


class Metrics:
    def __init__(self, account: Account) -> None:
        self._account = account
        self._utilisation: dict[str, Series] = {
            f"AccountProvisioned{direction.title()}CapacityUtilization": {} for direction in DIRECTIONS
        }
        self._start_of = cache(lambda minute: moment(account.clock.start + 60 * minute))
        self.billed_metrics = 0
        # Other services' metrics, by namespace, name and the values of their dimensions.
        self.counts: defaultdict[tuple[str, ...], Series] = defaultdict(lambda: defaultdict(float))
        # The second of each single request that succeeded, by table and operation.
        self.calls: defaultdict[tuple[Table, str], list[float]] = defaultdict(list)

    def sample_account(self) -> None:
        """Runs every minute; the metric has a point every five."""
        minute = round(self._account.second / 60)
        if minute % 5 != 0:
            return
        for direction, series in zip(DIRECTIONS, self._utilisation.values(), strict=True):
            series[minute] = 100 * self._account.provisioned_units(direction) / self._account.aws.account_quota

    def get_metric_data(self, request: Json) -> Json:
        queries = request["MetricDataQueries"]
        ids = {query["Id"] for query in queries if re.fullmatch(r"[a-z]\w*", query["Id"])}
        expressions = [query for query in queries if "Expression" in query]
        if len(queries) > MAX_QUERIES or len(ids) < len(queries) or len(expressions) > 1:
            raise RefusedError("ValidationError", "At most 500 queries with valid, distinct ids, and one of Insights")
        minutes = self._minutes(request)
        age_days = (self._account.clock.now() - request["StartTime"].timestamp()) / 86_400
        results = [
            result
            for query in queries
            for result in self._results(query, minutes if _is_kept(query, age_days) else range(0))
        ]
        if "NextToken" not in request:
            self.billed_metrics += len(results)
        first, seen = int(request.get("NextToken", 0)), 0
        last = first + min(request.get("MaxDatapoints", MAX_POINTS), MAX_POINTS)
        page = []
        for id, label, series in results:
            order = sorted(series, reverse=request.get("ScanBy") != "TimestampAscending")
            shown = order[max(0, first - seen) : max(0, last - seen)]
            seen += len(order)
            page.append(
                {
                    "Id": id,
                    "Label": label,
                    "Timestamps": list(map(self._start_of, shown)),
                    "Values": list(map(series.__getitem__, shown)),
                    "StatusCode": "PartialData" if order and seen > last else "Complete",
                }
            )
        return {"MetricDataResults": page} | ({"NextToken": str(last)} if seen > last else {})

    def _minutes(self, request: Json) -> range:
        first, last = ((request[key].timestamp() - self._account.clock.start) / 60 for key in ("StartTime", "EndTime"))
        unfinished = 1 if self._account.aws.partial_minutes and self._account.queryable_second > 0 else 0
        return range(math.floor(first), min(math.ceil(last), self._account.queryable_minutes + unfinished))

    def _results(self, query: Json, minutes: range) -> list[tuple[str, str, Series]]:
        if "Expression" in query:
            if not _GROUPED.fullmatch(query["Expression"]):
                raise NotImplementedError(f"The expression {query['Expression']} is not simulated")
            self._account.advance()
            ranked = self.ranked(query["Expression"], self._finished(minutes))
            return [
                (query["Id"], " ".join(filter(None, (f"{rank} -", resource.table.name, resource.index))), series)
                for rank, (resource, series) in enumerate(ranked[:MAX_SERIES], 1)
            ]
        stat, metric = query["MetricStat"], query["MetricStat"]["Metric"]
        name, dimensions = metric["MetricName"], {each["Name"]: each["Value"] for each in metric.get("Dimensions", ())}
        table = self._account.tables.get(dimensions.pop("TableName", ""))
        resource = table and table.resources.get(dimensions.pop("GlobalSecondaryIndexName", None))
        if resource and name == "ReplicationLatency" and list(dimensions) == ["ReceivingRegion"]:
            series = self._latency(resource.table, dimensions["ReceivingRegion"], stat["Stat"], minutes)
        elif resource and name == "ConsumedWriteCapacityUnits" and list(dimensions) == ["Source"]:
            source = dimensions["Source"]
            series = self._queried(resource, name, stat["Stat"], minutes, source) if source in SOURCES else {}
        elif resource and name == "SuccessfulRequestLatency" and list(dimensions) == ["Operation"]:
            series = self._calls(resource, dimensions["Operation"], stat["Stat"], minutes)
        elif metric["Namespace"] != "AWS/DynamoDB" or dimensions:
            counts = self.counts.get((metric["Namespace"], name, *dimensions.values()), {})
            series = {minute: count for minute, count in counts.items() if minute in minutes}
        elif resource:
            series = self._queried(resource, name, stat["Stat"], minutes)
        else:
            series = {minute: value for minute, value in self._utilisation.get(name, {}).items() if minute in minutes}
        return [(query["Id"], name, _by_period(series, minutes.start, stat["Period"] // 60, stat["Stat"]))]

    def _finished(self, minutes: range) -> range:
        return range(minutes.start, min(minutes.stop, self._account.queryable_minutes))

    def _latency(self, table: Table, receiving_region: str, stat: str, minutes: range) -> Series:
        """A minute in which nothing was replicated has no point."""
        if stat not in ("Average", "Maximum"):
            raise NotImplementedError(f"{stat} of ReplicationLatency is not simulated")
        table.advance(self._account.clock.now())
        samples = table.latencies[receiving_region]
        return {minute: _COMBINE[stat](samples[minute]) for minute in self._finished(minutes) if minute in samples}

    def _calls(self, table: Resource, operation: str, stat: str, minutes: range) -> Series:
        """SuccessfulRequestLatency has a sample for each call. The latency itself is not simulated."""
        if stat != "SampleCount":
            raise NotImplementedError(f"{stat} of SuccessfulRequestLatency is not simulated")
        if seconds := self.calls.get((table.table, operation)):
            shown = (int(second // 60) for second in seconds if second <= self._account.queryable_second)
            return {minute: count for minute, count in Counter(shown).items() if minute in minutes}
        if table.table.key:  # CreateTable made it, so it has no traffic but single requests
            return {}
        writes = "BatchWriteItem" if table.lanes["write"].spec.batch_size > 1 else "PutItem"
        direction = {writes: "Write", "GetItem": "Read"}.get(operation)
        name = f"Consumed{direction}CapacityUnits"
        samples = self._queried(table, name, stat, minutes, "Customer") if direction else {}
        return {minute: count for minute, count in samples.items() if count}

    def _queried(self, resource: Resource, name: str, stat: str, minutes: range, source: str | None = None) -> Series:
        """The finished minutes, and the unfinished one if `minutes` includes it."""
        resource.table.advance(self._account.clock.now())
        series = self._series(resource, name, stat, self._finished(minutes), source)
        metric = _METRIC.fullmatch(name)
        if not metric or not (direction := metric["consumed"] or metric["throttled"]):
            return series
        so_far = resource.lanes[direction.lower()].progress_at(self._account.queryable_second)
        if so_far and so_far.minute in minutes:
            consumed, events = _consumed(so_far.tally, stat, source), _events(so_far.throttles, metric["limit"])
            value = consumed if metric["consumed"] else events
            if value:
                series[so_far.minute] = value
        return series

    def _series(self, resource: Resource, name: str, stat: str, minutes: range, source: str | None = None) -> Series:
        if not (metric := _METRIC.fullmatch(name)):
            return {}
        direction = metric["consumed"] or metric["provisioned"] or metric["maximum"] or metric["throttled"]
        lane = resource.lanes[direction.lower()]
        born = int((resource.table.created_at - self._account.clock.start) // 60)
        minutes = range(max(born, minutes.start), minutes.stop)
        if metric["provisioned"] or metric["maximum"]:
            setting_in = lane.capacity_in if metric["provisioned"] else lane.maximum_in
            return {minute: units for minute in minutes if minute % 5 == 0 and (units := setting_in(minute))}
        if stat not in ("Sum", "SampleCount"):
            raise NotImplementedError(f"{stat} of {name} is not simulated")
        if metric["throttled"]:
            return _throttles(lane, metric["limit"], minutes)
        return {minute: _consumed(lane.minutes.get(minute), stat, source) for minute in minutes}

    def ranked(self, query: str, minutes: range) -> list[tuple[Resource, Series]]:
        """What a grouped query finds, in its order. One with the wrong dimensions or metric finds nothing."""
        grouped = _GROUPED.fullmatch(query)
        if not grouped:
            return []
        is_by_index = "Index" in grouped["by"]
        found = []
        for table in self._account.tables.values():
            for resource in table.resources.values():
                if bool(resource.index) != is_by_index:
                    continue
                if series := self._series(resource, grouped["metric"], "Sum", minutes):
                    found.append((resource, series))
        found.sort(key=lambda pair: -sum(pair[1].values()))
        return found[::-1] if grouped["order"] == "ASC" else found

    def get_insight_rule_report(self, request: Json) -> Json:
        if request.get("MaxContributorCount", 10) > 25:
            raise RefusedError("InvalidParameterValueException", "At most 25 contributors can be asked for")
        resources = (resource for table in self._account.tables.values() for resource in table.resources.values())
        watched = (resource for resource in resources if resource.insights)
        resource = next((each for each in watched if insight_rule(each, "PKT") == request["RuleName"]), None)
        if resource is None:
            raise RefusedError("ResourceNotFoundException", "The rule does not exist", 404)
        resource.table.advance(self._account.clock.now())
        asked = self._finished(self._minutes(request))
        minutes = range(max(asked.start, math.ceil(resource.insights_since / 60)), asked.stop)
        hot = [(lane.spec, sum(_throttles(lane, KEY_RANGE, minutes).values())) for lane in resource.lanes.values()]
        return {
            "Contributors": [
                {"Keys": [spec.hot_key], "ApproximateAggregateValue": events, "Datapoints": []}
                for spec, events in sorted(hot, key=lambda pair: -pair[1])
                if events and spec.hot_key_share
            ]
        }


def _is_kept(query: Json, age_days: float) -> bool:
    period = query.get("MetricStat", query).get("Period", 60)
    return all(period % multiple == 0 for days, multiple in PERIOD_BY_AGE_DAYS.items() if age_days > days)


def _consumed(tally: Tally | None, stat: str, source: str | None) -> float:
    if tally is None:
        return 0.0
    own = tally.served_units if stat == "Sum" else tally.samples
    replicated = tally.replicated_units if stat == "Sum" else tally.replicated_samples
    if source is None:
        return own + replicated
    return own if source == "Customer" else replicated


def _events(by_limit: dict[str, float], limit: str | None) -> int:
    """The throttle events at one limit, or at any."""
    return round(by_limit.get(limit, 0) if limit else sum(by_limit.values()))


def _throttles(lane: Lane, limit: str | None, minutes: range) -> Series:
    """A minute without events has no point, as in CloudWatch."""
    counts = {minute: _events(lane.throttles[minute], limit) for minute in minutes if minute in lane.throttles}
    return {minute: count for minute, count in counts.items() if count}


def _by_period(series: Series, first: int, period: int, stat: str) -> Series:
    if period == 1:
        return series
    periods = defaultdict(list)
    for minute, value in series.items():
        periods[minute - (minute - first) % period].append(value)
    return {minute: _COMBINE[stat](values) for minute, values in periods.items()}

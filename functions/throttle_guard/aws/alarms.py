"""Asks the four grouped alarms what is throttled now, since their events mark only transitions."""

import re
from dataclasses import dataclass, field

from throttle_guard.aws import metrics
from throttle_guard.aws.clients import Clients
from throttle_guard.aws.errors import AwsError, translated
from throttle_guard.core.durations import MINUTE
from throttle_guard.core.model.table import Direction, Side
from throttle_guard.names import ALARM_QUERIES, alarm_query

# An alarm lists 100 contributors at most, fewer if their names are long, and does not rank them.
CROWDED_CONTRIBUTORS = 20
SERIES_PER_QUERY = 500
PARTIAL_DATA = "PARTIAL_DATA"


@dataclass
class Alarms:
    throttled: dict[str, dict[Side, float]] = field(default_factory=dict)  # events a minute; 0 where not measured
    faults: dict[str, str] = field(default_factory=dict)  # why an alarm may be missing tables, by its name

    def add(self, alarm: str, table: str, index: str | None = None, events: float = 0) -> None:
        self.throttled.setdefault(table, {})[Side(index, direction_of(alarm))] = events


def direction_of(alarm: str) -> Direction:
    return Direction.READ if alarm.endswith("reads") else Direction.WRITE


def read(aws: Clients, now: float, is_monitoring_account: bool) -> Alarms:
    """Return the throttled tables. If an alarm is unreadable or incomplete, run its query with GetMetricData."""
    alarms = Alarms()
    for name in _ask_alarms(aws, alarms):
        try:
            _add_query(aws, alarms, name, alarm_query(name, is_monitoring_account), now)
        except AwsError as error:
            alarms.faults.setdefault(name, error.explanation)
    return alarms


def _ask_alarms(aws: Clients, alarms: Alarms) -> list[str]:
    """Add each alarm's contributors or its fault. Returns the names of the alarms that may have left tables out."""
    try:
        with translated():
            found = aws.cloudwatch.describe_alarms(AlarmNames=list(ALARM_QUERIES))["MetricAlarms"]
    except AwsError as error:
        alarms.faults = dict.fromkeys(ALARM_QUERIES, error.explanation)
        return list(ALARM_QUERIES)
    by_name = {alarm["AlarmName"]: alarm for alarm in found}
    crowded = set()
    for name in ALARM_QUERIES:
        alarm = by_name.get(name)
        fault = str(alarm.get("EvaluationState", "")) if alarm else "it does not exist"
        if fault not in ("", "IN_WARM_UP"):
            alarms.faults[name] = fault
        try:
            if alarm and alarm["StateValue"] == "ALARM" and _add_contributors(aws, alarms, name):
                crowded.add(name)
        except AwsError as error:
            alarms.faults.setdefault(name, error.explanation)
    return [name for name in ALARM_QUERIES if name in crowded or name in alarms.faults]


@translated()
def _add_contributors(aws: Clients, alarms: Alarms, name: str) -> bool:
    """Add the alarm's contributors. Returns whether there are so many that it may be leaving some out."""
    page = aws.cloudwatch.describe_alarm_contributors(AlarmName=name)
    for contributor in page["AlarmContributors"]:
        attributes = contributor["ContributorAttributes"]
        alarms.add(name, attributes["TableName"], attributes.get("GlobalSecondaryIndexName"))
    return bool(page.get("NextToken")) or len(page["AlarmContributors"]) >= CROWDED_CONTRIBUTORS


@translated()
def _add_query(aws: Clients, alarms: Alarms, name: str, query: str, now: float) -> None:
    """Add the results of the alarm's Metrics Insights query: more tables than the alarm lists, with their counts."""
    series = _query(aws, query, now)
    if len(series) >= SERIES_PER_QUERY:  # the results were cut off, so query in ascending order too
        series |= _query(aws, query.replace("DESC", "ASC"), now)
    if len(series) >= 2 * SERIES_PER_QUERY:
        alarms.faults.setdefault(name, PARTIAL_DATA)
    for label, points in series.items():
        table, _, index = label.partition(" ")
        if points and max(points.values()):
            alarms.add(name, table, index or None, points[max(points)])


def _query(aws: Clients, expression: str, now: float) -> dict[str, metrics.Series]:
    query = {"Id": "throttled", "Expression": expression, "Period": MINUTE}
    series: dict[str, metrics.Series] = {}
    for _, label, points in metrics.results(aws, [query], now - 8 * MINUTE, now):
        series.setdefault(re.sub(r"^\d+ - ", "", label), {}).update(points)  # as in "1 - orders by-status"
    return series

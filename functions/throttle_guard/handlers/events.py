"""Parses an EventBridge event into a signal for each table that it names. The rest of the event is ignored."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field, TypeAdapter, ValidationError

from throttle_guard.aws import reminders
from throttle_guard.aws.alarms import direction_of
from throttle_guard.client import DETAIL_TYPE, SOURCE
from throttle_guard.core.model.table import Direction, Side
from throttle_guard.core.model.usage import LOAD_CHANGE_SECONDS, ClientReport, LoadChange, ThrottleReason
from throttle_guard.fields import Name
from throttle_guard.names import ALARM_QUERIES

OLDEST_REPORT_SECONDS = 90  # an older report is dropped, since the metrics will soon cover its time
_NAME = TypeAdapter(Name)
Count = Annotated[float, Field(ge=0, le=1e12)]


class ForeignEventError(Exception):
    """The event is not one of the guard's signals, so a retry would not help."""


class RejectedReportError(ForeignEventError):
    """The event has the source and detail type of a client report, but does not follow contract/README.md."""


@dataclass
class Signal:
    """What one or more events say about one table."""

    alarmed: set[Side] = field(default_factory=set)
    reports: list[ClientReport] = field(default_factory=list)
    load: dict[str, LoadChange] = field(default_factory=dict)  # by an ID that stays the same on redelivery

    def add(self, other: "Signal") -> None:
        self.alarmed |= other.alarmed
        self.reports += other.reports
        self.load |= other.load


class Reminder(BaseModel, extra="forbid", frozen=True):
    """The guard's message to itself. An event from the bus has EventBridge's envelope, so it cannot pass for this."""

    table: Name | None = Field(alias=reminders.KEY)  # None stands for all the tables that anticipate
    depth: int = 1  # its place in a chain of reminders


class _Throttles(BaseModel):
    index: Name | None = None
    direction: Direction
    reason: str | None = None
    start: Count
    seconds: Annotated[float, Field(gt=0, le=1e9)]
    requests: Count
    units: Count


class _Load(BaseModel):
    index: Name | None = None
    direction: Direction
    since: Count
    units_per_second: Count
    previous_units_per_second: Count


class _Report(BaseModel):
    """A client report. contract/report.schema.json is its public schema."""

    version: Literal[1]
    sender: Annotated[str, Field(max_length=64)]
    table: Name
    # Go and Java may write an empty list as null, or leave it out.
    throttles: Annotated[list[_Throttles], Field(max_length=200)] | None = None
    load: Annotated[list[_Load], Field(max_length=200)] | None = None


def unbatched(raw: Any) -> list[Any]:
    """The invocation's events: the message bodies of an SQS batch, or else `raw` alone."""
    records = raw.get("Records") if isinstance(raw, dict) else None
    return [_body(record) for record in records] if isinstance(records, list) else [raw]


def _body(record: Any) -> Any:
    try:
        return json.loads(record["body"])
    except (KeyError, TypeError, ValueError, RecursionError):
        return None  # `parse` rejects None as malformed


def as_reminder(raw: Any) -> Reminder | None:
    try:
        return Reminder.model_validate(raw)
    except ValidationError:
        return None


def parse(raw: Any, account: str, region: str, now: float) -> dict[str, Signal]:
    """Returns a signal for each table that the event names. Raises ForeignEventError if it is not for the guard."""
    try:
        # Not Powertools' EventBridgeEvent, whose package loads every kind of event and slows the cold start.
        is_report = (raw["source"], raw["detail-type"]) == (SOURCE, DETAIL_TYPE)
        if (raw["account"], raw["region"]) != (account, region):
            raise (RejectedReportError if is_report else ForeignEventError)("it comes from another account or Region")
        if is_report:
            return _parse_report(raw["detail"], now)
        if raw["source"] != "aws.cloudwatch" or raw["detail"]["state"]["value"] != "ALARM":
            raise ForeignEventError("it is not an alarm going off")
        signals: dict[str, Signal] = {}
        for dimensions, direction in _alarmed(raw["detail-type"], raw["detail"]):
            signal = signals.setdefault(_NAME.validate_python(dimensions["TableName"]), Signal())
            index = dimensions.get("GlobalSecondaryIndexName")
            if direction:
                signal.alarmed.add(Side(_NAME.validate_python(index) if index else None, direction))
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise ForeignEventError(f"it is malformed ({type(error).__name__}: {str(error)[:200]})") from error
    if not signals:
        raise ForeignEventError("it names no throttled table")
    return signals


def _parse_report(detail: Any, now: float) -> dict[str, Signal]:
    try:
        report = _Report.model_validate(detail)
    except ValidationError as error:
        faults = [f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}" for fault in error.errors()]
        raise RejectedReportError("; ".join(faults)[:500]) from error
    if report.throttles is None and report.load is None:  # most likely a misspelt key
        raise RejectedReportError("it has neither throttles nor load")
    signal = Signal(reports=list(_client_reports(report, now)), load=dict(_load_changes(report, now)))
    return {report.table: signal} if signal.reports or signal.load else {}


def _alarmed(detail_type: str, detail: Mapping[str, Any]) -> Iterator[tuple[Mapping[str, str], Direction | None]]:
    """Yield the dimensions of each throttle metric behind an alarm, with its direction if that is known."""
    name = detail["alarmName"]
    if detail_type == "CloudWatch Alarm Contributor State Change" and name in ALARM_QUERIES:
        yield detail["alarmContributor"]["attributes"], direction_of(name)
    # Auto scaling's own alarms, whose names start with TargetTracking-, do not mean throttling.
    if detail_type != "CloudWatch Alarm State Change" or name.startswith("TargetTracking-"):
        return
    queries = detail["configuration"].get("metrics", ())
    metrics = [query["metricStat"]["metric"] for query in queries if "metricStat" in query]
    metrics = [metric for metric in metrics if metric["namespace"] == "AWS/DynamoDB" and "Throttle" in metric["name"]]
    for metric in metrics:
        # A formula over several metrics does not say which of them is throttled.
        direction = next((each for each in Direction if metric["name"].startswith(each.title())), None)
        yield metric["dimensions"], direction if len(metrics) == 1 else None


def _client_reports(report: _Report, now: float) -> Iterator[ClientReport]:
    for counted in report.throttles or ():
        end = min(now, counted.start + counted.seconds)
        if end > now - OLDEST_REPORT_SECONDS:
            yield ClientReport(
                sender=report.sender,
                side=Side(counted.index, counted.direction),
                reason=next((reason for reason in ThrottleReason if reason in (counted.reason or "")), None),
                start=min(counted.start, end),
                received_at=now,
                requests_per_second=counted.requests / counted.seconds,
                units_per_request=counted.units,
            )


def _load_changes(report: _Report, now: float) -> Iterator[tuple[str, LoadChange]]:
    for load in report.load or ():
        is_index_write = load.index and load.direction == Direction.WRITE  # the guard works these out from the table's
        if load.since > now - LOAD_CHANGE_SECONDS and not is_index_write:
            units = load.units_per_second - load.previous_units_per_second
            id = f"{report.sender}/{report.table}/{load.index or ''}/{load.direction}/{load.since}"
            yield id, LoadChange(Side(load.index, load.direction), min(load.since, now), units)

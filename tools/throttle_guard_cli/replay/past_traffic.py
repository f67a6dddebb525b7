"""Writes a table's settings and CloudWatch history as a scenario, and says what that leaves out."""

import csv
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

import tomli_w

from throttle_guard.aws import metrics
from throttle_guard.core import text
from throttle_guard.core.durations import DAY, MINUTE
from throttle_guard.core.model.snapshot import Snapshot
from throttle_guard.core.model.state import TableState
from throttle_guard.core.model.table import TABLE_WRITES, Direction, Replication, Side
from throttle_guard.core.model.usage import ThrottleReason, Usage
from throttle_guard.core.observe.diagnosis import throttled_minutes
from throttle_guard_cli.failures import CommandError, Exit
from throttle_guard_cli.inspection import Inspection
from throttle_guard_cli.output import Json
from throttle_guard_sim.scenario import MOST_BATCH_ITEMS, MOST_SHARE

SCENARIO_FILE = "scenario.toml"
GLOBAL_KINDS = {
    Replication.EVENTUAL: "same-account",
    Replication.STRONG: "strong",
    Replication.MULTI_ACCOUNT: "multi-account",
    Replication.LEGACY: "legacy",
}
LEAST_MINUTES = 3  # of metrics; a trace needs two rows, and the newest minute may be unfinished


@dataclass(frozen=True)
class PastTraffic:
    snapshot: Snapshot
    state: TableState
    usage: Usage
    write_calls: float  # the write calls that were served; a batch counts as one

    @property
    def start(self) -> float:
        """Scenarios start at midnight, so that simulated times are the real ones."""
        return self.usage.minutes[TABLE_WRITES][0].start // DAY * DAY

    @property
    def minutes(self) -> int:
        return int(self.usage.settled_until - self.start) // MINUTE

    def served_units(self, side: Side) -> float:
        return MINUTE * sum(minute.consumed for minute in self.usage.minutes[side])

    def units_per_request(self, side: Side) -> float:
        requests = MINUTE * sum(minute.consumed / minute.units_per_request for minute in self.usage.minutes[side])
        return round(self.served_units(side) / requests, 3) if requests else 1

    def throttles(self, side: Side) -> dict[float, float]:
        """The throttle events of each minute that has any, by the minute's start."""
        all_minutes = len(self.usage.minutes[side])
        minutes = throttled_minutes(self.snapshot.table, self.usage, self.state.history(side), all_minutes)
        return {minute.start: minute.throttles for minute in minutes}

    @property
    def indexes(self) -> list[str]:
        return list(dict.fromkeys(side.index for side in self.snapshot.table.sides if side.index))

    def share(self, index: str) -> float:
        """The index's write units for each of the table's, over the whole time."""
        own_units, tables_units = self.served_units(Side(index, Direction.WRITE)), self.served_units(TABLE_WRITES)
        return min(MOST_SHARE, round(own_units / tables_units, 6)) if tables_units else 1

    @property
    def batch_size(self) -> int:
        """The items in the table's average write call."""
        items = self.served_units(TABLE_WRITES) / self.units_per_request(TABLE_WRITES)
        return max(1, min(MOST_BATCH_ITEMS, round(items / self.write_calls))) if self.write_calls else 1

    def demand(self, side: Side) -> list[float]:
        """The likely units a second, in each minute from `start`. A table's includes what its indexes refused."""
        by_start = {minute.start: minute.demand for minute in self.usage.minutes[side]}
        return [by_start.get(self.start + MINUTE * minute, 0) for minute in range(self.minutes)]

    def refused_units(self) -> tuple[float, float]:
        """The least and the likely units that were throttled in all. A write counts once, in the table's units."""
        minutes = [minute for group in self.snapshot.table.groups for minute in self.usage.settled.minutes[group[0]]]
        least_units = MINUTE * sum(minute.least_demand - minute.consumed for minute in minutes)
        return least_units, MINUTE * sum(minute.demand - minute.consumed for minute in minutes)


def read(inspection: Inspection, days: int) -> PastTraffic:
    snapshot = inspection.snapshot
    since = (snapshot.now - days * DAY) // DAY * DAY
    usage = metrics.usage(inspection.context.aws, snapshot.table, snapshot.now, snapshot.now - since)
    has_traffic = any(usage.peak_demand(side, 0) for side in snapshot.table.sides)
    if len(usage.minutes[TABLE_WRITES]) < LEAST_MINUTES or not has_traffic:
        line = f"CloudWatch shows no traffic to replay on {snapshot.table.name} since {text.when(since, snapshot.now)}."
        raise CommandError(line, Exit.NOT_FOUND)
    query = metrics.consumed(snapshot.table.name, TABLE_WRITES, "SampleCount")
    calls = metrics.fetch(inspection.context.aws, {TABLE_WRITES: query}, since, usage.visible_until)[TABLE_WRITES]
    busy_minutes = (minute for minute in usage.minutes[TABLE_WRITES] if minute.consumed)  # a late zero is a sample too
    return PastTraffic(snapshot, inspection.state, usage, sum(calls.get(minute.start, 0) for minute in busy_minutes))


def save(traffic: PastTraffic, folder: Path, aws: Json) -> Path:
    """Write the scenario and its traces into `folder`, and return the scenario's path."""
    snapshot, path = traffic.snapshot, folder / SCENARIO_FILE
    config = snapshot.config.model_dump(
        mode="json", include={"daily_budget_usd", "profiles", "prices", "global_tables"}, exclude_defaults=True
    )
    if peaks := snapshot.config.peaks_of(snapshot.table.name):
        config["peaks"] = [peak.model_dump(mode="json", exclude_defaults=True) for peak in peaks]
    scenario = {
        "date": datetime.fromtimestamp(traffic.start, UTC).date(),
        "minutes": traffic.minutes,
        "region": snapshot.table.region,
        "config": {"default_profile": snapshot.profile.name, **config},
        "aws": {
            "table_quota": max(throughput.quota for throughput in snapshot.table.sides.values()),
            "account_quota": max(throughput.account_quota for throughput in snapshot.table.sides.values()),
            **aws,
        },
        "tables": [_table(traffic, folder)],
    }
    path.write_text(tomli_w.dumps(scenario), encoding="utf-8")
    return path


def _table(traffic: PastTraffic, folder: Path) -> Json:
    table = traffic.snapshot.table

    def sides(index: str | None, stem: str) -> Json:
        return {
            direction.value: _side(traffic, Side(index, direction), folder / f"{stem}-{direction}s.csv")
            for direction in Direction
        }

    spec: Json = {"name": table.name, "mode": table.mode.value, **sides(None, "table")}
    if table.is_global:
        spec["replicas"] = [replica.region for replica in table.replicas]
        spec["global_table"] = GLOBAL_KINDS[table.replication]
    for number, index in enumerate(traffic.indexes, 1):  # a name can be too long for a file
        spec.setdefault("indexes", []).append({"name": index, **sides(index, f"index-{number}")})
    return spec


def _side(traffic: PastTraffic, side: Side, trace: Path) -> Json:
    throughput, demand = traffic.snapshot.table.sides[side], traffic.demand(side)
    spec: Json = {"warm": throughput.warm}
    if traffic.snapshot.table.on_demand:
        spec["maximum"] = throughput.maximum
    else:
        spec["capacity"] = round(throughput.capacity_for(demand[0]))
        scaling = {
            "min": throughput.min,
            "max": throughput.max,
            "target": round(100 * throughput.target, 2),
            "suspended": bool(throughput.scale_out_error),
            "policy": throughput.has_policy,
            "scale_in": throughput.scales_in,
        }
        if throughput.is_scaled:
            spec["auto_scaling"] = scaling
    spec = {key: value for key, value in spec.items() if value}
    if side.index and side.direction == Direction.WRITE:
        spec["share"] = traffic.share(side.index)
    elif any(demand):
        size = traffic.units_per_request(side)
        requests = (f"{units * MINUTE / size:.1f}" for units in demand)
        with trace.open("w", newline="") as file:
            csv.writer(file).writerows([("minute", "requests"), *enumerate(requests)])
        spec |= {"trace": trace.name, "units_per_request": size}
        if side == TABLE_WRITES and traffic.batch_size > 1:
            spec["batch_size"] = traffic.batch_size
    return spec


def summary(traffic: PastTraffic) -> str:
    snapshot = traffic.snapshot
    events = sum(sum(traffic.throttles(side).values()) for side in snapshot.table.sides)
    return (
        f"Simulated: the load from {text.when(traffic.start, now=0)} "
        f"to {text.when(traffic.usage.settled_until, now=traffic.start)}, "
        f'with the profile "{snapshot.profile.name}". '
        f"In that time CloudWatch recorded {text.count(events, 'throttle event')}."
    )


def caveats(traffic: PastTraffic) -> Iterator[str]:
    yield "History cannot show bursts within a minute, so the throttling that they cause is missing from every run."
    yield "It cannot tell retries from requests, or show those never sent, so demand under throttling is an estimate."
    least_units, likely_units = traffic.refused_units()
    if likely_units:
        yield (
            f"The throttled requests came to {text.span(least_units, likely_units)} units. The replay plays the high "
            "end, in which no throttle was a retry, so with retries it overstates the throttling and the cost."
        )
    yield "The settings, warm throughput included, are today's all along. Scheduled scaling is not played."
    yield "Costs are for throughput at us-east-1 Standard list prices, without reserved capacity or other Regions."
    minutes = (minute for each in traffic.usage.minutes.values() for minute in each)
    if events := sum(minute.throttles for minute in minutes if minute.reason == ThrottleReason.KEY_RANGE):
        yield (
            f"{events:,.0f} throttles came from a partition's limit. History does not show keys, so the replay "
            "spreads them evenly and may serve them, which a hot key would not allow. Try `throttle-guard diagnose`."
        )
    if traffic.batch_size > 1:
        yield f"The writes are played in batches of {traffic.batch_size}, which is estimated from the calls."
    if shares := [f"{index} {traffic.share(index):.3g}" for index in traffic.indexes]:
        yield f"Each index takes its average share of the table's write units all along: {', '.join(shares)}."

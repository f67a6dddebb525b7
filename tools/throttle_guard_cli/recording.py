"""Writes a table's settings and CloudWatch history as a scenario, and says what that leaves out."""

import csv
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

import tomli_w

from throttle_guard.aws import metrics
from throttle_guard.core import text
from throttle_guard.core.analysis.diagnosis import throttled_minutes
from throttle_guard.core.durations import DAY, MINUTE
from throttle_guard.core.model.snapshot import Snapshot
from throttle_guard.core.model.state import TableState
from throttle_guard.core.model.table import Direction, Side
from throttle_guard.core.model.usage import ThrottleReason, Usage
from throttle_guard_cli.failures import CommandError, Exit
from throttle_guard_cli.inspection import Inspection
from throttle_guard_cli.output import Json

SCENARIO_FILE = "scenario.toml"
ALIKE_SHARE = 0.1  # an index whose writes are within this of the table's is taken to get them all
LEAST_MINUTES = 3  # of metrics; a trace needs two rows, and the newest minute may be unfinished
WRITES = Side(None, Direction.WRITE)


@dataclass(frozen=True)
class Recording:
    snapshot: Snapshot
    state: TableState
    usage: Usage

    @property
    def start(self) -> float:
        """Scenarios start at midnight, so that simulated times are the real ones."""
        return self.usage.minutes[WRITES][0].start // DAY * DAY

    @property
    def minutes(self) -> int:
        return int(self.usage.settled_until - self.start) // MINUTE

    def served_units(self, side: Side) -> float:
        return MINUTE * sum(minute.consumed for minute in self.usage.minutes[side])

    def units_per_request(self, side: Side) -> float:
        requests = MINUTE * sum(minute.consumed / minute.units_per_request for minute in self.usage.minutes[side])
        return round(self.served_units(side) / requests, 3) if requests else 1

    def throttles(self, side: Side) -> dict[float, float]:
        """The throttled requests of each minute that has any, by the minute's start."""
        all_minutes = len(self.usage.minutes[side])
        minutes = throttled_minutes(self.snapshot.table, self.usage, self.state.history(side), all_minutes)
        return {minute.start: minute.throttles for minute in minutes}

    @property
    def indexes(self) -> list[str]:
        return list(dict.fromkeys(side.index for side in self.snapshot.table.sides if side.index))

    def follows_the_table(self, index: str) -> bool:
        """A simulated index takes every write unit of its table. A sparse or narrow one is played as a table."""
        own, tables = self.served_units(Side(index, Direction.WRITE)), self.served_units(WRITES)
        return abs(own - tables) <= ALIKE_SHARE * tables

    def requests(self, side: Side) -> list[float]:
        """In each minute from `start`: those served, and those that this side or an index behind it turned away."""
        sides = [side]
        if side == WRITES:
            sides += [Side(index, Direction.WRITE) for index in self.indexes if self.follows_the_table(index)]
        size, refused = self.units_per_request(side), [self.throttles(each) for each in sides]
        served = {minute.start: minute.consumed * MINUTE / size for minute in self.usage.minutes[side]}
        starts = (self.start + MINUTE * minute for minute in range(self.minutes))
        return [sum(counts.get(start, 0) for counts in (served, *refused)) for start in starts]


def record(inspection: Inspection, days: int) -> Recording:
    snapshot = inspection.snapshot
    since = (snapshot.now - days * DAY) // DAY * DAY
    usage = metrics.usage(inspection.context.aws, snapshot.table, snapshot.now, snapshot.now - since)
    has_traffic = any(usage.peak_demand(side, 0) for side in snapshot.table.sides)
    if len(usage.minutes[WRITES]) < LEAST_MINUTES or not has_traffic:
        line = f"CloudWatch shows no traffic to replay on {snapshot.table.name} since {text.when(since, snapshot.now)}."
        raise CommandError(line, Exit.NOT_FOUND)
    return Recording(snapshot, inspection.state, usage)


def save(recording: Recording, folder: Path, aws: Json) -> Path:
    """Returns the scenario's file. Its traces are beside it."""
    snapshot, path = recording.snapshot, folder / SCENARIO_FILE
    config = snapshot.config.model_dump(
        mode="json", include={"daily_budget_usd", "profiles", "prices"}, exclude_defaults=True
    )
    if peaks := [peak for peak in snapshot.config.peaks if peak.table == snapshot.table.name]:
        config["peaks"] = [peak.model_dump(mode="json", exclude_defaults=True) for peak in peaks]
    scenario = {
        "date": datetime.fromtimestamp(recording.start, UTC).date(),
        "minutes": recording.minutes,
        "config": {"default_profile": snapshot.profile.name, **config},
        "aws": {
            "table_quota": max(throughput.quota for throughput in snapshot.table.sides.values()),
            "account_quota": max(throughput.account_quota for throughput in snapshot.table.sides.values()),
            **aws,
        },
        "tables": _tables(recording, folder),
    }
    path.write_text(tomli_w.dumps(scenario), encoding="utf-8")
    return path


def _tables(recording: Recording, folder: Path) -> list[Json]:
    table = recording.snapshot.table
    alike: Json = {"mode": table.mode.value} | ({"replicas": ["another-region"]} if table.is_global else {})

    def sides(index: str | None, stem: str) -> Json:
        return {
            direction.value: _side(recording, Side(index, direction), folder / f"{stem}-{direction}s.csv")
            for direction in Direction
        }

    own = {"name": table.name, **alike, **sides(None, "table")}
    tables = [own]
    for number, index in enumerate(recording.indexes, 1):  # a name can be too long for a file
        if recording.follows_the_table(index):
            own.setdefault("indexes", []).append({"name": index, **sides(index, f"index-{number}")})
        else:
            tables.append(
                {"name": f"{table.name[:120]}.{number}.{index[:120]}", **alike, **sides(index, f"index-{number}")}
            )
    return tables


def _side(recording: Recording, side: Side, trace: Path) -> Json:
    throughput, size = recording.snapshot.table.sides[side], recording.units_per_request(side)
    requests = recording.requests(side)
    spec: Json = {"warm": throughput.warm}
    if recording.snapshot.table.on_demand:
        spec["maximum"] = throughput.maximum
    else:
        spec["capacity"] = round(throughput.capacity_for(requests[0] * size / MINUTE))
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
    is_fed_by_the_table = side.index and side.direction == Direction.WRITE and recording.follows_the_table(side.index)
    if any(requests) and not is_fed_by_the_table:
        with trace.open("w", newline="") as file:
            csv.writer(file).writerows([("minute", "requests"), *enumerate(f"{count:.1f}" for count in requests)])
        spec |= {"trace": trace.name, "units_per_request": size}
    return {key: value for key, value in spec.items() if value}


def summary(recording: Recording) -> str:
    snapshot = recording.snapshot
    events = sum(sum(recording.throttles(side).values()) for side in snapshot.table.sides)
    return (
        f"Simulated: the load from {text.when(recording.start, snapshot.now)} to "
        f'{text.when(recording.usage.settled_until, snapshot.now)}, with the profile "{snapshot.profile.name}". '
        f"In that time CloudWatch recorded {events:,.0f} throttled requests."
    )


def caveats(recording: Recording) -> Iterator[str]:
    table = recording.snapshot.table
    yield "History cannot show bursts within a minute, so the throttling that they cause is missing from both runs."
    yield "It cannot tell retries from requests, or show those never sent, so demand under throttling is an estimate."
    yield "The settings, warm throughput included, are today's all along. Scheduled scaling is not played."
    yield "Costs are for throughput at us-east-1 Standard list prices, without reserved capacity or other Regions."
    minutes = (minute for each in recording.usage.minutes.values() for minute in each)
    if events := sum(minute.throttles for minute in minutes if minute.reason == ThrottleReason.KEY_RANGE):
        yield (
            f"{events:,.0f} throttles came from a partition's limit. History does not show keys, so the replay "
            "spreads them evenly and may serve them, which a hot key would not allow. Try `throttle-guard diagnose`."
        )
    for index in recording.indexes:
        if not recording.follows_the_table(index):
            yield (
                f"The index {index} takes more or fewer write units than {table.name}, so it is played as a table of "
                "its own, with its own budget and no back-pressure."
            )

"""What a DynamoDB table serves, throttles and costs."""

import math
from bisect import bisect_right
from collections import defaultdict, deque
from collections.abc import Callable
from dataclasses import dataclass, replace

from throttle_guard_sim.cloud.bill import Bill
from throttle_guard_sim.scenario import Assumptions, IndexSpec, SideSpec, TableSpec

STEP_SECONDS = 5
WARMING_SECONDS = 1800
DAY = 86400
FREE_DECREASES_PER_DAY = 4
MOST_DECREASES_PER_DAY = FREE_DECREASES_PER_DAY + 23  # then one in each of the day's other hours
DIRECTIONS = ("read", "write")
PARTITION_UNITS = {"read": 3000, "write": 1000}
ON_DEMAND_WARM_UNITS = {"read": 12_000, "write": 4000}
USD_PER_REQUEST_UNIT = {"read": 0.125e-6, "write": 0.625e-6}
USD_PER_UNIT_HOUR = {"read": 0.00013, "write": 0.00065}  # also the assumed price of pre-warming one unit

# The limits that throttle, as the names of CloudWatch's metrics spell them.
PROVISIONED = "ProvisionedThroughput"
MAXIMUM = "MaxOnDemandThroughput"
QUOTA = "AccountLimit"
KEY_RANGE = "KeyRangeThroughput"

Limits = list[tuple[float, str]]  # of each lane that a request has to pass, in the table's units, and which limit it is


@dataclass
class Tally:
    """One minute of one lane."""

    requested_units: float = 0
    served_units: float = 0
    samples: float = 0  # the calls that consumed capacity
    limit: float = 0  # the lowest lasting limit in force
    replicated_units: float = 0  # other Regions' writes, which are in none of the above
    replicated_samples: float = 0


@dataclass(frozen=True)
class Progress:
    """A lane's minute so far, as it stood at `second`."""

    second: float
    minute: int
    tally: Tally
    throttles: dict[str, float]


class Lane:
    """The reads, or the writes, of a table or index. The fields are what is in force, not what has been asked for."""

    def __init__(self, resource: "Resource", direction: str, spec: SideSpec, on_demand: bool, aws: Assumptions) -> None:
        self.resource, self.direction, self.spec, self.curve = resource, direction, spec, spec.curve
        self.capacity = 0 if on_demand else spec.capacity or (spec.auto_scaling.min if spec.auto_scaling else 5)
        self.maximum = self.stated_maximum = spec.maximum  # the API shows a new maximum before it is enforced
        default_warm = ON_DEMAND_WARM_UNITS[direction] if on_demand else 0
        self.warm = max(spec.warm or default_warm, spec.capacity or self.capacity)
        self.credit = self.capacity * aws.burst_credit_seconds
        self.minutes: defaultdict[int, Tally] = defaultdict(Tally)
        self.throttles: dict[int, dict[str, float]] = {}  # events, by minute and by the limit that was met
        self.progress: deque[Progress] = deque()  # kept only if queries see unfinished minutes
        self.capacities = [(-math.inf, self.capacity)]  # each with the second from which it held
        self.maximums = [(-math.inf, self.maximum or 0)]  # likewise, with 0 for none
        self.warming: deque[tuple[float, int]] = deque()  # when warm throughput rises by itself, and to what
        self.coming: list[Callable[[], int]] = []  # the capacities that have been accepted, and have yet to land

    @property
    def committed_capacity(self) -> int:
        """What counts against the account's quota. An increase does so from when it is accepted."""
        return max([self.capacity, *(units() for units in self.coming)])

    @property
    def partition_limit(self) -> int:
        return math.ceil(self.warm / PARTITION_UNITS[self.direction]) * PARTITION_UNITS[self.direction]

    @property
    def shown_maximum(self) -> int | None:
        return self.resource.table.old_maximums.get(self, self.stated_maximum)

    def offered(self, second: float, end: float) -> tuple[float, float]:
        """The units a second that its traffic asks for in the step from `second`, and when that step ends."""
        spec, minute = self.spec, int(second // 60)
        end = min(end, (second // STEP_SECONDS + 1) * STEP_SECONDS)
        if spec.within_seconds == 60:
            return self.curve.at((second + end) / 120) * spec.units_per_request, end
        if second % 60 < spec.within_seconds - 1e-6:
            requests = self.curve.at(minute + 0.5) * 60 / spec.within_seconds
            return requests * spec.units_per_request, min(end, minute * 60 + spec.within_seconds)
        return 0, end

    def limit(self, units: float, quota: int) -> tuple[float, str]:
        """The most that it serves of `units` a second, and why. On a tie the configured limit or the quota wins."""
        limit, name = float(quota), QUOTA
        if self.capacity and self.credit <= 0 and self.capacity <= limit:
            limit, name = self.capacity, PROVISIONED
        elif self.maximum and self.maximum < limit:
            limit, name = self.maximum, MAXIMUM
        key_range = min(self.partition_limit, PARTITION_UNITS[self.direction] + (1 - self.spec.hot_key_share) * units)
        return (key_range, KEY_RANGE) if key_range < limit else (limit, name)

    def count_throttles(self, minute: int, limit: str, events: float) -> None:
        self.throttles.setdefault(minute, defaultdict(float))[limit] += events

    def note_progress(self, minute: int, second: float, keep_seconds: float) -> None:
        self.progress.append(
            Progress(second, minute, replace(self.minutes[minute]), {**self.throttles.get(minute, {})})
        )
        while self.progress[0].second < second - keep_seconds:
            self.progress.popleft()

    def progress_at(self, second: float) -> Progress | None:
        """The minute that was under way at `second`; None if it had had no traffic yet."""
        latest = next((each for each in reversed(self.progress) if each.second <= second + 1e-6), None)
        return latest if latest and latest.minute == (second + 1e-6) // 60 else None

    def capacity_in(self, minute: int) -> int:
        return self.capacities[bisect_right(self.capacities, (60 * minute, math.inf)) - 1][1]

    def maximum_in(self, minute: int) -> int:
        return self.maximums[bisect_right(self.maximums, (60 * minute, math.inf)) - 1][1]

    def enforce_maximum(self, maximum: int | None, second: float) -> None:
        self.maximum = maximum
        self.maximums.append((second, maximum or 0))

    def rate(self, minute: int) -> float:
        """The units a second that it consumed."""
        tally = self.minutes.get(minute)
        return (tally.served_units + tally.replicated_units) / 60 if tally else 0


class Resource:
    """A table without its indexes, or one index."""

    def __init__(self, table: "Table", index: str | None, spec: TableSpec | IndexSpec, aws: Assumptions) -> None:
        self.table, self.index = table, index
        self.lanes = {
            direction: Lane(self, direction, getattr(spec, direction), table.on_demand, aws) for direction in DIRECTIONS
        }
        self.updates = self.warmings = 0  # how many changes of throughput, and how many pre-warms, are under way
        self.increased_at: float | None = None
        self.decreases: list[float] = []
        self.insights: str | None = None
        self.insights_since = 0.0

    def decreases_today(self, now: float) -> int:
        return sum(moment // DAY == now // DAY for moment in self.decreases[-MOST_DECREASES_PER_DAY:])

    def may_decrease(self, now: float) -> bool:
        return self.decreases_today(now) < FREE_DECREASES_PER_DAY or now >= self.decreases[-1] + 3600


@dataclass(frozen=True)
class Throttling:
    """A stretch of time in which a lane turned requests away."""

    lane: Lane
    limit: str
    start: float
    seconds: float
    requests: float
    spec: SideSpec


class Table:
    """A regional table, or one replica of a global table."""

    def __init__(
        self, name: str, region: str, id: str, spec: TableSpec, aws: Assumptions, start: float, now: float
    ) -> None:
        self.name, self.region, self.id, self.spec, self._aws, self._start = name, region, id, spec, aws, start
        self.tags, self.created_at, self.played_until = dict(spec.tags), now, now
        self.on_demand = spec.mode == "on-demand"
        self.switching = self.creating = False
        self.key: list[str] = []  # its attributes, if CreateTable named them
        self.switches: list[float] = []  # to on-demand
        if spec.last_switch_hours_ago is not None:
            self.switches.append(now - spec.last_switch_hours_ago * 3600)
        elif self.on_demand:
            self.switches.append(now if now > start else now - 365 * DAY)
        self.resources = {None: Resource(self, None, spec, aws)} | {
            index.name: Resource(self, index.name, index, aws) for index in spec.indexes
        }
        self.requested_units = self.throttled_units = 0.0
        self.bill = Bill()
        self.on_throttling: Callable[[Throttling], None] | None = None
        self.advance_replicas: Callable[[float], None] | None = None  # replicas are played together
        self.old_maximums: dict[Lane, int | None] = {}  # what a replica goes on showing while its maximums change
        # The milliseconds that its writes took to be replicated, by receiving Region and minute.
        self.latencies: defaultdict[str, dict[int, list[float]]] = defaultdict(dict)

    @property
    def cost_usd(self) -> float:
        return self.bill.by_the_second_usd

    @property
    def cost_by_the_hour_usd(self) -> float:
        return self.bill.by_the_hour_usd()

    @property
    def lanes(self) -> list[Lane]:
        return [lane for resource in self.resources.values() for lane in resource.lanes.values()]

    @property
    def write_lanes(self) -> list[Lane]:
        return [resource.lanes["write"] for resource in self.resources.values()]

    @property
    def is_updating(self) -> bool:
        return self.switching or any(resource.updates for resource in self.resources.values())

    @property
    def shows_on_demand(self) -> bool:
        """The mode that the API shows. A switching table already shows its new mode, while the old one is in force."""
        return not self.on_demand if self.switching else self.on_demand

    def advance(self, now: float) -> None:
        """Play the traffic up to `now`. Whatever changes a setting calls this first."""
        if now <= self.played_until:
            return
        if self.advance_replicas:
            self.advance_replicas(now)
        else:
            self.play_reads(now)
            self._play(self.write_lanes, now)
            self.played_until = now

    def play_reads(self, now: float) -> None:
        for resource in self.resources.values():
            self._play([resource.lanes["read"]], now)

    def _play(self, lanes: list[Lane], now: float) -> None:
        """Serve the first lane's traffic, which has to pass all `lanes`, in steps within which nothing changes."""
        second, last = self.played_until - self._start, now - self._start
        if lanes[0].curve.is_idle:
            self._pay(lanes, 0, second, last)
            return
        while second < last:
            units, end = lanes[0].offered(second, last)
            limits = self.limits(lanes, units)
            served = min(units, min(limits)[0])
            end = end_of_credit(lanes, served, second, end)
            self.serve(lanes, units, served, limits, second, end)
            second = end

    def serve(
        self,
        lanes: list[Lane],
        units: float,
        served: float,
        limits: Limits,
        second: float,
        end: float,
        replicated: float = 0,
    ) -> None:
        """Count and charge one step. `units` were asked for each second, and `replicated` were served on top."""
        spec, minute, seconds = lanes[0].spec, int(second // 60), end - second
        calls = served * seconds / spec.units_per_request / spec.batch_size
        for lane in lanes:
            tally = lane.minutes[minute]
            tally.requested_units += units * seconds * lane.spec.share
            tally.served_units += served * seconds * lane.spec.share
            # A call that touches an index costs it a unit at least, so a sparse one has fewer samples.
            tally.samples += calls if lane is lanes[0] else min(calls, served * seconds * lane.spec.share)
            tally.limit = min(lane.capacity or lane.maximum or self._aws.table_quota, lane.partition_limit)
            if replicated:
                tally.replicated_units += replicated * seconds * lane.spec.share
                tally.replicated_samples += replicated * seconds * min(1 / spec.units_per_request, lane.spec.share)
        self.requested_units += units * seconds
        if units > served * (1 + 1e-9):
            refused = (units - served) * seconds / spec.units_per_request
            self.throttle(Throttling(*self._blame(lanes, limits), self._start + second, seconds, refused, spec))
        self._pay(lanes, served + replicated, second, end)
        for lane in lanes:
            self.note_progress(lane, minute, end)

    def hold_up_replication(self, units: float, limits: Limits, second: float) -> None:
        """Replicated writes that find no room are put off, not lost, so they are in no total."""
        if self._aws.replication_throttle_events:
            lanes = self.write_lanes
            lane, limit = self._blame(lanes, limits)
            lane.count_throttles(int(second // 60), limit, units / lanes[0].spec.units_per_request)

    def limits(self, lanes: list[Lane], units: float) -> Limits:
        return [self._limit_in_tables_units(lane, units) for lane in lanes]

    def _limit_in_tables_units(self, lane: Lane, units: float) -> tuple[float, str]:
        """A full index refuses the table's writes whether or not they touch it."""
        share = lane.spec.share
        limit, name = lane.limit(units * share, self._aws.table_quota)
        return limit / share if share else math.inf, name

    def _blame(self, lanes: list[Lane], limits: Limits) -> tuple[Lane, str]:
        """The lane with the lowest limit. On a tie, a configured limit comes before a partition's."""
        least = min(limit for limit, _ in limits)
        lowest = [place for place, (limit, _) in enumerate(limits) if math.isclose(limit, least)]
        place = min(lowest, key=lambda place: limits[place][1] == KEY_RANGE)
        return lanes[place], limits[place][1]

    def note_progress(self, lane: Lane, minute: int, second: float) -> None:
        if self._aws.partial_minutes:
            lane.note_progress(minute, second, keep_seconds=self._aws.seconds_until_queryable + 60)

    def throttle(self, throttling: Throttling) -> None:
        self.throttled_units += throttling.requests * throttling.spec.units_per_request
        minute = int((throttling.start - self._start) // 60)
        throttling.lane.count_throttles(minute, throttling.limit, throttling.requests * (1 + throttling.spec.retries))
        if self.on_throttling:
            self.on_throttling(throttling)

    def _pay(self, lanes: list[Lane], tables_units: float, second: float, end: float) -> None:
        seconds = end - second
        for lane in lanes:
            served = tables_units * lane.spec.share
            if not self.on_demand:
                usd_per_hour = lane.capacity * USD_PER_UNIT_HOUR[lane.direction]
                self.bill.charge_capacity(lane, usd_per_hour, self._start + second, seconds)
                full = lane.capacity * self._aws.burst_credit_seconds
                # A share's rounding error must not give a full index a crumb of credit, and so a burst at every step.
                unused = 0 if math.isclose(served, lane.capacity) else lane.capacity - served
                lane.credit = max(0, min(full, lane.credit + unused * seconds))
                continue
            self.bill.charge_usage(served * seconds * USD_PER_REQUEST_UNIT[lane.direction])
            warm = min(int(2 * served), self._aws.table_quota)
            if warm > (lane.warming[-1][1] if lane.warming else lane.warm):
                lane.warming.append((second + WARMING_SECONDS, warm))
            while lane.warming and lane.warming[0][0] <= end:
                lane.warm = max(lane.warm, lane.warming.popleft()[1])


def end_of_credit(lanes: list[Lane], served: float, second: float, end: float) -> float:
    """When the first of `lanes` runs out of burst credit, if that is before `end`."""
    for lane in lanes:
        if lane.credit > 0 and (excess := served * lane.spec.share - lane.capacity) > 1e-9:
            end = min(end, second + lane.credit / excess + 1e-3)
    return end

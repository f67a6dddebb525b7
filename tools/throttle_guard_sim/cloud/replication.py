"""The writes of a global table. What one replica serves, each of the others has to apply out of its own capacity."""

from collections import deque
from dataclasses import dataclass, field

from throttle_guard_sim.cloud.physics import STEP_SECONDS, Lane, Limits, Table, end_of_credit

USUAL_LATENCY_MILLISECONDS = 800
MOST_ROUNDS = 50
CRUMB = 1e-6  # of a unit: a rounding error


class Backlog:
    """The writes that one replica has served, and another has yet to apply."""

    def __init__(self) -> None:
        self.units = 0.0
        self._steps: deque[tuple[float, float]] = deque()  # the second at which each was served, and its units

    def add(self, second: float, units: float) -> None:
        if units > CRUMB:
            self._steps.append((second, units))
            self.units += units

    def take(self, units: float) -> float:
        """Returns the second at which the oldest of them was served."""
        oldest = self._steps[0][0]
        self.units -= units
        while self._steps and units > CRUMB:
            second, waiting = self._steps.popleft()
            if waiting - units > CRUMB:
                self._steps.appendleft((second, waiting - units))
            units -= waiting
        if not self._steps:
            self.units = 0
        return oldest


@dataclass(eq=False)
class Flow:
    """One replica's writes during one step, in units a second."""

    table: Table
    lanes: list[Lane]
    asked: float
    served: float
    applied: float = 0  # of other Regions' writes
    limits: Limits = field(default_factory=list)
    senders: list["Flow"] = field(default_factory=list)

    @property
    def arriving(self) -> float:
        return sum(sender.served for sender in self.senders)

    def room_for(self, units: float) -> float:
        self.limits = self.table.limits(self.lanes, units)
        return min(units, min(self.limits)[0])


class Replication:
    def __init__(self, start: float, isolated_regions: set[str], reports_latency: bool) -> None:
        self._start, self._isolated, self._reports_latency = start, isolated_regions, reports_latency
        self._tables: list[Table] = []
        self._backlogs: dict[tuple[Table, Table], Backlog] = {}  # by sender and receiver

    def join(self, table: Table, now: float) -> None:
        self.advance(now)
        for other in self._tables:
            self._backlogs |= {(table, other): Backlog(), (other, table): Backlog()}
        self._tables.append(table)
        table.advance_replicas = self.advance

    def leave(self, table: Table, now: float) -> None:
        self.advance(now)
        self._tables.remove(table)
        self._backlogs = {pair: backlog for pair, backlog in self._backlogs.items() if table not in pair}
        table.advance_replicas = None

    def advance(self, now: float) -> None:
        if not self._tables or now <= self._tables[0].played_until:
            return
        second = self._tables[0].played_until - self._start
        while second < now - self._start:
            second = self._step(second, now - self._start)
        for table in self._tables:
            table.play_reads(now)
            table.played_until = now

    def _step(self, second: float, end: float) -> float:
        flows = []
        for table in self._tables:
            lanes = table.write_lanes
            units, end = lanes[0].offered(second, end)
            flows.append(Flow(table, lanes, asked=units, served=units))
        connected = [flow for flow in flows if flow.table.region not in self._isolated]
        for flow in connected:
            flow.senders = [other for other in connected if other is not flow]
        _share_capacity(flows)
        for flow in flows:
            self._fill_with_replication(flow)
            end = end_of_credit(flow.lanes, flow.served + flow.applied, second, end)
        served = {flow.table: flow.served for flow in flows}
        for (sender, _), backlog in self._backlogs.items():
            backlog.add(second, served[sender] * (end - second))
        for flow in flows:
            self._apply(flow, second, end)
            flow.table.serve(flow.lanes, flow.asked, flow.served, flow.limits, second, end, flow.applied)
        return end

    def _fill_with_replication(self, flow: Flow) -> None:
        """A backlog gets only the room that the replica's own writers and new arrivals leave."""
        units = flow.asked + flow.arriving
        room = flow.room_for(units)
        waiting = sum(self._backlogs[sender.table, flow.table].units for sender in flow.senders)
        if waiting and room == units:
            room = flow.room_for(units + waiting / STEP_SECONDS)
        flow.applied = max(0, room - flow.served) if flow.senders else 0

    def _apply(self, flow: Flow, second: float, end: float) -> None:
        backlogs = {sender.table: self._backlogs[sender.table, flow.table] for sender in flow.senders}
        waiting, applied = sum(backlog.units for backlog in backlogs.values()), flow.applied * (end - second)
        for sender, backlog in backlogs.items():
            if backlog.units and applied:
                waited_seconds = second - backlog.take(applied * backlog.units / waiting)
                if self._reports_latency:
                    samples = sender.latencies[flow.table.region].setdefault(int(second // 60), [])
                    samples.append(USUAL_LATENCY_MILLISECONDS + 1000 * waited_seconds)
        if (held_up := flow.arriving * (end - second) - applied) > CRUMB:
            flow.table.hold_up_replication(held_up, flow.limits, second)


def _share_capacity(flows: list[Flow]) -> None:
    """A full replica serves the same share of its own writes as of those that arrive, which others' shares decide."""
    for _ in range(MOST_ROUNDS):
        before = [flow.served for flow in flows]
        for flow in flows:
            if flow.asked:
                units = flow.asked + flow.arriving
                flow.served = flow.asked * (flow.room_for(units) / units)
        if all(abs(flow.served - served) < CRUMB for flow, served in zip(flows, before, strict=True)):
            return

"""An application with the client hook attached. The hook's real counting and pacing run on simulated traffic.

The processes of a side share its traffic evenly, so their hooks all count alike. One hook is run on one process's
share, and each process sends that hook's reports under its own name.
"""

import math
from collections.abc import Iterator
from functools import partial
from itertools import pairwise

from throttle_guard.client import FIRST_REPORT_SECONDS, SEND_EVERY_SECONDS
from throttle_guard.client.actions import Side
from throttle_guard.client.meter import WINDOW_SECONDS, Meter
from throttle_guard.client.pacer import Pacer
from throttle_guard.client.reporter import Report, put_details
from throttle_guard.client.sizes import ReadSizes
from throttle_guard.client.throttles import Throttle
from throttle_guard.controller.intake import GATHER_SECONDS
from throttle_guard_sim.cloud.account import caller
from throttle_guard_sim.cloud.clock import Phase
from throttle_guard_sim.cloud.physics import STEP_SECONDS, Lane, Throttling
from throttle_guard_sim.cloud.region import Region

READ_OPERATION = "Query"  # a scenario does not say, and any one will do
TICK_SECONDS = WINDOW_SECONDS[0]  # load is counted in pieces of the meter's shortest window


class Application:
    """Reports arrive when they would have, though they are worked out at other times.

    Load does not depend on what is served, so it is played a minute ahead. Throttles follow a step behind the traffic.
    """

    def __init__(self, region: Region) -> None:
        self._account, self._events = region.account, region.wire.session().client("events")
        # `hook_seconds` also covers the hook's first window, and the guard's wait for the reports of other processes.
        self._transit_seconds = max(0, self._account.aws.hook_seconds - FIRST_REPORT_SECONDS - GATHER_SECONDS)
        self._now = self._account.clock.now()  # the hooks' clock
        # Sides with the same number of processes share those processes.
        self._pacers: dict[int, Pacer] = {}
        self._read_sizes = ReadSizes()
        self._throttlings: list[Throttling] = []
        self._episodes: dict[tuple[str, int], tuple[float, float]] = {}
        self._meters: dict[Lane, Meter] = {}
        for table in self._account.tables.values():
            table.on_throttling = self._throttlings.append
            self._meters |= {lane: Meter(lambda: self._now) for lane in table.lanes if not lane.curve.is_idle}
        self._account.clock.every_minute(0, self._play_load, Phase.METRICS)
        self._catch_up()

    def _play_load(self) -> None:
        clock, first_second = self._account.clock, round(self._account.second)
        for lane, meter in self._meters.items():
            table, spec, side = lane.resource.table, lane.spec, _side(lane)
            if self._account.tables.get(table.name) is not table:
                continue
            call_units, sharers = spec.units_per_request * spec.batch_size, spec.processes * spec.batch_size
            for second in range(first_second, first_second + 60, TICK_SECONDS):
                self._now = clock.start + second
                requests = _requests_in_tick(lane, second)
                if not requests or meter.count(side, call_units, requests / sharers):
                    self._send_load(meter, spec.processes)

    def _send_load(self, meter: Meter, processes: int) -> None:
        for report in meter.take():
            self._send(report, processes, made_at=self._now)

    def _catch_up(self) -> None:
        clock = self._account.clock
        self._account.advance()
        pieces = [piece for throttling in self._throttlings for piece in self._pieces(throttling)]
        self._throttlings.clear()
        for start, share, throttling in sorted(pieces, key=lambda piece: piece[0]):
            self._now = start
            self._count(throttling, share)
            self._send_throttles()
        self._now = clock.now()
        self._send_throttles()
        # Come back before any report is due to arrive.
        is_idle = all(pacer.is_idle for pacer in self._pacers.values())
        slack_seconds = self._transit_seconds + (FIRST_REPORT_SECONDS if is_idle else 0)
        to_next_step = STEP_SECONDS - self._account.second % STEP_SECONDS
        clock.after(min(to_next_step, max(1, slack_seconds)), self._catch_up, Phase.METRICS)

    def _pieces(self, throttling: Throttling) -> Iterator[tuple[float, float, Throttling]]:
        """Yields the start and the share of each piece of `throttling`.

        The cuts are at whole seconds from the episode's first throttle, since that is where the hook's windows end.
        """
        start, end = throttling.start, throttling.start + throttling.seconds
        key = throttling.lane.resource.table.name, throttling.spec.processes
        began, ended = self._episodes.get(key, (0, 0))
        began = began if start <= ended + SEND_EVERY_SECONDS else start
        self._episodes[key] = began, end
        cuts = [began + second for second in range(math.floor(start - began) + 1, math.ceil(end - began))]
        for first, last in pairwise([start, *cuts, end]):
            yield first, (last - first) / throttling.seconds, throttling

    def _count(self, throttling: Throttling, share: float) -> None:
        side, spec = _side(throttling.lane), throttling.spec
        reason = f"{'Index' if side.index_name else 'Table'}{side.direction.title()}{throttling.limit}Exceeded"
        requests = share * throttling.requests / spec.processes
        attempts, units = requests * (1 + spec.retries), spec.units_per_request
        if side.direction == "read":  # the hook knows a read's size only from those that have succeeded
            if any(tally.served_units for tally in reversed(throttling.lane.minutes.values())):
                self._read_sizes.note(side, READ_OPERATION, units)
            units = self._read_sizes.units(side, READ_OPERATION)
        if spec.processes not in self._pacers:
            self._pacers[spec.processes] = Pacer(opening_report=False, now=lambda: self._now)
        self._pacers[spec.processes].count([Throttle(*side, reason, requests, attempts, units)])

    def _send_throttles(self) -> None:
        for processes, pacer in self._pacers.items():
            for report in pacer.take():
                closed_at = max(window["start"] + window["seconds"] for window in report.throttles)
                self._send(report, processes, made_at=min(closed_at, self._now))

    def _send(self, report: Report, processes: int, made_at: float) -> None:
        seconds = made_at + self._transit_seconds - self._account.clock.now()
        self._account.clock.spawn(partial(self._put, report, processes), round(seconds, 3))

    def _put(self, report: Report, processes: int) -> None:
        caller.set("application")
        put_details(self._events, [report.detail(f"{number}-of-{processes}") for number in range(processes)])


def _side(lane: Lane) -> Side:
    return Side(lane.resource.table.name, lane.resource.index, lane.direction)


def _requests_in_tick(lane: Lane, second: int) -> float:
    """The requests that the application makes in the tick that starts at `second`."""
    within_seconds = lane.spec.within_seconds
    if within_seconds == 60:
        return lane.curve.at((second + TICK_SECONDS / 2) / 60) * TICK_SECONDS
    busy_seconds = min(TICK_SECONDS, max(0, within_seconds - second % 60))
    return lane.curve.at(second // 60 + 0.5) * 60 * busy_seconds / within_seconds

"""An application with the client hook attached. The hook's real pacing and reporting run on simulated throttles."""

import math
from collections.abc import Iterator
from functools import partial
from itertools import pairwise

from throttle_guard.client import FIRST_REPORT_SECONDS, SEND_EVERY_SECONDS
from throttle_guard.client.actions import Side
from throttle_guard.client.pacer import Pacer
from throttle_guard.client.reporter import Report, put_reports
from throttle_guard.client.sizes import ReadSizes
from throttle_guard.client.throttles import Throttle
from throttle_guard_sim.cloud.account import caller
from throttle_guard_sim.cloud.clock import Phase
from throttle_guard_sim.cloud.physics import STEP_SECONDS, Throttling
from throttle_guard_sim.cloud.region import Region

READ_OPERATION = "Query"  # a scenario does not say, and any one will do


class Application:
    """Traffic is played in steps, so this follows a step behind. Reports arrive when they would have."""

    def __init__(self, region: Region) -> None:
        self._account, self._events = region.account, region.wire.session().client("events")
        self._transit_seconds = max(0, self._account.aws.hook_seconds - FIRST_REPORT_SECONDS)
        self._now = self._account.clock.now()
        self._pacer = Pacer(opening_report=False, now=lambda: self._now)
        self._read_sizes = ReadSizes()
        self._throttlings: list[Throttling] = []
        self._episodes: dict[str, tuple[float, float]] = {}
        for table in self._account.tables.values():
            table.on_throttling = self._throttlings.append
        self._catch_up()

    def _catch_up(self) -> None:
        clock = self._account.clock
        clock.after(min(STEP_SECONDS, max(1, self._transit_seconds)), self._catch_up, Phase.METRICS)
        self._account.advance()
        pieces = [piece for throttling in self._throttlings for piece in self._pieces(throttling)]
        self._throttlings.clear()
        for start, share, throttling in sorted(pieces, key=lambda piece: piece[0]):
            self._now = start  # the pacer's clock
            self._count(throttling, share)
            self._send()
        self._now = clock.now()
        self._send()

    def _pieces(self, throttling: Throttling) -> Iterator[tuple[float, float, Throttling]]:
        """Yields the start and the share of each piece of `throttling`.

        The cuts are at whole seconds from the episode's first throttle, since that is where the hook's windows end.
        """
        start, end, table = throttling.start, throttling.start + throttling.seconds, throttling.lane.resource.table.name
        began, ended = self._episodes.get(table, (0, 0))
        began = began if start <= ended + SEND_EVERY_SECONDS else start
        self._episodes[table] = began, end
        cuts = [began + second for second in range(math.floor(start - began) + 1, math.ceil(end - began))]
        for first, last in pairwise([start, *cuts, end]):
            yield first, (last - first) / throttling.seconds, throttling

    def _count(self, throttling: Throttling, share: float) -> None:
        resource, direction, spec = throttling.lane.resource, throttling.lane.direction, throttling.spec
        reason = f"{'Index' if resource.index else 'Table'}{direction.title()}{throttling.limit}Exceeded"
        requests = share * throttling.requests
        attempts, units = requests * (1 + spec.retries), spec.units_per_request
        side = Side(resource.table.name, resource.index, direction)
        if direction == "read":  # the hook knows a read's size only from those that have succeeded
            if any(tally.served_units for tally in reversed(throttling.lane.minutes.values())):
                self._read_sizes.note(side, READ_OPERATION, units)
            units = self._read_sizes.units(side, READ_OPERATION)
        self._pacer.count([Throttle(*side, reason, requests, attempts, units)])

    def _send(self) -> None:
        for report in self._pacer.take():
            closed_at = max(window["start"] + window["seconds"] for window in report.throttles)
            seconds = min(closed_at, self._now) + self._transit_seconds - self._account.clock.now()
            self._account.clock.spawn(partial(self._put, report), round(seconds, 3))

    def _put(self, report: Report) -> None:
        caller.set("application")
        put_reports(self._events, "application", [report])

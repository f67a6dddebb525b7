"""The processor time of one visit to a table, by the number of its indexes."""

import gc
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from statistics import fmean
from typing import Any, NamedTuple
from unittest.mock import patch

from throttle_guard.controller import reconcile
from throttle_guard_sim.cloud.account import Json
from throttle_guard_sim.cloud.clock import VirtualClock
from throttle_guard_sim.cloud.wire import Wire
from throttle_guard_sim.scenario import Scenario
from throttle_guard_sim.simulation import Simulation

HISTORY_MINUTES = 180  # so that each visit reads a full window of metrics
SURGE_MINUTES = 20
RECOVERY_MINUTES = 100  # long enough for the restore
SETTINGS: dict[str, Json] = {
    "on-demand": {"maximum": 100},
    "provisioned": {"warm": 2000, "auto_scaling": {"min": 100, "max": 4000}},
}


class Visits(NamedTuple):
    mean_seconds: float
    most_seconds: float  # a visit that makes as many changes as one may


class _Stopwatch:
    """Times each visit, without the simulator's share: its answers, and all that it does while a visit sleeps."""

    def __init__(self) -> None:
        self.seconds: list[float] = []
        self._present: ContextVar[int | None] = ContextVar("visit", default=None)

    def timing(self, visit: Callable[..., Any]) -> Callable[..., Any]:
        def timed(*arguments: Any) -> Any:
            self.seconds.append(0)
            token = self._present.set(len(self.seconds) - 1)
            with self._counting(+1):
                result = visit(*arguments)
            self._present.reset(token)
            return result

        return timed

    def leaving_out(self, simulated: Callable[..., Any]) -> Callable[..., Any]:
        def untimed(*arguments: Any, **keywords: Any) -> Any:
            with self._counting(-1):
                token = self._present.set(None)
                result = simulated(*arguments, **keywords)
                self._present.reset(token)
            return result

        return untimed

    @contextmanager
    def _counting(self, sign: int) -> Iterator[None]:
        visit, started = self._present.get(), time.process_time()
        yield
        if visit is not None:
            self.seconds[visit] += sign * (time.process_time() - started)


def measure(mode: str, indexes: int) -> Visits:
    """Over an incident in which the table and every index are raised and restored, under the profile `full`."""
    stopwatch, surge_ends = _Stopwatch(), HISTORY_MINUTES + SURGE_MINUTES
    traffic = [[HISTORY_MINUTES, 50], [HISTORY_MINUTES, 300], [surge_ends, 300], [surge_ends, 50]]
    table = {
        "name": "orders",
        "mode": mode,
        "write": SETTINGS[mode] | {"traffic": traffic},
        "indexes": [{"name": f"index-{number}", "write": SETTINGS[mode]} for number in range(indexes)],
    }
    scenario = {"minutes": surge_ends + RECOVERY_MINUTES, "config": {"default_profile": "full"}, "tables": [table]}
    with (
        patch.object(reconcile, "_visit", stopwatch.timing(reconcile._visit)),
        patch.object(Wire, "takes_short_cuts", False),  # botocore's work on a request is part of a visit
        patch.object(Wire, "_respond", stopwatch.leaving_out(Wire._respond)),
        patch.object(VirtualClock, "sleep", stopwatch.leaving_out(VirtualClock.sleep)),
    ):
        simulation = Simulation(Scenario.model_validate(scenario)).run(HISTORY_MINUTES)
        before_the_incident = len(stopwatch.seconds)
        gc.freeze()  # or a visit is charged for searching the garbage of the whole benchmark
        assert simulation.run().changes
        gc.unfreeze()
    seconds = stopwatch.seconds[before_the_incident:]
    return Visits(fmean(seconds), max(seconds))

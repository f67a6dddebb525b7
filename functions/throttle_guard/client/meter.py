"""Decides when a process's load has changed enough to be reported. contract/load.md gives the same rule in words."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from throttle_guard.client.actions import Side
from throttle_guard.client.log import warn_once
from throttle_guard.client.reporter import MAX_WINDOWS, Report

# A large change shows in a short window. A small one, or one in a slow process, needs a long window.
WINDOW_SECONDS = (2, 8, 32, 128, 512)
CHANGE_FACTOR = 1.25  # a rate within this factor of the last reported rate is not reported
# Calls that arrive at random pass this test by chance in fewer than one window in a million: e to the power of -14.
EVIDENCE = 14
IDLE_ARRIVALS_PER_SECOND = 0.05  # a slower process counts as having no load
CLUMP_DECAY = 0.98  # applied at the end of each longest window with no report; halves `_clump` in five hours


@dataclass(slots=True)
class _Window:
    units: float = 0
    squares: float = 0  # the sum of the square of each call's units, which is the variance of `units`

    @property
    def call_units(self) -> float:
        """The size of the calls that make up most of the load."""
        return self.squares / self.units if self.units else 0


class _Gauge:
    """One side's windows. They all start afresh when a change is reported."""

    def __init__(self, start: float) -> None:
        self.is_idle = False
        self.rate = self._previous_rate = self._call_units = 0.0  # as last reported
        self._check_seconds = 0  # the length of the window that checks the last report, while that is open
        self._clump = 1.0  # how many calls seem to arrive together
        self._restart(start)

    def _restart(self, start: float) -> None:
        self._start, self._elapsed_seconds = start, 0
        self.closes_at = start + WINDOW_SECONDS[0]
        self.windows = [_Window() for _ in WINDOW_SECONDS]

    def close(self) -> dict[str, float] | None:
        """Close the shortest window, and the longer ones that end with it. Returns the change, if there is one."""
        self._elapsed_seconds += WINDOW_SECONDS[0]
        end = self._start + self._elapsed_seconds
        self.closes_at = end + WINDOW_SECONDS[0]
        shorter = _Window()
        for place, seconds in enumerate(WINDOW_SECONDS):
            window = self.windows[place]
            window.units += shorter.units
            window.squares += shorter.squares
            if self._elapsed_seconds % seconds:
                return None
            # A report comes from a window that stood out, so it tends to overstate the change, and in a sum over many
            # processes that does not even out. The next longer window is a fair sample, and needs no evidence.
            is_check = seconds == self._check_seconds
            if self._shows_a_change(window, seconds, 0 if is_check else EVIDENCE):
                change = self.report(window, seconds, end)
                self._check_seconds = 0 if is_check else WINDOW_SECONDS[min(place + 1, len(WINDOW_SECONDS) - 1)]
                return change
            if is_check:
                self._check_seconds = 0
            shorter, self.windows[place] = window, _Window()
        self._clump = max(1, self._clump * CLUMP_DECAY)
        self.is_idle = not shorter.units and not self.rate
        return None

    def _shows_a_change(self, window: _Window, seconds: float, evidence: float) -> bool:
        # Noise depends on the number of arrivals, so units are counted in arrivals of the typical size.
        arrival_units = self._clump * max(self._call_units, window.call_units)
        if not arrival_units:
            return False
        arrivals, usual = window.units / arrival_units, self.rate * seconds / arrival_units
        fewest, most = usual / CHANGE_FACTOR, max(usual * CHANGE_FACTOR, IDLE_ARRIVALS_PER_SECOND * seconds)
        return not fewest <= arrivals <= most and _evidence(arrivals, most if arrivals > most else fewest) >= evidence

    def report(self, window: _Window, seconds: float, end: float) -> dict[str, float]:
        rate = window.units / seconds if window.units else 0
        # If the check is nearer the rate before the report, the report was noise: assume that calls come in clumps.
        if self._check_seconds and abs(rate - self._previous_rate) < abs(rate - self.rate):
            self._clump *= 2
        is_idle = rate < IDLE_ARRIVALS_PER_SECOND * self._clump * window.call_units
        self._previous_rate = self.rate
        self.rate, self._call_units = (0, 0) if is_idle else (rate, window.call_units)
        self._restart(end)
        return {
            "since": round(end - seconds, 3),
            "units_per_second": round(self.rate, 3),
            "previous_units_per_second": round(self._previous_rate, 3),
        }


def _evidence(count: float, expected: float) -> float:
    """How unlikely `count` is in a Poisson process with the mean `expected`: the log of the likelihood ratio."""
    return (count * math.log(count / expected) if count else 0) - count + expected


class Meter:
    """Counts the units that a process asks for, and makes a report when their rate changes. Not thread-safe.

    Windows close at their own times, however late that is noticed, so a freeze counts as a time without load.
    """

    def __init__(self, now: Callable[[], float] = time.time) -> None:
        self._now = now
        self._gauges: dict[Side, _Gauge] = {}
        self._ready: dict[str, list[dict[str, Any]]] = {}  # by table

    @property
    def is_idle(self) -> bool:
        return not self._gauges and not self._ready

    def count(self, side: Side, units: float, calls: float = 1) -> bool:
        """Count `calls` calls of `units` each, and say whether a report has just become ready."""
        now, gauge = self._now(), self._gauges.get(side)
        is_ready = gauge is not None and gauge.closes_at <= now and self._catch_up(side, gauge, now)
        if gauge is None or gauge.is_idle:
            if len(self._gauges) >= MAX_WINDOWS:
                warn_once(f"is counting the load of {MAX_WINDOWS} tables and indexes and leaves out the rest")
                return is_ready
            gauge = self._gauges[side] = _Gauge(now)
        window = gauge.windows[0]
        window.units += calls * units
        window.squares += calls * units * units
        return is_ready

    def take(self, *, ending: bool = False) -> list[Report]:
        """Return the changes so far, as one report for each table. If the process is `ending`, its load drops to 0."""
        now = self._now()
        for side, gauge in list(self._gauges.items()):
            self._catch_up(side, gauge, now)
        while ending and self._gauges:
            side, gauge = self._gauges.popitem()
            if gauge.rate:
                self._add(side, gauge.report(_Window(), 0, now))
        ready, self._ready = self._ready, {}
        return [Report(table, throttles=[], load=changes) for table, changes in ready.items()]

    def _catch_up(self, side: Side, gauge: _Gauge, now: float) -> bool:
        has_changed = False
        while gauge.closes_at <= now and not gauge.is_idle:
            if change := gauge.close():
                self._add(side, change)
                has_changed = True
        if gauge.is_idle:
            del self._gauges[side]
        return has_changed

    def _add(self, side: Side, change: dict[str, float]) -> None:
        self._ready.setdefault(side.table, []).append({"index": side.index_name, "direction": side.direction, **change})

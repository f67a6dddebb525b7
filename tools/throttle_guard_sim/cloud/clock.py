"""Virtual time. Tasks take turns, so they interleave as concurrent ones would, and every run repeats exactly."""

import heapq
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from enum import IntEnum
from itertools import count

from greenlet import getcurrent, greenlet


class Phase(IntEnum):
    """The order of what happens at one instant."""

    EFFECT = 0
    METRICS = 1
    TASK = 2


class _Task(greenlet):
    pass


class VirtualClock:
    def __init__(self, start: float) -> None:
        self.start = self._now = start
        self._queue: list[tuple[float, Phase, int, Callable[[], object]]] = []
        self._order = count()
        self.while_running: Callable[[], AbstractContextManager[object]] = nullcontext

    def now(self) -> float:
        return self._now

    def after(self, seconds: float, action: Callable[[], object], phase: Phase = Phase.EFFECT) -> None:
        heapq.heappush(self._queue, (self._now + max(0, seconds), phase, next(self._order), action))

    def every_minute(self, first_seconds: float, action: Callable[[], object], phase: Phase) -> None:
        def tick() -> None:
            self.after(60, tick, phase)
            action()

        self.after(first_seconds, tick, phase)

    def spawn(self, task: Callable[[], object], seconds: float = 0) -> None:
        """Start something that may sleep. What it raises comes out of `run_until`."""
        self.after(seconds, lambda: _Task(task).switch(), Phase.TASK)

    def sleep(self, seconds: float) -> None:
        """In a task, lets the others run. Anywhere else, runs the simulation."""
        task = getcurrent()
        if isinstance(task, _Task) and task.parent is not None:
            self.after(seconds, task.switch, Phase.TASK)
            task.parent.switch()
        else:
            self.run_until(self._now + seconds)

    def run_until(self, moment: float) -> None:
        with self.while_running():
            while self._queue and self._queue[0][0] <= moment:
                self._now, _, _, action = heapq.heappop(self._queue)
                action()
        self._now = max(self._now, moment)

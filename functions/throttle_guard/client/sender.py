"""Takes reports off the request path, with a thread that lives only while there is something to count."""

import os
import threading
from multiprocessing.util import Finalize

from throttle_guard.client.bus import Bus
from throttle_guard.client.load import Load
from throttle_guard.client.log import warn_once
from throttle_guard.client.meter import Meter
from throttle_guard.client.pacer import Pacer
from throttle_guard.client.throttles import Throttle

# The thread polls because a long timed wait may not count the time for which the process was frozen.
POLL_SECONDS = 0.1
# Short, so that a hanging bus cannot use up a function's timeout, which is 3 seconds by default.
LAMBDA_WAIT_SECONDS = 0.25
EXIT_WAIT_SECONDS = 2


class Sender:
    """Counts on the application's threads, and sends on a thread of its own. A forked child needs a new Sender."""

    def __init__(self, bus: Bus) -> None:
        self.pid = os.getpid()
        self.bus = bus
        # Lambda freezes every thread when the handler returns, perhaps for good. So the first throttle is reported
        # at once, and an attempt that makes a report ready gives it a moment to leave.
        self._may_freeze = "AWS_LAMBDA_FUNCTION_NAME" in os.environ
        self._pacer = Pacer(opening_report=self._may_freeze)
        self._meter = Meter()
        self._lock = threading.Lock()
        self._changed = threading.Condition(self._lock)
        self._running = False
        self._exiting = False
        self._rounds_begun = 0
        self._rounds_done = 0

    def count(self, throttles: list[Throttle], load: Load) -> bool:
        """Count one attempt, and say whether the caller should now `wait_for_report`."""
        with self._lock:  # the lock behind `_changed`, which is quicker to take directly
            is_ready = bool(throttles) and self._pacer.count(throttles)
            for side, units in load.items():
                is_ready |= self._meter.count(side, units)
            if not self._running:
                self._start()
        return is_ready and self._may_freeze

    def wait_for_report(self) -> None:
        with self._changed:
            self._await_round(LAMBDA_WAIT_SECONDS)

    def _start(self) -> None:
        threading.Thread(target=self._run, name="throttle-guard", daemon=True).start()
        self._running = True
        # Unlike atexit, this also runs when a multiprocessing worker ends, and never in a forked copy.
        self._at_exit = Finalize(None, self._flush_at_exit, exitpriority=0)

    def _flush_at_exit(self) -> None:
        with self._changed:
            self._exiting = True
            if self._running:
                self._await_round(EXIT_WAIT_SECONDS)

    def _await_round(self, timeout_seconds: float) -> None:
        wanted = self._rounds_begun + 1
        self._changed.notify_all()
        self._changed.wait_for(lambda: self._rounds_done >= wanted or not self._running, timeout_seconds)

    def _run(self) -> None:
        while True:
            with self._changed:
                self._rounds_begun += 1
                reports = self._pacer.take(everything=self._exiting) + self._meter.take(ending=self._exiting)
            try:
                self.bus.send(reports)
            except Exception as error:
                warn_once(f"could not send a report ({type(error).__name__})", error)
            with self._changed:
                self._rounds_done += 1
                self._changed.notify_all()
                if self._pacer.is_idle and self._meter.is_idle:
                    self._running = False
                    self._at_exit.cancel()
                    return
                if not reports:
                    self._changed.wait(POLL_SECONDS)

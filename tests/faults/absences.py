"""Guards that are paused, or down, for a while."""

from functools import partial

from tests import scenarios
from throttle_guard.controller import operator


class Absences:
    def __init__(self, simulation, absences):
        self._simulation, self._absences = simulation, absences
        self._are_timers_running = True
        for each in absences:
            if each.kind == "paused":
                simulation.clock.spawn(partial(self._pause, each), 60 * each.start)
            else:
                simulation.clock.after(60 * each.start, self._start_and_stop)
                simulation.clock.after(60 * each.end, self._start_and_stop)

    def _pause(self, absence):
        operator.pause(scenarios.context_of(self._simulation, absence.region), None, 60 * absence.minutes)

    def set_timers(self, are_running):
        self._are_timers_running = are_running
        self._start_and_stop()

    def _start_and_stop(self):
        for region, guard in self._simulation.guards.items():
            guard.is_running = self._are_timers_running and not self.has_lasted(region, "down", minutes=0)

    def has_lasted(self, region, kind, minutes):
        """Whether that Region's guard is away in this manner now, and has been for so long."""
        now = self._simulation.account.second / 60
        return any(
            (each.region, each.kind) == (region, kind) and each.start + minutes <= now < each.end
            for each in self._absences
        )

"""Plays a drawn day without the guard, always on demand, and with the guard."""

from dataclasses import dataclass

from tests.days.days import Day
from throttle_guard_sim.scenario import Scenario
from throttle_guard_sim.simulation import Controller, Simulation


@dataclass(frozen=True)
class Outcome:
    """A day, and its results in the form of `simulate --json`."""

    day: Day
    alone: dict
    on_demand: dict
    guarded: dict

    @property
    def changes(self):
        return self.guarded["changes"]

    @property
    def pages(self):
        return sum(message["severity"] == "page" for message in self.guarded["notifications"])

    @property
    def has_switched(self):
        return any(change["setting"] == "mode" for change in self.changes)

    def times_told(self, event):
        return sum(message["event"] == event for message in self.guarded["notifications"])


def play(day, controller):
    scenario = Scenario.model_validate(day.scenario)
    controllers = Controller.NONE, Controller.ON_DEMAND, controller
    return Outcome(day, *(Simulation(scenario, each).run().result() for each in controllers))

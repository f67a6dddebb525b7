"""Plays a drawn table without and with the guard."""

from dataclasses import dataclass

from tests.survey.tables import BUDGET_HOURS, Table
from throttle_guard_sim.scenario import Scenario
from throttle_guard_sim.simulation import Controller, Simulation

LOST_MINUTES_PER_WAVE = 7  # late metrics and a slow change, with time for a second raise


@dataclass(frozen=True)
class Outcome:
    """A table, and its results without and with the guard, in the form of `simulate --json`."""

    table: Table
    alone: dict
    guarded: dict

    @property
    def extra_usd(self):
        return self.guarded["cost_usd"] - self.alone["cost_usd"]

    @property
    def daily_budget_usd(self):
        return BUDGET_HOURS * self.table.hourly_budget_usd

    @property
    def lost_minutes(self):
        """The throttled units, in minutes of the peak."""
        return self.guarded["throttled_units"] / self.table.peak / 60

    @property
    def was_served(self):
        return self.lost_minutes <= LOST_MINUTES_PER_WAVE * len(self.table.waves.starts)

    @property
    def pages(self):
        return sum(message["severity"] == "page" for message in self.guarded["notifications"])

    @property
    def has_switched(self):
        return any(change["setting"] == "mode" for change in self.guarded["changes"])


def play(table, controller):
    scenario = Scenario.model_validate(table.scenario)
    alone, guarded = (Simulation(scenario, each).run().result() for each in (Controller.NONE, controller))
    return Outcome(table, alone, guarded)

"""Plays a drawn table without and with the guard."""

from dataclasses import dataclass

from tests.scenarios import extra_usd
from tests.survey.tables import BUDGET_HOURS, Table
from throttle_guard_sim.scenario import Scenario
from throttle_guard_sim.simulation import Controller, Simulation

LOST_MINUTES_PER_WAVE = 7  # late metrics and a slow change, with time for a second raise
LONGEST_STAY_HOURS = 28  # on demand: a day, and time for the way back


@dataclass(frozen=True)
class Outcome:
    """A table, and its results without and with the guard, in the form of `simulate --json`."""

    table: Table
    alone: dict
    guarded: dict
    last_drift: list  # once a table that was switched has had time to return

    @property
    def extra_usd(self):
        """On whichever bill that is more."""
        return extra_usd(self.guarded, self.alone)

    @property
    def extra_usd_by_the_second(self):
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
        return _has_switched(self.guarded)


def play(table, controller):
    scenario = Scenario.model_validate(table.scenario)
    alone, simulation = Simulation(scenario, Controller.NONE).run().result(), Simulation(scenario, controller).run()
    guarded = simulation.result()
    if _has_switched(guarded):
        _wait_for_the_way_back(simulation)
    return Outcome(table, alone, guarded, simulation.result()["drift"])


def _has_switched(result):
    return any(change["setting"] == "mode" for change in result["changes"])


def _wait_for_the_way_back(simulation):
    """The usual load goes on. Most of the timer's ticks are lost, which saves time and must not matter."""
    deadline = simulation.now() + LONGEST_STAY_HOURS * 3600
    while simulation.owner.drift() and simulation.now() < deadline:
        simulation.guard.is_running = False
        simulation.sleep(8 * 60)  # any longer, and the guard would take its timer for broken
        simulation.guard.is_running = True
        simulation.sleep(60)

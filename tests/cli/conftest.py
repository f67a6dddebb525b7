import shlex
import tomllib

import pytest
from typer.testing import CliRunner

from throttle_guard_cli.app import app
from throttle_guard_cli.connection import World
from throttle_guard_sim.scenario import Scenario
from throttle_guard_sim.simulation import Controller, Simulation


@pytest.fixture
def simulation():
    """`simulation(toml)` sets a scenario up, with the guard deployed unless `controller` is "none"."""

    def build(toml, controller="guard"):
        return Simulation(Scenario.model_validate(tomllib.loads(toml)), Controller(controller))

    return build


@pytest.fixture
def cli(tmp_path, monkeypatch):
    """`cli(simulation, "status --json")` runs a command against simulated AWS, in an empty folder.

    With `answer`, there is a terminal and that is typed on it. With no simulation, the environment decides.
    A `World` can take the simulation's place.
    """
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "200")

    def run(simulation, command, answer=None):
        monkeypatch.setattr("throttle_guard_cli.confirmation.has_terminal", lambda: answer is not None)
        world = simulation
        if isinstance(simulation, Simulation):
            world = World(lambda *_: simulation.region.wire.session(), simulation)
        return CliRunner().invoke(app, shlex.split(command), input=answer, obj=world, catch_exceptions=False)

    return run

import tomllib

import pytest

from throttle_guard_sim.scenario import Scenario
from throttle_guard_sim.simulation import Controller, Simulation


@pytest.fixture
def orders():
    """`orders(mode, toml, **assumptions)` sets up a table of that name, with no guard. `toml` goes on from there."""

    def build(mode, toml="", controller="none", **aws):
        data = tomllib.loads(f'minutes = 60\n[[tables]]\nname = "orders"\nmode = "{mode}"\n{toml}')
        return Simulation(Scenario.model_validate(data | {"aws": aws}), Controller(controller))

    return build

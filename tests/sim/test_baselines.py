"""The guard's rivals, against figures from a separate model of the same physics."""

from pathlib import Path

import pytest

from throttle_guard_sim.scenario import load_scenario
from throttle_guard_sim.simulation import Controller, Simulation

SCENARIOS = Path(__file__).parents[2] / "bench" / "scenarios"
REFERENCE = {  # per cent throttled, and whole dollars
    "hourly-job": {"none": (67.22, 8), "proportional": (5.83, 327), "on-demand": (0, 42)},
    "ramp-12x": {"none": (5.16, 5), "proportional": (2.17, 21), "on-demand": (0, 9)},
    "step-10x": {"none": (15.48, 7), "proportional": (2.58, 42), "on-demand": (0, 17)},
    "step-retries": {"none": (30.08, 4), "proportional": (4.91, 41), "on-demand": (0, 10)},
}


@pytest.mark.parametrize("controller", ["none", "proportional", "on-demand"])
@pytest.mark.parametrize("name", REFERENCE)
def test_a_baseline_is_within_a_tenth_of_the_reference(name, controller):
    result = Simulation(load_scenario(SCENARIOS / f"{name}.toml"), Controller(controller)).run().result()
    percent, usd = REFERENCE[name][controller]
    assert 100 * result["throttled_units"] / result["requested_units"] == pytest.approx(percent, rel=0.1)
    assert result["cost_usd"] == pytest.approx(usd, rel=0.1, abs=0.5)


def test_proportional_adds_the_throttle_rate_to_the_capacity(orders):
    toml = "write = { capacity = 100, traffic = [[0, 300]] }"
    simulation = orders("provisioned", toml, "proportional", burst_credit_seconds=0).run(3.5)
    assert simulation.account.resource("orders", None).lanes["write"].capacities[1:] == [(210, 130 + 140)]

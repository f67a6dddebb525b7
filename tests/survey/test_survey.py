"""Plays ordinary tables, drawn by seed, and judges the guard by the rules. `make soak` sets RUNS; SEED=n plays one."""

import os
from concurrent.futures import ProcessPoolExecutor

import pytest

from tests.survey.rules import Outcome, broken_rules
from tests.survey.tables import draw_table, scenario_file
from throttle_guard_sim.scenario import Scenario, load_scenario
from throttle_guard_sim.simulation import Controller, Simulation

FEW_SEEDS = [int(os.environ["SEED"])] if "SEED" in os.environ else range(6)
RUNS_PER_SEED = 4  # the soak plays one table here for so many runs of the fault simulation
LEAST_PASSING_PERCENT = 99  # a rule of thumb can be unfair to a rare table
HELP = (
    "Play one with: SEED=n .venv/bin/pytest tests/survey\n"
    "Print its scenario file with: .venv/bin/python -m tests.survey.tables n"
)


def rules_broken_on(seed, controller):
    table = draw_table(seed)
    scenario = Scenario.model_validate(table.scenario)
    alone, guarded = (Simulation(scenario, each).run().result() for each in (Controller.NONE, controller))
    return broken_rules(Outcome(table, alone, guarded))


@pytest.mark.parametrize("controller", [Controller.GUARD, Controller.GUARD_HOOK])
@pytest.mark.parametrize("seed", FEW_SEEDS)
def test_the_guard_keeps_to_every_rule(seed, controller):
    assert rules_broken_on(seed, controller) == [], HELP


@pytest.mark.skipif("RUNS" not in os.environ, reason="part of `make soak`")
def test_the_guard_keeps_to_every_rule_on_nearly_every_table():
    seeds = range(max(1, int(os.environ["RUNS"]) // RUNS_PER_SEED))
    controllers = [Controller.GUARD_HOOK if seed % 4 == 3 else Controller.GUARD for seed in seeds]
    with ProcessPoolExecutor() as pool:
        plays = [pool.submit(rules_broken_on, *play) for play in zip(seeds, controllers, strict=True)]
    failures = []
    for seed, controller, play in zip(seeds, controllers, plays, strict=True):
        assert not play.exception(), f"Seed {seed} does not play with {controller}: {play.exception()!r}\n{HELP}"
        if broken := play.result():
            failures.append(f"Seed {seed} with {controller} breaks {', '.join(broken)}")
    passed = len(seeds) - len(failures)
    print(f"{passed} of {len(seeds)} tables keep to every rule.", *failures, HELP, sep="\n")
    assert 100 * passed >= LEAST_PASSING_PERCENT * len(seeds)


def test_a_printed_scenario_file_is_the_scenario_that_is_played(tmp_path):
    path = tmp_path / "drawn.toml"
    for seed in range(100):
        path.write_text(scenario_file(seed))
        assert load_scenario(path) == Scenario.model_validate(draw_table(seed).scenario)

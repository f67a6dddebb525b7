"""Runs the judges that draw a scenario by seed: `tests/survey` and `tests/days`.

`make test` plays a few seeds, and `make soak` sets RUNS to play many. SEED=n plays one.
"""

import argparse
import os
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass

import pytest
import tomli_w

from throttle_guard_sim.scenario import Scenario, load_scenario
from throttle_guard_sim.simulation import Controller

LEAST_PASSING_PERCENT = 99  # a rule of thumb can be unfair to a rare scenario

only_in_the_soak = pytest.mark.skipif("RUNS" not in os.environ, reason="part of `make soak`")
with_and_without_the_hook = pytest.mark.parametrize("controller", [Controller.GUARD, Controller.GUARD_HOOK])


def with_a_few_seeds(count):
    return pytest.mark.parametrize("seed", [int(os.environ["SEED"])] if "SEED" in os.environ else range(count))


def scenario_file(drawn):
    return tomli_w.dumps(drawn.scenario)


def print_scenario_file(draw):
    """The command line of a module that draws."""
    parser = argparse.ArgumentParser(description="Print the scenario file of one seed.")
    parser.add_argument("seed", type=int)
    print(scenario_file(draw(parser.parse_args().seed)), end="")


@dataclass(frozen=True)
class Judge:
    draw: Callable  # takes a seed, and returns something with a `scenario`
    play: Callable  # takes what was drawn and a controller, and returns an outcome
    rules: tuple[Callable, ...]  # each is true of an outcome in which the guard kept to it

    @property
    def help(self):
        module = self.draw.__module__
        return (
            f"Play one with: SEED=n .venv/bin/pytest {module.rpartition('.')[0].replace('.', '/')}\n"
            f"Print its scenario file with: .venv/bin/python -m {module} n"
        )

    def rules_broken_on(self, seed, controller):
        outcome = self.play(self.draw(seed), controller)
        return [rule.__name__ for rule in self.rules if not rule(outcome)]

    def check_nearly_every_seed(self, runs_per_seed):
        """Plays one seed for so many runs of the fault simulation, and every fourth with the hook."""
        seeds = range(max(1, int(os.environ["RUNS"]) // runs_per_seed))
        controllers = [Controller.GUARD_HOOK if seed % 4 == 3 else Controller.GUARD for seed in seeds]
        with ProcessPoolExecutor() as pool:
            plays = [pool.submit(self.rules_broken_on, *play) for play in zip(seeds, controllers, strict=True)]
        failures = []
        for seed, controller, play in zip(seeds, controllers, plays, strict=True):
            assert not play.exception(), (
                f"Seed {seed} does not play with {controller}: {play.exception()!r}\n{self.help}"
            )
            if broken := play.result():
                failures.append(f"Seed {seed} with {controller} breaks {', '.join(broken)}")
        passed = len(seeds) - len(failures)
        print(f"{passed} of {len(seeds)} seeds keep to every rule.", *failures, self.help, sep="\n")
        assert 100 * passed >= LEAST_PASSING_PERCENT * len(seeds)

    def check_printed_files(self, folder):
        path = folder / "drawn.toml"
        for drawn in map(self.draw, range(100)):
            path.write_text(scenario_file(drawn))
            assert load_scenario(path) == Scenario.model_validate(drawn.scenario)

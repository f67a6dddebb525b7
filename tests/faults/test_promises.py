"""Seeded fault simulation. `make soak` sets RUNS; SEED=n repeats one run."""

import os

import pytest
from hypothesis import HealthCheck, Phase, given, seed, settings

from tests.faults.cases import cases
from tests.faults.promises import Trial

FIRST = int(os.environ.get("FIRST_SEED", "0"))
SEEDS = [int(os.environ["SEED"])] if "SEED" in os.environ else range(FIRST, FIRST + int(os.environ.get("RUNS", "60")))


def case_of(number):
    drawn = []

    # Hypothesis starts with its simplest example, and then with short ones. A later one is a fair draw.
    @seed(number)
    @settings(max_examples=12, database=None, deadline=None, phases=[Phase.generate], suppress_health_check=HealthCheck)
    @given(cases())
    def draw(case):
        drawn.append(case)

    draw()
    return drawn[-1]


@pytest.mark.parametrize("number", SEEDS)
def test_the_promises_hold(number):
    case = case_of(number)
    print(f"Repeat this run with: SEED={number} .venv/bin/pytest {os.path.relpath(__file__)}\n{case}")
    assert not Trial(case).run().broken

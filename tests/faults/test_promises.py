"""Seeded fault simulation. SEED=n repeats one run.

`make soak` sets RUNS. test_alerts.py holds that many cases to the promises, so this repeats a tenth with no pager.
"""

import os
from random import Random

import pytest
from hypothesis import given, settings

from tests.faults.cases import cases
from tests.faults.trial import Trial

SEEDS = [int(os.environ["SEED"])] if "SEED" in os.environ else range(int(os.environ.get("RUNS", "600")) // 10)


def case_of(number, strategy=None):
    """Hypothesis draws from these bytes. Its own seeds would not repeat once the source code had changed."""
    drawn, random = [], Random(number)

    @settings(database=None, deadline=None)
    @given(cases() if strategy is None else strategy)
    def draw(case):
        drawn.append(case)

    while not drawn:
        draw.hypothesis.fuzz_one_input(random.randbytes(4096))
    return drawn[0]


@pytest.mark.parametrize("number", SEEDS)
def test_the_promises_hold(number):
    case = case_of(number)
    print(f"Repeat this run with: SEED={number} .venv/bin/pytest {os.path.relpath(__file__)}\n{case}")
    assert not Trial(case).run().broken

"""Kills the function before and after every call of each remedy, and of its restore.

`make soak` tries them all. Otherwise only the calls that change something are tried.
"""

import os
from functools import cache

import pytest

from tests.faults.cases import Case
from tests.faults.injection import CHANGES
from tests.faults.trial import Trial
from tests.scenarios import on_demand, provisioned, surge
from throttle_guard_sim.deployment import running

LOAD = surge(50, 600, start=1, end=12)
SCALED = {"capacity": 100, "auto_scaling": {"min": 100, "max": 200}}
INDEXED = {"indexes": [{"name": "by-status", "write": {"capacity": 900}}]}
REMEDIES = {
    "raise-maximum": on_demand(profile="eager", maximum=100, traffic=LOAD),
    "raise-capacity": provisioned(capacity=100, traffic=LOAD),
    "raise-bounds": provisioned(**SCALED, traffic=LOAD),
    "prewarm": on_demand(profile="eager", traffic=surge(500, 9000, start=1, end=20)),
    "switch-mode": provisioned(profile="eager", **SCALED, within_seconds=5, traffic=surge(2, 50, 1, 20)) | INDEXED,
    "request-quota": on_demand(profile="eager", warm=40_000, traffic=surge(500, 50_000, start=1, end=12)),
    "find-hot-keys": on_demand(profile="eager", hot_key_share=1, traffic=surge(50, 1500, start=1, end=12)),
}
SETTINGS = {
    "config": {"profiles": {"eager": {"extends": "full", "switches_per_day": 4}}},
    "aws": {"burst_credit_seconds": 0},
}


def trial_of(remedy, on_call):
    trial, calls = Trial(Case({"tables": [REMEDIES[remedy]]} | SETTINGS)), []

    def intercept(answer, call):
        if not running.get():
            return answer(call)
        calls.append((running.get(), call.operation))
        return on_call(len(calls) - 1, trial.guards[trial.account.region].injector, answer, call)

    trial.simulation.region.wire.interceptors.append(intercept)
    return trial.run(), calls


@cache
def undisturbed(remedy):
    """What the guard changes, and the places of all the calls in the invocations that change it."""
    trial, calls = trial_of(remedy, lambda place, injector, answer, call: answer(call))
    changing = [place for place, (_, operation) in enumerate(calls) if operation in CHANGES]
    invocations = [calls[place][0] for place in changing]
    every = [place for place, (invocation, _) in enumerate(calls) if any(invocation is each for each in invocations)]
    return {change.setting for change in trial.simulation.changes}, every if "RUNS" in os.environ else changing


@pytest.mark.parametrize("death", ["death_before", "death_after"])
@pytest.mark.parametrize("remedy", REMEDIES)
def test_the_promises_hold_whichever_call_is_the_last(remedy, death, record_property):
    settings, places = undisturbed(remedy)
    record_property("deaths", len(places))
    assert places
    for last in places:

        def on_call(place, injector, answer, call, last=last):
            return getattr(injector, death)(answer, call) if place == last else answer(call)

        print(f"Dying at call {last}")
        trial, _ = trial_of(remedy, on_call)
        assert settings <= {change.setting for change in trial.simulation.changes}

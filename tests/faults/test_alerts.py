"""The fault simulation with a pager: every alert that opens is resolved once its cause is over, and stays so.

`make soak` sets RUNS; SEED=n repeats one run.
"""

import json
import os
from dataclasses import replace

import pytest

from tests.faults.test_promises import case_of
from tests.faults.trial import Trial
from tests.pagers import pager_of, short

SEEDS = [int(os.environ["SEED"])] if "SEED" in os.environ else range(int(os.environ.get("RUNS", "12")))
LAST_MINUTES = 45  # the longest wait for a visit, ten clear minutes and the metrics' lag, with room to spare
PEAKS_MINUTES = 120  # every known peak is over by then


def has_a_raised_target(trial, table):
    """A scaling target outlives its table or index, and keeps the guard's bounds even if that has a successor."""
    made = {(change.index, change.setting, change.new) for change in trial.simulation.changes if change.table == table}
    first = {
        (change.index, change.setting): change.old
        for change in reversed(trial.simulation.changes)
        if change.table == table
    }
    return any(
        (index, setting, units) in made and units != first[index, setting]
        for (name, index, direction), target in trial.simulation.region.scaling.targets.items()
        for setting, units in ((f"{direction}.min", target.min), (f"{direction}.max", target.max))
        if name == table
    )


def lasts(trial, name):
    """With no traffic and no fault, the only cause is something that the simulator shows to be left behind."""
    table, kind, *_ = f"{short(name)}/".split("/")
    if kind == "left-by-deletion" and has_a_raised_target(trial, table):
        return True
    has_drift = any(change.table == table for change in trial.owner.drift())
    return has_drift and kind in ("left", "left-by-deletion", "budget-ended")


@pytest.mark.parametrize("number", SEEDS)
def test_every_alert_is_resolved_once_its_cause_is_over(number):
    case = case_of(number)
    config = case.scenario["config"] | {"notify": {"pager": True}}
    trial = Trial(replace(case, scenario=case.scenario | {"config": config})).run()
    paged = {notice["table"] for notice in trial.notices() if notice["severity"] == "page"}
    for _ in range(LAST_MINUTES + (PEAKS_MINUTES if config["peaks"] else 0)):
        if all(lasts(trial, name) for _, name in pager_of(trial.simulation).open):
            break
        trial.simulation.sleep(60)
    trial.simulation.sleep(3 * 60)  # for a trigger that was still to be sent
    pager, sent = pager_of(trial.simulation), trial.simulation.guard.pager
    alerted = {each.attributes.get("table") for each in sent}

    print("Alerts:", *map(short, pager.opened))
    assert pager.dropped == []
    assert [name for _, name in pager.open if not lasts(trial, name)] == []
    assert len(pager.opened) == len({*pager.opened}), "a trigger came after its resolve"
    assert {json.loads(each.body)["AlarmName"] for each in sent} == {*pager.opened}, "a resolve had no trigger"
    # A function that dies after a page's message may not have saved its alert. The next opens it if the cause lasts.
    assert paged <= alerted or case.faults

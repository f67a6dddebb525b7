"""The fault simulation of global tables. `make soak` sets RUNS, of which this plays a tenth; SEED=n repeats one run."""

import os

import pytest

from tests.faults.cases import Absence, Case
from tests.faults.global_cases import FIRST, NAME, SECOND, THIRD, global_cases
from tests.faults.test_promises import case_of
from tests.faults.trial import Trial
from tests.scenarios import changes, lane, minutes_of, on_demand, pages, provisioned, surge, text

SEEDS = [int(os.environ["SEED"])] if "SEED" in os.environ else range(int(os.environ.get("RUNS", "60")) // 10)
MAXIMUM, MOST = 500, 1000
LOAD = surge(100, 1800, start=22, end=40)
CAPPED = on_demand(NAME, maximum=MAXIMUM, traffic=LOAD)
SCALED = provisioned(NAME, auto_scaling={"min": 200, "max": MOST}, warm=8000, traffic=LOAD)


@pytest.mark.parametrize("number", SEEDS)
def test_the_promises_hold(number):
    case = case_of(number, global_cases())
    print(f"Repeat this run with: SEED={number} .venv/bin/pytest {os.path.relpath(__file__)} -k promises_hold\n{case}")
    assert not Trial(case).run().broken


def played(table, *, homes=(FIRST, FIRST), absence=None, unreachable=(), change=None):
    """Two Regions, each with a guard. It fails if a promise is broken."""
    regions = {
        region: {"config": {"tag_profiles": ["reversible"], "global_tables": {"home_region": home}}}
        for region, home in zip((FIRST, SECOND), homes, strict=True)
    }
    regions[SECOND]["unreachable"] = unreachable
    scenario = {
        "tables": [table | {"replicas": [SECOND]}],
        "regions": regions,
        "aws": {"burst_credit_seconds": 0, "call_seconds": 0.02},
        "changes": [{"minute": 30, "table": NAME, **change}] if change else [],
    }
    return Trial(Case(scenario, absences=(absence,) if absence else ())).run().simulation


def values(simulation, setting, region=FIRST):
    return [new for _, new in changes(simulation, setting, region)]


def test_of_two_homes_one_raises_and_restores():
    run = played(CAPPED | {"regions": {SECOND: {"write": {"traffic": LOAD}}}}, homes=(FIRST, SECOND))

    [made] = [made for region in (FIRST, SECOND) if (made := values(run, "write.maximum", region))]
    assert made[0] > made[-1] == MAXIMUM
    assert run.owner.drift() == []


def test_two_working_guards_raise_writes_past_the_owners_maximum():
    run = played(SCALED)

    assert min(max(values(run, "write.min", region)) for region in (FIRST, SECOND)) > MOST
    assert run.owner.drift() == []


@pytest.mark.parametrize("kind", ["paused", "down"])
def test_writes_stop_at_what_a_peer_can_follow_while_its_guard_is_away(kind):
    run = played(SCALED, absence=Absence(SECOND, kind, start=1, minutes=60))

    assert max(values(run, "write.min")) == MOST
    assert [minute for minute, *_ in changes(run, region=SECOND) if minute <= 61] == []
    assert run.owner.drift() == []


@pytest.mark.parametrize("kind", ["paused", "down"])
def test_nobody_takes_over_from_a_home_that_is_away(kind):
    run = played(CAPPED, homes=(SECOND, SECOND), absence=Absence(SECOND, kind, start=1, minutes=60))

    assert run.result()["changes"] == []
    assert pages(run)


def test_a_raised_maximum_stays_and_pages_while_a_region_is_unreachable():
    run = played(CAPPED, unreachable=[[30, 100]])

    [(raised_at, _), (restored_at, restored)] = changes(run, "write.maximum")
    assert (raised_at < 30, restored_at >= 100, restored) == (True, True, MAXIMUM)
    assert any(30 < minute < 45 for minute in minutes_of(pages(run)))


def test_the_owner_hears_of_raised_bounds_that_a_new_replica_has_copied():
    run = played(SCALED, change={"setting": "add-replica", "to": THIRD})

    assert {change.region for change in run.owner.drift()} == {THIRD}
    assert THIRD in text(run, event="left") + text(run, region=SECOND, event="left")


def test_a_maximum_that_a_new_replica_has_copied_is_restored_there_too():
    run = played(CAPPED, change={"setting": "add-replica", "to": THIRD})

    assert max(units for _, units in lane(run, region=THIRD).maximums) > lane(run, region=THIRD).maximum == MAXIMUM


@pytest.mark.parametrize(("table", "setting"), [(CAPPED, "write.maximum"), (SCALED, "write.min")])
def test_a_raise_is_given_back_after_the_peer_is_removed(table, setting):
    run = played(table, change={"setting": "remove-replica", "to": SECOND})

    assert changes(run, setting)[0][0] < 30
    assert run.owner.drift() == []


def test_the_owner_hears_of_a_maximum_that_outlives_the_homes_replica():
    run = played(CAPPED, change={"region": SECOND, "setting": "remove-replica", "to": FIRST})

    [left] = run.owner.drift()
    assert left.region == SECOND
    assert f"{left.new:,}" in text(run, severity="page")

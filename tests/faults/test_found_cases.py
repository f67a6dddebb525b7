"""Cases in which the fault simulation once found a broken promise. They are written out, since its draw changes."""

from tests.faults.cases import Case, Fault, Meddling
from tests.faults.trial import Trial
from tests.scenarios import lane


def test_no_capacity_is_left_untold_behind_a_minimum_that_was_raised_twice():
    """The writes never scale in. Their minimums go back while the raised capacity is still landing, and rise again."""
    capped_reads = {
        "maximum": 500,
        "traffic": [
            [0, 250],
            [2, 250],
            [2, 750],
            [9, 750],
            [9, 250],
            [20, 250],
            [20, 750],
            [23, 750],
            [23, 250],
            [45, 250],
            [45, 0],
        ],
    }
    off = {
        "name": "table-0",
        "mode": "on-demand",
        "tags": {"throttle-guard": "off"},
        "read": capped_reads,
        "write": {"maximum": 60, "batch_size": 4, "traffic": [[0, 30], [4, 30], [6, 750], [125, 750], [125, 0]]},
        "indexes": [{"name": "by-status", "read": capped_reads, "write": {"maximum": 60}}],
    }
    observed = {
        "name": "table-1",
        "mode": "on-demand",
        "tags": {"throttle-guard": "observe"},
        "read": {"maximum": 200, "traffic": [[0, 100], [5, 100], [7, 2500], [125, 2500], [125, 0]]},
    }
    reads = {
        "capacity": 500,
        "warm": 6000,
        "auto_scaling": {"min": 250, "max": 15_000},
        "retries": 2,
        "traffic": [
            [0, 250],
            [5, 250],
            [5, 6250],
            [18, 6250],
            [18, 250],
            [29, 250],
            [29, 6250],
            [32, 6250],
            [32, 250],
            [45, 250],
            [45, 0],
        ],
    }
    writes = {"capacity": 500, "warm": 6000, "auto_scaling": {"min": 250, "max": 15_000, "scale_in": False}}
    wide_writes = {"capacity": 1000, "warm": 6000, "auto_scaling": {"min": 500, "max": 30_000, "scale_in": False}}
    surge = [[0, 250], [8, 250], [8, 6250], [11, 6250], [11, 250], [45, 250], [45, 0]]
    raised = {
        "name": "table-2",
        "mode": "provisioned",
        "tags": {"throttle-guard": "eager"},
        "read": reads,
        "write": writes | {"retries": 2, "batch_size": 25, "traffic": surge},
        "indexes": [
            {"name": "by-status", "read": reads, "write": writes},
            {"name": "by-customer", "read": reads, "write": writes},
            {"name": "by-date", "read": reads, "write": wide_writes | {"share": 2}},
        ],
    }
    scenario = {
        "tables": [off, observed, raised],
        "config": {"daily_budget_usd": 200, "profiles": {"eager": {"extends": "full", "switches_per_day": 4}}},
        "aws": {"metric_lag_seconds": 200, "call_seconds": 0.3, "burst_credit_seconds": 0},
    }
    case = Case(
        scenario,
        has_hook=True,
        faults=(Fault("lost_event", start=1, minutes=5, chance=0.05),),
        meddling=(Meddling(minute=1643 / 60, table="table-0", kind="setting", choice=991),),
        seed=30008,
    )

    assert not Trial(case).run().broken


def test_capacity_that_auto_scaling_adds_on_top_of_a_raise_goes_back():
    """The hourly budget stops the raise short of the load. Auto scaling adds the rest, and never scales in."""
    reads = {
        "capacity": 200,
        "warm": 6000,
        "auto_scaling": {"min": 100, "max": 6000, "scale_in": "suspended"},
        "traffic": [
            [0, 100],
            [5, 100],
            [5, 2500],
            [12, 2500],
            [12, 100],
            [23, 100],
            [23, 2500],
            [26, 2500],
            [26, 100],
            [45, 100],
            [45, 0],
        ],
    }
    scenario = {
        "tables": [{"name": "orders", "mode": "provisioned", "tags": {"throttle-guard": "tight"}, "read": reads}],
        "config": {
            "profiles": {
                "tight": {"extends": "reversible", "max_extra_usd_per_hour": 0.3, "max_extra_usd_per_day": 0.6}
            }
        },
        "aws": {"metric_lag_seconds": 200, "partial_minutes": True, "update_seconds": 5, "burst_credit_seconds": 0},
    }

    trial = Trial(Case(scenario, start_minute=50)).run()

    assert lane(trial.simulation, direction="read").capacity <= 2 * lane(trial.without_guard, direction="read").capacity

"""Cases in which the fault simulation once found a broken promise. They are written out, since its draw changes."""

import pytest

from tests.faults.cases import Case, Fault, Meddling
from tests.faults.trial import Trial
from tests.scenarios import lane, surge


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

    assert lane(trial.simulation, direction="read").capacity == lane(trial.without_guard, direction="read").capacity


def test_a_switch_is_not_charged_for_the_quota_of_an_index_that_has_yet_to_get_its_maximum():
    job = [point for at in range(3, 60, 11) for point in surge(30, 300, at, at + 2)[1:]]
    reads = {"capacity": 60, "warm": 6000, "auto_scaling": {"min": 30, "max": 60}, "traffic": [[0, 30], *job, [60, 0]]}
    table = {"name": "orders", "mode": "provisioned", "read": reads, "indexes": [{"name": "by-status", "read": reads}]}
    profile = {"extends": "anticipating", "max_extra_usd_per_day": 0.8, "max_extra_usd_per_hour": 0.3}
    config = {"profiles": {"mine": profile}, "default_profile": "mine"}

    trial = Trial(Case({"tables": [table], "config": config})).run()

    assert "switched" in {notice["event"] for notice in trial.notices()}
    assert "budget-ended" not in {notice["event"] for notice in trial.notices()}


def provisioned_case(table, config, aws, **more):
    """One provisioned table, played to its end. It fails if a promise is broken."""
    scenario = {"tables": [{"name": "orders", "mode": "provisioned", **table}], "config": config, "aws": aws}
    return Trial(Case(scenario, **more)).run()


def tight(side, direction="write", *, hourly=0.3, daily=0.6, start_minute=0, has_hook=False, **aws):
    """One provisioned table under small budgets, played to its end. It fails if a promise is broken."""
    profile = {"extends": "reversible", "max_extra_usd_per_hour": hourly, "max_extra_usd_per_day": daily}
    config = {"profiles": {"mine": profile}, "default_profile": "mine"}
    return provisioned_case({direction: side}, config, aws, has_hook=has_hook, start_minute=start_minute)


def test_without_burst_credit_the_owners_auto_scaling_is_not_credited_with_a_quick_climb():
    writes = {"capacity": 60, "warm": 6000, "auto_scaling": {"min": 30, "max": 1800}, "traffic": surge(30, 800, 2, 14)}

    trial = tight(
        writes | {"traffic": [*writes["traffic"], [45, 30], [45, 0]]}, hourly=4, daily=9, burst_credit_seconds=0
    )

    metered_usd = sum(trial.guards["us-east-1"].ledger.state("orders").spend_usd.values())
    billed = [each.account.table("orders").cost_by_the_hour_usd for each in (trial.simulation, trial.without_guard)]
    assert metered_usd >= 0.9 * (billed[0] - billed[1]) > 0


def test_what_the_hooks_quick_raise_serves_is_not_taken_for_the_owners_burst_credit():
    traffic = [*surge(100, 5000, 5, 12), [23, 100], [23, 5000], [26, 5000], [26, 100], [45, 100], [45, 0]]
    scaling = {"min": 100, "max": 6000, "scale_in": "suspended"}
    reads = {"capacity": 200, "warm": 6000, "auto_scaling": scaling, "traffic": traffic}
    aws = {"metric_lag_seconds": 200, "partial_minutes": True, "update_seconds": 5, "burst_credit_seconds": 0}

    trial = tight(reads, "read", has_hook=True, **aws)

    guarded, alone = (lane(each, direction="read").capacity for each in (trial.simulation, trial.without_guard))
    assert guarded == pytest.approx(alone, abs=1)


def test_a_tight_budget_buys_its_raise_at_once_and_not_a_creep_of_small_ones():
    writes = {"capacity": 500, "warm": 6000, "auto_scaling": {"min": 250, "max": 15_000}, "retries": 9}
    traffic = [*surge(250, 6250, 8, 10), [45, 250], [45, 0]]

    trial = tight(writes | {"traffic": traffic}, "read", hourly=4, daily=0.4, start_minute=55, burst_credit_seconds=0)

    raised_at = [each.second for each in trial.every_change if each.new > each.old]
    assert 1 <= len(raised_at) <= 2  # the second follows the next minute's demand
    assert raised_at[-1] - raised_at[0] <= 60


def scaled(capacity, most, **scaling):
    return {"capacity": capacity, "warm": 6000, "auto_scaling": {"min": capacity // 2, "max": most, **scaling}}


def test_a_budget_too_small_for_a_real_head_start_leaves_the_climb_to_auto_scaling():
    """At 5% ahead, the index would pass its warm throughput a step sooner, and wait for splits from then on."""
    writes = scaled(500, 15_000) | {"traffic": [[0, 250], [6, 250], [6, 6250], [125, 6250], [125, 0]]}
    shares = {"by-status": 2, "by-customer": 0.3}
    indexes = [
        {"name": name, "write": scaled(int(500 * share), int(15_000 * share)) | {"share": share}}
        for name, share in shares.items()
    ]
    config = {"default_profile": "reversible", "daily_budget_usd": 2.5}
    aws = {"metric_lag_seconds": 200, "update_seconds": 30}

    trial = provisioned_case({"write": writes, "indexes": indexes}, config, aws, has_hook=True, start_minute=40)

    guarded, alone = (each.account.table("orders").throttled_units for each in (trial.simulation, trial.without_guard))
    assert guarded <= alone


def test_indexes_that_never_scale_in_keep_the_owners_capacity_when_their_minimums_go_back_one_by_one():
    traffic = [*surge(100, 800, 8, 16), [27, 100], [27, 800], [30, 800], [30, 100], [45, 100], [45, 0]]
    writes = scaled(200, 1100, scale_in=False)
    table = {
        "write": writes | {"traffic": traffic},
        "indexes": [{"name": f"index-{number}", "write": writes} for number in range(3)],
    }
    aws = {"metric_lag_seconds": 50, "query_lag_seconds": 10, "partial_minutes": True, "update_seconds": 100}

    trial = provisioned_case(table, {"default_profile": "reversible"}, aws | {"call_seconds": 0.3}, start_minute=35)

    assert [each.setting for each in trial.every_change if each.index == "index-2"] == ["write.min", "write.min"]


def test_trims_of_both_scaling_maximums_leave_a_decrease_for_each_restore():
    table = {
        "write": scaled(200, 200) | {"traffic": [[0, 100], [7, 100], [9, 300], [125, 300], [125, 0]], "retries": 9},
        "read": scaled(500, 500, scale_in=False) | {"traffic": [[0, 250], [2, 250], [2, 900], [125, 900], [125, 0]]},
    }
    table["write"]["auto_scaling"]["scheduled"] = [{"minute": 15, "min": 100}, {"minute": 21.25, "min": 100}]
    peak = {"table": "orders", "date": "2027-01-04", "time": "1:01", "timezone": "UTC", "minutes": 10}
    config = {"default_profile": "full", "daily_budget_usd": 2.5, "peaks": [peak | {"reads": 6250, "writes": 2500}]}
    aws = {"metric_lag_seconds": 200, "update_seconds": 100, "burst_credit_seconds": 0, "account_quota": 4400}

    trial = provisioned_case(table, config, aws, has_hook=True, start_minute=25)

    restored_at = [
        max(each.second for each in trial.every_change if each.setting == setting)
        for setting in ("read.max", "write.max")
    ]
    assert max(restored_at) - min(restored_at) < 10 * 60


def test_a_table_whose_auto_scaling_finds_the_quota_taken_by_a_raise_pages_and_asks_for_more():
    """Nothing foretells the second surge when the first is helped, and the quota cannot serve both."""

    def table(name, usual, peak, start):
        reads = scaled(2 * usual, 15_000) | {"traffic": [*surge(usual, peak, start, 125), [125, 0]]}
        return {"name": name, "mode": "provisioned", "read": reads, "indexes": [{"name": "by-day", "read": reads}]}

    tables = [table("first", 100, 2500, 5), table("second", 250, 2000, 10)]
    scenario = {"tables": tables, "config": {"default_profile": "full"}, "aws": {"account_quota": 6000}}

    trial = Trial(Case(scenario)).run()

    runs = trial.simulation, trial.without_guard
    guarded, alone = ([each.account.table(name).throttled_units for name in trial.names] for each in runs)
    assert guarded[1] > alone[1]
    assert sum(guarded) < sum(alone)
    assert "read.quota" in {each.setting for each in trial.every_change}
    assert ("second", "page") in {(each["table"], each["severity"]) for each in trial.notices()}

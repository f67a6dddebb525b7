"""Recent cuts, scheduled actions, and advice that is an estimate, through the real handlers."""

import re

import pytest

from tests.core import builders as build
from tests.scenarios import (
    changes,
    context_of,
    lane,
    on_demand,
    pages,
    provisioned,
    refusing,
    simulation,
    surge,
    text,
)
from throttle_guard.aws import metrics
from throttle_guard.core.model.table import TABLE_WRITES
from throttle_guard.core.tuning import CAPACITY_HEADROOM, MAXIMUM_HEADROOM
from throttle_guard_sim.simulation import Controller

LOAD = 500


def owner(minute, setting, to):
    return {"minute": minute, "table": "orders", "setting": setting, "to": to}


def test_a_scale_in_just_before_the_throttling_is_in_the_evidence():
    table = provisioned(capacity=900, auto_scaling={"min": 10, "max": 900}, traffic=surge(10, LOAD, start=25, end=40))

    assert "Auto scaling lowered its capacity from 900" in text(simulation(table).run(30), event="throttled")


@pytest.mark.parametrize("has_policy", [True, False])
def test_a_deploy_that_resets_capacity_below_the_minimum_is_named_and_the_capacity_comes_back(has_policy):
    table = provisioned(auto_scaling={"min": 2000, "max": 4000, "policy": has_policy}, traffic=[[0, LOAD]])

    run = simulation(table, changes=[owner(12, "write.capacity", 10)]).run(25)

    assert "lowered" in text(run, event="throttled")
    assert "micro-burst" not in text(run)
    assert lane(run).capacity >= 2000
    assert not pages(run)


def test_a_switch_to_provisioned_is_in_the_evidence():
    run = simulation(on_demand(traffic=surge(1, LOAD, start=30, end=50)), changes=[owner(20, "mode", "provisioned")])

    assert "switched from on-demand to provisioned" in text(run.run(40), event="throttled")


def test_a_lowered_maximum_is_in_the_evidence():
    run = simulation(on_demand(maximum=900, traffic=[[0, LOAD]]), changes=[owner(12, "write.maximum", 100)])

    assert "Its maximum was lowered from 900 to 100" in text(run.run(20), event="throttled")


def scheduled(*actions, **rest):
    """The guard raises the minimum above 500 by minute 10. No policy moves the capacity."""
    scaling = {"min": 20, "max": 2000, "policy": False, "scheduled": actions}
    return simulation(provisioned(warm=4000, auto_scaling=scaling, traffic=surge(10, LOAD, end=40)), **rest)


def test_a_scheduled_minimum_is_adopted_without_a_page():
    run = scheduled({"minute": 15, "min": 100}).run(130)

    assert "our schedule set the auto scaling write minimum to 100" in text(run)
    assert not pages(run)
    assert run.result()["drift"] == []


def test_the_same_change_by_a_person_is_still_a_persons():
    run = scheduled({"minute": 100, "min": 100}, changes=[owner(15, "write.min", 100)]).run(20)

    assert [page.attributes["event"] for page in pages(run)] == ["lowered"]


def test_without_the_right_to_read_schedules_their_changes_count_as_a_persons():
    run = refusing(scheduled({"minute": 15, "min": 100}), "DescribeScheduledActions", "AccessDeniedException", "No")

    assert [page.attributes["event"] for page in pages(run.run(20))] == ["lowered"]


@pytest.mark.parametrize("action", [{"max": 100}, {"min": 20, "max": 100}, {"max": 1900}])
def test_no_scheduled_action_fails_for_a_raise(action):
    run = scheduled({"minute": 20} | action).run(30)

    minimums = changes(run, "write.min")
    assert run.owner.refused == []
    assert min(minimums[0][1], minimums[-1][1]) >= LOAD  # before the action, and after it


def test_a_schedule_that_sets_the_guards_very_value_makes_it_the_owners():
    raised = changes(scheduled({"minute": 100, "min": 100}).run(14), "write.min")[-1][1]

    run = scheduled({"minute": 15, "min": raised}).run(180)

    assert run.result()["drift"] == []


def test_inflated_advice_is_called_an_estimate_and_corrected_once_the_load_is_served():
    run = simulation(on_demand(maximum=100, retries=9, traffic=surge(10, LOAD, end=40))).run(30)

    assert "That is an estimate, since retries count as throttles" in text(run, event="throttled")
    assert f"the load is {LOAD} units a second" in text(run, event="recovered")
    assert f"set the maximum to {MAXIMUM_HEADROOM * LOAD + 100:,.0f}" in text(run, event="recovered")  # not the guard's


def test_advice_has_no_figure_while_only_the_client_hook_has_seen_the_load():
    run = simulation(on_demand(maximum=100, traffic=surge(10, LOAD)), controller=Controller.GUARD_HOOK).run(7)

    assert "For good: If this load is expected, raise the maximum in" in text(run, event="throttled")


def test_a_load_that_was_never_served_is_said_to_remain_an_estimate():
    run = simulation(on_demand(maximum=100, retries=9, traffic=surge(10, LOAD, end=6))).run(30)

    assert "its height remains an estimate" in text(run, event="recovered")


def test_a_page_that_advises_a_value_below_the_guards_raise_says_why():
    table = provisioned(capacity=100, warm=4000, traffic=[[0, 10], [5, 10], [5, 2000], [7, 2000], [7, LOAD]])
    table["indexes"] = [{"name": "by-status", "write": {"capacity": 3000}}]
    reset = owner(11, "write.capacity", 10) | {"index": "by-status"}
    run = simulation(table, changes=[reset])
    refusing(run, "UpdateTable", "AccessDeniedException", "No", when=lambda _: run.account.second > 9 * 60).run(24)

    advised = int(re.search(r'"WriteCapacityUnits":(\d+)', text(run, severity="page"))[1])
    assert advised < lane(run).capacity == CAPACITY_HEADROOM * 2000
    assert "The guard's temporary raise is more than the load needs" in text(run, severity="page")


def test_a_newest_minute_whose_batches_have_not_arrived_is_still_sized_by_the_item():
    run = simulation(on_demand(profile=None, batch_size=25, units_per_request=2, traffic=[[0, LOAD]])).run(10)

    def without_the_newest_batches(answer, call):
        reply = answer(call)
        for result in reply.get("MetricDataResults", ()):
            if result["Label"] == "SuccessfulRequestLatency":
                newest = result["Timestamps"].index(max(result["Timestamps"]))
                del result["Timestamps"][newest], result["Values"][newest]
        return reply

    run.region.wire.interceptors.append(without_the_newest_batches)
    usage = metrics.usage(context_of(run).aws, build.on_demand(), run.now())

    assert usage.minutes[TABLE_WRITES][-1].units_per_request == pytest.approx(2)


@pytest.mark.parametrize("index_capacity", [None, 489])
def test_a_surge_that_burst_credit_carries_to_the_partitions_limit_is_no_hot_key(index_capacity):
    # Credit serves 4,000 a second, all that the partitions can, for most of a minute. Then the capacity takes over.
    table = provisioned(capacity=652, warm=4000, traffic=surge(326, 8000, 20, 40))
    if index_capacity:
        table["indexes"] = [{"name": "by-status", "write": {"capacity": index_capacity, "warm": 4000}}]
    prompt = {"metric_lag_seconds": 50, "query_lag_seconds": 10, "partial_minutes": True}

    played = simulation(table, aws=prompt).run(30)

    assert "hot-key" not in {incident["cause"] for incident in played.result()["incidents"]}
    assert changes(played, "write.capacity")[0][0] <= 23


def test_a_persons_lowering_during_a_known_peak_holds_until_that_peak_is_over():
    peak = {"table": "orders", "time": "00:30", "timezone": "UTC", "minutes": 180, "writes": 2000}
    lowering = {"minute": 40, "table": "orders", "setting": "write.capacity", "to": 100}
    table = provisioned(capacity=100, warm=4000, traffic=[[0, 50]])

    played = simulation(table, config={"peaks": [peak]}, changes=[lowering]).run(24 * 60 + 20)

    assert [minute // (24 * 60) for minute, _ in changes(played, "write.capacity")] == [0, 1]  # once on each day


def test_retries_do_not_make_the_guard_wait_for_a_split_while_auto_scaling_would_have_climbed():
    scaling = {"min": 789, "max": 7890}
    table = provisioned(warm=4000, auto_scaling=scaling, retries=9, traffic=surge(552, 6620, 20, 28))

    played = simulation(table).run(30)

    assert changes(played, "write.min")[0][1] == 4000  # what the partitions serve, which arrives at once


def test_a_raise_that_a_hot_key_inflated_is_trimmed_on_the_indexes_as_on_the_table():
    def scaled(maximum, **rest):
        return {"warm": 4000, "auto_scaling": {"min": 9, "max": maximum, **rest}}

    traffic = [[0, 6], [20, 6], [21, 140], [23, 140], [23, 6]]
    table = provisioned(**scaled(40_000), traffic=traffic, retries=3, hot_key_share=0.9)
    indexes = [{"name": "by-user", "write": scaled(18, scale_in=False)}, {"name": "by-day", "write": scaled(90)}]

    played = simulation(table | {"indexes": indexes}, aws={"update_seconds": 120}).run(60)

    assert lane(played, "by-user").capacity == lane(played, "by-day").capacity == lane(played).capacity < 2 * 140

"""Sizing, checking and restoring."""

import pytest

from tests.scenarios import capped, changes, messages, on_demand, provisioned, simulation, surge, text, throttled_share
from throttle_guard_sim.simulation import Controller

NO_CREDIT = {"burst_credit_seconds": 0}
BURSTS = {"capacity": 100, "within_seconds": 5}
FIRST_CHANGE_MINUTE = 8  # a surge from minute 5, a minute of metrics, and their lag of two
PARTITION_WRITE_UNITS = 1000


def test_a_maximum_is_raised_in_one_step_and_goes_back_once_the_metrics_show_80_quiet_minutes():
    played = simulation(capped()).run()

    assert changes(played, "write.maximum") == [(FIRST_CHANGE_MINUTE, 2 * 2000), (25 + 80 + 3, 500)]
    assert [sent.attributes["event"] for sent in messages(played)] == ["throttled", "recovered", "restored"]
    assert messages(played)[0].subject == "orders: writes are throttled (on-demand-maximum); write.maximum now 4,000"


def test_a_maximum_rises_no_further_than_the_factor_allows_and_a_person_is_paged():
    played = simulation(on_demand(maximum=50, traffic=surge(10, 2000))).run(25)

    assert changes(played, "write.maximum") == [(FIRST_CHANGE_MINUTE, 10 * 50)]
    assert "10 times your maximum (max_raise_factor) stops the writes at 500" in text(played)
    assert len(messages(played, severity="page")) == 1


def test_an_estimate_that_retries_inflated_is_trimmed_once():
    table = provisioned(capacity=100, warm=8000, retries=4, traffic=surge(50, 1000, end=60))
    raised, trimmed = changes(simulation(table, aws=NO_CREDIT).run(60), "write.capacity")

    assert raised[1] > 6000
    assert trimmed[1] == 1.5 * 1000


def test_capacity_stays_within_warm_throughput_without_prewarm():
    played = simulation(provisioned(capacity=100, traffic=surge(50, 9000, end=40)), aws=NO_CREDIT).run(40)

    assert played.account.table("orders").resources[None].lanes["write"].warm == 4000
    assert "which only the prewarm remedy may raise" in text(played)


def test_what_the_partitions_serve_at_once_is_taken_before_waiting_for_a_split():
    played = simulation(provisioned(capacity=100, traffic=surge(50, 1500)), aws=NO_CREDIT).run(20)

    # A split is for ever, so it waits for the minute of the first step, which proves more of the demand.
    served = (100 + PARTITION_WRITE_UNITS) / 2
    assert changes(played, "write.capacity") == [
        (FIRST_CHANGE_MINUTE, PARTITION_WRITE_UNITS),
        (FIRST_CHANGE_MINUTE + 3, int(3 * (served + (1500 - served) / 11))),
    ]


def test_an_index_that_would_be_throttled_next_is_raised_and_restored_with_its_table():
    table = provisioned(capacity=100, warm=2000, traffic=surge(50, 600))
    played = simulation(table | {"indexes": [{"name": "by-status", "write": {"capacity": 200, "warm": 2000}}]}).run()

    table_seconds = [round(change.second) for change in played.changes if change.index is None]
    index_seconds = [round(change.second) for change in played.changes if change.index == "by-status"]
    assert table_seconds == index_seconds
    assert len(table_seconds) >= 2
    assert played.owner.drift() == []


def test_the_owners_own_contributor_insights_is_read_and_left_alone():
    table = on_demand(profile="full", hot_key_share=0.9, hot_key="pat@example.com", traffic=surge(100, 1500))
    own = {"minute": 0, "table": "orders", "setting": "insights", "to": "all-keys"}
    played = simulation(table, changes=[own]).run(60)

    assert played.changes == []
    assert "key 1 has 100%" in text(played)
    stored = str(played.region.items.answer("Scan", {"TableName": "throttle-guard-ledger"}))
    assert "pat@" not in text(played) + played.guard.output.getvalue() + stored


def test_a_switch_is_one_way_for_a_day_and_its_steps_do_not_repeat():
    scaled = BURSTS | {"auto_scaling": {"min": 100, "max": 200}, "traffic": [[0, 50]]}
    played = simulation(provisioned(profile="full", **scaled), aws=NO_CREDIT).run(60)

    assert [new for _, new in changes(played, "write.min")] == [1.5 * 50 * 60 / 5, 100]  # for bursts of five seconds
    assert [new for _, new in changes(played, "mode")] == ["on-demand"]


def test_a_switch_leaves_room_on_the_side_that_was_not_throttled():
    played = simulation(provisioned(profile="full", **BURSTS, traffic=[[0, 50]]), aws=NO_CREDIT).run(20)

    [(_, reads)], [(_, writes)] = changes(played, "read.maximum"), changes(played, "write.maximum")
    assert reads > 1000
    # Six minutes of full use take half of the $10. The rest is for the use that is to come.
    assert 5 < (reads * 0.00045 + writes * 0.00225) * 6 / 60 < 6


def test_a_restore_waits_for_the_days_decreases():
    cuts = [
        {"minute": minute, "table": "orders", "setting": "write.capacity", "to": 104 - minute} for minute in range(1, 5)
    ]
    table = provisioned(capacity=104, warm=2000, traffic=surge(50, 600, start=8, end=14))
    brief = {
        "profiles": {"brief": {"extends": "reversible", "max_extra_usd_per_day": 1}},
        "tables": {"orders": "brief"},
    }
    played = simulation(table, changes=cuts, config=brief, aws=NO_CREDIT).run(80)

    assert changes(played, "write.capacity")[-1] == (4 + 60, 100)  # an hour after the owner's fourth decrease


def test_a_table_that_opts_out_is_still_restored():
    played = simulation(capped()).run(12)
    played.account.table("orders").tags["throttle-guard"] = "off"

    assert changes(played.run(60), "write.maximum")[-1][1] == 500


def test_a_load_that_never_falls_brings_a_daily_request_for_a_different_value():
    roomy = {"profiles": {"roomy": {"extends": "reversible", "max_extra_usd_per_day": 500}}, "default_profile": "roomy"}
    played = simulation(capped(profile=None, end=2000), config=roomy, minutes=26 * 60).run()

    [advice] = messages(played, event="advice")
    assert "on-demand write maximum 4,100" in advice.body


def test_the_end_of_a_budget_is_announced_ahead_with_the_command_that_extends_it():
    played = simulation(capped(end=200), config={"daily_budget_usd": 6}).run(150)

    [ahead], [end] = messages(played, event="budget-ending"), messages(played, event="budget-ended")
    assert "throttle-guard approve orders" in ahead.body
    assert ahead.second + 600 < end.second
    assert changes(played, "write.maximum")[-1] == (round(end.second / 60, 1), 500)


def test_the_biggest_spender_gives_back_first_when_the_shared_budget_ends():
    small = on_demand("small", maximum=100, traffic=surge(50, 200, end=200))
    played = simulation(capped("big", end=200), small, config={"daily_budget_usd": 8}).run(180)

    assert next(change.table for change in played.changes if change.new < change.old) == "big"
    without = simulation(capped("big", end=200), small, controller=Controller.NONE).run(180)
    assert played.result()["cost_usd"] - without.result()["cost_usd"] <= 8


def test_a_tag_that_names_no_allowed_profile_is_observed_and_the_message_says_so():
    played = simulation(capped(profile="fulll")).run(15)

    assert played.changes == []
    assert "throttle-guard=fulll names no profile" in text(played)
    assert throttled_share(played) > 0.5


def test_minutes_from_before_a_raise_took_effect_bring_no_second_raise():
    played = simulation(capped(end=60), aws={"metric_lag_seconds": 300, "update_seconds": 150}).run(40)

    assert [new for _, new in changes(played, "write.maximum")] == [2 * 2000]


def test_capacity_that_turns_out_to_meet_a_hot_key_is_given_back_while_the_key_is_still_hot():
    table = provisioned(capacity=500, hot_key_share=0.9, traffic=surge(100, 2500, end=60))
    values = [new for _, new in changes(simulation(table, aws=NO_CREDIT).run(40), "write.capacity")]

    assert values[-2] >= 2500
    assert values[-1] == 1.5 * (PARTITION_WRITE_UNITS + 0.1 * 2500)


def test_retries_bring_no_pre_warm():
    table = on_demand(profile="full", maximum=500, retries=3, traffic=surge(100, 2000))

    assert {change.setting for change in simulation(table).run(25).changes} == {"write.maximum"}


def test_a_load_above_the_minimum_from_the_start_is_not_taken_for_an_earlier_surge():
    scaled = {"capacity": 430, "warm": 10_000, "auto_scaling": {"min": 100, "max": 10_000}}
    played = simulation(provisioned(profile="full", **scaled, traffic=surge(300, 3000, 15, 45))).run(45)

    assert changes(played) == [(15 + 3, "write.min", 1.5 * 3000)]


def test_a_maximum_that_the_owner_sets_after_a_switch_is_not_erased():
    table = provisioned(profile="eager", **BURSTS, traffic=surge(2, 50))
    eager = {"profiles": {"eager": {"extends": "full", "switches_per_day": 4}}}
    own = {"minute": 20, "table": "orders", "setting": "write.maximum", "to": 9000}
    played = simulation(table, config=eager, aws=NO_CREDIT, changes=[own]).run()

    assert [new for _, new in changes(played, "mode")] == ["on-demand"]
    assert "going back would erase it" in text(played, severity="page")


def test_bounds_that_the_owners_switch_strands_are_reported_and_restored_on_its_return():
    table = provisioned(warm=2000, auto_scaling={"min": 100, "max": 200}, traffic=surge(50, 900, end=15))
    switches = [
        {"minute": minute, "table": "orders", "setting": "mode", "to": mode}
        for minute, mode in ((20, "on-demand"), (50, "provisioned"))
    ]
    played = simulation(table, changes=switches).run(45)

    assert "cannot go back while the table is on demand" in text(played)
    assert played.run().owner.drift() == []


def test_the_hourly_budget_is_named_with_the_command_that_lifts_it():
    played = simulation(on_demand(maximum=1000, warm=40_000, traffic=surge(100, 30_000))).run(20)

    assert "(max_extra_usd_per_hour) stops the writes at 5,444" in text(played)
    assert "throttle-guard approve orders" in text(played)


def test_the_head_start_that_a_raised_minimum_gives_auto_scaling_is_paid_from_the_budget():
    scaled = {"capacity": 500, "warm": 6000, "auto_scaling": {"min": 250, "max": 15_000}}
    load = [[6, 250], [8, 2000], [16, 2000], [16, 250], *surge(250, 2000, 27, 30)[1:]]
    table = provisioned(profile="tight", **scaled, traffic=load) | {"indexes": [{"name": "by-status", "write": scaled}]}
    tight = {"extends": "full", "max_extra_usd_per_hour": 1, "max_extra_usd_per_day": 0.6}
    settings = {"config": {"profiles": {"tight": tight}}, "aws": NO_CREDIT | {"metric_lag_seconds": 200}}
    hook = simulation(table, controller=Controller.GUARD_HOOK, **settings).run()
    none = simulation(table, controller=Controller.NONE, **settings).run()

    assert hook.changes
    assert hook.result()["cost_usd"] - none.result()["cost_usd"] <= 0.6


@pytest.mark.parametrize(
    "tight", [{"aws": NO_CREDIT | {"account_quota": 2500}}, {"aws": NO_CREDIT, "config": {"daily_budget_usd": 1}}]
)
def test_a_table_and_its_index_share_what_little_there_is_evenly(tight):
    pinned = {"warm": 4000, "auto_scaling": {"min": 100, "max": 100}}
    table = provisioned(**pinned, traffic=surge(50, 2000)) | {"indexes": [{"name": "by-status", "write": pinned}]}
    own, index = (new for _, new in changes(simulation(table, **tight).run(10), "write.min"))

    assert 500 < own == pytest.approx(index, rel=0.01)

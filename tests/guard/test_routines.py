"""Recurring jobs, wrong guesses and the price of waiting, through the real handlers."""

import datetime as dt
import re
from itertools import pairwise

import pytest

from tests.scenarios import (
    changes,
    lane,
    ledger_of,
    messages,
    on_demand,
    provisioned,
    simulation,
    surge,
    text,
    with_topic,
)
from throttle_guard.core.tuning import PEAK_HEADROOM
from throttle_guard.notify.notifier import MOST_WAITING_BYTES
from throttle_guard_sim.simulation import Controller

JOB, OWNERS = 2000, 100
PREPARED = PEAK_HEADROOM * JOB
SCALED = {"warm": 20_000, "auto_scaling": {"min": OWNERS, "max": 20_000}}
ROOMY = {"profiles": {"roomy": {"extends": "reversible", "max_raise_factor": 2 * JOB / OWNERS}}}
AHEAD = {"profiles": {"ahead": {"extends": "reversible", "anticipate": True}}}


def job(every, minutes=6, low=50):
    """It first runs at minute 20."""
    return {"traffic": surge(low, JOB, 20, 20 + minutes), "repeat_minutes": every}


def throttled_between(played, start, end):
    before = played.run(start).result()["throttled_units"]
    return played.run(end).result()["throttled_units"] - before


def highest(played, setting, index=None, since=0):
    made = [each for each in played.changes if (each.setting, each.index) == (setting, index)]
    return max(each.new for each in made if each.second >= 60 * since)


@pytest.mark.parametrize(
    ("table", "setting"),
    [
        pytest.param(provisioned(**SCALED, **job(120)), "write.min", id="auto scaling"),
        pytest.param(provisioned(capacity=OWNERS, **job(120)), "write.capacity", id="fixed capacity"),
        pytest.param(on_demand(profile="roomy", maximum=OWNERS, **job(120)), "write.maximum", id="a maximum"),
        pytest.param(
            on_demand(profile="roomy", maximum=OWNERS, **job(120, 1)),
            "write.maximum",
            id="over before its metrics come",
        ),
    ],
)
def test_without_anticipate_a_job_is_learned_from_its_first_three_incidents(table, setting):
    played = simulation(table, config=ROOMY)

    assert throttled_between(played, 0, 60) > 0
    assert throttled_between(played, 360, 8 * 120) == 0
    (raised_at, raised_to), (_, restored_to) = [each for each in changes(played, setting) if each[0] > 7 * 120]
    assert 7 * 120 + 20 - 6 <= raised_at < 7 * 120 + 20
    assert (raised_to, restored_to) == (PREPARED, OWNERS)
    assert played.result()["drift"] == []


def test_with_anticipate_a_job_on_an_index_is_not_throttled_even_once():
    index = {"name": "by-status", "read": {"capacity": OWNERS, **job(90)}}
    table = provisioned(profile="ahead") | {"indexes": [index]}
    aws = {"timer_offset_seconds": 30}  # off the minute, as on AWS, where rounding can take a query past 15 days

    played = simulation(table, config=AHEAD, aws=aws, history_minutes=4 * 90, minutes=6 * 90).run(6 * 90)

    assert played.result()["throttled_units"] == 0
    made = [(each.index, each.setting, each.new) for each in played.changes]
    assert made == [("by-status", "read.capacity", PREPARED), ("by-status", "read.capacity", OWNERS)] * 2


def test_an_idle_tables_narrow_index_is_prepared_for_its_share_of_the_job():
    index = {"name": "by-status", "write": {"capacity": OWNERS, "share": 0.1}}
    played = simulation(provisioned(capacity=OWNERS, **job(120, low=0)) | {"indexes": [index]})

    assert throttled_between(played, 480, 600) == 0
    assert highest(played, "write.capacity", since=480) == pytest.approx(PREPARED, abs=2)
    assert highest(played, "write.capacity", "by-status", since=480) == pytest.approx(0.1 * PREPARED, abs=2)


def test_a_routine_is_announced_once_and_its_changes_come_in_a_daily_summary():
    table = provisioned(profile="ahead", **SCALED, **job(6 * 60))
    played = simulation(table, config=AHEAD, history_minutes=24 * 60, minutes=52 * 60)
    published = with_topic(played, "json")

    played.run(52 * 60)

    learned, summary = messages(played, format="text") or messages(played)[::2]
    assert "surge every 6 hours" in learned.subject
    assert summary.second - played.changes[0].second == pytest.approx(24 * 3600, abs=3600)
    assert re.search(r"as usual: \d raises, \d restores", summary.body)
    assert len(summary.body.split()) <= 130
    told = [change for message in published() for notice in message["notices"] for change in notice["changes"]]
    waiting = [change for notice in ledger_of(played).state("orders").outbox for change in notice.changes]
    assert len(told) >= 4 * 2  # a day's runs, up and down
    assert len(told) + len(waiting) == len(played.changes)


def test_the_summary_comes_early_if_many_indexes_would_fill_the_tables_state():
    indexes = [{"name": f"{number:x>255}", "write": {"capacity": OWNERS}} for number in range(20)]
    table = provisioned(profile="ahead", capacity=OWNERS, **job(60)) | {"indexes": indexes}
    ahead = AHEAD["profiles"]["ahead"] | {"max_extra_usd_per_hour": 100}

    played = simulation(table, config={"profiles": {"ahead": ahead}}, history_minutes=240, minutes=360).run(360)

    assert len(played.changes) == 4 * 21
    assert len(ledger_of(played).state("orders").model_dump_json(include={"outbox"})) < MOST_WAITING_BYTES
    assert "Raised the write capacity" in text(played)


def test_a_known_peak_on_a_table_with_a_routine_is_told_at_once_under_its_own_subject():
    table = provisioned(profile="ahead", capacity=OWNERS, **job(240))
    start = dt.datetime.fromtimestamp(simulation(table).now() + 1100 * 60, dt.UTC)
    peak = {"table": "orders", "date": start.date(), "time": start.time(), "timezone": "UTC", "minutes": 30}

    config = AHEAD | {"peaks": [peak | {"writes": 3000}]}
    played = simulation(table, config=config, history_minutes=960, minutes=1150).run(1150)

    _, raised, restored = messages(played)
    assert len(played.changes) == 4  # a run of the routine came first
    assert raised.subject == "orders: raised the write capacity from 100 to 3,600"
    assert restored.attributes["event"] == "restored"


def test_a_wrong_guess_is_undone_within_minutes():
    climb = [[0, 300], [30, 300], [33, 1500], [34, 300]]
    table = provisioned(profile="ahead", capacity=500, warm=4000, traffic=climb)

    played = simulation(table, config=AHEAD).run(120)

    (raised_at, _), *_, (restored_at, restored_to) = changes(played, "write.capacity")
    assert simulation(table, config=AHEAD, controller=Controller.NONE).run(120).result()["throttled_units"] == 0
    assert restored_to == 500
    assert restored_at - raised_at <= 6


def with_worth(factor, extends):
    return {"profiles": {"priced": {"extends": extends, "saved_request_factor": factor}}}


def test_waiting_on_demand_ends_when_it_is_no_longer_worth_its_price():
    def minutes_on_demand(factor):
        table = provisioned(
            profile="priced", **SCALED, traffic=[*surge(500, 6000, 20, 28), *surge(500, 6000, 60, 68)[1:]]
        )
        played = simulation(table, config=with_worth(factor, "anticipating")).run(27 * 60)
        assert played.result()["drift"] == []
        (switched_at, _), (back_at, _) = changes(played, "mode")
        return back_at - switched_at

    assert 80 <= minutes_on_demand(2) < minutes_on_demand(20)


@pytest.mark.parametrize(("factor", "least_minutes", "most_minutes"), [(0, 10, 15), (50, 80, 85)])
def test_capacity_waits_for_another_surge_only_if_saved_requests_are_worth_it(factor, least_minutes, most_minutes):
    table = provisioned(profile="priced", capacity=OWNERS, traffic=surge(50, JOB, 20, 30))

    played = simulation(table, config=with_worth(factor, "reversible")).run(130)

    restored_at, restored_to = changes(played, "write.capacity")[-1]
    assert restored_to == OWNERS
    assert least_minutes <= restored_at - 30 <= most_minutes


def test_a_routine_whose_requests_are_worth_nothing_is_not_prepared_for():
    played = simulation(provisioned(profile="priced", capacity=OWNERS, **job(90)), config=with_worth(0, "reversible"))

    assert throttled_between(played, 360, 450) > 0
    assert "surge every" not in text(played)


def test_a_known_peak_can_come_every_so_many_minutes():
    table = provisioned(capacity=OWNERS, **job(100))
    first = dt.datetime.fromtimestamp(simulation(table).now() + 20 * 60, dt.UTC)
    peak = {"table": "orders", "date": first.date(), "time": first.time(), "timezone": "UTC"}

    played = simulation(table, config={"peaks": [peak | {"minutes": 6, "every_minutes": 100, "writes": JOB}]}).run(300)

    made = changes(played, "write.capacity")
    assert [units for _, units in made] == [PREPARED, OWNERS] * 3
    assert [after - before for (before, _), (after, _) in pairwise(made[::2])] == pytest.approx([100, 100], abs=1)
    assert played.result()["throttled_units"] == 0


def test_reported_spikes_that_use_most_of_the_credit_are_bought_for_twice_at_most_and_then_left_to_it():
    # A minute at 4,500 over the capacity takes 270,000 of the 450,000 units of credit.
    spikes = {"traffic": [[0, 50], [28, 50], [28, 6000], [29, 6000], [29, 50]], "repeat_minutes": 30}
    table = provisioned(profile="anticipating", capacity=1500, warm=12_000, **spikes)

    played = simulation(table, controller=Controller.GUARD_HOOK).run(160)

    assert [value for _, value in changes(played, "write.capacity")] in (
        [9000, 1500],
        [9000, 1500] * 2,
    )  # of five spikes
    assert played.result()["throttled_units"] == 0


def test_a_reported_step_that_credit_carries_for_over_two_minutes_is_raised_in_time():
    # Credit lasts 300 * 1,500 / (4,700 - 1,500) = 141 seconds, and the metrics take three minutes.
    table = provisioned(capacity=1500, warm=12_000, traffic=surge(1000, 4700, 20, 40))

    assert simulation(table, controller=Controller.GUARD_HOOK).run(60).result()["throttled_units"] == 0


def test_a_target_that_never_scales_in_keeps_what_its_own_policy_would_have_reached():
    waves = [*surge(500, 3000, 20, 22), *surge(500, 3000, 200, 202)[1:]]
    table = provisioned(warm=12_000, auto_scaling={"min": 750, "max": 12_000, "scale_in": False}, traffic=waves)

    guard, none = (simulation(table, controller=each).run(220) for each in (Controller.GUARD, Controller.NONE))

    assert guard.result()["throttled_units"] <= none.result()["throttled_units"]
    assert lane(guard).capacity == pytest.approx(lane(none).capacity, rel=0.1)


def four_runs(low, high, every, climb, minutes):
    """A job that runs four times from minute 20, and then stops."""
    starts = range(20, 20 + 4 * every, every)
    run = [(0, low), (climb, high), (minutes, high), (minutes, low)]
    return [[0, low], *([start + minute, units] for start in starts for minute, units in run)]


def test_a_preparation_ends_as_soon_as_the_run_is_overdue():
    table = provisioned(capacity=OWNERS, traffic=four_runs(50, JOB, every=120, climb=0, minutes=40))
    missed_start = 20 + 4 * 120

    played = simulation(table).run(missed_start + 60)

    (raised_at, _), (restored_at, restored_to) = changes(played, "write.capacity")[-2:]
    assert missed_start - 6 <= raised_at < missed_start < restored_at < missed_start + 15
    assert restored_to == OWNERS


def test_with_few_decreases_left_the_capacity_comes_down_before_the_scaling_maximum():
    traffic = four_runs(0.5, 14, every=86, climb=3, minutes=11)
    table = provisioned(warm=4000, auto_scaling={"min": 7, "max": 14}, traffic=traffic, units_per_request=8)

    played = simulation(table).run(510)

    assert played.result()["drift"] == []
    assert lane(played).capacity == 7


def test_a_maximum_that_was_raised_for_a_missed_run_does_not_wait_for_another():
    table = on_demand(maximum=4 * OWNERS, traffic=four_runs(50, JOB, every=120, climb=0, minutes=10))
    missed_start = 20 + 4 * 120

    played = simulation(table).run(missed_start + 60)

    (raised_at, _), (restored_at, restored_to) = changes(played, "write.maximum")[-2:]
    assert missed_start - 6 <= raised_at < missed_start < restored_at < missed_start + 15
    assert restored_to == 4 * OWNERS

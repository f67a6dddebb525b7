"""A table that is switched for price, under a load that then grows, stays high, or uses up the budget."""

import pytest

from tests.scenarios import changes, extra_usd, messages, minutes_of, provisioned, refusing, simulation, surge
from throttle_guard_sim.simulation import Controller

GROWS_AT = 650


@pytest.fixture(scope="module")
def grown():
    """A launch in the morning, and hours later a load that stays above the owner's scaling maximum for good."""
    scaled = {"warm": 30_000, "auto_scaling": {"min": 286, "max": 572}}
    launch = [[0, 200], [30, 200], [30, 4000], [50, 4000], [50, 2400], [80, 2400], [80, 500], [500, 500], [500, 200]]
    table = provisioned(profile="anticipating", traffic=[*launch, [GROWS_AT, 200], [GROWS_AT, 800]], **scaled)
    table["indexes"] = [{"name": f"index-{number}", "write": scaled} for number in range(3)]
    return simulation(table).run(GROWS_AT + 120)


def test_a_load_that_stays_high_goes_back_to_provisioned_capacity(grown):
    (_, there), (returned_at, back) = changes(grown, "mode")

    assert (there, back) == ("on-demand", "provisioned")
    assert returned_at < GROWS_AT + 45
    assert messages(grown, severity="page") == []


def test_the_capacity_under_a_raised_maximum_is_not_taken_for_the_owners(grown):
    assert {units for minute, units in changes(grown, "write.max") if minute > GROWS_AT} == {1000}


def test_a_climb_takes_the_idle_directions_spare_room_in_one_step():
    runs = [point for start in (30, 90, 150, 210) for point in surge(125, 3125, start, start + 1)[1:]]
    climb = [[421 + minute, 125 * 1.035**minute] for minute in range(94)]
    table = provisioned(profile="anticipating", warm=30_000, capacity=188, traffic=[[0, 125], *runs, *climb])

    played = simulation(table).run(600)

    (_, roomy), (_, least) = changes(played, "read.maximum")
    assert roomy > 10 * least


def hourly_job(run_minutes):
    """It takes an auto-scaled table from 460 writes a second to 11,500, at half past each hour."""
    runs = [surge(460, 11_500, 30 + 60 * hour, 30 + 60 * hour + minutes) for hour, minutes in enumerate(run_minutes)]
    traffic = [[0, 460], *(point for run in runs for point in run[1:])]
    return provisioned(profile="anticipating", warm=30_000, auto_scaling={"min": 658, "max": 25_000}, traffic=traffic)


def test_a_switch_waits_for_the_end_of_a_run_that_the_hourly_budget_could_not_serve_on_demand():
    played = simulation(hourly_job([10] * 3)).run(140)

    [(switched_at, _)] = changes(played, "mode")
    assert 103 < switched_at < 140


@pytest.mark.parametrize(
    "run_minutes",
    [
        pytest.param([9] * 8, id="the daily budget ends"),
        pytest.param([10] * 5 + [22], id="a long run passes the hourly budget"),
    ],
)
def test_auto_scaling_does_not_pass_the_budget_after_a_return_in_the_middle_of_a_run(run_minutes):
    table, last_start = hourly_job(run_minutes), 60 * len(run_minutes) - 30

    played = simulation(table).run(last_start + 90)
    alone = simulation(table, controller=Controller.NONE).run(last_start + 90)

    (held_at, maximum), (returned_at, mode) = changes(played, "write.maximum")[-1], changes(played, "mode")[-1]
    assert (maximum < 11_500 / 3, mode) == (True, "provisioned")
    assert last_start < held_at < returned_at < held_at + 7
    assert extra_usd(played.result(), alone.result()) < 50
    assert played.owner.drift() == []


def test_a_refused_cut_does_not_hold_up_the_return_and_what_auto_scaling_then_buys_is_taken_back():
    played = simulation(hourly_job([9] * 8)).run(440)
    refusing(played, "UpdateTable", "ValidationException", "No", when=lambda request: "OnDemandThroughput" in request)

    played.run(485)

    [ended_at], (returned_at, _) = minutes_of(messages(played, event="budget-ended")), changes(played, "mode")[-1]
    assert returned_at <= ended_at + 1
    *_, (cut_at, capacity) = changes(played, "write.capacity")
    assert (cut_at > returned_at, capacity < 2000) == (True, True)

"""Every step of a plan fits the budget, and a budget ends only when its money does."""

import pytest

from tests.scenarios import (
    changes,
    extra_usd,
    messages,
    minutes_of,
    on_demand,
    pages,
    provisioned,
    refusing,
    simulation,
    surge,
)
from throttle_guard_sim.cloud.physics import USD_PER_UNIT_HOUR
from throttle_guard_sim.simulation import Controller


def short_job(profile):
    """After its second run, on-demand is cheaper than capacity for a third, so the guard switches."""
    bounds, runs = {"min": 100, "max": 20_000}, [*surge(70, 3000, 10, 15), *surge(70, 3000, 30, 35)[1:]]
    return provisioned(profile=profile, auto_scaling=bounds, warm=20_000, traffic=runs)


def limited(extends="reversible", **limits):
    return {"profiles": {"limited": {"extends": extends, **limits}}}


@pytest.mark.parametrize("indexes", [1, 3, 5])
@pytest.mark.parametrize("hourly_usd", [2, 10])
def test_auto_scaled_indexes_stay_within_the_hourly_budget_at_every_step(indexes, hourly_usd):
    scaled = {"warm": 30_000, "auto_scaling": {"min": 500, "max": 1000}}
    table = provisioned(profile="limited", **scaled, traffic=surge(300, 6000, end=60))
    table["indexes"] = [{"name": f"index-{number}", "write": scaled} for number in range(indexes)]
    played = simulation(table, config=limited(max_extra_usd_per_hour=hourly_usd)).run(50)

    minimums, highest_usd = {}, 0
    for change in played.changes:
        if change.setting == "write.min":
            minimums[change.index] = change.new
            highest_usd = max(highest_usd, sum(units - 500 for units in minimums.values()) * USD_PER_UNIT_HOUR["write"])
    assert len(minimums) == 1 + indexes
    assert hourly_usd / 2 < highest_usd <= hourly_usd
    assert messages(played, event="budget-ended") == []


@pytest.mark.parametrize(
    ("usual", "peak", "rise", "top", "gap", "lag_seconds", "update_seconds"),
    [
        (200, 16_000, 10, 14, 50, 200, 120),  # a switch in the middle of a surge would have to return at once
        (200, 16_000, 1, 25, 57, 120, 5),  # standing capacity gives auto scaling a head start on the next surge
        (600, 16_000, 10, 14, 69, 120, 120),  # the owner's own auto scaling would have climbed slowly
        (1500, 16_000, 5, 6, 61, 200, 120),  # and would have made no second step while the table was updating
        (200, 16_000, 1, 14, 65, 200, 5),  # a switch, just as an unseen surge began, would be forced back
        (200, 8000, 10, 8, 45, 200, 120),  # the owner's auto scaling would have been as slow during a switch
        (600, 16_000, 1, 20, 40, 200, 30),  # the owner's scale-in, seen in the next clock hour, must not hide a raise
        (600, 16_000, 5, 5, 67, 50, 120),  # with no decrease left, what auto scaling adds stays for another hour
    ],
)
def test_the_daily_budget_covers_auto_scaling_that_follows_surges_from_a_raise(
    usual, peak, rise, top, gap, lag_seconds, update_seconds
):
    traffic, period = [[0, usual]], rise + top + gap
    for start in range(20, 6 * period, period):
        traffic += [[start, usual], [start + rise, peak], [start + rise + top, peak], [start + rise + top, usual]]
    scaled = {"warm": 4000, "auto_scaling": {"min": int(usual / 0.7) + 1, "max": 40_000}}
    table = provisioned(profile="anticipating", **scaled, traffic=traffic)
    table["indexes"] = [{"name": "by-status", "write": scaled}]
    aws = {"metric_lag_seconds": lag_seconds, "update_seconds": update_seconds}
    guarded, alone = (
        simulation(table, controller=controller, minutes=6 * period + 140, aws=aws).run().result()
        for controller in (Controller.GUARD, Controller.NONE)
    )

    assert extra_usd(guarded, alone) <= 50
    assert guarded["throttled_units"] < alone["throttled_units"]


def test_help_returns_as_soon_as_the_money_is_free_again():
    day = 24 * 60
    table = on_demand(profile="limited", maximum=500, traffic=surge(100, 2000, end=2 * day))
    played = simulation(table, config=limited(max_extra_usd_per_day=10)).run(day + 3 * 60)

    [ended, *_] = minutes_of(messages(played, event="budget-ended"))
    [first, again, *_] = [minute for minute, units in changes(played, "write.maximum") if units > 500]
    # Spend is kept by the hour, so the first hour's is free again 25 hours after that hour began.
    assert first < ended < 3 * 60
    assert day + 60 <= again <= day + ended + 60


def test_one_shared_budget_pages_twice_however_many_tables_it_ends_for():
    tables = [on_demand(name, maximum=500, traffic=surge(100, 1000, end=300)) for name in ("aaa", "bbb", "ccc")]
    played = simulation(*tables, config={"daily_budget_usd": 10}).run(170)

    assert len(messages(played, event="budget-ended")) > 1
    assert [page.attributes["event"] for page in pages(played)][:2] == ["budget-ending", "budget-ended"]
    assert len(messages(played, event="budget-ended", severity="page")) == 1


@pytest.mark.parametrize("spike_units", [4000, 8000])
def test_a_switch_leaves_room_for_the_spikes_that_burst_credit_served(spike_units):
    table, config = short_job("limited"), limited("full", max_extra_usd_per_hour=20)
    table["read"] = {"capacity": 1500, "warm": 12_000, "traffic": surge(50, spike_units, 28, 29), "repeat_minutes": 30}
    played, alone = (
        simulation(table, controller=each, config=config).run() for each in (Controller.GUARD, Controller.NONE)
    )

    assert changes(played, "mode")[0][1] == "on-demand"
    assert played.result()["throttled_units"] < alone.result()["throttled_units"]
    assert not played.account.resource("orders", None).lanes["read"].throttles


def test_a_switch_that_holds_back_what_auto_scaling_would_serve_goes_back_at_once():
    table = short_job("limited")
    climb = [[0, 50], [50, 50], [200, 30_000]]
    table["read"] = {"warm": 40_000, "auto_scaling": {"min": 100, "max": 40_000}, "traffic": climb}
    played = simulation(table, config=limited("full", max_extra_usd_per_hour=10)).run(200)

    [(_, first), (_, second)] = changes(played, "mode")
    assert (first, second) == ("on-demand", "provisioned")
    assert not played.account.resource("orders", None).lanes["read"].throttles


def test_the_end_of_the_shared_budget_pages_even_if_the_ledger_fails_just_then():
    played = simulation(on_demand(maximum=500, traffic=surge(100, 1000, end=300)), config={"daily_budget_usd": 5})
    refusing(played, "PutItem", "InternalServerError", "", 500, when=lambda request: '"budget_paged":[' in str(request))

    assert len(messages(played.run(260), event="budget-ended", severity="page")) == 1


def test_sides_that_share_a_short_hourly_budget_do_not_take_it_from_each_other_in_turn():
    def runs(low, high):
        shape = [(0, low), (10, high), (18, high), (18, low)]
        return [[0, low], *([start + minute, units] for start in (20, 113, 206) for minute, units in shape)]

    table = on_demand(profile="tight", maximum=56, traffic=runs(27.966, 83.898), retries=3, batch_size=25)
    table["read"] = {"maximum": 583, "traffic": runs(388.362, 2330.171)}
    table["indexes"] = [
        {"name": "narrow", "write": {"maximum": 13, "share": 0.3}},
        {"name": "wide", "write": {"maximum": 56}},
    ]
    tight = {"extends": "full", "max_extra_usd_per_hour": 0.89}

    played = simulation(table, config={"profiles": {"tight": tight}}).run(230)

    values = [units for minute, units in changes(played, "read.maximum") if minute > 20]
    assert len(values) == len(set(values)) > 1

"""The `advised` controllers: advice from the history, judged on the time after it."""

import pytest

from tests.scenarios import BILLS, capped, on_demand, provisioned, simulation, surge
from throttle_guard_sim.simulation import Controller

HISTORY = 3 * 1440
CYCLE = {"traffic": [[0, 600], [720, 1400], [1440, 600]], "repeat_minutes": 1440}


def advised(*tables, minutes, **more):
    return simulation(
        *tables, controller=Controller.ADVISED, minutes=HISTORY + minutes, history_minutes=HISTORY, **more
    )


def test_the_predicted_dollars_are_within_a_tenth_of_what_a_steady_load_is_then_charged():
    result = advised(on_demand(profile=None, **CYCLE), minutes=1440, aws={"call_seconds": 0.01}).run().result()
    [advice] = result["advice"]

    assert (advice["verdict"], result["throttled_units"], result["drift"]) == ("provisioned", 0, [])
    for bill in BILLS:
        assert result[bill] == pytest.approx(advice["usd_per_month"] * 24 / 730, rel=0.1)


def test_the_owner_also_gives_a_table_the_profile_that_its_advice_counts_on():
    job = {"traffic": surge(900, 4000, 70, 100), "repeat_minutes": 1440}
    table = provisioned(profile=None, capacity=1300, auto_scaling={"min": 200, "max": 9000}, warm=9000, **job)
    result = advised(table, minutes=120).run().result()

    assert result["throttled_units"] == 0
    assert result["changes"][0]["second"] < 60 * (HISTORY + 70)


def test_the_owner_switches_to_on_demand_with_the_maximum_that_was_kept():
    bursts = {"traffic": surge(20, 1900, 30, 33), "repeat_minutes": 47}
    played = advised(provisioned(auto_scaling={"min": 50, "max": 5000}, warm=5000, **bursts), minutes=10).run()

    live = played.owner.live(played.account.table("orders"))
    assert (live[None, "mode"], live[None, "write.maximum"]) == ("on-demand", 5000)


@pytest.mark.parametrize("pair", [("advised", "guard"), ("advised-hook", "guard-hook")])
def test_with_no_history_it_is_the_guard(pair):
    ours, guards = (simulation(capped(), controller=Controller(name), minutes=15).run().result() for name in pair)

    assert ours.pop("advice")[0]["usd_per_month"] is None
    assert ours == guards

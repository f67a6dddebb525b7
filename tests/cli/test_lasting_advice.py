"""What `keep`, `diagnose` and the messages say to set for good, and its price."""

import json

import pytest

from tests.scenarios import capped, lane, messages, on_demand, provisioned, refusing, simulation, surge, text
from throttle_guard_sim.simulation import Controller

SCALED = {"capacity": 600, "auto_scaling": {"min": 600, "max": 20_000}, "warm": 20_000}


def for_good(cli, played):
    [incident] = json.loads(cli(played, "diagnose orders --json").stdout)["incidents"]
    return incident["advice"]


def test_keep_shows_the_price_and_the_advised_values_before_it_asks(cli):
    played = simulation(provisioned(traffic=surge(400, 8000, 100, 110), **SCALED)).run(112)
    raised = played.region.scaling.targets["orders", None, "write"].min
    question = " ".join(cli(played, "keep orders", "n\n").stderr.split())
    kept = json.loads(cli(played, "keep orders --yes --json").stdout)

    assert kept["usd_per_month"] == pytest.approx(raised * 0.00065 * 730, rel=0.01)
    assert kept["advised"]["changes"][0]["to"] == "on-demand"
    assert kept["advised"]["usd_per_month"] < kept["usd_per_month"] / 2
    assert f"it costs ${kept['usd_per_month']:,.0f} a month, at the load of the last " in question
    assert f"for ${kept['advised']['usd_per_month']:,.0f} a month: change the capacity mode" in question


def test_with_days_enough_keep_advises_what_advise_does(cli):
    days = 3 * 1440
    table = provisioned(traffic=surge(400, 8000, days + 5, days + 15), **SCALED)
    played = simulation(table, minutes=days + 60, history_minutes=days).run(days + 16)
    [advice] = json.loads(cli(played, "advise orders --json").stdout)["tables"]

    advised = json.loads(cli(played, "keep orders --yes --json").stdout)["advised"]
    assert advised == {"changes": advice["changes"], "usd_per_month": advice["advised_usd_per_month"]}


def test_keep_says_so_if_it_cannot_read_the_metrics_and_still_keeps(cli):
    played = refusing(simulation(capped()).run(15), "GetMetricData", "AccessDenied", "not authorized")
    result = cli(played, "keep orders --yes")

    assert (result.exit_code, "Its price is unknown" in result.stdout, "Kept" in result.stdout) == (0, True, True)


def test_a_message_and_a_report_name_the_same_value_and_the_message_prices_it(cli):
    played = simulation(capped()).run(15)
    [fix] = json.loads(cli(played, "report --json").stdout)["permanent_changes"]

    value, usd = fix["changes"][0]["to"], 2000 * 0.625e-6 * 3600 * 730
    assert f"set the maximum to {value:,} in the table's own code (${usd:,.0f} a month" in text(played)
    assert "own figure" not in text(played)


def test_a_higher_minimum_comes_with_its_price(cli):
    played = simulation(provisioned(traffic=surge(400, 5990), **SCALED), controller=Controller.NONE).run(10)

    assert f"minimum to 9,000 (${9000 * 0.00065 * 730:,.0f} a month, used or not)" in for_good(cli, played)


@pytest.mark.parametrize(("direction", "word", "other"), [("read", "Scan", "Shard"), ("write", "Shard", "Scan")])
def test_a_hot_key_has_advice_for_its_direction(cli, direction, word, other):
    table = on_demand() | {direction: {"hot_key_share": 1, "traffic": surge(50, 3900)}}
    advice = for_good(cli, simulation(table, controller=Controller.NONE).run(12))

    assert (word in advice, other in advice) == (True, False)


@pytest.mark.parametrize(("direction", "is_named"), [("write", True), ("read", False)])
def test_writes_that_recur_may_be_a_bulk_load(direction, is_named):
    table = on_demand() | {direction: {"maximum": 500, "traffic": surge(100, 2000, 10, 16), "repeat_minutes": 30}}
    [learned] = [each for each in messages(simulation(table).run()) if "surge every" in each.subject]

    assert ("StartBulkPutItems" in learned.body) == is_named


@pytest.mark.parametrize("sizes_itself", [True, False])
def test_raises_that_are_each_swallowed_at_once_point_to_a_job_that_sizes_itself(cli, sizes_itself):
    job = provisioned(capacity=100, warm=40_000, traffic=surge(50, 300, 5, 999))
    tight = {"profiles": {"tight": {"extends": "reversible", "max_extra_usd_per_hour": 10 if sizes_itself else 0.05}}}
    played = simulation(job | {"tags": {"throttle-guard": "tight"}}, config=tight, aws={"burst_credit_seconds": 0})
    writes = lane(played)
    for minute in range(10, 45, 5):
        played.run(minute)
        if sizes_itself:
            writes.curve = type(writes.curve)([(0, 1.5 * writes.capacity)], None)

    assert ("sizing itself from the capacity" in for_good(cli, played.run(43))) == sizes_itself

"""Extensions, `hold` and a peak's own budget, through the real handlers and commands."""

import json
import re

import pytest

from tests.cli.test_operator import maximum
from tests.scenarios import extra_usd

WRITE_USD = 0.625e-6 * 3600  # one on-demand write unit a second, for an hour
ON_DEMAND = 'mode = "on-demand"\nwrite = {{ maximum = {maximum}, warm = 40000, traffic = {traffic} }}'
INDEXED = ON_DEMAND + '\nindexes = [{{ name = "by-user", write = {{ maximum = {maximum}, warm = 40000 }} }}]'
FIXED = 'mode = "provisioned"\nwrite = {{ capacity = {maximum}, warm = 40000, traffic = {traffic} }}'
SCALED = FIXED.replace("warm", "auto_scaling = {{ min = {maximum}, max = {maximum} }}, warm")
BURSTS = FIXED.replace("warm", "within_seconds = 5, warm")
PEAK = '{ table = "orders*", date = 2027-01-04, time = "0:20", timezone = "utc", minutes = 300, writes = 6000, %s }'


def scenario(table=ON_DEMAND, *, owners=2000, load=6000, until=9999, profile="", config="", extends="reversible"):
    traffic = [[0, 10], [5, 10], [5, load], [until, load], [until, 10]]
    return f"""
minutes = 2000
aws.burst_credit_seconds = 0
[config]
default_profile = "mine"
{config}
[config.profiles.mine]
extends = "{extends}"
{profile}
[[tables]]
name = "orders"
{table.format(maximum=owners, traffic=traffic)}
"""


def pages(run):
    return [sent.body for sent in run.region.sns.notifications if sent.attributes["severity"] == "page"]


def told(run):
    return "\n".join(sent.body for sent in run.region.sns.notifications)


def throttled(run):
    return run.result()["throttled_units"]


ROOMY = "max_extra_usd_per_day = 1000\n"
HOLD = 'when_budget_ends = "hold"\n'
SMALL = "max_extra_usd_per_hour = 1\n"
CASES = {
    "hourly": (scenario(load=12_000), 20),
    "daily": (scenario(profile="max_extra_usd_per_day = 8"), 60),
    "shared": (scenario(config="daily_budget_usd = 8"), 60),
    "peak": (scenario(profile=SMALL, config=f"peaks = [{PEAK % 'budget_usd = 10'}]"), 80),
    "peak, before it ends": (scenario(profile=SMALL, config=f"peaks = [{PEAK % 'budget_usd = 10'}]"), 45),
    "raise factor": (scenario(owners=50, load=2000), 20),
    "index": (scenario(INDEXED, load=12_000), 20),
    "fixed": (scenario(FIXED, load=9000, profile=SMALL), 20),
    "auto-scaled": (scenario(SCALED, load=9000, profile=SMALL + "max_extra_usd_per_day = 2"), 20),
    "two steps": (
        scenario(
            FIXED.replace("40000", "4000"),
            owners=100,
            load=7000,
            profile=SMALL + 'remedies = ["raise-capacity", "prewarm"]',
        ),
        20,
    ),
    "switch": (
        scenario(BURSTS, owners=100, load=80, profile='max_extra_usd_per_hour = 0.1\nremedies = ["switch-mode"]'),
        40,
    ),
    "switched": (
        scenario(
            BURSTS, owners=100, load=80, profile="max_extra_usd_per_day = 8\nswitches_per_day = 4", extends="full"
        ).replace("[9999, 80], [9999, 10]", "[40, 80], [40, 900]"),
        70,
    ),
    "held, and overdrawn": (
        scenario(profile=HOLD + "max_extra_usd_per_day = 8", config="daily_budget_usd = 1000"),
        300,
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_an_approval_is_enough_for_its_four_hours_and_keeps_to_its_price(cli, simulation, case):
    toml, minute = CASES[case]
    run, alone = simulation(toml).run(minute), simulation(toml, "none").run(minute)
    spent_usd = extra_usd(run.result(), alone.result())
    command = re.findall(r"throttle-guard (approve .*)", told(run))[-1]
    approved = json.loads(cli(run, f"{command} --yes --json").stdout)
    before = throttled(run.run(minute + 25))
    assert throttled(run.run(minute + 239)) == before
    assert extra_usd(run.result(), alone.run(minute + 239).result()) - spent_usd <= approved["most_usd"]


@pytest.mark.parametrize("case", ["hourly", "raise factor"])
def test_an_extension_that_runs_out_under_load_pages_twice_with_the_share_that_fails(cli, simulation, case):
    # $10 an hour admits 6,444 of 12,000, and ten times the owner's maximum admits 500 of 2,000.
    share, most = {"hourly": ("46%", 2000 + 10 / WRITE_USD), "raise factor": ("75%", 10 * 50)}[case]
    run = simulation(CASES[case][0]).run(20)
    cli(run, "extend orders --per-hour 60 --for 1h --yes")
    earlier = len(pages(run))
    assert maximum(run.run(79)) > most
    assert [change.new for change in run.run(95).changes if change.second > 79 * 60] == [int(most)]  # straight there
    ending, ended, *_ = pages(run)[earlier:]
    assert "The extension runs out" in ending
    assert "the extension has ended" in ended  # and not the budget, of which most is left
    assert re.search(share, ending)
    assert re.search(share, ended)
    assert ("max_raise_factor" in ended) == (case == "raise factor")


@pytest.mark.parametrize(
    ("table", "profile"), [(ON_DEMAND, ""), (ON_DEMAND, HOLD), (FIXED, SMALL)], ids=["on-demand", "hold", "fixed"]
)
def test_an_extension_that_runs_out_after_the_load_pages_nobody(cli, simulation, table, profile):
    run = simulation(scenario(table, load=12_000, until=40, profile=profile)).run(20)
    cli(run, "extend orders --per-hour 60 --for 1h --yes")
    earlier = len(pages(run))
    assert run.run(180).owner.drift() == []
    assert len(pages(run)) == earlier


@pytest.mark.parametrize("table", [FIXED, SCALED], ids=["fixed", "auto-scaled"])
def test_a_held_raise_lasts_into_the_next_day_and_goes_back_after_the_load(simulation, table):
    run = simulation(scenario(table, owners=100, load=1000, until=1700, profile=HOLD + "max_extra_usd_per_day = 2"))
    before = throttled(run.run(20))
    assert throttled(run.run(1700)) == before
    assert [page.count("the raise stays") for page in pages(run)] == [1, 1]  # one a day
    assert "It admits the present load" in pages(run)[0]
    assert run.run(1850).owner.drift() == []


def test_a_page_names_the_extension_that_is_too_small_and_not_the_profiles_budget(cli, simulation):
    run = simulation(CASES["hourly"][0]).run(20)
    cli(run, "extend orders --per-hour 15 --for 4h --yes")
    page = pages(run.run(45))[-1]
    assert "The extension to $15.00 an hour stops the writes at" in page
    assert "$10.00 an hour (max_extra_usd_per_hour)" not in page
    [refusal] = json.loads(cli(run, "diagnose orders --json").stdout)["refusals"]
    assert "The extension to $15.00 an hour stops the writes at" in refusal["reason"]


def test_the_shared_budget_ends_a_held_raise(simulation):
    toml = scenario(profile=HOLD + "max_extra_usd_per_day = 8", config="daily_budget_usd = 20")
    run = simulation(toml).run(200)
    assert maximum(run) == 2000
    assert 8 < run.result()["cost_usd"] - simulation(toml, "none").run(200).result()["cost_usd"] <= 20
    assert re.search(r"would pass .*daily_budget_usd.*go back now.*67% of the writes", "\n".join(pages(run)))


@pytest.mark.parametrize("table", [ON_DEMAND, FIXED, SCALED], ids=["on-demand", "fixed", "auto-scaled"])
def test_tables_that_raise_together_keep_within_their_peaks_budget(simulation, table):
    # The ordinary budgets can buy nothing, so all that is spent is the peak's.
    profile, peaks = "max_extra_usd_per_hour = 0.01", f"peaks = [{PEAK % 'budget_usd = 20'}]"
    toml = scenario(table + "\ncount = 3", profile=profile, config=peaks)
    run = simulation(toml).run(300)
    assert 10 < run.result()["cost_usd"] - simulation(toml, "none").run(300).result()["cost_usd"] <= 20
    assert run.owner.drift() == []


def test_status_shows_what_a_peaks_own_budget_has_paid(cli, simulation):
    run = simulation(scenario(config=f"peaks = [{PEAK % 'budget_usd = 100'}]")).run(65)
    [table] = json.loads(cli(run, "status --json").stdout)["tables"]
    assert table["peak_spent_usd"] == pytest.approx(4000 * WRITE_USD, rel=0.1)  # an hour above the owner's maximum
    assert f"own budget of $100.00: about ${table['peak_spent_usd']:.2f} more" in cli(run, "status").stdout


def test_status_offers_the_command_that_lifts_any_budget(cli, simulation):
    run = simulation(scenario(load=12_000, profile=HOLD)).run(20)
    cli(run, "extend orders --per-hour 60 --for 20m --yes")
    assert "stays; `throttle-guard approve orders`" in cli(run.run(45), "status").stdout


def test_restore_calls_off_a_peak_and_says_that_a_routine_can_bring_a_raise(cli, simulation):
    run = simulation(scenario(load=10, config=f"peaks = [{PEAK % 'budget_usd = 100'}]")).run(30)
    assert "may bring a raise in 15 minutes" in cli(run, "restore orders --yes").stdout
    assert maximum(run.run(44)) == 2000


def test_a_glob_meets_a_table_that_is_created_later(simulation):
    peak = (PEAK % "budget_usd = 100").replace("0:20", "1:40")
    run = simulation(scenario(load=10, config=f"peaks = [{peak}]"))
    run.account.drop_table("orders")
    run.run(10).region.add_table("orders", run.scenario.tables[0])
    assert maximum(run.run(99)) == 1.2 * 6000


def test_a_factor_on_an_idle_table_is_told_without_a_page(simulation):
    peak = (PEAK % "factor = 5").replace("writes = 6000, ", "")
    run = simulation(scenario('mode = "on-demand"', config=f"peaks = [{peak}]")).run(30)
    assert told(run).count("the factor has nothing to multiply") == 1
    assert pages(run) == []

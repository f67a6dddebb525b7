"""The commands on global tables."""

import json
from pathlib import Path

import pytest

TABLES = """
minutes = 60
[[tables]]
name = "orders"
mode = "on-demand"
replicas = ["eu-west-1"]
write = { maximum = 1000, traffic = [[0, 100], [5, 100], [5, 2000]] }
[[tables]]
name = "old"
mode = "provisioned"
replicas = ["us-west-2"]
global_table = "legacy"
write = { capacity = 1000, traffic = [[0, 100]] }
[[tables]]
name = "local"
mode = "provisioned"
global_table = "same-account"
write = { capacity = 1000, traffic = [[0, 100]] }
"""
PEAK = '[[peaks]]\ntable = "orders"\ntime = "09:00"\ntimezone = "UTC"\nminutes = 10\nwrites = 1500\n'


def write_config(home, more=""):
    Path("throttle-guard.toml").write_text(
        f'default_profile = "reversible"\nglobal_tables.home_region = "{home}"\n{more}'
    )


def test_scan_marks_global_tables_and_prices_idle_capacity_in_its_own_region(cli, simulation):
    run = simulation(TABLES, "none").run(10)

    rows = {row["table"]: row for row in json.loads(cli(run, "scan --json").stdout)["rows"] if row["peak_units"]}
    shown = cli(run, "scan").stdout

    assert {name: (row["global"], row["replicas"]) for name, row in rows.items()} == {
        "orders": ("eventually consistent", ["eu-west-1"]),
        "old": ("legacy", ["us-west-2"]),
        "local": (None, []),
    }
    assert ["orders (global)" in shown, "old (global)" in shown, "local (global)" in shown] == [True, True, False]
    assert rows["old"]["idle_usd_per_month"] == rows["local"]["idle_usd_per_month"]


@pytest.mark.parametrize(
    ("home", "words"), [("us-east-1", "Change the on-demand write"), ("eu-west-1", "only the home")]
)
def test_diagnose_says_which_region_would_act(cli, simulation, home, words):
    write_config(home)

    assert words in cli(simulation(TABLES, "none").run(10), "diagnose orders").stdout


@pytest.mark.parametrize(("home", "exit_code"), [("us-east-1", 0), ("eu-west-1", 1)])
def test_check_passes_a_peak_only_if_a_guard_would_prepare_for_it(cli, simulation, home, exit_code):
    write_config(home, PEAK)

    assert cli(simulation(TABLES, "none").run(4), "check").exit_code == exit_code


def test_replay_plays_a_global_table_as_its_home_would(cli, simulation):
    write_config("us-east-1")

    played = json.loads(cli(simulation(TABLES, "none").run(20), "replay orders --days 1 --json").stdout)["simulated"]

    assert played["guard"]["throttled_units"] < played["none"]["throttled_units"] / 2


def test_restore_names_the_other_regions_when_there_is_nothing_to_restore_here(cli, simulation):
    assert "a guard in eu-west-1 may have" in cli(simulation(TABLES).run(10), "restore orders --yes").stdout

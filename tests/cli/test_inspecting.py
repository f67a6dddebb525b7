import json
import shlex
import tomllib
from collections import Counter
from pathlib import Path

import pytest

from throttle_guard_sim.cloud.account import RefusedError

ORDERS = """
minutes = 600
[[tables]]
name = "orders"
mode = "on-demand"
write = { maximum = 500, units_per_request = 2, traffic = [[0, 50], [10, 50], [10, 1000], [40, 1000], [40, 50]] }
"""
HOT_KEY = """
minutes = 60
[[tables]]
name = "counters"
mode = "provisioned"
write = { capacity = 6000, hot_key_share = 0.9, hot_key = "[bold]pat@example.com\\u001b[2J", traffic = [[0, 2000]] }
"""
INSIGHTS_ON = '[[changes]]\nminute = 0\ntable = "counters"\nsetting = "insights"\nto = "throttled-keys"'
INDEXED = """
minutes = 600
[[tables]]
name = "carts"
mode = "provisioned"
write = { capacity = 2000, traffic = [[0, 50], [10, 50], [10, 1000], [40, 1000], [40, 50]] }
read = { capacity = 100, warm = 3000, auto_scaling = { min = 50, max = 400, target = 50 }, traffic = [[0, 50]] }
indexes = [{ name = "by-user", write = { capacity = 100, warm = 4000 } }]
"""
SEVERAL_TABLES = (
    ORDERS
    + """
[[tables]]
name = "near-warm"
mode = "on-demand"
write = { traffic = [[0, 3600]] }
[[tables]]
name = "near-bound"
mode = "provisioned"
read = { capacity = 200, auto_scaling = { min = 5, max = 200 }, traffic = [[0, 140]] }
[[tables]]
name = "oversized"
mode = "provisioned"
write = { capacity = 8000, traffic = [[0, 80]] }
"""
)


@pytest.fixture
def history(simulation):
    """An account with no guard, whose tables have run until `minute`."""
    return lambda toml, minute: simulation(toml, "none").run(minute)


def watch(run):
    calls = Counter()

    def count(answer, call):
        calls[call.operation] += 1
        return answer(call)

    run.region.wire.interceptors.append(count)
    return calls


def deny(run, operation, table=None):
    def refuse(answer, call):
        if call.operation == operation and table in (None, call.request.get("TableName")):
            raise RefusedError("AccessDeniedException", f"not authorized to perform {operation}")
        return answer(call)

    run.region.wire.interceptors.append(refuse)


@pytest.mark.parametrize("command", ["diagnose orders --as full", "scan", "replay orders --as full"])
def test_it_only_reads(cli, history, command):
    calls = watch(run := history(ORDERS, 20))
    cli(run, command)
    assert "GetMetricData" in calls
    assert all(operation.startswith(("Describe", "List", "Get")) for operation in calls)


@pytest.mark.parametrize("command", ["diagnose orders", "scan", "replay orders"])
def test_unreadable_metrics_are_an_error_and_never_quiet(cli, history, command):
    deny(run := history(ORDERS, 20), "GetMetricData")
    result = cli(run, command)
    assert (result.exit_code, result.stdout) == (3, "")
    assert "Allow GetMetricData" in result.stderr


def test_diagnose_names_the_cause_and_the_profile_that_would_act(cli, history):
    result = cli(history(ORDERS, 20), "diagnose orders")
    assert result.exit_code == 1
    assert "writes are throttled (on-demand-maximum)" in result.stdout
    assert f"demand was between {500 + (2000 - 500) / 11:,.0f} and 2,000" in result.stdout
    assert '"reversible" does' in result.stdout


def test_diagnose_predicts_what_the_deployed_guard_does(cli, history, simulation):
    Path("throttle-guard.toml").write_text('[tables]\n"ord*" = "reversible"')
    found = json.loads(cli(history(ORDERS, 13), "diagnose orders --json").stdout)
    [done] = simulation('config.default_profile = "reversible"' + ORDERS).run(13.5).changes
    assert found["changes"] == [{"index": None, "setting": "write.maximum", "from": done.old, "to": done.new}]
    assert json.loads(shlex.split(found["commands"][0])[-1]) == {"MaxWriteRequestUnits": done.new}
    assert found["usd_per_hour"] == pytest.approx((done.new - done.old) * 0.625 * 3600 / 1e6)


def test_diagnose_blames_the_index_for_back_pressure(cli, history):
    [incident] = json.loads(cli(history(INDEXED, 20), "diagnose carts --json").stdout)["incidents"]
    assert (incident["index"], incident["cause"]) == ("by-user", "provisioned-capacity")


@pytest.mark.parametrize("at", ["0:20", "00:20 UTC", "2027-01-04 00:20 UTC", "2027-01-04T02:20+02:00", "4h40m ago"])
def test_diagnose_looks_at_a_past_time_and_says_whose_settings_it_has(cli, history, at):
    found = json.loads(cli(history(ORDERS, 300), f"diagnose orders --at '{at}' --json").stdout)
    assert found["at"] == "2027-01-04T00:21:00+00:00"
    assert [incident["cause"] for incident in found["incidents"]] == ["on-demand-maximum"]
    assert "settings are today's" in found["notes"][0]


def test_diagnose_finds_throttling_that_has_just_ended(cli, history):
    result = cli(history(ORDERS, 100), "diagnose orders")
    assert "(on-demand-maximum)" in result.stdout
    assert "ended at 00:40 UTC" in result.stdout


def test_diagnose_of_a_quiet_table_succeeds(cli, history):
    result = cli(history(ORDERS, 300), "diagnose orders")
    assert result.exit_code == 0
    assert "no throttling" in result.stdout


def test_hot_keys_are_shown_quoted_and_left_out_of_the_report(cli, history):
    result = cli(history(HOT_KEY + INSIGHTS_ON, 20), "diagnose counters --report page.html")
    assert r"100%  '[bold]pat@example.com\x1b[2J'" in result.stdout
    page = Path("page.html").read_text()
    assert "hot-key" in page
    assert "<svg" in page
    assert "pat@example.com" not in page


def test_without_contributor_insights_it_gives_the_command_to_turn_it_on(cli, history):
    result = cli(history(HOT_KEY, 20), "diagnose counters")
    assert "Contributor Insights is off" in result.stdout
    assert "--contributor-insights-mode THROTTLED_KEYS" in result.stdout


def test_unreadable_hot_keys_do_not_spoil_the_diagnosis(cli, history):
    deny(run := history(HOT_KEY + INSIGHTS_ON, 20), "GetInsightRuleReport")
    result = cli(run, "diagnose counters")
    assert "(hot-key)" in result.stdout
    assert "Allow GetInsightRuleReport" in result.stdout
    assert "update-contributor-insights" not in result.stdout


def test_scan_ranks_by_throttling_then_by_nearness_to_a_limit(cli, history):
    result = cli(history(SEVERAL_TABLES, 25), "scan --json")
    found = json.loads(result.stdout)
    ranked = [(row["table"], row["limit"], round(row["closeness"], 2)) for row in found["rows"][:4]]
    assert result.exit_code == 1
    assert ranked == [
        ("orders", "maximum", 1),
        ("near-warm", "warm", 0.9),
        ("near-bound", "max", 0.7),
        ("oversized", "capacity", 0.01),
    ]
    assert found["rows"][3]["utilisation"] == pytest.approx(0.01)
    assert found["rows"][3]["idle_usd_per_month"] == pytest.approx((8000 - 80) * 0.00065 * 730)
    assert found["account_quota_shares"]["write"] == pytest.approx((8000 + 5) / 80_000)


@pytest.mark.parametrize(
    ("mode", "write", "limit"),
    [
        ("on-demand", "warm = 4100", ["warm", 5 * 1000]),  # five partitions
        ("provisioned", "capacity = 100, auto_scaling = { min = 5, max = 900 }", ["max", 900]),
        ("provisioned", "auto_scaling = { min = 5, max = 90000 }", ["quota", 40_000]),
    ],
)
def test_scan_names_the_limit_that_a_growing_load_would_meet_first(cli, history, mode, write, limit):
    toml = f'minutes = 5\n[[tables]]\nname = "orders"\nmode = "{mode}"\nwrite = {{ {write}, traffic = [[0, 1]] }}'
    first = json.loads(cli(history(toml, 5), "scan --json").stdout)["rows"][0]
    assert [first["limit"], first["limit_units"]] == limit


def test_scan_leaves_unused_capacity_to_advise(cli, history):
    printed = cli(history(SEVERAL_TABLES, 25), "scan --top 1").stdout
    assert ("orders" in printed, "oversized" in printed) == (True, False)
    assert "  throttle-guard advise" in printed.splitlines()


def test_scan_batches_its_calls_and_knows_their_cost(cli, history):
    run = history('minutes = 5\n[[tables]]\nname = "shard"\nmode = "provisioned"\ncount = 1000', 4)
    calls = watch(run)
    result = cli(run, "scan --json")
    found = json.loads(result.stdout)
    assert (result.exit_code, len(found["rows"])) == (0, 2000)
    assert calls.pop("DescribeTable") == 1000
    assert calls.total() <= 45
    assert found["metrics_read"] == run.region.metrics.billed_metrics
    assert found["query_cost_usd"] == pytest.approx(0.04)


def test_scan_goes_on_past_a_table_that_it_may_not_read(cli, history):
    deny(run := history(SEVERAL_TABLES, 25), "DescribeTable", "oversized")
    found = json.loads(cli(run, "scan --json").stdout)
    assert (list(found["unreadable"]), len(found["rows"])) == (["oversized"], 6)
    deny(run, "DescribeTable")
    assert cli(run, "scan").exit_code == 3


def test_scan_of_an_empty_region_succeeds(cli, history):
    result = cli(history("minutes = 5\ntables = []", 1), "scan")
    assert (result.exit_code, result.stdout.startswith("0 tables")) == (0, True)


@pytest.mark.parametrize(("toml", "table"), [(ORDERS, "orders"), (INDEXED, "carts")])
def test_replay_without_the_guard_reproduces_what_happened(cli, history, toml, table):
    run = history(toml, 63)
    simulated = json.loads(cli(run, f"replay {table} --json").stdout)["simulated"]
    happened = history(toml, 60).result()
    for figure in ("requested_units", "throttled_units", "cost_usd", "cost_by_the_hour_usd"):
        assert simulated["none"][figure] == pytest.approx(happened[figure], rel=0.01)
    assert simulated["guard"]["throttled_units"] < happened["throttled_units"] / 4
    assert simulated["on-demand"]["throttled_units"] == 0


def test_a_saved_replay_simulates_to_the_same_result(cli, history):
    Path("mine.toml").write_text(
        'profiles.Tight = { extends = "reversible", max_raise_factor = 2 }\n'
        'peaks = [{ table = "orders", time = 12:00:00, timezone = "Europe/Paris", minutes = 5, writes = 600 }]'
    )
    command = "replay orders --config mine.toml --as tight --save 'my orders' --json"
    replayed = json.loads(cli(history(ORDERS, 30), command).stdout)
    assert [change["to"] for change in replayed["simulated"]["guard"]["changes"]] == [1000]
    again = cli(None, f"simulate '{replayed['scenario']}' --controllers none,guard,on-demand --json")
    assert json.loads(again.stdout) == replayed["simulated"]


def test_replay_plays_a_narrow_index_by_its_share_with_its_back_pressure(cli, history):
    toml = INDEXED.replace("capacity = 100, warm = 4000", "capacity = 10, share = 0.05")
    found = json.loads(cli(history(toml, 63), "replay carts --save saved --json").stdout)
    [table] = tomllib.loads(Path(found["scenario"]).read_text())["tables"]
    assert table["indexes"][0]["write"]["share"] == 0.05
    happened = history(toml, 60).result()["throttled_units"]
    assert found["simulated"]["none"]["throttled_units"] == pytest.approx(happened, rel=0.01)
    assert found["caveats"][-1].endswith("by-user 0.05.")


def test_replay_plays_batches_and_says_which_end_of_the_range_of_demand(cli, history):
    toml = ORDERS.replace("units_per_request = 2", "units_per_request = 2, batch_size = 25")
    found = json.loads(cli(history(toml, 23), "replay orders --save saved --json").stdout)
    [table] = tomllib.loads(Path(found["scenario"]).read_text())["tables"]
    assert (table["write"]["batch_size"], table["write"]["units_per_request"]) == (25, 2)
    refused = (2 * 1000 - 500) * 10 * 60
    assert f"between {refused / 11:,.0f} and {refused:,} units. The replay plays the high end" in found["caveats"][2]


def test_diagnose_gives_demand_as_a_range(cli, history):
    run, least = history(ORDERS, 20), 500 + (2000 - 500) / 11
    [incident] = json.loads(cli(run, "diagnose orders --json").stdout)["incidents"]
    assert (incident["least_demand_units"], incident["demand_units"]) == pytest.approx((least, 2000))
    assert f"between {least:,.0f} and 2,000" in cli(run, "diagnose orders --report page.html").stdout
    assert "The least demand" in Path("page.html").read_text()


def test_replay_says_that_it_is_simulated_and_cannot_see_keys(cli, history):
    result = cli(history(HOT_KEY, 20), "replay counters --report page.html")
    for shown in (result.stdout, Path("page.html").read_text()):
        assert "Simulated" in shown
        assert "History does not show keys" in shown


@pytest.mark.parametrize(
    ("command", "exit_code", "line"),
    [
        ("diagnose ordres", 4, "There is no table ordres"),
        ("diagnose orders --at noon", 2, "is not a time"),
        ("diagnose orders --at 25:00", 2, "is not a time"),
        ("diagnose orders --at 359h", 2, "the last 14 days"),
        ("diagnose orders --at 2027-02-01", 2, "the last 14 days"),
        ("diagnose orders --as ful", 2, 'did you mean "full"?'),
        ("diagnose orders --config none.toml", 2, "none.toml: No such file"),
        ("diagnose orders --report no/page.html", 2, "cannot write"),
        ("replay orders --days 15", 2, "14"),
        ("replay orders --save ..", 2, "it is not empty"),
        ("replay idle", 4, "no traffic to replay"),
    ],
)
def test_bad_input_is_refused(cli, history, command, exit_code, line):
    result = cli(history(ORDERS + '[[tables]]\nname = "idle"\nmode = "on-demand"', 20), command)
    assert (result.exit_code, result.stdout) == (exit_code, "")
    assert line in result.stderr

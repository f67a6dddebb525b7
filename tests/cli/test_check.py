import json
import re
import shlex
import socket
import subprocess
import sys
from collections import Counter
from importlib.metadata import version
from pathlib import Path

import pytest

from throttle_guard_sim.cloud.account import ACCOUNT, RefusedError

ORDERS = """
minutes = 400
[[tables]]
name = "orders"
mode = "on-demand"
count = 3
write = { maximum = 1500, warm = 40000, traffic = [[0, 800]] }
"""
OTHERS = """
[[tables]]
name = "world"
mode = "on-demand"
replicas = ["eu-west-1"]
write = { maximum = 100 }
[[tables]]
name = "tagged"
mode = "on-demand"
tags = { throttle-guard = "reversible" }
[[tables]]
name = "mistagged"
mode = "on-demand"
tags = { throttle-guard = "full" }
"""
REVERSIBLE = 'default_profile = "reversible"\n'


def peak(table, **keys):
    keys = {"date": "2027-01-04", "time": '"03:00"', "timezone": '"UTC"', "minutes": 60} | keys
    return f'[[peaks]]\ntable = "{table}"\n' + "".join(f"{key} = {value}\n" for key, value in keys.items())


@pytest.fixture
def account(simulation):
    return lambda toml=ORDERS + OTHERS, minute=65: simulation(toml, "none").run(minute)


@pytest.fixture
def check(cli):
    def run(account, config, options=""):
        Path("throttle-guard.toml").write_text(config)
        result = cli(account, f"check --json {options}")
        found = json.loads(result.stdout)
        assert result.exit_code == (0 if found["passed"] else 1)
        return found

    return run


@pytest.fixture
def no_credentials(monkeypatch):
    """The metadata service is not switched off, and nothing can be sent."""
    for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_REGION", "AWS_EC2_METADATA_DISABLED"):
        monkeypatch.delenv(name)
    monkeypatch.setenv("BOTO_CONFIG", "/dev/null")
    monkeypatch.setattr(socket, "getaddrinfo", lambda *_: pytest.fail("It tried the network."))


def codes(found):
    return [(finding["level"], finding["code"]) for finding in found["findings"]]


def test_without_credentials_it_checks_the_file_and_calls_nothing(check, no_credentials):
    found = check(None, REVERSIBLE + peak("orders", date="2999-01-01", writes=5))
    assert (found["passed"], found["account"], found["findings"]) == (True, None, [])


def test_online_fails_without_credentials(cli, monkeypatch):
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    monkeypatch.setenv("BOTO_CONFIG", "/dev/null")
    result = cli(None, "check --online")
    assert (result.exit_code, "--offline" in result.stderr) == (3, True)


def test_a_file_that_is_not_valid_is_bad_input(cli):
    Path("other.toml").write_text("daily_budget = 5")
    result = cli(None, "check --config other.toml")
    assert (result.exit_code, "daily_budget_usd" in result.stderr) == (2, True)


def test_it_says_when_there_is_no_file(cli):
    assert "There is no throttle-guard.toml here" in cli(None, "check --offline").stdout


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ("max_extra_usd_per_day = 201", "all tables together have $200.00"),
        ("max_extra_usd_per_hour = 2", "come to $48.00"),
        ("max_extra_usd_per_hour = 101", "paid for through 30 minutes"),
        ("max_extra_usd_per_hour = 0", "can pay for no raise"),
    ],
)
def test_a_budget_out_of_reach_is_a_warning(check, keys, words):
    config = f'default_profile = "mine"\n[profiles.mine]\nextends = "reversible"\n{keys}'
    found = check(None, config, "--offline")
    [finding] = found["findings"]
    assert (found["passed"], finding["key"], words in finding["text"]) == (True, "profiles.mine", True)
    assert not check(None, config, "--offline --strict")["passed"]


@pytest.mark.parametrize(
    ("config", "table", "can_act"),
    [
        ("", "orders", False),
        ('tag_profiles = ["reversible"]\n', "orders", True),
        (REVERSIBLE + '[tables]\n"ord*" = "off"\n', "orders", False),
        (REVERSIBLE + '[tables]\n"ord*" = "off"\n', "ord*", False),
        ('[tables]\norders-eu = "full"\n', "orders-*", True),
        ('[tables]\n"carts-*" = "full"\n', "orders-*", False),
    ],
)
def test_the_file_alone_shows_a_peak_that_no_profile_prepares_for(check, config, table, can_act):
    found = check(None, config + peak(table, date="2999-01-01", writes=5), "--offline")
    assert codes(found) == ([] if can_act else [("warning", "cannot-act")])


def test_each_table_has_its_profile_and_the_reason(check, account):
    config = 'tag_profiles = ["reversible"]\n[tables]\n"orders-*" = "full"\norders-2 = "off"\ngone = "off"'
    found = check(account(minute=1), config)
    assert {each.pop("table"): tuple(each.values()) for each in found["tables"]} == {
        "orders-1": ("full", "tables", "orders-*"),
        "orders-2": ("off", "tables", "orders-2"),
        "orders-3": ("full", "tables", "orders-*"),
        "tagged": ("reversible", "tag", "reversible"),
        "mistagged": ("observe", "tag", "full"),
        "world": ("observe", "default", None),
    }
    assert codes(found) == [("warning", "unused-entry"), ("warning", "ignored-tag")]


@pytest.mark.parametrize(
    ("config", "expected", "words"),
    [
        (REVERSIBLE + peak("orders-1", writes=5, date="2026-01-01"), ("warning", "past-peak"), "in the past"),
        (REVERSIBLE + peak("Orders-1", writes=5), ("problem", "no-table"), 'did you mean "orders-1"'),
        (REVERSIBLE + peak("carts-*", writes=5), ("problem", "no-table"), "matches no table"),
        (REVERSIBLE + peak("world", writes=500), ("problem", "global"), "global table"),
        (REVERSIBLE + peak("world", writes=5), ("warning", "cannot-act"), "global table"),
        (REVERSIBLE + peak("world", factor=5), ("warning", "no-usual-load"), "no load in the last week"),
        (REVERSIBLE + peak("orders-1", index_reads="{ nope = 5 }"), ("problem", "no-index"), "index_reads"),
        (REVERSIBLE + peak("orders-1", writes=20000, budget_usd=999), ("problem", "bound"), "max_raise_factor = 16"),
        (REVERSIBLE + peak("orders-1", writes=9000), ("problem", "budget"), "max_extra_usd_per_hour"),
        (peak("orders-1", writes=5), ("warning", "cannot-act"), "prepares for no peak"),
        ('default_profile = "off"\n' + peak("orders-1", factor=5), ("problem", "profile-raise-maximum"), "[tables]"),
    ],
)
def test_what_stands_in_a_peaks_way(check, account, config, expected, words):
    [finding] = [each for each in check(account(), config)["findings"] if each["key"] == "peaks[0]"]
    assert ((finding["level"], finding["code"]), words in finding["text"]) == (expected, True)


def test_a_factor_with_nothing_to_multiply_passes_but_is_not_called_met(cli, check, account):
    new, config = account(ORDERS, minute=0), REVERSIBLE + peak("orders-1", factor=2)
    found = check(new, config)
    assert (found["passed"], found["peaks"][0]["met"], codes(found)) == (True, False, [("warning", "no-usual-load")])
    assert "04:00 UTC: not rehearsed" in cli(new, "check").stdout

    assert check(new.run(65), config)["peaks"][0]["met"]


def test_a_long_peak_meets_the_shared_budget_by_the_day(check, account):
    config = REVERSIBLE + peak("orders-*", writes=2000, minutes=5 * 1440)
    [rehearsed] = check(account(), "daily_budget_usd = 100\n" + config)["peaks"]
    assert (rehearsed["met"], rehearsed["usd"] > 400) == (True, True)
    assert codes(check(account(ORDERS), "daily_budget_usd = 60\n" + config)) == [("problem", "budget")]


@pytest.mark.parametrize("minutes", [1, 5, 60])
def test_the_budget_that_it_names_for_a_glob_is_enough(cli, check, account, simulation, minutes):
    def sale(usd):
        return peak("orders-*", factor=10, minutes=minutes, budget_usd=usd)

    found = check(account(ORDERS), REVERSIBLE + sale(5))
    [rehearsed], [finding] = found["peaks"], found["findings"]
    assert rehearsed["usd"] == pytest.approx(3 * rehearsed["tables"][0]["usd"])
    usd = int(re.search(r"budget_usd = (\d+)", finding["text"])[1])
    assert check(account(ORDERS), REVERSIBLE + sale(usd))["passed"]

    end = 180 + minutes
    tables = ORDERS.replace("[[0, 800]]", f"[[0, 800], [180, 800], [180, 8000], [{end}, 8000], [{end}, 800]]")
    played = simulation(tables + "[config]\n" + REVERSIBLE + sale(usd).replace("peaks", "config.peaks")).run(end + 5)
    assert "; 0 throttled" in cli(played, "scan").stdout


def test_the_command_for_an_unmet_peak_has_the_figure_that_the_guard_would_set(check, account):
    run, config = account(ORDERS), peak("orders-1", writes=4010)
    [command] = check(run, config)["findings"][0]["commands"]
    [change] = check(run, REVERSIBLE + config)["peaks"][0]["tables"][0]["changes"]
    assert f'"MaxWriteRequestUnits":{change["to"]}' in command


def test_a_peaks_whole_cost_has_what_the_owners_settings_serve_besides_what_the_guard_adds(cli, check, account):
    run = account(ORDERS)
    [found] = check(run, REVERSIBLE + peak("orders-1", writes=4000))["peaks"]
    assert found["total_usd"] - found["usd"] == pytest.approx(1500 * 3600 * 0.625e-6)
    printed = cli(run, "check").stdout
    assert f"The guard adds ${found['usd']:.2f}" in printed
    assert f"In all, with what your own settings serve: ${found['total_usd']:.2f}" in printed


def test_the_command_for_an_unmet_peak_meets_it(check, account):
    run, config = account(ORDERS), peak("orders-1", writes=4000)
    [command] = check(run, config)["findings"][0]["commands"]
    words = shlex.split(command)
    throughput = json.loads(words[words.index("--on-demand-throughput") + 1])
    run.region.wire.session().client("dynamodb").update_table(TableName="orders-1", OnDemandThroughput=throughput)
    assert check(run.run(70), config)["peaks"][0]["met"]


def test_provisioned_tables_share_the_accounts_quota(check, account):
    shards = 'minutes = 99\n[[tables]]\nname = "shard"\nmode = "provisioned"\ncount = 4\nwrite = { warm = 30000 }'
    found = check(account(shards, 15), REVERSIBLE + peak("shard-*", writes=20000, budget_usd=999))
    assert codes(found) == [("problem", "account-quota")]
    assert "request-service-quota-increase" in found["findings"][0]["commands"][0]


@pytest.mark.parametrize("operation", ["DescribeTable", "GetMetricData"])
def test_a_table_that_cannot_be_read_does_not_pass(check, account, operation):
    def refuse(answer, call):
        if call.operation == operation and "orders-2" in str(call.request):
            raise RefusedError("AccessDeniedException", "not authorized")
        return answer(call)

    run = account(ORDERS)
    run.region.wire.interceptors.append(refuse)
    [finding] = check(run, REVERSIBLE + peak("orders-*", writes=2000))["findings"]
    assert (finding["level"], finding["code"], finding["tables"]) == ("problem", "unreadable", ["orders-2"])


def test_it_only_reads_and_describes_only_the_tables_of_a_peak(cli, account):
    def count(answer, call):
        calls[call.operation] += 1
        return answer(call)

    run, calls = account(ORDERS + '[[tables]]\nname = "shard"\nmode = "on-demand"\ncount = 200', 5), Counter()
    run.region.wire.interceptors.append(count)
    Path("throttle-guard.toml").write_text(REVERSIBLE + peak("orders-*", writes=2000))
    printed = cli(run, "check").stdout
    assert all(operation.startswith(("Describe", "Get", "List")) for operation in calls)
    assert (calls["DescribeTable"], calls.total()) == (3, 12)
    assert "and 193 more" in " ".join(printed.split())
    assert max(map(len, printed.splitlines())) <= 80


def test_version_imports_none_of_the_work():
    code = "import atexit, sys, throttle_guard_cli as c; atexit.register(lambda: print(*sys.modules)); c.main()"
    done = subprocess.run([sys.executable, "-c", code, "--version"], capture_output=True, text=True, check=True)
    printed, modules = done.stdout.splitlines()
    assert printed == f"throttle-guard {version('throttle-guard')}"
    assert not {"boto3", "botocore", "pydantic", "rich", "throttle_guard"} & set(modules.split())


@pytest.mark.parametrize(("account_id", "passed"), [(ACCOUNT, False), ("999999999999", True)])
def test_a_peak_for_another_account_is_not_rehearsed(account, check, account_id, passed):
    found = check(account(ORDERS), REVERSIBLE + peak("carts", writes=5, account=f'"{account_id}"'))

    assert found["passed"] is passed

import json

import pytest

from throttle_guard_cli.scan import reading
from throttle_guard_sim.cloud.account import RefusedError

NAME, INDEX = "Prod-OrdersStack-OrdersTable315BB997-1X2Y3Z4ABCDEF", "GSI1-customerId-createdAt-index"
LONG_NAMES = f"""
minutes = 30
[[tables]]
name = "{NAME}"
mode = "provisioned"
write = {{ capacity = 30000, auto_scaling = {{ min = 30000, max = 40000 }}, traffic = [[0, 9000]] }}
indexes = [{{ name = "{INDEX}", write = {{ capacity = 800, warm = 12000 }} }}]
"""
QUIET = """
minutes = 30
[[tables]]
name = "orders"
mode = "on-demand"
write = { maximum = 1500, traffic = [[0, 500]] }
read = { traffic = [[0, 1000]] }
"""
NO_POLICY = """
minutes = 30
[[tables]]
name = "idle"
mode = "provisioned"
read = { auto_scaling = { min = 5, max = 900 } }
[[tables]]
name = "stuck"
mode = "provisioned"
read = { capacity = 100, auto_scaling = { min = 5, max = 900, policy = false }, traffic = [[0, 60]] }
"""


@pytest.mark.parametrize(("factor", "limits"), [(2, []), (5, ["maximum"]), (13, ["maximum", "warm"])])
def test_a_factor_shows_what_would_throttle_soonest_first(cli, simulation, factor, limits):
    result = cli(simulation(QUIET, "none").run(10), f"scan --factor {factor} --json")
    assert [row["limit"] for row in json.loads(result.stdout)["rows"] if row["would_throttle"]] == limits
    assert result.exit_code == bool(limits)


def test_a_factor_says_from_which_multiple(cli, simulation):
    printed = cli(simulation(QUIET, "none").run(10), "scan --factor 5").stdout
    assert "orders writes 500 2,500 3.0x on-demand maximum 1,500" in " ".join(printed.split())


def test_a_factor_looks_back_a_week_and_sees_a_short_nightly_job_at_its_full_height(cli, simulation):
    job = "[[0, 100], [60, 100], [60, 1000], [65, 1000], [65, 100]]"
    run = simulation(QUIET.replace("[[0, 500]]", job), "none").run(600)
    found = json.loads(cli(run, "scan --factor 2 --json").stdout)

    assert (found["rows"][0]["peak_units"], found["rows"][0]["would_throttle"]) == (1000, True)
    assert found["metrics_read"] == run.region.metrics.billed_metrics
    assert "in 7 days" in cli(run, "scan --factor 2").stdout
    assert cli(run, "scan --factor 2 --hours 3").exit_code == 0


def test_a_factor_can_pass_the_accounts_quota(cli, simulation):
    scaled = "write = { capacity = 1000, auto_scaling = { min = 5, max = 40000 }, traffic = [[0, 700]] }"
    run = simulation(f'minutes = 9\n[[tables]]\nname = "shard"\nmode = "provisioned"\ncount = 3\n{scaled}', "none")
    result = cli(run.run(8), "scan --factor 30")
    assert (result.exit_code, "want 90,000 write units" in " ".join(result.stdout.split())) == (1, True)


@pytest.mark.parametrize("factor", ["1", "-2", "nan", "inf", "five"])
def test_a_factor_is_a_number_above_one(cli, factor):
    result = cli(None, f"scan --factor {factor}")
    assert (result.exit_code, "--factor" in result.stderr) == (2, True)


@pytest.mark.parametrize("options", ["", "--factor 1000"])
def test_long_names_fit_80_columns_whole(cli, simulation, options):
    lines = cli(simulation(LONG_NAMES, "none").run(20), f"scan {options}").stdout.splitlines()
    assert max(map(len, lines)) <= 80
    assert {NAME, f"  index {INDEX}", f"  throttle-guard diagnose {NAME}"} <= set(lines)


def test_a_target_without_a_policy_stops_at_its_capacity(cli, simulation, monkeypatch):
    monkeypatch.setattr(reading, "MOST_POLICY_READS", 1)
    found = json.loads(cli(simulation(NO_POLICY, "none").run(10), "scan --json").stdout)
    assert [found["rows"][0][key] for key in ("table", "limit", "limit_units")] == ["stuck", "capacity", 100]
    assert found["policies_assumed"] == ["idle"]


def test_policies_that_may_not_be_read_are_assumed(cli, simulation):
    def refuse(answer, call):
        if call.operation == "DescribeScalingPolicies":
            raise RefusedError("AccessDeniedException", "not authorized")
        return answer(call)

    run = simulation(NO_POLICY, "none").run(10)
    run.region.wire.interceptors.append(refuse)
    assert "assumed, not read, on 2 tables" in cli(run, "scan").stdout

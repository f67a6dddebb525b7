import json
import tomllib
from pathlib import Path

import pytest

from throttle_guard_cli.display.simulated import simulated_section
from throttle_guard_cli.playing import play
from throttle_guard_sim.scenario import load_scenario

SCENARIO = """
minutes = 20
config.default_profile = "reversible"

[[tables]]
name = "orders"
mode = "on-demand"
write = { maximum = 500, traffic = [[0, 100], [5, 100], [5, 2000]] }
"""


def owner_sets(setting, minute=1):
    return f'[[changes]]\nminute = {minute}\ntable = "orders"\nsetting = "{setting}"\nto = 600\n'


@pytest.fixture
def simulate(cli):
    def run(options="", toml=SCENARIO):
        Path("surge.toml").write_text(toml)
        return cli(None, f"simulate surge.toml {options}")

    return run


def words(result):
    return " ".join(result.stdout.split())


def test_json_is_all_that_goes_to_standard_output(simulate):
    results = json.loads(simulate("--json --report surge.html").stdout)
    assert list(results) == ["none", "guard"]
    assert results["none"] == {
        "requested_units": 100 * 300 + 2000 * 900,
        "throttled_units": 1500 * 900,
        "cost_usd": (100 * 300 + 500 * 900) * 0.625 / 1e6,
        "cost_by_the_hour_usd": (100 * 300 + 500 * 900) * 0.625 / 1e6,
        **{key: [] for key in ("incidents", "changes", "notifications", "drift", "refused")},
    }
    change = {"second": 480, "table": "orders", "index": None, "setting": "write.maximum", "from": 500}
    assert results["guard"]["changes"][0].items() > change.items()
    assert results["guard"]["notifications"][0].keys() >= {"second", "subject", "body"}
    assert "With the guard" in Path("surge.html").read_text()


def test_the_comparison_shows_both_bills(simulate):
    toml = 'minutes = 30\n[[tables]]\nname = "orders"\nmode = "provisioned"\nwrite = { capacity = 4000 }'
    shown = words(simulate("--controllers none", toml))
    assert "Cost By the hour" in shown
    assert "$1.30 $2.60" in shown
    assert "each clock hour whole" in shown


def test_an_aws_file_overrides_the_keys_that_it_gives_and_no_others(simulate):
    Path("aws.toml").write_text("\ufeff[AWS]\r\nMetric_Lag_Seconds = 50  # measured\r\n")
    overridden = simulate(
        "--json --aws aws.toml", f"aws = {{ metric_lag_seconds = 300, update_seconds = 5 }}{SCENARIO}"
    )
    written_in = simulate("--json", f"aws = {{ metric_lag_seconds = 50, update_seconds = 5 }}{SCENARIO}")
    assert json.loads(overridden.stdout) == json.loads(written_in.stdout)
    assert json.loads(overridden.stdout)["guard"]["changes"][0]["second"] == 410


def test_replay_plays_and_saves_an_aws_file(simulation, cli):
    run = simulation(SCENARIO, "none").run()
    Path("aws.toml").write_text("[aws]\nmetric_lag_seconds = 50\npartial_minutes = true")
    replayed = json.loads(cli(run, "replay orders --aws aws.toml --save kept --json").stdout)["simulated"]
    saved = tomllib.loads(Path("kept/scenario.toml").read_text())["aws"]
    assert saved == {"table_quota": 40_000, "account_quota": 80_000, "metric_lag_seconds": 50, "partial_minutes": True}
    assert replayed == json.loads(
        cli(None, "simulate kept/scenario.toml --controllers none,guard,on-demand --json").stdout
    )
    assert replayed != json.loads(cli(run, "replay orders --json").stdout)["simulated"]


@pytest.mark.parametrize("command", ["simulate surge.toml", "replay orders"])
@pytest.mark.parametrize(
    ("content", "line"),
    [
        ("", "aws.toml: aws: this key is missing"),
        ("update_seconds = 2", "aws.toml: put the keys under a line that says [aws]"),
        ("[aws]\nupdate_second = 2", 'aws.toml: aws: unknown key "update_second"; did you mean "update_seconds"?'),
        ("[aws]\nupdate_seconds = -2", "aws.toml: aws.update_seconds: Input should be greater than or equal to 0"),
        ("The drill passed.\n[aws]", "aws.toml: not valid TOML"),
    ],
)
def test_a_bad_aws_file_gets_one_line(simulation, cli, command, content, line):
    Path("surge.toml").write_text(SCENARIO)
    Path("aws.toml").write_text(content)
    result = cli(simulation(SCENARIO, "none"), f"{command} --aws aws.toml")
    assert (result.exit_code, result.stdout, result.stderr.count("\n")) == (2, "", 1)
    assert result.stderr.startswith(line)


def test_controllers_play_once_each_in_the_order_given(simulate):
    controllers = "On-Demand, guard-hook,proportional,stepwise,on-demand"
    results = json.loads(simulate(f"--json --controllers '{controllers}'").stdout)
    assert list(results) == ["on-demand", "guard-hook", "proportional", "stepwise"]


def test_without_json_there_is_a_timeline_and_a_comparison(simulate):
    shown = words(simulate(toml=SCENARIO + owner_sets("write.maximum")))
    assert "00:01:00 owner orders: on-demand write maximum from 500 to 600" in shown
    assert "00:08:00 diagnosis orders: writes are throttled (on-demand-maximum)" in shown
    assert "00:08:00 change orders: on-demand write maximum from 600 to" in shown
    assert "none 68.85% 1,260,000 $0.36 $0.36 0 0" in shown
    assert "Under guard, still changed at the end: orders: on-demand write maximum from 600 to" in shown


def test_an_owners_change_that_did_not_happen_is_shown(simulate):
    toml = SCENARIO + owner_sets("write.capacity") + owner_sets("write.maximum", minute=21)
    line = "Under none, AWS refused the owner's change of write.capacity to 600 on orders at minute 1: Neither"
    shown = words(simulate("--controllers none", toml))
    assert line in shown
    assert "The scenario ends before 1 of the owner's changes" in shown
    result = simulate("--controllers none --json", toml)
    assert line in result.stderr
    assert [each["setting"] for each in json.loads(result.stdout)["none"]["refused"]] == ["write.capacity"]


def test_of_many_tables_the_worst_are_shown(simulate):
    small = '[[tables]]\nname = "small"\nmode = "on-demand"\ncount = 9\nwrite = { maximum = 1, traffic = [[0, 2]] }'
    shown = words(simulate("--report surge.html", SCENARIO + small))
    assert "the 4 most throttled of 10" in shown
    assert shown.count(" diagnosis ") == 4
    captions = Path("surge.html").read_text().split("<figcaption>")[1:]
    assert (len(captions), captions[0].partition("<")[0]) == (4, "orders: writes")


@pytest.mark.parametrize("tables", ["[]", '[{ name = "idle", mode = "provisioned" }]'])
def test_a_scenario_in_which_nothing_happens_says_so(simulate, tables):
    assert "Nothing to report" in simulate("--report surge.html", f"minutes = 1\ntables = {tables}").stdout
    assert "Nothing to report" in Path("surge.html").read_text()


@pytest.mark.parametrize(
    ("arguments", "line"),
    [
        ("surge.toml --controllers gaurd", '--controllers: there is no controller "gaurd"; did you mean "guard"?'),
        ("surge.toml --controllers ,", '--controllers: there is no controller ""; use one of advised, advised-hook'),
        ("surge.toml --report gone/a.html", "gone/a.html: cannot write the report: No such file or directory"),
        ("surge.toml --report folder.html", "folder.html: cannot write the report: Is a directory"),
        ("surge.toml --report surge.toml", "surge.toml: a report's name must end in .html"),
        ("surge.toml --minute 3", "--minute says when to run a command"),
        ("surge.toml --run status", "--json cannot go with --run"),
        ("gone.toml", "gone.toml: No such file or directory"),
        ("folder.html", "folder.html: Is a directory"),
    ],
)
def test_bad_arguments_get_one_line_before_anything_is_played(cli, monkeypatch, arguments, line):
    monkeypatch.setattr("throttle_guard_cli.playing.play", lambda *_: pytest.fail("It started to play"))
    Path("surge.toml").write_text(SCENARIO)
    Path("folder.html").mkdir()
    result = cli(None, f"simulate {arguments} --json")
    assert (result.exit_code, result.stdout, result.stderr.count("\n")) == (2, "", 1)
    assert result.stderr.startswith(line)


def test_a_history_is_in_no_figure_chart_or_timeline(simulate):
    toml = f"history_minutes = 12\n{SCENARIO}{owner_sets('write.maximum')}"
    shown = words(simulate(toml=toml))
    section = simulated_section("surge", play(load_scenario(Path("surge.toml"))))

    assert "simulated for 8 minutes" in shown
    assert "A history of 12 minutes came first" in shown
    assert "to 600" not in shown
    assert section.comparison[0].throttled_units == (2000 - 600) * 8 * 60
    for panel in section.charts[0].panels:
        assert [point.demand for point in panel.points] == pytest.approx([2000] * 8)


OVER_BUDGET = SCENARIO.replace("minutes = 20", "minutes = 25").replace("maximum = 500", "maximum = 100")


def test_a_page_is_shown_in_full_after_the_first_message(simulate):
    first_message, page = simulate(toml=OVER_BUDGET).stdout.split("The first page")
    assert "Undo now" in first_message
    assert page.split()[0] == "[PAGE]"
    assert "throttle-guard approve orders" in page


def test_commands_run_at_their_minute_and_the_rest_is_played_afterwards(simulate):
    pasted = "throttle-guard approve orders --region us-east-1 --yes"
    result = simulate(f"--minute 15 --run 'diagnose orders' --run '{pasted}'", OVER_BUDGET)
    shown = words(result)
    assert result.exit_code == 0  # though `diagnose` found an incident
    assert f"Simulated, at minute 15: {pasted}" in result.stderr
    assert shown.startswith("orders at 00:15 UTC: writes are throttled")
    assert "00:16:00 change orders: on-demand write maximum from 1,000 to" in shown
    assert "The first message" not in shown


def test_at_the_end_only_the_commands_own_answer_is_printed(simulate):
    status = json.loads(simulate("--run 'status --json'").stdout)
    assert (status["last_run"], status["problems"]) == ("2027-01-04T00:20:00+00:00", [])


def test_commands_go_to_the_last_controller_and_a_failure_keeps_its_exit_code(simulate):
    result = simulate("--controllers guard,none --minute 10 --run status --run scan")
    assert (result.exit_code, result.stdout) == (4, "")
    assert "There is no guard" in result.stderr


def test_a_change_is_still_asked_for(simulate):
    assert simulate("--run 'pause orders'").exit_code == 5


@pytest.mark.parametrize(
    ("options", "line"),
    [
        ("--run aprove", '--run: there is no command "aprove"; did you mean "approve"?'),
        ("--run ''", '--run: there is no command ""'),
        ("--run demo", "--run: `demo` needs no account"),
        ("""--run "pause 'orders" """, "--run: cannot read"),
        ("--run status --minute 21", "--minute: give a minute from 0 to 20"),
        ("--run status --minute -1", "--minute: give a minute from 0 to 20"),
    ],
)
def test_a_bad_command_or_minute_gets_one_line(simulate, options, line):
    result = simulate(options)
    assert (result.exit_code, result.stdout, result.stderr.count("\n")) == (2, "", 1)
    assert result.stderr.startswith(line)

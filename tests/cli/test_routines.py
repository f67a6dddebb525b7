"""What `status` and `diagnose` show of the surges that recur."""

import json
import tomllib
from datetime import datetime
from pathlib import Path

import pytest

from tests.scenarios import on_demand, provisioned, refusing, simulation, surge
from throttle_guard.core.config import Config
from throttle_guard.core.durations import DAY, HOUR, MINUTE, WEEK
from throttle_guard.core.model.history import Routine
from throttle_guard.core.model.table import Direction, Side
from throttle_guard.core.observe import peaks
from throttle_guard_cli.routines import Learned
from throttle_guard_sim.simulation import Controller

JOB = {"traffic": surge(100, 2000, 20, 26), "repeat_minutes": 60}
MINUTES = 5 * 60 + 5  # five runs have been, and the sixth is due at 05:20
DENIED = "AccessDeniedException", "not authorized"


def hourly(profile="reversible"):
    return on_demand(profile=profile, maximum=500, **JOB)


def recorded(table, controller=Controller.NONE, **more):
    return simulation(table, controller=controller, minutes=600, history_minutes=MINUTES, **more).run(MINUTES + 2)


def anticipating(table=None, **profile):
    config = {"default_profile": "mine", "profiles": {"mine": {"extends": "anticipating", **profile}}}
    return recorded(table or hourly(None), Controller.GUARD, config=config)


def diagnosed(cli, played, options=""):
    return json.loads(cli(played, f"diagnose orders --json {options}").stdout)["routines"]


def in_status(cli, played):
    [table] = json.loads(cli(played, "status --json").stdout)["tables"]
    return table["routines"]


def peak_of(entry):
    [peak] = Config.model_validate(tomllib.loads(entry)).peaks
    return peak


def test_diagnose_learns_from_cloudwatch_where_there_is_no_guard(cli):
    [routine] = diagnosed(cli, recorded(hourly()), "--as anticipating")

    assert routine.items() >= {"period_seconds": HOUR, "seconds": 6 * MINUTE, "units": 2000, "runs": 5}.items()
    assert (routine["next_run"], routine["prepares"]) == ("2027-01-04T05:20:00+00:00", True)
    assert (peak_of(routine["peak"]).every_minutes, peak_of(routine["peak"]).writes) == (60, 2000)


def test_diagnose_in_the_middle_of_a_run_still_has_the_jobs_own_period(cli):
    [routine] = diagnosed(cli, recorded(hourly()).run(5 * 60 + 25))

    assert peak_of(routine["peak"]).every_minutes == 60


@pytest.mark.parametrize(("profile", "why"), [("observe", "does not have raise-maximum"), ("reversible", "anticipate")])
def test_diagnose_says_why_a_profile_would_not_prepare(cli, profile, why):
    rare = on_demand(maximum=500, **JOB | {"repeat_minutes": 100})  # a visit's three hours show only one run
    [routine] = diagnosed(cli, recorded(rare), f"--as {profile}")

    assert routine["prepares"] is False
    assert why in routine["why_not"]


def test_the_terminal_and_the_page_have_an_entry_that_can_be_pasted(cli):
    shown = cli(recorded(hourly()), "diagnose orders --as full --report page.html").stdout
    entry = shown[shown.index("[[peaks]]") :].split("\n\n")[0]

    assert "surge every hour" in shown
    assert "The guard would prepare for it." in shown
    assert peak_of(entry).table == "orders"
    assert "every_minutes = 60" in Path("page.html").read_text()


@pytest.mark.parametrize("between_runs", [100, 0])
def test_writes_that_an_index_turns_away_are_given_on_the_table(cli, between_runs):
    table = on_demand(**JOB | {"traffic": surge(between_runs, 2000, 20, 26)})
    table["indexes"] = [{"name": "by-day", "write": {"maximum": 100, "share": 0.25}}]
    [routine] = diagnosed(cli, recorded(table))

    assert (routine["index"], routine["units"]) == ("by-day", 500)
    assert peak_of(routine["peak"]).writes == 2000


@pytest.mark.parametrize("period_seconds", [45 * MINUTE, DAY, 2 * DAY, WEEK])
@pytest.mark.parametrize(
    ("side", "height"),
    [
        (Side(None, Direction.READ), (900, 0, {})),
        (Side(None, Direction.WRITE), (0, 900, {})),
        (Side("by.day", Direction.READ), (0, 0, {"by.day": 900})),
    ],
)
def test_the_entry_covers_every_later_run(period_seconds, side, height):
    start = datetime.fromisoformat("2027-01-06T23:55:40Z").timestamp()
    routine = Routine(
        period_seconds=period_seconds, start=start, seconds=630, units=900, least_units=300, loss_units=1, runs=3
    )
    peak = peak_of(Learned(side, routine, start, share=1).as_peak("orders"))

    assert (peak.reads, peak.writes, peak.index_reads) == height
    for run_at in (start + number * period_seconds for number in (0, 1, 20)):
        occurrence = peaks.next_occurrence(peak, run_at - period_seconds / 2)
        assert (occurrence.start, occurrence.end) == (run_at - 40, run_at + 680)


def test_diagnose_goes_on_without_the_past(cli):
    played = recorded(hourly())
    refusing(played, "GetMetricData", *DENIED, when=lambda request: "'Period': 3600" in str(request))

    assert "The last two weeks cannot be read" in cli(played, "diagnose orders").stdout


def test_status_and_diagnose_agree_with_the_deployed_guard(cli):
    played = anticipating()
    [routine], [found] = in_status(cli, played), diagnosed(cli, played)

    assert routine["prepares"] is True
    assert routine.items() < found.items()
    assert "due at 05:20 UTC. The guard prepares for it." in cli(played, "status").stdout
    assert 5 * 60 + 10 < played.run(5 * 60 + 20).changes[0].second / 60 < 5 * 60 + 20


def test_status_says_when_a_routine_is_not_worth_its_price(cli):
    played = anticipating(provisioned(profile=None, capacity=200, **JOB), saved_request_factor=0)
    [routine] = in_status(cli, played)

    assert routine["prepares"] is False
    assert "saved_request_factor" in routine["why_not"]


def test_status_says_when_a_pause_is_in_the_way(cli):
    played = anticipating()
    cli(played, "pause orders --yes")

    assert [routine["why_not"] for routine in in_status(cli, played)] == ["the guard is paused."]


def test_status_lists_a_routine_without_the_right_to_describe_its_table(cli):
    played = anticipating()
    refusing(played, "DescribeTable", *DENIED, when=lambda request: request["TableName"] == "orders")
    [routine] = in_status(cli, played)

    assert (routine["period_seconds"], routine["prepares"]) == (HOUR, None)

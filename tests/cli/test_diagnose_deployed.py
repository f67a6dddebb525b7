"""`diagnose` where a guard is, or was, deployed. test_inspecting.py has the cases with no ledger."""

import json
import re
from pathlib import Path

import pytest

from tests import scenarios
from tests.custom_resources import destroy
from tests.scenarios import capped, on_demand, refusing, surge
from throttle_guard.ledger.store import FORMAT
from throttle_guard.names import LEDGER_NAME
from throttle_guard_sim.cloud.physics import USD_PER_REQUEST_UNIT
from throttle_guard_sim.scenario import OwnerChange
from throttle_guard_sim.simulation import Controller

# `capped` meets its maximum from minute 5. The guard sees that at minute 8, and sets twice the demand.
OWNERS_MAXIMUM, RAISED_MAXIMUM = 500, 2 * 2000
RAISE = {"index": None, "setting": "write.maximum", "from": OWNERS_MAXIMUM, "to": RAISED_MAXIMUM}
DENIED = "AccessDeniedException", "not authorized"


@pytest.fixture
def diagnose(cli):
    def run(played, options=""):
        return json.loads(cli(played, f"diagnose orders --json {options}").stdout)

    return run


def deployed(profile="reversible", **more):
    """An hour's surge on a capped table."""
    return scenarios.simulation(capped(profile=profile, end=60), **more)


def blockers(found):
    return [blocker["code"] for blocker in found["refusals"]]


def events(found):
    return [notice["event"] for notice in found["recorded"]]


def in_place(found):
    return [(override["owner"], override["value"]) for override in found["outstanding"]]


def test_the_deployed_configuration_comes_before_the_local_file_and_after_the_option(diagnose):
    Path("throttle-guard.toml").write_text('default_profile = "reversible"')
    played = deployed(profile=None).run(20)
    as_deployed, as_given = diagnose(played), diagnose(played, "--config throttle-guard.toml")

    assert (as_deployed["as_deployed"], as_deployed["profile"], as_deployed["changes"]) == (True, "observe", [])
    assert (as_given["as_deployed"], as_given["profile"], as_given["changes"]) == (False, "reversible", [RAISE])


def test_it_promises_no_raise_once_the_budget_has_ended(cli, diagnose):
    config = {"profiles": {"tight": {"extends": "reversible", "max_extra_usd_per_day": 4}}}
    played = deployed(profile="tight", config=config).run(60)
    found = diagnose(played)

    assert (found["changes"], blockers(found)) == ([], ["budget-ended"])
    assert "throttle-guard approve orders" in cli(played, "diagnose orders").stdout


@pytest.mark.parametrize("table", ["", "orders"])
def test_it_promises_no_raise_during_a_pause(cli, diagnose, table):
    played = deployed().run(1)
    cli(played, f"pause {table} --yes")
    found = diagnose(played.run(20))

    assert (found["changes"], blockers(found)) == ([], ["paused"])
    assert found["refusals"][0]["would"] == [RAISE]
    shown = cli(played, "diagnose orders").stdout
    assert f"To resume the guard {'' if table else 'for all tables '}and serve this load" in shown
    assert "throttle-guard approve orders" in shown


def test_it_promises_no_raise_of_what_a_person_has_lowered(cli, diagnose):
    played = deployed().run(15)
    played.owner.make(OwnerChange(minute=15, table="orders", setting="write.maximum", to=600))
    found = diagnose(played.run(25))

    assert (found["changes"], blockers(found), in_place(found)) == ([], ["hands-off"], [])
    assert "To resume the guard and serve this load" in cli(played, "diagnose orders").stdout


def test_it_shows_the_evidence_and_the_range_of_demand_that_a_page_leaves_out(cli):
    played = scenarios.simulation(scenarios.capped(profile=None)).run(15)
    evidence = r"it served 500 units a second and throttled [\d,]+ attempts, so demand was between [\d,]+ and 2,000"

    assert re.search(evidence, cli(played, "diagnose orders").stdout)
    assert "demand was" not in scenarios.text(played, severity="page")


def test_it_says_that_aws_refuses_the_change_that_it_plans(cli):
    played = refusing(deployed(), "UpdateTable", *DENIED).run(20)

    assert "AWS has refused the guard this since 00:08 UTC." in cli(played, "diagnose orders").stdout


@pytest.mark.parametrize("minute", [9, 30], ids=["before the metrics show the raise", "once the throttling is over"])
def test_it_shows_the_raise_in_place_and_plans_no_other(cli, diagnose, minute):
    played = deployed().run(minute)
    found = diagnose(played)

    assert (in_place(found), found["changes"]) == ([(OWNERS_MAXIMUM, RAISED_MAXIMUM)], [])
    extra_units_per_hour = (RAISED_MAXIMUM - OWNERS_MAXIMUM) * 3600
    assert found["usd_per_hour"] == pytest.approx(extra_units_per_hour * USD_PER_REQUEST_UNIT["write"])
    assert f"maximum of {OWNERS_MAXIMUM}." in found["incidents"][0]["evidence"]
    assert "in place: on-demand write maximum 4,000 (yours is 500)" in cli(played, "diagnose orders").stdout


def test_for_an_incident_that_is_over_it_shows_what_the_guard_did(cli, diagnose):
    played = deployed().run(150)
    found, shown = diagnose(played), cli(played, "diagnose orders").stdout

    assert events(found) == ["throttled", "raised", "recovered", "restored"]
    assert (found["changes"], in_place(found)) == ([], [])
    assert "00:08 UTC  raised the on-demand write maximum from 500 to 4,000" in shown
    assert "would do" not in shown


def test_a_long_incident_is_shown_from_its_start_and_judged_by_the_raise_that_it_met(diagnose):
    table = on_demand(maximum=50, traffic=surge(10, 2000, end=40))  # max_raise_factor stops the raise at 500
    found = diagnose(scenarios.simulation(table).run(50))

    assert events(found)[0] == "throttled"
    assert "raised" in events(found)
    assert "maximum of 500." in found["incidents"][0]["evidence"]


def test_each_incident_has_only_its_own_notices(diagnose):
    table = on_demand(maximum=500, traffic=surge(100, 2000) + surge(100, 2000, 120, 140)[1:])
    played = scenarios.simulation(table).run(150)

    assert events(diagnose(played, "--at 00:07")) == ["throttled", "raised", "recovered", "restored"]
    assert events(diagnose(played)) == ["throttled", "raised", "recovered"]


def test_it_says_when_the_guard_missed_an_incident_and_as_gives_a_plan(diagnose):
    played = deployed()
    played.guard.is_running = False
    played.run(70).guard.is_running = True
    found = diagnose(played.run(72))

    assert (events(found), found["changes"]) == ([], [])
    assert "recorded nothing" in found["notes"][-1]
    assert diagnose(played, "--as reversible")["changes"] == [RAISE]


def test_another_profile_is_tried_on_the_owners_settings(diagnose):
    found = diagnose(deployed().run(30), "--as full")

    assert (found["changes"], events(found)) == ([RAISE], [])
    assert "without the guard's changes" in found["notes"][-1]


def test_with_no_ledger_it_plans_as_a_new_guard_and_says_nothing_of_one(diagnose):
    found = diagnose(deployed(controller=Controller.NONE).run(20), "--as reversible")

    assert (found["as_deployed"], found["changes"], found["notes"]) == (False, [RAISE], [])


def test_a_ledger_that_it_may_not_read_is_a_note(diagnose):
    found = diagnose(refusing(deployed(profile=None).run(20), "GetItem", *DENIED))

    assert (found["as_deployed"], found["incidents"][0]["cause"]) == (False, "on-demand-maximum")
    assert found["notes"][0].startswith("The ledger cannot be read")
    assert "Allow GetItem" in found["notes"][0]


def test_a_history_that_it_may_not_read_is_a_note(diagnose):
    found = diagnose(refusing(deployed().run(30), "Query", *DENIED))

    assert (events(found), in_place(found)) == ([], [(OWNERS_MAXIMUM, RAISED_MAXIMUM)])
    assert "Allow Query" in found["notes"][-1]


def test_a_ledger_of_a_later_release_is_a_note(diagnose):
    played = deployed(profile=None).run(20)
    key = {"pk": {"S": "table#orders"}, "sk": {"S": "state"}}
    item = key | {"format": {"N": str(FORMAT + 1)}, "doc": {"S": "{}"}}
    played.region.items.answer("PutItem", {"TableName": LEDGER_NAME, "Item": item})

    assert "upgrade throttle-guard" in diagnose(played)["notes"][0]


def test_after_a_destroy_it_shows_what_was_left_and_says_that_the_guard_is_gone(diagnose, monkeypatch):
    played = deployed().run(10)
    destroy(played, monkeypatch)
    found = diagnose(played.run(30))

    assert (found["as_deployed"], in_place(found)) == (False, [(OWNERS_MAXIMUM, RAISED_MAXIMUM)])
    assert "it was removed at 00:10 UTC" in found["notes"][0]


@pytest.mark.parametrize("minute", [9, 30])
@pytest.mark.parametrize("options", ["", "--as full --report page.html"])
def test_it_writes_nothing_to_aws(cli, minute, options):
    played, operations = deployed().run(minute), set()

    def watch(answer, call):
        operations.add(call.operation)
        return answer(call)

    played.region.wire.interceptors.append(watch)
    cli(played, f"diagnose orders {options}")

    assert "GetItem" in operations
    assert all(operation.startswith(("Describe", "List", "Get", "Query")) for operation in operations)

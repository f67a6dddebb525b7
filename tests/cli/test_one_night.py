"""One night on call, through the real handlers and commands: page, approve, recover, resolve and report."""

import json
import re

import pytest

from tests.cli import nights
from tests.cli.nights import NIGHTS
from tests.pagers import endpoint, pager_of
from tests.scenarios import extra_usd, lane, pages
from throttle_guard_sim.simulation import Controller

MAXIMUM, DEMAND = 1000, 9000
SURGE_ENDS = 200
NIGHT = f"""
minutes = 420

[config]
default_profile = "reversible"
notify = {{ pager = true, label = "prod" }}

[[config.peaks]]
table = "cart*"
date = 2027-01-05
time = "9:00"
timezone = "utc"
minutes = 60
factor = 5

[[tables]]
name = "orders"
mode = "on-demand"

[tables.write]
maximum = {MAXIMUM}
warm = 20000
traffic = [[0, 500], [20, 500], [20, {DEMAND}], [{SURGE_ENDS}, {DEMAND}], [{SURGE_ENDS}, 500]]

[[tables]]
name = "carts"
mode = "on-demand"
write = {{ maximum = 200, traffic = [[0, 100]] }}

[[tables]]
name = "carts-archive"
mode = "on-demand"
write = {{ maximum = 20, traffic = [[0, 10]] }}
tags = {{ throttle-guard = "observe" }}
"""


def test_a_page_at_the_hourly_budget_is_answered_resolved_and_reported(simulation, cli):
    night = simulation(NIGHT).run(35)

    with endpoint() as (pager, deliver):

        def deliver_all():
            while night.guard.pager:
                deliver(night.guard.pager.pop(0))

        # Page: the hourly budget stops the raise well short of the load.
        deliver_all()
        [alert] = [body for body in pager.open.values() if "/orders/" in body["AlarmName"]]
        assert lane(night, table="orders").maximum < 0.7 * DEMAND
        status = cli(night, "status").stdout.splitlines()
        first_table = status.index("") + 1
        assert status[first_table] == "orders (reversible)"
        assert status[first_table + 1].startswith("  Incident: writes")

        # Approve: the command in the page, as it is printed.
        [command] = re.findall(r"throttle-guard (approve orders .*)", alert["AlarmDescription"])
        assert cli(night, f'{command} --yes --reason "the import must finish"').exit_code == 0
        throttled_by_then = night.run(38).result()["throttled_units"]

        # Recover and resolve, while the load goes on.
        night.run(70)
        deliver_all()
        assert alert["AlarmName"] in pager.resolved
        assert not pager.dropped

    result = night.run().result()
    assert result["throttled_units"] == throttled_by_then
    assert result["drift"] == []
    about_orders = [each for each in result["notifications"] if each.get("table") == "orders"]
    assert [each["event"] for each in about_orders if each["severity"] == "page"] == ["refused"]

    # Report: its figures are those that the simulator measured.
    report = json.loads(cli(night, "report orders --since 1d --json").stdout)
    [row], [incident] = report["tables"], report["incidents"]
    [instruction] = [notice for notice in report["notices"] if notice["event"] == "instruction"]
    served_units = (DEMAND - MAXIMUM) * (SURGE_ENDS - 20) * 60 - throttled_by_then  # above the owner's maximum
    assert row["throttle_events"] == pytest.approx(throttled_by_then, rel=0.001)
    assert row["estimated_saved_requests"] == pytest.approx(served_units, rel=0.02)
    assert row["cost_usd"] == pytest.approx(served_units * 0.625e-6, rel=0.02)
    assert incident["cause"] == "on-demand-maximum"
    assert instruction["reason"] == "the import must finish"
    assert instruction["by"].startswith("arn:aws:")


@pytest.mark.parametrize("name", NIGHTS)
def test_approve_alone_ends_the_throttling_within_its_price_and_everything_goes_back(cli, name):
    night = NIGHTS[name]
    run, alone = night.simulation().run(2), night.simulation(controller=Controller.NONE)
    if night.earlier_command:
        cli(run, f"{night.earlier_command} --yes")
    page = nights.next_page(run, night.page)
    spent_usd, most_usd = extra_usd(run.result(), alone.run(run.account.second / 60).result()), 0

    for approvals in range(night.approvals):
        page = nights.next_page(run) if approvals else page
        [command] = re.findall(r"throttle-guard (approve .*)", page.body)
        run.sleep(180)  # to wake up
        answer = cli(run, command, answer="y")
        assert answer.exit_code == 0, answer.output
        priced = [answer.output, page.body] if "table" in page.attributes else [answer.output]
        most_usd += min(map(nights.price_in, priced))
    paged = len(pages(run))
    run.sleep(nights.TO_TAKE_EFFECT_SECONDS)
    assert run.account.second < 60 * (nights.LOAD_ENDS - 10)
    throttled_by_then = run.result()["throttled_units"]

    result = run.run(night.is_over_by).result()
    assert result["throttled_units"] == throttled_by_then
    assert len(pages(run)) == paged
    assert result["drift"] == []
    assert pager_of(run).opened
    assert not pager_of(run).open
    if not any(change.setting.endswith("warm") for change in run.account.changes):  # whose requests are in no budget
        assert extra_usd(result, alone.run(night.is_over_by).result()) - spent_usd <= most_usd


def test_status_lists_a_coming_peak_with_the_tables_on_which_it_cannot_be_met(simulation, cli):
    night = simulation(NIGHT).run(65)  # by then the guard has seen the usual load

    lines = cli(night, "status").stdout.splitlines()
    [peak] = json.loads(cli(night, "status --json").stdout)["peaks"]

    heading = lines.index("Coming peaks")
    assert lines[heading + 1] == "  cart* at 2027-01-05 09:00 UTC, for 60 minutes: cannot be met on 1 of 2 tables."
    assert lines[heading + 2].startswith('    carts-archive: The profile "observe" does not allow raise-maximum')
    assert [(each["table"], each["met"]) for each in peak["tables"]] == [("carts", True), ("carts-archive", False)]

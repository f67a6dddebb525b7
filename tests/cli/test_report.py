"""`throttle-guard report`. Its figures are checked against what the simulator measured, with and without the guard."""

import json
import re
from dataclasses import replace
from pathlib import Path

import pytest

from tests import scenarios
from tests.guard.test_ledger import FIXTURES, items_of, put
from tests.scenarios import capped, lane, ledger_of, on_demand, provisioned, refusing, surge
from throttle_guard.core.durations import DAY, HOUR, MINUTE
from throttle_guard.core.model.state import Figures, Notice, Record
from throttle_guard.names import LEDGER_NAME
from throttle_guard_cli.connection import Connection
from throttle_guard_cli.report import charts, reading
from throttle_guard_cli.report.span import read_span
from throttle_guard_sim.cloud.account import ACCOUNT
from throttle_guard_sim.simulation import Controller

MINUTES = 7 * 60 + 5
SHIPMENTS = provisioned("shipments", capacity=1200, traffic=surge(60, 650, 15, 60))
TABLES = (
    capped(),
    provisioned("sessions", auto_scaling={"min": 600, "max": 20000}, warm=24000, traffic=surge(400, 6000, 15, 45)),
    SHIPMENTS | {"indexes": [{"name": "by-carrier", "write": {"capacity": 100, "warm": 2000}}]},
    provisioned("votes", "full", capacity=5000, hot_key_share=0.95, traffic=surge(400, 1800, 15, 50)),
    capped("watched", None),
    on_demand("quiet", traffic=[[0, 100]]),
)


@pytest.fixture(scope="module")
def played():
    return scenarios.simulation(*TABLES, minutes=MINUTES).run()


@pytest.fixture(scope="module")
def unguarded():
    return scenarios.simulation(*TABLES, minutes=MINUTES, controller=Controller.NONE).run()


@pytest.fixture
def report(cli):
    def run(simulation, options=""):
        result = cli(simulation, f"report --json {options}")
        assert result.exit_code == 0, result.output
        return json.loads(result.stdout)

    return run


def by_table(rows):
    return {row["table"]: row for row in rows}


def words(result):
    return " ".join(result.stdout.split())


def charts_of(simulation, table, since="30d", days_later=0):
    connection = Connection(simulation.region.wire.session(), simulation, ACCOUNT)
    found = reading.read(connection, table, read_span(since, None, simulation.now()))
    return charts.charts(connection.aws, replace(found, now=found.now + days_later * DAY))


def calls_of(simulation):
    calls = []
    simulation.region.wire.interceptors.append(lambda answer, call: calls.append(call) or answer(call))
    return calls


def records_in(simulation):
    return [item for item in items_of(simulation) if item["pk"]["S"] == "records"]


@pytest.mark.parametrize("name", ["orders", "sessions", "shipments", "votes", "watched"])
def test_a_tables_figures_are_the_simulators(report, played, unguarded, name):
    row, table, without = (
        by_table(report(played)["tables"])[name],
        played.account.tables[name],
        unguarded.account.tables[name],
    )

    assert row["throttle_events"] == pytest.approx(table.throttled_units, rel=0.001)  # a unit each, and no retries
    assert row["estimated_saved_requests"] == pytest.approx(without.throttled_units - table.throttled_units, rel=0.05)
    # Each hour is metered by its dearer bill, which errs on the high side.
    extra_usd = max(table.cost_usd - without.cost_usd, table.cost_by_the_hour_usd - without.cost_by_the_hour_usd)
    assert extra_usd - 0.02 <= row["cost_usd"] <= (1.3 if name == "sessions" else 1.02) * extra_usd
    assert row["changes"] == len({change.second for change in played.changes if change.table == name})


@pytest.mark.parametrize(
    ("table", "units_per_request"),
    [
        (on_demand(maximum=500, retries=3, traffic=surge(100, 2000, end=40)), 1),
        (on_demand(maximum=500, units_per_request=4, traffic=surge(100, 2000, end=40)), 4),
        (
            provisioned(
                profile="full",
                auto_scaling={"min": 50, "max": 200},
                warm=4000,
                within_seconds=5,
                traffic=surge(0, 50, 0, 55),
            ),
            1,
        ),
    ],
    ids=["retries", "large items", "bursts"],
)
def test_requests_saved_are_requests_and_not_attempts_or_units(report, table, units_per_request):
    simulation, without = (
        scenarios.simulation(table, aws={"burst_credit_seconds": 0}, controller=controller).run(60)
        for controller in (Controller.GUARD, Controller.NONE)
    )
    saved_units = without.result()["throttled_units"] - simulation.result()["throttled_units"]

    saved = report(simulation)["totals"]["estimated_saved_requests"]
    assert saved == pytest.approx(saved_units / units_per_request, rel=0.15)


def test_incidents_last_as_long_as_the_throttling_did(report, played):
    incidents = report(played)["incidents"]

    assert sorted((each["table"], each["cause"]) for each in incidents) == sorted(
        (each["table"], each["cause"]) for each in played.guard.incidents
    )
    for each in incidents:
        throttles = lane(played, each["index"], each["direction"], each["table"]).throttles
        minutes = [minute for minute, events in throttles.items() if sum(events.values())]
        assert each["seconds"] == MINUTE * (max(minutes) + 1 - min(minutes))
    assert by_table(incidents)["orders"]["first_raise"].startswith("2027-01-04T00:08")
    assert by_table(incidents)["watched"]["first_raise"] is None


def test_permanent_changes_are_ranked_by_what_they_would_have_saved(report, played):
    fixes = report(played)["permanent_changes"]
    switched = scenarios.simulation(*TABLES, minutes=MINUTES, controller=Controller.ON_DEMAND).run()

    savings = [fix["saving_usd"] for fix in fixes[:-1]]
    assert savings == sorted(savings, reverse=True)
    assert fixes[-1]["table"] == "votes"
    assert "Shard writes" in fixes[-1]["advice"]
    assert by_table(fixes)["orders"]["changes"] == [
        {"index": None, "setting": "write.maximum", "from": 500, "to": 4000}
    ]
    for name in ("sessions", "shipments"):
        fix, usd = by_table(fixes)[name], switched.account.tables[name].cost_usd
        assert fix["changes"][0]["to"] == "on-demand"
        assert fix["usd_per_month"] == pytest.approx(usd * 730 * 60 / MINUTES, rel=0.02)
        # The simulator bills the hour that has just begun as a whole one.
        assert fix["saving_usd"] == pytest.approx(played.account.tables[name].cost_by_the_hour_usd - usd, abs=1)
    assert by_table(fixes)["sessions"]["changes"][1:] == [
        {"index": None, "setting": "write.maximum", "from": None, "to": 20000}
    ]


def test_a_short_span_gives_values_and_no_price(report, played):
    [fix] = report(played, "shipments --since 00:10 --until 00:50")["permanent_changes"]

    assert fix["changes"] == [{"index": "by-carrier", "setting": "write.capacity", "from": 100, "to": 980}]
    assert fix["saving_usd"] is None


def test_a_change_that_the_owner_has_made_is_not_advised(report):
    change = {"minute": 30, "table": "orders", "setting": "write.maximum", "to": 5000}
    found = report(scenarios.simulation(capped(), changes=[change]).run(45))

    assert found["permanent_changes"] == []
    assert [notice["event"] for notice in found["notices"]] == ["overridden"]


def test_spans_are_whole_hours_and_add_up(report, played):
    first, rest = report(played, "--since 00:20 --until 00:40"), report(played, "--since 01:00")

    assert (first["since"], first["until"]) == ("2027-01-04T00:00:00+00:00", "2027-01-04T01:00:00+00:00")
    assert (first["totals"]["incidents"], rest["totals"]["incidents"]) == (5, 0)
    assert rest["totals"]["cost_usd"] > 0
    whole_usd = report(played)["totals"]["cost_usd"]
    assert first["totals"]["cost_usd"] + rest["totals"]["cost_usd"] == pytest.approx(whole_usd, abs=0.001)


def test_it_only_reads_and_leaves_quiet_tables_alone(report, played):
    calls = calls_of(played)
    report(played)

    assert {call.operation for call in calls if call.request.get("TableName") == LEDGER_NAME} == {"GetItem", "Query"}
    assert not [call for call in calls if call.operation == "ListTables" or "quiet" in str(call.request)]


def test_a_quiet_table_that_is_visited_files_nothing():
    config = {"profiles": {"early": {"extends": "reversible", "anticipate": True}}}
    simulation = scenarios.simulation(on_demand(profile="early", maximum=500, traffic=[[0, 100]]), config=config).run(
        80
    )

    assert ledger_of(simulation).state("orders") is not None
    assert records_in(simulation) == []


def test_a_deleted_table_and_the_accounts_notices_are_found(report, cli):
    simulation = scenarios.simulation(capped(), on_demand("calm", traffic=[[0, 1]])).run(12)
    cli(simulation, "mute calm --for 5m --yes")
    cli(simulation, "pause --yes")
    throttled_units = simulation.account.tables["orders"].throttled_units
    simulation.run(15).region.wire.session().client("dynamodb").delete_table(TableName="orders")
    found = report(simulation.run(60))

    assert "calm" not in [entry.table for entry in ledger_of(simulation).agenda()]
    assert by_table(found["tables"])["orders"]["throttle_events"] == pytest.approx(throttled_units, rel=0.001)
    assert [incident["table"] for incident in found["incidents"]] == ["orders"]
    assert {notice["table"] for notice in found["notices"]} == {None, "calm"}
    assert cli(simulation, "report orders --report gone.html").exit_code == 0


def test_an_open_incident_has_no_length_yet(report, cli):
    simulation = scenarios.simulation(capped(profile=None)).run(15)
    [incident] = report(simulation)["incidents"]

    assert (incident["still_throttled"], incident["seconds"]) == (True, None)
    assert "1 incident on 1 table. 1 is still going on." in words(cli(simulation, "report"))


def test_a_record_that_was_filed_twice_counts_once(report):
    simulation = scenarios.simulation(on_demand(traffic=[[0, 1]])).run(2)
    for serial, usd in ((0, 1), (0, 2), (1, 4)):
        ledger_of(simulation).add_record(
            "orders", Record(serial=serial, hours={simulation.clock.start: Figures(usd=usd)})
        )
        simulation.sleep(1)

    assert report(simulation)["totals"]["cost_usd"] == 6


def test_a_record_that_cannot_be_filed_is_kept(report):
    simulation = scenarios.simulation(capped(profile=None))
    refusing(
        simulation, "PutItem", "AccessDeniedException", "no", until=70, when=lambda put: "table_name" in put["Item"]
    )
    assert records_in(simulation.run(69)) == []
    before = report(simulation)["totals"]

    assert records_in(simulation.run(100)) != []
    assert before == report(simulation)["totals"]
    assert before["throttle_events"] == simulation.result()["throttled_units"]


def test_a_peaks_own_budget_counts_as_cost(report):
    peak = {"table": "orders", "time": "00:30", "timezone": "UTC", "minutes": 60, "writes": 2000, "budget_usd": 20}
    table = provisioned(capacity=100, warm=4000, traffic=surge(50, 1500, 30, 90))
    simulation, without = (
        scenarios.simulation(table, config={"peaks": [peak]}, controller=controller).run(100)
        for controller in (Controller.GUARD, Controller.NONE)
    )
    extra_usd = simulation.result()["cost_by_the_hour_usd"] - without.result()["cost_by_the_hour_usd"]

    assert sum(ledger_of(simulation).state("orders").spend_usd.values()) < extra_usd / 2
    assert report(simulation)["totals"]["cost_usd"] == pytest.approx(extra_usd, rel=0.05)


@pytest.mark.parametrize("version", FIXTURES)
def test_an_earlier_releases_ledger_says_what_it_lacks(report, cli, version):
    simulation = scenarios.simulation(capped(), provisioned("ticks", capacity=100, traffic=[[0, 1]]))
    simulation.guard.is_running = False
    simulation.run(19.5)
    for item in FIXTURES[version]:
        put(simulation, item)
    old = Notice(
        at=simulation.now() - DAY, event="throttled", severity="warning", headline="", cause="hot-key", incident="x"
    )
    ledger_of(simulation).add_history("orders", old)
    found = report(simulation)

    assert found["figures_since"] is found["totals"]["cost_usd"] is None
    assert {each["table"] for each in found["incidents"]} == {"orders", "ticks"}
    assert (found["incidents"][0]["cause"], found["incidents"][0]["seconds"]) == ("hot-key", None)
    assert "An earlier release ran throughout" in words(cli(simulation, "report orders --report old.html"))

    simulation.guard.is_running = True
    assert "An earlier release ran until 2027-01-04 00:" in report(simulation.run(22))["gaps"][0]


def test_the_chart_has_the_load_and_the_limit_as_they_were(played):
    whole, close_up = charts_of(played, "orders")
    [panel] = close_up.panels

    assert len(whole.panels[0].points) * whole.period_seconds > 6 * HOUR
    assert len(panel.points) < 60
    for point in panel.points:
        tally = lane(played).minutes[round((point.at - played.clock.start) / MINUTE)]
        assert point.demand - point.throttled == pytest.approx(tally.served_units / MINUTE)
        assert point.demand == pytest.approx(tally.requested_units / MINUTE, rel=0.001)
    raised_to = played.changes[[change.table for change in played.changes].index("orders")].new
    assert [point.limit for point in panel.points[6:10]] == [500, 500, raised_to, raised_to]
    assert {"diagnosis", "change"} <= {mark.kind for mark in panel.marks}


@pytest.mark.parametrize(("days_later", "period"), [(0, MINUTE), (20, 5 * MINUTE), (70, HOUR)])
def test_older_charts_use_the_periods_that_cloudwatch_keeps(played, days_later, period):
    chart = charts_of(played, "orders", "8h", days_later)[0]
    throttled_units = sum(point.throttled * period for point in chart.panels[0].points)

    assert chart.period_seconds == period
    assert throttled_units == pytest.approx(played.account.tables["orders"].throttled_units, rel=0.001)


def test_a_reason_stays_text(cli):
    simulation = scenarios.simulation(on_demand(traffic=[[0, 1]])).run(2)
    told = {"by": "arn:aws:iam::123456789012:user/ana", "reason": "<script>x</script> [red]\x1b[2J"}
    notice = Notice(at=simulation.now(), event="instruction", severity="info", headline="a person paused it", **told)
    ledger_of(simulation).add_history("orders", notice)
    result = cli(simulation, "report orders --report page.html")
    page = Path("page.html").read_text()

    assert 'user/ana: "<script>x</script> [red] [2J"' in words(result)
    assert "&lt;script&gt;x" in page
    assert not re.search(r"<script|src=|href=\"http", page)


def test_without_the_right_to_read_tables_the_rest_is_given(report):
    simulation = scenarios.simulation(capped()).run(15)
    found = report(refusing(simulation, "DescribeTable", "AccessDeniedException", "no"))

    assert found["totals"]["incidents"] == 1
    assert found["gaps"][0].startswith("The permanent changes leave out 1 table")


@pytest.mark.parametrize(
    ("options", "exit_code", "line"),
    [
        ("--since soon", 2, "--since: 'soon' is not a time"),
        ("--since 1h --until 2h", 2, "--since: '1h' is not before --until '2h'"),
        ("--since 200d --until 100d", 2, "the ledger keeps 90 days"),
        ("nothing", 4, "There is no table nothing"),
        ("quiet --since 8h", 0, "quiet, 2027-01-03 23:00 to 2027-01-04 07:05 UTC\nThe guard recorded nothing."),
        ("orders --since 2h", 0, "orders, 2027-01-04 05:00 to 07:05 UTC"),
    ],
)
def test_what_it_says_of_its_input(cli, played, options, exit_code, line):
    result = cli(played, f"report {options}")

    assert result.exit_code == exit_code
    assert line in result.output


@pytest.mark.parametrize(("peak_at", "shown"), [("0:20", "beforehand"), ("0:36", "after 1 minute")])
def test_a_raise_that_came_before_the_guard_knew_of_the_incident_is_its_first(cli, peak_at, shown):
    """A known peak takes the maximum as high as it may go, so no raise follows the diagnosis."""
    peak = {"table": "orders", "time": peak_at, "timezone": "UTC", "minutes": 30, "writes": 900}
    config = {"peaks": [peak], "profiles": {"low": {"extends": "reversible", "max_raise_factor": 2}}}
    table = on_demand(profile="low", maximum=500, traffic=surge(100, 2000, 20, 30))

    assert shown in cli(scenarios.simulation(table, config=config).run(40), "report orders").stdout

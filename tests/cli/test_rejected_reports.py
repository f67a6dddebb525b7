"""A hook that breaks the contract gets no error from EventBridge, so the guard has to show it."""

import json

from tests import scenarios
from throttle_guard.client import BUS_NAME, DETAIL_TYPE, SOURCE

REPORT = {"version": 1, "sender": "a", "table": "orders"}


def publish_metric(played, name):
    """As CloudWatch would, from the functions' log."""
    for line in map(json.loads, played.guard.output.getvalue().splitlines()):
        for directive in line["_aws"]["CloudWatchMetrics"] if name in line else ():
            dimensions = [line[key] for key in directive["Dimensions"][0]]
            played.region.metrics.counts[directive["Namespace"], name, *dimensions][5] += sum(line[name])


def test_status_counts_rejected_reports_and_the_log_names_each_fault(cli):
    played = scenarios.simulation(scenarios.on_demand(traffic=[[0, 100]])).run(5)
    assert json.loads(cli(played, "status --json").stdout)["rejected_reports"] == 0
    assert "rejected" not in cli(played, "status").stdout

    for wrong_or_not in ({"throttles": [{"direction": "WRITE"}]}, {"Throttles": []}, {"throttles": []}):
        played.region.events.emit(BUS_NAME, SOURCE, DETAIL_TYPE, REPORT | wrong_or_not)
    publish_metric(played.run(10), "RejectedReports")

    assert json.loads(cli(played, "status --json").stdout)["rejected_reports"] == 2
    assert "It rejected 2 reports from client hooks" in cli(played, "status").stdout
    assert "rejected 2 reports" in cli(played, "status --profile one,two").stdout
    for reason in ("throttles.0.direction: Input should be 'read' or 'write'", "neither throttles nor load"):
        assert reason in played.guard.output.getvalue()


def test_status_goes_on_without_the_metric(cli):
    played = scenarios.simulation(scenarios.on_demand(traffic=[[0, 100]])).run(2)
    scenarios.refusing(played, "GetMetricData", "AccessDenied")

    assert json.loads(cli(played, "status --json").stdout)["rejected_reports"] is None

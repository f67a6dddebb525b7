import json

import pytest

from tests.scenarios import capped, simulation
from throttle_guard import names

pytestmark = pytest.mark.xdist_group("cdk")

OWN_ACCOUNT = ") WHERE AWS.AccountId = CURRENT_ACCOUNT_ID() GROUP BY "


def test_the_dashboard_can_be_left_out_and_nothing_else_goes_with_it(configured):
    usual, without = configured(), configured("cloudwatch.dashboard = false")
    dashboard = usual.find("CloudWatch::Dashboard")

    assert without.resources.keys() == usual.resources.keys() - {dashboard}
    assert usual.outputs.keys() - without.outputs.keys() == {"Dashboard"}


def test_a_monitoring_accounts_alarms_and_dashboard_keep_to_its_own_tables(configured):
    template = configured("cloudwatch.monitoring_account = true")
    alarms = [template.properties(template.find("CloudWatch::Alarm", AlarmName=name)) for name in names.ALARM_QUERIES]
    dashboard = template.properties(template.find("CloudWatch::Dashboard"))["DashboardBody"]

    assert all(OWN_ACCOUNT in alarm["Metrics"][0]["Expression"] for alarm in alarms)
    assert dashboard.count(OWN_ACCOUNT) == dashboard.count("SELECT") == 4
    assert dashboard.count(r":aws.AccountId=\"LOCAL\"") == dashboard.count("SEARCH") == 1
    assert "AWS.AccountId" not in json.dumps(configured().resources)


@pytest.mark.parametrize("is_monitoring_account", [True, False])
def test_so_do_the_queries_that_the_timer_falls_back_on(is_monitoring_account):
    played = simulation(capped(), config={"cloudwatch": {"monitoring_account": is_monitoring_account}})
    queries = []

    def without_alarms(answer, call):
        queries.extend(each["Expression"] for each in call.request.get("MetricDataQueries", ()) if "Expression" in each)
        return {"MetricAlarms": []} if call.operation == "DescribeAlarms" else answer(call)

    played.region.wire.interceptors.append(without_alarms)
    played.run(2)

    assert {OWN_ACCOUNT in query for query in queries} == {is_monitoring_account}

"""An index's `share` of its table's write units: what is served, blamed, counted and paid."""

import pytest

from tests.scenarios import lane
from tests.sim.cloudwatch import by_minute

INDEX = {"GlobalSecondaryIndexName": "by-day"}


@pytest.fixture
def indexed(orders):
    """With no burst credit unless asked, and metrics that show as their minute ends."""

    def build(mode, table, index, burst_credit_seconds=0, **more):
        toml = f'write = {{ {table} }}\nindexes = [{{ name = "by-day", write = {{ {index} }} }}]'
        return orders(mode, toml, burst_credit_seconds=burst_credit_seconds, metric_lag_seconds=0, **more)

    return build


@pytest.mark.parametrize("share", [0, 0.05, 1, 2])
def test_an_index_consumes_and_costs_its_share(indexed, share):
    simulation = indexed("on-demand", "traffic = [[0, 1000]]", f"share = {share}").run(1)
    assert by_minute(simulation, "ConsumedWriteCapacityUnits") == {0: 1000 * 60}
    assert by_minute(simulation, "ConsumedWriteCapacityUnits", **INDEX) == pytest.approx({0: share * 1000 * 60})
    assert simulation.result()["cost_usd"] == pytest.approx((1 + share) * 1000 * 60 * 0.625e-6)
    assert simulation.result()["requested_units"] == 1000 * 60


def test_the_on_demand_controller_keeps_the_share(indexed):
    simulation = indexed("provisioned", "traffic = [[0, 1000]]", "share = 0.05", controller="on-demand").run(1)
    assert simulation.result()["cost_usd"] == pytest.approx(1.05 * 1000 * 60 * 0.625e-6)


@pytest.mark.parametrize(("share", "capacity"), [(0.05, 20), (2, 800)])
def test_a_full_index_refuses_the_tables_writes_and_counts_them_all(indexed, share, capacity):
    table = "capacity = 1000, units_per_request = 2, retries = 2, traffic = [[0, 500]]"
    simulation = indexed("provisioned", table, f"capacity = {capacity}, share = {share}").run(1)
    # The index is full at 400 of the table's 1,000 units. The other 600 are 300 requests, each tried three times.
    assert simulation.result()["throttled_units"] == 600 * 60
    assert by_minute(simulation, "WriteThrottleEvents", **INDEX) == {0: 300 * 3 * 60}
    assert by_minute(simulation, "WriteThrottleEvents") == {}
    assert by_minute(simulation, "ConsumedWriteCapacityUnits", **INDEX) == pytest.approx({0: capacity * 60})


def test_the_table_takes_the_blame_if_its_smaller_index_has_room(indexed):
    # The index's 50 units would carry 1,000 of the table's.
    simulation = indexed("on-demand", "maximum = 600, traffic = [[0, 900]]", "maximum = 50, share = 0.05").run(1)
    assert lane(simulation).throttles == {0: {"MaxOnDemandThroughput": pytest.approx((900 - 600) * 60)}}
    assert lane(simulation, "by-day").throttles == {}


def test_the_table_takes_the_blame_on_a_tie_whatever_the_rounding(indexed):
    # In floating point, 7 / 0.07 is just under 100.
    simulation = indexed("on-demand", "maximum = 100, traffic = [[0, 300]]", "maximum = 7, share = 0.07").run(1)
    assert lane(simulation).throttles == {0: {"MaxOnDemandThroughput": pytest.approx((300 - 100) * 60)}}


def test_an_index_that_no_write_touches_refuses_none(indexed):
    simulation = indexed("provisioned", "capacity = 900, traffic = [[0, 900]]", "capacity = 1, share = 0").run(5)
    assert simulation.result()["throttled_units"] == 0


def test_an_index_spends_burst_credit_at_its_own_rate(indexed):
    table, index = "capacity = 1000, traffic = [[0, 1000]]", "capacity = 20, share = 0.05"
    simulation = indexed("provisioned", table, index, burst_credit_seconds=300)
    # It takes 50 units, 30 more than it has, so 20 * 300 units of credit last 200 seconds. Then 400 of 1,000 pass.
    assert simulation.run(3).result()["throttled_units"] == 0
    assert simulation.run(10).result()["throttled_units"] == pytest.approx(600 * (600 - 200), abs=1)


def test_a_full_index_saves_no_burst_credit_by_rounding(indexed):
    # In floating point, 21 / 0.07 * 0.07 is just under 21. The credit is gone within the first minute.
    table, index = "capacity = 9000, traffic = [[0, 6000]]", "capacity = 21, share = 0.07"
    simulation = indexed("provisioned", table, index, burst_credit_seconds=300).run(3)
    assert by_minute(simulation, "ConsumedWriteCapacityUnits")[2] == pytest.approx(300 * 60)


def test_a_wide_index_meets_its_partitions_first(indexed):
    simulation = indexed("on-demand", "traffic = [[0, 3000]]", "share = 2").run(1)
    # Its warm throughput of 4,000 carries 2,000 of the table's units.
    assert lane(simulation, "by-day").throttles == {0: {"KeyRangeThroughput": pytest.approx((3000 - 2000) * 60)}}


def test_auto_scaling_sizes_an_index_for_its_share(indexed):
    index = "share = 0.05, capacity = 60, auto_scaling = { min = 1, max = 900, target = 50 }"
    simulation = indexed("provisioned", "capacity = 1000, traffic = [[0, 1000]]", index).run(10)
    assert lane(simulation, "by-day").capacity == 1000 * 0.05 / 0.5


@pytest.mark.parametrize(("share", "samples"), [(0.05, 0.05 * 100), (1, 100), (2, 100)])
def test_an_index_has_a_sample_for_each_call_but_no_more_than_its_units(indexed, share, samples):
    simulation = indexed("on-demand", "traffic = [[0, 100]]", f"share = {share}").run(1)
    assert by_minute(simulation, "ConsumedWriteCapacityUnits", "SampleCount", **INDEX) == pytest.approx(
        {0: samples * 60}
    )

"""`processes`: how many hooks share a side's traffic."""

import pytest
from pydantic import ValidationError

from tests.scenarios import on_demand, scenario, simulation, surge
from throttle_guard.client import BUS_NAME
from throttle_guard_sim.simulation import Controller


def reports_of(table, minutes):
    played, details = simulation(table, controller=Controller.GUARD_HOOK), []
    played.region.events.on_event = lambda bus, event: bus == BUS_NAME and details.append(event["detail"])
    played.run(minutes)
    return details


@pytest.mark.parametrize("processes", [1, 25])
def test_each_process_reports_its_share_under_its_own_name(processes):
    reports = reports_of(on_demand(processes=processes, traffic=[[0, 1000]]), 2)

    assert len({report["sender"] for report in reports}) == processes
    assert [report["load"][0]["units_per_second"] for report in reports] == [1000 / processes] * processes


@pytest.mark.parametrize(("readers", "senders"), [(4, 4), (3, 7)])
def test_sides_with_equal_counts_share_their_processes(readers, senders):
    table = on_demand(processes=4, traffic=[[0, 400]]) | {"read": {"processes": readers, "traffic": [[0, 600]]}}

    assert len({report["sender"] for report in reports_of(table, 1)}) == senders


def test_processes_change_nothing_without_the_hook():
    one, many = (
        simulation(on_demand(maximum=500, processes=count, traffic=surge(100, 2000))).run(10).result()
        for count in (1, 500)
    )

    assert one["changes"] == many["changes"] != []
    assert one["throttled_units"] == many["throttled_units"]


@pytest.mark.parametrize("processes", [0, 10_001, 2.5])
def test_the_count_is_a_whole_number_within_its_limits(processes):
    with pytest.raises(ValidationError, match="processes"):
        scenario(on_demand(processes=processes))

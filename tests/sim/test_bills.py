"""The bill by the hour: each clock hour of provisioned capacity, whole, at its highest."""

import pytest

from tests.scenarios import on_demand, provisioned, simulation
from tests.sim.regions import PEER, change, replicated
from throttle_guard_sim.simulation import Controller

WRITE_USD, READ_USD, REQUEST_USD = 0.00065, 0.00013, 0.625e-6
READS_USD = 5 * READ_USD  # an hour of the reads that a provisioned table has by default


def alone(table, *changes, **rest):
    return simulation(table, controller=Controller.NONE, changes=changes, **rest)


def by_the_hour(played):
    return pytest.approx(played.result()["cost_by_the_hour_usd"], abs=1e-6)


@pytest.mark.parametrize(("minutes", "hours"), [(1, 1), (60, 1), (61, 2), (180, 3)])
def test_an_hour_that_has_begun_is_billed_whole(minutes, hours):
    assert by_the_hour(alone(provisioned(capacity=1000)).run(minutes)) == hours * (1000 * WRITE_USD + READS_USD)


@pytest.mark.parametrize(("start", "end", "raised_hours"), [(10, 20, 1), (55, 65, 2), (10, 59.5, 1), (59.5, 70, 1)])
def test_a_raise_is_billed_for_each_clock_hour_that_it_touches(start, end, raised_hours):
    """A change takes half a minute, so one at 59.5 lands on the hour."""
    changes = change(start, "write.capacity", 5000), change(end, "write.capacity", 1000)
    played = alone(provisioned(capacity=1000, warm=5000), *changes).run(180)

    assert by_the_hour(played) == (3 * 1000 + raised_hours * 4000) * WRITE_USD + 3 * READS_USD
    assert played.account.table("orders").cost_by_the_hour_usd == by_the_hour(played)


def test_each_index_and_direction_has_its_own_highest():
    table = provisioned(capacity=900) | {"indexes": [{"name": "by-day", "write": {"capacity": 100}}]}
    changes = [
        change(10, "write.capacity", 100),
        change(20, "write.capacity", 700, index="by-day"),
        change(30, "read.capacity", 2000),
    ]

    assert by_the_hour(alone(table, *changes).run(60)) == (900 + 700) * WRITE_USD + 2000 * READ_USD + READS_USD


def test_requests_and_a_prewarm_cost_the_same_on_both_bills():
    played = alone(on_demand(traffic=[[0, 100]]), change(1, "write.warm", 14_000)).run(30)

    assert by_the_hour(played) == played.result()["cost_usd"] == 100 * 1800 * REQUEST_USD + 10_000 * WRITE_USD


def test_the_hour_of_a_switch_is_billed_whole_besides_its_requests():
    table = provisioned(capacity=1000, traffic=[[0, 100]])
    played = alone(table, change(7, "mode", "on-demand"), change(167, "mode", "provisioned")).run(180)

    assert by_the_hour(played) == 2 * (1000 * WRITE_USD + READS_USD) + 100 * 160 * 60 * REQUEST_USD


@pytest.mark.parametrize(("history_minutes", "hours"), [(60, 2), (90, 2), (120, 1)])
def test_the_hours_that_end_within_the_history_are_left_out(history_minutes, hours):
    played = alone(provisioned(capacity=1000), minutes=180, history_minutes=history_minutes).run()

    assert by_the_hour(played) == hours * (1000 * WRITE_USD + READS_USD)


def test_a_deleted_table_is_billed_to_the_end_of_its_last_hour():
    played = alone(provisioned(capacity=1000)).run(70)
    played.account.drop_table("orders")

    assert by_the_hour(played.run(300)) == 2 * (1000 * WRITE_USD + READS_USD)


def test_a_deleted_index_is_billed_to_the_end_of_its_last_hour():
    played = alone(provisioned(capacity=10) | {"indexes": [{"name": "by-day", "write": {"capacity": 1000}}]}).run(70)
    del played.account.table("orders").resources["by-day"]

    assert by_the_hour(played.run(300)) == (5 * 10 + 2 * 1000) * WRITE_USD + (5 + 2) * READS_USD


def test_each_replica_is_billed_for_the_hours_in_which_it_was_there():
    played = replicated("provisioned", capacity=1000, scenario={"changes": [change(70, "remove-replica", PEER)]})

    assert by_the_hour(played.run(180)) == (3 + 2) * (1000 * WRITE_USD + READS_USD)

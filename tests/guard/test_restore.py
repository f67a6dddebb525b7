"""A raise is over only when the table shows it, and each setting goes back on its own."""

import pytest

from tests.scenarios import (
    capped,
    changes,
    context_of,
    lane,
    messages,
    minutes_of,
    on_demand,
    pages,
    provisioned,
    refusing,
    simulation,
    surge,
    text,
)
from throttle_guard.controller import operator
from throttle_guard_sim.cloud.physics import USD_PER_UNIT_HOUR
from throttle_guard_sim.scenario import OwnerChange
from throttle_guard_sim.simulation import Controller

CAPACITY, DEMAND = 500, 3000
NEVER_SCALES_IN = [{"scale_in": False}, {"scale_in": "suspended"}, {"policy": False}]
DENIED = "AccessDeniedException", "not authorized"


def scaled(**target):
    bounds = {"min": 200, "max": 20_000}
    return provisioned(capacity=CAPACITY, warm=12_000, auto_scaling=bounds | target, traffic=surge(300, DEMAND))


@pytest.mark.parametrize("target", NEVER_SCALES_IN, ids=str)
def test_capacity_that_auto_scaling_keeps_is_put_back_and_metered_until_then(target):
    played = simulation(scaled(**target)).run(150)

    (raised_at, units), *_, (_, minimum) = changes(played, "write.min")
    *_, (cut_at, capacity) = changes(played, "write.capacity")
    without_the_guard = lane(simulation(scaled(**target), controller=Controller.NONE).run(150)).capacity
    assert (units, minimum, lane(played).capacity) == (1.5 * DEMAND, 200, capacity)
    assert capacity == pytest.approx(without_the_guard, rel=0.02)
    idle_usd = (units - DEMAND / 0.7) * (cut_at - raised_at) / 60 * USD_PER_UNIT_HOUR["write"]
    spent_usd = sum(context_of(played).ledger.state("orders").spend_usd.values())
    assert idle_usd < spent_usd <= (units - CAPACITY) * (cut_at // 60 + 1) * USD_PER_UNIT_HOUR["write"]
    assert pages(played) == []


def test_a_target_without_a_policy_is_not_called_slow():
    [incident] = simulation(scaled(policy=False)).run(12).result()["incidents"]

    assert incident["cause"] == "provisioned-capacity"


def test_a_cut_that_is_refused_pages_with_the_command():
    played = refusing(simulation(scaled(policy=False)), "UpdateTable", *DENIED).run(150)

    [page] = pages(played)
    assert f"could not restore the write capacity from {1.5 * DEMAND:,.0f} to {DEMAND:,}" in page.subject
    assert f'"WriteCapacityUnits":{DEMAND}' in page.body  # what stands ready for another surge
    assert "Nothing more is planned" not in page.body


def test_capacity_that_a_person_sets_behind_a_raised_minimum_stays():
    change = {"minute": 20, "table": "orders", "setting": "write.capacity", "to": 7777}
    played = simulation(scaled(scale_in=False), changes=[change]).run(150)

    assert lane(played).capacity == 7777


def test_a_target_that_scales_in_is_left_to_do_it():
    played = simulation(scaled()).run(150)

    assert changes(played, "write.capacity") == []
    assert lane(played).capacity == pytest.approx(300 / 0.7, abs=1)


def test_restore_brings_the_capacity_down_too():
    played = simulation(scaled(scale_in=False)).run(15)
    [restoration] = operator.restore(context_of(played), ["orders"], wait_seconds=300)

    assert (restoration.left, lane(played).capacity) == ([], CAPACITY)


def test_an_index_whose_restore_is_refused_does_not_starve_the_next():
    indexes = [{"name": name, "write": {"capacity": 100}} for name in ("first", "second")]
    played = simulation(provisioned(capacity=100, traffic=surge(50, 600)) | {"indexes": indexes}).run(30)
    refusing(played, "UpdateTable", "ValidationException", "no", when=lambda request: "first" in str(request)).run(150)

    assert [change.index for change in played.owner.drift()] == ["first"]
    assert "of index first" in text(played, severity="page")


def test_contributor_insights_that_is_denied_holds_up_no_restore():
    hot_reads = {"hot_key_share": 1, "traffic": surge(100, 5000, end=200)}
    played = simulation(capped(profile="full") | {"read": hot_reads})
    refusing(played, "UpdateContributorInsights", *DENIED).run(150)

    assert [new for _, new in changes(played, "write.maximum")][-1] == 500


def test_a_table_that_gains_a_replica_is_not_lowered_and_the_page_has_the_command():
    played = simulation(capped()).run(20)
    played.owner.make(OwnerChange(minute=20, table="orders", setting="add-replica", to="eu-west-1"))
    played.run(150)

    [page] = pages(played)
    assert len(played.changes) == 1
    assert "left the on-demand write maximum at 4,000, not 500" in page.body
    assert """--on-demand-throughput '{"MaxWriteRequestUnits":500}'""" in page.body


def test_a_raise_that_a_pause_leaves_in_place_is_mentioned_daily():
    played = simulation(on_demand(maximum=50, traffic=surge(10, 100))).run(20)
    operator.pause(context_of(played), "orders")
    reminders = messages(played.run(50 * 60), event="left")

    assert [minute // (24 * 60) for minute in minutes_of(reminders)] == [0, 1, 2]
    assert "throttle-guard resume orders" in reminders[-1].body


@pytest.mark.parametrize("is_target_deleted", [True, False])
def test_a_scaling_target_is_said_to_outlive_its_table_only_if_it_does(is_target_deleted):
    played = simulation(provisioned(auto_scaling={"min": 100, "max": 200}, traffic=surge(50, 600))).run(15)
    played.account.drop_table("orders")
    if is_target_deleted:
        played.region.scaling.targets.clear()

    assert "cannot be restored" in text(played.run(40))
    assert ("scaling target outlives it" in text(played)) == bool(pages(played)) == (not is_target_deleted)

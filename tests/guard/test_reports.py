"""How client reports get from the queue to a visit's snapshot, and what that costs the ledger."""

import json
from itertools import pairwise

import pytest

from tests.infra.events import event
from tests.scenarios import changes, context_of, on_demand, provisioned, simulation, surge, text
from throttle_guard.client import BUS_NAME, DETAIL_TYPE, SOURCE
from throttle_guard.controller import reconcile
from throttle_guard.controller.intake import GATHER_SECONDS
from throttle_guard.core.model.table import Direction, Side
from throttle_guard.core.model.usage import LoadChange
from throttle_guard_sim.deployment import SIGNAL
from throttle_guard_sim.simulation import Controller

HOOK = Controller.GUARD_HOOK
WRITES = Side(None, Direction.WRITE)
ROOMY = {"capacity": 10_000}


@pytest.fixture
def snapshots(monkeypatch):
    """What each visit saw."""
    seen, assess = [], reconcile.assess
    monkeypatch.setattr(reconcile, "assess", lambda snapshot, state: seen.append(snapshot) or assess(snapshot, state))
    return seen


@pytest.fixture
def played():
    """A change of 8 units is worth a visit to this table."""
    return simulation(provisioned(capacity=40)).run(5.2)


def load(played, sender="one", units=10, ago=2, table="orders", index=None, direction="write"):
    change = {"index": index, "direction": direction, "since": played.now() - ago}
    change |= {"units_per_second": max(0, units), "previous_units_per_second": max(0, -units)}
    return {"version": 1, "sender": sender, "table": table, "throttles": [], "load": [change]}


def send(played, *details):
    for detail in details:
        played.region.events.emit(BUS_NAME, SOURCE, DETAIL_TYPE, detail)


def total(snapshot):
    return sum(change.units_per_second for change in snapshot.load_changes)


def writes(played):
    return played.calls["dynamodb:PutItem"] + played.calls["dynamodb:UpdateItem"]


def with_state(played, **fields):
    ledger = context_of(played).ledger
    lease = ledger.acquire("orders")
    lease.state = lease.state.model_copy(update=fields)
    ledger.save(lease, release=True)


@pytest.mark.parametrize("hook_seconds", [10, 45])
def test_a_step_in_500_new_processes_is_seen_whole_in_one_visit(snapshots, hook_seconds):
    table = provisioned(**ROOMY, processes=500, traffic=surge(0, 4000))
    played = simulation(table, controller=HOOK, aws={"hook_seconds": hook_seconds}).run(5)
    before = writes(played)
    played.sleep(hook_seconds)

    [snapshot] = snapshots
    assert snapshot.now == played.now()
    assert snapshot.load_changes == (LoadChange(WRITES, played.clock.start + 300, 4000),)
    assert writes(played) - before <= 500 / 10 + 5


def test_the_throttles_of_many_processes_are_stored_by_the_batch_and_add_up(snapshots):
    table = on_demand(maximum=500, processes=200, traffic=surge(100, 2000))
    played = simulation(table, controller=HOOK).run(5)
    before = writes(played)
    played.sleep(10)

    assert sum(report.requests_per_second for report in snapshots[-1].reports) == pytest.approx(1500)
    assert writes(played) - before <= 2 * 200 / 10 + 20


def test_a_steady_load_brings_one_visit_and_then_none(snapshots):
    simulation(provisioned(**ROOMY, processes=20, traffic=[[0, 5000]]), controller=HOOK).run(120)

    assert [total(snapshot) for snapshot in snapshots] == [5000]


def test_falls_are_negative_and_each_side_has_its_own_changes(snapshots):
    table = provisioned(**ROOMY, batch_size=25, traffic=surge(0, 3000, 1, 2))
    table["indexes"] = [{"name": "by-day", "write": ROOMY, "read": ROOMY | {"traffic": surge(0, 2500, 1.5, 9)}}]
    played = simulation(table, controller=HOOK).run(3)

    assert [(side.index, at - played.clock.start, units) for side, at, units in snapshots[-1].load_changes] == [
        (None, 60, 3000),
        ("by-day", 90, 2500),
        (None, 120, -3000),
    ]


@pytest.mark.parametrize("seconds_later", [1, GATHER_SECONDS, GATHER_SECONDS + 1])
def test_the_last_report_of_a_burst_is_seen(played, snapshots, seconds_later):
    send(played, load(played))
    played.sleep(seconds_later)
    send(played, load(played, "two", 5))
    played.sleep(GATHER_SECONDS)

    assert total(snapshots[-1]) == 15


def test_a_report_is_seen_once_someone_elses_lease_ends(played, snapshots):
    ledger = context_of(played).ledger
    lease = ledger.acquire("orders")
    send(played, load(played))
    played.sleep(15)
    ledger.save(lease, release=True)
    played.sleep(GATHER_SECONDS)

    assert [total(snapshot) for snapshot in snapshots] == [10]


def test_a_second_delivery_counts_once(played, snapshots):
    first, second = load(played), load(played, "two", 5)
    send(played, first, first)
    played.sleep(10)
    played.guard.redeploy(played.scenario.config)  # a new execution environment gets the same batch
    send(played, first)
    played.sleep(10)
    send(played, first, second)
    played.sleep(10)

    assert total(snapshots[-1]) == 15


def test_other_visits_read_the_changes_for_ten_minutes_and_otherwise_make_no_call_for_them(played, snapshots):
    def visit():
        queries = []
        played.region.wire.interceptors.append(lambda answer, call: queries.append(call.request) or answer(call))
        reconcile.reconcile(context_of(played), reconcile.Trigger("orders", start_by=0))
        played.region.wire.interceptors.pop()
        return total(snapshots[-1]), "load#" in str(queries)

    assert visit() == (0, False)
    send(played, load(played))
    played.sleep(590)
    assert visit() == (10, True)
    played.sleep(10)
    assert visit() == (0, False)


@pytest.mark.parametrize(
    "table",
    [
        provisioned(profile=None, **ROOMY),
        provisioned("other", **ROOMY),
        provisioned(**ROOMY) | {"replicas": ["eu-west-1"]},
    ],
    ids=["observed", "missing", "global"],
)
def test_reports_that_a_table_cannot_use_cost_no_write(table):
    played = simulation(table).run(5.2)
    before = writes(played)
    for _ in range(3):
        send(played, *(load(played, str(sender)) for sender in range(30)))
        played.sleep(10)

    assert writes(played) == before


def test_reports_that_are_not_believed_cost_no_write(played):
    with_state(played, reports_ignored_until=played.now() + 3600)
    before = writes(played)
    send(played, load(played))
    played.sleep(10)

    assert writes(played) == before


def test_a_blocked_table_still_hears_of_a_change_in_load(played, snapshots):
    with_state(played, reports_blocked_until=played.now() + 60)
    send(played, load(played))
    played.sleep(10)

    assert [total(snapshot) for snapshot in snapshots] == [10]


def test_changes_that_are_old_or_on_no_side_of_the_table_are_left_out(played, snapshots):
    odd = [{"ago": 700}, {"index": "by-day"}, {"index": "by-day", "direction": "read"}]
    send(played, load(played, ago=-3600), *(load(played, str(place), **each) for place, each in enumerate(odd)))
    sent_at = played.now()
    played.sleep(10)

    assert snapshots[-1].load_changes == (LoadChange(WRITES, sent_at, 10),)


def test_a_bad_message_does_not_spoil_its_batch(played, snapshots):
    good = {"body": json.dumps(event(SOURCE, DETAIL_TYPE, load(played)))}
    played.clock.spawn(lambda: played.guard.invoke(SIGNAL, {"Records": [{"body": "{"}, None, good]}))
    played.sleep(10)

    assert total(snapshots[-1]) == 10
    assert played.guard.output.getvalue().count("Dropped an event") == 2


def test_small_changes_are_stored_and_bring_a_visit_once_they_add_up(played, snapshots):
    for sender in range(7):
        send(played, load(played, str(sender), 1))
        played.sleep(30)
    assert snapshots == []

    send(played, load(played, "last", 1))
    played.sleep(GATHER_SECONDS)
    assert [total(snapshot) for snapshot in snapshots] == [8]


def test_small_changes_that_are_far_apart_never_add_up(played, snapshots):
    for sender in range(20):
        send(played, load(played, str(sender), 1))
        played.sleep(100)

    assert snapshots == []


def test_a_fall_brings_no_visit_and_does_not_hide_a_later_rise(played, snapshots):
    send(played, load(played, units=-30))
    played.sleep(120)
    assert snapshots == []

    send(played, load(played, units=10))
    played.sleep(GATHER_SECONDS)
    assert [total(snapshot) for snapshot in snapshots] == [-20]


def test_a_change_that_is_small_for_the_table_may_be_large_for_an_index(snapshots):
    played = simulation(provisioned(**ROOMY) | {"indexes": [{"name": "by-day", "write": {"capacity": 40}}]}).run(5.2)
    send(played, load(played))
    played.sleep(GATHER_SECONDS)

    assert [total(snapshot) for snapshot in snapshots] == [10]


def test_any_change_brings_a_visit_while_a_raise_is_in_place(snapshots):
    played = simulation(on_demand(maximum=500, traffic=surge(100, 2000))).run(12.2)
    snapshots.clear()
    send(played, load(played, units=-1))
    played.sleep(GATHER_SECONDS)

    assert [total(snapshot) for snapshot in snapshots] == [-1]


def test_reports_that_keep_proving_false_are_ignored_for_twice_as_long_each_time_and_a_person_is_told():
    played = simulation(provisioned(capacity=100, warm=4000, traffic=[[0, 10]]))
    for minute in range(5, 480, 5):
        throttles = {"direction": "write", "start": played.run(minute).now() - 5, "seconds": 5}
        throttles |= {"reason": "TableWriteProvisionedThroughputExceeded", "requests": 5000, "units": 5000}
        send(played, {"version": 1, "sender": "stray", "table": "orders", "throttles": [throttles]})

    raised_at = [minute for minute, units in changes(played, "write.capacity") if units > 100]
    assert [round((later - earlier) / 60) for earlier, later in pairwise(raised_at)] == [1, 2, 4]
    assert text(played, severity="warning").count("The client hook's reports are ignored until") == 1

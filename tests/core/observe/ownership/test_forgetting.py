"""What is forgotten when a table or an index is deleted, and when an override has finished."""

from dataclasses import replace

import pytest

from tests.core import builders as build
from tests.core.builders import INDEX_READS, INDEX_WRITES, NOW, READS, WRITES
from tests.core.observe.ownership import steps
from tests.core.observe.ownership.steps import EARLIER, MAXIMUM, OWNERS, RAISE, RAISED, RESTORE, SETTLED, with_maximum
from throttle_guard.core.durations import MINUTE
from throttle_guard.core.model.change import Motive, SwitchIntent
from throttle_guard.core.model.events import ChangeNotInEffect, DeletedWhileRaised
from throttle_guard.core.model.table import SettingKind, Table
from throttle_guard.core.observe import ownership

DELETED = Table("orders")
CAPACITY, MINIMUM = WRITES.setting(SettingKind.CAPACITY), WRITES.setting(SettingKind.SCALING_MIN)
RAISE_GONE = DeletedWhileRaised(MAXIMUM, RAISED, OWNERS)


def scaled(minimum, **fields):
    return build.provisioned({WRITES: {"capacity": minimum, "min": minimum, "max": RAISED, **fields}})


def restored():
    state = steps.send(steps.raised(), RESTORE)
    ownership.follow(state, with_maximum(OWNERS), NOW)
    return state


@pytest.mark.parametrize("table", [DELETED, replace(with_maximum(RAISED), id="second")], ids=["deleted", "re-created"])
def test_a_raise_goes_with_its_table_even_if_a_new_table_has_the_same_name_and_value(table):
    state = steps.raised()

    assert ownership.follow(state, table, NOW) == [RAISE_GONE]
    assert (state.overrides, state.table_id) == ([], table.id)


@pytest.mark.parametrize(("is_answered", "events"), [(True, []), (False, [ChangeNotInEffect(RAISE)])])
def test_a_raise_that_was_pending_when_its_table_was_deleted_is_accounted_for(is_answered, events):
    state = steps.send(steps.unraised(), RAISE, is_answered=is_answered)

    assert ownership.follow(state, DELETED, NOW) == [*events, RAISE_GONE]


def test_deleting_a_restored_table_is_no_news():
    assert ownership.follow(restored(), DELETED, NOW) == []


def test_a_new_table_inherits_no_incidents_history_or_switches():
    table = build.on_demand()
    state = build.state(table, incidents=[build.incident()], switches=[EARLIER])
    state.history(WRITES).burstiness = 3

    ownership.follow(state, replace(table, id="second"), NOW)

    assert (state.incidents, state.switches, state.history(WRITES).burstiness) == ([], [], 1)


def test_a_raised_scaling_minimum_is_still_to_be_given_back_on_a_new_table_of_the_same_name():
    state = steps.landed(scaled(OWNERS), scaled(RAISED), build.change(MINIMUM, OWNERS, RAISED))

    assert ownership.follow(state, replace(scaled(RAISED), id="second"), NOW) == []
    assert steps.values(state, MINIMUM) == (RAISED, OWNERS)


def test_a_dropped_index_takes_its_own_raise_incident_and_history_and_no_other():
    index_maximum, incident = INDEX_WRITES.setting(SettingKind.ON_DEMAND_MAX), build.incident(WRITES)
    state = build.state(
        build.on_demand({WRITES: {"maximum": RAISED}, INDEX_WRITES: {"maximum": RAISED}}),
        overrides=[build.override(setting, OWNERS, RAISED) for setting in (MAXIMUM, index_maximum)],
        incidents=[incident, build.incident(INDEX_WRITES)],
    )

    assert ownership.follow(state, with_maximum(RAISED), NOW) == [DeletedWhileRaised(index_maximum, RAISED, OWNERS)]
    assert [override.setting for override in state.overrides] == [MAXIMUM]
    assert state.incidents == [incident]
    assert [history.side for history in state.histories] == [READS, WRITES]


def test_a_new_index_gets_a_history_and_the_table_keeps_its_own():
    state = steps.unraised()
    state.history(WRITES).burstiness = 3

    ownership.follow(state, build.on_demand({INDEX_WRITES: {}}), NOW)

    assert [history.side for history in state.histories] == [READS, WRITES, INDEX_READS, INDEX_WRITES]
    assert state.history(WRITES).burstiness == 3


@pytest.mark.parametrize(
    ("metered_until", "now", "remembered"),
    [
        pytest.param(EARLIER - 1, SETTLED, [[OWNERS, RAISED, OWNERS]], id="nothing is metered"),
        pytest.param(NOW - 1, SETTLED, [[RAISED, OWNERS]], id="the last of the raise is not metered"),
        pytest.param(NOW, SETTLED - 1, [[OWNERS, RAISED, OWNERS]], id="a stale description may still come"),
        pytest.param(NOW, SETTLED, [], id="finished"),
    ],
)
def test_a_restored_raise_is_forgotten_once_it_is_paid_for_and_has_settled(metered_until, now, remembered):
    state = restored()
    state.metered_until = metered_until

    ownership.follow(state, with_maximum(OWNERS), now)

    assert [[each.value for each in override.values] for override in state.overrides] == remembered


def test_metering_never_forgets_the_owners_value_of_a_raise_in_place():
    state = steps.raised()
    state.metered_until = NOW

    ownership.follow(state, with_maximum(RAISED), NOW)

    assert [(each.value, each.owners_value) for each in state.override(MAXIMUM).values] == [(RAISED, OWNERS)]


def test_a_change_that_may_still_land_is_not_forgotten():
    state = steps.send(steps.unraised(), RAISE, is_answered=False)
    state.metered_until = NOW + 10 * MINUTE

    ownership.follow(state, with_maximum(OWNERS), state.metered_until)

    assert [pending.change for pending in state.override(MAXIMUM).unconfirmed] == [RAISE]


@pytest.mark.parametrize(
    ("minimum", "is_updating", "remembered"),
    [
        pytest.param(RAISED, False, [CAPACITY, MINIMUM], id="the minimum is raised"),
        pytest.param(OWNERS, True, [CAPACITY, MINIMUM], id="it is back, and the capacity is still moving"),
        pytest.param(OWNERS, False, [], id="both are at rest"),
    ],
)
def test_a_capacity_is_remembered_while_its_scaling_minimum_may_still_move_it(minimum, is_updating, remembered):
    table = scaled(minimum, capacity=OWNERS, is_updating=is_updating)
    overrides = [build.override(CAPACITY, OWNERS, OWNERS), build.override(MINIMUM, OWNERS, minimum)]
    state = build.state(table, overrides=overrides, metered_until=NOW)

    ownership.follow(state, table, NOW)

    assert [override.setting for override in state.overrides] == remembered


@pytest.mark.parametrize(("metered_until", "is_remembered"), [(NOW - 1, True), (NOW, False)])
def test_a_restored_capacity_is_remembered_until_its_whole_clock_hour_is_metered(metered_until, is_remembered):
    table = build.provisioned({WRITES: {"capacity": OWNERS}})
    override = build.override(CAPACITY, OWNERS, RAISED, at=NOW - 50 * MINUTE)
    ownership.note_values(override, OWNERS, OWNERS, NOW - 40 * MINUTE)
    state = build.state(table, overrides=[override], metered_until=metered_until)

    ownership.follow(state, table, NOW)

    assert bool(state.overrides) == is_remembered


@pytest.mark.parametrize(("table_id", "side"), [("second", WRITES), ("first", INDEX_WRITES)])
def test_a_decision_to_switch_goes_with_the_table_or_the_index_that_it_was_made_for(table_id, side):
    intent = SwitchIntent(at=NOW, motive=Motive.THROTTLE, reason="Bursts.", side=side)
    state = build.state(build.provisioned({INDEX_WRITES: {}}), switch_intent=intent)
    ownership.follow(state, build.provisioned(id=table_id), NOW)

    assert state.switch_intent is None

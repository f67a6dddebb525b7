"""What a table's state says about its overrides, its switch and its waits."""

import pytest

from tests.core import builders as build
from tests.core.builders import INDEX_WRITES, NOW, READS, WRITES
from throttle_guard.core.model.change import Motive, SwitchIntent
from throttle_guard.core.model.history import TrafficHistory
from throttle_guard.core.model.state import PendingChange, SwitchPhase, TableState
from throttle_guard.core.model.table import MODE, Mode, SettingKind

MAXIMUM, READ_MAXIMUM = (side.setting(SettingKind.ON_DEMAND_MAX) for side in (WRITES, READS))
OWNERS, RAISED = 500, 2000
INTENT = SwitchIntent(at=NOW, motive=Motive.THROTTLE, reason="Bursts.", side=WRITES)


def asked(setting, old, new, **fields):
    return PendingChange(change=build.change(setting, old, new), at=NOW, **fields)


def state_with(**fields):
    return TableState(table="orders", **fields)


def mode(owners_value, value, asked_for=None):
    unconfirmed = [asked(MODE, value, asked_for)] if asked_for else []
    return [build.override(MODE, owners_value, value, unconfirmed=unconfirmed)]


def test_a_raise_that_has_landed_is_outstanding_with_the_owners_value_to_go_back_to():
    override = build.override(MAXIMUM, OWNERS, RAISED)

    assert (override.owners_value, override.value, override.intended) == (OWNERS, RAISED, RAISED)
    assert override.is_outstanding


def test_a_raise_is_outstanding_before_the_table_shows_it():
    override = build.override(MAXIMUM, OWNERS, OWNERS, unconfirmed=[asked(MAXIMUM, OWNERS, RAISED)])

    assert (override.value, override.intended) == (OWNERS, RAISED)
    assert override.is_outstanding


def test_a_change_that_was_taken_as_lost_is_neither_intended_nor_outstanding():
    override = build.override(MAXIMUM, OWNERS, OWNERS, unconfirmed=[asked(MAXIMUM, OWNERS, RAISED, lapsed=True)])

    assert (override.pending, override.intended) == (None, OWNERS)
    assert not override.is_outstanding


def test_the_pending_change_is_the_latest_that_has_not_lapsed():
    first, second, lost = (asked(MAXIMUM, OWNERS, new, lapsed=new == 3000) for new in (1000, 2000, 3000))

    assert build.override(MAXIMUM, OWNERS, OWNERS, unconfirmed=[first, second, lost]).pending == second


def test_a_restored_setting_is_remembered_but_no_longer_outstanding():
    restored, raised = build.override(READ_MAXIMUM, OWNERS, OWNERS), build.override(MAXIMUM, OWNERS, RAISED)
    state = state_with(overrides=[restored, raised])

    assert [state.override(each) for each in (READ_MAXIMUM, MAXIMUM, MODE)] == [restored, raised, None]
    assert [state.is_outstanding(each) for each in (READ_MAXIMUM, MAXIMUM, MODE)] == [False, True, False]
    assert state.outstanding == [raised]


def test_a_table_has_a_pending_change_only_until_it_shows():
    assert state_with(overrides=mode(Mode.PROVISIONED, Mode.PROVISIONED, Mode.ON_DEMAND)).has_pending_change
    assert not state_with(overrides=mode(Mode.PROVISIONED, Mode.ON_DEMAND)).has_pending_change


def test_each_side_has_its_own_incident():
    reads, writes = build.incident(READS), build.incident(WRITES)
    state = state_with(incidents=[reads, writes])

    assert [state.incident(side) for side in (READS, WRITES, INDEX_WRITES, None)] == [reads, writes, None, None]


def test_a_side_without_a_history_gets_an_empty_one_that_is_not_kept():
    known = TrafficHistory(side=WRITES, burstiness=3)
    state = state_with(histories=[known])

    assert state.history(WRITES) is known
    assert state.history(READS) == TrafficHistory(side=READS)
    assert state.histories == [known]


@pytest.mark.parametrize(
    ("overrides", "intent", "phase"),
    [
        ([], None, SwitchPhase.NONE),
        ([], INTENT, SwitchPhase.PREPARING),
        (mode(Mode.PROVISIONED, Mode.PROVISIONED, Mode.ON_DEMAND), INTENT, SwitchPhase.SWITCHING),
        (mode(Mode.PROVISIONED, Mode.ON_DEMAND), INTENT, SwitchPhase.ON_DEMAND),
        (mode(Mode.PROVISIONED, Mode.ON_DEMAND, Mode.PROVISIONED), None, SwitchPhase.RETURNING),
        pytest.param(mode(Mode.PROVISIONED, Mode.PROVISIONED), None, SwitchPhase.NONE, id="returned"),
        pytest.param(mode(Mode.ON_DEMAND, Mode.ON_DEMAND), None, SwitchPhase.NONE, id="kept by the owner"),
    ],
)
def test_the_phase_of_a_switch_follows_from_the_intent_and_the_modes_override(overrides, intent, phase):
    assert state_with(overrides=overrides, switch_intent=intent).switch_phase == phase


def test_a_switch_is_starting_until_it_lands_and_on_demand_until_the_return_lands():
    assert [each for each in SwitchPhase if each.is_starting] == [SwitchPhase.PREPARING, SwitchPhase.SWITCHING]
    assert [each for each in SwitchPhase if each.is_on_demand] == [SwitchPhase.ON_DEMAND, SwitchPhase.RETURNING]


@pytest.mark.parametrize(("now", "is_running"), [(NOW - 1, True), (NOW, False)])
def test_a_wait_a_mute_and_a_quiet_time_all_end_at_their_time(now, is_running):
    refused = build.change(MAXIMUM, OWNERS, RAISED)
    state = state_with(retry_at={refused.retry_key: NOW}, muted_until=NOW, told_until={"paused": NOW})

    assert state.must_wait(refused, now) is is_running
    assert state.is_muted(now) is is_running
    assert state.was_told("paused", now) is is_running


def test_a_refused_raise_does_not_delay_the_restore_and_told_news_silences_no_other():
    refused = build.change(MAXIMUM, OWNERS, RAISED)
    state = state_with(retry_at={refused.retry_key: NOW + 1}, told_until={"paused": NOW + 1})

    assert not state.must_wait(build.change(MAXIMUM, RAISED, OWNERS, Motive.QUIET), NOW)
    assert not state.was_told("global", NOW)


def test_a_state_comes_back_from_the_ledger_as_it_was_stored():
    overrides = [build.override(MAXIMUM, None, RAISED), *mode(Mode.PROVISIONED, Mode.ON_DEMAND, Mode.PROVISIONED)]
    table = build.on_demand({INDEX_WRITES: {}})
    state = build.state(table, overrides=overrides, incidents=[build.incident()], switch_intent=INTENT)

    assert TableState.model_validate_json(state.model_dump_json()) == state


def test_a_field_that_a_later_release_stored_is_not_erased():
    state = TableState.model_validate({"table": "orders", "from_a_later_release": [1, 2]})

    assert state.model_dump()["from_a_later_release"] == [1, 2]

"""A switch of capacity mode, which sets every capacity and every maximum with it."""

from dataclasses import replace

import pytest

from tests.core import builders as build
from tests.core.builders import INDEX_WRITES, NOW, WRITES
from tests.core.observe.ownership import steps
from tests.core.observe.ownership.steps import EARLIER, MAXIMUM, OWNERS, RAISED, SETTLED
from throttle_guard.core.durations import DAY, HOUR, MINUTE
from throttle_guard.core.model.change import Motive
from throttle_guard.core.model.events import (
    ChangeMade,
    ChangeNotInEffect,
    DeletedWhileRaised,
    PersonChanged,
    PersonLowered,
)
from throttle_guard.core.model.state import SwitchPhase, ValueChange
from throttle_guard.core.model.table import MODE, Mode, SettingKind
from throttle_guard.core.observe import ownership

CAPACITY = WRITES.setting(SettingKind.CAPACITY)
INDEX_MAXIMUM = build.change(INDEX_WRITES.setting(SettingKind.ON_DEMAND_MAX), None, RAISED)
PROVISIONED = build.provisioned({WRITES: {"capacity": OWNERS}, INDEX_WRITES: {}})
ON_DEMAND = build.on_demand({WRITES: {"maximum": RAISED}, INDEX_WRITES: {}})
SWITCH = (
    build.change(MODE, Mode.PROVISIONED, Mode.ON_DEMAND),
    build.change(CAPACITY, OWNERS, 0),
    build.change(MAXIMUM, None, RAISED),
)
RETURN = tuple(build.change(change.setting, change.new, change.old, Motive.QUIET) for change in SWITCH)


def switched():
    return steps.landed(PROVISIONED, ON_DEMAND, *SWITCH)


def switching(is_answered=True):
    return steps.send(steps.fresh_state(PROVISIONED), *SWITCH, is_answered=is_answered)


def test_a_switch_remembers_the_owners_mode_capacity_and_lack_of_a_maximum():
    state = switching()

    assert ownership.follow(state, ON_DEMAND, SETTLED) == []
    assert state.switch_phase == SwitchPhase.ON_DEMAND
    assert [steps.values(state, change.setting) for change in SWITCH] == [(each.new, each.old) for each in SWITCH]


def test_nothing_that_a_switching_table_shows_is_believed():
    state = switching()
    halfway = build.on_demand({WRITES: {"capacity": 7, "is_updating": True}, INDEX_WRITES: {}})

    assert ownership.follow(state, halfway, NOW + 10 * MINUTE) == []
    assert state == switching()


def test_a_switch_that_does_not_show_yet_holds_back_the_judgement_of_its_other_settings():
    state = switching()

    assert ownership.follow(state, PROVISIONED.with_values({CAPACITY: 7}), SETTLED - 1) == []
    assert state == switching()


def test_a_stale_description_of_the_old_mode_does_not_end_the_switch():
    state = switched()

    assert ownership.follow(state, PROVISIONED.with_values({CAPACITY: 7}), EARLIER + 1) == []
    assert state == switched()


def test_a_switch_whose_answer_was_lost_is_told_as_one_call():
    assert ownership.follow(switching(is_answered=False), ON_DEMAND, SETTLED) == [ChangeMade(SWITCH)]


def test_a_switch_that_never_happened_leaves_nothing_outstanding():
    state = switching(is_answered=False)

    assert ownership.follow(state, PROVISIONED, SETTLED) == [ChangeNotInEffect(change) for change in SWITCH]
    assert (state.switch_phase, state.outstanding) == (SwitchPhase.NONE, [])


def test_a_persons_maximum_is_noticed_while_the_switched_table_is_updating():
    table = build.on_demand({WRITES: {"maximum": 2 * RAISED, "is_updating": True}, INDEX_WRITES: {}})

    assert ownership.follow(switched(), table, NOW) == [PersonChanged(MAXIMUM, RAISED, 2 * RAISED)]


@pytest.mark.parametrize(("is_answered", "events"), [(True, []), (False, [ChangeMade(RETURN)])])
def test_the_return_ends_every_override_of_the_switch_and_is_told_if_its_answer_was_lost(is_answered, events):
    state = steps.send(switched(), *RETURN, is_answered=is_answered)

    assert ownership.follow(state, PROVISIONED, SETTLED) == events
    assert state.outstanding == []
    assert state.override(CAPACITY).values[-2:] == [
        ValueChange(at=EARLIER, value=0, owners_value=OWNERS),
        ValueChange(at=SETTLED, value=OWNERS, owners_value=OWNERS),
    ]


def test_a_capacity_that_auto_scaling_moves_straight_after_the_return_is_not_a_persons_change():
    state = steps.send(switched(), *RETURN)

    assert ownership.follow(state, PROVISIONED.with_values({CAPACITY: OWNERS - 1}), SETTLED) == []
    assert state.outstanding == []


def test_a_person_who_switches_back_is_paged_once_and_the_whole_table_is_left_alone():
    state, persons = switched(), PROVISIONED.with_values({CAPACITY: 7})

    events = ownership.follow(state, persons, NOW)

    assert events == [PersonLowered(MODE, Mode.ON_DEMAND, Mode.PROVISIONED, tuple(persons.sides))]
    assert steps.left_alone(state) == list(persons.sides)
    assert (state.outstanding, steps.values(state, CAPACITY)) == ([], (7, 7))


def test_a_raised_scaling_maximum_is_still_to_be_given_back_after_the_return():
    scaling_max = WRITES.setting(SettingKind.SCALING_MAX)
    state = steps.send(switched(), *RETURN)
    state.overrides.insert(0, build.override(scaling_max, OWNERS, RAISED))

    assert ownership.follow(state, PROVISIONED.with_values({scaling_max: RAISED}), SETTLED) == []
    assert [override.setting for override in state.outstanding] == [scaling_max]


@pytest.mark.parametrize(
    ("table", "waiting"),
    [
        pytest.param(ON_DEMAND, [INDEX_MAXIMUM], id="the index has none yet"),
        pytest.param(ON_DEMAND.with_values({INDEX_MAXIMUM.setting: 7}), [], id="it has one"),
        pytest.param(steps.with_maximum(RAISED), [], id="it was dropped"),
        pytest.param(PROVISIONED, [], id="the switch is over"),
        pytest.param(replace(ON_DEMAND, id="second"), [], id="a new table"),
    ],
)
def test_an_indexs_maximum_waits_only_while_it_is_still_needed(table, waiting):
    state = switched()
    state.index_maximums = [INDEX_MAXIMUM]

    ownership.follow(state, table, NOW)

    assert state.index_maximums == waiting


def test_anyones_switches_are_counted_once_each_for_24_hours():
    state = steps.fresh_state(ON_DEMAND)
    for switched_at in (NOW - HOUR, NOW, NOW):
        ownership.follow(state, replace(ON_DEMAND, switched_at=switched_at), NOW)

    ownership.follow(state, PROVISIONED, NOW - HOUR + DAY - 1)
    assert state.switches == [NOW - HOUR, NOW]
    ownership.follow(state, PROVISIONED, NOW - HOUR + DAY)
    assert state.switches == [NOW]


def test_an_index_that_is_dropped_from_a_switched_table_is_told_of():
    state = switched()
    state.overrides.append(build.override(INDEX_MAXIMUM.setting, None, RAISED))

    events = ownership.follow(state, steps.with_maximum(RAISED), NOW)

    assert events == [DeletedWhileRaised(INDEX_MAXIMUM.setting, RAISED, None)]


def test_a_capacity_that_comes_back_from_zero_is_no_news_since_only_a_change_of_mode_does_that():
    state = steps.fresh_state(PROVISIONED)
    state.overrides = [build.override(CAPACITY, OWNERS, 0)]

    assert ownership.follow(state, PROVISIONED, NOW) == []
    assert state.outstanding == []

"""A person's change wins, and pages if it takes a raise away."""

import pytest

from tests.core import builders as build
from tests.core.builders import INDEX_WRITES, NOW, WRITES
from tests.core.observe.ownership import steps
from tests.core.observe.ownership.steps import EARLIER, MAXIMUM, OWNERS, RAISE, RAISED, RESTORE, SETTLED, with_maximum
from throttle_guard.core import tuning
from throttle_guard.core.durations import HOUR
from throttle_guard.core.model.change import Motive
from throttle_guard.core.model.events import ChangeNotInEffect, InsightsFailed, PersonChanged, PersonLowered
from throttle_guard.core.model.state import ValueChange
from throttle_guard.core.model.table import Insights, Setting, SettingKind
from throttle_guard.core.observe import ownership

INSIGHTS = Setting(SettingKind.INSIGHTS)


def with_insights(mode):
    return build.on_demand(insights={None: mode})


def finding_hot_keys():
    turn_on = build.change(INSIGHTS, Insights.OFF, Insights.THROTTLED_KEYS)
    return steps.landed(with_insights(turn_on.old), with_insights(turn_on.new), turn_on)


@pytest.mark.parametrize("persons", [RAISED + 1, None])
def test_a_higher_value_becomes_the_owners_without_a_page(persons):
    state = steps.raised()

    assert ownership.follow(state, with_maximum(persons), NOW) == [PersonChanged(MAXIMUM, RAISED, persons)]
    assert state.override(MAXIMUM).values[-1] == ValueChange(at=NOW, value=persons, owners_value=persons)
    assert steps.left_alone(state) == []


@pytest.mark.parametrize("persons", [RAISED - 1, OWNERS, 1])
def test_a_lower_value_pages_once_and_its_side_is_left_alone(persons):
    state = steps.raised()

    assert ownership.follow(state, with_maximum(persons), NOW) == [PersonLowered(MAXIMUM, RAISED, persons, (WRITES,))]
    assert steps.values(state) == (persons, persons)
    assert steps.left_alone(state) == [WRITES]
    assert state.history(WRITES).lowered_by_person_at == NOW
    assert ownership.follow(state, with_maximum(persons), SETTLED) == []


def test_the_old_value_just_after_a_raise_is_taken_for_a_stale_description():
    state, settled = steps.raised(), EARLIER + tuning.SETTLE_SECONDS

    assert ownership.follow(state, with_maximum(OWNERS), settled - 1) == []
    assert steps.values(state) == (RAISED, OWNERS)
    assert ownership.follow(state, with_maximum(OWNERS), settled) == [PersonLowered(MAXIMUM, RAISED, OWNERS, (WRITES,))]


@pytest.mark.parametrize("is_updating", [False, True])
def test_a_value_that_the_setting_never_had_is_a_persons_at_once(is_updating):
    state, persons = steps.send(steps.unraised(), RAISE), 2 * RAISED

    events = ownership.follow(state, with_maximum(persons, is_updating=is_updating), NOW + 1)

    assert events == [PersonChanged(MAXIMUM, RAISED, persons)]
    assert state.outstanding == []


def test_an_accepted_raise_that_never_shows_has_been_undone_by_someone():
    state = steps.send(steps.unraised(), RAISE)

    assert ownership.follow(state, with_maximum(OWNERS), SETTLED) == [PersonLowered(MAXIMUM, RAISED, OWNERS, (WRITES,))]
    assert state.outstanding == []


def test_a_lost_second_raise_and_a_persons_value_are_both_told():
    second, persons = build.change(MAXIMUM, RAISED, 3 * RAISED), 2 * RAISED
    state = steps.send(steps.raised(), second, is_answered=False)

    events = ownership.follow(state, with_maximum(persons), SETTLED)

    assert events == [ChangeNotInEffect(second), PersonChanged(MAXIMUM, RAISED, persons)]


def test_lowering_a_value_that_was_on_its_way_back_does_not_page():
    state, persons = steps.send(steps.raised(), RESTORE), OWNERS - 1

    assert ownership.follow(state, with_maximum(persons), SETTLED) == [PersonChanged(MAXIMUM, OWNERS, persons)]
    assert steps.left_alone(state) == []


def test_a_change_after_the_restore_is_not_the_guards_business():
    state, persons = steps.send(steps.raised(), RESTORE), OWNERS - 1
    ownership.follow(state, with_maximum(OWNERS), NOW)

    assert ownership.follow(state, with_maximum(persons), SETTLED) == []
    assert steps.values(state) == (persons, persons)


def test_a_person_who_puts_the_table_on_demand_has_not_lowered_its_raised_capacity():
    capacity = WRITES.setting(SettingKind.CAPACITY)
    before, after = (build.provisioned({WRITES: {"capacity": units}}) for units in (OWNERS, RAISED))
    state = steps.landed(before, after, build.change(capacity, OWNERS, RAISED))

    assert ownership.follow(state, build.on_demand(), NOW) == [PersonChanged(capacity, RAISED, 0)]
    assert (state.outstanding, steps.left_alone(state)) == ([], [])


def test_contributor_insights_that_could_not_be_read_is_still_the_guards():
    state = finding_hot_keys()

    assert ownership.follow(state, build.on_demand(), NOW) == []
    assert steps.values(state, INSIGHTS) == (Insights.THROTTLED_KEYS, Insights.OFF)


@pytest.mark.parametrize(
    ("live", "event"),
    [
        (Insights.FAILED, InsightsFailed),
        (Insights.OFF, PersonChanged),
        (Insights.ALL_KEYS, PersonChanged),
    ],
)
def test_contributor_insights_that_fails_is_not_blamed_on_a_person_and_never_counts_as_lowered(live, event):
    state = finding_hot_keys()

    assert [type(each) for each in ownership.follow(state, with_insights(live), NOW)] == [event]
    assert state.outstanding == []


def test_keep_makes_even_a_pending_raise_the_owners_and_drops_the_maximums_that_wait():
    state = steps.send(steps.unraised(), RAISE, at=EARLIER)
    state.index_maximums = [build.change(INDEX_WRITES.setting(SettingKind.ON_DEMAND_MAX), None, RAISED)]

    ownership.keep_all(state, NOW)

    assert state.override(MAXIMUM).values[-1] == ValueChange(at=NOW, value=RAISED, owners_value=RAISED)
    assert (state.outstanding, state.index_maximums) == ([], [])


def test_a_stale_description_just_after_keep_does_not_undo_it():
    state = steps.raised()
    ownership.keep_all(state, NOW)

    assert ownership.follow(state, with_maximum(OWNERS), SETTLED - 1) == []
    assert steps.values(state) == (RAISED, RAISED)


@pytest.mark.parametrize(
    ("needed", "motive", "event"),
    [
        (RAISED / 2, Motive.THROTTLE, PersonChanged),
        (RAISED / 2 + 1, Motive.THROTTLE, PersonLowered),
        (RAISED / 2, Motive.PEAK, PersonLowered),
    ],
)
def test_a_new_lower_value_does_not_page_if_it_is_known_to_cover_the_load(needed, motive, event):
    state = steps.raised()
    state.incidents.append(build.incident(demand_units=needed))
    state.override(MAXIMUM).motive = motive

    assert list(map(type, ownership.follow(state, with_maximum(RAISED // 2), NOW))) == [event]


@pytest.mark.parametrize(("surged_until", "event"), [(NOW, PersonChanged), (EARLIER - HOUR, PersonLowered)])
def test_a_surge_from_before_the_raise_does_not_show_that_a_lower_value_is_enough(surged_until, event):
    state = steps.raised()
    state.history(WRITES).surges = build.surges(surged_until, units=OWNERS + 1)

    assert list(map(type, ownership.follow(state, with_maximum(RAISED // 2), NOW))) == [event]

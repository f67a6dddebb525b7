"""The guard's own changes: noted before they are sent, and confirmed by the table, with or without an answer."""

import pytest

from tests.core import builders as build
from tests.core.builders import NOW, READS, WRITES
from tests.core.observe.ownership import steps
from tests.core.observe.ownership.steps import EARLIER, MAXIMUM, OWNERS, RAISE, RAISED, RESTORE, SETTLED, with_maximum
from throttle_guard.core import tuning
from throttle_guard.core.durations import MINUTE
from throttle_guard.core.model.change import Motive
from throttle_guard.core.model.events import ChangeMade, ChangeNotInEffect, PersonChanged
from throttle_guard.core.model.state import PendingChange, ValueChange
from throttle_guard.core.model.table import SettingKind
from throttle_guard.core.observe import ownership

TRIMMED = 1000
TRIM = build.change(MAXIMUM, RAISED, TRIMMED, Motive.TRIM)


def times(override):
    return override.since, override.raised_at, override.touched_at


def trimmed():
    state = steps.send(steps.raised(), TRIM, at=EARLIER + MINUTE)
    ownership.follow(state, with_maximum(TRIMMED), EARLIER + MINUTE)
    return state


def trimmed_and_restored():
    state = steps.send(trimmed(), build.change(MAXIMUM, TRIMMED, OWNERS, Motive.QUIET), at=EARLIER + 2 * MINUTE)
    ownership.follow(state, with_maximum(OWNERS), EARLIER + 2 * MINUTE)
    return state


def lost_raise():
    state = steps.send(steps.unraised(), RAISE, is_answered=False)
    ownership.follow(state, with_maximum(OWNERS), SETTLED)
    return state


def test_the_owners_value_is_on_record_before_a_raise_is_sent():
    state = steps.unraised()

    ownership.intend(state, [RAISE], NOW)

    (override,) = state.outstanding
    assert override.values == [ValueChange(at=NOW, value=OWNERS, owners_value=OWNERS)]
    assert override.pending == PendingChange(change=RAISE, at=NOW)
    assert times(override) == (NOW, NOW, NOW)


def test_a_second_raise_keeps_the_owners_value_and_the_time_of_the_first():
    state = steps.send(steps.raised(), build.change(MAXIMUM, RAISED, 2 * RAISED, Motive.PEAK))

    (override,) = state.overrides
    assert (override.owners_value, override.intended, override.motive) == (OWNERS, 2 * RAISED, Motive.PEAK)
    assert times(override) == (EARLIER, NOW, NOW)


def test_a_restore_keeps_the_motive_and_the_time_of_the_raise():
    override = steps.send(steps.raised(), RESTORE).override(MAXIMUM)

    assert override.motive == RAISE.motive
    assert times(override) == (EARLIER, EARLIER, NOW)


def test_a_raise_after_a_restore_starts_afresh():
    override = steps.send(trimmed_and_restored(), RAISE).override(MAXIMUM)

    assert times(override) == (NOW, NOW, NOW)


def test_a_refused_raise_leaves_nothing_outstanding():
    state = steps.send(steps.unraised(), RAISE, is_answered=False)

    ownership.conclude(state, [RAISE], accepted=False)

    assert state.outstanding == []


def test_an_accepted_quota_request_is_not_waited_for():
    request = build.change(WRITES.setting(SettingKind.TABLE_QUOTA), 40_000, 60_000)

    assert steps.send(steps.unraised(), request).outstanding == []


def test_an_answer_is_about_the_latest_attempt_and_not_about_a_lost_one():
    state = steps.send(lost_raise(), RAISE, at=SETTLED)

    assert [pending.accepted for pending in state.override(MAXIMUM).unconfirmed] == [False, True]


def test_an_accepted_raise_is_confirmed_without_news_and_is_paid_for_from_when_it_was_sent():
    state = steps.send(steps.unraised(), RAISE)

    assert ownership.follow(state, with_maximum(RAISED), NOW + MINUTE) == []

    override = state.override(MAXIMUM)
    assert override.values[-1] == ValueChange(at=NOW, value=RAISED, owners_value=OWNERS)
    assert (override.unconfirmed, override.touched_at) == ([], NOW + MINUTE)


def test_a_raise_is_paid_for_until_its_restore_has_been_seen():
    state = steps.send(steps.raised(), RESTORE)

    assert ownership.follow(state, with_maximum(OWNERS), NOW + MINUTE) == []

    assert state.override(MAXIMUM).values[-1] == ValueChange(at=NOW + MINUTE, value=OWNERS, owners_value=OWNERS)
    assert state.outstanding == []


def test_a_raise_whose_answer_was_lost_is_told_once_when_the_table_shows_it():
    state = steps.send(steps.unraised(), RAISE, is_answered=False)

    assert ownership.follow(state, with_maximum(RAISED), SETTLED) == [ChangeMade((RAISE,))]
    assert ownership.follow(state, with_maximum(RAISED), SETTLED + 10 * MINUTE) == []
    assert steps.values(state) == (RAISED, OWNERS)


def test_an_unanswered_raise_is_taken_as_lost_once_and_only_when_the_table_has_had_time_to_show_it():
    state = steps.send(steps.unraised(), RAISE, is_answered=False)

    assert ownership.follow(state, with_maximum(OWNERS), SETTLED - 1) == []
    assert ownership.follow(state, with_maximum(OWNERS), SETTLED) == [ChangeNotInEffect(RAISE)]
    assert ownership.follow(state, with_maximum(OWNERS), SETTLED + 1) == []
    assert state.outstanding == []


def test_an_unanswered_restore_that_was_lost_leaves_the_raise_outstanding():
    state = steps.send(steps.raised(), RESTORE, is_answered=False)

    assert ownership.follow(state, with_maximum(RAISED), SETTLED) == [ChangeNotInEffect(RESTORE)]
    assert steps.values(state) == (RAISED, OWNERS)


def test_a_raise_stays_pending_for_as_long_as_dynamodb_works_on_it():
    state = steps.send(steps.unraised(), RAISE)

    assert ownership.follow(state, with_maximum(OWNERS, is_updating=True), NOW + 30 * MINUTE) == []
    assert state.override(MAXIMUM).intended == RAISED


@pytest.mark.parametrize(
    ("delay_seconds", "events", "owners_value"),
    [(tuning.DOUBT_SECONDS - 1, [ChangeMade((RAISE,))], OWNERS), (tuning.DOUBT_SECONDS, [], RAISED)],
)
def test_a_raise_that_a_stalled_invocation_sends_late_is_still_the_guards_for_a_while(
    delay_seconds, events, owners_value
):
    state = lost_raise()

    assert ownership.follow(state, with_maximum(RAISED), NOW + delay_seconds) == events
    assert steps.values(state) == (RAISED, owners_value)


def test_a_lost_raise_is_told_only_once_if_a_second_attempt_lands():
    state = steps.send(lost_raise(), RAISE, at=SETTLED)

    assert ownership.follow(state, with_maximum(RAISED), SETTLED) == []
    assert not state.has_pending_change
    assert ownership.follow(state, with_maximum(RAISED), SETTLED + 10 * MINUTE) == []


def test_a_late_raise_that_overwrites_the_guards_next_one_is_not_taken_for_a_persons():
    state = steps.send(lost_raise(), build.change(MAXIMUM, OWNERS, RAISED - 100), at=SETTLED)

    ownership.follow(state, with_maximum(RAISED), SETTLED + MINUTE)

    assert ownership.follow(state, with_maximum(RAISED), SETTLED + 10 * MINUTE) == []
    assert steps.values(state) == (RAISED, OWNERS)


def test_a_late_raise_overwrites_a_persons_value_which_is_then_the_one_to_go_back_to():
    state, persons = lost_raise(), OWNERS + 100
    ownership.follow(state, with_maximum(persons), SETTLED + MINUTE)

    assert ownership.follow(state, with_maximum(RAISED), SETTLED + 2 * MINUTE) == [ChangeMade((RAISE,))]

    assert steps.values(state) == (RAISED, persons)
    moments = [value.at for value in state.override(MAXIMUM).values]
    assert moments == sorted(moments)


def test_a_prewarm_is_confirmed_by_any_higher_value_and_is_never_to_be_given_back():
    warm = WRITES.setting(SettingKind.WARM)
    state = steps.send(steps.unraised(), build.change(warm, 4000, 8000))

    assert ownership.follow(state, with_maximum(OWNERS, warm=9000), SETTLED) == []
    assert steps.values(state, warm) == (9000, 9000)


def test_unanswered_changes_are_told_one_by_one_and_before_other_news():
    read_raise = build.change(READS.setting(SettingKind.ON_DEMAND_MAX), OWNERS, RAISED)
    prewarm = build.change(READS.setting(SettingKind.WARM), 12_000, 20_000)
    state = steps.send(steps.raised(), read_raise, prewarm, is_answered=False)
    table = build.on_demand({WRITES: {"maximum": None}, READS: {"maximum": RAISED, "warm": prewarm.new}})

    events = ownership.follow(state, table, SETTLED)

    assert events == [ChangeMade((read_raise,)), ChangeMade((prewarm,)), PersonChanged(MAXIMUM, RAISED, None)]


@pytest.mark.parametrize(
    ("state", "table", "is_settled"),
    [
        pytest.param(steps.unraised, with_maximum(OWNERS), True, id="untouched"),
        pytest.param(steps.unraised, with_maximum(OWNERS, is_updating=True), False, id="busy"),
        pytest.param(steps.raised, with_maximum(RAISED), True, id="raised"),
        pytest.param(steps.raised, with_maximum(OWNERS), False, id="stale"),
        pytest.param(lambda: steps.send(steps.raised(), RESTORE), with_maximum(RAISED), False, id="pending"),
    ],
)
def test_a_value_is_built_upon_only_if_the_table_is_at_rest_and_agrees_with_the_ledger(state, table, is_settled):
    assert ownership.is_settled(state(), table, MAXIMUM) is is_settled


def test_a_side_effect_is_outstanding_at_once_and_waits_for_no_answer():
    state, present = steps.unraised(), ValueChange(at=NOW, value=RAISED, owners_value=OWNERS)

    ownership.claim_side_effect(state, MAXIMUM, present, Motive.PEAK)

    (override,) = state.outstanding
    assert (override.values, override.motive, override.pending) == ([present], Motive.PEAK, None)
    assert times(override) == (NOW, NOW, NOW)


@pytest.mark.parametrize(("make_state", "since"), [(trimmed, EARLIER), (trimmed_and_restored, NOW)])
def test_a_side_effect_continues_an_outstanding_override_and_restarts_a_finished_one(make_state, since):
    state, present = make_state(), ValueChange(at=NOW, value=RAISED, owners_value=OWNERS)

    ownership.claim_side_effect(state, MAXIMUM, present, Motive.PEAK)

    (override,) = state.overrides
    assert (override.values[-1], override.motive, override.raised_at) == (present, Motive.PEAK, NOW)
    assert override.since == since

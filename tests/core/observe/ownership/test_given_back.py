"""The figures that the guard has given back in the last day."""

import pytest

from tests.core import builders as build
from tests.core.builders import NOW
from tests.core.observe.ownership import steps
from tests.core.observe.ownership.steps import MAXIMUM, OWNERS, RAISE, RAISED, RESTORE, with_maximum
from throttle_guard.core.durations import DAY, HOUR, MINUTE
from throttle_guard.core.model.change import Cause, Motive
from throttle_guard.core.model.events import ChangeMade, FigureCameBack, IncidentOpened
from throttle_guard.core.model.plan import Plan
from throttle_guard.core.model.state import GivenBack
from throttle_guard.core.observe import ownership
from throttle_guard.core.plan import attempts
from throttle_guard.notify.urgency import can_wait_for_summary

CAME_BACK = FigureCameBack(GivenBack(setting=MAXIMUM, value=RAISED, owners_value=OWNERS, at=NOW))


def lowered(change=RESTORE, *, is_answered=True):
    """The state once a raise has been lowered at NOW, and the table has shown it."""
    state, snapshot = steps.raised(), build.snapshot(with_maximum(RAISED))
    attempts.note_intent(snapshot, state, Plan([change]), [change])
    if is_answered:
        attempts.note_acceptance(snapshot, state, [change], [])
    ownership.follow(state, with_maximum(change.new), NOW)
    return state


@pytest.mark.parametrize("is_answered", [True, False], ids=["answered", "its reply was lost"])
def test_a_figure_that_comes_back_after_its_restore_is_the_owners_and_is_told_once(is_answered):
    state = lowered(is_answered=is_answered)

    told = [ownership.follow(state, with_maximum(RAISED), NOW + hours * HOUR) for hours in (1, 2)]

    assert (told, state.outstanding) == ([[CAME_BACK], []], [])


@pytest.mark.parametrize(
    ("units", "seconds"),
    [
        pytest.param(RAISED + 1, HOUR, id="another figure"),
        pytest.param(RAISED, DAY, id="a day later"),
        pytest.param(RAISED, MINUTE, id="a stale description"),
    ],
)
def test_nothing_else_is_told_as_a_figure_that_came_back(units, seconds):
    assert ownership.follow(lowered(), with_maximum(units), NOW + seconds) == []


def test_the_guards_own_second_raise_to_the_same_figure_is_not_told():
    state = steps.send(lowered(), RAISE, at=NOW + HOUR)

    assert [ownership.follow(state, with_maximum(RAISED), NOW + hours * HOUR) for hours in (1, 2)] == [[], []]


@pytest.mark.parametrize(("moment", "expected"), [(NOW - MINUTE, False), (NOW + MINUTE, True)])
def test_a_table_has_had_a_raise_before_only_once_that_has_gone_back(moment, expected):
    assert not steps.raised().had_a_raise_before(MAXIMUM.side, moment)
    assert lowered().had_a_raise_before(MAXIMUM.side, moment) == expected


def test_a_trim_of_the_raise_in_place_is_no_earlier_raise():
    assert not lowered(build.change(MAXIMUM, RAISED, 1000, Motive.TRIM)).had_a_raise_before(MAXIMUM.side, NOW + HOUR)


def test_a_raise_of_more_than_a_day_ago_is_forgotten():
    state = lowered()

    ownership.follow(state, with_maximum(OWNERS), NOW + DAY)

    assert not state.had_a_raise_before(MAXIMUM.side, NOW + DAY)


@pytest.mark.parametrize(("cause", "can_wait"), [(Cause.ON_DEMAND_MAXIMUM, True), (Cause.HOT_KEY, False)])
def test_only_throttling_like_that_which_a_raise_has_ended_can_wait_for_the_days_summary(cause, can_wait):
    event = IncidentOpened(build.incident(cause=cause, opened_at=NOW + HOUR))

    assert can_wait_for_summary(event, lowered()) == can_wait
    assert not can_wait_for_summary(event, steps.unraised())


@pytest.mark.parametrize(("make_state", "can_wait"), [(steps.unraised, False), (lowered, True)])
def test_a_raise_and_its_restore_can_wait_for_the_summary_unless_it_is_the_days_first(make_state, can_wait):
    state, snapshot = make_state(), build.snapshot(with_maximum(OWNERS), now=NOW + HOUR)

    attempts.note_intent(snapshot, state, Plan([RAISE]), [RAISE])
    [made] = attempts.note_acceptance(snapshot, state, [RAISE], [])

    assert can_wait_for_summary(made, state) == can_wait_for_summary(ChangeMade((RESTORE,)), state) == can_wait
    assert not can_wait_for_summary(ChangeMade((build.change(MAXIMUM, RAISED, OWNERS, Motive.BUDGET),)), state)

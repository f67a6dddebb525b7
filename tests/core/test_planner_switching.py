"""How a switch to on-demand is planned among the raises and the restores."""

import pytest

from tests.core import builders as build
from tests.core import plan_builders as given
from tests.core.builders import INDEX_WRITES, NOW, READS, VISIBLE_UNTIL, WRITES
from tests.core.plan_builders import capacity, maximum, scaled, scaling_min
from throttle_guard.core import tuning
from throttle_guard.core.config import RemedyName
from throttle_guard.core.durations import HOUR, MINUTE
from throttle_guard.core.model.account import AccountState
from throttle_guard.core.model.blockers import (
    LoweredByPerson,
    NotInProfile,
    Paused,
)
from throttle_guard.core.model.change import Cause, Motive, retry_key
from throttle_guard.core.model.plan import Plan
from throttle_guard.core.model.table import MODE
from throttle_guard.core.plan import planner

MAXIMUM, DEMAND = 500, 2000
FIXED = build.provisioned()
RAISE = build.change(maximum(WRITES), MAXIMUM, tuning.MAXIMUM_HEADROOM * DEMAND)


def plan(table, state, **fields):
    return planner.plan(given.snapshot(table, **fields), state)


def bursty(table, state):
    given.remember(state, WRITES, burstiness=2, surges=build.surges(VISIBLE_UNTIL))
    return table, state


def test_capacity_is_raised_before_a_switch():
    state = build.state(FIXED, incidents=[build.incident(cause=Cause.MICRO_BURST)])

    planned = plan(*bursty(FIXED, state))

    assert (list(given.values(planned)), planned.switch_intent) == ([capacity(WRITES)], None)


def test_a_switch_holds_up_the_restore_of_other_settings():
    planned = plan(*bursty(*given.raised(FIXED, {capacity(READS): 900})))

    assert {change.motive for change in planned.changes} == {Motive.THROTTLE}
    assert planned.changes[0].setting == MODE
    assert planned.switch_intent.side == WRITES


def test_the_step_before_a_switch_holds_up_the_restore_of_other_settings():
    owners = build.provisioned({WRITES: scaled(5, 900, capacity=900)})

    planned = plan(*bursty(*given.raised(owners, {capacity(READS): 900, scaling_min(WRITES): 900})))

    assert planned.changes == [build.change(scaling_min(WRITES), 900, 5, Motive.BEFORE_SWITCH)]


def test_a_switch_that_aws_has_turned_down_holds_up_nothing():
    table, state = bursty(*given.raised(FIXED, {capacity(READS): 900}))
    state.retry_at = {retry_key(MODE, is_giving_back=False): NOW + MINUTE}

    assert build.change(capacity(READS), 900, 5, Motive.QUIET) in plan(table, state).changes


def test_a_switch_that_the_profile_lacks_is_reported_whole_for_the_side_that_needs_it():
    table, state = bursty(FIXED, build.state(FIXED))

    would = tuple(plan(table, state).changes)
    blocker = NotInProfile(remedy=RemedyName.SWITCH_MODE, side=WRITES, would=would)
    assert plan(table, state, profile=given.allowing()) == Plan([], [blocker])


def test_a_forbidden_switch_that_is_also_too_soon_is_reported_for_the_side_that_needs_it():
    table, state = bursty(FIXED, build.state(FIXED, switches=[NOW - HOUR], paused=True))

    assert plan(table, state).blockers == [Paused(side=WRITES)]


def test_a_person_who_lowered_any_side_stops_a_switch():
    table, state = bursty(FIXED, build.state(FIXED))
    given.remember(state, READS, lowered_by_person_at=NOW)

    planned = plan(table, state)

    assert (planned.changes, set(planned.blockers)) == ([], {LoweredByPerson(side=WRITES)})


def test_after_a_switch_the_maximums_of_indexes_are_set_beside_a_raise_or_reported_if_paused():
    table, state = given.switched(build.provisioned({INDEX_WRITES: {}}), {READS: MAXIMUM, WRITES: MAXIMUM})
    index_maximum = build.change(maximum(build.INDEX_READS), None, MAXIMUM)
    state.index_maximums, state.incidents = [index_maximum], [build.incident(demand_units=DEMAND)]

    assert plan(table, state).changes == [RAISE, index_maximum]
    assert Paused(would=(index_maximum,)) in plan(table, state, account=AccountState(paused=True)).blockers


@pytest.mark.parametrize(("is_refused", "goes_back"), [(False, False), (True, True)])
def test_a_switch_that_holds_back_the_load_is_undone_if_aws_refuses_a_higher_maximum(is_refused, goes_back):
    table, state = given.switched(build.provisioned({WRITES: scaled(5, 9000)}), {READS: MAXIMUM, WRITES: MAXIMUM})
    state.incidents = [build.incident(demand_units=DEMAND)]
    state.retry_at = {RAISE.retry_key: NOW + MINUTE} if is_refused else {}

    assert (MODE in given.values(plan(table, state, minutes={WRITES: [MAXIMUM]}))) == goes_back

"""Whose a value is when several Regions have it, and how it goes back."""

from dataclasses import replace

import pytest

from tests.core import builders as build
from tests.core import plan_builders as given
from tests.core.builders import HOME, NOW, PEER, READS, WRITES
from tests.core.plan_builders import capacity, maximum, scaling_max, scaling_min
from tests.core.regions import regions
from tests.core.regions.regions import CAPPED, LEAST, MAXIMUM, MOST, SCALED, UNREADABLE
from throttle_guard.core.assess import follow_table
from throttle_guard.core.durations import HOUR
from throttle_guard.core.model.change import Motive
from throttle_guard.core.model.plan import Obstacle, ReportOnly
from throttle_guard.core.model.state import PeerBound, Severity
from throttle_guard.core.model.table import Replica, Table
from throttle_guard.core.observe import ownership
from throttle_guard.core.plan import planner
from throttle_guard.core.regions import peer_bounds

RAISED, LONG_AGO = 1500, NOW - 3 * HOUR
MINIMUM = scaling_min(WRITES)
RAISED_TABLE = SCALED.with_values({MINIMUM: RAISED})


def raised_maximum():
    return given.raised(CAPPED, {maximum(WRITES): RAISED}, LONG_AGO)


@pytest.mark.parametrize("home", [HOME, PEER])
def test_the_guard_that_raised_a_maximum_restores_it_even_if_the_home_has_moved(home):
    table, state = raised_maximum()

    assert given.values(planner.plan(regions.snapshot(table, home=home), state)) == {maximum(WRITES): MAXIMUM}


def test_a_maximum_stays_while_a_regions_load_is_unknown_but_not_past_its_budget():
    table, state = raised_maximum()
    snapshot = regions.snapshot(table, UNREADABLE)

    assert planner.plan(snapshot, state).changes == []
    assert given.values(planner.restore_everything(snapshot, state, Motive.BUDGET)) == {maximum(WRITES): MAXIMUM}


@pytest.mark.parametrize("load", [0, RAISED - 100], ids=["idle", "in use"])
def test_a_person_is_told_as_soon_as_the_regions_differ_that_a_raise_cannot_go_back(load):
    table, state = given.raised(CAPPED, {maximum(WRITES): RAISED})
    given.remember(state, WRITES, surges=build.surges())
    table = replace(table, replicas=(Replica(PEER, own_maximums={None: 5}),))

    planned = planner.plan(regions.snapshot(table, minutes={WRITES: [load]}), state)

    left = [blocker.why for blocker in planned.blockers if blocker.obstacle == Obstacle.TABLE_IS_GLOBAL]
    assert (planned.changes, left) == ([], [ReportOnly.MAXIMUMS_DIFFER])


def test_a_capacity_that_auto_scaling_has_not_lowered_is_left_to_a_person():
    table, state = given.raised(SCALED, {capacity(WRITES): RAISED}, LONG_AGO)

    planned = planner.plan(regions.snapshot(table), state)

    assert (planned.changes, [blocker.why for blocker in planned.blockers]) == ([], [ReportOnly.CAPACITY])


def test_even_a_persons_restore_gives_auto_scaling_its_time_first():
    table, state = given.raised(SCALED, {capacity(WRITES): RAISED})

    back = planner.restore_everything(regions.snapshot(table), state, Motive.REQUEST)

    assert (back.changes, back.blockers) == ([], [])


def test_a_raised_maximum_pages_if_only_this_replica_is_deleted():
    _, state = raised_maximum()

    [event] = follow_table(build.snapshot(Table("orders")), state)

    assert (event.left_in, event.severity) == ((PEER,), Severity.PAGE)


def followed(table, peer, state=None):
    state = state or build.state(table)
    follow_table(regions.snapshot(table, peer), state)
    return state


def raising_peer(setting=MINIMUM, owners=LEAST, value=RAISED, **fields):
    table = SCALED.with_values({setting: value})
    return regions.guarded(table, build.state(table, overrides=[build.override(setting, owners, value)], **fields))


def test_a_new_replica_inherits_the_owners_value_behind_the_raise_that_it_copied():
    [override] = followed(RAISED_TABLE, raising_peer()).outstanding

    assert (override.setting, override.value, override.owners_value) == (MINIMUM, RAISED, LEAST)


def test_a_peers_raise_that_spreads_goes_back_to_this_regions_own_value():
    state = followed(SCALED.with_values({MINIMUM: 7}), regions.guarded(SCALED))

    [override] = followed(RAISED_TABLE, raising_peer(), state).outstanding

    assert (override.value, override.owners_value) == (RAISED, 7)


def test_a_peer_that_raises_up_to_this_regions_own_maximum_does_not_make_that_a_raise():
    known = PeerBound(region=HOME, setting=scaling_max(WRITES), owners_value=MOST)

    assert followed(SCALED, raising_peer(scaling_max(WRITES), 500, MOST, peer_bounds=[known])).outstanding == []


def test_an_inherited_raise_that_a_person_keeps_is_not_inherited_again():
    state = followed(RAISED_TABLE, raising_peer())
    ownership.keep_all(state, NOW)
    state.overrides = []

    assert followed(RAISED_TABLE, raising_peer(), state).outstanding == []


def test_a_guard_that_may_change_nothing_inherits_nothing_and_vouches_for_nothing():
    state = build.state(RAISED_TABLE)

    follow_table(regions.snapshot(RAISED_TABLE, raising_peer(), profile=given.allowing()), state)

    assert state.outstanding == state.seen_bounds == []


def test_a_persons_read_bound_is_theirs_even_if_it_equals_a_peers_raise():
    state = followed(SCALED, regions.guarded(SCALED))
    reads = scaling_min(READS)

    assert followed(SCALED.with_values({reads: RAISED}), raising_peer(reads), state).outstanding == []


@pytest.mark.parametrize("own_raise", [{}, {MINIMUM: RAISED + 100}])
def test_a_copy_is_inherited_once_its_source_can_be_read_even_from_under_a_raise(own_raise):
    table, state = given.raised(RAISED_TABLE, own_raise)
    followed(table, UNREADABLE, state)

    [override] = followed(table, raising_peer(), state).outstanding

    assert (override.value, override.owners_value) == (table.sides[WRITES].min, LEAST)


def after_a_raise_and_its_restore(peer_meanwhile, peer_now):
    state = followed(RAISED_TABLE, peer_meanwhile, given.raised(SCALED, {MINIMUM: RAISED})[1])
    assert [*peer_bounds.left_in_peers(regions.snapshot(RAISED_TABLE, peer_meanwhile), state)] == []
    state.overrides = []
    return [*peer_bounds.left_in_peers(regions.snapshot(SCALED, peer_now), followed(SCALED, peer_now, state))]


@pytest.mark.parametrize("peer_meanwhile", [regions.unguarded(RAISED_TABLE), UNREADABLE])
def test_a_copy_in_a_region_with_no_guard_is_told_once_the_raise_has_gone_back(peer_meanwhile):
    [left] = after_a_raise_and_its_restore(peer_meanwhile, regions.unguarded(RAISED_TABLE))

    assert (left.region, left.would) == (PEER, (build.change(MINIMUM, RAISED, LEAST, Motive.QUIET),))


@pytest.mark.parametrize("peer_now", [regions.unguarded(SCALED), raising_peer()], ids=["put back", "taken on"])
def test_a_copy_that_has_been_dealt_with_is_not_told(peer_now):
    assert after_a_raise_and_its_restore(regions.unguarded(RAISED_TABLE), peer_now) == []

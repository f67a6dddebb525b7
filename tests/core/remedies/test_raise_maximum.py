"""`raise-maximum`."""

import pytest

from tests.core import builders as build
from tests.core import plan_builders as given
from tests.core.builders import INDEX_WRITES, READS, WRITES
from tests.core.plan_builders import ON_DEMAND_WRITE_USD, QUOTA, maximum
from throttle_guard.core.model.blockers import Budget, Cap, RaiseCapped
from throttle_guard.core.model.plan import Proposal
from throttle_guard.core.remedies import raise_maximum
from throttle_guard.core.tuning import MAXIMUM_HEADROOM

MAXIMUM, DEMAND = 500, 1200
TABLE = build.on_demand({WRITES: {"maximum": MAXIMUM}})


def propose(table, units, state=None, **limits):
    demands = [given.demand(side, each) for side, each in units.items()]
    return raise_maximum.propose(given.snapshot(table, **limits), state or build.state(table), demands)


@pytest.mark.parametrize("units", [MAXIMUM + 1, DEMAND])
def test_a_maximum_below_the_demand_is_raised_with_headroom(units):
    assert propose(TABLE, {WRITES: units}) == Proposal(
        [build.change(maximum(WRITES), MAXIMUM, MAXIMUM_HEADROOM * units)]
    )


def test_a_side_with_no_maximum_or_one_that_is_high_enough_is_passed_over():
    table = build.on_demand({WRITES: {"maximum": DEMAND}, INDEX_WRITES: {"maximum": MAXIMUM}})

    proposal = propose(table, {READS: DEMAND, WRITES: DEMAND, INDEX_WRITES: DEMAND})

    assert given.values(proposal) == {maximum(INDEX_WRITES): MAXIMUM_HEADROOM * DEMAND}


def test_a_provisioned_table_is_left_to_the_other_remedies():
    assert propose(build.provisioned({WRITES: {"maximum": MAXIMUM}}), {WRITES: DEMAND}) == Proposal()


def test_a_raise_that_is_under_way_is_not_made_again():
    state = build.state(TABLE)
    given.sent(state, build.change(maximum(WRITES), MAXIMUM, DEMAND))

    assert propose(TABLE, {WRITES: DEMAND}, state) == Proposal()


def test_a_second_raise_stops_at_a_multiple_of_the_owners_maximum_and_not_of_the_guards():
    table, state = given.raised(TABLE, {maximum(WRITES): 2 * MAXIMUM})

    proposal = propose(table, {WRITES: 9 * MAXIMUM}, state, profile={"max_raise_factor": 3})

    assert proposal == Proposal(
        [build.change(maximum(WRITES), 2 * MAXIMUM, 3 * MAXIMUM)],
        [RaiseCapped(side=WRITES, cap=Cap.RAISE_FACTOR, demand_units=9 * MAXIMUM, most_units=3 * MAXIMUM)],
    )


def test_a_maximum_that_came_with_a_switch_shields_nothing_so_it_may_rise_to_the_quota():
    table, state = given.switched(build.provisioned(), {READS: 30, WRITES: 30})

    proposal = propose(table, {WRITES: 2 * QUOTA}, state)

    assert given.values(proposal) == {maximum(WRITES): QUOTA}
    assert [blocker.cap for blocker in proposal.blockers] == [Cap.TABLE_QUOTA]


def test_the_hourly_budget_pays_for_each_write_on_the_table_and_on_its_index():
    table = build.on_demand({WRITES: {"maximum": MAXIMUM}, INDEX_WRITES: {}})

    proposal = propose(table, {WRITES: DEMAND}, hourly=2 * 300 * ON_DEMAND_WRITE_USD)

    assert given.values(proposal) == {maximum(WRITES): MAXIMUM + 300}
    assert [blocker.cap for blocker in proposal.blockers] == [Budget.HOURLY]

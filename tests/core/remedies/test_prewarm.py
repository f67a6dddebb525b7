"""`prewarm`."""

import pytest

from tests.core import builders as build
from tests.core import plan_builders as given
from tests.core.builders import READS, WRITES
from tests.core.plan_builders import PRICES, QUOTA, maximum, warm
from throttle_guard.core import tuning
from throttle_guard.core.model.blockers import Budget, Cap, RaiseCapped
from throttle_guard.core.model.change import Motive
from throttle_guard.core.model.plan import Proposal
from throttle_guard.core.remedies import prewarm

WARM, DEMAND = 4000, 6000


def propose(table, units=DEMAND, motive=Motive.THROTTLE, *, side=WRITES, state=None, **limits):
    demands = [given.demand(side, units, motive)]
    return prewarm.propose(given.snapshot(table, **limits), state or build.state(table), demands)


@pytest.mark.parametrize(("side", "unit_usd"), [(WRITES, PRICES.write_prewarm_unit), (READS, PRICES.read_prewarm_unit)])
def test_partitions_are_warmed_with_headroom_for_a_one_off_charge_that_no_hourly_budget_limits(side, unit_usd):
    units = tuning.CAPACITY_HEADROOM * 2 * DEMAND

    proposal = propose(build.on_demand({side: {"warm": WARM}}), 2 * DEMAND, side=side, hourly=0)

    assert proposal == Proposal([build.change(warm(side), WARM, units, one_off_usd=(units - WARM) * unit_usd)])


@pytest.mark.parametrize(
    "table",
    [
        pytest.param(build.provisioned({WRITES: {"capacity": 2 * DEMAND}}), id="provisioned"),
        pytest.param(build.on_demand({WRITES: {"warm": DEMAND}}), id="warm enough"),
        pytest.param(build.on_demand({WRITES: {"warm": DEMAND - 999}}), id="enough whole partitions"),
        pytest.param(build.on_demand({WRITES: {"is_warming": True}}), id="warming already"),
        pytest.param(build.on_demand({WRITES: {"warm": WARM, "maximum": WARM}}), id="held by a maximum"),
    ],
)
def test_no_warmth_is_bought_that_would_not_help(table):
    assert propose(table) == Proposal()


def test_a_known_peak_is_warmed_for_before_its_maximum_is_raised():
    proposal = propose(build.on_demand({WRITES: {"maximum": 100}}), motive=Motive.PEAK)

    assert given.values(proposal) == {warm(WRITES): tuning.PEAK_HEADROOM * DEMAND}


def test_a_maximum_whose_raise_is_under_way_does_not_hold_up_the_warming():
    table = build.on_demand({WRITES: {"maximum": 100}})
    state = build.state(table)
    given.sent(state, build.change(maximum(WRITES), 100, 2 * DEMAND))

    assert given.values(propose(table, state=state)) == {warm(WRITES): tuning.CAPACITY_HEADROOM * DEMAND}


def test_warming_stops_at_the_quota_and_says_so():
    proposal = propose(build.on_demand(), 2 * QUOTA)

    assert given.values(proposal) == {warm(WRITES): QUOTA}
    assert proposal.blockers == [
        RaiseCapped(side=WRITES, cap=Cap.TABLE_QUOTA, demand_units=2 * QUOTA, most_units=QUOTA)
    ]


def test_warming_stops_at_what_the_daily_budget_pays_for_and_says_so():
    proposal = propose(build.on_demand({WRITES: {"warm": WARM}}), daily=1000 * PRICES.write_prewarm_unit)

    assert given.values(proposal) == {warm(WRITES): pytest.approx(WARM + 1000, abs=1)}
    assert [blocker.cap for blocker in proposal.blockers] == [Budget.DAILY]


@pytest.mark.parametrize(("least", "expected"), [(DEMAND, tuning.UNPROVEN_FACTOR * DEMAND), (WARM / 4, None)])
def test_a_prewarm_stays_within_a_multiple_of_the_least_demand(least, expected):
    table, likely = build.on_demand({WRITES: {"warm": WARM}}), 4 * DEMAND
    demands = [given.demand(WRITES, likely, proven_share=least / likely)]

    proposal = prewarm.propose(given.snapshot(table), build.state(table), demands)

    assert given.values(proposal).get(warm(WRITES)) == expected

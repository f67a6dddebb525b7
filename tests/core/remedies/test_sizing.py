"""How a raise is fitted to its caps and to the budgets."""

import math

import pytest

from tests.core import builders as build
from tests.core import plan_builders as given
from tests.core.builders import INDEX_WRITES, READS, WRITES
from tests.core.plan_builders import PRICES, PROVISIONED_WRITE_USD, QUOTA, capacity, warm
from throttle_guard.core import tuning
from throttle_guard.core.cost.budgets import Budgets
from throttle_guard.core.model.blockers import Budget, Cap, RaiseCapped
from throttle_guard.core.model.change import Motive
from throttle_guard.core.model.plan import Proposal
from throttle_guard.core.model.table import SettingKind
from throttle_guard.core.remedies.sizing import Raise, change_for, fit, greatest_by_side, with_headroom

PRESENT, DEMAND, WANTED = 100, 1000, 1500
TABLE = build.provisioned({WRITES: {"capacity": PRESENT}, INDEX_WRITES: {"capacity": PRESENT}})


def planned(side=WRITES, demand=DEMAND, wanted=WANTED, caps=None, present=PRESENT):
    return Raise(given.demand(side, demand), present, wanted, {Cap.TABLE_QUOTA: QUOTA} | (caps or {}))


def fitted(*raises, affordable_units=QUOTA):
    budgets = Budgets(given.snapshot(TABLE, hourly=affordable_units * PROVISIONED_WRITE_USD), build.state(TABLE))
    return fit(budgets, raises, lambda demand, units: [change_for(demand, SettingKind.CAPACITY, units, TABLE, PRICES)])


def capped(cap, most_units):
    return RaiseCapped(side=WRITES, cap=cap, demand_units=DEMAND, most_units=most_units)


@pytest.mark.parametrize(("motive", "headroom"), [(Motive.THROTTLE, 1.5), (Motive.PEAK, tuning.PEAK_HEADROOM)])
def test_headroom_is_rounded_up_and_a_known_peak_has_its_own(motive, headroom):
    assert with_headroom(given.demand(WRITES, 101, motive), 1.5) == math.ceil(headroom * 101)


def test_each_side_is_sized_for_its_greatest_demand_and_between_equals_for_the_most_pressing():
    small, reads, great = given.demand(WRITES, 10), given.demand(READS, 5), given.demand(WRITES, 20, Motive.FORECAST)

    assert greatest_by_side([small, reads, great, given.demand(WRITES, 20, Motive.PEAK), small]) == [great, reads]


def test_a_change_carries_the_old_value_the_motive_the_reason_and_any_one_off_charge():
    demand = given.demand(WRITES, 5000, Motive.PEAK, reason="A sale.")

    change = change_for(demand, SettingKind.WARM, 6000, build.on_demand({WRITES: {"warm": 4000}}), PRICES)

    usd = (6000 - 4000) * PRICES.write_prewarm_unit
    assert change == build.change(warm(WRITES), 4000, 6000, Motive.PEAK, reason="A sale.", one_off_usd=usd)


@pytest.mark.parametrize(("share", "units"), [(1, WANTED), (0.5, WANTED / 2), (0.01, PRESENT)])
def test_a_share_is_of_the_new_value_and_never_goes_below_the_present_one(share, units):
    assert planned().units_at(share) == units


def test_an_error_of_floating_point_does_not_cost_a_unit():
    assert planned(caps={Cap.RAISE_FACTOR: 4.35 * 100}).units_at(1) == 435


@pytest.mark.parametrize(
    ("present", "wanted", "is_worthwhile"),
    [
        (1000, tuning.LEAST_RAISE_FACTOR * 1000, True),
        (1000, tuning.LEAST_RAISE_FACTOR * 1000 - 1, False),
        (1, 2, True),
        (0, 0, False),
    ],
)
def test_a_very_small_raise_is_not_worth_a_call(present, wanted, is_worthwhile):
    assert planned(present=present, wanted=wanted).is_worthwhile_at(1) is is_worthwhile


def test_with_nothing_in_the_way_a_raise_gets_all_that_it_wants():
    assert fitted(planned()) == Proposal([build.change(capacity(WRITES), PRESENT, WANTED)])
    assert fitted() == Proposal()


@pytest.mark.parametrize(("cap", "blockers"), [(DEMAND, []), (DEMAND - 1, [capped(Cap.WARM_THROUGHPUT, DEMAND - 1)])])
def test_the_lowest_cap_stops_a_raise_and_is_named_if_it_takes_more_than_the_headroom(cap, blockers):
    proposal = fitted(planned(caps={Cap.WARM_THROUGHPUT: cap, Cap.ACCOUNT_QUOTA: cap + 1}))

    assert proposal == Proposal([build.change(capacity(WRITES), PRESENT, cap)], blockers)


@pytest.mark.parametrize(("units", "blockers"), [(DEMAND, []), (DEMAND - 1, [capped(Budget.HOURLY, DEMAND - 1)])])
def test_a_budget_stops_a_raise_and_is_named_if_it_takes_more_than_the_headroom(units, blockers):
    proposal = fitted(planned(), affordable_units=units - PRESENT)

    assert proposal == Proposal([build.change(capacity(WRITES), PRESENT, units)], blockers)


def test_a_budget_that_pays_only_for_a_very_small_raise_buys_nothing_and_says_so():
    assert fitted(planned(), affordable_units=2) == Proposal([], [capped(Budget.HOURLY, PRESENT)])


def test_a_side_that_is_already_above_its_cap_is_not_lowered_and_the_cap_is_named():
    assert fitted(planned(caps={Cap.ACCOUNT_QUOTA: PRESENT / 2})) == Proposal([], [capped(Cap.ACCOUNT_QUOTA, PRESENT)])


def test_a_first_step_that_falls_short_on_purpose_has_no_blocker():
    proposal = fitted(planned(wanted=DEMAND // 2, caps={Cap.ACCOUNT_QUOTA: DEMAND - 1}))

    assert proposal == Proposal([build.change(capacity(WRITES), PRESENT, DEMAND // 2)])


def test_a_tight_budget_gives_every_side_the_same_share_of_what_it_wants():
    affordable_units = (1000 - PRESENT) + (500 - PRESENT)

    proposal = fitted(planned(wanted=2000), planned(INDEX_WRITES, wanted=1000), affordable_units=affordable_units)

    assert given.values(proposal) == {capacity(WRITES): 2000 / 2, capacity(INDEX_WRITES): 1000 / 2}


def test_a_side_that_a_cap_holds_is_not_blamed_on_the_budget_that_holds_another():
    proposal = fitted(planned(caps={Cap.ACCOUNT_QUOTA: PRESENT}), planned(INDEX_WRITES), affordable_units=200)

    assert {each.side: each.cap for each in proposal.blockers} == {
        WRITES: Cap.ACCOUNT_QUOTA,
        INDEX_WRITES: Budget.HOURLY,
    }

"""Which refusals count as repeats, and which of them `throttle-guard extend` lifts."""

import pytest

from throttle_guard.core.config import RemedyName
from throttle_guard.core.model import blockers
from throttle_guard.core.model.blockers import Budget, Cap


def capped(cap):
    return blockers.RaiseCapped(cap=cap, demand_units=2000, most_units=1000)


def test_no_two_kinds_of_blocker_share_a_name_so_that_one_never_silences_another():
    kinds = [each for each in vars(blockers).values() if isinstance(each, type) and issubclass(each, blockers.Blocker)]
    names = [kind.name for kind in kinds if hasattr(kind, "name")]

    assert blockers.Paused().code in names
    assert len(set(names)) == len(names)


def test_each_remedy_that_the_profile_lacks_is_news_of_its_own():
    assert len({blockers.NotInProfile(remedy=remedy).code for remedy in RemedyName}) == len(RemedyName)


@pytest.mark.parametrize("budget", [Budget.DAILY, Budget.SHARED])
def test_extend_lifts_a_daily_budget_that_caps_a_raise(budget):
    assert capped(budget).is_lifted_by_extend
    assert capped(budget).code == "budget"


@pytest.mark.parametrize("cap", [Budget.HOURLY, *Cap])
def test_extend_lifts_the_hourly_budget_and_the_raise_factor_and_no_other_cap(cap):
    assert capped(cap).is_lifted_by_extend == (cap in (Budget.HOURLY, Cap.RAISE_FACTOR))
    assert capped(cap).code == "bound"


def test_extend_lifts_a_spent_budget_but_not_a_pause():
    assert blockers.BudgetSpent().is_lifted_by_extend
    assert not blockers.Paused().is_lifted_by_extend

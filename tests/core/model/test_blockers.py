"""Which refusals count as repeats, and which of them `throttle-guard extend` lifts."""

import pytest

from throttle_guard.core.config import RemedyName
from throttle_guard.core.model.plan import Blocker, Budget, Cap, Obstacle


def capped(cap):
    return Blocker(Obstacle.RAISE_CAPPED, cap=cap, needed_units=2000, allowed_units=1000)


def test_each_remedy_that_the_profile_lacks_is_news_of_its_own():
    assert len({Blocker(Obstacle.NOT_IN_PROFILE, remedy=remedy).code for remedy in RemedyName}) == len(RemedyName)


@pytest.mark.parametrize("budget", [Budget.DAILY, Budget.SHARED])
def test_extend_lifts_a_daily_budget_that_caps_a_raise(budget):
    assert capped(budget).is_lifted_by_extend
    assert capped(budget).code == "budget"


@pytest.mark.parametrize("cap", [Budget.HOURLY, *Cap])
def test_extend_lifts_the_hourly_budget_and_the_raise_factor_and_no_other_cap(cap):
    assert capped(cap).is_lifted_by_extend == (cap in (Budget.HOURLY, Cap.RAISE_FACTOR))
    assert capped(cap).code == "bound"


def test_extend_lifts_a_spent_budget_but_not_a_pause():
    assert Blocker(Obstacle.BUDGET_SPENT).is_lifted_by_extend
    assert not Blocker(Obstacle.PAUSED).is_lifted_by_extend

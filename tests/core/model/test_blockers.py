"""Which refusals count as repeats, and which of them `throttle-guard approve` lifts."""

import pytest

from throttle_guard.core.config import RemedyName
from throttle_guard.core.model.plan import Blocker, Budget, Cap, Obstacle
from throttle_guard.notify.wording.blockers import is_lifted_by_approve


def capped(cap):
    return Blocker(Obstacle.RAISE_CAPPED, cap=cap, needed_units=2000, allowed_units=1000)


def test_each_remedy_that_the_profile_lacks_is_news_of_its_own():
    assert len({Blocker(Obstacle.NOT_IN_PROFILE, remedy=remedy).code for remedy in RemedyName}) == len(RemedyName)


@pytest.mark.parametrize("budget", [Budget.DAILY, Budget.SHARED])
def test_approve_lifts_a_daily_budget_that_caps_a_raise(budget):
    assert is_lifted_by_approve(capped(budget))
    assert capped(budget).code == "budget"


@pytest.mark.parametrize("cap", [Budget.HOURLY, *Cap])
def test_approve_lifts_the_profiles_caps_and_no_quota(cap):
    assert is_lifted_by_approve(capped(cap)) == (cap in (Budget.HOURLY, Cap.RAISE_FACTOR, Cap.WARM_THROUGHPUT))
    assert capped(cap).code == "bound"


def test_approve_lifts_a_spent_budget_but_not_a_silent_timer():
    assert is_lifted_by_approve(Blocker(Obstacle.BUDGET_SPENT))
    assert not is_lifted_by_approve(Blocker(Obstacle.TIMER_SILENT))

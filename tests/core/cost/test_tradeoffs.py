"""How long a raise is worth keeping."""

import pytest

from tests.core import builders as build
from tests.core import plan_builders as given
from tests.core.builders import INDEX_WRITES, READS, WRITES
from tests.core.plan_builders import ON_DEMAND_READ_USD, ON_DEMAND_WRITE_USD, PROVISIONED_WRITE_USD
from throttle_guard.core import tuning
from throttle_guard.core.cost.tradeoffs import QuietPeriods, worth_usd
from throttle_guard.core.durations import DAY, HOUR
from throttle_guard.core.model.history import TrafficHistory
from throttle_guard.core.tuning import OVERDUE_FACTOR, SHORT_QUIET_SECONDS, USUAL_QUIET_SECONDS

OWNERS, RAISED = 1, 1001
WAITING_USD = (RAISED - OWNERS) * PROVISIONED_WRITE_USD * USUAL_QUIET_SECONDS / HOUR
BREAK_EVEN_UNITS = WAITING_USD / (tuning.THROTTLE_WORTH_FACTOR * ON_DEMAND_WRITE_USD / HOUR)
LONGEST_GAP_SECONDS = tuning.LONGEST_IDLE_SECONDS / OVERDUE_FACTOR


def with_raised_capacity(**limits):
    table, state = given.raised(build.provisioned({WRITES: {"capacity": OWNERS}}), {given.capacity(WRITES): RAISED})
    snapshot = given.snapshot(table, **limits)
    return QuietPeriods(snapshot, state, given.views(snapshot, state))


def surge(loss_units=100 * BREAK_EVEN_UNITS, **fields):
    return TrafficHistory(side=WRITES, surge_throttled_units=loss_units, **fields)


@pytest.mark.parametrize(("side", "unit_hour_usd"), [(READS, ON_DEMAND_READ_USD), (WRITES, 2 * ON_DEMAND_WRITE_USD)])
def test_a_saved_request_is_worth_a_multiple_of_its_on_demand_price_on_every_side_it_passes(side, unit_hour_usd):
    snapshot = build.snapshot(build.provisioned({INDEX_WRITES: {}}))

    usd = worth_usd(snapshot, build.state(snapshot.table), side, 900)

    assert usd == pytest.approx(tuning.THROTTLE_WORTH_FACTOR * 900 * unit_hour_usd / HOUR)


@pytest.mark.parametrize(("share", "seconds"), [(0.99, SHORT_QUIET_SECONDS), (1.01, USUAL_QUIET_SECONDS)])
def test_idle_capacity_is_held_only_if_that_costs_less_than_the_worse_of_the_last_two_surges_lost(share, seconds):
    periods = with_raised_capacity()

    assert periods.seconds(surge(share * BREAK_EVEN_UNITS)) == seconds
    assert periods.seconds(surge(0, earlier_loss_units=share * BREAK_EVEN_UNITS)) == seconds


@pytest.mark.parametrize("budget", ["daily", "shared"])
@pytest.mark.parametrize(("share", "seconds"), [(0.99, SHORT_QUIET_SECONDS), (1.01, USUAL_QUIET_SECONDS)])
def test_waiting_may_take_only_its_share_of_either_daily_budget(budget, share, seconds):
    periods = with_raised_capacity(**{budget: share * WAITING_USD / tuning.WAITING_BUDGET_SHARE})

    assert periods.seconds(surge()) == periods.longest_seconds(surge()) == seconds


@pytest.mark.parametrize(
    ("gap", "seconds"),
    [
        (HOUR / 2, USUAL_QUIET_SECONDS),
        (HOUR, OVERDUE_FACTOR * HOUR),
        (LONGEST_GAP_SECONDS, tuning.LONGEST_IDLE_SECONDS),
        (LONGEST_GAP_SECONDS + 1, USUAL_QUIET_SECONDS),
    ],
)
def test_capacity_is_held_until_a_recurring_surge_is_overdue_but_not_all_day(gap, seconds):
    assert with_raised_capacity().seconds(surge(surge_gap_seconds=gap)) == seconds


def test_a_raised_maximum_is_free_to_keep_so_it_waits_even_for_a_nightly_job():
    table, state = given.raised(build.on_demand({WRITES: {"maximum": OWNERS}}), {given.maximum(WRITES): RAISED})
    snapshot = given.snapshot(table, daily=0)

    seconds = QuietPeriods(snapshot, state, given.views(snapshot, state)).seconds(surge(0, surge_gap_seconds=DAY))

    assert seconds == OVERDUE_FACTOR * DAY


def test_the_longest_wait_assumes_that_the_present_surge_turns_out_bad():
    periods, harmless_so_far = with_raised_capacity(), surge(0)

    assert periods.seconds(harmless_so_far) == SHORT_QUIET_SECONDS
    assert periods.longest_seconds(harmless_so_far) == USUAL_QUIET_SECONDS

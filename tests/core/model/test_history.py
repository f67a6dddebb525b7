"""The limits, surges and routines that a side's history remembers."""

import pytest

from tests.core import builders as build
from tests.core.builders import NOW, WRITES
from throttle_guard.core import tuning
from throttle_guard.core.durations import DAY, HOUR, MINUTE
from throttle_guard.core.model.history import Outage, PastLimit, TrafficHistory

RAISED_AT, WARMED_AT = NOW - 10 * MINUTE, NOW - 5 * MINUTE
HISTORY = TrafficHistory(
    side=WRITES,
    limits=[
        PastLimit(limit=100, warm=4000, until=RAISED_AT),
        PastLimit(limit=900, warm=4000, until=WARMED_AT),
        PastLimit(limit=500, warm=8000, until=NOW),
    ],
)


@pytest.mark.parametrize(
    ("moment", "limit", "warm"),
    [
        (RAISED_AT - 1, 100, 4000),
        (RAISED_AT, 500, 4000),
        (WARMED_AT - 1, 500, 4000),
        (WARMED_AT, 500, 8000),
        (NOW + MINUTE, 500, 8000),
    ],
)
def test_a_late_minute_is_judged_by_the_lowest_limits_that_it_may_have_met(moment, limit, warm):
    lowest = HISTORY.lowest_since(moment)

    assert (lowest.limit, lowest.warm) == (limit, warm)


def test_a_side_is_unchanged_from_the_end_of_its_last_old_limit():
    assert not HISTORY.is_unchanged_since(WARMED_AT - 1)
    assert HISTORY.is_unchanged_since(WARMED_AT)


def test_a_side_that_has_never_surged_says_so_with_zeros():
    assert (HISTORY.surged_until, HISTORY.surge_gap_seconds) == (0, 0)


@pytest.mark.parametrize(("gap_minutes", "wait_minutes"), [(30, 80), (96, 120), (120, 150), (121, 80), (24 * 60, 80)])
def test_another_surge_is_awaited_for_longer_only_if_the_last_two_were_within_two_hours(gap_minutes, wait_minutes):
    history = TrafficHistory(side=WRITES, surges=build.surges(gap=gap_minutes * MINUTE))

    assert history.next_surge_overdue_at == history.surged_until + wait_minutes * MINUTE


@pytest.mark.parametrize(
    ("now", "start"),
    [
        pytest.param(NOW - HOUR + MINUTE, NOW - HOUR, id="during the latest run"),
        pytest.param(NOW - MINUTE, NOW, id="before the next"),
        pytest.param(NOW + 5 * MINUTE - 1, NOW, id="during the next"),
        pytest.param(NOW + 5 * MINUTE, NOW + HOUR, id="after one miss"),
        pytest.param(NOW + HOUR + 5 * MINUTE, None, id="after two"),
    ],
)
def test_a_routine_is_expected_until_two_runs_in_a_row_have_not_come(now, start):
    assert build.routine(NOW, HOUR, runs=tuning.ROUTINE_RUNS).next_run(now) == start


def test_a_few_runs_within_a_day_are_given_up_after_one_miss_but_not_a_weekly_job():
    assert build.routine(NOW, HOUR, runs=4).next_run(NOW - MINUTE) == NOW
    assert build.routine(NOW, HOUR, runs=4).next_run(NOW + 5 * MINUTE) is None
    assert build.routine(NOW, 7 * DAY, runs=2).next_run(NOW + 5 * MINUTE) == NOW + 7 * DAY


def test_a_daily_job_that_rests_at_weekends_is_still_expected_on_monday_but_not_on_tuesday():
    saturday = build.routine(NOW, DAY)

    assert saturday.next_run(NOW + DAY + HOUR) == NOW + 2 * DAY
    assert saturday.next_run(NOW + 2 * DAY + HOUR) is None


@pytest.mark.parametrize("periods", [-5, 0, 2])
@pytest.mark.parametrize(("late_minutes", "is_explained"), [(-2, False), (-1, True), (4, True), (5, False)])
def test_a_routine_explains_a_surge_that_starts_during_any_of_its_runs(periods, late_minutes, is_explained):
    [surge] = build.surges(NOW + periods * HOUR + (late_minutes + 1) * MINUTE)

    assert build.routine(NOW, HOUR).explains(surge) == is_explained


def test_an_outage_lasts_from_its_beginning_to_its_end():
    assert Outage(began_at=NOW - 7 * MINUTE, until=NOW).seconds == 7 * MINUTE

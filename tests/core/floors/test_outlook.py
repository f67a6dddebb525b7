"""A side's load in the next few minutes."""

from dataclasses import replace

import pytest

from tests.core import builders as build
from tests.core.builders import INDEX_WRITES, NOW, READS, WRITES, throttled
from tests.core.observe.builders import minute_start
from throttle_guard.core import tuning
from throttle_guard.core.config import REVERSIBLE
from throttle_guard.core.durations import DAY, HOUR, MINUTE
from throttle_guard.core.floors.forecast import outlooks
from throttle_guard.core.model.history import TrafficHistory
from throttle_guard.core.model.usage import MOST_ATTEMPTS, LoadChange

TABLE = build.provisioned({INDEX_WRITES: {}})
IN_TWO_MINUTES = minute_start(1) + 2.5 * MINUTE  # from the middle of the newest


def both(rates, side=WRITES, history=None, *, is_wary=False, **fields):
    snapshot = build.snapshot(TABLE, {side: rates}, **fields)
    found = outlooks(snapshot, snapshot.usage, TrafficHistory(side=side, **history or {}), is_wary=is_wary)
    return sorted(found, key=lambda outlook: len(outlook.minutes))


def newest(*arguments, **fields):
    return both(*arguments, **fields)[-1]


def test_the_newest_minute_may_be_unfinished_so_there_is_an_outlook_without_it():
    just_ended = both([500, 500, 100], now=build.VISIBLE_UNTIL + 10)

    assert [outlook.steady(NOW) for outlook in just_ended] == [500, 100]


def test_a_minute_that_has_had_its_time_to_arrive_is_believed():
    assert [outlook.steady(NOW) for outlook in both([500, 500, 100])] == [100]


def test_a_side_with_no_data_is_expected_to_stay_idle():
    snapshot = build.snapshot(TABLE)

    [outlook] = outlooks(snapshot, replace(snapshot.usage, minutes={}), TrafficHistory(side=WRITES))

    assert (outlook.steady(NOW), outlook.climbing(NOW)) == (0, 0)


def test_to_a_wary_outlook_a_steady_load_has_lasted_two_minutes_and_counts_no_retries():
    assert newest([100, 900], is_wary=True).steady(NOW) == 100
    assert newest([throttled(100, 1200)] * 2).steady(NOW) == 100 + (1200 - 100) / MOST_ATTEMPTS


@pytest.mark.parametrize(
    ("rates", "units"),
    [
        pytest.param([100, 200, 300], 300 + 100 + 100, id="evenly"),
        pytest.param([100, 100, 900], 900, id="one minute is never a slope"),
        pytest.param([100, 200, 400], 400 + 100 + 100, id="by the lesser of two rises"),
        pytest.param([100, 200, 350, 650], 650 + 1.5 * 300 + 1.5**2 * 300, id="faster twice, by the lesser factor"),
        pytest.param([0, 100, 400, 1300], 1300 + 100 + 100, id="not by a jump that no doubling explains"),
        pytest.param([100, 300, 200], 200, id="not after a fall"),
    ],
)
def test_a_climb_goes_on(rates, units):
    assert newest(rates).climbing(IN_TWO_MINUTES) == pytest.approx(units)


@pytest.mark.parametrize(("rates", "units"), [([100, 100, 500, 900], 900), ([100, 200, 300, 400], 400 + 100 + 100)])
def test_two_rises_may_be_a_step_so_only_three_are_expected_to_go_on(rates, units):
    assert newest(rates).expected(IN_TWO_MINUTES) == units


def test_no_climb_is_projected_without_anticipate():
    assert newest([100, 200, 300], profile=REVERSIBLE).climbing(IN_TWO_MINUTES) == 200


def test_a_reported_change_is_added_from_its_own_time_and_never_takes_the_load_below_zero():
    outlook = newest([100], load_changes=(LoadChange(WRITES, NOW - 20, 900), LoadChange(WRITES, NOW, -5000)))

    assert [outlook.steady(at) for at in (NOW - 21, NOW - 20, NOW)] == [100, 100 + 900, 0]


@pytest.mark.parametrize("last", [1000, throttled(200, 9000)], ids=["served", "throttled"])
def test_a_change_that_the_metrics_show_already_is_not_counted_twice_or_taken_for_a_climb(last):
    half_way = LoadChange(WRITES, minute_start(2) + MINUTE / 2, 900)

    assert newest([100, 100 + 900 / 2, last], load_changes=(half_way,)).climbing(NOW) == 100 + 900


@pytest.mark.parametrize(("side", "share", "units"), [(INDEX_WRITES, 0.1, 90), (INDEX_WRITES, 0, 0), (READS, 1, 0)])
def test_an_index_takes_its_share_of_the_tables_reported_writes(side, share, units):
    assert newest([0], side, {"share": share}, load_changes=(LoadChange(WRITES, NOW, 900),)).steady(NOW) == units


def is_believed(rise, **history):
    """After a climb of 100 that ended ten minutes ago."""
    return bool(newest([0, 100, *[0] * 9, rise], history=history, is_wary=True).rises)


@pytest.mark.parametrize(
    ("false_alarms", "power"), [([], 1), ([NOW - HOUR], 1), ([NOW - HOUR] * 2, 2), ([NOW - 2 * DAY] * 2, 1)]
)
def test_a_wary_outlook_believes_only_a_climb_well_above_those_that_came_to_nothing(false_alarms, power):
    usual = 100 * tuning.UNUSUAL_FACTOR**power

    assert not is_believed(usual, false_alarms=false_alarms)
    assert is_believed(usual + 1, false_alarms=false_alarms)


def test_a_climb_that_led_to_a_surge_is_no_reason_to_doubt_the_next():
    assert is_believed(100, surges=build.surges(minute_start(10)))


def test_a_wary_outlook_needs_some_minutes_to_compare_with():
    assert newest([0] * (tuning.PATTERN_MINUTES - 2) + [900], is_wary=True).rises == []
    assert newest([0] * (tuning.PATTERN_MINUTES - 1) + [900], is_wary=True).rises == [900]

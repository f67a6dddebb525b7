"""Demand, and the minutes that a question about the metrics takes in."""

import pytest

from tests.core import builders as build
from tests.core.builders import INDEX_WRITES, NOW, READS, VISIBLE_UNTIL, WRITES
from throttle_guard.core import tuning
from throttle_guard.core.durations import HOUR, MINUTE
from throttle_guard.core.model.usage import Minute, demand_in_group

TABLE = build.on_demand()
INDEXED = build.on_demand({INDEX_WRITES: {}})
GROUP = [WRITES, INDEX_WRITES]
RISING = build.usage(TABLE, {WRITES: [10, 20, 30, 40]})
FIRST = VISIBLE_UNTIL - 4 * MINUTE


def served(minutes):
    return [minute.consumed for minute in minutes]


def test_demand_is_what_was_served_plus_throttled_requests_at_their_size():
    minute = Minute(NOW, consumed=100, units_per_request=3, throttles=100 * MINUTE)

    assert minute.demand == 100 + 3 * 100
    assert minute.throttled_share == (3 * 100) / minute.demand


@pytest.mark.parametrize("consumed", [0, 100])
def test_a_minute_without_throttles_lost_nothing_even_if_it_was_idle(consumed):
    assert Minute(NOW, consumed).throttled_share == 0


def test_the_newest_minute_is_visible_but_not_settled():
    (newest,) = RISING.last(WRITES, 1)

    assert (newest.start, newest.end) == (RISING.settled_until, RISING.visible_until)


def test_the_last_minutes_come_oldest_first_and_are_no_more_than_there_are():
    assert served(RISING.last(WRITES, 2)) == [30, 40]
    assert served(RISING.last(WRITES, 10)) == [10, 20, 30, 40]


def test_the_present_load_is_that_of_the_fresh_minutes():
    assert RISING.between(WRITES, RISING.fresh_since) == RISING.last(WRITES, tuning.FRESH_MINUTES)


@pytest.mark.parametrize(
    ("start", "end", "expected"),
    [
        (FIRST - HOUR, NOW, [10, 20, 30, 40]),
        (FIRST, FIRST + 2 * MINUTE, [10, 20]),
        (FIRST + 1, FIRST + 2 * MINUTE + 1, [20, 30]),
        (FIRST - HOUR, FIRST - MINUTE, []),
        (VISIBLE_UNTIL, NOW, []),
    ],
)
def test_a_span_has_the_minutes_that_start_within_it(start, end, expected):
    assert served(RISING.between(WRITES, start, end)) == expected


def test_an_index_without_metrics_has_no_minutes_and_no_peak():
    assert not RISING.last(INDEX_WRITES, 3)
    assert not RISING.between(INDEX_WRITES, FIRST)
    assert RISING.peak_demand(INDEX_WRITES, FIRST) == RISING.peak_consumed(INDEX_WRITES, FIRST) == 0


def test_peak_demand_counts_throttled_requests_and_peak_consumption_does_not():
    usage = build.usage(TABLE, {WRITES: [900, 50, build.throttled(100, 400), 200], READS: [5000]})

    assert usage.peak_demand(WRITES, FIRST + MINUTE) == 400
    assert usage.peak_demand(WRITES, FIRST + MINUTE, FIRST + 2 * MINUTE) == 50
    assert usage.peak_consumed(WRITES, FIRST + MINUTE) == 200


def test_an_index_needs_the_share_of_the_writes_that_it_has_taken_lately():
    recent = tuning.FRESH_MINUTES
    usage = build.usage(INDEXED, {WRITES: [100] * (recent + 1), INDEX_WRITES: [9000] + [25] * recent})

    assert demand_in_group(usage, GROUP, WRITES, 1000) == {WRITES: 1000, INDEX_WRITES: 1000 * 25 / 100}
    assert demand_in_group(usage, GROUP, INDEX_WRITES, 1000) == {WRITES: 1000 * 100 / 25, INDEX_WRITES: 1000}


@pytest.mark.parametrize("usage", [None, build.usage(INDEXED)], ids=["unreadable", "idle"])
def test_without_use_to_go_by_every_index_needs_all_the_writes(usage):
    assert demand_in_group(usage, GROUP, WRITES, 1000) == {WRITES: 1000, INDEX_WRITES: 1000}

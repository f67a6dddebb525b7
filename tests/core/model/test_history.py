"""The limits and the losses that a side's history remembers."""

import pytest

from tests.core.builders import NOW, WRITES
from throttle_guard.core.durations import MINUTE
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


@pytest.mark.parametrize(("throttled", "credit", "loss"), [(0, 300, 1000 - 300), (800, 300, 800), (0, 2000, 0)])
def test_a_surge_loses_what_was_throttled_or_else_what_burst_credit_would_not_have_covered(throttled, credit, loss):
    history = TrafficHistory(
        side=WRITES, surge_excess_units=1000, surge_credit_units=credit, surge_throttled_units=throttled
    )

    assert history.loss_units == loss


def test_an_outage_lasts_from_its_beginning_to_its_end():
    assert Outage(began_at=NOW - 7 * MINUTE, until=NOW).seconds == 7 * MINUTE

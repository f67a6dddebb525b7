"""What the guard remembers of a side's latest surge."""

import pytest
from throttle_guard.core.analysis.recurrence import note_surges

from tests.core import builders as build
from tests.core.analysis.builders import (
    WRITE_CAPACITY,
    WRITE_MAXIMUM,
    WRITE_MINIMUM,
    capped,
    fixed,
    minute_start,
    scaled,
    with_history,
)
from tests.core.builders import READS, VISIBLE_UNTIL, WRITES, throttled
from throttle_guard.core import tuning
from throttle_guard.core.config import FULL, REVERSIBLE
from throttle_guard.core.durations import HOUR, MINUTE
from throttle_guard.core.model.table import BURST_CREDIT_SECONDS, MODE, SCALE_IN_SECONDS, Mode, Throughput
from throttle_guard.core.model.usage import MOST_ATTEMPTS
from throttle_guard.core.views import TableViews

OWNERS, RAISED, DEMAND = 100, 2000, 400
TARGET = Throughput().target
RAISED_MAXIMUM = (capped(RAISED), build.override(WRITE_MAXIMUM, OWNERS, RAISED))
RAISED_CAPACITY = (fixed(RAISED), build.override(WRITE_CAPACITY, OWNERS, RAISED))
RAISED_MINIMUM = (scaled(RAISED, minimum=RAISED), build.override(WRITE_MINIMUM, OWNERS, RAISED))


def noted(table, minutes, state=None, profile=REVERSIBLE):
    snapshot, state = build.snapshot(table, {WRITES: minutes}, profile=profile), state or build.state(table)
    note_surges(snapshot, state, TableViews(table, state), snapshot.usage)
    return state.history(WRITES)


def noted_under(a_raise, minutes, profile=REVERSIBLE, **history):
    table, override = a_raise
    return noted(table, minutes, with_history(build.state(table, overrides=[override]), **history), profile)


def test_throttled_minutes_make_a_surge_with_its_span_its_height_and_its_loss():
    on_credit = 2 * OWNERS

    history = noted(fixed(OWNERS), [OWNERS, throttled(on_credit, DEMAND), throttled(OWNERS, DEMAND), OWNERS])

    assert (history.surge_began_at, history.surged_until) == (minute_start(3), minute_start(1))
    assert history.surge_least_units == on_credit + (DEMAND - on_credit) / MOST_ATTEMPTS
    assert history.surge_excess_units == 2 * (DEMAND - OWNERS) * MINUTE
    assert history.surge_throttled_units == (DEMAND - on_credit + DEMAND - OWNERS) * MINUTE
    assert history.surge_credit_units == BURST_CREDIT_SECONDS * OWNERS
    assert (history.surge_gap_seconds, history.earlier_loss_units) == (0, 0)


def test_a_surge_of_writes_is_not_one_of_reads():
    table = fixed(OWNERS)
    state = build.state(table)

    noted(table, [throttled(OWNERS, DEMAND)], state)

    assert state.history(READS) == build.state(table).history(READS)


def test_throttled_bursts_are_a_surge_though_their_average_is_within_capacity():
    history = noted(fixed(OWNERS), [throttled(10, 30)])

    assert (history.surged_until, history.surge_excess_units) == (VISIBLE_UNTIL, 0)
    assert history.loss_units == (30 - 10) * MINUTE


@pytest.mark.parametrize("minute", [{"consumed": DEMAND, "throttles": 1}, DEMAND], ids=["blip", "burst credit"])
def test_a_spike_that_the_owners_settings_absorbed_is_no_surge(minute):
    assert noted(fixed(OWNERS), [minute]).surged_until == 0


def test_a_second_visit_counts_no_minute_twice():
    table, minutes = fixed(OWNERS), [throttled(OWNERS, DEMAND)] * 2
    state = build.state(table)
    first = noted(table, minutes, state).model_copy(deep=True)

    assert noted(table, minutes, state) == first


def test_a_load_that_only_the_raise_serves_is_a_surge_with_the_loss_that_it_would_have_had():
    history = noted_under(RAISED_MAXIMUM, [DEMAND, DEMAND])

    assert (history.surge_least_units, history.surge_throttled_units, history.surge_credit_units) == (DEMAND, 0, 0)
    assert history.loss_units == 2 * (DEMAND - OWNERS) * MINUTE


@pytest.mark.parametrize(
    ("a_raise", "profile", "burstiness", "most_units"),
    [
        pytest.param(RAISED_MAXIMUM, REVERSIBLE, 1, OWNERS, id="a maximum"),
        pytest.param(RAISED_MAXIMUM, FULL, 1, tuning.NEAR_SHARE * OWNERS, id="a maximum that a forecast would raise"),
        pytest.param(RAISED_CAPACITY, FULL, 1, OWNERS, id="fixed capacity"),
        pytest.param(RAISED_CAPACITY, FULL, 4, OWNERS / 4, id="fixed capacity under bursts"),
        pytest.param(RAISED_MINIMUM, FULL, 1, tuning.SCALING_REACH_FACTOR * OWNERS, id="auto scaling"),
        pytest.param(RAISED_MINIMUM, FULL, 4, OWNERS / 4, id="auto scaling under bursts"),
    ],
)
def test_under_a_raise_a_surge_is_more_than_the_owners_settings_cope_with(a_raise, profile, burstiness, most_units):
    history = noted_under(a_raise, [0, most_units + 1, most_units], profile, burstiness=burstiness)

    assert (history.surge_began_at, history.surged_until) == (minute_start(2), minute_start(1))


def test_bursts_get_the_use_of_only_part_of_the_capacity_and_of_no_credit():
    history = noted_under(RAISED_CAPACITY, [OWNERS], burstiness=4)

    assert history.surge_credit_units == 0
    assert history.loss_units == (OWNERS - OWNERS / 4) * MINUTE


def test_a_switched_table_still_has_its_surges_measured_against_the_owners_capacity():
    switched = (fixed(OWNERS).with_values({MODE: Mode.ON_DEMAND}), build.override(MODE, "provisioned", "on-demand"))

    assert noted_under(switched, [DEMAND]).surge_excess_units == (DEMAND - OWNERS) * MINUTE


def test_a_step_is_a_surge_only_until_the_owners_auto_scaling_would_have_followed_it():
    history = noted_under(RAISED_MINIMUM, [0, *[DEMAND] * 10])

    assert history.surge_began_at == minute_start(10)
    assert history.surged_until == minute_start(10) + MINUTE + tuning.SCALING_DELAY_SECONDS


@pytest.mark.parametrize(("more_minutes", "capacity"), [(0, DEMAND / TARGET), (1, OWNERS)])
def test_the_owners_auto_scaling_would_have_kept_its_capacity_until_it_scaled_in(more_minutes, capacity):
    idle_minutes = (tuning.SCALING_DELAY_SECONDS + SCALE_IN_SECONDS) // MINUTE - 1 + more_minutes

    history = noted_under(RAISED_MINIMUM, [DEMAND, *[0] * idle_minutes, RAISED])

    assert history.surge_excess_units == pytest.approx((RAISED - capacity) * MINUTE)


def test_a_load_that_was_there_from_the_first_data_point_is_one_that_auto_scaling_had_followed():
    assert noted_under(RAISED_MINIMUM, [DEMAND]).surged_until == 0


def test_minutes_long_before_the_last_visit_are_not_looked_at_again():
    history = noted_under(RAISED_MAXIMUM, [DEMAND] * 60)

    assert history.surge_began_at == build.state(capped(RAISED)).metered_until - tuning.ROUTINE_VISIT_SECONDS


EARLIER_LOSS = 7000


def noted_after(gap_seconds):
    until = minute_start(1) - gap_seconds
    earlier = {"surge_throttled_units": EARLIER_LOSS, "surge_excess_units": EARLIER_LOSS, "surge_least_units": OWNERS}
    earlier |= {"surge_began_at": until - MINUTE, "surged_until": until, "surge_gap_seconds": HOUR}
    return noted_under(RAISED_MAXIMUM, [DEMAND], **earlier)


def test_a_surge_that_resumes_after_a_short_lull_is_the_same_surge():
    history = noted_after(tuning.DISTINCT_SURGE_SECONDS - 1)

    assert history.surge_gap_seconds == HOUR
    assert history.surge_excess_units == EARLIER_LOSS + (DEMAND - OWNERS) * MINUTE


@pytest.mark.parametrize(
    ("gap_seconds", "recurs"),
    [
        (tuning.DISTINCT_SURGE_SECONDS, True),
        (tuning.LONGEST_RECURRENCE_SECONDS - 1, True),
        (tuning.LONGEST_RECURRENCE_SECONDS, False),
    ],
)
def test_a_new_surge_is_counted_afresh_and_recurs_if_the_last_was_within_about_a_day(gap_seconds, recurs):
    history = noted_after(gap_seconds)

    assert (history.surge_gap_seconds, history.earlier_loss_units) == (
        (gap_seconds, EARLIER_LOSS) if recurs else (0, 0)
    )
    assert (history.surge_began_at, history.surge_least_units) == (minute_start(1), DEMAND)
    assert history.loss_units == (DEMAND - OWNERS) * MINUTE

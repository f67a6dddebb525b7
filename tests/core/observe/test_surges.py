"""What the guard remembers of a side's surges."""

from dataclasses import replace

import pytest

from tests.core import builders as build
from tests.core.builders import NOW, READS, VISIBLE_UNTIL, WRITES, throttled
from tests.core.observe.builders import (
    WRITE_CAPACITY,
    WRITE_MAXIMUM,
    WRITE_MINIMUM,
    capped,
    fixed,
    minute_start,
    scaled,
    with_history,
)
from throttle_guard.core import tuning
from throttle_guard.core.assess import assess
from throttle_guard.core.config import FULL, REVERSIBLE
from throttle_guard.core.durations import DAY, HOUR, MINUTE
from throttle_guard.core.model.history import Surge
from throttle_guard.core.model.table import BURST_CREDIT_SECONDS, MODE, Mode
from throttle_guard.core.model.usage import MOST_ATTEMPTS, ThrottleReason
from throttle_guard.core.observe import surges
from throttle_guard.core.observe.surges import note_surges
from throttle_guard.core.views import TableViews

OWNERS, RAISED, DEMAND = 100, 2000, 1200
RAISED_AT = minute_start(20)
RAISED_MAXIMUM = (capped(RAISED), build.override(WRITE_MAXIMUM, OWNERS, RAISED, RAISED_AT))
RAISED_CAPACITY = (fixed(RAISED), build.override(WRITE_CAPACITY, OWNERS, RAISED, RAISED_AT))
RAISED_MINIMUM = (scaled(RAISED, minimum=RAISED), build.override(WRITE_MINIMUM, OWNERS, RAISED, RAISED_AT))
REFUSED, LOSS = throttled(OWNERS, DEMAND), (DEMAND - OWNERS) * MINUTE
LEAST = OWNERS + (DEMAND - OWNERS) / MOST_ATTEMPTS
LULL_MINUTES = tuning.DISTINCT_SURGE_SECONDS // MINUTE


def noted(table, minutes, state=None, profile=REVERSIBLE, **fields):
    snapshot, state = build.snapshot(table, {WRITES: minutes}, profile=profile, **fields), state or build.state(table)
    owners = TableViews(table, state).owners
    note_surges(snapshot, state, owners, surges.backtest_the_owners(state, owners, snapshot.usage))
    return state.history(WRITES)


def noted_under(a_raise, minutes, profile=REVERSIBLE, **history):
    table, override = a_raise
    return noted(
        table, minutes, with_history(build.state(table, overrides=[override], metered_until=0), **history), profile
    )


def test_throttled_minutes_make_a_surge_with_its_span_its_height_and_its_loss():
    history = noted(capped(OWNERS), [OWNERS, REFUSED, REFUSED, OWNERS])

    assert history.surges == [Surge(minute_start(3), minute_start(1), DEMAND, LEAST, 2 * LOSS)]


def test_a_surge_of_writes_is_not_one_of_reads():
    table = fixed(OWNERS)
    state = build.state(table)

    noted(table, [REFUSED], state)

    assert state.history(READS) == build.state(table).history(READS)


def test_throttled_bursts_are_a_surge_though_their_average_is_within_capacity():
    [surge] = noted(fixed(OWNERS), [throttled(10, 30)]).surges

    assert (surge.end, surge.loss_units) == (VISIBLE_UNTIL, (30 - 10) * MINUTE)


@pytest.mark.parametrize(
    "minute",
    [{"consumed": DEMAND, "throttles": 1}, DEMAND, throttled(OWNERS, DEMAND, ThrottleReason.KEY_RANGE)],
    ids=["a blip", "burst credit", "a hot key"],
)
def test_what_no_raise_would_have_helped_is_no_surge(minute):
    assert noted(fixed(OWNERS), [minute]).surges == []


def test_a_second_visit_counts_no_minute_twice():
    table, minutes = fixed(OWNERS), [REFUSED, *[0] * LULL_MINUTES, REFUSED]
    state = build.state(table)
    first = noted(table, minutes, state).model_copy(deep=True)

    assert noted(table, minutes, state) == first


def test_only_what_is_lost_before_help_can_come_counts_as_a_surges_loss():
    [surge] = noted(capped(OWNERS), [REFUSED] * 30).surges

    assert surge.loss_units == (tuning.SCALING_DELAY_SECONDS // MINUTE + 1) * LOSS


def test_a_surge_that_is_served_in_the_end_is_measured_without_its_retries():
    [surge] = noted_under(RAISED_MAXIMUM, [throttled(OWNERS, 5 * DEMAND), DEMAND]).surges

    assert (surge.units, surge.least_units, surge.loss_units) == (DEMAND, DEMAND, 2 * LOSS)


@pytest.mark.parametrize(
    ("a_raise", "credit_units"), [(RAISED_MAXIMUM, 0), (RAISED_CAPACITY, BURST_CREDIT_SECONDS * OWNERS)]
)
def test_a_load_that_only_the_raise_serves_is_a_surge_with_the_loss_that_it_would_have_had(a_raise, credit_units):
    history = noted_under(a_raise, [DEMAND, DEMAND])

    assert history.surges == [Surge(minute_start(2), VISIBLE_UNTIL, DEMAND, DEMAND, 2 * LOSS - credit_units)]


def test_under_a_raise_a_spike_that_the_owners_credit_would_have_served_is_no_surge():
    assert noted_under(RAISED_CAPACITY, [2 * OWNERS]).surges == []


def test_a_spike_that_was_served_before_the_raise_is_no_surge():
    assert noted_under(RAISED_CAPACITY, [DEMAND, *[0] * 30]).surges == []


@pytest.mark.parametrize(
    ("a_raise", "profile", "burstiness", "most_units"),
    [
        pytest.param(RAISED_MAXIMUM, REVERSIBLE, 1, OWNERS, id="a maximum"),
        pytest.param(RAISED_MAXIMUM, FULL, 1, tuning.NEAR_SHARE * OWNERS, id="a maximum that a forecast would raise"),
        pytest.param(RAISED_CAPACITY, FULL, 4, OWNERS / 4, id="fixed capacity under bursts"),
        pytest.param(RAISED_MINIMUM, FULL, 4, OWNERS / 4, id="auto scaling under bursts"),
    ],
)
def test_under_a_raise_a_surge_is_more_than_the_owners_settings_cope_with(a_raise, profile, burstiness, most_units):
    [surge] = noted_under(a_raise, [0, most_units + 5, most_units], profile, burstiness=burstiness).surges

    assert surge[:3] == (minute_start(2), minute_start(1), burstiness * (most_units + 5))


def test_a_switched_table_still_has_its_surges_measured_against_the_owners_capacity():
    switched = (fixed(OWNERS).with_values({MODE: Mode.ON_DEMAND}), build.override(MODE, "provisioned", "on-demand"))

    assert noted_under(switched, [DEMAND]).surges[-1].loss_units == LOSS - BURST_CREDIT_SECONDS * OWNERS


def test_a_step_is_a_surge_only_until_the_owners_auto_scaling_would_have_followed_it():
    [surge] = noted_under(RAISED_MINIMUM, [0, *[3 * OWNERS] * 20]).surges

    assert surge.start == minute_start(20)
    assert surge.end < minute_start(5)


@pytest.mark.parametrize(("lull_minutes", "count"), [(LULL_MINUTES - 1, 1), (LULL_MINUTES, 2)])
def test_a_surge_that_resumes_after_a_short_lull_is_the_same_surge(lull_minutes, count):
    remembered = build.surges(minute_start(1 + lull_minutes))

    assert len(noted(capped(OWNERS), [REFUSED, *[0] * lull_minutes, REFUSED]).surges) == count
    assert len(noted_under(RAISED_MAXIMUM, [DEMAND], surges=remembered).surges) == count


def test_a_surge_keeps_the_beginning_and_the_height_that_the_metrics_no_longer_show():
    long = Surge(NOW - 5 * HOUR, minute_start(2), RAISED, RAISED, 9 * LOSS)

    assert noted_under(RAISED_MAXIMUM, [DEMAND] * 3, surges=[long]).surges == [long._replace(end=VISIBLE_UNTIL)]


@pytest.mark.parametrize("period_minutes", [15, 60])
def test_two_weeks_of_a_frequent_job_leave_one_routine_and_a_few_surges(period_minutes):
    table, period = capped(OWNERS), [REFUSED, *[0] * (period_minutes - 1)]
    past = build.usage(table, {WRITES: period * (14 * 24 * 60 // period_minutes)})

    history = noted(table, period * 2, past_usage=replace(past, minutes={WRITES: past.minutes[WRITES]}))

    [routine] = history.routines
    assert (routine.period_seconds, routine.next_run(VISIBLE_UNTIL)) == (period_minutes * MINUTE, VISIBLE_UNTIL)
    assert len(history.surges) == tuning.ROUTINE_RUNS


def test_a_routine_whose_runs_have_stopped_is_forgotten():
    stopped = build.routine(NOW - tuning.MOST_MISSED_RUNS * HOUR, HOUR)

    assert noted_under(RAISED_MAXIMUM, [0], routines=[stopped]).routines == []


@pytest.mark.parametrize(
    ("fields", "routines", "burstiness"),
    [
        pytest.param({"overrides": [RAISED_CAPACITY[1]]}, [], 4, id="a raise"),
        pytest.param(
            {"overrides": [RAISED_CAPACITY[1].model_copy(update={"raised_at": NOW - DAY - 1})]}, [], 1, id="a day on"
        ),
        pytest.param({"incidents": [build.incident()]}, [], 4, id="an incident"),
        pytest.param({}, [build.routine(NOW + HOUR)], 4, id="a routine"),
        pytest.param({}, [], 1, id="nothing"),
    ],
)
def test_the_height_of_bursts_is_kept_only_while_something_rests_on_it(fields, routines, burstiness):
    table = fixed(RAISED)
    before = with_history(build.state(table, **fields), burstiness=4, routines=routines)

    state, _ = assess(build.snapshot(table), before)

    assert state.history(WRITES).burstiness == burstiness

"""Learning which surges recur, and not being fooled by those that do not."""

from random import Random

import pytest

from tests.core.builders import NOW
from throttle_guard.core import tuning
from throttle_guard.core.durations import DAY, HOUR, MINUTE, WEEK
from throttle_guard.core.model.history import Routine, Surge
from throttle_guard.core.observe.routines import MOST_OTHER_SURGES, MOST_ROUTINES, learn

UNITS, SECONDS = 1000, 2 * MINUTE


def run_at(seconds, units=UNITS, least_units=None):
    start = NOW + seconds // MINUTE * MINUTE
    return Surge(start, start + SECONDS, units, least_units or units, 5000)


def job(period, runs, first=0, units=UNITS):
    return [run_at(first + number * period, units) for number in range(runs)]


def uneven(surges, jitter_minutes, seed):
    """Each run early or late by up to `jitter_minutes`, and higher or lower by up to 30%."""
    random = Random(seed)
    return [
        run_at(
            each.start - NOW + random.randint(-jitter_minutes, jitter_minutes) * MINUTE,
            each.units * random.uniform(0.7, 1.3),
        )
        for each in surges
    ]


def as_they_come(surges):
    """Each surge, with the routines that were known before it."""
    routines, kept = [], []
    for surge in sorted(surges):
        yield surge, routines
        routines, kept = learn([*kept, surge])
        assert len(kept) <= MOST_ROUTINES * tuning.ROUTINE_RUNS + MOST_OTHER_SURGES


def prepared_units(surge, routines):
    starts = [(routine.next_run(surge.start), routine.units) for routine in routines]
    return max(
        (units for start, units in starts if start and start - tuning.ROUTINE_LEAD_SECONDS <= surge.start), default=0
    )


def test_a_routine_has_its_period_its_latest_run_and_its_height():
    runs = job(HOUR, 3)

    figures = {"seconds": SECONDS, "units": UNITS, "least_units": UNITS, "loss_units": 5000, "runs": 3}
    assert learn(runs) == ([Routine(period_seconds=HOUR, start=runs[-1].start, **figures)], runs)


@pytest.mark.parametrize(("period", "runs"), [(HOUR, 3), (97 * MINUTE, 3), (DAY, 2), (WEEK, 2)])
def test_it_takes_three_runs_or_two_that_are_a_day_or_a_week_apart(period, runs):
    assert learn(job(period, runs - 1))[0] == []
    assert [routine.period_seconds for routine in learn(job(period, runs))[0]] == [period]


def test_a_routine_spans_the_jitter_of_its_runs_and_a_margin():
    runs = [run_at(0), run_at(DAY + 6 * MINUTE), run_at(2 * DAY)]

    [routine], _ = learn(runs)

    margin = 6 * MINUTE / len(runs)
    assert (routine.start, routine.seconds) == (runs[-1].start - margin, 6 * MINUTE + SECONDS + 2 * margin)


@pytest.mark.parametrize(("least_units", "units"), [(UNITS, UNITS), (UNITS / 2, 9 * UNITS)])
def test_estimates_that_retries_inflated_count_only_until_a_run_is_measured(least_units, units):
    [routine], _ = learn([run_at(0, 9 * UNITS, UNITS / 2), run_at(DAY, UNITS, least_units)])

    assert routine.units == units


def test_a_routine_follows_a_job_that_shrinks_or_grows():
    assert learn(job(HOUR, 9, units=2 * UNITS) + job(HOUR, tuning.ROUTINE_RUNS, 9 * HOUR))[0][0].units == UNITS
    for runs in (1, 2, 3):
        assert [each.units for each in learn(job(HOUR, 9) + job(HOUR, runs, 9 * HOUR, 5 * UNITS))[0]] == [5 * UNITS]


def test_two_weeks_of_a_job_that_skips_every_fourth_quarter_of_an_hour_are_one_routine():
    runs = [run_at(quarter * 15 * MINUTE) for quarter in range(14 * 24 * 4) if quarter % 4 < 3]

    [routine], kept = learn(runs)

    assert (routine.period_seconds, kept) == (15 * MINUTE, runs[-tuning.ROUTINE_RUNS :])


def test_surges_are_forgotten_after_the_time_that_is_learned_from():
    latest = run_at(tuning.LEARNING_SECONDS + MINUTE)

    assert learn([run_at(0), latest]) == ([], [latest])


@pytest.mark.parametrize(
    ("runs", "jitter_minutes", "others", "runs_to_learn"),
    [
        pytest.param(job(20 * MINUTE, 30), 1, [], 5, id="every 20 minutes"),
        pytest.param(job(HOUR, 30), 3, [], 5, id="hourly"),
        pytest.param(job(DAY, 14), 5, [], 3, id="nightly"),
        pytest.param(job(DAY, 5, 2.5 * HOUR), 3, job(HOUR, 5 * 24), 3, id="nightly beside hourly"),
        pytest.param(job(DAY, 10), 3, job(DAY, 10, 7 * HOUR), 3, id="twice a night"),
        pytest.param([run_at(day * DAY) for day in range(21) if day % 7 < 5], 3, [], 3, id="on weekdays"),
        pytest.param(job(WEEK, 6), 2, [], 2, id="weekly"),
        pytest.param(job(DAY, 10, 10 * DAY + 3 * HOUR), 3, job(DAY, 10), 3, id="moved by three hours"),
    ],
)
def test_a_job_with_jitter_in_time_and_height_is_rarely_missed(runs, jitter_minutes, others, runs_to_learn):
    heights = []
    for seed in range(8):
        drawn = uneven(runs, jitter_minutes, seed)
        heights += [prepared_units(*each) for each in as_they_come(drawn + others) if each[0] in drawn[runs_to_learn:]]

    assert heights.count(0) <= 0.05 * len(heights)


def test_a_nightly_job_that_starts_with_an_hourly_one_gets_a_routine_of_its_own():
    runs = [run_at(hour * HOUR, 5 * UNITS if hour % 24 == 12 else UNITS) for hour in range(4 * 24)]

    last_day = [prepared_units(*each) for each in as_they_come(runs)][-24:]

    assert last_day == [UNITS] * 12 + [5 * UNITS] * 2 + [UNITS] * 10  # for an hour, the job may have grown
    assert {each.period_seconds: each.units for each in learn(runs)[0]} == {HOUR: UNITS, DAY: 5 * UNITS}


@pytest.mark.parametrize("mean_gap", [HOUR / 2, 2 * HOUR, 8 * HOUR, DAY])
def test_surges_at_random_times_rarely_bring_a_needless_raise(mean_gap):
    raises = count = 0
    for seed in range(10):
        random, seconds, surges = Random(seed), 0, []
        for _ in range(30):
            seconds += SECONDS + tuning.DISTINCT_SURGE_SECONDS + random.expovariate(1 / mean_gap)
            surges.append(run_at(seconds))
        for before, (surge, routines) in zip([surges[0], *surges], as_they_come(surges), strict=False):
            periods = range(1, tuning.MOST_MISSED_RUNS + 1)
            raises += sum(
                before.end < each.start + n * each.period_seconds < surge.start for each in routines for n in periods
            )
            count += 1

    assert raises <= 0.1 * count

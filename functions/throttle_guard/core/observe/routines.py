"""Learns which surges recur: every so many minutes, daily or weekly, with some jitter in time and height."""

import math
from collections.abc import Iterator, Sequence
from statistics import fmean, linear_regression, median

from throttle_guard.core import tuning
from throttle_guard.core.durations import DAY, HOUR, MINUTE, WEEK
from throttle_guard.core.model.history import Routine, Surge, most_missed_runs

MOST_OTHER_SURGES = 16  # that are kept for a routine yet to be found
MOST_ROUTINES = 4
ROUND_PERIODS = (WEEK, DAY, HOUR, 5 * MINUTE, MINUTE)  # schedules are written in these

Runs = dict[int, Surge]  # by the number of periods from the latest, which is 0; the others are negative


def learn(surges: Sequence[Surge]) -> tuple[list[Routine], list[Surge]]:
    """Returns the routines, and the surges that are worth remembering. `surges` are in order of time."""
    since = surges[-1].start - tuning.LEARNING_SECONDS
    others = [surge for surge in surges if surge.start >= since]
    routines: list[Routine] = []
    kept: list[Surge] = []
    while len(routines) < MOST_ROUTINES and (found := _least_likely_by_chance(others)):
        period, runs = found[0], _without_other_jobs(found[1])
        latest = dict(sorted(runs.items())[-tuning.ROUTINE_RUNS :])
        routines.append(_routine(period, latest))
        kept += latest.values()
        others = sorted(set(others) - set(runs.values()))
    return routines, sorted(kept + others[-MOST_OTHER_SURGES:])


def _without_other_jobs(runs: Runs) -> Runs:
    """A run that towers over the usual ones, and over the next, was shared with another job, such as a nightly one."""
    most_units = tuning.HIGHER_RUN_FACTOR * median(surge.units for surge in runs.values())
    higher = {number for number, surge in runs.items() if surge.least_units > most_units}
    shared = {number for number in higher if number != 0 and number + 1 not in higher}
    return {number: surge for number, surge in runs.items() if number not in shared}


def _least_likely_by_chance(surges: list[Surge]) -> tuple[float, Runs] | None:
    candidates = [(_log_chance(surges, *candidate), candidate) for candidate in _candidates(surges)]
    log_chance, best = min(candidates, key=lambda pair: pair[0], default=(0, None))
    return best if log_chance <= math.log(tuning.COINCIDENCE_SHARE) else None


def _candidates(surges: list[Surge]) -> Iterator[tuple[float, Runs]]:
    """Series that end in one of the latest surges, and whose period is the gap to one before it, or the mean gap."""
    for place in range(max(1, len(surges) - tuning.ROUTINE_RUNS), len(surges)):
        last, earlier = surges[place], surges[:place]
        gaps = [last.start - surge.start for surge in earlier[-tuning.ROUTINE_RUNS :]]
        for period in {DAY, WEEK, *gaps, gaps[0] / len(gaps)}:
            if len(runs := _runs(earlier, last, period)) > 1:
                yield _fitted_period(runs), runs


def _runs(earlier: list[Surge], last: Surge, period: float) -> Runs:
    """Walks back from `last`, until as many runs in a row are missing as would make the guard give up."""
    runs, number = {0: last}, 0
    jitter_seconds = min(tuning.JITTER_SHARE * period, tuning.LONGEST_JITTER_SECONDS)
    for surge in reversed(earlier):
        gap_seconds = runs[number].start - surge.start
        periods = round(gap_seconds / period)
        if periods > most_missed_runs(period):
            break
        if periods and abs(gap_seconds - periods * period) <= jitter_seconds:
            number -= periods
            runs[number] = surge
            if number < -2:  # a single gap has the jitter of two runs
                period = (last.start - surge.start) / -number
    return runs


def _fitted_period(runs: Runs) -> float:
    """The best straight line through the runs' starts, or a round period if the jitter allows for that one."""
    period = linear_regression(list(runs), [surge.start for surge in runs.values()]).slope
    doubt_seconds = max(MINUTE, _jitter_seconds(runs, period)) / -min(runs)
    for unit in ROUND_PERIODS:
        rounded = round(period / unit) * unit
        # Two runs cannot show their jitter, and a day or a week is far likelier than a period close to it.
        if abs(period - rounded) <= (tuning.LONGEST_JITTER_SECONDS / -min(runs) if unit >= DAY else doubt_seconds):
            return rounded or period
    return period


def _offsets(runs: Runs, period: float) -> list[float]:
    """Each run's start, moved to the time of the latest run."""
    return [surge.start - number * period for number, surge in runs.items()]


def _jitter_seconds(runs: Runs, period: float) -> float:
    offsets = _offsets(runs, period)
    return max(offsets) - min(offsets)


def _log_chance(surges: list[Surge], period: float, runs: Runs) -> float:
    """Roughly, how many series as regular as this one there would be among as many surges at random times.

    It is a logarithm, since the figure for two weeks of runs does not fit in a float.
    """
    first = runs[min(runs)]
    span_seconds = max(surges[-1].start - first.start, period)
    count = sum(surge.start >= first.start for surge in surges)
    on_time = min(1, (_jitter_seconds(runs, period) + 2 * MINUTE) * count / span_seconds)
    predicted = len(runs) - (1 if period in (DAY, WEEK) else 2)  # any two surges give a start and a period
    missed = 1 - min(runs) - len(runs)
    ways = (count - len(runs) + 1) ** 2 * math.comb(missed + len(runs) - 1, missed)
    return math.log(ways) + predicted * math.log(on_time)


def _routine(period: float, runs: Runs) -> Routine:
    offsets, surges = _offsets(runs, period), list(runs.values())
    # The next run may fall outside the few that have been seen.
    margin_seconds = _jitter_seconds(runs, period) / len(runs)
    start = min(offsets) - margin_seconds
    end = max(offset + surge.end - surge.start for offset, surge in zip(offsets, surges, strict=True)) + margin_seconds
    # Once a run has been served in full, the estimates for the runs before it are out of date.
    last_measured = max((surge.start for surge in surges if surge.is_measured), default=0)
    return Routine(
        period_seconds=period,
        start=start,
        seconds=end - start,
        jitter_seconds=max(offsets) + margin_seconds - start,
        units=max(surge.least_units if surge.start < last_measured else surge.units for surge in surges),
        least_units=max(surge.least_units for surge in surges),
        loss_units=fmean(surge.loss_units for surge in surges),
        runs=len(surges),
    )

"""Draws the traffic of one side of a table. It has its usual rate at first, and none in the end."""

from random import Random

from hypothesis import strategies as st

from tests.scenarios import surge
from throttle_guard_sim.scenario import Curve

ROUGH_MINUTES = 45  # faults, meddling and most loads are over by then
RUNAWAY_MINUTES = 125  # long enough for a page to be repeated
# From run to run, and of each run. A single minute never makes auto scaling scale out, but stops it from scaling in.
JOB_MINUTES = ((14, 2), (14, 2), (10, 1), (5, 1))


@st.composite
def surges(draw, low, high, start):
    end = start + draw(st.integers(2, 18))
    points = [*_rise(draw, low, high, start), [end, high], [end, low]]
    if draw(st.booleans()):
        points += surge(low, high, end + 11, end + 14)[1:]
    return [*points, [ROUGH_MINUTES, low]]


@st.composite
def runaway(draw, low, high, start):
    """It outlasts a tight budget."""
    return [*_rise(draw, low, high, start), [RUNAWAY_MINUTES, high]]


@st.composite
def job(draw, low, high, start):
    """It is learned while the faults last, and then stops."""
    period, length = draw(st.sampled_from(JOB_MINUTES))
    runs = [surge(low, high, at, at + length)[1:] for at in range(start, RUNAWAY_MINUTES - length, period)]
    return [[0, low], *(point for run in runs for point in run), [RUNAWAY_MINUTES, low]]


@st.composite
def three_levels(draw, low, high, start):
    """A plateau, with a surge at its start or within it."""
    middle = low + (high - low) * draw(st.sampled_from([0.125, 0.25, 0.625]))
    surge_start = start + draw(st.sampled_from([0, 0, 12]))
    surge_end, end = surge_start + draw(st.integers(2, 18)), draw(st.sampled_from([ROUGH_MINUTES, RUNAWAY_MINUTES]))
    return [[0, low], [start, low], [start, middle], *surge(middle, high, surge_start, surge_end)[1:], [end, middle]]


def _rise(draw, low, high, start):
    return [[0, low], [start, low], [start + draw(st.sampled_from([0, 0, 2])), high]]


def _with_noise(points, start, spread, random):
    """From `start` on, each minute's rate is up to `spread` of itself higher or lower."""
    curve, noisy = Curve([tuple(point) for point in points], None), [points[0], [start, points[0][1]]]
    for minute in range(start, points[-1][0]):
        rate = round(curve.at(minute + 0.5) * random.uniform(1 - spread, 1 + spread), 1)
        noisy += [[minute, rate], [minute + 1, rate]]
    return noisy


@st.composite
def traffic(draw, low, earliest, factors=(3, 8, 25)):
    """The usual rate is `low`, until the minute `earliest` at least. The surge is one of `factors` times that."""
    start, high = draw(st.integers(earliest, 8)), low * draw(st.sampled_from(factors))
    shape = draw(st.sampled_from([surges, surges, surges, runaway, runaway, job, job, three_levels, three_levels]))
    points = draw(shape(low, high, start))
    if spread := draw(st.sampled_from([0, 0, 0, 0, 0.15, 0.4])):
        points = _with_noise(points, start, spread, Random(draw(st.integers(0, 999))))
    return [*points, [points[-1][0], 0]]

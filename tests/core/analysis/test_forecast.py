"""Projections of demand, forecasts on demand, and the thresholds that tell the timer to visit."""

import pytest

from tests.core import builders as build
from tests.core.analysis.builders import capped, fixed, minute_start, scaled
from tests.core.builders import NOW, READS, WRITES, throttled
from throttle_guard.core import tuning
from throttle_guard.core.config import REVERSIBLE, RemedyName
from throttle_guard.core.durations import MINUTE
from throttle_guard.core.floors.forecast import forecast, passes_threshold, project, thresholds
from throttle_guard.core.model.change import Motive
from throttle_guard.core.model.table import INITIAL_WARM_UNITS, Throughput
from throttle_guard.core.model.usage import LoadChange, ThrottleReason
from throttle_guard.core.views import TableViews

MAXIMUM, WARM, TARGET = 1000, INITIAL_WARM_UNITS[WRITES.direction], Throughput().target
NEAR = tuning.NEAR_SHARE * MAXIMUM
# A minute's average is the rate at its middle, so projections start from there.
MIDDLE_OF_NEWEST = minute_start(1) + MINUTE / 2
MINUTES_TO_NEXT_LOOK = (NOW + tuning.REACTION_SECONDS - MIDDLE_OF_NEWEST) / MINUTE
MINUTES_TO_PREWARM = (NOW + tuning.PREWARM_SECONDS - MIDDLE_OF_NEWEST) / MINUTE


def series(rates):
    return build.usage(build.on_demand(), {WRITES: rates}).minutes[WRITES]


def climb(to, step, rises):
    return [to - step * place for place in range(rises, -1, -1)]


def foreseen(table, rates, **fields):
    state = build.state(table)
    return forecast(build.snapshot(table, {WRITES: rates}, **fields), state, TableViews(table, state))


def foreseen_units(table, rates):
    """The most that is asked for, with the newest minute or without it; 0 if nothing is."""
    return max((demand.units for demand in foreseen(table, rates)), default=0)


@pytest.mark.parametrize(
    ("rates", "slope"),
    [
        pytest.param([100, 130], 30, id="one rise"),
        pytest.param([130, 100], 0, id="a fall is not projected"),
        pytest.param([100, 150, 170, 210], 20, id="the least rise"),
        pytest.param([100, 100, 500], 0, id="a step is no climb"),
        pytest.param([200], 0, id="one minute"),
    ],
)
def test_demand_is_projected_along_the_least_of_its_rises(rates, slope):
    assert project(series(rates), MIDDLE_OF_NEWEST + 10 * MINUTE) == rates[-1] + 10 * slope


@pytest.mark.parametrize("fields", [{"profile": REVERSIBLE}, {"usage": None}])
def test_a_forecast_takes_a_profile_that_anticipates_and_readable_metrics(fields):
    assert foreseen(capped(MAXIMUM), [MAXIMUM], **fields) == []


# A maximum


def test_a_climb_towards_a_maximum_asks_for_one_that_it_will_not_be_near_at_the_next_look():
    [demand] = foreseen(capped(MAXIMUM), climb(600, 100, 1))

    assert demand.units == pytest.approx((600 + 100 * MINUTES_TO_NEXT_LOOK) / tuning.NEAR_SHARE)
    assert (demand.side, demand.motive, demand.remedies) == (WRITES, Motive.FORECAST, {RemedyName.RAISE_MAXIMUM})
    assert "600 units" in demand.reason
    assert f"{MAXIMUM:,}" in demand.reason


@pytest.mark.parametrize(("rate", "expected"), [(NEAR, 0), (NEAR + 1, (NEAR + 1) / tuning.NEAR_SHARE)])
def test_a_steady_load_asks_for_a_raise_once_it_is_near_the_maximum(rate, expected):
    assert foreseen_units(capped(MAXIMUM), [rate] * 3) == expected


def test_a_forecast_asks_for_no_maximum_above_the_quota():
    assert foreseen_units(capped(MAXIMUM, quota=MAXIMUM + 1), [MAXIMUM]) == MAXIMUM + 1


@pytest.mark.parametrize(("minutes_since", "units"), [(0, 0), (1, MAXIMUM), (2, MAXIMUM)])
def test_the_jump_that_retries_make_in_a_throttled_minute_is_not_projected(minutes_since, units):
    rates = [0, 0, 0, throttled(MAXIMUM, 3 * MAXIMUM), *[MAXIMUM] * minutes_since]

    assert foreseen_units(capped(MAXIMUM), rates) == units / tuning.NEAR_SHARE


def test_a_reported_load_raises_a_maximum_even_without_anticipate():
    [demand] = foreseen(capped(MAXIMUM), [100], profile=REVERSIBLE, load_changes=(LoadChange(WRITES, NOW, 1700),))

    assert (demand.units, demand.motive) == ((100 + 1700) / tuning.NEAR_SHARE, Motive.CLIENT_REPORT)
    assert "client hook" in demand.reason


def test_a_long_climb_is_projected_even_while_it_is_throttled():
    *earlier, latest = climb(MAXIMUM + 100, 100, tuning.LONG_CLIMB_MINUTES)

    units = foreseen_units(capped(MAXIMUM), [*earlier, throttled(MAXIMUM, latest)])

    assert units == pytest.approx((latest + 100 * MINUTES_TO_NEXT_LOOK) / tuning.NEAR_SHARE)


@pytest.mark.parametrize(
    ("minutes_since", "sides"), [(tuning.PATTERN_MINUTES - 1, [WRITES]), (tuning.PATTERN_MINUTES, [READS, WRITES])]
)
def test_a_side_whose_partition_has_just_throttled_gets_no_forecast(minutes_since, sides):
    table = build.on_demand({READS: {"maximum": MAXIMUM}, WRITES: {"maximum": MAXIMUM}})
    reads = [throttled(MAXIMUM, 2 * MAXIMUM, ThrottleReason.KEY_RANGE), *[MAXIMUM] * minutes_since]
    snapshot = build.snapshot(table, {READS: reads, WRITES: [MAXIMUM]})
    state = build.state(table)

    assert {demand.side for demand in forecast(snapshot, state, TableViews(table, state))} == set(sides)


# Warm throughput

STEP, PREWARM_FROM = 300, tuning.PREWARM_FROM_SHARE * WARM
STEADY_CLIMB = climb(PREWARM_FROM + 1, STEP, tuning.LONG_CLIMB_MINUTES)


def test_a_steady_climb_that_will_pass_warm_throughput_asks_for_a_prewarm():
    [demand] = foreseen(build.on_demand(), STEADY_CLIMB)

    assert demand.units == pytest.approx(STEADY_CLIMB[-1] + STEP * MINUTES_TO_PREWARM)
    assert (demand.side, demand.motive, demand.remedies) == (WRITES, Motive.FORECAST, {RemedyName.PREWARM})
    assert f"{STEADY_CLIMB[-1]:,.0f} units" in demand.reason
    assert f"{WARM:,}" in demand.reason


@pytest.mark.parametrize(
    "rates",
    [
        pytest.param(climb(PREWARM_FROM, STEP, tuning.LONG_CLIMB_MINUTES), id="use is still low"),
        pytest.param([STEADY_CLIMB[1], *STEADY_CLIMB[1:]], id="the climb is too short"),
        pytest.param(climb(WARM - 10 * MINUTES_TO_PREWARM, 10, tuning.LONG_CLIMB_MINUTES), id="it will only reach it"),
        pytest.param([throttled(0, STEADY_CLIMB[0]), *STEADY_CLIMB[1:]], id="retries may be part of it"),
    ],
)
def test_nothing_less_is_worth_a_prewarm_which_cannot_be_undone(rates):
    assert foreseen(build.on_demand(), rates) == []


def test_throttling_before_the_climb_does_not_prevent_a_prewarm():
    assert foreseen(build.on_demand(), [throttled(1, 2), *STEADY_CLIMB]) == foreseen(build.on_demand(), STEADY_CLIMB)


def test_no_report_of_load_asks_for_a_prewarm():
    changes = tuple(LoadChange(WRITES, minute_start(place), WARM) for place in range(5, 0, -1))

    assert foreseen(build.on_demand(), [PREWARM_FROM + 1] * 10, load_changes=changes) == []


@pytest.mark.parametrize(("maximum", "expected"), [(WARM, 0), (WARM + 1, WARM + 1)])
def test_partitions_are_not_warmed_for_more_than_the_maximum_admits(maximum, expected):
    assert foreseen_units(capped(maximum), STEADY_CLIMB) == expected


# Thresholds


def thresholds_of(table, usage):
    return thresholds(build.snapshot(table, usage=usage), build.state(table))


def test_on_demand_the_timer_watches_the_maximum_or_warm_throughput_whichever_comes_first():
    assert thresholds_of(capped(MAXIMUM), None) == [
        (READS, tuning.PREWARM_FROM_SHARE * INITIAL_WARM_UNITS[READS.direction]),
        (WRITES, NEAR),
    ]


@pytest.mark.parametrize(
    ("table", "rates", "units"),
    [
        pytest.param(fixed(1000), [100], 1000, id="fixed"),
        pytest.param(scaled(1000), [900], 1000, id="about to scale out"),
        pytest.param(scaled(1000), [0, 100, *[600] * (tuning.FRESH_MINUTES - 1)], 100 / TARGET, id="may scale in"),
    ],
)
def test_the_timer_watches_the_least_capacity_that_a_side_may_have_by_the_next_visit(table, rates, units):
    assert dict(thresholds_of(table, build.usage(table, {WRITES: rates})))[WRITES] == units


def test_without_metrics_the_timer_watches_the_scaling_minimum():
    assert dict(thresholds_of(scaled(1000, minimum=1), None))[WRITES] == 1


@pytest.mark.parametrize(("less_units", "expected"), [(0, False), (1, True)])
def test_a_threshold_is_passed_by_the_demand_that_is_projected_for_the_next_look(less_units, expected):
    assert passes_threshold(series([100, 200]), 200 + 100 * MINUTES_TO_NEXT_LOOK - less_units, NOW) == expected


def test_a_newest_minute_that_may_be_unfinished_does_not_hide_a_threshold():
    assert passes_threshold(series([200, 200, 50]), 199, NOW)
    assert not passes_threshold([], 0, NOW)

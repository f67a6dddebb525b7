"""Forecasts on demand, and the thresholds that tell the timer to visit."""

import pytest

from tests.core import builders as build
from tests.core import plan_builders as given
from tests.core.builders import NOW, READS, WRITES, throttled
from tests.core.observe.builders import capped, fixed, minute_start, scaled
from throttle_guard.core import remedies, tuning
from throttle_guard.core.config import REVERSIBLE, RemedyName
from throttle_guard.core.durations import HOUR, MINUTE
from throttle_guard.core.floors.forecast import floors, project
from throttle_guard.core.model.change import Motive
from throttle_guard.core.model.table import INITIAL_WARM_UNITS, Throughput
from throttle_guard.core.model.usage import MOST_ATTEMPTS, LoadChange, ThrottleReason
from throttle_guard.core.plan.requeue import is_passed, thresholds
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
    return list(floors(build.snapshot(table, {WRITES: rates}, **fields), state, TableViews(table, state)))


def foreseen_units(table, rates):
    """The most that is asked for, with the newest minute or without it; 0 if nothing is."""
    return max((floor.demand_units for floor in foreseen(table, rates)), default=0)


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
    [floor] = foreseen(capped(MAXIMUM), climb(600, 100, 3))

    assert floor.demand_units == pytest.approx((600 + 100 * MINUTES_TO_NEXT_LOOK) / tuning.NEAR_SHARE)
    assert (floor.side, floor.motive, floor.remedies) == (WRITES, Motive.FORECAST, remedies.RAISES)
    assert "600 units" in floor.reason
    assert f"{MAXIMUM:,}" in floor.reason


@pytest.mark.parametrize(("rate", "expected"), [(NEAR, 0), (NEAR + 1, (NEAR + 1) / tuning.NEAR_SHARE)])
def test_a_steady_load_asks_for_a_raise_once_it_is_near_the_maximum(rate, expected):
    assert foreseen_units(capped(MAXIMUM), [rate] * 3) == expected


def test_a_forecast_asks_for_no_maximum_above_the_quota():
    assert foreseen_units(capped(MAXIMUM, quota=MAXIMUM + 1), [MAXIMUM]) == MAXIMUM + 1


def test_the_jump_that_retries_make_in_a_throttled_minute_is_not_projected():
    least_units = MAXIMUM + (12 * MAXIMUM - MAXIMUM) / MOST_ATTEMPTS

    units = foreseen_units(capped(MAXIMUM), [0, 0, 0, throttled(MAXIMUM, 12 * MAXIMUM)])

    assert units == least_units / tuning.NEAR_SHARE


def test_a_guess_goes_no_further_than_three_times_the_load_that_has_been_seen():
    assert foreseen_units(capped(MAXIMUM), climb(300, 100, 3)) == 0
    assert foreseen_units(capped(MAXIMUM), [0, 50, 150, 350]) == pytest.approx(3 * 350 / tuning.NEAR_SHARE)


def test_a_load_near_the_owners_maximum_keeps_a_raise_and_asks_for_no_more():
    table, state = given.raised(capped(MAXIMUM), {given.maximum(WRITES): 2 * MAXIMUM}, NOW - 2 * HOUR)

    assert given.plan(table, state, {WRITES: [NEAR + 1] * 3}, profile={"anticipate": True}).changes == []
    assert given.plan(table, state, {WRITES: [NEAR] * 3}, profile={"anticipate": True}).changes != []


def test_a_reported_load_raises_a_maximum_even_without_anticipate():
    [floor] = foreseen(capped(MAXIMUM), [100], profile=REVERSIBLE, load_changes=(LoadChange(WRITES, NOW, 1700),))

    assert (floor.demand_units, floor.motive) == ((100 + 1700) / tuning.NEAR_SHARE, Motive.CLIENT_REPORT)
    assert "client hook" in floor.reason


@pytest.mark.parametrize(
    ("minutes_since", "sides"), [(tuning.PATTERN_MINUTES - 1, [WRITES]), (tuning.PATTERN_MINUTES, [READS, WRITES])]
)
def test_a_side_whose_partition_has_just_throttled_gets_no_forecast(minutes_since, sides):
    table = build.on_demand({READS: {"maximum": MAXIMUM}, WRITES: {"maximum": MAXIMUM}})
    reads = [throttled(MAXIMUM, 2 * MAXIMUM, ThrottleReason.KEY_RANGE), *[MAXIMUM] * minutes_since]
    snapshot = build.snapshot(table, {READS: reads, WRITES: [MAXIMUM]})
    state = build.state(table)

    assert {floor.side for floor in floors(snapshot, state, TableViews(table, state))} == set(sides)


# Warm throughput

STEP, PREWARM_FROM = 300, tuning.PREWARM_FROM_SHARE * WARM
STEADY_CLIMB = climb(PREWARM_FROM + 1, STEP, tuning.LONG_CLIMB_MINUTES)


def test_a_steady_climb_that_will_pass_warm_throughput_asks_for_a_prewarm():
    [floor] = foreseen(build.on_demand(), STEADY_CLIMB)

    assert floor.demand_units == pytest.approx(STEADY_CLIMB[-1] + STEP * MINUTES_TO_PREWARM)
    assert (floor.side, floor.motive, floor.remedies) == (WRITES, Motive.FORECAST, {RemedyName.PREWARM})
    assert f"{STEADY_CLIMB[-1]:,.0f} units" in floor.reason
    assert f"{WARM:,}" in floor.reason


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


def watched_units(table, rates):
    return dict(thresholds_of(table, build.usage(table, {WRITES: rates})))[WRITES]


# What full credit carries through a routine visit's 15 minutes, the metrics' delay of 3, and a reaction of 2
WITH_CREDIT = 1 + 5 / 20


@pytest.mark.parametrize(
    ("table", "rate", "units"),
    [
        pytest.param(fixed(1000), 100, WITH_CREDIT * 1000, id="credit is full"),
        pytest.param(fixed(1000), 950, 1000, id="credit may be used up"),
        pytest.param(scaled(1000), 140, WITH_CREDIT * 140 / TARGET, id="it may scale in"),
        pytest.param(scaled(1000), 800, WITH_CREDIT * 1000, id="a scale-out is not counted on"),
    ],
)
def test_the_timer_watches_the_least_load_that_could_be_throttled_by_the_next_visit(table, rate, units):
    assert watched_units(table, [rate] * 10) == pytest.approx(units)


def test_a_switched_table_is_watched_without_anticipate_long_before_its_maximum_is_in_full_use():
    table, state = given.switched(build.provisioned(), {WRITES: MAXIMUM})

    assert dict(thresholds(given.snapshot(table), state))[WRITES] == MAXIMUM * tuning.UNDO_SECONDS / HOUR


def test_without_metrics_the_timer_watches_the_scaling_minimum():
    assert dict(thresholds_of(scaled(1000, minimum=100), None))[WRITES] == WITH_CREDIT * 100


@pytest.mark.parametrize(("less_units", "expected"), [(0, False), (1, True)])
def test_a_threshold_is_passed_by_the_demand_that_is_projected_for_the_next_look(less_units, expected):
    assert is_passed(series([100, 200]), 200 + 100 * MINUTES_TO_NEXT_LOOK - less_units, NOW) == expected


def test_a_newest_minute_that_may_be_unfinished_does_not_hide_a_threshold():
    assert is_passed(series([200, 200, 50]), 199, NOW)
    assert not is_passed([], 0, NOW)

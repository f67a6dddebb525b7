"""How to be ready for the next surge, and for how long."""

from dataclasses import replace

import pytest

from tests.core import builders as build
from tests.core import plan_builders as given
from tests.core.builders import INDEX_WRITES, NOW, READS, VISIBLE_UNTIL, WRITES
from tests.core.plan_builders import (
    ON_DEMAND_READ_USD,
    ON_DEMAND_WRITE_USD,
    PROVISIONED_READ_USD,
    PROVISIONED_WRITE_USD,
    SETTLED_UNTIL,
    scaled,
)
from throttle_guard.core import text, tuning
from throttle_guard.core.config import FULL, RemedyName
from throttle_guard.core.cost.tradeoffs import Tradeoffs
from throttle_guard.core.durations import DAY, HOUR, MINUTE
from throttle_guard.core.model.change import Motive
from throttle_guard.core.model.table import MODE, SCALE_IN_SECONDS
from throttle_guard.core.tuning import OVERDUE_FACTOR, USUAL_WAIT_SECONDS

OWNERS, RAISED = 200, 1200
FIXED = build.provisioned({WRITES: {"capacity": OWNERS}})
HOLDING_USD = (RAISED - OWNERS) * PROVISIONED_WRITE_USD  # an hour
WRITE_WORTH_USD = FULL.saved_request_factor * ON_DEMAND_WRITE_USD / HOUR
LONGEST_GAP_SECONDS = tuning.LONGEST_IDLE_SECONDS / OVERDUE_FACTOR


def tradeoffs(table, state=None, minutes=None, **fields):
    snapshot, state = given.snapshot(table, minutes, **fields), state or build.state(table)
    return Tradeoffs(snapshot, state, given.views(snapshot, state))


def worth(usd, until=VISIBLE_UNTIL, **fields):
    """A surge whose loss is worth `usd`."""
    return build.surges(until, loss_units=usd / WRITE_WORTH_USD, **fields)


def left_usd(surges, routines=(), spent_usd=0, **fields):
    state = build.state(FIXED, spend_usd={int(NOW // HOUR): spent_usd})
    given.remember(state, WRITES, surges=surges, routines=list(routines))
    return tradeoffs(FIXED, state, **fields).left_usd


# What being ready is worth


@pytest.mark.parametrize(
    ("side", "share", "unit_hour_usd"),
    [
        (READS, 0.5, ON_DEMAND_READ_USD),
        (WRITES, 0.5, 1.5 * ON_DEMAND_WRITE_USD),
        (INDEX_WRITES, 0.5, 1.5 / 0.5 * ON_DEMAND_WRITE_USD),
        (INDEX_WRITES, 0, ON_DEMAND_WRITE_USD),
    ],
)
def test_a_saved_request_is_worth_a_multiple_of_its_on_demand_price_on_every_side_it_passes(side, share, unit_hour_usd):
    table = build.provisioned({INDEX_WRITES: {}})
    state = build.state(table)
    given.remember(state, INDEX_WRITES, share=share)

    usd = tradeoffs(table, state, profile={"saved_request_factor": 7}).worth_usd(side, 900)

    assert usd == pytest.approx(7 * 900 * unit_hour_usd / HOUR)


def test_waiting_may_cost_what_the_last_days_surges_were_worth_less_what_has_been_spent():
    assert left_usd(worth(9, NOW - DAY) + worth(2, NOW - DAY + 1) + worth(3), spent_usd=1) == pytest.approx(2 + 3 - 1)


@pytest.mark.parametrize("budget", ["daily", "shared"])
def test_waiting_may_take_only_its_share_of_either_daily_budget(budget):
    assert left_usd(worth(100), **{budget: 10}) == tuning.WAITING_BUDGET_SHARE * 10


def test_the_same_writes_count_once_however_many_indexes_they_surge_on():
    table = build.provisioned({INDEX_WRITES: {}})
    state = build.state(table)
    for side in (WRITES, INDEX_WRITES):
        given.remember(state, side, surges=worth(1))

    assert tradeoffs(table, state).left_usd == pytest.approx(2)  # each request passes two sides


# Preparing

ROUTINE = build.routine(VISIBLE_UNTIL - MINUTE + 2 * HOUR)  # the newest minute is a run; it needs RAISED with headroom
RUN_SECONDS = tuning.ROUTINE_LEAD_SECONDS + ROUTINE.seconds + tuning.UNDO_SECONDS
RUN_USD = HOLDING_USD * RUN_SECONDS / HOUR


def test_a_run_of_a_routine_is_worth_no_more_than_preparing_for_it():
    assert left_usd(worth(100), [ROUTINE]) == pytest.approx(RUN_USD)


@pytest.mark.parametrize(
    ("side", "anticipate", "period", "seconds"),
    [
        pytest.param({"capacity": OWNERS}, False, HOUR, RUN_SECONDS, id="fixed"),
        pytest.param(scaled(OWNERS, 9000), True, HOUR, RUN_SECONDS, id="cut at once"),
        pytest.param(scaled(OWNERS, 9000), False, HOUR, RUN_SECONDS + SCALE_IN_SECONDS, id="left to scale in"),
        pytest.param({"capacity": OWNERS}, False, 40 * MINUTE, (40 - 20 / 2) * MINUTE, id="one decrease an hour"),
        pytest.param({"capacity": OWNERS}, False, 12 * MINUTE, 12 * MINUTE, id="never lowered"),
        pytest.param({"capacity": RAISED + 1}, False, HOUR, 0, id="the owner's is enough"),
    ],
)
def test_preparing_costs_the_extra_capacity_for_as_long_as_it_stays(side, anticipate, period, seconds):
    found = tradeoffs(build.provisioned({WRITES: side}), profile={"anticipate": anticipate})

    assert found.preparing_usd(WRITES, build.routine(NOW, period)) == pytest.approx(HOLDING_USD * seconds / HOUR)


@pytest.mark.parametrize(
    ("units", "seconds"), [(3333, tuning.ROUTINE_LEAD_SECONDS), (3334, tuning.PEAK_RAISE_LEAD_SECONDS)]
)
def test_a_raise_past_the_4000_that_the_partitions_serve_is_sent_earlier(units, seconds):
    assert tradeoffs(FIXED).lead_seconds(WRITES, build.routine(NOW, units=units)) == seconds


@pytest.mark.parametrize(
    ("table", "worth_share", "remedy", "is_prepared_for"),
    [
        (FIXED, 1.01, RemedyName.RAISE_CAPACITY, True),
        (FIXED, 0.99, RemedyName.RAISE_CAPACITY, False),
        (FIXED, 1.01, RemedyName.RAISE_MAXIMUM, False),
        (replace(FIXED, replicas=build.REPLICAS), 1.01, RemedyName.RAISE_CAPACITY, False),
        (build.on_demand(), 0, RemedyName.RAISE_MAXIMUM, True),
        (build.on_demand(), 0, RemedyName.RAISE_CAPACITY, False),
    ],
)
def test_a_routine_is_prepared_for_if_that_is_allowed_and_worth_its_price(table, worth_share, remedy, is_prepared_for):
    state = build.state(table)
    history = given.remember(
        state, WRITES, routines=[build.routine(NOW, loss_units=worth_share * RUN_USD / WRITE_WORTH_USD)]
    )

    assert bool(tradeoffs(table, state, profile=given.allowing(remedy)).routines(history)) == is_prepared_for


# Waiting


def waits_until(raised, surges, routines=(), **fields):
    table, state = raised
    history = given.remember(state, WRITES, surges=surges, routines=list(routines))
    return tradeoffs(table, state, **fields).waits_until(history)


def with_raised_capacity():
    return given.raised(FIXED, {given.capacity(WRITES): RAISED})


@pytest.mark.parametrize(
    ("hours", "until"),
    [
        (0, VISIBLE_UNTIL + tuning.DISTINCT_SURGE_SECONDS),
        (1, SETTLED_UNTIL + HOUR),
        (9, VISIBLE_UNTIL + USUAL_WAIT_SECONDS),
    ],
)
def test_idle_capacity_is_held_for_as_long_as_the_surge_was_worth_within_limits(hours, until):
    assert waits_until(with_raised_capacity(), worth(hours * HOLDING_USD)) == pytest.approx(until, abs=1)


@pytest.mark.parametrize(
    ("gap", "seconds"),
    [
        (HOUR / 2, USUAL_WAIT_SECONDS),
        (2 * HOUR, OVERDUE_FACTOR * 2 * HOUR),
        (LONGEST_GAP_SECONDS, tuning.LONGEST_IDLE_SECONDS),
        (LONGEST_GAP_SECONDS + 1, USUAL_WAIT_SECONDS),
    ],
)
def test_capacity_is_held_until_a_recurring_surge_is_overdue_but_not_all_day(gap, seconds):
    assert waits_until(with_raised_capacity(), build.surges(gap=gap)) == VISIBLE_UNTIL + seconds


def test_a_raised_maximum_is_free_to_keep_so_it_waits_even_for_a_nightly_job():
    raised = given.raised(build.on_demand({WRITES: {"maximum": OWNERS}}), {given.maximum(WRITES): RAISED})

    assert waits_until(raised, worth(0, gap=DAY), daily=0) == VISIBLE_UNTIL + OVERDUE_FACTOR * DAY


def test_nothing_is_held_for_a_run_that_will_be_prepared_for():
    assert waits_until(with_raised_capacity(), build.surges(), [ROUTINE]) == VISIBLE_UNTIL + MINUTE


@pytest.mark.parametrize(
    ("motive", "usd", "until"),
    [
        (Motive.PRICE, 3, SETTLED_UNTIL + 3 * HOUR),
        (Motive.PRICE, 99, NOW - HOUR + DAY),
        (Motive.THROTTLE, 3, NOW - HOUR + DAY),
    ],
)
def test_a_table_stays_on_demand_until_it_could_switch_again_unless_it_went_for_a_price_that_is_spent(
    motive, usd, until
):
    table, state = given.switched(FIXED, {WRITES: RAISED}, NOW - HOUR)
    state.override(MODE).motive, state.burn_usd_per_hour = motive, 1

    assert waits_until((table, state), worth(usd)) == pytest.approx(until, abs=1)


# Waiting on demand

SURGE = 2000
READY_USD = (tuning.CAPACITY_HEADROOM * SURGE - OWNERS) * PROVISIONED_WRITE_USD
OWNERS_USD = OWNERS * PROVISIONED_WRITE_USD + 5 * PROVISIONED_READ_USD
ENDED_AT = VISIBLE_UNTIL - 2 * MINUTE


def load_that_adds(usd):
    return (usd + OWNERS_USD) / ON_DEMAND_WRITE_USD


def decide(minutes, surges=None, table=FIXED, *, has_incident=True, **history):
    state = build.state(table, incidents=[build.incident()] if has_incident else [])
    given.remember(state, WRITES, surges=surges or build.surges(ENDED_AT, units=SURGE), **history)
    return tradeoffs(table, state).switch_if_cheaper(build.usage(table, {WRITES: minutes}))


@pytest.mark.parametrize("side", [{"capacity": OWNERS}, scaled(OWNERS, OWNERS), scaled(OWNERS, 9000)])
def test_a_surge_on_a_quiet_table_brings_a_switch_that_says_what_each_course_costs(side):
    intent = decide([SURGE, 100, 100], table=build.provisioned({WRITES: side}))

    assert (intent.at, intent.motive, intent.side) == (NOW, Motive.PRICE, WRITES)
    assert text.usd(OWNERS_USD + READY_USD) in intent.reason
    assert text.usd(100 * ON_DEMAND_WRITE_USD) in intent.reason


@pytest.mark.parametrize(("share", "switches"), [(0.99, True), (1.01, False)])
def test_on_demand_has_to_be_clearly_cheaper_than_holding_capacity(share, switches):
    assert bool(decide([load_that_adds(share * tuning.CLEARLY_CHEAPER_SHARE * READY_USD)] * 2)) == switches


@pytest.mark.parametrize(("share", "switches"), [(0.99, False), (1.01, True)])
def test_the_surge_has_to_be_worth_the_usual_wait_on_demand(share, switches):
    surges = worth(share * 0.5 * USUAL_WAIT_SECONDS / HOUR, ENDED_AT, units=SURGE)

    assert bool(decide([load_that_adds(0.5)] * 2, surges)) == switches


@pytest.mark.parametrize(("minutes", "switches"), [(1, True), (20, False)])
def test_surges_that_recur_are_priced_with_the_quiet_between_them(minutes, switches):
    surges = build.surges(ENDED_AT, 20 * MINUTE, minutes=minutes, units=SURGE)

    assert bool(decide([0] * 20 + [SURGE] * minutes + [0, 0], surges)) == switches


def test_on_demand_has_to_beat_preparing_for_each_run_too():
    load = [load_that_adds(RUN_USD)] * 2  # twice the hourly price of a run every two hours

    assert decide(load)
    assert decide(load, routines=[build.routine(ENDED_AT - MINUTE + 2 * HOUR)]) is None


@pytest.mark.parametrize(("later", "switches"), [(1, True), (0, False)])
def test_a_surge_that_is_long_past_brings_no_switch(later, switches):
    assert bool(decide([0], build.surges(VISIBLE_UNTIL - USUAL_WAIT_SECONDS + later, units=SURGE))) == switches


def test_a_side_with_neither_a_raise_nor_an_incident_brings_no_switch():
    assert decide([0], has_incident=False) is None

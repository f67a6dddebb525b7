"""Whether a provisioned table's load would be cheaper on demand."""

import pytest

from tests.core import builders as build
from tests.core import plan_builders as given
from tests.core.builders import NOW, READS, VISIBLE_UNTIL, WRITES
from tests.core.plan_builders import (
    ON_DEMAND_READ_USD,
    ON_DEMAND_WRITE_USD,
    PROVISIONED_READ_USD,
    PROVISIONED_WRITE_USD,
    TARGET,
    capacity,
    scaled,
    scaling_min,
)
from throttle_guard.core import text, tuning
from throttle_guard.core.cost.modes import ModeCosts
from throttle_guard.core.durations import DAY, HOUR, MINUTE
from throttle_guard.core.model.change import Motive

IDLE_READS_USD = 5 * PROVISIONED_READ_USD
SURGE, HEAVY_LOSS = 2000, 10**9
READY = int(tuning.CAPACITY_HEADROOM * SURGE)
WORTH_USD = tuning.THROTTLE_WORTH_FACTOR * ON_DEMAND_WRITE_USD / HOUR  # of one write that is saved


def costs(table, minutes=None, state=None, **fields):
    snapshot, state = given.snapshot(table, minutes, **fields), state or build.state(table)
    return ModeCosts(snapshot, state, given.views(snapshot, state), snapshot.usage)


@pytest.mark.parametrize(
    ("allowed", "earlier", "seconds"),
    [
        (1, [], DAY),
        (2, [], tuning.USUAL_QUIET_SECONDS),
        (2, [NOW - 4 * HOUR], DAY - 4 * HOUR),
        (2, [NOW - DAY + MINUTE], tuning.USUAL_QUIET_SECONDS),
    ],
)
def test_a_stay_on_demand_lasts_until_the_table_could_be_switched_again(allowed, earlier, seconds):
    table = build.provisioned()

    mode_costs = costs(table, state=build.state(table, switches=earlier), profile={"switches_per_day": allowed})

    assert mode_costs.stay_hours == pytest.approx(seconds / HOUR)


def test_the_premium_prices_all_demand_on_demand_against_the_capacity_that_the_owner_would_have_had():
    table, state = given.raised(build.provisioned({WRITES: scaled(100, 3000)}), {scaling_min(WRITES): 2500})
    minutes = {READS: [40, 20], WRITES: [0, build.throttled(100, 700)]}

    premium = costs(table, minutes, state).premium_usd_per_hour()

    on_demand_usd = (40 + 20) / 2 * ON_DEMAND_READ_USD + 700 / 2 * ON_DEMAND_WRITE_USD
    assert premium == pytest.approx(on_demand_usd - IDLE_READS_USD - (100 + 700 / TARGET) / 2 * PROVISIONED_WRITE_USD)


def test_the_premium_can_be_asked_for_any_stretch_of_the_window():
    mode_costs = costs(build.provisioned({WRITES: scaled(5, 3000)}), {WRITES: [70, 700, 1400]})
    second, third = VISIBLE_UNTIL - 2 * MINUTE, VISIBLE_UNTIL - MINUTE

    def premium_at(units):
        return pytest.approx(units * (ON_DEMAND_WRITE_USD - PROVISIONED_WRITE_USD / TARGET) - IDLE_READS_USD)

    assert mode_costs.premium_usd_per_hour(0, second) == premium_at(70)
    assert mode_costs.premium_usd_per_hour(second, third) == premium_at(700)
    assert mode_costs.premium_usd_per_hour(third) == premium_at(1400)
    assert mode_costs.premium_usd_per_hour(NOW) == 0


@pytest.mark.parametrize(("share", "is_advised"), [(0.99, True), (1.01, False)])
def test_on_demand_is_advised_for_good_only_when_it_is_clearly_cheaper(share, is_advised):
    provisioned_usd = 1000 * PROVISIONED_WRITE_USD + IDLE_READS_USD
    on_demand_usd = share * tuning.CLEARLY_CHEAPER_SHARE * provisioned_usd

    advice = costs(build.provisioned({WRITES: {"capacity": 1000}}), {WRITES: [on_demand_usd / ON_DEMAND_WRITE_USD]})

    assert advice.prices_if_on_demand_is_cheaper() == (
        pytest.approx((provisioned_usd, on_demand_usd)) if is_advised else None
    )


@pytest.mark.parametrize("gap", [0, HOUR])
def test_the_advice_never_prices_the_guards_raise_as_permanent(gap):
    table, state = given.raised(build.provisioned({WRITES: {"capacity": 1000}}), {capacity(WRITES): 3000})
    given.remember(state, WRITES, surge_gap_seconds=gap)

    assert costs(table, state=state).prices_if_on_demand_is_cheaper() == pytest.approx(
        (1000 * PROVISIONED_WRITE_USD + IDLE_READS_USD, 0)
    )


def test_the_advice_for_a_switched_table_compares_with_the_owners_capacity():
    table, state = given.switched(build.provisioned({WRITES: {"capacity": 1000}}), {WRITES: 6000})
    given.remember(state, WRITES, surge_gap_seconds=HOUR)

    assert costs(table, state=state).prices_if_on_demand_is_cheaper() == pytest.approx(
        (1000 * PROVISIONED_WRITE_USD + IDLE_READS_USD, 0)
    )


def decide(side, before, length, after, *, raised=None, **history):
    """The decision once the writes have served `before`, then a surge of `length` minutes, and then `after`."""
    table, state = given.raised(build.provisioned({WRITES: side}), raised or {})
    state.incidents = [] if raised is not None else [build.incident()]
    ended_at = VISIBLE_UNTIL - len(after) * MINUTE
    times = {"surge_began_at": ended_at - length * MINUTE, "surged_until": ended_at}
    given.remember(state, WRITES, **times | {"surge_throttled_units": HEAVY_LOSS} | history)
    return costs(table, {WRITES: before + [SURGE] * length + after}, state).switch_if_cheaper_than_waiting()


RECURS = {"surge_gap_seconds": HOUR, "earlier_loss_units": HEAVY_LOSS}


@pytest.mark.parametrize("side", [{"capacity": 5}, scaled(5, 100), scaled(5, 9000)])
def test_a_recurring_surge_brings_a_switch_that_says_what_each_course_costs(side):
    intent = decide(side, [0] * 18, 2, [], **RECURS)

    assert (intent.at, intent.motive, intent.side) == (NOW, Motive.PRICE, WRITES)
    assert text.usd(SURGE * 2 / 20 * ON_DEMAND_WRITE_USD) in intent.reason
    assert text.usd(READY * PROVISIONED_WRITE_USD + IDLE_READS_USD) in intent.reason


@pytest.mark.parametrize(("share", "switches"), [(0.99, True), (1.01, False)])
def test_a_recurring_surge_brings_a_switch_only_if_that_is_clearly_cheaper_than_holding_capacity(share, switches):
    holding_usd = READY * PROVISIONED_WRITE_USD + IDLE_READS_USD
    average_units = share * tuning.CLEARLY_CHEAPER_SHARE * holding_usd / ON_DEMAND_WRITE_USD

    intent = decide({}, [(10 * average_units - SURGE) / 9] * 9, 1, [], **RECURS)

    assert (intent is not None) == switches


def test_holding_is_priced_for_the_latest_surge_or_for_the_guards_raise_if_that_is_higher():
    after_a_higher_surge = decide({}, [3 * SURGE] + [0] * 58, 1, [], **RECURS)
    with_a_higher_raise = decide({}, [0] * 59, 1, [], raised={capacity(WRITES): 2 * READY}, **RECURS)

    assert text.usd(READY * PROVISIONED_WRITE_USD + IDLE_READS_USD) in after_a_higher_surge.reason
    assert text.usd(2 * READY * PROVISIONED_WRITE_USD + IDLE_READS_USD) in with_a_higher_raise.reason


@pytest.mark.parametrize("smaller", ["surge_throttled_units", "earlier_loss_units"])
@pytest.mark.parametrize(("share", "switches"), [(0.99, False), (1.01, True)])
def test_the_smaller_of_the_last_two_surges_has_to_be_worth_the_premium_between_them(smaller, share, switches):
    premium = SURGE * 6 / 60 * ON_DEMAND_WRITE_USD - 5 * PROVISIONED_WRITE_USD - IDLE_READS_USD
    break_even_units = premium * (HOUR + 6 * MINUTE) / HOUR / WORTH_USD

    intent = decide({}, [0] * 54, 6, [], **RECURS | {smaller: share * break_even_units})

    assert (intent is not None) == switches


@pytest.mark.parametrize(("late_minutes", "switches"), [(0, True), (1, False)])
def test_a_surge_that_is_long_past_brings_no_switch(late_minutes, switches):
    quiet = [0] * (tuning.USUAL_QUIET_SECONDS // MINUTE + late_minutes)

    assert (decide({}, [], 1, quiet, **RECURS) is not None) == switches


def test_a_side_with_neither_a_raise_nor_an_incident_brings_no_switch():
    assert decide({}, [0] * 18, 2, [], raised={}, **RECURS) is None


def test_a_surge_of_reads_that_needed_no_help_does_not_hide_one_of_writes():
    table = build.provisioned()
    state = build.state(table, incidents=[build.incident()])
    for side in (READS, WRITES):
        times = {"surge_began_at": VISIBLE_UNTIL - MINUTE, "surged_until": VISIBLE_UNTIL}
        given.remember(state, side, surge_throttled_units=HEAVY_LOSS, **times, **RECURS)

    assert costs(table, {WRITES: [0] * 19 + [SURGE]}, state).switch_if_cheaper_than_waiting().side == WRITES


SCALED, JOB_MINUTES = scaled(100, 9000), tuning.JOB_SECONDS // MINUTE
WAITING_USD = (READY - 100) * PROVISIONED_WRITE_USD * tuning.USUAL_QUIET_SECONDS / HOUR


def load_for_a_stay_of(usd):
    """The steady writes, within the minimum of SCALED, for which a day on demand adds `usd`."""
    return (usd * HOUR / DAY + 100 * PROVISIONED_WRITE_USD + IDLE_READS_USD) / ON_DEMAND_WRITE_USD


@pytest.mark.parametrize(("load", "stay_usd"), [(load_for_a_stay_of(0.5), 0.5), (0, 0)])
def test_one_short_surge_on_a_quiet_auto_scaled_table_brings_a_switch_that_says_what_each_course_costs(load, stay_usd):
    intent = decide(SCALED, [load] * 5, JOB_MINUTES, [load])

    assert (intent.motive, intent.side) == (Motive.PRICE, WRITES)
    assert text.usd(WAITING_USD) in intent.reason
    assert text.usd(stay_usd) in intent.reason


@pytest.mark.parametrize(
    ("side", "length", "after"),
    [
        pytest.param({"capacity": 100}, 1, [0], id="fixed capacity"),
        pytest.param(SCALED, JOB_MINUTES + 1, [0], id="too long for a job"),
        pytest.param(SCALED, 1, [], id="still surging"),
    ],
)
def test_any_other_single_surge_brings_no_switch(side, length, after):
    assert decide(side, [0] * 5, length, after) is None


@pytest.mark.parametrize(("more_units", "switches"), [(0, True), (1, False)])
def test_a_single_surge_has_to_be_over_before_it_brings_a_switch(more_units, switches):
    cheaper_on_demand = scaled(SURGE, 9000)

    intent = decide(cheaper_on_demand, [3 * SURGE] + [0] * 59, 1, [tuning.SURGE_OVER_SHARE * SURGE + more_units])

    assert (intent is not None) == switches


@pytest.mark.parametrize(("share", "switches"), [(0.99, True), (1.01, False)])
def test_the_whole_stay_at_the_load_before_or_after_one_surge_has_to_cost_less_than_waiting(share, switches):
    load = load_for_a_stay_of(share * WAITING_USD)

    assert (decide(SCALED, [load] * 5, 1, [0]) is not None) == switches
    assert (decide(SCALED, [0] * 5, 1, [0, load]) is not None) == switches


@pytest.mark.parametrize(("share", "switches"), [(0.99, False), (1.01, True)])
def test_the_whole_stay_has_to_cost_less_than_the_one_surge_lost(share, switches):
    intent = decide(SCALED, [load_for_a_stay_of(0.5)] * 5, 1, [0], surge_throttled_units=share * 0.5 / WORTH_USD)

    assert (intent is not None) == switches

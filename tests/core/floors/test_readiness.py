"""How a provisioned table waits for another surge: with standing capacity, on demand, or not at all."""

from dataclasses import replace

import pytest

from tests.core import builders as build
from tests.core import plan_builders as given
from tests.core.builders import NOW, READS, VISIBLE_UNTIL, WRITES
from tests.core.observe.builders import capped, config_with, fixed, peak_at, scaled
from tests.core.plan_builders import PROVISIONED_READ_USD, PROVISIONED_WRITE_USD, capacity, scaling_min
from throttle_guard.core.config import REVERSIBLE, Config, Prices
from throttle_guard.core.durations import DAY, HOUR, MINUTE
from throttle_guard.core.floors import readiness
from throttle_guard.core.model.change import Motive
from throttle_guard.core.model.history import Surge
from throttle_guard.core.model.table import MODE, Mode

OWNERS, CALM, HEIGHT = 200, 20, 3000
TABLE = fixed(OWNERS)
REFUSED = build.throttled(OWNERS, HEIGHT)
RECURRING = [200, 130, 75, 20]  # how many minutes ago each surge began
WITHOUT_A_SWITCH = {"remedies": REVERSIBLE.remedies}


def after_a_day(began, *, minutes=3, height=HEIGHT, calm=CALM, table=TABLE, state=None, **fields):
    """The state and the plan, once a day with these surges of writes has been backtested."""
    rates, state = [calm] * (DAY // MINUTE), state or build.state(table)
    for ago in began:
        rates[-ago : -ago + minutes] = [height] * minutes
        start = VISIBLE_UNTIL - ago * MINUTE
        state.history(WRITES).surges.append(Surge(start, start + minutes * MINUTE, height, height, height * MINUTE))
    last_day = replace(build.usage(table, {WRITES: rates}), since=VISIBLE_UNTIL - DAY)
    return given.visit(table, state, {WRITES: rates[-180:]}, last_day=last_day, **fields)


def switches(*arguments, **fields):
    return given.values(after_a_day(*arguments, **fields)[1]).get(MODE) == Mode.ON_DEMAND


def standing_units(*arguments, **fields):
    state, _ = after_a_day(*arguments, **fields)
    return state.history(WRITES).standing_units


# On demand


def test_short_surges_that_keep_coming_to_a_quiet_table_bring_a_switch_for_its_price():
    _, planned = after_a_day(RECURRING)

    assert given.motives(planned)[MODE] == Motive.PRICE


@pytest.mark.parametrize("table", [TABLE, scaled(OWNERS, OWNERS), fixed(2000)], ids=["fixed", "scaled", "oversized"])
@pytest.mark.parametrize("minutes", [1, 15])
def test_a_lone_surge_never_brings_a_switch(table, minutes):
    assert not switches([20], minutes=minutes, height=30_000, table=table)


@pytest.mark.parametrize(
    "rates",
    [[REFUSED] * 4, [OWNERS + 10, OWNERS - 10, *[REFUSED] * 3], [REFUSED, REFUSED, OWNERS - 10, REFUSED, REFUSED]],
    ids=["even", "a noisy start", "a dip of one minute"],
)
def test_a_lone_surge_in_the_metrics_is_not_taken_for_several_runs(rates):
    day = [CALM] * (DAY // MINUTE - len(rates) - 15) + rates + [CALM] * 15
    last_day = replace(build.usage(TABLE, {WRITES: day}), since=VISIBLE_UNTIL - DAY)

    state, planned = given.visit(TABLE, build.state(TABLE), {WRITES: day[-180:]}, last_day=last_day)

    assert len(state.history(WRITES).surges) == 1
    assert MODE not in given.values(planned)


def test_the_surges_of_known_peaks_do_not_count_as_recurring():
    peaks = [peak_at(VISIBLE_UNTIL - ago * MINUTE, minutes=5) for ago in RECURRING[:-1]]

    assert not switches(RECURRING, config=config_with(*peaks))


def test_a_busy_table_stays_provisioned_since_on_demand_would_cost_more():
    assert not switches(RECURRING, calm=2000, height=4000, table=fixed(2500))


def test_no_switch_is_made_once_the_next_surge_is_overdue():
    assert not switches([ago + 90 for ago in RECURRING])


@pytest.mark.parametrize("fields", [{"profile": WITHOUT_A_SWITCH}, {"daily": 0}], ids=["profile", "budget"])
def test_a_saving_that_cannot_be_had_is_no_news(fields):
    _, planned = after_a_day(RECURRING, **fields)

    assert (planned.changes, planned.blockers) == ([], [])


def test_on_demand_is_scored_with_all_the_reserved_capacity_that_would_still_be_owed():
    def on_demand_usd(reserved):
        state, _ = after_a_day(RECURRING, config=Config(prices=Prices(reserved=reserved)))
        return state.mode_scores.on_demand_usd

    owed_usd = OWNERS * PROVISIONED_WRITE_USD + 5 * PROVISIONED_READ_USD
    assert on_demand_usd(reserved=True) - on_demand_usd(reserved=False) == pytest.approx(owed_usd)


# Standing capacity


def test_surges_that_keep_coming_are_worth_standing_ready_for():
    assert 0.8 * HEIGHT <= standing_units(RECURRING) <= 1.2 * HEIGHT


def test_a_surge_of_long_ago_is_not():
    assert standing_units([20 * 60]) == 0


def test_nothing_stands_ready_if_a_saved_request_is_worth_nothing():
    assert standing_units([75, 20], profile={"saved_request_factor": 0}) == 0


def test_standing_ready_takes_nothing_from_the_half_of_the_days_budget_that_is_for_surges():
    def units(spent_usd):
        return standing_units([75, 20], state=build.state(TABLE, spend_usd={NOW: spent_usd}), daily=50)

    assert units(spent_usd=0) > 0
    assert units(spent_usd=25) == 0


def standing(table, state, surged_minutes_ago=30, **fields):
    given.remember(state, WRITES, standing_units=2000, surges=build.surges(NOW - surged_minutes_ago * MINUTE))
    return given.values(given.plan(table, state, **fields))


@pytest.mark.parametrize(("surged_minutes_ago", "units"), [(79, 2000), (80, OWNERS)])
def test_a_raise_comes_down_to_the_standing_capacity_until_the_next_surge_is_overdue(surged_minutes_ago, units):
    table, state = given.raised(TABLE, {capacity(WRITES): 4000}, NOW - 2 * HOUR)

    assert standing(table, state, surged_minutes_ago) == {capacity(WRITES): units}


def test_standing_capacity_is_never_bought():
    assert standing(TABLE, build.state(TABLE)) == {}


@pytest.mark.parametrize(("restored_at", "expected"), [(0, {scaling_min(WRITES): 1500}), (NOW - MINUTE, {})])
def test_what_auto_scaling_has_brought_is_kept_unless_the_guard_has_let_go_since_the_surge(restored_at, expected):
    table = scaled(1500, OWNERS)
    state = build.state(table)
    given.remember(state, WRITES, restored_at=restored_at)

    assert standing(table, state) == expected


def test_nothing_stands_ready_on_a_table_that_has_opted_out():
    table, state = given.raised(TABLE, {capacity(WRITES): 2000}, NOW - 2 * HOUR)
    given.remember(state, WRITES, standing_units=2000, surges=build.surges(NOW - 30 * MINUTE))

    _, planned = given.visit(table, state, profile=given.allowing())

    assert given.values(planned) == {capacity(WRITES): OWNERS}


def test_the_choices_lapse_with_the_last_days_surges():
    state, _ = after_a_day(RECURRING)

    state, _ = given.visit(TABLE, state, now=NOW + DAY)

    assert (state.history(WRITES).standing_units, state.mode_scores) == (0, None)


# When the last day is read


@pytest.mark.parametrize(
    ("table", "surged_minutes_ago", "backtested_minutes_ago", "sides"),
    [
        pytest.param(TABLE, 10, 30, [WRITES], id="after a surge"),
        pytest.param(TABLE, 40, 30, [], id="not again at once"),
        pytest.param(TABLE, 75, 70, [WRITES], id="hourly while another is awaited"),
        pytest.param(TABLE, 90, 70, [], id="not once that is overdue"),
        pytest.param(capped(OWNERS), 10, 30, [], id="never on demand"),
    ],
)
def test_the_last_day_is_read_only_for_the_sides_that_surged(table, surged_minutes_ago, backtested_minutes_ago, sides):
    state = build.state(table, backtested_until=NOW - backtested_minutes_ago * MINUTE)
    given.remember(state, WRITES, surges=build.surges(NOW - surged_minutes_ago * MINUTE))

    assert readiness.sides_to_read(given.snapshot(table, {READS: [5]}), state) == sides


@pytest.mark.parametrize(("plateau_minutes", "is_ready"), [(30, True), (200, False)])
def test_a_long_plateau_does_not_keep_capacity_ready_for_the_spikes_before_it(plateau_minutes, is_ready):
    state, plateau = build.state(TABLE), 1.5 * OWNERS
    spikes = [plateau_minutes + ago for ago in (140, 100, 60, 20)]
    rates = [CALM] * (DAY // MINUTE - plateau_minutes) + [plateau] * plateau_minutes
    for ago, minutes, height in [*((ago, 3, HEIGHT) for ago in spikes), (plateau_minutes, plateau_minutes, plateau)]:
        rates[len(rates) - ago : len(rates) - ago + minutes] = [height] * minutes
        start = VISIBLE_UNTIL - ago * MINUTE
        state.history(WRITES).surges.append(Surge(start, start + minutes * MINUTE, height, height, height * MINUTE))
    last_day = replace(build.usage(TABLE, {WRITES: rates}), since=VISIBLE_UNTIL - DAY)

    state, _ = given.visit(TABLE, state, {WRITES: rates[-180:]}, last_day=last_day, profile=WITHOUT_A_SWITCH)

    assert (state.history(WRITES).standing_units > 2 * plateau) == is_ready

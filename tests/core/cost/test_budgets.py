"""What a table can afford, and when its budget ends."""

import pytest

from tests.core import builders as build
from tests.core import plan_builders as given
from tests.core.builders import INDEX_WRITES, NOW, WRITES
from tests.core.plan_builders import (
    ON_DEMAND_WRITE_USD,
    PROVISIONED_WRITE_USD,
    SETTLED_UNTIL,
    capacity,
    maximum,
    scaled,
    scaling_min,
    warm,
)
from throttle_guard.core import tuning
from throttle_guard.core.config import WhenBudgetEnds
from throttle_guard.core.cost.budgets import Budgets, enforce
from throttle_guard.core.durations import DAY, HOUR, MINUTE
from throttle_guard.core.model.account import AccountState, Exposure
from throttle_guard.core.model.events import BudgetEnded
from throttle_guard.core.model.history import Surge
from throttle_guard.core.model.plan import Budget
from throttle_guard.core.model.state import HourlyExtension
from throttle_guard.core.model.table import FREE_DECREASES_PER_DAY

OWNERS, RAISED, CENT = 500, 2500, 0.01
TABLE = build.on_demand({WRITES: {"maximum": OWNERS}})
RAISE = {maximum(WRITES): RAISED}
USD_PER_HOUR = (RAISED - OWNERS) * ON_DEMAND_WRITE_USD
USEFUL_USD = USD_PER_HOUR * (tuning.USEFUL_SECONDS + tuning.UNDO_SECONDS) / HOUR
RESERVE_USD = USD_PER_HOUR * (tuning.BUDGET_LOOKAHEAD_SECONDS + tuning.UNDO_SECONDS) / HOUR


def unraised(state=None, **limits):
    return Budgets(given.snapshot(TABLE, **limits), build.state(TABLE, **state or {}))


def just_raised(state=None, **limits):
    """The snapshot and the state of a table whose raise has had no time to cost anything."""
    table = TABLE.with_values({maximum(WRITES): RAISED})
    overrides = [build.override(maximum(WRITES), OWNERS, RAISED, NOW)]
    state = build.state(table, overrides=overrides, **state or {})
    given.remember(state, WRITES, surges=build.surges())
    return given.snapshot(table, **limits), state


def enforced(snapshot, state):
    return enforce(snapshot, state, before=state, return_usd=0)


def test_exposure_counts_metered_spend_unseen_minutes_and_one_off_charges():
    table, state = given.raised(TABLE, {maximum(WRITES): RAISED})
    state.spend_usd, state.extensions_usd, state.burn_usd_per_hour = {NOW - HOUR: 3, NOW: 4}, {NOW: 20}, 2

    exposure = Budgets(given.snapshot(table), state).exposure_after({warm(WRITES): 4000 + 1000})

    expected = Exposure(
        as_of=NOW,
        spent_usd=3 + 4 + 1000 * given.PRICES.write_prewarm_unit + USD_PER_HOUR * (NOW - SETTLED_UNTIL) / HOUR,
        extended_usd=20,
        usd_per_hour=USD_PER_HOUR,
        burn_usd_per_hour=2,
        undo_seconds=tuning.UNDO_SECONDS,
    )
    assert exposure.model_dump(exclude_defaults=True) == pytest.approx(expected.model_dump(exclude_defaults=True))


def test_a_restore_is_expected_to_queue_behind_the_other_raised_tables():
    account = AccountState(raised_tables=100)

    assert unraised(account=account).exposure.undo_seconds == tuning.UNDO_SECONDS + account.backlog_seconds


@pytest.mark.parametrize(
    ("side", "setting", "decreases", "seconds"),
    [
        ({}, capacity, FREE_DECREASES_PER_DAY - 2, 0),
        ({}, capacity, FREE_DECREASES_PER_DAY - 1, HOUR),
        (scaled(5, 900), scaling_min, FREE_DECREASES_PER_DAY - 3, 0),
        (scaled(5, 900), scaling_min, FREE_DECREASES_PER_DAY - 2, HOUR),
        (scaled(5, 900, scale_in_disabled=True), scaling_min, 0, 0),
    ],
)
def test_money_is_set_aside_for_capacity_that_may_outlast_its_restore(side, setting, decreases, seconds):
    untouched = scaled(5, 900, decreases_today=FREE_DECREASES_PER_DAY)
    table = build.provisioned({WRITES: side | {"decreases_today": decreases}, INDEX_WRITES: untouched})

    exposure = Budgets(given.snapshot(table), build.state(table)).exposure_after({setting(WRITES): 90})

    assert exposure.undo_seconds == tuning.UNDO_SECONDS + seconds


@pytest.mark.parametrize(
    ("units", "least_units", "decreases", "unit_hours"),
    [
        (7000, 3500, 0, 9000),  # the policy follows the load that comes, not the part of it that was proven
        (70_000, 2100, 0, 8100),  # retries count for no more than three times that part
        (7000, 3500, FREE_DECREASES_PER_DAY, 2 * 9000),  # with no decrease left, it stays into the next clock hour
    ],
)
def test_a_raise_sets_money_aside_for_auto_scaling_to_follow_an_earlier_surge(
    units, least_units, decreases, unit_hours
):
    """From ten times the owner's capacity, nine tenths of all that the policy reaches is the guard's."""
    table = build.provisioned({WRITES: scaled(100, 40_000, decreases_today=decreases)})
    state = build.state(table)
    state.history(WRITES).surges = [Surge(NOW - HOUR, NOW - HOUR + MINUTE, units, least_units, 0)]

    def exceeded(daily_usd):
        budgets = Budgets(given.snapshot(table, daily=daily_usd), state)
        return budgets.exceeded_by_raises({scaling_min(WRITES): 1000}, [given.floor(WRITES, 700)])

    assert exceeded(unit_hours * PROVISIONED_WRITE_USD - CENT) == Budget.DAILY
    assert exceeded(unit_hours * PROVISIONED_WRITE_USD + CENT) is None


def test_what_is_left_of_the_day_allows_for_spend_extensions_and_the_way_back():
    budgets = Budgets(*just_raised({"spend_usd": {NOW: 12}, "extensions_usd": {NOW: 5}}, daily=50))

    assert budgets.daily_left_usd == pytest.approx(50 + 5 - 12 - RESERVE_USD)


def test_a_change_claims_from_the_shared_budget_only_what_it_adds():
    restore = {maximum(WRITES): OWNERS}

    assert unraised({"spend_usd": {NOW: 12}}).claim_usd(RAISE) == pytest.approx(RESERVE_USD)
    assert Budgets(*just_raised()).claim_usd(restore) == 0


@pytest.mark.parametrize(
    ("limits", "passed"),
    [
        ({"hourly": USD_PER_HOUR}, None),
        ({"hourly": USD_PER_HOUR - CENT}, Budget.HOURLY),
        ({"daily": USEFUL_USD + CENT}, None),
        ({"daily": USEFUL_USD - CENT}, Budget.DAILY),
        ({"shared": USEFUL_USD + CENT}, None),
        ({"shared": USEFUL_USD - CENT}, Budget.SHARED),
        ({"hourly": 0, "daily": 0, "shared": 0}, Budget.HOURLY),
        ({"daily": 0, "shared": 0}, Budget.DAILY),
    ],
)
def test_a_raise_has_to_be_affordable_by_the_hour_and_for_a_useful_time_with_its_way_back(limits, passed):
    assert unraised(**limits).exceeded_by(RAISE) == passed


@pytest.mark.parametrize(("limit", "budget"), [("daily", Budget.DAILY), ("shared", Budget.SHARED)])
def test_a_further_cost_counts_against_both_daily_budgets(limit, budget):
    budgets = unraised(**{limit: 10})

    assert budgets.exceeded_by({}, more_usd=10) is None
    assert budgets.exceeded_by({}, more_usd=10 + CENT) == budget


def test_what_a_table_has_spent_is_not_taken_from_the_shared_budget_a_second_time():
    def passed(others_usd):
        account = AccountState(committed_usd=40 + others_usd)
        return unraised({"spend_usd": {NOW: 40}}, shared=40 + USEFUL_USD + CENT, account=account).exceeded_by(RAISE)

    assert passed(others_usd=0) is None
    assert passed(others_usd=2 * CENT) == Budget.SHARED


def test_an_extension_pays_for_a_raise_even_when_the_shared_budget_is_overdrawn():
    def passed(extension_usd):
        account = AccountState(committed_usd=300)
        return unraised({"extensions_usd": {NOW: extension_usd}}, shared=200, account=account).exceeded_by(RAISE)

    assert passed(USEFUL_USD + CENT) is None
    assert passed(USEFUL_USD - CENT) == Budget.SHARED


@pytest.mark.parametrize(
    ("limits", "ended"),
    [
        ({"hourly": USD_PER_HOUR, "daily": RESERVE_USD + CENT}, None),
        ({"daily": RESERVE_USD - CENT}, Budget.DAILY),
        ({"is_over_shared_budget": True}, Budget.SHARED),
    ],
)
def test_a_budget_ends_while_there_is_still_money_for_the_way_back(limits, ended):
    assert Budgets(*just_raised(**limits)).ended() == ended


def test_a_budget_ends_if_it_cannot_pay_what_auto_scaling_buys_after_a_return():
    budgets = Budgets(*just_raised(daily=RESERVE_USD + 10))
    assert [budgets.ended(return_usd) for return_usd in (9, 11)] == [None, Budget.DAILY]

    budgets = Budgets(*just_raised(shared=100))
    assert [budgets.ended(budgets.shared_left_usd + usd) for usd in (-1, 1)] == [None, Budget.SHARED]


def test_no_budget_ends_for_a_table_that_has_nothing_to_give_back():
    assert unraised({"spend_usd": {NOW: 99}}, daily=50, is_over_shared_budget=True).ended() is None


@pytest.mark.parametrize(("minimum", "passes"), [(1000, False), (1001, True)])
def test_the_hourly_budget_bounds_a_raised_minimum_and_not_what_auto_scaling_adds_above_it(minimum, passes):
    owners = build.provisioned({WRITES: scaled(100, 9000)})
    table, state = given.raised(owners, {scaling_min(WRITES): minimum, capacity(WRITES): 5000})
    snapshot = given.snapshot(table, hourly=(1000 - 100) * PROVISIONED_WRITE_USD)

    assert Budgets(snapshot, state).passes_hourly_budget({}) == passes


@pytest.mark.parametrize(("ago", "resumes"), [(DAY + HOUR, False), (DAY + HOUR + 1, True)])
def test_help_does_not_return_while_the_raise_is_on_its_way_back_unless_all_its_spend_has_expired(ago, resumes):
    assert Budgets(*just_raised()).may_resume(NOW - ago) is resumes


@pytest.mark.parametrize(
    ("incidents", "ago", "resumes"),
    [
        ([], tuning.BUDGET_WARNING_SECONDS, False),
        ([], tuning.BUDGET_WARNING_SECONDS + 1, True),
        ([build.incident()], tuning.BUDGET_WARNING_SECONDS + 1, False),
    ],
)
def test_the_end_of_a_budget_is_forgotten_a_while_after_the_throttling_is_over(incidents, ago, resumes):
    budgets = unraised({"incidents": incidents, "spend_usd": {NOW: 50}}, daily=50)

    assert budgets.may_resume(NOW - ago) is resumes


@pytest.mark.parametrize(
    ("state", "limits", "resumes"),
    [
        ({"resume_usd": 8, "spend_usd": {NOW: 42}}, {"daily": 50}, True),
        ({"resume_usd": 8, "spend_usd": {NOW: 43}}, {"daily": 50}, False),
        ({"resume_usd": 8}, {"shared": 200, "account": AccountState(committed_usd=192)}, True),
        ({"resume_usd": 8}, {"shared": 200, "account": AccountState(committed_usd=193)}, False),
        ({"spend_usd": {NOW: 40}}, {"hourly": 10, "daily": 50}, True),
        ({"spend_usd": {NOW: 41}}, {"hourly": 10, "daily": 50}, False),
        ({"resume_usd": 8}, {"daily": 5}, True),
        ({"resume_usd": 8}, {"shared": 5}, True),
    ],
)
def test_help_returns_when_both_budgets_could_pay_for_the_same_raise_or_are_wholly_free(state, limits, resumes):
    assert unraised(state, **limits).may_resume(NOW - MINUTE) is resumes


@pytest.mark.parametrize(
    ("seconds_left", "warned_of"),
    [
        (-MINUTE, 0),
        (20 * MINUTE - 1, 20 * MINUTE),
        (tuning.BUDGET_WARNING_SECONDS + 1, None),
    ],
)
def test_the_end_of_the_days_budget_is_foretold_from_the_metered_rate_once_it_is_near(seconds_left, warned_of):
    burn = 2
    budgets = Budgets(*just_raised({"burn_usd_per_hour": burn}, daily=RESERVE_USD + burn * seconds_left / HOUR))

    ending = budgets.ending()
    assert (ending and ending.at) == (None if warned_of is None else pytest.approx(NOW + warned_of, abs=0.01))


def test_no_end_is_foretold_for_a_raise_that_is_unused_or_has_gone_back():
    assert Budgets(*just_raised(daily=RESERVE_USD)).ending() is None
    assert unraised({"burn_usd_per_hour": 2}, daily=CENT).ending() is None


@pytest.mark.parametrize(("expires_in", "is_foretold"), [(9 * MINUTE, False), (12 * MINUTE, True)])
def test_no_end_is_foretold_if_yesterdays_spend_expires_first(expires_in, is_foretold):
    burn, spend = 6, {NOW + expires_in - DAY - HOUR: 20}
    daily = 20 + RESERVE_USD + burn * 10 * MINUTE / HOUR

    ending = Budgets(*just_raised({"burn_usd_per_hour": burn, "spend_usd": spend}, daily=daily)).ending()

    assert (ending is not None) == is_foretold


def test_the_end_of_a_budget_is_told_once_and_names_only_the_raised_sides():
    snapshot, state = just_raised(daily=CENT)

    first, second = (enforced(snapshot, state) for _ in range(2))

    assert (first, second) == ([BudgetEnded(Budget.DAILY, (WRITES,))], [])
    assert (state.budget_ended_at, state.resume_usd) == (
        NOW,
        pytest.approx(USD_PER_HOUR * (1 + tuning.UNDO_SECONDS / HOUR)),
    )


def test_a_budget_that_is_free_again_is_reopened_without_news():
    snapshot, state = given.snapshot(TABLE), build.state(TABLE, budget_ended_at=NOW - MINUTE, resume_usd=8)

    assert enforced(snapshot, state) == []
    assert state.budget_ended_at is None


@pytest.mark.parametrize(("surged_until", "is_harmless"), [(NOW - 5 * MINUTE, False), (NOW - HOUR, True)])
def test_a_budget_that_ends_after_the_load_has_fallen_is_neither_foretold_nor_paged(surged_until, is_harmless):
    snapshot, state = just_raised({"burn_usd_per_hour": 2}, daily=CENT)
    given.remember(state, WRITES, surges=build.surges(surged_until))

    assert (Budgets(snapshot, state).ending() is None) == is_harmless
    assert [event.severity for event in enforced(snapshot, state)] == ([] if is_harmless else ["page"])
    assert state.budget_ended_at == NOW


@pytest.mark.parametrize(("load", "is_harmless"), [(1000, True), (2000, False)])
def test_the_end_of_an_extension_is_told_and_leaves_the_ordinary_budget_open(load, is_harmless):
    extension = HourlyExtension(usd_per_hour=100, until=NOW)
    limits = {"minutes": {WRITES: [load]}, "hourly": USD_PER_HOUR / 2}
    snapshot, state = just_raised({"hourly_extension": extension}, **limits)

    assert enforced(snapshot, state) == [BudgetEnded(Budget.HOURLY, (WRITES,), is_harmless=is_harmless)]
    assert (state.hourly_extension, state.budget_ended_at) == (None, None)


@pytest.mark.parametrize(("limits", "holds"), [({"daily": CENT}, True), ({"is_over_shared_budget": True}, False)])
def test_a_profile_that_holds_keeps_its_raise_past_any_budget_but_the_shared_one(limits, holds):
    snapshot, state = just_raised(profile={"when_budget_ends": WhenBudgetEnds.HOLD}, **limits)

    enforced(snapshot, state)

    assert (state.budget_ended_at, state.is_holding) == (NOW, holds)


# Provisioned capacity is owed by the clock hour

FIXED = build.provisioned({WRITES: {"capacity": OWNERS}})
HOUR_USD = (RAISED - OWNERS) * PROVISIONED_WRITE_USD


@pytest.mark.parametrize(("minute", "hours"), [(1, 1), (24, 1), (25, 2), (59, 2)])
def test_capacity_has_to_be_affordable_for_each_clock_hour_of_a_useful_time_and_its_way_back(minute, hours):
    def passed(daily):
        snapshot = given.snapshot(FIXED, now=NOW + minute * MINUTE, daily=daily)
        return Budgets(snapshot, build.state(FIXED)).exceeded_by({capacity(WRITES): RAISED})

    assert passed(hours * HOUR_USD + CENT) is None
    assert passed(hours * HOUR_USD - CENT) == Budget.DAILY


@pytest.mark.parametrize(("minute", "ended"), [(49, None), (50, Budget.DAILY)])
def test_a_budget_for_capacity_lasts_out_the_hour_that_is_paid_for_and_ends_ahead_of_the_next(minute, ended):
    table, state = given.raised(FIXED, {capacity(WRITES): RAISED}, NOW)

    assert Budgets(given.snapshot(table, now=NOW + minute * MINUTE, daily=1.9 * HOUR_USD), state).ended() == ended

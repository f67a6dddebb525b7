"""The budget, the quota and the pace of changes that all tables share."""

import pytest

from tests.core.builders import NOW
from throttle_guard.core import tuning
from throttle_guard.core.config import Config
from throttle_guard.core.durations import HOUR, MINUTE
from throttle_guard.core.model.account import AccountState, Claim, Exposure, ProvisionedTotal
from throttle_guard.core.model.table import Direction
from throttle_guard.ledger.documents import Deployment

SPENT_USD, USD_PER_HOUR, EXTENDED_USD = 20, 6, 5


def account_with(*claims, **fields):
    return AccountState(claims=list(claims), **fields)


def test_a_table_can_cost_its_spend_and_full_use_until_its_restore_is_done_less_any_extension():
    exposure = Exposure(
        as_of=NOW, spent_usd=SPENT_USD, usd_per_hour=USD_PER_HOUR, extended_usd=EXTENDED_USD, undo_seconds=HOUR / 2
    )

    assert exposure.usd(NOW + 2 * HOUR) == SPENT_USD + (2 + 1 / 2) * USD_PER_HOUR - EXTENDED_USD


PROVISIONED = Exposure(
    as_of=NOW, paid_until=NOW + HOUR, spent_usd=SPENT_USD, usd_per_hour=USD_PER_HOUR, undo_seconds=6 * MINUTE
)


@pytest.mark.parametrize(("minutes", "hours"), [(0, 0), (54, 0), (55, 1), (114, 1), (115, 2)])
def test_capacity_costs_a_whole_hour_as_soon_as_its_restore_could_end_in_that_hour(minutes, hours):
    assert PROVISIONED.usd(NOW + minutes * MINUTE) == SPENT_USD + hours * USD_PER_HOUR


@pytest.mark.parametrize("paid_until", [NOW + HOUR, None], ids=["provisioned", "on demand"])
@pytest.mark.parametrize("left_usd", [0, 5, 6, 20])
def test_money_lasts_until_just_before_the_committed_cost_would_take_more(paid_until, left_usd):
    exposure = PROVISIONED.model_copy(update={"paid_until": paid_until})
    most_usd, until = exposure.committed_usd(NOW) + left_usd, exposure.lasts_until(left_usd)

    assert exposure.committed_usd(until - 1) <= most_usd < exposure.committed_usd(until + 1)


def test_an_unused_extension_gives_other_tables_nothing():
    assert Exposure(as_of=NOW, spent_usd=1, extended_usd=EXTENDED_USD).usd(NOW) == 0


def test_the_committed_cost_allows_for_a_late_timer():
    committed = Exposure(as_of=NOW, usd_per_hour=USD_PER_HOUR).committed_usd(NOW)

    assert committed == pytest.approx(USD_PER_HOUR * tuning.BUDGET_LOOKAHEAD_SECONDS / HOUR)


def test_the_next_change_takes_its_turn_after_the_latest_claim():
    account = account_with(Claim(table="orders", at=NOW), Claim(table="users", at=NOW - MINUTE))

    assert account.next_change_at == NOW + tuning.SECONDS_BETWEEN_CHANGES
    assert AccountState().next_change_at == 0


def test_the_backlog_has_a_turn_and_a_margin_for_every_raised_table():
    backlog_seconds = AccountState(raised_tables=100).backlog_seconds

    assert backlog_seconds == 100 * tuning.SECONDS_BETWEEN_CHANGES * tuning.BACKLOG_FACTOR


@pytest.mark.parametrize(
    ("tables", "age_seconds", "is_crowded"),
    [
        (tuning.STORM_TABLES, tuning.CROWDED_SECONDS - 1, True),
        (tuning.STORM_TABLES, tuning.CROWDED_SECONDS, False),
        (tuning.STORM_TABLES - 1, 0, False),
    ],
)
def test_the_account_is_crowded_by_recent_changes_to_many_different_tables(tables, age_seconds, is_crowded):
    claims = [Claim(table=f"table-{number}", at=NOW - age_seconds) for number in range(tables)]

    assert account_with(*claims, *claims).is_crowded(NOW) is is_crowded


@pytest.mark.parametrize(
    ("ran_at", "is_silent"),
    [(None, False), (NOW - tuning.TIMER_SILENCE_SECONDS, False), (NOW - tuning.TIMER_SILENCE_SECONDS - 1, True)],
)
def test_the_timer_is_silent_only_if_it_has_run_before_and_not_for_a_while(ran_at, is_silent):
    assert AccountState(timer_ran_at=ran_at).is_timer_silent(NOW) is is_silent


def test_claims_take_from_the_shared_budget_before_the_timer_has_counted_them():
    account = account_with(Claim(table="orders", at=NOW, usd=3), Claim(table="users", at=NOW, usd=4), committed_usd=50)

    assert account.left_usd(200) == 200 - 50 - 3 - 4


def test_the_command_line_reads_a_deployed_configuration_that_has_later_keys():
    deployment = Deployment(account="123456789012", topics={}, config={"daily_budget_usd": 30, "later": True})

    assert deployment.config == Config(daily_budget_usd=30)


@pytest.mark.parametrize(
    ("table", "age_seconds", "direction", "added_units"),
    [
        pytest.param("users", tuning.SETTLING_SECONDS - 1, Direction.WRITE, 300, id="may not show yet"),
        pytest.param("users", tuning.SETTLING_SECONDS, Direction.WRITE, 0, id="shows by now"),
        pytest.param("users", 0, Direction.READ, 0, id="the other direction"),
        pytest.param("orders", 0, Direction.WRITE, 0, id="the table that is left out"),
    ],
)
def test_the_accounts_total_includes_raises_that_are_too_recent_to_show(table, age_seconds, direction, added_units):
    total = ProvisionedTotal({Direction.READ: 7, Direction.WRITE: 1000}, NOW, excluded_table="orders")
    account = account_with(Claim(table=table, at=NOW - age_seconds, units={direction: 300}))

    assert total.units_with_claims(account, Direction.WRITE) == 1000 + added_units

"""The daily budget of all tables together."""

import pytest

from tests.core.builders import NOW
from throttle_guard.core import tuning
from throttle_guard.core.cost import shared_budget
from throttle_guard.core.durations import HOUR, MINUTE
from throttle_guard.core.model.account import AccountState, AgendaEntry, Claim, Exposure
from throttle_guard.core.model.table import Direction

USD_PER_HOUR = 12
LOOKAHEAD_USD = USD_PER_HOUR * tuning.BUDGET_LOOKAHEAD_SECONDS / HOUR  # what restoring such a table now saves


def entry(table, **exposure):
    return AgendaEntry(table=table, due_at=NOW, exposure=Exposure(**{"as_of": NOW} | exposure))


def test_the_timer_totals_the_agenda_and_leaves_out_what_an_extension_pays_for():
    account = AccountState()
    agenda = [
        entry("raised", spent_usd=10, usd_per_hour=USD_PER_HOUR, burn_usd_per_hour=3),
        entry("restored", spent_usd=7),
        entry("extended", spent_usd=10, usd_per_hour=USD_PER_HOUR, burn_usd_per_hour=5, extended_usd=100),
    ]

    shared_budget.take_stock(account, agenda, NOW)

    assert account.committed_usd == pytest.approx(10 + LOOKAHEAD_USD + 7)
    assert (account.burn_usd_per_hour, account.raised_tables, account.timer_ran_at) == (3, 2, NOW)


@pytest.mark.parametrize(
    ("agenda", "claimed_usd"),
    [
        ([], 4),
        ([entry("other")], 4),
        ([entry("orders", as_of=NOW - MINUTE - 1)], 4),
        ([entry("orders", as_of=NOW - MINUTE)], 0),
    ],
)
def test_a_claim_holds_its_money_until_the_agenda_shows_the_change(agenda, claimed_usd):
    account = AccountState(claims=[Claim(table="orders", at=NOW - MINUTE, usd=4)])

    shared_budget.take_stock(account, agenda, NOW)

    assert [claim.usd for claim in account.claims] == [claimed_usd]


@pytest.mark.parametrize(
    ("units", "age", "claimed_usd"),
    [
        ({}, tuning.CLAIM_SECONDS - 1, [4]),
        ({}, tuning.CLAIM_SECONDS, []),
        ({Direction.WRITE: 100}, tuning.CLAIM_SECONDS + 1, [0]),
        ({Direction.WRITE: 100}, tuning.UNITS_CLAIM_SECONDS - 1, [0]),
        ({Direction.WRITE: 100}, tuning.UNITS_CLAIM_SECONDS, []),
    ],
)
def test_an_abandoned_claim_frees_its_money_soon_and_its_capacity_later(units, age, claimed_usd):
    account = AccountState(claims=[Claim(table="orders", at=NOW - age, usd=4, units=units)])

    shared_budget.take_stock(account, [], NOW)

    assert [claim.usd for claim in account.claims] == claimed_usd


@pytest.mark.parametrize(
    ("seconds_left", "ends_at"),
    [(-MINUTE, NOW), (15 * MINUTE, NOW + 15 * MINUTE), (tuning.BUDGET_WARNING_SECONDS, None)],
)
def test_the_end_of_the_budget_is_foretold_once_it_is_near(seconds_left, ends_at):
    account = AccountState(committed_usd=100, burn_usd_per_hour=USD_PER_HOUR, raised_tables=1)

    assert shared_budget.ending_at(account, 100 + USD_PER_HOUR * seconds_left / HOUR, NOW) == ends_at


@pytest.mark.parametrize("fields", [{"raised_tables": 1}, {"burn_usd_per_hour": USD_PER_HOUR}])
def test_no_end_is_foretold_unless_a_raise_is_in_place_and_in_use(fields):
    assert shared_budget.ending_at(AccountState(committed_usd=100, **fields), 100, NOW) is None


@pytest.mark.parametrize(
    ("excess_usd", "tables"),
    [
        (0, set()),
        (LOOKAHEAD_USD / 2, {"large"}),
        (LOOKAHEAD_USD, {"large"}),
        (1.5 * LOOKAHEAD_USD, {"large", "middling"}),
        (50 * LOOKAHEAD_USD, {"large", "middling", "small"}),
    ],
)
def test_the_biggest_spenders_that_still_hold_a_raise_give_back_first_and_no_more_than_must(excess_usd, tables):
    spenders = {"small": 10, "large": 30, "middling": 20}
    agenda = [entry(name, spent_usd=usd, usd_per_hour=USD_PER_HOUR) for name, usd in spenders.items()]
    agenda.append(entry("restored", spent_usd=90))
    committed_usd = sum(spenders.values()) + 90 + len(spenders) * LOOKAHEAD_USD

    assert shared_budget.tables_to_restore(agenda, committed_usd - excess_usd, NOW) == tables


def test_between_equal_spenders_the_dearer_raise_goes_first():
    agenda = [entry("cheap", spent_usd=10, usd_per_hour=1), entry("dear", spent_usd=10, usd_per_hour=USD_PER_HOUR)]

    assert shared_budget.tables_to_restore(agenda, 10 + 10 + LOOKAHEAD_USD, NOW) == {"dear"}

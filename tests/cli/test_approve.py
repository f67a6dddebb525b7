"""`throttle-guard approve`: what it shows, and where it stops. test_one_night.py lives through each obstacle."""

import json
import re
from dataclasses import replace

import pytest

from tests.cli import nights
from tests.cli.nights import NIGHTS, Night, next_page, price_in, without_rights
from tests.scenarios import context_of, lane, ledger_of, messages, pages, refusing, surge, text
from throttle_guard.controller import operator
from throttle_guard_cli.failures import Exit

OVER_BUDGET, WATCHED = NIGHTS["hourly budget"], NIGHTS["observe, maximum"]
ONLY_WATCHED = Night(nights.capped(3000) | {"tags": {}})
SHORT = nights.load(12_000, end=14)
SHORT_AND_CAPPED, SHORT_AND_COLD = Night(nights.capped(0, **SHORT)), Night(nights.plain(0, **SHORT))


def paged(night):
    run = night.simulation()
    next_page(run)
    return run


def by_the_person(run):
    return [(change.setting, change.new) for change in run.account.changes if change.by == "person"]


def test_it_shows_the_change_its_length_and_its_price_and_then_asks(cli):
    run = paged(OVER_BUDGET)
    declined = cli(run, "approve orders", answer="n")

    assert declined.output.splitlines()[:3] == [
        "Change the on-demand write maximum from 6,444 to 24,000.",
        "Until 04:13 UTC, that costs at most $208.00, at up to $50.00 an hour. "
        "For a longer or a higher load, the usual budgets apply.",
        "The guard puts your settings back once they are enough.",
    ]
    assert declined.exit_code == cli(run, "approve orders").exit_code == Exit.DECLINED  # with no terminal to ask on
    assert lane(run.run(20)).maximum == 6444


def test_it_takes_a_length_and_a_reason_and_is_recorded(cli):
    run = paged(OVER_BUDGET)
    approved = json.loads(cli(run, "approve orders --for 1h --reason 'the import' --yes --json").stdout)

    assert (approved["until"], approved["most_usd"], approved["usd_per_hour"]) == ("2027-01-04T01:13:00+00:00", 50, 50)
    assert [change["to"] for change in approved["changes"]] == [24_000]
    history = cli(run.run(16), "history orders").stdout
    assert "A person approved the guard's remedies, and $50.00 more until 01:13 UTC" in history
    assert 'role/person. Reason: "the import"' in history


def test_it_says_that_it_replaces_a_longer_extension(cli):
    run = paged(OVER_BUDGET)
    cli(run, "extend orders --per-hour 20 --for 24h --yes")

    shown = cli(run, "approve orders --for 1h", answer="n").output

    assert "It replaces the extension to $20.00 an hour, which would have lasted until 2027-01-05 00:13 UTC." in shown


def test_a_pause_of_all_tables_that_comes_while_the_person_reads_stays(cli, monkeypatch):
    run = paged(OVER_BUDGET)
    cli(run, "pause orders --yes")
    monkeypatch.setattr("throttle_guard_cli.approving.confirm", lambda *_: operator.pause(context_of(run), None))

    assert json.loads(cli(run, "approve orders --json").stdout)["resumed"]
    assert (ledger_of(run).state("orders").paused, ledger_of(run).account().paused) == (False, True)


@pytest.mark.parametrize("length", ["0", "25h", "soon"])
def test_it_refuses_a_length_that_makes_no_sense(cli, length):
    assert cli(OVER_BUDGET.simulation().run(2), f"approve orders --for {length} --yes").exit_code == Exit.BAD_INPUT


@pytest.mark.parametrize("name", ["hourly budget", "shared budget ended", "observe, maximum", "cold partitions"])
def test_a_second_person_who_answers_the_same_page_grants_nothing_more(cli, name):
    run = NIGHTS[name].simulation()
    next_page(run, NIGHTS[name].page)

    answers = [json.loads(cli(run, "approve orders --yes --json").stdout)["approved"] for _ in range(2)]
    run.sleep(120)
    assert [*answers, json.loads(cli(run, "approve orders --yes --json").stdout)["approved"]] == [True, False, False]


@pytest.mark.parametrize("night", [SHORT_AND_CAPPED, SHORT_AND_COLD], ids=["past the budget", "cold partitions"])
def test_once_the_load_has_ended_nothing_is_needed_and_nothing_changes(cli, night):
    run = paged(night).run(30)
    answer = cli(run, "approve orders --yes")

    assert answer.exit_code == 0
    assert answer.stdout == "There is nothing to approve for orders now, so nothing was changed.\n"
    assert by_the_person(run) == []
    assert not ledger_of(run).state("orders").extensions_usd


def test_nobody_is_asked_for_a_prewarm_once_the_newest_minute_was_served(cli):
    run = SHORT_AND_COLD.simulation().run(2)
    cli(run, "mute orders --for 15m --yes")

    [page] = pages(run.run(25))
    assert "warm-throughput" not in page.body
    assert re.findall(r"throttle-guard (\w+)", page.body) == ["diagnose"]


def test_a_load_that_grows_while_the_person_reads_gets_no_more_than_they_saw(cli, monkeypatch):
    run = paged(replace(WATCHED, table=nights.capped(1, traffic=[*surge(10, 2500, end=8)[:-1], [8, 3200]])))
    monkeypatch.setattr("throttle_guard_cli.approving.confirm", lambda *_: run.sleep(300))

    [shown] = json.loads(cli(run, "approve orders --json").stdout)["changes"]
    assert by_the_person(run) == [("write.maximum", shown["to"])] == [("write.maximum", 2 * 2500)]


@pytest.mark.parametrize("name", ["cold partitions", "capacity above warm throughput"])
def test_the_page_and_the_question_both_say_what_cannot_be_undone(cli, name):
    run = paged(NIGHTS[name])

    assert "Warm throughput never falls again" in pages(run)[0].body
    assert "Warm throughput never falls again" in cli(run, "approve orders", answer="n").output


def test_a_prewarm_costs_what_was_shown(cli):
    run = paged(NIGHTS["cold partitions"])
    before = lane(run).warm
    shown_usd = price_in(cli(run, "approve orders --yes").stdout)

    assert shown_usd == pytest.approx((lane(run.run(20)).warm - before) * 0.00065, abs=0.01)


def test_a_guard_without_the_right_to_put_it_back_says_so_pages_and_restore_does_it(cli):
    run = paged(ONLY_WATCHED)
    without_rights(run)
    assert "The guard has no right to put it back" in cli(run, "approve orders --yes").stdout
    assert lane(run.run(nights.LOAD_ENDS)).maximum == 6000

    page = pages(run.run(nights.LOAD_ENDS + 30))[-1]
    assert 'The profile "observe" gives the guard no right to.' in page.body
    [command] = re.findall(r"throttle-guard (.*)", page.body)
    assert cli(run, command, answer="y").exit_code == 0
    assert run.owner.drift() == []


@pytest.mark.parametrize(
    ("tags", "config", "can_undo"),
    [
        ({}, {}, False),
        ({"throttle-guard": "observe"}, {}, True),  # any tag brings the rights of `tag_profiles`
        ({}, {"tables": {"ord*": "reversible", "orders": "observe"}}, True),
        ({}, {"tables": {"carts": "reversible"}}, False),
    ],
)
def test_whether_the_guard_can_undo_follows_from_the_rights_that_the_stack_grants(cli, tags, config, can_undo):
    run = paged(Night(nights.capped(3000) | {"tags": tags}, config=config))

    assert json.loads(cli(run, "approve orders --yes --json").stdout)["guard_can_undo"] is can_undo


def test_a_person_without_the_right_hears_why_it_failed(cli):
    run = refusing(paged(WATCHED), "UpdateTable", "AccessDeniedException", "You may not")
    answer = cli(run, "approve orders --yes")

    assert answer.exit_code == Exit.ATTENTION
    assert "You may not" in answer.stdout


def test_bursts_for_which_no_capacity_is_left_get_a_switch_that_the_guard_takes_back(cli):
    run = nights.NO_ROOM_FOR_BURSTS.simulation().run(12)

    assert "Switch the table to on-demand" in cli(run, "approve orders --yes").stdout
    throttled_by_then = run.run(20).result()["throttled_units"]
    assert (run.run(180).result()["throttled_units"], run.owner.drift()) == (throttled_by_then, [])


def test_a_hot_key_is_looked_for_at_no_price_and_without_another_page(cli):
    run = paged(nights.HOT_KEY)
    assert "To find the hot keys:" in pages(run)[0].body

    assert "$" not in cli(run, "approve orders --yes").stdout
    assert "hot-key" in cli(run.run(40), "diagnose orders").stdout.split("The most throttled keys:")[1]
    assert len(pages(run)) == 1
    assert run.run(nights.LOAD_ENDS + 40).owner.drift() == []


@pytest.mark.parametrize("night", [nights.TABLE_QUOTA, nights.ACCOUNT_QUOTA], ids=["table", "account"])
def test_a_quota_is_asked_for_once_and_no_money_is_granted(cli, night):
    run = paged(night)

    assert "cannot be taken back" in cli(run, "approve orders --yes").stdout
    assert [setting for setting, _ in by_the_person(run)] == ["write.quota"]
    assert not ledger_of(run).state("orders").extensions_usd
    _, an_hour_later = pages(run.run(75))
    assert "AWS has been asked for a higher quota" in an_hour_later.body
    assert "approve" not in an_hour_later.body


def test_where_the_guard_has_no_remedy_the_page_offers_no_approval_and_approve_says_why(cli):
    run = paged(nights.SUSPENDED)

    assert "approve" not in text(run)
    assert "Its latest minute was throttled. The guard has no remedy" in cli(run, "approve orders --yes").stdout


def test_each_of_many_small_spenders_can_be_kept_from_the_end_of_the_shared_budget(cli):
    run = Night(nights.capped(2200) | {"count": 3}, config={"daily_budget_usd": 3}).simulation()
    commands = re.findall(r"throttle-guard (approve .*)", next_page(run, "the budget for all tables ends").body)

    assert [json.loads(cli(run, f"{each} --yes --json").stdout)["approved"] for each in commands] == [True] * 3
    assert messages(run.run(nights.LOAD_ENDS), event="budget-ended") == []


def test_it_changes_nothing_where_no_guard_would_put_it_back(cli):
    run = paged(WATCHED)
    run.guard.is_running = False

    assert cli(run.run(40), "approve orders --yes").exit_code == Exit.NOT_FOUND
    assert by_the_person(run) == []


def test_every_printed_command_takes_a_name_that_starts_with_a_dash(cli):
    run = Night(nights.capped(6000, name="-orders"), nights.DAILY).simulation().run(55)
    shown = [
        cli(run, command).stdout for command in ("pause --yes -- -orders", "status", "diagnose -- -orders", "scan")
    ]
    shown += [cli(run, "extend --usd 1 --yes -- -orders").stdout, text(run)]

    commands = set(re.findall(r"throttle-guard ([^`\n]* -orders[^`\n]*)", "\n".join(shown)))
    assert {command.split()[0] for command in commands} >= {"approve", "diagnose", "restore", "resume"}
    for command in sorted(commands):
        assert cli(run, command, answer="n").exit_code != Exit.BAD_INPUT, command

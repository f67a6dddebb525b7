"""A page has 130 words and one of the guard's commands, whatever it is about. Other messages are summed up too."""

import json
import re

import pytest

from tests.scenarios import (
    capped,
    context_of,
    messages,
    on_demand,
    pages,
    provisioned,
    refusing,
    simulation,
    surge,
    text,
    with_topic,
)
from throttle_guard.controller import operator
from throttle_guard.ledger.documents import DigestEntry
from throttle_guard.notify.message import Message
from throttle_guard.notify.pages import Page, fitted

PAGER = {"notify": {"pager": True}}
INDEXES = [f"by-{number:02}" for number in range(20)]
SCALED = {"auto_scaling": {"min": 100, "max": 200}}
LOAD = {"traffic": surge(50, 600)}
LONG_REFUSAL = "AccessDeniedException", "The role is not authorized, by a policy that is named at length. " * 20


def with_indexes(table, **sides):
    return table | {"indexes": [{"name": name, **sides} for name in INDEXES]}


def scaled(profile="reversible"):
    return with_indexes(provisioned(profile=profile, **SCALED, **LOAD), write=SCALED)


def deleted():
    played = simulation(scaled(), config=PAGER).run(15)
    played.account.drop_table("orders")
    return played.run(20)


def peak_unmet():
    peak = {"table": "orders", "time": "02:00", "timezone": "UTC", "minutes": 60, "writes": 3000}
    table = with_indexes(on_demand(maximum=100), write={"maximum": 100})
    return simulation(table, config=PAGER | {"peaks": [peak]}).run(2)


def troubled(table, minutes, refused=None, since=0):
    played = simulation(table, config=PAGER).run(since)
    return refusing(played, refused, *LONG_REFUSAL).run(minutes)


HOT_READS = {"hot_key_share": 1, "traffic": surge(50, 5000)}
TROUBLES = {
    "reads of every index": lambda: troubled(with_indexes(on_demand(profile=None), read={"maximum": 100, **LOAD}), 9),
    "a hot key in every index": lambda: troubled(with_indexes(on_demand(), read=HOT_READS), 12),
    "writes under observe": lambda: troubled(scaled(profile=None), 12),
    "a refused raise": lambda: troubled(scaled(), 12, "RegisterScalableTarget"),
    "a refused restore": lambda: troubled(capped(), 120, "UpdateTable", since=20),
    "unreadable metrics": lambda: troubled(capped(), 20, "GetMetricData"),
    "an unreadable table": lambda: troubled(capped(), 10, "DescribeTable"),
    "a deletion": deleted,
    "a peak": peak_unmet,
}


@pytest.mark.parametrize("trouble", TROUBLES)
def test_a_page_and_its_alert_keep_to_130_words_and_one_of_the_guards_commands(trouble):
    played = TROUBLES[trouble]()
    bodies = [page.body for page in pages(played)]
    alerts = [json.loads(sent.body)["AlarmDescription"] for sent in played.guard.pager]

    assert bodies
    assert alerts
    for body in (*bodies, *alerts):
        assert len(body.split()) <= 130
        assert body.count("throttle-guard ") == 1
        assert body.startswith("orders: ")


def test_a_page_leads_with_what_fails_why_and_what_the_guard_did_and_has_one_price():
    [page] = pages(simulation(on_demand(maximum=1000, warm=20_000, traffic=surge(600, 9000))).run(20))

    assert page.body.splitlines()[:6] == [
        "orders: 40% of write attempts are throttled, since 00:05 UTC. It has reached its on-demand maximum of 5,444.",
        "The guard has raised the on-demand write maximum from your 1,000. "
        "The budget of $10.00 an hour (max_extra_usd_per_hour) stops the writes at 5,444 units a second.",
        "To serve this load, for at most $156.00 over 4 hours:",
        "    throttle-guard approve orders --region us-east-1",
        "Or, permanently and outside any budget:",
        "    aws dynamodb update-table --region us-east-1 --table-name orders --on-demand-throughput "
        """'{"MaxWriteRequestUnits":18000}'""",
    ]


def test_a_page_has_the_worst_loss_in_full_and_names_the_other():
    table = capped(profile=None) | {"read": {"maximum": 500, "traffic": surge(100, 1000)}}
    [page] = pages(simulation(table).run(9))

    assert page.body.startswith("orders: 75% of write attempts")
    assert "Also: reads need a person: 50% throttled (on-demand-maximum)." in page.body


def test_commands_that_do_not_fit_are_left_out_together_and_history_has_them():
    suspended = {"auto_scaling": {"min": 100, "max": 9000, "suspended": True}}
    played = simulation(with_indexes(provisioned(**suspended, **LOAD), write=suspended)).run(12)

    [page] = pages(played)
    assert "aws " not in page.body
    assert "throttle-guard history orders" in page.body
    assert max(len(notice.commands) for notice in operator.history(context_of(played), "orders")) == 1 + len(INDEXES)


@pytest.mark.parametrize(("lead", "kept"), [("A b. C d e f.", "A b."), ("A b c d e.", "A b c d...")])
def test_a_lead_that_is_too_long_is_cut_at_a_sentence_if_it_can_be_and_the_command_stays(lead, kept):
    message = Message(0, "1", "r", [DigestEntry(table="orders", notices=[])])
    page = Page(lead, "", ["throttle-guard approve orders"])

    assert fitted(message, page, most_words=9) == f"{kept}\n    throttle-guard approve orders --region r"


def test_a_warning_that_has_waited_is_priced_when_it_is_sent():
    table = on_demand(maximum=50, traffic=[[0, 10], [5, 10], [5, 2000], [12, 2000], [12, 10]])
    played = simulation(table).run(2)
    operator.mute(context_of(played), "orders", 40 * 60)

    assert "A remedy for the writes is blocked" in text(played.run(45))
    assert "approve" not in text(played)


def test_chat_marks_a_page_and_keeps_it_out_of_the_thread():
    played = simulation(on_demand(maximum=50, traffic=surge(10, 2000)))
    chat = with_topic(played, "chat")
    played.run(20)

    first, page = chat()
    assert [each["content"]["title"].startswith("[PAGE] orders: ") for each in (first, page)] == [False, True]
    assert ["threadId" in each["metadata"] for each in (first, page)] == [True, False]


def test_an_alerts_description_starts_with_its_headline():
    [sent] = simulation(capped(profile=None), config=PAGER).run(9).guard.pager

    assert json.loads(sent.body)["AlarmDescription"].splitlines()[0] == f"{sent.subject.removeprefix('ALARM: ')}."


def test_the_same_news_of_many_indexes_is_told_once():
    played = simulation(scaled()).run(20)

    assert max(len(sent.body.split()) for sent in messages(played)) <= 250
    assert re.search(r"Raised the auto scaling .*\(And \d\d more like it", text(played))
    assert "Each in full: throttle-guard history orders" in text(played)


def test_a_cost_of_under_a_cent_and_a_single_unit_are_worded_as_such():
    played = simulation(provisioned(capacity=1, traffic=surge(0.5, 3)), aws={"burst_credit_seconds": 0}).run(60)

    assert played.changes
    assert not re.search(r"\$0\.00 an hour|\b1 units", text(played))

"""A pager gets one trigger for each thing that needs a person, and a resolve when that thing ends."""

import json
from dataclasses import replace
from datetime import UTC, datetime
from itertools import count

import pytest

from tests.custom_resources import destroy
from tests.pagers import alerts, endpoint, pager_of, short
from tests.scenarios import (
    capped,
    ledger_of,
    messages,
    minutes_of,
    on_demand,
    pages,
    provisioned,
    refusing,
    simulation,
    surge,
    with_topic,
)
from throttle_guard import names
from throttle_guard.core.conditions import alerts as rules
from throttle_guard.core.config import Config
from throttle_guard.core.model import events
from throttle_guard.core.model.state import Severity
from throttle_guard_sim.cloud.account import ACCOUNT
from throttle_guard_sim.deployment import PAGER_TOPIC, SIGNAL, running
from throttle_guard_sim.scenario import REGION, OwnerChange

WRITES = "orders/throttled/write"
DENIED = "AccessDeniedException", "not authorized"
WITH_PAGER = {**SIGNAL.environment, names.TOPIC_VARIABLES[names.PAGER]: PAGER_TOPIC}


def paged(*tables, profile=None, notify=None, **config):
    """`profile` has the keys of a profile named "mine"."""
    config |= {"notify": {"pager": True, **(notify or {})}, "profiles": {"mine": profile or {}}}
    return simulation(*tables, config=config)


def story(played):
    return [(state, name) for _, state, name in alerts(played)]


def once(name):
    return [("ALARM", name), ("OK", name)]


def set_value(played, setting, to):
    played.owner.make(OwnerChange(minute=0, table="orders", setting=setting, to=to))


def redeploy(played, **changed):
    played.guard.redeploy(Config.model_validate(played.scenario.config.model_dump(exclude_unset=True) | changed))


def scaled(end=25):
    return provisioned(auto_scaling={"min": 100, "max": 200}, traffic=surge(50, 600, end=end))


# What opens and ends each alert


def test_throttling_is_one_alert_however_often_it_pages_and_ends_ten_minutes_after_the_loss():
    played = paged(capped(profile=None, end=80)).run(130)

    triggers = [(minute, "ALARM", WRITES) for minute in minutes_of(pages(played))]  # in case SNS gave up on the first
    assert len(triggers) == 2
    assert alerts(played) == [*triggers, (pytest.approx(80 + 10 + 3, abs=1), "OK", WRITES)]
    assert len(pager_of(played).opened) == 1
    assert ledger_of(played).state("orders").alerts == []


def test_throttling_that_the_guard_ends_opens_no_alert():
    played = paged(capped()).run(40)

    assert messages(played, event="throttled")
    assert alerts(played) == []


def test_a_later_outage_is_an_alert_with_another_name():
    traffic = surge(100, 1000, 5, 12) + surge(100, 4000, 40, 50)[1:]
    pager = pager_of(paged(on_demand(profile=None, maximum=500, traffic=traffic)).run(70))

    assert [*map(short, {*pager.opened})] == [WRITES, WRITES]
    assert pager.resolved == pager.opened


def test_unreadable_metrics_do_not_pass_for_a_recovery():
    played = paged(capped(profile=None, end=15)).run(10)
    refusing(played, "GetMetricData", *DENIED, until=50)

    assert [state for state, _ in story(played.run(50))] == ["ALARM", "ALARM"]
    assert {*map(short, pager_of(played.run(75)).resolved)} == {WRITES, "orders/metrics-unreadable"}


def test_a_budget_alerts_as_it_nears_its_end_and_then_for_as_long_as_the_loss_lasts():
    played = paged(capped(profile="mine", end=170), profile={"extends": "reversible", "max_extra_usd_per_day": 6})
    ending, ended = "orders/budget-ending", "orders/budget-ended/daily"

    assert story(played.run(170)) == [("ALARM", ending), ("ALARM", ended), ("OK", ending), ("ALARM", ended)]
    assert messages(played, event="refused", severity="page")  # the loss paged again, within the budget's alert
    assert story(played.run(190))[4:] == [("OK", ended)]


def test_a_held_raise_alerts_until_it_has_gone_back():
    profile = {"extends": "reversible", "max_extra_usd_per_day": 6, "when_budget_ends": "hold"}
    played = paged(capped(profile="mine", end=130), profile=profile).run(240)

    assert story(played) == once("orders/budget-ended/daily")
    assert alerts(played)[1][0] >= played.changes[-1].second / 60 + 10 > 130


def test_the_shared_budget_alerts_once_before_its_end_and_once_at_it():
    played = paged(capped("orders", end=100), capped("users", end=100), daily_budget_usd=10).run(130)
    pager = pager_of(played)

    assert [*map(short, pager.opened)].count("budget-ending") == 1
    assert sum("budget-ended/shared" in name for name in pager.opened) == 1
    assert pager.open == {}


def test_a_denied_call_alerts_until_it_is_accepted():
    played = refusing(paged(capped(end=70)), "UpdateTable", *DENIED, until=40).run(70)

    assert story(played) == once("orders/failed/raise/maximum/write")
    assert alerts(played)[1][0] > 50


def test_an_unreadable_table_alerts_until_it_can_be_read_and_again_on_the_same_day():
    played = paged(capped(end=200)).run(12)
    refusing(played, "DescribeTable", *DENIED, until=40).run(70)
    refusing(played, "DescribeTable", *DENIED, until=90).run(120)

    assert story(played) == 2 * once("orders/table-unreadable")
    assert alerts(played)[1][0] >= 50


def test_a_deploy_that_lowers_a_raise_alerts_until_the_loss_ends():
    played = paged(capped(end=50)).run(15)
    set_value(played, "write.maximum", 500)

    assert story(played.run(70)) == once(WRITES)
    assert alerts(played)[1][0] > 60


def test_a_value_that_cannot_go_back_alerts_until_a_person_has_seen_to_it():
    played = paged(scaled(end=15)).run(14)
    set_value(played, "write.min", 300)
    assert story(played.run(150))[-1] == ("ALARM", "orders/left/left-above-minimum")

    set_value(played, "write.min", 100)
    assert pager_of(played.run(240)).open == {}


def test_the_scaling_target_of_a_deleted_table_alerts_until_it_is_deregistered():
    played = paged(scaled()).run(14)
    played.account.drop_table("orders")
    assert story(played.run(60)) == [("ALARM", "orders/left-by-deletion")]

    played.region.scaling.targets.clear()
    assert story(played.run(90)) == once("orders/left-by-deletion")
    assert ledger_of(played.run(100)).state("orders").alerts == []


def test_the_alert_of_a_throttled_table_ends_with_the_table():
    played = paged(capped(profile=None, end=90)).run(12)
    played.account.drop_table("orders")

    assert story(played.run(40)) == once(WRITES)


def test_an_unmet_peak_alerts_until_it_can_be_met():
    idle = on_demand(profile=None, maximum=500, traffic=[[0, 10]])
    start = datetime.fromtimestamp(simulation(idle).now() + 5 * 3600, UTC)
    peak = {"table": "orders", "time": f"{start:%H:%M}", "timezone": "UTC", "minutes": 30, "writes": 2000}
    played = paged(idle, peaks=[peak]).run(40)
    [(state, name)] = story(played)
    set_value(played, "write.maximum", 4000)

    assert (state, name.rpartition("/")[0]) == ("ALARM", "orders/peak-unmet")
    assert story(played.run(70)) == once(name)


def test_an_alarms_fault_alerts_until_it_clears_and_again_on_the_same_day():
    played, alarm = paged(capped(profile="off")), "throttle-guard-index-reads"
    for start in (0, 40):
        played.region.alarms.evaluation_states[alarm] = "EVALUATION_FAILURE"
        played.run(start + 20).region.alarms.evaluation_states.clear()
        played.run(start + 40)

    assert story(played) == 2 * once(f"alarm-fault/{alarm}")


def test_removal_resolves_every_alert_and_opens_one_that_the_next_guard_resolves(monkeypatch):
    played = paged(capped(profile=None, end=90)).run(12)
    destroy(played, monkeypatch, WITH_PAGER)
    [removal] = pager_of(played).open.values()
    resolved = {json.loads(sent.body)["AlarmName"] for sent in played.guard.pager if sent.subject.startswith("OK")}

    assert short(removal["AlarmName"]) == "removed"
    assert "orders: writes" in removal["AlarmDescription"]
    assert {f"{alarm}-{ACCOUNT}-{REGION}" for alarm in names.HEALTH_ALARMS} < resolved

    played.guard.is_running = True
    assert [short(name) for _, name in pager_of(played.run(45)).open] == [WRITES]


def test_a_removal_that_leaves_nothing_opens_no_alert(monkeypatch):
    played = paged(capped()).run(2)
    destroy(played, monkeypatch, WITH_PAGER)

    assert messages(played, event="removed")
    assert pager_of(played).opened == []


def test_every_event_that_can_page_has_an_alert():
    kinds = {kind for kind in vars(events).values() if isinstance(kind, type) and issubclass(kind, events.Event)}
    never = {kind for kind in kinds if isinstance(kind.severity, Severity) and kind.severity != Severity.PAGE}
    never |= {kind for kind in kinds if "severity" not in vars(kind)} | {
        events.Event,
        events.ChangeMade,
        events.Instruction,
    }

    assert kinds - never == {*rules.KINDS}


# Delivery


def test_a_storm_reaches_an_http_endpoint_as_one_alert_for_each_table_even_if_all_comes_twice():
    tables = [f"table-{number}" for number in range(7)] + ["x" * 254 + letter for letter in "ab"]
    played = paged(*(capped(name, profile=None, end=10) for name in tables), notify={"label": "prod"}).run(26)
    with endpoint() as (pager, deliver):
        for sent in played.guard.pager:
            deliver(sent)
            deliver(sent)
        deliver(replace(sent, subject=f"[PAGE] {sent.subject}"))

    assert messages(played, event="digest")
    assert len(played.guard.pager) == 2 * len(tables) == 2 * len({*pager.opened})
    assert sorted(pager.resolved) == sorted(pager.opened)
    assert [subject[:6] for subject in pager.dropped] == ["[PAGE]"]


def test_a_trigger_has_the_form_of_an_alarm_and_its_resolve_the_same_key_and_attributes():
    trigger, resolve = paged(capped(profile="mine", end=10), notify={"label": "prod"}).run(26).guard.pager
    opening, closing = json.loads(trigger.body), json.loads(resolve.body)

    assert trigger.subject.startswith("ALARM: [prod] orders: writes")
    assert opening["AlarmName"].startswith(f"throttle-guard/{ACCOUNT}/{REGION}/{WRITES}/")
    assert opening["AlarmArn"] == f"arn:aws:cloudwatch:{REGION}:{ACCOUNT}:alarm:{opening['AlarmName']}"
    assert (opening["Region"], opening["OldStateValue"]) == ("US East (N. Virginia)", "OK")
    assert "aws dynamodb update-table" in opening["AlarmDescription"]
    assert (closing["AlarmArn"], closing["OldStateValue"]) == (opening["AlarmArn"], "ALARM")
    assert trigger.attributes == resolve.attributes == {"table": "orders", "profile": "mine"}


def test_a_trigger_that_sns_takes_only_after_the_loss_is_still_sent_ten_minutes_before_its_resolve():
    played = refusing(paged(capped(profile=None, end=10)), "Publish", "KMSAccessDenied", "no", until=40).run(60)
    (triggered, *_), (resolved, *_) = alerts(played)

    assert story(played) == once(WRITES)
    assert 40 <= triggered <= resolved - 10


@pytest.mark.parametrize("is_taken", [False, True])
@pytest.mark.parametrize("fatal", [0, 1])
@pytest.mark.parametrize("table", [capped(profile=None, end=10), capped(profile="off")], ids=["table", "guard"])
def test_a_function_that_dies_while_publishing_loses_nothing(table, fatal, is_taken):
    played, places = paged(table), count()

    def intercept(answer, call):
        if call.request.get("TopicArn") != PAGER_TOPIC or next(places) != fatal:
            return answer(call)
        if is_taken:
            answer(call)
        raise running.get().kill()

    played.region.wire.interceptors.append(intercept)
    if table["tags"]:
        played.region.alarms.evaluation_states["throttle-guard-index-reads"] = "EVALUATION_FAILURE"
    played.run(10).region.alarms.evaluation_states.clear()
    pager = pager_of(played.run(30))

    assert len(played.guard.pager) == 2 + is_taken
    assert len(pager.opened) == 1
    assert pager.resolved == pager.opened


def test_a_pager_changes_no_message_and_alerts_are_forgotten_with_it():
    with_pager, without = paged(capped(profile=None)).run(15), simulation(capped(profile=None)).run(15)

    assert with_pager.result()["notifications"] == without.result()["notifications"]
    assert (len(with_pager.result()["pager"]), "pager" in without.result()) == (1, False)
    redeploy(with_pager, notify={})
    assert ledger_of(with_pager.run(30)).state("orders").alerts == []


# Profiles and labels


def test_with_page_off_what_would_page_is_a_warning():
    played = paged(capped(profile="mine", end=60), profile={"page": False}).run(20)
    refusing(played, "DescribeTable", *DENIED).run(40)
    history = {notice.event: notice.severity for notice in ledger_of(played).history("orders")}

    assert (history["refused"], history["failed"]) == ("warning", "warning")
    assert (pages(played), alerts(played)) == ([], [])


@pytest.mark.parametrize(
    ("percent", "units", "end", "paged_at"),
    [
        (0.1, 503, 7, []),  # 0.6% for two minutes is a blip
        (0.1, 503, 30, [10]),  # and pages in its third
        (0.8, 503, 30, []),
        (0.1, 520, 7, [8]),  # 4% is no blip
        (5, 520, 30, []),
    ],
)
def test_a_slight_loss_pages_by_the_profile_once_it_is_no_blip(percent, units, end, paged_at):
    table = on_demand(profile="mine", maximum=500, traffic=surge(100, units, end=end))
    config = {"notify": {"pager": True}, "profiles": {"mine": {"page_at_percent": percent}}}
    played = simulation(table, config=config, aws={"burst_credit_seconds": 0}).run(45)

    assert minutes_of(pages(played)) == paged_at
    assert story(played) == (once(WRITES) if paged_at else [])


def test_messages_carry_the_label_and_the_profile():
    label = "a-label-of-24-characters"
    played = paged(capped("x" * 255, profile="mine"), notify={"label": label})
    bodies = with_topic(played, "json")
    text, machine = pages(played.run(10))

    assert text.subject.startswith(f"[PAGE] [{label}] xxx")
    assert "writes" in text.subject
    assert text.attributes["profile"] == machine.attributes["profile"] == "mine"
    assert [(body["label"], body["profile"]) for body in bodies()] == [(label, "mine")]

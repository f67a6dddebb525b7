"""What each event is called, whether it pages, and when it is a repeat."""

from dataclasses import replace

import pytest

from tests.core import builders as build
from tests.core.builders import INDEX_WRITES, NOW, READS, WRITES
from throttle_guard.core.conditions.alerts import paged_sides
from throttle_guard.core.config import Peak
from throttle_guard.core.durations import DAY, HOUR
from throttle_guard.core.model import events
from throttle_guard.core.model.change import Cause, Failure, Fault, Motive
from throttle_guard.core.model.events import EventName
from throttle_guard.core.model.plan import Blocker, Budget, Obstacle
from throttle_guard.core.model.state import Severity, TableState
from throttle_guard.core.model.table import MODE, Mode, SettingKind
from throttle_guard.notify import urgency

WEEK = 7 * DAY
CAPACITY, MINIMUM = WRITES.setting(SettingKind.CAPACITY), WRITES.setting(SettingKind.SCALING_MIN)
RAISE, RESTORE = build.change(CAPACITY, 100, 300), build.change(CAPACITY, 300, 100, Motive.QUIET)
QUOTA_REQUEST = build.change(WRITES.setting(SettingKind.TABLE_QUOTA), 40_000, 60_000)
INCIDENT, OTHER_INCIDENT = build.incident(WRITES), build.incident(READS)
DENIED = Failure(Fault.DENIED, "Not authorized")
PEAK = Peak(table="orders", time="09:00", timezone="UTC", minutes=90, writes=6000)

FAILED = events.ChangeFailed((RAISE,), DENIED, needs_person=True)
NEEDS_PERSON = events.NeedsPerson(INCIDENT, (), (), is_stuck=False)
PEAK_UNMET = events.PeakUnmet(
    PEAK, NOW + HOUR, (Blocker(Obstacle.PEAK_OVER_QUOTA),), is_soon=True, seconds_to_end=2 * HOUR
)
BUDGET_ENDED = events.BudgetEnded(Budget.DAILY, (READS, WRITES))
LOWERED = events.PersonLowered(CAPACITY, 300, 100, (WRITES,))
LEFT_GLOBAL = events.NotRestored(Blocker(Obstacle.TABLE_IS_GLOBAL, would=(RESTORE,)))
LEFT_ON_DEMAND = events.NotRestored(Blocker(Obstacle.TABLE_IS_ON_DEMAND, would=(RESTORE,)))


def kind_of(value):
    return type(value).__name__ if isinstance(value, events.Event) else None


@pytest.mark.parametrize(
    ("change", "name"),
    [
        (RAISE, EventName.RAISED),
        (RESTORE, EventName.RESTORED),
        (build.change(CAPACITY, 300, 200, Motive.TRIM), EventName.TRIMMED),
        (build.change(MODE, Mode.PROVISIONED, Mode.ON_DEMAND), EventName.SWITCHED),
        (build.change(MODE, Mode.ON_DEMAND, Mode.PROVISIONED, Motive.QUIET), EventName.RESTORED),
        (QUOTA_REQUEST, EventName.QUOTA_REQUESTED),
        (build.change(WRITES.setting(SettingKind.ACCOUNT_QUOTA), 80_000, 120_000), EventName.QUOTA_REQUESTED),
    ],
)
def test_a_call_is_named_for_its_first_change_and_never_pages(change, name):
    event = events.ChangeMade((change, RAISE))

    assert (event.name, event.severity) == (name, Severity.INFO)


@pytest.mark.parametrize(
    ("event", "name", "severity"),
    [
        (events.IncidentOpened(INCIDENT), "throttled", "warning"),
        (events.Recovered(INCIDENT), "recovered", "info"),
        (NEEDS_PERSON, "refused", "page"),
        (replace(NEEDS_PERSON, is_stuck=True), "stuck", "page"),
        (events.Blocked(Blocker(Obstacle.PAUSED), INCIDENT), "refused", "warning"),
        (FAILED, "failed", "page"),
        (replace(FAILED, needs_person=False), "failed", "warning"),
        (LEFT_GLOBAL, "left", "page"),
        (LEFT_ON_DEMAND, "left", "warning"),
        (events.PersonChanged(CAPACITY, 300, 400), "overridden", "info"),
        (LOWERED, "lowered", "page"),
        (events.DeletedWhileRaised(CAPACITY, 300, 100), "gone", "info"),
        (events.DeletedWhileRaised(MINIMUM, 300, 100, has_target=True), "left", "page"),
        (events.BudgetEnding(NOW), "budget-ending", "page"),
        (BUDGET_ENDED, "budget-ended", "page"),
        (events.RaiseKeptByPause(is_over_budget=True), "left", "page"),
        (events.RaiseKeptByPause(is_over_budget=False), "left", "warning"),
        (PEAK_UNMET, "peak-unmet", "page"),
        (replace(PEAK_UNMET, is_soon=False), "peak-unmet", "warning"),
        (replace(PEAK_UNMET, blockers=(Blocker(Obstacle.NO_SUCH_TABLE),)), "peak-unmet", "warning"),
        (events.AlarmFault("writes", "INSUFFICIENT_DATA", is_only_partial_data=False), "alarm-fault", "page"),
        (events.AlarmFault("writes", "OK", is_only_partial_data=True), "alarm-fault", "warning"),
        (events.GuardRemoved((), is_list_complete=True), "removed", "warning"),
        (events.GuardRemoved((), is_list_complete=False), "removed", "page"),
        (events.GuardRemoved((TableState(table="orders"),), is_list_complete=True), "removed", "page"),
    ],
    ids=kind_of,
)
def test_an_event_has_the_documented_name_and_pages_only_if_a_person_has_to_act(event, name, severity):
    assert (event.name, event.severity) == (name, severity)


@pytest.mark.parametrize("event", [BUDGET_ENDED, LEFT_GLOBAL, FAILED, events.MetricsUnreadable()], ids=kind_of)
def test_a_mute_hides_neither_an_ended_budget_nor_a_value_left_behind_nor_a_failure(event):
    assert urgency.pages_through_a_mute(event)
    assert not urgency.waits_out_a_mute(event)


@pytest.mark.parametrize(
    ("event", "waits"),
    [(NEEDS_PERSON, False), (LOWERED, False), (PEAK_UNMET, True), (events.BudgetEnding(NOW), True)],
    ids=kind_of,
)
def test_a_mute_stops_other_pages_and_those_about_the_future_wait_for_its_end(event, waits):
    assert not urgency.pages_through_a_mute(event)
    assert urgency.waits_out_a_mute(event) is waits


@pytest.mark.parametrize(
    ("event", "sides"),
    [
        (NEEDS_PERSON, (WRITES,)),
        (replace(FAILED, unhelped=build.incident(INDEX_WRITES)), (INDEX_WRITES,)),
        (FAILED, ()),
        (LOWERED, (WRITES,)),
        (BUDGET_ENDED, (READS, WRITES)),
        (replace(BUDGET_ENDED, holds=True), ()),
        (events.IncidentOpened(INCIDENT), ()),
    ],
    ids=kind_of,
)
def test_a_page_that_explains_throttling_stands_in_for_that_sides_own_page(event, sides):
    assert paged_sides(event) == sides


def test_every_change_is_told_however_often_it_is_made():
    event = events.ChangeMade((RAISE,))

    assert (event.condition, event.silences) == (None, None)


@pytest.mark.parametrize(
    ("event", "seconds"),
    [
        (events.CauseChanged(INCIDENT), DAY),
        (FAILED, DAY),
        (events.QuotaRequestOpen(QUOTA_REQUEST), DAY),
        (events.Blocked(Blocker(Obstacle.PAUSED), INCIDENT), DAY),
        (events.Blocked(Blocker(Obstacle.PAUSED), None), DAY),
        (events.HotKeysFound(INCIDENT, (0.9,)), DAY),
        (LEFT_GLOBAL, DAY),
        (LEFT_ON_DEMAND, WEEK),
        (PEAK_UNMET, WEEK),
        (replace(PEAK_UNMET, seconds_to_end=30 * DAY), 30 * DAY),
    ],
    ids=kind_of,
)
def test_the_same_news_is_not_repeated_for_a_day_or_for_longer_if_it_costs_nothing(event, seconds):
    assert event.condition.repeat_seconds == seconds


def test_news_that_differs_in_what_matters_is_never_taken_for_a_repeat():
    news = [
        events.CauseChanged(INCIDENT),
        events.CauseChanged(OTHER_INCIDENT),
        events.CauseChanged(build.incident(WRITES, Cause.HOT_KEY)),
        FAILED,
        replace(FAILED, call=(RESTORE,)),
        replace(FAILED, needs_person=False),
        replace(FAILED, failure=Failure(Fault.REFUSED, DENIED.message)),
        events.QuotaRequestOpen(QUOTA_REQUEST),
        events.QuotaRequestOpen(build.change(READS.setting(SettingKind.TABLE_QUOTA), 40_000, 60_000)),
        events.Blocked(Blocker(Obstacle.PAUSED), INCIDENT),
        events.Blocked(Blocker(Obstacle.PAUSED), OTHER_INCIDENT),
        events.Blocked(Blocker(Obstacle.PAUSED), None),
        events.Blocked(Blocker(Obstacle.GLOBAL_TABLE), INCIDENT),
        events.Blocked(Blocker(Obstacle.GLOBAL_TABLE), None),
        LEFT_GLOBAL,
        LEFT_ON_DEMAND,
        events.NotRestored(Blocker(Obstacle.TABLE_IS_GLOBAL, would=(build.change(CAPACITY, 900, 100, Motive.QUIET),))),
        PEAK_UNMET,
        replace(PEAK_UNMET, is_soon=False),
        replace(PEAK_UNMET, peak=PEAK.model_copy(update={"writes": 9000})),
        events.HotKeysFound(INCIDENT, (0.9,)),
        events.HotKeysFound(OTHER_INCIDENT, (0.9,)),
    ]

    assert len({event.condition.key for event in news}) == len(news)


@pytest.mark.parametrize(
    ("event", "again"),
    [
        (FAILED, replace(FAILED, call=(build.change(CAPACITY, 100, 900),), failure=Failure(Fault.DENIED, "No"))),
        (events.CauseChanged(INCIDENT), events.CauseChanged(build.incident(WRITES, demand_units=9000))),
        (events.HotKeysFound(INCIDENT, (0.9,)), events.HotKeysFound(INCIDENT, (0.5, 0.4))),
        (PEAK_UNMET, replace(PEAK_UNMET, start=PEAK_UNMET.start + DAY)),
    ],
    ids=kind_of,
)
def test_new_figures_alone_do_not_make_news(event, again):
    assert event.condition.key == again.condition.key


def test_a_refusal_during_an_incident_is_not_told_again_once_the_incident_is_over():
    assert (
        events.Blocked(Blocker(Obstacle.PAUSED), INCIDENT).silences
        == events.Blocked(Blocker(Obstacle.PAUSED), None).condition
    )


def test_an_ended_budget_makes_the_reminder_of_a_paused_raise_needless():
    assert BUDGET_ENDED.silences == events.RaiseKeptByPause(is_over_budget=True).condition


def test_the_quiet_time_of_a_failure_can_be_found_from_its_retry_key():
    """That is how a person's command makes the guard tell of the failure again."""
    still_open = events.QuotaRequestOpen(QUOTA_REQUEST)

    assert FAILED.condition == events.change_failed(RAISE.retry_key, Fault.DENIED, Severity.PAGE)
    assert still_open.condition == events.change_failed(QUOTA_REQUEST.retry_key, Fault.ALREADY_REQUESTED, Severity.PAGE)

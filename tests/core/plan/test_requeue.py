"""When the timer looks at a table again, and what the agenda says of it meanwhile."""

import pytest

from tests.core import builders as build
from tests.core.builders import INDEX_WRITES, NOW, READS, WRITES
from tests.core.observe.builders import WRITE_MAXIMUM, capped, config_with, peak_at, sent, with_history
from throttle_guard.core import tuning
from throttle_guard.core.config import FULL, OFF, REVERSIBLE
from throttle_guard.core.cost import metering
from throttle_guard.core.cost.budgets import Budgets
from throttle_guard.core.durations import DAY, HOUR, MINUTE
from throttle_guard.core.model.change import Motive, SwitchIntent
from throttle_guard.core.model.history import LastPage
from throttle_guard.core.model.plan import Blocker, Obstacle, Plan
from throttle_guard.core.model.state import GivenBack
from throttle_guard.core.model.table import Table
from throttle_guard.core.plan import planner
from throttle_guard.core.plan.requeue import agenda_entry, backoff_seconds, thresholds

OWNERS, RAISED = 500, 1000
TABLE, DELETED = capped(RAISED), Table("orders")
RAISE = build.change(WRITE_MAXIMUM, RAISED, 2 * RAISED)
RESTORE = build.change(WRITE_MAXIMUM, RAISED, OWNERS, Motive.BUDGET)
REGULAR_VISIT_AT = NOW + tuning.REGULAR_VISIT_SECONDS


def entry(state=None, plan=None, table=TABLE, message_due_at=None, **fields):
    snapshot = build.snapshot(table, **{"profile": REVERSIBLE} | fields)
    return agenda_entry(snapshot, state or build.state(table), plan or Plan(), message_due_at)


def due_at(*arguments, **fields):
    found = entry(*arguments, **fields)
    return found.due_at if found else None


def due_at_after_planning(state, **fields):
    return due_at(state, planner.plan(build.snapshot(TABLE, profile=REVERSIBLE, **fields), state), **fields)


def raised(at=NOW - HOUR, **fields):
    return build.state(TABLE, overrides=[build.override(WRITE_MAXIMUM, OWNERS, RAISED, at=at)], **fields)


@pytest.mark.parametrize(
    ("idle_seconds", "expected"), [(0, MINUTE), (HOUR, tuning.BACKOFF_SHARE * HOUR), (7 * DAY, 2 * HOUR)]
)
def test_the_wait_grows_with_the_calm_from_a_minute_up_to_a_limit(idle_seconds, expected):
    assert backoff_seconds(idle_seconds, longest_seconds=2 * HOUR) == expected


def test_a_calm_table_leaves_the_agenda():
    assert entry(minutes={WRITES: [OWNERS]}) is None


def test_a_message_that_is_waiting_brings_a_visit():
    assert due_at(message_due_at=NOW + 5 * MINUTE) == NOW + 5 * MINUTE


@pytest.mark.parametrize(("table", "expected"), [(TABLE, NOW + DAY), (DELETED, None)])
def test_a_paused_table_is_visited_daily_for_as_long_as_it_exists(table, expected):
    assert due_at(build.state(table, paused=True), table=table) == expected


def test_the_entry_sums_up_the_table_for_the_timer():
    table = build.on_demand({WRITES: {"maximum": RAISED}, INDEX_WRITES: {}})
    rates = {WRITES: 100, INDEX_WRITES: 200, READS: 0}
    incidents = [build.incident(side, throttles_per_minute=rate) for side, rate in rates.items()]
    state = build.state(table, incidents=incidents, overrides=raised().overrides)
    snapshot = build.snapshot(table, profile=REVERSIBLE)

    found = agenda_entry(snapshot, state, Plan(), None, is_waiting=True)

    assert (found.table, found.incidents, found.outstanding, found.waiting) == ("orders", len(rates), 1, True)
    assert (found.throttled, found.throttles_per_minute) == ([WRITES, INDEX_WRITES], sum(rates.values()))
    assert found.exposure == Budgets(snapshot, state).exposure
    assert found.thresholds == []


# The plan


def test_a_change_that_is_still_to_be_made_is_due_at_once():
    found = entry(plan=Plan([RAISE]))

    assert (found.due_at, found.waiting, found.budget_ends_at) == (NOW, False, None)


@pytest.mark.parametrize(("retry_at", "expected"), [(NOW + HOUR, NOW + HOUR), (NOW - HOUR, NOW)])
def test_a_change_that_aws_turned_down_waits_for_its_retry(retry_at, expected):
    assert due_at(build.state(TABLE, retry_at={RAISE.retry_key: retry_at}), Plan([RAISE])) == expected


@pytest.mark.parametrize(
    ("blocker", "expected"),
    [(Blocker(Obstacle.SWITCH_TOO_SOON, retry_at=NOW + HOUR), NOW + HOUR), (Blocker(Obstacle.PAUSED), None)],
)
def test_a_blocker_brings_a_visit_only_if_time_will_lift_it(blocker, expected):
    assert due_at(plan=Plan(blockers=[blocker])) == expected


@pytest.mark.parametrize(
    "under_way",
    [
        {"overrides": [sent(RAISE)]},
        {"switch_intent": SwitchIntent(at=NOW, motive=Motive.THROTTLE, reason="", side=WRITES)},
    ],
    ids=["a change", "a switch"],
)
def test_what_is_under_way_is_followed_at_every_run_of_the_timer(under_way):
    assert due_at(build.state(TABLE, **under_way)) == NOW


# Throttling


@pytest.mark.parametrize(("calm_seconds", "wait_seconds"), [(HOUR, tuning.BACKOFF_SHARE * HOUR), (7 * DAY, HOUR)])
def test_an_incident_with_no_news_is_visited_ever_more_rarely_but_at_least_hourly(calm_seconds, wait_seconds):
    state = build.state(TABLE, incidents=[build.incident()], eventful_at=NOW - calm_seconds)

    assert due_at(state) == NOW + wait_seconds


def test_a_repeat_of_a_page_is_not_made_late_by_that_backoff():
    page = LastPage(at=NOW - HOUR, owners_limits=[], demand_units=0, repeat_seconds=HOUR, lost_seconds=HOUR - MINUTE)

    assert due_at(with_history(build.state(TABLE, incidents=[build.incident()]), last_page=page)) == NOW + MINUTE


@pytest.mark.parametrize(
    ("quiet_minutes", "expected"), [(tuning.PATTERN_MINUTES - 1, NOW + MINUTE), (tuning.PATTERN_MINUTES, None)]
)
def test_a_blip_is_watched_for_a_while_in_case_it_turns_into_more(quiet_minutes, expected):
    assert due_at(minutes={READS: [{"throttles": 1}, *[0] * quiet_minutes]}) == expected


def test_an_alarm_that_the_metrics_do_not_show_yet_is_followed_up_in_a_minute():
    found = entry(alarmed=frozenset({READS}))

    assert (found.due_at, found.throttled) == (NOW + MINUTE, [READS])


@pytest.mark.parametrize(("alarmed", "expected"), [({WRITES}, NOW + HOUR), (set(), None)])
def test_a_table_whose_profile_is_off_is_looked_at_hourly_while_it_is_in_alarm(alarmed, expected):
    assert due_at(profile=OFF, usage=None, alarmed=frozenset(alarmed)) == expected


# Raises


@pytest.mark.parametrize(
    ("calm_seconds", "expected"), [(HOUR, NOW + tuning.BACKOFF_SHARE * HOUR), (DAY, REGULAR_VISIT_AT)]
)
@pytest.mark.parametrize("metrics", [{}, {"usage": None}], ids=["readable", "unreadable"])
def test_a_raise_is_visited_ever_more_rarely_but_routinely(calm_seconds, expected, metrics):
    assert due_at(raised(eventful_at=NOW - calm_seconds), **metrics) == expected


def test_a_raise_is_visited_when_it_is_due_to_go_back():
    assert due_at_after_planning(raised(at=NOW - tuning.USUAL_WAIT_SECONDS + MINUTE)) == NOW + MINUTE


def test_a_table_is_looked_at_hourly_while_a_figure_that_was_given_back_could_come_back():
    figure = GivenBack(setting=WRITE_MAXIMUM, value=2 * RAISED, owners_value=RAISED, at=NOW)

    assert due_at(build.state(TABLE, given_back=[figure])) == NOW + HOUR


def test_a_muted_raise_is_visited_when_the_mute_ends_for_a_warning_that_was_put_off():
    assert due_at(raised(muted_until=NOW + MINUTE)) == NOW + MINUTE
    assert entry(build.state(TABLE, muted_until=NOW + MINUTE)) is None


def test_a_table_stays_on_the_agenda_until_its_spend_stops_counting_against_the_shared_budget():
    assert due_at(build.state(TABLE, spend_usd={NOW - HOUR: 1, NOW: 1})) == metering.expires_at(NOW - HOUR)


def test_a_raise_is_visited_a_minute_before_full_use_could_end_its_budget():
    budgets = Budgets(build.snapshot(TABLE, profile=REVERSIBLE), raised())
    ten_minutes_usd = budgets.exposure.usd_per_hour * 10 * MINUTE / HOUR

    found = entry(raised(spend_usd={NOW: budgets.daily_left_usd - ten_minutes_usd}))

    assert found.budget_ends_at - NOW == pytest.approx(10 * MINUTE)
    assert found.due_at == found.budget_ends_at - MINUTE


@pytest.mark.parametrize(("changes", "expected"), [([RESTORE], NOW - MINUTE), ([], None)])
def test_a_restore_that_an_ended_budget_is_waiting_for_goes_first_in_line(changes, expected):
    assert entry(raised(budget_ended_at=NOW - MINUTE), Plan(changes)).budget_ends_at == expected


# Looking ahead


def test_a_table_that_anticipates_is_visited_routinely_and_leaves_the_timer_its_thresholds():
    table = build.provisioned({WRITES: {"capacity": RAISED, "min": 5, "max": RAISED}})
    usage = build.usage(table, {WRITES: [OWNERS]})

    found = entry(table=table, profile=FULL, usage=usage)

    assert (found.due_at, found.thresholds) == (
        REGULAR_VISIT_AT,
        thresholds(build.snapshot(table, usage=usage), build.state(table)),
    )


def test_a_deleted_table_is_not_anticipated():
    assert entry(table=DELETED, profile=FULL) is None


@pytest.mark.parametrize(
    ("start", "expected"),
    [(NOW + 7 * DAY, NOW + HOUR), (NOW + tuning.PEAK_PREWARM_LEAD_SECONDS + MINUTE, NOW + MINUTE)],
)
def test_a_known_peak_is_rehearsed_hourly_and_prepared_for_on_time(start, expected):
    assert due_at_after_planning(build.state(TABLE), config=config_with(peak_at(start))) == expected


def test_a_routine_brings_a_visit_ahead_of_its_run():
    state = with_history(build.state(TABLE), routines=[build.routine(NOW + HOUR)])

    assert due_at_after_planning(state) == NOW + HOUR - tuning.ROUTINE_LEAD_SECONDS

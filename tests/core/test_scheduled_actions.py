"""When the owner's scheduled action runs next, which decides whether a table may be on demand."""

import math
from datetime import UTC, datetime
from types import SimpleNamespace

import pytest

from tests.core import builders as build
from tests.core.builders import NOW, WRITES
from throttle_guard.aws.scaling import with_scheduled_actions
from throttle_guard.core.durations import DAY, HOUR, MINUTE


def moment(seconds):
    return datetime.fromtimestamp(seconds, UTC)


def next_run(schedule, now=NOW, **fields):
    """NOW is noon in UTC, on Monday 4 January 2027."""
    action = {"ScheduledActionName": "one", "Schedule": schedule, "CreationTime": moment(NOW - 100 * MINUTE)} | fields
    paginator = SimpleNamespace(paginate=lambda **_: [{"ScheduledActions": [action]}])
    aws = SimpleNamespace(scaling=SimpleNamespace(get_paginator=lambda _: paginator))
    [found] = with_scheduled_actions(aws, build.provisioned(), [WRITES], now).sides[WRITES].scheduled
    return found.next_at


@pytest.mark.parametrize(
    ("schedule", "seconds"),
    [
        ("at(2027-01-04T15:30:00)", 3.5 * HOUR),
        ("at(2027-01-04T11:00:00)", math.inf),
        ("rate(30 minutes)", 20 * MINUTE),
        ("rate(1 hour)", 20 * MINUTE),
        ("rate(2 days)", 2 * DAY - 100 * MINUTE),
        ("cron(0 13 * * ? *)", HOUR),
        ("cron(0 9 * * ? *)", 21 * HOUR),
        ("cron(5/15 * * * ? *)", 5 * MINUTE),
        ("cron(0 12 L * ? *)", 27 * DAY),
        ("cron(0 12 1 FEB ? 2027)", 28 * DAY),
    ],
)
def test_each_form_of_schedule_gives_its_next_run(schedule, seconds):
    assert next_run(schedule) == NOW + seconds


@pytest.mark.parametrize(
    ("weekdays", "days"),
    [("2", 0), ("1", 6), ("7", 5), ("4-6", 2), ("1,7", 5), ("SUN", 6), ("TUE-FRI", 1), ("3#2", 8), ("6L", 25)],
)
def test_weekdays_are_counted_from_sunday_as_1(weekdays, days):
    assert next_run(f"cron(0 13 ? * {weekdays} *)") == NOW + days * DAY + HOUR


@pytest.mark.parametrize(
    ("schedule", "zone", "now", "hours"),
    [
        pytest.param("at(2027-01-04T15:00:00)", "Europe/Berlin", NOW, 2, id="once"),
        pytest.param("cron(0 9 * * ? *)", "America/New_York", NOW, 2, id="winter"),
        pytest.param("cron(0 9 * * ? *)", "America/New_York", NOW + 180 * DAY, 1, id="summer"),
        pytest.param("cron(0 9 ? * TUE *)", "Pacific/Auckland", NOW, 8, id="it is Tuesday there"),
    ],
)
def test_a_schedule_follows_its_own_time_zone(schedule, zone, now, hours):
    assert next_run(schedule, now, Timezone=zone) == now + hours * HOUR


@pytest.mark.parametrize("schedule", ["at(2027-01-04T12:00:00)", "cron(0 12 * * ? *)"])
def test_a_run_that_is_due_this_minute_still_counts_as_coming(schedule):
    assert next_run(schedule, NOW + 30) == NOW


@pytest.mark.parametrize(
    ("schedule", "bounds", "seconds"),
    [
        ("cron(0 13 * * ? *)", {"StartTime": 2 * DAY}, 2 * DAY + HOUR),
        ("rate(1 hour)", {"StartTime": 5 * HOUR}, 5 * HOUR),
        ("cron(0 13 * * ? *)", {"EndTime": 2 * HOUR}, HOUR),
        ("cron(0 13 * * ? *)", {"EndTime": 30 * MINUTE}, math.inf),
        ("cron(nonsense)", {"EndTime": -HOUR}, math.inf),
    ],
)
def test_an_action_runs_only_between_its_start_and_its_end(schedule, bounds, seconds):
    assert next_run(schedule, **{key: moment(NOW + offset) for key, offset in bounds.items()}) == NOW + seconds


@pytest.mark.parametrize(
    ("schedule", "fields"),
    [
        ("cron(0 9 3W * ? *)", {}),
        ("rate(1 fortnight)", {}),
        ("at(tomorrow)", {}),
        ("", {}),
        pytest.param("cron(0 9 * * ? *)", {"Timezone": "Nowhere/New"}, id="a zone that is newer than our list"),
    ],
)
def test_a_schedule_that_is_not_understood_could_run_at_any_time(schedule, fields):
    assert next_run(schedule, **fields) == 0

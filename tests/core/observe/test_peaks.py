"""Known peaks: when the next one is."""

import datetime as dt

import pytest

from tests.core import builders as build
from tests.core.builders import INDEX_WRITES, NOW
from tests.core.observe.builders import config_with, peak_at
from throttle_guard.core.durations import DAY, HOUR, MINUTE
from throttle_guard.core.observe.peaks import upcoming

START, MINUTES = NOW + 3 * HOUR, 30
PEAK = peak_at(START, minutes=MINUTES)
END = START + MINUTES * MINUTE


def snapshot_with(*peaks, **fields):
    return build.snapshot(build.on_demand({INDEX_WRITES: {}}), config=config_with(*peaks), **fields)


def next_start(now=NOW, **peak):
    [occurrence] = upcoming(snapshot_with(peak_at(NOW, **{"date": None} | peak), now=now))
    return occurrence.start


@pytest.mark.parametrize("now", [NOW - 30 * DAY, END - 1])
def test_a_one_off_peak_is_upcoming_from_long_before_it_until_it_ends(now):
    assert upcoming(snapshot_with(PEAK, now=now)) == [(START, END, PEAK)]


def test_a_peak_that_is_over_or_is_another_tables_is_not_upcoming():
    assert upcoming(snapshot_with(PEAK, peak_at(END + HOUR, table="invoices"), now=END)) == []


@pytest.mark.parametrize(
    ("peak", "start"),
    [
        pytest.param({"time": dt.time(13)}, NOW + HOUR, id="later today"),
        pytest.param({"time": dt.time(11)}, NOW - HOUR + DAY, id="tomorrow"),
        pytest.param({"time": dt.time(23), "minutes": 14 * 60}, NOW + 11 * HOUR - DAY, id="since yesterday"),
        pytest.param({"days": ["wed", "fri"]}, NOW + 2 * DAY, id="on the nearest of its days"),
        pytest.param({"time": dt.time(11), "days": ["mon"]}, NOW - HOUR + 7 * DAY, id="next week"),
    ],
)
def test_a_recurring_peak_comes_at_its_present_or_next_occurrence(peak, start):
    assert next_start(**peak) == start


def test_a_peak_follows_the_calendar_of_its_own_time_zone():
    # Noon on Monday in UTC is 01:00 on Tuesday in Auckland.
    assert next_start(time=dt.time(0), days=["tue"], timezone="Pacific/Auckland") == NOW - HOUR + 7 * DAY


@pytest.mark.parametrize(("now", "hours_behind_utc"), [(NOW, 5), (NOW + 180 * DAY, 4)], ids=["winter", "summer"])
def test_a_peak_keeps_its_local_time_under_daylight_saving(now, hours_behind_utc):
    assert next_start(now, time=dt.time(12), timezone="America/New_York") == now + hours_behind_utc * HOUR

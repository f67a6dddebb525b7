"""Known peaks: when the next one is, and what has to be done by when."""

import datetime as dt

import pytest

from tests.core import builders as build
from tests.core.analysis.builders import config_with, peak_at
from tests.core.builders import INDEX_READS, INDEX_WRITES, NOW, READS, WRITES
from throttle_guard.core import text, tuning
from throttle_guard.core.config import RemedyName
from throttle_guard.core.durations import DAY, HOUR, MINUTE
from throttle_guard.core.model.account import AccountState
from throttle_guard.core.model.change import Motive
from throttle_guard.core.observe.peaks import demands_by, upcoming, visit_times

START, MINUTES = NOW + 3 * HOUR, 30
PEAK = peak_at(START, minutes=MINUTES)
END = START + MINUTES * MINUTE
BUSY_ACCOUNT = AccountState(raised_tables=100)
PREWARM = {RemedyName.PREWARM}
EVERYTHING = {RemedyName.PREWARM, RemedyName.RAISE_MAXIMUM, RemedyName.RAISE_CAPACITY}


def snapshot_with(*peaks, **fields):
    return build.snapshot(build.on_demand({INDEX_WRITES: {}}), config=config_with(*peaks), **fields)


def next_start(now=NOW, **peak):
    [occurrence] = upcoming(snapshot_with(peak_at(NOW, **{"date": None} | peak), now=now))
    return occurrence.start


def demands_at(at, peak=PEAK, **fields):
    snapshot = snapshot_with(peak, **fields)
    return demands_by(snapshot, build.state(snapshot.table), upcoming(snapshot)[0], at)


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


@pytest.mark.parametrize(
    ("lead_seconds", "remedies"),
    [
        (tuning.PEAK_PREWARM_LEAD_SECONDS + 1, []),
        (tuning.PEAK_PREWARM_LEAD_SECONDS, [PREWARM] * 2),
        (tuning.PEAK_RAISE_LEAD_SECONDS + 1, [PREWARM] * 2),
        (tuning.PEAK_RAISE_LEAD_SECONDS, [EVERYTHING] * 2),
    ],
)
def test_the_table_and_its_index_are_prewarmed_first_and_raised_shortly_before_the_peak(lead_seconds, remedies):
    assert [demand.remedies for demand in demands_at(START - lead_seconds)] == remedies


def test_the_raise_starts_earlier_when_it_may_have_to_queue_behind_other_tables():
    at = START - tuning.PEAK_RAISE_LEAD_SECONDS - BUSY_ACCOUNT.backlog_seconds

    assert demands_at(at, account=BUSY_ACCOUNT)[0].remedies == EVERYTHING
    assert demands_at(at - 1, account=BUSY_ACCOUNT)[0].remedies == PREWARM


@pytest.mark.parametrize(
    ("units", "expected"),
    [
        ({"writes": 300}, {WRITES: 300, INDEX_WRITES: 300}),
        ({"writes": 0, "reads": 100}, {READS: 100}),
        ({"writes": 0, "index_reads": {INDEX_READS.index: 200, "no-such-index": 1}}, {INDEX_READS: 200}),
    ],
)
def test_writes_are_needed_on_every_index_and_reads_only_where_they_are_named(units, expected):
    assert {demand.side: demand.units for demand in demands_at(START, peak_at(START, **units))} == expected


def test_a_peaks_demand_says_how_much_is_due_and_when():
    demand, _ = demands_at(START)

    assert demand.motive == Motive.PEAK
    assert f"{PEAK.writes:,} writes" in demand.reason
    assert text.when(START, NOW) in demand.reason


VISITS = [
    START - tuning.PEAK_PREWARM_LEAD_SECONDS,
    START - tuning.PEAK_RAISE_LEAD_SECONDS,
    START - tuning.PEAK_RAISE_LEAD_SECONDS / 2,
    END,
]


def test_each_peak_calls_for_visits_to_prewarm_to_raise_to_check_and_at_its_end():
    tomorrows = peak_at(START + DAY, minutes=MINUTES)

    assert visit_times(snapshot_with(PEAK, tomorrows)) == VISITS + [moment + DAY for moment in VISITS]


def test_a_visit_whose_time_has_come_is_not_asked_for_again():
    assert visit_times(snapshot_with(PEAK, now=VISITS[1])) == VISITS[2:]

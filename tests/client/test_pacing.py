"""When reports are made and what rate they show, on a stepped clock."""

from types import SimpleNamespace

import boto3
import pytest

from throttle_guard.client import Reporter
from throttle_guard.client.pacer import Pacer
from throttle_guard.client.reporter import MAX_WINDOWS
from throttle_guard.client.throttles import Throttle


@pytest.fixture
def clock():
    return SimpleNamespace(seconds=0)


@pytest.fixture
def pacer(clock):
    return Pacer(opening_report=False, now=lambda: clock.seconds)


def throttled(table="orders", requests=1):
    return [Throttle(table, None, "write", None, requests, requests, 1)]


def windows(reports):
    return [(each["start"], each["seconds"], each["requests"]) for report in reports for each in report.throttles]


def play(pacer, clock, throttled_at, until):
    """Return the windows reported, by the second at which they were."""
    sent = {}
    for clock.seconds in range(until):
        if clock.seconds in throttled_at:
            pacer.count(throttled())
        if reports := pacer.take():
            [sent[clock.seconds]] = windows(reports)
    return sent


def test_the_first_report_comes_after_two_seconds_and_the_rest_every_ten(pacer, clock):
    assert play(pacer, clock, range(22), until=40) == {2: (0, 2, 2), 12: (2, 10, 10), 22: (12, 10, 10)}
    assert pacer.is_idle


def test_a_throttle_just_before_a_report_is_not_taken_for_a_high_rate(pacer, clock):
    assert play(pacer, clock, {0, 11}, until=20)[12] == (2, 10, 1)


def test_throttling_after_a_quiet_spell_is_reported_as_quickly_as_the_first(pacer, clock):
    assert play(pacer, clock, {0, 30}, until=40) == {2: (0, 2, 1), 32: (30, 2, 1)}


def test_an_opening_report_comes_at_once_and_does_not_delay_the_next(clock):
    pacer = Pacer(opening_report=True, now=lambda: clock.seconds)
    assert play(pacer, clock, range(12), until=20) == {0: (0, 1, 1), 2: (0, 2, 1), 12: (2, 10, 10)}


def test_one_table_does_not_wait_for_the_pace_of_another(pacer, clock):
    play(pacer, clock, range(5), until=5)
    pacer.count(throttled("users"))
    clock.seconds += 2
    assert [report.table for report in pacer.take()] == ["users"]


def test_a_freeze_dilutes_neither_the_counts_before_it_nor_those_after(pacer, clock):
    pacer.count(throttled(requests=100))
    clock.seconds = 45
    pacer.count(throttled(requests=60))
    clock.seconds = 47
    assert windows(pacer.take()) == [(0, 2, 100), (45, 2, 60)]


def test_counts_from_before_a_long_freeze_are_dropped(pacer, clock):
    pacer.count(throttled())
    clock.seconds = 600
    assert pacer.take(everything=True) == []


def test_memory_is_bounded_and_room_comes_back(pacer, clock):
    for clock.seconds in (0, 30):
        pacer.take()
        for number in range(MAX_WINDOWS + 50):
            pacer.count(throttled(f"table-{clock.seconds}-{number}"))
        clock.seconds += 2
        assert len(pacer.take()) == MAX_WINDOWS


def test_a_reporter_sends_bulk_counts_as_one_event_for_each_table(aws, clock):
    reporter = Reporter(boto3.Session().client("events"), now=lambda: clock.seconds)
    for number in range(12):
        reporter.count(f"table-{number}", None, "write", None, requests=10, attempts=30, units=1)
        reporter.count(f"table-{number}", None, "write", None, requests=10, attempts=10, units=5)
    clock.seconds = 4
    reporter.flush()
    reporter.flush()
    details = aws.details()
    assert (len(details), len(aws.signatures)) == (12, 2)
    assert details[0]["throttles"] == [
        {"index": None, "direction": "write", "reason": None}
        | {"start": 0, "seconds": 4, "requests": 20, "attempts": 40, "units": 2}
    ]

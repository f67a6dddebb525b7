"""When load is reported, for calls that arrive at random. contract/vectors.json has the exact cases."""

import random
from itertools import pairwise

import pytest

from throttle_guard.client.actions import Side
from throttle_guard.client.meter import Meter
from throttle_guard.client.reporter import MAX_WINDOWS

WRITES = Side("orders", None, "write")
DAY = 86400


def play(stretches, seed=0, sizes=(1,), together=1):
    """Plays (seconds, calls a second) in turn, and returns each change with the time at which it was ready."""
    draw, now, start, changes = random.Random(seed), 0, 0, []
    meter = Meter(lambda: now)
    for seconds, rate in stretches:
        now, start = start, start + seconds
        while (now := now + draw.expovariate(rate)) < start:
            if meter.count(WRITES, draw.choice(sizes), together):
                changes += [(now, change) for report in meter.take() for change in report.load]
    return changes


@pytest.mark.parametrize(("rate", "days"), [(0.005, 90), (0.05, 30), (0.2, 10), (2, 1)])
@pytest.mark.parametrize("sizes", [(1,), (0.5,) * 19 + (128,)], ids=["even", "some-scans"])
def test_a_steady_process_falls_silent(rate, days, sizes):
    assert len(play([(days * DAY, rate)], sizes=sizes)) <= 8


@pytest.mark.parametrize(("rate", "together"), [(1, 5), (0.1, 20)])
def test_a_process_whose_calls_come_in_clumps_learns_to_expect_them(rate, together):
    changes = play([(DAY, rate), (60, 30 * rate)], together=together)

    assert len([at for at, _ in changes if 3600 < at < DAY]) < 30
    assert changes[-1][1]["units_per_second"] == pytest.approx(30 * rate * together, rel=0.5)


@pytest.mark.parametrize("seed", range(20))
def test_a_tenfold_step_is_known_within_two_windows(seed):
    changes = [change for at, change in play([(1001, 5), (5, 50)], seed) if at > 1001]

    assert changes[0]["since"] == pytest.approx(1001, abs=2)
    assert changes[-1]["units_per_second"] == pytest.approx(50, rel=0.5)


def test_the_reports_of_500_slow_new_processes_add_up_to_their_load():
    changes = [change for seed in range(500) for _, change in play([(40, 1)], seed)]

    total = sum(change["units_per_second"] - change["previous_units_per_second"] for change in changes)
    assert total == pytest.approx(500, rel=0.2)
    assert len(changes) < 2 * 500


def test_each_report_goes_on_from_the_last():
    changes = [change for _, change in play([(100, 3), (30, 70), (100, 20), (600, 1)])]

    assert len(changes) >= 4
    assert changes[0]["previous_units_per_second"] == 0
    assert all(last["units_per_second"] == then["previous_units_per_second"] for last, then in pairwise(changes))


def test_memory_is_bounded_and_room_comes_back():
    now = 0
    meter = Meter(lambda: now)
    for start in (0, 2000):
        now = start
        for number in range(MAX_WINDOWS + 50):
            meter.count(Side(f"table-{start}-{number}", None, "write"), 1, calls=100)
        now += 2
        assert len(meter.take()) == MAX_WINDOWS
        now += 600
        meter.take()
        assert meter.is_idle

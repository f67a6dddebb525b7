"""Floors from the peaks that the configuration names."""

import pytest

from tests.core import builders as build
from tests.core import plan_builders as given
from tests.core.builders import INDEX_READS, INDEX_WRITES, NOW, READS, WRITES
from tests.core.observe.builders import capped, config_with, peak_at
from tests.core.plan_builders import maximum, warm
from throttle_guard.core.durations import HOUR, MINUTE
from throttle_guard.core.floors import known_peaks
from throttle_guard.core.model.account import AccountState

TABLE = build.on_demand({INDEX_WRITES: {}})


def floors(**peak):
    state = build.state(TABLE)
    given.remember(state, INDEX_WRITES, share=0.5, usual_units=10)
    given.remember(state, WRITES, usual_units=20)
    snapshot = build.snapshot(TABLE, config=config_with(peak_at(NOW + 3 * HOUR, **peak)))
    return list(known_peaks.floors(snapshot, state, given.views(snapshot, state)))


@pytest.mark.parametrize(
    ("peak", "expected"),
    [
        ({"writes": 300}, {WRITES: 300, INDEX_WRITES: 150}),
        ({"writes": 0, "reads": 100}, {READS: 100}),
        ({"writes": 0, "index_reads": {INDEX_READS.index: 200, "no-such-index": 1}}, {INDEX_READS: 200}),
        ({"writes": 0, "factor": 5}, {WRITES: 100, INDEX_WRITES: 50}),
    ],
)
def test_writes_reach_each_index_by_its_share_and_reads_only_where_they_are_named(peak, expected):
    assert {floor.side: floor.demand_units for floor in floors(**peak)} == expected


def test_a_peaks_floor_is_proven_lasts_to_its_end_and_says_what_is_due_when():
    floor = floors(writes=2000, minutes=30)[0]

    assert (floor.units, floor.proven_units, floor.end) == (2400, 2000, NOW + 3.5 * HOUR)
    assert "2,000 writes a second is due at 15:00" in floor.reason


@pytest.mark.parametrize(
    ("minutes_ahead", "raised_tables", "settings"),
    [
        (61, 0, []),
        (60, 0, [warm]),
        (16, 0, [warm]),
        (15, 0, [maximum, warm]),
        pytest.param(16, 100, [maximum, warm], id="sooner when it may have to queue"),
    ],
)
def test_a_table_is_prewarmed_an_hour_ahead_and_raised_15_minutes_ahead(minutes_ahead, raised_tables, settings):
    table, config = capped(1000), config_with(peak_at(NOW + minutes_ahead * MINUTE, writes=5000))

    planned = given.plan(table, build.state(table), config=config, account=AccountState(raised_tables=raised_tables))

    assert given.values(planned) == {setting(WRITES): 6000 for setting in settings}

"""Demand as a range, from batches, retries and narrow indexes."""

import pytest

from tests.core import builders as build
from tests.core import plan_builders as given
from tests.core.builders import INDEX_WRITES, VISIBLE_UNTIL, WRITES
from throttle_guard.aws.metrics import BATCH_ITEMS, item_units
from throttle_guard.core import tuning
from throttle_guard.core.durations import MINUTE
from throttle_guard.core.model.table import Direction, Side
from throttle_guard.core.model.usage import MOST_ATTEMPTS, Minute
from throttle_guard.core.observe.estimate import join_writes, note_shares
from throttle_guard.core.views import TableViews

OTHER_WRITES = Side("by-user", Direction.WRITE)
TABLE = build.on_demand({WRITES: {"maximum": 500}, INDEX_WRITES: {}, OTHER_WRITES: {}})
SERVED, REFUSED, SHARE = 400, 600, 0.05
EVENTS = REFUSED * MINUTE


def joined(minutes):
    """The newest minute of each side."""
    series = build.usage(TABLE, minutes).minutes
    join_writes(series)
    return {side: each[-1] for side, each in series.items()}


def test_demand_lies_between_every_event_being_a_request_and_every_request_being_retried():
    minute = Minute(0, SERVED, units_per_request=2, throttles=EVENTS)

    assert (minute.least_demand, minute.demand) == (SERVED + 2 * REFUSED / MOST_ATTEMPTS, SERVED + 2 * REFUSED)


@pytest.mark.parametrize(
    ("units", "calls", "batch_share", "expected"),
    [
        pytest.param(40, 10, 0, 4, id="single items"),
        pytest.param(5, 10, 0, 0.5, id="eventually consistent reads"),
        pytest.param(10 * BATCH_ITEMS * 4, 10, 1, 4, id="full batches"),
        pytest.param((5 * BATCH_ITEMS + 5) * 4, 10, 0.5, 4, id="half of the calls are batches"),
        pytest.param(10 * 5, 10, 1, 1, id="an item of a small batch still costs a unit"),
    ],
)
def test_a_throttle_event_is_the_size_of_an_item_and_not_of_a_call(units, calls, batch_share, expected):
    assert item_units(units, calls, batch_share) == expected


def test_what_a_narrow_index_refuses_is_demand_on_every_side_in_its_own_units():
    full = {"consumed": SHARE * SERVED, "throttles": EVENTS}

    minutes = joined({WRITES: [SERVED], INDEX_WRITES: [full], OTHER_WRITES: [2 * SERVED]})

    demands = [minutes[side].demand for side in (WRITES, INDEX_WRITES, OTHER_WRITES)]
    assert demands == pytest.approx([share * (SERVED + REFUSED) for share in (1, SHARE, 2)])
    assert not minutes[WRITES].was_served


@pytest.mark.parametrize(
    ("on_table", "refused"),
    [
        pytest.param(0, REFUSED, id="the table does not count them"),
        pytest.param(EVENTS, REFUSED, id="it counts each write once"),
        pytest.param(2 * EVENTS, REFUSED, id="it counts each write for each index"),
        pytest.param(5 * EVENTS, (5 + 1) * REFUSED, id="it is throttled itself"),
    ],
)
def test_a_write_that_two_full_indexes_refuse_counts_once(on_table, refused):
    full = {"consumed": SERVED, "throttles": EVENTS}

    minutes = joined({WRITES: [full | {"throttles": on_table}], INDEX_WRITES: [full], OTHER_WRITES: [full]})

    assert minutes[WRITES].demand == SERVED + refused


def test_an_index_whose_consumption_has_not_arrived_keeps_the_share_of_the_minute_before():
    minutes = joined({WRITES: [SERVED, SERVED], INDEX_WRITES: [SHARE * SERVED, {"throttles": EVENTS}]})

    assert minutes[INDEX_WRITES].demand == pytest.approx(SHARE * REFUSED)
    assert minutes[OTHER_WRITES].demand == 0


def noted_share(share, table=TABLE, state=None, served=SERVED):
    state = state or build.state(table)
    snapshot = build.snapshot(table, {WRITES: [served] * 3, INDEX_WRITES: [share * served] * 2 + [0]})
    note_shares(state, given.views(snapshot, state), snapshot.usage)
    return state.history(INDEX_WRITES).share


def test_a_share_is_measured_without_the_newest_minute():
    assert noted_share(SHARE) == pytest.approx(SHARE)


def test_neither_noise_nor_an_idle_table_moves_a_share():
    assert noted_share(1 - tuning.SHARE_NOISE_SHARE / 2) == noted_share(SHARE, served=0) == 1


@pytest.mark.parametrize(("surged_until", "share"), [(0, 1), (VISIBLE_UNTIL, SHARE)])
def test_under_a_raise_only_the_surge_moves_a_share(surged_until, share):
    table, state = given.raised(TABLE, {given.maximum(WRITES): 2000})
    given.remember(state, WRITES, surges=build.surges(surged_until))

    assert noted_share(SHARE, table, state) == pytest.approx(share)


def test_the_first_minute_after_an_idle_spell_does_not_reset_a_share():
    table = build.provisioned({INDEX_WRITES: {}})
    state = build.state(table)
    state.history(INDEX_WRITES).share = SHARE
    usage = build.usage(table, {WRITES: [0, 0, 0, 1000], INDEX_WRITES: [SHARE * 1000]})

    note_shares(state, TableViews(table, state), usage)

    assert state.history(INDEX_WRITES).share == SHARE

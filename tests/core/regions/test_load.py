"""The load of several Regions, and what it costs."""

from dataclasses import replace

import pytest

from tests.core import builders as build
from tests.core import plan_builders as given
from tests.core.builders import PEER, READS, VISIBLE_UNTIL, WRITES, throttled
from tests.core.regions import regions
from tests.core.regions.regions import CAPPED, LEAST, MAXIMUM, SCALED, UNREADABLE
from throttle_guard.core import tuning
from throttle_guard.core.cost import metering
from throttle_guard.core.durations import MINUTE
from throttle_guard.core.floors import peer_load
from throttle_guard.core.model.usage import ThrottleReason
from throttle_guard.core.regions.global_tables import busiest_hours, lagging_replicas, neediest_usage


def merged(here, there, shared=(READS,), table=CAPPED):
    peer = UNREADABLE if there is None else regions.unguarded(table, usage=build.usage(table, {READS: there}))
    return neediest_usage(build.usage(table, {READS: here}), [peer], shared)


def test_each_minute_is_the_neediest_regions():
    usage = merged([500, 100], [0, 200, throttled(MAXIMUM, 3000, ThrottleReason.MAXIMUM)])

    assert [(each.demand, each.region) for each in usage.last(READS, 2)] == [(500, ""), (3000, PEER)]


def test_a_side_with_no_maximum_keeps_its_own_load():
    assert merged([100], [900], shared=[WRITES]).peak_demand(READS, 0) == 100


def test_a_hot_key_counts_only_in_its_own_region_and_no_other_load_hides_it():
    hot = throttled(300, 900, ThrottleReason.KEY_RANGE)

    [elsewhere], [here] = merged([100], [hot]).minutes[READS], merged([hot], [950]).minutes[READS]

    assert (elsewhere.consumed, elsewhere.throttles) == (300, 0)
    assert (here.consumed, here.reason) == (950, ThrottleReason.KEY_RANGE)


def test_an_idle_region_does_not_hold_back_the_others_minutes():
    idle = build.usage(CAPPED, visible_until=VISIBLE_UNTIL - 8 * MINUTE)
    busy = regions.unguarded(CAPPED, usage=build.usage(CAPPED, {READS: [700]}))

    usage = neediest_usage(idle, [busy], [READS])

    assert [each.consumed for each in usage.between(READS, VISIBLE_UNTIL - 2 * MINUTE)] == [0, 700]


def test_the_usual_load_is_the_busiest_regions():
    by_region = [build.usage(CAPPED, {READS: rates}) for rates in ([1, 9], [5, 2])]

    assert [hour.consumed for hour in busiest_hours(by_region).minutes[READS]] == [5, 9]


@pytest.mark.parametrize(("there", "extra_units"), [([1200] * 3, 500 + 200), ([10] * 3, 500), (None, 500 + 2000)])
def test_each_region_pays_for_what_it_reads_past_the_owners_maximum_and_an_unread_one_for_all(there, extra_units):
    table, state = given.raised(CAPPED, {given.maximum(READS): MAXIMUM + 2000})
    state.metered_until -= MINUTE

    metering.meter(regions.snapshot(table, usage=merged([1500] * 3, there, table=table)), state)

    assert state.burn_usd_per_hour == pytest.approx(extra_units * given.ON_DEMAND_READ_USD)


@pytest.mark.parametrize(
    ("is_raised", "here", "expected"), [(True, LEAST, [1500]), (True, LEAST / 2, []), (False, LEAST, [])]
)
def test_a_full_region_follows_the_writes_that_a_peers_raise_lets_in(is_raised, here, expected):
    table, state = given.raised(SCALED, {given.scaling_min(WRITES): 2000} if is_raised else {})
    peer = regions.guarded(table, state, usage=build.usage(table, {WRITES: [1500]}))

    snapshot, own = regions.snapshot(SCALED, peer, minutes={WRITES: [here]}), build.state(SCALED)

    floors = peer_load.floors(snapshot, own, given.views(snapshot, own))

    assert [floor.demand_units for floor in floors] == expected


LONG = tuning.REPLICATION_LAG_SECONDS


@pytest.mark.parametrize(("lags", "pages"), [((1, LONG), True), ((1, LONG - 1), False), ((2 * LONG, LONG), False)])
def test_a_long_lag_pages_unless_it_is_shrinking(lags, pages):
    peer = replace(regions.unguarded(SCALED), lag_seconds=lags)

    assert bool([*lagging_replicas(regions.snapshot(SCALED, peer))]) == pages

"""What is raised on a global table, by which Region, and how far."""

from dataclasses import replace

import pytest

from tests.core import builders as build
from tests.core import plan_builders as given
from tests.core.builders import NOW, PEER, READS, WRITES
from tests.core.plan_builders import maximum, scaling_max, scaling_min
from tests.core.regions import regions
from tests.core.regions.regions import CAPPED, LEAST, MAXIMUM, MOST, RUNNING, SCALED, UNREADABLE
from throttle_guard.core import tuning
from throttle_guard.core.config import RemedyName
from throttle_guard.core.cost import recommend
from throttle_guard.core.durations import HOUR
from throttle_guard.core.model.change import Motive
from throttle_guard.core.model.plan import Cap, Obstacle, ReportOnly
from throttle_guard.core.model.state import PeerBound
from throttle_guard.core.model.table import Replica, Replication
from throttle_guard.core.plan import rehearsal
from throttle_guard.core.regions import global_tables

DEMAND = 4000
RAISES = [RemedyName.RAISE_MAXIMUM, RemedyName.RAISE_CAPACITY]


def plan(snapshot, side=WRITES, *, state=None, units=DEMAND, motive=Motive.THROTTLE, remedies=RAISES):
    return given.plan_for([given.floor(side, units, motive, remedies=remedies)], snapshot, state)


def only_blocker(planned):
    assert planned.changes == []
    [blocker] = planned.blockers
    return blocker


@pytest.mark.parametrize(("side", "usd"), [(WRITES, given.ON_DEMAND_WRITE_USD), (READS, given.ON_DEMAND_READ_USD)])
def test_the_home_raises_a_maximum_as_far_as_the_budget_pays_for_in_both_regions(side, usd):
    planned = plan(regions.snapshot(CAPPED, hourly=2 * 1500 * usd), side)

    assert given.values(planned) == {maximum(side): pytest.approx(MAXIMUM + 1500, abs=1)}


def test_a_maximum_stops_at_the_lowest_quota():
    peer = regions.unguarded(CAPPED.with_values({WRITES.setting("quota"): 3000}))

    planned = plan(regions.snapshot(CAPPED, peer))

    assert given.values(planned) == {maximum(WRITES): 3000}
    assert [blocker.cap for blocker in planned.blockers] == [Cap.PEER_QUOTA]


def test_the_advice_stops_at_the_lowest_quota_too():
    peer = regions.unguarded(CAPPED.with_values({WRITES.setting("quota"): 3000}))

    [advised] = recommend.enough_for(regions.snapshot(CAPPED, peer), build.state(CAPPED), given.floor(WRITES, 2000))

    assert advised.new == 3000


@pytest.mark.parametrize(
    ("peer", "blocker"),
    [
        (regions.guarded(CAPPED), Obstacle.LEFT_TO_PEER),
        (regions.unguarded(CAPPED), Obstacle.NOT_THE_HOME),
        (regions.guarded(CAPPED, account=RUNNING.model_copy(update={"paused": True})), Obstacle.NOT_THE_HOME),
        (UNREADABLE, Obstacle.NOT_THE_HOME),
    ],
)
def test_nobody_takes_over_from_the_home(peer, blocker):
    assert only_blocker(plan(regions.snapshot(CAPPED, peer, home=PEER))).obstacle is blocker


def test_a_second_home_leaves_the_first_ones_raise_alone():
    table, first = given.raised(CAPPED, {maximum(WRITES): 2 * MAXIMUM})
    stopped = RUNNING.model_copy(update={"timer_ran_at": NOW - HOUR})

    assert only_blocker(plan(regions.snapshot(table, regions.guarded(table, first)))).obstacle is Obstacle.LEFT_TO_PEER
    held = plan(regions.snapshot(table, regions.guarded(table, first, stopped)))
    assert only_blocker(held).obstacle is Obstacle.HELD_BY_PEER


def test_a_raise_that_a_person_has_since_replaced_holds_nothing():
    _, first = given.raised(CAPPED, {maximum(WRITES): 2 * MAXIMUM})

    assert plan(regions.snapshot(CAPPED, regions.unguarded(CAPPED, state=first, account=RUNNING))).changes


@pytest.mark.parametrize(("other", "goes_ahead"), [("eu-west-1", False), ("us-west-2", True)])
def test_of_two_homes_that_hold_nothing_the_first_by_name_goes_ahead(other, goes_ahead):
    peer = replace(regions.guarded(CAPPED), region=other)

    assert bool(plan(regions.snapshot(CAPPED, peer)).changes) == goes_ahead


def test_a_home_withdraws_if_another_has_saved_an_intent_meanwhile():
    call, other = [build.change(maximum(WRITES), MAXIMUM, DEMAND)], build.state(CAPPED)
    snapshot = regions.snapshot(CAPPED, regions.unguarded(CAPPED, state=other, account=RUNNING))
    assert global_tables.may_send(snapshot, build.state(CAPPED), call)

    given.sent(other, build.change(maximum(READS), MAXIMUM, DEMAND))

    assert not global_tables.may_send(snapshot, build.state(CAPPED), call)


def test_no_maximum_is_raised_while_a_region_cannot_be_read():
    assert only_blocker(plan(regions.snapshot(CAPPED, UNREADABLE))).obstacle is Obstacle.REPLICA_UNREADABLE


@pytest.mark.parametrize("table", [CAPPED, SCALED])
@pytest.mark.parametrize("status", ["CREATING", "DELETING"])
def test_nothing_is_raised_while_a_replica_comes_or_goes(table, status):
    snapshot = regions.snapshot(replace(table, replicas=(Replica(PEER, status),)))

    assert only_blocker(plan(snapshot)).obstacle is Obstacle.REPLICA_COMING_OR_GOING


@pytest.mark.parametrize(
    ("table", "remedy", "why"),
    [
        (replace(CAPPED, replication=Replication.STRONG), RemedyName.RAISE_MAXIMUM, ReportOnly.KIND),
        (replace(CAPPED, replication=Replication.MULTI_ACCOUNT), RemedyName.RAISE_MAXIMUM, ReportOnly.KIND),
        (replace(SCALED, replication=Replication.LEGACY), RemedyName.RAISE_CAPACITY, ReportOnly.KIND),
        (
            replace(CAPPED, replicas=(Replica(PEER, own_maximums={None: 5}),)),
            RemedyName.RAISE_MAXIMUM,
            ReportOnly.MAXIMUMS_DIFFER,
        ),
        (build.provisioned(replicas=build.REPLICAS), RemedyName.RAISE_CAPACITY, ReportOnly.CAPACITY),
        (
            build.provisioned({READS: given.scaled(5, 50, scale_in_disabled=True)}, replicas=build.REPLICAS),
            RemedyName.RAISE_CAPACITY,
            ReportOnly.CAPACITY,
        ),
        (build.on_demand(replicas=build.REPLICAS), RemedyName.PREWARM, ReportOnly.WARM),
        (CAPPED, RemedyName.REQUEST_QUOTA, ReportOnly.QUOTA),
    ],
)
def test_what_stays_report_only(table, remedy, why):
    blocker = only_blocker(plan(regions.snapshot(table), READS, units=20_000, remedies=[remedy]))

    assert (blocker.obstacle, blocker.why, bool(blocker.would)) == (Obstacle.GLOBAL_TABLE, why, True)


def test_fixed_reads_do_not_hold_up_scaled_writes():
    table = build.provisioned({WRITES: given.scaled(LEAST, MOST)}, replicas=build.REPLICAS)
    floors = [given.floor(side, 1000, remedies=RAISES) for side in (READS, WRITES)]

    planned = given.plan_for(floors, regions.snapshot(table))

    assert given.values(planned) == {scaling_min(WRITES): tuning.CAPACITY_HEADROOM * 1000}
    assert [(blocker.side, blocker.why) for blocker in planned.blockers] == [(READS, ReportOnly.CAPACITY)]


def test_the_home_prewarms_for_a_known_peak_and_pays_in_both_regions():
    table = build.on_demand(replicas=build.REPLICAS)

    [change] = plan(regions.snapshot(table), units=10_000, motive=Motive.PEAK, remedies=[RemedyName.PREWARM]).changes

    assert change.one_off_usd == pytest.approx(2 * (change.new - change.old) * given.PRICES.write_prewarm_unit)


def test_writes_pass_the_peers_maximum_if_its_guard_would_follow():
    units = tuning.CAPACITY_HEADROOM * DEMAND

    planned = plan(regions.snapshot(SCALED, regions.guarded(SCALED)))

    assert given.values(planned) == {scaling_min(WRITES): units, scaling_max(WRITES): units}


LOWER = SCALED.with_values({scaling_max(WRITES): MOST - 500})


@pytest.mark.parametrize(
    "peer",
    [
        pytest.param(regions.unguarded(LOWER), id="absent"),
        pytest.param(regions.guarded(LOWER, writes=MOST - 500), id="short of budget or quota"),
        pytest.param(regions.unguarded(LOWER, state=build.state(LOWER), account=RUNNING), id="not opted in"),
        pytest.param(regions.guarded(LOWER, build.state(LOWER, paused=True)), id="paused"),
        pytest.param(regions.guarded(LOWER, build.state(LOWER, budget_ended_at=NOW)), id="out of budget"),
        pytest.param(regions.guarded(LOWER, account=RUNNING.model_copy(update={"removed_at": NOW})), id="removed"),
        pytest.param(
            regions.guarded(LOWER, account=RUNNING.model_copy(update={"timer_ran_at": NOW - HOUR})), id="down"
        ),
        pytest.param(UNREADABLE, id="unreadable, by its last known maximum"),
    ],
)
def test_writes_stop_at_the_maximum_of_a_peer_whose_guard_would_not_follow(peer):
    known = PeerBound(region=PEER, setting=scaling_max(WRITES), owners_value=MOST - 500)

    planned = plan(regions.snapshot(SCALED, peer), state=build.state(SCALED, peer_bounds=[known]))

    assert given.values(planned) == {scaling_min(WRITES): MOST - 500}
    assert [blocker.cap for blocker in planned.blockers] == [Cap.PEER_MAXIMUM]


def test_scaled_reads_are_raised_whatever_the_peer():
    planned = plan(regions.snapshot(SCALED, UNREADABLE, home=PEER), READS)

    assert given.values(planned)[scaling_min(READS)] == tuning.CAPACITY_HEADROOM * DEMAND


def test_a_guard_offers_its_peers_the_writes_that_its_budget_pays_for_in_both_regions():
    state = build.state(SCALED, offered_remedies=[RemedyName.RAISE_CAPACITY])
    snapshot = regions.snapshot(SCALED, hourly=2 * 5000 * given.PROVISIONED_WRITE_USD)

    assert rehearsal.reachable_writes(snapshot, state) == [(WRITES, pytest.approx(LEAST + 5000, abs=3))]

"""Served writes are applied in every other Region, out of its own capacity."""

import pytest

from tests.scenarios import lane, surge
from tests.sim.cloudwatch import by_minute
from tests.sim.regions import HOME, PEER, SCALED, THIRD, replicated

CONSUMED = "ConsumedWriteCapacityUnits"
NO_CREDIT = {"burst_credit_seconds": 0}


def latency(played, region=HOME, to=PEER):
    return by_minute(played, "ReplicationLatency", "Maximum", region=region, ReceivingRegion=to)


def test_a_write_is_requested_once_and_billed_in_every_region():
    table = {"indexes": [{"name": "by-day", "write": {"share": 0.5}}], "read": {"traffic": [[0, 0]]}}
    alone, three = (
        replicated(maximum=500, traffic=surge(100, 900), table=table | {"replicas": replicas}).run(30).result()
        for replicas in ([], [PEER, THIRD])
    )

    assert (three["requested_units"], three["throttled_units"]) == (alone["requested_units"], alone["throttled_units"])
    assert three["cost_usd"] == pytest.approx(3 * alone["cost_usd"], rel=1e-5)


def test_consumed_capacity_is_told_apart_by_source_and_reads_stay_where_they_are():
    played = replicated(
        traffic=[[0, 100]], peer={"write": {"traffic": [[0, 30]]}}, table={"read": {"traffic": [[0, 9]]}}
    )
    played.run(5)

    assert by_minute(played, CONSUMED, region=PEER)[1] == pytest.approx(60 * 130)
    assert by_minute(played, CONSUMED, region=PEER, Source="Customer")[1] == pytest.approx(60 * 30)
    assert by_minute(played, CONSUMED, region=PEER, Source="GlobalTable")[1] == pytest.approx(60 * 100)
    calls = by_minute(played, "SuccessfulRequestLatency", "SampleCount", region=PEER, Operation="PutItem")
    assert calls[1] == pytest.approx(60 * 30)
    assert [by_minute(played, "ConsumedReadCapacityUnits", region=each)[1] for each in (HOME, PEER)] == [540, 0]
    assert set(latency(played).values()) == {800}


@pytest.mark.parametrize(("counted", "events"), [(True, 60 * 200), (False, None)])
def test_what_a_peer_has_no_room_for_waits_and_is_applied_later(counted, events):
    aws = NO_CREDIT | {"replication_throttle_events": counted}
    load = surge(0, 300, start=1, end=6)
    played = replicated(
        "provisioned", capacity=500, traffic=load, peer={"write": {"capacity": 100}}, scenario={"aws": aws}
    )
    played.run(25)

    assert by_minute(played, "WriteProvisionedThroughputThrottleEvents", region=PEER).get(3) == events
    assert played.result()["throttled_units"] == 0
    assert sum(by_minute(played, CONSUMED, region=PEER).values()) == pytest.approx(5 * 60 * 300)
    assert max(latency(played)) == 15  # three times as long as the writes took
    assert latency(played)[15] == pytest.approx(600_000, rel=0.02)


def test_replication_competes_with_a_regions_own_writers():
    played = replicated(maximum=1000, traffic=[[0, 900]], peer={"write": {"traffic": [[0, 900]]}}).run(5)

    for region in (HOME, PEER):
        tally = lane(played, region=region).minutes[2]
        served = tally.served_units / 60
        assert lane(played, region=region).rate(2) == pytest.approx(1000)
        assert served == pytest.approx(900 * 1000 / (900 + served))
    assert played.result()["throttled_units"] == pytest.approx(2 * 300 * (900 - served), abs=1)


def test_a_peers_auto_scaling_follows_the_replicated_writes():
    played = replicated("provisioned", **SCALED, traffic=[[0, 350]]).run(30)

    assert lane(played, region=PEER).capacity == 500


def test_writes_wait_for_an_unreachable_region():
    played = replicated(traffic=[[0, 100]], scenario={"regions": {PEER: {"unreachable": [[2, 6]]}}}).run(12)
    consumed = by_minute(played, CONSUMED, region=PEER)

    assert [consumed[minute] for minute in range(1, 8)] == pytest.approx([6000, 0, 0, 0, 0, 30_000, 6000])
    assert 3 not in latency(played)
    assert latency(played)[6] == pytest.approx(240_800)


def test_a_strongly_consistent_table_has_no_replication_latency():
    played = replicated(traffic=[[0, 100]], table={"global_table": "strong"}).run(5)

    assert lane(played, region=PEER).rate(1) == pytest.approx(100)
    assert latency(played) == {}

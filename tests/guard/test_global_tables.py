"""Global tables through the real handlers, in two simulated Regions."""

import json
import re
import shlex

import pytest
from botocore.exceptions import ReadTimeoutError

from tests.scenarios import (
    changes,
    context_of,
    lane,
    messages,
    minutes_of,
    on_demand,
    pages,
    provisioned,
    refusing,
    region_of,
    simulation,
    surge,
    text,
)
from throttle_guard.controller import operator
from throttle_guard.core import tuning
from throttle_guard.core.config import REVERSIBLE
from throttle_guard_sim.cloud.physics import USD_PER_REQUEST_UNIT

HOME, PEER = "us-east-1", "eu-west-1"
OPTED_IN = {"global_tables": {"home_region": HOME}}
BOTH_GUARDED = {PEER: {"guard": True}}
MAXIMUM, DEMAND, MOST = 1000, 3000, 1000
LOAD = surge(100, DEMAND, start=20, end=50)


def in_both(table, **in_the_peer):
    return table | {"replicas": [PEER], "regions": {PEER: in_the_peer}}


READ_IN_THE_PEER = in_both(on_demand() | {"read": {"maximum": MAXIMUM}}, read={"traffic": LOAD})
SCALED = provisioned(auto_scaling={"min": 200, "max": MOST}, warm=8000, traffic=LOAD)


def played(*tables, minutes=170, config=OPTED_IN, **rest):
    return simulation(*tables, minutes=minutes, config=config, **rest).run()


def values(run, setting, region=None):
    return [new for _, new in changes(run, setting, region)]


@pytest.mark.parametrize("regions", [{}, BOTH_GUARDED], ids=["alone", "with a guard there"])
def test_the_home_raises_a_maximum_for_throttling_elsewhere_as_soon_as_for_its_own(regions):
    run = played(READ_IN_THE_PEER, regions=regions)

    [(raised_at, raised), (_, restored)] = changes(run, "read.maximum")
    assert (raised_at, raised, restored) == (20 + 3, tuning.MAXIMUM_HEADROOM * DEMAND, MAXIMUM)
    assert f"It is worst in {PEER}." in text(run)
    assert changes(run, region=PEER) == pages(run) == pages(run, PEER) == run.result()["drift"] == []


def test_the_spend_is_what_the_regions_were_billed():
    table = in_both(on_demand(maximum=MAXIMUM, traffic=LOAD))
    run, without = played(table), played(table, config={})

    spent_usd = sum(context_of(run).ledger.state("orders").spend_usd.values())
    assert spent_usd == pytest.approx(run.result()["cost_usd"] - without.result()["cost_usd"], rel=0.05)


@pytest.mark.parametrize(
    "table",
    [
        READ_IN_THE_PEER,
        in_both(provisioned(auto_scaling={"min": 500, "max": MOST}, warm=4000), write={"traffic": LOAD}),
    ],
    ids=["a shared maximum", "auto scaling"],
)
def test_with_the_home_down_a_page_says_so_and_what_can_be_done_without_it(table):
    run = played(table, minutes=45, regions=BOTH_GUARDED | {HOME: {"unreachable": [[10, 60]]}})

    [page] = pages(run, PEER)
    assert re.search(f"{HOME}, (which )?is unreachable", page.body)
    assert "no guard" not in page.body
    assert re.search(f"aws [a-z -]+ --region {PEER} ", page.body)
    told = text(run, region=PEER)
    assert f"--region {HOME}" not in told
    assert f"The replica in {HOME} cannot be read" in told
    assert HOME.capitalize() not in told


def test_another_region_pages_if_the_home_is_paused():
    run = simulation(READ_IN_THE_PEER, config=OPTED_IN, regions=BOTH_GUARDED).run(10)
    operator.pause(context_of(run), None)

    [page] = pages(run.run(40), PEER)

    assert f"only the home Region, {HOME}, changes it" in page.body
    assert changes(run) == changes(run, region=PEER) == []


def test_global_tables_are_found_among_several_pages_of_tables():
    others = on_demand("aaa") | {"count": 250}

    assert minutes_of(messages(played(others, READ_IN_THE_PEER, minutes=25), event="throttled")) == [20 + 3]


@pytest.mark.parametrize("counts_as_throttling", [True, False])
def test_a_peers_guard_follows_a_raise_of_writes_before_replication_falls_behind(counts_as_throttling):
    run = played(in_both(SCALED), regions=BOTH_GUARDED, aws={"replication_throttle_events": counts_as_throttling})

    assert values(run, "write.min") == [tuning.CAPACITY_HEADROOM * DEMAND, DEMAND, 200]
    assert values(run, "write.min", PEER)[0] == tuning.FORECAST_HEADROOM * DEMAND
    assert pages(run) == pages(run, PEER) == run.result()["drift"] == []


def test_a_lagging_replica_pages_with_a_command_for_that_region():
    table = provisioned(auto_scaling={"min": 200, "max": 5000}, warm=8000, traffic=LOAD)

    [page] = pages(played(in_both(table), minutes=50))

    assert page.attributes["event"] == "replica-lagging"
    assert f"register-scalable-target --region {PEER}" in page.body


def test_a_raise_outlasts_an_unreachable_region_and_pages():
    run = played(READ_IN_THE_PEER, minutes=230, regions={PEER: {"unreachable": [[100, 180]]}})

    [_, (restored_at, _)] = changes(run, "read.maximum")
    [page] = pages(run)
    assert restored_at > 180
    assert f"{PEER} cannot be read" in page.subject


@pytest.mark.parametrize("regions", [{}, BOTH_GUARDED], ids=["told", "taken on by its guard"])
def test_a_new_replicas_copy_of_a_raise_goes_back_or_is_told(regions):
    added = {"minute": 30, "table": "orders", "setting": "add-replica", "to": PEER}

    run = played(SCALED, minutes=240, changes=[added], regions=regions)

    told = [page for page in pages(run) if page.attributes["event"] == "left"]
    if regions:
        assert (told, run.result()["drift"]) == ([], [])
    else:
        replay(run, told[0])
        assert run.result()["drift"] == []


def test_regions_that_hang_do_not_keep_the_timer_from_a_regional_table():
    regional = on_demand("users", maximum=MAXIMUM, traffic=LOAD)
    peers = [PEER, "eu-west-2", "eu-west-3", "eu-north-1", "us-west-2", "us-east-2", "ap-south-1", "ca-central-1"]
    run = simulation(on_demand(maximum=MAXIMUM) | {"replicas": peers}, regional, config=OPTED_IN).run(10)

    def hang(answer, call):
        if call.region == HOME:
            return answer(call)
        run.clock.sleep(8)
        raise ReadTimeoutError(endpoint_url=call.region)

    run.region.wire.interceptors.append(hang)

    assert values(run.run(140), "write.maximum")[1:] == [MAXIMUM]


def test_a_regional_table_is_raised_though_the_search_for_legacy_tables_fails():
    run = simulation(on_demand(maximum=MAXIMUM, traffic=LOAD))

    assert changes(refusing(run, "DescribeGlobalTable", "ThrottlingException", "Rate exceeded").run(25))


def test_a_peers_own_read_maximum_is_not_the_homes_affair_but_its_writes_are():
    table = on_demand(maximum=MAXIMUM) | {"read": {"maximum": 50}}

    run = played(in_both(table, read={"maximum": MAXIMUM, "traffic": LOAD}, write={"traffic": LOAD}), minutes=25)

    [page] = pages(run)
    assert "writes need a person" in page.subject
    assert "reads are throttled" not in text(run).lower()


@pytest.mark.parametrize("is_in_the_home", [True, False])
def test_another_region_pages_for_a_peak_only_if_the_home_does_not_know_of_it(is_in_the_home):
    peak = {"table": "orders", "time": "02:00", "timezone": "UTC", "minutes": 10, "writes": 2000}
    with_peak = OPTED_IN | {"default_profile": "reversible", "tag_profiles": ["reversible"], "peaks": [peak]}
    table, config = in_both(on_demand(maximum=MAXIMUM)), with_peak if is_in_the_home else OPTED_IN

    run = played(table, minutes=110, config=config, regions={PEER: {"config": with_peak}})

    assert bool(changes(run)) == is_in_the_home
    assert minutes_of(pages(run, PEER)) == ([] if is_in_the_home else [120 - 60])


@pytest.mark.parametrize("kind", ["strong", "multi-account", "legacy"])
def test_other_kinds_of_global_table_are_only_reported(kind):
    run = played(in_both(on_demand(maximum=MAXIMUM, traffic=LOAD)) | {"global_table": kind}, minutes=40)

    assert changes(run) == []
    assert "global table, which the guard never changes" in pages(run)[0].body


def test_a_table_with_no_replica_is_not_global_whatever_version_it_reports():
    run = played(on_demand(maximum=MAXIMUM, traffic=LOAD) | {"global_table": "same-account"}, minutes=30, config={})

    assert values(run, "write.maximum") == [
        MAXIMUM + int(REVERSIBLE.max_extra_usd_per_hour / (3600 * USD_PER_REQUEST_UNIT["write"]))
    ]


def replay(run, message):
    """Run a message's `aws` commands, as a person would."""
    commands = [shlex.split(line) for line in message.body.splitlines() if line.startswith("    aws ")]
    assert commands
    for _, service, operation, *options in commands:
        if operation == "wait":
            run.sleep(60)
            continue
        given = dict(zip(options[::2], options[1::2], strict=True))
        client = region_of(run, given.pop("--region")).wire.session().client(service)
        parameters = {
            option.title().replace("-", ""): json.loads(value) if value[0] in "[{0123456789" else value
            for option, value in given.items()
        }
        getattr(client, operation.replace("-", "_"))(**parameters)
    run.sleep(10 * 60)


@pytest.mark.parametrize("index", [None, "by-status"])
def test_the_command_for_fixed_reads_leaves_the_peers_own_capacity(index):
    here, there = {"read": {"capacity": 100, "warm": 9000, "traffic": LOAD}}, {"read": {"capacity": 9000}}
    if index:
        here, there = ({"indexes": [{"name": index, **each}]} for each in (here, there))
    run = played(in_both(provisioned(auto_scaling={"min": 5, "max": 50}) | here, **there), minutes=30)

    replay(run, pages(run)[0])

    assert lane(run, index, "read").capacity > DEMAND
    assert lane(run, index, "read", region=PEER).capacity == 9000


@pytest.mark.parametrize("direction", ["read", "write"])
def test_the_commands_for_a_maximum_leave_the_peers_own_read_maximum(direction):
    table = on_demand(maximum=MAXIMUM) | {"read": {"maximum": MAXIMUM}}
    table[direction] = table[direction] | {"traffic": LOAD}
    run = played(in_both(table, read={"maximum": 9000}), minutes=30, aws={"write_maximum_resets_reads": True})

    replay(run, pages(run)[0])

    assert changes(run) == []
    assert lane(run, direction=direction).maximum > DEMAND
    assert lane(run, direction="read", region=PEER).maximum == 9000


def test_the_commands_for_writes_raise_a_peer_only_where_it_has_less():
    run = played(
        in_both(SCALED, write={"auto_scaling": {"min": 200, "max": 20_000}}),
        minutes=30,
        config=OPTED_IN | {"tables": {"orders": "observe"}},
    )

    replay(run, pages(run)[0])

    assert min(lane(run).capacity, lane(run, region=PEER).capacity) > DEMAND
    assert "--max-capacity 20000" in pages(run)[0].body

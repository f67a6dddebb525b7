"""The client hook, `anticipate`, choosing by price, and known peaks."""

import math

import pytest

from tests.scenarios import capped, changes, messages, on_demand, provisioned, simulation, surge, text, throttled_share
from throttle_guard.client import BUS_NAME, DETAIL_TYPE, SOURCE
from throttle_guard.core.tuning import MAXIMUM_HEADROOM, NEAR_SHARE
from throttle_guard_sim.cloud.account import ACCOUNT
from throttle_guard_sim.cloud.physics import USD_PER_REQUEST_UNIT
from throttle_guard_sim.scenario import REGION
from throttle_guard_sim.simulation import Controller

HOOK = Controller.GUARD_HOOK
REPORTED_MAXIMUM = math.ceil(MAXIMUM_HEADROOM * 2000 / NEAR_SHARE)  # for a reported load of 2,000
SCALED = {"capacity": 300, "warm": 20_000, "auto_scaling": {"min": 300, "max": 20_000}}


def report(played, sender="one", requests=3000, table="orders"):
    window = {"index": None, "direction": "write", "reason": "TableWriteMaxOnDemandThroughputExceeded", "units": 1}
    window |= {"start": played.now() - 2, "seconds": 2, "requests": requests, "attempts": requests}
    detail = {"version": 1, "sender": sender, "table": table, "throttles": [window]}
    played.region.events.emit(BUS_NAME, SOURCE, DETAIL_TYPE, detail)


@pytest.mark.parametrize("hook_seconds", [10, 45])
def test_a_client_report_brings_the_raise_as_soon_as_it_arrives(hook_seconds):
    played = simulation(capped(), controller=HOOK, aws={"hook_seconds": hook_seconds}).run(20)

    assert [(round(change.second), change.new) for change in played.changes] == [
        (5 * 60 + hook_seconds, REPORTED_MAXIMUM)
    ]


@pytest.mark.parametrize("retries", [3, 9])
@pytest.mark.parametrize("profile", ["reversible", "full"])
def test_retries_in_the_metrics_do_not_raise_again_what_a_client_report_has_met(profile, retries):
    table = provisioned(profile=profile, **SCALED, retries=retries, traffic=surge(100, 4000))

    raises = [new for _, new in changes(simulation(table, controller=HOOK).run(25), "write.min")]

    assert 4000 <= max(raises) <= 1.5 * 4000


def test_the_hook_sizes_refused_scans_by_those_that_were_served():
    scans = {"maximum": 500, "units_per_request": 100, "traffic": surge(0, 20)}
    played = simulation(on_demand() | {"read": scans}, controller=HOOK).run(6)

    assert changes(played) == [(5.2, "read.maximum", REPORTED_MAXIMUM)]


def test_client_reports_add_up_across_processes():
    played = simulation(on_demand(maximum=500, traffic=[[0, 400]])).run(5)
    for sender in range(10):
        report(played, str(sender), requests=40)
    played.sleep(5)
    report(played, "0", requests=40)

    assert changes(played.run(6), "write.maximum")[-1][1] == 2 * (500 + 10 * 20)


def test_a_forged_client_report_stays_within_the_limits_and_is_soon_undone_and_then_ignored():
    played = simulation(on_demand(maximum=500, traffic=[[0, 100]]), on_demand("other", None, maximum=500)).run(5)
    for table in ("orders", "other"):
        report(played, requests=1e9, table=table)
    played.run(15)
    report(played, requests=1e9)

    affordable = 500 + int(10 / (3600 * USD_PER_REQUEST_UNIT["write"]))  # for the budget of $10 an hour
    made = [(change.table, change.new) for change in played.run(30).changes]
    assert made == [("orders", affordable), ("orders", 500)]


@pytest.mark.parametrize("lag", [60, 120, 180])
@pytest.mark.parametrize("start", [20, 20.5, 33])
@pytest.mark.parametrize("minutes", [10, 17, 60])
def test_a_ramp_from_half_a_maximum_throttles_nothing(minutes, start, lag):
    ramp = [[0, 500], [start, 500], [start + 3 * minutes, 2000]]
    played = simulation(on_demand(profile="full", maximum=1000, traffic=ramp), aws={"metric_lag_seconds": lag})

    assert played.run(start + 3 * minutes + 5).result()["throttled_units"] == 0
    assert played.guard.incidents == []


@pytest.mark.parametrize(
    "table",
    [
        provisioned(profile="full", capacity=1000, warm=6000, traffic=[[0, 500], [20, 500], [50, 2000]]),
        provisioned(
            profile="full", warm=6000, auto_scaling={"min": 800, "max": 1000}, traffic=[[0, 500], [20, 500], [50, 2000]]
        ),
        on_demand(profile="full", traffic=[[0, 1500], [20, 1500], [80, 7500]]),
    ],
    ids=["burst-credit", "scaling-maximum", "warm-throughput"],
)
def test_other_limits_are_met_ahead_too(table):
    assert throttled_share(simulation(table, controller=Controller.NONE).run(80)) > 0.01
    assert throttled_share(simulation(table).run(80)) == 0


def test_noise_that_burst_credit_absorbs_buys_nothing():
    noise = [[minute + edge, 1400 if minute % 7 == 3 else 600] for minute in range(120) for edge in (0, 1)]
    played = simulation(provisioned(profile="full", capacity=1000, warm=4000, traffic=noise)).run()

    assert (played.changes, messages(played)) == ([], [])


@pytest.mark.parametrize(("profile", "switches"), [("reversible", []), ("full", ["on-demand"])])
@pytest.mark.parametrize("every", [30, 60])
def test_a_job_that_recurs_is_throttled_once(profile, switches, every):
    job = provisioned(profile=profile, **SCALED, traffic=surge(100, 3000, 10, 16), repeat_minutes=every)
    played = simulation(job, minutes=270).run(every)
    first = played.result()["throttled_units"]

    assert first > 0
    assert played.run().result()["throttled_units"] == first
    assert [new for _, new in changes(played, "mode")][:1] == switches


def test_a_busy_table_is_not_switched_for_surges_that_it_nearly_rides_out():
    busy = {"capacity": 4300, "warm": 20_000, "auto_scaling": {"min": 4300, "max": 20_000}}
    table = provisioned(profile="full", **busy, traffic=surge(3000, 9000, 10, 14), repeat_minutes=60)

    assert changes(simulation(table, minutes=300).run(), "mode") == []


def test_the_owner_is_told_once_when_on_demand_would_be_cheaper_for_good():
    job = provisioned(capacity=1200, traffic=surge(20, 4000, 10, 13), repeat_minutes=60)
    played = simulation(job, minutes=14 * 60).run()

    assert text(played).count("On-demand would be cheaper for good") == 1
    assert "a month" in text(played)


def peak(**more):
    return {"table": "orders", "time": "03:00", "timezone": "Europe/Berlin", "minutes": 20, "writes": 3000} | more


def test_a_known_peak_is_met_on_the_table_and_its_index_and_then_let_go():
    table = provisioned(capacity=100, traffic=surge(50, 3000, 120, 140))
    table["indexes"] = [{"name": "by-status", "write": {"auto_scaling": {"min": 100, "max": 200}}}]
    played = simulation(table, config={"peaks": [peak()]}, minutes=170).run()

    assert played.result()["throttled_units"] == 0
    assert min(change.second for change in played.changes) >= 100 * 60
    assert played.owner.drift() == []


def test_a_known_peak_is_pre_warmed_where_the_profile_allows():
    table = on_demand(profile="full", maximum=8000, traffic=surge(100, 9000, 120, 140))
    played = simulation(table, config={"peaks": [peak(writes=9000)]}, minutes=170).run()

    assert played.result()["throttled_units"] == 0
    assert [setting for _, setting, _ in changes(played)][:2] == ["write.warm", "write.maximum"]


def test_a_peak_on_another_day_changes_nothing():
    played = simulation(on_demand(maximum=500), config={"peaks": [peak(days=["tue"])]}, minutes=150).run()

    assert (played.changes, messages(played)) == ([], [])


@pytest.mark.parametrize(
    ("table", "more", "reason"),
    [
        (on_demand(maximum=100), {}, "max_raise_factor"),
        (on_demand(profile=None, maximum=1000), {}, 'The profile "observe" does not allow raise-maximum'),
        (on_demand(), {"writes": 9000}, "does not allow prewarm"),
        (on_demand(profile="full"), {"writes": 50_000}, "per-table quota"),
        (on_demand(maximum=500), {"minutes": 900}, "max_extra_usd_per_day"),
    ],
)
def test_a_peak_that_cannot_be_met_is_reported_at_once(table, more, reason):
    played = simulation(table, config={"peaks": [peak(time="20:00", **more)]}).run(30)

    [page] = messages(played, event="peak-unmet", severity="page")
    assert page.second < 60
    assert reason in page.body


def test_a_peak_on_a_table_that_does_not_exist_is_one_warning():
    [sent] = messages(simulation(on_demand("other"), config={"peaks": [peak(time="1:00")]}).run(150))

    assert (sent.attributes["event"], sent.attributes["severity"]) == ("peak-unmet", "warning")
    assert "no such table" in sent.body


@pytest.mark.parametrize(
    ("place", "is_here"),
    [
        ({"account": ACCOUNT, "region": REGION}, True),
        ({"account": "999999999999"}, False),
        ({"account": ACCOUNT, "region": "eu-west-1"}, False),
    ],
)
def test_a_peak_counts_only_in_the_account_and_region_that_it_names(place, is_here):
    peaks = [peak(time="0:20", timezone="UTC", table=table, **place) for table in ("orders", "missing")]
    played = simulation(on_demand(maximum=500), config={"peaks": peaks}).run(20)

    assert bool(played.changes) == bool(messages(played, table="missing")) == is_here


def test_bursts_that_a_quick_raise_hides_are_learned_at_the_first_relapse():
    table = provisioned(capacity=100, within_seconds=5, traffic=[[0, 50]])
    played = simulation(table, controller=HOOK, aws={"burst_credit_seconds": 0}).run()

    raised = 1.5 * 50 * 60 / 5  # a minute's requests come in five seconds
    assert [new for _, new in changes(played, "write.capacity")] == [raised, 100, raised]
    assert played.guard.incidents[-1]["cause"] == "micro-burst"


def test_of_lone_spikes_that_burst_credit_absorbs_only_the_first_brings_a_raise():
    table = provisioned(profile="full", **SCALED, traffic=surge(200, 1200, 20, 21), repeat_minutes=30)

    (raised_at, _), (restored_at, restored_to) = changes(simulation(table).run(), "write.min")

    assert (raised_at, restored_at, restored_to) == (23, 29, 300)  # once the metrics of its own time have shown no need

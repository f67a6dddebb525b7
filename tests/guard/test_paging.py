"""A page follows from how much is lost, and from whether help is coming."""

import re
from itertools import pairwise

import pytest

from tests.scenarios import (
    capped,
    changes,
    context_of,
    messages,
    minutes_of,
    on_demand,
    pages,
    provisioned,
    refusing,
    simulation,
    surge,
    text,
)
from throttle_guard.controller import operator
from throttle_guard_sim.cloud.account import moment
from throttle_guard_sim.scenario import OwnerChange

FIRST_PAGE_MINUTE = 8  # a surge from minute 5, a minute of metrics, and their lag of two


def set_maximum(played, units, index=None):
    played.owner.make(OwnerChange(minute=0, table="orders", index=index, setting="write.maximum", to=units))


def commanded_maximums(page):
    return [int(units) for units in re.findall(r'"MaxWriteRequestUnits":(\d+)', page.body)]


def test_a_page_repeats_after_an_hour_and_then_at_doubling_intervals():
    paged = minutes_of(pages(simulation(capped(profile=None, end=8 * 60)).run(8 * 60)))

    assert paged[0] == FIRST_PAGE_MINUTE
    assert [later - earlier for earlier, later in pairwise(paged)] == pytest.approx([60, 120, 240], abs=3)


def test_a_page_is_filed_under_the_side_that_loses_most():
    table = on_demand(profile=None, maximum=50, traffic=surge(10, 400))
    table["read"] = {"maximum": 20_000, "warm": 40_000, "traffic": surge(100, 20_600)}  # more events, and 3% lost
    [page] = pages(simulation(table).run(20))

    assert page.subject.startswith("[PAGE] orders: writes need a person")
    assert commanded_maximums(page) == [800]


def test_a_small_loss_does_not_page():
    played = simulation(on_demand(profile=None, maximum=500, traffic=surge(100, 510, end=60))).run(70)

    assert messages(played, event="throttled")
    assert pages(played) == []


def test_an_outage_that_began_during_a_mute_pages_when_the_mute_ends():
    played = simulation(capped(profile=None, end=90)).run(1)
    operator.mute(context_of(played), "orders", 20 * 60)

    assert minutes_of(pages(played.run(60))) == [21]


def test_a_recurring_job_pages_again_only_when_it_is_much_higher():
    runs = [
        surge(100, units, start, start + 8)[1:] for start, units in [(5, 1000), (65, 1100), (125, 950), (185, 3000)]
    ]
    table = on_demand(profile=None, maximum=500, traffic=[[0, 100], *(point for run in runs for point in run)])

    assert [minute // 60 for minute in minutes_of(pages(simulation(table).run(240)))] == [0, 3]


def test_the_command_of_a_page_is_enough_for_the_table_and_its_indexes():
    table = capped(profile=None, end=90) | {"indexes": [{"name": "by-status", "write": {"maximum": 800}}]}
    [page] = pages(simulation(table).run(20))

    assert "75% of write attempts are throttled" in page.body
    assert "by-status" in page.body
    assert commanded_maximums(page) == [2 * 2000, 2 * 2000]


def test_throttling_that_goes_on_after_a_persons_fix_brings_the_new_figure():
    table = on_demand(
        profile=None, maximum=500, warm=20_000, traffic=[[0, 100], [5, 100], [5, 800], [9, 800], [10, 3000]]
    )
    played = simulation(table).run(10)
    set_maximum(played, *commanded_maximums(*pages(played)))

    [first, second] = pages(played.run(25))
    assert (commanded_maximums(first), commanded_maximums(second)) == ([2 * 800], [2 * 3000])


def test_the_page_for_the_hourly_budget_has_a_command():
    config = {"profiles": {"tight": {"extends": "reversible", "max_extra_usd_per_hour": 1}}}
    [page] = pages(simulation(capped(profile="tight", end=60), config=config).run(40))

    assert "max_extra_usd_per_hour" in page.body
    assert commanded_maximums(page) == [2 * 2000]


def test_every_page_after_a_deploy_lowered_a_raise_offers_to_resume():
    played = simulation(capped(end=120)).run(15)
    set_maximum(played, 500)

    offer = r"To resume the guard and serve this load.*\n +throttle-guard approve orders"
    assert [bool(re.search(offer, page.body)) for page in pages(played.run(110))] == [True, True]


def test_writes_have_not_recovered_while_an_index_still_fails_them():
    table = on_demand(maximum=500, traffic=surge(100, 2000, end=60))
    table["indexes"] = [{"name": "by-status", "write": {"maximum": 100}}]  # max_raise_factor stops it at 1,000
    played = simulation(table).run(55)

    assert "no longer throttled" not in text(played)


def test_a_new_surge_is_not_blamed_on_a_change_that_has_gone_back():
    table = on_demand(maximum=500, traffic=surge(100, 2000) + surge(100, 2000, 200, 215)[1:])
    played = simulation(table).run(230)

    assert [units for _, units in changes(played, "write.maximum")] == [2 * 2000, 500, 2 * 2000]
    assert pages(played) == []


def test_next_does_not_promise_a_change_that_has_been_made():
    table = provisioned(capacity=100, traffic=surge(50, 600)) | {
        "indexes": [{"name": "aaa", "write": {"capacity": 100}}]
    }

    assert "Next: The guard changes" not in text(simulation(table).run())


@pytest.mark.parametrize(
    "error",
    [
        ("LimitExceededException", "Subscriber limit exceeded: Only 500 tables can be updated simultaneously"),
        ("ResourceInUseException", "Table IOPS are currently being updated"),
    ],
)
def test_an_error_that_passes_neither_pages_nor_waits_five_minutes(error):
    played = refusing(simulation(capped()), "UpdateTable", *error, until=8.5).run(20)

    assert changes(played, "write.maximum") == [(9, 2 * 2000)]
    assert pages(played) == []


def test_a_switch_that_meets_any_limit_is_tried_again_soon():
    bursts = provisioned(profile="full", capacity=100, within_seconds=5, traffic=surge(2, 50, end=60))
    undisturbed, played = (simulation(bursts, aws={"burst_credit_seconds": 0}) for _ in range(2))
    [(usual_minute, _)] = changes(undisturbed.run(40), "mode")
    error = "LimitExceededException", "Wording that nobody has seen"
    refusing(played, "UpdateTable", *error, until=usual_minute + 0.5, when=lambda request: "BillingMode" in request)

    [(minute, _)] = changes(played.run(40), "mode")
    assert usual_minute < minute <= usual_minute + 2
    assert pages(played) == []


def test_one_failed_evaluation_of_an_alarm_is_not_reported():
    played = simulation(capped(profile="off"))
    played.region.alarms.evaluation_states["throttle-guard-index-reads"] = "EVALUATION_FAILURE"
    played.run(2).region.alarms.evaluation_states.clear()

    assert messages(played.run(30)) == []


@pytest.mark.parametrize(
    ("message", "cause"),
    [
        ("Table IOPS are currently being updated", "auto-scaling-lag"),
        ("Wording that nobody has seen", "auto-scaling-lag"),
        ("User is not authorized to perform: dynamodb:UpdateTable", "auto-scaling-blocked"),
    ],
)
def test_only_a_lasting_failure_of_auto_scaling_counts_as_blocked(message, cause):
    table = provisioned(profile=None, auto_scaling={"min": 100, "max": 5000}, traffic=surge(50, 2000))
    played = simulation(table).run(7)
    target = played.region.scaling.targets["orders", None, "write"]
    target.activities.append(
        {
            "ActivityId": "failed",
            "ServiceNamespace": "dynamodb",
            "ResourceId": "table/orders",
            "ScalableDimension": "dynamodb:table:WriteCapacityUnits",
            "Description": "Setting write capacity units to 900.",
            "Cause": "monitor alarm AlarmHigh in state ALARM",
            "StartTime": moment(played.now()),
            "StatusCode": "Failed",
            "StatusMessage": f"Failed to set capacity. Reason: {message}",
        }
    )

    assert played.run(8.5).result()["incidents"][0]["cause"] == cause


def test_a_climb_that_outgrows_each_raise_only_briefly_pages_nobody():
    ample = {"extends": "reversible", "max_extra_usd_per_hour": 100, "max_extra_usd_per_day": 500}
    climb = [[0, 640], *([30 + minute, 640 * 2 ** (minute / 10)] for minute in range(45))]
    played = simulation(
        provisioned(profile="ample", capacity=960, warm=30_000, traffic=climb), config={"profiles": {"ample": ample}}
    ).run(85)

    assert len(played.changes) >= 4
    assert pages(played) == []


def test_throttling_that_comes_back_after_every_scale_in_is_told_once_a_day():
    job = {"traffic": surge(160, 4000, 15, 25), "repeat_minutes": 30}
    table = provisioned(profile=None, warm=30_000, auto_scaling={"min": 229, "max": 25_000}, **job)
    played = simulation(table, minutes=600).run()

    assert text(played).count("UTC  Writes are throttled again") == 1


def test_a_raise_of_the_writes_does_not_hold_up_reads_that_only_touch_their_maximum():
    """In their first throttled minute the reads average just under the maximum."""
    table = on_demand(maximum=40, traffic=[[0, 18], [20, 18], [23, 222]])
    table["read"] = {"maximum": 98, "traffic": [[0, 65.29], [20, 65.29], [23, 130.58]]}
    prompt = {"metric_lag_seconds": 50, "query_lag_seconds": 10, "partial_minutes": True}

    played = simulation(table, aws=prompt).run(30)

    assert changes(played, "read.maximum")[0][0] < 23.5
    assert pages(played) == []

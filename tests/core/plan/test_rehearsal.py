"""What stands in the way of a known peak, long before its hour."""

import datetime as dt

import pytest

from tests.core import builders as build
from tests.core import plan_builders as given
from tests.core.builders import INDEX_READS, NOW, READS, WRITES
from tests.core.plan_builders import ON_DEMAND_WRITE_USD, PRICES, PROVISIONED_WRITE_USD, QUOTA, maximum, scaled
from throttle_guard.core.config import Peak, RemedyName
from throttle_guard.core.durations import DAY, HOUR, MINUTE
from throttle_guard.core.model.change import Motive
from throttle_guard.core.model.plan import Blocker, Budget, Obstacle
from throttle_guard.core.model.table import Direction, Side, Table
from throttle_guard.core.observe.peaks import Occurrence
from throttle_guard.core.plan.rehearsal import rehearse
from throttle_guard.core.tuning import BUDGET_LOOKAHEAD_SECONDS, PEAK_HEADROOM, PEAK_RAISE_LEAD_SECONDS, UNDO_SECONDS

MAXIMUM, PEAK, PEAK_SECONDS = 500, 2000, 10 * HOUR
TABLE = build.on_demand({WRITES: {"maximum": MAXIMUM}})
RAISED_SECONDS = PEAK_RAISE_LEAD_SECONDS + PEAK_SECONDS + BUDGET_LOOKAHEAD_SECONDS


def blockers(table=TABLE, load=None, *, starts_in=DAY, state=None, **fields):
    peak = Peak(
        table="orders", time=dt.time(12), timezone="UTC", minutes=PEAK_SECONDS // MINUTE, **load or {"writes": PEAK}
    )
    occurrence = Occurrence(NOW + starts_in, NOW + starts_in + PEAK_SECONDS, peak)
    return rehearse(given.snapshot(table, **fields), state or build.state(table), occurrence).blockers


def on_demand_usd(seconds=RAISED_SECONDS, owners=MAXIMUM):
    """The peak's load above the owner's maximum for `seconds`, and full use on the way back."""
    return ((PEAK - owners) * seconds + (PEAK_HEADROOM * PEAK - owners) * UNDO_SECONDS) * ON_DEMAND_WRITE_USD / HOUR


def over(budget, usd):
    return Blocker(Obstacle.PEAK_OVER_BUDGET, cap=budget, needed_usd=pytest.approx(usd))


def test_a_peak_that_can_be_met_has_nothing_in_its_way():
    assert blockers() == []


def test_a_peak_that_the_owners_settings_serve_needs_no_remedy_and_no_money():
    assert blockers(load={"writes": MAXIMUM}, profile=given.allowing(), daily=0, shared=0) == []


def test_a_table_that_does_not_exist_is_the_only_news():
    assert blockers(Table("orders"), {"index_reads": {"by-date": 10}}) == [Blocker(Obstacle.NO_SUCH_TABLE)]


def test_an_index_that_does_not_exist_is_named():
    load = {"index_reads": {INDEX_READS.index: 10, "by-date": 10}}

    assert blockers(build.on_demand({INDEX_READS: {}}), load) == [
        Blocker(Obstacle.NO_SUCH_INDEX, side=Side("by-date", Direction.READ))
    ]


def test_a_remedy_that_the_profile_lacks_is_known_a_day_ahead():
    [blocker] = blockers(profile=given.allowing())

    assert blocker.obstacle == Obstacle.NOT_IN_PROFILE
    assert blocker.remedy == RemedyName.RAISE_MAXIMUM
    assert [(change.new, change.motive) for change in blocker.would] == [(PEAK_HEADROOM * PEAK, Motive.PEAK)]


@pytest.mark.parametrize(
    ("reads", "expected"),
    [(QUOTA, []), (QUOTA + 1, [Blocker(Obstacle.PEAK_OVER_QUOTA, side=READS, allowed_units=QUOTA)])],
)
def test_a_peak_above_the_quota_is_reported(reads, expected):
    assert blockers(build.on_demand({READS: {"warm": 2 * QUOTA}}), {"reads": reads}) == expected


@pytest.mark.parametrize(("limit", "budget"), [("daily", Budget.DAILY), ("shared", Budget.SHARED)])
def test_a_peak_has_to_be_affordable_from_its_raise_to_the_end_of_its_restore(limit, budget):
    assert blockers(**{limit: 1.001 * on_demand_usd()}) == []
    assert blockers(**{limit: 0.999 * on_demand_usd()}) == [over(budget, on_demand_usd())]


def test_an_extension_counts_towards_a_peak():
    state = build.state(TABLE, extensions_usd={NOW: 0.6 * on_demand_usd()})

    assert blockers(state=state, daily=on_demand_usd() / 2, shared=on_demand_usd() / 2) == []


def test_a_peak_that_has_begun_is_priced_for_the_time_that_is_left_of_its_raise():
    table, state = given.raised(TABLE, {maximum(WRITES): int(PEAK_HEADROOM * PEAK)})
    usd = on_demand_usd(PEAK_SECONDS - HOUR + BUDGET_LOOKAHEAD_SECONDS)

    assert blockers(table, state=state, starts_in=-HOUR, daily=usd / 2) == [over(Budget.DAILY, usd)]


def test_the_charge_for_warming_is_part_of_a_peaks_cost():
    cold = build.on_demand({WRITES: {"maximum": 1500, "warm": 1000}})
    usd = on_demand_usd(owners=1500) + (PEAK_HEADROOM * PEAK - 1000) * PRICES.write_prewarm_unit

    assert blockers(cold, daily=usd / 2) == [over(Budget.DAILY, usd)]


def test_capacity_is_paid_for_in_every_clock_hour_from_the_raise_to_the_restore():
    usd = (PEAK / given.TARGET - 100) * PROVISIONED_WRITE_USD * (1 + 10 + 1)

    assert blockers(build.provisioned({WRITES: scaled(100, 9000)}), daily=usd / 2) == [over(Budget.DAILY, usd)]


def test_a_peak_is_priced_without_the_raises_that_are_in_place_for_another_load():
    owners = build.on_demand({WRITES: {"maximum": MAXIMUM}, READS: {"maximum": 5000}})
    table, state = given.raised(owners, {maximum(WRITES): 5000, maximum(READS): 40_000})

    assert blockers(table, state=state, daily=1.001 * on_demand_usd()) == []
    assert blockers(table, state=state, daily=0.999 * on_demand_usd()) == [over(Budget.DAILY, on_demand_usd())]


def test_a_peak_that_is_being_met_within_its_budget_is_not_reported_near_its_end():
    owners = build.provisioned({WRITES: {"capacity": MAXIMUM}})
    now, units = NOW + 45 * MINUTE, int(PEAK_HEADROOM * PEAK)
    starts_in = HOUR - PEAK_SECONDS  # so it ends in 15 minutes
    daily = 12.1 * (units - MAXIMUM) * PROVISIONED_WRITE_USD
    table, state = given.raised(owners, {given.capacity(WRITES): units}, NOW + starts_in - PEAK_RAISE_LEAD_SECONDS)
    state, _ = given.visit(table, state, {WRITES: [PEAK] * 180}, now=now, daily=daily)

    assert blockers(owners, daily=daily) == []
    assert blockers(table, state=state, starts_in=starts_in, now=now, daily=daily) == []

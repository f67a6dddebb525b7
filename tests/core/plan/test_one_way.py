"""Pre-warming, quota requests and the search for hot keys."""

import pytest

from tests.core import builders as build
from tests.core import plan_builders as given
from tests.core.builders import INDEX_READS, INDEX_WRITES, READS, WRITES
from tests.core.observe.builders import capped, fixed
from tests.core.plan_builders import PRICES, QUOTA, maximum, warm
from throttle_guard.core.config import RemedyName
from throttle_guard.core.model.change import Cause, Motive
from throttle_guard.core.model.plan import Budget, Cap
from throttle_guard.core.model.table import Insights, Setting, SettingKind

WARM, DEMAND = 4000, 6000
TABLE = build.on_demand({INDEX_WRITES: {}})


def prewarmed(table=TABLE, units=DEMAND, *, proven=None, state=None, **limits):
    floor = given.floor(WRITES, units, proven=proven, remedies=[RemedyName.PREWARM])
    return given.plan_for([floor], given.snapshot(table, **limits), state)


def test_partitions_are_warmed_with_headroom_for_a_one_off_charge_that_no_hourly_budget_limits():
    usd = (9000 - WARM) * PRICES.write_prewarm_unit

    assert prewarmed(hourly=0).changes == [build.change(warm(WRITES), WARM, 9000, one_off_usd=usd)]


@pytest.mark.parametrize(
    "table",
    [
        pytest.param(fixed(2 * DEMAND), id="provisioned"),
        pytest.param(capped(None, warm=DEMAND - 999), id="enough whole partitions"),
        pytest.param(capped(None, is_warming=True), id="warming already"),
        pytest.param(capped(WARM), id="held by a maximum"),
    ],
)
def test_no_warmth_is_bought_that_would_not_help(table):
    assert prewarmed(table).changes == []


def test_a_maximum_whose_raise_is_under_way_does_not_hold_up_the_warming():
    state = build.state(capped(100))
    given.sent(state, build.change(maximum(WRITES), 100, 1000))
    given.sent(state, build.change(maximum(WRITES), 1000, 2 * DEMAND))

    assert given.values(prewarmed(capped(100), state=state)) == {warm(WRITES): 9000}


@pytest.mark.parametrize(
    ("daily", "units", "cap"), [(1000, QUOTA, Cap.TABLE_QUOTA), (1000 * PRICES.write_prewarm_unit, 5000, Budget.DAILY)]
)
def test_warming_stops_at_the_quota_or_at_the_daily_budget_and_says_so(daily, units, cap):
    planned = prewarmed(units=2 * QUOTA, daily=daily)

    assert (given.values(planned), given.caps(planned)) == (pytest.approx({warm(WRITES): units}, abs=1), [cap])


@pytest.mark.parametrize(("proven", "expected"), [(DEMAND, 3 * DEMAND), (WARM / 4, None)])
def test_a_prewarm_stays_within_three_times_the_proven_demand(proven, expected):
    assert given.values(prewarmed(units=4 * DEMAND, proven=proven)).get(warm(WRITES)) == expected


def for_incidents(cause, demands, table=TABLE):
    incidents = [build.incident(side, cause, units) for side, units in demands.items()]
    return given.values(given.plan(table, build.state(table, incidents=incidents), daily=0))


def test_a_table_and_its_index_share_one_request_for_the_neediest_but_reads_and_writes_do_not():
    requested = for_incidents(Cause.TABLE_QUOTA, {WRITES: 41_000, INDEX_WRITES: 100_000, READS: 50_000})

    quota = SettingKind.TABLE_QUOTA
    assert requested == {WRITES.setting(quota): 150_000, READS.setting(quota): 75_000}


@pytest.mark.parametrize(
    ("mode", "is_turned_on"), [(Insights.OFF, True), (Insights.ALL_KEYS, False), (Insights.THROTTLED_KEYS, False)]
)
def test_a_hot_index_gets_insights_for_throttled_keys_unless_the_owner_has_a_mode(mode, is_turned_on):
    table = build.on_demand({INDEX_WRITES: {}}, insights={INDEX_WRITES.index: mode})

    values = for_incidents(Cause.HOT_KEY, {INDEX_READS: 2000, INDEX_WRITES: 2000}, table)

    setting = Setting(SettingKind.INSIGHTS, INDEX_WRITES.index)
    assert values == ({setting: Insights.THROTTLED_KEYS} if is_turned_on else {})


@pytest.mark.parametrize(
    ("side", "restoring", "motives"),
    [(INDEX_READS, False, []), (WRITES, False, [Motive.QUIET]), (INDEX_READS, True, [Motive.REQUEST])],
)
def test_insights_stay_on_while_their_own_index_has_an_incident_unless_a_person_asks(side, restoring, motives):
    override = build.override(Setting(SettingKind.INSIGHTS, INDEX_READS.index), Insights.OFF, Insights.THROTTLED_KEYS)
    state = build.state(TABLE, overrides=[override], incidents=[build.incident(side)], restoring=restoring)

    assert [change.motive for change in given.plan(TABLE, state).changes] == motives

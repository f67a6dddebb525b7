"""The values that the guard tells an owner to set."""

import pytest

from tests.core import builders as build
from tests.core import plan_builders as given
from tests.core.builders import INDEX_WRITES, NOW, READS, WRITES
from tests.core.plan_builders import QUOTA, capacity, maximum, scaled, scaling_max, scaling_min, warm
from throttle_guard.core import tuning
from throttle_guard.core.cost import quotas, recommend
from throttle_guard.core.cost.backtest import Load
from throttle_guard.core.cost.pricing import HOURS_IN_A_MONTH
from throttle_guard.core.durations import HOUR
from throttle_guard.core.model.change import Cause, Motive, new_values
from throttle_guard.core.model.table import MODE, Insights, Mode, Setting, SettingKind
from throttle_guard.core.tuning import CAPACITY_HEADROOM, LEAST_HEADROOM, MAXIMUM_HEADROOM
from throttle_guard.core.views import TableViews
from throttle_guard.notify.wording import phrases

DEMAND = 1000
JUST_ENOUGH = round(LEAST_HEADROOM * DEMAND)


def advice(table, units=DEMAND, cause=None, state=None, minutes=None, proven=None):
    demand = given.floor(WRITES, units, cause=cause, proven=proven)
    return recommend.enough_for(build.snapshot(table, minutes), state or build.state(table), demand)


def test_a_maximum_that_is_too_low_is_advised_with_headroom_whatever_the_guards_own_caps():
    changes = advice(build.on_demand({WRITES: {"maximum": 10}}), cause=Cause.ON_DEMAND_MAXIMUM)

    assert changes == [build.change(maximum(WRITES), 10, MAXIMUM_HEADROOM * DEMAND)]


@pytest.mark.parametrize("cause", [Cause.HOT_KEY, Cause.UNKNOWN])
def test_no_limit_is_advised_where_none_is_known_to_help(cause):
    assert advice(build.on_demand({WRITES: {"maximum": 10}}), cause=cause) == []


@pytest.mark.parametrize(
    ("table", "expected"),
    [
        (build.on_demand(), {}),
        (build.on_demand({WRITES: {"maximum": JUST_ENOUGH}}), {}),
        (build.on_demand({WRITES: {"maximum": JUST_ENOUGH - 1}}), {maximum(WRITES): MAXIMUM_HEADROOM * DEMAND}),
        (build.provisioned({WRITES: {"capacity": JUST_ENOUGH}}), {}),
        (build.provisioned({WRITES: {"capacity": JUST_ENOUGH - 1}}), {capacity(WRITES): CAPACITY_HEADROOM * DEMAND}),
    ],
)
def test_a_limit_is_advised_only_if_it_would_be_the_next_to_throttle(table, expected):
    assert new_values(advice(table)) == expected


@pytest.mark.parametrize(("units", "expected"), [(4000, {}), (6000, {warm(WRITES): CAPACITY_HEADROOM * 6000})])
def test_warm_throughput_is_advised_for_a_load_that_the_partitions_cannot_serve(units, expected):
    assert new_values(advice(build.on_demand({WRITES: {"warm": 4000}}), units)) == expected


def test_an_index_is_advised_in_proportion_to_its_share_of_the_writes():
    changes = advice(build.provisioned({INDEX_WRITES: {}}), minutes={WRITES: [5], INDEX_WRITES: [1]})

    units = CAPACITY_HEADROOM * DEMAND
    assert new_values(changes) == {capacity(WRITES): units, capacity(INDEX_WRITES): units / 5}


@pytest.mark.parametrize(
    ("owners_max", "more"),
    [(1500, {}), (1499, {scaling_max(WRITES): MAXIMUM_HEADROOM * DEMAND})],
)
def test_auto_scaling_gets_a_higher_minimum_and_a_higher_maximum_only_if_that_is_in_the_way(owners_max, more):
    changes = advice(build.provisioned({WRITES: scaled(5, owners_max)}))

    assert new_values(changes) == {scaling_min(WRITES): CAPACITY_HEADROOM * DEMAND} | more


@pytest.mark.parametrize(("cause", "advised"), [(None, []), (Cause.AUTO_SCALING_LAG, [scaling_min(WRITES)])])
def test_the_capacity_that_auto_scaling_has_reached_counts_except_on_the_side_that_is_throttled(cause, advised):
    caught_up = scaled(5, 9000, capacity=2000)

    changes = advice(build.provisioned({WRITES: caught_up, INDEX_WRITES: caught_up}), cause=cause)

    assert [change.setting for change in changes] == advised


def test_advice_for_a_raised_minimum_follows_the_demand_and_not_the_raise():
    owners = build.provisioned({WRITES: scaled(5, 3000, capacity=3000)})
    table, state = given.raised(owners, {scaling_min(WRITES): 3000})

    assert new_values(advice(table, state=state)) == {scaling_min(WRITES): CAPACITY_HEADROOM * DEMAND}


def test_advice_for_a_raised_maximum_outlasts_the_raise_and_may_be_below_it():
    table, state = given.raised(build.on_demand({WRITES: {"maximum": 500}}), {maximum(WRITES): 3456})

    assert advice(table, state=state) == [build.change(maximum(WRITES), 3456, MAXIMUM_HEADROOM * DEMAND)]


def test_warm_throughput_is_advised_only_as_far_as_the_demand_is_proven():
    changes = advice(build.on_demand({WRITES: {"warm": 4000}}), 24_000, proven=24_000 / 4)

    assert new_values(changes) == {warm(WRITES): tuning.UNPROVEN_FACTOR * 24_000 / 4}


def test_after_a_switch_the_advice_is_about_the_maximum_that_the_guard_set():
    table, state = given.switched(build.provisioned(), {WRITES: 500})

    assert new_values(advice(table, state=state)) == {maximum(WRITES): MAXIMUM_HEADROOM * DEMAND}


@pytest.mark.parametrize(
    ("units", "cause", "is_advised"),
    [(QUOTA, None, False), (2 * QUOTA, None, True), (10, Cause.TABLE_QUOTA, True), (10, Cause.ACCOUNT_QUOTA, True)],
)
def test_a_quota_increase_is_advised_when_a_quota_is_the_cause_or_would_be(units, cause, is_advised):
    table = build.provisioned({WRITES: {"capacity": QUOTA}})

    request = quotas.increase_for(table, WRITES, units, cause, Motive.THROTTLE)
    assert advice(table, units, cause) == ([request] if is_advised else [])


@pytest.mark.parametrize(("wait", "is_advised"), [(tuning.REFUSAL_RETRY_SECONDS, True), (2 * HOUR, False)])
def test_a_quota_increase_is_not_advised_while_a_request_is_open(wait, is_advised):
    table = build.on_demand()
    request = quotas.increase_for(table, WRITES, DEMAND, Cause.TABLE_QUOTA, Motive.THROTTLE)
    state = build.state(table, retry_at={request.retry_key: NOW + wait})

    assert (request in advice(table, cause=Cause.TABLE_QUOTA, state=state)) == is_advised


@pytest.mark.parametrize(
    ("minutes", "share"),
    [
        ({}, 0),
        ({WRITES: [400]}, 0),
        ({WRITES: [build.throttled(500, 2000), 0]}, 1 - 500 / 2000),
        ({WRITES: [1000], INDEX_WRITES: [1000]}, 1 - 100 / 1000),
        ({WRITES: [2000] + [0] * tuning.FRESH_MINUTES}, 0),
    ],
)
def test_the_share_turned_away_is_that_of_the_tightest_side_at_the_present_load(minutes, share):
    table = build.provisioned({WRITES: scaled(5, 500), INDEX_WRITES: {"capacity": 100}})

    turned_away = phrases.share_turned_away(table, build.usage(table, minutes), [WRITES, INDEX_WRITES])

    assert turned_away == pytest.approx(share)


@pytest.mark.parametrize(
    ("units", "value"), [(0, 1), (7.2, 8), (99, 99), (101, 110), (1200, 1200), (1201, 1300), (2 * QUOTA, QUOTA)]
)
def test_advice_is_rounded_up_to_two_figures_within_the_quota(units, value):
    assert recommend.round_value(build.provisioned(), capacity(WRITES), units) == value


@pytest.mark.parametrize(("guards", "value"), [(1200, 1300), (QUOTA - 1000, QUOTA), (QUOTA, QUOTA - 1000)])
def test_advice_is_never_the_guards_own_value_so_that_a_deploy_can_be_told_from_the_raise(guards, value):
    assert recommend.round_value(build.provisioned({WRITES: {"capacity": guards}}), capacity(WRITES), guards) == value


def test_keeping_a_raise_takes_its_limits_but_not_insights_or_the_capacity_that_auto_scaling_manages():
    owners = build.provisioned({WRITES: scaled(5, 9000)}, insights={None: Insights.OFF})
    not_kept = {Setting(SettingKind.INSIGHTS): Insights.THROTTLED_KEYS, capacity(WRITES): 1234}
    table, state = given.raised(owners, not_kept | {scaling_min(WRITES): 1234, capacity(READS): 500})

    kept = recommend.values_to_keep(state, TableViews(table, state))

    assert kept == [(scaling_min(WRITES), 1300), (capacity(READS), 510)]


def test_keeping_a_switch_takes_the_mode_and_the_maximums_but_no_capacity():
    table, state = given.switched(build.provisioned(), {WRITES: 1234})

    kept = recommend.values_to_keep(state, TableViews(table, state))

    assert kept == [(MODE, Mode.ON_DEMAND), (maximum(WRITES), 1300)]


def test_a_load_is_priced_on_demand_and_at_the_capacity_that_the_settings_would_have_had():
    table = build.provisioned({WRITES: scaled(100, 3000)})
    loads = {READS: Load(NOW, [4, 2] * 30), WRITES: Load(NOW, [700] * 60)}

    provisioned_usd, on_demand_usd = (
        recommend.usd_per_month(given.PRICES, each, loads) / HOURS_IN_A_MONTH
        for each in (table, table.with_values({MODE: Mode.ON_DEMAND}))
    )

    assert provisioned_usd == pytest.approx(5 * given.PROVISIONED_READ_USD + 700 / 0.7 * given.PROVISIONED_WRITE_USD)
    assert on_demand_usd == pytest.approx(3 * given.ON_DEMAND_READ_USD + 700 * given.ON_DEMAND_WRITE_USD)


def test_capacity_is_priced_at_each_clock_hours_highest():
    table, loads = build.provisioned({WRITES: scaled(100, 3000)}), {WRITES: Load(NOW, [700] * 15 + [0] * 105)}

    usd = recommend.usd_per_month(given.PRICES, table, loads)

    assert usd == pytest.approx((1000 + 100) / 2 * given.PROVISIONED_WRITE_USD * HOURS_IN_A_MONTH)


@pytest.mark.parametrize(("present", "other", "is_worth_it"), [(1000, 899, True), (1000, 901, False), (12, 3, False)])
def test_a_saving_has_to_be_large_both_in_dollars_and_as_a_share(present, other, is_worth_it):
    assert recommend.is_worth_a_change(present, other) == is_worth_it


def test_the_values_for_good_are_the_sides_own_and_start_from_the_owners():
    owners = build.on_demand({WRITES: {"maximum": 500}, INDEX_WRITES: {"maximum": 500}})
    table, state = given.raised(owners, {maximum(WRITES): 3456})

    changes = recommend.for_good(build.snapshot(table), state, WRITES, DEMAND, DEMAND)

    assert changes == [build.change(maximum(WRITES), 500, MAXIMUM_HEADROOM * DEMAND)]

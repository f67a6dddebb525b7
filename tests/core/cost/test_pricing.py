"""What throughput costs, and how much of that is the guard's doing."""

import pytest

from tests.core import builders as build
from tests.core.builders import INDEX_READS, INDEX_WRITES, READS, WRITES
from tests.core.plan_builders import (
    ON_DEMAND_READ_USD,
    ON_DEMAND_WRITE_USD,
    PRICES,
    PROVISIONED_READ_USD,
    PROVISIONED_WRITE_USD,
    TARGET,
    capacity,
    maximum,
    scaled,
    scaling_max,
    scaling_min,
)
from throttle_guard.core.config import Prices
from throttle_guard.core.cost import pricing
from throttle_guard.core.model.table import MODE, Direction, Mode


def extra_at_use(owners, values, use):
    idle = dict.fromkeys(owners.sides, 0)
    return pricing.extra_at_use(PRICES, owners.with_values(values), owners, idle | use)


def extra_at_full_use(owners, values, shares=None):
    return pricing.extra_at_full_use(PRICES, owners.with_values(values), owners, shares or {})


@pytest.mark.parametrize(
    ("direction", "mode", "usd"),
    [
        (Direction.READ, Mode.PROVISIONED, PROVISIONED_READ_USD),
        (Direction.WRITE, Mode.PROVISIONED, PROVISIONED_WRITE_USD),
        (Direction.READ, Mode.ON_DEMAND, ON_DEMAND_READ_USD),
        (Direction.WRITE, Mode.ON_DEMAND, ON_DEMAND_WRITE_USD),
    ],
)
def test_a_unit_has_the_configured_price_and_costs_more_in_the_infrequent_access_class(direction, mode, usd):
    standard, infrequent = build.on_demand(), build.on_demand(is_infrequent_access=True)

    assert pricing.unit_hour_usd(PRICES, standard, direction, mode) == pytest.approx(usd)
    assert pricing.unit_hour_usd(PRICES, infrequent, direction, mode) == pytest.approx(
        PRICES.infrequent_access_factor * usd
    )


def test_an_on_demand_table_pays_for_what_it_serves():
    usd = pricing.usd_per_hour(PRICES, build.on_demand(), {READS: 300, WRITES: 40})

    assert usd == pytest.approx(300 * ON_DEMAND_READ_USD + 40 * ON_DEMAND_WRITE_USD)


@pytest.mark.parametrize(
    ("side", "use", "paid_units"),
    [
        ({"capacity": 100}, 0, 100),
        ({"capacity": 100}, 500, 100),
        (scaled(100, 1000), 0, 100),
        (scaled(100, 1000), 350, 350 / TARGET),
        (scaled(100, 1000), 5000, 1000),
    ],
)
def test_a_provisioned_table_pays_for_the_capacity_that_its_settings_come_to(side, use, paid_units):
    usd = pricing.usd_per_hour(PRICES, build.provisioned({WRITES: side}), {WRITES: use})

    assert usd == pytest.approx(paid_units * PROVISIONED_WRITE_USD)


class TestAtTheMeasuredUse:
    @pytest.mark.parametrize(("use", "extra_units"), [(0, 0), (400, 0), (500, 0), (800, 800 - 500)])
    def test_a_raised_maximum_costs_only_what_the_owners_would_have_turned_away(self, use, extra_units):
        owners = build.on_demand({WRITES: {"maximum": 500}})

        usd = extra_at_use(owners, {maximum(WRITES): 2000}, {WRITES: use})

        assert usd == pytest.approx(extra_units * ON_DEMAND_WRITE_USD)

    def test_room_under_the_owners_maximum_for_reads_does_not_pay_for_extra_writes(self):
        owners = build.on_demand({READS: {"maximum": 500}, WRITES: {"maximum": 500}})

        usd = extra_at_use(owners, {maximum(READS): 2000, maximum(WRITES): 2000}, {READS: 100, WRITES: 800})

        assert usd == pytest.approx((800 - 500) * ON_DEMAND_WRITE_USD)

    def test_writes_that_a_raised_index_lets_in_are_priced_on_the_table_too(self):
        owners = build.on_demand({INDEX_WRITES: {"maximum": 500}})

        usd = extra_at_use(owners, {maximum(INDEX_WRITES): 2000}, {WRITES: 3000, INDEX_WRITES: 1000})

        turned_away_share = 1 - 500 / 1000
        assert usd == pytest.approx(turned_away_share * (3000 + 1000) * ON_DEMAND_WRITE_USD)

    def test_raised_capacity_is_paid_for_even_when_it_is_idle(self):
        usd = extra_at_use(build.provisioned(), {capacity(READS): 105, capacity(WRITES): 205}, {})

        assert usd == pytest.approx((105 - 5) * PROVISIONED_READ_USD + (205 - 5) * PROVISIONED_WRITE_USD)

    def test_the_owners_auto_scaling_is_taken_to_stay_at_its_minimum(self):
        usd = extra_at_use(build.provisioned({WRITES: scaled(100, 3000)}), {scaling_min(WRITES): 2000}, {WRITES: 700})

        assert usd == pytest.approx((2000 - 100) * PROVISIONED_WRITE_USD)

    def test_the_climb_of_a_side_that_the_guard_left_alone_is_not_its_cost(self):
        owners = build.provisioned({READS: scaled(100, 3000)})

        usd = extra_at_use(owners, {capacity(WRITES): 205}, {READS: 2000})

        assert usd == pytest.approx((205 - 5) * PROVISIONED_WRITE_USD)

    def test_a_switch_costs_the_requests_less_the_capacity_that_it_replaced(self):
        usd = extra_at_use(build.provisioned(), {MODE: Mode.ON_DEMAND}, {WRITES: 1000})

        assert usd == pytest.approx(1000 * ON_DEMAND_WRITE_USD - 5 * (PROVISIONED_READ_USD + PROVISIONED_WRITE_USD))

    def test_a_switch_that_saves_money_earns_no_credit(self):
        assert extra_at_use(build.provisioned({WRITES: {"capacity": 1000}}), {MODE: Mode.ON_DEMAND}, {}) == 0


class TestAtFullUse:
    @pytest.mark.parametrize("owners", [build.on_demand(), build.provisioned({WRITES: scaled(5, 100)})])
    def test_the_owners_own_settings_cost_nothing_extra(self, owners):
        assert extra_at_full_use(owners, {}) == 0

    def test_reads_are_priced_alone_and_writes_on_the_table_and_every_index(self):
        owners = build.on_demand({READS: {"maximum": 100}, WRITES: {"maximum": 500}, INDEX_WRITES: {}})

        usd = extra_at_full_use(owners, {maximum(READS): 300, maximum(WRITES): 2000})

        assert usd == pytest.approx((300 - 100) * ON_DEMAND_READ_USD + 2 * (2000 - 500) * ON_DEMAND_WRITE_USD)

    def test_raising_an_index_as_far_as_its_table_adds_nothing_to_the_price(self):
        owners = build.on_demand({WRITES: {"maximum": 500}, INDEX_WRITES: {"maximum": 500}})

        first_step = extra_at_full_use(owners, {maximum(WRITES): 2000})
        both = extra_at_full_use(owners, {maximum(WRITES): 2000, maximum(INDEX_WRITES): 2000})

        assert first_step == both == pytest.approx(2 * (2000 - 500) * ON_DEMAND_WRITE_USD)

    def test_fixed_capacity_costs_the_difference_on_each_side_that_was_raised(self):
        owners = build.provisioned({INDEX_WRITES: {}})

        usd = extra_at_full_use(owners, {capacity(READS): 55, capacity(WRITES): 105, capacity(INDEX_WRITES): 205})

        assert usd == pytest.approx((55 - 5) * PROVISIONED_READ_USD + (105 - 5 + 205 - 5) * PROVISIONED_WRITE_USD)

    def test_a_minimum_within_the_owners_maximum_costs_its_rise(self):
        usd = extra_at_full_use(build.provisioned({WRITES: scaled(100, 3000)}), {scaling_min(WRITES): 2000})

        assert usd == pytest.approx((2000 - 100) * PROVISIONED_WRITE_USD)

    @pytest.mark.parametrize(("index_max", "index_units"), [(10_000, (700 - 5) / TARGET), (300, 300 - 100)])
    def test_writes_that_a_raise_lets_in_scale_an_index_out_as_far_as_its_maximum(self, index_max, index_units):
        owners = build.provisioned({INDEX_WRITES: scaled(100, index_max)})

        usd = extra_at_full_use(owners, {capacity(WRITES): 700})

        assert usd == pytest.approx((700 - 5 + index_units) * PROVISIONED_WRITE_USD)

    def test_a_raised_scaling_maximum_costs_the_capacity_that_the_added_load_would_bring(self):
        usd = extra_at_full_use(build.provisioned({WRITES: scaled(100, 3000)}), {scaling_max(WRITES): 3700})

        assert usd == pytest.approx((3700 - 3000) / TARGET * PROVISIONED_WRITE_USD)

    def test_a_switch_costs_its_maximums_less_what_the_owner_paid_when_idle(self):
        owners = build.provisioned({READS: scaled(1, 3000), WRITES: scaled(1, 3000), INDEX_WRITES: {}})
        maximums = {maximum(READS): 300, maximum(INDEX_READS): 200, maximum(WRITES): 1000}

        usd = extra_at_full_use(owners, {MODE: Mode.ON_DEMAND} | maximums)

        idle_usd = (1 + 5) * (PROVISIONED_READ_USD + PROVISIONED_WRITE_USD)
        assert usd == pytest.approx((300 + 200) * ON_DEMAND_READ_USD + 2 * 1000 * ON_DEMAND_WRITE_USD - idle_usd)

    def test_a_maximum_that_the_owner_set_after_a_switch_is_not_the_guards_cost(self):
        owners = build.provisioned({READS: {"maximum": 9000}})

        usd = extra_at_full_use(owners, {MODE: Mode.ON_DEMAND, maximum(WRITES): 1000})

        freed_usd = 5 * (PROVISIONED_READ_USD + PROVISIONED_WRITE_USD)
        assert usd == pytest.approx(1000 * ON_DEMAND_WRITE_USD - freed_usd)

    def test_a_switch_gets_no_credit_for_capacity_that_is_reserved(self):
        owners = build.provisioned({WRITES: {"capacity": 1000}})
        guards = owners.with_values({MODE: Mode.ON_DEMAND, maximum(READS): 10, maximum(WRITES): 10})

        usd = pricing.extra_at_full_use(Prices(reserved=True), guards, owners, {})

        assert usd == pytest.approx(10 * (ON_DEMAND_READ_USD + ON_DEMAND_WRITE_USD))

    def test_a_switch_that_cannot_cost_more_than_the_capacity_did_costs_nothing(self):
        owners = build.provisioned({WRITES: {"capacity": 1000}})

        assert extra_at_full_use(owners, {MODE: Mode.ON_DEMAND, maximum(READS): 10, maximum(WRITES): 10}) == 0


@pytest.mark.parametrize("share", [0, 0.05, 2])
def test_an_index_is_priced_by_its_share_of_the_writes(share):
    owners = build.on_demand({WRITES: {"maximum": 500}, INDEX_WRITES: {}})

    usd = extra_at_full_use(owners, {maximum(WRITES): 2000}, {INDEX_WRITES: share})

    assert usd == pytest.approx((2000 - 500) * (1 + share) * ON_DEMAND_WRITE_USD)

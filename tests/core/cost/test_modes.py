"""The price of a table's recorded load, as provisioned and on demand."""

import pytest

from tests.core import builders as build
from tests.core.builders import NOW, READS, VISIBLE_UNTIL, WRITES
from tests.core.plan_builders import (
    ON_DEMAND_READ_USD,
    ON_DEMAND_WRITE_USD,
    PRICES,
    PROVISIONED_READ_USD,
    PROVISIONED_WRITE_USD,
    TARGET,
    scaled,
)
from throttle_guard.core import tuning
from throttle_guard.core.cost.modes import in_both_modes, is_on_demand_cheaper, usd_per_hour
from throttle_guard.core.durations import MINUTE

IDLE_READS_USD = 5 * PROVISIONED_READ_USD


def test_all_demand_is_priced_on_demand_and_at_the_capacity_that_the_settings_would_have_had():
    table = build.provisioned({WRITES: scaled(100, 3000)})
    usage = build.usage(table, {READS: [40, 20], WRITES: [0, build.throttled(100, 700)]})

    provisioned_usd = IDLE_READS_USD + (100 + 700 / TARGET) / 2 * PROVISIONED_WRITE_USD
    on_demand_usd = (40 + 20) / 2 * ON_DEMAND_READ_USD + 700 / 2 * ON_DEMAND_WRITE_USD
    assert in_both_modes(PRICES, table, usage) == pytest.approx((provisioned_usd, on_demand_usd))


@pytest.mark.parametrize(("since", "units"), [(0, (100 + 300) / 2), (VISIBLE_UNTIL - MINUTE, 300), (NOW, 0)])
def test_the_load_can_be_priced_from_any_time_on(since, units):
    table = build.on_demand()

    usd = usd_per_hour(PRICES, table, build.usage(table, {WRITES: [100, 300]}), since)

    assert usd == pytest.approx(units * ON_DEMAND_WRITE_USD)


@pytest.mark.parametrize(("share", "is_cheaper"), [(0.99, True), (1.01, False)])
def test_on_demand_counts_as_cheaper_only_when_it_clearly_is(share, is_cheaper):
    table = build.provisioned({WRITES: {"capacity": 1000}})
    on_demand_usd = share * tuning.CLEARLY_CHEAPER_SHARE * (1000 * PROVISIONED_WRITE_USD + IDLE_READS_USD)

    usage = build.usage(table, {WRITES: [on_demand_usd / ON_DEMAND_WRITE_USD]})

    assert is_on_demand_cheaper(PRICES, table, usage) == is_cheaper

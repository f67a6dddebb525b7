"""Which minutes count as throttled, and which limit they met."""

import pytest

from tests.core import builders as build
from tests.core.builders import INDEX_WRITES, NOW, READS, WRITES, throttled
from tests.core.observe.builders import capped, fixed, minute_start, scaled, with_past_limit
from throttle_guard.core import text, tuning
from throttle_guard.core.model.account import ProvisionedTotal
from throttle_guard.core.model.change import Cause
from throttle_guard.core.model.table import PARTITION_UNITS, Direction, Side, Throughput
from throttle_guard.core.model.usage import Minute, ThrottleReason
from throttle_guard.core.observe.diagnosis import diagnose, is_blip, throttled_minutes
from throttle_guard.core.views import TableViews

LIMIT, DEMAND = 500, 1200
QUOTA, ACCOUNT_QUOTA = Throughput().quota, Throughput().account_quota
PARTITION = PARTITION_UNITS[Direction.WRITE]
PROVISIONED, MAXIMUM = ThrottleReason.PROVISIONED, ThrottleReason.MAXIMUM
OTHER_INDEX_WRITES = Side("by-date", Direction.WRITE)


def diagnosed(table, minutes, state=None, **fields):
    state = state or build.state(table)
    return diagnose(build.snapshot(table, {WRITES: minutes}, **fields), state, TableViews(table, state), WRITES)


@pytest.mark.parametrize(
    ("table", "reason", "cause", "in_evidence"),
    [
        (capped(LIMIT), MAXIMUM, Cause.ON_DEMAND_MAXIMUM, f"maximum of {LIMIT}"),
        (capped(None, quota=LIMIT), ThrottleReason.QUOTA, Cause.TABLE_QUOTA, f"quota of {LIMIT}"),
        (capped(LIMIT, quota=LIMIT), MAXIMUM, Cause.TABLE_QUOTA, f"quota of {LIMIT}"),
        (fixed(LIMIT, quota=LIMIT), PROVISIONED, Cause.TABLE_QUOTA, f"quota of {LIMIT}"),
        (fixed(LIMIT), PROVISIONED, Cause.PROVISIONED_CAPACITY, f"fixed capacity of {LIMIT}"),
        (scaled(LIMIT, has_policy=False), PROVISIONED, Cause.PROVISIONED_CAPACITY, "no policy"),
        (scaled(LIMIT, maximum=LIMIT), PROVISIONED, Cause.AUTO_SCALING_MAXIMUM, f"maximum of {LIMIT}"),
        (scaled(LIMIT, maximum=LIMIT + 1), PROVISIONED, Cause.AUTO_SCALING_LAG, f"possible {LIMIT + 1}"),
        (scaled(LIMIT, scale_out_error="it is suspended"), PROVISIONED, Cause.AUTO_SCALING_BLOCKED, "it is suspended"),
    ],
)
@pytest.mark.parametrize("has_per_cause_metrics", [True, False])
def test_a_full_side_is_explained_by_its_settings(table, reason, cause, in_evidence, has_per_cause_metrics):
    found = diagnosed(table, [throttled(LIMIT, DEMAND, reason if has_per_cause_metrics else None)])

    assert (found.cause, found.peak_units, found.bursty_minutes) == (cause, DEMAND, 0)
    assert in_evidence in found.evidence
    assert found.is_current
    assert not found.is_tentative


def test_dynamodb_is_believed_when_it_names_the_quota():
    found = diagnosed(capped(LIMIT), [throttled(LIMIT, DEMAND, ThrottleReason.QUOTA)])

    assert found.cause == Cause.TABLE_QUOTA


@pytest.mark.parametrize(
    ("free_units", "cause", "blames_the_guards_rule"),
    [
        pytest.param(12_000, Cause.PROVISIONED_CAPACITY, False, id="a small raise fits"),
        pytest.param(900, Cause.ACCOUNT_QUOTA, True, id="a person could still raise it"),
        pytest.param(40, Cause.ACCOUNT_QUOTA, False, id="nobody could"),
    ],
)
def test_the_account_quota_is_the_cause_when_it_leaves_no_room_for_a_raise(free_units, cause, blames_the_guards_rule):
    others = {Direction.READ: 0, Direction.WRITE: ACCOUNT_QUOTA - LIMIT - free_units}
    total = ProvisionedTotal(others, NOW, excluded_table="orders")

    found = diagnosed(fixed(LIMIT), [throttled(LIMIT, DEMAND)], provisioned_total=total)

    assert found.cause == cause
    assert (f"{ACCOUNT_QUOTA:,}" in found.evidence) == (cause == Cause.ACCOUNT_QUOTA)
    assert ("own rule" in found.evidence) == blames_the_guards_rule


def test_an_account_total_that_is_unknown_is_not_taken_for_a_full_account():
    found = diagnosed(fixed(LIMIT), [throttled(LIMIT, DEMAND)], provisioned_total=None)

    assert found.cause == Cause.PROVISIONED_CAPACITY


def test_throttling_from_before_a_switch_is_not_blamed_on_the_on_demand_table():
    found = diagnosed(build.on_demand(), [throttled(QUOTA, QUOTA + 1, PROVISIONED)])

    assert found.cause == Cause.PROVISIONED_CAPACITY
    assert "before it became on-demand" in found.evidence
    assert not found.is_current


@pytest.mark.parametrize(
    ("capacity", "consumed", "cause"),
    [
        (3 * PARTITION, tuning.SATURATED_SHARE * (3 * PARTITION), Cause.PROVISIONED_CAPACITY),
        (3 * PARTITION, tuning.SATURATED_SHARE * (3 * PARTITION) - 1, Cause.HOT_KEY),
        (3 * PARTITION, tuning.SATURATED_SHARE * PARTITION, Cause.HOT_KEY),
        (3 * PARTITION, tuning.SATURATED_SHARE * PARTITION - 1, Cause.UNKNOWN),
        (PARTITION + 1, tuning.SATURATED_SHARE * PARTITION - 1, Cause.UNKNOWN),
        (PARTITION, tuning.SATURATED_SHARE * PARTITION - 1, Cause.PROVISIONED_CAPACITY),
    ],
)
def test_without_per_cause_metrics_the_limit_is_the_one_that_consumption_reached(capacity, consumed, cause):
    assert diagnosed(fixed(capacity), [throttled(consumed, 2 * capacity)]).cause == cause


def test_unexplained_throttling_says_what_the_settings_admit():
    found = diagnosed(build.on_demand(), [throttled(10, 20)])

    assert found.cause == Cause.UNKNOWN
    assert f"admit {QUOTA:,}" in found.evidence


@pytest.mark.parametrize(
    ("quiet_minutes", "is_diagnosed"), [(tuning.FRESH_MINUTES - 1, True), (tuning.FRESH_MINUTES, False)]
)
def test_only_fresh_throttling_is_diagnosed(quiet_minutes, is_diagnosed):
    found = diagnosed(capped(LIMIT), [throttled(LIMIT, DEMAND), *[LIMIT] * quiet_minutes])

    assert (found is not None) == is_diagnosed


def test_nothing_is_diagnosed_without_metrics():
    assert diagnosed(capped(LIMIT), [], usage=None) is None


def test_the_evidence_gives_the_figures_of_the_fresh_minute_with_most_demand():
    found = diagnosed(capped(LIMIT), [throttled(LIMIT, units) for units in (DEMAND - 1, DEMAND, DEMAND - 1)])

    assert found.worst.start == minute_start(2)
    for figure in (text.when(minute_start(2), NOW), f"{LIMIT} units", f"{found.worst.throttles:,} attempts"):
        assert figure in found.evidence
    assert found.evidence.endswith(f"between {found.worst.least_demand:,.0f} and {DEMAND:,}.")


def test_a_minute_from_before_a_raise_is_judged_by_the_old_limit_and_is_not_current():
    table = capped(10 * LIMIT)
    state = with_past_limit(build.state(table), LIMIT, until=NOW)

    found = diagnosed(table, [throttled(LIMIT, DEMAND)], state)

    assert (found.cause, found.peak_units) == (Cause.ON_DEMAND_MAXIMUM, DEMAND)
    assert not found.is_current


@pytest.mark.parametrize("maximum_now", [None, 8 * LIMIT])
def test_the_evidence_does_not_blame_a_maximum_that_was_set_afterwards(maximum_now):
    table = capped(maximum_now)
    state = with_past_limit(build.state(table), LIMIT, until=NOW)
    found = diagnosed(table, [throttled(LIMIT, DEMAND, MAXIMUM)], state)

    assert found.cause == Cause.ON_DEMAND_MAXIMUM
    assert f"maximum of {LIMIT}, which has been changed since" in found.evidence


def test_a_table_whose_capacity_rose_unseen_is_not_blamed_for_the_throttles_of_its_index():
    table = build.provisioned({WRITES: {"capacity": 3000, "increased_at": NOW - 60}, INDEX_WRITES: {"capacity": 100}})
    usage = build.usage(table, {WRITES: [throttled(100, 300)], INDEX_WRITES: [throttled(100, 300, PROVISIONED)]})

    assert throttled_minutes(table, usage, build.state(table).history(WRITES), 1) == []


def test_a_minute_under_the_present_limit_gives_the_cause_but_the_highest_gives_the_demand():
    table = capped(2 * LIMIT)
    state = with_past_limit(build.state(table), LIMIT, until=minute_start(1))

    found = diagnosed(table, [throttled(LIMIT, 2 * DEMAND), throttled(2 * LIMIT, DEMAND)], state)

    assert (found.worst.start, found.peak_units) == (minute_start(1), 2 * DEMAND)
    assert found.is_current


def counted_minutes(side, minutes):
    table = build.provisioned({each: {"capacity": LIMIT} for each in (READS, WRITES, INDEX_WRITES, OTHER_INDEX_WRITES)})
    history = build.state(table).history(side)
    return [minute.start for minute in throttled_minutes(table, build.usage(table, minutes), history, 3)]


@pytest.mark.parametrize(
    ("consumed", "throttles", "is_its_own"),
    [
        (tuning.SATURATED_SHARE * LIMIT - 1, tuning.ECHO_FACTOR * (600 + 400), False),
        (tuning.SATURATED_SHARE * LIMIT - 1, tuning.ECHO_FACTOR * (600 + 400) + 1, True),
        (tuning.SATURATED_SHARE * LIMIT, 600, True),
    ],
)
def test_a_table_with_room_is_not_blamed_for_the_throttles_of_its_indexes(consumed, throttles, is_its_own):
    minutes = {
        WRITES: [{"consumed": consumed, "throttles": throttles}],
        INDEX_WRITES: [{"throttles": 600}],
        OTHER_INDEX_WRITES: [{"throttles": 400}],
    }

    assert counted_minutes(WRITES, minutes) == ([minute_start(1)] if is_its_own else [])


def test_an_index_that_was_throttled_in_other_minutes_does_not_excuse_the_table():
    busy = {"throttles": 600}

    assert counted_minutes(WRITES, {WRITES: [0, busy, 0], INDEX_WRITES: [busy, 0, busy]}) == [minute_start(2)]


@pytest.mark.parametrize("side", [READS, INDEX_WRITES])
def test_the_throttles_of_reads_and_of_an_index_are_always_their_own(side):
    minutes = {each: [{"throttles": 600}] for each in (side, OTHER_INDEX_WRITES)}

    assert counted_minutes(side, minutes) == [minute_start(1)]


FEW = Minute(0, consumed=1, throttles=tuning.BLIP_THROTTLES_PER_MINUTE - 1)
MANY = FEW._replace(throttles=tuning.BLIP_THROTTLES_PER_MINUTE)


def losing(share, demand=100_000):
    return Minute(0, **throttled((1 - share) * demand, demand))


@pytest.mark.parametrize(
    ("minutes", "expected"),
    [
        ([FEW] * (tuning.BLIP_MINUTES - 1), True),
        ([FEW] * tuning.BLIP_MINUTES, False),
        ([FEW, MANY], False),
        ([losing(0.99 * tuning.BLIP_SHARE)], True),
        ([losing(1.01 * tuning.BLIP_SHARE)], False),
    ],
)
def test_a_blip_is_short_and_has_few_throttles_or_a_tiny_share(minutes, expected):
    assert is_blip(minutes) == expected

"""How high a limit is raised for a floor, and what stops it."""

import math

import pytest

from tests.core import builders as build
from tests.core import plan_builders as given
from tests.core.builders import INDEX_WRITES, NOW, READS, WRITES
from tests.core.plan_builders import (
    ON_DEMAND_WRITE_USD,
    PROVISIONED_WRITE_USD,
    QUOTA,
    capacity,
    caps,
    maximum,
    scaled,
    scaling_max,
    scaling_min,
)
from throttle_guard.core import remedies, tuning
from throttle_guard.core.config import RemedyName
from throttle_guard.core.durations import HOUR
from throttle_guard.core.model.account import ProvisionedTotal
from throttle_guard.core.model.change import Motive, SwitchIntent
from throttle_guard.core.model.plan import Blocker, Budget, Cap, Obstacle, Plan
from throttle_guard.core.model.table import INITIAL_WARM_UNITS, Direction, Throughput
from throttle_guard.core.tuning import CAPACITY_HEADROOM, LEAST_HEADROOM, PEAK_HEADROOM

DEMAND, WARM = 1000, INITIAL_WARM_UNITS[Direction.WRITE]
WANTED = CAPACITY_HEADROOM * DEMAND
KEPT_FREE = 16_000  # the fifth of the account's quota that the guard leaves to others
WITHOUT_PREWARM = given.allowing(RemedyName.RAISE_CAPACITY)


def raises(floors, table, state=None, **fields):
    planned = given.plan_for(floors, given.snapshot(table, **fields), state)
    return Plan(planned.changes, planned.blockers)


def floor(side, units, motive=Motive.THROTTLE, **fields):
    lasting = {"headroom": PEAK_HEADROOM, "end": NOW + HOUR} if motive == Motive.PEAK else {}
    return given.floor(side, units, motive, remedies=remedies.RAISES, **lasting | fields)


def propose(table, units, motive=Motive.THROTTLE, state=None, **fields):
    return raises([floor(side, each, motive) for side, each in units.items()], table, state, **fields)


def for_writes(side, units=DEMAND, motive=Motive.THROTTLE, **fields):
    return propose(build.provisioned({WRITES: side}), {WRITES: units}, motive, **fields)


@pytest.mark.parametrize(("present", "expected"), [(DEMAND, {}), (DEMAND - 1, {capacity(WRITES): WANTED})])
def test_capacity_is_raised_only_when_the_demand_passes_it(present, expected):
    assert given.values(for_writes({"capacity": present})) == expected


def test_a_raise_that_is_under_way_is_not_made_again():
    table = build.provisioned({WRITES: scaled(5, 9000)})
    state = build.state(table)
    given.sent(state, build.change(scaling_min(WRITES), 5, DEMAND))

    assert propose(table, {WRITES: DEMAND}, state=state) == Plan()


@pytest.mark.parametrize(
    ("owners_max", "expected"),
    [
        (9000, {scaling_min(WRITES): WANTED}),
        (round(LEAST_HEADROOM * DEMAND), {scaling_min(WRITES): round(LEAST_HEADROOM * DEMAND)}),
        (round(LEAST_HEADROOM * DEMAND) - 1, {scaling_min(WRITES): WANTED, scaling_max(WRITES): WANTED}),
    ],
)
def test_auto_scaling_gets_a_higher_minimum_and_keeps_its_maximum_if_that_leaves_some_headroom(owners_max, expected):
    assert given.values(for_writes(scaled(5, owners_max))) == expected


@pytest.mark.parametrize(
    ("motive", "is_switching", "expected"),
    [
        pytest.param(Motive.THROTTLE, False, {}, id="the present load"),
        pytest.param(Motive.PEAK, False, {scaling_min(WRITES): PEAK_HEADROOM * DEMAND}, id="a floor that lasts"),
        pytest.param(Motive.PEAK, True, {}, id="about to switch"),
    ],
)
def test_capacity_that_auto_scaling_has_reached_is_pinned_only_if_it_is_needed_later(motive, is_switching, expected):
    table = build.provisioned({WRITES: scaled(5, 9000, capacity=2 * DEMAND)})
    intent = SwitchIntent(at=NOW, motive=Motive.PRICE, reason="", side=WRITES) if is_switching else None

    planned = propose(
        table, {WRITES: DEMAND}, motive, build.state(table, switch_intent=intent), profile=WITHOUT_PREWARM
    )

    assert given.values(planned) == expected


class TestNearWhatThePartitionsServe:
    LAST_WORTH_A_STEP = WARM + tuning.SPLIT_SLOWNESS_FACTOR * (WARM - 3000) - 1
    FIRST_TOO_NEAR = math.ceil(WARM / tuning.LEAST_STEP_FACTOR)

    @pytest.mark.parametrize(
        ("present", "units"),
        [
            pytest.param(100, int(WARM / LEAST_HEADROOM), id="enough headroom without a split"),
            pytest.param(100, WARM + 1, id="a first step"),
            pytest.param(3000, LAST_WORTH_A_STEP, id="the least useful first step"),
            pytest.param(FIRST_TOO_NEAR - 1, WARM + 1, id="the smallest first step"),
        ],
    )
    def test_the_guard_takes_what_arrives_at_once(self, present, units):
        assert for_writes({"capacity": present}, units) == Plan([build.change(capacity(WRITES), present, WARM)])

    @pytest.mark.parametrize(
        ("present", "units"),
        [
            pytest.param(100, WARM, id="no headroom without a split"),
            pytest.param(3000, LAST_WORTH_A_STEP + 1, id="a first step serves too little of the demand"),
            pytest.param(FIRST_TOO_NEAR, WARM + 2, id="a first step is too small"),
        ],
    )
    def test_the_guard_goes_straight_for_a_split(self, present, units):
        assert given.values(for_writes({"capacity": present}, units)) == {capacity(WRITES): CAPACITY_HEADROOM * units}

    def test_a_known_peak_has_time_for_a_split(self):
        assert given.values(for_writes({}, 5000, Motive.PEAK)) == {capacity(WRITES): PEAK_HEADROOM * 5000}

    @pytest.mark.parametrize(
        ("side", "setting", "most"),
        [
            ({"capacity": 3500, "warm": 3500}, capacity(WRITES), WARM),
            ({"capacity": 3500, "warm": 4100}, capacity(WRITES), 4100),
            (scaled(3500, 7000), scaling_min(WRITES), 7000),
        ],
    )
    def test_without_prewarm_capacity_stays_within_the_warmth_that_the_owner_would_have(self, side, setting, most):
        planned = for_writes(side, 20_000, profile=WITHOUT_PREWARM)

        assert given.values(planned) == {setting: most}
        assert caps(planned) == [Cap.WARM_THROUGHPUT]

    def test_a_client_report_alone_never_raises_warm_throughput(self):
        planned = for_writes({"capacity": 3500}, 20_000, Motive.CLIENT_REPORT)

        assert (given.values(planned), caps(planned)) == ({capacity(WRITES): WARM}, [Cap.WARM_THROUGHPUT])


def test_a_raise_stops_at_the_per_table_quota_and_says_so():
    planned = for_writes({}, 2 * QUOTA)

    assert (given.values(planned), caps(planned)) == ({capacity(WRITES): QUOTA}, [Cap.TABLE_QUOTA])


@pytest.mark.parametrize(
    ("affordable_units", "expected", "blockers"),
    [
        pytest.param(DEMAND - 100, {capacity(WRITES): DEMAND}, [], id="it takes only the headroom"),
        pytest.param(300, {capacity(WRITES): 100 + 300}, [Budget.HOURLY], id="it takes more"),
        pytest.param(2, {}, [Budget.HOURLY], id="what is left is not worth a call"),
    ],
)
def test_a_raise_stops_at_the_hourly_budget_and_says_so_if_the_demand_is_unmet(affordable_units, expected, blockers):
    planned = for_writes({"capacity": 100}, hourly=affordable_units * PROVISIONED_WRITE_USD)

    assert (given.values(planned), caps(planned)) == (expected, blockers)


def test_a_forecast_is_never_told_as_a_need_beyond_the_load_that_has_been_seen():
    table, guess = build.provisioned({WRITES: {"capacity": 100}}), floor(WRITES, 900, Motive.FORECAST, proven=300)

    assert raises([guess], table, hourly=200 * PROVISIONED_WRITE_USD).blockers == []
    assert [each.needed_units for each in raises([guess], table, hourly=0).blockers] == [300]


def account_with_free(table, write_units):
    """The other tables leave `write_units` of the account's quota free beside `table`, and all the reads."""
    used = Throughput().account_quota - table.committed_units(Direction.WRITE) - write_units
    return {"provisioned_total": ProvisionedTotal({Direction.READ: 0, Direction.WRITE: used}, NOW, table.name)}


def test_the_accounts_room_is_divided_so_that_each_side_meets_the_same_share_of_its_demand():
    table = build.provisioned({WRITES: {"capacity": 100}, INDEX_WRITES: {"capacity": 400}})
    free = KEPT_FREE + (2000 / 2 - 100) + (1000 / 2 - 400)

    planned = propose(table, {WRITES: 2000, INDEX_WRITES: 1000, READS: DEMAND}, **account_with_free(table, free))

    expected = {capacity(WRITES): 2000 / 2, capacity(INDEX_WRITES): 1000 / 2, capacity(READS): WANTED}
    assert given.values(planned) == expected
    assert caps(planned) == [Cap.ACCOUNT_QUOTA] * 2


def test_a_side_that_already_has_more_than_its_share_leaves_the_accounts_room_to_the_others():
    table = build.provisioned({WRITES: {"capacity": 100}, INDEX_WRITES: {"capacity": 900}})

    planned = propose(
        table, {WRITES: DEMAND, INDEX_WRITES: DEMAND}, **account_with_free(table, 200 / tuning.SMALL_RAISE_SHARE)
    )

    assert given.values(planned) == {capacity(WRITES): 100 + 200}


@pytest.mark.parametrize(
    ("free", "expected", "blockers"),
    [
        (-500, {}, [Cap.ACCOUNT_QUOTA]),
        (1000, {capacity(WRITES): 100 + 50}, [Cap.ACCOUNT_QUOTA]),
        (12_000, {capacity(WRITES): 300}, []),
    ],
)
def test_a_full_account_allows_only_a_small_raise_and_says_so_if_that_is_too_little(free, expected, blockers):
    table = build.provisioned({WRITES: {"capacity": 100}})

    planned = propose(table, {WRITES: 200}, **account_with_free(table, free))

    assert (given.values(planned), caps(planned)) == (expected, blockers)


def test_nothing_is_added_while_the_accounts_total_is_unknown():
    blocker = Blocker(
        Obstacle.RAISE_CAPPED, side=WRITES, cap=Cap.ACCOUNT_TOTAL_UNKNOWN, needed_units=DEMAND, allowed_units=100
    )

    assert for_writes({"capacity": 100}, provisioned_total=None) == Plan([], [blocker])


def unproven(side, likely, least):
    return given.values(raises([floor(WRITES, likely, proven=least)], build.provisioned({WRITES: side})))


def test_unproven_demand_lifts_warm_throughput_only_to_a_multiple_of_the_least_demand():
    values = unproven({"capacity": WARM}, likely=8 * WARM, least=WARM)

    assert values == {capacity(WRITES): tuning.UNPROVEN_FACTOR * WARM}


def test_unproven_demand_is_met_in_full_below_warm_throughput_in_a_roomy_account():
    assert unproven({"capacity": 100}, likely=DEMAND, least=DEMAND / 8) == {capacity(WRITES): WANTED}


def test_unproven_demand_takes_only_a_share_of_the_accounts_room():
    side = {"capacity": 1000, "warm": QUOTA}
    room = 80_000 - KEPT_FREE - 1000

    values = unproven(side, likely=16_000, least=2000)

    assert values == {capacity(WRITES): int(1000 + tuning.UNPROVEN_ROOM_SHARE * room)}


def test_capacity_that_was_reset_below_a_minimum_as_high_as_warm_throughput_gets_the_least_step():
    reset = scaled(2000, 9000, capacity=10, warm=2000, decreased_at=NOW - HOUR)

    assert unproven(reset, likely=500, least=50) == {scaling_min(WRITES): tuning.LEAST_RAISE_FACTOR * 2000}


class TestAMaximum:
    TABLE = build.on_demand({WRITES: {"maximum": 500}, INDEX_WRITES: {}})

    def test_only_one_that_is_below_the_demand_is_raised(self):
        table = build.on_demand({WRITES: {"maximum": DEMAND}, INDEX_WRITES: {"maximum": DEMAND - 1}})

        planned = propose(table, {READS: DEMAND, WRITES: DEMAND, INDEX_WRITES: DEMAND})

        assert given.values(planned) == {maximum(INDEX_WRITES): WANTED}

    def test_a_second_raise_stops_at_a_multiple_of_the_owners_maximum_and_not_of_the_guards(self):
        table, state = given.raised(self.TABLE, {maximum(WRITES): 1000})

        assert propose(table, {WRITES: 4000}, state=state, profile={"max_raise_factor": 3}) == Plan(
            [build.change(maximum(WRITES), 1000, 1500)],
            [Blocker(Obstacle.RAISE_CAPPED, side=WRITES, cap=Cap.RAISE_FACTOR, needed_units=4000, allowed_units=1500)],
        )

    def test_one_that_came_with_a_switch_shields_nothing_so_it_may_rise_to_the_quota(self):
        table, state = given.switched(build.provisioned(), {READS: 30, WRITES: 30})

        planned = propose(table, {WRITES: 2 * QUOTA}, state=state)

        assert (given.values(planned), caps(planned)) == ({maximum(WRITES): QUOTA}, [Cap.TABLE_QUOTA])

    def test_the_hourly_budget_pays_for_each_write_on_the_table_and_on_its_index(self):
        planned = propose(self.TABLE, {WRITES: DEMAND}, hourly=2 * 300 * ON_DEMAND_WRITE_USD)

        assert (given.values(planned), caps(planned)) == ({maximum(WRITES): 500 + 300}, [Budget.HOURLY])

"""`raise-capacity`."""

import math

import pytest

from tests.core import builders as build
from tests.core import plan_builders as given
from tests.core.builders import INDEX_WRITES, NOW, READS, WRITES
from tests.core.plan_builders import PROVISIONED_WRITE_USD, QUOTA, capacity, scaled, scaling_max, scaling_min
from throttle_guard.core import tuning
from throttle_guard.core.config import RemedyName
from throttle_guard.core.cost import quotas
from throttle_guard.core.durations import HOUR
from throttle_guard.core.model.account import ProvisionedTotal
from throttle_guard.core.model.blockers import Budget, Cap, RaiseCapped
from throttle_guard.core.model.change import Motive, SwitchIntent
from throttle_guard.core.model.plan import Proposal
from throttle_guard.core.model.table import INITIAL_WARM_UNITS, Direction, Throughput
from throttle_guard.core.remedies import raise_capacity
from throttle_guard.core.tuning import CAPACITY_HEADROOM, FORECAST_HEADROOM, LEAST_HEADROOM, PEAK_HEADROOM

DEMAND, WARM = 1000, INITIAL_WARM_UNITS[Direction.WRITE]
WANTED = CAPACITY_HEADROOM * DEMAND
WITHOUT_PREWARM = given.allowing(RemedyName.RAISE_CAPACITY)


def propose(table, units, motive=Motive.THROTTLE, state=None, **fields):
    demands = [given.demand(side, each, motive) for side, each in units.items()]
    return raise_capacity.propose(given.snapshot(table, **fields), state or build.state(table), demands)


def for_writes(side, units=DEMAND, motive=Motive.THROTTLE, **fields):
    return propose(build.provisioned({WRITES: side}), {WRITES: units}, motive, **fields)


def caps(proposal):
    return [blocker.cap for blocker in proposal.blockers]


@pytest.mark.parametrize(
    ("motive", "headroom"),
    [
        (Motive.THROTTLE, CAPACITY_HEADROOM),
        (Motive.CLIENT_REPORT, CAPACITY_HEADROOM),
        (Motive.FORECAST, FORECAST_HEADROOM),
        (Motive.PEAK, PEAK_HEADROOM),
    ],
)
def test_fixed_capacity_is_raised_with_the_headroom_that_suits_the_evidence(motive, headroom):
    proposal = for_writes({"capacity": 100}, motive=motive)

    assert proposal == Proposal([build.change(capacity(WRITES), 100, headroom * DEMAND, motive)])


@pytest.mark.parametrize(("present", "expected"), [(DEMAND, {}), (DEMAND - 1, {capacity(WRITES): WANTED})])
def test_capacity_is_raised_only_when_the_demand_passes_it(present, expected):
    assert given.values(for_writes({"capacity": present})) == expected


def test_an_on_demand_table_is_left_to_the_other_remedies():
    assert propose(build.on_demand(), {WRITES: DEMAND}) == Proposal()


def test_a_raise_that_is_under_way_is_not_made_again():
    table = build.provisioned({WRITES: scaled(5, 9000)})
    state = build.state(table)
    given.sent(state, build.change(scaling_min(WRITES), 5, DEMAND))

    assert propose(table, {WRITES: DEMAND}, state=state) == Proposal()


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
    ("motive", "gap", "is_switching", "headroom"),
    [
        pytest.param(Motive.THROTTLE, 0, False, None, id="one surge"),
        pytest.param(Motive.THROTTLE, HOUR, False, CAPACITY_HEADROOM, id="a surge that recurs"),
        pytest.param(Motive.FORECAST, HOUR, False, None, id="a forecast"),
        pytest.param(Motive.PEAK, 0, False, PEAK_HEADROOM, id="a known peak"),
        pytest.param(Motive.THROTTLE, HOUR, True, None, id="about to switch"),
    ],
)
def test_capacity_that_auto_scaling_has_reached_is_pinned_only_if_it_is_needed_later(
    motive, gap, is_switching, headroom
):
    table = build.provisioned({WRITES: scaled(5, 9000, capacity=2 * DEMAND)})
    intent = SwitchIntent(at=NOW, motive=Motive.PRICE, reason="", side=WRITES) if is_switching else None
    state = build.state(table, switch_intent=intent)
    given.remember(state, WRITES, surges=build.surges(gap=gap))

    proposal = propose(table, {WRITES: DEMAND}, motive, state)

    assert given.values(proposal) == ({scaling_min(WRITES): headroom * DEMAND} if headroom else {})


class TestNearWhatThePartitionsServe:
    LAST_WORTH_A_STEP = WARM + tuning.SPLIT_SLOWNESS_FACTOR * (WARM - 3000) - 1
    FIRST_TOO_NEAR = math.ceil(WARM / tuning.LEAST_FIRST_STEP_FACTOR)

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
        assert for_writes({"capacity": present}, units) == Proposal([build.change(capacity(WRITES), present, WARM)])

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
        proposal = for_writes(side, 20_000, profile=WITHOUT_PREWARM)

        assert given.values(proposal) == {setting: most}
        assert caps(proposal) == [Cap.WARM_THROUGHPUT]

    def test_a_client_report_alone_never_raises_warm_throughput(self):
        proposal = for_writes({"capacity": 3500}, 20_000, Motive.CLIENT_REPORT)

        assert (given.values(proposal), caps(proposal)) == ({capacity(WRITES): WARM}, [Cap.WARM_THROUGHPUT])


def test_a_raise_stops_at_the_per_table_quota_and_says_so():
    proposal = for_writes({}, 2 * QUOTA)

    assert (given.values(proposal), caps(proposal)) == ({capacity(WRITES): QUOTA}, [Cap.TABLE_QUOTA])


def test_a_raise_stops_at_the_hourly_budget_and_says_so():
    proposal = for_writes({"capacity": 100}, hourly=300 * PROVISIONED_WRITE_USD)

    assert (given.values(proposal), caps(proposal)) == ({capacity(WRITES): 100 + 300}, [Budget.HOURLY])


def account_with_room(table, write_units):
    """The other tables leave the guard `write_units` to add to `table`, and all the reads."""
    allowed = tuning.ACCOUNT_QUOTA_SHARE * Throughput().account_quota
    others = {Direction.READ: 0, Direction.WRITE: allowed - table.committed_units(Direction.WRITE) - write_units}
    return {"provisioned_total": ProvisionedTotal(others, NOW, excluded_table=table.name)}


def test_the_accounts_room_is_divided_so_that_each_side_meets_the_same_share_of_its_demand():
    table = build.provisioned({WRITES: {"capacity": 100}, INDEX_WRITES: {"capacity": 400}})
    room = (2000 / 2 - 100) + (1000 / 2 - 400)

    proposal = propose(table, {WRITES: 2000, INDEX_WRITES: 1000, READS: DEMAND}, **account_with_room(table, room))

    expected = {capacity(WRITES): 2000 / 2, capacity(INDEX_WRITES): 1000 / 2, capacity(READS): WANTED}
    assert given.values(proposal) == expected
    assert caps(proposal) == [Cap.ACCOUNT_QUOTA] * 2


def test_a_side_that_already_has_more_than_its_share_leaves_the_accounts_room_to_the_others():
    table = build.provisioned({WRITES: {"capacity": 100}, INDEX_WRITES: {"capacity": 900}})

    proposal = propose(table, {WRITES: DEMAND, INDEX_WRITES: DEMAND}, **account_with_room(table, 200))

    assert given.values(proposal) == {capacity(WRITES): 100 + 200}


@pytest.mark.parametrize(("room", "expected"), [(-500, {}), (0, {}), (1, {capacity(WRITES): 5 + 1})])
def test_a_full_account_stops_a_raise_and_says_so(room, expected):
    table = build.provisioned()

    proposal = propose(table, {WRITES: DEMAND}, **account_with_room(table, room))

    assert (given.values(proposal), caps(proposal)) == (expected, [Cap.ACCOUNT_QUOTA])


def test_nothing_is_added_while_the_accounts_total_is_unknown():
    blocker = RaiseCapped(side=WRITES, cap=Cap.ACCOUNT_TOTAL_UNKNOWN, demand_units=DEMAND, most_units=100)

    assert for_writes({"capacity": 100}, provisioned_total=None) == Proposal([], [blocker])


def unproven(side, likely, least, **fields):
    table = build.provisioned({WRITES: side})
    demands = [given.demand(WRITES, likely, proven_share=least / likely)]
    return given.values(raise_capacity.propose(given.snapshot(table, **fields), build.state(table), demands))


def test_unproven_demand_lifts_warm_throughput_only_to_a_multiple_of_the_least_demand():
    values = unproven({"capacity": WARM}, likely=8 * WARM, least=WARM)

    assert values == {capacity(WRITES): tuning.UNPROVEN_FACTOR * WARM}


def test_unproven_demand_is_met_in_full_below_warm_throughput_in_a_roomy_account():
    assert unproven({"capacity": 100}, likely=DEMAND, least=DEMAND / 8) == {capacity(WRITES): WANTED}


def test_unproven_demand_takes_only_a_share_of_the_accounts_room():
    side = {"capacity": 1000, "warm": QUOTA}
    table = build.provisioned({WRITES: side})
    room = quotas.room(given.snapshot(table), table, Direction.WRITE)

    values = unproven(side, likely=16_000, least=2000)

    assert values == {capacity(WRITES): int(1000 + tuning.UNPROVEN_ROOM_SHARE * room)}


def test_capacity_that_was_reset_below_a_minimum_as_high_as_warm_throughput_gets_the_least_step():
    reset = scaled(2000, 9000, capacity=10, warm=2000, decreased_at=NOW - HOUR)

    assert unproven(reset, likely=500, least=50) == {scaling_min(WRITES): tuning.LEAST_RAISE_FACTOR * 2000}

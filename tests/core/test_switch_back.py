"""The return to provisioned mode."""

import math

import pytest

from tests.core import builders as build
from tests.core import plan_builders as given
from tests.core.builders import INDEX_WRITES, NOW, READS, WRITES
from tests.core.plan_builders import RAISED_AT, TARGET, capacity, maximum, scaled
from throttle_guard.core import switch_back, tuning
from throttle_guard.core.durations import MINUTE
from throttle_guard.core.model.blockers import GainedVectorIndex, OwnerSetMaximum
from throttle_guard.core.model.change import Motive
from throttle_guard.core.model.plan import Proposal
from throttle_guard.core.model.table import BURST_CREDIT_SECONDS, MODE, SCALE_IN_SECONDS, Mode
from throttle_guard.core.model.usage import MOST_ATTEMPTS, ThrottleReason


def propose(owners, minutes=None, motive=Motive.QUIET, **fields):
    table, _ = given.switched(owners, {})
    return switch_back.propose(given.snapshot(table, minutes, **fields), owners, motive)


def back(motive=Motive.QUIET):
    return build.change(MODE, Mode.ON_DEMAND, Mode.PROVISIONED, motive)


@pytest.mark.parametrize("fields", [{}, {"usage": None}])
def test_fixed_capacity_returns_with_the_mode_on_every_side_whatever_the_load(fields):
    owners = build.provisioned({READS: {"capacity": 30}, INDEX_WRITES: {"capacity": 70}})

    proposal = propose(owners, {WRITES: [900]}, **fields)

    capacities = [build.change(capacity(side), 0, each.capacity, Motive.QUIET) for side, each in owners.sides.items()]
    assert proposal == Proposal([back(), *capacities])


@pytest.mark.parametrize(
    ("minutes", "units"),
    [
        ([0], 100),
        ([500] + [0] * (SCALE_IN_SECONDS // MINUTE - 1), math.ceil(500 / TARGET)),
        ([500] + [0] * (SCALE_IN_SECONDS // MINUTE), 100),
        ([5000], 3000),
        ([build.throttled(100, 5000)], math.ceil((100 + (5000 - 100) / MOST_ATTEMPTS) / TARGET)),
    ],
)
def test_an_auto_scaled_side_returns_with_what_its_policy_would_have_by_now(minutes, units):
    proposal = propose(build.provisioned({WRITES: scaled(100, 3000)}), {WRITES: minutes})

    assert given.values(proposal)[capacity(WRITES)] == units


def test_without_metrics_an_auto_scaled_side_returns_with_what_it_had():
    proposal = propose(build.provisioned({WRITES: scaled(100, 3000, capacity=800)}), usage=None)

    assert given.values(proposal)[capacity(WRITES)] == 800


@pytest.mark.parametrize(
    ("tables_units", "load", "units"), [(50, 0, 50), (50, 200, tuning.CAPACITY_HEADROOM * 200), (0, 0, 1)]
)
def test_an_index_that_was_added_on_demand_gets_enough_for_its_load_and_at_least_the_tables(tables_units, load, units):
    owners = build.provisioned({WRITES: {"capacity": tables_units}, INDEX_WRITES: {"capacity": 0}})

    assert given.values(propose(owners, {INDEX_WRITES: [load]}))[capacity(INDEX_WRITES)] == units


def test_a_vector_index_keeps_the_table_on_demand_even_when_a_person_asks():
    proposal = propose(build.provisioned(has_vector_index=True), motive=Motive.REQUEST)

    assert proposal == Proposal([], [GainedVectorIndex(would=(back(Motive.REQUEST),))])


def test_a_maximum_of_the_owners_keeps_the_table_on_demand_unless_a_person_asks():
    owners = build.provisioned({READS: {"maximum": 900}})

    assert propose(owners) == Proposal([], [OwnerSetMaximum(would=(back(),))])
    assert back(Motive.REQUEST) in propose(owners, motive=Motive.REQUEST).changes


MAXIMUM = 1000


def does_harm(owners, minutes, demand=MAXIMUM + 1, *, at=RAISED_AT, switched_for=WRITES, burstiness=1):
    table, state = given.switched(build.provisioned(owners), {WRITES: MAXIMUM}, at)
    state.switched_for = switched_for
    given.remember(state, WRITES, burstiness=burstiness)
    snapshot = given.snapshot(table, {WRITES: minutes})
    demands = [given.demand(READS, 10), given.demand(WRITES, demand)]
    return switch_back.does_harm(state, given.views(snapshot, state), snapshot.usage, demands, NOW)


class TestAMaximumBelowWhatAutoScalingWouldReach:
    NEAR = tuning.NEAR_SHARE * MAXIMUM

    def test_it_does_harm_once_the_load_is_near_it_and_it_has_had_time_to_show(self):
        assert does_harm({WRITES: scaled(5, MAXIMUM + 1)}, [self.NEAR], at=NOW - tuning.HARM_PROOF_SECONDS - 1)

    @pytest.mark.parametrize(
        ("owners_max", "minutes", "fields"),
        [
            pytest.param(MAXIMUM, [MAXIMUM], {}, id="the owner's settings serve no more"),
            pytest.param(9000, [MAXIMUM, NEAR - 1], {}, id="the load has fallen"),
            pytest.param(9000, [MAXIMUM], {"demand": MAXIMUM}, id="the demand fits"),
            pytest.param(9000, [MAXIMUM], {"at": NOW - tuning.HARM_PROOF_SECONDS}, id="the maximum is new"),
        ],
    )
    def test_otherwise_it_does_none(self, owners_max, minutes, fields):
        assert not does_harm({WRITES: scaled(5, owners_max)}, minutes, **fields)

    def test_a_maximum_that_the_owner_has_taken_over_is_no_harm_of_the_guards(self):
        table, state = given.switched(build.provisioned({WRITES: scaled(5, 9000)}), {WRITES: MAXIMUM})
        state.override(maximum(WRITES)).values[-1].owners_value = MAXIMUM
        snapshot, demands = given.snapshot(table, {WRITES: [MAXIMUM]}), [given.demand(WRITES, 2 * MAXIMUM)]

        assert not switch_back.does_harm(state, given.views(snapshot, state), snapshot.usage, demands, NOW)


CAPACITY = 500
FIXED = {WRITES: {"capacity": CAPACITY}}
ALL_THE_CREDIT = CAPACITY + CAPACITY * BURST_CREDIT_SECONDS // MINUTE


def spike(units=ALL_THE_CREDIT, reason=ThrottleReason.MAXIMUM):
    return build.throttled(MAXIMUM, units, reason)


class TestASpikeThatBurstCreditWouldHaveCarried:
    @pytest.mark.parametrize(
        ("minutes", "harms"),
        [
            pytest.param([spike()], True, id="just within the credit"),
            pytest.param([0, spike(ALL_THE_CREDIT + 1)], False, id="beyond the credit"),
            pytest.param([CAPACITY + 1] + [0] * (tuning.PATTERN_MINUTES - 2) + [spike()], False, id="credit was used"),
            pytest.param([CAPACITY + 1] + [0] * (tuning.PATTERN_MINUTES - 1) + [spike()], True, id="and has refilled"),
            pytest.param([spike(reason=ThrottleReason.KEY_RANGE)], False, id="not the maximum's doing"),
            pytest.param([spike()] + [0] * tuning.FRESH_MINUTES, False, id="history"),
        ],
    )
    def test_throttling_it_is_harm_at_once(self, minutes, harms):
        assert does_harm(FIXED, minutes, at=NOW) is harms

    def test_the_smallest_index_decides_how_much_credit_a_write_had(self):
        assert not does_harm(FIXED | {INDEX_WRITES: {"capacity": CAPACITY - 1}}, [spike()])

    @pytest.mark.parametrize(("switched_for", "harms"), [(WRITES, False), (None, False), (READS, True)])
    def test_the_bursts_that_the_switch_was_made_for_are_no_reason_to_go_back(self, switched_for, harms):
        assert does_harm(FIXED, [spike()], switched_for=switched_for, burstiness=2) is harms

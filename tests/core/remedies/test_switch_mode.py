"""`switch-mode`."""

import pytest

from tests.core import builders as build
from tests.core import plan_builders as given
from tests.core.builders import INDEX_READS, INDEX_WRITES, NOW, READS, WRITES
from tests.core.plan_builders import (
    ON_DEMAND_READ_USD,
    ON_DEMAND_WRITE_USD,
    PROVISIONED_READ_USD,
    PROVISIONED_WRITE_USD,
    QUOTA,
    SETTLED_UNTIL,
    capacity,
    maximum,
    scaled,
    scaling_max,
    scaling_min,
)
from throttle_guard.core import tuning
from throttle_guard.core.config import RemedyName
from throttle_guard.core.cost import pricing
from throttle_guard.core.durations import DAY, HOUR, MINUTE
from throttle_guard.core.model.blockers import Budget, SwitchOverBudget, SwitchTooSoon
from throttle_guard.core.model.change import Cause, Motive, SwitchIntent
from throttle_guard.core.model.plan import Proposal
from throttle_guard.core.model.table import BURST_CREDIT_SECONDS, MODE, Mode
from throttle_guard.core.remedies import switch_mode
from throttle_guard.core.tuning import SWITCH_HEADROOM

TABLE = build.provisioned()
WITH_CREDIT = 1 + BURST_CREDIT_SECONDS // MINUTE  # a minute of capacity with its full credit, over the capacity
IDLE_USD = 5 * (PROVISIONED_READ_USD + PROVISIONED_WRITE_USD)
LEAST_USD = WITH_CREDIT * 5 * (ON_DEMAND_READ_USD + ON_DEMAND_WRITE_USD) - IDLE_USD
ONLY_SWITCHING = given.allowing(RemedyName.SWITCH_MODE)


def intent(side=WRITES, motive=Motive.THROTTLE):
    return SwitchIntent(at=NOW - MINUTE, motive=motive, reason="A reason.", side=side)


def propose(table=TABLE, state=None, minutes=None, demands=(), **fields):
    """Unless a `state` says otherwise, the switch has been decided on."""
    state = state or build.state(table, switch_intent=intent())
    return switch_mode.propose(given.snapshot(table, minutes, **fields), state, demands)


def bursty(state, side=WRITES, **history):
    given.remember(state, side, **{"burstiness": 2, "surges": build.surges(SETTLED_UNTIL)} | history)
    return state


def recurring(table=TABLE):
    """The state and the minutes of a surge of writes for which on-demand is the cheaper."""
    state = build.state(table, incidents=[build.incident()])
    given.remember(state, WRITES, surges=build.surges(gap=HOUR, units=2000))
    return state, {WRITES: [0] * 19 + [2000, 0, 0]}


class TestTheDecision:
    @pytest.mark.parametrize("profile", [{}, given.allowing()], ids=["allowed", "for the planner to refuse"])
    def test_bursts_that_are_going_on_call_for_a_switch(self, profile):
        decided = propose(state=bursty(build.state(TABLE), READS), profile=profile).switch_intent

        assert (decided.at, decided.motive, decided.side) == (NOW, Motive.THROTTLE, READS)
        assert "bursts" in decided.reason

    @pytest.mark.parametrize("history", [{"burstiness": 1}, {"surges": build.surges(SETTLED_UNTIL - 1)}])
    def test_an_even_surge_or_bursts_that_are_over_do_not(self, history):
        assert propose(state=bursty(build.state(TABLE), **history)) == Proposal()

    def test_lagging_auto_scaling_calls_for_a_switch_if_capacity_may_not_be_raised(self):
        demands = [
            given.demand(READS, 100, cause=Cause.MICRO_BURST),
            given.demand(WRITES, 100, cause=Cause.AUTO_SCALING_LAG),
        ]

        decided = propose(state=build.state(TABLE), demands=demands, profile=ONLY_SWITCHING).switch_intent

        assert (decided.at, decided.motive, decided.side) == (NOW, Motive.THROTTLE, WRITES)
        assert "auto scaling" in decided.reason
        assert propose(state=build.state(TABLE), demands=demands) == Proposal()

    def test_a_lower_price_calls_for_a_switch_only_in_a_profile_that_can_switch(self):
        assert propose(TABLE, *recurring()).switch_intent.motive == Motive.PRICE
        assert propose(TABLE, *recurring(), profile=given.allowing(RemedyName.RAISE_CAPACITY)) == Proposal()

    def test_nothing_is_switched_without_metrics_or_on_demand(self):
        assert propose(usage=None) == Proposal()
        assert propose(build.on_demand()) == Proposal()


class TestWhatStandsInTheWay:
    def test_the_least_maximums_have_to_fit_the_hourly_budget(self):
        assert MODE in given.values(propose(hourly=LEAST_USD))
        assert propose(hourly=0.99 * LEAST_USD) == Proposal([], [SwitchOverBudget(side=WRITES, budget=Budget.HOURLY)])

    @pytest.mark.parametrize("load", [0, 20])
    @pytest.mark.parametrize(("share", "budgets"), [(1.01, []), (0.99, [Budget.DAILY])])
    def test_the_recent_load_has_to_be_affordable_for_the_whole_stay(self, load, share, budgets):
        stay_usd = max(0, load * ON_DEMAND_WRITE_USD - IDLE_USD) * DAY / HOUR
        useful_usd = LEAST_USD * (tuning.USEFUL_SECONDS + tuning.UNDO_SECONDS) / HOUR

        proposal = propose(minutes={WRITES: [load]}, daily=share * (stay_usd + useful_usd))

        assert [blocker.budget for blocker in proposal.blockers] == budgets

    def test_a_saving_that_the_budget_rules_out_is_news_only_once_the_switch_has_begun(self):
        begun = build.state(TABLE, switch_intent=intent(motive=Motive.PRICE))
        blocked = Proposal([], [SwitchOverBudget(side=WRITES, budget=Budget.HOURLY)])

        assert propose(TABLE, *recurring(), hourly=0) == Proposal()
        assert propose(state=begun, hourly=0) == blocked
        assert propose(state=bursty(build.state(TABLE)), hourly=0) == blocked

    def test_a_saving_for_which_no_switch_is_left_today_is_no_news(self):
        state, minutes = recurring()
        state.switches = [NOW - HOUR]

        assert propose(TABLE, state, minutes) == Proposal()

    def test_a_switch_beyond_the_days_allowance_is_announced_with_its_time(self):
        state = build.state(TABLE, switch_intent=intent(), switches=[NOW - 5 * HOUR, NOW - HOUR])

        too_soon = SwitchTooSoon(side=WRITES, retry_at=NOW - 5 * HOUR + DAY, switches=2)
        assert propose(state=state, profile={"switches_per_day": 2}) == Proposal([], [too_soon])
        assert MODE in given.values(propose(state=state, profile={"switches_per_day": 2}, now=too_soon.retry_at))
        assert MODE in given.values(propose(state=state, profile={"switches_per_day": 3}))

    @pytest.mark.parametrize("side", [scaled(100, 900, capacity=99), {"is_updating": True}])
    def test_a_switch_waits_for_capacity_that_is_still_arriving(self, side):
        assert propose(build.provisioned({INDEX_WRITES: side})) == Proposal()

    def test_a_switch_waits_for_a_change_that_has_not_landed(self):
        state = build.state(TABLE, switch_intent=intent())
        given.sent(state, build.change(capacity(WRITES), 5, 100))

        assert propose(state=state) == Proposal()


class TestTheSteps:
    def test_a_raised_minimum_goes_back_first_and_a_raised_maximum_stays(self):
        owners = build.provisioned({WRITES: scaled(5, 100, capacity=900)})
        table, state = given.raised(owners, {scaling_min(WRITES): 900, scaling_max(WRITES): 900})
        state.switch_intent = intent()

        back = build.change(scaling_min(WRITES), 900, 5, Motive.BEFORE_SWITCH)
        assert propose(table, state) == Proposal([back], switch_intent=intent())

    def test_the_switch_bounds_every_group_and_notes_every_capacity_for_the_way_back(self):
        table = build.provisioned({INDEX_WRITES: {"capacity": 7}})

        proposal = propose(table, build.state(table, switch_intent=intent()))

        idle_writes = int(WITH_CREDIT * 5 + tuning.IDLE_WRITES_SHARE * QUOTA)
        for_reads = propose(table, build.state(table, switch_intent=intent(READS)))
        steps = [(MODE, Mode.PROVISIONED, Mode.ON_DEMAND)]
        steps += [(maximum(side), None, QUOTA) for side in (READS, INDEX_READS, WRITES)]
        steps += [(capacity(side), throughput.capacity, 0) for side, throughput in table.sides.items()]
        assert proposal == Proposal([build.change(*step, reason="A reason.") for step in steps], [], intent())
        assert given.values(for_reads) == given.values(proposal) | {maximum(WRITES): idle_writes}

    @pytest.mark.parametrize(("profile", "spent_share"), [(ONLY_SWITCHING, 1), ({}, 1 / 2)])
    def test_half_of_a_tight_budget_is_kept_back_if_a_maximum_can_be_raised_later(self, profile, spent_share):
        guards = TABLE.with_values(given.values(propose(hourly=LEAST_USD + 10, profile=profile)))

        usd_per_hour = pricing.extra_at_full_use(given.PRICES, guards, TABLE, {})

        assert usd_per_hour == pytest.approx(LEAST_USD + spent_share * 10, abs=0.02)

    def test_the_maximums_of_the_indexes_follow_once_the_table_is_on_demand(self):
        table, state = given.switched(build.provisioned({INDEX_READS: {}}), {READS: 30, WRITES: 30})
        state.index_maximums = [build.change(maximum(INDEX_READS), None, 30)]

        assert propose(table, state) == Proposal(state.index_maximums)


def assert_least_write_maximum(units, table, state, minutes=None):
    """With just enough money for a write maximum of `units` the switch sets that, and with any less there is none."""
    values = given.values(propose(table, state, minutes))
    least = {maximum(side): WITH_CREDIT * 5 for side in (READS, INDEX_READS) if side in table.sides} | {
        maximum(WRITES): round(units)
    }
    owners = given.views(given.snapshot(table), state).owners
    usd = pricing.extra_at_full_use(given.PRICES, table.with_values(values | least), owners, {})

    assert given.values(propose(table, state, minutes, hourly=usd))[maximum(WRITES)] == round(units)
    assert propose(table, state, minutes, hourly=usd - ON_DEMAND_READ_USD).changes == []


class TestTheLeastMaximum:
    @pytest.mark.parametrize(
        ("side", "units"),
        [
            pytest.param({"capacity": 100}, WITH_CREDIT * 100, id="with its credit"),
            pytest.param(scaled(10, 900, capacity=100), WITH_CREDIT * 100, id="as auto scaling has it"),
            pytest.param({"capacity": 1000, "warm": 4000}, 4000, id="within the partitions"),
            pytest.param({"capacity": 5000, "warm": 4000}, 5000, id="never below the capacity"),
        ],
    )
    def test_it_serves_any_minute_that_the_owners_capacity_would(self, side, units):
        table = build.provisioned({WRITES: side})

        assert_least_write_maximum(units, table, bursty(build.state(table)))

    def test_capacity_that_the_guard_brought_about_does_not_count_as_the_owners(self):
        table = build.provisioned({WRITES: scaled(10, 900, capacity=100)})
        raised, state = given.raised(table, {scaling_max(WRITES): 2000})

        assert_least_write_maximum(WITH_CREDIT * 10, raised, bursty(state))
        assert_least_write_maximum(WITH_CREDIT * 10, table, build.state(table, switch_intent=intent()))

    def test_it_covers_the_height_of_the_bursts_on_an_index(self):
        table = build.provisioned({INDEX_WRITES: {}})
        state = bursty(build.state(table), INDEX_WRITES, burstiness=3)

        on_index = build.throttled(5, 500)
        minutes = {INDEX_WRITES: [on_index], WRITES: [{"consumed": 5, "throttles_elsewhere": on_index["throttles"]}]}

        assert_least_write_maximum(SWITCH_HEADROOM * 3 * 500, table, state, minutes)

    @pytest.mark.parametrize(
        ("began_minutes_ago", "counted_minutes"), [(1, tuning.PATTERN_MINUTES), (30, 30), (120, HOUR // MINUTE)]
    )
    def test_it_covers_the_demand_of_this_surge_and_not_the_retries_of_an_earlier_one(
        self, began_minutes_ago, counted_minutes
    ):
        state = build.state(TABLE, switch_intent=intent())
        given.remember(state, WRITES, surges=build.surges(minutes=began_minutes_ago))
        minutes = [build.throttled(5, 9000), build.throttled(5, 500)] + [0] * (counted_minutes - 1)

        assert_least_write_maximum(SWITCH_HEADROOM * 500, TABLE, state, {WRITES: minutes})

    def test_it_covers_whatever_the_table_has_served_in_the_window(self):
        state = build.state(TABLE, switch_intent=intent())

        assert_least_write_maximum(SWITCH_HEADROOM * 500, TABLE, state, {WRITES: [500] + [0] * 90})

    def test_it_never_passes_the_quota(self):
        assert_least_write_maximum(QUOTA, TABLE, bursty(build.state(TABLE)), {WRITES: [build.throttled(5, QUOTA)]})

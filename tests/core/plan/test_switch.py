"""The switch to on-demand: why it is made, what stands in its way, its steps and its maximums."""

import math

import pytest

from tests.core import builders as build
from tests.core import plan_builders as given
from tests.core.builders import INDEX_READS, INDEX_WRITES, NOW, READS, WRITES, throttled
from tests.core.observe.builders import config_with, peak_at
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
from throttle_guard.core.config import RemedyName
from throttle_guard.core.cost import pricing
from throttle_guard.core.durations import DAY, HOUR, MINUTE
from throttle_guard.core.model.change import Cause, Motive, SwitchIntent, retry_key
from throttle_guard.core.model.plan import Blocker, Budget, Obstacle
from throttle_guard.core.model.state import ModeScores
from throttle_guard.core.model.table import MODE, Mode, ScheduledAction
from throttle_guard.core.plan import switch

TABLE = build.provisioned()
WITH_CREDIT = 6  # a minute of capacity with its full credit, over the capacity
IDLE_USD = 5 * (PROVISIONED_READ_USD + PROVISIONED_WRITE_USD)
LEAST_USD = WITH_CREDIT * 5 * (ON_DEMAND_READ_USD + ON_DEMAND_WRITE_USD) - IDLE_USD  # an hour of full use
NOTICE_HOURS = 0.1  # for the guard to notice full use, and return


def intent(side=WRITES, motive=Motive.THROTTLE):
    return SwitchIntent(at=NOW - MINUTE, motive=motive, reason="A reason.", side=side)


def plan(table=TABLE, state=None, minutes=None, **fields):
    """Unless a `state` says otherwise, the switch has been decided on."""
    return given.plan(table, state or build.state(table, switch_intent=intent()), minutes, **fields)


def bursty(state, side=WRITES, **history):
    given.remember(state, side, **{"burstiness": 2, "surges": build.surges(SETTLED_UNTIL)} | history)
    return state


class TestTheDecision:
    def test_bursts_that_are_going_on_call_for_a_switch(self):
        decided = plan(state=bursty(build.state(TABLE), READS)).switch_intent

        assert (decided.at, decided.motive, decided.side) == (NOW, Motive.THROTTLE, READS)
        assert "bursts" in decided.reason

    @pytest.mark.parametrize("history", [{"burstiness": 1}, {"surges": build.surges(SETTLED_UNTIL - 1)}])
    def test_an_even_surge_or_bursts_that_are_over_do_not(self, history):
        assert plan(state=bursty(build.state(TABLE), **history)).changes == []

    def test_lagging_auto_scaling_calls_for_a_switch_only_if_capacity_may_not_be_raised(self):
        state = build.state(TABLE, incidents=[build.incident(cause=Cause.AUTO_SCALING_LAG)])

        assert "auto scaling" in plan(state=state, profile=given.allowing(RemedyName.SWITCH_MODE)).switch_intent.reason
        assert plan(state=state).switch_intent is None

    @pytest.mark.parametrize(("on_demand_usd", "switches"), [(0.89, True), (0.91, False)])
    def test_a_switch_for_its_price_has_to_be_clearly_cheaper(self, on_demand_usd, switches):
        state = bursty(build.state(TABLE, mode_scores=ModeScores(1, on_demand_usd)), burstiness=1)

        assert (MODE in given.values(plan(state=state))) == switches

    def test_nothing_is_switched_without_metrics_or_on_demand(self):
        assert plan(usage=None).changes == plan(build.on_demand()).changes == []


class TestWhatStandsInTheWay:
    @pytest.mark.parametrize("load", [0, 20])
    @pytest.mark.parametrize(("share", "budgets"), [(1.01, []), (0.99, [Budget.HOURLY])])
    def test_the_hourly_budget_pays_for_the_usual_use_and_for_full_use_until_it_is_noticed(self, load, share, budgets):
        usd = max(0, load * ON_DEMAND_WRITE_USD - IDLE_USD) + NOTICE_HOURS * LEAST_USD

        planned = plan(minutes={WRITES: [load] * 60}, hourly=share * usd)

        assert [blocker.cap for blocker in planned.blockers] == budgets

    @pytest.mark.parametrize(("hours", "budgets"), [(25, []), (23, [Budget.DAILY])])
    def test_a_switch_for_bursts_has_to_be_affordable_until_the_guard_could_switch_again(self, hours, budgets):
        planned = plan(minutes={WRITES: [20] * 60}, daily=hours * (20 * ON_DEMAND_WRITE_USD - IDLE_USD))

        assert [blocker.cap for blocker in planned.blockers] == budgets

    @pytest.mark.parametrize(
        ("motive", "blockers"),
        [(Motive.THROTTLE, [Blocker(Obstacle.SWITCH_OVER_BUDGET, side=WRITES, cap=Budget.HOURLY)]), (Motive.PRICE, [])],
    )
    def test_a_switch_that_cannot_be_made_is_news_unless_it_was_only_for_its_price(self, motive, blockers):
        planned = plan(state=build.state(TABLE, switch_intent=intent(motive=motive)), hourly=0)

        assert (planned.changes, planned.blockers) == ([], blockers)

    def test_a_switch_beyond_the_days_allowance_is_announced_with_its_time(self):
        state = build.state(TABLE, switch_intent=intent(), switches=[NOW - 5 * HOUR, NOW - HOUR])

        too_soon = Blocker(Obstacle.SWITCH_TOO_SOON, side=WRITES, retry_at=NOW - 5 * HOUR + DAY)
        assert plan(state=state, profile={"switches_per_day": 2}).blockers == [too_soon]
        assert MODE in given.values(plan(state=state, profile={"switches_per_day": 3}))

    @pytest.mark.parametrize(
        ("next_at", "is_untimely"), [(NOW + HOUR, True), (0, True), (NOW + 2 * HOUR, False), (math.inf, False)]
    )
    def test_no_switch_is_made_shortly_before_a_scheduled_action_or_with_one_of_unknown_time(
        self, next_at, is_untimely
    ):
        table = build.provisioned({READS: scaled(5, 900, scheduled=(ScheduledAction("morning", 500, None, next_at),))})

        assert plan(table).blockers == ([Blocker(Obstacle.SWITCH_UNTIMELY, side=WRITES)] if is_untimely else [])

    def test_no_switch_is_made_shortly_before_a_known_peaks_raise(self):
        planned = plan(config=config_with(peak_at(NOW + 90 * MINUTE)))

        assert planned.blockers == [Blocker(Obstacle.SWITCH_UNTIMELY, side=WRITES)]

    @pytest.mark.parametrize("side", [scaled(100, 900, capacity=99), {"is_updating": True}])
    def test_a_switch_waits_for_capacity_that_is_still_arriving(self, side):
        assert plan(build.provisioned({INDEX_WRITES: side})).changes == []

    def test_a_switch_that_the_profile_lacks_is_reported_whole_for_the_side_that_needs_it(self):
        state = bursty(build.state(TABLE))

        blocker = Blocker(
            Obstacle.NOT_IN_PROFILE, remedy=RemedyName.SWITCH_MODE, side=WRITES, would=tuple(plan(state=state).changes)
        )
        assert plan(state=state, profile=given.allowing()).blockers == [blocker]

    def test_a_forbidden_switch_that_is_also_too_soon_is_reported_for_the_side_that_needs_it(self):
        state = bursty(build.state(TABLE, switches=[NOW - HOUR], paused=True))

        assert plan(state=state).blockers == [Blocker(Obstacle.PAUSED, side=WRITES)]

    def test_a_person_who_lowered_any_side_stops_a_switch(self):
        state = bursty(build.state(TABLE))
        given.remember(state, READS, lowered_by_person_at=NOW)

        planned = plan(state=state)

        assert (planned.changes, [blocker.obstacle for blocker in planned.blockers]) == (
            [],
            [Obstacle.LOWERED_BY_PERSON],
        )


class TestTheSteps:
    def test_capacity_is_raised_first(self):
        planned = plan(state=bursty(build.state(TABLE, incidents=[build.incident(cause=Cause.MICRO_BURST)])))

        assert (list(given.values(planned)), planned.switch_intent) == ([capacity(WRITES)], None)

    def test_a_raised_minimum_goes_back_next_and_every_other_raise_stays(self):
        owners = build.provisioned({WRITES: scaled(5, 100, capacity=900)})
        table, state = given.raised(owners, {scaling_min(WRITES): 900, scaling_max(WRITES): 900, capacity(READS): 900})

        assert plan(table, bursty(state)).changes == [build.change(scaling_min(WRITES), 900, 5, Motive.BEFORE_SWITCH)]

    @pytest.mark.parametrize("is_refused", [False, True])
    def test_a_switch_holds_up_the_restore_of_other_settings_unless_aws_has_turned_it_down(self, is_refused):
        table, state = given.raised(TABLE, {capacity(READS): 900})
        state.retry_at = {retry_key(MODE, is_giving_back=False): NOW + MINUTE} if is_refused else {}

        assert any(change.is_giving_back for change in plan(table, bursty(state)).changes) == is_refused

    def test_the_switch_bounds_every_group_and_notes_every_capacity_for_the_way_back(self):
        table = build.provisioned({INDEX_WRITES: {"capacity": 7}})

        steps = [(MODE, Mode.PROVISIONED, Mode.ON_DEMAND)]
        steps += [(maximum(side), None, QUOTA) for side in (READS, INDEX_READS, WRITES)]
        steps += [(capacity(side), throughput.capacity, 0) for side, throughput in table.sides.items()]
        assert plan(table).changes == [build.change(*step, reason="A reason.") for step in steps]

    def test_the_maximums_of_the_indexes_follow_once_the_table_is_on_demand(self):
        table, state = given.switched(build.provisioned({INDEX_READS: {}}), {READS: 30, WRITES: 30})
        state.index_maximums = [build.change(maximum(INDEX_READS), None, 30)]

        assert plan(table, state).changes == state.index_maximums


def least_writes(table, state, minutes=None):
    snapshot = given.snapshot(table, minutes)
    return switch.least_maximums(state, given.views(snapshot, state), snapshot.usage)[maximum(WRITES)]


class TestTheMaximums:
    @pytest.mark.parametrize(
        ("side", "units"),
        [
            pytest.param({"capacity": 100}, WITH_CREDIT * 100, id="with its credit"),
            pytest.param(scaled(10, 900, capacity=100), WITH_CREDIT * 100, id="as auto scaling has it"),
            pytest.param({"capacity": 1000, "warm": 4000}, 4000, id="within the partitions"),
            pytest.param({"capacity": 5000, "warm": 4000}, 5000, id="never below the capacity"),
        ],
    )
    def test_they_serve_any_minute_that_the_owners_capacity_would(self, side, units):
        table = build.provisioned({WRITES: side})

        assert least_writes(table, build.state(table)) == units

    def test_capacity_that_the_guard_brought_about_does_not_count_as_the_owners(self):
        table, state = given.raised_minimum(build.provisioned({WRITES: scaled(10, 900)}), WRITES, 800)

        assert least_writes(table, state) == WITH_CREDIT * 10

    @pytest.mark.parametrize(
        ("rates", "units"),
        [
            pytest.param([500] + [0] * 90, 1.2 * 500, id="whatever has been served"),
            pytest.param([throttled(400, 500)], 1.2 * 500, id="the present demand"),
            pytest.param([throttled(100, 11_100)], 1.2 * 3 * 1100, id="only as far as it is proven"),
            pytest.param([throttled(5, 9000), *[0] * 60], WITH_CREDIT * 5, id="not the retries of long ago"),
            pytest.param([QUOTA], QUOTA, id="within the quota"),
        ],
    )
    def test_they_cover_the_load(self, rates, units):
        assert least_writes(TABLE, build.state(TABLE), {WRITES: rates}) == round(units)

    def test_they_cover_the_height_of_the_bursts_on_an_index(self):
        table = build.provisioned({INDEX_WRITES: {}})
        state = bursty(build.state(table), INDEX_WRITES, burstiness=3)

        assert least_writes(table, state, {WRITES: [500]}) == round(1.2 * 3 * 500)

    def test_they_take_half_of_the_room_that_a_tight_budget_leaves(self):
        guards = TABLE.with_values(given.values(plan(hourly=NOTICE_HOURS * LEAST_USD + 2)))

        full_use_usd = pricing.extra_at_full_use(given.PRICES, guards, TABLE, {})

        assert NOTICE_HOURS * (full_use_usd - LEAST_USD) == pytest.approx(1, abs=0.01)

    def test_a_switch_for_reads_gives_the_dearer_writes_less_room(self):
        values = given.values(plan(state=build.state(TABLE, switch_intent=intent(READS))))

        assert (values[maximum(READS)], values[maximum(WRITES)]) == (QUOTA, WITH_CREDIT * 5 + QUOTA / 10)

    def test_their_spare_room_goes_before_the_table_has_to_return_for_its_budget(self):
        table, state = given.switched(TABLE, {READS: 30, WRITES: QUOTA}, NOW - MINUTE)

        [change] = plan(table, state, {WRITES: [100] * 10}, hourly=5).changes

        assert (change.setting, change.motive) == (maximum(WRITES), Motive.TRIM)
        assert 1.2 * 100 < change.new < 5 / NOTICE_HOURS / ON_DEMAND_WRITE_USD

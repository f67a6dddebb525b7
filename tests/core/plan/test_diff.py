"""A limit goes up at once, and down when that is worth doing. NOW is the start of a clock hour."""

from dataclasses import replace

import pytest

from tests.core import builders as build
from tests.core import plan_builders as given
from tests.core.builders import INDEX_WRITES, NOW, READS, WRITES
from tests.core.observe.builders import capped, fixed, scaled
from tests.core.plan_builders import capacity, maximum, scaling_max, scaling_min, warm
from throttle_guard.core.durations import HOUR, MINUTE
from throttle_guard.core.model.account import AccountState
from throttle_guard.core.model.change import Motive
from throttle_guard.core.model.plan import Blocker, Obstacle, Plan, ReportOnly
from throttle_guard.core.model.table import MODE, Mode
from throttle_guard.core.plan import diff, planner
from throttle_guard.core.plan.desired import Desired

OWNERS, LONG_AGO = 1000, NOW - 3 * HOUR
HOURS_END = NOW + 54 * MINUTE  # which leaves time for the change to land, and for a second attempt


def lowered(table, state, level=0, now=NOW, **fields):
    """The changes, if the writes belong at `level`."""
    usage = build.usage(table, visible_until=now - 2 * MINUTE)
    snapshot = given.snapshot(table, now=now, **{"usage": usage} | fields)
    return diff.lowerings(snapshot, state, given.views(snapshot, state), Desired({WRITES: level} if level else {}))


def due_at(table, state, level=0, **fields):
    """None if the limit stays."""
    planned = lowered(table, state, level, **fields)
    return NOW if planned.changes else min(planned.later, default=None)


def with_capacity(units, at=LONG_AGO, **side):
    return given.raised(fixed(OWNERS, **side), {capacity(WRITES): units}, at)


def with_maximum(units, at=LONG_AGO, **fields):
    return given.raised(capped(OWNERS), {maximum(WRITES): units}, at, **fields)


@pytest.mark.parametrize("minute", [0, 30, 58])
def test_a_limit_goes_up_at_once_at_any_time_of_the_hour_and_with_no_decrease_left(minute):
    table = fixed(OWNERS, decreases_today=9, decreased_at=NOW)

    _, planned = given.visit(
        table, build.state(table), {WRITES: [build.throttled(OWNERS, 2000)]}, now=NOW + minute * MINUTE
    )

    assert given.values(planned) == {capacity(WRITES): 3000}


class TestALimitThatIsPaidFor:
    @pytest.mark.parametrize(
        ("units", "level", "decreases_today", "expected"),
        [
            pytest.param(1500, 0, 0, HOURS_END, id="a small saving"),
            pytest.param(1501, 0, 2, NOW, id="a large saving with a decrease to spare"),
            pytest.param(9000, 0, 3, HOURS_END, id="a large saving with none to spare"),
            pytest.param(9000, 5000, 0, NOW, id="a large step on the way down"),
            pytest.param(9000, 7000, 0, HOURS_END, id="a small step"),
            pytest.param(9000, 8000, 0, None, id="a step that is not worth a decrease"),
            pytest.param(9000, 9500, 0, None, id="it is all needed"),
        ],
    )
    def test_it_waits_for_the_end_of_the_hour_unless_much_is_saved(self, units, level, decreases_today, expected):
        assert due_at(*with_capacity(units, decreases_today=decreases_today), level) == expected

    @pytest.mark.parametrize(("level", "units", "motive"), [(0, OWNERS, Motive.QUIET), (1200, 1200, Motive.TRIM)])
    def test_it_comes_down_in_the_last_minutes_of_the_hour(self, level, units, motive):
        [change] = lowered(*with_capacity(1500), level, now=HOURS_END).changes

        assert (change.old, change.new, change.motive) == (1500, units, motive)

    def test_it_never_goes_below_the_owners_value(self):
        assert given.values(lowered(*with_capacity(9000), level=500)) == {capacity(WRITES): OWNERS}

    def test_it_starts_sooner_when_it_may_have_to_queue_behind_other_tables(self):
        account = AccountState(raised_tables=100)

        assert due_at(*with_capacity(1500), account=account) == HOURS_END - account.backlog_seconds

    @pytest.mark.parametrize(
        ("decreased_at", "expected"), [(NOW - 30 * MINUTE, HOURS_END), (NOW - 4 * MINUTE, NOW + 56 * MINUTE)]
    )
    def test_it_waits_for_the_next_decrease_that_dynamodb_allows(self, decreased_at, expected):
        assert due_at(*with_capacity(9000, decreases_today=4, decreased_at=decreased_at)) == expected

    def test_it_waits_for_three_settled_minutes_after_the_latest_raise_among_the_writes(self):
        owners = build.provisioned({INDEX_WRITES: {}})
        table, state = given.raised(owners, {capacity(side): 900 for side in (READS, WRITES, INDEX_WRITES)}, LONG_AGO)
        state.override(capacity(INDEX_WRITES)).raised_at = NOW

        planned = lowered(table, state)

        assert (given.values(planned), set(planned.later)) == ({capacity(READS): 5}, {NOW + 6 * MINUTE})

    @pytest.mark.parametrize(("level", "least", "most"), [(0, OWNERS, 2000), (1500, 1500, 2000), (3000, 3000, 3000)])
    def test_both_scaling_bounds_come_down_together(self, level, least, most):
        table, state = given.raised_minimum(scaled(OWNERS, OWNERS, 2000), WRITES, 9000, LONG_AGO)

        values = given.values(lowered(table, state, level))

        assert (values[scaling_min(WRITES)], values[scaling_max(WRITES)]) == (least, most)

    def test_a_scaling_maximum_leaves_the_only_decrease_to_the_capacity(self):
        owners = scaled(OWNERS, OWNERS, 5000, decreases_today=4, decreased_at=LONG_AGO)

        values = given.values(lowered(*given.raised_minimum(owners, WRITES, 9000, LONG_AGO), now=HOURS_END))

        assert scaling_min(WRITES) in values
        assert scaling_max(WRITES) not in values


class TestALimitThatIsFree:
    @pytest.mark.parametrize(("false_alarms", "minutes"), [(0, 80), (1, 160), (2, 320), (9, 24 * 60)])
    def test_it_stays_for_a_long_while_and_longer_after_each_false_alarm(self, false_alarms, minutes):
        table, state = with_maximum(9000, NOW - 10 * MINUTE)
        given.remember(state, WRITES, false_alarms=[LONG_AGO] * false_alarms)

        assert due_at(table, state) == NOW + (minutes - 10) * MINUTE

    @pytest.mark.parametrize(("level", "expected"), [(0, OWNERS), (6000, 6000), (6001, None)])
    def test_it_then_goes_back_or_down_by_a_large_step_at_any_time_of_the_hour(self, level, expected):
        assert given.values(lowered(*with_maximum(9000), level)).get(maximum(WRITES)) == expected

    @pytest.mark.parametrize(("surges", "expected"), [([], NOW), (build.surges(), NOW + 70 * MINUTE)])
    def test_one_that_a_report_asked_for_goes_within_minutes_unless_the_metrics_bear_it_out(self, surges, expected):
        table, state = with_maximum(9000, NOW - 10 * MINUTE, motive=Motive.CLIENT_REPORT)
        given.remember(state, WRITES, surges=surges)

        assert due_at(table, state) == expected

    def test_it_does_not_stay_on_a_table_that_has_opted_out(self):
        assert due_at(*with_maximum(9000, NOW - 10 * MINUTE), profile=given.allowing()) == NOW


@pytest.mark.parametrize("a_raise", [with_capacity, with_maximum])
def test_unreadable_metrics_never_count_as_quiet(a_raise):
    assert given.plan(*a_raise(9000), usage=None, now=HOURS_END).changes == []


def test_a_bound_that_a_persons_switch_has_stranded_is_told_at_once_even_under_load():
    table, state = given.raised(scaled(OWNERS, OWNERS), {scaling_min(WRITES): 5000}, NOW)

    planned = lowered(table.with_values({MODE: Mode.ON_DEMAND}), state, level=9000)

    would = build.change(scaling_min(WRITES), 5000, OWNERS, Motive.QUIET)
    assert planned == Plan([], [Blocker(Obstacle.TABLE_IS_ON_DEMAND, would=(would,))])


def everything(table, state):
    return planner.restore_everything(given.snapshot(table), state, Motive.BUDGET)


class TestAnOrderToRestore:
    def test_all_that_can_be_undone_goes_back_at_once_even_during_an_incident(self):
        table, state = given.raised(capped(OWNERS), {maximum(WRITES): 9000, warm(WRITES): 9000}, NOW)
        state.incidents = [build.incident()]

        assert everything(table, state) == Plan([build.change(maximum(WRITES), 9000, OWNERS, Motive.BUDGET)])

    def test_a_raise_that_has_not_landed_yet_is_undone_too(self):
        table = fixed(OWNERS)
        state = build.state(table)
        given.sent(state, build.change(capacity(WRITES), OWNERS, 1100))

        assert everything(table, state).changes == [build.change(capacity(WRITES), 1100, OWNERS, Motive.BUDGET)]

    def test_a_setting_that_has_no_decrease_left_holds_up_no_other(self):
        owners = build.provisioned({INDEX_WRITES: {"decreases_today": 4, "decreased_at": NOW}})

        planned = everything(*given.raised(owners, {capacity(INDEX_WRITES): 900, capacity(WRITES): 900}))

        waiting = build.change(capacity(INDEX_WRITES), 900, 5, Motive.BUDGET)
        assert given.values(planned) == {capacity(WRITES): 5}
        assert planned.blockers == [Blocker(Obstacle.DECREASES_USED_UP, would=(waiting,), retry_at=NOW + HOUR)]

    def test_a_minimum_needs_no_decrease_but_a_maximum_below_the_capacity_does(self):
        owners = scaled(OWNERS, OWNERS, 2000, decreases_today=4, decreased_at=NOW)

        planned = everything(*given.raised_minimum(owners, WRITES, 9000))

        assert given.values(planned) == {scaling_min(WRITES): OWNERS}
        assert [blocker.would[0].setting for blocker in planned.blockers] == [scaling_max(WRITES)]

    def test_a_scaling_maximum_does_not_go_below_a_minimum_that_the_owner_has_set_since(self):
        planned = everything(*given.raised(scaled(500, 500, 100), {scaling_max(WRITES): 900}))

        would = build.change(scaling_max(WRITES), 900, 100, Motive.BUDGET)
        assert planned == Plan([], [Blocker(Obstacle.MAXIMUM_BELOW_MINIMUM, would=(would,))])

    def test_a_table_that_has_gained_a_replica_keeps_its_raise_and_a_person_gets_the_changes(self):
        table, state = with_maximum(9000)

        would = build.change(maximum(WRITES), 9000, OWNERS, Motive.BUDGET)
        assert everything(replace(table, replicas=build.REPLICAS), state) == Plan(
            [], [Blocker(Obstacle.TABLE_IS_GLOBAL, why=ReportOnly.NOT_OPTED_IN, would=(would,))]
        )

"""Giving back what the guard took."""

from dataclasses import replace

import pytest

from tests.core import builders as build
from tests.core import plan_builders as given
from tests.core.builders import INDEX_WRITES, NOW, READS, VISIBLE_UNTIL, WRITES
from tests.core.plan_builders import SETTLED_UNTIL, capacity, maximum, scaled, scaling_max, scaling_min, warm
from throttle_guard.core import restore, tuning
from throttle_guard.core.durations import HOUR, MINUTE
from throttle_guard.core.model.blockers import DecreasesUsedUp, MaximumBelowMinimum, TableIsGlobal
from throttle_guard.core.model.change import Cause, Motive
from throttle_guard.core.model.plan import Proposal
from throttle_guard.core.model.table import FREE_DECREASES_PER_DAY, MODE, Insights, Mode, Setting, SettingKind

OWNERS, RAISED, LOAD = 500, 9000, 1000
TABLE = build.on_demand({side: {"maximum": OWNERS} for side in (READS, WRITES, INDEX_WRITES)})
INSIGHTS = Setting(SettingKind.INSIGHTS)


def everything(table, state, motive=Motive.BUDGET):
    return restore.everything(given.snapshot(table), state, motive)


def not_needed(table, state, minutes=None, demands=(), planned=(), **fields):
    snapshot = given.snapshot(table, minutes, **fields)
    return restore.what_is_not_needed(snapshot, state, given.views(snapshot, state), demands, planned)


def motives(proposal):
    return {change.setting: change.motive for change in proposal.changes}


def with_insights(table, state):
    state.overrides.append(build.override(INSIGHTS, Insights.OFF, Insights.THROTTLED_KEYS))
    return table, state


class TestWhateverTheLoad:
    def test_all_that_can_be_undone_goes_back_even_during_an_incident(self):
        table, state = given.raised(TABLE, {maximum(WRITES): RAISED, warm(WRITES): RAISED}, NOW)
        state.incidents = [build.incident()]

        assert everything(table, state) == Proposal([build.change(maximum(WRITES), RAISED, OWNERS, Motive.BUDGET)])

    def test_a_raise_that_has_not_landed_yet_is_undone_too(self):
        state = build.state(TABLE)
        given.sent(state, build.change(maximum(WRITES), OWNERS, RAISED))

        assert everything(TABLE, state).changes == [build.change(maximum(WRITES), RAISED, OWNERS, Motive.BUDGET)]

    def test_a_setting_that_has_no_decrease_left_holds_up_no_other(self):
        owners = build.provisioned({INDEX_WRITES: {"decreases_today": FREE_DECREASES_PER_DAY, "decreased_at": NOW}})

        proposal = everything(*given.raised(owners, {capacity(INDEX_WRITES): 900, capacity(WRITES): 900}))

        waiting = build.change(capacity(INDEX_WRITES), 900, 5, Motive.BUDGET)
        assert given.values(proposal) == {capacity(WRITES): 5}
        assert proposal.blockers == [DecreasesUsedUp(change=waiting, retry_at=NOW + HOUR)]

    def test_a_scaling_maximum_does_not_go_below_a_minimum_that_the_owner_has_set_since(self):
        proposal = everything(*given.raised(build.provisioned({WRITES: scaled(500, 100)}), {scaling_max(WRITES): 900}))

        would = build.change(scaling_max(WRITES), 900, 100, Motive.BUDGET)
        assert proposal == Proposal([], [MaximumBelowMinimum(would=(would,))])

    def test_a_table_that_has_gained_a_replica_keeps_its_raise_and_a_person_gets_the_changes(self):
        table, state = given.raised(replace(TABLE, replicas=build.REPLICAS), {maximum(WRITES): RAISED})

        would = build.change(maximum(WRITES), RAISED, OWNERS, Motive.BUDGET)
        assert everything(table, state) == Proposal([], [TableIsGlobal(would=(would,))])
        assert everything(table, build.state(table)) == Proposal()

    def test_capacity_that_does_not_scale_in_is_cut_only_after_its_minimum(self):
        owners = build.provisioned({WRITES: scaled(5, 900, scale_in_disabled=True)})

        first = everything(*given.raised(owners, {capacity(WRITES): 800, scaling_min(WRITES): 800}))
        second = everything(*given.raised(owners, {capacity(WRITES): 800}))

        assert (given.values(first), given.values(second)) == ({scaling_min(WRITES): 5}, {capacity(WRITES): 5})
        assert motives(second) == {capacity(WRITES): Motive.BUDGET}

    def test_a_switch_is_undone_by_switching_back_and_insights_go_beside_it(self):
        proposal = everything(*with_insights(*given.switched(build.provisioned(), {WRITES: RAISED})))

        expected = {MODE: Mode.PROVISIONED, capacity(READS): 5, capacity(WRITES): 5, INSIGHTS: Insights.OFF}
        assert given.values(proposal) == expected
        assert set(motives(proposal).values()) == {Motive.BUDGET}

    def test_a_table_that_is_switching_back_is_sent_nothing_more(self):
        table, state = given.switched(build.provisioned(), {WRITES: RAISED})
        given.sent(state, build.change(MODE, Mode.ON_DEMAND, Mode.PROVISIONED, Motive.QUIET))

        assert everything(table, state) == Proposal()


class TestAsTheLoadAllows:
    @pytest.mark.parametrize(("later", "is_restored"), [(0, True), (1, False)])
    def test_a_raise_goes_back_once_the_settled_metrics_show_the_whole_quiet_period(self, later, is_restored):
        table, state = given.raised(TABLE, {maximum(WRITES): RAISED}, NOW - 2 * HOUR)
        given.remember(state, WRITES, surges=build.surges(SETTLED_UNTIL - tuning.USUAL_WAIT_SECONDS + later))

        back = build.change(maximum(WRITES), RAISED, OWNERS, Motive.QUIET)
        assert not_needed(table, state) == Proposal([back] if is_restored else [])

    @pytest.mark.parametrize(("later", "is_restored"), [(0, False), (1, True)])
    def test_a_raise_is_kept_for_a_run_that_is_about_to_need_it(self, later, is_restored):
        table, state = given.raised(TABLE, {maximum(WRITES): RAISED})
        due_at = NOW + tuning.DISTINCT_SURGE_SECONDS + tuning.ROUTINE_LEAD_SECONDS + later
        given.remember(state, WRITES, routines=[build.routine(due_at)])

        assert bool(not_needed(table, state).changes) == is_restored

    def test_both_scaling_bounds_go_back_together(self):
        owners = build.provisioned({WRITES: scaled(5, 100)})

        proposal = not_needed(*given.raised(owners, {scaling_min(WRITES): 900, scaling_max(WRITES): 900}))

        assert given.values(proposal) == {scaling_min(WRITES): 5, scaling_max(WRITES): 100}

    def test_unreadable_metrics_never_count_as_quiet(self):
        assert not_needed(*given.raised(TABLE, {maximum(WRITES): RAISED}, NOW - 2 * HOUR), usage=None) == Proposal()

    def test_a_demand_keeps_its_own_sides_raise_but_no_other_and_not_insights(self):
        table, state = with_insights(*given.raised(TABLE, {maximum(WRITES): RAISED, maximum(READS): RAISED}))

        proposal = not_needed(table, state, demands=[given.demand(WRITES, LOAD, Motive.PEAK)])

        assert given.values(proposal) == {maximum(READS): OWNERS, INSIGHTS: Insights.OFF}

    @pytest.mark.parametrize(("anticipate", "expected"), [(True, {}), (False, {maximum(WRITES): OWNERS})])
    def test_a_raise_is_kept_if_a_forecast_would_make_it_again_at_once(self, anticipate, expected):
        table, state = given.raised(TABLE, {maximum(WRITES): RAISED})

        proposal = not_needed(table, state, {WRITES: [OWNERS - 1] * 3}, profile={"anticipate": anticipate})

        assert given.values(proposal) == expected

    @pytest.mark.parametrize(("anticipate", "expected"), [(True, {}), (False, {capacity(WRITES): OWNERS})])
    def test_capacity_is_kept_if_the_owners_burst_credit_would_run_out(self, anticipate, expected):
        table, state = given.raised(build.provisioned({WRITES: {"capacity": OWNERS}}), {capacity(WRITES): 3000})

        proposal = not_needed(table, state, {WRITES: [2000] * 5}, profile={"anticipate": anticipate})

        assert given.values(proposal) == expected

    @pytest.mark.parametrize(
        ("demands", "is_global", "is_trimmed"),
        [
            pytest.param([], False, True, id="steady"),
            pytest.param([given.demand(READS, LOAD)], False, True, id="the reads are growing"),
            pytest.param([given.demand(INDEX_WRITES, LOAD)], False, False, id="an index's writes are growing"),
            pytest.param([given.demand(WRITES, LOAD, cause=Cause.HOT_KEY)], False, True, id="a hot key"),
            pytest.param([], True, False, id="a global table"),
        ],
    )
    def test_a_raise_that_stays_is_trimmed_unless_its_load_is_growing(self, demands, is_global, is_trimmed):
        table, state = given.raised(
            replace(TABLE, replicas=build.REPLICAS if is_global else ()), {maximum(WRITES): RAISED}
        )
        given.remember(state, WRITES, surges=build.surges(VISIBLE_UNTIL))

        proposal = not_needed(table, state, {WRITES: [LOAD] * 10}, demands)

        assert motives(proposal) == ({maximum(WRITES): Motive.TRIM} if is_trimmed else {})

    def test_one_side_goes_back_while_another_is_trimmed(self):
        table, state = given.raised(TABLE, {maximum(WRITES): RAISED, maximum(READS): RAISED})
        given.remember(state, WRITES, surges=build.surges(VISIBLE_UNTIL))

        proposal = not_needed(table, state, {WRITES: [LOAD] * 10})

        assert motives(proposal) == {maximum(READS): Motive.QUIET, maximum(WRITES): Motive.TRIM}

    def test_the_maximums_of_a_switch_are_not_trimmed(self):
        table, state = given.switched(build.provisioned(), {WRITES: RAISED})
        given.remember(state, WRITES, surges=build.surges(VISIBLE_UNTIL))

        assert not_needed(table, state, {WRITES: [LOAD] * 10}) == Proposal()

    @pytest.mark.parametrize(
        ("planned", "motive"),
        [
            ([], Motive.HARM),
            ([build.change(warm(WRITES), 4000, RAISED)], Motive.HARM),
            ([build.change(maximum(WRITES), LOAD, RAISED)], None),
        ],
    )
    def test_a_switch_that_holds_back_the_load_is_undone_at_once_unless_its_maximum_can_rise(self, planned, motive):
        table, state = given.switched(build.provisioned({WRITES: scaled(5, RAISED)}), {WRITES: LOAD}, NOW - 6 * MINUTE)

        proposal = not_needed(table, state, {WRITES: [LOAD]}, [given.demand(WRITES, 2 * LOAD)], planned)

        assert motives(proposal).get(MODE) == motive

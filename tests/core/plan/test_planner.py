"""What is planned for a table, and the reason for whatever is not."""

from dataclasses import replace

import pytest

from tests.core import builders as build
from tests.core import plan_builders as given
from tests.core.builders import INDEX_WRITES, NOW, READS, WRITES
from tests.core.plan_builders import QUOTA, capacity, maximum, plan, warm
from throttle_guard.core import tuning
from throttle_guard.core.config import RemedyName
from throttle_guard.core.durations import HOUR
from throttle_guard.core.model.account import AccountState
from throttle_guard.core.model.change import Cause, Motive
from throttle_guard.core.model.plan import Blocker, Obstacle, Plan, ReportOnly
from throttle_guard.core.model.table import FREE_DECREASES_PER_DAY, Insights, Setting, SettingKind

MAXIMUM, DEMAND = 500, 2000
WANTED = tuning.MAXIMUM_HEADROOM * DEMAND
TABLE = build.on_demand({side: {"maximum": MAXIMUM} for side in (READS, WRITES)})
INDEXED = build.on_demand({side: {"maximum": MAXIMUM} for side in (READS, WRITES, INDEX_WRITES)})
RAISE = build.change(maximum(WRITES), MAXIMUM, WANTED)
INSIGHTS = Setting(SettingKind.INSIGHTS)
SILENT_TIMER = AccountState(timer_ran_at=NOW - tuning.TIMER_SILENCE_SECONDS - 1)
OBSERVING = given.allowing()


def throttled(table, *incidents, **fields):
    return build.state(table, incidents=list(incidents) or [build.incident(demand_units=DEMAND)], **fields)


def with_idle_reads_raised(**fields):
    """The writes are throttled, and a raise of the reads is no longer needed."""
    table, state = given.raised(TABLE, {maximum(READS): 900}, NOW - 2 * HOUR)
    return table, throttled(table, overrides=state.overrides, **fields)


def test_a_healthy_table_gets_an_empty_plan():
    assert plan(TABLE, build.state(TABLE), profile=OBSERVING) == Plan()


def test_relief_comes_before_giving_back():
    planned = plan(*with_idle_reads_raised())

    assert planned.changes == [RAISE, build.change(maximum(READS), 900, MAXIMUM, Motive.QUIET)]
    assert planned.blockers == []
    assert [(floor.side, floor.demand_units) for floor in planned.floors] == [(WRITES, DEMAND)]


def test_a_raise_that_is_still_throttled_is_not_given_back():
    table, state = given.raised(TABLE, {maximum(WRITES): DEMAND})

    assert plan(table, throttled(table, overrides=state.overrides)).changes == []


@pytest.mark.parametrize(
    ("table", "state", "fields", "blocker"),
    [
        (
            replace(TABLE, replicas=build.REPLICAS),
            {"paused": True},
            {"profile": OBSERVING},
            Blocker(Obstacle.GLOBAL_TABLE, why=ReportOnly.NOT_OPTED_IN),
        ),
        (
            TABLE,
            {"paused": True},
            {"profile": OBSERVING},
            Blocker(Obstacle.NOT_IN_PROFILE, remedy=RemedyName.RAISE_MAXIMUM),
        ),
        (TABLE, {"paused": True, "budget_ended_at": NOW}, {}, Blocker(Obstacle.PAUSED)),
        (TABLE, {}, {"account": AccountState(paused=True)}, Blocker(Obstacle.PAUSED)),
        (TABLE, {"budget_ended_at": NOW}, {"account": SILENT_TIMER}, Blocker(Obstacle.BUDGET_SPENT)),
        (TABLE, {}, {"account": SILENT_TIMER}, Blocker(Obstacle.TIMER_SILENT)),
    ],
)
def test_a_forbidden_raise_gives_the_most_lasting_reason_and_what_would_have_been_done(table, state, fields, blocker):
    planned = plan(table, throttled(table, **state), **fields)

    assert planned.changes == []
    assert planned.blockers == [replace(blocker, side=WRITES, would=(RAISE,))]


def test_reads_and_writes_are_refused_separately_and_an_index_with_its_table():
    incidents = [build.incident(INDEX_WRITES, demand_units=DEMAND), build.incident(READS, demand_units=DEMAND)]

    planned = plan(INDEXED, throttled(INDEXED, *incidents, paused=True))

    assert {blocker.side: [change.setting for change in blocker.would] for blocker in planned.blockers} == {
        READS: [maximum(READS)],
        INDEX_WRITES: [maximum(INDEX_WRITES), maximum(WRITES)],
    }


def test_the_reads_of_each_index_get_only_their_own_command():
    table = build.on_demand({READS: {"maximum": MAXIMUM}, build.INDEX_READS: {"maximum": MAXIMUM}})

    planned = plan(table, throttled(table, build.incident(READS), build.incident(build.INDEX_READS), paused=True))

    assert [[change.setting.side for change in each.would] for each in planned.blockers] == [
        [READS],
        [build.INDEX_READS],
    ]


def test_a_forbidden_remedy_is_reported_where_it_is_capped_too_but_not_where_nothing_is_needed():
    incidents = [build.incident(WRITES, demand_units=DEMAND), build.incident(READS, demand_units=MAXIMUM)]

    planned = plan(TABLE, throttled(TABLE, *incidents, paused=True), hourly=0)

    assert planned.blockers == [Blocker(Obstacle.PAUSED, side=WRITES)]


def test_a_raise_that_is_cut_short_is_made_and_explained():
    planned = plan(TABLE, throttled(TABLE), profile={"max_raise_factor": 2})

    assert given.values(planned) == {maximum(WRITES): 2 * MAXIMUM}
    assert [blocker.obstacle for blocker in planned.blockers] == [Obstacle.RAISE_CAPPED]


@pytest.mark.parametrize("cause", [Cause.UNKNOWN, Cause.AUTO_SCALING_BLOCKED, Cause.HOT_KEY, Cause.TABLE_QUOTA])
def test_throttling_that_nothing_can_relieve_now_is_said_to_have_no_remedy(cause):
    assert plan(TABLE, throttled(TABLE, build.incident(cause=cause))).blockers == [
        Blocker(Obstacle.NO_REMEDY, side=WRITES)
    ]


@pytest.mark.parametrize(
    ("cause", "remedy", "setting"),
    [
        (Cause.HOT_KEY, RemedyName.FIND_HOT_KEYS, INSIGHTS._replace(index=INDEX_WRITES.index)),
        (Cause.TABLE_QUOTA, RemedyName.REQUEST_QUOTA, WRITES.setting(SettingKind.TABLE_QUOTA)),
    ],
)
def test_a_free_remedy_that_the_profile_lacks_is_the_only_reason_given(cause, remedy, setting):
    state = throttled(INDEXED, build.incident(INDEX_WRITES, cause, demand_units=2 * QUOTA))

    [blocker] = plan(INDEXED, state, profile=OBSERVING).blockers

    assert (blocker.remedy, blocker.side) == (remedy, INDEX_WRITES)
    assert [change.setting for change in blocker.would] == [setting]


def test_a_free_remedy_needs_no_budget_no_timer_and_no_leave_from_a_person_who_lowered_a_raise():
    state = throttled(TABLE, build.incident(cause=Cause.TABLE_QUOTA), budget_ended_at=NOW)
    given.remember(state, WRITES, lowered_by_person_at=NOW)

    assert list(given.values(plan(TABLE, state, account=SILENT_TIMER))) == [WRITES.setting(SettingKind.TABLE_QUOTA)]


def test_a_change_that_has_been_sent_is_not_planned_again():
    state = throttled(TABLE, build.incident(cause=Cause.HOT_KEY))
    [change] = plan(TABLE, state).changes
    given.sent(state, change)

    assert plan(TABLE, state).changes == []


def test_a_setting_that_is_raised_already_can_be_raised_further():
    table, state = given.raised(TABLE, {maximum(WRITES): 900})

    assert given.values(plan(table, throttled(table, overrides=state.overrides))) == {maximum(WRITES): WANTED}


def test_after_a_person_lowers_an_index_no_write_is_raised_but_reads_still_are():
    state = throttled(INDEXED, build.incident(WRITES), build.incident(READS))
    given.remember(state, INDEX_WRITES, lowered_by_person_at=NOW)

    planned = plan(INDEXED, state)

    assert list(given.values(planned)) == [maximum(READS)]
    assert [(blocker.obstacle, blocker.side) for blocker in planned.blockers] == [(Obstacle.LOWERED_BY_PERSON, WRITES)]


def test_each_remedy_answers_only_the_floors_that_it_can_help_with_quickest_first():
    table = build.on_demand({READS: {"maximum": MAXIMUM}, WRITES: {"maximum": 5000}})
    floors = [
        given.floor(WRITES, 9000, remedies=[RemedyName.PREWARM]),
        given.floor(READS, DEMAND, remedies=[RemedyName.RAISE_MAXIMUM]),
    ]

    planned = given.plan_for(floors, given.snapshot(table))

    assert list(given.values(planned)) == [maximum(READS), warm(WRITES)]


@pytest.mark.parametrize(
    ("profile", "first"),
    [({"max_raise_factor": 2}, Obstacle.RAISE_CAPPED), (OBSERVING, Obstacle.NOT_IN_PROFILE)],
)
def test_a_later_remedy_is_still_asked_after_a_raise_and_keeps_its_blocker(profile, first):
    state = throttled(TABLE, build.incident(WRITES), build.incident(READS, Cause.HOT_KEY))

    planned = plan(TABLE, state, profile=profile)

    assert [blocker.side for blocker in planned.blockers] == [WRITES, READS]
    assert planned.blockers[0].obstacle == first
    assert INSIGHTS in [change.setting for change in (*planned.changes, *planned.blockers[1].would)]


class TestGivingBack:
    def test_a_persons_request_restores_everything_and_raises_nothing_even_while_paused(self):
        planned = plan(*with_idle_reads_raised(restoring=True, paused=True))

        assert planned == Plan([build.change(maximum(READS), 900, MAXIMUM, Motive.REQUEST)])

    @pytest.mark.parametrize("budget_ended_at", [None, NOW])
    def test_a_pause_leaves_raises_in_place(self, budget_ended_at):
        assert plan(*with_idle_reads_raised(paused=True, budget_ended_at=budget_ended_at)).changes == []

    def test_the_end_of_a_budget_restores_first_and_leaves_what_is_free(self):
        table, state = given.raised(TABLE, {maximum(WRITES): 900}, NOW)
        state.overrides.append(build.override(INSIGHTS, Insights.OFF, Insights.THROTTLED_KEYS))
        state.incidents, state.budget_ended_at = [build.incident(READS, Cause.TABLE_QUOTA)], NOW

        first, second = plan(table, state).changes

        assert first == build.change(maximum(WRITES), 900, MAXIMUM, Motive.BUDGET)
        assert second.setting.kind == SettingKind.TABLE_QUOTA

    @pytest.mark.parametrize(
        ("fields", "others"),
        [({"restoring": True}, []), ({"budget_ended_at": NOW}, [Obstacle.NO_REMEDY])],
    )
    def test_an_order_to_restore_that_has_to_wait_for_a_decrease_says_so(self, fields, others):
        owners = build.provisioned({WRITES: {"decreases_today": FREE_DECREASES_PER_DAY, "decreased_at": NOW}})
        table, state = given.raised(owners, {capacity(WRITES): 900})

        planned = plan(
            table, throttled(table, build.incident(READS, Cause.UNKNOWN), overrides=state.overrides, **fields)
        )

        assert [blocker.obstacle for blocker in planned.blockers] == [*others, Obstacle.DECREASES_USED_UP]

"""What people hear after a visit: what is blocked, what needs them, and what is coming."""

from copy import deepcopy

import pytest

from tests.core import builders as build
from tests.core.builders import INDEX_WRITES, NOW, READS, VISIBLE_UNTIL, WRITES
from tests.core.observe.builders import WRITE_MAXIMUM, capped, config_with, peak_at, with_history
from throttle_guard.core import tuning
from throttle_guard.core.conditions.concerns import concerns
from throttle_guard.core.config import FULL, OFF
from throttle_guard.core.cost import recommend
from throttle_guard.core.cost.budgets import Budgets
from throttle_guard.core.durations import DAY, HOUR, MINUTE
from throttle_guard.core.model.account import AccountState
from throttle_guard.core.model.change import Motive
from throttle_guard.core.model.events import (
    Blocked,
    BudgetEnding,
    MetricsUnreadable,
    NeedsPerson,
    NotRestored,
    PeakUnmet,
    RaiseKeptByPause,
    RaiseLooksPermanent,
    RoutineLearned,
)
from throttle_guard.core.model.history import Outage
from throttle_guard.core.model.plan import Blocker, Obstacle, Plan
from throttle_guard.core.model.table import MODE, Direction, Mode, SettingKind, Side
from throttle_guard.core.plan import planner

OWNERS, RAISED = 500, 1000
TABLE = build.on_demand({WRITES: {"maximum": RAISED}, INDEX_WRITES: {}})
RAISE = build.change(WRITE_MAXIMUM, RAISED, 2 * RAISED)


def told(state, plan=None, table=TABLE, **fields):
    return concerns(build.snapshot(table, **fields), state, plan or Plan())


def raised(at=NOW - HOUR, **fields):
    return build.state(TABLE, overrides=[build.override(WRITE_MAXIMUM, OWNERS, RAISED, at=at)], **fields)


def losing(state, seconds=tuning.PATIENCE_SECONDS + MINUTE):
    state.incidents = [build.incident()]
    return with_history(state, outage=Outage(began_at=VISIBLE_UNTIL - seconds, until=VISIBLE_UNTIL))


def test_a_healthy_table_and_a_raise_that_is_doing_its_job_are_no_concern():
    assert told(build.state(TABLE)) == []
    assert told(raised()) == []


# Blockers and pages


def test_a_blocker_is_told_with_the_incident_of_its_side_if_there_is_one():
    state = build.state(TABLE, incidents=[build.incident()])
    writes, reads = Blocker(Obstacle.PAUSED, side=WRITES), Blocker(Obstacle.PAUSED, side=READS)

    assert told(state, Plan(blockers=[writes, reads])) == [
        Blocked(writes, state.incident(WRITES)),
        Blocked(reads, None),
    ]


def test_a_value_that_cannot_go_back_is_told_as_left_behind():
    blocker = Blocker(Obstacle.TABLE_IS_GLOBAL, would=(build.change(WRITE_MAXIMUM, RAISED, OWNERS, Motive.QUIET),))

    assert told(raised(), Plan(blockers=[blocker])) == [NotRestored(blocker)]


def test_a_page_carries_the_blockers_of_all_the_writes_and_leaves_those_of_reads_apart():
    state = losing(raised())
    index, reads = Blocker(Obstacle.NO_REMEDY, side=INDEX_WRITES), Blocker(Obstacle.NO_REMEDY, side=READS)
    before = deepcopy(state)

    assert told(state, Plan(blockers=[index, reads])) == [
        Blocked(index, None, is_in_page=True),
        Blocked(reads, None, is_in_page=False),
        NeedsPerson(state.incident(WRITES), (index,), (), is_stuck=False),
    ]
    assert state == before


@pytest.mark.parametrize(("state", "is_stuck"), [(raised(), True), (build.state(TABLE), False)])
def test_an_unexplained_loss_is_called_stuck_only_if_a_raise_is_in_place(state, is_stuck):
    assert told(losing(state)) == [NeedsPerson(state.incident(WRITES), (), (), is_stuck)]


def test_a_page_lists_the_changes_for_its_sides_that_aws_refuses():
    of_reads = build.change(READS.setting(SettingKind.ON_DEMAND_MAX), OWNERS, RAISED)
    switch = build.change(MODE, Mode.ON_DEMAND, Mode.PROVISIONED, Motive.QUIET)
    untried = build.change(INDEX_WRITES.setting(SettingKind.ON_DEMAND_MAX), OWNERS, RAISED)
    state = losing(raised(failing_since={change.retry_key: NOW - HOUR for change in (RAISE, of_reads, switch)}))

    events = told(
        state, Plan([RAISE, of_reads, switch, untried]), minutes={WRITES: [build.throttled(RAISED, 3000)] * 30}
    )

    assert events == [NeedsPerson(state.incident(WRITES), (), (RAISE,), is_stuck=False)]


def test_nobody_is_paged_about_a_new_loss_while_a_raise_is_planned():
    state = losing(raised(), seconds=MINUTE)

    assert told(state, Plan([RAISE])) == []
    assert [type(event) for event in told(state)] == [NeedsPerson]


# Money and metrics


def nearly_spent(left_usd=2, **fields):
    state = raised(spend_usd={NOW: FULL.max_extra_usd_per_day - left_usd}, **fields)
    return with_history(state, surges=build.surges())


def test_a_budget_that_is_about_to_end_is_told_with_its_time():
    burn_usd_per_hour = FULL.max_extra_usd_per_hour
    state = nearly_spent(burn_usd_per_hour=burn_usd_per_hour)
    left_usd = Budgets(build.snapshot(TABLE), state).daily_left_usd

    assert told(state) == [BudgetEnding(pytest.approx(NOW + left_usd / burn_usd_per_hour * HOUR, abs=MINUTE))]


def test_a_budget_that_has_ended_is_not_warned_of():
    assert told(nearly_spent(burn_usd_per_hour=FULL.max_extra_usd_per_hour, budget_ended_at=NOW)) == []


@pytest.mark.parametrize(
    ("state", "expected"),
    [
        pytest.param(raised(), [MetricsUnreadable], id="a raise"),
        pytest.param(build.state(TABLE), [], id="nothing to follow"),
    ],
)
def test_unreadable_metrics_are_a_concern_while_there_is_something_to_follow(state, expected):
    assert [type(event) for event in told(state, usage=None)] == expected


# Known peaks


def peak_on_a_missing_index(start):
    return peak_at(start, writes=0, index_reads={"by-typo": 100})


@pytest.mark.parametrize(("lead_seconds", "is_soon"), [(DAY - MINUTE, True), (DAY, False)])
def test_a_peak_that_cannot_be_met_is_told_ahead_with_what_stands_in_its_way(lead_seconds, is_soon):
    peak = peak_on_a_missing_index(NOW + lead_seconds)
    blockers, seconds_to_end = (
        (Blocker(Obstacle.NO_SUCH_INDEX, side=Side("by-typo", Direction.READ)),),
        lead_seconds + peak.minutes * MINUTE,
    )

    events = told(build.state(TABLE), config=config_with(peak))

    assert events == [PeakUnmet(peak, NOW + lead_seconds, blockers, is_soon, seconds_to_end)]


def test_a_peak_that_a_raise_will_meet_is_no_concern():
    table = capped(OWNERS)

    assert told(build.state(table), table=table, config=config_with(peak_at(NOW + HOUR, writes=RAISED))) == []


def test_the_peaks_of_a_table_whose_profile_is_off_are_not_rehearsed():
    assert told(build.state(TABLE), config=config_with(peak_on_a_missing_index(NOW + HOUR)), profile=OFF) == []


# Raises that stay


def told_after_planning(state, **fields):
    return told(state, planner.plan(build.snapshot(TABLE, **fields), state), **fields)


@pytest.mark.parametrize(("later_seconds", "expected"), [(0, [RaiseKeptByPause(is_over_budget=False)]), (1, [])])
def test_a_raise_that_only_a_pause_keeps_in_place_is_mentioned(later_seconds, expected):
    at = NOW - tuning.USUAL_WAIT_SECONDS + later_seconds

    assert told_after_planning(raised(at, paused=True)) == expected
    assert told_after_planning(raised(at), account=AccountState(paused=True)) == expected


def test_a_paused_raise_says_so_when_its_budget_has_ended():
    assert told_after_planning(raised(paused=True, budget_ended_at=NOW)) == [RaiseKeptByPause(is_over_budget=True)]


@pytest.mark.parametrize(("age_seconds", "expected"), [(DAY, []), (DAY + 1, [RaiseKeptByPause(is_over_budget=False)])])
def test_a_paused_raise_is_mentioned_after_a_day_even_if_the_metrics_cannot_show_it_to_be_idle(age_seconds, expected):
    assert told(raised(NOW - age_seconds, paused=True), usage=None)[1:] == expected


def test_a_raise_that_is_still_needed_after_a_day_comes_with_a_value_to_make_permanent():
    since = NOW - DAY - 1
    state = with_history(raised(since), surges=build.surges(NOW - tuning.LONGEST_JOINED_GAP_SECONDS + 1))
    value = recommend.round_value(TABLE, WRITE_MAXIMUM, RAISED)

    assert told(state) == [RaiseLooksPermanent(since, ((WRITE_MAXIMUM, value),))]


@pytest.mark.parametrize(
    ("since", "surged_until", "changes"),
    [
        pytest.param(NOW - DAY, NOW, [], id="it is not a day old"),
        pytest.param(NOW - 2 * DAY, NOW - tuning.LONGEST_JOINED_GAP_SECONDS, [], id="it has not been needed lately"),
        pytest.param(NOW - 2 * DAY, NOW, [RAISE], id="it is about to change"),
    ],
)
def test_no_other_raise_is_said_to_look_permanent(since, surged_until, changes):
    assert told(with_history(raised(since), surges=build.surges(surged_until)), Plan(changes)) == []


def test_a_routine_is_announced_with_its_next_run_if_the_guard_will_prepare_for_it():
    routine = build.routine(NOW + HOUR)
    state = with_history(build.state(TABLE), routines=[routine])

    assert told(state) == [RoutineLearned(WRITES, routine, NOW + HOUR)]
    assert told(state, profile=OFF) == []

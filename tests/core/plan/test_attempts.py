"""What is recorded before a call to AWS, and after each kind of answer."""

import pytest

from tests.core import builders as build
from tests.core import plan_builders as given
from tests.core.builders import INDEX_WRITES, NOW, READS, WRITES
from throttle_guard.core import tuning
from throttle_guard.core.durations import DAY, HOUR, MINUTE
from throttle_guard.core.model.change import Cause, Failure, Fault, Motive, SwitchIntent
from throttle_guard.core.model.events import ChangeFailed, ChangeMade, IncidentOpened, QuotaRequestOpen
from throttle_guard.core.model.plan import Blocker, Obstacle, Plan
from throttle_guard.core.model.table import MODE, Mode, SettingKind
from throttle_guard.core.plan import attempts

OWNERS, RAISED, PREWARM_USD = 100, 300, 2.5
TABLE = build.provisioned({WRITES: {"capacity": OWNERS}, INDEX_WRITES: {"capacity": OWNERS}})
SNAPSHOT = build.snapshot(TABLE)
CAPACITY = WRITES.setting(SettingKind.CAPACITY)
RAISE, RESTORE = build.change(CAPACITY, OWNERS, RAISED), build.change(CAPACITY, RAISED, OWNERS, Motive.QUIET)
TRIM = build.change(CAPACITY, RAISED, 2 * OWNERS, Motive.TRIM)
INDEX_RAISE = build.change(INDEX_WRITES.setting(SettingKind.CAPACITY), OWNERS, RAISED)
PREWARM = build.change(WRITES.setting(SettingKind.WARM), 4000, 8000, one_off_usd=PREWARM_USD)
QUOTA_REQUEST = build.change(WRITES.setting(SettingKind.TABLE_QUOTA), 40_000, 60_000)
SWITCH = build.change(MODE, Mode.PROVISIONED, Mode.ON_DEMAND)
INTENT = SwitchIntent(at=NOW, motive=Motive.THROTTLE, reason="Bursts.", side=INDEX_WRITES)


def intending(*call, plan=None, snapshot=SNAPSHOT, **fields):
    state = build.state(snapshot.table, **fields)
    attempts.note_intent(snapshot, state, plan or Plan(list(call)), list(call))
    return state


def accepted(*call, floors=(), **fields):
    state = intending(*call, **fields)
    return state, attempts.note_acceptance(SNAPSHOT, state, list(call), floors)


def failure(fault):
    return Failure(fault, "No")


def failed(fault, *call, for_seconds=0, **fields):
    since = {change.retry_key: NOW - for_seconds for change in call} if for_seconds else {}
    state = intending(*call, failing_since=since, **fields)
    return state, attempts.note_failure(SNAPSHOT, state, list(call), failure(fault))


def test_an_intent_records_the_owners_value_and_starts_no_switch():
    state = intending(RAISE, plan=Plan([RAISE], switch_intent=INTENT))

    override = state.override(CAPACITY)
    assert (override.owners_value, override.intended) == (OWNERS, RAISED)
    assert (state.switch_intent, state.switched_for, state.spend_usd) == (None, None, {})


def test_the_intent_to_raise_a_minimum_records_the_capacity_that_would_not_fall_again():
    table = build.provisioned({WRITES: {"capacity": OWNERS, "min": 10, "max": 1000, "has_policy": False}})
    raise_minimum = build.change(WRITES.setting(SettingKind.SCALING_MIN), 10, RAISED)

    assert intending(raise_minimum, snapshot=build.snapshot(table)).override(CAPACITY).owners_value == OWNERS


def test_the_first_step_of_a_switch_saves_the_decision_so_that_the_next_visit_goes_on():
    step = build.change(CAPACITY, RAISED, OWNERS, Motive.BEFORE_SWITCH)

    assert intending(step, plan=Plan([step], switch_intent=INTENT)).switch_intent == INTENT


def test_a_switch_saves_whose_load_it_is_for_and_the_maximums_that_its_indexes_get_afterwards():
    own, index = (build.change(side.setting(SettingKind.ON_DEMAND_MAX), None, 900) for side in (WRITES, INDEX_WRITES))

    state = intending(SWITCH, own, plan=Plan([SWITCH, own, index], switch_intent=INTENT))

    assert (state.switched_for, state.index_maximums) == (INTENT.side, [index])


def test_the_return_forgets_what_the_switch_was_for():
    back = build.change(MODE, Mode.ON_DEMAND, Mode.PROVISIONED, Motive.QUIET)

    assert intending(back, switched_for=WRITES).switched_for is None


def test_a_prewarm_is_charged_before_it_is_sent_and_refunded_if_it_is_withdrawn():
    state = intending(PREWARM)
    assert state.spend_usd == {NOW: PREWARM_USD}

    attempts.withdraw(state, [PREWARM], NOW)

    assert (state.spend_usd, state.outstanding) == ({NOW: 0}, [])


def test_an_accepted_call_is_told_and_ends_its_own_run_of_failures():
    state, events = accepted(RAISE, INDEX_RAISE, failing_since={INDEX_RAISE.retry_key: NOW, PREWARM.retry_key: NOW})

    assert events == [ChangeMade((RAISE, INDEX_RAISE))]
    assert state.override(CAPACITY).pending.accepted
    assert (list(state.failing_since), state.retry_at) == ([PREWARM.retry_key], {})


def test_an_accepted_quota_request_is_not_made_again_for_a_day():
    state, _ = accepted(QUOTA_REQUEST)

    assert state.retry_at == {QUOTA_REQUEST.retry_key: NOW + DAY}


def test_a_raise_that_a_client_asked_for_opens_its_incident_before_it_is_told():
    change = build.change(CAPACITY, OWNERS, RAISED, Motive.CLIENT_REPORT)
    floor = given.floor(WRITES, RAISED, Motive.CLIENT_REPORT, cause=Cause.PROVISIONED_CAPACITY)

    state, events = accepted(change, floors=[floor])

    assert events == [IncidentOpened(state.incident(WRITES)), ChangeMade((change,))]


@pytest.mark.parametrize(
    ("raised_for", "surge_ended_seconds_before", "restored_for", "ignored_until"),
    [
        pytest.param(Motive.CLIENT_REPORT, MINUTE + 1, Motive.QUIET, NOW + HOUR, id="false"),
        pytest.param(Motive.CLIENT_REPORT, MINUTE, Motive.QUIET, 0, id="borne out"),
        pytest.param(Motive.CLIENT_REPORT, HOUR, Motive.BUDGET, 0, id="ended before the metrics could tell"),
        pytest.param(Motive.FORECAST, HOUR, Motive.QUIET, 0, id="not a report"),
    ],
)
def test_client_reports_are_ignored_for_a_while_after_one_that_the_metrics_never_bore_out(
    raised_for, surge_ended_seconds_before, restored_for, ignored_until
):
    override = build.override(CAPACITY, OWNERS, RAISED, motive=raised_for)
    restore = build.change(CAPACITY, RAISED, OWNERS, restored_for)
    state = intending(restore, overrides=[override])
    state.history(INDEX_WRITES).surges = build.surges(override.since - surge_ended_seconds_before)

    attempts.note_acceptance(SNAPSHOT, state, [restore], [])

    assert state.reports_ignored_until == ignored_until


@pytest.mark.parametrize("fault", Fault)
def test_only_a_call_without_an_answer_stays_pending_and_stays_charged(fault):
    state, _ = failed(fault, PREWARM)

    may_have_landed = fault == Fault.UNKNOWN
    assert state.has_pending_change is may_have_landed
    assert state.spend_usd == {NOW: PREWARM_USD if may_have_landed else 0}


@pytest.mark.parametrize(
    ("fault", "for_seconds", "wait_seconds"),
    [
        (Fault.PASSING, HOUR, 0),
        (Fault.UNKNOWN, HOUR, 0),
        (Fault.DENIED, 0, tuning.REFUSAL_RETRY_SECONDS),
        (Fault.REFUSED, 0, tuning.REFUSAL_RETRY_SECONDS),
        (Fault.LATER, 20 * MINUTE, tuning.RETRY_BACKOFF_SHARE * 20 * MINUTE),
        (Fault.LATER, DAY, tuning.REGULAR_VISIT_SECONDS),
        (Fault.ALREADY_REQUESTED, 0, DAY),
    ],
)
def test_the_wait_before_the_next_attempt_suits_the_error(fault, for_seconds, wait_seconds):
    state, _ = failed(fault, RAISE, for_seconds=for_seconds)

    assert state.retry_at == {RAISE.retry_key: NOW + wait_seconds}
    assert state.failing_since == {RAISE.retry_key: NOW - for_seconds}


@pytest.mark.parametrize("fault", [Fault.DENIED, Fault.REFUSED])
def test_a_refusal_pages_at_once(fault):
    assert failed(fault, RAISE)[1] == [ChangeFailed((RAISE,), failure(fault), needs_person=True)]


@pytest.mark.parametrize(("fault", "pages"), [(Fault.PASSING, True), (Fault.UNKNOWN, True), (Fault.LATER, False)])
def test_an_error_that_passes_by_itself_is_told_only_if_it_lasts(fault, pages):
    _, early = failed(fault, RAISE, for_seconds=tuning.FAILING_SECONDS - 1)
    _, lasting = failed(fault, RAISE, for_seconds=tuning.FAILING_SECONDS)

    assert (early, lasting) == ([], [ChangeFailed((RAISE,), failure(fault), needs_person=pages)])


@pytest.mark.parametrize(
    ("change", "over_seconds", "pages"), [(RESTORE, 0, False), (RESTORE, 1, True), (TRIM, 1, False), (RAISE, 1, False)]
)
def test_a_used_up_allowance_pages_only_if_it_holds_a_restore_back_for_too_long(change, over_seconds, pages):
    _, (event,) = failed(Fault.LATER, change, for_seconds=tuning.DECREASE_PATIENCE_SECONDS + over_seconds)

    assert event.needs_person is pages


def test_a_quota_request_that_is_open_already_is_no_failure():
    assert failed(Fault.ALREADY_REQUESTED, QUOTA_REQUEST)[1] == [QuotaRequestOpen(QUOTA_REQUEST)]


def test_a_refused_call_for_several_indexes_is_tried_again_in_parts_before_anyone_is_paged():
    state, events = failed(Fault.REFUSED, RAISE, INDEX_RAISE)

    assert (events, state.retry_at) == ([], {})
    assert state.failing_since == {RAISE.retry_key: NOW, INDEX_RAISE.retry_key: NOW}


def test_a_denied_call_for_several_indexes_pages_at_once_and_all_of_it_waits():
    state, events = failed(Fault.DENIED, RAISE, INDEX_RAISE)

    assert [event.call for event in events] == [(RAISE, INDEX_RAISE)]
    assert set(state.retry_at) == {RAISE.retry_key, INDEX_RAISE.retry_key}


def test_the_page_about_a_failed_raise_names_the_worst_throttling_that_it_was_to_end():
    shares = {READS: 0.9, WRITES: 0.2, INDEX_WRITES: 0.5}
    incidents = [build.incident(side, throttled_share=share) for side, share in shares.items()]

    state, (event,) = failed(Fault.DENIED, RAISE, incidents=incidents)

    assert event.unhelped == state.incident(INDEX_WRITES)


@pytest.mark.parametrize(("fault", "change"), [(Fault.DENIED, RESTORE), (Fault.DENIED, SWITCH), (Fault.LATER, RAISE)])
def test_no_other_failure_stands_in_for_the_page_about_the_throttling(fault, change):
    _, (event,) = failed(fault, change, for_seconds=HOUR, incidents=[build.incident()])

    assert event.unhelped is None


def test_a_failure_is_forgotten_once_its_change_is_not_wanted_but_a_wait_runs_its_course():
    waits = {RAISE.retry_key: NOW - 1, PREWARM.retry_key: NOW, QUOTA_REQUEST.retry_key: NOW + 1}
    state = build.state(TABLE, failing_since=dict.fromkeys(waits, NOW - HOUR), retry_at=waits)

    attempts.finish_visit(state, Plan([RAISE]), NOW)

    assert state.failing_since == {RAISE.retry_key: NOW - HOUR}
    assert state.retry_at == {RAISE.retry_key: NOW - 1, QUOTA_REQUEST.retry_key: NOW + 1}


@pytest.mark.parametrize(
    ("plan", "is_pending", "goes_on"),
    [
        pytest.param(Plan(), False, False, id="done"),
        pytest.param(Plan(blockers=[Blocker(Obstacle.PAUSED)]), False, False, id="no wait would help"),
        pytest.param(Plan([RESTORE]), False, True, id="more is planned"),
        pytest.param(Plan(), True, True, id="a change is pending"),
        pytest.param(
            Plan(blockers=[Blocker(Obstacle.DECREASES_USED_UP, would=(RESTORE,), retry_at=NOW + HOUR)]),
            False,
            True,
            id="later",
        ),
    ],
)
def test_a_persons_restore_lasts_until_nothing_more_can_go_back(plan, is_pending, goes_on):
    state = intending(RESTORE, restoring=True) if is_pending else build.state(TABLE, restoring=True)

    attempts.finish_visit(state, plan, NOW)

    assert state.restoring is goes_on


@pytest.mark.parametrize(
    ("surges", "false_alarms"), [([], [NOW - HOUR, NOW]), (build.surges(), [NOW - DAY, NOW - HOUR])]
)
def test_a_forecast_that_no_surge_bore_out_is_remembered_for_a_day_and_only_once(surges, false_alarms):
    state = intending(RESTORE, overrides=[build.override(CAPACITY, OWNERS, RAISED, motive=Motive.FORECAST)])
    history = state.history(WRITES)
    history.surges, history.false_alarms = surges, [NOW - DAY, NOW - HOUR]

    for _ in range(2):
        attempts.note_acceptance(SNAPSHOT, state, [RESTORE], [])

    assert history.false_alarms == false_alarms

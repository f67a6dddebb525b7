"""`assess` brings a state up to date. The first test has `plan` follow it, as the reconcile step does."""

from copy import deepcopy

import pytest

from tests.core import builders as build
from tests.core.builders import NOW, VISIBLE_UNTIL, WRITES
from tests.core.observe.builders import WRITE_MAXIMUM, capped, fixed, minute_start
from throttle_guard.core import tuning
from throttle_guard.core.assess import assess, follow_table
from throttle_guard.core.config import FULL, OFF, REVERSIBLE
from throttle_guard.core.durations import HOUR, MINUTE
from throttle_guard.core.model.change import Cause, Motive, SwitchIntent
from throttle_guard.core.model.events import BudgetEnded, IncidentOpened, PersonChanged
from throttle_guard.core.model.history import LastPage, Outage
from throttle_guard.core.model.state import TableState
from throttle_guard.core.model.table import SettingKind
from throttle_guard.core.model.usage import ThrottleReason
from throttle_guard.core.plan.planner import plan

MAXIMUM, DEMAND = 500, 1200
THROTTLED = {WRITES: [build.throttled(MAXIMUM, DEMAND)]}


def test_a_throttled_maximum_opens_an_incident_and_is_raised_without_changing_the_arguments():
    table = build.on_demand({WRITES: {"maximum": MAXIMUM}})
    snapshot = build.snapshot(table, {WRITES: [100, build.throttled(MAXIMUM, DEMAND, ThrottleReason.MAXIMUM)]})
    before = build.state(table)
    arguments = deepcopy((snapshot, before))

    state, events = assess(snapshot, before)
    assessed = deepcopy(state)
    planned = plan(snapshot, state)

    assert events == [IncidentOpened(state.incident(WRITES))]
    assert state.incident(WRITES).cause == Cause.ON_DEMAND_MAXIMUM
    maximum = WRITES.setting(SettingKind.ON_DEMAND_MAX)
    assert planned.changes == [build.change(maximum, MAXIMUM, tuning.MAXIMUM_HEADROOM * DEMAND)]
    assert (snapshot, before) == arguments
    assert state == assessed


def raised(**fields):
    """The state of a table whose maximum the guard has raised to the demand."""
    return build.state(capped(DEMAND), overrides=[build.override(WRITE_MAXIMUM, MAXIMUM, DEMAND)], **fields)


def test_the_first_visit_to_a_throttled_table_notes_its_profile_its_surge_and_its_outage():
    snapshot = build.snapshot(fixed(MAXIMUM), THROTTLED, profile=REVERSIBLE)

    state, _ = assess(snapshot, TableState(table="orders"))

    assert state.profile == REVERSIBLE.name
    assert state.incident(WRITES).cause == Cause.PROVISIONED_CAPACITY
    assert state.history(WRITES).surged_until == VISIBLE_UNTIL
    assert state.history(WRITES).outage == Outage(began_at=minute_start(1), until=VISIBLE_UNTIL)
    assert state.metered_until == snapshot.usage.settled_until


def test_assessing_the_same_reading_again_changes_nothing_and_is_no_news():
    snapshot = build.snapshot(capped(MAXIMUM), THROTTLED)
    state, _ = assess(snapshot, build.state(snapshot.table))

    assert assess(snapshot, state) == (state, [])


def test_a_table_whose_profile_is_off_loses_its_incidents_in_silence():
    table = capped(MAXIMUM)

    state, events = assess(
        build.snapshot(table, THROTTLED, profile=OFF), build.state(table, incidents=[build.incident()])
    )

    assert (state.incidents, events) == ([], [])


def test_a_persons_change_is_told_before_the_throttling_that_the_same_visit_finds():
    state, events = assess(
        build.snapshot(capped(2 * DEMAND), {WRITES: [build.throttled(DEMAND, 2 * DEMAND)]}), raised()
    )

    assert events == [PersonChanged(WRITE_MAXIMUM, DEMAND, 2 * DEMAND), IncidentOpened(state.incident(WRITES))]


def test_a_budget_that_ends_is_told_after_the_throttling_that_the_same_visit_finds():
    snapshot = build.snapshot(capped(DEMAND), {WRITES: [build.throttled(DEMAND, 2 * DEMAND)]})

    state, events = assess(snapshot, raised(spend_usd={NOW: FULL.max_extra_usd_per_day}))

    assert [type(event) for event in events] == [IncidentOpened, BudgetEnded]
    assert state.budget_ended_at == NOW


@pytest.mark.parametrize(("owners_maximum", "answered_at"), [(MAXIMUM, None), (MAXIMUM - 1, NOW)])
def test_the_owners_change_answers_a_page_but_the_guards_own_raise_does_not(owners_maximum, answered_at):
    before = raised()
    page = LastPage(at=NOW - HOUR, owners_limits=[owners_maximum, 0], demand_units=DEMAND, repeat_seconds=HOUR)
    before.history(WRITES).last_page = page

    state, _ = assess(build.snapshot(capped(DEMAND)), before)

    assert state.history(WRITES).last_page.answered_at == answered_at


@pytest.mark.parametrize(
    ("table", "age_seconds", "is_kept"),
    [
        (fixed(MAXIMUM), tuning.SWITCH_PATIENCE_SECONDS, True),
        (fixed(MAXIMUM), tuning.SWITCH_PATIENCE_SECONDS + 1, False),
        (capped(MAXIMUM), MINUTE, False),
    ],
)
def test_the_intent_to_switch_lasts_until_the_switch_has_happened_or_is_stale(table, age_seconds, is_kept):
    intent = SwitchIntent(at=NOW - age_seconds, motive=Motive.THROTTLE, reason="", side=WRITES)

    state, _ = assess(build.snapshot(table), build.state(table, switch_intent=intent))

    assert state.switch_intent == (intent if is_kept else None)


def test_a_persons_change_and_the_new_limit_are_followed_without_metrics():
    state = raised()

    events = follow_table(build.snapshot(capped(2 * DEMAND), usage=None), state)

    assert events == [PersonChanged(WRITE_MAXIMUM, DEMAND, 2 * DEMAND)]
    assert state.outstanding == []
    assert [past.limit for past in state.history(WRITES).limits] == [DEMAND, 2 * DEMAND]


@pytest.mark.parametrize(("more_units", "is_ignored"), [(0, True), (1, False)])
def test_ignored_reports_are_believed_again_once_the_metrics_show_a_load_at_the_limit(more_units, is_ignored):
    table = fixed(MAXIMUM)
    snapshot = build.snapshot(table, {WRITES: [tuning.SATURATED_SHARE * MAXIMUM + more_units]})

    state, _ = assess(snapshot, build.state(table, reports_ignored_until=NOW + HOUR))

    assert (state.reports_ignored_until > NOW) == is_ignored


def test_the_surge_of_a_state_that_an_earlier_release_stored_is_found_again_in_the_metrics():
    table = capped(MAXIMUM)
    document = build.state(table).model_dump(mode="json")
    for history in document[TableState.model_fields["histories"].alias]:
        del history["surges"], history["routines"], history["false_alarms"]
        history |= {"surged_until": NOW - HOUR, "surge_gap_seconds": HOUR, "surge_units": 9 * DEMAND}

    state, _ = assess(build.snapshot(table, THROTTLED), TableState.model_validate(document))

    history = TableState.model_validate_json(state.model_dump_json()).history(WRITES)
    assert (history.surged_until, history.surge_gap_seconds, history.surges[-1].units) == (VISIBLE_UNTIL, 0, DEMAND)

"""How a call that AWS has accepted is tied to incidents."""

import pytest

from tests.core import builders as build
from tests.core import plan_builders as given
from tests.core.builders import INDEX_WRITES, NOW, READS, WRITES
from tests.core.observe.builders import WRITE_MAXIMUM
from throttle_guard.core.model.change import Cause, Motive
from throttle_guard.core.model.events import IncidentOpened
from throttle_guard.core.model.plan import Plan
from throttle_guard.core.model.table import MODE, Mode, SettingKind
from throttle_guard.core.plan import attempts

LOW, HIGH = 500, 2000
TABLE = build.on_demand({INDEX_WRITES: {}})
SNAPSHOT = build.snapshot(TABLE)


def floor(motive=Motive.CLIENT_REPORT, cause=Cause.ON_DEMAND_MAXIMUM):
    return given.floor(WRITES, HIGH, motive, reason="The client hook says so.", cause=cause)


def accept(state, call, floors):
    """Returns the news, other than the change itself."""
    attempts.note_intent(SNAPSHOT, state, Plan(call), call)
    return attempts.note_acceptance(SNAPSHOT, state, call, floors)[:-1]


def test_a_raise_of_writes_is_action_on_the_incidents_of_their_indexes_but_not_on_those_of_reads():
    state = build.state(TABLE, incidents=[build.incident(side) for side in (READS, WRITES, INDEX_WRITES)])

    assert accept(state, [build.change(WRITE_MAXIMUM, LOW, HIGH)], []) == []
    assert [incident.acted_at for incident in state.incidents] == [None, NOW, NOW]
    assert state.eventful_at == NOW


def test_a_switch_is_action_on_the_sides_whose_maximums_it_sets():
    state = build.state(TABLE, incidents=[build.incident()])
    call = [build.change(MODE, Mode.PROVISIONED, Mode.ON_DEMAND), build.change(WRITE_MAXIMUM, None, HIGH)]

    accept(state, call, [])

    assert state.incident(WRITES).acted_at == NOW


@pytest.mark.parametrize(
    "change",
    [
        build.change(WRITE_MAXIMUM, HIGH, LOW, Motive.BUDGET),
        build.change(WRITES.setting(SettingKind.TABLE_QUOTA), LOW, HIGH),
    ],
    ids=["restore", "quota request"],
)
def test_a_call_that_brings_no_relief_gets_no_credit_for_a_recovery(change):
    state = build.state(TABLE, incidents=[build.incident()])

    assert accept(state, [change], []) == []
    assert state.incident(WRITES).acted_at is None


@pytest.mark.parametrize(
    ("motive", "restored_at"), [(Motive.QUIET, NOW), (Motive.TRIM, NOW), (Motive.BUDGET, 0), (Motive.REQUEST, 0)]
)
def test_only_a_restore_that_the_guard_judged_safe_can_have_a_relapse(motive, restored_at):
    state = build.state(TABLE)

    accept(state, [build.change(WRITE_MAXIMUM, HIGH, LOW, motive)], [])

    assert (state.history(WRITES).restored_at, state.history(READS).restored_at) == (restored_at, 0)


def test_a_raise_on_a_client_report_opens_an_incident_that_has_been_acted_on():
    state, reported = build.state(TABLE), floor()

    events = accept(state, [build.change(WRITE_MAXIMUM, LOW, HIGH, Motive.CLIENT_REPORT)], [reported])

    [incident] = state.incidents
    assert events == [IncidentOpened(incident)]
    assert (incident.side, incident.cause, incident.evidence) == (WRITES, reported.cause, reported.reason)
    assert incident.opened_at == incident.throttled_until == incident.acted_at == NOW


@pytest.mark.parametrize(
    ("motive", "wanted", "open_incidents"),
    [
        pytest.param(Motive.FORECAST, floor(), 0, id="the call is for something else"),
        pytest.param(Motive.FORECAST, floor(Motive.FORECAST), 0, id="nothing was reported"),
        pytest.param(Motive.CLIENT_REPORT, floor(cause=None), 0, id="the side would only be next"),
        pytest.param(Motive.CLIENT_REPORT, floor(), 1, id="it has an incident already"),
    ],
)
def test_no_other_call_opens_an_incident(motive, wanted, open_incidents):
    state = build.state(TABLE, incidents=[build.incident()] * open_incidents)

    assert accept(state, [build.change(WRITE_MAXIMUM, LOW, HIGH, motive)], [wanted]) == []
    assert len(state.incidents) == open_incidents

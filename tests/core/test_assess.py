"""`assess` and `plan` together, as the reconcile step calls them."""

from copy import deepcopy

from tests.core import builders as build
from tests.core.builders import WRITES
from throttle_guard.core import tuning
from throttle_guard.core.assess import assess
from throttle_guard.core.model.change import Cause
from throttle_guard.core.model.events import IncidentOpened
from throttle_guard.core.model.table import SettingKind
from throttle_guard.core.model.usage import ThrottleReason
from throttle_guard.core.planner import plan

MAXIMUM, DEMAND = 500, 1200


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

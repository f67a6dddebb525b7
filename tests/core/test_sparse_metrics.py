"""A whole decision holds up on idle tables, short or empty metrics, shares of 0 and any report of load."""

import math
from dataclasses import replace

from hypothesis import given, settings
from hypothesis import strategies as st

from tests.core import builders as build
from tests.core import plan_builders
from tests.core.builders import INDEX_WRITES, NOW, WRITES, throttled
from tests.core.plan_builders import capacity, maximum, scaled, scaling_min
from throttle_guard.core.assess import assess
from throttle_guard.core.conditions.concerns import concerns
from throttle_guard.core.config import BUILT_IN
from throttle_guard.core.durations import HOUR, MINUTE
from throttle_guard.core.floors.forecast import next_look_at
from throttle_guard.core.model.change import Motive
from throttle_guard.core.model.state import TableState
from throttle_guard.core.model.usage import LoadChange
from throttle_guard.core.plan.planner import plan
from throttle_guard.core.plan.requeue import agenda_entry
from throttle_guard.core.views import TableViews
from throttle_guard.ledger.store import added_up

SIDES = (WRITES, INDEX_WRITES)
KINDS = [
    (build.on_demand({side: {"maximum": 100} for side in SIDES}), maximum),
    (build.provisioned({side: {"capacity": 100} for side in SIDES}), capacity),
    (build.provisioned(dict.fromkeys(SIDES, scaled(100, 9000))), scaling_min),
]
minutes = st.lists(st.sampled_from([0, 0, 0.01, 90, 3000, throttled(0, 50), throttled(100, 3000)]), max_size=14)
changes = st.builds(
    LoadChange, st.just(WRITES), st.integers(NOW - 10 * MINUTE, NOW), st.sampled_from([-1e6, -50, 900, 1e6])
)


@st.composite
def situations(draw):
    owners, setting = draw(st.sampled_from(KINDS))
    motive = draw(st.sampled_from([Motive.THROTTLE, Motive.FORECAST, Motive.CLIENT_REPORT, Motive.PEAK]))
    table, state = plan_builders.raised(
        owners, {setting(side): 2000 for side in draw(st.sets(st.sampled_from(SIDES)))}, motive=motive
    )
    if not owners.on_demand and draw(st.booleans()):
        table, state = plan_builders.switched(owners, {WRITES: 2000})
    state.history(INDEX_WRITES).share = draw(st.sampled_from([0, 0.05, 1]))
    state.history(draw(st.sampled_from(SIDES))).routines = [build.routine(NOW + draw(st.sampled_from([0, HOUR])))]
    usage = build.usage(table, {side: draw(minutes) for side in SIDES})
    usage = draw(st.sampled_from([usage, usage, None, replace(usage, minutes=dict.fromkeys(table.sides, ()))]))
    profile, load_changes = (
        draw(st.sampled_from(list(BUILT_IN.values()))),
        added_up(draw(st.lists(changes, max_size=3))),
    )
    return build.snapshot(table, usage=usage, profile=profile, load_changes=load_changes), state


@settings(max_examples=150, deadline=None, derandomize=True)
@given(situations())
def test_every_figure_is_finite_and_the_state_can_be_stored(situation):
    snapshot, before = situation

    state, _ = assess(snapshot, before)
    planned = plan(snapshot, state)
    concerns(snapshot, state, planned)
    entry = agenda_entry(snapshot, state, planned, None)

    assert all(0 <= floor.proven_units <= floor.demand_units + 1e-6 < math.inf for floor in planned.floors)
    assert entry is None or math.isfinite(entry.due_at)
    assert (next_look_at(snapshot, state, TableViews(snapshot.table, state)) or math.inf) > NOW
    assert TableState.model_validate_json(state.model_dump_json()).histories == state.histories

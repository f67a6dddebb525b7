"""Which changes share a call, which call goes next, and when a call is out of date."""

from dataclasses import replace

import pytest

from tests.core import builders as build
from tests.core.builders import INDEX_READS, INDEX_WRITES, NOW, READS, WRITES
from throttle_guard.core.model.change import Motive
from throttle_guard.core.model.table import MODE, Insights, Mode, SettingKind
from throttle_guard.core.observe import ownership
from throttle_guard.core.plan.batching import into_calls, is_still_valid, next_call

OLD, NEW = 100, 300
SIDES = {WRITES: {"capacity": OLD}, READS: {"capacity": OLD, "min": 10, "max": 1000}, INDEX_WRITES: {}}
TABLE = build.provisioned(SIDES)
SWITCH = build.change(MODE, Mode.PROVISIONED, Mode.ON_DEMAND)


def up(side, kind=SettingKind.CAPACITY):
    return build.change(side.setting(kind), OLD, NEW)


def down(side, kind=SettingKind.CAPACITY):
    return build.change(side.setting(kind), NEW, OLD, Motive.QUIET)


def keys(changes):
    return [change.retry_key for change in changes]


def table_with(side, **fields):
    return build.provisioned(SIDES | {side: SIDES.get(side, {}) | fields})


CAPACITY_RAISE, MINIMUM_RAISE = up(WRITES), up(READS, SettingKind.SCALING_MIN)


def test_one_call_raises_the_capacity_of_the_table_and_of_every_index():
    changes = [up(WRITES), up(READS), up(INDEX_WRITES)]

    assert into_calls(changes) == [changes]


@pytest.mark.parametrize("kind", [SettingKind.CAPACITY, SettingKind.ON_DEMAND_MAX])
@pytest.mark.parametrize("is_failing", [False, True])
def test_a_decrease_never_shares_a_call_with_an_increase(kind, is_failing):
    changes = [down(READS, kind), up(WRITES, kind)]

    assert into_calls(changes, keys(changes) if is_failing else ()) == [[change] for change in changes]


def test_a_refused_capacity_goes_index_by_index_with_reads_and_writes_together():
    table, index = [up(WRITES), up(READS)], [up(INDEX_WRITES), up(INDEX_READS)]

    assert into_calls(table + index, keys(table + index)) == [table, index]


@pytest.mark.parametrize("kind", [SettingKind.ON_DEMAND_MAX, SettingKind.WARM])
def test_maximums_and_warm_throughput_go_index_by_index_and_one_by_one_once_refused(kind):
    writes, reads, index = changes = [up(side, kind) for side in (WRITES, READS, INDEX_WRITES)]

    assert into_calls(changes) == [[writes, reads], [index]]
    assert into_calls(changes, keys(changes)) == [[writes], [reads], [index]]


def test_the_two_bounds_of_a_scaling_target_go_together_even_once_refused():
    bounds = [up(WRITES, SettingKind.SCALING_MIN), up(WRITES, SettingKind.SCALING_MAX)]

    assert into_calls([*bounds, MINIMUM_RAISE], keys(bounds)) == [bounds, [MINIMUM_RAISE]]


def test_each_quota_request_and_each_kind_of_setting_has_a_call_of_its_own_in_the_plans_order():
    changes = [
        up(WRITES, SettingKind.WARM),
        up(WRITES, SettingKind.ON_DEMAND_MAX),
        up(WRITES, SettingKind.TABLE_QUOTA),
        up(READS, SettingKind.TABLE_QUOTA),
    ]

    assert into_calls(changes) == [[change] for change in changes]


def test_a_switch_carries_every_capacity_and_the_tables_maximums_but_not_those_of_an_index():
    call = [SWITCH, up(WRITES), up(INDEX_WRITES), up(WRITES, SettingKind.ON_DEMAND_MAX)]

    assert into_calls([*call, up(INDEX_WRITES, SettingKind.ON_DEMAND_MAX)], keys(call)) == [call]


@pytest.mark.parametrize("other", [down(WRITES), MINIMUM_RAISE], ids=["another motive", "another API"])
def test_a_switch_carries_no_change_that_is_not_part_of_it(other):
    assert into_calls([other, SWITCH]) == [[other], [SWITCH]]


def first_ready(table=TABLE, state=None, **options):
    return next_call(table, state or build.state(table), [CAPACITY_RAISE, MINIMUM_RAISE], NOW, **options)


@pytest.mark.parametrize(
    ("status", "call"),
    [("ACTIVE", [CAPACITY_RAISE]), ("UPDATING", [CAPACITY_RAISE]), ("CREATING", None), ("DELETING", None)],
)
def test_the_plans_first_call_goes_next_if_the_table_can_be_changed_at_all(status, call):
    assert first_ready(replace(TABLE, status=status)) == call


def test_no_call_goes_out_during_a_switch():
    state = build.state(TABLE)
    ownership.intend(state, [SWITCH], NOW)

    assert first_ready(state=state) is None


def test_calls_go_out_again_once_the_mode_has_settled():
    state = build.state(TABLE, overrides=[build.override(MODE, Mode.PROVISIONED, Mode.PROVISIONED)])

    assert first_ready(state=state) == [CAPACITY_RAISE]


@pytest.mark.parametrize("side", [WRITES, READS])
def test_a_capacity_waits_for_both_directions_since_the_call_carries_both(side):
    assert first_ready(table_with(side, is_updating=True)) == [MINIMUM_RAISE]


def test_a_busy_index_does_not_hold_up_the_tables_capacity():
    assert first_ready(table_with(INDEX_WRITES, is_updating=True)) == [CAPACITY_RAISE]


def test_a_setting_is_not_changed_again_while_a_change_is_pending():
    state = build.state(TABLE)
    ownership.intend(state, [CAPACITY_RAISE, MINIMUM_RAISE], NOW)

    assert first_ready(state=state) is None


def test_a_call_that_was_just_refused_holds_up_no_other():
    assert first_ready(refused=[[CAPACITY_RAISE]]) == [MINIMUM_RAISE]


@pytest.mark.parametrize(
    ("retry_at", "call"),
    [
        pytest.param([NOW - 1], [MINIMUM_RAISE], id="one that was never refused comes first"),
        pytest.param([NOW - 1, NOW - 2], [MINIMUM_RAISE], id="the second has waited longer"),
        pytest.param([NOW - 2, NOW - 1], [CAPACITY_RAISE], id="the first has waited longer"),
        pytest.param([NOW + 1, NOW + 1], None, id="it is too soon for both"),
    ],
)
def test_calls_that_aws_has_refused_take_turns(retry_at, call):
    waits = dict(zip(keys([CAPACITY_RAISE, MINIMUM_RAISE]), retry_at, strict=False))

    assert first_ready(state=build.state(TABLE, retry_at=waits)) == call


def test_the_next_call_leaves_out_an_index_that_aws_keeps_refusing():
    refused = up(INDEX_WRITES)
    state = build.state(TABLE, failing_since={refused.retry_key: NOW})

    assert next_call(TABLE, state, [CAPACITY_RAISE, refused], NOW) == [CAPACITY_RAISE]


@pytest.mark.parametrize(
    "live",
    [
        pytest.param(replace(TABLE, id="second"), id="re-created"),
        pytest.param(replace(TABLE, mode=Mode.ON_DEMAND), id="switched"),
        pytest.param(replace(TABLE, replicas=build.REPLICAS), id="gained a replica"),
        pytest.param(replace(TABLE, insights={None: Insights.ALL_KEYS}), id="Contributor Insights"),
        pytest.param(build.provisioned({side: SIDES[side] for side in (READS, WRITES)}), id="index dropped"),
        pytest.param(table_with(INDEX_WRITES, capacity=NEW), id="a fixed capacity"),
        pytest.param(table_with(WRITES, maximum=NEW), id="an on-demand maximum"),
        pytest.param(table_with(READS, min=OLD), id="a scaling minimum"),
        pytest.param(table_with(READS, max=NEW), id="a scaling maximum"),
        pytest.param(table_with(READS, is_updating=True), id="an update began"),
    ],
)
def test_a_call_is_not_sent_if_a_person_has_changed_the_table_since_the_plan(live):
    assert not is_still_valid([CAPACITY_RAISE], TABLE, live)


@pytest.mark.parametrize("live", [TABLE, table_with(WRITES, warm=9000), table_with(INDEX_WRITES, is_updating=True)])
def test_what_dynamodb_does_elsewhere_on_the_table_stops_no_call(live):
    assert is_still_valid([down(WRITES)], TABLE, live)


@pytest.mark.parametrize(
    ("change", "is_valid"), [(up(READS), True), (down(READS, SettingKind.SCALING_MIN), True), (down(READS), False)]
)
def test_a_scale_out_since_the_plan_stops_only_a_cut_of_that_capacity(change, is_valid):
    assert is_still_valid([change], TABLE, table_with(READS, capacity=2 * NEW)) is is_valid

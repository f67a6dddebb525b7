"""When each change is due to go back."""

import math

import pytest

from tests.core import builders as build
from tests.core import plan_builders as given
from tests.core.builders import INDEX_READS, INDEX_WRITES, NOW, READS, VISIBLE_UNTIL, WRITES
from tests.core.plan_builders import RAISED_AT, SETTLED_UNTIL, capacity, maximum, scaled, scaling_max, scaling_min, warm
from throttle_guard.core import tuning
from throttle_guard.core.durations import DAY, HOUR, MINUTE
from throttle_guard.core.model.change import Motive
from throttle_guard.core.model.table import MODE, SCALE_IN_SECONDS, Insights, Mode, Setting, SettingKind
from throttle_guard.core.model.usage import LoadChange
from throttle_guard.core.restore_times import RestoreTimes, restorable
from throttle_guard.core.tuning import PROOF_SECONDS, SETTLE_SECONDS, USUAL_WAIT_SECONDS

OWNERS = build.on_demand({side: {"maximum": 500} for side in (READS, WRITES, INDEX_WRITES)})
INDEX_INSIGHTS = Setting(SettingKind.INSIGHTS, INDEX_READS.index)


def times(table, state, **fields):
    snapshot = given.snapshot(table, **fields)
    return RestoreTimes(snapshot, state, given.views(snapshot, state))


def due_at(table, state, setting, **fields):
    return times(table, state, **fields).due_at(state.override(setting))


def test_what_is_irreversible_back_already_or_on_its_way_back_is_not_restored():
    values = {warm(WRITES): 9000, maximum(READS): 500, maximum(WRITES): 900, maximum(INDEX_WRITES): 900}
    _, state = given.raised(OWNERS, values)
    given.sent(state, build.change(maximum(WRITES), 900, 500, Motive.QUIET))

    assert restorable(state) == [state.override(maximum(INDEX_WRITES))]


@pytest.mark.parametrize(
    ("setting", "sides"),
    [(maximum(WRITES), [WRITES]), (INDEX_INSIGHTS, [INDEX_READS, INDEX_WRITES]), (MODE, list(OWNERS.sides))],
)
def test_a_setting_is_decided_by_the_load_of_the_sides_that_it_serves(setting, sides):
    assert times(OWNERS, build.state(OWNERS)).deciding_sides(build.override(setting, 1, 2)) == sides


@pytest.mark.parametrize(
    ("surged_until", "expected"),
    [
        (RAISED_AT - tuning.DISTINCT_SURGE_SECONDS, RAISED_AT + PROOF_SECONDS),
        (RAISED_AT - MINUTE, RAISED_AT - MINUTE + USUAL_WAIT_SECONDS),
        (VISIBLE_UNTIL, VISIBLE_UNTIL + USUAL_WAIT_SECONDS),
    ],
)
def test_a_raise_that_served_a_surge_waits_for_another_and_one_that_served_none_goes_soon(surged_until, expected):
    table, state = given.raised(OWNERS, {maximum(WRITES): 900})
    given.remember(state, WRITES, surges=build.surges(surged_until))

    assert due_at(table, state, maximum(WRITES)) == expected


@pytest.mark.parametrize(("motive", "profile"), [(Motive.PEAK, {}), (Motive.THROTTLE, given.allowing())])
def test_no_further_surge_is_waited_for_after_a_known_peak_or_once_the_table_has_opted_out(motive, profile):
    table, state = given.raised(OWNERS, {maximum(WRITES): 900}, motive=motive)
    given.remember(state, WRITES, surges=build.surges(VISIBLE_UNTIL))

    assert due_at(table, state, maximum(WRITES), profile=profile) == VISIBLE_UNTIL + MINUTE


def test_a_surge_of_writes_on_an_index_keeps_the_tables_writes_raised_but_not_its_reads():
    table, state = given.raised(OWNERS, {maximum(WRITES): 900, maximum(READS): 900})
    given.remember(state, INDEX_WRITES, surges=build.surges(VISIBLE_UNTIL))

    assert due_at(table, state, maximum(WRITES)) == VISIBLE_UNTIL + USUAL_WAIT_SECONDS
    assert due_at(table, state, maximum(READS)) == RAISED_AT + PROOF_SECONDS


def test_the_latest_raise_among_the_writes_has_to_be_borne_out_before_any_of_them_goes_back():
    table, state = given.raised(OWNERS, {maximum(WRITES): 900, maximum(INDEX_WRITES): 900, maximum(READS): 900})
    state.override(maximum(INDEX_WRITES)).raised_at = NOW

    assert due_at(table, state, maximum(WRITES)) == NOW + PROOF_SECONDS
    assert due_at(table, state, maximum(READS)) == RAISED_AT + PROOF_SECONDS


@pytest.mark.parametrize(("throttled", "expected"), [(INDEX_READS, math.inf), (WRITES, 0)])
def test_insights_stay_on_for_as_long_as_their_own_index_has_an_incident(throttled, expected):
    override = build.override(INDEX_INSIGHTS, Insights.OFF, Insights.THROTTLED_KEYS)
    state = build.state(OWNERS, overrides=[override], incidents=[build.incident(throttled)])

    assert due_at(OWNERS, state, INDEX_INSIGHTS) == expected


@pytest.mark.parametrize(("mode", "expected"), [(Mode.ON_DEMAND, 0), (Mode.PROVISIONED, RAISED_AT + PROOF_SECONDS)])
def test_a_bound_that_a_persons_switch_has_stranded_is_due_at_once_so_that_they_are_told(mode, expected):
    table, state = given.raised(build.provisioned({WRITES: scaled(5, 900)}), {scaling_min(WRITES): 800})

    assert due_at(table.with_values({MODE: mode}), state, scaling_min(WRITES)) == expected


@pytest.mark.parametrize(("is_disabled", "seconds"), [(False, SCALE_IN_SECONDS), (True, PROOF_SECONDS)])
def test_leftover_capacity_is_given_time_to_scale_in_if_it_can_and_holds_up_no_bound(is_disabled, seconds):
    owners = build.provisioned({WRITES: scaled(5, 100, scale_in_disabled=is_disabled)})
    table, state = given.raised(owners, {scaling_max(WRITES): 800, capacity(WRITES): 800})
    state.override(capacity(WRITES)).raised_at = NOW

    assert due_at(table, state, capacity(WRITES)) == NOW + seconds
    assert due_at(table, state, scaling_max(WRITES)) == RAISED_AT + PROOF_SECONDS


@pytest.mark.parametrize(
    ("profile", "expected"),
    [
        ({"switches_per_day": 1}, NOW - HOUR + DAY),
        ({"switches_per_day": 2}, VISIBLE_UNTIL + USUAL_WAIT_SECONDS),
        (given.allowing(), VISIBLE_UNTIL + MINUTE),
    ],
)
@pytest.mark.parametrize("surging", [READS, WRITES])
def test_all_of_a_switch_stays_until_every_side_is_quiet_and_the_guard_could_switch_again(surging, profile, expected):
    table, state = given.switched(build.provisioned({WRITES: scaled(5, 100)}), {READS: 900, WRITES: 900}, NOW - HOUR)
    state.overrides.append(build.override(scaling_max(WRITES), 50, 100, NOW - HOUR))
    given.remember(state, surging, surges=build.surges(VISIBLE_UNTIL))

    assert {due_at(table, state, each.setting, profile=profile) for each in state.overrides} == {expected}


def test_a_recent_switch_of_the_owners_does_not_hold_up_a_raise():
    table, state = given.raised(OWNERS, {maximum(WRITES): 900})
    state.switches = [NOW - HOUR]

    assert due_at(table, state, maximum(WRITES)) == RAISED_AT + PROOF_SECONDS


@pytest.mark.parametrize(
    ("motive", "load_changes", "seconds"),
    [
        (Motive.FORECAST, (), SETTLE_SECONDS - (NOW - SETTLED_UNTIL)),
        (Motive.CLIENT_REPORT, (LoadChange(WRITES, NOW, -800),), SETTLE_SECONDS - (NOW - SETTLED_UNTIL)),
        (Motive.CLIENT_REPORT, (), PROOF_SECONDS),
    ],
)
def test_capacity_for_a_load_that_was_only_foreseen_does_not_wait_for_its_own_metrics(motive, load_changes, seconds):
    table, state = given.raised(build.provisioned(), {capacity(WRITES): 900}, motive=motive)

    assert due_at(table, state, capacity(WRITES), load_changes=load_changes) == RAISED_AT + seconds

"""What changed just before the throttling."""

from dataclasses import replace

import pytest

from tests.core import builders as build
from tests.core.builders import INDEX_WRITES, NOW, READS, VISIBLE_UNTIL, WRITES
from tests.core.observe.builders import capped, fixed, minute_start, scaled, with_history
from throttle_guard.core import text, tuning
from throttle_guard.core.durations import DAY, HOUR, MINUTE
from throttle_guard.core.model.change import Cause
from throttle_guard.core.model.events import ThrottledAfterCut
from throttle_guard.core.observe.incidents import review
from throttle_guard.core.observe.limits import index_builds, latest_cut
from throttle_guard.core.views import TableViews

CUT_AT = minute_start(5)
WHEN = text.when(CUT_AT, NOW)
BEFORE = {CUT_AT - 2 * MINUTE: 900}
FULL = build.throttled(100, 800)
MINUTES = [800] * 178 + [FULL] * 2


def reviewed(snapshot, state):
    return review(snapshot, state, TableViews(snapshot.table, state))


def observed(table, recorded, side=WRITES, minutes=MINUTES):
    usage = replace(build.usage(table, {side: minutes}), past_limits={side: recorded})
    return build.snapshot(table, usage=usage)


def cut(table, recorded=BEFORE, side=WRITES, minutes=MINUTES, **history):
    snapshot, state = observed(table, recorded, side, minutes), with_history(build.state(table), side, **history)
    return latest_cut(snapshot, snapshot.usage, state.history(side), snapshot.usage.last(side, 2))


@pytest.mark.parametrize(
    ("table", "evidence"),
    [
        (fixed(100, decreased_at=CUT_AT), f"Its capacity was lowered from 900 to 100 at {WHEN}."),
        (
            scaled(100, decreased_at=CUT_AT, scaled_in_at=CUT_AT),
            f"Auto scaling lowered its capacity from 900 to 100 at {WHEN}.",
        ),
        (
            scaled(100, 500, decreased_at=CUT_AT),
            f"to 100 at {WHEN}, below its minimum of 500. A deploy may have reset it.",
        ),
        (capped(100), f"Its maximum was lowered from 900 to 100 soon after {text.when(CUT_AT - 2 * MINUTE, NOW)}."),
    ],
)
def test_a_cut_is_told_with_its_time_and_its_values(table, evidence):
    assert cut(table).evidence.endswith(evidence)


def test_a_decrease_that_left_this_sides_capacity_alone_was_of_the_other_direction():
    assert cut(fixed(900, decreased_at=CUT_AT)) is None


def test_a_decrease_and_an_increase_are_said_to_be_of_this_side_only_if_a_point_shows_it():
    table = fixed(900, decreased_at=CUT_AT, increased_at=CUT_AT + MINUTE)

    assert "read or write capacity" in cut(table).evidence
    assert f"from 900 to 100 at {WHEN}, and it has risen again" in cut(table, BEFORE | {CUT_AT: 100}).evidence


def test_a_later_decrease_of_the_other_direction_does_not_hide_a_scale_in():
    scaled_in_at = CUT_AT - 15 * MINUTE

    assert cut(scaled(900, decreased_at=CUT_AT, scaled_in_at=scaled_in_at)).at == scaled_in_at


@pytest.mark.parametrize(
    ("at", "is_told"),
    [
        (minute_start(2) - tuning.RECENT_CUT_SECONDS - 1, False),
        (minute_start(2) - tuning.RECENT_CUT_SECONDS, True),
        (VISIBLE_UNTIL - 1, True),
        (VISIBLE_UNTIL, False),
    ],
)
def test_a_cut_long_before_the_throttling_or_after_it_explains_nothing(at, is_told):
    assert bool(cut(fixed(100, decreased_at=at), {at - MINUTE: 900})) == is_told


@pytest.mark.parametrize(("minimum", "is_the_guards"), [(5, True), (500, False)])
def test_a_cut_beside_a_restore_is_the_guards_unless_it_went_below_the_minimum(minimum, is_the_guards):
    assert cut(scaled(100, minimum, decreased_at=CUT_AT), restored_at=CUT_AT).is_the_guards == is_the_guards


def test_a_switch_to_provisioned_is_dated_by_the_first_recorded_capacity():
    table = replace(fixed(100), switched_at=NOW - DAY)

    assert cut(table, {CUT_AT: 100}).evidence.endswith(f"from on-demand to provisioned at about {WHEN}.")


def test_an_old_switch_does_not_hide_a_new_cut():
    table = replace(fixed(100, decreased_at=CUT_AT), switched_at=NOW - DAY)

    assert cut(table, {NOW - 2 * HOUR: 900} | BEFORE).at == CUT_AT


def test_a_new_index_is_not_taken_for_a_switch():
    table = build.provisioned({INDEX_WRITES: {"capacity": 100}}, switched_at=NOW - DAY)

    assert cut(table, {CUT_AT: 100}, INDEX_WRITES, [0] * 178 + [FULL] * 2) is None


def test_an_index_that_is_being_built_is_in_the_evidence_of_writes_only():
    table = build.provisioned({INDEX_WRITES: {"capacity": 100, "is_building": True}})

    [opened] = reviewed(build.snapshot(table, {INDEX_WRITES: [FULL]}), build.state(table))

    assert "by-status is being built" in opened.incident.evidence
    assert "by-status is being built" in index_builds(table, WRITES)
    assert index_builds(table, READS) == ""


@pytest.mark.parametrize(("between", "told"), [(800, [ThrottledAfterCut]), (FULL, [])])
def test_throttling_that_a_cut_brings_back_is_told_once_and_only_if_it_had_ended(between, told):
    table = fixed(100, decreased_at=CUT_AT)
    snapshot = observed(table, BEFORE, minutes=[between] * 10 + [FULL] * 2)
    incident = build.incident(cause=Cause.PROVISIONED_CAPACITY, throttled_until=minute_start(10))
    state = build.state(table, incidents=[incident])

    assert list(map(type, reviewed(snapshot, state) + reviewed(snapshot, state))) == told


def test_capacity_that_has_come_back_since_a_cut_is_not_said_to_be_used_up():
    table = fixed(900, decreased_at=CUT_AT, increased_at=NOW - MINUTE)

    [opened] = reviewed(observed(table, BEFORE), build.state(table))

    assert opened.incident.evidence.startswith("It ran out of capacity while it had less than its present 900.")

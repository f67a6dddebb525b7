"""Throttling pages when a serious share is lost, that is news, and no help is coming."""

import pytest

from tests.core import builders as build
from tests.core.builders import INDEX_WRITES, NOW, READS, VISIBLE_UNTIL, WRITES
from tests.core.observe.builders import (
    WRITE_CAPACITY,
    WRITE_MAXIMUM,
    WRITE_MINIMUM,
    capped,
    fixed,
    minute_start,
    scaled,
    sent,
    with_history,
    with_past_limit,
)
from throttle_guard.core import tuning
from throttle_guard.core.conditions.concerns import needing_a_person
from throttle_guard.core.config import FULL, REVERSIBLE
from throttle_guard.core.durations import DAY, HOUR, MINUTE
from throttle_guard.core.model.change import Cause, Motive
from throttle_guard.core.model.history import LastPage, Outage
from throttle_guard.core.model.table import MODE, Mode, SettingKind
from throttle_guard.core.views import TableViews

LIMIT, DEMAND = 500, 2000
TABLE = capped(LIMIT)
RAISE = build.change(WRITE_MAXIMUM, LIMIT, 2 * DEMAND)
ALL_THROTTLED = {WRITES: [build.throttled(LIMIT, DEMAND)] * 30}
# A change at this time had just taken effect when the newest lost minute began.
IN_EFFECT_AT = minute_start(1) - tuning.EFFECT_SECONDS


def losing(table=TABLE, seconds=5 * MINUTE, until=VISIBLE_UNTIL, page=None, cause=Cause.ON_DEMAND_MAXIMUM, **fields):
    """The state of a table whose writes have been in an outage for `seconds`."""
    state = build.state(table, incidents=[build.incident(cause=cause, demand_units=DEMAND)], **fields)
    return with_history(state, outage=Outage(began_at=until - seconds, until=until), last_page=page)


def last_page(at=NOW - 2 * HOUR, **fields):
    defaults = {"demand_units": DEMAND, "repeat_seconds": tuning.FIRST_REPEAT_SECONDS, "longest_outage_seconds": HOUR}
    return LastPage(at=at, owners_limits=[], **defaults | fields)


def pages(state, table=TABLE, planned=(), **fields):
    incidents = needing_a_person(build.snapshot(table, **fields), state, TableViews(table, state), planned)
    assert incidents in ([], state.incidents)
    return bool(incidents)


def test_reads_page_by_themselves_and_all_the_writes_page_once_for_their_worst_incident():
    table = build.on_demand({WRITES: {"maximum": LIMIT}, INDEX_WRITES: {}})
    state = losing(table)
    reads, index = build.incident(READS), build.incident(INDEX_WRITES, throttled_share=0.9)
    state.incidents += [reads, index]
    with_history(state, READS, outage=state.history(WRITES).outage)

    assert needing_a_person(build.snapshot(table), state, TableViews(table, state), []) == [index, reads]


def test_throttling_with_no_serious_loss_does_not_page():
    assert not pages(with_history(losing(), outage=None))


def test_an_outage_whose_incident_has_gone_quiet_does_not_page():
    state = losing()
    state.incident(WRITES).throttles_per_minute = 0

    assert not pages(state)


@pytest.mark.parametrize(("place", "expected"), [(tuning.FRESH_MINUTES - 1, True), (tuning.FRESH_MINUTES, False)])
def test_only_a_fresh_loss_pages(place, expected):
    assert pages(losing(until=minute_start(place))) == expected


def test_no_loss_is_claimed_while_the_metrics_cannot_be_read():
    assert not pages(losing(), usage=None)


@pytest.mark.parametrize(("muted_until", "expected"), [(NOW + 1, False), (NOW, True)])
def test_a_mute_puts_the_page_off_until_it_ends(muted_until, expected):
    assert pages(losing(muted_until=muted_until)) == expected


# Whether it is news


@pytest.mark.parametrize(
    ("page", "expected"),
    [
        (last_page(lost_seconds=tuning.FIRST_REPEAT_SECONDS - 1), False),
        (last_page(lost_seconds=tuning.FIRST_REPEAT_SECONDS), True),
        (last_page(answered_at=NOW - HOUR), True),
    ],
)
def test_a_page_is_repeated_after_enough_loss_or_an_answer_that_did_not_help(page, expected):
    assert pages(losing(seconds=3 * HOUR, page=page)) == expected


@pytest.mark.parametrize(
    ("began_after_seconds", "expected"),
    [(tuning.DISTINCT_SURGE_SECONDS - 1, False), (tuning.DISTINCT_SURGE_SECONDS, True)],
)
def test_an_outage_that_a_page_foretold_does_not_page_again(began_after_seconds, expected):
    foretold = last_page(VISIBLE_UNTIL - MINUTE - began_after_seconds, demand_units=0, longest_outage_seconds=0)

    assert pages(losing(seconds=MINUTE, page=foretold)) == expected


@pytest.mark.parametrize(("less_units", "expected"), [(0, False), (1, True)])
def test_a_job_that_comes_back_pages_if_it_is_much_higher(less_units, expected):
    assert pages(losing(page=last_page(demand_units=DEMAND / tuning.HIGHER_RUN_FACTOR - less_units))) == expected


@pytest.mark.parametrize(
    ("longest_seconds", "tolerated_seconds"),
    [(10 * MINUTE, tuning.LONGER_RUN_FACTOR * 10 * MINUTE), (5 * HOUR, tuning.FIRST_REPEAT_SECONDS)],
)
def test_a_job_that_comes_back_pages_if_it_is_much_longer_or_passes_an_hour(longest_seconds, tolerated_seconds):
    page = last_page(NOW - DAY, longest_outage_seconds=longest_seconds)

    assert not pages(losing(seconds=tolerated_seconds, page=page))
    assert pages(losing(seconds=tolerated_seconds + 1, page=page))


# Whether help is coming


@pytest.mark.parametrize(
    ("change", "is_help"),
    [
        pytest.param(RAISE, True, id="a raise"),
        pytest.param(build.change(MODE, Mode.PROVISIONED, Mode.ON_DEMAND), True, id="a switch"),
        pytest.param(build.change(WRITE_MINIMUM, LIMIT, 5, Motive.BEFORE_SWITCH), True, id="a step towards a switch"),
        pytest.param(build.change(WRITE_MAXIMUM, LIMIT, 5, Motive.BUDGET), False, id="a restore"),
        pytest.param(build.change(READS.setting(SettingKind.ON_DEMAND_MAX), 5, LIMIT), False, id="a raise of reads"),
        pytest.param(build.change(WRITES.setting(SettingKind.TABLE_QUOTA), 5, LIMIT), False, id="a quota request"),
    ],
)
def test_a_planned_or_sent_change_holds_the_page_back_only_if_it_could_bring_relief(change, is_help):
    assert pages(losing(), planned=[change]) != is_help
    assert pages(losing(overrides=[sent(change, at=IN_EFFECT_AT)])) != is_help


@pytest.mark.parametrize(("more_seconds", "expected"), [(0, False), (1, True)])
def test_help_that_is_coming_holds_the_page_back_for_only_so_long(more_seconds, expected):
    state = losing(seconds=tuning.PATIENCE_SECONDS + more_seconds)

    assert pages(state, planned=[RAISE], minutes=ALL_THROTTLED) == expected


def test_the_minutes_that_a_raise_has_served_do_not_use_up_that_patience():
    state, minutes = losing(seconds=tuning.PATIENCE_SECONDS + 5 * MINUTE), [*ALL_THROTTLED[WRITES]]
    minutes[-10:-5] = [LIMIT] * 5

    assert not pages(state, planned=[RAISE], minutes={WRITES: minutes})


@pytest.mark.parametrize(("more_seconds", "expected"), [(0, False), (1, True)])
def test_a_persons_answer_renews_that_patience(more_seconds, expected):
    page = last_page(answered_at=VISIBLE_UNTIL - tuning.PATIENCE_SECONDS - more_seconds)

    assert pages(losing(seconds=3 * HOUR, page=page), planned=[RAISE], minutes=ALL_THROTTLED) == expected


@pytest.mark.parametrize(
    ("trouble", "expected"),
    [
        ({"failing_since": {RAISE.retry_key: NOW - tuning.FAILING_SECONDS + 1}}, False),
        ({"failing_since": {RAISE.retry_key: NOW - tuning.FAILING_SECONDS}}, True),
        ({"retry_at": {RAISE.retry_key: NOW + MINUTE}}, False),
        ({"retry_at": {RAISE.retry_key: NOW + MINUTE + 1}}, True),
    ],
)
def test_a_raise_that_aws_keeps_turning_down_is_no_help(trouble, expected):
    assert pages(losing(**trouble), planned=[RAISE]) == expected


@pytest.mark.parametrize(
    ("cause", "profile", "age_seconds", "expected"),
    [
        (Cause.MICRO_BURST, FULL, tuning.SWITCH_PATIENCE_SECONDS - 1, False),
        (Cause.MICRO_BURST, FULL, tuning.SWITCH_PATIENCE_SECONDS, True),
        (Cause.MICRO_BURST, REVERSIBLE, tuning.SWITCH_PATIENCE_SECONDS - 1, True),
        (Cause.PROVISIONED_CAPACITY, FULL, tuning.SWITCH_PATIENCE_SECONDS - 1, True),
    ],
)
def test_bursts_wait_a_while_for_a_switch_if_the_profile_allows_one(cause, profile, age_seconds, expected):
    table = fixed(LIMIT)
    state = losing(table, seconds=VISIBLE_UNTIL - (NOW - age_seconds), cause=cause)

    assert pages(state, table, profile=profile) == expected


@pytest.mark.parametrize(
    ("table", "is_help"),
    [
        pytest.param(capped(LIMIT, is_warming=True), True, id="a pre-warm"),
        pytest.param(fixed(LIMIT, is_updating=True), True, id="an update of fixed capacity"),
        pytest.param(scaled(1, minimum=DEMAND), True, id="a minimum above the capacity"),
        pytest.param(scaled(LIMIT, minimum=LIMIT, is_updating=True), False, id="auto scaling's own step"),
        pytest.param(capped(LIMIT, min=DEMAND, max=DEMAND), False, id="a scaling target left over on demand"),
    ],
)
def test_growth_that_the_table_shows_is_help_whoever_asked_for_it(table, is_help):
    assert pages(losing(table), table) != is_help


@pytest.mark.parametrize(("changed_at", "expected"), [(IN_EFFECT_AT + 1, False), (IN_EFFECT_AT, True)])
class TestAChangeHasFailedOnlyOnceAMinuteAfterItIsLost:
    def test_for_the_guards_raise(self, changed_at, expected):
        assert pages(losing(overrides=[build.override(WRITE_MAXIMUM, 5, LIMIT, at=changed_at)])) == expected

    def test_for_a_persons_answer(self, changed_at, expected):
        assert pages(losing(page=last_page(answered_at=changed_at))) == expected

    def test_for_capacity_that_arrived_long_after_the_guard_asked_for_it(self, changed_at, expected):
        table = fixed(LIMIT, increased_at=changed_at)

        assert pages(losing(table, overrides=[build.override(WRITE_CAPACITY, 5, LIMIT)]), table) == expected

    def test_for_capacity_that_arrived_long_after_a_person_asked_for_it(self, changed_at, expected):
        table = fixed(LIMIT, increased_at=changed_at)

        assert pages(losing(table, page=last_page(answered_at=NOW - 10 * MINUTE)), table) == expected


def test_a_small_step_of_auto_scaling_does_not_hold_the_page_back():
    table = scaled(LIMIT, increased_at=NOW)

    assert pages(losing(table), table)


def test_a_recent_raise_of_reads_does_not_hold_back_a_page_about_writes():
    assert pages(losing(overrides=[build.override(READS.setting(SettingKind.ON_DEMAND_MAX), 5, LIMIT, at=NOW)]))


@pytest.mark.parametrize(
    ("table", "cause", "expected"),
    [
        (capped(DEMAND), Cause.ON_DEMAND_MAXIMUM, False),
        (capped(DEMAND - 1), Cause.ON_DEMAND_MAXIMUM, True),
        (capped(DEMAND, warm=DEMAND // 2), Cause.ON_DEMAND_MAXIMUM, True),
        (capped(DEMAND), Cause.HOT_KEY, True),
    ],
)
def test_limits_that_have_since_risen_past_the_demand_need_no_page(table, cause, expected):
    by_the_guard = losing(table, cause=cause, overrides=[build.override(WRITE_MAXIMUM, LIMIT, table.limit(WRITES))])
    by_someone_else = with_past_limit(losing(table, cause=cause), LIMIT, until=NOW - MINUTE)

    assert pages(by_the_guard, table) == expected
    assert pages(by_someone_else, table) == expected


def test_a_loss_under_a_limit_that_was_above_the_demand_all_along_pages():
    table = capped(2 * DEMAND)

    assert pages(losing(table), table)

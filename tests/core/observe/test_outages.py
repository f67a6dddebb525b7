"""The count of lost minutes and of pages, from which the guard decides when to page."""

import pytest

from tests.core import builders as build
from tests.core.builders import INDEX_WRITES, NOW, READS, VISIBLE_UNTIL, WRITES, throttled
from tests.core.observe.builders import capped, minute_start, scaled, with_history
from throttle_guard.core import tuning
from throttle_guard.core.durations import DAY, HOUR, MINUTE
from throttle_guard.core.model.history import Outage
from throttle_guard.core.observe.incidents import next_page_times, note_outages, note_page, worst_incident

LIMIT, DEMAND = 500, 2000
SERIOUS_SHARE = 0.05
TABLE = build.on_demand({WRITES: {"maximum": LIMIT}, INDEX_WRITES: {}})
LOST = throttled(LIMIT, DEMAND)


def throttled_state(side=WRITES, opened_at=NOW - HOUR):
    return build.state(TABLE, incidents=[build.incident(side, opened_at=opened_at)])


def paged_state(at=NOW - HOUR, table=TABLE, outage=None, **page):
    state = with_history(throttled_state(), outage=outage)
    note_page(state, table, WRITES, at)
    return with_history(state, last_page=state.history(WRITES).last_page.model_copy(update=page))


def counted(state, minutes=None, table=TABLE):
    note_outages(state, table, build.usage(table, minutes), NOW, SERIOUS_SHARE)
    return state.history(WRITES)


def outage_until(until, seconds=5 * MINUTE):
    return Outage(began_at=until - seconds, until=until)


# Outages


def test_an_outage_runs_from_the_first_lost_minute_to_the_last():
    history = counted(throttled_state(), {WRITES: [0, LOST, 0, LOST, 0]})

    assert history.outage == Outage(began_at=minute_start(4), until=minute_start(1))


@pytest.mark.parametrize(("factor", "is_outage"), [(0.99, False), (1.01, True)])
def test_only_a_serious_share_of_demand_makes_an_outage(factor, is_outage):
    minute = throttled((1 - factor * SERIOUS_SHARE) * DEMAND, DEMAND)

    assert (counted(throttled_state(), {WRITES: [minute]}).outage is not None) == is_outage


def test_an_outage_begins_no_earlier_than_the_minute_in_which_its_incident_did():
    history = counted(throttled_state(opened_at=minute_start(2) + MINUTE / 2), {WRITES: [LOST] * 4})

    assert history.outage.began_at == minute_start(2)


def test_an_incident_of_reads_starts_no_outage_of_writes():
    state = throttled_state(READS)

    assert counted(state, {READS: [LOST], WRITES: [LOST]}).outage is None
    assert state.history(READS).outage == outage_until(VISIBLE_UNTIL, MINUTE)


def test_a_minute_that_the_table_and_an_index_both_lose_counts_once_however_often_it_is_seen():
    state, minutes = paged_state(), {WRITES: [0, LOST, LOST], INDEX_WRITES: [LOST, LOST, 0]}

    counted(state, minutes)

    assert counted(state, minutes).last_page.lost_seconds == 3 * MINUTE
    assert state.history(INDEX_WRITES).outage is None


@pytest.mark.parametrize(
    ("lull_seconds", "is_the_same"), [(tuning.DISTINCT_SURGE_SECONDS - 1, True), (tuning.DISTINCT_SURGE_SECONDS, False)]
)
def test_a_short_lull_does_not_end_an_outage(lull_seconds, is_the_same):
    earlier = outage_until(minute_start(1) - lull_seconds)
    state = with_history(throttled_state(), outage=earlier.model_copy())

    outage = counted(state, {WRITES: [LOST]}).outage

    assert outage == Outage(began_at=earlier.began_at if is_the_same else minute_start(1), until=VISIBLE_UNTIL)


@pytest.mark.parametrize(
    ("paged_after_seconds", "known_seconds", "longest_seconds"),
    [
        (tuning.DISTINCT_SURGE_SECONDS - 1, MINUTE, 5 * MINUTE),
        (tuning.DISTINCT_SURGE_SECONDS - 1, 9 * MINUTE, 9 * MINUTE),
        (tuning.DISTINCT_SURGE_SECONDS, MINUTE, MINUTE),
    ],
)
def test_the_longest_run_that_a_person_knows_of_is_remembered(paged_after_seconds, known_seconds, longest_seconds):
    earlier = outage_until(NOW - HOUR, 5 * MINUTE)
    state = paged_state(earlier.until + paged_after_seconds, outage=earlier, longest_outage_seconds=known_seconds)

    assert counted(state, {WRITES: [LOST]}).last_page.longest_outage_seconds == longest_seconds


CALM_SINCE = minute_start(1) - tuning.LONGEST_RECURRENCE_SECONDS


@pytest.mark.parametrize(
    ("paged_at", "outage", "is_remembered"),
    [
        (CALM_SINCE, None, True),
        (CALM_SINCE - 1, None, False),
        (CALM_SINCE - DAY, outage_until(CALM_SINCE), True),
        (CALM_SINCE - DAY, outage_until(CALM_SINCE - 1), False),
    ],
)
def test_a_page_is_forgotten_when_throttling_returns_after_more_than_a_day(paged_at, outage, is_remembered):
    history = counted(paged_state(paged_at, outage=outage), {WRITES: [LOST]})

    assert (history.last_page is not None) == is_remembered


# Pages


def test_a_page_about_an_index_covers_all_the_writes_and_promises_news_of_their_recovery():
    demands = {READS: 3 * DEMAND, WRITES: DEMAND, INDEX_WRITES: 2 * DEMAND}
    incidents = [build.incident(side, demand_units=units, recovery_told=True) for side, units in demands.items()]
    state = build.state(TABLE, incidents=incidents)

    note_page(state, TABLE, INDEX_WRITES, NOW)

    page = state.history(WRITES).last_page
    assert (page.at, page.demand_units, page.repeat_seconds) == (NOW, 2 * DEMAND, tuning.FIRST_REPEAT_SECONDS)
    assert [incident.recovery_told for incident in incidents] == [True, False, False]
    assert state.history(READS).last_page is None
    assert state.eventful_at == NOW


def test_a_page_that_foretells_throttling_knows_of_no_demand_and_no_run():
    state = build.state(TABLE)

    note_page(state, TABLE, READS, NOW)

    page = state.history(READS).last_page
    assert (page.demand_units, page.longest_outage_seconds) == (0, 0)


@pytest.mark.parametrize(
    ("last_page", "repeat_seconds"),
    [
        ({"repeat_seconds": 2 * HOUR, "lost_seconds": 2 * HOUR}, 2 * 2 * HOUR),
        ({"repeat_seconds": 16 * HOUR, "lost_seconds": 16 * HOUR}, DAY),
        ({"repeat_seconds": 2 * HOUR, "lost_seconds": 2 * HOUR - 1}, tuning.FIRST_REPEAT_SECONDS),
        ({"repeat_seconds": 2 * HOUR, "lost_seconds": 2 * HOUR, "answered_at": NOW}, tuning.FIRST_REPEAT_SECONDS),
    ],
)
def test_unanswered_repeats_come_at_doubling_intervals_up_to_a_day(last_page, repeat_seconds):
    state = paged_state(longest_outage_seconds=HOUR, **last_page)

    note_page(state, TABLE, WRITES, NOW)

    page = state.history(WRITES).last_page
    assert (page.repeat_seconds, page.lost_seconds, page.answered_at) == (repeat_seconds, 0, None)
    assert page.longest_outage_seconds == HOUR


@pytest.mark.parametrize(
    ("before", "after", "answered_at"),
    [
        pytest.param(capped(LIMIT), capped(LIMIT), None, id="nothing"),
        pytest.param(capped(LIMIT), capped(DEMAND), NOW, id="the on-demand maximum"),
        pytest.param(scaled(LIMIT), scaled(LIMIT, minimum=LIMIT), NOW, id="the scaling minimum"),
        pytest.param(scaled(LIMIT), scaled(LIMIT, maximum=DEMAND), NOW, id="the scaling maximum"),
        pytest.param(scaled(LIMIT), scaled(DEMAND), None, id="auto scaling's own step"),
    ],
)
def test_a_person_answers_a_page_by_changing_a_limit(before, after, answered_at):
    state = paged_state(table=before)

    counted(state, table=after)
    note_outages(state, after, build.usage(after), NOW + MINUTE, SERIOUS_SHARE)

    assert state.history(WRITES).last_page.answered_at == answered_at


def test_a_command_answers_the_pages_that_there_are():
    state = paged_state()

    state.note_answer(NOW)

    assert state.history(WRITES).last_page.answered_at == NOW
    assert state.history(READS).last_page is None


def test_the_worst_incident_of_a_group_is_the_one_that_is_losing_the_greatest_share_now():
    worst = build.incident(INDEX_WRITES, throttled_share=0.6)
    incidents = [build.incident(READS, throttled_share=0.9), build.incident(WRITES, throttled_share=0.5), worst]
    state = build.state(TABLE, incidents=incidents)

    assert worst_incident(state, TABLE.group_of(WRITES)) is worst
    worst.throttles_per_minute = 0
    assert worst_incident(state, TABLE.group_of(WRITES)).side == WRITES
    assert worst_incident(state, [INDEX_WRITES]) is None


def test_a_page_may_fall_due_when_a_mute_ends_and_when_enough_more_has_been_lost():
    state = paged_state(lost_seconds=10 * MINUTE)
    state.muted_until = NOW + MINUTE

    assert next_page_times(TABLE, state, NOW) == [NOW + MINUTE, NOW + tuning.FIRST_REPEAT_SECONDS - 10 * MINUTE]


def test_a_page_that_is_due_already_asks_for_no_further_visit():
    assert next_page_times(TABLE, paged_state(lost_seconds=tuning.FIRST_REPEAT_SECONDS), NOW) == []


def test_no_page_falls_due_once_the_throttling_has_stopped():
    state = paged_state()
    state.incident(WRITES).throttles_per_minute = 0

    assert next_page_times(TABLE, state, NOW) == []

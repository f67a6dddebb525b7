"""How incidents open, change and close."""

import pytest

from tests.core import builders as build
from tests.core.builders import INDEX_WRITES, NOW, READS, VISIBLE_UNTIL, WRITES, throttled
from tests.core.observe.builders import capped, fixed, minute_start, with_history, with_past_limit
from throttle_guard.core import tuning
from throttle_guard.core.durations import HOUR, MINUTE
from throttle_guard.core.model.change import Cause, Failure, Fault
from throttle_guard.core.model.events import CauseChanged, IncidentOpened, Recovered
from throttle_guard.core.model.usage import ThrottleReason
from throttle_guard.core.observe.incidents import review
from throttle_guard.core.views import TableViews

LIMIT, DEMAND = 500, 2000
TABLE = capped(LIMIT)
INDEXED = build.on_demand({side: {"maximum": LIMIT} for side in (READS, WRITES, INDEX_WRITES)})
FULL_MINUTE = throttled(LIMIT, DEMAND)
BURST = throttled(LIMIT / 5, LIMIT / 2)
BURSTINESS = LIMIT / BURST["consumed"]  # a burst is served at the limit for as long as it lasts
SETTLED_UNTIL = build.usage(TABLE).settled_until


def reviewed(state, minutes=None, table=TABLE, **fields):
    return review(build.snapshot(table, minutes, **fields), state, TableViews(table, state))


def state_with(table=TABLE, **incident):
    return build.state(table, incidents=[build.incident(**incident)])


# Opening


def test_throttling_opens_an_incident_from_its_first_minute_with_the_figures_of_its_worst():
    state = build.state(TABLE)
    lesser = throttled(LIMIT, DEMAND / 2)

    events = reviewed(state, {WRITES: [0, lesser, lesser, FULL_MINUTE, lesser, 0]})

    [incident] = state.incidents
    assert events == [IncidentOpened(incident)]
    assert (incident.side, incident.cause) == (WRITES, Cause.ON_DEMAND_MAXIMUM)
    assert (incident.opened_at, incident.throttled_until) == (minute_start(5), minute_start(1))
    assert (incident.demand_units, incident.throttled_share) == (DEMAND, 1 - LIMIT / DEMAND)
    assert incident.throttles_per_minute == (DEMAND - LIMIT) * MINUTE
    assert f"maximum of {LIMIT}" in incident.evidence
    assert state.eventful_at == NOW


def test_each_throttled_side_has_an_incident_named_for_its_table_index_direction_and_time():
    state = build.state(INDEXED)

    events = reviewed(state, {READS: [FULL_MINUTE], INDEX_WRITES: [FULL_MINUTE]}, INDEXED)

    ids = ["orders/read/20270104T120000", "orders/by-status/write/20270104T120000"]
    assert [event.incident.id for event in events] == ids


def test_a_provisioned_table_gets_an_incident_too():
    table = fixed(LIMIT)

    [event] = reviewed(build.state(table), {WRITES: [FULL_MINUTE]}, table)

    assert event.incident.cause == Cause.PROVISIONED_CAPACITY


@pytest.mark.parametrize(("count", "incidents"), [(tuning.BLIP_MINUTES - 1, 0), (tuning.BLIP_MINUTES, 1)])
def test_slight_throttling_opens_an_incident_only_if_it_keeps_coming(count, incidents):
    state = build.state(TABLE)

    events = reviewed(state, {WRITES: [0, 0, {"consumed": LIMIT, "throttles": 1}] * count})

    assert len(events) == len(state.incidents) == incidents


@pytest.mark.parametrize(("count", "causes"), [(2, []), (3, [Cause.HOT_KEY])])
def test_a_hot_key_is_named_from_its_third_minute(count, causes):
    events = reviewed(build.state(TABLE), {WRITES: [throttled(LIMIT, DEMAND, ThrottleReason.KEY_RANGE)] * count})

    assert [event.incident.cause for event in events] == causes


def test_an_alarm_opens_an_incident_of_unknown_cause_when_the_metrics_cannot_be_read():
    state, failure = build.state(TABLE), Failure(Fault.DENIED, "GetMetricData is denied")

    events = reviewed(state, usage=None, usage_failure=failure, alarmed=frozenset({WRITES}))

    [incident] = state.incidents
    assert events == [IncidentOpened(incident)]
    assert (incident.side, incident.cause, incident.opened_at) == (WRITES, Cause.UNKNOWN, NOW)
    assert failure.message in incident.evidence


def test_without_metrics_an_open_incident_is_neither_closed_nor_opened_again():
    state = state_with(throttled_until=NOW - HOUR)

    assert reviewed(state, usage=None, alarmed=frozenset({WRITES})) == []
    assert state == state_with(throttled_until=NOW - HOUR)


# While it is throttled


def test_throttling_that_goes_on_refreshes_the_incident_and_is_no_news():
    state = state_with(demand_units=DEMAND / 2, throttled_until=minute_start(1))

    assert reviewed(state, {WRITES: [FULL_MINUTE]}) == []
    [incident] = state.incidents
    assert (incident.demand_units, incident.throttled_until) == (DEMAND, VISIBLE_UNTIL)
    assert f"{DEMAND:,}" in incident.evidence
    assert state.eventful_at == 0


def test_an_incident_that_a_report_opened_keeps_its_later_time_when_the_metrics_catch_up():
    state = state_with(throttled_until=NOW)

    reviewed(state, {WRITES: [FULL_MINUTE]})

    assert state.incident(WRITES).throttled_until == NOW


def test_a_new_cause_is_news():
    state = state_with(cause=Cause.COLD_PARTITIONS)

    events = reviewed(state, {WRITES: [FULL_MINUTE]})

    [incident] = state.incidents
    assert events == [CauseChanged(incident)]
    assert (incident.cause, state.eventful_at) == (Cause.ON_DEMAND_MAXIMUM, NOW)
    assert f"maximum of {LIMIT}" in incident.evidence


@pytest.mark.parametrize(
    ("cause", "minutes", "revised"),
    [
        (Cause.COLD_PARTITIONS, [FULL_MINUTE], Cause.COLD_PARTITIONS),
        (Cause.UNKNOWN, [FULL_MINUTE], Cause.PROVISIONED_CAPACITY),
        (Cause.PROVISIONED_CAPACITY, [BURST] * (tuning.BURST_PROOF_MINUTES - 1), Cause.PROVISIONED_CAPACITY),
        (Cause.PROVISIONED_CAPACITY, [BURST] * tuning.BURST_PROOF_MINUTES, Cause.MICRO_BURST),
    ],
)
def test_minutes_under_an_old_limit_revise_only_an_unknown_cause_or_prove_bursts(cause, minutes, revised):
    table = fixed(2 * DEMAND)
    state = with_past_limit(state_with(table, cause=cause), LIMIT, until=NOW)

    reviewed(state, {WRITES: minutes}, table)

    assert state.incident(WRITES).cause == revised
    assert (state.incident(WRITES).evidence == build.incident().evidence) == (revised == cause)


@pytest.mark.parametrize(
    ("count", "restored_at", "burstiness"),
    [
        (tuning.BURST_PROOF_MINUTES, 0, BURSTINESS),
        (tuning.BURST_PROOF_MINUTES - 1, 0, 1),
        (1, minute_start(1) - tuning.RELAPSE_SECONDS + 1, BURSTINESS),
        (1, minute_start(1) - tuning.RELAPSE_SECONDS, 1),
    ],
)
def test_bursts_are_remembered_after_several_minutes_or_one_that_follows_a_restore(count, restored_at, burstiness):
    state = with_history(build.state(TABLE), restored_at=restored_at)

    reviewed(state, {WRITES: [BURST] * count})

    assert state.history(WRITES).burstiness == pytest.approx(burstiness)


@pytest.mark.parametrize(
    ("minute", "limit_changed_at", "burstiness"),
    [(FULL_MINUTE, NOW - HOUR, 1), (FULL_MINUTE, NOW, BURSTINESS), (BURST, NOW - HOUR, BURSTINESS)],
)
def test_bursts_are_forgotten_only_after_a_full_minute_under_the_present_limit(minute, limit_changed_at, burstiness):
    state = with_past_limit(with_history(state_with(), burstiness=BURSTINESS), LIMIT / 2, until=limit_changed_at)

    reviewed(state, {WRITES: [minute]})

    assert state.history(WRITES).burstiness == burstiness


# Closing


def quiet_for(seconds, side=WRITES, **fields):
    return build.incident(side, throttled_until=SETTLED_UNTIL - seconds, **fields)


@pytest.mark.parametrize(
    ("surge_gap_seconds", "closes_after"),
    [
        (0, tuning.CLOSE_SECONDS),
        (HOUR, tuning.OVERDUE_FACTOR * HOUR),
        (tuning.LONGEST_JOINED_GAP_SECONDS, tuning.OVERDUE_FACTOR * tuning.LONGEST_JOINED_GAP_SECONDS),
        (tuning.LONGEST_JOINED_GAP_SECONDS + 1, tuning.CLOSE_SECONDS),
    ],
)
def test_a_quiet_incident_closes_but_a_frequent_job_keeps_one_until_it_is_overdue(surge_gap_seconds, closes_after):
    incident = quiet_for(closes_after - 1)
    state = with_history(build.state(TABLE, incidents=[incident]), surges=build.surges(gap=surge_gap_seconds))

    assert reviewed(state) == []
    assert state.incident(WRITES).throttles_per_minute == 0

    assert reviewed(state, usage=build.usage(TABLE, visible_until=VISIBLE_UNTIL + 1)) == [Recovered(incident)]
    assert state.incidents == []


@pytest.mark.parametrize(("seconds", "is_told"), [(tuning.PROOF_SECONDS - 1, False), (tuning.PROOF_SECONDS, True)])
def test_relief_by_a_change_is_told_well_before_the_incident_closes(seconds, is_told):
    incident = quiet_for(seconds, acted_at=NOW - 10 * MINUTE)
    state = build.state(TABLE, incidents=[incident])

    assert reviewed(state) == ([Recovered(incident)] if is_told else [])
    assert state.incidents == [incident]


def test_one_visit_can_tell_of_new_throttling_and_of_another_sides_recovery():
    reads = quiet_for(HOUR, READS)
    state = build.state(TABLE, incidents=[reads])

    assert reviewed(state, {WRITES: [FULL_MINUTE]}) == [IncidentOpened(state.incident(WRITES)), Recovered(reads)]


def test_a_recovery_is_told_once():
    state = build.state(TABLE, incidents=[quiet_for(tuning.PROOF_SECONDS, acted_at=NOW - 10 * MINUTE)])
    reviewed(state)

    assert reviewed(state, usage=build.usage(TABLE, visible_until=VISIBLE_UNTIL + tuning.CLOSE_SECONDS)) == []
    assert state.incidents == []


def test_throttling_that_came_and_went_between_visits_keeps_the_incident_open():
    state = build.state(TABLE, incidents=[quiet_for(HOUR)])

    assert reviewed(state, {WRITES: [FULL_MINUTE] * 3 + [0] * tuning.PATTERN_MINUTES}) == []
    assert state.incident(WRITES).throttled_until == minute_start(tuning.PATTERN_MINUTES)


@pytest.mark.parametrize(("other_side", "is_open"), [(INDEX_WRITES, True), (READS, False)])
def test_writes_have_not_recovered_while_an_index_is_full_but_do_not_wait_for_reads(other_side, is_open):
    state = build.state(INDEXED, incidents=[quiet_for(HOUR), build.incident(other_side)])

    reviewed(state, {other_side: [FULL_MINUTE]}, INDEXED)

    assert (state.incident(WRITES) is not None) == is_open


def test_writes_that_fail_only_because_of_an_index_have_not_recovered_either():
    state = build.state(INDEXED, incidents=[quiet_for(HOUR)])
    slight = {"throttles": 1}

    assert reviewed(state, {WRITES: [slight], INDEX_WRITES: [slight]}, INDEXED) == []
    assert state.incident(WRITES).throttles_per_minute == 0


@pytest.mark.parametrize(
    ("lowered_at", "minutes", "is_left_alone"),
    [
        (NOW - tuning.CLOSE_SECONDS, [], True),
        (NOW - tuning.CLOSE_SECONDS - 1, [], False),
        (NOW - HOUR, [FULL_MINUTE], True),
    ],
)
def test_a_side_that_a_person_lowered_is_left_alone_until_its_incident_is_over(lowered_at, minutes, is_left_alone):
    state = with_history(build.state(TABLE), lowered_by_person_at=lowered_at)

    reviewed(state, {WRITES: minutes})

    assert state.history(WRITES).lowered_by_person_at == (lowered_at if is_left_alone else None)

"""What each side has to serve, from throttles, client reports, forecasts and known peaks."""

import pytest

from tests.core import builders as build
from tests.core.analysis.builders import (
    WRITE_MAXIMUM,
    capped,
    config_with,
    fixed,
    peak_at,
    scaled,
    with_history,
    with_past_limit,
)
from tests.core.builders import INDEX_WRITES, NOW, READS, VISIBLE_UNTIL, WRITES
from throttle_guard.core import remedies, tuning
from throttle_guard.core.config import FULL, REVERSIBLE, RemedyName
from throttle_guard.core.durations import MINUTE
from throttle_guard.core.floors.demand import demands
from throttle_guard.core.model.change import Cause, Demand, Motive
from throttle_guard.core.model.table import PARTITION_UNITS, SettingKind
from throttle_guard.core.model.usage import MOST_ATTEMPTS, ClientReport, ThrottleReason
from throttle_guard.core.views import TableViews

LIMIT, DEMAND, EXCESS = 500, 2000, 300
PARTITION = PARTITION_UNITS[WRITES.direction]
TABLE = capped(LIMIT)
INDEXED = build.on_demand({WRITES: {"maximum": LIMIT}, INDEX_WRITES: {}})


def found(table=TABLE, state=None, minutes=None, **fields):
    state = state or build.state(table)
    snapshot = build.snapshot(table, minutes, **{"profile": REVERSIBLE} | fields)
    return demands(snapshot, state, TableViews(table, state))


def state_with(*incidents, table=TABLE, **fields):
    return build.state(table, incidents=list(incidents), **fields)


def report(requests_per_second=EXCESS, **fields):
    defaults = {"sender": "a", "side": WRITES, "reason": ThrottleReason.MAXIMUM, "start": NOW - 10, "received_at": NOW}
    return ClientReport(requests_per_second=requests_per_second, **defaults | {"units_per_request": 1} | fields)


def reported_units(*reports, **arguments):
    return [demand.units for demand in found(reports=reports, **arguments)]


# Throttles


def test_throttled_sides_ask_for_the_remedies_of_their_causes_with_the_most_throttled_first():
    state = state_with(build.incident(READS, Cause.HOT_KEY, DEMAND), build.incident(WRITES, demand_units=2 * DEMAND))

    assert found(state=state) == [
        Demand(WRITES, 2 * DEMAND, Motive.THROTTLE, {RemedyName.RAISE_MAXIMUM}, "", Cause.ON_DEMAND_MAXIMUM, 1 / 2),
        Demand(READS, DEMAND, Motive.THROTTLE, {RemedyName.FIND_HOT_KEYS}, "", Cause.HOT_KEY, 1 / 2),
    ]


def test_an_incident_that_was_stored_with_no_least_demand_proves_what_retries_cannot_explain():
    [demand] = found(state=state_with(build.incident(least_demand_units=0)))

    assert demand.proven_share == 1 / MOST_ATTEMPTS


@pytest.mark.parametrize(("acted_at", "units"), [(NOW - MINUTE, 50), (None, DEMAND)])
def test_once_the_guard_has_acted_a_served_minute_replaces_the_estimate(acted_at, units):
    incident = build.incident(demand_units=DEMAND, throttled_until=VISIBLE_UNTIL - MINUTE, acted_at=acted_at)

    [demand] = found(state=state_with(incident), minutes={WRITES: [build.throttled(LIMIT, DEMAND), 50]})

    assert demand.units == units


@pytest.mark.parametrize(("share", "excess"), [(0.5, EXCESS / 2), (0, EXCESS)])
def test_a_report_of_a_full_index_is_sized_by_its_share_unless_it_had_none(share, excess):
    table = build.on_demand({INDEX_WRITES: {"maximum": LIMIT}})
    state = with_history(build.state(table), INDEX_WRITES, share=share)

    assert reported_units(report(side=INDEX_WRITES), table=table, state=state)[0] == LIMIT + excess


def test_an_incident_that_has_gone_quiet_asks_for_nothing():
    assert found(state=state_with(build.incident(throttles_per_minute=0))) == []


def test_an_incidents_old_figures_are_not_acted_on_while_the_metrics_cannot_be_read():
    assert found(state=state_with(build.incident()), usage=None) == []


COVERING = {"at": VISIBLE_UNTIL - tuning.EFFECT_SECONDS, "motive": Motive.CLIENT_REPORT}


@pytest.mark.parametrize(
    ("override", "is_covered"),
    [
        (build.override(WRITE_MAXIMUM, 5, LIMIT, **COVERING), True),
        (build.override(WRITE_MAXIMUM, 5, LIMIT, **COVERING | {"at": COVERING["at"] - 1}), False),
        (build.override(WRITE_MAXIMUM, 5, LIMIT, **COVERING | {"motive": Motive.THROTTLE}), False),
        (build.override(WRITE_MAXIMUM, LIMIT, LIMIT, **COVERING), False),
        (build.override(READS.setting(SettingKind.ON_DEMAND_MAX), 5, LIMIT, **COVERING), False),
    ],
)
def test_throttling_that_a_raise_on_a_client_report_has_ended_is_not_raised_for_again(override, is_covered):
    assert (found(state=state_with(build.incident(), overrides=[override])) == []) == is_covered


# Client reports


def test_reports_ask_for_the_limit_and_all_that_their_senders_had_throttled():
    [demand] = found(reports=(report(EXCESS), report(EXCESS, sender="b", units_per_request=2)))

    assert (demand.side, demand.units) == (WRITES, LIMIT + EXCESS + 2 * EXCESS)
    assert (demand.motive, demand.cause) == (Motive.CLIENT_REPORT, Cause.ON_DEMAND_MAXIMUM)
    assert demand.remedies == {RemedyName.RAISE_MAXIMUM}
    assert f"{3 * EXCESS} units a second throttled in 2 process" in demand.reason


def test_only_a_senders_latest_report_counts():
    assert reported_units(report(EXCESS, start=NOW - 10), report(9 * EXCESS, start=NOW - 20)) == [LIMIT + EXCESS]


def test_a_report_cannot_ask_for_a_switch():
    [demand] = found(scaled(LIMIT), reports=(report(reason=ThrottleReason.PROVISIONED),))

    assert demand.cause == Cause.AUTO_SCALING_LAG
    assert demand.remedies == {RemedyName.RAISE_CAPACITY}


def test_reports_from_before_a_raise_are_added_to_the_limit_of_their_time():
    table = capped(DEMAND)
    state = with_past_limit(build.state(table), LIMIT, until=NOW - 15)
    reports = report(start=NOW - 20), report(start=NOW - 10, sender="b")

    assert reported_units(*reports, table=table, state=state) == [LIMIT + 2 * EXCESS]


@pytest.mark.parametrize(("maximum", "least_units"), [(LIMIT, tuning.REPORT_SHARE * LIMIT), (5, 1)])
def test_a_small_excess_waits_for_the_metrics(maximum, least_units):
    assert reported_units(report(least_units), table=capped(maximum)) == [maximum + least_units]
    assert reported_units(report(0.99 * least_units), table=capped(maximum)) == []


def test_a_request_is_taken_to_be_as_large_as_those_of_the_latest_minute_with_traffic():
    minutes = [{"consumed": 1, "units_per_request": 9}, {"consumed": 1, "units_per_request": 4}, 0]

    assert reported_units(report(), minutes={WRITES: minutes}) == [LIMIT + 4 * EXCESS]


@pytest.mark.parametrize(
    "metrics",
    [{"usage": None}, {"minutes": {WRITES: [{"consumed": 1, "units_per_request": 9}, *[0] * tuning.PATTERN_MINUTES]}}],
    ids=["unreadable", "idle"],
)
def test_without_recent_traffic_in_the_metrics_the_reported_size_stands(metrics):
    assert reported_units(report(units_per_request=0.5), **metrics) == [LIMIT + 0.5 * EXCESS]


@pytest.mark.parametrize(
    ("table", "reason"),
    [
        (TABLE, ThrottleReason.KEY_RANGE),
        (fixed(LIMIT), ThrottleReason.MAXIMUM),
        (capped(None, quota=LIMIT), ThrottleReason.QUOTA),
        (capped(None, quota=LIMIT), ThrottleReason.MAXIMUM),
    ],
)
def test_a_report_of_a_limit_that_cannot_be_raised_asks_for_nothing(table, reason):
    assert reported_units(report(reason=reason), table=table) == []


@pytest.mark.parametrize(("maximum", "expected"), [(PARTITION, [PARTITION + EXCESS]), (PARTITION + 1, [])])
def test_unprocessed_batch_items_alone_count_only_where_a_hot_key_cannot_be_the_cause(maximum, expected):
    assert reported_units(report(reason=None), table=capped(maximum)) == expected


def test_unprocessed_batch_items_count_once_another_report_names_the_limit():
    assert reported_units(report(reason=None), report(), table=capped(DEMAND)) == [DEMAND + 2 * EXCESS]


# Indexes


def test_an_index_is_asked_to_serve_its_share_of_the_writes_that_a_raise_will_let_through():
    state = state_with(build.incident(demand_units=DEMAND), table=INDEXED)

    _, index = found(INDEXED, state, {WRITES: [LIMIT], INDEX_WRITES: [LIMIT / 2]})

    assert (index.side, index.units, index.motive, index.cause) == (INDEX_WRITES, DEMAND / 2, Motive.THROTTLE, None)
    assert index.remedies == {RemedyName.RAISE_MAXIMUM}
    assert str(INDEX_WRITES) in index.reason


@pytest.mark.parametrize(
    ("cause", "passed_on"),
    [
        (Cause.COLD_PARTITIONS, [{RemedyName.RAISE_CAPACITY, RemedyName.PREWARM}]),
        (Cause.MICRO_BURST, [{RemedyName.RAISE_CAPACITY}]),
        (Cause.HOT_KEY, []),
    ],
)
def test_only_raises_and_prewarms_are_passed_on_from_an_index_to_its_table(cause, passed_on):
    index, *others = found(INDEXED, state_with(build.incident(INDEX_WRITES, cause), table=INDEXED))

    assert index.remedies == remedies.for_cause(cause)
    assert [demand.remedies for demand in others] == passed_on


def test_a_hot_key_among_the_reads_does_not_keep_an_index_from_its_raise():
    state = state_with(build.incident(READS, Cause.HOT_KEY, 2 * DEMAND), build.incident(WRITES), table=INDEXED)

    assert [demand.side for demand in found(INDEXED, state)] == [READS, WRITES, INDEX_WRITES]


# Forecasts and peaks


def test_throttles_come_before_reports_then_forecasts_and_then_peaks():
    config = config_with(peak_at(NOW + MINUTE))

    every = found(
        TABLE, state_with(build.incident()), {WRITES: [LIMIT]}, profile=FULL, reports=(report(),), config=config
    )

    assert [demand.motive for demand in every] == [Motive.THROTTLE, Motive.CLIENT_REPORT, Motive.FORECAST, Motive.PEAK]


def test_a_forecast_buys_nothing_for_a_side_that_no_raise_can_help():
    state = state_with(build.incident(cause=Cause.HOT_KEY))

    assert [demand.motive for demand in found(TABLE, state, {WRITES: [LIMIT]}, profile=FULL)] == [Motive.THROTTLE]


def test_provisioned_capacity_is_forecast_too():
    [demand] = found(fixed(LIMIT), minutes={WRITES: [DEMAND]}, profile=FULL)

    assert (demand.units, demand.motive, demand.remedies) == (DEMAND, Motive.FORECAST, {RemedyName.RAISE_CAPACITY})


def test_a_forecast_is_measured_against_the_guards_raise():
    table = capped(DEMAND)
    state = build.state(table, overrides=[build.override(WRITE_MAXIMUM, LIMIT, DEMAND)])

    assert found(table, state, {WRITES: [LIMIT]}, profile=FULL) == []


# Routines


def expecting(table, side=WRITES, due_at=NOW + MINUTE, **fields):
    state = build.state(table)
    state.history(side).routines = [build.routine(due_at, **fields)]
    return state


@pytest.mark.parametrize(
    ("due_in_seconds", "is_wanted"),
    [
        (tuning.ROUTINE_LEAD_SECONDS + 1, False),
        (tuning.ROUTINE_LEAD_SECONDS, True),
        (1 - 5 * MINUTE, True),
        (-5 * MINUTE, False),
    ],
)
def test_a_routine_is_a_demand_from_just_before_a_run_until_its_end(due_in_seconds, is_wanted):
    assert bool(found(fixed(LIMIT), expecting(fixed(LIMIT), due_at=NOW + due_in_seconds), profile=FULL)) == is_wanted


def test_a_routine_asks_only_for_raises_and_says_how_much_of_its_height_is_proven():
    [demand] = found(fixed(LIMIT), expecting(fixed(LIMIT), least_units=250), profile=FULL)

    assert (demand.units, demand.motive, demand.proven_share) == (1000, Motive.PEAK, 250 / 1000)
    assert demand.remedies == {RemedyName.RAISE_CAPACITY, RemedyName.RAISE_MAXIMUM}
    assert "every 2 hours" in demand.reason


@pytest.mark.parametrize(
    ("side", "share", "expected"),
    [
        (WRITES, 0.1, {WRITES: 1000, INDEX_WRITES: 0.1 * 1000}),
        (INDEX_WRITES, 0.1, {WRITES: 1000 / 0.1, INDEX_WRITES: 1000}),
        (WRITES, 0, {WRITES: 1000, INDEX_WRITES: 0}),
        (INDEX_WRITES, 0, {WRITES: 1000, INDEX_WRITES: 1000}),
    ],
)
def test_on_an_idle_table_a_run_is_spread_over_the_writes_by_their_measured_shares(side, share, expected):
    table = build.provisioned({INDEX_WRITES: {}})
    state = expecting(table, side)
    state.history(INDEX_WRITES).share = share

    assert {demand.side: demand.units for demand in found(table, state, profile=FULL)} == expected

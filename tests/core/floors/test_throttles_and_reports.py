"""Floors from throttles and from client reports of them, and how they spread over the writes."""

import pytest

from tests.core import builders as build
from tests.core.builders import INDEX_WRITES, NOW, READS, VISIBLE_UNTIL, WRITES
from tests.core.observe.builders import (
    WRITE_MAXIMUM,
    capped,
    config_with,
    fixed,
    peak_at,
    scaled,
    with_history,
    with_past_limit,
)
from throttle_guard.core import remedies, tuning
from throttle_guard.core.config import FULL, REVERSIBLE, RemedyName
from throttle_guard.core.durations import MINUTE
from throttle_guard.core.floors import sources
from throttle_guard.core.model.change import Cause, Motive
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
    return sources.floors(snapshot, state, TableViews(table, state))


def state_with(*incidents, table=TABLE, **fields):
    return build.state(table, incidents=list(incidents), **fields)


def report(requests_per_second=EXCESS, **fields):
    defaults = {"sender": "a", "side": WRITES, "reason": ThrottleReason.MAXIMUM, "start": NOW - 10, "received_at": NOW}
    return ClientReport(requests_per_second=requests_per_second, **defaults | {"units_per_request": 1} | fields)


def reported_units(*reports, **arguments):
    return [floor.demand_units for floor in found(reports=reports, **arguments)]


# Throttles


def test_throttled_sides_ask_for_the_remedies_of_their_causes_with_the_most_throttled_first():
    state = state_with(build.incident(READS, Cause.HOT_KEY, DEMAND), build.incident(WRITES, demand_units=2 * DEMAND))

    assert [(each.side, each.demand_units, each.proven_units, each.remedies) for each in found(state=state)] == [
        (WRITES, 2 * DEMAND, DEMAND, {RemedyName.RAISE_MAXIMUM}),
        (READS, DEMAND, DEMAND / 2, {RemedyName.FIND_HOT_KEYS}),
    ]


@pytest.mark.parametrize(("table", "headroom"), [(TABLE, 2), (fixed(LIMIT), 1.5)])
def test_a_throttled_side_needs_headroom_for_only_as_long_as_it_is_throttled(table, headroom):
    [floor] = found(table, state_with(build.incident(demand_units=DEMAND), table=table))

    assert (floor.units, floor.start, floor.end) == (headroom * DEMAND, NOW, NOW)


def test_an_incident_that_was_stored_with_no_least_demand_proves_what_retries_cannot_explain():
    [floor] = found(state=state_with(build.incident(least_demand_units=0)))

    assert floor.proven_units == floor.demand_units / MOST_ATTEMPTS


@pytest.mark.parametrize(("acted_at", "units"), [(NOW - MINUTE, 50), (None, DEMAND)])
def test_once_the_guard_has_acted_a_served_minute_replaces_the_estimate(acted_at, units):
    incident = build.incident(demand_units=DEMAND, throttled_until=VISIBLE_UNTIL - MINUTE, acted_at=acted_at)

    [floor] = found(state=state_with(incident), minutes={WRITES: [build.throttled(LIMIT, DEMAND), 50]})

    assert floor.demand_units == units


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
    [floor] = found(reports=(report(EXCESS), report(EXCESS, sender="b", units_per_request=2)))

    assert (floor.side, floor.demand_units) == (WRITES, LIMIT + EXCESS + 2 * EXCESS)
    assert (floor.motive, floor.cause) == (Motive.CLIENT_REPORT, Cause.ON_DEMAND_MAXIMUM)
    assert floor.remedies == {RemedyName.RAISE_MAXIMUM}
    assert f"{3 * EXCESS} units a second throttled in 2 process" in floor.reason


def test_only_a_senders_latest_report_counts():
    assert reported_units(report(EXCESS, start=NOW - 10), report(9 * EXCESS, start=NOW - 20)) == [LIMIT + EXCESS]


def test_a_report_cannot_ask_for_a_switch():
    [floor] = found(scaled(LIMIT), reports=(report(reason=ThrottleReason.PROVISIONED),))

    assert floor.cause == Cause.AUTO_SCALING_LAG
    assert floor.remedies == {RemedyName.RAISE_CAPACITY}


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

    assert (index.side, index.demand_units, index.motive, index.cause) == (
        INDEX_WRITES,
        DEMAND / 2,
        Motive.THROTTLE,
        None,
    )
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
    assert [floor.remedies for floor in others] == passed_on


def test_a_hot_key_among_the_reads_does_not_keep_an_index_from_its_raise():
    state = state_with(build.incident(READS, Cause.HOT_KEY, 2 * DEMAND), build.incident(WRITES), table=INDEXED)

    assert [floor.side for floor in found(INDEXED, state)] == [READS, WRITES, INDEX_WRITES]


# Beside the other sources


def test_throttles_come_before_reports_then_forecasts_and_then_peaks():
    fields = {"profile": FULL, "reports": (report(),), "config": config_with(peak_at(NOW + MINUTE))}

    motives = [floor.motive for floor in found(TABLE, state_with(build.incident()), {WRITES: [LIMIT]}, **fields)]

    assert list(dict.fromkeys(motives)) == [Motive.THROTTLE, Motive.CLIENT_REPORT, Motive.FORECAST, Motive.PEAK]


def test_a_forecast_buys_nothing_for_a_side_that_no_raise_can_help():
    floors = found(TABLE, state_with(build.incident(cause=Cause.HOT_KEY)), {WRITES: [LIMIT]}, profile=FULL)

    assert [(each.motive, each.only_holds) for each in floors] == [(Motive.THROTTLE, False), (Motive.FORECAST, True)]

"""Many tables, long incidents and long histories."""

from itertools import pairwise

from tests.scenarios import capped, changes, ledger_of, messages, on_demand, provisioned, simulation, surge
from throttle_guard.names import FUNCTION_TIMEOUT_SECONDS
from throttle_guard_sim.cloud.account import RefusedError

AMPLE = {"daily_budget_usd": 100_000}


def throttling(name, count, demand):
    return on_demand(name, maximum=100, traffic=surge(20, demand, start=2, end=99)) | {"count": count}


def test_500_of_2500_tables_are_remedied_within_25_minutes_the_worst_first():
    quiet = on_demand("quiet", traffic=[[0, 20]]) | {"count": 2000}
    tables = throttling("mild", 400, 200), throttling("worst", 100, 450), quiet
    played = simulation(*tables, config=AMPLE, aws={"call_seconds": 0.015}).run(2 + 25)

    first = {change.table: change.second for change in reversed(played.changes)}
    assert len(first) == 500
    last_of_the_worst = max(second for name, second in first.items() if "worst" in name)
    assert last_of_the_worst <= min(second for name, second in first.items() if "mild" in name)
    seconds = [change.second for change in played.changes]
    assert min(later - earlier for earlier, later in pairwise(seconds)) > 1.9
    assert len(messages(played)) <= 20
    assert messages(played, event="digest")
    assert max(seconds for _, seconds in played.guard.invocations) < FUNCTION_TIMEOUT_SECONDS
    assert played.guard.failures == []
    ledger_writes = played.calls["dynamodb:PutItem"] + played.calls["dynamodb:UpdateItem"]
    assert ledger_writes / (25 * 60) < 50


def test_more_tables_than_one_query_returns_are_all_diagnosed():
    played = simulation(throttling("tenant", 520, 300), config={"tag_profiles": []}).run(6)

    assert len(played.guard.incidents) == 520


def test_one_failing_table_does_not_hold_up_the_rest():
    def broken(answer, call):
        if call.request.get("TableName") == "tenant-1":
            raise RefusedError("InternalServerError", status=500)
        return answer(call)

    played = simulation(throttling("tenant", 20, 300), config=AMPLE)
    played.region.events.on_event = lambda bus, event: None
    played.region.wire.interceptors.append(broken)

    assert len({change.table for change in played.run(7).changes}) == 19


def calls_in(played, start, end):
    before = played.run(start).calls.total()
    return played.run(end).calls.total() - before


def test_a_quiet_minute_costs_the_same_few_calls_whatever_the_tables_and_their_history():
    empty = simulation(on_demand())
    large = simulation(capped(), on_demand("quiet", traffic=[[0, 20]]) | {"count": 300})

    assert calls_in(empty, 121, 126) == calls_in(large, 121, 126) == 5 * 5
    assert ledger_of(large).history("orders")


def test_a_table_that_has_throttled_for_long_is_visited_rarely():
    played = simulation(capped(profile=None, end=9999), minutes=9999).run(26 * 60)
    visits = played.calls["dynamodb:DescribeTable"]

    assert played.run(30 * 60).calls["dynamodb:DescribeTable"] - visits <= 4
    assert changes(played) == []


def test_at_most_15_calls_lie_between_a_signal_and_its_change():
    scaled = {"capacity": 100, "warm": 2000, "auto_scaling": {"min": 100, "max": 4000}}
    first, second = (
        provisioned(name, None, **scaled, traffic=surge(50, 900, start, 30))
        for name, start in (("first", 5), ("second", 12))
    )
    played = simulation(first, second, config={"default_profile": "reversible"}, aws={"timer_offset_seconds": 30})
    calls = []

    def note(answer, call):
        calls.append(call.operation)
        return answer(call)

    played.run(14.9).region.wire.interceptors.append(note)
    played.run(15.1)

    calls.remove("DescribeGlobalTable")  # a warm function asks this once about each table, at its first visit
    assert "DescribeGlobalTable" not in calls
    assert calls.index("RegisterScalableTarget") + 1 <= 15, calls

"""An auto scaling target's `scheduled` actions: listed, run, failing, and counted as the owner's."""

from datetime import UTC, datetime

import pytest

from tests.scenarios import lane

NAMESPACE = {"ServiceNamespace": "dynamodb"}
TARGET = NAMESPACE | {"ResourceId": "table/orders", "ScalableDimension": "dynamodb:table:WriteCapacityUnits"}


@pytest.fixture
def scheduled(orders):
    """100 write units, between 100 and 900. There is no policy, so only the bounds move the capacity."""

    def build(actions, more="", controller="none"):
        auto_scaling = f"{{ min = 100, max = 900, policy = false, scheduled = [{actions}] }}"
        return orders("provisioned", f"write = {{ auto_scaling = {auto_scaling} }}\n{more}", controller)

    return build


def client(simulation):
    return simulation.region.wire.session().client("application-autoscaling")


def bounds(simulation):
    [target] = client(simulation).describe_scalable_targets(**NAMESPACE)["ScalableTargets"]
    return target["MinCapacity"], target["MaxCapacity"]


def activities(simulation):
    """Oldest first."""
    return client(simulation).describe_scaling_activities(**TARGET)["ScalingActivities"][::-1]


def drift(simulation):
    return [(change.setting, change.old, change.new) for change in simulation.owner.drift()]


def test_each_is_listed_with_its_time_and_only_the_bounds_that_it_sets(scheduled):
    simulation = scheduled("{ minute = 5, min = 300 }, { minute = 90.5, min = 10, max = 50 }")
    listed = client(simulation).describe_scheduled_actions(**TARGET)["ScheduledActions"]
    assert [(each["ScheduledActionName"], each["Schedule"], each["ScalableTargetAction"]) for each in listed] == [
        ("schedule-1", "at(2027-01-04T00:05:00)", {"MinCapacity": 300}),
        ("schedule-2", "at(2027-01-04T01:30:30)", {"MinCapacity": 10, "MaxCapacity": 50}),
    ]


@pytest.mark.parametrize(
    ("asked", "names"),
    [
        ({}, ["schedule-1", "schedule-2"]),
        ({"ResourceId": "table/orders/index/by-day"}, []),
        ({"ResourceId": "table/orders", "ScalableDimension": "dynamodb:table:ReadCapacityUnits"}, []),
        ({"ScheduledActionNames": ["schedule-2"]}, ["schedule-2"]),
    ],
)
def test_the_list_has_only_what_is_asked_for(scheduled, asked, names):
    auto_scaling = client(scheduled("{ minute = 5, min = 300 }, { minute = 9, min = 100 }"))
    listed = auto_scaling.describe_scheduled_actions(**NAMESPACE, **asked)["ScheduledActions"]
    assert [each["ScheduledActionName"] for each in listed] == names


def test_it_sets_its_bounds_at_its_minute_and_capacity_moves_inside_them(scheduled):
    simulation = scheduled("{ minute = 5, min = 300 }, { minute = 9, min = 10, max = 50 }")
    assert [bounds(simulation.run(minute)) for minute in (4.9, 5, 10)] == [(100, 900), (300, 900), (10, 50)]
    assert lane(simulation).capacities[1:] == [(5 * 60 + 30, 300), (9 * 60 + 30, 50)]  # an update takes 30 seconds


def test_its_activity_names_it(scheduled):
    first = activities(scheduled("{ minute = 5, min = 300 }").run(6))[0]
    assert (first["Description"], first["StatusCode"]) == ("Setting min capacity to 300", "Successful")
    assert first["Cause"] == "scheduled action name schedule-1 was triggered"
    assert first["StartTime"] == datetime(2027, 1, 4, 0, 5, tzinfo=UTC)


def test_its_values_are_the_owners_from_then_on(scheduled):
    simulation = scheduled("{ minute = 5, min = 300 }").run(6)
    assert [(change.setting, change.by) for change in simulation.account.changes] == [("write.min", "owner")]
    assert drift(simulation) == []
    client(simulation).register_scalable_target(**TARGET, MinCapacity=100)
    assert drift(simulation) == [("write.min", 300, 100)]


def test_it_fails_for_good_if_its_maximum_is_under_a_raised_minimum(scheduled):
    simulation = scheduled("{ minute = 5, max = 200 }")
    client(simulation).register_scalable_target(**TARGET, MinCapacity=500)
    failed = activities(simulation.run(6))[-1]
    reason = "Maximum capacity cannot be less than minimum capacity"
    assert (failed["StatusCode"], failed["StatusMessage"]) == ("Failed", reason)
    assert simulation.result()["refused"] == [
        {"minute": 5, "table": "orders", "index": None, "setting": "write.max", "to": 200, "reason": reason}
    ]
    client(simulation).register_scalable_target(**TARGET, MinCapacity=100)
    assert bounds(simulation.run(60)) == (100, 900)
    assert drift(simulation) == []


def test_it_fails_on_a_table_that_has_become_on_demand(scheduled):
    switch = '[[changes]]\nminute = 1\ntable = "orders"\nsetting = "mode"\nto = "on-demand"'
    simulation = scheduled("{ minute = 5, min = 300 }", switch).run(6)
    assert [each["reason"] for each in simulation.result()["refused"]] == [
        "PAY_PER_REQUEST table mode is not scalable."
    ]
    assert bounds(simulation) == (100, 900)


def test_it_goes_with_its_target(scheduled):
    simulation = scheduled("{ minute = 5, min = 300 }")
    client(simulation).deregister_scalable_target(**TARGET)
    client(simulation).register_scalable_target(**TARGET, MinCapacity=100, MaxCapacity=900)
    assert client(simulation).describe_scheduled_actions(**NAMESPACE)["ScheduledActions"] == []
    assert bounds(simulation.run(10)) == (100, 900)


def test_a_rival_has_no_target_and_so_no_schedule(scheduled):
    simulation = scheduled("{ minute = 5, min = 300 }", controller="stepwise").run(10)
    assert lane(simulation).capacity == 100

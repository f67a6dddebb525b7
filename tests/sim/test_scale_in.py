"""The scenario keys `scale_in` and `policy`: what auto scaling then does, and what its API says."""

import pytest
from pydantic import ValidationError

NAMESPACE = {"ServiceNamespace": "dynamodb"}
TARGET = NAMESPACE | {"ResourceId": "table/orders", "ScalableDimension": "dynamodb:table:WriteCapacityUnits"}


@pytest.fixture
def scaled(orders):
    """100 write units, with a target of 50%. A minute is visible 120 s after it ends, and a change takes 30."""

    def build(key, rate=0):
        auto_scaling = f"{{ min = 10, max = 900, target = 50, {key} }}"
        write = f"{{ capacity = 100, auto_scaling = {auto_scaling}, traffic = [[0, {rate}]] }}"
        return orders("provisioned", f"write = {write}")

    return build


def capacities(simulation):
    return simulation.account.resource("orders", None).lanes["write"].capacities[1:]


def client(simulation):
    return simulation.region.wire.session().client("application-autoscaling")


def test_with_scale_in_15_quiet_minutes_lower_the_capacity(scaled):
    assert capacities(scaled("scale_in = true", rate=20).run(60)) == [(15 * 60 + 120 + 30, 20 / 0.5)]


@pytest.mark.parametrize("key", ["scale_in = false", 'scale_in = "suspended"'])
def test_without_scale_in_capacity_rises_and_never_falls(scaled, key):
    assert capacities(scaled(key, rate=80).run(60)) == [(2 * 60 + 120 + 30, 80 / 0.5)]
    assert capacities(scaled(key, rate=20).run(60)) == []


@pytest.mark.parametrize("rate", [20, 80])
def test_without_a_policy_the_load_moves_nothing(scaled, rate):
    assert capacities(scaled("policy = false", rate).run(60)) == []


@pytest.mark.parametrize("key", ["policy = false", "scale_in = false", 'scale_in = "suspended"'])
@pytest.mark.parametrize(("bound", "units"), [("MinCapacity", 500), ("MaxCapacity", 60)])
def test_capacity_still_moves_inside_new_bounds(scaled, key, bound, units):
    simulation = scaled(key)
    client(simulation).register_scalable_target(**TARGET, **{bound: units})
    assert capacities(simulation.run(60)) == [(30, units)]


@pytest.mark.parametrize(
    ("key", "is_suspended", "disabled_by_policy"),
    [
        ("scale_in = true", False, [False]),
        ("scale_in = false", False, [True]),
        ('scale_in = "suspended"', True, [False]),
        ('scale_in = "Suspended"', True, [False]),
        ("policy = false", False, []),
    ],
)
def test_the_api_shows_it_on_the_target_or_on_the_policy(scaled, key, is_suspended, disabled_by_policy):
    auto_scaling = client(scaled(key))
    [target] = auto_scaling.describe_scalable_targets(**NAMESPACE)["ScalableTargets"]
    policies = auto_scaling.describe_scaling_policies(**NAMESPACE)["ScalingPolicies"]
    assert target["SuspendedState"] == {"DynamicScalingOutSuspended": False, "DynamicScalingInSuspended": is_suspended}
    configurations = [policy["TargetTrackingScalingPolicyConfiguration"] for policy in policies]
    assert [each["DisableScaleIn"] for each in configurations] == disabled_by_policy


def test_another_word_for_scale_in_is_refused(scaled):
    with pytest.raises(ValidationError, match="scale_in"):
        scaled('scale_in = "never"')

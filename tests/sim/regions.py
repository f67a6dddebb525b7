"""A global table `orders` with no guard, and calls to it from the first Region."""

from tests import scenarios
from throttle_guard_sim.simulation import Controller

HOME, PEER, THIRD = "us-east-1", "eu-west-1", "ap-south-1"
SCALED = {"auto_scaling": {"min": 100, "max": 1000}}


def replicated(mode="on-demand", *, peer=None, table=None, controller=Controller.NONE, scenario=None, **write):
    """`write` is the first Region's side, `peer` what differs in the second, and `table` the table's other keys."""
    spec = {"name": "orders", "mode": mode, "write": write, "replicas": [PEER]}
    spec |= {"regions": {PEER: peer}} if peer else {}
    return scenarios.simulation(spec | (table or {}), controller=controller, **scenario or {})


def client(simulation, region=HOME, service="dynamodb"):
    return simulation.region.wire.session().client(service, region_name=region)


def described(simulation, region=HOME):
    return client(simulation, region).describe_table(TableName="orders")["Table"]


def update(simulation, region=HOME, **fields):
    client(simulation, region).update_table(TableName="orders", **fields)


def bounds(simulation, region, direction="write"):
    target = simulation.regions[region].scaling.targets["orders", None, direction]
    return target.min, target.max


def set_minimum(simulation, units):
    client(simulation, HOME, "application-autoscaling").register_scalable_target(
        ServiceNamespace="dynamodb",
        ResourceId="table/orders",
        ScalableDimension="dynamodb:table:WriteCapacityUnits",
        MinCapacity=units,
    )


def change(minute, setting, to, **place):
    return {"minute": minute, "table": "orders", "setting": setting, "to": to, **place}

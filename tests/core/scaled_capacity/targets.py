"""A scaling target whose minimum the guard raises from OWNERS_MINIMUM to RAISED, while its capacity is BEFORE."""

from tests.core import builders as build
from tests.core.builders import WRITES
from throttle_guard.core.model.table import SettingKind

OWNERS_MINIMUM, BEFORE, RAISED, SCALING_MAXIMUM = 10, 100, 1000, 5000
TARGET = 0.5
CAPACITY, MINIMUM = WRITES.setting(SettingKind.CAPACITY), WRITES.setting(SettingKind.SCALING_MIN)
SCALES_IN, NEVER_SCALES_IN, NO_POLICY = {}, {"scale_in_disabled": True}, {"has_policy": False}


def scaled(kind, capacity, minimum=OWNERS_MINIMUM, **fields):
    throughput = {"capacity": capacity, "min": minimum, "max": SCALING_MAXIMUM, "target": TARGET}
    return build.provisioned({WRITES: throughput | kind | fields})


def under_load(table, units=0, **fields):
    return build.snapshot(table, {WRITES: [units]}, **fields)


def minimum_at(units, **fields):
    return build.override(MINIMUM, OWNERS_MINIMUM, units, **fields)


def capacity_at(units, **fields):
    return build.override(CAPACITY, BEFORE, units, **fields)


def state_of(table, *overrides, **fields):
    return build.state(table, overrides=list(overrides), **fields)


def capacity_values(state):
    """The capacity that the side has, and the one to go back to."""
    override = state.override(CAPACITY)
    return override.value, override.owners_value

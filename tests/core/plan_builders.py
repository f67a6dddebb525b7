"""Plain data for the tests of prices, remedies and restores: tables that the guard has raised or switched."""

from dataclasses import replace

from tests.core import builders as build
from tests.core.builders import NOW, VISIBLE_UNTIL
from throttle_guard.core import settings
from throttle_guard.core.config import FULL, Config, Prices, RemedyName
from throttle_guard.core.durations import HOUR, MINUTE
from throttle_guard.core.model.change import Demand, Motive, new_values
from throttle_guard.core.model.state import PendingChange
from throttle_guard.core.model.table import MODE, Mode, SettingKind, Throughput
from throttle_guard.core.views import TableViews

# Dollars for one unit a second, for an hour
PRICES = Prices()
PROVISIONED_READ_USD, PROVISIONED_WRITE_USD = PRICES.read_unit_hour, PRICES.write_unit_hour
ON_DEMAND_READ_USD = PRICES.read_per_million * HOUR / 1_000_000
ON_DEMAND_WRITE_USD = PRICES.write_per_million * HOUR / 1_000_000

AMPLE_USD = 1_000_000
QUOTA, TARGET = Throughput().quota, Throughput().target
SETTLED_UNTIL = VISIBLE_UNTIL - MINUTE
RAISED_AT = NOW - 10 * MINUTE


def maximum(side):
    return side.setting(SettingKind.ON_DEMAND_MAX)


def capacity(side):
    return side.setting(SettingKind.CAPACITY)


def scaling_min(side):
    return side.setting(SettingKind.SCALING_MIN)


def scaling_max(side):
    return side.setting(SettingKind.SCALING_MAX)


def warm(side):
    return side.setting(SettingKind.WARM)


def scaled(least, most, **fields):
    """The fields of an auto-scaled side that rests at its minimum."""
    return {"capacity": least, "min": least, "max": most} | fields


def snapshot(table, minutes=None, *, hourly=AMPLE_USD, daily=AMPLE_USD, shared=AMPLE_USD, profile=None, **fields):
    """Every remedy is allowed, nothing is anticipated, and no budget is in the way unless it is given.

    `profile` holds the fields of the Profile that differ from that.
    """
    limits = {"max_extra_usd_per_hour": hourly, "max_extra_usd_per_day": daily, "anticipate": False}
    fields = {"config": Config(daily_budget_usd=shared), "profile": replace(FULL, **limits | (profile or {}))} | fields
    return build.snapshot(table, minutes, **fields)


def allowing(*remedies):
    """For the `profile` of `snapshot`."""
    return {"remedies": frozenset(remedies)}


def demand(side, units, motive=Motive.THROTTLE, *, remedies=tuple(RemedyName), **fields):
    return Demand(side, units, motive, frozenset(remedies), **fields)


def raised(owners, values, at=RAISED_AT, **override_fields):
    """The live table and its state, after the guard changed the `owners` table to `values` at `at`."""
    table = owners.with_values(values)
    overrides = [
        build.override(setting, settings.read(owners, setting), value, at, **override_fields)
        for setting, value in values.items()
    ]
    return table, build.state(table, overrides=overrides)


def switched(owners, maximums, at=RAISED_AT):
    """The live table and its state, after the guard switched `owners` to on-demand with these `maximums` by side."""
    values = {MODE: Mode.ON_DEMAND} | {maximum(side): units for side, units in maximums.items()}
    table, state = raised(owners, values | {capacity(side): 0 for side in owners.sides}, at)
    state.switches = [at]
    return table, state


def sent(state, change, at=NOW):
    """Note in `state` that `change` has been sent, and that the table does not show it yet."""
    if state.override(change.setting) is None:
        state.overrides.append(build.override(change.setting, change.old, change.old, at))
    state.override(change.setting).unconfirmed.append(PendingChange(change=change, at=at))


def remember(state, side, **fields):
    """Set fields of a side's TrafficHistory, and return it."""
    history = state.history(side)
    for name, value in fields.items():
        assert name in type(history).model_fields, name
        setattr(history, name, value)
    return history


def views(snapshot, state):
    return TableViews(snapshot.table, state)


def values(proposal):
    """The new value of each setting that a proposal or a plan changes."""
    return new_values(proposal.changes)

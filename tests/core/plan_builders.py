"""Plain data for the tests of prices and plans: tables that the guard has raised or switched."""

from dataclasses import replace

from tests.core import builders as build
from tests.core.builders import NOW, VISIBLE_UNTIL
from throttle_guard.core import settings, tuning
from throttle_guard.core.assess import assess
from throttle_guard.core.config import FULL, Config, Prices, RemedyName
from throttle_guard.core.durations import HOUR, MINUTE
from throttle_guard.core.model.change import Motive, new_values
from throttle_guard.core.model.floor import Floor
from throttle_guard.core.model.state import PendingChange
from throttle_guard.core.model.table import MODE, Mode, SettingKind, Throughput
from throttle_guard.core.plan import planner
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


def floor(side, units, motive=Motive.THROTTLE, *, proven=None, remedies=tuple(RemedyName), **fields):
    """For the present load, all of it proven, with the usual headroom of capacity, unless `fields` say otherwise."""
    defaults = {"headroom": tuning.CAPACITY_HEADROOM, "start": NOW, "end": NOW}
    return Floor(side, units, proven or units, motive=motive, remedies=frozenset(remedies), **defaults | fields)


def plan(table, state, minutes=None, **fields):
    """The plan for a `snapshot` with these `fields`."""
    return planner.plan(snapshot(table, minutes, **fields), state)


def visit(table, state, minutes=None, *, now=NOW, **fields):
    """The state and the plan after a visit at `now`, which sees `minutes` for the first time."""
    usage = build.usage(table, minutes, visible_until=now // MINUTE * MINUTE - (NOW - VISIBLE_UNTIL))
    seen = snapshot(table, now=now, **{"usage": usage} | fields)
    state, _ = assess(seen, state.model_copy(update={"metered_until": 0}))
    return state, planner.plan(seen, state)


def plan_for(floors, snapshot, state=None):
    """The raises for these floors alone."""
    state = state or build.state(snapshot.table)
    return planner.plan_raises(snapshot, state, views(snapshot, state), floors, snapshot.now)[0]


def raised(owners, values, at=RAISED_AT, **override_fields):
    """The live table and its state, after the guard changed the `owners` table to `values` at `at`."""
    table = owners.with_values(values)
    overrides = [
        build.override(setting, settings.read(owners, setting), value, at, **override_fields)
        for setting, value in values.items()
    ]
    return table, build.state(table, overrides=overrides)


def raised_minimum(owners, side, units, at=RAISED_AT):
    """Likewise for an auto-scaled side, whose capacity has followed its minimum."""
    values = {scaling_min(side): units, capacity(side): units}
    if units > owners.sides[side].max:
        values[scaling_max(side)] = units
    table, state = raised(owners, values, at)
    state.override(capacity(side)).capacity_before = owners.sides[side].capacity
    return table, state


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


def values(plan):
    """The new value of each setting that a plan changes."""
    return new_values(plan.changes)


def motives(plan):
    return {change.setting: change.motive for change in plan.changes}


def caps(plan):
    return [blocker.cap for blocker in plan.blockers]

"""More plain data, for the tests of what the guard observes and of the steps that build on it."""

import datetime as dt

from tests.core import builders as build
from tests.core.builders import NOW, VISIBLE_UNTIL, WRITES
from throttle_guard.core.config import Config, Peak
from throttle_guard.core.durations import MINUTE
from throttle_guard.core.model.history import PastLimit
from throttle_guard.core.model.state import PendingChange
from throttle_guard.core.model.table import SettingKind

WRITE_MAXIMUM = WRITES.setting(SettingKind.ON_DEMAND_MAX)
WRITE_CAPACITY = WRITES.setting(SettingKind.CAPACITY)
WRITE_MINIMUM = WRITES.setting(SettingKind.SCALING_MIN)


def minute_start(place):
    """The start of a visible minute, counted back from the newest, which is 1."""
    return VISIBLE_UNTIL - place * MINUTE


def capped(maximum, **fields):
    """An on-demand table with a maximum on its writes."""
    return build.on_demand({WRITES: {"maximum": maximum, **fields}})


def fixed(capacity, **fields):
    """A table whose writes have a fixed capacity."""
    return build.provisioned({WRITES: {"capacity": capacity, **fields}})


def scaled(capacity, minimum=5, maximum=10_000, **fields):
    """A table whose writes are auto-scaled."""
    return fixed(capacity, min=minimum, max=maximum, **fields)


def with_past_limit(state, limit, until, side=WRITES, warm=None):
    """`state`, which now remembers that `side` had another limit until `until`."""
    limits = state.history(side).limits
    limits.insert(0, PastLimit(limit=limit, warm=warm or limits[-1].warm, until=until))
    return state


def with_history(state, side=WRITES, **fields):
    """`state`, with these fields in the history of `side`."""
    history = state.history(side)
    for name, value in fields.items():
        assert name in type(history).model_fields, name
        setattr(history, name, value)
    return state


def sent(change, at=NOW):
    """The override of a change that has been sent, and that the table does not show yet."""
    unconfirmed = [PendingChange(change=change, at=at, accepted=True)]
    return build.override(change.setting, change.old, change.old, at=at, unconfirmed=unconfirmed)


def peak_at(start, **fields):
    """A one-off peak of half an hour."""
    moment = dt.datetime.fromtimestamp(start, dt.UTC)
    defaults = {"table": "orders", "date": moment.date(), "time": moment.time(), "timezone": "UTC", "minutes": 30}
    return Peak(**defaults | {"writes": 2000} | fields)


def config_with(*peaks):
    return Config(peaks=peaks)

"""The steps of a change, as the reconcile step takes them, for the tests of `ownership`."""

from tests.core import builders as build
from tests.core.builders import NOW, WRITES
from throttle_guard.core import tuning
from throttle_guard.core.durations import HOUR
from throttle_guard.core.model.change import Motive
from throttle_guard.core.model.table import SettingKind
from throttle_guard.core.observe import ownership

OWNERS, RAISED = 500, 2000
MAXIMUM = WRITES.setting(SettingKind.ON_DEMAND_MAX)
RAISE, RESTORE = build.change(MAXIMUM, OWNERS, RAISED), build.change(MAXIMUM, RAISED, OWNERS, Motive.QUIET)
EARLIER = NOW - HOUR
SETTLED = NOW + tuning.SETTLE_SECONDS  # from then on, DescribeTable surely shows a change that was made at NOW


def with_maximum(units, **fields):
    return build.on_demand({WRITES: {"maximum": units, **fields}})


def fresh_state(table):
    """Nothing has been metered, so that no value is forgotten unless a test says so."""
    return build.state(table, metered_until=0)


def send(state, *changes, at=NOW, is_answered=True):
    ownership.intend(state, list(changes), at)
    if is_answered:
        ownership.conclude(state, list(changes), accepted=True)
    return state


def landed(before, after, *changes):
    """The state once the guard has made `changes` an hour ago, and has seen them turn `before` into `after`."""
    state = send(fresh_state(before), *changes, at=EARLIER)
    ownership.follow(state, after, EARLIER)
    return state


def unraised():
    return fresh_state(with_maximum(OWNERS))


def raised():
    return landed(with_maximum(OWNERS), with_maximum(RAISED), RAISE)


def values(state, setting=MAXIMUM):
    """The value that the table has, and the one to go back to."""
    override = state.override(setting)
    return override.value, override.owners_value


def left_alone(state):
    """The sides that are not raised because a person lowered them."""
    return [history.side for history in state.histories if history.lowered_by_person_at is not None]

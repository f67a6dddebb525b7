"""Plain data for the core's unit tests. Rates are units a second, and each builder has dull defaults."""

from throttle_guard.core.assess import follow_table
from throttle_guard.core.config import FULL, Config
from throttle_guard.core.durations import DAY, HOUR, MINUTE
from throttle_guard.core.model.account import ProvisionedTotal
from throttle_guard.core.model.change import Cause, Change, Motive
from throttle_guard.core.model.history import Routine, Surge
from throttle_guard.core.model.snapshot import Snapshot
from throttle_guard.core.model.state import Incident, Override, TableState, ValueChange
from throttle_guard.core.model.table import INITIAL_WARM_UNITS, Direction, Mode, Replica, Side, Table, Throughput
from throttle_guard.core.model.usage import Minute, Usage

NOW = 20_822 * DAY + 12 * HOUR  # Monday 2027-01-04, 12:00 UTC
VISIBLE_UNTIL = NOW - 2 * MINUTE  # metrics arrive two minutes late
READS, WRITES = Side(None, Direction.READ), Side(None, Direction.WRITE)
INDEX_READS, INDEX_WRITES = Side("by-status", Direction.READ), Side("by-status", Direction.WRITE)
EMPTY_ACCOUNT = ProvisionedTotal(dict.fromkeys(Direction, 0), NOW, excluded_table="orders")
HOME, PEER = "us-east-1", "eu-west-1"
REPLICAS = (Replica(PEER),)


def on_demand(sides=None, **fields):
    """`sides` maps a Side to fields of its Throughput, as in `on_demand({WRITES: {"maximum": 500}})`."""
    return _table(Mode.ON_DEMAND, {}, sides or {}, fields)


def provisioned(sides=None, **fields):
    """A side that is not named has a fixed capacity of 5."""
    return _table(Mode.PROVISIONED, {"capacity": 5}, sides or {}, fields)


def _table(mode, defaults, sides, fields):
    indexes = dict.fromkeys([None, *(side.index for side in sides)])
    every_side = [Side(index, direction) for index in indexes for direction in Direction]
    throughputs = {
        side: Throughput(**{"warm": INITIAL_WARM_UNITS[side.direction], **defaults, **sides.get(side, {})})
        for side in every_side
    }
    defaults = {"name": "orders", "id": "first", "arn": arn(HOME), "status": "ACTIVE"}
    return Table(**defaults | {"mode": mode, "sides": throughputs} | fields)


def arn(region):
    return f"arn:aws:dynamodb:{region}:123456789012:table/orders"


def throttled(consumed, demand, reason=None):
    """A minute for `usage`, in which `consumed` of `demand` was served."""
    return {"consumed": consumed, "throttles": (demand - consumed) * MINUTE, "reason": reason}


def usage(table, minutes=None, visible_until=VISIBLE_UNTIL):
    """`minutes` maps a Side to its latest minutes, each a rate served or fields of a Minute. Earlier ones are idle."""
    minutes = minutes or {}
    count = max([1, *map(len, minutes.values())])

    def series(side):
        given = minutes.get(side, [])
        padded = [0] * (count - len(given)) + list(given)
        return [
            Minute(visible_until - (count - place) * MINUTE, **(each if isinstance(each, dict) else {"consumed": each}))
            for place, each in enumerate(padded)
        ]

    return Usage({side: series(side) for side in table.sides}, visible_until - 3 * HOUR, visible_until)


def snapshot(table, minutes=None, **fields):
    """With the profile `full`, readable metrics and an otherwise empty account, unless `fields` say otherwise."""
    defaults = {"now": NOW, "config": Config(), "profile": FULL, "provisioned_total": EMPTY_ACCOUNT}
    return Snapshot(table=table, **defaults | {"usage": usage(table, minutes)} | fields)


def state(table, **fields):
    """The state of a table that the guard has just read: every side has a history, with its present limit."""
    fresh = TableState(table=table.name, table_id=table.id)
    follow_table(snapshot(table), fresh)
    for name, value in ({"metered_until": VISIBLE_UNTIL - MINUTE} | fields).items():
        assert name in TableState.model_fields, name
        setattr(fresh, name, value)
    return fresh


def override(setting, owners_value, value, at=NOW - 10 * MINUTE, **fields):
    """A setting that the guard changed from `owners_value` to `value` at `at`."""
    values = [ValueChange(at=at, value=each, owners_value=owners_value) for each in (owners_value, value)]
    defaults = {"motive": Motive.THROTTLE, "since": at, "raised_at": at, "touched_at": at}
    return Override(setting=setting, values=values, **defaults | fields)


def change(setting, old, new, motive=Motive.THROTTLE, **fields):
    return Change(setting=setting, old=old, new=new, motive=motive, **fields)


def incident(side=WRITES, cause=Cause.ON_DEMAND_MAXIMUM, demand_units=2000, **fields):
    """An incident that began five minutes ago, and is still throttled by half."""
    defaults = {
        "id": f"orders/{side}",
        "evidence": "Some evidence.",
        "opened_at": NOW - 5 * MINUTE,
        "throttled_until": VISIBLE_UNTIL,
        "throttled_share": 0.5,
        "least_demand_units": demand_units / 2,
        "throttles_per_minute": demand_units / 2 * MINUTE,
    }
    return Incident(side=side, cause=cause, demand_units=demand_units, **defaults | fields)


def surges(until=VISIBLE_UNTIL, gap=0, *, minutes=1, units=100, loss_units=10**9):
    """A surge that ended at `until`, and if there is a `gap`, one like it that ended so long before it began."""
    ends = [until - minutes * MINUTE - gap, until] if gap else [until]
    return [Surge(end - minutes * MINUTE, end, units, units, loss_units) for end in ends]


def routine(due_at, period_seconds=2 * HOUR, **fields):
    """A job of five minutes, whose next run is due at `due_at`."""
    defaults = {"seconds": 5 * MINUTE, "units": 1000, "least_units": 1000, "loss_units": 10**9, "runs": 3}
    return Routine(period_seconds=period_seconds, start=due_at - period_seconds, **defaults | fields)

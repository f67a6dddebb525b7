"""A global table in HOME and PEER, as plain data."""

from dataclasses import replace

from tests.core import builders as build
from tests.core import plan_builders as given
from tests.core.builders import HOME, NOW, PEER, READS, REPLICAS, WRITES
from throttle_guard.core.config import Config, GlobalTables, RemedyName
from throttle_guard.core.model.account import AccountState
from throttle_guard.core.model.change import Failure, Fault
from throttle_guard.core.model.snapshot import Peer
from throttle_guard.core.model.table import Table

MAXIMUM, LEAST, MOST = 1000, 100, 2000
CAPPED = build.on_demand({WRITES: {"maximum": MAXIMUM}, READS: {"maximum": MAXIMUM}}, replicas=REPLICAS)
SCALED = build.provisioned(dict.fromkeys([READS, WRITES], given.scaled(LEAST, MOST, warm=40_000)), replicas=REPLICAS)
UNREADABLE = Peer(PEER, Table("orders"), Failure(Fault.UNKNOWN, "It timed out"))
RUNNING = AccountState(timer_ran_at=NOW)


def unguarded(table, **fields):
    return Peer(PEER, replace(table, arn=build.arn(PEER)), **fields)


def guarded(table, state=None, account=RUNNING, *, writes=given.QUOTA, **fields):
    """A peer whose guard would apply every remedy, and follow up to `writes`."""
    state = (state or build.state(table)).model_copy(
        update={"offered_remedies": [*RemedyName], "offered_writes": [(WRITES, writes)]}
    )
    return unguarded(table, state=state, account=account, **fields)


def snapshot(table, *peers, home=HOME, minutes=None, **fields):
    """With no peer given, the other Region has the same settings, no load and no guard."""
    config = Config(daily_budget_usd=given.AMPLE_USD, global_tables=GlobalTables(home_region=home))
    peers = peers or (unguarded(table, usage=build.usage(table)),)
    return given.snapshot(table, minutes, config=config, peers=peers, **fields)

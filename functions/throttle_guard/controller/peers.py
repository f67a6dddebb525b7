"""Reads a global table's other Regions: its settings and load there, and what their guards have done.

Nothing is ever changed there. A Region that cannot be read gets a `failure` on its Peer, and the visit goes on.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import TypeVar

from throttle_guard.aws import metrics, scaling
from throttle_guard.aws.errors import AwsError
from throttle_guard.context import Context, NoAnswer, log
from throttle_guard.core.durations import MINUTE
from throttle_guard.core.model.account import AgendaEntry
from throttle_guard.core.model.change import Failure, Fault
from throttle_guard.core.model.snapshot import Peer, Snapshot
from throttle_guard.core.model.state import TableState
from throttle_guard.core.model.table import TABLE_WRITES, Replica, Side, Table
from throttle_guard.core.model.usage import Usage
from throttle_guard.core.regions import global_tables
from throttle_guard.core.views import TableViews
from throttle_guard.ledger.store import NewerFormatError

# Timeouts must not use up the timer's round. A Region that does not answer is skipped for as long again as it has been
# failing, within these bounds. No Region is tried while MOST_TIMEOUTS Regions have timed out in the last minute.
LEAST_REST_SECONDS, MOST_REST_SECONDS = MINUTE, 4 * MINUTE
MOST_TIMEOUTS = 2

Result = TypeVar("Result")


def read(context: Context, snapshot: Snapshot) -> Snapshot:
    """Add the peers. Read the table first: a peer saves its intent before a change, so its ledger then explains it.

    For a peer that the snapshot already has, only the ledger is read again.
    """
    if not global_tables.is_managed(snapshot):
        return replace(snapshot, peers=())
    earlier = {peer.region: peer for peer in snapshot.peers}
    peers = [_peer(context, snapshot.table, each, earlier.get(each.region)) for each in snapshot.table.replicas]
    return replace(snapshot, peers=tuple(peers))


def _peer(context: Context, table: Table, replica: Replica, earlier: Peer | None) -> Peer:
    peer = earlier or Peer(replica.region, Table(table.name))
    if peer.failure:
        return peer
    if not (replica.status in ("ACTIVE", "UPDATING") or replica.is_coming_or_going):
        return replace(peer, failure=Failure(Fault.REFUSED, f"The replica's status is {replica.status}"))
    try:
        if earlier is None:
            peer = replace(
                peer, table=_read_in_region(context, replica.region, lambda there: _settings(there, table.name))
            )
        return _read_in_region(context, replica.region, lambda there: _with_ledger_state(there, peer))
    except AwsError as error:
        return replace(peer, failure=error.failure)
    except NewerFormatError as error:
        return replace(peer, failure=Failure(Fault.REFUSED, str(error).rstrip(".")))


def _read_in_region(context: Context, region: str, reading: Callable[[Context], Result]) -> Result:
    now, known = context.clock.now(), context.unreachable.get(region)
    if known and now < known.at + min(max(LEAST_REST_SECONDS, known.at - known.since), MOST_REST_SECONDS):
        raise known.error.with_traceback(None)
    if sum(each.at > now - MINUTE for each in context.unreachable.values()) >= MOST_TIMEOUTS:
        raise AwsError("A call to AWS", "NotTried", "other Regions have just timed out", Fault.PASSING)
    try:
        result = reading(context.in_region(region))
    except AwsError as error:
        if error.fault == Fault.UNKNOWN:
            context.unreachable[region] = NoAnswer(error, known.since if known else now, context.clock.now())
        raise
    context.unreachable.pop(region, None)
    return result


def _settings(there: Context, name: str) -> Table:
    table = there.account_reader.table(name, there.clock.now())
    if table.on_demand:
        return table
    [table] = scaling.with_bounds(there.aws, [table])
    return scaling.with_policies(there.aws, table)


def _with_ledger_state(there: Context, peer: Peer) -> Peer:
    try:
        state = there.ledger.state(peer.table.name)
    except AwsError as error:
        if error.code != "ResourceNotFoundException":  # which means that the Region has no ledger, and so no guard
            raise
        return peer
    if state is None or state.table_id != peer.table.id:
        return replace(peer, state=None, account=None)
    return replace(peer, state=state, account=peer.account or there.ledger.account())


def with_usage(context: Context, snapshot: Snapshot, state: TableState) -> Snapshot:
    """Add the load of the peers that affect a decision here, and their replication latency while writes are raised."""
    table, usage, now = snapshot.table, snapshot.usage, snapshot.now
    if usage is None or not snapshot.peers:
        return snapshot
    shared, lags = global_tables.shared_sides(snapshot, state), {}
    if TableViews(table, state).has_raise_in(table.group_of(TABLE_WRITES)):
        with suppress(AwsError):  # the latency leads only to a page, which the next visit can send
            lags = metrics.replication_lags(context.aws, table.name, [peer.region for peer in snapshot.peers], now)

    def with_load(peer: Peer) -> Peer:
        peer = replace(peer, lag_seconds=lags.get(peer.region, ()))
        if peer.failure or not (shared or peer.has_raised_write_minimum):
            return peer
        try:
            return replace(
                peer, usage=_read_in_region(context, peer.region, lambda there: metrics.usage(there.aws, table, now))
            )
        except AwsError as error:
            return replace(peer, failure=error.failure)

    peers = tuple(map(with_load, snapshot.peers))
    return replace(snapshot, peers=peers, usage=global_tables.neediest_usage(usage, peers, shared) if shared else usage)


def last_week(context: Context, snapshot: Snapshot, latest: Usage) -> Usage:
    """Last week's consumption by the hour. If `latest` covers several Regions, each hour is the busiest Region's."""

    def by_hour(there: Context) -> Usage:
        return metrics.last_week(there.aws, snapshot.table, latest)

    elsewhere = [_read_in_region(context, peer.region, by_hour) for peer in snapshot.peers if latest.regions]
    return global_tables.busiest_hours([by_hour(context), *elsewhere])


def throttled(context: Context, entries: Sequence[AgendaEntry]) -> list[tuple[str, Side, float]]:
    """The table, side and throttle events of each side that is throttled in another Region, unseen by local alarms."""
    by_region: dict[str, list[tuple[str, Side]]] = defaultdict(list)
    for entry in entries:
        for region, side in entry.peer_sides:
            by_region[region].append((entry.table, side))

    def poll(there: Context) -> dict[tuple[str, Side], float]:
        return metrics.recent_throttles(there.aws, by_region[there.region], there.clock.now())

    found = []
    for region in by_region:
        try:
            found += [(table, side, events) for (table, side), events in _read_in_region(context, region, poll).items()]
        except AwsError as error:  # the tables' own visits tell people, if it lasts
            log.warning("Another Region could not be read", extra={"region": region, "error": error.explanation})
    return found

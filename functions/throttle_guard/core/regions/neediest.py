"""The load of a global table, over all its Regions."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

from throttle_guard.core import tuning
from throttle_guard.core.durations import MINUTE
from throttle_guard.core.model.events import ReplicaLagging
from throttle_guard.core.model.peer import Peer
from throttle_guard.core.model.snapshot import Snapshot
from throttle_guard.core.model.table import Side
from throttle_guard.core.model.usage import Minute, ThrottleReason, Usage


def of_the_neediest(local: Usage, peers: Sequence[Peer], shared: Collection[Side]) -> Usage:
    """For the `shared` sides, each minute is that of the Region which asked most of the maximum.

    So diagnosis, sizing and the restore treat all the Regions as one table.
    """
    elsewhere = {peer.region: peer.usage for peer in peers if peer.usage}
    usages = [local, *elsewhere.values()]
    until = max(each.visible_until for each in usages)
    first = min((series[0].start for each in usages for series in each.minutes.values() if series), default=until)
    minutes = {}
    for side, series in local.minutes.items():
        by_start = {start: [Minute(start)] for start in range(int(first), int(until), MINUTE)}
        for minute in series:
            by_start[int(minute.start)] = [minute]
        for region, usage in elsewhere.items() if side in shared else ():
            for minute in usage.minutes[side]:
                by_start[int(minute.start)].append(_as_it_bears_on_the_maximum(minute, region))
        minutes[side] = [_neediest(candidates) for candidates in by_start.values()]
    return replace(local, minutes=minutes, visible_until=until, regions=[local, *(peer.usage for peer in peers)])


def _as_it_bears_on_the_maximum(minute: Minute, region: str) -> Minute:
    """A hot key, or a quota, is that Region's own affair."""
    if minute.reason in (ThrottleReason.MAXIMUM, None):
        return minute._replace(region=region)
    return Minute(minute.start, minute.consumed, minute.units_per_request, region=region)


def _neediest(minutes: Sequence[Minute]) -> Minute:
    """Throttling is never hidden by a higher load elsewhere, and nor is that load."""
    worst = max(minutes, key=lambda each: (each.reason == ThrottleReason.MAXIMUM, not each.was_served, each.demand))
    return worst._replace(consumed=max(minute.consumed for minute in minutes))


def busiest_hours(by_region: Sequence[Usage]) -> Usage:
    """Of readings by the hour, in which the hours without traffic are left out."""
    hours: dict[Side, dict[float, Minute]] = {side: {} for side in by_region[0].minutes}
    for side, busiest in hours.items():
        for hour in sorted(hour for usage in by_region for hour in usage.minutes[side]):
            busiest[hour.start] = hour  # they are sorted by their start, and then by consumption
    return replace(by_region[0], minutes={side: [*busiest.values()] for side, busiest in hours.items()})


def lagging(snapshot: Snapshot) -> Iterator[ReplicaLagging]:
    """The Regions that are far behind with this one's writes, and not catching up."""
    for peer in snapshot.peers:
        lags = peer.lag_seconds[-tuning.FRESH_MINUTES :]
        if lags and lags[-1] >= max(tuning.REPLICATION_LAG_SECONDS, lags[0]):
            yield ReplicaLagging(peer.region, lags[-1])

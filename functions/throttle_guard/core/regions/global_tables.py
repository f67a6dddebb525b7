"""What the guard may change on a global table. It follows from how far each call reaches.

RegisterScalableTarget reaches one Region, so each Region's guard moves its own bounds. UpdateTable reaches them all.
With ProvisionedThroughput it resets the others' read capacity, so that is never sent. On-demand maximums and warm
throughput are shared, so one Region changes them: the home that the configuration names.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

from throttle_guard.core import settings, tuning
from throttle_guard.core.config import RemedyName
from throttle_guard.core.durations import MINUTE
from throttle_guard.core.model.change import Change, Motive
from throttle_guard.core.model.events import ReplicaLagging
from throttle_guard.core.model.plan import Blocker, Cap, Obstacle, ReportOnly
from throttle_guard.core.model.snapshot import Peer, Snapshot
from throttle_guard.core.model.state import Override, SwitchPhase, TableState
from throttle_guard.core.model.table import MODE, TABLE_WRITES, Direction, Replication, SettingKind, Side, Table
from throttle_guard.core.model.usage import Minute, ThrottleReason, Usage

# The settings that all Regions share, each with the remedy that raises it.
SHARED = {SettingKind.ON_DEMAND_MAX: RemedyName.RAISE_MAXIMUM, SettingKind.WARM: RemedyName.PREWARM}


def only_reported(snapshot: Snapshot) -> ReportOnly | None:
    """Why the guard changes nothing at all on this table, if it is global and that is so."""
    if not snapshot.table.is_global:
        return None
    if not snapshot.config.global_tables.home_regions:
        return ReportOnly.NOT_OPTED_IN
    return None if snapshot.table.replication == Replication.EVENTUAL else ReportOnly.KIND


def is_managed(snapshot: Snapshot) -> bool:
    """Whether the table is global, and its profile applies all the same."""
    return snapshot.table.is_global and not only_reported(snapshot)


def home(snapshot: Snapshot) -> str | None:
    table = snapshot.table
    return snapshot.config.global_tables.home_among([table.region, *(each.region for each in table.replicas)])


def is_home(snapshot: Snapshot) -> bool:
    return home(snapshot) == snapshot.table.region


def raised_maximums(state: TableState) -> list[Override]:
    return [override for override in state.outstanding if override.setting.kind == SettingKind.ON_DEMAND_MAX]


# Raising


def permanent_blocker(
    snapshot: Snapshot, state: TableState, remedy: RemedyName, side: Side, motive: Motive
) -> Blocker | None:
    """What rules out `remedy` in this Region, whatever the profile allows."""
    if not snapshot.table.is_global:
        return None
    if why := only_reported(snapshot) or _remedy_only_reported(snapshot, state, remedy, side, motive):
        return Blocker(Obstacle.GLOBAL_TABLE, why=why)
    if remedy not in SHARED.values() or is_home(snapshot):
        return None
    for peer in snapshot.peers:
        if peer.would_apply(remedy, snapshot.now):
            return Blocker(Obstacle.LEFT_TO_PEER, region=peer.region)
    return Blocker(Obstacle.NOT_THE_HOME, region=str(home(snapshot)))


def _remedy_only_reported(
    snapshot: Snapshot, state: TableState, remedy: RemedyName, side: Side, motive: Motive
) -> ReportOnly | None:
    table = snapshot.table
    # If the table became global after the guard's switch, its maximums could go back only with the mode.
    if remedy == RemedyName.SWITCH_MODE or state.switch_phase not in (SwitchPhase.NONE, SwitchPhase.PREPARING):
        return ReportOnly.MODE
    match remedy:
        case RemedyName.REQUEST_QUOTA:
            return ReportOnly.QUOTA
        case RemedyName.PREWARM if motive != Motive.PEAK:
            return ReportOnly.WARM
        case RemedyName.RAISE_CAPACITY if not all(table.sides[each].scales_in for each in table.group_of(side)):
            return ReportOnly.CAPACITY
        case RemedyName.RAISE_MAXIMUM | RemedyName.PREWARM if _do_maximums_differ_for_good(snapshot, state):
            return ReportOnly.MAXIMUMS_DIFFER
        case _:
            return None


def _do_maximums_differ_for_good(snapshot: Snapshot, state: TableState) -> bool:
    """A change reaches the Regions one after another, so they differ for a moment after any guard's."""
    table, states = snapshot.table, [state, *(peer.state for peer in snapshot.peers if peer.state)]
    touched_at = max((override.touched_at for each in states for override in each.overrides), default=0)
    is_settled = table.status == "ACTIVE" and snapshot.now >= touched_at + tuning.SETTLE_SECONDS
    return table.do_maximums_differ and is_settled


def temporary_blocker(snapshot: Snapshot, state: TableState, remedy: RemedyName) -> Blocker | None:
    """What in another Region holds up a remedy that is otherwise allowed."""
    for replica in snapshot.table.replicas:
        if replica.is_coming_or_going:
            return Blocker(Obstacle.REPLICA_COMING_OR_GOING, region=replica.region)
    has_begun = any(override.value != override.owners_value for override in raised_maximums(state))
    for peer in snapshot.peers if remedy in SHARED.values() else ():
        if peer.failure:
            return Blocker(Obstacle.REPLICA_UNREADABLE, region=peer.region)
        is_acting = peer.would_apply(remedy, snapshot.now)
        if _holds_a_shared_setting(snapshot, peer):
            return Blocker(Obstacle.LEFT_TO_PEER if is_acting else Obstacle.HELD_BY_PEER, region=peer.region)
        # Two homes that start together would both withdraw, again and again. So the first by name has the right of way.
        if is_acting and peer.region < snapshot.table.region and not has_begun:
            return Blocker(Obstacle.LEFT_TO_PEER, region=peer.region)
    return None


def _holds_a_shared_setting(snapshot: Snapshot, peer: Peer) -> bool:
    """Whether what the table shows may be that guard's doing: it is a second home, or was the home until lately."""
    for override in peer.state.overrides if peer.state else ():
        if override.setting.kind not in SHARED or not snapshot.table.has(override.setting):
            continue
        is_in_place = override.is_outstanding and settings.read(snapshot.table, override.setting) == override.value
        may_yet_land = any(snapshot.now < each.at + tuning.DOUBT_SECONDS for each in override.unconfirmed)
        if is_in_place or may_yet_land or snapshot.now < override.touched_at + tuning.SETTLE_SECONDS:
            return True
    return False


def may_send(snapshot: Snapshot, state: TableState, call: list[Change]) -> bool:
    """Asked once the intent is saved, with the peers' ledgers read after that. So of two homes, one at most goes on."""
    remedy = SHARED.get(call[0].setting.kind)
    return remedy is None or call[0].is_giving_back or not temporary_blocker(snapshot, state, remedy)


def peer_caps(snapshot: Snapshot, state: TableState, side: Side) -> dict[Cap, float]:
    """How high the other Regions can follow a raise of `side`."""
    caps: dict[Cap, float] = {}
    if quotas := _peers_quotas(snapshot, side):
        caps[Cap.PEER_QUOTA] = min(quotas)
    if snapshot.peers and not snapshot.table.on_demand and side.direction == Direction.WRITE:
        caps[Cap.PEER_MAXIMUM] = min(_write_room(snapshot, state, peer, side) for peer in snapshot.peers)
    return caps


def with_lowest_quotas(snapshot: Snapshot, table: Table) -> Table:
    """For the values that a person is advised to set, which the other Regions have to take too."""
    lowest = {side: min([each.quota, *_peers_quotas(snapshot, side)]) for side, each in table.sides.items()}
    return table.with_values({side.setting(SettingKind.TABLE_QUOTA): units for side, units in lowest.items()})


def _peers_quotas(snapshot: Snapshot, side: Side) -> list[int]:
    """Provisioned reads stay in their own Region, so no other's quota bears on them."""
    if not snapshot.table.on_demand and side.direction == Direction.READ:
        return []
    return [peer.table.sides[side].quota for peer in snapshot.peers if side in peer.table.sides]


def _write_room(snapshot: Snapshot, state: TableState, peer: Peer, side: Side) -> int:
    """The most capacity that a write side would come to in that Region, by its auto scaling or by its guard."""
    if side not in peer.table.sides:  # so take the last known maximum, which at first is this Region's own
        known = state.peer_bound(peer.region, side.setting(SettingKind.SCALING_MAX))
        return known.owners_value if known and isinstance(known.owners_value, int) else snapshot.table.ceiling(side)
    would_follow = peer.state and peer.would_apply(RemedyName.RAISE_CAPACITY, snapshot.now)
    offered = dict(peer.state.offered_writes) if peer.state and would_follow else {}
    return max(peer.table.ceiling(side), offered.get(side, 0))


def is_help_coming(snapshot: Snapshot, state: TableState, side: Side, lost_since: float) -> bool:
    """Whether another Region's guard will raise the maximum, or this one as soon as it can read them all again."""
    remedy = RemedyName.RAISE_MAXIMUM
    blocker = permanent_blocker(snapshot, state, remedy, side, Motive.THROTTLE)
    blocker = blocker or temporary_blocker(snapshot, state, remedy)
    if blocker and blocker.obstacle == Obstacle.REPLICA_UNREADABLE:
        return snapshot.now < lost_since + tuning.FAILING_SECONDS
    return blocker is not None and blocker.obstacle == Obstacle.LEFT_TO_PEER


# Watching


def offered_remedies(snapshot: Snapshot, state: TableState) -> list[str]:
    """What the other Regions' guards may count on this one to do."""
    if not is_managed(snapshot):
        return []
    in_this_mode = SHARED.values() if snapshot.table.on_demand else (RemedyName.RAISE_CAPACITY,)
    allowed = [remedy for remedy in in_this_mode if remedy in snapshot.profile.remedies]
    return [remedy for remedy in allowed if not permanent_blocker(snapshot, state, remedy, TABLE_WRITES, Motive.PEAK)]


def shared_sides(snapshot: Snapshot, state: TableState) -> list[Side]:
    """The sides whose maximums this guard sizes, and restores, by the load in every Region."""
    table = snapshot.table
    if not (is_managed(snapshot) and table.on_demand):
        return []
    if not (raised_maximums(state) or (is_home(snapshot) and RemedyName.RAISE_MAXIMUM in snapshot.profile.remedies)):
        return []
    own = {Side(index, Direction.READ) for replica in table.replicas for index in replica.own_maximums}
    capped = [group for group in table.groups if any(table.sides[side].maximum for side in group)]
    return [side for group in capped for side in group if side not in own]


def is_watched(snapshot: Snapshot, state: TableState) -> bool:
    """Whether the table stays on the agenda for the sake of its other Regions."""
    has_copies = any(bound.may_have_copied for bound in state.peer_bounds)
    return bool(state.offered_remedies or has_copies or shared_sides(snapshot, state))


# Giving back


def restore_only_reported(snapshot: Snapshot, state: TableState, change: Change) -> ReportOnly | None:
    """A guard gives back its own raise even if it is no longer the home, since no other knows the owner's value."""
    if not is_managed(snapshot):
        return only_reported(snapshot)
    if state.is_outstanding(MODE) and settings.rules_for(change.setting).is_set_by_a_switch:
        return ReportOnly.MODE
    if change.setting.kind == SettingKind.CAPACITY:
        return ReportOnly.CAPACITY
    if change.setting.kind == SettingKind.ON_DEMAND_MAX and _do_maximums_differ_for_good(snapshot, state):
        return ReportOnly.MAXIMUMS_DIFFER
    return None


def is_stranded(snapshot: Snapshot, state: TableState, override: Override) -> bool:
    """Whether no budget could end this raise any more, which a person has to hear at once."""
    is_maximum = override.setting.kind == SettingKind.ON_DEMAND_MAX
    return is_maximum and is_managed(snapshot) and _do_maximums_differ_for_good(snapshot, state)


def is_load_unknown_elsewhere(snapshot: Snapshot) -> bool:
    """A shared maximum is lowered for want of load only when every Region's load is known."""
    if not (snapshot.table.on_demand and is_managed(snapshot)):
        return False
    is_changing = any(replica.is_coming_or_going for replica in snapshot.table.replicas)
    return is_changing or any(peer.failure for peer in snapshot.peers)


# The load, over all Regions


def neediest_usage(local: Usage, peers: Sequence[Peer], shared: Collection[Side]) -> Usage:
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


def lagging_replicas(snapshot: Snapshot) -> Iterator[ReplicaLagging]:
    """The Regions that are far behind with this one's writes, and not catching up."""
    for peer in snapshot.peers:
        lags = peer.lag_seconds[-tuning.FRESH_MINUTES :]
        if lags and lags[-1] >= max(tuning.REPLICATION_LAG_SECONDS, lags[0]):
            yield ReplicaLagging(peer.region, lags[-1])

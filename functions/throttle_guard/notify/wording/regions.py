"""The wording of what is particular to global tables."""

from throttle_guard.aws import commands
from throttle_guard.core import text
from throttle_guard.core.config import RemedyName
from throttle_guard.core.cost import recommend
from throttle_guard.core.model import events
from throttle_guard.core.model.change import Change, Motive
from throttle_guard.core.model.plan import Blocker, Obstacle, ReportOnly
from throttle_guard.core.model.snapshot import Peer, Snapshot
from throttle_guard.core.model.table import TABLE_WRITES, Replication, SettingKind
from throttle_guard.core.regions import global_tables
from throttle_guard.notify import labels
from throttle_guard.notify.wording import phrases
from throttle_guard.notify.wording.draft import Draft, Scene

_REPORT_ONLY = {
    ReportOnly.MODE: (
        "A switch of a global table's mode reaches every Region, and the switch to provisioned replaces their auto "
        "scaling, so the guard makes neither."
    ),
    ReportOnly.CAPACITY: (
        "On a global table the guard leaves capacity to auto scaling that scales in, because a plain update-table "
        "overwrites the other Regions' read capacity."
    ),
    ReportOnly.MAXIMUMS_DIFFER: (
        "The Regions of this global table have different read maximums, which a change by the guard could reset."
    ),
    ReportOnly.WARM: "A pre-warm is for ever, in every Region, so a global table gets one only for a known peak.",
    ReportOnly.QUOTA: "A global table has quotas of its own in every Region, so the guard asks for none.",
}


def reason(blocker: Blocker, snapshot: Snapshot) -> str:
    if blocker.why:
        return _report_only(blocker.why, snapshot)
    if blocker.obstacle == Obstacle.COPIED_TO_REPLICA:
        return f"The replica in {blocker.region} has a copy of the guard's raise, and no guard there has taken it on."
    return _in_region(blocker, snapshot)


def _report_only(why: ReportOnly, snapshot: Snapshot) -> str:
    table = snapshot.table
    if why in _REPORT_ONLY:
        return _REPORT_ONLY[why]
    if table.replication == Replication.EVENTUAL:
        rule = "This is a global table, which the guard changes only if [global_tables] names a home_region."
    else:
        rule = f"This is a {table.replication} global table, which the guard never changes."
    others = ", ".join(replica.region for replica in table.replicas)
    return f"{rule} Its writes also reach {others}, which must have as much room for them."


def _in_region(blocker: Blocker, snapshot: Snapshot) -> str:
    region, table = blocker.region, snapshot.table
    peer = next((peer for peer in snapshot.peers if peer.region == region), None)
    match blocker.obstacle:
        case Obstacle.LEFT_TO_PEER if global_tables.is_home(snapshot):
            return (
                f"The guard in {region} acts as the home too, and has the right of way. Give both the same home_region."
            )
        case Obstacle.LEFT_TO_PEER:
            return f"All Regions share this setting, and the guard in {region}, the home Region, raises it."
        case Obstacle.NOT_THE_HOME if peer and peer.failure:
            return (
                f"All Regions share this setting, and the home Region, {region}, is unreachable. "
                "You can try to change it from here. If DynamoDB refuses, send less traffic until that Region is back."
            )
        case Obstacle.NOT_THE_HOME:
            state = "no guard there is at work on this table" if peer else "the table has no replica there"
            return f"All Regions share this setting, so only the home Region, {region}, changes it; but {state}."
        case Obstacle.PEAK_UNKNOWN_TO_HOME:
            return f"Only the home Region, {region}, can prepare for it, and its configuration does not have this peak."
        case Obstacle.HELD_BY_PEER:
            return (
                f"The guard in {region} has changed a setting that all Regions share, and only it knows your value. "
                f"`{phrases.command('restore', table.name, '--region', region)}`, or `keep`, hands the table over."
            )
        case Obstacle.REPLICA_UNREADABLE:
            failure = text.failure(peer.failure) if peer else ""
            return text.sentences(f"The change would reach {region} too, which cannot be read.", failure)
        case _:
            return f"The replica in {region} is being created or deleted, and nothing is raised until that is done."


def peer_maximum(snapshot: Snapshot) -> str:
    def room_in(peer: Peer) -> str:
        if peer.failure:
            return f"in {peer.region}, which is unreachable, its last known maximum"
        if peer.would_apply(RemedyName.RAISE_CAPACITY, snapshot.now):
            return f"in {peer.region}, what its guard's own budgets and quotas allow"
        return f"in {peer.region}, where no guard would raise it, auto scaling's maximum"

    return f"the other Regions' room for writes ({'; '.join(map(room_in, snapshot.peers))})"


def peer_unreadable(event: events.PeerUnreadable, scene: Scene) -> Draft:
    if event.keeps_a_raise:
        raises = labels.overrides(global_tables.raised_maximums(scene.state))
        effect = f"The load there is unknown, so the {raises} stays until the budget ends, and counts as fully used."
    elif scene.snapshot.table.on_demand:
        effect = "Until it can be, no maximum is raised."
    else:
        effect = "Until it can be, writes are raised no higher than its last known maximum."
    restore = (phrases.command("restore", scene.table_name),) if event.keeps_a_raise else ()
    return Draft(
        f"the replica in {event.region} cannot be read",
        f"{text.failure(event.failure)} {effect}",
        restore,
        offer="To put your settings back now:" if restore else "",
    )


def replica_lagging(event: events.ReplicaLagging, scene: Scene) -> Draft:
    table, peer = scene.snapshot.table, next(peer for peer in scene.snapshot.peers if peer.region == event.region)
    as_here = []
    for minimum in (side.setting(SettingKind.SCALING_MIN) for side in table.group_of(TABLE_WRITES)):
        units = recommend.round_value(scene.views.intended, minimum, table.limit(minimum.side))
        as_here.append(Change(setting=minimum, old=None, new=units, motive=Motive.THROTTLE))
    detail = (
        f"The guard has raised this Region's writes, and {event.region} is not keeping up with them. Reads there are "
        "that much out of date, and its own writers may be throttled. It needs as much room for writes as this Region."
    )
    fixes = (phrases.command("restore", scene.table_name), *commands.for_a_peer(peer.table, as_here))
    headline = f"replication to {event.region} is {text.duration(event.seconds)} behind"
    return Draft(headline, detail, fixes, offer="To take the raise back:")

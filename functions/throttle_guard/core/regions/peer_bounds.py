"""Keeps one Region's raise of a scaling bound from passing for the owner's value in another.

A new replica starts with a copy of the bounds, raised or not. AWS also documents write bounds as shared, though they
have been seen not to be. So a guard takes charge of a bound that a peer's raise explains, and the guard that made the
raise tells a person of any copy that no other guard has seen.
"""

from collections.abc import Iterator

from throttle_guard.core import settings, tuning
from throttle_guard.core.config import RemedyName
from throttle_guard.core.model.change import Change, Motive
from throttle_guard.core.model.plan import Blocker, Obstacle
from throttle_guard.core.model.snapshot import Peer, Snapshot
from throttle_guard.core.model.state import Override, PeerBound, TableState, ValueChange
from throttle_guard.core.model.table import SCALING_BOUNDS, Direction, Setting, Table, Value
from throttle_guard.core.observe import ownership


def follow(snapshot: Snapshot, state: TableState) -> None:
    """Call this before `ownership.follow`, which takes every value that it cannot explain for a person's."""
    table, seen = snapshot.table, dict(state.seen_bounds)
    bounds = _bounds(table) if snapshot.peers else {}
    if not (bounds and RemedyName.RAISE_CAPACITY in snapshot.profile.remedies):
        state.seen_bounds = []  # this guard may change nothing, so a copy is for the peer to tell
    else:
        for setting, live in bounds.items():
            may_have_changed = seen.get(setting) != live or _has_accepted_change(state.override(setting))
            if setting not in seen or (may_have_changed and setting.direction == Direction.WRITE):
                _inherit(snapshot, state, setting, seen.get(setting))
        if not any(peer.failure for peer in snapshot.peers):
            state.seen_bounds = [*bounds.items()]
    known = {(each.region, each.setting): each for each in state.peer_bounds}
    state.peer_bounds = [
        _followed(snapshot, state, peer, known.get((peer.region, setting)) or _copy_of(table, state, peer, setting))
        for peer in snapshot.peers
        for setting in bounds
    ]


def _bounds(table: Table) -> dict[Setting, Value]:
    scaled = [side for side, throughput in table.sides.items() if throughput.is_scaled]
    bounds = (side.setting(kind) for side in scaled for kind in SCALING_BOUNDS)
    return {setting: settings.read(table, setting) for setting in bounds}


def _has_accepted_change(override: Override | None) -> bool:
    return bool(override and override.pending and override.pending.accepted)


def _raised_values(state: TableState, setting: Setting) -> list[Value]:
    """What a guard has raised `setting` to, or may have, and has not taken back."""
    override = state.override(setting)
    if override is None:
        return []
    values = [override.value, *(pending.change.new for pending in override.unconfirmed)]
    return [value for value in values if value != override.owners_value]


def _inherit(snapshot: Snapshot, state: TableState, setting: Setting, last_seen: Value) -> None:
    """The bound has changed here, or has never been checked. If a peer's raise explains it, it has to go back."""
    live, own = settings.read(snapshot.table, setting), state.override(setting)
    asked = [pending.change.new for pending in own.unconfirmed] if own else []
    is_own = own is not None and (live in asked or (live == own.value and not _has_accepted_change(own)))
    if is_own and last_seen is not None:
        return
    # This guard may have built on a copy while it could not read the Region that it came from.
    doubtful, present = (own.owners_value, own.value) if own and is_own else (live, live)
    for peer in snapshot.peers:
        before = _value_before(peer.state, snapshot.table.region, setting, doubtful) if peer.state else None
        if before is None:
            continue
        owners_value = own.owners_value if own and not is_own else last_seen or before
        if owners_value != doubtful:
            inherited = ValueChange(at=snapshot.now, value=present, owners_value=owners_value)
            for pending in ownership.claim_side_effect(state, setting, inherited, Motive.FORECAST).unconfirmed:
                pending.lapsed |= pending.accepted and not is_own  # the peer has overwritten it, and no person
            return


def _value_before(peers_state: TableState, region: str, setting: Setting, value: Value) -> Value:
    """If `value` is that guard's raise, and may have reached `region`: the owner's value there. Otherwise None."""
    known, override = peers_state.peer_bound(region, setting), peers_state.override(setting)
    if known is None:
        return override.owners_value if override and value in _raised_values(peers_state, setting) else None
    return known.owners_value if value in [*known.may_have_copied, *_may_spread(peers_state, setting)] else None


def _may_spread(state: TableState, setting: Setting) -> list[Value]:
    """The raises that could reach a replica which is there already."""
    return _raised_values(state, setting) if setting.direction == Direction.WRITE else []


def _copy_of(table: Table, state: TableState, peer: Peer, setting: Setting) -> PeerBound:
    override, raised = state.override(setting), _raised_values(state, setting)
    owners_value = override.owners_value if override else settings.read(table, setting)
    return PeerBound(region=peer.region, setting=setting, owners_value=owners_value, may_have_copied=raised)


def _followed(snapshot: Snapshot, state: TableState, peer: Peer, known: PeerBound) -> PeerBound:
    """A peer's value is its owner's if it is none of this guard's raises, or if its own guard has checked it."""
    setting, spreading = known.setting, _may_spread(state, known.setting)
    suspects = [*dict.fromkeys([*known.may_have_copied, *spreading])]
    is_settled = all(not each.is_coming_or_going for each in snapshot.table.replicas if each.region == peer.region)
    if is_settled and peer.table.has(setting):
        live, its_own = settings.read(peer.table, setting), peer.state.override(setting) if peer.state else None
        owners_value = its_own.owners_value if its_own and live in (its_own.value, its_own.intended) else live
        if owners_value not in suspects or (peer.state and (setting, live) in peer.state.seen_bounds):
            return known.model_copy(update={"owners_value": owners_value, "may_have_copied": spreading})
    return known.model_copy(update={"may_have_copied": suspects})


def left_in_peers(snapshot: Snapshot, state: TableState) -> Iterator[Blocker]:
    """The copies of raises that have gone back here."""
    for peer in snapshot.peers:
        would = []
        for known in state.peer_bounds:
            setting, override = known.setting, state.override(known.setting)
            if known.region != peer.region or not peer.table.has(setting):
                continue
            if override and (override.is_outstanding or snapshot.now < override.touched_at + tuning.SETTLE_SECONDS):
                continue
            live = settings.read(peer.table, setting)
            is_its_guards = any(each.setting == setting for each in peer.outstanding)
            if live in known.may_have_copied and live != known.owners_value and not is_its_guards:
                would.append(Change(setting=setting, old=live, new=known.owners_value, motive=Motive.QUIET))
        if would:
            yield Blocker(Obstacle.COPIED_TO_REPLICA, region=peer.region, would=tuple(would))

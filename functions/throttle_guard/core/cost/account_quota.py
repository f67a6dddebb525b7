"""How much of the account's quota of provisioned capacity the guard may take."""

from collections.abc import Iterable

from throttle_guard.core import tuning
from throttle_guard.core.model.change import Change, new_values
from throttle_guard.core.model.snapshot import Snapshot
from throttle_guard.core.model.table import Direction, Side, Table


def room(snapshot: Snapshot, intended: Table, direction: Direction) -> float | None:
    """The units that the guard may still add to the `intended` table; None if the account's total is unknown."""
    total = snapshot.provisioned_total
    if total is None:
        return None
    own_units = intended.committed_units(direction)
    used_units = total.units_with_claims(snapshot.account, direction)
    # An exact count leaves this table out. An estimate includes it, but may be too old to show its present capacity.
    used_units = used_units + own_units if total.is_exact else max(used_units, own_units)
    return tuning.ACCOUNT_QUOTA_SHARE * intended.sides[Side(None, direction)].account_quota - used_units


def added_units(intended: Table, changes: Iterable[Change]) -> dict[Direction, int]:
    """What `changes` take from the account's quota, on top of the `intended` table."""
    after = intended.with_values(new_values(changes))
    return {
        direction: max(0, after.committed_units(direction) - intended.committed_units(direction))
        for direction in Direction
    }

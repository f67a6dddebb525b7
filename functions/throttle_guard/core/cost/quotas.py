"""How much of the account's quota of provisioned capacity the guard may take, and how much more to ask for."""

import math
from collections.abc import Iterable, Mapping

from throttle_guard.core import tuning
from throttle_guard.core.model.change import Cause, Change, Motive, new_values
from throttle_guard.core.model.snapshot import Snapshot
from throttle_guard.core.model.table import Direction, Setting, SettingKind, Side, Table
from throttle_guard.core.views import TableViews

ROUND_UNITS = 1000  # of a request for more


def free_units(snapshot: Snapshot, intended: Table, direction: Direction) -> float | None:
    """What is left of the quota beside the `intended` table; None if the account's total is unknown."""
    total = snapshot.provisioned_total
    if total is None:
        return None
    own_units = intended.committed_units(direction)
    used_units = total.units_with_claims(snapshot.account, direction)
    # An exact count leaves this table out. An estimate includes it, but may be too old to show its present capacity.
    used_units = used_units + own_units if total.is_exact else max(used_units, own_units)
    return intended.sides[Side(None, direction)].account_quota - used_units


def room(snapshot: Snapshot, views: TableViews, direction: Direction) -> int | None:
    """The units that the guard may still add to the table; None if the account's total is unknown."""
    free = free_units(snapshot, views.intended, direction)
    if free is None:
        return None
    kept_units = (1 - tuning.ACCOUNT_QUOTA_SHARE) * views.live.sides[Side(None, direction)].account_quota
    raised_units = max(0, views.intended.committed_units(direction) - views.before.committed_units(direction))
    return math.floor(max(free - kept_units, tuning.SMALL_RAISE_SHARE * (free + raised_units) - raised_units))


def fitted(snapshot: Snapshot, wanted: Mapping[Side, int], least: Mapping[Side, int]) -> dict[Side, int]:
    """Capacities for a table that is on demand now: as near to `wanted` as the quota allows, at least `least`."""
    found = dict(wanted)
    for direction in Direction:
        sides = [side for side in wanted if side.direction == direction]
        free = free_units(snapshot, snapshot.table, direction)
        extra_units = sum(wanted[side] - least[side] for side in sides)
        if free is not None and extra_units and (excess_units := sum(wanted[side] for side in sides) - free) > 0:
            share = max(0, 1 - excess_units / extra_units)
            found |= {side: max(1, least[side] + int(share * (wanted[side] - least[side]))) for side in sides}
    return found


def above_owners_least(views: TableViews, direction: Direction) -> int:
    least_units = sum(each.least_capacity for side, each in views.owners.sides.items() if side.direction == direction)
    return max(0, views.intended.committed_units(direction) - least_units)


def added_units(intended: Table, changes: Iterable[Change]) -> dict[Direction, int]:
    """What `changes` take from the account's quota, on top of the `intended` table."""
    after = intended.with_values(new_values(changes))
    return {each: max(0, after.committed_units(each) - intended.committed_units(each)) for each in Direction}


def increase_for(table: Table, side: Side, units: float, cause: Cause | None, motive: Motive) -> Change:
    """The request to Service Quotas that lets `side` serve `units` a second."""
    throughput = table.sides[side]
    if cause == Cause.ACCOUNT_QUOTA:
        kind, present = SettingKind.ACCOUNT_QUOTA, throughput.account_quota
        needed = present + units
    else:
        kind, present = SettingKind.TABLE_QUOTA, throughput.quota
        needed = max(present, units)
    wanted = min(tuning.CAPACITY_HEADROOM * needed, tuning.MOST_QUOTA_FACTOR * present)
    rounded = math.ceil(wanted / ROUND_UNITS) * ROUND_UNITS
    return Change(setting=Setting(kind, None, side.direction), old=present, new=rounded, motive=motive)

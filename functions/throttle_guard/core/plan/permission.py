"""Whether the guard may apply a remedy, and if not, what forbids it."""

from collections.abc import Sequence

from throttle_guard.core import remedies
from throttle_guard.core.config import RemedyName
from throttle_guard.core.model.blockers import Blocker, Obstacle
from throttle_guard.core.model.change import Motive
from throttle_guard.core.model.floor import Floor
from throttle_guard.core.model.snapshot import Snapshot
from throttle_guard.core.model.state import TableState
from throttle_guard.core.model.table import TABLE_WRITES, Side
from throttle_guard.core.regions import global_tables


def is_paused(snapshot: Snapshot, state: TableState) -> bool:
    return state.paused or snapshot.account.paused


def by_blocker(
    snapshot: Snapshot, state: TableState, remedy: RemedyName, floors: Sequence[Floor]
) -> dict[Blocker | None, list[Floor]]:
    """The floors that `remedy` could help with, by what forbids that. Those under None may have it."""
    found: dict[Blocker | None, list[Floor]] = {}
    for floor in floors:
        if remedy in floor.remedies:
            found.setdefault(blocker(snapshot, state, remedy, floor.side, floor.motive), []).append(floor)
    if not found and remedy == RemedyName.SWITCH_MODE:  # a switch may have a reason of its own
        found[blocker(snapshot, state, remedy, TABLE_WRITES, Motive.PRICE)] = []
    return found


def blocker(snapshot: Snapshot, state: TableState, remedy: RemedyName, side: Side, motive: Motive) -> Blocker | None:
    if ruled_out := global_tables.permanent_blocker(snapshot, state, remedy, side, motive):
        return ruled_out
    if remedy not in snapshot.profile.remedies:
        return Blocker(Obstacle.NOT_IN_PROFILE, remedy=remedy)
    if is_paused(snapshot, state):
        return Blocker(Obstacle.PAUSED)
    if remedy in remedies.FREE:
        return None
    if state.budget_ended_at:
        return Blocker(Obstacle.BUDGET_SPENT)
    if snapshot.account.is_timer_silent(snapshot.now):
        return Blocker(Obstacle.TIMER_SILENT)
    # Once a person has lowered a raise, the guard raises nothing in that side's group, and does not switch.
    sides = snapshot.table.sides if remedy == RemedyName.SWITCH_MODE else snapshot.table.group_of(side)
    is_left_alone = any(history.lowered_by_person_at for history in state.histories if history.side in sides)
    return global_tables.temporary_blocker(snapshot, state, remedy) or (
        Blocker(Obstacle.LOWERED_BY_PERSON) if is_left_alone else None
    )

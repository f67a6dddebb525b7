"""Whether a guard is running. The ledger outlives the stack, so finding a ledger does not prove it."""

from throttle_guard.core import text
from throttle_guard.core.fleet import Fleet
from throttle_guard.core.plan import PATROL_SILENCE_SECONDS
from throttle_guard_cli.connection import Connection


def removed_at(fleet: Fleet) -> float | None:
    """When the stack was deleted, unless the timer of a new one has run since."""
    if fleet.removed_at is not None and fleet.removed_at >= (fleet.patrolled_at or 0):
        return fleet.removed_at
    return None


def absence(connection: Connection, fleet: Fleet) -> str | None:
    """A sentence that says why no guard is running, or None if one is."""
    now = connection.clock.now()
    if removed := removed_at(fleet):
        return f"There is no guard in {connection}: it was removed at {text.when(removed, now)}."
    # A stack can also go without leaving that note: after a failed first deploy, or if the ledger was out of reach.
    if fleet.patrolled_at is None:
        return f"No guard is running in {connection}: its timer has never run."
    if now > fleet.patrolled_at + PATROL_SILENCE_SECONDS:
        return f"No guard is running in {connection}: its timer last ran at {text.when(fleet.patrolled_at, now)}."
    return None

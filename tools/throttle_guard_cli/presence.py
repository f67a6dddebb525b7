"""Whether a guard is running. The ledger outlives the stack, so finding a ledger does not prove it."""

from throttle_guard.core import text
from throttle_guard.core.model.account import AccountState
from throttle_guard_cli.connection import Connection


def removed_at(account: AccountState) -> float | None:
    """When the stack was deleted, unless the timer of a new one has run since."""
    if account.removed_at is not None and account.removed_at >= (account.timer_ran_at or 0):
        return account.removed_at
    return None


def absence(connection: Connection, account: AccountState) -> str | None:
    """A sentence that says why no guard is running, or None if one is."""
    now = connection.clock.now()
    if removed := removed_at(account):
        return f"There is no guard in {connection}: it was removed at {text.when(removed, now)}."
    # A stack can also go without leaving that note: after a failed first deploy, or if the ledger was out of reach.
    if account.timer_ran_at is None:
        return f"No guard is running in {connection}: its timer has never run."
    if account.is_timer_silent(now):
        return f"No guard is running in {connection}: its timer last ran at {text.when(account.timer_ran_at, now)}."
    return None

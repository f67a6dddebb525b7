"""The daily budget that all tables share. The timer keeps its totals from the agenda."""

from collections.abc import Iterable, Sequence

from throttle_guard.core import tuning
from throttle_guard.core.durations import HOUR
from throttle_guard.core.model.account import AccountState, AgendaEntry


def take_stock(account: AccountState, agenda: Sequence[AgendaEntry], now: float) -> None:
    """Total the agenda into `account`, and drop the claims that the agenda or the metrics show by now."""
    exposures = [entry.exposure for entry in agenda]
    account.timer_ran_at = now
    account.committed_usd = sum(exposure.committed_usd(now) for exposure in exposures)
    # A table that is still within an extension burns that, and not the shared budget.
    account.burn_usd_per_hour = sum(each.burn_usd_per_hour for each in exposures if each.committed_usd(now))
    account.raised_tables = len([exposure for exposure in exposures if exposure.usd_per_hour])

    written_at = {entry.table: entry.exposure.as_of for entry in agenda}
    for claim in account.claims:
        if written_at.get(claim.table, 0) >= claim.at or claim.at < now - tuning.CLAIM_SECONDS:
            claim.usd = 0
    account.claims = [
        claim
        for claim in account.claims
        if claim.at > now - (tuning.UNITS_CLAIM_SECONDS if claim.units else tuning.CLAIM_SECONDS)
    ]


def ending_at(account: AccountState, budget_usd: float, now: float) -> float | None:
    """When the budget ends at the present rate of spend, if that is soon enough for a warning."""
    if not (account.raised_tables and account.burn_usd_per_hour):
        return None
    seconds = max(0, account.left_usd(budget_usd)) / account.burn_usd_per_hour * HOUR
    return now + seconds if seconds < tuning.BUDGET_WARNING_SECONDS else None


def tables_to_restore(agenda: Iterable[AgendaEntry], budget_usd: float, now: float) -> set[str]:
    """The tables that must give back now for the budget to hold: the biggest spenders first."""
    entries = sorted(agenda, key=lambda entry: (-entry.exposure.spent_usd, -entry.exposure.usd_per_hour))
    excess_usd = sum(entry.exposure.committed_usd(now) for entry in entries) - budget_usd
    tables = set()
    for entry in entries:
        saving_usd = entry.exposure.committed_usd(now) - entry.exposure.usd(now)
        if excess_usd > 0 and saving_usd > 0:
            tables.add(entry.table)
            excess_usd -= saving_usd
    return tables

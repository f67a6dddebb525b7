"""The budgets that tables share: the daily one, and a known peak's. The timer totals them from the agenda."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from throttle_guard.core import tuning
from throttle_guard.core.durations import HOUR
from throttle_guard.core.model.account import AccountState, AgendaEntry, Exposure


def take_stock(account: AccountState, agenda: Sequence[AgendaEntry], now: float) -> None:
    """Total the agenda into `account`, and drop the claims that the agenda or the metrics show by now."""
    exposures = [entry.exposure for entry in agenda]
    if account.records_since is None:
        account.records_since = now if account.timer_ran_at else 0
    account.timer_ran_at = now
    account.committed_usd = sum(exposure.committed_usd(now) for exposure in exposures)
    # A table that is still within an extension burns that, and not the shared budget.
    burning = [each for each in exposures if each.committed_usd(now) and not each.paying_peak]
    account.burn_usd_per_hour = sum(each.burn_usd_per_hour for each in burning)
    account.peaks, later = {}, now + tuning.BUDGET_LOOKAHEAD_SECONDS
    for key, peak in _by_peak(agenda).items():
        committed_usd = peak.left_behind_usd + sum(each.exposure.peak_usd(later) for each in peak.entries)
        burn_usd_per_hour = sum(each.exposure.burn_usd_per_hour for each in peak.entries if each.exposure.paying_peak)
        account.peaks[key] = committed_usd, burn_usd_per_hour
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


@dataclass
class _Peak:
    """Who draws on one peak's budget."""

    usd: float = 0
    entries: list[AgendaEntry] = field(default_factory=list)
    left_behind_usd: float = 0  # spent by tables that are now on another peak's


def _by_peak(agenda: Sequence[AgendaEntry]) -> dict[str, _Peak]:
    """By each budget's key. A deploy can change its dollars, so the latest visit's figure counts."""
    by_peak: dict[str, _Peak] = defaultdict(_Peak)
    for entry in sorted(agenda, key=lambda entry: entry.exposure.as_of):
        if budget := entry.exposure.peak:
            by_peak[budget.key].usd = budget.usd
            by_peak[budget.key].entries.append(entry)
        for other in entry.exposure.other_peaks:
            by_peak[other.key].left_behind_usd += other.spent_usd
    return by_peak


def tables_to_restore(agenda: Sequence[AgendaEntry], budget_usd: float, now: float) -> set[str]:
    """The tables that must give back now for every shared budget to hold."""
    tables = _biggest_spenders(agenda, Exposure.usd, budget_usd, now)
    for peak in _by_peak(agenda).values():
        tables |= _biggest_spenders(peak.entries, Exposure.peak_usd, peak.usd - peak.left_behind_usd, now)
    return tables


def _biggest_spenders(
    agenda: Sequence[AgendaEntry], taken_usd: Callable[[Exposure, float], float], budget_usd: float, now: float
) -> set[str]:
    """Just enough of them that the rest can go on until the timer's next chance."""
    later = now + tuning.BUDGET_LOOKAHEAD_SECONDS
    entries = sorted(agenda, key=lambda entry: (-taken_usd(entry.exposure, now), -entry.exposure.usd_per_hour))
    excess_usd = sum(taken_usd(entry.exposure, later) for entry in entries) - budget_usd
    tables = set()
    for entry in entries:
        saving_usd = taken_usd(entry.exposure, later) - taken_usd(entry.exposure, now)
        if excess_usd > 0 and saving_usd > 0:
            tables.add(entry.table)
            excess_usd -= saving_usd
    return tables

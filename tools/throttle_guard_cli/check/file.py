"""Checks that need only the configuration: budgets that can never be spent, and peaks that can have no effect."""

import re
from collections.abc import Iterator

from throttle_guard.core import remedies, text, tuning
from throttle_guard.core.config import Config, Peak, Profile, RemedyName
from throttle_guard.core.durations import DAY, HOUR
from throttle_guard.core.observe.peaks import next_occurrence
from throttle_guard_cli.check.findings import Finding, Level, peak_key

PEAK_REMEDIES = remedies.RAISES | {RemedyName.PREWARM}
OPT_IN = 'Give the table a profile such as "reversible" under [tables].'


def budgets(config: Config) -> Iterator[Finding]:
    for profile in sorted(config.profiles_in_use, key=lambda profile: profile.name):
        key = f"profiles.{profile.name}" if profile.name in config.profiles else f'profile "{profile.name}"'
        if profile.remedies - remedies.FREE:
            for words in _out_of_reach(profile, config.daily_budget_usd):
                yield Finding(Level.WARNING, "budget-out-of-reach", key, words)


def _out_of_reach(profile: Profile, shared_usd: float) -> Iterator[str]:
    hourly_usd, daily_usd = profile.max_extra_usd_per_hour, profile.max_extra_usd_per_day
    hourly = f"{text.usd(hourly_usd)} an hour (max_extra_usd_per_hour)"
    daily = f"{text.usd(daily_usd)} a day (max_extra_usd_per_day)"
    shared = f"{text.usd(shared_usd)} a day (daily_budget_usd)"
    if empty := [name for usd, name in ((hourly_usd, hourly), (daily_usd, daily), (shared_usd, shared)) if not usd]:
        yield f"Its remedies can pay for no raise with {' and '.join(empty)}."
        return
    if daily_usd > shared_usd:
        yield f"A table can never spend its {daily}: all tables together have {shared}."
    if daily_usd > (most_usd := hourly_usd * DAY / HOUR):
        yield f"A table's raises can never spend its {daily}: 24 hours at {hourly} come to {text.usd(most_usd)}."
    if hourly_usd * tuning.USEFUL_SECONDS / HOUR > min(daily_usd, shared_usd):
        yield (
            f"A table can never spend its {hourly}: a raise has to be paid for through "
            f"{text.duration(tuning.USEFUL_SECONDS)}, out of {daily if daily_usd <= shared_usd else shared}."
        )


def past_peaks(config: Config, now: float) -> Iterator[Finding]:
    for position, peak in enumerate(config.peaks):
        if next_occurrence(peak, now) is None:
            words = f"The peak of {peak.date} on {peak.table} is in the past. Change its date, or remove it."
            yield Finding(Level.WARNING, "past-peak", peak_key(position), words)


def peaks_without_remedies(config: Config, now: float) -> Iterator[Finding]:
    """Warn of each peak that no profile of its tables could prepare for, whatever their tags, which the file lacks."""
    for position, peak in enumerate(config.peaks):
        if next_occurrence(peak, now) and not any(
            each.remedies & PEAK_REMEDIES for each in _profiles_for(config, peak)
        ):
            words = f"No profile that {peak.table} can have lets the guard prepare for a peak. {OPT_IN}"
            yield Finding(Level.WARNING, "cannot-act", peak_key(position), words)


def _profiles_for(config: Config, peak: Peak) -> list[Profile]:
    """Every profile that one of the peak's tables might have."""
    if not peak.is_glob and (listed := config.listed_profile(peak.table)):
        return [listed]
    names = [name for glob, name in config.tables.items() if peak.is_glob and _may_overlap(glob, peak.table)]
    if peak.table not in config.tables:
        names += [config.default_profile, *config.tag_profiles]
    return [config.all_profiles[name] for name in names]


def _may_overlap(glob: str, other: str) -> bool:
    """False only if the globs differ before their first wildcard, and so can match no name in common."""
    start, other_start = (re.split(r"[*?]", each)[0] for each in (glob, other))
    return start.startswith(other_start) or other_start.startswith(start)

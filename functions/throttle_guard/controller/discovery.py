"""Finds the tables that want a visit before any alarm: those that anticipate, have a known peak, or are global."""

import hashlib
from collections.abc import Mapping
from contextlib import suppress
from fnmatch import fnmatchcase
from typing import NamedTuple

from throttle_guard.aws import metrics, tables
from throttle_guard.aws.errors import AwsError
from throttle_guard.context import Context, log
from throttle_guard.controller import observe
from throttle_guard.core import remedies, tuning
from throttle_guard.core.durations import MINUTE
from throttle_guard.core.model.account import AccountState, AgendaEntry
from throttle_guard.core.model.table import Replication
from throttle_guard.core.observe.peaks import next_occurrence
from throttle_guard.core.plan.requeue import is_passed
from throttle_guard.ledger.documents import Deployment
from throttle_guard.names import LEDGER_NAME, VERSION

DISCOVERY_SECONDS = 15 * MINUTE  # the account's tables are listed this often


def tables_to_add(context: Context, account: AccountState, agenda: Mapping[str, AgendaEntry]) -> list[str] | None:
    """The tables that the agenda lacks, or that a new configuration affects. None if discovery is not due or fails."""
    is_new_config = account.config_digest != _config_digest(context)
    if not is_new_config and context.clock.now() < account.discovered_at + DISCOVERY_SECONDS:
        return None
    try:
        unwatched = [name for name in _anticipating(context) if name not in agenda or not agenda[name].thresholds]
        with_peaks = [name for name in _with_peaks(context) if is_new_config or name not in agenda]
    except AwsError as error:
        log.warning("Tables could not be listed", extra={"error": error.explanation})
        context.count("Failures")
        return None
    # A new configuration may have a smaller budget, or withdraw a remedy that other Regions rely on.
    concerned = [entry.table for entry in agenda.values() if entry.exposure.usd_per_hour or entry.is_global]
    return [*(concerned if is_new_config else ()), *with_peaks, *unwatched]


def search_for_global_tables(context: Context, account: AccountState, agenda: Mapping[str, AgendaEntry]) -> list[str]:
    """The global tables that may be raised and are not watched yet. Each needs DescribeTable, so a round checks 100."""
    now = context.clock.now()
    if not context.config.global_tables.home_regions or now < account.global_search_at + DISCOVERY_SECONDS:
        return []
    found = []
    try:
        names, last = tables.names_after(context.aws, account.global_search_after)
        for name in names:
            if name not in agenda or not agenda[name].is_global:
                with suppress(AwsError):  # one table must not hide the rest, and the next search tries it again
                    found += [name] if _is_global_and_may_be_raised(context, name) else []
    except AwsError as error:
        log.warning("Tables could not be listed", extra={"error": error.explanation})
        context.count("Failures")
        return []

    def note(latest: AccountState) -> None:
        latest.global_search_after, latest.global_search_at = last, latest.global_search_at if last else now

    context.ledger.update_account(note)
    return found


def _is_global_and_may_be_raised(context: Context, name: str) -> bool:
    table = tables.describe(context.aws, name, tables.DEFAULT_QUOTAS)
    if not table.is_global or table.replication != Replication.EVENTUAL:
        return False
    profile, _ = observe.profile_of(context, table, observe.read_tags(context, table, last_read={}))
    return bool(profile.remedies & remedies.RAISES)


def _with_peaks(context: Context) -> list[str]:
    """The tables that have an upcoming peak. ListTables is called only if a peak names its tables by a glob."""
    coming = [peak for peak in context.config.peaks if next_occurrence(peak, context.clock.now())]
    names = tables.names(context.aws) if any(peak.is_glob for peak in coming) else []
    matched = [name for name in names if name != LEDGER_NAME and any(fnmatchcase(name, peak.table) for peak in coming)]
    return [*(peak.table for peak in coming if not peak.is_glob), *matched]


def _anticipating(context: Context) -> list[str]:
    """The tables whose profile has `anticipate`. ListTables is called only if an untagged table could be among them."""
    config = context.config
    if not any(profile.anticipate for profile in config.profiles_in_use):
        return []
    tags = tables.tagged(context.aws)
    untagged_profiles = [config.all_profiles[name] for name in (config.default_profile, *config.tables.values())]
    names = tables.names(context.aws) if any(profile.anticipate for profile in untagged_profiles) else list(tags)
    return [name for name in names if name != LEDGER_NAME and config.profile_for(name, tags.get(name))[0].anticipate]


def note_discovery_complete(context: Context) -> None:
    """Note that every discovered table has been visited. Save the quotas and the deployed configuration too."""
    context.account_reader.quotas(context.clock.now())  # refreshes known_quotas

    def note(account: AccountState) -> None:
        account.quotas |= context.account_reader.known_quotas
        if account.config_digest != _config_digest(context):
            context.ledger.save_deployment(_deployment(context))
        account.discovered_at, account.config_digest = context.clock.now(), _config_digest(context)

    context.ledger.update_account(note)


def _deployment(context: Context) -> Deployment:
    return Deployment(
        account=context.account_id,
        topics=dict(context.topics),
        stored_config=context.config.model_dump(mode="json"),
        version=VERSION,
        config_hash=context.config_hash,
    )


def _config_digest(context: Context) -> str:
    return hashlib.sha256(_deployment(context).model_dump_json().encode()).hexdigest()[:16]


class Poll(NamedTuple):
    nearing: list[str]  # the tables whose consumption is worth a visit
    are_metrics_late: bool  # if so, a look just after the minute ends would find no new data


def poll(context: Context, entries: list[AgendaEntry]) -> Poll:
    """Read the consumption of the anticipating tables. One call to CloudWatch covers 500 sides."""
    thresholds = {(entry.table, side): units for entry in entries for side, units in entry.thresholds}
    now = context.clock.now()
    try:
        use = metrics.consumption(context.aws, list(thresholds), now - tuning.PATTERN_MINUTES * MINUTE, now)
    except AwsError as error:
        log.warning("Consumption could not be read", extra={"error": error.explanation})
        context.count("Failures")
        return Poll([], are_metrics_late=False)
    nearing = [table for (table, side), units in thresholds.items() if is_passed(use[table, side], units, now)]
    # Zeros arrive minutes late, so only a minute with traffic says how prompt the metrics are.
    newest = max((minute.end for minutes in use.values() for minute in minutes if minute.consumed), default=now)
    return Poll(list(dict.fromkeys(nearing)), are_metrics_late=newest < now - MINUTE - tuning.ARRIVAL_SECONDS)

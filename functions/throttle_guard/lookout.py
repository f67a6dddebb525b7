"""Finds the tables that want a visit before any alarm: those that anticipate, and those with a known peak."""

import hashlib
from collections.abc import Mapping

from throttle_guard.aws import metrics, tables
from throttle_guard.aws.errors import AwsError
from throttle_guard.core.fleet import Deployment, Entry, Fleet
from throttle_guard.core.forecast import RECENT_MINUTES, is_tripped
from throttle_guard.core.names import LEDGER_NAME
from throttle_guard.core.table import MINUTE
from throttle_guard.guard import Guard, log

SURVEY_SECONDS = 15 * MINUTE


def survey(guard: Guard, fleet: Fleet, agenda: Mapping[str, Entry]) -> list[str] | None:
    """Tables that are missing from the agenda, or that a new configuration concerns. None if it is not time."""
    is_new_config = fleet.config_digest != _digest(guard)
    if not is_new_config and guard.clock.now() < fleet.surveyed_at + SURVEY_SECONDS:
        return None
    try:
        found = [name for name in _anticipating(guard) if name not in agenda or not agenda[name].tripwires]
    except AwsError as error:
        log.warning("Tables could not be listed", extra={"error": f"{error} {error.fix}"})
        guard.count("Failures")
        return None
    peaks = [peak.table for peak in guard.config.peaks if is_new_config or peak.table not in agenda]
    # A budget may have shrunk.
    holders = [entry.table for entry in agenda.values() if is_new_config and entry.exposure.usd_per_hour]
    return [*holders, *peaks, *found]


def _anticipating(guard: Guard) -> list[str]:
    config = guard.config

    def any_anticipates(*profiles: str) -> bool:
        return any(config.all_profiles[name].anticipate for name in profiles)

    if not any(profile.anticipate for profile in config.profiles_in_use):
        return []
    tags = tables.tagged(guard.aws)
    names = tables.names(guard.aws) if any_anticipates(config.default_profile, *config.tables.values()) else tags
    return [name for name in names if name != LEDGER_NAME and config.profile_for(name, tags.get(name))[0].anticipate]


def note_survey(guard: Guard) -> None:
    guard.account_reader.quotas(guard.clock.now())

    def note(fleet: Fleet) -> None:
        fleet.quotas |= guard.account_reader.known_quotas
        if fleet.config_digest != _digest(guard):
            guard.ledger.save_deployment(_deployment(guard))
        fleet.surveyed_at, fleet.config_digest = guard.clock.now(), _digest(guard)

    guard.ledger.update_fleet(note)


def _deployment(guard: Guard) -> Deployment:
    return Deployment(account=guard.account, topics=dict(guard.topics), config=guard.config.model_dump(mode="json"))


def _digest(guard: Guard) -> str:
    return hashlib.sha256(_deployment(guard).model_dump_json().encode()).hexdigest()[:16]


def tripped(guard: Guard, entries: list[Entry]) -> list[str]:
    """The anticipating tables whose consumption is worth a closer look. One call covers 500 sides."""
    wires = {(entry.table, side): units for entry in entries for side, units in entry.tripwires}
    now = guard.clock.now()
    try:
        use = metrics.consumption(guard.aws, list(wires), now - RECENT_MINUTES * MINUTE, now)
    except AwsError as error:
        log.warning("Consumption could not be read", extra={"error": f"{error} {error.fix}"})
        guard.count("Failures")
        return []
    return list(
        dict.fromkeys(table for (table, side), units in wires.items() if is_tripped(use[table, side], units, now))
    )

"""Looks at a table as a newly deployed guard would, without a stack or a ledger."""

from dataclasses import replace
from pathlib import Path

from throttle_guard import observe
from throttle_guard.core import surges
from throttle_guard.core.config import Profile, load_config
from throttle_guard.core.fleet import Fleet
from throttle_guard.core.inputs import InputError, fold_case, suggest
from throttle_guard.core.record import Record
from throttle_guard.core.situation import Situation
from throttle_guard.core.table import DAY
from throttle_guard.guard import Guard
from throttle_guard_cli.connection import Connection
from throttle_guard_cli.failures import no_such_table

RETENTION_SECONDS = 15 * DAY  # of CloudWatch's one-minute points


def inspect(
    connection: Connection, table: str, config_file: Path | None, profile: str | None
) -> tuple[Guard, Situation]:
    """The table's settings, under `profile` or else the one that the configuration gives it. No metrics yet."""
    guard = connection.guard(load_config(config_file))
    chosen = _profile(guard, profile) if profile is not None else None
    s = observe.read_situation(guard, Record(table=table), Fleet())
    if not s.table.sides:
        raise no_such_table(table, connection)
    surges.note_levels(s)
    return guard, replace(s, profile=chosen, tag_note=None) if chosen else s


def _profile(guard: Guard, name: str) -> Profile:
    profiles = guard.config.all_profiles
    if (profile := profiles.get(str(fold_case(name)))) is None:
        raise InputError(f'--as: there is no profile "{name}"; {suggest(name, profiles)}')
    return profile

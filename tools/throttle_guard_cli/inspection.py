"""Reads a table as the guard would, with the caller's own rights, and changes nothing."""

from dataclasses import dataclass, field, replace
from pathlib import Path

from throttle_guard.aws.errors import AwsError
from throttle_guard.context import Context
from throttle_guard.controller import observe
from throttle_guard.core import text
from throttle_guard.core.assess import follow_table
from throttle_guard.core.config import Config, Profile
from throttle_guard.core.inputs import InputError, fold_case, suggest
from throttle_guard.core.model.account import AccountState
from throttle_guard.core.model.snapshot import Snapshot
from throttle_guard.core.model.state import TableState
from throttle_guard.files import load_config
from throttle_guard.ledger.store import NewerFormatError
from throttle_guard_cli.connection import Connection
from throttle_guard_cli.failures import CommandError, no_such_table
from throttle_guard_cli.presence import absence, removed_at


@dataclass(frozen=True)
class Inspection:
    """A table's settings and state. Its metrics have not been read yet."""

    context: Context
    snapshot: Snapshot
    state: TableState
    has_guard: bool = False  # whether a guard is deployed, and its ledger could be read
    is_as_deployed: bool = False  # whether the configuration and the profile are also that guard's
    notes: list[str] = field(default_factory=list)


def as_a_new_guard(connection: Connection, table: str, config_file: Path | None, profile: str | None) -> Inspection:
    """Ignores the ledger. The table has `profile`, or else the one that the configuration gives it."""
    return _inspect(connection, load_config(config_file), TableState(table=table), AccountState(), profile)


def as_the_deployed_guard(
    connection: Connection, table: str, config_file: Path | None, profile: str | None
) -> Inspection:
    """Uses what the ledger knows, if there is one. `config_file` and `profile` take the place of the deployed ones."""
    try:
        ledger = connection.deployed_context().ledger
        account, state = ledger.account(), ledger.state(table) or TableState(table=table)
    except CommandError:  # there is no ledger
        return as_a_new_guard(connection, table, config_file, profile)
    except (AwsError, NewerFormatError) as error:
        why = error.explanation if isinstance(error, AwsError) else str(error)
        note = f"The ledger cannot be read, so a guard's raises look like yours, and it may decide otherwise: {why}"
        return replace(as_a_new_guard(connection, table, config_file, profile), notes=[note])

    if removed_at(account) or connection.deployment is None:
        # The next guard takes up the pauses and the table's state, but brings its own timer and configuration.
        inspection = _inspect(connection, load_config(config_file), state, AccountState(paused=account.paused), profile)
        note = text.sentences(absence(connection, account), "This is what a new guard would do.")
        return replace(inspection, notes=[note])
    config = load_config(config_file) if config_file else connection.deployment.config
    inspection = _inspect(connection, config, state, account, profile)
    return replace(inspection, has_guard=True, is_as_deployed=config_file is None and profile is None)


def _inspect(
    connection: Connection, config: Config, state: TableState, account: AccountState, profile: str | None
) -> Inspection:
    context = connection.context(config)
    chosen = _profile(config, profile) if profile is not None else None
    snapshot = observe.read_settings(context, state, account)
    if not snapshot.table.exists:
        raise no_such_table(state.table, connection)
    follow_table(snapshot, state)
    return Inspection(context, replace(snapshot, profile=chosen, tag_note=None) if chosen else snapshot, state)


def _profile(config: Config, name: str) -> Profile:
    if (profile := config.all_profiles.get(str(fold_case(name)))) is None:
        raise InputError(f'--as: there is no profile "{name}"; {suggest(name, config.all_profiles)}')
    return profile

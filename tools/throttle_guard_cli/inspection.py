"""Reads a table as the guard would, with the caller's own rights, and changes nothing."""

from dataclasses import dataclass, field, replace
from pathlib import Path

from throttle_guard.aws.errors import AwsError
from throttle_guard.context import Context
from throttle_guard.controller import observe
from throttle_guard.core import text
from throttle_guard.core.assess import follow_table
from throttle_guard.core.config import Config, Profile
from throttle_guard.core.model.account import AccountState
from throttle_guard.core.model.snapshot import Snapshot
from throttle_guard.core.model.state import TableState
from throttle_guard.files import load_config
from throttle_guard.inputs import InputError, fold_case, suggest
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


@dataclass(frozen=True)
class Inspector:
    """The configuration and the guard's state in one account and Region, with which any of its tables is inspected."""

    connection: Connection
    context: Context
    account: AccountState = field(default_factory=AccountState)
    has_ledger: bool = False
    has_guard: bool = False
    notes: list[str] = field(default_factory=list)

    def state(self, table: str) -> TableState:
        return (self.context.ledger.state(table) if self.has_ledger else None) or TableState(table=table)

    def inspect(self, state: TableState, profile: str | None = None) -> Inspection:
        chosen = _profile(self.context.config, profile) if profile is not None else None
        snapshot = observe.read_settings(self.context, state, self.account)
        if not snapshot.table.exists:
            raise no_such_table(state.table, self.connection)
        follow_table(snapshot, state)
        snapshot = replace(snapshot, profile=chosen, tag_note=None) if chosen else snapshot
        return Inspection(self.context, snapshot, state, self.has_guard, notes=list(self.notes))


def inspector(connection: Connection, config: Config | None) -> Inspector:
    """An Inspector that uses the ledger, if there is one. `config` replaces the deployed or local configuration."""

    def context(deployed: Config | None = None) -> Context:
        return connection.context(config or deployed or load_config(None))

    try:
        account = connection.deployed_context().ledger.account()
    except CommandError:  # there is no ledger
        return Inspector(connection, context())
    except (AwsError, NewerFormatError) as error:
        return Inspector(connection, context(), notes=[_unreadable_ledger(error)])
    if removed_at(account) or connection.deployment is None:
        # The next guard takes up the pauses and the tables' states, but brings its own timer and configuration.
        note = text.sentences(absence(connection, account), "This is what a new guard would do.")
        return Inspector(connection, context(), AccountState(paused=account.paused), has_ledger=True, notes=[note])
    return Inspector(connection, context(connection.deployment.config), account, has_ledger=True, has_guard=True)


def as_a_new_guard(connection: Connection, table: str, config_file: Path | None, profile: str | None) -> Inspection:
    """Inspect a table without the ledger. It gets `profile`, or else the profile that the configuration gives it."""
    return Inspector(connection, connection.context(load_config(config_file))).inspect(TableState(table=table), profile)


def as_the_deployed_guard(
    connection: Connection, table: str, config_file: Path | None, profile: str | None
) -> Inspection:
    """Inspect a table with the ledger. `config_file` and `profile`, if given, replace the deployed ones."""
    found = inspector(connection, load_config(config_file) if config_file else None)
    try:
        state = found.state(table)
    except (AwsError, NewerFormatError) as error:
        return replace(as_a_new_guard(connection, table, config_file, profile), notes=[_unreadable_ledger(error)])
    is_as_deployed = found.has_guard and config_file is None and profile is None
    return replace(found.inspect(state, profile), is_as_deployed=is_as_deployed)


def _unreadable_ledger(error: AwsError | NewerFormatError) -> str:
    why = error.explanation if isinstance(error, AwsError) else str(error)
    return f"The ledger cannot be read, so a guard's raises look like yours, and it may decide otherwise: {why}"


def _profile(config: Config, name: str) -> Profile:
    if (profile := config.all_profiles.get(str(fold_case(name)))) is None:
        raise InputError(f'--as: there is no profile "{name}"; {suggest(name, config.all_profiles)}')
    return profile

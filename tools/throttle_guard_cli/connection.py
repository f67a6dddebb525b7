"""One account and Region, with the caller's rights, and the guard deployed there."""

import logging
import shlex
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import boto3
from botocore.credentials import ReadOnlyCredentials

from throttle_guard.aws.clients import Clients
from throttle_guard.aws.errors import AwsError
from throttle_guard.context import Clock, Context, log
from throttle_guard.core.config import Config
from throttle_guard.ledger.documents import Deployment
from throttle_guard_cli.failures import CommandError, Exit
from throttle_guard_cli.layout import printable

log.addHandler(logging.NullHandler())  # commands say what went wrong in their own words


class Place(NamedTuple):
    """An account and a Region, and the AWS profile for them. Account and Region may be None if sign-in failed."""

    profile: str | None
    account: str | None
    region: str | None

    def __str__(self) -> str:
        return f"account {self.account}, {self.region}"

    def about(self, sentence: str) -> str:
        return f"In {self}: {sentence}"

    @property
    def options(self) -> str:
        """The --profile and --region options that send a command to this place."""
        named = {"--profile": self.profile, "--region": self.region}
        return " ".join(f"{key} {shlex.quote(printable(name))}" for key, name in named.items() if name is not None)

    @property
    def cells(self) -> dict[str, str]:
        """Its columns in a table, by heading."""
        profile = {} if self.profile is None else {"Profile": printable(self.profile)}
        return profile | {"Account": self.account or "unknown", "Region": printable(self.region or "unknown")}


class Connection:
    def __init__(
        self, session: boto3.Session, clock: Clock, account: str, caller: str | None = None, profile: str | None = None
    ) -> None:
        self.session, self.clock, self.aws = session, clock, Clients(session)
        self.account, self.region = account, session.region_name
        self.caller = caller  # the caller's ARN
        self.place = Place(profile, account, self.region)
        # In Python 3.11 all instances of a cached_property share a lock, so places would wait for each other.
        self._deployment = cache(self._read_deployment)

    def __str__(self) -> str:
        return str(self.place)

    def context(self, config: Config) -> Context:
        """A context with the caller's rights. It has no topics, so its messages wait in the ledger for the timer."""
        return Context(self.aws, config, self.account, clock=self.clock)

    @property
    def deployment(self) -> Deployment | None:
        """The deployment that the timer last saved, or None before its first run. Raises if there is no ledger."""
        return self._deployment()

    def _read_deployment(self) -> Deployment | None:
        try:
            return self.context(Config()).ledger.deployment()
        except AwsError as error:
            if error.code != "ResourceNotFoundException":
                raise
            line = f"There is no guard in {self}. Check --region and --profile, or deploy one with `npx cdk deploy`."
            raise CommandError(line, Exit.NOT_FOUND) from error

    def deployed_context(self) -> Context:
        """A context with the deployed configuration. That is read from the ledger, which outlives the stack."""
        return self.context(self.deployment.config if self.deployment else Config())


class World(NamedTuple):
    """How commands open AWS sessions and read the clock. The simulator passes its own World as Typer's `ctx.obj`."""

    open_session: Callable[[str | None, str | None, ReadOnlyCredentials | None], boto3.Session]
    clock: Clock

    def sign_in(self, profile: str | None, region: str | None) -> Connection:
        session = self.open_session(profile, region, None)
        identity = session.client("sts").get_caller_identity()
        return Connection(session, self.clock, identity["Account"], identity["Arn"], profile)

    def move(self, connection: Connection, region: str | None) -> Connection:
        """A connection to another Region, with the same credentials."""
        profile, credentials = connection.place.profile, connection.session.get_credentials()
        session = self.open_session(profile, region, credentials.get_frozen_credentials() if credentials else None)
        return Connection(session, self.clock, connection.account, connection.caller, profile)

"""Reaches the account and Region that the AWS CLI would, and the guard deployed there."""

import logging
import os
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import boto3
import typer
from botocore.config import Config as ClientConfig
from botocore.exceptions import NoRegionError

from throttle_guard.aws.clients import Clients
from throttle_guard.aws.errors import AwsError
from throttle_guard.context import Clock, Context, SystemClock, log
from throttle_guard.core.config import Config
from throttle_guard.core.model.account import Deployment
from throttle_guard_cli.failures import CommandError, Exit

log.addHandler(logging.NullHandler())  # commands say what went wrong in their own words


class Injected(NamedTuple):
    """As Typer's `ctx.obj`, this stands in for AWS and the wall clock."""

    session: boto3.Session
    clock: Clock


@dataclass(frozen=True)
class Connection:
    session: boto3.Session
    clock: Clock
    account: str
    caller: str | None = None  # its ARN

    @property
    def region(self) -> str:
        return self.session.region_name

    def __str__(self) -> str:
        return f"account {self.account}, {self.region}"

    @cached_property
    def aws(self) -> Clients:
        return Clients(self.session)

    def context(self, config: Config) -> Context:
        """A context with the caller's rights. It has no topics, so its messages wait in the ledger for the timer."""
        return Context(self.aws, config, self.account, clock=self.clock)

    @cached_property
    def deployment(self) -> Deployment | None:
        """What the stack last told the ledger; none until its timer has run. Fails if there is no ledger."""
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


def connect(ctx: typer.Context, profile: str | None, region: str | None) -> Connection:
    session, clock = ctx.find_object(Injected) or (_session(profile, region), SystemClock())
    sts = session.client("sts", config=ClientConfig(connect_timeout=5, retries={"mode": "standard"}))
    identity = sts.get_caller_identity()
    return Connection(session, clock, identity["Account"], identity["Arn"])


def _session(profile: str | None, region: str | None) -> boto3.Session:
    # The AWS CLI puts AWS_REGION before AWS_DEFAULT_REGION and the profile; boto3 does not read it.
    session = boto3.Session(profile_name=profile, region_name=region or os.environ.get("AWS_REGION") or None)
    if not session.region_name:
        raise NoRegionError
    return session

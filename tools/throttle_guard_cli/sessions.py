"""boto3 sessions, for the profile and Region that the AWS CLI would choose. They share what is slow to load."""

import os
from contextlib import suppress
from datetime import UTC, datetime
from functools import cache
from threading import RLock
from typing import Any

import boto3
import botocore.session
from botocore.config import Config
from botocore.credentials import ReadOnlyCredentials
from botocore.exceptions import BotoCoreError, NoRegionError
from botocore.loaders import Loader, create_loader
from botocore.utils import parse_timestamp

# For STS and single sign-on, which would otherwise wait for minutes on a Region that does not answer.
_TIMEOUTS = Config(connect_timeout=5, read_timeout=8, retries={"mode": "standard"})
_MAKING_A_CLIENT = RLock()  # sessions are not safe for threads, and each thread would load the same model


class _Session(botocore.session.Session):
    def create_client(self, *args: Any, **kwargs: Any) -> Any:
        with _MAKING_A_CLIENT:
            return super().create_client(*args, **kwargs)


def open_session(
    profile: str | None, region: str | None, credentials: ReadOnlyCredentials | None = None
) -> boto3.Session:
    """A session for the profile and Region. Passing `credentials` avoids signing in to the profile again."""
    core = _Session(profile=profile)
    core.register_component("data_loader", _loader(core.get_config_variable("data_path")))
    core.set_default_client_config(_TIMEOUTS)
    core.get_component("response_parser_factory").set_parser_defaults(timestamp_parser=_timestamp)
    if credentials:
        key, secret, token, account = credentials
        core.set_credentials(key or "", secret or "", token, account)
    # The AWS CLI puts AWS_REGION before AWS_DEFAULT_REGION and the profile; boto3 does not read it.
    session = boto3.Session(botocore_session=core, region_name=region or os.environ.get("AWS_REGION") or None)
    if not session.region_name:
        raise NoRegionError
    return session


def _timestamp(value: Any) -> datetime:
    """Parse a timestamp in UTC. botocore looks up the local time zone for each, which dominates reading metrics."""
    return datetime.fromtimestamp(value, UTC) if isinstance(value, int | float) else parse_timestamp(value)


@cache
def _loader(data_path: str | None) -> Loader:
    return create_loader(data_path)


def configured_profiles() -> dict[str, dict[str, Any]]:
    """The profiles in the AWS configuration, by name. Empty if it cannot be read; opening a session then says why."""
    with suppress(BotoCoreError):
        return dict(botocore.session.Session().full_config["profiles"])
    return {}


def sign_in_settings(profile: str | None, profiles: dict[str, dict[str, Any]]) -> dict[str, Any]:
    """The profile's settings, merged over those of its chain of source profiles."""
    settings: dict[str, Any] = {}
    name, seen = profile or os.environ.get("AWS_PROFILE") or "default", set()
    while name in profiles and name not in seen:
        seen.add(name)
        settings = profiles[name] | settings
        name = profiles[name].get("source_profile", name)
    return settings

"""The ledger's documents that no decision reads: the deployment, and the news that waits for a digest."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from pydantic import Field, ValidationError

from throttle_guard.core.config import Config
from throttle_guard.core.model.account import Exposure
from throttle_guard.core.model.state import Notice, Severity
from throttle_guard.core.model.stored import Stored
from throttle_guard.inputs import IGNORE_UNKNOWN_KEYS


def understood_config(stored: Mapping[str, Any]) -> Config:
    """As much of a deployed configuration as this release understands. A later release may have written it."""
    config, understood = Config(), dict[str, Any]()
    for key in sorted(stored, key=lambda key: key != "profiles"):  # the other keys refer to the profiles
        with suppress(ValidationError):
            config = Config.model_validate(understood | {key: stored[key]}, context=IGNORE_UNKNOWN_KEYS)
            understood[key] = stored[key]
    return config


class Deployment(Stored):
    """What the command line needs to know of the stack."""

    account: str
    topics: dict[str, str]
    stored_config: dict[str, Any] = Field(alias="config")  # as JSON, since a later release may have more keys
    version: str | None = None  # of the guard; releases before 0.3.0 store neither this nor the hash
    config_hash: str | None = None

    @property
    def config(self) -> Config:
        return understood_config(self.stored_config)


class DigestEntry(Stored):
    """One table's notices within a message. Those about the guard itself have no table."""

    table: str | None
    notices: list[Notice]
    profile: str = ""  # the table's
    tags: dict[str, str] = Field(default_factory=dict)  # likewise
    exposure: Exposure | None = None  # what it costs, unless the table could not be read

    @property
    def has_page(self) -> bool:
        return any(notice.severity == Severity.PAGE for notice in self.notices)

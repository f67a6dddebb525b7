"""What waits in the ledger for the timer to send it."""

from pydantic import Field

from throttle_guard.core.model.account import Exposure
from throttle_guard.core.model.state import Notice, Severity
from throttle_guard.core.model.stored import Stored


class SnsMessage(Stored):
    """A message as one topic, or the central bus, gets it."""

    format: str
    subject: str
    body: str
    attributes: dict[str, str]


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

"""Messages that wait in the ledger for the timer. These are stored formats: add fields only with defaults."""

from throttle_guard.core.record import Notice
from throttle_guard.core.stored import Stored


class Letter(Stored):
    """A message as one topic gets it."""

    format: str
    subject: str
    body: str
    attributes: dict[str, str]


class News(Stored):
    """A table's notices, bound for a digest. Those about the guard itself have no table."""

    table: str | None
    notices: list[Notice]

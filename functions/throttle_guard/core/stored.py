"""The base of every document in the ledger."""

from pydantic import BaseModel


class Stored(BaseModel, extra="allow"):
    """Keeps the fields that it does not know, so that an older command line cannot erase what a later guard stores.

    A new field needs only a default. A new enum value, or a new meaning, needs a new ledger format.
    """

"""The base of every document in the ledger."""

from pydantic import BaseModel, ConfigDict


class Stored(BaseModel):
    """Keeps the fields that it does not know, so that an older command line cannot erase what a later guard stores.

    A new field needs only a default. A new enum value, or a new meaning, needs a new ledger format.
    Where a field has an `alias`, that is its name in the ledger.
    """

    model_config = ConfigDict(extra="allow", serialize_by_alias=True, validate_by_name=True)

"""Each table's profile, and why it has it."""

from collections.abc import Iterator, Mapping
from fnmatch import fnmatchcase
from typing import NamedTuple

from throttle_guard.aws import tables
from throttle_guard.context import Context
from throttle_guard.core.config import Config, Profile
from throttle_guard.names import LEDGER_NAME, TAG_KEY
from throttle_guard_cli.check.findings import Finding, Level


class Choice(NamedTuple):
    profile: Profile
    source: str  # tables, tag or default
    by: str | None = None  # the glob, or the tag's value
    tag_note: str | None = None

    @property
    def why(self) -> str:
        if self.source == "tag":
            return f"the tag {TAG_KEY}={self.by}" + (", which is not allowed" if self.tag_note else "")
        return f'"{self.by}" in [tables]' if self.by else "default_profile"


def read_choices(context: Context) -> dict[str, Choice]:
    """Each table's profile. This takes one call for each 100 tables, and one for each 100 tagged tables."""
    names = [name for name in tables.names(context.aws) if name != LEDGER_NAME]
    tags = {} if all(map(context.config.listed_profile, names)) else tables.tagged(context.aws)
    return {name: _choice(context.config, name, tags.get(name)) for name in names}


def _choice(config: Config, table: str, tag: str | None) -> Choice:
    profile, tag_note = config.profile_for(table, tag)
    if glob := config.entry_for(table):
        return Choice(profile, "tables", glob)
    return Choice(profile, "default") if tag is None else Choice(profile, "tag", tag, tag_note)


def without_effect(config: Config, choices: Mapping[str, Choice]) -> Iterator[Finding]:
    for glob in config.tables:
        if not any(fnmatchcase(name, glob) for name in choices):
            yield Finding(Level.WARNING, "unused-entry", f'tables."{glob}"', "It matches no table here.")
    for name, choice in choices.items():
        if choice.tag_note:
            yield Finding(Level.WARNING, "ignored-tag", "tag_profiles", choice.tag_note, (name,))

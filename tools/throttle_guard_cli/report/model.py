"""What a report has found, as data."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import median
from typing import NamedTuple

from throttle_guard.core.model.change import Cause, Change
from throttle_guard.core.model.events import EventName
from throttle_guard.core.model.history import Surge
from throttle_guard.core.model.state import Figures, Incident, Notice, TableState
from throttle_guard.core.model.table import Side
from throttle_guard_cli.connection import Place
from throttle_guard_cli.report.span import Span

RAISES = (EventName.RAISED, EventName.SWITCHED)
RESTORES = (EventName.TRIMMED, EventName.RESTORED)
BY_PEOPLE = (EventName.INSTRUCTION, EventName.OVERRIDDEN, EventName.LOWERED)


class PastIncident(NamedTuple):
    table: str
    cause: Cause
    began_at: float  # or when the guard told of it, if there are no figures
    figures: Incident | None = None  # an earlier release left only its notices
    raised_at: float | None = None  # the guard's first raise for it
    is_throttled: bool = False  # still

    @property
    def seconds(self) -> float | None:
        """From its first throttled minute to the end of its last. None if that is unknown, or still to come."""
        return None if self.figures is None or self.is_throttled else self.figures.throttled_until - self.began_at


class Lengths(NamedTuple):
    """The median and the longest length of the incidents that have ended, in seconds."""

    median: float | None
    longest: float | None


@dataclass(frozen=True)
class TableReport:
    state: TableState  # as it is now
    incidents: Sequence[PastIncident]
    surges: Sequence[tuple[Side, Surge]]
    notices: Sequence[Notice]
    hours: Mapping[int, Figures]  # by the hour's start
    tags: Mapping[str, str | None]  # for each key of `[notify] tags`, the table's value as the guard last read it

    @cached_property
    def totals(self) -> Figures:
        return total(self.hours.values())

    @property
    def rank(self) -> tuple[float, ...]:
        """A sort key that puts the most throttled table first."""
        return -self.totals.throttle_events, -self.totals.usd, -len(self.incidents)

    @property
    def name(self) -> str:
        return self.state.table

    @property
    def is_eventful(self) -> bool:
        return bool(self.incidents or self.notices or self.totals != Figures())

    @property
    def changes(self) -> int:
        """The guard's calls that AWS accepted, apart from requests for a quota."""
        return sum(notice.event in (*RAISES, *RESTORES) for notice in self.notices)


class Fix(NamedTuple):
    """A permanent change to one table: new values, or advice where no value would help."""

    table: str
    changes: Sequence[Change] = ()
    saving_usd: float | None = None  # had it been in place during the span; negative if it costs more
    advice: str = ""
    usd_per_month: float | None = None  # what the table would then cost, at the span's load

    @property
    def rank(self) -> float:
        """A sort key that puts the greatest saving first."""
        return math.inf if self.saving_usd is None else -self.saving_usd


@dataclass(frozen=True)
class PlaceReport:
    """The report on one account and Region."""

    place: Place
    now: float
    span: Span
    table: str | None  # the table that was asked for; None for all
    figures_since: float | None  # later than the span's start after an upgrade; None if it has no figures at all
    tables: Sequence[TableReport]  # the most throttled first
    account_notices: Sequence[Notice]
    fixes: Sequence[Fix]  # the greatest saving first
    gaps: Sequence[str]  # what the report lacks, and why

    @property
    def totals(self) -> Figures:
        return total(table.totals for table in self.tables)

    @property
    def incidents(self) -> list[PastIncident]:
        return [incident for table in self.tables for incident in table.incidents]

    @property
    def notices(self) -> list[tuple[str | None, Notice]]:
        """All notices with their tables, oldest first. A notice with no table is about the guard as a whole."""
        found: list[tuple[str | None, Notice]] = [(None, notice) for notice in self.account_notices]
        found += [(table.name, notice) for table in self.tables for notice in table.notices]
        return sorted(found, key=lambda pair: pair[1].at)

    @property
    def shown_notices(self) -> list[tuple[str | None, Notice]]:
        """All notices, in a report on one table. Otherwise only those about people, or the guard as a whole."""
        return [(table, each) for table, each in self.notices if self.table or table is None or each.event in BY_PEOPLE]


@dataclass(frozen=True)
class Report:
    table: str | None  # the table that was asked for; None for all
    span: Span
    parts: Sequence[PlaceReport]  # the most throttled first
    names_places: bool  # several places were asked for
    place_noun: str  # what the user would call one of them
    failures: Sequence[str] = ()  # for a page; in a terminal they go to standard error


def total(figures: Iterable[Figures]) -> Figures:
    listed = list(figures)
    return Figures(**{name: sum(getattr(each, name) for each in listed) for name in Figures.model_fields})


def by_cause(incidents: Iterable[PastIncident]) -> dict[Cause, list[PastIncident]]:
    """The incidents by cause, the commonest cause first."""
    found = defaultdict(list)
    for incident in incidents:
        found[incident.cause].append(incident)
    return dict(sorted(found.items(), key=lambda pair: (-len(pair[1]), pair[0])))


def by_tag(parts: Iterable[PlaceReport]) -> dict[tuple[str, str | None], list[TableReport]]:
    """The tables by tag key and value, the costliest value of a key first. The value is None if the tag is missing."""
    found = defaultdict(list)
    for part in parts:
        for table in part.tables:
            for tag in table.tags.items():
                found[tag].append(table)
    order = sorted(found, key=lambda tag: (tag[0], -sum(table.totals.usd for table in found[tag]), tag[1] or ""))
    return {tag: found[tag] for tag in order}


def lengths(incidents: Iterable[PastIncident]) -> Lengths:
    seconds = [incident.seconds for incident in incidents if incident.seconds is not None]
    return Lengths(median(seconds), max(seconds)) if seconds else Lengths(None, None)

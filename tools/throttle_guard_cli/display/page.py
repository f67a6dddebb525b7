"""What a report holds. Times are seconds since the epoch, rates are capacity units a second, and text is plain."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from enum import StrEnum
from typing import NamedTuple

from throttle_guard.core import text
from throttle_guard.core.durations import DAY, MINUTE


class Kind(StrEnum):
    DIAGNOSIS = "diagnosis"
    CHANGE = "change"
    RESTORE = "way back"
    OWNER = "owner"  # a person's change
    MESSAGE = "message"
    PAGE = "page"  # a message that needs a person


class Event(NamedTuple):
    at: float
    kind: Kind
    text: str
    body: str = ""  # of a message


class Point(NamedTuple):
    """The minute that starts `at`, or the average over a chart's longer period."""

    at: float
    demand: float
    throttled: float  # the part of the demand that was turned away
    limit: float | None = None


@dataclass(frozen=True)
class Panel:
    label: str
    points: Sequence[Point]  # evenly spaced, oldest first
    marks: Sequence[Event] = ()


@dataclass(frozen=True)
class Chart:
    """The reads, or the writes, of one table or index. Its panels share their scales."""

    title: str
    panels: Sequence[Panel]
    period_seconds: int = MINUTE  # of each point


class Line(NamedTuple):
    """An event as it is shown. A line with no kind counts the events that were left out."""

    time: str
    kind: str
    text: str
    body: str = ""


@dataclass(frozen=True)
class Timeline:
    title: str
    events: Sequence[Event]  # oldest first
    is_dated: bool = False  # even if all its events are on one day

    def lines(self, most: int) -> list[Line]:
        """At most `most` lines. The middle is left out, since the first and last events say how it began and ended."""
        is_dated = self.is_dated or len({event.at // DAY for event in self.events}) > 1
        pattern = "%b %d %H:%M:%S" if is_dated else "%H:%M:%S"
        lines = [
            Line(datetime.fromtimestamp(event.at, UTC).strftime(pattern), event.kind, event.text, event.body)
            for event in self.events
        ]
        if (extra := len(lines) - most + 1) > 1:
            lines[most // 2 : most // 2 + extra] = [Line("", "", f"({extra:,} events left out)")]
        return lines


@dataclass(frozen=True)
class Outcome:
    """One controller's row in a comparison."""

    controller: str
    requested_units: float
    throttled_units: float
    cost_usd: float
    cost_by_the_hour_usd: float
    changes: int = 0
    messages: int = 0

    @property
    def cells(self) -> dict[str, str]:
        share = self.throttled_units / (self.requested_units or 1)
        return {
            "Controller": self.controller,
            "Throttled": fine_percent(share),
            "Units throttled": f"{self.throttled_units:,.0f}",
            "Cost": text.usd(self.cost_usd),
            "By the hour": text.usd(self.cost_by_the_hour_usd),
            "Changes": f"{self.changes:,}",
            "Messages": f"{self.messages:,}",
        }


@dataclass(frozen=True)
class Grid:
    """Rows of words and figures. On a narrow screen each row becomes a block, headed by its first cell."""

    title: str
    rows: Sequence[Mapping[str, str]]  # by heading, the most important first
    figures: Collection[str] = ()  # the headings of the columns that align to the right
    is_whole: bool = False  # whether every row is shown, however many

    def shown(self, most: int) -> Sequence[Mapping[str, str]]:
        return self.rows if self.is_whole else self.rows[:most]

    def left_out(self, most: int) -> str:
        extra = len(self.rows) - len(self.shown(most))
        return f"({extra:,} of {len(self.rows):,} left out; --json lists them all)" if extra > 0 else ""


class Dot(NamedTuple):
    """One choice of settings. Dots of the same `group` have the same marker."""

    group: str
    usd_per_month: float
    throttled_share: float
    label: str = ""


@dataclass(frozen=True)
class Scatter:
    """Cost against throttling."""

    title: str
    dots: Sequence[Dot]


@dataclass(frozen=True)
class Section:
    title: str
    summary: str = ""
    comparison: Sequence[Outcome] = ()
    charts: Sequence[Chart] = ()  # the most important first
    timelines: Sequence[Timeline] = ()
    notes: Sequence[str] = ()
    grids: Sequence[Grid] = ()
    scatter: Scatter | None = None
    listings: Mapping[str, str] = field(default_factory=dict)  # code and commands by title, which are never folded


@dataclass(frozen=True)
class HtmlPage:
    title: str
    source: str  # where the figures come from, above all whether they are simulated
    sections: Sequence[Section]


def dollars(usd: float) -> str:
    """`usd` as text, with cents only below $10."""
    return text.usd(usd) if 0.005 <= usd < 10 else f"${usd:,.0f}"


def fine_percent(share: float) -> str:
    return "<0.01%" if 0 < share < 0.00005 else f"{share:.2%}"


def abridged(body: str, most_lines: int) -> str:
    lines = body.splitlines()
    if (extra := len(lines) - most_lines + 1) > 1:
        lines[-extra:] = [f"({extra:,} lines left out)"]
    return "\n".join(lines)

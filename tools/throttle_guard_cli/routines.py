"""The surges that recur on a table, and what the guard does about each: as text, as JSON and as a known peak."""

import math
from dataclasses import dataclass
from datetime import UTC, datetime

from throttle_guard.core import remedies, text
from throttle_guard.core.durations import DAY, MINUTE, WEEK
from throttle_guard.core.floors import routines
from throttle_guard.core.model.change import Motive
from throttle_guard.core.model.history import Routine, TrafficHistory
from throttle_guard.core.model.snapshot import Snapshot
from throttle_guard.core.model.state import TableState
from throttle_guard.core.model.table import Direction, Side
from throttle_guard.core.regions import global_tables
from throttle_guard.core.views import TableViews
from throttle_guard.fields import WEEKDAYS
from throttle_guard.notify.wording import phrases
from throttle_guard_cli.output import Json, iso, side_json


@dataclass(frozen=True)
class Learned:
    side: Side
    routine: Routine
    next_at: float  # the start of the present or next run
    share: float  # the side's units for each of the table's
    prepares: bool | None = None  # None if that cannot be told
    why_not: str | None = None

    def words(self, now: float, verb: str = "prepares") -> str:
        routine = self.routine
        verdict = {
            True: f"The guard {verb} for it.",
            False: f"Not prepared for: {self.why_not}",
            None: f"Whether it is prepared for is unknown: {self.why_not}",
        }[self.prepares]
        return (
            f"Routine: the {self.side} surge {text.period(routine.period_seconds)}, to "
            f"{phrases.rate_range(routine.least_units, routine.units)} for up to "
            f"{text.duration(routine.seconds)}; due at {text.when(self.next_at, now)}. {verdict}"
        )

    def json(self) -> Json:
        figures = self.routine.model_dump(include={"period_seconds", "seconds", "units", "least_units", "runs"})
        verdict = {"next_run": iso(self.next_at), "prepares": self.prepares, "why_not": self.why_not}
        return side_json(self.side) | figures | verdict

    def as_peak(self, table: str) -> str:
        """The routine as a `[[peaks]]` entry for throttle-guard.toml."""
        routine, start = self.routine, self.next_at // MINUTE * MINUTE
        first = datetime.fromtimestamp(start, UTC)
        lines = ["[[peaks]]", f'table = "{table}"', f'time = "{first:%H:%M}"', 'timezone = "UTC"']
        if routine.period_seconds == WEEK:
            lines.append(f'days = ["{WEEKDAYS[first.weekday()]}"]')
        elif routine.period_seconds != DAY:
            lines += [f"date = {first:%Y-%m-%d}", f"every_minutes = {round(routine.period_seconds / MINUTE)}"]
        minutes = math.ceil(min(DAY, self.next_at + routine.seconds - start) / MINUTE)
        return "\n".join([*lines, f"minutes = {minutes}", self._load_line()])

    def _load_line(self) -> str:
        """The entry's line for the load. A peak's writes are in the table's units, even if only an index needs more."""
        is_write = self.side.direction == Direction.WRITE
        share = (self.share or 1) if is_write else 1
        units, least_units = (math.ceil(each / share) for each in (self.routine.units, self.routine.least_units))
        line = f"{self.side.direction}s = {units}"
        if self.side.index and not is_write:
            line = f'index_reads = {{ "{self.side.index}" = {units} }}'
        return (
            f"{line}  # an estimate: with retries, it may be as low as {least_units}" if least_units < units else line
        )


def remembered(state: TableState, now: float) -> list[Learned]:
    """The routines that are still expected, with no verdict."""
    return [
        Learned(history.side, routine, next_at, history.share)
        for history in state.histories
        for routine in history.routines
        if (next_at := routine.next_run(now))
    ]


def judged(snapshot: Snapshot, state: TableState) -> list[Learned]:
    """The routines on the table's present sides, each with whether the guard prepares for it."""
    found = []
    for each in remembered(state, snapshot.now):
        if each.side in snapshot.table.sides:
            why_not = _why_not(snapshot, state, state.history(each.side), each.routine)
            found.append(Learned(each.side, each.routine, each.next_at, each.share, not why_not, why_not))
    return found


def _why_not(snapshot: Snapshot, state: TableState, history: TrafficHistory, routine: Routine) -> str | None:
    views = TableViews(snapshot.table, state)
    remedy = remedies.for_limits(views.owners)
    if global_tables.permanent_blocker(snapshot, state, remedy, history.side, Motive.PEAK):
        return "this Region's guard may not raise that limit of a global table."
    if remedy not in snapshot.profile.remedies:
        return f'the profile "{snapshot.profile.name}" does not have {remedy}.'
    if routine not in routines.prepared_for(snapshot, state, views, history.side):
        cost = text.usd(routines.preparing_usd(snapshot, state, views, history.side, routine))
        saving = text.usd(routines.saved_usd(snapshot, state, history.side, routine))
        return f"that would cost {cost} a run, and by saved_request_factor it saves {saving}."
    if state.paused or snapshot.account.paused:
        return "the guard is paused."
    if state.budget_ended_at:
        return "the table's budget has ended."
    if history.lowered_by_person_at:
        return "a person has lowered the guard's raise."
    return None

"""The known peaks that are coming, and whether the guard's latest rehearsal could meet them, for `status`."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from throttle_guard.core import text
from throttle_guard.core.model.state import TableState
from throttle_guard_cli.output import Json, iso


@dataclass
class Coming:
    start: float
    end: float
    entry: str
    obstacles: dict[str, list[str]] = field(default_factory=dict)  # by table; empty where the peak can be met

    def lines(self, now: float) -> Iterator[str]:
        unmet = {table: reasons for table, reasons in self.obstacles.items() if reasons}
        verdict = "cannot be met" if unmet else "can be met"
        if list(self.obstacles) != [self.entry]:
            verdict += f" on {len(unmet or self.obstacles):,} of {text.count(len(self.obstacles), 'table')}"
        yield f"{self.entry} at {text.when(self.start, now)}, for {text.duration(self.end - self.start)}: {verdict}."
        yield from (f"  {table}: {text.sentences(*reasons)}" for table, reasons in unmet.items())

    def json(self) -> Json:
        tables = [{"table": table, "met": not each, "why_not": each} for table, each in self.obstacles.items()]
        return {"entry": self.entry, "start": iso(self.start), "end": iso(self.end), "tables": tables}


def gather(states: Iterable[TableState], now: float) -> list[Coming]:
    """Soonest first, with the tables of one entry together."""
    coming: dict[tuple[float, float, str], Coming] = {}
    for state in sorted(states, key=lambda state: state.table):
        for peak in state.coming_peaks:
            if peak.end > now:
                key = peak.start, peak.end, peak.entry
                coming.setdefault(key, Coming(*key)).obstacles[state.table] = peak.obstacles
    return [coming[key] for key in sorted(coming)]

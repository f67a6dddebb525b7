"""The input of an event's wording, which is a Scene, and its output, which is a Draft."""

from dataclasses import dataclass
from functools import cached_property

from throttle_guard.core.model.change import Change
from throttle_guard.core.model.snapshot import Snapshot
from throttle_guard.core.model.state import Incident, TableState
from throttle_guard.core.plan.approval import Approval, needed
from throttle_guard.core.views import TableViews


@dataclass(frozen=True)
class Scene:
    """The table that an event is about, as it is when the event is told."""

    snapshot: Snapshot
    state: TableState
    region: str

    @cached_property
    def views(self) -> TableViews:
        return TableViews(self.snapshot.table, self.state)

    @cached_property
    def approval(self) -> Approval | None:
        return needed(self.snapshot, self.state)

    @property
    def now(self) -> float:
        return self.snapshot.now

    @property
    def table_name(self) -> str:
        return self.state.table


@dataclass(frozen=True)
class Draft:
    """An event's words. The notifier adds the time and the severity, which makes it a Notice."""

    headline: str
    detail: str = ""
    commands: tuple[str, ...] = ()  # for a person to run
    incident: Incident | None = None
    changes: tuple[Change, ...] = ()
    offer: str = ""  # what `commands` would do, and for how much

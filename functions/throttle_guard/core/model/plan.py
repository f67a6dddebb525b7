"""The results of planning."""

from dataclasses import dataclass, field

from throttle_guard.core.model.blockers import Blocker
from throttle_guard.core.model.change import Change, SwitchIntent
from throttle_guard.core.model.floor import Floor


@dataclass
class Plan:
    """What is worth doing to a table now, most pressing first, and what stands in the way."""

    changes: list[Change] = field(default_factory=list)
    blockers: list[Blocker] = field(default_factory=list)
    switch_intent: SwitchIntent | None = None  # if the changes lead to a switch to on-demand
    floors: list[Floor] = field(default_factory=list)  # that it was made for
    later: list[float] = field(default_factory=list)  # when the changes that have to wait fall due

    def add(self, other: "Plan") -> None:
        self.changes += other.changes
        self.blockers += other.blockers
        self.switch_intent = other.switch_intent or self.switch_intent
        self.later += other.later

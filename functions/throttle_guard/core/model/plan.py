"""The results of planning."""

from dataclasses import dataclass, field

from throttle_guard.core.model.blockers import Blocker
from throttle_guard.core.model.change import Change, Demand, SwitchIntent


@dataclass
class Proposal:
    """What one remedy, or the restore, would change, and what stands in its way."""

    changes: list[Change] = field(default_factory=list)
    blockers: list[Blocker] = field(default_factory=list)
    switch_intent: SwitchIntent | None = None  # if the changes lead to a switch to on-demand


@dataclass
class Plan(Proposal):
    """Everything that is worth doing to a table now, most pressing first, and the demands that it answers."""

    demands: list[Demand] = field(default_factory=list)

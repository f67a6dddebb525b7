"""What every remedy is."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from throttle_guard.core import settings
from throttle_guard.core.config import RemedyName
from throttle_guard.core.model.change import Cause, Demand
from throttle_guard.core.model.plan import Proposal
from throttle_guard.core.model.snapshot import Snapshot
from throttle_guard.core.model.state import TableState
from throttle_guard.core.model.table import SettingKind
from throttle_guard.core.settings.rules import Api


@dataclass(frozen=True)
class Remedy:
    name: RemedyName
    causes: frozenset[Cause]  # those that it can help with
    sets: frozenset[SettingKind]
    # It gets the demands that it could help with, and changes nothing. Whether it is allowed is for the planner.
    propose: Callable[[Snapshot, TableState, Sequence[Demand]], Proposal]

    @property
    def is_free(self) -> bool:
        return all(settings.RULES[kind].is_free for kind in self.sets)

    @property
    def only_raises_limits(self) -> bool:
        """Such a remedy takes effect within a minute or two, and can be undone."""
        return all(settings.RULES[kind].is_limit for kind in self.sets)

    @property
    def apis(self) -> set[Api]:
        """The calls that it needs the right to make."""
        return {settings.RULES[kind].api for kind in self.sets}

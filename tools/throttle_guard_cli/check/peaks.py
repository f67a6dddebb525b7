"""Rehearses each known peak on all its tables, with the guard's own code, and adds up what they need together."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import cached_property

from throttle_guard.aws import scaling
from throttle_guard.context import Context
from throttle_guard.controller import observe, peers
from throttle_guard.core import text, tuning
from throttle_guard.core.assess import assess
from throttle_guard.core.config import Peak
from throttle_guard.core.cost import pricing
from throttle_guard.core.durations import DAY, HOUR
from throttle_guard.core.model.change import new_values
from throttle_guard.core.model.plan import Blocker, Budget, Obstacle
from throttle_guard.core.model.snapshot import Snapshot
from throttle_guard.core.model.state import TableState
from throttle_guard.core.observe.peaks import Occurrence, next_occurrence
from throttle_guard.core.plan.rehearsal import Rehearsal, rehearse
from throttle_guard.notify.wording.draft import Scene
from throttle_guard_cli import fleet
from throttle_guard_cli.check.profiles import Choice

AMPLE_USD = 1e12


def budget_in(blocker: Blocker) -> Budget | None:
    return blocker.cap if isinstance(blocker.cap, Budget) else None


@dataclass(frozen=True)
class TablePeak:
    scene: Scene
    occurrence: Occurrence

    def with_budget(self, usd: float | None, until: float = math.inf) -> Rehearsal:
        start, end, peak = self.occurrence
        occurrence = Occurrence(start, min(end, until), peak.model_copy(update={"budget_usd": usd}))
        # The table may be drawing on the budget of another peak that is under way, so clear that budget.
        return rehearse(self.scene.snapshot, self.scene.state.model_copy(update={"peak_budget": None}), occurrence)

    def budgets_passed(self, usd: float | None) -> list[Budget]:
        return list(dict.fromkeys(filter(None, map(budget_in, self.with_budget(usd).blockers))))

    @cached_property
    def funded(self) -> Rehearsal:
        """The rehearsal with no limit on money. A budget would understate the cost, and hide other blockers."""
        return self.with_budget(AMPLE_USD)

    @property
    def owners_usd(self) -> float:
        """What the table costs during the peak in any case, besides what the guard adds."""
        (start, end, _), plan = self.occurrence, self.funded.plan
        owners, prices = self.scene.snapshot.table, self.scene.snapshot.config.prices
        guards = owners.with_values(new_values(plan.changes))
        use = dict.fromkeys(owners.sides, 0.0) | {floor.side: floor.demand_units for floor in plan.floors}
        usd_per_hour = pricing.usd_per_hour(prices, guards, use) - pricing.extra_at_use(prices, guards, owners, use)
        return usd_per_hour * (end - start) / HOUR

    @property
    def is_idle(self) -> bool:
        """Whether the peak's factor has no load to multiply yet. That is not a problem, but nothing is rehearsed."""
        return self.funded.blockers == [Blocker(Obstacle.NO_USUAL_LOAD)]

    @cached_property
    def short_of(self) -> list[Budget]:
        """The budgets that this table's share of the peak exceeds, even without the other tables."""
        return self.budgets_passed(self.occurrence.peak.budget_usd) if self.funded.plan.changes else []

    @property
    def first_day_usd(self) -> float:
        raised_at = max(self.scene.now, self.occurrence.start - tuning.PEAK_RAISE_LEAD_SECONDS)
        until = raised_at + DAY - tuning.BUDGET_LOOKAHEAD_SECONDS
        return self.funded.usd if self.occurrence.end <= until else self.with_budget(AMPLE_USD, until).usd


@dataclass(frozen=True)
class RehearsedPeak:
    position: int  # among the file's peaks
    occurrence: Occurrence
    shared_usd: float  # daily_budget_usd
    tables: list[TablePeak]
    unreadable: Mapping[str, str]  # why, by table

    @cached_property
    def usd(self) -> float:
        return sum(table.funded.usd for table in self.tables)

    @property
    def total_usd(self) -> float:
        return self.usd + sum(table.owners_usd for table in self.tables)

    @cached_property
    def first_day_usd(self) -> float:
        return sum(table.first_day_usd for table in self.tables)

    @property
    def is_over_budget(self) -> bool:
        """Whether the tables together pass the peak's own budget, or else the shared one."""
        own_usd = self.occurrence.peak.budget_usd
        return self.first_day_usd > self.shared_usd if own_usd is None else self.usd > own_usd

    @cached_property
    def enough_usd(self) -> int:
        """A `budget_usd` that is enough. A raise has to be affordable at full use, so this can exceed the cost."""
        usd = max(1, math.ceil(self.usd))
        for table in self.tables:
            while table.short_of and table.budgets_passed(usd):
                usd = math.ceil(1.1 * usd)
        return usd


def rehearse_all(context: Context, in_file: Sequence[Peak], choices: Mapping[str, Choice]) -> list[RehearsedPeak]:
    """Rehearse the upcoming peaks that are meant for this account and Region."""
    config, now = context.config, context.clock.now()
    here = {position: peak for position, peak in enumerate(in_file) if peak in config.peaks}
    coming = {position: found for position, peak in here.items() if (found := next_occurrence(peak, now))}
    names = [name for name in choices if any(fnmatchcase(name, each.peak.table) for each in coming.values())]
    scenes, unreadable = _read(context, {name: choices[name] for name in names}, now) if names else ({}, {})
    return [
        RehearsedPeak(
            position,
            occurrence,
            config.daily_budget_usd,
            [
                TablePeak(scene, occurrence)
                for name, scene in scenes.items()
                if fnmatchcase(name, occurrence.peak.table)
            ],
            {name: why for name, why in unreadable.items() if fnmatchcase(name, occurrence.peak.table)},
        )
        for position, occurrence in coming.items()
    ]


def _read(context: Context, choices: Mapping[str, Choice], now: float) -> tuple[dict[str, Scene], dict[str, str]]:
    """Each table as a new guard would find it, and why any could not be read."""
    found, errors = fleet.describe(context.aws, list(choices), context.account_reader.quotas(now))
    described = {table.name: table for table in found}

    def read(name: str) -> Snapshot:
        # A table that is `off` needs its metrics too, to show whether its own settings are enough.
        profile, state = replace(choices[name].profile, is_off=False), TableState(table=name)
        table = scaling.with_policies(context.aws, described[name])
        snapshot = peers.read(context, Snapshot(now, table, context.config, profile))
        return observe.with_load(context, snapshot, state, reads_the_past=False)

    snapshots, more_errors = fleet.read_each(sorted(described), read, "Reading metrics")
    scenes, unreadable = {}, {name: error.explanation for name, error in (errors | more_errors).items()}
    for name, snapshot in snapshots.items():
        state = TableState(table=name)
        if snapshot.usage is None:
            unreadable[name] = text.failure(snapshot.usage_failure)
            continue
        scenes[name] = Scene(snapshot, assess(snapshot, state)[0], context.region)
    return scenes, unreadable

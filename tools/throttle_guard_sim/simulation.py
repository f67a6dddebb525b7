"""Plays a scenario under one controller."""

from collections import Counter
from enum import StrEnum
from typing import NamedTuple

from throttle_guard_sim.application import Application
from throttle_guard_sim.cloud.account import Change, Json, caller
from throttle_guard_sim.cloud.clock import Phase, VirtualClock
from throttle_guard_sim.cloud.messaging import Notification
from throttle_guard_sim.cloud.physics import ON_DEMAND_WARM_UNITS
from throttle_guard_sim.cloud.region import Region
from throttle_guard_sim.cloud.wire import Answer, Call
from throttle_guard_sim.deployment import Deployment, Wiring
from throttle_guard_sim.owner import Owner
from throttle_guard_sim.proportional import Proportional
from throttle_guard_sim.rival import Rival
from throttle_guard_sim.scenario import IndexSpec, Scenario, SideSpec, TableSpec
from throttle_guard_sim.stepwise import Stepwise


class Controller(StrEnum):
    NONE = "none"
    GUARD = "guard"
    GUARD_HOOK = "guard-hook"
    PROPORTIONAL = "proportional"
    STEPWISE = "stepwise"
    ON_DEMAND = "on-demand"


GUARDS = (Controller.GUARD, Controller.GUARD_HOOK)
RIVALS: dict[Controller, type[Rival]] = {Controller.PROPORTIONAL: Proportional, Controller.STEPWISE: Stepwise}


class Totals(NamedTuple):
    requested_units: float
    throttled_units: float
    cost_usd: float


class Simulation:
    """Stop it at any moment to look, to change something, or to call it through `region.wire.session()`."""

    def __init__(self, scenario: Scenario, controller: Controller = Controller.GUARD, wiring: Wiring | None = None):
        self.scenario, self.clock = scenario, VirtualClock(scenario.start)
        self.region = Region(self.clock, scenario.aws, (wiring or Wiring()).alarms if controller in GUARDS else {})
        self.account = self.region.account
        for spec in scenario.tables:
            for name in spec.names:
                self.region.add_table(name, _on_demand(spec) if controller == Controller.ON_DEMAND else spec)
        self.calls: Counter[str] = Counter()  # the guard's
        self.region.wire.interceptors.append(self._count)
        self.owner = Owner(self.region)
        if controller != Controller.ON_DEMAND:
            for change in scenario.changes:
                self.owner.plan(change)
        if scenario.history_minutes:
            self.run(scenario.history_minutes)
        self._before = self._totals  # the history counts in no result
        self.guard: Deployment | None = None
        if controller in GUARDS:
            self.guard = Deployment(self.region, None if wiring else scenario.config, wiring or Wiring())
        if controller == Controller.GUARD_HOOK:
            Application(self.region)
        if controller in RIVALS:
            self.region.scaling.targets.clear()
            lag_seconds = scenario.aws.seconds_until_queryable
            first_seconds = lag_seconds % 60 if scenario.history_minutes else 60 + lag_seconds
            self.clock.every_minute(first_seconds, RIVALS[controller](self.account).evaluate, Phase.TASK)

    @property
    def _totals(self) -> Totals:
        tables = self.account.every_table
        return Totals(*(sum(getattr(table, name) for table in tables) for name in Totals._fields))

    def _count(self, answer: Answer, call: Call) -> Json:
        if caller.get() == "guard":
            self.calls[f"{call.service}:{call.operation}"] += 1
        return answer(call)

    def run(self, until_minute: float | None = None) -> "Simulation":
        minute = self.scenario.minutes if until_minute is None else until_minute
        self.sleep(self.clock.start + 60 * minute - self.clock.now())
        return self

    # With these two, the simulation is also the clock for a command that is run against it.
    def now(self) -> float:
        return self.clock.now()

    def sleep(self, seconds: float) -> None:
        self.clock.run_until(self.clock.now() + seconds)
        self.account.advance()

    @property
    def changes(self) -> list[Change]:
        return [change for change in self.account.changes if change.by == "guard"]

    def result(self) -> Json:
        """The public form. All but the incidents is measured here, not reported by the guard."""
        totals = Totals(*(total - before for total, before in zip(self._totals, self._before, strict=True)))
        return {
            "requested_units": round(totals.requested_units),
            "throttled_units": round(totals.throttled_units),
            "cost_usd": round(totals.cost_usd, 6),
            "incidents": self.guard.incidents if self.guard else [],
            "changes": [_public(change) for change in self.changes],
            "notifications": [_public_message(sent) for sent in self.region.sns.notifications],
            **({"pager": [*map(_public_message, self.guard.pager)]} if self.guard and self.guard.pager else {}),
            "drift": [_public(change) for change in self.owner.drift()] if self.guard else [],
            "refused": [change.model_dump() | {"reason": reason} for change, reason in self.owner.refused],
        }


def _public_message(sent: Notification) -> Json:
    """The scenario itself says which profile a table has."""
    attributes = {name: value for name, value in sent.attributes.items() if name != "profile"}
    return {"second": round(sent.second), "subject": sent.subject, "body": sent.body, **attributes}


def _public(change: Change) -> Json:
    place = {"second": round(change.second), "table": change.table, "index": change.index}
    return place | {"setting": change.setting, "from": change.old, "to": change.new}


def _on_demand(table: TableSpec) -> TableSpec:
    """The table as it would be on demand from the start, with no maximum."""
    indexes = [index.model_copy(update=_on_demand_sides(index)) for index in table.indexes]
    return table.model_copy(update={"mode": "on-demand", "indexes": indexes, **_on_demand_sides(table)})


def _on_demand_sides(resource: TableSpec | IndexSpec) -> dict[str, SideSpec]:
    sides = {}
    for direction, spec in (("read", resource.read), ("write", resource.write)):
        warm = max(spec.warm or 0, ON_DEMAND_WARM_UNITS[direction])
        sides[direction] = spec.model_copy(update={"auto_scaling": None, "maximum": None, "warm": warm})
    return sides

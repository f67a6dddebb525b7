"""Plays a scenario under one controller."""

from collections import Counter
from enum import StrEnum

from throttle_guard_sim.application import Application
from throttle_guard_sim.cloud.account import Change, Json, caller
from throttle_guard_sim.cloud.clock import Phase, VirtualClock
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


RIVALS: dict[Controller, type[Rival]] = {Controller.PROPORTIONAL: Proportional, Controller.STEPWISE: Stepwise}


class Simulation:
    """Stop it at any moment to look, to change something, or to call it through `region.wire.session()`."""

    def __init__(self, scenario: Scenario, controller: Controller = Controller.GUARD, wiring: Wiring | None = None):
        has_guard = controller in (Controller.GUARD, Controller.GUARD_HOOK)
        self.scenario, self.clock = scenario, VirtualClock(scenario.start)
        self.region = Region(self.clock, scenario.aws, (wiring or Wiring()).alarms if has_guard else {})
        self.account = self.region.account
        for spec in scenario.tables:
            for name in spec.names:
                self.region.add_table(name, _on_demand(spec) if controller == Controller.ON_DEMAND else spec)
        self.calls: Counter[str] = Counter()  # the guard's
        self.region.wire.interceptors.append(self._count)
        self.guard = (
            Deployment(self.region, None if wiring else scenario.config, wiring or Wiring()) if has_guard else None
        )
        if controller == Controller.GUARD_HOOK:
            Application(self.region)
        if controller in RIVALS:
            self.region.scaling.targets.clear()
            first_seconds = 60 + scenario.aws.seconds_until_queryable
            self.clock.every_minute(first_seconds, RIVALS[controller](self.account).evaluate, Phase.TASK)
        self.owner = Owner(self.region)
        if controller != Controller.ON_DEMAND:
            for change in scenario.changes:
                self.owner.plan(change)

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
        tables = self.account.every_table
        return {
            "requested_units": round(sum(table.requested_units for table in tables)),
            "throttled_units": round(sum(table.throttled_units for table in tables)),
            "cost_usd": round(sum(table.cost_usd for table in tables), 6),
            "incidents": self.guard.incidents if self.guard else [],
            "changes": [_public(change) for change in self.changes],
            "notifications": [
                {"second": round(sent.second), "subject": sent.subject, "body": sent.body, **sent.attributes}
                for sent in self.region.sns.notifications
            ],
            "drift": [_public(change) for change in self.owner.drift()] if self.guard else [],
            "refused": [change.model_dump() | {"reason": reason} for change, reason in self.owner.refused],
        }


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

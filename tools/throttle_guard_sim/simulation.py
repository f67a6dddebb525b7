"""Plays a scenario under one controller."""

import io
import math
from collections import Counter
from enum import StrEnum
from functools import partial
from typing import NamedTuple

from throttle_guard_cli.advise.model import AccountAdvice, Advice
from throttle_guard_sim import advised
from throttle_guard_sim.application import Application
from throttle_guard_sim.cloud.account import Change, Json, caller
from throttle_guard_sim.cloud.clock import Phase, VirtualClock
from throttle_guard_sim.cloud.cloud import Cloud
from throttle_guard_sim.cloud.messaging import Notification
from throttle_guard_sim.cloud.physics import ON_DEMAND_WARM_UNITS
from throttle_guard_sim.cloud.region import Region
from throttle_guard_sim.cloud.wire import Answer, Call
from throttle_guard_sim.deployment import Deployment, Wiring
from throttle_guard_sim.owner import Owner
from throttle_guard_sim.proportional import Proportional
from throttle_guard_sim.rival import Rival
from throttle_guard_sim.scenario import REPLICA_SETTINGS, IndexSpec, Scenario, SideSpec, TableSpec
from throttle_guard_sim.stepwise import Stepwise


class Controller(StrEnum):
    NONE = "none"
    GUARD = "guard"
    GUARD_HOOK = "guard-hook"
    ADVISED = "advised"
    ADVISED_HOOK = "advised-hook"
    PROPORTIONAL = "proportional"
    STEPWISE = "stepwise"
    ON_DEMAND = "on-demand"


ADVISED = (Controller.ADVISED, Controller.ADVISED_HOOK)
HOOKED = (Controller.GUARD_HOOK, Controller.ADVISED_HOOK)
GUARDS = (Controller.GUARD, Controller.GUARD_HOOK, *ADVISED)
RIVALS: dict[Controller, type[Rival]] = {Controller.PROPORTIONAL: Proportional, Controller.STEPWISE: Stepwise}


class Totals(NamedTuple):
    requested_units: float
    throttled_units: float
    cost_usd: float
    cost_by_the_hour_usd: float


class Simulation:
    """Stop it at any moment to look, to change something, or to call it through `region.wire.session()`.

    `region`, `account`, `guard`, `calls` and `changes` are the first Region's. `regions` and `guards` have them all.
    """

    def __init__(self, scenario: Scenario, controller: Controller = Controller.GUARD, wiring: Wiring | None = None):
        """`wiring` is that of the first Region's guard, whose functions then read their own configuration."""
        self.scenario, self.clock = scenario, VirtualClock(scenario.start)
        guarded = [name for name in scenario.region_names if controller in GUARDS and scenario.config_in(name)]
        wirings = {name: wiring if wiring and name == scenario.region else Wiring() for name in guarded}
        self.cloud = Cloud(self.clock, scenario.aws_in, {name: each.alarms for name, each in wirings.items()})
        self.regions = {name: self.cloud.region(name) for name in scenario.region_names}
        self.region = self.regions[scenario.region]
        self.account = self.region.account
        self._add_tables(is_on_demand=controller == Controller.ON_DEMAND)
        self._plan_isolation()
        self.calls: Counter[str] = Counter()  # the guard's
        self.region.wire.interceptors.append(self._count)
        self.owner = Owner(self.cloud, scenario.region)
        for change in scenario.changes:
            if controller != Controller.ON_DEMAND or change.setting in REPLICA_SETTINGS:
                self.owner.plan(change)
        if scenario.history_minutes:
            self.run(scenario.history_minutes)
        self._before = self._totals(hours_ended_by=self.now())  # the history counts in no result
        configs = {name: scenario.config_in(name) for name in wirings}
        self.advice: AccountAdvice | None = None
        if controller in ADVISED:
            config = scenario.config_in(scenario.region) or scenario.config
            self.advice = advised.ask(self.cloud, scenario.region, config, has_hook=controller in HOOKED)
            configs[scenario.region] = advised.follow(self.advice, self.owner, self.clock, config)
        output = io.StringIO()
        self.guards = {
            name: Deployment(self.regions[name], None if each is wiring else configs[name], each, output)
            for name, each in wirings.items()
        }
        self.guard = self.guards.get(scenario.region)
        for name, region in self.regions.items():
            if controller in HOOKED and name in self.guards:
                Application(region)
            if controller in RIVALS:
                self._start_rival(RIVALS[controller], region)

    def _add_tables(self, is_on_demand: bool) -> None:
        for table in self.scenario.tables:
            specs = {self.region.name: table} | {region: table.replica_in(region) for region in table.replicas}
            if is_on_demand:
                specs = {region: _on_demand(spec) for region, spec in specs.items()}
            for name in table.names:
                self.cloud.add_table(name, specs)

    def _plan_isolation(self) -> None:
        for name, spec in self.scenario.regions.items():
            for first, last in spec.unreachable:
                self.clock.after(60 * first, partial(self.cloud.set_isolated, name, True))
                self.clock.after(60 * last, partial(self.cloud.set_isolated, name, False))

    def _start_rival(self, rival: type[Rival], region: Region) -> None:
        region.scaling.targets.clear()
        lag_seconds = self.scenario.aws.seconds_until_queryable
        first_seconds = lag_seconds % 60 if self.scenario.history_minutes else 60 + lag_seconds
        self.clock.every_minute(first_seconds, rival(region.account).evaluate, Phase.TASK)

    def _totals(self, hours_ended_by: float = math.inf) -> Totals:
        tables = [table for region in self.cloud.regions.values() for table in region.account.every_table]
        return Totals(
            sum(table.requested_units for table in tables),
            sum(table.throttled_units for table in tables),
            sum(table.cost_usd for table in tables),
            sum(table.bill.by_the_hour_usd(hours_ended_by) for table in tables),
        )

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
        self.cloud.advance()

    @property
    def changes(self) -> list[Change]:
        return [change for change in self.account.changes if change.by == "guard"]

    def result(self) -> Json:
        """The public form. All but the incidents and the advice is measured here, not reported by the guard."""
        totals = Totals(*(total - before for total, before in zip(self._totals(), self._before, strict=True)))
        regions = self.cloud.regions.values()
        changes = [change for region in regions for change in region.account.changes if change.by == "guard"]
        notifications = [
            (region.name, _public_message(sent)) for region in regions for sent in region.sns.notifications
        ]
        pager = [(name, _public_message(sent)) for name, guard in self.guards.items() for sent in guard.pager]
        drift = self.owner.drift() if self.guards else []
        refused = [
            (change.region or self.region.name, change.model_dump(exclude={"region"}) | {"reason": reason})
            for change, reason in self.owner.refused
        ]
        return {
            "requested_units": round(totals.requested_units),
            "throttled_units": round(totals.throttled_units),
            "cost_usd": round(totals.cost_usd, 6),
            "cost_by_the_hour_usd": round(totals.cost_by_the_hour_usd, 6),
            "incidents": self.guard.incidents if self.guard else [],
            "changes": self._listed([(change.region, _public(change)) for change in changes]),
            "notifications": self._listed(notifications),
            **({"advice": list(map(_public_advice, self.advice.tables))} if self.advice else {}),
            **({"pager": self._listed(pager)} if pager else {}),
            "drift": self._listed([(change.region, _public(change)) for change in drift]),
            "refused": self._listed(refused),
        }

    def _listed(self, entries: list[tuple[str, Json]]) -> list[Json]:
        """With several Regions, each entry says which it is from, and they are merged in order of time."""
        if len(self.regions) == 1:
            return [entry for _, entry in entries]
        placed = [entry | {"region": region} for region, entry in entries]
        return sorted(placed, key=lambda entry: entry.get("second", 0))


def _public_message(sent: Notification) -> Json:
    """The scenario itself says which profile a table has."""
    attributes = {name: value for name, value in sent.attributes.items() if name != "profile"}
    return {"second": round(sent.second), "subject": sent.subject, "body": sent.body, **attributes}


def _public_advice(advice: Advice) -> Json:
    usd = round(advice.advised.usd, 2) if advice.advised else None
    return {"table": advice.table, "verdict": advice.verdict, "usd_per_month": usd}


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

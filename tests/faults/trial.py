"""Plays a case to its end, and holds each Region's guard to the promises in docs/guide/security.md.

It judges by the simulator's facts, not the guard's. Each complaint starts with the number of its promise.
"""

from functools import cached_property
from random import Random

from tests import scenarios
from tests.faults import global_outcome_checks, outcome_checks
from tests.faults.absences import Absences
from tests.faults.call_checks import CallChecker
from tests.faults.global_call_checks import GlobalCallChecker
from tests.faults.injection import Injector
from tests.faults.loads import ROUGH_MINUTES
from tests.faults.meddling import Meddler
from throttle_guard_sim.scenario import Scenario
from throttle_guard_sim.simulation import Controller, Simulation

LONGEST_HOURS = 34  # the last change may wait for several decreases, and its news for the daily summary
STEP_SECONDS = 5  # of simulated traffic, within which a pre-warm may have taken effect
HOURS_END_MINUTES = 10  # no tick is lost in these, since capacity that outlasts a clock hour is billed for the next


class LateScenario(Scenario):
    """It starts some minutes after midnight."""

    start_minute: int

    @property
    def start(self):
        return super().start + 60 * self.start_minute


class WatchedGuard:
    """One Region's guard, with the faults that strike it and the checks of its calls."""

    def __init__(self, trial, region, random):
        simulation = trial.simulation
        self.region, self.account = region.name, region.account
        self.faults = [fault for fault in trial.case.faults if fault.region in (None, region.name)]
        self.ledger = scenarios.ledger_of(simulation, region.name)
        self._announced = scenarios.with_topic(simulation, "json", region.name)
        self.calls = CallChecker(trial, region)
        GlobalCallChecker(trial, region, self.calls)
        self.injector = Injector(simulation, region, self.faults, random)

    @property
    def changes(self):
        return [change for change in self.account.changes if change.by == "guard"]

    def notices(self):
        return [notice | {"region": self.region} for message in self._announced() for notice in message["notices"]]


class Trial:
    def __init__(self, case):
        self.case = case
        config = scenarios.with_tag_profiles(case.scenario.get("config", {}))
        scenario = LateScenario(**case.scenario | {"config": config}, minutes=120, start_minute=case.start_minute)
        self.simulation = Simulation(scenario, Controller.GUARD_HOOK if case.has_hook else Controller.GUARD)
        self.account, self.owner = self.simulation.account, self.simulation.owner
        self.names = list(self.account.tables)
        self.broken = []
        self.raced = set()  # the tables on which a person's change and a guard's may have crossed
        self.meddler, self.absences = Meddler(self.simulation, case.meddling), Absences(self.simulation, case.absences)
        random, regions = Random(case.seed), self.simulation.regions
        self.guards = {name: WatchedGuard(self, regions[name], random) for name in self.simulation.guards}

    def run(self):
        self.simulation.run(ROUGH_MINUTES)
        self._settle()
        checks = (*outcome_checks.ALL, *global_outcome_checks.ALL)
        self.broken += [complaint for check in checks for complaint in check(self)]
        assert not self.broken, "\n".join([*self.broken, "", *map(str, self.every_change)])
        return self

    @cached_property
    def without_guard(self):
        """The simulation after the same traffic, with no guard."""
        return Simulation(self.simulation.scenario, Controller.NONE).run(self.account.second / 60)

    @cached_property
    def only_prewarmed(self):
        """Like `without_guard`, but the tables are given the guard's pre-warms, for nothing."""
        prewarms = [change for change in self.every_change if change.setting.endswith("warm")]
        if not prewarms:
            return self.without_guard
        simulation = Simulation(self.simulation.scenario, Controller.NONE)
        for change in prewarms:
            simulation.run(
                min(change.second + simulation.scenario.aws.prewarm_seconds - STEP_SECONDS, self.account.second) / 60
            )
            warmed = scenarios.lane(
                simulation, change.index, change.setting.partition(".")[0], change.table, change.region
            )
            warmed.warm = max(warmed.warm, change.new)
        return simulation.run(self.account.second / 60)

    @property
    def tables(self):
        """Those that are there now, with each replica of a global table."""
        return [table for region in self.simulation.regions.values() for table in region.account.tables.values()]

    @property
    def every_change(self):
        """By anyone, in any Region."""
        changes = [change for region in self.simulation.regions.values() for change in region.account.changes]
        return sorted(changes, key=lambda change: change.second)

    def notices(self):
        return [notice for guard in self.guards.values() for notice in guard.notices()]

    def _settle(self):
        """Most of the timer's ticks are lost from here on, which saves time and must not matter."""
        while self.account.second < LONGEST_HOURS * 3600:
            self.absences.set_timers(are_running=False)
            self.simulation.sleep(60 * self._ticks_to_lose())
            self.absences.set_timers(are_running=True)
            self.simulation.sleep(60)
            if self._is_over():
                break
        self.simulation.sleep(0)

    def _ticks_to_lose(self):
        before_the_hours_end = 59 - HOURS_END_MINUTES - self.simulation.now() % 3600 // 60
        return max(0, min(3 if self.account.second < 3 * 3600 else 29, before_the_hours_end))

    def _is_over(self):
        ledgers = [guard.ledger for guard in self.guards.values()]
        states = [state for ledger in ledgers for name in self.names if (state := ledger.state(name))]
        has_work = any(state.outbox or any(override.unconfirmed for override in state.overrides) for state in states)
        minute = int(self.account.second // 60)
        has_traffic = any(lane.rate(minute - 1) for table in self.tables for lane in table.lanes)
        is_changing = any(table.switching or table.is_updating for table in self.tables)
        has_mail = any(any(ledger.mail()) for ledger in ledgers)
        is_rough = minute < self.case.calm_minute
        return not (
            is_rough or has_work or has_traffic or is_changing or has_mail or outcome_checks.left_in_silence(self)
        )

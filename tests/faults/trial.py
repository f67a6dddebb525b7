"""Plays a case to its end, and holds the guard to the promises in docs/safety.md.

It judges by the simulator's facts, not the guard's. Each complaint starts with the number of its promise.
"""

from functools import cached_property
from random import Random

from tests import scenarios
from tests.faults import outcome_checks
from tests.faults.call_checks import CallChecker
from tests.faults.cases import ROUGH_MINUTES
from tests.faults.injection import Injector
from tests.faults.meddling import Meddler
from throttle_guard_sim.simulation import Controller, Simulation

LONGEST_HOURS = 28


class Trial:
    def __init__(self, case):
        self.case = case
        config, aws = case.scenario.get("config", {}), case.scenario.get("aws", {})
        scenario = scenarios.scenario(*case.scenario["tables"], config=config, aws=aws)
        self.simulation = Simulation(scenario, Controller.GUARD_HOOK if case.has_hook else Controller.GUARD)
        self.account, self.owner = self.simulation.account, self.simulation.owner
        self.ledger = scenarios.ledger_of(self.simulation)
        self.broken = []
        self._announced = scenarios.with_topic(self.simulation, "json")
        self.calls = CallChecker(self.simulation, case, Meddler(self.simulation, case.meddling))
        self.injector = Injector(self.simulation, case.faults, Random(case.seed))

    def run(self):
        self.simulation.run(ROUGH_MINUTES)
        self._settle()
        self.broken = self.calls.broken + [complaint for check in outcome_checks.ALL for complaint in check(self)]
        assert not self.broken, "\n".join([*self.broken, "", *map(str, self.account.changes)])
        return self

    @cached_property
    def without_guard(self):
        """The account after the same traffic, with no guard."""
        return Simulation(self.simulation.scenario, Controller.NONE).run(self.account.second / 60).account

    def notices(self):
        return [notice for message in self._announced() for notice in message["notices"]]

    def _settle(self):
        """Most of the timer's ticks are lost from here on, which saves time and must not matter."""
        guard = self.simulation.guard
        while self.account.second < LONGEST_HOURS * 3600:
            guard.is_running = False
            self.simulation.sleep(3 * 60 if self.account.second < 3 * 3600 else 29 * 60)
            guard.is_running = True
            self.simulation.sleep(60)
            if self._is_over():
                break
        self.simulation.sleep(0)

    def _is_over(self):
        states = [state for name in self.account.tables if (state := self.ledger.state(name))]
        has_work = any(state.outbox or any(override.unconfirmed for override in state.overrides) for state in states)
        tables = self.account.tables.values()
        has_traffic = any(lane.rate(int(self.account.second // 60) - 1) for table in tables for lane in table.lanes)
        is_switching = any(table.switching for table in tables)
        has_mail = any(self.ledger.mail())
        return not (has_work or has_traffic or is_switching or has_mail or outcome_checks.left_in_silence(self))

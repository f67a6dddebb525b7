"""Plays a scenario under several controllers."""

from collections.abc import Sequence

from throttle_guard.inputs import InputError, suggest
from throttle_guard_cli.output import progress
from throttle_guard_sim.scenario import Scenario
from throttle_guard_sim.simulation import Controller, Simulation

WITH_AND_WITHOUT = (Controller.NONE, Controller.GUARD)


def parse_controllers(names: str) -> list[Controller]:
    words = names.lower().replace(",", " ").split() or [""]
    for word in words:
        if word not in list(Controller):
            raise InputError(f'--controllers: there is no controller "{word}"; {suggest(word, Controller)}')
    return [Controller(word) for word in dict.fromkeys(words)]


def play(scenario: Scenario, controllers: Sequence[Controller] = WITH_AND_WITHOUT) -> dict[Controller, Simulation]:
    runs = {}
    for controller in controllers:
        runs[controller] = Simulation(scenario, controller)
        for minute in progress(range(scenario.history_minutes + 1, scenario.minutes + 1), f"Simulating {controller}"):
            runs[controller].run(minute)
    return runs

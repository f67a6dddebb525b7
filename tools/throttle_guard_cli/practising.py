"""`simulate --run`: stops a scenario at a minute, and runs other commands against the simulated account."""

import shlex
from collections.abc import Sequence
from typing import NamedTuple

import typer
from typer.core import TyperGroup

from throttle_guard.core.durations import MINUTE
from throttle_guard.inputs import InputError, suggest
from throttle_guard_cli.connection import World
from throttle_guard_cli.failures import Exit
from throttle_guard_cli.output import progress
from throttle_guard_sim.deployment import TOPIC
from throttle_guard_sim.scenario import Scenario
from throttle_guard_sim.simulation import Controller, Simulation

PROGRAM = "throttle-guard"
NEED_NO_ACCOUNT = ("demo", "export", "simulate")


class Practice(NamedTuple):
    minute: int
    commands: Sequence[list[str]]

    def play(self, ctx: typer.Context, scenario: Scenario, controller: Controller) -> Simulation:
        """Plays the whole scenario, with the commands at their minute."""
        simulation = Simulation(scenario, controller)
        # Without a subscriber, `status` and `drill` would report that nobody hears the guard.
        simulation.region.sns.subscriptions[TOPIC] = [f"{TOPIC}:you"]
        _play_until(simulation, self.minute)
        for words in self.commands:
            _run(ctx, simulation, words)
        _play_until(simulation, scenario.minutes)
        return simulation


def from_options(
    ctx: typer.Context, scenario: Scenario, commands: Sequence[str], minute: int | None, *, as_json: bool
) -> Practice | None:
    if not commands:
        if minute is not None:
            raise InputError('--minute says when to run a command, so add one: --run "status"')
        return None
    if as_json:
        raise InputError('--json cannot go with --run; give it to the command instead: --run "status --json"')
    if minute is not None and not scenario.history_minutes <= minute <= scenario.minutes:
        raise InputError(f"--minute: give a minute from {scenario.history_minutes:,} to {scenario.minutes:,}")
    return Practice(scenario.minutes if minute is None else minute, [_words(ctx, line) for line in commands])


def _words(ctx: typer.Context, line: str) -> list[str]:
    """Takes a command with or without the program's name, so that one can be pasted from a page."""
    try:
        words = shlex.split(line.strip().removeprefix(PROGRAM)) or [""]
    except ValueError as error:
        raise InputError(f"--run: cannot read {line!r}: {str(error).lower()}") from error
    root = ctx.find_root().command
    assert isinstance(root, TyperGroup)
    if words[0] in NEED_NO_ACCOUNT:
        raise InputError(f"--run: `{words[0]}` needs no account, so run it by itself")
    if words[0] not in root.commands:
        raise InputError(f'--run: there is no command "{words[0]}"; {suggest(words[0], root.commands)}')
    return words


def _run(ctx: typer.Context, simulation: Simulation, words: list[str]) -> None:
    """A command that fails ends the program, with its exit code. One that finds throttling has not failed."""
    cloud, first_region = simulation.cloud, simulation.scenario.region
    world = World(lambda _, region, __: cloud.region(region or first_region).wire.session(), simulation)
    typer.echo(f"Simulated, at minute {_minute(simulation):,}: {shlex.join([PROGRAM, *words])}\n", err=True)
    try:
        ctx.find_root().command.main(words, PROGRAM, obj=world)
    except SystemExit as ending:
        if ending.code not in (0, Exit.ATTENTION):
            raise
    typer.echo(err=True)


def _play_until(simulation: Simulation, last_minute: int) -> None:
    """Carries on from the simulation's own time, which a command such as `drill` may have moved."""
    for minute in progress(range(_minute(simulation) + 1, last_minute + 1), "Simulating"):
        simulation.run(minute)


def _minute(simulation: Simulation) -> int:
    return int((simulation.now() - simulation.clock.start) // MINUTE)

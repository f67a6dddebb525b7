"""Commands that need no AWS account."""

import json
from pathlib import Path
from typing import Annotated

import typer

from throttle_guard_cli.options import AsJson

app = typer.Typer()


@app.command()
def simulate(
    file: Annotated[Path, typer.Argument(help="A scenario, in TOML.")],
    controllers: Annotated[
        str, typer.Option(help="Any of none, guard, guard-hook, proportional and on-demand, with commas between.")
    ] = "none,guard",
    as_json: AsJson = False,
) -> None:
    """Play a scenario against simulated AWS, with and without the guard."""
    from throttle_guard_sim.scenario import load_scenario
    from throttle_guard_sim.simulation import Controller, Simulation

    scenario = load_scenario(file)
    typer.echo(json.dumps({c: Simulation(scenario, Controller(c)).run().result() for c in controllers.split(",")}))

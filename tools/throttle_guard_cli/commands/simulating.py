"""Commands that need no AWS account."""

import json
from pathlib import Path
from typing import Annotated

import typer

from throttle_guard_cli.options import AsJson, AwsFile, ReportFile, writable_page

DEMO_PAGE = Path("throttle-guard-demo.html")

app = typer.Typer()


@app.command()
def simulate(
    file: Annotated[Path, typer.Argument(help="A scenario, in TOML.", readable=False)],
    controllers: Annotated[
        str,
        typer.Option(
            help="Any of none, guard, guard-hook, advised, advised-hook, proportional, stepwise and on-demand, "
            "with commas between."
        ),
    ] = "none,guard",
    aws: AwsFile = None,
    as_json: AsJson = False,
    report: ReportFile = None,
) -> None:
    """Play a scenario against simulated AWS, with and without the guard."""
    from throttle_guard_cli.assumptions import overridden, read_overrides
    from throttle_guard_cli.display.simulated import refused_changes, simulated_page, simulated_section
    from throttle_guard_cli.display.terminal import print_section
    from throttle_guard_cli.playing import parse_controllers, play
    from throttle_guard_sim.scenario import load_scenario

    chosen, scenario = parse_controllers(controllers), overridden(load_scenario(file), read_overrides(aws))
    runs = play(scenario, chosen)
    section = simulated_section(file.name, runs)
    if as_json:
        typer.echo(json.dumps({controller: run.result() for controller, run in runs.items()}))
        for line in refused_changes(runs):
            typer.echo(line, err=True)
    else:
        print_section(section)
    if report:
        from throttle_guard_cli.display.html import write_page

        write_page(simulated_page("throttle-guard simulate", section), report)


@app.command()
def demo(
    report: Annotated[
        Path, typer.Option(metavar="FILE.html", callback=writable_page, help="Where to write the page with charts.")
    ] = DEMO_PAGE,
) -> None:
    """Play five kinds of incident through the real handlers, and then follow `advise`. Needs no AWS account."""
    from throttle_guard_cli.demo import INCIDENTS, play_advice, play_incident
    from throttle_guard_cli.display.html import write_page
    from throttle_guard_cli.display.simulated import SOURCE, simulated_page
    from throttle_guard_cli.display.terminal import print_section

    typer.echo(f"{SOURCE}\n")
    sections = []
    for file in INCIDENTS:
        sections.append(play_incident(file))
        print_section(sections[-1])
    sections.append(play_advice())
    print_section(sections[-1])
    write_page(simulated_page("throttle-guard demo", *sections), report)
    typer.echo(f"Open {report} for the charts, and for every message in full.")

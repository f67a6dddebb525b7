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
    ctx: typer.Context,
    file: Annotated[Path, typer.Argument(help="A scenario, in TOML.", readable=False)],
    controllers: Annotated[
        str,
        typer.Option(
            help="Any of none, guard, guard-hook, advised, advised-hook, proportional, stepwise and on-demand, "
            "with commas between."
        ),
    ] = "none,guard",
    commands: Annotated[
        list[str] | None,
        typer.Option(
            "--run",
            metavar="COMMAND",
            help='Run a command, such as "approve orders", on the last controller\'s account. May be repeated.',
        ),
    ] = None,
    minute: Annotated[
        int | None, typer.Option(metavar="N", help="When to --run. The rest is played afterwards. By default, the end.")
    ] = None,
    aws: AwsFile = None,
    as_json: AsJson = False,
    report: ReportFile = None,
) -> None:
    """Play a scenario against simulated AWS, with and without the guard, or try a command on it."""
    from throttle_guard_cli import practising
    from throttle_guard_cli.assumptions import overridden, read_overrides
    from throttle_guard_cli.display.simulated import refused_changes, simulated_page, simulated_section, without_bodies
    from throttle_guard_cli.display.terminal import print_section
    from throttle_guard_cli.playing import parse_controllers, play
    from throttle_guard_sim.scenario import load_scenario

    chosen, scenario = parse_controllers(controllers), overridden(load_scenario(file), read_overrides(aws))
    practice = practising.from_options(ctx, scenario, commands or (), minute, as_json=as_json)
    if practice:
        *others, last = chosen
        practised = practice.play(ctx, scenario, last)
        if practice.minute == scenario.minutes and not report:
            return  # the commands can have changed nothing that the timeline would show
        runs = play(scenario, others) | {last: practised}
    else:
        runs = play(scenario, chosen)
    section = simulated_section(file.name, runs)
    if as_json:
        typer.echo(json.dumps({controller: run.result() for controller, run in runs.items()}))
        for line in refused_changes(runs):
            typer.echo(line, err=True)
    else:
        print_section(without_bodies(section) if practice else section)
    if report:
        from throttle_guard_cli.display.html import write_page

        write_page(simulated_page("throttle-guard simulate", section), report)


@app.command()
def demo(
    report: Annotated[
        Path, typer.Option(metavar="FILE.html", callback=writable_page, help="Where to write the page with charts.")
    ] = DEMO_PAGE,
) -> None:
    """Play six kinds of incident through the real handlers, and then follow `advise`. Needs no AWS account."""
    from throttle_guard_cli.demo import INCIDENTS, in_brief, play_advice, play_incident, summary_of
    from throttle_guard_cli.display.html import write_page
    from throttle_guard_cli.display.simulated import SOURCE, simulated_page
    from throttle_guard_cli.display.terminal import print_section

    typer.echo(f'{SOURCE}\nEvery table has the recommended profile, "anticipating".\n')
    incidents = []
    for file in INCIDENTS:
        incidents.append(play_incident(file))
        print_section(in_brief(incidents[-1]))
    summary = summary_of(incidents)
    print_section(summary)
    advice = play_advice()
    print_section(advice)
    write_page(simulated_page("throttle-guard demo", summary, *incidents, advice), report)
    typer.echo(f"Open {report} for the charts, and for every message in full.")

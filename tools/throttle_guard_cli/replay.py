"""`replay`: plays a table's own history with and without the guard."""

import json
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import typer

from throttle_guard.core.situation import Situation
from throttle_guard.guard import Guard
from throttle_guard_cli import recording
from throttle_guard_cli.failures import CommandError, Exit
from throttle_guard_cli.output import Json, iso
from throttle_guard_cli.playing import play
from throttle_guard_cli.report.html import check_writable, write_page
from throttle_guard_cli.report.simulated import simulated_page, simulated_section
from throttle_guard_cli.report.terminal import print_section
from throttle_guard_sim.scenario import load_scenario


def replay(guard: Guard, s: Situation, days: int, folder: Path | None, report: Path | None, as_json: bool) -> None:
    if report:
        check_writable(report)
    recorded = recording.record(guard, s, days)
    # What is played is read back from the files, so a saved scenario gives the same result.
    with TemporaryDirectory() as temporary:
        path = _save(recorded, folder or Path(temporary))
        scenario = load_scenario(path)
    if folder:
        typer.echo(f"Wrote {path}", err=True)
    runs, caveats = play(scenario), list(recording.caveats(recorded))
    section = simulated_section(s.table.name, runs, recording.summary(recorded))
    section = replace(section, notes=[*section.notes, *caveats])
    if as_json:
        about: Json = {"table": s.table.name, "profile": s.profile.name, "since": iso(recorded.start)}
        about |= {"until": iso(recorded.load.settled_until), "scenario": str(path) if folder else None}
        results = {controller: run.result() for controller, run in runs.items()}
        typer.echo(json.dumps({**about, "simulated": results, "caveats": caveats}))
    else:
        print_section(section)
    if report:
        write_page(simulated_page("throttle-guard replay", section), report)
        typer.echo(f"Wrote {report}", err=True)


def _save(recorded: recording.Recording, folder: Path) -> Path:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        if any(folder.iterdir()):
            raise CommandError(f"{folder}: it is not empty; give --save a new folder", Exit.BAD_INPUT)
        return recording.save(recorded, folder)
    except OSError as error:
        raise CommandError(f"{folder}: cannot save there: {error.strerror}", Exit.BAD_INPUT) from error
